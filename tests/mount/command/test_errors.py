"""The file .errors.txt: the latest log lines, for users who cannot read the log."""

import os
import re
import subprocess
from dataclasses import replace

import pytest

from support.samples import ordinary_file
from support.writer import File, write

FILE = ordinary_file(records=2, events=10)
PX = "REC_Particle/px"
ADA, BOB = 61001, 61002


def cat(path, user=None):
    groups = None if user is None else []
    settings = {"user": user, "group": user, "extra_groups": groups, "cwd": "/"}
    return subprocess.run(
        ["cat", path], capture_output=True, errors="replace", check=False, **settings
    )


def errors(mounted, user=None):
    done = cat(mounted / ".errors.txt", user)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_cause_of_an_eio_can_be_read_at_the_root(mount, tmp_path):
    write(tmp_path / "bad\n.hipo", FILE).ruin(1)
    mounted = mount(tmp_path)
    assert errors(mounted) == ""
    for _ in range(2):
        assert "Input/output error" in cat(mounted / "@all" / PX).stderr
    assert re.fullmatch(r"[-\d]+T[:\d]+Z /.*/bad\\x0a.hipo: record 1 at .*\n", errors(mounted))
    assert ".errors.txt" not in os.listdir(mounted)
    assert not (mounted / "@all/.errors.txt").exists()


def test_what_was_logged_before_the_mount_is_there_too(mount, tmp_path):
    written = write(tmp_path / "run.hipo", FILE)
    written.truncate(written.records[1].payload)
    assert "salvage" in errors(mount(written))


@pytest.mark.root
def test_a_guest_sees_lines_about_what_they_may_read_and_their_own_names(mount, public_tmp):
    # The last name begins like a line about the first.
    names = ["open.hipo", "ada.hipo", "closed/inner.hipo", "open.hipo: secret.hipo"]
    for name in names:
        write(public_tmp / name, FILE).ruin(1)
    write(public_tmp / "good.hipo", FILE)
    for name in ("links/gone.hipo", "closed/links/lost.hipo"):
        (public_tmp / name).parent.mkdir()
        (public_tmp / name).symlink_to("nowhere")
    os.chown(public_tmp / "ada.hipo", ADA, ADA)
    for name in ("ada.hipo", "closed", names[3]):
        (public_tmp / name).chmod(0o700)
    mounted = mount(public_tmp, "allow_other")
    for name in (*names, "links/@all", "closed/links/@all"):
        assert cat(mounted / name / PX).returncode != 0
    cat(mounted / "good.hipo/@only,typo_of_ada/info.json", ADA)
    cat(mounted / "good.hipo/@only,typo_of_bob/info.json", BOB)

    def subjects(user):
        text = errors(mounted, user)
        words = ("open", "/ada", "inner", "secret", "gone", "lost", "of_ada", "of_bob")
        return " ".join(word for word in words if word in text)

    assert subjects(None) == "open /ada inner secret gone lost of_ada of_bob"
    assert subjects(ADA) == "open /ada gone of_ada"
    assert subjects(BOB) == "open gone of_bob"


@pytest.mark.root
@pytest.mark.parametrize("listed", [False, True])
def test_a_guest_sees_no_line_that_draws_on_what_they_may_not_read(mount, public_tmp, listed):
    data, picks = public_tmp / "data", public_tmp / "picks"
    write(data / "open.hipo", FILE)
    # Its bank makes the chain ambiguous, and its config differs.
    bank = replace(FILE.schemas[0], name="SECRET::bank")
    write(data / "private/hidden.hipo", File([bank], config=[("a", "b")]))
    write(data / "private/hidden_too.hipo", FILE).truncate(100)
    write(data / "bank.hipo", File([bank])).path.chmod(0o600)
    picks.mkdir()
    (picks / "mine").write_text("password\n")
    for path in (data / "private", picks / "mine", data / "bank.hipo"):
        os.chown(path, ADA, ADA)
        path.chmod(0o700)
    (data / "list").write_text("open.hipo\nbank.hipo\nprivate\n")
    source = (data / "list", "list") if listed else (data,)
    mounted = mount(*source, "allow_other", f"picks={picks}")

    names = [
        "open.hipo/@pick,mine/info.json",
        "@all/@only,SECRET_ban/info.json",
        "@below/info.json",
    ]
    for user in (None, ADA, BOB):
        for name in (*names, "@all/events.hipo", "@below/events.hipo"):
            cat(mounted / name, user)
    for user in (None, ADA):
        assert "password" in errors(mounted, user) and "hidden_too" in errors(mounted, user)
    assert listed or "SECRET_bank" in errors(mounted, ADA)
    for report in (".errors.txt", ".failures.txt"):
        assert not re.search("password|hidden|SECRET..?bank", cat(mounted / report, BOB).stdout)


@pytest.mark.root
@pytest.mark.parametrize("mode", [0o700, 0o711], ids=oct)
def test_a_guest_learns_no_name_in_a_directory_that_they_may_not_list(mount, public_tmp, mode):
    write(public_tmp / "open.hipo", replace(FILE, closed=False))
    write(public_tmp / "shut/hidden/run.hipo", replace(FILE, closed=False, config=[("a", "b")]))
    (public_tmp / "shut").chmod(mode)
    mounted = mount(public_tmp, "allow_other")
    assert cat(mounted / "@below/events.hipo").returncode == 0
    assert errors(mounted).count("hidden") == 2
    assert "open.hipo" in errors(mounted, BOB) and "hidden" not in errors(mounted, BOB)
