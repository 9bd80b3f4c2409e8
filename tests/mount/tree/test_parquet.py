"""table.parquet, as pyarrow, pandas, polars and DuckDB read it."""

import os
import random
from concurrent.futures import ThreadPoolExecutor

import awkward as ak
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support import samples, writer
from support.content import Bank, Column, Event, File, Record, Schema
from support.model import Model, assert_same

KEYS = ["_entry", "_row"]
GROUP_BYTES = 12 << 20

READERS = {
    "pyarrow": pq.read_table,
    "pandas": lambda path: pa.Table.from_pandas(pd.read_parquet(path, dtype_backend="pyarrow")),
    "polars": lambda path: pl.read_parquet(path).to_arrow(),
    "duckdb": lambda path: pa.table(duckdb.read_parquet(str(path))),
}
each_reader = pytest.mark.parametrize("read", READERS.values(), ids=READERS)

SCALARS = Schema.of("T::scalars", 1, 1, "b/B,s/S,i/I,l/L,f/F,d/D")
ARRAYS = Schema.of("T::arrays", 1, 2, "b/B#3,s/S#8,i/I#1,l/L#2,f/F#5,d/D#11,last/S")
EMPTY = Schema.of("T::empty", 1, 3, "b/B,f/F#5")
LONG = Schema.of("T::long", 2, 1, "b/B,s/S,f/F,v/S#3")


def columns_of(model, bank):
    if bank == "_events":
        names = ["tag", "record_tag", "file"]
    else:
        names = next([c.name for c in s.columns] for s in model.schemas if s.name == bank)
    return {name: model.column(bank, name) for name in [*KEYS, *names]}


def assert_table(table, expected):
    """Names, order, types, list lengths, and values bit for bit."""
    assert table.column_names == list(expected)
    for name, values in expected.items():
        column = table[name].combine_chunks()
        assert len(column) == len(values), name
        if values.ndim == 2:
            assert np.all(column.value_lengths().to_numpy() == values.shape[1]), name
            column = column.flatten()
        assert column.type == pa.from_numpy_dtype(values.dtype), name
        assert column.null_count == 0, name
        assert_same(column.to_numpy(), values, name)


def random_record(seed, schemas, counts, **options):
    rng = np.random.default_rng(seed)
    banks = [samples.random_banks(rng, schema, np.asarray(counts)) for schema in schemas]
    events = [Event(nodes, int(rng.integers(1 << 32))) for nodes in zip(*banks, strict=True)]
    return Record(events, **options)


@pytest.fixture(scope="module")
def small(module_mount, tmp_path_factory):
    records = [
        random_record(seed, [SCALARS, ARRAYS], [3, 0, 40, 1, 0, 17], tag=tag, compression=kind)
        for seed, (tag, kind) in enumerate([(0, 1), (1, 7), (2**40 + 7, 6)])
    ]
    extremes = SCALARS.bank(
        *([np.iinfo(kind).min, np.iinfo(kind).max, -1] for kind in ("i1", "i2", "i4", "i8")),
        *[[-np.inf, -0.0, 1e-42]] * 2,
    )
    file = File([SCALARS, ARRAYS, EMPTY], [*records, Record([Event([extremes], 2**32 - 1)])])
    written = writer.write(tmp_path_factory.mktemp("small") / "small.hipo", file)
    return module_mount(written), Model.of(file)


@pytest.fixture(scope="module")
def long_file(tmp_path_factory):
    """Four row groups, of several pages. Records without the bank lie at each end and between."""
    gap = Record([Event()] * 3)
    first = random_record(1, [LONG], [30_011, 0, 70_001], repeat=11)
    second = random_record(2, [LONG], [45_007, 9], repeat=25, compression=7)
    file = File([LONG], [gap, first, gap, second, gap])
    return writer.write(tmp_path_factory.mktemp("long") / "long.hipo", file)


@pytest.fixture(scope="module")
def long(module_mount, long_file):
    path = module_mount(long_file, "nocache") / "T_long/table.parquet"
    return path, columns_of(Model.of(long_file.file), LONG.name)


@each_reader
@pytest.mark.parametrize("bank", [SCALARS.name, ARRAYS.name, EMPTY.name, "_events"])
def test_readers_get_the_written_types_and_values(small, read, bank):
    mounted, model = small
    path = mounted / bank.replace("::", "_") / "table.parquet"
    assert_table(read(path), columns_of(model, bank))


@each_reader
def test_a_selection_has_its_own_table(small, read):
    mounted, model = small
    for name, part in [("@tag1/@2-4", model.tagged(1).range(2, 4)), ("@tag9", model.tagged(9))]:
        path = mounted / name / "T_arrays/table.parquet"
        assert_table(read(path), columns_of(part, ARRAYS.name))


@pytest.mark.parametrize("path", ["T_empty", "@0-0/T_arrays", "@where,T_scalars,b.gt.200/_events"])
def test_awkward_reads_a_table_without_rows(small, path):
    path = small[0] / path / "table.parquet"
    array = ak.from_parquet(path)
    assert (len(array), array.fields) == (0, pq.read_schema(path).names)


@each_reader
def test_readers_get_many_row_groups_and_pages(long, read):
    path, expected = long
    assert_table(read(path), expected)


def test_row_groups_after_the_first_are_large_and_hold_whole_events(long):
    path, expected = long
    metadata = pq.read_metadata(path)
    rows = [metadata.row_group(i).num_rows for i in range(metadata.num_row_groups)]
    assert len(rows) == 4
    assert rows[0] == 30_011 + 70_001
    assert GROUP_BYTES <= rows[1] * (1 + 2 + 4 + 3 * 2) < 1.2 * GROUP_BYTES
    assert not expected["_row"][np.cumsum(rows[:-1])].any()


def page_borders(content):
    """Where page headers and the footer begin, and a few places that only look like it."""
    at = 0
    while (at := content.find(b"\x2c\x15", at + 1)) > 0:
        if b"\x15\x00\x15\x06\x15\x06\x00\x00" in content[at : at + 16]:
            yield at
    yield len(content) - 8 - int.from_bytes(content[-8:-4], "little")


def test_any_range_gives_the_same_bytes_on_every_mount(long, long_file, mount):
    content = long[0].read_bytes()
    pick = random.Random(5)
    starts = [max(at - pick.randrange(9000), 0) for at in page_borders(content)]
    assert len(starts) > 50
    starts += [pick.randrange(len(content)) for _ in range(100)]
    pick.shuffle(starts)
    ranges = [(start, pick.choice([1, 4097, 20_000, 300_000])) for start in starts]

    path = mount(long_file, "nocache", "memory=32M") / "T_long/table.parquet"
    assert path.stat().st_size == len(content)
    with path.open("rb") as file, ThreadPoolExecutor(4) as pool:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_RANDOM)
        parts = pool.map(lambda each: os.pread(file.fileno(), each[1], each[0]), ranges)
        for (start, length), part in zip(ranges, parts, strict=True):
            assert_same(part, content[start : start + length], f"{length} bytes at {start}")


@pytest.mark.parametrize("seed", range(6))
def test_random_chains_match_what_was_written(mount, tmp_path, seed):
    schemas = samples.random_schemas(seed)
    files = [samples.random_file(10 * seed + i, schemas) for i in range(3)]
    for i, file in enumerate(files):
        writer.write(tmp_path / f"{i}.hipo", file)
    mounted, model = mount(tmp_path), Model.of(*files)
    for bank in [*(schema.name for schema in schemas), "_events"]:
        path = mounted / "@all" / bank.replace("::", "_") / "table.parquet"
        assert_table(pq.read_table(path), columns_of(model, bank))


@each_reader
def test_awkward_columns_are_named_like_their_files(mount, tmp_path, read):
    names = ["_entry", "1rfl", "a.b", "é", b"bad\xff", "50%", "x" * 300, "twice", "twice"]
    schema = Schema("odd", 1, 1, tuple(Column(name, "I") for name in names))
    values = [[i, -i] for i in range(len(names))]
    file = File([schema], [Record([Event([schema.bank(*values)])])])
    directory = mount(writer.write(tmp_path / "odd.hipo", file)) / "odd"

    table = read(directory / "table.parquet")
    shown = ["__entry", "_row", "_entry", "1rfl", "a.b", "é", "bad%FF", "50%25"]
    assert table.column_names[: len(shown)] == shown
    assert [column.to_pylist() for column in table.columns[2:]] == values
    for name in table.column_names:
        assert_same(table[name].to_numpy(), (directory / name).read_bytes(), name)


@each_reader
def test_many_columns_and_long_arrays_are_read(mount, tmp_path, read):
    many = Schema("many", 1, 1, tuple(Column(f"c{i}", "BSILFD"[i % 6]) for i in range(133)))
    waves = Schema.of("waves", 1, 2, "b/B#29001,d/D#29001")
    file = File([many, waves], [random_record(0, [many, waves], [2, 5])])
    mounted = mount(writer.write(tmp_path / "wide.hipo", file))
    for bank in ("many", "waves"):
        assert_table(read(mounted / bank / "table.parquet"), columns_of(Model.of(file), bank))


def test_wide_rows_make_shorter_groups_also_beyond_4_gib(mount, tmp_path):
    schema = Schema.of("wave", 1, 1, "samples/B#4001")
    values = (np.arange(1000 * 4001) % 251).astype("i1").reshape(1000, 4001)
    file = File([schema], [Record([Event([Bank(schema, [values])])], repeat=300, compression=7)])
    path = mount(writer.write(tmp_path / "wave.hipo", file), "nocache") / "wave/table.parquet"

    parquet = pq.ParquetFile(path, pre_buffer=False, buffer_size=1 << 16)
    groups = [parquet.metadata.row_group(i) for i in range(parquet.num_row_groups)]
    assert sum(group.num_rows for group in groups) == 300_000
    assert max(group.total_byte_size for group in groups) < 70 << 20
    assert groups[-1].column(0).data_page_offset > 1 << 32
    batch = next(parquet.iter_batches(100, [len(groups) - 1]))
    assert batch["_entry"].to_pylist() == [300 - groups[-1].num_rows // 1000] * 100
    assert_same(batch["samples"].flatten().to_numpy(), values[:100])


QUERIES = {
    "pyarrow": lambda path: pq.read_table(path, columns=["c2", "c9"]),
    "pandas": lambda path: pa.table(pd.read_parquet(path, columns=["c2", "c9"])),
    "polars": lambda path: pl.scan_parquet(path).select("c2", "c9").collect().to_arrow(),
    "duckdb": lambda path: pa.table(duckdb.sql(f"SELECT c2, c9 FROM '{path}'")),
}


@pytest.fixture(scope="module")
def per_column(tmp_path_factory):
    schema = Schema("many", 1, 1, tuple(Column(f"c{i}", "F") for i in range(12)))
    file = File([schema], [random_record(0, [schema], [3300] * 10, repeat=64, compression=14)])
    return writer.write(tmp_path_factory.mktemp("columns") / "columns.hipo", file)


@pytest.mark.parametrize("query", QUERIES.values(), ids=QUERIES)
def test_a_query_for_two_columns_fetches_little_else(mount, per_column, query):
    # These options bound the readahead, which otherwise grows with the machine and its load.
    mounted = mount(per_column, "nocache", "threads=1", "io_depth=1")
    model = Model.of(per_column.file)
    expected = {name: model.column("many", name) for name in ("c2", "c9")}
    assert_table(query(mounted / "many/table.parquet"), expected)
    # The kernel reads a little beyond each chunk, and readers guess at the footer's size.
    # How much depends on timing, but it stays below what a third column would take.
    asked = sum(values.nbytes for values in expected.values())
    assert mounted.stats()["bytes_read"] / asked < 1.5


@each_reader
def test_a_damaged_record_gives_no_table(mount, tmp_path, read):
    written = writer.write(tmp_path / "bad.hipo", samples.ordinary_file())
    written.ruin(2)
    mounted = mount(written)
    with pytest.raises((OSError, duckdb.Error)):
        read(mounted / "REC_Particle/table.parquet")
    assert "record 2" in mounted.log
