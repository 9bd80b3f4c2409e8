"""Data that nothing can hold: loops over parts, and events files that are read in order."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from bench import loops
from bench.client import Sample
from bench.files import data_records, total_size
from bench.rows import row
from bench.session import Session
from bench.trials import SMALL_MEMORY, Floor, Hipofs, Oxihipo

WITH = f"with `{','.join(SMALL_MEMORY)}`"


def _loops(session: Session, files: Sequence[Path]) -> tuple[Oxihipo, Hipofs]:
    source = files[0] if len(files) == 1 else files[0].parent
    ranges = partial(loops.oxihipo_over_ranges, selection=session.analysis, files=files)
    parts = partial(loops.over_parts, selection=session.analysis)
    return (
        Oxihipo("oxihipo", source, job=ranges),
        Hipofs("hipofs", source, job=parts, options=SMALL_MEMORY),
    )


@row
def parts(session: Session) -> None:
    """The analysis as a numpy loop over @parts, with memory=256M and nocache."""
    floor, oxihipo, hipofs = session.compare(
        f"The analysis as a loop over `@parts`, {WITH}",
        Floor("floor", session.first),
        *_loops(session, [session.first]),
    )
    session.readings(hipofs, 1.1)
    session.time_over("oxihipo's", hipofs, oxihipo, 0.45)
    session.time_over("the floor's", hipofs, floor)
    session.peak_memory(hipofs)


@row
def parts_latency(session: Session) -> None:
    """The same, with 20 ms added to each read."""
    peer, ours = _loops(session, [session.first])
    _, plain, delayed = session.compare(
        "The loop over `@parts`, with 20 ms added to each read",
        replace(peer, most_runs=1),
        replace(ours, label="hipofs, no delay"),
        replace(ours, delay=0.02),
    )
    session.readings(delayed, 1.1)
    session.time_over("the undelayed", delayed, plain, 1.3)


@row
def parts_cache(session: Session) -> None:
    """The same with default options, but for a disk cache that cannot hold the columns."""
    peer, ours = _loops(session, [session.first])
    _, bare, cached = session.compare(
        "The loop over `@parts` with default options, and a cache too small for the columns",
        replace(peer, most_runs=1),
        replace(ours, label="hipofs, nocache"),
        replace(ours, options=[f"cache_size={session.derived.size // 10}"]),
    )
    session.readings(cached, 1.1)
    session.time_over("that with `nocache`", cached, bare, 1.1)


@row
def parts_dask(session: Session) -> None:
    """Four Dask workers over the parts."""
    peer, ours = _loops(session, [session.first])
    job = partial(loops.dask_over_parts, selection=session.analysis, workers=4)
    _, hipofs = session.compare(
        f"Four Dask workers over `@parts`, {WITH}",
        replace(peer, most_runs=1),
        replace(ours, job=job, most_runs=session.few_runs),
    )
    session.readings(hipofs, 1.15)


@row
def parts_disk(session: Session) -> None:
    """The loop over ten times the data, from disk."""
    files = session.derived.many()
    oxihipo, hipofs = session.compare(
        f"The loop over `@parts` of {total_size(files) / 1e9:.2g} GB, from disk",
        *(replace(each, most_runs=session.few_runs, drop=files) for each in _loops(session, files)),
    )
    session.readings(hipofs, 1.1)
    session.time_over("oxihipo's", hipofs, oxihipo, 0.7)
    session.peak_memory(hipofs)


@row
def parts_links(session: Session) -> None:
    """The loop over a hundred hard links to the first file."""
    links = session.derived.links()
    peer, one = _loops(session, links[:1])
    oxihipo, _ = session.compare("The loop over one link", replace(peer, most_runs=1), one)
    session.scaling("The loop over `@parts`", one, int(oxihipo.samples[0].values or 0))


def _jobs_in_order(session: Session) -> dict[str, partial[Sample]]:
    jobs = {
        f"`cat {name}`": partial(loops.cat, name=name)
        for name in ("events.root", "events.parquet", "events.hipo")
    }
    iterate = partial(loops.uproot_iterate, selection=session.analysis)
    jobs["`uproot.iterate`"] = iterate
    for source in ("MemmapSource", "MultithreadedFileSource"):
        jobs[f"`{source}`"] = partial(iterate, source=source)
        jobs[f"`{source}`, steps of 100,000 events"] = partial(iterate, source=source, step=100_000)
    jobs["pyarrow's batches"] = partial(loops.pyarrow_batches, selection=session.analysis)
    jobs["DuckDB"] = partial(loops.duckdb_sums, selection=session.analysis)
    return jobs


def _in_order(session: Session, options: Sequence[str]) -> None:
    events = str(sum(record.events for record in data_records(session.first)))
    trials = [
        Hipofs(label, session.first, events, most_runs=1, job=job, options=options)
        for label, job in _jobs_in_order(session).items()
    ]
    for result in session.compare(f"Reading in order, with `{','.join(options)}`", *trials):
        session.readings(result, 2.2, f"Readings of {result.trial.label}")


@row
def in_order(session: Session) -> None:
    """cat, uproot's sources, pyarrow and DuckDB on events files, with memory=256M and nocache."""
    _in_order(session, SMALL_MEMORY)


@row
def in_order_least(session: Session) -> None:
    """The same with memory=128M, and a cache that is too small."""
    _in_order(session, ["memory=128M", f"cache_size={session.derived.size // 20}"])
