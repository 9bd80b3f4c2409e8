"""A column in the disk cache goes straight to its reader, and is verified on the way."""

import os
import random

import pytest

from support import segments
from support.model import Model, assert_same
from support.samples import PARTICLE, large_file
from support.writer import write

FILE = large_file(6, record_kb=500)
PX = Model.of(FILE).column(PARTICLE.name, "px")
PX_PART = 1 + [column.name for column in PARTICLE.columns].index("px")


@pytest.fixture
def remount(mount, tmp_path):
    source = write(tmp_path / "run.hipo", FILE)
    with mount(source, cache_dir=tmp_path / "cache") as first:
        assert_same((first / "REC_Particle/px").read_bytes(), PX)
    return lambda: mount(source, cache_dir=tmp_path / "cache")


def read_whole(path):
    return path.read_bytes()


def read_in_shuffled_pieces(path):
    """Most pieces begin or end within a record, and within a value."""
    starts = list(range(0, PX.nbytes, 4099))
    random.Random(1).shuffle(starts)
    with path.open("rb", buffering=0) as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_RANDOM)
        pieces = {start: os.pread(file.fileno(), 4099, start) for start in starts}
    return b"".join(pieces[start] for start in sorted(pieces))


@pytest.mark.parametrize("read", [read_whole, read_in_shuffled_pieces])
def test_a_stored_column_needs_no_record_and_no_block(remount, read):
    mounted = remount()
    assert_same(read(mounted / "REC_Particle/px"), PX)
    stats = mounted.stats()
    assert stats["records_read"] == 0
    assert stats["disk_hits"] >= sum(record.repeat for record in FILE.records)
    assert stats["memory_kept"] < PX.nbytes / 20


def flip_a_value(cache, record):
    """Leaves tables and headers sound, so that only the checksum of the values can tell."""
    for path in cache.rglob("*.columns"):
        for entry in segments.read_segment(path):
            if entry.record == record and PX_PART in entry.parts:
                data = bytearray(path.read_bytes())
                data[data.rindex(entry.parts[PX_PART]) + 1000] ^= 0x10
                path.write_bytes(data)
                return
    raise AssertionError("the cache lacks the column")


@pytest.mark.parametrize("read", [read_whole, read_in_shuffled_pieces])
def test_a_damaged_value_is_read_from_the_source(remount, tmp_path, read):
    flip_a_value(tmp_path / "cache", record=5)
    with remount() as mounted:
        assert_same(read(mounted / "REC_Particle/px"), PX)
        assert mounted.stats()["records_read"] > 0
    for _ in range(2):  # The first restores what was read from the segment before it was removed.
        with remount() as mounted:
            assert_same(read(mounted / "REC_Particle/px"), PX)
            records_read = mounted.stats()["records_read"]
    assert records_read == 0


def test_a_segment_that_is_cut_under_its_reader_costs_only_time(remount, tmp_path):
    mounted = remount()
    with (mounted / "REC_Particle/px").open("rb", buffering=0) as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_RANDOM)
        start = file.read(4096)
        for path in (tmp_path / "cache").rglob("*.columns"):
            os.truncate(path, 100)
        assert_same(start + file.readall(), PX)
    assert mounted.stats()["records_read"] > 0
