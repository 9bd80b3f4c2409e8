"""The disk cache: a remount reads no record, and a faulty cache costs only time."""

import contextlib
import os
import random
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support import product, segments
from support.caching import PARTICLE, TRAJ, check, visit
from support.model import Model, assert_same, assert_tree_matches
from support.product import run_hipofs, wait_until
from support.samples import large_file, ordinary_file
from support.writer import write


@pytest.fixture
def source(tmp_path):
    return write(tmp_path / "data/run.hipo", ordinary_file(records=6, events=300))


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


def files_in(directory, pattern="*"):
    """All but the habits, which change with each mount."""
    return sorted(p for p in directory.rglob(pattern) if p.is_file() and p.name != "habits")


def size_of(directory):
    return sum(path.stat().st_size for path in files_in(directory))


@pytest.mark.parametrize("compression", [1, 9, 10])
def test_a_remount_reads_no_data_record(mount, shim, tmp_path, cache, compression):
    source = write(tmp_path / "run.hipo", ordinary_file(records=6, compression=compression))
    assert visit(mount, source, cache_dir=cache) > 0

    shim.watch(source)
    mounted = mount(source, cache_dir=cache, shim=shim)
    mounted.info()
    shim.forget()
    check(mounted, source)
    check(mounted, source, name="_offsets")
    assert (mounted / "REC_Traj/x").stat().st_size == 4 * Model.of(source.file).rows(TRAJ)
    assert shim.reads() == []
    assert mounted.stats()["disk_hits"] > 0


def test_the_whole_tree_is_right_from_the_cache(mount, source, cache):
    for _ in range(2):
        with mount(source, "keep=*", cache_dir=cache) as mounted:
            assert_tree_matches(mounted.path, Model.of(source.file))
            records_read = mounted.stats()["records_read"]
    assert records_read == 0


def test_chains_and_selections_share_the_cache_with_their_files(mount, source, cache):
    visit(mount, source, cache_dir=cache)
    mounted = mount(source.path.parent, cache_dir=cache)
    check(mounted / "@all", source)
    expected = Model.of(source.file).range(300, 900).column(PARTICLE, "px")
    assert_same((mounted / "run.hipo/@300-900/REC_Particle/px").read_bytes(), expected)
    assert mounted.stats()["records_read"] == 0


def test_later_mounts_add_to_the_cache_and_repeat_nothing(mount, source, cache):
    visit(mount, source, cache_dir=cache)
    visit(mount, source, bank=TRAJ, name="x", cache_dir=cache)
    before = files_in(cache)
    assert visit(mount, source, cache_dir=cache) == 0
    assert visit(mount, source, bank=TRAJ, name="x", cache_dir=cache) == 0
    assert files_in(cache) == before


def test_the_default_place_is_private_and_apart_from_the_source(mount, source, tmp_path):
    visit(mount, source, env={"XDG_CACHE_HOME": str(tmp_path / "xdg")})
    own = tmp_path / f"xdg/hipofs/v1-{os.geteuid()}"
    assert {path.suffix for path in files_in(own)} == {".index", ".columns"}
    assert all(path.stat().st_mode & 0o077 == 0 for path in [own, *own.rglob("*")])
    assert files_in(source.path.parent) == [source.path]


def test_nocache_neither_reads_nor_writes_it(mount, source, tmp_path):
    env = {"XDG_CACHE_HOME": str(tmp_path / "xdg")}
    visit(mount, source, "nocache", env=env)
    assert not (tmp_path / "xdg").exists()
    visit(mount, source, env=env)
    assert visit(mount, source, "nocache", env=env) == len(source.records)


def test_a_rewrite_with_the_same_size_and_mtime_does_not_match(mount, tmp_path, cache):
    file = ordinary_file(compression=0)
    source = write(tmp_path / "run.hipo", file)
    before = source.path.stat()
    visit(mount, source, cache_dir=cache)

    file.records = file.records[::-1]
    source = write(source.path, file)
    os.utime(source, ns=(before.st_atime_ns, before.st_mtime_ns))
    after = source.path.stat()
    assert (after.st_ino, after.st_size) == (before.st_ino, before.st_size)
    assert visit(mount, source, cache_dir=cache) == len(source.records)


def test_an_idle_daemon_writes_what_another_then_reads(mount, source, cache):
    first = mount(source, cache_dir=cache)
    check(first, source)
    wait_until(lambda: files_in(cache, "*.index") and files_in(cache, "*.columns"), "segments")
    assert visit(mount, source, cache_dir=cache) == 0
    assert first.stats()["disk_bytes_written"] > 0


def test_daemons_fill_one_cache_at_once(mount, source, cache):
    wanted = [(PARTICLE, "px"), (TRAJ, "x"), (PARTICLE, "px"), ("REC::Calorimeter", "cov")]
    mounts = [mount(source, cache_dir=cache) for _ in wanted]

    def use(mounted, column):
        check(mounted, source, *column)
        mounted.unmount()

    with ThreadPoolExecutor(len(mounts)) as pool:
        list(pool.map(use, mounts, wanted))
    for bank, name in wanted[1:]:
        assert visit(mount, source, bank=bank, name=name, cache_dir=cache) == 0
    assert files_in(cache, "*.tmp") == []


def test_the_size_limit_holds_and_spares_indexes_and_strangers(mount, tmp_path, cache):
    sources = write_run(tmp_path, 5)
    cache.mkdir()
    (cache / "notes.columns").write_text("mine")
    for source in sources:
        visit(mount, source, "cache_size=1M", f"keep={PARTICLE}", cache_dir=cache)
        assert size_of(cache) <= 1 << 20
    assert (cache / "notes.columns").read_text() == "mine"

    assert visit(mount, sources[-1], cache_dir=cache) == 0
    oldest = mount(sources[0], cache_dir=cache)
    (oldest / "REC_Particle/px").stat()
    assert oldest.stats()["passes"] == 0
    check(oldest, sources[0])
    assert oldest.stats()["records_read"] > 0


def write_run(tmp_path, files):
    """Each file has about 350 kB of REC::Particle."""
    return [write(tmp_path / f"data/{i}.hipo", large_file(2, i, 200)) for i in range(files)]


def scan(mounted, sources, *names):
    """Checks the columns file by file. Returns how many data records the mount has read."""
    for source in sources:
        for name in names:
            check(mounted / source.path.name, source, name=name)
    return mounted.stats()["records_read"]


def test_the_rest_of_a_bank_never_displaces_the_columns_that_were_read(mount, tmp_path, cache):
    sources = write_run(tmp_path, 8)
    for records in (sum(len(source.records) for source in sources), 0, 0):
        with mount(tmp_path / "data", "cache_size=2M", cache_dir=cache) as mounted:
            assert scan(mounted, sources, "px", "py") == records
    with mount(tmp_path / "data", "cache_size=2M", cache_dir=cache) as mounted:
        assert scan(mounted, sources, "pz") > 0


def test_a_spare_column_is_saved_once_it_is_read(mount, tmp_path, cache):
    *others, source = write_run(tmp_path, 3)
    for other in others:
        visit(mount, other, "cache_size=850K", f"keep={PARTICLE}", cache_dir=cache)
    with mount(source, "cache_size=850K", cache_dir=cache) as mounted:
        check(mounted, source)
        wait_until(lambda: len(files_in(cache, "*.index")) == 3, "the first save")
        check(mounted, source, name="py")
    assert visit(mount, source, name="py", cache_dir=cache) == 0


@pytest.mark.parametrize(("option", "name"), [("cache_size=8M", "px"), (f"keep={PARTICLE}", "py")])
def test_a_long_scan_is_saved_before_the_memory_drops_it(
    mount, shim, tmp_path, cache, option, name
):
    sources = write_run(tmp_path, 24)
    options = ["memory=8M", option]
    shim.delay(tmp_path / "data", 0.02)
    with mount(tmp_path / "data", *options, cache_dir=cache, shim=shim) as mounted:
        scan(mounted, sources, "px")
    assert scan(mount(tmp_path / "data", *options, cache_dir=cache), sources, name) == 0


def flip_a_byte(path, pick):
    data = bytearray(path.read_bytes())
    data[pick.randrange(len(data))] ^= 0x10
    path.write_bytes(data)


def cut_short(path, pick):
    os.truncate(path, pick.randrange(path.stat().st_size))


def zero_the_middle(path, pick):
    data = path.read_bytes()
    third = len(data) // 3
    path.write_bytes(data[:third] + bytes(third) + data[2 * third :])


def zero_the_start(path, pick):
    data = path.read_bytes()
    path.write_bytes(bytes(64) + data[64:])


def zero_all(path, pick):
    path.write_bytes(bytes(path.stat().st_size))


@pytest.mark.parametrize("damage", [flip_a_byte, cut_short, zero_the_middle])
@pytest.mark.parametrize("kind", ["index", "columns"])
def test_a_damaged_segment_costs_only_time(mount, source, cache, kind, damage):
    visit(mount, source, "keep=*", cache_dir=cache)
    for path in files_in(cache, f"*.{kind}"):
        damage(path, random.Random(1))
    with mount(source, cache_dir=cache) as mounted:
        assert_tree_matches(mounted.path, Model.of(source.file))
        assert mounted.stats()["records_read"] > 0


@pytest.mark.parametrize("damage", [zero_the_start, zero_the_middle, zero_all])
def test_a_damaged_cache_heals(mount, source, cache, damage):
    visit(mount, source, cache_dir=cache)
    for path in files_in(cache):
        damage(path, None)
    assert visit(mount, source, cache_dir=cache) > 0
    visit(mount, source, cache_dir=cache)  # for what was read from a segment before it failed
    assert visit(mount, source, cache_dir=cache) == 0


@pytest.mark.parametrize("damage", [zero_the_start, zero_the_middle, zero_all, cut_short])
@pytest.mark.parametrize("kind", ["index", "columns"])
def test_index_replaces_a_damaged_segment(mount, source, cache, kind, damage):
    command = ["--index", "-o", f"cache_dir={cache},keep={PARTICLE}", source.path]
    assert run_hipofs(*command).returncode == 0
    for path in files_in(cache, f"*.{kind}"):
        damage(path, random.Random(1))
    assert run_hipofs(*command).returncode == 0
    if damage is zero_the_middle:  # What was read before the damage showed goes with the segment.
        assert run_hipofs(*command).returncode == 0
    assert visit(mount, source, cache_dir=cache) == 0


def test_the_cache_may_be_deleted_under_a_daemon(mount, source, cache):
    visit(mount, source, cache_dir=cache)
    mounted = mount(source, cache_dir=cache)
    (mounted / "REC_Particle/px").stat()
    shutil.rmtree(cache)
    check(mounted, source)


@contextlib.contextmanager
def held_while_it_writes(mount, shim, source, cache):
    """A daemon that has written its first segment and has yet to give it a name."""
    visit(mount, source, cache_dir=cache)
    version = files_in(cache)[0].parent
    shutil.rmtree(cache)
    with shim.hang(version, "stat"):
        mounted = mount(source, "keep=*", cache_dir=cache, shim=shim)
        check(mounted, source)
        shim.wait_for_hang()
        descriptors = Path(f"/proc/{mounted.pid}/fd").iterdir()
        assert any(is_unnamed_segment(descriptor) for descriptor in descriptors)
        yield mounted


def is_unnamed_segment(descriptor):
    with contextlib.suppress(FileNotFoundError):
        if descriptor.is_file() and descriptor.stat().st_nlink == 0:
            return descriptor.read_bytes().startswith(segments.MAGIC)
    return False


def test_a_daemon_killed_while_it_writes_leaves_no_file(mount, shim, source, cache):
    with held_while_it_writes(mount, shim, source, cache) as victim:
        victim.kill()
    assert files_in(cache) == []
    assert visit(mount, source, cache_dir=cache) > 0
    assert visit(mount, source, cache_dir=cache) == 0


def test_a_daemon_ends_although_its_cache_hangs(mount, shim, source, cache):
    with held_while_it_writes(mount, shim, source, cache) as mounted:
        mounted.process.terminate()
        mounted.wait()
    assert "the disk cache does not answer" in mounted.log


def test_the_cache_may_be_deleted_while_a_daemon_writes(mount, shim, source, cache):
    with held_while_it_writes(mount, shim, source, cache) as mounted:
        shutil.rmtree(cache)
    assert_tree_matches(mounted.path, Model.of(source.file))
    mounted.unmount()
    assert "cannot write" not in mounted.log
    assert {path.suffix for path in files_in(cache)} <= {".index", ".columns"}


@contextlib.contextmanager
def tmpfs(path, options):
    path.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", options, "tmpfs", path], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", path], check=True)


@pytest.mark.root
@pytest.mark.parametrize(
    ("options", "cause"), [("size=16k", "No space left"), ("ro", "Read-only file system")]
)
def test_a_full_or_read_only_disk_is_logged_and_fails_no_read(mount, source, cache, options, cause):
    with tmpfs(cache, options):
        with mount(source, cache_dir=cache) as mounted:
            assert_tree_matches(mounted.path, Model.of(source.file))
        assert mounted.log.count(cause) == 1
        assert files_in(cache, "*.tmp") == []
        assert visit(mount, source, cache_dir=cache) > 0


@pytest.mark.root
def test_the_last_twentieth_of_a_disk_stays_free(mount, tmp_path, cache):
    sources = write_run(tmp_path, 6)
    with tmpfs(cache, "size=20M"):
        (cache / "other").write_bytes(bytes(18 << 20))
        with mount(tmp_path / "data", f"keep={PARTICLE}", cache_dir=cache) as mounted:
            scan(mounted, sources, "px")
        assert files_in(cache, "*.columns")
        assert shutil.disk_usage(cache).free >= 1 << 20


@pytest.mark.parametrize("fault", ["deleted", pytest.param("full", marks=pytest.mark.root)])
def test_a_pass_that_waits_for_the_disk_outlasts_its_faults(mount, shim, tmp_path, cache, fault):
    source = write(tmp_path / "run.hipo", large_file(30, 0, 300))
    halfway = source.records[len(source.records) // 2]
    disk = tmpfs(cache, "size=100M") if fault == "full" else contextlib.nullcontext()
    with disk, mount(source, "memory=8M", "keep=*", cache_dir=cache, shim=shim) as mounted:
        with ThreadPoolExecutor() as pool:
            with shim.hang(source, start=halfway.payload, end=halfway.end):
                reading = pool.submit(check, mounted, source)
                wait_until(lambda: files_in(cache, "*.columns"), "columns on disk")
                if fault == "full":
                    with contextlib.suppress(OSError):
                        (cache / "other").write_bytes(bytes(100 << 20))
                else:
                    shutil.rmtree(cache, ignore_errors=True)
            reading.result()
        for name in ("x", "path"):
            check(mounted, source, TRAJ, name)
        assert mounted.stats()["records_read"] > len(source.records)


def test_with_a_home_on_a_network_columns_go_to_tmpdir(mount, source):
    """Another mount is the home: FUSE counts as a network, and being read-only costs time only."""
    home = mount(source, "nocache")
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:  # /tmp may be in memory
        visit(mount, source, env={"XDG_CACHE_HOME": str(home.path), "TMPDIR": scratch})
        (own,) = Path(scratch).iterdir()
        assert (own.name, own.stat().st_mode & 0o777) == (f"hipofs-v1-{os.geteuid()}", 0o700)
        assert {path.suffix for path in files_in(own)} == {".columns"}


def test_a_limit_on_file_size_does_not_end_the_daemon(mount, source, cache):
    visit(mount, source, cache_dir=cache, prefix=["prlimit", "--fsize=8192"])
    assert files_in(cache, "*.columns") == []


def test_a_directory_that_others_can_write_is_not_trusted(mount, source, cache):
    visit(mount, source, cache_dir=cache)
    (own,) = cache.iterdir()
    own.chmod(0o777)
    with mount(source, cache_dir=cache) as mounted:
        check(mounted, source)
        assert mounted.stats()["disk_hits"] == 0
    assert str(own) in mounted.log


@pytest.mark.root
def test_users_who_share_a_cache_dir_each_get_their_own(public_tmp):
    source = write(public_tmp / "run.hipo", ordinary_file())
    binary = shutil.copy(product.binary(), public_tmp)
    cache = public_tmp / "scratch"
    cache.mkdir()
    cache.chmod(0o1777)
    for user in (61001, 61002):
        command = [binary, "--index", "-o", f"cache_dir={cache}", source.path]
        subprocess.run(command, user=user, group=user, env=product.environment(), check=True)
        assert {path.stat().st_uid for path in files_in(cache / f"v1-{user}")} == {user}
