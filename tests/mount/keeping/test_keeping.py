"""Which columns a pass keeps in memory, and which stay there. No mount here has a disk cache."""

import pytest

from support.sized import MIB, RECORDS, bank, records_for, sized_file
from support.writer import write


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """With memory=16M a pass keeps about 8 MiB: two banks of 3 MiB, but not all of Wide."""
    file = sized_file(
        (bank("Wide", 1, 12), 1),
        (bank("REC::A", 2, 3), 1),
        (bank("REC::B", 3, 3), 1),
        (bank("Other", 4, 3), 1),
        (bank("Tiny", 5, 2), 1 / 64),
        (bank("Huge", 6, 1), 24),
    )
    return write(tmp_path_factory.mktemp("keeping") / "run.hipo", file)


def test_one_pass_serves_the_column_and_its_bank(mount, source):
    mounted = mount(source, "nocache")
    assert records_for(mounted, source, "REC::A/c1") == RECORDS
    rest = ["REC::A/c0", "REC::A/c2", "REC::A/_offsets", "REC::A/_entry"]
    assert records_for(mounted, source, *rest) == 0
    assert mounted.stats()["passes"] == 1


def test_a_large_bank_that_nobody_asked_for_is_counted_but_not_kept(mount, source):
    mounted = mount(source, "nocache")
    records_for(mounted, source, "REC::A/c0")
    assert (mounted / "Other/c0").stat().st_size == MIB
    assert mounted.stats()["records_read"] == RECORDS
    assert mounted.stats()["memory_kept"] < 5 * MIB
    assert records_for(mounted, source, "Other/c0") == RECORDS


def test_a_bank_that_is_asked_for_later_costs_one_more_reading(mount, source):
    mounted = mount(source, "nocache")
    records_for(mounted, source, "REC::A/c0")
    assert records_for(mounted, source, "Other/c0", "Other/c1", "Other/c2") == RECORDS


@pytest.mark.parametrize("keep", ["REC::B+Other", "REC_B+Other", "REC::*+O?her", "*"])
def test_keep_adds_banks_to_the_first_pass(mount, source, keep):
    mounted = mount(source, "nocache", f"keep={keep}")
    assert records_for(mounted, source, "REC::A/c0", "REC::B/c2", "Other/c1") == RECORDS


def test_banks_asked_for_in_one_file_are_kept_in_the_next(mount, tmp_path):
    banks = [(bank("REC::A", 2, 2), 0.25), (bank("REC::B", 3, 2), 0.25)]
    first = write(tmp_path / "data/first.hipo", sized_file(*banks, seed=1))
    second = write(tmp_path / "data/second.hipo", sized_file(*banks, seed=2))
    mounted = mount(tmp_path / "data", "nocache")
    records_for(mounted, first, "REC::A/c0", "REC::B/c0", directory="first.hipo")
    columns = ["REC::A/c0", "REC::B/c0"]
    assert records_for(mounted, second, *columns, directory="second.hipo") == RECORDS


def test_the_column_asked_for_comes_before_the_rest_of_its_bank(mount, source):
    mounted = mount(source, "nocache", "memory=16M")
    assert records_for(mounted, source, "Wide/c11") == RECORDS
    assert records_for(mounted, source, *(f"Wide/c{i}" for i in range(11))) > 0


def test_keep_comes_before_the_rest_of_the_bank(mount, source):
    mounted = mount(source, "nocache", "memory=16M", "keep=REC::B")
    assert records_for(mounted, source, "Wide/c0", "REC::B/c1", "REC::B/c2") == RECORDS
    assert records_for(mounted, source, *(f"Wide/c{i}" for i in range(12))) > 0


def test_keep_gets_the_memory_that_the_bank_asked_for_leaves(mount, source):
    mounted = mount(source, "nocache", "memory=16M", "keep=REC::B")
    assert records_for(mounted, source, "REC::A/c0", "REC::B/c0", "REC::B/c2") == RECORDS


@pytest.mark.parametrize("times", [1, 3])
def test_streaming_a_huge_column_does_not_flush_the_rest(mount, source, times):
    mounted = mount(source, "nocache", "memory=16M")
    records_for(mounted, source, "REC::A/c0")
    for _ in range(times):
        assert records_for(mounted, source, "Huge/c0") > 0
    assert records_for(mounted, source, "REC::A/c0", "REC::A/c1") == 0
    assert mounted.stats()["memory_peak"] <= 16 * MIB


def test_what_is_used_stays_and_what_is_not_goes(mount, tmp_path):
    # The names are read out of order, so that no file is begun ahead of its turn.
    names = [f"run_{number}.hipo" for number in (9, 7, 5, 3, 1, 8, 6, 4, 2, 0)]
    file = sized_file((bank("REC::A", 2, 1), 2.5))
    sources = {name: write(tmp_path / "data" / name, file) for name in names}
    mounted = mount(tmp_path / "data", "nocache", "memory=16M")

    def cost(name):
        return records_for(mounted, sources[name], "REC::A/c0", directory=name)

    favourite, forgotten, *others = names
    assert cost(favourite) == cost(forgotten) == RECORDS
    for name in others:
        assert cost(name) == RECORDS
        assert cost(favourite) == 0
    assert cost(others[-1]) == 0
    assert cost(forgotten) > 0


def test_times_read_counts_every_reading_of_the_records_touched(mount, source):
    mounted = mount(source, "nocache", "memory=16M")
    assert mounted.stats()["times_read"] == 0
    (mounted / "@0-160/REC_A/c0").read_bytes()
    assert mounted.stats()["times_read"] == 1
    records_for(mounted, source, "Huge/c0", "Huge/c0")
    stats = mounted.stats()
    assert stats["times_read"] == pytest.approx(stats["records_read"] / RECORDS, rel=0.01)
    assert stats["times_read"] > stats["passes"]
