"""How a pass uses the store and the cores."""

from dataclasses import replace
from functools import partial

from bench import client
from bench.rows import row
from bench.session import Result, Session
from bench.trials import CORES, Floor, Hipofs


@row
def latency(session: Session) -> None:
    """A store that adds 20 ms to each read."""
    ours = Hipofs("hipofs", session.first, session.reference(session.first), delay=0.02)
    plain, delayed, serial = session.compare(
        "`px`, 20 ms added to each read",
        replace(ours, label="hipofs, no delay", delay=None),
        ours,
        replace(
            ours, label="hipofs, `io_depth=1`", most_runs=session.few_runs, options=["io_depth=1"]
        ),
    )
    session.time_over("the undelayed", delayed, plain, 1.3)
    session.time_over("the undelayed, with `io_depth=1`", serial, plain)


@row
def requests(session: Session) -> None:
    """The size of a pass's reads, and whether any byte is read twice."""
    for path in session.sources:
        ours = Hipofs("hipofs", path, session.reference(path), most_runs=1, delay=0)
        results = session.compare(
            f"The reads of a pass, {path.name}",
            ours,
            replace(ours, label="hipofs, `memory=128M`", options=["memory=128M"]),
        )
        for result, suffix in zip(results, ("", ", `memory=128M`"), strict=True):
            share = result.most("requested_large") * 100 / result.most("requested")
            session.figure(f"Bytes in reads of 1 MiB or more{suffix}", share, "%", "≥", 95)
            session.figure(f"Bytes read twice{suffix}", result.most("requested_twice"), "", "=", 0)


@row
def readers(session: Session) -> None:
    """Sixteen processes that read one cold column."""
    path, job = session.first, partial(client.read_together, readers=16)
    (hipofs,) = session.compare(
        "16 readers of `px`",
        Hipofs("hipofs", path, session.reference(path), session.few_runs, job=job),
    )
    session.readings(hipofs, 1.1)


@row
def serial_share(session: Session) -> None:
    """The share of a pass that more cores would not shorten."""
    path, job = session.first, client.count_rows
    if len(CORES) < 2:
        raise OSError("this row needs two cores")
    floor_one, floor_two, one, two = session.compare(
        "A pass on one core and on two",
        *(Floor(f"floor on {n}", path, cores=n) for n in (1, 2)),
        *(
            Hipofs(f"hipofs on {n}", path, job=job, options=[f"threads={n}"], cores=n)
            for n in (1, 2)
        ),
    )

    def amdahl(what: str, on_one: Result, on_two: Result) -> None:
        ratio = on_two.seconds / on_one.seconds
        session.figure(what, ratio.map(lambda value: 100 * (2 * value - 1)), "%")

    amdahl("Serial share, by Amdahl's law", one, two)
    amdahl("The same for the floor", floor_one, floor_two)
    session.figure("Two cores are busy", two.median(lambda s: 50 * s.daemon_cpu / s.seconds), "%")
    outside = two.median(lambda s: 1 - s.threads.get("worker", 0) / s.daemon_cpu)
    session.figure("CPU time outside the workers", outside * 100, "%")
