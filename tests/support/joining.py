"""What @join and @joined should add, worked out particle by particle.

files = joined([first, second], USUAL)   # the same files, as if they stored the joined columns
Selected.of(*files).assert_matches(mount / "@all/@joined")
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from support.content import Array, Bank, Column, Event, File, Schema
from support.model import Model
from support.selecting import meets

PARTICLE = "REC::Particle"


@dataclass(frozen=True)
class Join:
    name: str
    bank: str
    terms: Sequence[str] = ()

    def __str__(self) -> str:
        return ",".join(["@join", self.name, self.bank.replace("::", "_"), *self.terms])


def _layers(bank: str, detector: int, **layers: int) -> list[Join]:
    terms = f"detector.eq.{detector}"
    return [Join(name, bank, [terms, f"layer.eq.{layer}"]) for name, layer in layers.items()]


def _detectors(bank: str, **detectors: int) -> list[Join]:
    return [Join(name, bank, [f"detector.eq.{number}"]) for name, number in detectors.items()]


# None stands for p, theta and phi.
USUAL = [
    None,
    *_layers("REC::Calorimeter", 7, pcal=1, ecin=4, ecout=7),
    *_layers("REC::Scintillator", 12, ftof1a=1, ftof1b=2, ftof2=3),
    *_detectors("REC::Scintillator", ctof=4),
    *_layers("REC::Scintillator", 3, cnd1=1, cnd2=2, cnd3=3),
    *_detectors("REC::Cherenkov", htcc=15, ltcc=16),
    *_detectors("REC::ForwardTagger", ftcal=10, fthodo=11),
    Join("track", "REC::Track"),
    *_layers("REC::Traj", 6, dc1=6, dc2=18, dc3=36),
    Join("match", "MC::RecMatch"),
    Join("event", "REC::Event"),
    Join("config", "RUN::config"),
]


def _momentum(model: Model) -> dict[Column, Array]:
    vectors = list(zip(*(model.column(PARTICLE, f"p{a}").tolist() for a in "xyz"), strict=True))
    values = {
        "p": [math.sqrt(x * x + y * y + z * z) for x, y, z in vectors],
        "theta": [math.atan2(math.sqrt(x * x + y * y), z) for x, y, z in vectors],
        "phi": [math.atan2(y, x) for x, y, _ in vectors],
    }
    with np.errstate(over="ignore"):
        return {Column(name, "F"): np.array(each, "<f4") for name, each in values.items()}


def _columns(model: Model, join: Join) -> dict[Column, Array]:
    schema = next((each for each in model.schemas if each.name == join.bank), None)
    if schema is None:
        return {}
    passes = np.ones(model.rows(join.bank), bool)
    for column, comparison, operand in (term.split(".", 2) for term in join.terms):
        passes &= meets(model.column(join.bank, column), comparison, operand)
    own = [column for column in schema.columns if column.name != "pindex"]
    pindex = model.column(join.bank, "pindex").tolist() if len(own) < len(schema.columns) else None

    offsets, found, numbers = model.offsets(join.bank).tolist(), [], []
    for event, particles in enumerate(model.counts(PARTICLE).tolist()):
        for particle in range(particles):
            rows = range(offsets[event], offsets[event + 1])
            fits = (r for r in rows if passes[r] and (pindex is None or pindex[r] == particle))
            found.append(next(fits, -1))
            numbers.append(max(found[-1] - rows.start, -1))

    columns: dict[Column, Array] = {}
    for each in own:
        zero = np.zeros(each.shape(1), each.dtype)
        values = np.concatenate([model.column(join.bank, each.name), zero])
        columns[replace(each, name=f"{join.name}_{each.name!s}")] = values[found]
    return {**columns, Column(f"{join.name}_row", "I"): np.array(numbers, "<i4")}


def _widen(file: File, columns: dict[Column, Array], first: int) -> File:
    """The file's particles get the values from the row `first` on."""
    old = next((schema for schema in file.schemas if schema.name == PARTICLE), None)
    if old is None:
        return file
    new = Schema(old.name, old.group, old.item, (*old.columns, *columns))

    def widen(event: Event) -> Event:
        nonlocal first
        for at, bank in enumerate(event.nodes):
            if isinstance(bank, Bank) and bank.schema == old:
                more = [values[first : first + bank.rows] for values in columns.values()]
                first += bank.rows
                wide = Bank(new, [*bank.columns, *more])
                return replace(event, nodes=[*event.nodes[:at], wide, *event.nodes[at + 1 :]])
        return event

    records = [
        replace(record, events=[widen(event) for event in record.events], repeat=1)
        for record in file.records
        for _ in range(record.repeat)
    ]
    return replace(file, schemas=[new if s is old else s for s in file.schemas], records=records)


def joined(files: Sequence[File], joins: Sequence[Join | None]) -> list[File]:
    """The files of a chain, with all these joins to REC::Particle made at once."""
    model = Model.of(*files)
    columns: dict[Column, Array] = {}
    for join in joins:
        columns |= _columns(model, join) if join else _momentum(model)
    firsts = np.cumsum([0] + [Model.of(file).rows(PARTICLE) for file in files]).tolist()
    return [_widen(file, columns, first) for file, first in zip(files, firsts, strict=False)]
