"""Joined columns by parts, against the same arrays from oxihipo's."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np
import oxihipo

from bench import loops
from bench.client import BANK, Place, Sample
from bench.rows import row
from bench.session import Session
from bench.trials import SMALL_MEMORY, Hipofs, Oxihipo

# Each join's bank, its cuts, and the columns that are read of it.
JOINS: Mapping[str, tuple[str, Mapping[str, int], Sequence[str]]] = {
    "pcal": ("REC::Calorimeter", {"detector": 7, "layer": 1}, ["energy", "lv", "lw"]),
    "ecin": ("REC::Calorimeter", {"detector": 7, "layer": 4}, ["energy"]),
    "ecout": ("REC::Calorimeter", {"detector": 7, "layer": 7}, ["energy"]),
    "htcc": ("REC::Cherenkov", {"detector": 15}, ["nphe"]),
    "dc1": ("REC::Traj", {"detector": 6, "layer": 6}, ["x", "y"]),
    "track": ("REC::Track", {}, ["sector"]),
    "event": ("REC::Event", {}, ["helicity"]),
}
COLUMNS = ["pid", "p", "theta", *(f"{j}_{c}" for j, (*_, names) in JOINS.items() for c in names)]
CUT = "@where,REC_Particle,htcc_nphe.gt.2,pcal_lv.gt.14"

Bank = tuple[Any, dict[str, Any]]
# For each particle, the row of the whole bank that it gets, or -1.
Matcher = Callable[[Any, Bank, Any], Any]


def _match_in_numpy(first: Any, bank: Bank, passes: Any) -> Any:
    offsets, columns = bank
    rows = np.flatnonzero(passes)
    event = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))[rows]
    pindex = columns["pindex"][rows]
    is_valid = (pindex >= 0) & (pindex < np.diff(first)[event])
    matches = np.full(first[-1], -1)
    matches[(first[event] + pindex)[is_valid][::-1]] = rows[is_valid][::-1]  # so the first wins
    return matches


def _match_in_awkward(first: Any, bank: Bank, passes: Any) -> Any:
    offsets, columns = bank
    flat = {"row": np.arange(offsets[-1]), "pindex": columns["pindex"], "passes": passes}
    rows = ak.unflatten(ak.zip(flat), np.diff(offsets))
    particles = ak.local_index(ak.unflatten(np.zeros(first[-1], bool), np.diff(first)))
    own, candidates = ak.unzip(ak.cartesian([particles, rows[rows.passes]], nested=True))
    matches = ak.firsts(candidates.row[candidates.pindex == own], axis=2)
    return ak.to_numpy(ak.flatten(ak.fill_none(matches, -1)))


def _join(chain: Any, start: int, stop: int, match: Matcher) -> dict[str, Any]:
    wanted = {BANK: {"pid", "px", "py", "pz"}}
    for name, (bank, cuts, columns) in JOINS.items():
        wanted.setdefault(bank, set() if name == "event" else {"pindex"}).update(cuts, columns)
    selection = [(bank, sorted(columns)) for bank, columns in wanted.items()]
    banks = {
        bank: (offsets, {name: values for name, values, _ in columns})
        for bank, offsets, columns in chain._reader().read_columns(selection, start, stop, 0)
    }
    first, particles = banks[BANK]
    px, py, pz = (particles[name].astype(float) for name in ("px", "py", "pz"))
    across = px * px + py * py
    arrays = {
        "pid": particles["pid"],
        "p": np.sqrt(across + pz * pz).astype("f4"),
        "theta": np.arctan2(np.sqrt(across), pz).astype("f4"),
    }
    for name, (bank, cuts, names) in JOINS.items():
        offsets, values = banks[bank]
        passes = np.ones(offsets[-1], bool)
        for column, value in cuts.items():
            passes &= values[column] == value
        if name == "event":
            rows = np.repeat(np.where(np.diff(offsets) > 0, offsets[:-1], -1), np.diff(first))
        else:
            rows = match(first, banks[bank], passes)
        for column in names:
            zero = np.zeros(1, values[column].dtype)
            arrays[f"{name}_{column}"] = np.concatenate([values[column], zero])[rows]
    return arrays | {"_offsets": first}


def _pids_under_cut(arrays: Mapping[str, Any]) -> list[Any]:
    first = arrays["_offsets"]
    passing = np.flatnonzero((arrays["htcc_nphe"] > 2) & (arrays["pcal_lv"] > 14))
    events = np.zeros(len(first) - 1, bool)
    events[np.searchsorted(first, passing, "right") - 1] = True
    return [arrays["pid"][np.repeat(events, np.diff(first))]]


def _all_columns(arrays: Mapping[str, Any]) -> list[Any]:
    return [arrays[name] for name in COLUMNS]


def _by_ranges(place: Place, match: Matcher, choose: Callable[[Any], list[Any]]) -> Sample:
    chain, ranges = oxihipo.open(place.source), list(loops.part_ranges([Path(place.source)]))
    sums = (loops.checksum(choose(_join(chain, *each, match))) for each in ranges)
    return loops.time_checksums(place, sums)


@row
def joined(session: Session) -> None:
    """Thirteen joined columns by parts, against oxihipo with numpy and with Awkward."""
    peers = {"numpy": (_match_in_numpy, None), "Awkward": (_match_in_awkward, 1)}
    job = partial(loops.over_parts, selection={BANK: COLUMNS}, directory="@joined")
    *others, hipofs = session.compare(
        f"Thirteen joined columns by parts, with `{','.join(SMALL_MEMORY)}`",
        *(
            Oxihipo(
                f"oxihipo and {name}",
                session.first,
                most_runs=runs,
                job=partial(_by_ranges, match=match, choose=_all_columns),
            )
            for name, (match, runs) in peers.items()
        ),
        Hipofs("hipofs", session.first, job=job, options=SMALL_MEMORY),
    )
    faster = min(others, key=lambda result: result.seconds.value)
    session.readings(hipofs, 1.1)
    session.time_over(f"that of {faster.trial.label}", hipofs, faster, 0.35)
    session.peak_memory(hipofs)


@row
def joined_where(session: Session) -> None:
    """A cut on two joined columns, by parts."""
    peer = partial(_by_ranges, match=_match_in_numpy, choose=_pids_under_cut)
    job = partial(loops.over_parts, selection={BANK: ["pid"]}, directory=f"@joined/{CUT}")
    _, hipofs = session.compare(
        f"`{CUT}` by parts, with `{','.join(SMALL_MEMORY)}`",
        Oxihipo("oxihipo and numpy", session.first, most_runs=1, job=peer),
        Hipofs("hipofs", session.first, job=job, options=SMALL_MEMORY),
    )
    session.readings(hipofs, 1.1)
