"""Claims beyond the limits cost no memory, and a file at the limits can be read."""

import os
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from support import damage, product, samples
from support.damage import PX, VICTIM, Damage, assert_fromfile_fails, without, words
from support.model import Model, assert_same, assert_tree_matches
from support.writer import Column, Event, File, Record, Schema, write

MIB, GIB = 1 << 20, 1 << 30
HITS = Schema.of("DC::hits", 1, 1, "id/I")

# memory= would let each claim through, but the system ends a process that acts on one. A sanitizer
# needs more address space than that for itself.
GENEROUS = "memory=8G,threads=2,io_depth=2"
CAPPED = [] if product.sanitizer() else ["prlimit", f"--data={400 * MIB}"]

CLAIMS = {
    "length": Damage(1, f"limit is {GIB}", words({damage.LENGTH: GIB // 4 + 1})),
    "inflated": Damage(1, f"limit is {GIB}", words({damage.DATA_LENGTH: 0xFFFFFFFF})),
    "user_header": Damage(4, f"limit is {GIB}", words({damage.USER_LENGTH: 0xFFFFFFFF})),
    "events": Damage(
        1, "limit is 10000000", words({damage.EVENTS: 10**9, damage.INDEX_LENGTH: 4 * 10**9})
    ),
    "banks": Damage(10, "limit is 16384", words({damage.BANKS: 16385})),
    "directory": Damage(9, f"limit is {GIB}", words({damage.DIRECTORY_LENGTH: GIB + 1})),
    # Within the limits, but more than the bytes on disk could hold.
    "beyond_lz4": Damage(1, "cannot hold", words({damage.DATA_LENGTH: 900 * MIB})),
    "beyond_gzip": Damage(3, "cannot hold", words({damage.DATA_LENGTH: 900 * MIB})),
    "beyond_directory": Damage(9, "does not fit", words({damage.DIRECTORY_LENGTH: 900 * MIB})),
    "beyond_record": Damage(9, "does not fit", words({damage.DIRECTORY_STORED: 900 * MIB})),
}


def test_a_record_that_claims_too_much_is_refused_before_any_allocation(mount, tmp_path):
    files = {name: claim.write(tmp_path / f"{name}.hipo") for name, claim in CLAIMS.items()}
    mounted = mount(tmp_path, GENEROUS, prefix=CAPPED)
    salvaged = mount(tmp_path, GENEROUS, "salvage", prefix=CAPPED)
    checked = product.run_hipofs("--check", "-o", GENEROUS, tmp_path, prefix=CAPPED)
    for name, written in files.items():
        assert_fromfile_fails(mounted / f"{name}.hipo" / PX)
        assert re.search(CLAIMS[name].line(written), mounted.log)
        assert re.search(CLAIMS[name].line(written), checked.stdout)
        assert_tree_matches(salvaged / f"{name}.hipo", Model.of(without(written.file, VICTIM)))
    assert mounted.stats()["memory_peak"] < 64 * MIB


def bank_of(columns, name="A", item=1):
    return Schema(name, 1, item, tuple(Column(f"c{i}", "B") for i in range(columns)))


def many_banks(count):
    return [Schema(f"B{i}", i >> 8, i & 255, HITS.columns) for i in range(count)]


def test_a_dictionary_that_claims_too_much_is_refused(mount, tmp_path):
    write(tmp_path / "banks.hipo", File(many_banks(16385), json_schemas=False))
    write(tmp_path / "columns.hipo", File([bank_of(4097)]))
    write(tmp_path / "name.hipo", File([bank_of(1, "n" * 4097)]))
    write(tmp_path / "array.hipo", File([Schema.of("A", 1, 1, "x/D#99999999999999999999")]))
    write(tmp_path / "config.hipo", File(tag_names=[("a", 1)] * 65537))
    write(tmp_path / "stored.hipo", File([HITS])).patch_word(damage.DICTIONARY_LENGTH, 3 * GIB)
    write(tmp_path / "inflated.hipo", File([HITS])).patch_word(56 + damage.DATA_LENGTH, 900 * MIB)
    limits = {"banks": 16384, "columns": 4096, "name": 4096, "array": 32768, "config": 65536}
    mounted = mount(tmp_path, GENEROUS, prefix=CAPPED)
    for name, limit in {**limits, "stored": 64 * MIB, "inflated": 64 * MIB}.items():
        assert_fromfile_fails(mounted / f"{name}.hipo/info.json")
        assert re.search(rf"{name}\.hipo: .*limit (is|of) {limit}\b", mounted.log)


@pytest.mark.parametrize("compression", [1, 9])
def test_the_most_banks_and_columns_and_the_longest_name_are_served(mount, tmp_path, compression):
    wide = replace(bank_of(4096, "w" * 4096), group=65535)
    schemas = [*many_banks(16383), wide]
    banks = [schema.bank([i]) for i, schema in enumerate(schemas[:-1])]
    event = Event([*banks, wide.bank(c4095=[1, 2])])
    file = File(schemas, [Record([event], compression=compression)], json_schemas=False)
    mounted = mount(write(tmp_path / "run.hipo", file), "memory=256M")
    (listed,) = (name for name in os.listdir(mounted) if name.startswith("w"))
    assert (mounted / listed / "c4095").read_bytes() == b"\1\2"
    assert np.load(mounted / "B16382/id.npy").tolist() == [16382]


@pytest.mark.parametrize("compression", [0, 1, 4, 9, 10])
def test_a_valid_record_too_large_for_memory_names_the_option(mount, tmp_path, compression):
    values = np.arange(2 * MIB) % 7
    events = [Event([HITS.bank(values)])]
    written = write(tmp_path / "run.hipo", File([HITS], [Record(events, compression=compression)]))
    # It is no damage, so salvage must not drop it, nor the cache remember it.
    for options in ("memory=4M", "memory=4M,salvage"):
        with mount(written, options, cache_dir=tmp_path / "cache") as mounted:
            assert_fromfile_fails(mounted / "DC_hits/id")
            assert re.search(r"run\.hipo: record 0 .*memory=", mounted.log)
            assert mounted.stats()["memory_peak"] <= 4 * MIB
    assert "memory=" in product.run_hipofs("--check", "-o", "memory=4M", written).stdout

    mounted = mount(written, "memory=64M", cache_dir=tmp_path / "cache")
    assert_same((mounted / "DC_hits/id").read_bytes(), values.astype("<i4"))


@pytest.mark.parametrize("compression", [0, 1, 9, 10])
def test_the_first_advice_on_memory_suffices(mount, tmp_path, compression):
    # The records shrink by about a third, and grow from one to the next.
    rng = np.random.default_rng(1)
    columns = [rng.integers(0, 1 << 16, rows) for rows in (MIB, 2 * MIB, 2 * MIB + 50000)]
    records = [Record([Event([HITS.bank(each)])], compression=compression) for each in columns]
    written = write(tmp_path / "run.hipo", File([HITS], records))
    mounted = mount(written, "memory=8M")
    assert_fromfile_fails(mounted / "DC_hits/id")
    advice = re.findall(r"mount with (memory=\d+M) or more", mounted.log)[0]
    read = (mount(written, advice) / "DC_hits/id").read_bytes()
    assert_same(read, np.concatenate(columns).astype("<i4"))
    assert int(advice[7:-1]) < 40


def test_many_small_records_fit_the_least_memory(mount, tmp_path):
    file = samples.ordinary_file(records=2, events=1, repeat=2500)
    mounted = mount(write(tmp_path / "run.hipo", file), "memory=4M")
    assert_same((mounted / PX).read_bytes(), Model.of(file).column("REC::Particle", "px"))
    assert mounted.stats()["memory_peak"] <= 4 * MIB


@pytest.mark.parametrize("option", ["nocache", "keep=*"])
def test_readers_of_all_formats_at_once_fit_the_least_memory(mount, tmp_path, option):
    source = write(tmp_path / "run.hipo", samples.large_file(6))
    names = ["events.root", "events.parquet", "events.hipo", "@0-300/REC_Traj/table.txt"]
    names += ["REC_Particle/table.txt", "REC_Traj/x.txt", "REC_Traj/y.npy"]
    mounted, ample = mount(source, "memory=4M", option), mount(source, "memory=1G", "nocache")
    with ThreadPoolExecutor(len(names)) as pool:
        read = list(pool.map(lambda name: (mounted / name).read_bytes(), names))
    assert mounted.stats()["memory_peak"] <= 4 * MIB
    assert [
        name for name, got in zip(names, read, strict=True) if got != (ample / name).read_bytes()
    ] == []
