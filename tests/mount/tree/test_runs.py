"""@runs takes the events whose run and event numbers are in a text file."""

import random
import subprocess

import numpy as np
import pytest

from support import example
from support.product import run_hipofs, wait_until
from support.selecting import Selected
from support.writer import Event, File, Record, Schema, write

pytestmark = pytest.mark.once

CONFIG, PARTICLE, SCALER = example.CONFIG, example.PARTICLE, example.SCALER
LINES = [(5, 10, 20), (5, 33), (6,), (5, 15, 25), (7, 0, 3), (9,)]


def run_file(run, compression):
    """Its event numbers are in no order. Some events have no RUN::config, or run 0."""
    numbers = random.Random(run).sample(range(60), 60)
    events = [
        Event([CONFIG.bank(run=[run], event=[n]), PARTICLE.bank(pid=[11 * (n % 2)], px=[n])])
        for n in numbers
    ]
    events[7] = Event([PARTICLE.bank(pid=[11])])
    events[40] = Event([CONFIG.bank(run=[0], event=[0]), SCALER.bank(fcup=[run])])
    records = [Record(events[at : at + 20], compression=compression) for at in (0, 20, 40)]
    return File([CONFIG, PARTICLE, SCALER], [*records, Record([Event([])], tag=1)])


FILES = [run_file(run, compression) for run, compression in [(5, 1), (6, 6), (7, 7), (8, 1)]]
ALL = Selected.of(*FILES)


def listed(events, lines):
    """A flag for each event."""
    flags = np.zeros(events.model.events, bool)
    columns = (events.model.column("RUN::config", name) for name in ("_entry", "run", "event"))
    for entry, run, event in zip(*columns, strict=True):
        flags[entry] = any(
            run == line[0] and (len(line) == 1 or line[1] <= event <= line[-1]) for line in lines
        )
    return flags


def text_of(lines, separator=" ", end="\n"):
    return "".join(separator.join(map(str, line)) + end for line in lines)


@pytest.fixture(scope="module")
def top(tmp_path_factory):
    directory = tmp_path_factory.mktemp("runs")
    for number, file in enumerate(FILES):
        write(directory / f"runs/{number}.hipo", file)
    (directory / "good").write_text(text_of(LINES))
    return directory


@pytest.fixture(scope="module")
def mounted(module_mount, top):
    return module_mount(top / "runs", f"picks={top}")


def px_in(directory):
    return np.fromfile(directory / "REC_Particle/px", "<f4").tolist()


def px_of(events):
    return events.model.column("REC::Particle", "px").tolist()


def test_a_list_means_the_same_in_any_dataset(mounted):
    good = ALL.masked(listed(ALL, LINES))
    assert 70 < good.model.events < 85
    good.assert_matches(mounted / "@all/@runs,good")
    for number, file in enumerate(FILES):
        events = Selected.of(file)
        expected = px_of(events.masked(listed(events, LINES)))
        assert px_in(mounted / f"{number}.hipo/@runs,good") == expected


def test_it_nests_with_the_other_selections(mounted):
    good, cut = ALL.masked(listed(ALL, LINES)), "@where,REC_Particle,pid.eq.11"
    electrons, some = good.where("REC::Particle", ["pid.eq.11"]), ALL.range(30, 150)
    for path, expected in {
        f"@runs,good/{cut}": electrons,
        f"{cut}/@runs,good": electrons,
        "@runs,good/@only,REC_Particle": good,
        "@only,REC_Particle/@runs,good": good,
        "@joined/@runs,good": good,
        "@runs,good/@joined": good,
        "@runs,good/@5-30": good.range(5, 30),
        "@30-150/@runs,good": some.masked(listed(some, LINES)),
    }.items():
        assert px_in(mounted / "@all" / path) == px_of(expected), path
    for parts, rest in (("@runs,good/@parts", ""), ("@parts", "@runs,good")):
        pieces = [px_in(part / rest) for part in sorted((mounted / "@all" / parts).iterdir())]
        assert np.concatenate(pieces).tolist() == px_of(good)


def test_scalers_are_kept_on_request(mounted):
    flags = listed(ALL, LINES) | (ALL.model.column("_events", "record_tag") != 0)
    flags[ALL.model.column("RUN::scaler", "_entry")] = True
    ALL.masked(flags).assert_matches(mounted / "@all/@runs,good,scalers")


def test_any_plain_spelling_gives_the_same_events(mounted, top):
    ranges = [(5, 10, 25), (5, 33, 33), (6, 0, 10**12), (7, 0, 3)]
    np.savetxt(top / "savetxt", ranges, header="run first last")
    np.savetxt(top / "a, b.csv", ranges, delimiter=",", header="run,first,last", comments="")
    texts = {
        "tabs": "Good runs\n\n" + text_of(LINES[::-1], "\t"),
        "excel": "\ufeffRun;First;Last\r\n" + text_of(LINES, ";", ";;\r\n") + ";;\r\n",
        "numbered": "Good runs\nrun evnum1 evnum2\n" + text_of(LINES),
        "title": "Good runs\n" + text_of(LINES),
        "quoted": text_of([[f'"{n}"' for n in line] for line in LINES], ", "),
        "padded": text_of([[f"{n:06}" for n in line] for line in LINES], "   ", " # fine\n"),
    }
    for name, text in texts.items():
        (top / name).write_bytes(text.encode())
    for name in (*texts, "savetxt", "a, b.csv"):
        assert px_in(mounted / f"@all/@runs,{name}") == px_in(mounted / "@all/@runs,good"), name
    (top / "titled").write_text("Good run list\n6\n")
    assert px_in(mounted / "@all/@runs,titled") == px_of(ALL.masked(listed(ALL, [(6,)])))
    (top / "empty").touch()
    assert mounted.info("@all/@runs,empty")["events"] == 0


def test_a_bad_line_is_an_error_that_names_it(mounted, top):
    faults = {
        "5\n5 20 10": 'line 2: "5 20 10" has its last event before its first',
        "5\n5 2.5": 'line 2: "2.5" is not a whole number',
        "5\n5 1 2 3": 'line 2: "5 1 2 3" is not RUN, RUN EVENT or RUN FIRST LAST',
        "5\n5,,3": 'line 2: "5,,3" is not RUN',
        "5\n5;1,500": 'line 2: "1,500" is not a run or event number',
        "5\n5 1.000": 'line 2: "1.000" may or may not mean thousands',
        "5\n5 -1": 'line 2: "-1" is not a run or event number',
        "5\n5,#REF!,9": 'line 2: "#REF!" is not a run or event number',
        "5\n#N/A,1,9": 'line 2: "#N/A" is not a run or event number',
        "5\nrun": 'line 2: "run" is not a run or event number',
        "5-7": 'line 1: "5-7" is not a run or event number',
        "run_5": 'line 1: "run_5" is not a run or event number',
        ",run,event\n0,5,7": 'line 2: ",run,event" names other columns',
        "first_run last_run\n5 7": 'line 2: "first_run last_run" names other columns',
        "run,n_events\n5,4": 'line 2: "run,n_events" names other columns',
        "run,evt_count\n5,4": 'line 2: "run,evt_count" names other columns',
        "index,runs\n0,5": 'line 2: "index,runs" names other columns',
        "event\n5": 'line 2: "event" names other columns',
        "nan nan nan": 'line 1: "nan" is not a run or event number',
        "<html>\nNot found": 'line 1: "<html>" is not a run or event number',
    }
    for number, (text, why) in enumerate(faults.items()):
        (top / f"{number}.txt").write_text(text)
        with pytest.raises(OSError, match="Input/output"):
            px_in(mounted / f"@all/@runs,{number}.txt")
        assert f"{number}.txt: {why}" in mounted.log


def test_random_lists_select_what_a_scan_would(mounted, top):
    for seed in range(10):
        rng = random.Random(seed)
        starts = [(rng.randrange(4, 10), rng.randrange(60)) for _ in range(5 * seed + 1)]
        lines = [(run, first, first + rng.choice([0, 1, 2, 15])) for run, first in starts]
        (top / f"random{seed}").write_text(text_of(lines))
        assert px_in(mounted / f"@all/@runs,random{seed}") == px_of(ALL.masked(listed(ALL, lines)))


def test_the_cache_follows_the_content_of_the_list(mount, top, tmp_path):
    def read(text):
        (tmp_path / "list").write_text(text)
        with mount(top / "runs", f"picks={tmp_path}", cache_dir=tmp_path / "cache") as again:
            return px_in(again / "0.hipo/@runs,list"), again.stats()["records_read"]

    events = Selected.of(FILES[0])
    first, second = (px_of(events.masked(listed(events, [(5, 1, last)]))) for last in (8, 9))
    assert read("5 1 8\n")[0] == first
    assert read("5 5 8\n5 1 4\n") == (first, 0)
    assert read("5 1 9\n")[0] == second != first


def test_a_changed_list_shows(mounted, top):
    for lines in ([(7,)], [(8,)]):
        (top / "next").write_text(text_of(lines))
        (top / "next").replace(top / "changing")
        expected = px_of(ALL.masked(listed(ALL, lines)))
        wait_until(lambda own=expected: px_in(mounted / "@all/@runs,changing") == own, "the list")


def test_a_million_lines_cost_a_search_for_each_event(tmp_path):
    """A scan would take 10^11 steps, far more than a test may."""
    events = [Event([CONFIG.bank(run=[5], event=[1_999_000 + n])]) for n in range(1000)]
    source = write(tmp_path / "run.hipo", File([CONFIG], [Record(events, repeat=100)]))
    (tmp_path / "even").write_text("".join(f"5 {2 * n}\n" for n in range(10**6, 0, -1)))
    path = "@runs,even/RUN_config/event.txt"
    done = run_hipofs("--cat", "-o", f"picks={tmp_path},nocache", source, path)
    assert done.stdout.split() == [str(n) for n in range(1_999_000, 2_000_000, 2)] * 100
    done = run_hipofs("--cat", "-o", f"picks={tmp_path},nocache,memory=8M", source, path)
    assert "larger memory=" in done.stderr


def test_run_and_event_must_be_integers(mount, top, tmp_path):
    config = Schema.of("RUN::config", 10000, 11, "run/F,event/I")
    source = write(
        tmp_path / "run.hipo", File([config], [Record([Event([config.bank([5], [1])])])])
    )
    other = mount(source, f"picks={top}")
    with pytest.raises(OSError, match="Input/output"):
        px_in(other / "@runs,good")
    assert "integers" in other.log


@pytest.mark.root
def test_a_guest_needs_the_right_to_the_list(mount, public_tmp):
    shared = mount(write(public_tmp / "run.hipo", FILES[0]), f"picks={public_tmp}", "allow_other")
    for name, mode in (("open", 0o644), ("secret", 0o600)):
        (public_tmp / name).write_text("5 33\n")
        (public_tmp / name).chmod(mode)
        assert px_in(shared / f"@runs,{name}") == [33]
        command = ["cat", shared / f"@runs,{name}/RUN_config/event.txt"]
        done = subprocess.run(
            command, user=65534, group=65534, extra_groups=[], capture_output=True, check=False
        )
        assert done.stdout.split() == ([b"33"] if name == "open" else [])
