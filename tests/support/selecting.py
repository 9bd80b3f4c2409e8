"""Which events @where, @skim and @pick should select, worked out row by row.

chosen = Selected.of(file).where("REC::Particle", ["pid.eq.11"]).range(0, 5)
chosen.assert_matches(mount / "@where,REC_Particle,pid.eq.11/@0-5")
"""

import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from support.content import Array, File
from support.model import Model, Run, assert_same, assert_tree_matches

SCALER_BANKS = ["RUN::scaler", "RAW::scaler", "RAW::epics", "HEL::flip", "HEL::scaler"]


def meets(values: Array, comparison: str, operand: str) -> Array:
    if comparison == "in":
        return np.asarray(np.any([meets(values, "eq", each) for each in operand.split("+")], 0))
    if comparison == "has":
        return np.array([each >> int(operand) & 1 for each in values.tolist()], bool)
    compare: Callable[[Any, Any], Any] = getattr(operator, comparison)
    if values.dtype.kind == "f":
        with np.errstate(all="ignore"):
            return np.asarray(compare(values, values.dtype.type(float(operand))))
    number = Fraction(operand)
    return np.array([compare(each, number) for each in values.tolist()], bool)


@dataclass(frozen=True)
class Selected:
    """A model, and for each of its events the number in its own file."""

    model: Model
    origins: Array

    @classmethod
    def of(cls, *files: File) -> "Selected":
        numbers = [np.arange(Model.of(file).events, dtype="<i8") for file in files]
        return cls(Model.of(*files), np.concatenate(numbers))

    def masked(self, mask: Array) -> "Selected":
        runs, start = [], 0
        for run in self.model.runs:
            for _ in range(run.repeat):
                flags = mask[start : start + len(run.events)]
                start += len(run.events)
                if flags.any():
                    events = [run.events[i] for i in np.flatnonzero(flags).tolist()]
                    runs.append(Run(events, run.tag, run.file, 1))
        return Selected(self.model._with_runs(runs), self.origins[mask])

    def where(self, bank: str, terms: Sequence[str] = (), skim: bool = False) -> "Selected":
        model = self.model
        tests = [term.split(".", 2) for term in terms]
        rows = np.ones(model.rows(bank), bool)
        for column, comparison, operand in tests:
            if column != "_count":
                rows &= meets(model.column(bank, column), comparison, operand)
        counts = np.bincount(model.column(bank, "_entry")[rows], minlength=model.events)
        mask = np.ones(model.events, bool)
        for _, comparison, operand in [t for t in tests if t[0] == "_count"] or [["", "ge", "1"]]:
            mask &= meets(counts, comparison, operand)
        if skim:
            mask |= model.column("_events", "record_tag") != 0
            for name in SCALER_BANKS:
                mask |= model.counts(name) > 0
        return self.masked(mask)

    def pick(self, numbers: Iterable[int]) -> "Selected":
        return self.masked(np.isin(np.arange(self.model.events), list(numbers)))

    def range(self, first: int, end: int) -> "Selected":
        return self.pick(range(first, end))

    def tagged(self, tag: int) -> "Selected":
        return self.masked(self.model.column("_events", "record_tag") == tag)

    def assert_matches(self, directory: Path) -> None:
        assert_tree_matches(directory, self.model)
        assert_same((directory / "_origin/entry").read_bytes(), self.origins, directory)
