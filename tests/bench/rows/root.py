"""events.root in ROOT, with the analysis as an RDataFrame loop on all cores."""

import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from bench import client, loops
from bench.client import Job, Place, Sample, Selection
from bench.files import data_records, made, total_size
from bench.measure import Measure
from bench.rows import row
from bench.session import Session
from bench.trials import SMALL_MEMORY, Hipofs, Oxihipo
from support import product
from support.mount import Mount
from support.root import INSTALL, find_root, root_environment

MOST_SECONDS = 1200
# What in_root.py imports, beyond ROOT and numpy.
PACKAGES = ("awkward", "awkward_cpp", "fsspec", "oxihipo", "packaging", "xxhash")


def _python_of_root() -> Path:
    if not (program := find_root()):
        raise OSError(f"this row needs ROOT: {INSTALL}")
    return program.with_name("python")


def _packages(session: Session) -> Path:
    """They go into the work directory, and leave ROOT's installation as it is."""
    directory = session.work / "root-packages"
    if not directory.exists():
        command = [_python_of_root(), "-m", "pip", "install", "--quiet", "--no-deps", *PACKAGES]
        options = ["--target", directory, "--constraint", product.ROOT / "tests/requirements.txt"]
        subprocess.run([*map(str, command), *map(str, options)], stdout=sys.stderr, check=True)
    return directory


def _copy(session: Session, path: str, name: str, size: int) -> Path:
    """A file of a mount of the first source, as a real one."""

    def make(out: Path) -> None:
        with (
            tempfile.TemporaryDirectory(dir=session.work) as scratch,
            Mount(session.first, Path(scratch), "nocache") as mounted,
        ):
            shutil.copyfile(mounted / path, out)

    return made(session.derived.directory / name, size, make)


def _only(selection: Selection) -> str:
    return "@only," + client.spell_selection(selection).replace("::", "_").replace("+", ",")


def _run(
    place: Place, job: str, path: str, selection: Selection, small: Path, packages: Path
) -> Sample:
    python = _python_of_root()
    words = [job, str(Path(place.source, path)), place.daemon, selection, str(small)]
    printed = subprocess.check_output(
        [python, "-m", "bench.in_root", json.dumps(words)],
        cwd=place.scratch,
        timeout=MOST_SECONDS,
        env={**root_environment(python), "PYTHONPATH": f"{product.ROOT}/tests:{packages}"},
    )
    return Sample(**json.loads(printed.splitlines()[-1]))


def _job(session: Session, job: str, path: str = "") -> Job:
    """One of in_root.py, on a path below the trial's source or mount."""
    client.in_new_process(client.require_columns, session.first, session.analysis)
    banks = ",".join(bank.replace("::", "_") for bank in session.analysis)
    small = _copy(session, f"@0-100/@only,{banks}/events.root", f"small,{banks}.root", 0)
    packages = _packages(session)
    return partial(
        _run, job=job, path=path, selection=session.analysis, small=small, packages=packages
    )


def _hipofs(session: Session, directory: str = ".", options: Sequence[str] = ()) -> Hipofs:
    job = _job(session, "loop_over_tree", f"{directory}/events.root")
    return Hipofs("hipofs", session.first, job=job, options=options)


def _oxihipo(session: Session) -> Oxihipo:
    return Oxihipo("oxihipo.rdataframe", session.first, job=_job(session, "loop_over_oxihipo"))


@row
def root_only(session: Session) -> None:
    """The analysis in RDataFrame, through @only."""
    oxihipo, hipofs = session.compare(
        "The analysis in RDataFrame, through `@only` with its columns",
        _oxihipo(session),
        _hipofs(session, _only(session.analysis)),
    )
    session.readings(hipofs, 1)
    session.time_over("oxihipo's", hipofs, oxihipo, 0.8)
    session.peak_memory(hipofs)


@row
def root_small(session: Session) -> None:
    """The same on plain events.root, with memory=256M and nocache."""
    oxihipo, hipofs = session.compare(
        f"The analysis in RDataFrame, on plain `events.root` with `{','.join(SMALL_MEMORY)}`",
        _oxihipo(session),
        _hipofs(session, options=SMALL_MEMORY),
    )
    session.readings(hipofs, 2)
    session.time_over("oxihipo's", hipofs, oxihipo)
    session.peak_memory(hipofs)


@row
def root_stream(session: Session) -> None:
    """The same on stream.root, with memory=256M and nocache."""
    job = _job(session, "loop_over_tree", "stream.root")
    oxihipo, hipofs = session.compare(
        f"The analysis in RDataFrame, on `stream.root` with `{','.join(SMALL_MEMORY)}`",
        _oxihipo(session),
        Hipofs("hipofs", session.first, job=job, options=SMALL_MEMORY),
    )
    session.readings(hipofs, 1.1)
    session.time_over("oxihipo's", hipofs, oxihipo, 0.8)
    session.peak_memory(hipofs)


@row
def root_links(session: Session) -> None:
    """The same over a hundred hard links to the first file."""
    (oxihipo,) = session.compare("RDataFrame on one link", replace(_oxihipo(session), most_runs=1))
    job = _job(session, "loop_over_stream", "@all/stream.root")
    one = Hipofs("hipofs", session.first, job=job, options=SMALL_MEMORY)
    session.scaling("RDataFrame on `stream.root`", one, int(oxihipo.samples[0].values or 0))


@row
def root_idle_banks(session: Session) -> None:
    """What the banks without rows cost: events.root against @filled/events.root."""
    paths = "events.root", "@filled/events.root"
    jobs: dict[str, tuple[list[Job], float | None]] = {
        "RDataFrame": ([_job(session, "loop_over_tree", path) for path in paths], 1.1),
        "`Draw`": ([_job(session, "draw", path) for path in paths], 1.1),
        "A `GetEntry` loop": ([_job(session, "get_entries", path) for path in paths], None),
        "uproot's open": ([partial(loops.uproot_open, path=path) for path in paths], None),
    }
    with (
        tempfile.TemporaryDirectory(dir=session.work) as scratch,
        Mount(session.first, Path(scratch), "nocache") as mounted,
    ):
        sizes = [(mounted / path).stat().st_size for path in paths]
        place = Place(mounted.path, Path(scratch))
        values = {name: pair[1](place).values for name, (pair, _) in jobs.items()}
    for name, (pair, most) in jobs.items():
        whole, filled = session.compare(
            f"{name} with all banks of the dictionary",
            *(
                Hipofs(path, session.first, values[name], most_runs=None if most else 1, job=job)
                for path, job in zip(paths, pair, strict=True)
            ),
        )
        session.time_over("that under `@filled`", whole, filled, most)
    ratio = Measure.median([sizes[0] / sizes[1]])
    session.figure("The file's size over that under `@filled`", ratio, target=1.1)


@row
def root_remount(session: Session) -> None:
    """The same after a remount, against a real copy of events.root."""
    copy = _copy(session, "events.root", "events.root", 2 * session.derived.size)
    real, _, hipofs = session.compare(
        "The analysis in RDataFrame again, after a remount",
        Oxihipo("a real copy", copy, job=_job(session, "loop_over_tree")),
        *_hipofs(session).and_remounted(),
    )
    session.readings(hipofs)
    session.time_over("the real copy's", hipofs, real, 1.5)
    session.peak_memory(hipofs)


def _index(place: Place) -> Sample:
    with client.clock(place) as sample:
        Path(place.source, "@all/events.root").stat()
    return sample


@row
def root_open(session: Session) -> None:
    """TFile::Open and GetEntries on an indexed @all of ten times the data."""
    files = session.derived.many()
    events = sum(record.events for path in files for record in data_records(path))
    job = _job(session, "open_tree", "@all/events.root")
    first, again = Hipofs("hipofs", files[0].parent, str(events), job=job).and_remounted()
    _, hipofs = session.compare(
        f"`TFile::Open` and `GetEntries` on an indexed `@all` of {total_size(files) / 1e9:.2g} GB",
        replace(first, job=_index, drop=files),
        replace(again, drop=files),
    )
    session.figure("Records read", hipofs.most("records_read"), "", "=", 0)
    session.figure("Time", hipofs.seconds, " s", "<", 1)
    session.peak_memory(hipofs)
