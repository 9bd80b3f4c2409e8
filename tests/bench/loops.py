"""Jobs that go through data piece by piece, and hold one piece at a time.

Their values are a sum of checksums, so that those of a file that is repeated are a multiple.
"""

import importlib
import subprocess
import time
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import oxihipo
import xxhash

from bench.client import Place, Sample, Selection, clock, oxihipo_arrays
from bench.files import data_records

PART_SIZE = 128 << 20
MODULUS = 1 << 64


def checksum(arrays: Iterable[Any]) -> int:
    return sum(xxhash.xxh3_64_intdigest(array.reshape(-1).view("u1").data) for array in arrays)


def time_checksums(place: Place, checksums: Iterator[int]) -> Sample:
    with clock(place) as sample:
        start = time.perf_counter()
        total = next(checksums)
        sample.first_seconds = time.perf_counter() - start
        total += sum(checksums)
    sample.values = str(total % MODULUS)
    return sample


def _parts(place: Place, directory: str = "") -> list[Path]:
    return sorted(Path(place.source, "@all", directory, "@parts").iterdir())


def _read_part(part: Path, selection: Selection) -> int:
    paths = Place(part, part).columns(selection)
    return checksum([np.load(f"{path}.npy") for path in paths])


def over_parts(place: Place, selection: Selection, directory: str = "") -> Sample:
    def checksums() -> Iterator[int]:
        for part in _parts(place, directory):
            yield _read_part(part, selection)

    return time_checksums(place, checksums())


def part_ranges(files: Sequence[Path]) -> Iterator[tuple[int, int]]:
    """The events of each part, counted through all files."""
    first = end = 0
    for path in files:
        size = 0
        records = data_records(path)
        for record in records:
            size, end = size + record.length, end + record.events
            if size >= PART_SIZE or record is records[-1]:
                yield first, end
                first, size = end, 0


def oxihipo_over_ranges(place: Place, selection: Selection, files: Sequence[Path]) -> Sample:
    chain, ranges = oxihipo.open(list(map(str, files))), list(part_ranges(files))
    return time_checksums(
        place, (checksum(oxihipo_arrays(chain, selection, *each)) for each in ranges)
    )


def dask_over_parts(place: Place, selection: Selection, workers: int) -> Sample:
    # Only here, as it would add to the memory of every job.
    distributed = importlib.import_module("distributed")
    with distributed.Client(
        n_workers=workers, threads_per_worker=1, dashboard_address=None
    ) as client:

        def checksums() -> Iterator[int]:
            read = partial(_read_part, selection=selection)
            yield from client.gather(client.map(read, _parts(place)))

        return time_checksums(place, checksums())


def cat(place: Place, name: str) -> Sample:
    path = Path(place.source, name)
    with clock(place) as sample:
        copied = subprocess.check_output(["sh", "-c", 'cat "$0" | wc -c', path])
    if int(copied) != path.stat().st_size:
        raise AssertionError(f"cat gave {int(copied)} bytes of {name}")
    return sample


def uproot_open(place: Place, path: str) -> Sample:
    """The rows are counted before the clock starts."""
    import uproot

    Path(place.source, path).stat()
    with clock(place) as sample:
        sample.values = str(uproot.open({f"{place.source}/{path}": "events"}).num_entries)
    return sample


def uproot_iterate(
    place: Place, selection: Selection, source: str | None = None, step: int | str = "100 MB"
) -> Sample:
    """Its value is the number of events, as is that of the next two."""
    import uproot

    names = [f"{bank}_{column}" for bank, column in _fields(selection)]
    handler = getattr(uproot, source) if source else None
    with clock(place) as sample:
        tree = {f"{place.source}/events.root": "events"}
        batches = uproot.iterate(tree, names, step_size=step, handler=handler)
        sample.values = str(sum(map(len, batches)))
    return sample


def _fields(selection: Selection) -> list[tuple[str, str]]:
    return [(bank.replace("::", "_"), c) for bank, each in selection.items() for c in each]


def pyarrow_batches(place: Place, selection: Selection) -> Sample:
    parquet = importlib.import_module("pyarrow.parquet")
    columns = [f"{bank}.list.element.{column}" for bank, column in _fields(selection)]
    with clock(place) as sample:
        batches = parquet.ParquetFile(f"{place.source}/events.parquet").iter_batches(
            columns=columns
        )
        sample.values = str(sum(map(len, batches)))
    return sample


def duckdb_sums(place: Place, selection: Selection) -> Sample:
    duckdb = importlib.import_module("duckdb")
    duckdb.execute("set enable_progress_bar = false")
    sums = [f'sum(list_sum([x."{c}" for x in {bank}]))' for bank, c in _fields(selection)]
    with clock(place) as sample:
        events = duckdb.read_parquet(f"{place.source}/events.parquet")
        sample.values = str(events.aggregate(f"count(*), {', '.join(sums)}").fetchall()[0][0])
    return sample
