"""Jobs that run in the Python of ROOT's installation. rows/root.py starts them.

Each does its work on a few events first, so that ROOT has started and compiled before the clock.
"""

import dataclasses
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import oxihipo
import ROOT
from awkward._connect.rdataframe import to_rdataframe

from bench.client import Place, Sample, Selection, clock

# It touches every value, and its result does not depend on the order of events or on a widening.
LOOP = """
#pragma cling optimize(3)
template <typename T> ULong64_t weigh(const ROOT::RVec<T> &values) {
    ULong64_t sum = 0, place = 0;
    for (T value : values) {
        ULong64_t bits = 0;
        if constexpr (std::is_integral_v<T>)
            bits = value;
        else
            std::memcpy(&bits, &value, sizeof value);
        sum += bits * ++place;
    }
    return sum;
}
template <typename T> ULong64_t weigh(const T &scalar) { return weigh(ROOT::RVec<T>{scalar}); }
template <typename... Columns>
ULong64_t loop(ROOT::RDF::RNode frame, const std::vector<std::string> &names) {
    struct alignas(64) Sum { ULong64_t value = 0; };
    std::vector<Sum> sums(frame.GetNSlots());
    frame.ForeachSlot([&](unsigned slot, const Columns &...columns) {
        ULong64_t event = 0;
        ((event = event * 31 + weigh(columns)), ...);
        sums[slot].value += event ^ event >> 29;
    }, names);
    ULong64_t total = 0;
    for (auto &sum : sums)
        total += sum.value;
    return total;
}
"""


def _time_loop(place: Place, selection: Selection, small: Any, whole: Callable[[], Any]) -> Sample:
    names = [f"{bank.replace('::', '_')}_{c}" for bank, each in selection.items() for c in each]
    ROOT.gInterpreter.Declare(LOOP)
    loop = ROOT.loop[",".join(str(small.GetColumnType(name)) for name in names)]
    loop(ROOT.RDF.AsRNode(small), names)
    with clock(place) as sample:
        frame = whole()
        sample.values = str(loop(ROOT.RDF.AsRNode(frame), names))
    return sample


def loop_over_tree(place: Place, selection: Selection, small: str) -> Sample:
    frame = ROOT.RDataFrame("events", small)
    return _time_loop(place, selection, frame, lambda: ROOT.RDataFrame("events", place.source))


def loop_over_stream(place: Place, selection: Selection, small: str) -> Sample:
    """The first result is a Draw of a few events, from another opening of the file."""
    bank, names = next(iter(selection.items()))

    def draw(path: Path | str) -> None:
        file = ROOT.TFile.Open(path)
        if file.Get("events").Draw(f"{bank.replace('::', '_')}_{names[0]}", "", "goff", 1000) < 1:
            raise AssertionError("Draw has found nothing")

    draw(small)
    with clock(place) as first:
        draw(place.source)
    sample = loop_over_tree(place, selection, small)
    sample.first_seconds = first.seconds
    return sample


def _time_tree(place: Place, small: str, work: Callable[[Any], int]) -> Sample:
    """On one thread, and once the rows are counted."""

    def open_and_work(path: Path | str) -> str:
        file = ROOT.TFile.Open(path)
        return str(work(file.Get("events")))

    ROOT.DisableImplicitMT()
    open_and_work(small)
    Path(place.source).stat()
    with clock(place) as sample:
        sample.values = open_and_work(place.source)
    return sample


def draw(place: Place, selection: Selection, small: str) -> Sample:
    def count(tree: Any) -> int:
        return int(tree.Draw("REC_Particle_pz >> pz", "REC_Particle_pid == 11", "goff"))

    return _time_tree(place, small, count)


def get_entries(place: Place, selection: Selection, small: str) -> Sample:
    """Every branch of the first events, as a macro of MakeClass reads them."""
    ROOT.gInterpreter.Declare("""int get_entries(TTree *tree) {
        int count = 0;
        while (count < 100000 && tree->GetEntry(count) > 0)
            count++;
        return count;
    }""")
    return _time_tree(place, small, ROOT.get_entries)


def _let_awkward_use_threads() -> None:
    """Its data source hides the number of slots from ROOT 6.40, whose threads then spin forever."""
    if ROOT.TClass.GetClass("ROOT::RDF::RDataSource").GetDataMember("fNSlots"):
        declare = to_rdataframe.compile
        to_rdataframe.compile = lambda code: declare(code.replace("unsigned int fNSlots{0U};", ""))


def loop_over_oxihipo(place: Place, selection: Selection, small: str) -> Sample:
    _let_awkward_use_threads()
    chain = oxihipo.open(place.source)
    globs = [f"{bank}/{name}" for bank, names in selection.items() for name in names]
    frame = chain.rdataframe(filter_name=globs, entry_stop=100)
    return _time_loop(place, selection, frame, lambda: chain.rdataframe(filter_name=globs))


def open_tree(place: Place, selection: Selection, small: str) -> Sample:
    def entries(path: Path | str) -> str:
        file = ROOT.TFile.Open(path)
        return str(file.Get("events").GetEntries())

    entries(small)
    with clock(place) as sample:
        sample.values = entries(place.source)
    return sample


def main() -> None:
    job, source, daemon, selection, small = json.loads(sys.argv[1])
    ROOT.EnableImplicitMT()
    sample = globals()[job](Place(source, Path.cwd(), daemon), selection, small)
    print(json.dumps(dataclasses.asdict(sample)))


if __name__ == "__main__":
    main()
