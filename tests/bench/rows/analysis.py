"""A whole analysis: columns of several banks, read one after another."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from bench import client, pagecache
from bench.client import BANK, Place, Selection, in_new_process
from bench.files import total_size
from bench.rows import row
from bench.session import MIB, Result, Session
from bench.trials import Cache, Hipofs, Oxihipo, both
from support.product import run_hipofs

SMALL_MEMORY = "memory=200M"


def _trials(session: Session, *options: str) -> tuple[Oxihipo, Hipofs]:
    in_new_process(client.require_columns, session.first, session.analysis)
    return both(session.first, session.analysis, *options)


def _keep(selection: Selection) -> str:
    return "keep=" + client.spell_selection(selection)


def _on_another_file(session: Session) -> Hipofs:
    """Leaves habits for the trial that follows it."""
    path = session.derived.tenth(0)
    _, hipofs = both(path, session.analysis)
    expected = session.reference(path, selection=session.analysis)
    return replace(hipofs, label="hipofs, on another file", expected=expected, cache=Cache.LEFT)


def _figures(session: Session, hipofs: Result, oxihipo: Result, passes: float, time: float) -> None:
    session.readings(hipofs, passes)
    session.time_over("oxihipo's", hipofs, oxihipo, time)
    session.peak_memory(hipofs)


@row
def analysis_first(session: Session) -> None:
    """The analysis for the very first time."""
    oxihipo, hipofs = session.compare("The analysis, for the very first time", *_trials(session))
    _figures(session, hipofs, oxihipo, 2, 1.5)


@row
def analysis_small(session: Session) -> None:
    """The same, with memory=200M."""
    work = f"The analysis, for the very first time, with `{SMALL_MEMORY}`"
    oxihipo, hipofs = session.compare(work, *_trials(session, SMALL_MEMORY))
    _figures(session, hipofs, oxihipo, 2, 1.8)


@row
def analysis_habit(session: Session) -> None:
    """On a new mount, after it has run on another file."""
    peer, ours = _trials(session)
    oxihipo, _, hipofs = session.compare(
        "The analysis on a new mount, after it has run on another file",
        peer,
        _on_another_file(session),
        replace(ours, cache=Cache.FOUND),
    )
    _figures(session, hipofs, oxihipo, 1, 0.7)


@row
def analysis_keep(session: Session) -> None:
    """With its columns in keep=, and memory=200M."""
    oxihipo, hipofs = session.compare(
        f"The analysis with its columns in `keep=`, and `{SMALL_MEMORY}`",
        *_trials(session, _keep(session.analysis), SMALL_MEMORY),
    )
    _figures(session, hipofs, oxihipo, 1, 0.9)


def _over_files(
    session: Session, files: Sequence[Path], directories: Sequence[str], *options: str
) -> tuple[Oxihipo, Hipofs]:
    peer, ours = _trials(session, *options)
    source, selection = files[0].parent, session.analysis
    call = partial(client.oxihipo_columns, selection=selection, files=files)
    read = partial(client.read_columns, selection=selection, directories=directories)
    return replace(peer, source=source, job=call), replace(ours, source=source, job=read)


@row
def analysis_loop(session: Session) -> None:
    """As a loop over ten files, each a tenth of the first."""
    files = session.derived.ten()
    megabytes = total_size(files) / len(files) / 1e6
    oxihipo, hipofs = session.compare(
        f"The analysis as a loop over ten files of {megabytes:.0f} MB",
        *_over_files(session, files, [path.name for path in files]),
    )
    _figures(session, hipofs, oxihipo, 1.15, 0.8)


class PlainFiles(Oxihipo):
    """The job on a directory of real column files."""

    @property
    def files(self) -> list[Path]:
        return sorted(self.source.glob("*/*"))


def _plain_files(session: Session, ours: Hipofs) -> PlainFiles:
    directory = session.derived.directory / "columns"
    names = Place("", directory).columns(session.analysis)
    if missing := [name for name in names if not (directory / name).exists()]:
        run_hipofs(
            "--export", "-o", "nocache", session.first, directory, *missing
        ).check_returncode()
    expected = session.reference(session.first, selection=session.analysis)
    return PlainFiles("plain files", directory, expected, job=ours.job)


@row
def analysis_remount(session: Session) -> None:
    """Again, after a remount; and from plain files, which no filesystem can much undercut."""
    peer, ours = _trials(session)
    oxihipo, plain, _, hipofs = session.compare(
        "The analysis again, after a remount",
        peer,
        _plain_files(session, ours),
        *ours.and_remounted(),
    )
    _figures(session, hipofs, oxihipo, 0, 0.2)
    session.time_over("that of plain files", hipofs, plain)


@row
def analysis_rerun(session: Session) -> None:
    """The same for a reader that drops each array, so that only the files' cost is left."""
    _, ours = _trials(session)
    expected = session.reference(session.first, selection=session.analysis)
    first, again = replace(ours, expected=expected).and_remounted()
    again = replace(again, job=partial(client.read_and_drop, selection=session.analysis))
    plain, _, hipofs = session.compare(
        "The analysis after a remount, dropping each array",
        _plain_files(session, again),
        first,
        again,
    )
    session.readings(hipofs, 0)
    session.time_over("that of plain files", hipofs, plain, 3.5)


@row
def analysis_latency(session: Session) -> None:
    """As analysis-habit, with 20 ms added to each read."""
    peer, ours = _trials(session)
    earlier, ours = _on_another_file(session), replace(ours, cache=Cache.FOUND)
    oxihipo, _, plain, _, delayed = session.compare(
        "The analysis after it has run on another file, with 20 ms added to each read",
        peer,
        earlier,
        replace(ours, label="hipofs, no delay"),
        earlier,
        replace(ours, delay=0.02),
    )
    session.readings(delayed, 1)
    session.time_over("the undelayed", delayed, plain, 1.3)
    session.time_over("oxihipo's, undelayed", delayed, oxihipo)
    session.peak_memory(delayed)


@row
def analysis_all(session: Session) -> None:
    """Through @all over ten times the data, with keep= and a large cache; then after a remount."""
    one_file, _ = _trials(session)
    files = session.derived.many()
    size = total_size(files)
    # The columns lie in the reader, in the kernel's copy of the mount and in the disk cache.
    cold = session.cold or not pagecache.holds(2 * size)
    peer, ours = _over_files(
        session, files, ["@all"], _keep(session.analysis), f"cache_size={size // MIB + 1}M"
    )
    drop, runs = files if cold else (), session.few_runs
    ours = replace(ours, most_runs=runs, drop=drop)
    work = f"The analysis through `@all` over {size / 1e9:.2g} GB"
    cached, oxihipo, hipofs, again = session.compare(
        f"{work}, {'from disk' if cold else 'page-cached'}, with `keep=` and a cache that holds it",
        replace(
            one_file,
            label="oxihipo, one file",
            expected=session.reference(session.first, selection=session.analysis),
        ),
        replace(peer, most_runs=runs, drop=drop),
        replace(ours, cache=Cache.LEFT),
        replace(ours, label="hipofs, remounted", cache=Cache.FOUND),
    )
    pagecache.drop(files)
    _figures(session, hipofs, oxihipo, 1, 0.9)
    session.readings(again, 0, "After a remount: readings")
    session.time_over("oxihipo's, after a remount", again, oxihipo, 0.2)
    if cold:
        per_byte = (again.seconds / size) / (cached.seconds / session.derived.size)
        session.figure("The same per byte, over oxihipo's on a page-cached file", per_byte)
    session.peak_memory(again, "After a remount: peak memory")


@row
def two_banks(session: Session) -> None:
    """What a second pass that keeps everything costs a reader of just two columns."""
    path = session.first
    selection = {BANK: ["px"], "REC::Calorimeter": ["energy"]}
    peer, ours = both(path, selection)
    alone = [
        replace(
            both(path, {bank: names})[1],
            label=f"hipofs, `{names[0]}` alone",
            expected=session.reference(path, selection={bank: names}),
        )
        for bank, names in selection.items()
    ]
    oxihipo, hipofs, px, energy = session.compare(
        "Only `px` and the calorimeter's `energy`, for the very first time",
        peer,
        replace(ours, cache=Cache.LEFT),
        *alone,
    )
    session.readings(hipofs)
    session.time_over("oxihipo's", hipofs, oxihipo)
    apart = px.seconds + energy.seconds
    session.figure("Time over that of a fresh mount for each", hipofs.seconds / apart)
    session.peak_memory(hipofs)
    session.figure(
        "Written to the disk cache meanwhile", hipofs.most("disk_bytes_written") / MIB, " MiB"
    )
    session.figure("Left in the disk cache", hipofs.most("cache_left") / MIB, " MiB")
    session.figure("Time to unmount", hipofs.median(lambda s: s.counters["unmount_seconds"]), " s")
