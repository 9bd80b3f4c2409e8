"""Exact sizes, right bytes or an error, free looking, capped memory, and untouched sources."""

import errno
import os
import re
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import numpy as np
import pytest

from support import product, samples
from support.model import Model, assert_same, assert_tree_matches
from support.sized import bank, sized_file
from support.writer import Event, File, Node, Record, Schema, write

MIB = 1 << 20
SMALL = samples.ordinary_file()
LARGE = samples.large_file(48, record_kb=200)
LARGE_X = Model.of(LARGE).column("REC::Traj", "x")


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    return write(tmp_path_factory.mktemp("promises") / "large.hipo", LARGE)


def assert_eio(call, *arguments):
    with pytest.raises(OSError) as raised:
        call(*arguments)
    assert raised.value.errno == errno.EIO


# A size is exact or the call waits.


def test_stat_waits_for_the_last_record_while_its_directory_stays_usable(mount, shim, large):
    mounted = mount(large, shim=shim)
    names = os.listdir(mounted / "REC_Traj")
    with ThreadPoolExecutor() as pool:
        with shim.hang(large, start=large.records[-1].position):
            status = pool.submit(os.stat, mounted / "REC_Traj/x")
            shim.wait_for_hang()
            assert os.listdir(mounted / "REC_Traj") == names
            assert (mounted / "REC_Traj/schema.json").read_bytes()
            (running,) = mounted.stats()["running_passes"]
            assert running["records_done"] < running["records"] == len(large.records)
            assert not wait([status], 0.2).done
        assert status.result().st_size == LARGE_X.nbytes


def test_the_first_stat_of_any_file_gives_the_length_that_is_read(mount, tmp_path):
    listed = mount(write(tmp_path / "listed.hipo", SMALL))
    names = ["info.json", "banks.txt", "_events/tag", "MC_Lund/pid.npy", "MC_Lund/table.parquet"]
    names += [f"REC_Calorimeter/{name}" for name in os.listdir(listed / "REC_Calorimeter")]
    for number in range(len(names)):
        write(tmp_path / f"{number}.hipo", SMALL)
    mounted = mount(tmp_path)
    for number, name in enumerate(names):
        path = mounted / f"{number}.hipo" / name
        assert path.stat().st_size == len(path.read_bytes()) > 0, name


def test_a_long_listing_shows_exact_sizes(mount, tmp_path):
    mounted = mount(write(tmp_path / "run.hipo", SMALL))
    listing = subprocess.check_output(["ls", "-ln", mounted / "REC_Particle"], text=True)
    sizes = {line.split()[-1]: int(line.split()[4]) for line in listing.splitlines()[1:]}
    for column in samples.PARTICLE.columns:
        assert sizes[column.name] == Model.of(SMALL).column("REC::Particle", column.name).nbytes


@pytest.mark.parametrize(
    "compression", [10, pytest.param(1, marks=pytest.mark.once)], ids=["per column", "whole"]
)
def test_sizes_and_rows_pass_four_gibibytes(mount, tmp_path, compression):
    schema = Schema.of("BIG::bytes", 1, 1, "value/B")
    rows, repeat, last = 4 * MIB - 1, 1030, np.arange(1, 101, dtype="i1")
    filler = Record([Event([schema.bank(np.zeros(rows))])], compression=compression, repeat=repeat)
    end = Record([Event([schema.bank(last)])], compression=compression)
    written = write(tmp_path / "run.hipo", File([schema], [filler, end]))
    bank = mount(written, "memory=128M,nocache") / "BIG_bytes"
    total = rows * repeat + len(last)
    assert total > 1 << 32

    assert (bank / "value").stat().st_size == total
    assert_same(np.fromfile(bank / "value", "i1", offset=total - 100), last)
    assert np.fromfile(bank / "_offsets", "<i8")[-2:].tolist() == [total - 100, total]
    for name, expected in (("value", last), ("_row", range(100)), ("_entry", [repeat] * 100)):
        array = np.load(bank / f"{name}.npy", mmap_mode="r")
        assert array.shape == (total,)
        assert array[-100:].tolist() == list(expected)
    assert subprocess.check_output(["tail", "-n", "1", bank / "value.txt"]).split() == [b"100"]


def test_records_beyond_four_gibibytes_of_the_source_are_read(mount, tmp_path):
    filler = Record([Event([Node(20000, 1, 1, bytes(15 * MIB))])], compression=14, repeat=280)
    file = File(SMALL.schemas, [filler, *SMALL.records])
    written = write(tmp_path / "run.hipo", file, sparse=True)
    assert written.records[-1].position > 1 << 32
    assert_tree_matches(mount(written, "memory=128M").path, Model.of(file))


# Right bytes or an error.


def assert_shown_unreadable(path):
    status = path.stat()
    assert (status.st_mode, status.st_size) == (stat.S_IFREG, 1)


def assert_open_fails(path):
    assert_eio(open, path)


@pytest.mark.parametrize("first", [assert_shown_unreadable, assert_open_fails])
def test_damage_takes_the_mode_and_fails_open_and_the_log_says_where(mount, tmp_path, first):
    written = write(tmp_path / "run_5038.hipo", SMALL)
    written.ruin(2)
    mounted = mount(written)
    first(mounted / "REC_Particle/px")
    assert re.search(rf"run_5038\.hipo.*byte {written.records[2].position}\b.*LZ4", mounted.log)
    for name in ("REC_Particle/px", "REC_Traj/x.npy", "RUN_config/table.txt", "MC_Lund/pid"):
        assert_shown_unreadable(mounted / name)
        assert_open_fails(mounted / name)


@pytest.fixture
def failing_column(mount, shim, large):
    """A column that is counted but not kept, and whose last quarter cannot be read."""
    column = mount(large, "memory=4M,nocache", shim=shim) / "REC_Traj/x"
    (column.parents[1] / "RUN_config/run").stat()
    shim.fail(large, start=large.size * 3 // 4, end=large.trailer.position)
    return column


def test_a_column_is_not_shortened_or_padded_where_the_source_fails(failing_column):
    done = subprocess.run(["cat", failing_column], capture_output=True, check=False)
    assert done.returncode != 0
    assert len(done.stdout) < LARGE_X.nbytes
    assert_same(done.stdout, LARGE_X.tobytes()[: len(done.stdout)])


# A failed read fails close() too.


def test_a_failed_read_fails_close(failing_column):
    descriptor = os.open(failing_column, os.O_RDONLY)
    assert_eio(os.pread, descriptor, 4096, LARGE_X.nbytes * 7 // 8)
    assert_eio(os.close, descriptor)


def test_fromfile_raises_and_works_again_when_the_source_does(failing_column, shim):
    with pytest.raises(OSError):
        np.fromfile(failing_column, "<f4")
    shim.lift_all()
    assert_same(np.fromfile(failing_column, "<f4"), LARGE_X)


def test_a_failed_read_spares_other_descriptors(failing_column):
    with open(failing_column, "rb") as bystander:
        with pytest.raises(OSError):
            np.fromfile(failing_column, "<f4")
        assert_same(bystander.read(400), LARGE_X[:100])


# Looking costs nothing.


@pytest.mark.parametrize("compression", [1, 9, 10])
def test_looking_reads_no_data_record(mount, shim, tmp_path, compression):
    file = samples.large_file(8, compression=compression)
    written = write(tmp_path / "a/run.hipo", file)
    shim.watch(written)
    mounted = mount(tmp_path, shim=shim)

    found = subprocess.check_output(["find", mounted.path, "-name", "px"], text=True)
    assert found == f"{mounted.path}/a/run.hipo/REC_Particle/px\n"
    for top in ("", "a", "a/run.hipo", "a/@all", "a/run.hipo/@5-50", "a/run.hipo/@tag0"):
        subprocess.check_output(["ls", "-l", mounted / top])
    assert mounted.info("a/run.hipo")["events"] == Model.of(file).events
    assert (mounted / "a/run.hipo/REC_Traj/schema.json").read_bytes()

    stats = mounted.stats()
    assert (stats["passes"], stats["records_read"], stats["bytes_inflated"]) == (0, 0, 0)
    assert 0 < sum(read.length for read in shim.reads()) < written.records[0].length


def test_listing_a_source_directory_opens_none_of_its_files(mount, shim, tmp_path):
    for number in range(20):
        write(tmp_path / f"{number}.hipo", SMALL)
    shim.watch(tmp_path)
    mounted = mount(tmp_path, shim=shim)
    assert subprocess.check_output(["ls", "-l", mounted.path]).count(b".hipo") == 20
    assert shim.opens() == []
    os.listdir(mounted / "7.hipo")
    assert {call.path.name for call in shim.opens()} == {"7.hipo"}


# Memory is capped.


def assert_within_cap(mounted, cap):
    assert mounted.stats()["memory_peak"] <= cap
    if not product.sanitizer():
        assert mounted.peak_rss() < cap + 32 * MIB


def read_at_once(expectations):
    def check(path, expected):
        assert_same(path.read_bytes(), expected, path)

    with ThreadPoolExecutor(len(expectations)) as pool:
        for future in [pool.submit(check, *pair) for pair in expectations]:
            future.result()


@pytest.mark.once
def test_memory_is_capped_for_a_bank_far_larger_than_it(mount, tmp_path):
    file = samples.large_file(250, record_kb=4000)
    model = Model.of(file)
    mounted = mount(write(tmp_path / "run.hipo", file), "memory=32M")
    for column in samples.TRAJ.columns:
        got = np.fromfile(mounted / "REC_Traj" / column.name, column.dtype)
        assert_same(got, model.column("REC::Traj", column.name), column.name)
    assert_within_cap(mounted, 32 * MIB)


def test_memory_is_capped_for_many_readers_and_threads(mount, large):
    mounted = mount(large, "memory=8M,threads=16,io_depth=64")
    read_at_once([(mounted / name, values) for name, values in Model.of(LARGE).all_columns()])
    assert_within_cap(mounted, 8 * MIB)


@pytest.mark.once
def test_memory_is_capped_for_a_crowd_with_the_largest_requests(mount, tmp_path):
    source = write(tmp_path / "run.hipo", sized_file((bank("Wide", 1, 16), 5)))
    mounted = mount(source, "memory=16M")
    model = Model.of(source.file)
    read_at_once([(mounted / f"Wide/c{n}", model.column("Wide", f"c{n}")) for n in range(16)])
    assert_within_cap(mounted, 16 * MIB)


def test_memory_is_capped_for_many_files(mount, tmp_path):
    file = samples.large_file(3, record_kb=500)
    expected = Model.of(file).column("REC::Traj", "x")
    paths = [write(tmp_path / f"{number}.hipo", file).path for number in range(40)]
    mounted = mount(tmp_path, "memory=8M")
    read_at_once([(mounted / path.name / "REC_Traj/x", expected) for path in paths])
    assert_within_cap(mounted, 8 * MIB)


def test_the_default_cap_is_at_most_an_eighth_of_the_ram_and_two_gibibytes(mount, large):
    ram = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    assert 0 < mount(large).stats()["memory_limit"] <= min(2048 * MIB, ram // 8)


# Sources are never written to.


def snapshot(top: Path):
    return {
        path: (path.stat().st_mtime_ns, path.stat().st_ctime_ns, path.is_dir() or path.read_bytes())
        for path in [top, *top.rglob("*")]
    }


def test_sources_are_only_read_and_nothing_is_put_beside_them(mount, shim, tmp_path):
    write(tmp_path / "sub/run.hipo", SMALL)
    write(tmp_path / "unclosed.hipo", File(SMALL.schemas, SMALL.records, closed=False))
    write(tmp_path / "ruined.hipo", SMALL).ruin(0)
    before = snapshot(tmp_path)
    shim.watch(tmp_path)

    mounted = mount(tmp_path, "salvage", shim=shim)
    for path in mounted.path.glob("**/REC_Particle/*"):
        path.read_bytes()
    mounted.unmount()
    product.run_hipofs("--index", "-o", "keep=*", tmp_path, cwd=tmp_path)
    product.run_hipofs("--check", tmp_path, cwd=tmp_path)

    assert snapshot(tmp_path) == before
    assert len({call.path for call in shim.opens()}) == 3
    assert {call.number & (os.O_ACCMODE | os.O_CREAT) for call in shim.opens()} == {os.O_RDONLY}
