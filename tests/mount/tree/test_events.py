"""events.parquet and events.hipo, as their readers see them. See also test_whole_events.py."""

import errno
import os
import random
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import awkward as ak
import duckdb
import numpy as np
import oxihipo
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support import samples
from support.model import Model, assert_same
from support.writer import Column, Event, File, Record, Schema, write

NAMES = ["events.parquet", "events.hipo"]
PARQUET_READERS = {
    "pyarrow": pq.read_table,
    "polars": lambda path: pl.read_parquet(path).to_arrow(),
    "duckdb": lambda path: pa.table(duckdb.read_parquet(str(path))),
    "awkward": lambda path: ak.to_arrow_table(ak.from_parquet(path), extensionarray=False),
}


def listed(schema):
    return schema.name.replace("::", "_")


def assert_values(array, expected, what):
    if expected.ndim == 2:
        assert np.all(array.value_lengths().to_numpy() == expected.shape[1]), what
        array = array.flatten()
    assert (array.type, array.null_count) == (pa.from_numpy_dtype(expected.dtype), 0), what
    assert_same(array.to_numpy(), expected, what)


def assert_parquet_matches(table, model):
    assert table.column_names == [*map(listed, model.event_schemas), "_events"]
    assert table.num_rows == model.events
    for schema in model.event_schemas:
        lists = table[listed(schema)].combine_chunks()
        assert lists.null_count == 0
        assert_same(lists.value_lengths().to_numpy().astype("<i8"), model.counts(schema.name))
        rows = lists.flatten()
        names = [column.name for column in schema.columns] or ["_row"]
        assert [field.name for field in rows.type] == names
        for name in names:
            assert_values(rows.field(name), model.column(schema.name, name), (schema.name, name))
    for name in ("tag", "record_tag", "file"):
        values = table["_events"].combine_chunks().field(name)
        assert_values(values, model.column("_events", name), name)


def assert_copy_matches(directory, model):
    """directory shows a copy of events.hipo, which is one file."""
    for name, values in model.all_columns():
        if name != "_events/file":
            assert_same((directory / name).read_bytes(), values, name)


def copyable(file):
    """events.hipo refuses a big-endian bank that the dictionary lacks, so it is taken out."""
    for event in (event for record in file.records for event in record.events if file.big_endian):
        event.nodes = [node for node in event.nodes if node.encode("<").group != 999]
    return file


def random_chain(directory, seed):
    """The path and model of a chain and of selections from it."""
    schemas = samples.random_schemas(seed)
    files = [copyable(samples.random_file(10 * seed + i, schemas)) for i in range(3)]
    for i, file in enumerate(files):
        write(directory / f"{i}.hipo", file)
    model = Model.of(*files)
    first, end = model.events // 5, model.events // 2
    chosen = {schema.name: [c.name for c in schema.columns[::-2]] for schema in schemas[::2]}
    only = ",".join(".".join([bank, *columns]) for bank, columns in chosen.items())
    only = only.replace("::", "_")
    return {
        "0.hipo": Model.of(files[0]),
        "@all": model,
        f"@all/@{first}-{end}": model.range(first, end),
        f"@all/@only,{only}/@tag0/@3-70": model.only(chosen).tagged(0).range(3, 70),
        f"@all/@tag9/@only,{only}": model.tagged(9).only(chosen),
        "@all/@0-0": model.range(0, 0),
    }


@pytest.mark.parametrize("seed", range(2))
def test_parquet_has_the_values_of_random_chains_and_selections(mount, tmp_path, seed):
    models = random_chain(tmp_path, seed)
    mounted = mount(tmp_path)
    for name, model in models.items():
        for read in PARQUET_READERS.values():
            assert_parquet_matches(read(mounted / name / "events.parquet"), model)


@pytest.mark.parametrize("seed", range(4))
def test_hipo_has_the_values_of_random_chains_and_selections(mount, tmp_path, seed):
    models = random_chain(tmp_path / "source", seed)
    mounted = mount(tmp_path / "source")
    for i, name in enumerate(models):
        shutil.copyfile(mounted / name / "events.hipo", tmp_path / f"{i}.hipo")
    copies = mount(tmp_path)
    for i, model in enumerate(models.values()):
        assert_copy_matches(copies / f"{i}.hipo", model)
        info = copies.info(f"{i}.hipo")
        assert (info["complete"], info["faults"], info["codec"]) == (True, [], "none")

        chain = oxihipo.open(tmp_path / f"{i}.hipo")
        assert len(chain) == model.events
        for schema in model.event_schemas if model.events else []:
            for column in schema.columns:
                got = chain.numpy(schema.name, column.name)
                assert_same(got.values, model.column(schema.name, column.name), column)
                assert_same(got.offsets.astype("<i8"), model.offsets(schema.name))


@pytest.mark.once
@pytest.mark.parametrize("read", PARQUET_READERS.values(), ids=PARQUET_READERS)
def test_parquet_has_many_groups_long_lists_and_banks_without_columns(mount, tmp_path, read):
    file = samples.ordinary_file(1, records=3, events=2500, rows=2)
    file = replace(file, records=[replace(record, repeat=6) for record in file.records])
    mounted, model = mount(write(tmp_path / "run.hipo", file)), Model.of(file)
    assert pq.read_metadata(mounted / "events.parquet").num_row_groups > 2
    assert_parquet_matches(read(mounted / "events.parquet"), model)
    assert_parquet_matches(
        read(mounted / "@only,REC_Traj._offsets,MC_Lund/events.parquet"),
        model.only({"REC::Traj": [], "MC::Lund": None}),
    )


def test_awkward_names_are_those_of_the_tree_in_parquet_and_unchanged_in_hipo(mount, tmp_path):
    names = ["a.b", "x,y", " lead", "é/}{", "twice", "twice"]
    columns = tuple(Column(name, "I", None, f'the "{i}"') for i, name in enumerate(names))
    banks = [
        Schema("_events", 1, 1, columns, "odd"),
        Schema.of("a}{b", 32111, 1, "list/S#1"),
        Schema.of("A::b", 1, 3, "element/B"),
    ]
    event = Event([banks[0].bank(*[[i] for i in range(6)]), banks[2].bank([8])])
    mounted = mount(write(tmp_path / "a.hipo", File(banks, [Record([event])], text_schemas=False)))
    fields = ["a.b", "x,y", " lead", "é%2F}{", "twice", "_twice"]
    assert ak.from_parquet(mounted / "events.parquet").to_list() == [
        {
            "_events": [dict(zip(fields, range(6), strict=True))],
            "a}{b": [],
            "A_b": [{"element": 8}],
            "__events": {"tag": 0, "record_tag": 0, "file": 0},
        }
    ]
    copy = mount(shutil.copyfile(mounted / "events.hipo", tmp_path / "copy.hipo"))
    assert os.listdir(copy) == os.listdir(mounted)
    for name in ("_events/schema.json", "_events/table.txt", "A_b/schema.json", "banks.txt"):
        assert (copy / name).read_bytes() == (mounted / name).read_bytes()


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    file = samples.large_file(60, record_kb=500)
    return write(tmp_path_factory.mktemp("large") / "large.hipo", file)


@pytest.mark.parametrize("name", NAMES)
def test_any_range_in_any_order_gives_the_same_bytes(mount, tmp_path, name):
    file = samples.ordinary_file(2, records=4, events=1500, rows=3)
    file.records[1].events += samples.ordinary_file(3, 1, 3, 3000).records[0].events
    written = write(tmp_path / "run.hipo", file)
    content = (mount(written) / name).read_bytes()
    pick = random.Random(1)
    ranges = [(at, 4096) for at in range(0, len(content), 4096)]
    pick.shuffle(ranges)

    path = mount(written, "nocache", "memory=16M") / name
    assert path.stat().st_size == len(content)
    with path.open("rb") as view, ThreadPoolExecutor(4) as pool:
        os.posix_fadvise(view.fileno(), 0, 0, os.POSIX_FADV_RANDOM)
        parts = pool.map(lambda each: os.pread(view.fileno(), each[1], each[0]), ranges)
        for (start, length), part in zip(ranges, parts, strict=True):
            assert_same(part, content[start : start + length], f"at {start}")
    if name == "events.hipo":
        (tmp_path / "copy.hipo").write_bytes(content)
        assert_copy_matches(mount(tmp_path / "copy.hipo").path, Model.of(file))


def query_in_order(path):
    columns = ["RUN_config.list.element.run", "REC_Particle.list.element.pz"]
    columns.append("REC_Traj.list.element.layer")
    parquet = pq.ParquetFile(path)
    for group in range(parquet.num_row_groups):
        assert parquet.read_row_group(group, columns, use_threads=False).num_columns == 3


def copy_in_order(path):
    subprocess.run(["cp", path, os.devnull], check=True)


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("events.parquet", query_in_order),
        ("events.parquet", copy_in_order),
        ("events.hipo", copy_in_order),
    ],
)
def test_reading_in_order_inflates_each_record_once_though_memory_is_short(
    mount, large, name, read
):
    mounted = mount(large, "nocache", "memory=32M")
    (mounted / name).stat()
    assert mounted.stats()["records_read"] == len(large.records)
    read(mounted / name)
    stats = mounted.stats()
    # A Parquet reader shows its columns one by one, and guesses where the footer begins.
    assert stats["records_read"] <= (2 if name == "events.hipo" else 2.25) * len(large.records)
    assert stats["memory_peak"] <= stats["memory_limit"]


@pytest.mark.parametrize("name", NAMES)
def test_damage_that_the_pass_meets_fails_open(mount, tmp_path, name):
    written = write(tmp_path / "bad.hipo", samples.ordinary_file())
    written.ruin(2)
    mounted = mount(written)
    with pytest.raises(OSError, match=os.strerror(errno.EIO)):
        (mounted / name).open("rb")
    assert "record 2" in mounted.log
    assert (mounted / "@0-100" / name).read_bytes()


def test_damage_that_a_read_of_parquet_meets_fails_it_and_the_close(mount, tmp_path):
    written = write(tmp_path / "bad.hipo", samples.ordinary_file(compression=8, version=3))
    stream = next(each for each in written.records[2].streams if each.item == samples.TRAJ.item)
    written.patch(stream.position, b"junk")
    descriptor = os.open(mount(written) / "events.parquet", os.O_RDONLY)
    with pytest.raises(OSError, match=os.strerror(errno.EIO)):
        while os.read(descriptor, 1 << 20):
            pass
    with pytest.raises(OSError, match=os.strerror(errno.EIO)):
        os.close(descriptor)
