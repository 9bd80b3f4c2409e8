"""Readers that go through a step of events once for each column, with little memory."""

import numpy as np
import pyarrow.parquet as pq
import pytest
import uproot

from support.model import Model, assert_same
from support.sized import EVENTS, RECORDS, bank, records_for, sized_file
from support.writer import write

SOURCES = [uproot.MemmapSource, uproot.MultithreadedFileSource]
READ = [("A", f"c{i}") for i in range(6)] + [("B", f"c{i}") for i in range(6)]
BRANCHES = [f"{name}_{column}" for name, column in READ]
ONLY = "@only," + ",".join(f"{name}.c0.c1.c2.c3.c4.c5" for name in "AB")


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A record has 3 MiB, of which 1.5 are read."""
    file = sized_file((bank("A", 1, 8), 8), (bank("B", 2, 8), 8), (bank("C", 3, 8), 8))
    directory = tmp_path_factory.mktemp("steps")
    write(directory / "other.hipo", file)
    return write(directory / "run.hipo", file)


def iterate(mounted, source, handler, step, directory=""):
    """Checks the values, and returns how often that read the data after the count."""
    with uproot.open(mounted / directory / "events.root", handler=handler) as file:
        counted = mounted.idle_stats()["records_read"]
        steps = list(file["events"].iterate(BRANCHES, step_size=step, library="np"))
        stats = mounted.idle_stats()
    for branch, column in zip(BRANCHES, READ, strict=True):
        values = np.concatenate([rows for step in steps for rows in step[branch]])
        assert_same(values, Model.of(source.file).column(*column))
    assert stats["memory_peak"] <= stats["memory_limit"]
    return (stats["records_read"] - counted) / RECORDS


def mount_with_full_memory(mount, source, *options):
    mounted = mount(source.path.parent, *options)
    records_for(mounted, source, "C/c0", "A/c7", "B/c7", directory="other.hipo")
    return mounted


@pytest.mark.parametrize("handler", SOURCES)
@pytest.mark.parametrize("directory", ["", ONLY])
@pytest.mark.parametrize("cache", ["nocache", "cache_size=32M"])
def test_a_step_in_bytes_may_take_most_of_the_memory(mount, source, handler, directory, cache):
    mounted = mount(source, "memory=48M", "threads=4", cache)
    assert iterate(mounted, source, handler, "28 MiB", directory) <= 1.2


@pytest.mark.parametrize("handler", SOURCES)
def test_columns_that_were_kept_earlier_make_room_for_a_step(mount, source, handler):
    mounted = mount_with_full_memory(mount, source, "memory=48M", "nocache")
    assert iterate(mounted, source, handler, "24 MiB", "run.hipo") <= 1.2


@pytest.mark.parametrize("handler", SOURCES)
def test_a_first_step_in_events_is_not_read_again_for_each_branch(mount, source, handler):
    mounted = mount(source, "memory=48M", "nocache")
    in_step = 10
    assert iterate(mounted, source, handler, in_step * EVENTS) <= 1.1 + 2 * in_step / RECORDS


def test_a_cache_that_is_too_small_is_no_worse_than_none(mount, source):
    def readings(cache):
        mounted = mount(source, "memory=48M", cache)
        with uproot.open(mounted / "events.root", handler=uproot.MultithreadedFileSource) as file:
            assert len(file["events"].arrays(BRANCHES[:3])) == RECORDS * EVENTS
        return mounted.idle_stats()["records_read"] / RECORDS

    assert readings("cache_size=24M") <= readings("nocache") + 0.5


def test_branches_read_whole_one_by_one_are_still_kept_in_the_disk_cache(mount, source):
    mounted = mount(source, "memory=48M")
    assert iterate(mounted, source, uproot.MultithreadedFileSource, RECORDS * EVENTS) <= 2.1


@pytest.mark.parametrize("cache", ["nocache", "cache_size=32M"])
def test_columns_that_were_kept_earlier_make_room_for_a_batch_of_parquet(mount, source, cache):
    mounted = mount_with_full_memory(mount, source, "memory=128M", cache)
    columns = [f"{name}.list.element.{column}" for name, column in READ]
    with pq.ParquetFile(mounted / "run.hipo/events.parquet", pre_buffer=False) as parquet:
        counted = mounted.idle_stats()["records_read"]
        batches = parquet.iter_batches(26 * EVENTS, columns=columns, use_threads=False)
        assert sum(batch.num_rows for batch in batches) == RECORDS * EVENTS
    assert mounted.idle_stats()["records_read"] - counted <= 1.2 * RECORDS
