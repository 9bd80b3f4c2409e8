"""Which reads pass through the kernel's page cache."""

import errno
import mmap
import os
import platform
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow.parquet as pq
import pytest
import uproot

from support.model import Model, assert_same
from support.sized import EVENTS, RECORDS, bank, sized_file
from support.writer import write


def version_in(text):
    return tuple(int(number) for number in re.findall(r"\d+", text)[:2])


LIBFUSE = subprocess.getoutput("pkg-config --modversion fuse3")
HAS_DIRECT_MMAP = version_in(platform.release()) >= (6, 6) and version_in(LIBFUSE) >= (3, 14)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    file = sized_file((bank("Large", 1, 2), 5), (bank("Small", 2, 1), 1 / 16))
    return write(tmp_path_factory.mktemp("pages") / "run.hipo", file)


def reaches_the_daemon(mounted, source, name):
    before = mounted.stats()["memory_hits"]
    assert_same((mounted / name).read_bytes(), Model.of(source.file).column(*name.split("/")))
    return mounted.stats()["memory_hits"] > before


def test_only_the_first_open_of_a_large_column_bypasses_it(mount, source):
    mounted = mount(source)
    large = [reaches_the_daemon(mounted, source, "Large/c0") for _ in range(3)]
    small = [reaches_the_daemon(mounted, source, "Small/c0") for _ in range(2)]
    assert large == [True, HAS_DIRECT_MMAP, False]
    assert small == [True, False]


def test_a_large_parquet_file_bypasses_it_at_every_open(mount, source):
    mounted = mount(source)
    expected = Model.of(source.file).column("Large", "c1")
    hits = []
    for memory_map in (False, False, True):
        table = pq.read_table(
            mounted / "Large/table.parquet", columns=["c1"], memory_map=memory_map
        )
        assert_same(table["c1"].to_numpy(), expected)
        hits.append(mounted.stats()["memory_hits"])
    assert (hits[1] > hits[0]) == HAS_DIRECT_MMAP


def test_a_first_open_can_be_mapped_and_sent(mount, source, tmp_path):
    mounted = mount(source)
    model = Model.of(source.file)
    assert_same(np.memmap(mounted / "Large/c0", "u1", "r").tobytes(), model.column("Large", "c0"))
    expected = model.column("Large", "c1")
    with (mounted / "Large/c1").open("rb") as column, (tmp_path / "copy").open("wb") as copy:
        while os.sendfile(copy.fileno(), column.fileno(), None, expected.nbytes):
            pass
    assert_same((tmp_path / "copy").read_bytes(), expected)


def test_after_a_reader_of_small_pieces_it_is_used_again(mount, source):
    mounted = mount(source)
    with (mounted / "Large/c0").open("rb", buffering=0) as file:
        while file.read(4096):
            pass
    assert [reaches_the_daemon(mounted, source, "Large/c1") for _ in range(2)] == [True, False]


needs_direct_mmap = pytest.mark.skipif(not HAS_DIRECT_MMAP, reason="needs Linux 6.6, libfuse 3.14")


@needs_direct_mmap
def test_ranges_that_pyarrow_announces_cost_no_reading(mount, tmp_path):
    written = write(tmp_path / "run.hipo", sized_file((bank("Large", 1, 16), 8)))
    mounted = mount(written, "memory=32M", "nocache")
    columns = [f"Large.list.element.c{i}" for i in (0, 4, 8, 12)]
    with pq.ParquetFile(mounted / "events.parquet", pre_buffer=True) as parquet:
        counted = mounted.idle_stats()["records_read"]
        batches = parquet.iter_batches(EVENTS, columns=columns, use_threads=False)
        assert sum(batch.num_rows for batch in batches) == RECORDS * EVENTS
    assert mounted.idle_stats()["records_read"] - counted <= 1.2 * RECORDS
    assert (mounted / ".failures.txt").read_text() == ""


@needs_direct_mmap
@pytest.mark.parametrize("advice", ["MADV_NORMAL", "MADV_RANDOM", "MADV_WILLNEED"])
def test_a_parquet_file_can_be_mapped_after_it_was_read(mount, source, advice):
    path = mount(source) / "Large/table.parquet"
    # In a process of its own, since a page that fails is a SIGBUS.
    script = f"""
import mmap, sys
with open(sys.argv[1], "rb", buffering=0) as file:
    file.read(4)
    mapped = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
    mapped.madvise(mmap.{advice})
    sys.stdout.buffer.write(mapped[:])
"""
    assert_same(subprocess.check_output([sys.executable, "-c", script, path]), path.read_bytes())


@needs_direct_mmap
def test_pages_that_were_declined_for_one_open_can_be_sent_through_another(mount, source, tmp_path):
    path = mount(source) / "Large/table.parquet"
    expected = path.read_bytes()
    with path.open("rb", buffering=0) as first:
        first.read(4)
        os.posix_fadvise(first.fileno(), 4096, 100_000, os.POSIX_FADV_WILLNEED)
    with path.open("rb", buffering=0) as second, (tmp_path / "copy").open("wb") as copy:
        second.read(8192)
        while os.sendfile(copy.fileno(), second.fileno(), None, len(expected)):
            pass
    assert_same((tmp_path / "copy").read_bytes(), expected[8192:])


def test_a_column_can_be_mapped_after_another_thread_has_closed_events_root(mount, source):
    mounted = mount(source)
    with ThreadPoolExecutor(1) as other:
        for _ in range(50):
            other.submit(os.close, os.open(mounted / "events.root", os.O_RDONLY)).result()
            assert np.memmap(mounted / "Small/c0", "u1", "r").size > 0


def test_numpy_cannot_map_events_root_and_uproot_then_reads_it_plainly(mount, source):
    mounted = mount(source)
    path = mounted / "events.root"
    with pytest.raises(OSError, match=os.strerror(errno.ENODEV)):
        np.memmap(path, "u1", "r")
    path.open("rb").close()
    with uproot.open(path, handler=uproot.MemmapSource) as file:
        assert file.file.source.fallback is not None
        values = np.concatenate(file["events"]["Large_c0"].array(library="np"))
    assert_same(values, Model.of(source.file).column("Large", "c0"))
    assert (mounted / ".failures.txt").read_text() == ""


@needs_direct_mmap
def test_a_map_in_one_thread_does_not_fail_the_files_that_another_closes(mount, source):
    """uproot's fallback opens ten, and may read only one."""
    path = mount(source) / "events.root"
    with (
        path.open("rb") as held,
        mmap.mmap(held.fileno(), 0, prot=mmap.PROT_READ) as mapped,
        uproot.open(path, handler=uproot.MemmapSource) as file,
    ):
        assert (mapped[:4], file.keys(cycle=False)) == (b"root", ["events"])


@needs_direct_mmap
def test_other_programs_can_map_events_root(mount, source):
    path = mount(source) / "events.root"
    script = """
import mmap, sys
with open(sys.argv[1], "rb") as file:
    mapped = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
sys.stdout.buffer.write(mapped[:])
"""
    assert_same(subprocess.check_output([sys.executable, "-c", script, path]), path.read_bytes())
