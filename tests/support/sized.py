"""Files whose columns have chosen sizes, and what reading them costs: for tests of keeping."""

import os

import numpy as np

from support.model import Model, assert_same
from support.mount import Mount
from support.samples import cut_into_banks
from support.writer import Event, File, Record, Schema, Written

RECORDS = 64
EVENTS = 16
MIB = 1 << 20


def bank(name: str, item: int, columns: int) -> Schema:
    return Schema.of(name, 500, item, ",".join(f"c{i}/F" for i in range(columns)))


def sized_file(*banks: tuple[Schema, float], seed: int = 0) -> File:
    """A file from (schema, MiB in each of its columns)."""
    rng = np.random.default_rng(seed)
    per_schema = []
    for schema, mebibytes in banks:
        counts = np.full(EVENTS, round(mebibytes * MIB / 4 / RECORDS / EVENTS))
        columns = [rng.random(counts.sum(), "f4") for _ in schema.columns]
        per_schema.append(cut_into_banks(schema, counts, columns))
    events = [Event(nodes) for nodes in zip(*per_schema, strict=True)]
    return File([schema for schema, _ in banks], [Record(events, repeat=RECORDS)])


def records_for(mounted: Mount, source: Written, *columns: str, directory: str = "") -> int:
    """Reads and checks the columns, past the kernel's cache. Returns how many records that took."""
    before = mounted.stats()["records_read"]
    model = Model.of(source.file)
    for column in columns:
        name, label = column.split("/")
        path = mounted / directory / name.replace("::", "_") / label
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            assert_same(file.read(), model.column(name, label), path)
        after = mounted.idle_stats()["records_read"]
    return int(after - before)
