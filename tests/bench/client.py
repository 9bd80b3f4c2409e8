"""The work that is timed. Each job runs in a new process, like a user's script."""

import contextlib
import multiprocessing
import resource
import subprocess
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import oxihipo
import xxhash

T = TypeVar("T")
# Columns by bank.
Selection = Mapping[str, Sequence[str]]

BANK = "REC::Particle"
PX: Selection = {BANK: ["px"]}
ANALYSIS: Selection = {
    BANK: ["pid", "px", "py", "pz", "vz", "status", "chi2pid"],
    "REC::Calorimeter": ["pindex", "layer", "energy", "lv", "lw"],
    "REC::Cherenkov": ["pindex", "nphe"],
    "REC::Traj": ["pindex", "detector", "layer", "x", "y"],
    "REC::Event": ["helicity"],
    "RUN::config": ["run", "event"],
}
HEAD_ROWS = 9


def spell_selection(selection: Selection) -> str:
    """As keep= takes it."""
    return "+".join(".".join([bank, *names]) for bank, names in selection.items())


def parse_selection(text: str) -> Selection:
    terms = [term.split(".") for term in text.split("+")]
    selection = {bank: names for bank, *names in terms}
    if len(selection) < len(terms) or not all(selection.values()):
        raise ValueError("each bank must come once, and with a column")
    return selection


@dataclass
class Sample:
    """What one run measured. Times are in seconds and sizes in bytes."""

    seconds: float = 0
    # Until the first result, where a job tells.
    first_seconds: float = 0
    # A digest of the values that were read, if any were.
    values: str | None = None
    reader_cpu: float = 0
    reader_memory: int = 0
    daemon_cpu: float = 0
    daemon_memory: int = 0
    # The daemon's CPU time by thread name.
    threads: dict[str, float] = field(default_factory=dict)
    # Those of .stats.json, and what a row adds.
    counters: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Place:
    """Where a job works: a mountpoint with its daemon, or a file; and an empty directory."""

    source: Path | str
    scratch: Path
    daemon: int | None = None

    def columns(self, selection: Selection, directory: str = "") -> list[Path]:
        top = Path(self.source, directory)
        banks = selection.items()
        return [top / bank.replace("::", "_") / name for bank, names in banks for name in names]


Job = Callable[[Place], Sample]


def in_new_process(function: Callable[..., T], *arguments: object) -> T:
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__])
    with ProcessPoolExecutor(1, context) as pool:
        return pool.submit(function, *arguments).result()


def _thread_times(pid: int | None) -> Counter[str]:
    """Nanoseconds of CPU time by thread name, and under "" with that of threads that ended."""
    times: Counter[str] = Counter()
    if pid:
        for task in Path(f"/proc/{pid}/task").iterdir():
            with contextlib.suppress(OSError):
                name = (task / "comm").read_text().strip()
                times[name] += int((task / "schedstat").read_text().split()[0])
        times[""] = time.clock_gettime_ns(~pid << 3 | 2)  # as clock_getcpuclockid() makes it
    return times


@contextlib.contextmanager
def clock(place: Place) -> Iterator[Sample]:
    sample = Sample()
    before = _thread_times(place.daemon)
    cpu, start = time.process_time(), time.perf_counter()
    yield sample
    sample.seconds = time.perf_counter() - start
    sample.reader_cpu = time.process_time() - cpu
    spent = _thread_times(place.daemon) - before
    sample.daemon_cpu = spent.pop("", 0) / 1e9
    sample.threads = {name: nanoseconds / 1e9 for name, nanoseconds in spent.items()}
    sample.reader_memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def digest(arrays: Iterable[Any]) -> str:
    state = xxhash.xxh3_128()
    for array in arrays:
        state.update(np.ascontiguousarray(array).reshape(-1).view("u1").data)
    return state.hexdigest()


def _load(path: Path) -> Any:
    path.stat()
    return np.fromfile(path, "u1")


def read_columns(
    place: Place, selection: Selection = PX, directories: Sequence[str] = ("",)
) -> Sample:
    paths = [path for each in directories for path in place.columns(selection, each)]
    with clock(place) as sample:
        arrays = [_load(path) for path in paths]
    # Column by column, as a chain of the directories would give them.
    width = len(paths) // len(directories)
    sample.values = digest(array for column in range(width) for array in arrays[column::width])
    return sample


def read_and_drop(place: Place, selection: Selection) -> Sample:
    """Holds no array, so that the reader's own new pages do not hide what the files cost."""
    paths = place.columns(selection)
    buffer = np.ones(max(path.stat().st_size for path in paths), "u1")
    with clock(place) as sample:
        for path in paths:
            with path.open("rb", buffering=0) as file:
                if file.readinto(buffer.data) != path.stat().st_size:
                    raise AssertionError(f"a short read of {path}")
    sample.values = digest(map(_load, paths))
    return sample


def read_further_column(place: Place, selection: Selection) -> Sample:
    read_columns(place)
    return read_columns(place, selection)


def count_rows(place: Place) -> Sample:
    """The pass alone."""
    with clock(place) as sample:
        place.columns(PX)[0].stat()
    return sample


def read_together(place: Place, readers: int) -> Sample:
    (path,) = place.columns(PX)
    copies = [place.scratch / f"copy{i}" for i in range(readers)]
    with clock(place) as sample:
        commands = [["dd", "status=none", "bs=1M", f"if={path}", f"of={copy}"] for copy in copies]
        statuses = [process.wait() for process in list(map(subprocess.Popen, commands))]
    digests = {digest([_load(copy)]) for copy in copies}
    if any(statuses) or len(digests) != 1:
        raise AssertionError("the readers did not all get the same column")
    sample.values = digests.pop()
    return sample


def head_of_table(place: Place) -> Sample:
    (path,) = place.columns({BANK: ["table.txt"]}, "@0-100")
    with clock(place) as sample:
        text = subprocess.check_output(["head", path], text=True)
    names, *rows = (line.split() for line in text.splitlines())
    sample.values = digest([np.array([row[names.index("px")] for row in rows], "<f4")])
    return sample


def print_column(place: Place, command: Sequence[str], name: str) -> Sample:
    """Prints a column that the daemon holds already. The text is checked in a second run."""
    count_rows(place)
    words = [*command, str(place.columns({BANK: [name]})[0])]
    with clock(place) as sample:
        subprocess.run(words, stdout=subprocess.DEVNULL, check=True)
    if name.endswith(".txt"):
        sample.values = digest([np.loadtxt(words[-1], "<f4")])
    return sample


def _database() -> Any:
    import duckdb  # Only here, as it would add to the memory of every job.

    database = duckdb.connect(config={"autoinstall_known_extensions": False})
    database.execute("select sum(?)", [1]).fetchall()
    return database


def _sum(database: Any, expression: str, path: Path) -> str:
    """Rounded, since the order of adding differs."""
    query = f"select sum({expression}) from read_parquet(?)"
    return f"{database.execute(query, [str(path)]).fetchall()[0][0]:.6e}"


def sum_table(place: Place) -> Sample:
    database = _database()
    with clock(place) as sample:
        sample.values = _sum(database, "px", place.columns({BANK: ["table.parquet"]})[0])
    return sample


def oxihipo_arrays(
    chain: Any, selection: Selection, first: int | None = None, end: int | None = None
) -> list[Any]:
    """The native call behind Chain.numpy(), which also takes several columns."""
    banks = chain._reader().read_columns(list(selection.items()), first, end, 0)
    found = {(bank, name): values for bank, _, columns in banks for name, values, _ in columns}
    return [found[bank, name] for bank, names in selection.items() for name in names]


def oxihipo_columns(place: Place, selection: Selection = PX, files: Sequence[Path] = ()) -> Sample:
    chain = oxihipo.open(list(map(str, files)) or place.source)
    with clock(place) as sample:
        arrays = oxihipo_arrays(chain, selection)
    sample.values = digest(arrays)
    return sample


def oxihipo_head(place: Place) -> Sample:
    chain = oxihipo.open(place.source)
    with clock(place) as sample:
        values = chain.numpy(BANK, "px", entry_stop=100).values
    sample.values = digest([values[:HEAD_ROWS]])
    return sample


def oxihipo_sum(place: Place) -> Sample:
    """Converts only the column that is needed, and without compression, which is quickest."""
    database, path = _database(), place.scratch / "converted.parquet"
    chain = oxihipo.open(place.source)
    chain.to_parquet(path, BANK, ["px"], compression="none", entry_stop=1)  # for its imports
    with clock(place) as sample:
        chain.to_parquet(path, BANK, ["px"], compression="none")
        sample.values = _sum(database, "list_sum(px)", path)
    return sample


def oxihipo_download(place: Place, url: str) -> Sample:
    path = place.scratch / "download.hipo"
    with clock(place) as sample:
        subprocess.run(["curl", "-q", "-fsS", "-o", path, url], check=True)
        arrays = oxihipo_arrays(oxihipo.open(path), PX)
    sample.values = digest(arrays)
    return sample


def column_names(path: Path, bank: str) -> list[str]:
    chain = oxihipo.open(path)
    return list(chain.columns(bank)) if bank in chain else []


def require_columns(path: Path, selection: Selection) -> None:
    lacking = {}
    for bank, names in selection.items():
        present = column_names(path, bank)
        if absent := [name for name in names if name not in present]:
            lacking[bank] = absent
    if lacking:
        raise ValueError(f"{path} lacks {spell_selection(lacking)}")
