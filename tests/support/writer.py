"""A HIPO writer for every layout, which shares no code with the product.

    particle = Schema.of("REC::Particle", 300, 31, "pid/I,px/F,cov/F#5")
    events = [Event([particle.bank(pid=[11, 22], px=[0.5, 1.5])]), Event()]
    file = File([particle], [Record(events), Record(events, tag=1, compression=10, version=3)])
    written = write(tmp_path / "run.hipo", file)
    written.patch(written.records[1].streams[0].position, b"junk")

`content` lists all options of File and Record, `model` says what a mount should then show, and
`samples` makes ready files: small, large and random. Damage within a record's inflated bytes is
easiest with compression=0, where the payload is the index and then the events.
"""

import json
import os
import struct
from dataclasses import dataclass, replace
from pathlib import Path

from support.content import (
    CODECS,
    COMPRESSIONS,
    PER_BANK,
    PER_COLUMN,
    STRING_NODE,
    WHOLE,
    Bank,
    Column,
    Composite,
    Event,
    File,
    Node,
    Record,
    Schema,
    Text,
    raw,
)
from support.packing import HEADER_LENGTH, MAGIC, PREFIX_LENGTH, Packed, Stream, pack_record

__all__ = [
    "CODECS",
    "COMPRESSIONS",
    "PER_BANK",
    "PER_COLUMN",
    "WHOLE",
    "Bank",
    "Column",
    "Composite",
    "Event",
    "File",
    "Node",
    "Placed",
    "Record",
    "Schema",
    "Written",
    "write",
]

BLOCK = 4096
TRAILER = Schema.of("", 32111, 1, "position/L,length/I,entries/I,userWordOne/L,userWordTwo/L")


@dataclass(frozen=True)
class Placed:
    """Where a record went. All positions count from the start of the file."""

    position: int
    length: int
    events: int
    tag: int
    user_word: int
    # The bytes after the header, without padding.
    payload_length: int
    # Split layouts only; the directory's length is that on disk.
    directory_length: int
    streams: list[Stream]

    @property
    def end(self) -> int:
        return self.position + self.length

    @property
    def payload(self) -> int:
        return self.position + HEADER_LENGTH

    @property
    def directory(self) -> int:
        return self.payload + PREFIX_LENGTH


@dataclass(frozen=True)
class Written:
    """A file on disk, which stands wherever a path does. `records` has each repeat."""

    path: Path
    file: File
    size: int
    dictionary: Placed
    records: list[Placed]
    trailer: Placed | None

    def __fspath__(self) -> str:
        return str(self.path)

    def patch(self, position: int, data: bytes) -> None:
        """Overwrites bytes in place."""
        with self.path.open("r+b") as out:
            out.seek(position)
            out.write(data)

    def patch_word(self, position: int, value: int) -> None:
        self.patch(position, struct.pack(self.file.order + "I", value))

    def ruin(self, record: int) -> None:
        """Overwrites a data record's payload so that it cannot be decoded. Its header stays."""
        placed = self.records[record]
        self.patch(placed.payload, b"\xff" * placed.payload_length)

    def truncate(self, size: int) -> None:
        os.truncate(self.path, size)


def _type_text(column: Column) -> str:
    return column.type if column.length is None else f"{column.type}#{column.length}"


def _schema_text(schema: Schema) -> bytes:
    columns = b",".join(raw(c.name) + b"/" + _type_text(c).encode() for c in schema.columns)
    return b"{%b/%d/%d}{%b}" % (raw(schema.name), schema.group, schema.item, columns)


def _schema_json(schema: Schema) -> str:
    def text(value: Text) -> str:
        return raw(value).decode(errors="surrogateescape")

    entries = [
        {"name": text(c.name), "type": _type_text(c), "info": text(c.description)}
        for c in schema.columns
    ]
    head = {"name": text(schema.name), "group": schema.group, "item": schema.item}
    return json.dumps(
        {**head, "info": text(schema.description), "entries": entries}, ensure_ascii=False
    )


def _dictionary(file: File) -> Record:
    def strings(group: int, *texts: tuple[int, Text | None]) -> Event:
        end = b"\0" if file.terminated else b""
        return Event(
            [Node(group, item, STRING_NODE, raw(t) + end) for item, t in texts if t is not None]
        )

    events = [
        strings(
            120,
            (2, _schema_text(schema) if file.text_schemas else None),
            (1, _schema_json(schema) if file.json_schemas else None),
        )
        for schema in file.schemas
    ]
    events += [strings(32555, (1, key), (2, value)) for key, value in file.config]
    if file.tag_names:
        lines = b"".join(b"%b=%d\n" % (raw(name), bit) for name, bit in file.tag_names)
        events.append(strings(120, (3, lines)))
    return Record([*events, *file.dictionary_events], compression=file.dictionary_compression)


def _trailer(file: File, records: list[Placed]) -> Record:
    rows = [
        *file.extra_trailer_rows,
        *((r.position, r.length, r.events, r.tag, r.user_word) for r in records),
    ]
    bank = TRAILER.bank(*zip(*rows, strict=True))
    return Record([Event([bank])], compression=file.trailer_compression)


def _file_header(file: File, dictionary: Placed, trailer: Placed | None) -> bytes:
    position = trailer.position if trailer and file.closed else 0
    words = (1, HEADER_LENGTH // 4, 0, 0, 6, dictionary.length, MAGIC)
    return file.identifier + struct.pack(file.order + "7I3Q", *words, 0, position, 0)


def _without_zeros(data: bytes) -> list[tuple[int, bytes]]:
    blocks = ((at, data[at : at + BLOCK]) for at in range(0, len(data), BLOCK))
    return [(at, block) for at, block in blocks if block.count(0) < len(block)]


def write(path: str | os.PathLike[str], file: File, sparse: bool = False) -> Written:
    """Writes the file, in place if it exists, and makes the directories above it.

    With `sparse`, long runs of zeros become holes, so that gigabytes cost next to nothing.
    """
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as out:

        def put(record: Record, packed: Packed, pieces: list[tuple[int, bytes]]) -> Placed:
            at = out.tell()
            for offset, piece in pieces:
                out.seek(at + offset)
                out.write(piece)
            out.seek(at + len(packed.data))
            streams = [replace(s, position=at + s.position) for s in packed.streams]
            lengths = (packed.payload_length, packed.directory_length)
            words = (record.tag, record.user_word)
            return Placed(at, len(packed.data), len(record.events), *words, *lengths, streams)

        def put_all(record: Record) -> list[Placed]:
            packed = pack_record(record, file)
            pieces = _without_zeros(packed.data) if sparse else [(0, packed.data)]
            return [put(record, packed, pieces) for _ in range(record.repeat)]

        out.seek(HEADER_LENGTH)
        dictionary = put_all(_dictionary(file))[0]
        records = [placed for record in file.records for placed in put_all(record)]
        has_trailer = file.closed if file.trailer is None else file.trailer
        trailer = put_all(_trailer(file, records))[0] if has_trailer else None
        out.write(file.tail)
        size = out.truncate()
        out.seek(0)
        out.write(_file_header(file, dictionary, trailer))
    return Written(path, file, size, dictionary, records, trailer)
