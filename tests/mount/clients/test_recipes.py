"""Runs the code of docs/recipes.md, and compares its results with those of plain loops.

The loops work on two sets of values: those that were written, and those that oxihipo reads.
"""

import functools
import math
import shutil
import subprocess
import sys
from collections import Counter, defaultdict
from itertools import pairwise
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import oxihipo
import pandas as pd
import pytest
import uproot

from support import example, product, writer
from support.cluster import Cluster, user_environment
from support.manual import examples
from support.model import Model
from support.root import run_macro

pytestmark = pytest.mark.once


def recipe(title, block=0):
    return examples("docs/recipes.md", title)[block]


def run(code):
    """Returns the variables that the code leaves."""
    exec(code, variables := {})
    return variables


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
    """What the analysis should count in the files that are mounted on ./mnt."""
    files = [writer.write(tmp_path / f"run_5038/{n}.hipo", spoiled_file(n)) for n in range(2)]
    monkeypatch.chdir(mount(tmp_path / "run_5038").path.parent)
    results = [inclusive_counts(functools.partial(read_events, oxihipo_column, f)) for f in files]
    assert all(len(failed) == 7 and counts.sum() > 1000 for counts, failed in results)
    return sum(counts for counts, _ in results)


@pytest.mark.parametrize("name", ["stream.root", "events.root"])
def test_inclusive_scattering_in_rdataframe(inclusive, cern_root, name):
    Path("inclusive.C").write_text(recipe("Inclusive scattering").replace("stream.root", name))
    Path("job.C").write_text(
        '#include "inclusive.C"\nvoid job() { inclusive()->SaveAs("counts.root"); }\n'
    )
    run_macro(cern_root, "job.C", Path.cwd())
    assert np.array_equal(uproot.open("counts.root")["counts"].values(), inclusive)
    assert Path("inclusive.pdf").read_bytes().startswith(b"%PDF")


def test_inclusive_scattering_in_awkward(inclusive):
    plt.switch_backend("agg")
    result = run(recipe("Inclusive scattering", 1))
    plt.close(result["figure"])
    assert np.array_equal(result["counts"], inclusive)
    assert plt.imread("inclusive.png").std() > 0


def trento_angle(electron, pion):
    """In a frame whose z is the photon's direction, and whose x lies on the electron's side."""
    z = np.array([0, 0, 10.6]) - electron
    z /= np.linalg.norm(z)
    x = electron - z * (electron @ z)
    x /= np.linalg.norm(x)
    return math.atan2(pion @ np.cross(z, x), pion @ x)


def test_beam_spin_asymmetry(events):
    counts = {helicity: np.zeros(12) for helicity in (-1, 0, 1)}
    particles = events("REC::Particle", "pid", "status", "px", "py", "pz")
    for rows, header in zip(particles, events("REC::Event", "helicity"), strict=True):
        if not rows or rows[0][0] != 11 or rows[0][1] >= 0:
            continue
        for _, _, *pion in (row for row in rows if row[0] == 211):
            phi = trento_angle(np.array(rows[0][2:]), np.array(pion))
            counts[header[0][0] if header else 0][int((phi + math.pi) / math.pi * 6)] += 1
    result = run(recipe("A pion's beam-spin asymmetry"))
    assert min(each.sum() for each in counts.values()) > 100
    assert result["plus"].tolist() == counts[1].tolist()
    assert result["minus"].tolist() == counts[-1].tolist()


def test_acceptance(tmp_path, mount, monkeypatch):
    truth = writer.Schema.of("MC::Particle", 40, 2, "pid/I,px/F,py/F,pz/F")
    match = writer.Schema.of("MC::RecMatch", 40, 7, "pindex/S,mcindex/S")

    def event(pids, matches):
        """Generated: pions of 0.5 and 2.5 GeV, and a proton between them."""
        generated = truth.bank(pid=[211, 2212, 211], px=[0.3, 1, 1.5], pz=[0.4, 1, 2])
        pairs = match.bank(pindex=list(matches), mcindex=list(matches.values()))
        return writer.Event([generated, example.PARTICLE.bank(pid=pids), pairs])

    cases = [
        event([211, 211], {0: 2, 1: 0}),  # both are found
        event([211, 211, 211], {1: 2, 2: 2}),  # one twice, and a track that matches nothing
        event([211, 321], {0: -1, 1: 0}),  # no match, and one that is taken for a kaon
        event([211, 211], {0: 1, 1: 3}),  # the proton, and a row that does not exist
    ]
    file = writer.File([truth, match, example.PARTICLE], [writer.Record(cases)])
    monkeypatch.chdir(mount(writer.write(tmp_path / "mc.hipo", file)).path.parent)
    result = run(recipe("Acceptance from simulation"))
    assert result["generated"].tolist() == [4, 0, 4, *[0] * 7]
    assert result["found"].tolist() == [1, 0, 2, *[0] * 7]


def test_flat_table(events):
    shutil.rmtree("negatives", ignore_errors=True)
    run(recipe("A flat table for machine learning"))
    expected = [
        (pid, sum(energy for pindex, layer, energy in hits if (pindex, layer) == (row, 1)))
        for rows, hits in zip(
            events("REC::Particle", "pid", "charge"),
            events("REC::Calorimeter", "pindex", "layer", "energy"),
            strict=True,
        )
        for row, (pid, charge) in enumerate(rows)
        if charge < 0
    ]
    table = pd.read_parquet("negatives")
    assert list(zip(table.pid, table.pcal_energy, strict=True)) == expected


def test_a_join_by_hand(events):
    particles, showers = (
        events("REC::Particle", "pid"),
        events("REC::Calorimeter", "pindex", "energy"),
    )
    expected = [
        sum(energy for pindex, energy in hits if pindex == row)
        for rows, hits in zip(particles, showers, strict=True)
        for row in range(len(rows))
    ]
    assert run(recipe("A join by hand"))["deposit"].tolist() == pytest.approx(expected)


def test_quick_look(events):
    pz = [
        pz
        for event in events("REC::Particle", "pid", "pz")[:1000]
        for pid, pz in event
        if pid == 11
    ]
    command = ["bash", "-euo", "pipefail", "-c", recipe("A quick look with awk")]
    count, mean = subprocess.check_output(command, text=True).split()
    assert (int(count), float(mean)) == (len(pz), pytest.approx(np.mean(pz), rel=1e-5))


def test_a_whole_run_with_dask(tmp_path):
    files = [
        writer.write(tmp_path / f"run_5038/{seed}.hipo", example.example_file(500, seed))
        for seed in range(4)
    ]
    code = recipe("A whole run with Dask")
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
