"""What a mount should show for files from `writer`, worked out the plain way.

    model = Model.of(file)                # or Model.of(first, second) for a chain
    model.column("REC::Particle", "px")   # also "_offsets", "_entry", "_row", and bank "_events"
    model.tagged(1).range(10, 20)         # selections
    model.only({"REC::Particle": ["px"]}) # None for all columns of a bank
    assert_tree_matches(mount.path, model)

Compare arrays with `.tobytes()`, since random floats include NaN.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from pathlib import Path

import numpy as np

from support.content import DTYPES, Array, Bank, Composite, Event, File, Schema, Text, raw

KEYS = ("_offsets", "_entry", "_row")


@dataclass(frozen=True)
class Run:
    """Events of one record, which follow each other `repeat` times."""

    events: Sequence[Event]
    tag: int
    file: int
    repeat: int


class Model:
    """The events of a file, a chain or a selection."""

    def __init__(
        self,
        files: Sequence[File],
        runs: Sequence[Run],
        narrowed: list[Schema] | None = None,
    ) -> None:
        self.files = files
        self.runs = runs
        self._narrowed = narrowed
        self._banks: dict[bytes, list[list[Bank | None]]] = {}

    @classmethod
    def of(cls, *files: File) -> "Model":
        runs = [
            Run(record.events, record.tag, index, record.repeat)
            for index, file in enumerate(files)
            for record in file.records
        ]
        return cls(files, runs)

    @property
    def events(self) -> int:
        return sum(len(run.events) * run.repeat for run in self.runs)

    @cached_property
    def schemas(self) -> list[Schema]:
        """The banks by name, each with the columns on which all files that have it agree."""
        if self._narrowed is not None:
            return self._narrowed
        by_name: dict[bytes, list[Schema]] = {}
        for file in self.files:
            for schema in file.schemas:
                by_name.setdefault(raw(schema.name), []).append(schema)
        merged = []
        for first, *others in by_name.values():
            kinds = [{(raw(c.name), c.type, c.length) for c in o.columns} for o in others]
            columns = [
                c for c in first.columns if all((raw(c.name), c.type, c.length) in k for k in kinds)
            ]
            merged.append(Schema(first.name, first.group, first.item, tuple(columns)))
        return merged

    @property
    def event_schemas(self) -> list[Schema]:
        """The banks of the events files."""
        return self.schemas

    def only(self, chosen: Mapping[Text, Sequence[Text] | None]) -> "Model":
        schemas = []
        for schema in self.schemas:
            if schema.name in chosen:
                names = chosen[schema.name]
                columns = tuple(c for c in schema.columns if names is None or c.name in names)
                schemas.append(replace(schema, columns=columns))
        return Model(self.files, self.runs, schemas)

    def filled(self) -> "Model":
        schemas = [schema for schema in self.schemas if self.rows(schema.name)]
        return Model(self.files, self.runs, schemas)

    def tagged(self, tag: int) -> "Model":
        return self._with_runs([run for run in self.runs if run.tag == tag])

    def range(self, first: int, end: int) -> "Model":
        runs, start = [], 0
        for run in self.runs:
            for _ in range(run.repeat):
                events = run.events[max(first - start, 0) : max(end - start, 0)]
                if events:
                    runs.append(Run(events, run.tag, run.file, 1))
                start += len(run.events)
        return self._with_runs(runs)

    def counts(self, bank: Text) -> Array:
        """The rows in each event."""
        if bank == "_events":
            return np.ones(self.events, "<i8")
        rows = [[each.rows if each else 0 for each in run] for run in self._banks_named(bank)]
        return self._joined([np.array(each, "<i8") for each in rows], np.zeros(0, "<i8"))

    def rows(self, bank: Text) -> int:
        return int(self.counts(bank).sum())

    def offsets(self, bank: Text) -> Array:
        return np.concatenate([[0], np.cumsum(self.counts(bank))]).astype("<i8")

    def column(self, bank: Text, name: Text) -> Array:
        """Of shape (rows,), or (rows, length) for an array column."""
        if bank == "_events":
            return self._key(bank, name) if name in KEYS else self._events_column(name)
        (schema,) = (each for each in self.schemas if raw(each.name) == raw(bank))
        column = next((each for each in schema.columns if raw(each.name) == raw(name)), None)
        if column is None:
            return self._key(bank, name)
        empty = np.zeros(column.shape(0), column.dtype)
        parts = []
        for run in self._banks_named(bank):
            arrays = [empty]
            for own, banks in groupby(filter(None, run), lambda each: each.schema):
                index = [raw(each.name) for each in own.columns].index(raw(name))
                arrays += [each.columns[index] for each in banks]
            parts.append(np.concatenate(arrays))
        return self._joined(parts, empty)

    def composite(self, group: int, item: int) -> dict[str, Array]:
        """The columns c0, c1, ... and _offsets of a composite that occurs in these events."""
        found = [
            _first_composite(event, group, item)
            for run in self.runs
            for event in list(run.events) * run.repeat
        ]
        rows = [row for each in found if each for row in each.rows]
        columns = {
            f"c{i}": np.array([row[i] for row in rows], DTYPES[letter])
            for i, letter in enumerate(next(filter(None, found)).types)
        }
        counts = [len(each.rows) if each else 0 for each in found]
        return {**columns, "_offsets": np.cumsum([0, *counts]).astype("<i8")}

    def all_columns(self) -> Iterator[tuple[str, Array]]:
        """The path and values of every raw file, for banks and columns with ordinary names."""
        for name in ("tag", "record_tag", "file", *KEYS):
            yield f"_events/{name}", self.column("_events", name)
        for schema in self.schemas:
            directory = os.fsdecode(schema.name).replace("::", "_")
            for label in (*(column.name for column in schema.columns), *KEYS):
                yield f"{directory}/{os.fsdecode(label)}", self.column(schema.name, label)

    def _with_runs(self, runs: Sequence[Run]) -> "Model":
        return Model(self.files, runs, self._narrowed)

    def _banks_named(self, name: Text) -> list[list[Bank | None]]:
        key = raw(name)
        if key not in self._banks:
            self._banks[key] = []
            for run in self.runs:
                own = next((s for s in self.files[run.file].schemas if raw(s.name) == key), None)
                self._banks[key].append([_first_bank(event, own) for event in run.events])
        return self._banks[key]

    def _joined(self, parts: list[Array], empty: Array) -> Array:
        pairs = zip(parts, self.runs, strict=True)
        return np.concatenate([empty, *(part for part, run in pairs for _ in range(run.repeat))])

    def _key(self, bank: Text, name: Text) -> Array:
        offsets = self.offsets(bank)
        if name == "_offsets":
            return offsets
        entry = np.repeat(np.arange(self.events, dtype="<i8"), np.diff(offsets))
        if name == "_entry":
            return entry
        if name == "_row":
            return np.asarray(np.arange(len(entry)) - offsets[entry], "<i4")
        raise KeyError(name)

    def _events_column(self, name: Text) -> Array:
        dtype = {"tag": "<u4", "record_tag": "<i8", "file": "<i4"}[os.fsdecode(name)]
        parts = [
            np.array([event.tag for event in run.events], dtype)
            if name == "tag"
            else np.full(len(run.events), run.file if name == "file" else run.tag, dtype)
            for run in self.runs
        ]
        return self._joined(parts, np.zeros(0, dtype))


def _first_bank(event: Event, schema: Schema | None) -> Bank | None:
    if schema is None:
        return None
    key = (schema.group, schema.item)
    banks = (node for node in event.nodes if isinstance(node, Bank))
    return next((b for b in banks if (b.schema.group, b.schema.item) == key), None)


def _first_composite(event: Event, group: int, item: int) -> Composite | None:
    composites = (node for node in event.nodes if isinstance(node, Composite))
    return next((c for c in composites if (c.group, c.item) == (group, item)), None)


def assert_same(got: bytes | Array, expected: bytes | Array, what: object = "the data") -> None:
    """Compares bytes, and names the first difference instead of printing megabytes."""
    ours, theirs = (each if isinstance(each, bytes) else each.tobytes() for each in (got, expected))
    if ours != theirs:
        common = min(len(ours), len(theirs))
        differ = np.frombuffer(ours, "u1", common) != np.frombuffer(theirs, "u1", common)
        at = int(differ.argmax()) if differ.any() else common
        raise AssertionError(
            f"{what}: {len(ours)} bytes where {len(theirs)} are expected; from byte {at} "
            f"{ours[at : at + 16].hex()} instead of {theirs[at : at + 16].hex()}"
        )


def assert_tree_matches(directory: Path, model: Model) -> None:
    """Checks the size and bytes of every raw column in a file's, chain's or selection's tree."""
    for name, values in model.all_columns():
        path = directory / name
        size = path.stat().st_size
        assert size == values.nbytes, f"{path} has size {size} instead of {values.nbytes}"
        assert_same(path.read_bytes(), values, path)
