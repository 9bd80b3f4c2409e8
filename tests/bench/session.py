"""One run of the benchmark: it interleaves trials, checks their values, and gathers figures."""

import math
import operator
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from bench import pagecache, references
from bench.client import PX, Sample, Selection
from bench.files import Derived, total_size
from bench.measure import Measure
from bench.trials import Hipofs, Trial

MIB = 1 << 20
# What the daemon may take beyond memory=.
ALLOWANCE_MIB = 32
RELATIONS = {"≤": operator.le, "≥": operator.ge, "<": operator.lt, "=": operator.eq}


@dataclass
class Result:
    work: str
    trial: Trial
    samples: list[Sample] = field(default_factory=list)
    # The same trial with the build of --against.
    other_build: "Result | None" = None

    def median(self, of: Callable[[Sample], float]) -> Measure:
        return Measure.median(map(of, self.samples))

    def most(self, counter: str) -> Measure:
        return Measure.highest(sample.counters[counter] for sample in self.samples)

    @property
    def seconds(self) -> Measure:
        return self.median(lambda sample: sample.seconds)

    @property
    def daemon_memory(self) -> Measure:
        return Measure.highest(sample.daemon_memory for sample in self.samples)


@dataclass(frozen=True)
class Figure:
    """One without a target is only shown."""

    work: str
    what: str
    measure: Measure
    unit: str
    relation: str
    target: float | None
    # The times behind a ratio.
    seconds: tuple[float, float] | None = None

    @property
    def met(self) -> bool:
        return self.target is None or RELATIONS[self.relation](self.measure.value, self.target)


@dataclass
class Session:
    sources: Sequence[Path]
    derived: Derived
    work: Path
    runs: int
    # For every mount.
    options: Sequence[str]
    # Another hipofs, which runs beside each trial of ours.
    against: Path | None
    # Whether the largest inputs come from the disk even if the page cache could hold them.
    cold: bool
    # The columns of the analysis.
    analysis: Selection
    # A command that executes each daemon.
    prefix: Sequence[str] = ()
    results: list[Result] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)

    @property
    def first(self) -> Path:
        return self.sources[0]

    @property
    def few_runs(self) -> int:
        """For a trial that is slow."""
        return math.ceil(self.runs / 3)

    def reference(self, *files: Path, selection: Selection = PX) -> str:
        """What a trial expects in a row that does not time oxihipo."""
        return references.column_digest(self.work, files, selection)

    def compare(self, work: str, *trials: Trial) -> list[Result]:
        """Runs the trials in turn, again and again. Figures that follow belong to this work."""
        ours = [Result(work, self._with_options(trial)) for trial in trials]
        for result in ours:
            if self.against and isinstance(result.trial, Hipofs):
                result.other_build = Result(work, replace(result.trial, binary=self.against))
        theirs = [result.other_build for result in ours if result.other_build]
        with self._directory() as our_home, self._directory() as their_home:
            for run in range(self.runs):
                print(f"{work}: run {run + 1} of {self.runs}", file=sys.stderr)
                self._run_round(run, ours, Path(our_home))
                self._run_round(run, theirs, Path(their_home))
        _check_values(ours + theirs)
        self.results += ours
        return ours

    def figure(
        self,
        what: str,
        measure: Measure,
        unit: str = "",
        relation: str = "≤",
        target: float | None = None,
    ) -> None:
        self.figures.append(Figure(self.results[-1].work, what, measure, unit, relation, target))

    def time_over(self, what: str, ours: Result, peer: Result, most: float | None = None) -> None:
        self._ratio(f"Time over {what}", ours, peer, "≤", most)

    def speed_over(self, what: str, ours: Result, peer: Result, least: float) -> None:
        self._ratio(f"Speed over {what}", peer, ours, "≥", least)

    def readings(self, result: Result, most: float | None = None, what: str = "Readings") -> None:
        """To a hundredth, since opening a file reads its head and trailer."""
        readings = result.most("bytes_read") / total_size(result.trial.files)
        self.figure(what, readings.map(lambda value: round(value, 2)), target=most)

    def scaling(self, work: str, one: Hipofs, value: int) -> None:
        """Compares a trial on one file, which gives this sum, with one on a hundred links to it."""
        links = self.derived.links()
        one = replace(one, label="hipofs, one file", expected=str(value))
        total = str(value * len(links) % (1 << 64))
        small, large = self.compare(
            f"{work} over {total_size(links) / 1e9:.0f} GB of hard links",
            one,
            replace(one, label="hipofs", source=links[0].parent, expected=total, most_runs=1),
        )
        self.readings(large, 1.1)
        per_byte = large.seconds / len(links) / small.seconds
        self.figure("Time per byte over that of one file", per_byte, target=1.1)
        late, early = (each.median(lambda sample: sample.first_seconds) for each in (large, small))
        self.figure("The first result comes later by", late + early * -1, " s", target=2)
        self.peak_memory(large)

    def peak_memory(self, result: Result, what: str = "Peak memory") -> None:
        limit = result.most("memory_limit").value / MIB + ALLOWANCE_MIB
        self.figure(what, result.daemon_memory / MIB, " MiB", "<", limit)

    def _ratio(
        self, what: str, above: Result, below: Result, relation: str, target: float | None
    ) -> None:
        ratio, seconds = above.seconds / below.seconds, (above.seconds.value, below.seconds.value)
        self.figures.append(Figure(above.work, what, ratio, "", relation, target, seconds))

    def _with_options(self, trial: Trial) -> Trial:
        if isinstance(trial, Hipofs):
            return replace(
                trial, options=(*self.options, *trial.options), prefix=(*self.prefix, *trial.prefix)
            )
        return trial

    def _directory(self) -> "tempfile.TemporaryDirectory[str]":
        return tempfile.TemporaryDirectory(prefix="run-", dir=self.work)

    def _run_round(self, run: int, results: Sequence[Result], home: Path) -> None:
        for result in results:
            trial = result.trial
            if run < (trial.most_runs or self.runs):
                pagecache.drop(trial.drop)
                pagecache.fill([path for path in trial.files if path not in trial.drop])
                with self._directory() as scratch:
                    result.samples.append(trial.run(Path(scratch), home))


def _check_values(results: Sequence[Result]) -> None:
    read = [(r.trial, sample.values) for r in results for sample in r.samples if sample.values]
    peers = [values for trial, values in read if not (isinstance(trial, Hipofs) or trial.expected)]
    for trial, values in read:
        if not (expected := trial.expected or next(iter(peers), None)):
            raise AssertionError(f"nothing checks the values of {trial.label}")
        if values != expected:
            build = f" ({trial.binary})" if isinstance(trial, Hipofs) and trial.binary else ""
            raise AssertionError(f"{trial.label}{build} and its peer read different values")
