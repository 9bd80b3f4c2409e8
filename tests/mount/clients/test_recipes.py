"""Runs the code of docs/recipes.md, and compares its results with those of plain loops.

The loops work on two sets of values: those that were written, and those that oxihipo reads.
"""

import functools
import math
import re
import subprocess
import sys
from collections import Counter, defaultdict
from itertools import pairwise
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import oxihipo
import pytest
import uproot

from support import example, product, writer
from support.cluster import Cluster, user_environment
from support.model import Model
from support.root import run_macro

pytestmark = pytest.mark.once

PAGE = (product.ROOT / "docs/recipes.md").read_text()
RECIPES = {
    section.partition("\n")[0]: re.findall(r"^```\w+\n(.*?)^```", section, re.DOTALL | re.MULTILINE)
    for section in PAGE.split("\n## ")[1:]
}


def run(title, block=0):
    """Returns the variables that the code leaves."""
    variables = {}
    exec(RECIPES[title][block], variables)
    return variables


def shell(title, block):
    command = ["bash", "-euo", "pipefail", "-c", RECIPES[title][block]]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def written_column(written, bank, name):
    model = Model.of(written.file)
    return model.column(bank, name), model.offsets(bank)


def oxihipo_column(written, bank, name):
    return oxihipo.Chain(str(written.path)).numpy(bank, name)[:2]


def read_events(column, written, bank, *names):
    """A list of rows for each event, and a tuple of Python numbers for each row."""
    values, (offsets, *_) = zip(*(column(written, bank, name) for name in names), strict=True)
    rows = list(zip(*(each.tolist() for each in values), strict=True))
    return [rows[start:end] for start, end in pairwise(offsets)]


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    file = example.example_file(3000)
    return writer.write(tmp_path_factory.mktemp("recipes") / "run_5038.hipo", file)


@pytest.fixture(scope="module")
def mounted(module_mount, written):
    return module_mount(written)


@pytest.fixture(params=[written_column, oxihipo_column], ids=["written", "oxihipo"])
def events(request, written, mounted, monkeypatch):
    """events(bank, *columns), with the same file mounted on ./mnt."""
    monkeypatch.chdir(mounted.path.parent)
    return functools.partial(read_events, request.param, written)


def test_every_block_of_the_page_has_a_test():
    assert [len(blocks) for blocks in RECIPES.values()] == [2, 1, 1, 2, 1, 1, 2, 1, 1]


def inclusive_counts(events):
    """The electrons in each bin of W and Q², and how many events each cut is the first to fail."""
    counts, failed = np.zeros((45, 48)), Counter()
    for particles, light, hits in zip(
        events("REC::Particle", "pid", "status", "vz", "px", "py", "pz"),
        events("REC::Cherenkov", "pindex", "detector", "nphe"),
        events("REC::Calorimeter", "pindex", "layer", "energy", "lv", "lw"),
        strict=True,
    ):
        pid, status, vz, *momentum = particles[0] if particles else [0] * 6
        p = math.hypot(*momentum)
        q2 = 2 * 10.6 * (p - momentum[2])
        w2 = 0.938**2 + 2 * 0.938 * (10.6 - p) - q2
        cuts = {
            "pid": pid == 11,
            "status": -3999 <= status <= -2000,
            "p": p > 2,
            "vz": -8 < vz < 2,
            "light": sum(row[2] for row in light if row[:2] == (0, 15)) > 2,
            "shower": sum(row[2] for row in hits if row[0] == 0) > 0.17 * p,
            "edge": any(row[:2] == (0, 1) and min(row[3:]) > 14 for row in hits),
        }
        failed.update([name for name, passed in cuts.items() if not passed][:1])
        if all(cuts.values()) and w2 > 0 and q2 < 12:
            counts[int(math.sqrt(w2) * 10), int(q2 * 4)] += 1
    return counts, failed


def spoiled_file(seed):
    """An example in which each cut has events to reject."""
    file = example.example_file(1500, seed, events_per_record=400)
    spoils = [
        (example.PARTICLE, "pid", -211),
        (example.PARTICLE, "status", -4000),
        (example.PARTICLE, "status", 2110),
        (example.PARTICLE, "vz", 2.5),
        (example.PARTICLE, "vz", -8.5),
        (example.CHERENKOV, "nphe", 1.5),
        (example.CHERENKOV, "detector", 16),
        (example.CALORIMETER, "energy", 0),
    ]
    for event, (schema, name, value) in zip(file.records[0].events, spoils * 10, strict=False):
        for bank in (node for node in event.nodes if node.schema is schema):
            bank.columns[[column.name for column in schema.columns].index(name)][0] = value
    return file


@pytest.fixture
def inclusive(tmp_path, mount, monkeypatch):
    """What the analysis should count in the file that is mounted on ./mnt."""
    spoiled = writer.write(tmp_path / "run.hipo", spoiled_file(0))
    monkeypatch.chdir(mount(spoiled).path.parent)
    counts, failed = inclusive_counts(functools.partial(read_events, oxihipo_column, spoiled))
    assert (len(failed), counts.sum() > 1000) == (7, True)
    return counts


def test_inclusive_scattering_in_rdataframe(inclusive, cern_root):
    Path("inclusive.C").write_text(RECIPES["Inclusive scattering"][0])
    Path("job.C").write_text(
        '#include "inclusive.C"\nvoid job() { inclusive()->SaveAs("counts.root"); }\n'
    )
    run_macro(cern_root, "job.C", Path.cwd())
    assert np.array_equal(uproot.open("counts.root")["counts"].values(), inclusive)
    assert Path("inclusive.pdf").read_bytes().startswith(b"%PDF")


def test_inclusive_scattering_in_awkward(inclusive):
    plt.switch_backend("agg")
    result = run("Inclusive scattering", 1)
    plt.close(result["figure"])
    assert np.array_equal(result["counts"], inclusive)
    assert plt.imread("inclusive.png").std() > 0


def test_a_whole_run_in_bounded_memory(tmp_path, mount, monkeypatch):
    files = [writer.write(tmp_path / f"run_5038/{n}.hipo", spoiled_file(n)) for n in range(2)]
    monkeypatch.chdir(mount(tmp_path / "run_5038").path.parent)
    functions = RECIPES["Inclusive scattering"][1].partition("\ncounts = ")[0]
    (loop,) = RECIPES["A whole run in bounded memory"]
    assert "STEP = 500_000" in loop
    variables = {}
    exec(functions + loop.replace("500_000", "700"), variables)
    parts = [inclusive_counts(functools.partial(read_events, written_column, f))[0] for f in files]
    assert np.array_equal(variables["counts"], sum(parts))


def test_momentum_histogram(events, mounted):
    plt.switch_backend("agg")
    result = run("A momentum histogram")
    plt.close(result["figure"])
    rows = [row for event in events("REC::Particle", "pid", "px", "py", "pz") for row in event]
    assert len(result["counts"]) == 3
    for code, counts in result["counts"].items():
        bins = Counter(int(math.hypot(*p) * 10) for pid, *p in rows if pid == code)
        assert counts.sum() > 1000
        assert counts.tolist() == [bins[i] for i in range(100)]
    assert plt.imread(mounted.path.parent / "momentum.png").std() > 0


def test_jagged_arrays(events):
    result = run("Jagged arrays with Awkward")
    expected = events("REC::Particle", "pid", "px", "py", "pz")
    got = [[tuple(row.values()) for row in event] for event in result["particles"].to_list()]
    assert got == expected
    assert result["photons"].to_list() == [sum(r[0] == 22 for r in event) for event in expected]


def test_sampling_fraction_in_numpy_and_in_duckdb(events):
    expected = []
    particles = events("REC::Particle", "pid", "status", "px", "py", "pz")
    for rows, hits in zip(particles, events("REC::Calorimeter", "pindex", "energy"), strict=True):
        for row, (pid, status, *p) in enumerate(rows):
            deposit = sum(energy for pindex, energy in hits if pindex == row)
            if pid == 11 and status < 0 and deposit > 0:
                expected.append(deposit / math.hypot(*p))
    assert np.median(expected) == pytest.approx(example.SAMPLING_FRACTION, abs=0.01)

    title = "The electrons' sampling fraction"
    assert run(title, 0)["fraction"].tolist() == pytest.approx(expected, rel=1e-6)
    assert run(title, 1)["electrons"].fraction.tolist() == pytest.approx(expected, rel=1e-6)


def test_helicity_where_some_events_lack_it(events):
    pairs = list(zip(events("REC::Event", "helicity"), events("REC::Particle", "pid"), strict=True))
    assert any(particles and not header for header, particles in pairs)
    expected = [header[0][0] if header else 0 for header, particles in pairs for _ in particles]
    assert run("Each particle's helicity")["helicity"].tolist() == expected


def scaler_readings(events):
    return [value for event in events("RUN::scaler", "fcupgated") for (value,) in event]


def test_accumulated_charge(events):
    readings = scaler_readings(events)
    assert run("The accumulated charge")["charge"] == readings[-1] - readings[0] > 0


def test_accumulated_charge_of_a_skim_without_tags(tmp_path, mount, monkeypatch):
    file = example.example_file(1200)
    for record in file.records:
        record.tag = 0
    skim = writer.write(tmp_path / "skim.hipo", file)
    monkeypatch.chdir(mount(skim).path.parent)
    readings = scaler_readings(functools.partial(read_events, written_column, skim))
    assert run("The accumulated charge")["charge"] == readings[-1] - readings[0] > 0


@pytest.mark.parametrize(
    ("readings", "printed"),
    [
        ([50000, 0, 50100, 0, 50200], "200.0 nC"),
        ([50200, math.nan, -1, 50000], "200.0 nC"),
        ([0, 0], "there are no scaler readings"),
        ([], "there are no scaler readings"),
        (None, "there are no scaler readings"),
    ],
)
def test_accumulated_charge_counts_only_true_readings(
    tmp_path, mount, monkeypatch, capsys, readings, printed
):
    scaler = writer.Schema.of("RUN::scaler", 10000, 14, "fcupgated/F")
    events = [writer.Event([scaler.bank([value])]) for value in readings or []]
    file = writer.File([] if readings is None else [scaler], [writer.Record(events, tag=1)])
    monkeypatch.chdir(mount(writer.write(tmp_path / "run.hipo", file)).path.parent)
    run("The accumulated charge")
    assert capsys.readouterr().out.startswith(printed)


def scaler_file(*rows, tag=1):
    """An event for each run and reading; a reading of None leaves the scaler bank out."""
    events = [
        writer.Event(
            [example.CONFIG.bank(run=[run])]
            + ([] if value is None else [example.SCALER.bank(fcupgated=[value])])
        )
        for run, value in rows
    ]
    return writer.File([example.CONFIG, example.SCALER], [writer.Record(events, tag=tag)])


def test_accumulated_charge_of_a_chain_is_that_of_each_run(tmp_path, mount, monkeypatch):
    files = [
        scaler_file((0, 10), (5, None), (5, 30)),
        scaler_file((5, None), (0, 110), tag=0),
        scaler_file((6, 20), (7, 1), (6, 70), (7, 4)),
    ]
    for number, file in enumerate(files):
        writer.write(tmp_path / f"runs/{number}.hipo", file)
    writer.write(tmp_path / "runs/merged/0.hipo", scaler_file((6, 20), (0, 1), (7, 70)))
    monkeypatch.chdir(mount(tmp_path / "runs").path.parent)
    (code,) = RECIPES["The accumulated charge"]
    exec(code.replace("mnt/", "mnt/@all/"), result := {})
    assert (result["charges"], result["charge"]) == ({5: 100, 6: 50, 7: 3}, 153)
    with pytest.raises(ValueError, match="run 0"):
        exec(code.replace("mnt/", "mnt/merged/@all/"), {})


def test_quick_look(events):
    title = "A quick look with head and awk"
    particles = events("REC::Particle", "pid", "pz")

    names, *lines = (line.split() for line in shell(title, 0).splitlines())
    shown = [dict(zip(names, line, strict=True)) for line in lines]
    rows = [(entry, *row) for entry, event in enumerate(particles) for row in event]
    assert [(int(r["_entry"]), int(r["pid"]), np.float32(r["pz"])) for r in shown] == rows[:4]

    pz = [pz for event in particles[:1000] for pid, pz in event if pid == 11]
    count, mean = shell(title, 1).split()
    assert (int(count), float(mean)) == (len(pz), pytest.approx(np.mean(pz), rel=1e-5))


def test_a_whole_run_with_dask(tmp_path):
    files = [
        writer.write(tmp_path / f"run_5038/{seed}.hipo", example.example_file(500, seed))
        for seed in range(4)
    ]
    (code,) = RECIPES["A whole run with Dask"]
    with Cluster(tmp_path) as cluster:
        cluster.add_worker("a")
        cluster.add_worker("b")
        product.wait_until(cluster.scheduler_file.exists, "the scheduler")
        subprocess.run(
            [sys.executable, "-c", f"{code}summary.to_csv('summary.csv')"],
            cwd=tmp_path,
            env=user_environment(tmp_path),
            check=True,
        )
    summary = np.loadtxt(tmp_path / "summary.csv", delimiter=",", skiprows=1)
    got = {pid: (count, mean) for pid, count, mean in summary.tolist()}

    for column in (written_column, oxihipo_column):
        by_pid = defaultdict(list)
        for file in files:
            for event in read_events(column, file, "REC::Particle", "pid", "pz"):
                for pid, pz in event:
                    by_pid[pid].append(pz)
        assert got == {
            pid: (len(pz), pytest.approx(np.mean(pz), rel=1e-5)) for pid, pz in by_pid.items()
        }
