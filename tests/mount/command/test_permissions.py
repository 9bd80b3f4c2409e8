"""Nobody reads through the mount what they could not read at the source."""

import json
import os
import pwd
import subprocess
import sys
import time
from dataclasses import dataclass

import psutil
import pytest

from support.hidepid import mount_blind
from support.model import Model
from support.product import PATIENCE, wait_until
from support.samples import ordinary_file
from support.writer import write

pytestmark = pytest.mark.root

FILE = ordinary_file(records=2, events=10)
PX = "REC_Particle/px"
PX_BYTES = Model.of(FILE).column("REC::Particle", "px").tobytes()
DAEMON = pwd.getpwnam("nobody")
GROUP = 62001


@dataclass(frozen=True)
class User:
    uid: int
    groups: tuple = ()

    def start(self, *command):
        return subprocess.Popen(
            command,
            user=self.uid,
            group=self.uid,
            extra_groups=self.groups,
            cwd="/",
            env={"PATH": os.defpath, "LC_ALL": "C"},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )

    def output(self, *command):
        """What the command prints, or None if it is denied. It must not fail in another way."""
        process = self.start(*command)
        printed, complaint = process.communicate(timeout=PATIENCE)
        if process.returncode == 0:
            return printed
        assert b"Permission denied" in complaint and not printed
        return None

    def read(self, path):
        return self.output("cat", path)

    def list(self, path):
        return self.output("ls", path)

    def may(self, flag, path):
        process = self.start("test", flag, path)
        process.communicate(timeout=PATIENCE)
        return process.returncode == 0


MEMBER = User(61001, (GROUP,))
OUTSIDER = User(61002)
# The group that counts comes last, beyond any small buffer.
JOINER = User(61003, (*range(50000, 50300), GROUP))


@pytest.fixture(params=["root", "setuid"])
def share(request, mount):
    """Mounts for all users, with a daemon that stays root or with one that does not."""
    identity = [] if request.param == "root" else [f"setuid={DAEMON.pw_name}"]

    def start(source, *options, **settings):
        cache = [] if "cache_dir" in settings else ["nocache"]
        return mount(source, "allow_other", *identity, *cache, *options, **settings)

    return start


def restrict(path, mode, acl=None):
    """The daemon's user owns it, so that only the caller's rights decide."""
    os.chown(path, DAEMON.pw_uid, GROUP)
    path.chmod(mode)
    if acl:
        subprocess.run(["setfacl", "-m", acl, path], check=True)
    return path


def put(path, mode=0o644, acl=None):
    path.parent.mkdir(0o755, exist_ok=True)
    return restrict(write(path, FILE).path, mode, acl)


@pytest.fixture(autouse=True)
def _usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def test_a_guest_soon_loses_a_chain_whose_link_leads_through_a_closed_directory(share, public_tmp):
    """No file changes, so the chain stays the same, and only a new check of the rights can tell."""
    source = put(public_tmp / "source/a.hipo").parent
    (source / "b.hipo").symlink_to(put(public_tmp / "store/b.hipo"))
    column = share(source) / "@all" / PX
    assert OUTSIDER.read(column) == MEMBER.read(column) == 2 * PX_BYTES
    restrict(public_tmp / "store", 0o750)
    time.sleep(1)
    assert MEMBER.read(column) == 2 * PX_BYTES
    assert OUTSIDER.read(column) is None


def test_the_rights_to_a_chain_are_not_judged_anew_for_each_name(mount, shim, public_tmp):
    """A daemon that is root opens a file to judge it. It may do so twice a second."""
    member = put(public_tmp / "source/a.hipo")
    bank = mount(member.parent, "allow_other,nocache", shim=shim) / "@all/REC_Particle"
    (bank / "px").stat()
    shim.watch(member)
    began = time.monotonic()
    assert len(OUTSIDER.output("ls", "-ln", bank).splitlines()) > 30
    assert 1 <= len(shim.opens()) <= 2 + 2 * (time.monotonic() - began)


def test_each_user_reads_exactly_what_the_source_allows(share, public_tmp):
    source = public_tmp / "source"
    put(source / "public.hipo")
    put(source / "private.hipo", 0o600)
    put(source / "group.hipo", 0o640)
    put(source / "all_but_group.hipo", 0o604)
    put(source / "acl_user.hipo", 0o600, f"u:{OUTSIDER.uid}:r")
    put(source / "acl_group.hipo", 0o600, "g:50007:r")
    put(source / "acl_ban.hipo", 0o644, f"u:{MEMBER.uid}:-")
    put(source / "acl_masked.hipo", 0o640, f"u:{OUTSIDER.uid}:r,m::x")
    restrict(put(source / "group/a.hipo").parent, 0o750)
    restrict(put(source / "unlisted/a.hipo").parent, 0o711)
    restrict(put(source / "unsearchable/a.hipo").parent, 0o744)
    restrict(put(source / "acl/a.hipo").parent, 0o700, f"u:{OUTSIDER.uid}:x")
    restrict(put(public_tmp / "outside/a.hipo").parent, 0o750)
    (source / "link.hipo").symlink_to("../outside/a.hipo")
    (source / "link_private.hipo").symlink_to("private.hipo")
    (source / "linked").symlink_to(public_tmp / "outside")
    names = [*(path.relative_to(source) for path in source.rglob("*.hipo")), "linked/a.hipo"]
    mounted = share(source)

    outcomes = []
    for name in names:
        # Root goes first, and fills every cache.
        assert (mounted / name / PX).read_bytes() == PX_BYTES
        for user in (MEMBER, OUTSIDER, JOINER):
            allowed = user.read(source / name) is not None
            assert user.read(mounted / name / PX) == (PX_BYTES if allowed else None), (name, user)
            outcomes.append(allowed)
    assert 15 < sum(outcomes) < len(outcomes) - 15
    for name in ("", "group", "unlisted", "acl", "linked"):
        for user in (MEMBER, OUTSIDER):
            assert user.list(mounted / name) == user.list(source / name), (name, user)


@pytest.mark.parametrize("top", ["", "a.hipo"])
def test_no_view_of_a_forbidden_file_opens(share, public_tmp, top):
    put(public_tmp / "a.hipo", 0o640)
    mounted = share(public_tmp / top)
    tree = mounted / ("" if top else "a.hipo")
    views = ["info.json", "banks.txt", PX, f"{PX}.npy", f"{PX}.txt", "REC::Particle/_offsets"]
    views += [f"REC_Particle/{name}" for name in ("schema.json", "table.txt", "table.parquet")]
    views += ["_events/tag", f"@0-5/{PX}", f"@tag0/{PX}"]
    for view in views:
        assert OUTSIDER.read(tree / view) is None, view
        assert MEMBER.read(tree / view), view
        assert OUTSIDER.read(tree / view) is None, view
    for directory in ("", "REC_Particle", "@0-5", "@nodes"):
        assert MEMBER.list(tree / directory) is not None
        assert OUTSIDER.list(tree / directory) is None
    assert MEMBER.may("-r", tree / PX)


def test_a_forbidden_user_starts_no_pass_and_learns_no_size(share, public_tmp):
    put(public_tmp / "a.hipo", 0o640)
    mounted = share(public_tmp)
    column = mounted / "a.hipo" / PX
    assert OUTSIDER.output("stat", "-c%s %a", column) == b"1 0\n"
    assert mounted.stats()["passes"] == 0
    assert MEMBER.output("stat", "-c%s", column) == b"%d\n" % len(PX_BYTES)
    assert OUTSIDER.output("stat", "-c%s %a", column) == b"1 0\n"
    assert not OUTSIDER.may("-r", column)


def test_directories_above_the_source_count(share, public_tmp):
    source = put(public_tmp / "source/a.hipo").parent
    restrict(public_tmp, 0o750)
    mounted = share(source)
    assert MEMBER.read(mounted / "a.hipo" / PX) == PX_BYTES
    assert OUTSIDER.read(mounted / "a.hipo" / PX) is None
    assert OUTSIDER.list(mounted.path) is None


def test_a_chain_needs_every_file_and_the_listing(share, public_tmp):
    put(public_tmp / "mixed/1.hipo")
    put(public_tmp / "mixed/2.hipo", 0o640)
    put(public_tmp / "unlisted/1.hipo")
    put(public_tmp / "unlisted/2.hipo")
    restrict(public_tmp / "unlisted", 0o751)
    mounted = share(public_tmp)
    for directory in ("mixed", "unlisted"):
        chain = mounted / directory / "@all"
        assert MEMBER.read(chain / PX) == 2 * PX_BYTES
        assert MEMBER.read(chain / "@0-20" / PX) == PX_BYTES
        assert OUTSIDER.read(mounted / directory / "1.hipo" / PX) == PX_BYTES
        for view in (PX, "info.json", f"@0-20/{PX}"):
            assert OUTSIDER.read(chain / view) is None, (directory, view)


def test_a_change_of_rights_holds_within_a_second(share, public_tmp):
    closing, opening = put(public_tmp / "closing.hipo"), put(public_tmp / "opening.hipo", 0o600)
    directory = put(public_tmp / "sub/a.hipo").parent
    mounted = share(public_tmp)
    columns = [mounted / name / PX for name in ("closing.hipo", "opening.hipo", "sub/a.hipo")]
    assert [OUTSIDER.read(column) for column in columns] == [PX_BYTES, None, PX_BYTES]
    closing.chmod(0o600)
    opening.chmod(0o644)
    restrict(directory, 0o700)
    time.sleep(1)
    assert [OUTSIDER.read(column) for column in columns] == [None, PX_BYTES, None]


def test_a_repointed_link_does_not_open_what_it_led_to_before(share, public_tmp):
    put(public_tmp / "secret", 0o600)
    public = write(public_tmp / "public", ordinary_file(1))
    link = public_tmp / "a.hipo"
    link.symlink_to("secret")
    mounted = share(public_tmp)
    for tree in ("a.hipo", "@all"):
        assert (mounted / tree / PX).read_bytes() == PX_BYTES
    link.unlink()
    link.symlink_to(public)
    for tree in ("a.hipo", "@all"):
        printed = OUTSIDER.start("cat", mounted / tree / PX).communicate(timeout=PATIENCE)[0]
        assert printed in (b"", Model.of(public.file).column("REC::Particle", "px").tobytes())


FLIPPER = """
import os, sys
os.chdir(sys.argv[1])
while True:
    for target in ("open", "closed"):
        os.symlink(target, "next")
        os.replace("next", "link")
"""


@pytest.mark.parametrize("look", ['echo "$0"/*', 'while read -r l; do echo "$l"; done <"$0/$1"'])
def test_a_link_that_is_repointed_during_a_listing_lends_no_rights(share, public_tmp, look):
    put(public_tmp / "open/public.hipo")
    restrict(put(public_tmp / "closed/secret.hipo").parent, 0o711)
    mounted = share(public_tmp)
    with subprocess.Popen([sys.executable, "-c", FLIPPER, public_tmp]) as flipper:
        try:
            wait_until((public_tmp / "link").exists, "the link")
            script = f"for _ in $(seq 1500); do {look}; done"
            lister = OUTSIDER.start("sh", "-c", script, mounted / "link", "@all/info.json")
            printed = lister.communicate(timeout=PATIENCE)[0]
        finally:
            flipper.kill()
    assert b"public" in printed and b"secret" not in printed


def test_the_disk_cache_lends_no_rights(share, public_tmp):
    source = put(public_tmp / "source/a.hipo", 0o640).parent
    cache = public_tmp / "cache"
    cache.mkdir()
    probe = share(source)
    os.chown(cache, psutil.Process(probe.pid).uids().real, -1)
    first = share(source, cache_dir=cache)
    assert MEMBER.read(first / "a.hipo" / PX) == PX_BYTES
    first.unmount()
    entries = [path for path in cache.rglob("*") if path.is_file() and path.name != "CACHEDIR.TAG"]
    assert entries and not any(OUTSIDER.may("-r", path) for path in entries)

    second = share(source, cache_dir=cache)
    assert OUTSIDER.read(second / "a.hipo" / PX) is None
    assert MEMBER.read(second / "a.hipo" / PX) == PX_BYTES
    assert second.stats()["passes"] == 0


def test_stats_name_a_file_only_to_those_who_may_see_it(share, shim, public_tmp):
    path = put(public_tmp / "group/blinded.hipo")
    restrict(path.parent, 0o750)
    mounted = share(public_tmp, shim=shim)
    mounted.info("group/blinded.hipo")
    with shim.hang(path):
        reader = MEMBER.start("cat", mounted / "group/blinded.hipo" / PX)
        shim.wait_for_hang()
        assert b"blinded" in MEMBER.read(mounted / ".stats.json")
        censored = OUTSIDER.read(mounted / ".stats.json")
        assert b"blinded" not in censored and json.loads(censored)["running_pass_count"] == 1
    assert reader.communicate(timeout=PATIENCE)[0] == PX_BYTES


def test_without_allow_other_nobody_else_gets_in(mount, public_tmp):
    mounted = mount(put(public_tmp / "a.hipo"))
    assert (mounted / PX).read_bytes() == PX_BYTES
    assert OUTSIDER.read(mounted / PX) is None


def test_a_daemon_that_left_root_cannot_read_as_root(mount, public_tmp):
    write(public_tmp / "a.hipo", FILE).path.chmod(0o600)
    mounted = mount(public_tmp, "allow_other", "nocache", f"setuid={DAEMON.pw_name}")
    with pytest.raises(PermissionError):
        (mounted / "a.hipo" / PX).read_bytes()


def test_groups_that_the_daemon_cannot_see_never_grant(mount, public_tmp):
    modes = {"public.hipo": 0o644, "group.hipo": 0o640, "all_but_group.hipo": 0o604}
    for name, mode in modes.items():
        put(public_tmp / name, mode)
    with mount_blind(mount, public_tmp, public_tmp / "blind") as mounted:
        assert [MEMBER.read(mounted / name / PX) for name in modes] == [PX_BYTES, None, None]
