"""The contestants: each sets one run up, has it timed, and clears it away."""

import contextlib
import enum
import os
import shutil
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import psutil

from bench import client
from bench.client import Job, Place, Sample, Selection, in_new_process
from bench.files import data_records, total_size
from support import product
from support.mount import Mount
from support.servers.small import Server
from support.shim import Call, Shim

CORES = sorted(os.sched_getaffinity(0))
LARGE_REQUEST = 1 << 20
SMALL_MEMORY = ("memory=256M", "nocache")


def _pinned(cores: int | None) -> list[str]:
    return ["taskset", "-c", ",".join(map(str, CORES[:cores]))] if cores else []


def preloading(name: str) -> list[str]:
    """A prefix for a command, which adds a library of this folder to its LD_PRELOAD."""
    library = product.build_directory() / f"tests/bench/lib{name}.so"
    if not library.exists():
        raise FileNotFoundError(f"{library} is not built")
    return ["sh", "-c", 'LD_PRELOAD="$0 $LD_PRELOAD" exec "$@"', str(library)]


@dataclass(frozen=True)
class Trial:
    label: str
    source: Path
    # The digest of its values. By default it must agree with the peer that runs beside it.
    expected: str | None = None
    # A limit for one that is slow, or that only counts.
    most_runs: int | None = None
    # Files to take out of the page cache first. If the source is not among them, it is put in.
    drop: Sequence[Path] = ()

    @property
    def files(self) -> list[Path]:
        return sorted(self.source.glob("*.hipo")) if self.source.is_dir() else [self.source]

    def run(self, scratch: Path, home: Path) -> Sample:
        """scratch is empty. home lasts through the comparison, and each build has its own."""
        raise NotImplementedError


@dataclass(frozen=True)
class Floor(Trial):
    cores: int | None = None

    def run(self, scratch: Path, home: Path) -> Sample:
        program = product.build_directory() / "tests/bench/floor"
        records = [f"{span.position}:{span.length}" for span in data_records(self.source)]
        command = [str(program), str(self.source), str(self.cores or len(CORES)), *records]
        seconds, memory = subprocess.check_output([*_pinned(self.cores), *command]).split()
        return Sample(float(seconds), reader_memory=int(memory))


@dataclass(frozen=True)
class Oxihipo(Trial):
    job: Job = field(default=client.oxihipo_columns)

    def run(self, scratch: Path, home: Path) -> Sample:
        return in_new_process(self.job, Place(self.source, scratch))


def _request_counters(reads: Sequence[Call]) -> dict[str, int]:
    twice = end = 0
    for read in sorted(reads, key=lambda read: read.offset):
        twice += max(0, min(end, read.offset + read.length) - read.offset)
        end = max(end, read.offset + read.length)
    return {
        "requested": sum(read.length for read in reads),
        "requested_large": sum(read.length for read in reads if read.length >= LARGE_REQUEST),
        "requested_twice": twice,
    }


def _leave_cache(mounted: Mount, cache: Path) -> dict[str, float]:
    start = time.perf_counter()
    mounted.unmount()
    seconds = time.perf_counter() - start
    files = [path for path in cache.rglob("*") if path.is_file()]
    return {"unmount_seconds": seconds, "cache_left": total_size(files)}


class Cache(enum.Enum):
    """The disk cache of a mount, which also holds the habits."""

    # It starts empty, and is thrown away.
    EMPTY = enum.auto()
    # It starts empty, and the daemon ends in order and leaves it.
    LEFT = enum.auto()
    # It is the last one that was left in this comparison.
    FOUND = enum.auto()


@dataclass(frozen=True)
class Hipofs(Trial):
    """A fresh mount."""

    job: Job = field(default=client.read_columns)
    options: Sequence[str] = ()
    binary: Path | None = None
    cores: int | None = None
    # A command that executes the daemon in its own place.
    prefix: Sequence[str] = ()
    cache: Cache = Cache.EMPTY
    # Seconds to add to each read of the source. Even 0 has the reads logged.
    delay: float | None = None
    # The server from which to mount the source.
    server: Server | None = None

    def and_remounted(self) -> tuple["Hipofs", "Hipofs"]:
        """A single run that fills the disk cache, and the same trial with that cache."""
        first = replace(self, label=f"{self.label}, first mount", most_runs=1, cache=Cache.LEFT)
        return first, replace(self, cache=Cache.FOUND)

    def run(self, scratch: Path, home: Path) -> Sample:
        cache = (scratch if self.cache is Cache.EMPTY else home) / "cache"
        if self.cache is Cache.LEFT and cache.exists():
            shutil.rmtree(cache)
        cache.mkdir(exist_ok=self.cache is Cache.FOUND)
        shim = None if self.delay is None else Shim(scratch / "shim")
        before = self._served()
        with self._mount(scratch, cache, shim) as mounted:
            at_mount = self._served()
            if shim and self.delay:
                shim.delay(self.source, self.delay)
            elif shim:
                shim.watch(self.source)
            sample = in_new_process(self.job, Place(mounted.path, scratch, mounted.pid))
            sample.daemon_memory = mounted.peak_rss()
            sample.counters = mounted.stats()
            with contextlib.suppress(psutil.AccessDenied):
                sample.counters["from_disk"] = psutil.Process(mounted.pid).io_counters().read_bytes
            if self.cache is Cache.LEFT:
                sample.counters.update(_leave_cache(mounted, cache))
            elif not self.server:
                mounted.kill()  # Writing a cache that nobody will read would only take time.
        if shim:
            sample.counters.update(_request_counters(shim.reads()))
        if self.server:
            after = self._served()
            sample.counters["fetched"] = after["bytes"] - before["bytes"]
            sample.counters["mount_requests"] = at_mount["requests"] - before["requests"]
            sample.counters["data_requests"] = after["data_requests"] - at_mount["data_requests"]
        return sample

    def _mount(self, scratch: Path, cache: Path, shim: Shim | None) -> Mount:
        source = f"{self.server.url}/{self.source.name}" if self.server else self.source
        return Mount(
            source,
            scratch,
            *self.options,
            # The default places, since naming one with cache_dir= would not be the defaults.
            env={"XDG_CACHE_HOME": str(cache), "TMPDIR": str(cache)},
            prefix=[*_pinned(self.cores), *self.prefix],
            shim=shim,
            binary=self.binary,
        )

    def _served(self) -> dict[str, int]:
        return self.server.counts() if self.server else {}


def both(path: Path, selection: Selection, *options: str) -> tuple[Oxihipo, Hipofs]:
    """One call of oxihipo, and the same columns one after another from a fresh mount."""
    read = partial(client.read_columns, selection=selection)
    return (
        Oxihipo("oxihipo", path, job=partial(client.oxihipo_columns, selection=selection)),
        Hipofs("hipofs", path, job=read, options=options),
    )
