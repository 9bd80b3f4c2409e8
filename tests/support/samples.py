"""Seeded contents for `writer.write()`: an ordinary file, a large one, and random ones."""

import random
from collections.abc import Sequence
from typing import Any

import numpy as np

from support.content import (
    COMPRESSIONS,
    DTYPES,
    PER_BANK,
    WHOLE,
    Array,
    Bank,
    Column,
    Composite,
    Event,
    File,
    Node,
    Record,
    Schema,
)

CONFIG = Schema.of("RUN::config", 10000, 11, "run/I,event/I,timestamp/L")
PARTICLE = Schema.of("REC::Particle", 300, 31, "pid/I,px/F,py/F,pz/F,charge/B,status/S")
CALORIMETER = Schema.of("REC::Calorimeter", 300, 32, "pindex/S,energy/F,time/D,cov/F#3")
TRAJ = Schema.of("REC::Traj", 300, 40, "pindex/S,layer/B,x/F,y/F,z/F,path/F")
LUND = Schema.of("MC::Lund", 40, 3, "pid/I,mass/F")
SCHEMAS = (CONFIG, PARTICLE, CALORIMETER, TRAJ, LUND)


def _values(rng: np.random.Generator, column: Column, rows: int, any_bits: bool) -> Array:
    if column.dtype.kind == "f" and not any_bits:
        return rng.normal(size=column.shape(rows)).astype(column.dtype)
    return np.frombuffer(rng.bytes(rows * column.width), column.dtype).reshape(column.shape(rows))


def cut_into_banks(schema: Schema, counts: Array, columns: Sequence[Array]) -> list[Bank]:
    """A Bank for each event, from its row count and the columns of all events."""
    ends = np.cumsum(counts).tolist()
    return [
        Bank(schema, [column[start:end] for column in columns])
        for start, end in zip([0, *ends], ends, strict=False)
    ]


def random_banks(
    rng: np.random.Generator, schema: Schema, counts: Array, any_bits: bool = False
) -> list[Bank]:
    """Banks with these row counts. With any_bits, floats include NaN and denormals."""
    rows = int(counts.sum())
    return cut_into_banks(schema, counts, [_values(rng, c, rows, any_bits) for c in schema.columns])


def ordinary_file(
    seed: int = 0, records: int = 4, events: int = 50, rows: int = 4, **options: Any
) -> File:
    """A file of SCHEMAS, with `events` in each record; `options` go to each Record.

    An event has one row of RUN::config, on average `rows` of REC::Particle, half as many of
    REC::Calorimeter and four times as many of REC::Traj; some have none. MC::Lund never occurs.
    All values are finite and hardly compress: an event takes about 100 * rows bytes.
    """
    rng = np.random.default_rng(seed)
    made = []
    for _ in range(records):
        banks = [random_banks(rng, CONFIG, np.ones(events, int))]
        for schema, most in ((PARTICLE, 2 * rows), (CALORIMETER, rows), (TRAJ, 8 * rows)):
            banks.append(random_banks(rng, schema, rng.integers(0, most + 1, events)))
        nodes = [[bank for bank in each if bank.rows] for each in zip(*banks, strict=True)]
        made.append(Record([Event(each, tag=i % 8) for i, each in enumerate(nodes)], **options))
    return File(SCHEMAS, made)


def large_file(megabytes: int, seed: int = 0, record_kb: int = 1000, **options: Any) -> File:
    """An ordinary file of about this size on disk, in well under a second for each 100 MB.

    It has up to seven different records of about record_kb, each repeated in a row. REC::Particle
    is a fifth of the bytes and REC::Traj seven tenths.
    """
    count = max(1, megabytes * 1000 // record_kb)
    distinct = min(count, 7)
    file = ordinary_file(seed, distinct, max(1, record_kb // 10), 93, **options)
    for index, record in enumerate(file.records):
        record.repeat = (count + index) // distinct
    return file


def random_schemas(seed: int) -> list[Schema]:
    """One to ten banks with ordinary names, of all types, some with array columns."""
    pick = random.Random(seed)
    schemas = []
    for index, key in enumerate(pick.sample(range(200 << 8, 204 << 8), pick.randint(1, 10))):
        columns = tuple(
            Column(f"v{i}", pick.choice(list(DTYPES)), pick.choice([None] * 6 + [2, 5]))
            for i in range(pick.randint(1, 6))
        )
        schemas.append(Schema(f"BANK::n{index}", key >> 8, key & 255, columns))
    return schemas


def _random_events(pick: random.Random, schemas: Sequence[Schema]) -> list[Event]:
    rng = np.random.default_rng(pick.getrandbits(32))
    count = pick.choice([0, 1, pick.randint(2, 20), pick.randint(15, 70)])
    unlisted = Schema.of("", 999, 1, "a/I,b/B")
    events: list[list[Bank | Composite | Node]] = [[] for _ in range(count)]
    for schema in [*schemas, unlisted, pick.choice(schemas)]:  # The last one repeats.
        share = pick.choice([0, 0.1, 0.7, 1])
        counts = rng.integers(0, pick.choice([2, 5, 40]), count)
        for nodes, bank in zip(events, random_banks(rng, schema, counts, True), strict=True):
            if pick.random() < share:
                nodes.append(bank)
    for nodes in events:
        if pick.random() < 0.1:
            nodes.append(Node(998, 2, 6, pick.randbytes(pick.randint(0, 9))))
        if pick.random() < 0.1:
            rows = [(r, -r, pick.getrandbits(31), r / 4) for r in range(pick.randint(0, 3))]
            nodes.append(Composite(997, 5, "2sif", rows))
        pick.shuffle(nodes)
    magics = [b"EVNT", b"EV4a", b"EV5b"]
    return [Event(nodes, pick.getrandbits(32), pick.choice(magics)) for nodes in events]


def random_file(
    seed: int,
    schemas: Sequence[Schema] | None = None,
    compressions: Sequence[int] = COMPRESSIONS,
) -> File:
    """A small valid file with every feature of the format drawn at random, record by record.

    Record tags are 0, 1 and 2. It may hold composite (997,5), be unclosed, or have no events.
    """
    pick = random.Random(seed)
    schemas = schemas or random_schemas(seed)
    whole = [kind for kind in compressions if kind in WHOLE]
    big_endian = bool(whole) and pick.random() < 0.15
    records = []
    for _ in range(pick.randint(1, 9)):
        compression = pick.choice(whole if big_endian else compressions)
        is_whole = compression in WHOLE
        record = Record(
            _random_events(pick, schemas),
            tag=pick.choice([0, 0, 1, 2]),
            compression=compression,
            user_header=pick.randbytes(pick.choice([0, 0, 0, 5, 8]) if is_whole else 0),
            java=is_whole and pick.random() < 0.5,
            version=pick.randint(2 if compression in PER_BANK else 1, 3),
            format_table=pick.choice([None, True]),
            opaque=[schema for schema in schemas if pick.random() < 0.2],
            byte_split=pick.random() < 0.7,
            checksums=pick.random() < 0.7,
        )
        records.append(record)
    closed = pick.random() < 0.8
    text_schemas, json_schemas = pick.choice([(True, True), (True, False), (False, True)])
    return File(
        schemas,
        records,
        config=[("seed", str(seed))],
        text_schemas=text_schemas,
        json_schemas=json_schemas,
        terminated=pick.random() < 0.5,
        dictionary_compression=pick.choice(whole or WHOLE),
        trailer_compression=pick.choice(whole or WHOLE),
        big_endian=big_endian,
        identifier=pick.choice([b"HIPO", b"HREC"]),
        closed=closed,
        tail=pick.randbytes(pick.choice([0, 3, 200]) if closed else 0),
        padding=pick.choice([b"\0", b"\xa5"]),
    )


def random_chain(seed: int, pick: random.Random) -> list[File]:
    """Twelve files, each with some of the same banks."""
    schemas = random_schemas(seed)
    return [
        random_file(100 * seed + n, pick.sample(schemas, pick.randint(1, len(schemas))))
        for n in range(12)
    ]
