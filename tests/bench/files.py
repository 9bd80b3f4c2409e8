"""The benchmark's files: made once in the work directory, mostly by copying records."""

import itertools
import os
import shutil
import struct
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import oxihipo

from bench.client import in_new_process
from support.example import example_file
from support.packing import HEADER_LENGTH, MAGIC, pack_record
from support.writer import TRAILER, Event, File, Record, write

TRAILER_POSITION_AT = 40
SCALE = 10
REMOTE_SIZE = 300 * 10**6


@dataclass(frozen=True)
class Span:
    position: int
    length: int
    events: int
    tag: int


def data_records(path: Path) -> list[Span]:
    """Those of a closed, little-endian file."""
    spans = []
    with path.open("rb") as file:
        header = file.read(HEADER_LENGTH).ljust(HEADER_LENGTH)
        dictionary, magic, trailer = struct.unpack("<24x2I8xQ8x", header)
        if magic != MAGIC or not trailer:
            raise ValueError(f"{path} is not a closed, little-endian HIPO file")
        position = HEADER_LENGTH + dictionary
        while position < trailer:
            header = os.pread(file.fileno(), HEADER_LENGTH, position).ljust(HEADER_LENGTH)
            words, events, magic, tag = struct.unpack("<I8xI12xI8xq8x", header)
            if magic != MAGIC or not words:
                raise ValueError(f"{path} has no record at byte {position}")
            spans.append(Span(position, 4 * words, events, tag))
            position += 4 * words
    return spans


def total_size(paths: Sequence[Path]) -> int:
    return sum(path.stat().st_size for path in paths)


def _copy_records(source: Path, start: int, spans: Iterator[Span], out: Path, size: int) -> None:
    """Writes the first `start` bytes, then records up to the size, then a trailer for them."""
    rows = []
    with source.open("rb") as original, out.open("wb") as copy:
        copy.write(original.read(start))
        while copy.tell() < size:
            span = next(spans)
            rows.append((copy.tell(), span.length, span.events, span.tag, 0))
            copy.write(os.pread(original.fileno(), span.length, span.position))
        trailer = copy.tell()
        table = TRAILER.bank(*zip(*rows, strict=True))
        copy.write(pack_record(Record([Event([table])]), File()).data)
        copy.seek(TRAILER_POSITION_AT)
        copy.write(struct.pack("<Q", trailer))
        # Making a file should not push others out of the page cache.
        copy.flush()
        os.fsync(copy.fileno())
        os.posix_fadvise(copy.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def _skim(source: Path, out: Path) -> None:
    oxihipo.open(source).skim(out)


def _generate(out: Path, megabytes: int) -> None:
    write(out, example_file(megabytes=megabytes))


def made(path: Path, size: int, make: Callable[[Path], object]) -> Path:
    """Makes the file unless it is there. An interrupted run leaves none that is half made."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        if shutil.disk_usage(path.parent).free < 1.25 * size:
            raise OSError(f"no room for {size / 1e9:.1f} GB in {path.parent}; see --work")
        print(f"making {path}", file=sys.stderr)
        unfinished = path.with_suffix(".partial")
        unfinished.unlink(missing_ok=True)
        make(unfinished)
        with unfinished.open("rb") as file:
            os.fsync(file.fileno())
        unfinished.rename(path)
    return path


def generated(work: Path, megabytes: int) -> Path:
    path = work / f"example_{megabytes}MB.hipo"
    return made(path, megabytes * 10**6, lambda out: in_new_process(_generate, out, megabytes))


class Derived:
    """The files that are made from one source, each when it is first asked for."""

    def __init__(self, source: Path, work: Path) -> None:
        self.source = source
        stat = source.stat()
        self.size = stat.st_size
        self.directory = work / f"{source.stem}-{stat.st_size}-{int(stat.st_mtime)}"
        self.records = data_records(source)

    def per_column(self) -> Path:
        """Rewriting is slow, so the records of the served part are repeated."""
        part = self.remote_per_column()
        size = part.stat().st_size * self.size // self.remote().stat().st_size
        return self._copy(part, "per_column.hipo", size)

    def large(self) -> Path:
        return self._copy(self.source, "large.hipo", SCALE * self.size)

    def tenth(self, number: int) -> Path:
        """One of many()."""
        first = number * len(self.records) // SCALE % len(self.records)
        return self._copy(self.source, f"many/run_{number}.hipo", self.size // SCALE, first)

    def ten(self) -> list[Path]:
        """The first of many(), linked into a directory of their own."""
        links = [self.directory / f"ten/run_{number}.hipo" for number in range(SCALE)]
        for number, link in enumerate(links):
            made(link, 0, partial(os.link, self.tenth(number)))
        return links

    def links(self) -> list[Path]:
        """A hundred times the data, which takes no space and stays in the page cache."""
        links = [self.directory / f"links/run_{number}.hipo" for number in range(SCALE * SCALE)]
        for link in links:
            if not link.exists():
                link.parent.mkdir(parents=True, exist_ok=True)
                link.hardlink_to(self.source)
        return links

    def many(self) -> list[Path]:
        return [self.tenth(number) for number in range(SCALE * SCALE)]

    def remote(self) -> Path:
        return self._copy(self.source, "served/whole.hipo", min(REMOTE_SIZE, self.size))

    def remote_per_column(self) -> Path:
        whole, path = self.remote(), self.directory / "served/per_column.hipo"
        return made(path, whole.stat().st_size, lambda out: in_new_process(_skim, whole, out))

    def make_all(self) -> None:
        self.per_column()
        self.large()
        self.many()
        self.ten()

    def _copy(self, source: Path, name: str, size: int, first: int = 0) -> Path:
        def make(out: Path) -> None:
            records = data_records(source)
            spans = itertools.islice(itertools.cycle(records), first, None)
            _copy_records(source, records[0].position, spans, out, size)

        return made(self.directory / name, size, make)
