"""The records and events of a little-endian HIPO file with plain or LZ4 records, as bytes.

for record in read_records(path.read_bytes()):
    print(record.tag, record.user_word, [len(event) for event in record.events])
"""

import itertools
import struct
from dataclasses import dataclass

import lz4.block
import numpy as np

from support.packing import HEADER_LENGTH


@dataclass(frozen=True)
class RawRecord:
    events: list[bytes]
    tag: int
    user_word: int
    compression: int


def _read_record(content: bytes, position: int) -> tuple[RawRecord, int]:
    header = struct.unpack_from("<10I2q", content, position)
    words, _, _, count, index_length, bits, _, _, data_length, stored, tag, user_word = header
    payload = content[position + HEADER_LENGTH : position + 4 * words - (bits >> 24 & 3)]
    if stored >> 28:
        payload = lz4.block.decompress(payload, index_length + data_length)
    lengths = np.frombuffer(payload, "<u4", count).tolist()
    starts = list(itertools.accumulate(lengths, initial=index_length))
    if starts[-1] != len(payload):
        raise AssertionError(f"the record at byte {position} has bytes beside its events")
    events = [payload[start:end] for start, end in itertools.pairwise(starts)]
    return RawRecord(events, tag, user_word, stored >> 28), 4 * words


def read_records(content: bytes) -> list[RawRecord]:
    """The data records, which the trailer must list exactly."""
    dictionary_length, trailer_position = struct.unpack_from("<24xI12xQ", content)
    records, rows = [], []
    position = HEADER_LENGTH + dictionary_length
    while position < trailer_position:
        record, length = _read_record(content, position)
        records.append(record)
        rows.append((position, length, len(record.events), record.tag, record.user_word))
        position += length
    trailer, length = _read_record(content, position)
    columns = zip(zip(*rows, strict=True), ("<i8", "<i4", "<i4", "<i8", "<i8"), strict=False)
    listed = b"".join(np.array(values, dtype).tobytes() for values, dtype in columns)
    if trailer.events[0][24:] != listed or position + length != len(content):
        raise AssertionError("the trailer does not list the records, or does not end the file")
    return records


def read_events(content: bytes) -> list[bytes]:
    return [event for record in read_records(content) for event in record.events]
