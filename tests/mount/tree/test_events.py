"""events.parquet and events.hipo, as their readers see them. test_root.py has events.root."""

import errno
import json
import os
import random
import re
import shutil
import subprocess
import sys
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
from support.writer import Column, Composite, Event, File, Node, Record, Schema, write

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


def random_chain(directory, seed):
    """The path and model of a chain and of selections from it."""
    schemas = samples.random_schemas(seed)
    files = [samples.random_file(10 * seed + i, schemas) for i in range(3)]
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


# In a process of its own, since the library ends the process on what it dislikes.
REFERENCE_READER = """
import json, sys, hipopybind as hipo
reader, dictionary, event = hipo.Reader(), hipo.Dictionary(), hipo.Event()
reader.open(sys.argv[1])
reader.readDictionary(dictionary)
banks = {name: hipo.Bank(dictionary.getSchema(name)) for name in dictionary.getSchemaList()}
getters = dict(B="getByte", S="getShort", I="getInt", L="getLong", F="getFloat", D="getDouble")
wanted, values, tags = json.loads(sys.argv[2]), {}, []
while reader.next(event):
    tags.append(event.getTag())
    for name, column, kind in wanted:
        event.getStructure(banks[name])
        get = getattr(banks[name], getters[kind])
        rows = [get(column, row) for row in range(banks[name].getRows())]
        values.setdefault(column, []).append(rows)
print(json.dumps([sorted(banks), tags, values]))
"""


@pytest.mark.once
def test_the_reference_library_reads_what_was_zstd_and_per_column(mount, tmp_path):
    bank, other = Schema.of("T::all", 1, 1, "b/B,s/S,i/I,l/L,f/F,d/D"), Schema.of("X", 1, 2, "x/B")
    rng = np.random.default_rng(0)
    records = []
    for tag, compression in ((0, 4), (1, 8), (0, 5)):
        banks = samples.random_banks(rng, bank, rng.integers(0, 4, 30))
        events = [Event([each, other.bank([1])], i) for i, each in enumerate(banks)]
        records.append(Record(events, tag, compression))
    file = File([bank, other], records, config=[("k", "v"), ("l", "w")], tag_names=[("a", 1)])
    mounted = mount(write(tmp_path / "run.hipo", file))
    wanted = json.dumps([(bank.name, column.name, column.type) for column in bank.columns])

    for name, model in (("@only,T_all", Model.of(file)), ("@0-0", Model.of(file).range(0, 0))):
        command = [sys.executable, "-c", REFERENCE_READER, mounted / name / "events.hipo", wanted]
        output = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
        banks, tags, values = json.loads(output.splitlines()[-1])
        assert banks == ["T::all", "X"]
        assert tags == model.column("_events", "tag").tolist()
        for column in bank.columns if model.events else []:
            assert list(map(len, values[column.name])) == model.counts(bank.name).tolist()
            got = np.array([value for rows in values[column.name] for value in rows])
            assert_same(got.astype(column.dtype), model.column(bank.name, column.name), column)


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


def test_hipo_parts_banks_that_share_an_id_and_logs_what_it_leaves_out(mount, tmp_path):
    one, two, idle = (Schema.of(name, 1, 1, "x/I") for name in ("One", "Two", "Idle"))
    event = Event([one.bank([1]), one.bank([9]), Node(5, 5, 6, b"text")])
    files = [
        File([idle], config=[("beam", "0")]),
        File([one], [Record([event])], config=[("beam", "10")], tag_names=[("dvcs", 3)]),
        File([two], [Record([Event([two.bank([2, 3])])], tag=7)], config=[("beam", "6")]),
    ]
    for i, file in enumerate(files):
        write(tmp_path / f"source/{i}.hipo", file)
    mounted = mount(tmp_path / "source")
    copy = mount(shutil.copyfile(mounted / "@all/events.hipo", tmp_path / "copy.hipo"))

    assert_copy_matches(copy.path, Model.of(*files))
    assert (copy.info()["config"], copy.info()["tag_names"]) == ({"beam": "10"}, {"dvcs": 3})
    assert json.loads((copy / "One/schema.json").read_bytes())["group"] == 1
    assert "Two has group 30000 and item 2" in mounted.log
    assert "config and tag names of 1.hipo; those of 2.hipo differ" in mounted.log
    assert "events.hipo leaves out repeats of a bank within an event (1 " in mounted.log


def test_hipo_logs_composites_and_masks_only_where_there_are_any(mount, tmp_path):
    event = Event([Composite(7, 1, "i", [(1,)])])
    write(tmp_path / "whole.hipo", File(records=[Record([event])]))
    write(tmp_path / "split.hipo", File(records=[Record([event], compression=10)]))
    write(tmp_path / "plain.hipo", samples.ordinary_file())
    masked = write(tmp_path / "masked.hipo", File(records=[Record([Event()], compression=0)]))
    masked.patch_word(masked.records[0].payload + 4 + 12, 1)
    mounted = mount(tmp_path)
    for name in ("whole", "split", "plain", "masked"):
        (mounted / f"{name}.hipo/events.hipo").read_bytes()
    assert re.findall(r"(\w+)\.hipo: events.hipo leaves out the source's (.*)", mounted.log) == [
        ("whole", "composites"),
        ("split", "composites"),
        ("masked", "event masks"),
    ]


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


@pytest.mark.parametrize("name", NAMES)
def test_damage_that_a_read_meets_fails_it_and_the_close(mount, tmp_path, name):
    written = write(tmp_path / "bad.hipo", samples.ordinary_file(compression=8, version=3))
    stream = next(each for each in written.records[2].streams if each.item == samples.TRAJ.item)
    written.patch(stream.position, b"junk")
    descriptor = os.open(mount(written) / name, os.O_RDONLY)
    with pytest.raises(OSError, match=os.strerror(errno.EIO)):
        while os.read(descriptor, 1 << 20):
            pass
    with pytest.raises(OSError, match=os.strerror(errno.EIO)):
        os.close(descriptor)
