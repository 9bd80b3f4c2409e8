"""What a HIPO file holds, as plain data: `writer` turns it into bytes, `model` into columns."""

import re
import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
Text = str | bytes

DTYPES = {"B": "<i1", "S": "<i2", "I": "<i4", "L": "<i8", "F": "<f4", "D": "<f8"}
STRING_NODE, COMPOSITE_NODE, BANK_NODE = 6, 10, 11

# The compression types of each layout, and the codec of each type.
WHOLE = (0, 1, 2, 3, 4)
PER_BANK = (13, 6, 9, 11, 5)
PER_COLUMN = (14, 7, 10, 12, 8)
COMPRESSIONS = tuple(range(15))
CODECS = {
    kind: codec
    for layout in (WHOLE, PER_BANK, PER_COLUMN)
    for kind, codec in zip(layout, ("none", "lz4", "lz4", "gzip", "zstd"), strict=True)
}


def raw(text: Text) -> bytes:
    """The bytes of a name. Any name may be given as bytes, which need not be UTF-8."""
    return text if isinstance(text, bytes) else text.encode(errors="surrogateescape")


@dataclass(frozen=True)
class Column:
    """`type` is a letter of DTYPES. A `length` declares an array, as in F#5."""

    name: Text
    type: str
    length: int | None = None
    description: Text = ""

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(DTYPES[self.type])

    @property
    def width(self) -> int:
        return self.dtype.itemsize * (self.length or 1)

    def shape(self, rows: int) -> tuple[int, ...]:
        return (rows,) if self.length is None else (rows, self.length)


@dataclass(frozen=True)
class Schema:
    name: Text
    group: int
    item: int
    columns: tuple[Column, ...]
    description: Text = ""

    @classmethod
    def of(
        cls, name: Text, group: int, item: int, columns: str, description: Text = ""
    ) -> "Schema":
        """A schema from columns written as "pid/I,px/F,cov/F#5"."""
        parsed = []
        for column in columns.split(","):
            label, _, kind = column.strip().rpartition("/")
            parsed.append(Column(label, kind[0], int(kind[2:]) if "#" in kind else None))
        return cls(name, group, item, tuple(parsed), description)

    def bank(self, *in_order: ArrayLike, **by_name: ArrayLike) -> "Bank":
        """One event's rows, from a sequence for each column. Columns left out are zero."""
        given = dict(enumerate(in_order))
        names = [column.name for column in self.columns]
        given.update({names.index(name): values for name, values in by_name.items()})
        arrays = {i: np.asarray(values, self.columns[i].dtype) for i, values in given.items()}
        rows = max(map(len, arrays.values()), default=0)
        return Bank(
            self,
            [
                arrays[i].reshape(column.shape(rows))
                if i in arrays
                else np.zeros(column.shape(rows), column.dtype)
                for i, column in enumerate(self.columns)
            ],
        )


@dataclass
class Node:
    """A node as raw bytes: a plain array or string, or a bank with a payload of your own."""

    group: int
    item: int
    type: int
    payload: bytes
    format_length: int = 0

    def encode(self, order: str) -> "Node":
        return self


@dataclass
class Bank:
    """One event's rows. It is an unlisted bank if its schema is not in File.schemas."""

    schema: Schema
    columns: Sequence[Array]

    @property
    def rows(self) -> int:
        return len(self.columns[0])

    def encode(self, order: str) -> Node:
        arrays = self.columns if order == "<" else [array.byteswap() for array in self.columns]
        payload = b"".join(array.tobytes() for array in arrays)
        return Node(self.schema.group, self.schema.item, BANK_NODE, payload)


@dataclass
class Composite:
    """Rows of a format such as "bsifdl" or "3b2f"."""

    group: int
    item: int
    format: str
    rows: Sequence[Sequence[float]]

    @property
    def types(self) -> str:
        """A letter of DTYPES for each column."""
        return re.sub(r"(\d)(.)", lambda found: found[2] * int(found[1]), self.format).upper()

    def encode(self, order: str) -> Node:
        row = struct.Struct(order + self.types.translate(str.maketrans("BSILFD", "bhiqfd")))
        payload = self.format.encode() + b"".join(row.pack(*values) for values in self.rows)
        return Node(self.group, self.item, COMPOSITE_NODE, payload, len(self.format))


@dataclass
class Event:
    """Nodes in file order. Of a repeated (group, item), a split layout stores only the first."""

    nodes: Sequence[Bank | Composite | Node] = ()
    tag: int = 0
    magic: bytes = b"EVNT"
    mask: int = 0


@dataclass
class Record:
    events: Sequence[Event] = ()
    tag: int = 0
    compression: int = 1
    # Packed once and written this many times: the cheap way to a large file.
    repeat: int = 1
    # The header's second; the first is the tag.
    user_word: int = 0
    # Whole records only.
    user_header: bytes = b""
    # Java's habits: data padding bits without the bytes, and no compressed words for type 0.
    java: bool = False
    # Split layouts only: 2 or 3 per bank, 1 to 3 per column.
    version: int = 2
    # Whether the directory has the composites' format lengths; None for "if there are any".
    format_table: bool | None = None
    # Per column only: the banks to store as one stream.
    opaque: Sequence[Schema] = ()
    # Per column, version 3 only.
    byte_split: bool = True
    checksums: bool = True


@dataclass
class File:
    schemas: Sequence[Schema] = ()
    records: Sequence[Record] = ()
    # (key, value); None leaves that node out.
    config: Sequence[tuple[Text | None, Text | None]] = ()
    tag_names: Sequence[tuple[Text, int]] = ()
    # Which of the two schema nodes to write, and whether the dictionary's strings end in NUL.
    text_schemas: bool = True
    json_schemas: bool = True
    terminated: bool = False
    # Appended to the dictionary record as they are.
    dictionary_events: Sequence[Event] = ()
    dictionary_compression: int = 1
    trailer_compression: int = 1
    # Whole records only.
    big_endian: bool = False
    identifier: bytes = b"HIPO"
    # Whether the header names a trailer, and whether there is one; None for "if closed".
    closed: bool = True
    trailer: bool | None = None
    # Stale bytes at the end of the file.
    tail: bytes = b""
    # The byte that fills all padding.
    padding: bytes = b"\0"
    # Trailer rows before the true ones: (position, length, entries, tag, user word 2).
    extra_trailer_rows: Sequence[tuple[int, int, int, int, int]] = field(default_factory=list)

    @property
    def order(self) -> str:
        return ">" if self.big_endian else "<"
