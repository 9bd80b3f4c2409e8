"""A loop over @parts: what it reads ahead, and what it leaves in memory and on disk."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from support.model import Model, assert_same
from support.product import run_hipofs, wait_until
from support.sized import MIB, RECORDS, bank, sized_file
from support.writer import write

FILE = sized_file((bank("REC::A", 1, 4), 2), (bank("REC::B", 2, 4), 2), (bank("Unread", 3, 4), 4))
COLUMNS = [("REC::A", "c0"), ("REC::B", "c1"), ("REC::A", "c3"), ("REC::B", "c2")]
PARTS = 16
IN_PART = RECORDS // PARTS
WHERE = "@where,REC_A,c1.gt.0"


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return write(tmp_path_factory.mktemp("loops") / "run.hipo", FILE)


def cut_of(source):
    return f"@parts,{IN_PART * (source.records[0].end - source.records[0].position)}"


def parts_of(directory, source):
    parts = sorted((directory / cut_of(source)).iterdir())
    assert len(parts) == PARTS
    return parts


def read(part, columns=COLUMNS):
    return [(part / name / column).read_bytes() for name, column in columns]


def assert_whole(pieces):
    for (name, column), values in zip(COLUMNS, zip(*pieces, strict=True), strict=True):
        assert_same(b"".join(values), Model.of(FILE).column(name, column))


@pytest.mark.parametrize("options", ["nocache", "cache_size=1M"])
def test_a_loop_reads_the_data_once_in_little_memory(mount, source, options):
    mounted = mount(source, "memory=8M", options)
    assert_whole([read(part) for part in parts_of(mounted, source)])
    stats = mounted.stats()
    assert stats["times_read"] <= 1.1
    assert stats["memory_peak"] <= 8 * MIB
    assert mounted.log == ""


@pytest.mark.parametrize(
    ("before", "within"), [(WHERE, ""), ("", WHERE), ("", "@only,REC_A,REC_B")]
)
def test_so_does_one_over_a_selection(mount, source, before, within):
    mounted = mount(source, "memory=16M", "nocache")
    pieces = [read(part / within)[0] for part in parts_of(mounted / before, source)]
    assert mounted.stats()["times_read"] <= 1.1
    assert b"".join(pieces) == (mounted / before / within / "REC_A/c0").read_bytes()


def test_the_next_part_is_made_ahead_with_just_the_columns_of_the_first(mount, source):
    mounted = mount(source, "nocache")
    parts = parts_of(mounted, source)
    read(parts[0])
    assert mounted.stats()["records_read"] == IN_PART
    read(parts[1])
    wait_until(lambda: mounted.stats()["records_read"] >= 3 * IN_PART, "the third part")
    before = mounted.stats()["records_read"]
    read(parts[2], [("Unread", "c0")])
    assert mounted.stats()["records_read"] >= before + IN_PART


def test_a_finished_part_gives_its_memory_to_the_next(mount, source):
    mounted = mount(source, "nocache", "memory=32M")
    for part in parts_of(mounted, source):
        read(part, [("Unread", f"c{number}") for number in range(4)])
    assert mounted.stats()["memory_kept"] < 8 * MIB  # of the 16 that were read


@pytest.mark.parametrize(("size", "is_stored"), [("1G", True), ("6M", False)])
def test_columns_reach_the_disk_only_if_all_would_fit(mount, source, tmp_path, size, is_stored):
    cache = tmp_path / "cache"
    with mount(source, f"cache_size={size}", cache_dir=cache) as mounted:
        for part in parts_of(mounted, source):
            read(part)
    stored = sum(path.stat().st_size for path in cache.rglob("*.columns"))
    assert 8 * MIB < stored < 10 * MIB if is_stored else stored < MIB

    mounted = mount(source, f"cache_size={size}", cache_dir=cache)
    assert (mounted / "REC_A/c0").stat().st_size == 2 * MIB
    assert mounted.stats()["records_read"] == 0
    assert_whole([read(part) for part in parts_of(mounted, source)])
    assert (mounted.stats()["records_read"] == 0) == is_stored


def test_workers_may_share_the_parts(mount, source):
    mounted = mount(source, "memory=32M", "nocache")
    first, *others = parts_of(mounted, source)
    with ThreadPoolExecutor(4) as pool:
        assert_whole([read(first), *pool.map(read, others)])
    assert mounted.stats()["times_read"] <= 1.15


def test_a_column_that_is_first_read_late_is_right(mount, source):
    parts = parts_of(mount(source, "memory=8M", "nocache"), source)
    pieces = [read(part, COLUMNS[: 1 + number // 4]) for number, part in enumerate(parts)]
    late = np.split(Model.of(FILE).column(*COLUMNS[3]), PARTS)[12:]
    assert [piece[3] for piece in pieces[12:]] == [values.tobytes() for values in late]


def test_damage_in_the_middle_of_a_loop_fails_the_job(tmp_path):
    damaged = write(tmp_path / "run.hipo", FILE)
    with damaged.path.open("r+b") as file:
        file.seek(damaged.records[RECORDS // 2].position)
        file.write(bytes(64))
    (tmp_path / "mnt").mkdir()
    loop = f'for part in "$0"/{cut_of(damaged)}/*; do cat "$part/REC_A/c0"; done | wc -c'
    command = ["--", "sh", "-c", loop, tmp_path / "mnt"]
    done = run_hipofs(damaged.path, tmp_path / "mnt", *command, stdin=subprocess.DEVNULL)
    assert (done.returncode, int(done.stdout)) == (12, 2 * MIB // PARTS * (PARTS - 1))
    assert f"record {RECORDS // 2} " in done.stderr
