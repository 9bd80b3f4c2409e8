"""Selections: an analysis under a cut, another cut, and one event."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import oxihipo

from bench import client
from bench.client import BANK, Place, Sample, Selection, in_new_process
from bench.files import data_records
from bench.rows import row
from bench.session import Session
from bench.trials import Hipofs, Oxihipo

SMALL_MEMORY = "memory=200M"
EVENT = 605


def _read(chain: Any, selection: Selection) -> dict[str, tuple[Any, dict[str, Any]]]:
    """The offsets and columns of each bank."""
    banks = chain._reader().read_columns(list(selection.items()), None, None, 0)
    return {
        bank: (offsets, {name: values for name, values, _ in columns})
        for bank, offsets, columns in banks
    }


def _limit_for(path: Path, share: float) -> str:
    """The pz that about this share of the events have a particle above."""
    offsets, columns = _read(oxihipo.open(path), {BANK: ["pz"]})[BANK]
    filled = offsets[:-1][np.diff(offsets) > 0]
    largest = np.sort(np.fmax.reduceat(columns["pz"], filled))
    return f"{largest[-min(max(round(share * (len(offsets) - 1)), 1), len(largest))]:.5g}"


def _cut(limit: str) -> str:
    return f"@where,REC_Particle,pz.gt.{limit}"


def _oxihipo_cut(place: Place, selection: Selection, limit: str) -> Sample:
    chain = oxihipo.open(place.source)
    wanted = {**selection, BANK: list({*selection.get(BANK, ()), "pz"})}
    with client.clock(place) as sample:
        banks = _read(chain, wanted)
        offsets, columns = banks[BANK]
        passing = np.flatnonzero(columns["pz"] > np.float32(limit))
        events = np.zeros(len(offsets) - 1, bool)
        events[np.searchsorted(offsets, passing, "right") - 1] = True
        arrays = []
        for bank, names in selection.items():
            offsets, columns = banks[bank]
            rows = np.flatnonzero(np.repeat(events, np.diff(offsets)))
            arrays += [columns[name][rows] for name in names]
    sample.values = client.digest(arrays)
    return sample


@row
def skim(session: Session) -> None:
    """The analysis under a cut that one event in twenty passes."""
    path, selection = session.first, session.analysis
    limit = in_new_process(_limit_for, path, 1 / 20)
    only = client.spell_selection(selection).replace("::", "_").replace("+", ",")
    read = partial(
        client.read_columns, selection=selection, directories=[f"{_cut(limit)}/@only,{only}"]
    )
    peer, hipofs = session.compare(
        f"The analysis under `{_cut(limit)}` and `@only`, with `{SMALL_MEMORY}` and `nocache`",
        Oxihipo(
            "oxihipo and numpy", path, job=partial(_oxihipo_cut, selection=selection, limit=limit)
        ),
        Hipofs("hipofs", path, job=read, options=(SMALL_MEMORY, "nocache")),
    )
    session.readings(hipofs, 1)
    session.time_over("oxihipo's and the cut in numpy", hipofs, peer, 0.7)
    session.peak_memory(hipofs)


def _cut_again(place: Place, selection: Selection, limits: tuple[str, str]) -> Sample:
    client.read_columns(place, selection, [_cut(limits[0])])
    return client.read_columns(place, selection, [_cut(limits[1])])


@row
def skim_again(session: Session) -> None:
    """A wider cut on the column that an earlier one has kept."""
    path, selection = session.first, {BANK: ["pz"]}
    limits = in_new_process(_limit_for, path, 1 / 20), in_new_process(_limit_for, path, 1 / 10)
    peer, hipofs = session.compare(
        "Another cut on a column that is kept",
        Oxihipo(
            "oxihipo and numpy",
            path,
            job=partial(_oxihipo_cut, selection=selection, limit=limits[1]),
        ),
        Hipofs("hipofs", path, job=partial(_cut_again, selection=selection, limits=limits)),
    )
    records = len(data_records(path))
    again = hipofs.most("records_read").map(lambda read: read - records)
    session.figure("Records read after the first cut's pass", again, target=0)
    session.time_over("oxihipo's and the cut in numpy", hipofs, peer)


def _dump(place: Place) -> Sample:
    with client.clock(place) as sample:
        text = Path(place.source, f"@{EVENT}/dump.txt").read_text()
    if not text:
        raise AssertionError(f"the dump of event {EVENT} is empty")
    return sample


@row
def one_event(session: Session) -> None:
    """dump.txt of one event, on a fresh mount."""
    (hipofs,) = session.compare(f"`@{EVENT}/dump.txt`", Hipofs("hipofs", session.first, job=_dump))
    session.figure("Records read", hipofs.most("records_read"), target=1)
    session.figure("Time", hipofs.seconds.map(lambda seconds: 1000 * seconds), " ms")
