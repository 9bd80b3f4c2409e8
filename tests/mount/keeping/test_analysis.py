"""A whole analysis: columns of several banks, one after another, and the passes that they cost."""

import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

from support.model import Model
from support.product import run_hipofs, wait_until
from support.sized import EVENTS, MIB, RECORDS, bank, records_for, sized_file
from support.writer import write

# 26 MiB in all, of which the analysis reads 9.
BANKS = [
    (bank("REC::A", 1, 5), 1),
    (bank("REC::B", 2, 6), 1),
    (bank("REC::C", 3, 7), 1),
    (bank("Unread", 4, 4), 2),
    (bank("RUN::tiny", 5, 2), 1 / 64),
]
ANALYSIS = [f"REC::{name}/c{number}" for name in "ABC" for number in (0, 2, 4)]
ANALYSIS += ["RUN::tiny/c1", "REC::C/_offsets"]
KEEP = "keep=REC::A.c0.c2.c4+REC_B.c[024]+REC::C.c0.c2.c4+RUN::tiny"
SMALL = "memory=8M"
ADVICE = "for the third time"


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return write(tmp_path_factory.mktemp("analysis") / "run.hipo", sized_file(*BANKS))


@pytest.fixture(scope="module")
def other(tmp_path_factory):
    return write(tmp_path_factory.mktemp("analysis") / "other.hipo", sized_file(*BANKS, seed=1))


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


def passes(mounted, source, columns=ANALYSIS, directory=""):
    return records_for(mounted, source, *columns, directory=directory) / RECORDS


def small_files(directory, count):
    file = sized_file((bank("REC::A", 1, 3), 1 / 4), (bank("REC::B", 2, 3), 1 / 4))
    return [write(directory / f"run_{number}.hipo", file) for number in range(count)]


@pytest.mark.parametrize("options", [(), (SMALL,), ("nocache",)], ids=str)
def test_the_second_pass_is_the_last(mount, source, options):
    mounted = mount(source, *options)
    assert passes(mounted, source) <= 2
    assert passes(mounted, source, ["Unread/c3", "REC::B/c5", "REC::A/c1"]) == 0
    assert mounted.stats()["memory_peak"] <= mounted.stats()["memory_limit"]
    assert mounted.log == ""


def test_columns_in_keep_go_through_a_small_memory_to_the_disk(mount, source, cache):
    with mount(source, SMALL, KEEP, cache_dir=cache) as mounted:
        assert passes(mounted, source) == 1
        assert mounted.stats()["memory_peak"] <= 8 * MIB
    assert sum(path.stat().st_size for path in cache.rglob("*.columns")) < 10 * MIB
    assert passes(mount(source, SMALL, cache_dir=cache), source) == 0


def test_keep_takes_a_bank_whose_name_has_dots_whole(mount, tmp_path):
    banks = [(bank("A", 1, 1), 1), (bank("x.c0", 2, 2), 1), (bank("y.z", 3, 2), 1)]
    source = write(tmp_path / "run.hipo", sized_file(*banks))
    mounted = mount(source, "nocache", "keep=x.c0+y.z.c1")
    assert passes(mounted, source, ["A/c0", "x.c0/c1", "y.z/c1"]) == 1
    assert passes(mounted, source, ["y.z/c0"]) == 1
    assert mounted.log == ""


def test_each_term_of_keep_that_matches_nothing_is_logged_once(mount, tmp_path):
    sources = small_files(tmp_path / "data", 2)
    mounted = mount(tmp_path / "data", "keep=REC::Z+REC::A+REC::B.c0.typo+MC*")
    for each in sources:
        passes(mounted, each, ["REC::A/c0"], each.path.name)
    assert re.findall(r"keep=(.*)", mounted.log) == [
        "REC::Z matches none of its banks",
        "REC::B.c0.typo matches no column 'typo'",
        "MC* matches none of its banks",
    ]


@pytest.mark.parametrize("options", [(), (SMALL,)], ids=str)
def test_habits_give_a_new_mount_of_another_file_one_pass(mount, source, other, cache, options):
    with mount(other, cache_dir=cache) as mounted:
        passes(mounted, other)
    mounted = mount(source, *options, cache_dir=cache)
    assert passes(mounted, source) == 1
    assert mounted.stats()["memory_kept"] < 10 * MIB


def test_habits_make_the_pass_for_banks_txt_the_only_one(mount, source, other, cache):
    with mount(other, cache_dir=cache) as mounted:
        passes(mounted, other)
    mounted = mount(source, cache_dir=cache)
    assert "REC_A" in (mounted / "banks.txt").read_text()
    assert passes(mounted, source) == 0


def test_two_daemons_add_their_habits_together(mount, source, other, cache):
    with mount(other, cache_dir=cache) as one, mount(other, cache_dir=cache) as two:
        passes(one, other, ANALYSIS[:3])
        passes(two, other, ANALYSIS[3:])
    assert passes(mount(source, cache_dir=cache), source) == 1


def test_a_loop_over_files_pays_for_the_first_alone(mount, tmp_path):
    sources = small_files(tmp_path / "data", 6)
    mounted = mount(tmp_path / "data")
    for each in sources:
        passes(mounted, each, ["REC::A/c0", "REC::B/c1"], each.path.name)
    assert mounted.stats()["records_read"] == (len(sources) + 1) * RECORDS


def test_daemons_that_end_at_the_same_time_keep_each_others_habits(mount, source, other, cache):
    mounts = [mount(other, cache_dir=cache) for _ in ANALYSIS]
    for mounted, column in zip(mounts, ANALYSIS, strict=True):
        passes(mounted, other, [column])
    with ThreadPoolExecutor(len(mounts)) as pool:
        list(pool.map(lambda mounted: mounted.__exit__(None, None, None), mounts))
    assert passes(mount(source, cache_dir=cache), source) == 1


def test_stored_counts_do_not_make_a_named_column_bring_all_others(mount, source, cache):
    assert run_hipofs("--index", "-o", f"cache_dir={cache}", source.path).returncode == 0
    mounted = mount(source, "keep=REC::A.c0", cache_dir=cache)
    assert passes(mounted, source, ["REC::A/c0"]) == 1
    assert mounted.stats()["memory_kept"] < 2 * MIB


def test_a_cut_on_spare_columns_needs_no_record_after_a_remount(mount, source, cache):
    def records_read():
        with mount(source, cache_dir=cache) as mounted:
            passes(mounted, source, ["REC::A/c0", "REC::B/c0"])
            assert (mounted / "@where,REC_C,c0.gt.0/Unread/c1").read_bytes()
            return mounted.stats()["records_read"]

    assert RECORDS < records_read() <= 2 * RECORDS
    assert records_read() == 0


def stored_habits(cache):
    [path] = cache.glob("v1-*/habits")
    return path


def spoil_with_noise(path):
    path.write_bytes(path.read_bytes()[:20] + b"\xff\n0 0 2 x\n0 0 2 4294967295 %\n" + b" " * 999)


def replace_with_directory(path):
    path.unlink()
    path.mkdir()


@pytest.mark.parametrize("spoil", [spoil_with_noise, replace_with_directory, Path.unlink])
def test_habits_that_cannot_be_read_or_written_cost_time_only(mount, source, other, cache, spoil):
    with mount(other, cache_dir=cache) as mounted:
        passes(mounted, other)
    spoil(stored_habits(cache))
    with mount(source, cache_dir=cache) as mounted:
        assert passes(mounted, source) == 2
    assert mounted.log == ""


@pytest.mark.root
def test_on_a_shared_mount_each_user_has_their_own_habits(mount, public_tmp):
    first, *between, last = small_files(public_tmp / "data", 24)
    mounted = mount(public_tmp / "data", "nocache", "allow_other")

    def records_for_guest(*paths):
        before = mounted.stats()["records_read"]
        for path in paths:
            command = ["cat", mounted / path]
            subprocess.run(command, user=4321, group=4321, stdout=subprocess.DEVNULL, check=True)
            after = mounted.idle_stats()["records_read"]
        return after - before

    columns = ["REC_A/c2", "REC_B/c1"]
    assert records_for_guest(*(f"{first.path.name}/{name}" for name in columns)) == 2 * RECORDS
    for each in reversed(between):
        passes(mounted, each, ["REC::A/c0"], each.path.name)
    assert records_for_guest(*(f"{last.path.name}/{name}" for name in columns)) == RECORDS


def test_spare_columns_reach_the_disk_only_when_the_memory_runs_short(mount, source, cache):
    with mount(source, cache_dir=cache) as mounted:
        assert passes(mounted, source) <= 2
    assert sum(path.stat().st_size for path in cache.rglob("*.columns")) < 11 * MIB
    assert passes(mount(source, cache_dir=cache), source) == 0


def test_a_cache_that_is_deleted_during_a_pass_costs_time_only(mount, shim, source, cache):
    mounted = mount(source, SMALL, KEEP, cache_dir=cache, shim=shim)
    hang = shim.hang(source, start=source.records[-1].payload, end=source.records[-1].end)
    with subprocess.Popen(["stat", mounted / "REC_A/c0"], stdout=subprocess.DEVNULL) as waiting:
        wait_until(lambda: any(cache.rglob("*.columns")), "columns on disk")
        shutil.rmtree(cache, ignore_errors=True)
        hang.lift()
    assert waiting.returncode == 0
    assert passes(mounted, source) > 0


def test_a_third_pass_names_the_ways_to_stream_once(mount, source):
    with mount(source, SMALL, "cache_size=4M") as mounted:
        assert passes(mounted, source) > 2
    [line] = [line for line in mounted.log.splitlines() if ADVICE in line]
    assert "@parts" in line


def test_all_tables_of_a_small_selection_read_its_record_once(mount, source):
    mounted = mount(source)
    tables = sorted((mounted / "@10-11").glob("*/table.txt"))
    assert len(tables) == len(BANKS) + 1
    subprocess.run(
        ["tail", "-n+1", *tables, mounted / "@10-11/banks.txt"],
        stdout=subprocess.DEVNULL,
        check=True,
    )
    assert mounted.stats()["records_read"] == 1


def test_a_look_at_a_few_events_makes_no_habits(mount, source):
    mounted = mount(source, "nocache")
    (mounted / "@10-11/Unread/table.txt").read_bytes()
    passes(mounted, source, ["REC::A/c0"])
    assert passes(mounted, source, ["Unread/c0"]) > 0.9


def test_a_range_is_counted_from_offsets_on_disk(mount, source, cache):
    with mount(source, cache_dir=cache) as mounted:
        passes(mounted, source, ["REC::B/c0"])
    mounted = mount(source, cache_dir=cache)
    expected = Model.of(source.file).range(5, 7 * EVENTS + 3).column("REC::B", "c0")
    assert (mounted / f"@5-{7 * EVENTS + 3}/REC_B/c0").read_bytes() == expected.tobytes()
    assert mounted.stats()["records_read"] == 0


@pytest.mark.parametrize("selection", ["@0-10", "@tag1"])
def test_the_next_file_is_begun_for_the_same_selection(mount, tmp_path, selection):
    file = sized_file((bank("REC::A", 1, 3), 1))
    [record] = file.records
    file.records = [replace(record, tag=1, repeat=1), record]
    sources = [write(tmp_path / f"data/run_{number}.hipo", file) for number in range(6)]
    mounted = mount(tmp_path / "data", "nocache")
    for number, each in enumerate(sources):
        (mounted / each.path.name / selection / "REC_A/c0").read_bytes()
        if number == 1:
            wait_until(lambda: mounted.stats()["records_read"] >= 3, "the third file")
    assert mounted.stats()["records_read"] == len(sources)


def test_readers_of_links_to_one_file_may_race_for_its_blocks(mount, source, tmp_path):
    names = [f"link_{number}.hipo" for number in range(4)]
    (tmp_path / "data").mkdir()
    for name in names:
        (tmp_path / "data" / name).symlink_to(source.path)
    mounted = mount(tmp_path / "data", "nocache", SMALL, "threads=4")
    with ThreadPoolExecutor(len(names)) as pool:
        costs = pool.map(lambda name: passes(mounted, source, ANALYSIS * 2, name), names)
    assert min(costs) > 1


def test_a_copy_of_all_events_makes_no_habits(mount, tmp_path):
    file = sized_file((bank("REC::A", 1, 1), 1), (bank("Wide", 2, 200), 1 / 64))
    first, second = (write(tmp_path / f"data/{name}.hipo", file) for name in ("first", "second"))
    mounted = mount(tmp_path / "data", "nocache")
    (mounted / first.path.name / "events.hipo").read_bytes()
    passes(mounted, second, ["REC::A/c0"], second.path.name)
    assert passes(mounted, second, ["Wide/c150"], second.path.name) == 1
