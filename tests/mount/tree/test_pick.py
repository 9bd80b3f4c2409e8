"""@pick takes the events at the positions that a text file lists."""

import contextlib
import os
import subprocess

import numpy as np
import pytest

from support import samples, sized
from support.model import Model, assert_same
from support.mount import MountError
from support.product import run_hipofs, wait_until
from support.writer import write


@pytest.fixture
def picks(public_tmp):
    (public_tmp / "picks").mkdir(mode=0o755)
    return public_tmp / "picks"


@pytest.fixture
def source(public_tmp):
    return write(public_tmp / "run.hipo", samples.ordinary_file())


def picked(mounted, name):
    return np.fromfile(mounted / f"@pick,{name}/_origin/entry", "<i8").tolist()


def test_any_plain_spelling_gives_the_same_events(mount, source, picks):
    mounted = mount(source, f"picks={picks}")
    np.savetxt(picks / "savetxt", [199, 3, 60, 3], header="good events")
    (picks / "windows").write_bytes(b"\xef\xbb\xbf3\r\n\r\n 60.0\t\r\n199 # last")
    (picks / "é, old mac").write_bytes(b"003\r6e1\r199\r")
    for name in ("savetxt", "windows", "é, old mac"):
        assert picked(mounted, name) == [3, 60, 199], name
    (picks / "empty").touch()
    assert picked(mounted, "empty") == []
    assert mounted.stats()["records_read"] == 0


def test_a_bad_line_is_an_error_that_names_it(mount, source, picks):
    mounted = mount(source, f"picks={picks}")
    faults = {
        "200": "there is no event 200",
        "2.5": '"2.5" is not a whole number',
        "-1": '"-1" is not a position',
        "1e30": '"1e30" is not a position',
        "1,2": '"1,2" is not a position',
        "1 2": '"1 2" is not a position',
        "1.000": '"1.000" may or may not mean thousands',
        "1\0": "this is not plain text",
        "1" * 300: "it is too long",
    }
    for number, (line, why) in enumerate(faults.items()):
        (picks / f"{number}.txt").write_text(f"5\n\n{line}\n7\n")
        with pytest.raises(OSError, match="Input/output"):
            picked(mounted, f"{number}.txt")
        assert f"{number}.txt: line 3: {why}" in mounted.log


def test_a_changed_file_is_a_changed_source(mount, source, picks):
    mounted = mount(source, f"picks={picks}")
    (picks / "good").write_text("1\n2\n")
    events = mounted / "@pick,good/RUN_config/event"
    everything = np.fromfile(mounted / "RUN_config/event", "<i4")
    assert events.read_bytes() == everything[[1, 2]].tobytes()
    before = mounted.info("@pick,good")["source_id"]
    (picks / "new").write_text("1\n3\n")
    (picks / "new").replace(picks / "good")
    wait_until(lambda: events.read_bytes() == everything[[1, 3]].tobytes(), "the new events")
    assert mounted.info("@pick,good")["source_id"] != before


def test_a_name_cannot_leave_the_directory(mount, source, picks):
    mounted = mount(source, f"picks={picks}")
    (picks.parent / "outside").write_text("1\n")
    (picks / "link").symlink_to("../outside")
    os.mkfifo(picks / "fifo")
    for name in ("..", "../outside", "..%2Foutside", "link", "fifo", "absent"):
        assert not (mounted / f"@pick,{name}").exists(), name
    assert "link is a link" in mounted.log


def test_more_numbers_than_the_memory_holds_are_refused(mount, source, picks):
    mounted = mount(source, f"picks={picks}", "memory=4M")
    (picks / "many").write_text("1\n" * 1_000_000)
    (picks / "few").write_text("1\n")
    with pytest.raises(OSError, match="Input/output"):
        picked(mounted, "many")
    assert "larger memory=" in mounted.log
    assert picked(mounted, "few") == [1]


def test_picks_must_be_a_directory(mount, source):
    with pytest.raises(MountError, match="give a directory"):
        mount(source, f"picks={os.fspath(source)}")


@pytest.mark.root
def test_a_guest_needs_the_right_to_the_pick_file(mount, source, picks):
    mounted = mount(source, f"picks={picks}", "allow_other")
    for name, mode in (("open", 0o644), ("secret", 0o600)):
        (picks / name).write_text("42\n")
        (picks / name).chmod(mode)
        assert picked(mounted, name) == [42]
        command = ["cat", mounted / f"@pick,{name}/_origin/entry.txt"]
        done = subprocess.run(
            command, user=65534, group=65534, extra_groups=[], capture_output=True, check=False
        )
        assert done.stdout.split() == ([b"42"] if name == "open" else [])


def test_cat_takes_picks_too(source, picks):
    (picks / "good").write_text("60\n3\n")
    done = run_hipofs("--cat", "-o", f"picks={picks}", source, "@pick,good/_origin/entry.txt")
    assert (done.returncode, done.stdout.split()) == (0, ["3", "60"])


@pytest.mark.parametrize("kind", ["picks", "ranges"])
def test_selections_that_are_held_open_leave_space_for_others(mount, public_tmp, picks, kind):
    file = samples.ordinary_file(records=1, events=20, repeat=1000)
    for name in ("held", "other"):
        write(public_tmp / f"data/{name}.hipo", file)
    mounted = mount(public_tmp / "data", f"picks={picks}", "memory=4M")

    def hold(number):
        (picks / str(number)).write_text("\n".join(map(str, range(20000))))
        selection = f"@pick,{number}" if kind == "picks" else f"@{number}-20000"
        held.enter_context((mounted / "held.hipo" / selection / "_origin/entry").open("rb"))

    (picks / "few").write_text("1\n")
    with contextlib.ExitStack() as held:
        with pytest.raises(OSError, match="Input/output"):
            list(map(hold, range(200)))
        assert "too little memory for this selection" in mounted.log
        assert picked(mounted / "held.hipo", "few") == [1]
        px = (mounted / "other.hipo/REC_Particle/px").read_bytes()
        assert_same(px, Model.of(file).column("REC::Particle", "px"))


def test_lists_of_any_length_leave_space_for_other_selections(mount, tmp_path, picks):
    file = samples.ordinary_file(records=1, events=100, repeat=200)
    file.schemas = [*file.schemas, *(sized.bank(f"Wide{n}", n, 40) for n in range(20))]
    mounted = mount(write(tmp_path / "run.hipo", file), f"picks={picks}", "memory=16M", "nocache")
    refusals = 0
    with contextlib.ExitStack() as held:
        for number, lines in enumerate([20000] * 40 + [2000] * 40):
            (picks / str(number)).write_text("\n".join(map(str, range(lines))))
            try:
                held.enter_context((mounted / f"@pick,{number}/_origin/entry").open("rb"))
            except OSError:
                refusals += lines == 2000
        assert refusals > 0
        assert (mounted / "@joined/@where,REC_Particle,p.gt.0/REC_Particle/p").read_bytes()
