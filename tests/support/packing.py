"""One record as bytes, in each of the three layouts."""

import gzip
import struct
from collections.abc import Sequence
from dataclasses import dataclass, field

import lz4.block
import numpy as np

from support.content import BANK_NODE, CODECS, PER_BANK, WHOLE, Event, File, Node, Record, Schema

MAGIC = 0xC0DA0100
HEADER_LENGTH = 56
PREFIX_LENGTH = 20


@dataclass(frozen=True)
class Stream:
    """A stream of a split record. `column` is None for a stream that holds a whole bank."""

    group: int
    item: int
    column: int | None
    position: int
    length: int


@dataclass
class Packed:
    """A record's bytes, and where its parts are within them."""

    data: bytes
    payload_length: int
    directory_length: int = 0
    streams: list[Stream] = field(default_factory=list)


@dataclass
class _Plain:
    """A stream before it is encoded and compressed."""

    node: Node
    column: int | None
    value_width: int
    data: bytes


def compress(codec: str, data: bytes) -> bytes:
    if codec == "lz4":
        return bytes(lz4.block.compress(data, store_size=False))
    if codec == "gzip":
        return gzip.compress(data, compresslevel=1, mtime=0)
    if codec == "zstd":
        import zstandard  # Here, so that the quickstart needs only numpy and lz4.

        return zstandard.compress(data, 1)
    return data


def pack_event(event: Event, order: str = "<") -> bytes:
    parts = []
    for node in (each.encode(order) for each in event.nodes):
        if len(node.payload) >= 1 << 24:
            raise ValueError("a node holds less than 16 MiB")
        word = node.format_length << 24 | len(node.payload)
        parts += [struct.pack(order + "HBBI", node.group, node.item, node.type, word), node.payload]
    body = b"".join(parts)
    return event.magic + struct.pack(order + "3I", 16 + len(body), event.tag, event.mask) + body


def pack_record(record: Record, file: File) -> Packed:
    if record.compression in WHOLE:
        return _pack_whole(record, file)
    if file.big_endian:
        raise ValueError("split layouts are never big-endian")
    return _pack_split(record, file)


def _framed(record: Record, file: File, payload: bytes, data_length: int) -> bytes:
    padding = -len(payload) % 4
    words = (len(payload) + padding) // 4
    bits = 6 | (-len(record.user_header) % 4) << 20 | padding << 24
    if record.java:
        bits |= (-data_length % 4) << 22
    header = struct.pack(
        file.order + "10I2q",
        HEADER_LENGTH // 4 + words,
        0,
        HEADER_LENGTH // 4,
        len(record.events),
        4 * len(record.events),
        bits,
        len(record.user_header),
        MAGIC,
        data_length,
        record.compression << 28 | (0 if record.java and record.compression == 0 else words),
        record.tag,
        record.user_word,
    )
    return header + payload + file.padding * padding


def _words(values: Sequence[int], order: str = "<") -> bytes:
    return np.array(values, order + "u4").tobytes()


def _pack_whole(record: Record, file: File) -> Packed:
    events = [pack_event(event, file.order) for event in record.events]
    lengths = [len(event) for event in events]
    user_header = record.user_header + file.padding * (-len(record.user_header) % 4)
    inflated = b"".join([_words(lengths, file.order), user_header, *events])
    payload = compress(CODECS[record.compression], inflated)
    return Packed(_framed(record, file, payload, sum(lengths)), len(payload))


def _nodes_by_bank(record: Record) -> list[dict[int, Node]]:
    """For each (group, item) in ascending order, its first node in each event that has one."""
    banks: dict[tuple[int, int], dict[int, Node]] = {}
    for index, event in enumerate(record.events):
        for node in (each.encode("<") for each in event.nodes):
            banks.setdefault((node.group, node.item), {}).setdefault(index, node)
    for nodes in banks.values():
        if len({(node.type, node.format_length) for node in nodes.values()}) > 1:
            raise ValueError("a split record has one type and format length for each bank")
    return [banks[key] for key in sorted(banks)]


def _columnar_schema(nodes: list[Node], record: Record, file: File) -> Schema | None:
    """The schema by which these nodes are cut into column streams, if they are."""
    if record.compression in PER_BANK or nodes[0].type != BANK_NODE:
        return None
    for schema in file.schemas:
        if (schema.group, schema.item) == (nodes[0].group, nodes[0].item):
            width = sum(column.width for column in schema.columns)
            fits = all(len(node.payload) % width == 0 for node in nodes)
            return schema if fits and schema not in record.opaque else None
    return None


def _plain_streams(nodes: list[Node], schema: Schema | None) -> list[_Plain]:
    if schema is None:
        return [_Plain(nodes[0], None, 1, b"".join(node.payload for node in nodes))]
    width = sum(column.width for column in schema.columns)
    rows = [len(node.payload) // width for node in nodes]
    streams, start = [], 0
    for index, column in enumerate(schema.columns):
        end = start + column.width
        data = b"".join(
            node.payload[n * start : n * end] for node, n in zip(nodes, rows, strict=True)
        )
        streams.append(_Plain(nodes[0], index, column.dtype.itemsize, data))
        start = end
    return streams


def _is_split(stream: _Plain, record: Record) -> bool:
    return record.version == 3 and record.byte_split and stream.value_width > 1


def _stored(stream: _Plain, record: Record) -> bytes:
    data = stream.data
    if _is_split(stream, record):
        data = np.frombuffer(data, "u1").reshape(-1, stream.value_width).T.tobytes()
    return compress(CODECS[record.compression], data) if data else b""


def _event_tables(record: Record, banks: list[dict[int, Node]]) -> bytes:
    """The directory's event tags, presence bits and payload lengths."""
    present = np.zeros((len(record.events), len(banks)), bool)
    lengths = np.zeros((len(banks), len(record.events)), "<u4")
    for bank, nodes in enumerate(banks):
        present[list(nodes), bank] = True
        lengths[bank, list(nodes)] = [len(node.payload) for node in nodes.values()]
    tags = _words([event.tag for event in record.events])
    return tags + np.packbits(present, axis=1, bitorder="little").tobytes() + lengths.tobytes()


def _version_3_tables(record: Record, plain: list[_Plain], stored: list[bytes]) -> bytes:
    import xxhash  # As for zstandard.

    encodings = bytes(each.value_width << 4 | _is_split(each, record) for each in plain)
    sums = [
        xxhash.xxh3_64_intdigest(data) & 0xFFFFFFFF if data and record.checksums else 0
        for data in stored
    ]
    return encodings + _words(sums)


def _pack_split(record: Record, file: File) -> Packed:
    banks = _nodes_by_bank(record)
    nodes = [list(bank.values()) for bank in banks]
    firsts = [each[0] for each in nodes]
    schemas = [_columnar_schema(each, record, file) for each in nodes]
    plain = [s for pair in zip(nodes, schemas, strict=True) for s in _plain_streams(*pair)]
    stored = [_stored(stream, record) for stream in plain]
    sizes = [(len(data), len(stream.data)) for data, stream in zip(stored, plain, strict=True)]
    per_bank = record.compression in PER_BANK

    directory = b"".join(struct.pack("<HBB", n.group, n.item, n.type) for n in firsts)
    if per_bank:
        directory += _words([size[0] for size in sizes] + [size[1] for size in sizes])
        directory += _event_tables(record, banks)
    else:
        directory += np.array([len(s.columns) if s else 0 for s in schemas], "<u2").tobytes()
        directory += _event_tables(record, banks) + _words([n for size in sizes for n in size])
    format_lengths = bytes(node.format_length for node in firsts)
    if any(format_lengths) if record.format_table is None else record.format_table:
        directory += format_lengths
    if record.version == 3 and not per_bank:
        directory += _version_3_tables(record, plain, stored)

    block = compress("lz4", directory)
    counts = (len(banks), len(record.events), len(block), len(directory))
    payload = b"".join([struct.pack("<B3x4I", record.version, *counts), block, *stored])
    data_length = sum(len(stream.data) for stream in plain)

    streams, position = [], HEADER_LENGTH + PREFIX_LENGTH + len(block)
    for stream, data in zip(plain, stored, strict=True):
        streams.append(
            Stream(stream.node.group, stream.node.item, stream.column, position, len(data))
        )
        position += len(data)
    return Packed(_framed(record, file, payload, data_length), len(payload), len(block), streams)
