"""Runs the examples of the README and of the task pages, in a directory that has run_5038/."""

import os
import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import uproot

from support import example, product
from support.cluster import user_environment
from support.manual import examples
from support.model import Model, assert_same, assert_tree_matches
from support.root import root_environment, run_macro
from support.selecting import Selected
from support.writer import Schema, write

pytestmark = pytest.mark.once

PARTICLE = "REC::Particle"
EMPTY_BANKS = [
    Schema.of("REC::Scintillator", 300, 35, "pindex/S,detector/B,layer/B"),
    Schema.of("REC::ForwardTagger", 300, 34, "pindex/S,detector/B"),
    Schema.of("RAW::epics", 20000, 15, "json/B"),
]
FILES = [
    replace(example.example_file(700, seed), schemas=[*example.SCHEMAS, *EMPTY_BANKS])
    for seed in range(2)
]
MODEL = Model.of(*FILES)
PID, PX, PY, PZ = (MODEL.column(PARTICLE, name) for name in ("pid", "px", "py", "pz"))
P = np.sqrt(PX.astype(float) ** 2 + PY.astype(float) ** 2 + PZ.astype(float) ** 2).astype("f4")

# The pages whose examples run here, with their number; the others have tests of their own.
HERE = {"README": 3, "start": 4, "reading": 1, "root": 2, "python": 2, "joins": 2, "skims": 1}
HERE |= {"command": 1}
ELSEWHERE = {"recipes": 8, "runs": 3, "selections": 2}


def of_page(name):
    return examples("README.md" if name == "README" else f"docs/{name}.md")


def test_no_page_has_an_example_without_a_test():
    pages = ["README", *(path.stem for path in (product.ROOT / "docs").glob("*.md"))]
    counts = {page: len(of_page(page)) for page in pages if of_page(page)}
    assert counts == HERE | ELSEWHERE | {"format": 1}


def first_row(bank, column, **cuts):
    """For each particle, the value of its first row that meets the cuts, or 0."""
    values = np.zeros(len(PID), "f4")
    rows = np.flatnonzero(np.all([MODEL.column(bank, n) == v for n, v in cuts.items()], axis=0))
    particle = MODEL.offsets(PARTICLE)[MODEL.column(bank, "_entry")] + MODEL.column(bank, "pindex")
    values[particle[rows][::-1]] = MODEL.column(bank, column)[rows][::-1]
    return values


def energy_in(layer):
    return first_row("REC::Calorimeter", "energy", detector=7, layer=layer)


class User:
    def __init__(self, home):
        self.home, self.environment = home, user_environment(home)

    def shell(self, code, root=None):
        path = root_environment(root)["PATH"] if root else ""
        done = subprocess.run(
            ["bash", "-eu", "-c", code],
            cwd=self.home,
            env={**self.environment, "PATH": f"{self.environment['PATH']}{os.pathsep}{path}"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == 0, done.stderr
        assert "rror" not in done.stderr
        return done.stdout

    def python(self, code, result):
        saving = f"import pickle; pickle.dump({result}, open('result', 'wb'))"
        command = [sys.executable, "-c", code + saving]
        subprocess.run(command, cwd=self.home, env=self.environment, check=True)
        return pickle.loads((self.home / "result").read_bytes())


@pytest.fixture
def user(tmp_path):
    for number, file in enumerate(FILES):
        write(tmp_path / f"run_5038/{number}.hipo", file)
    yield User(tmp_path)
    subprocess.run(["fusermount3", "-uzq", tmp_path / "mnt"], check=False)


@pytest.fixture
def mounted(user, mount):
    return mount(user.home / "run_5038", mountpoint=user.home / "mnt")


def drawn(user, code, root, name):
    """The histogram that the example's ROOT command draws, in batch mode."""
    saving = f"""-b -e 'gPad->GetPrimitive("{name}")->SaveAs("drawn.root")' -q"""
    wrapper = user.home / "bin/root"
    wrapper.parent.mkdir()
    wrapper.write_text(f'#!/bin/sh\nPATH=${{PATH#*:}} exec root "$@" {saving}\n')
    wrapper.chmod(0o755)
    user.shell(f'PATH="{wrapper.parent}:$PATH"\n{code}', root)
    return uproot.open(user.home / "drawn.root")[name]


def assert_skims(user, mount, select):
    for number, file in enumerate(FILES):
        expected = select(Selected.of(file))
        assert 0 < expected.events < Model.of(file).events
        with mount(user.home / f"electrons/{number}.hipo") as skim:
            assert skim.info()["events"] == expected.events
            for bank, column in (
                (PARTICLE, "pz"),
                ("REC::Track", "pindex"),
                ("RUN::scaler", "fcup"),
            ):
                assert_same((skim / bank / column).read_bytes(), expected.column(bank, column))


def electrons(events):
    return events.where(PARTICLE, ["pid.eq.11", "status.lt.0"], skim=True).model


def test_the_readme_in_root(user, cern_root):
    histogram = drawn(user, of_page("README")[0], cern_root, "htemp")
    assert histogram.member("fEntries") == np.sum(PID == 11)
    assert histogram.member("fTsumwx") == pytest.approx(energy_in(1)[PID == 11].sum(dtype=float))
    assert not os.path.ismount(user.home / "mnt")


def test_the_readme_in_python_and_the_shell(user, mount):
    _, python, shell = of_page("README")
    assert_same(user.python(python, "counts"), np.histogram(P[PID == 11], 110, (0, 11))[0])
    assert int(user.shell(shell)) == np.sum(PID == 11)
    assert_skims(user, mount, electrons)


def test_getting_started(user, mount, cern_root):
    look, draw, loop, skim = of_page("start")
    printed = user.shell(look)
    assert f'"events": {MODEL.events}' in printed
    assert "REC_Traj" in printed
    assert "REC_Scintillator" not in printed

    fraction = ((energy_in(1) + energy_in(4) + energy_in(7)) / P)[PID == 11]
    expected = np.histogram(fraction, 100, (0, 0.5))[0]
    assert np.median(fraction) == pytest.approx(example.SAMPLING_FRACTION, abs=0.01)
    assert_same(user.python(loop, "counts"), expected)
    assert drawn(user, draw, cern_root, "fraction").values().tolist() == expected.tolist()

    def above_4_gev(events):
        model = events.model
        px, py, pz = (model.column(PARTICLE, name).astype(float) for name in ("px", "py", "pz"))
        is_good = (model.column(PARTICLE, "pid") == 11) & (model.column(PARTICLE, "status") < 0)
        flags = model.column("_events", "record_tag") != 0
        flags[model.column(PARTICLE, "_entry")[is_good & (px**2 + py**2 + pz**2 > 16)]] = True
        return events.masked(flags).model

    user.shell(skim)
    assert_skims(user, mount, above_4_gev)
    assert not os.path.ismount(user.home / "mnt")


def test_a_skim_for_a_colleague(user, mount):
    user.shell(*of_page("skims"))
    assert_skims(user, mount, electrons)


def test_a_shell_loop_over_parts(user, mounted):
    counts = [Model.of(file).rows(PARTICLE) for file in FILES]
    assert list(map(int, user.shell(*of_page("reading")).split())) == counts


def test_the_page_on_root(user, mounted, cern_root):
    macro, merge = of_page("root")
    counting = 'std::cout << events.GetSelectedRows() << "\\n";'
    (user.home / "job.C").write_text(f"void job() {{\n{macro}{counting}\n}}\n")
    helicity = np.zeros(MODEL.events)
    helicity[MODEL.column("REC::Event", "_entry")] = MODEL.column("REC::Event", "helicity")
    selected = MODEL.counts(PARTICLE)[helicity == 1].sum()
    printed = run_macro(cern_root, "job.C", user.home)
    assert printed.split() == [str(len(PID)), "particles", str(selected)]

    user.shell(merge, cern_root)
    merged = uproot.open(user.home / "slim.root")["events/REC_Particle_px"].array(library="np")
    assert_same(np.concatenate(merged), PX)


def test_the_page_on_python(user):
    block, notebook = of_page("python")
    assert_same(user.python(block, "px"), PX)
    assert_same(user.python(f"import hipofs, numpy\n{notebook}", "px"), PX)


def test_the_page_on_joins(user, mounted):
    energy, x = user.python("".join(of_page("joins")), "(energy, x)")
    light = first_row("REC::Cherenkov", "nphe", detector=15)
    edge = first_row("REC::Calorimeter", "lv", detector=7, layer=1)
    entry = MODEL.column(PARTICLE, "_entry")
    is_good = (PID == 11) & (P > 2) & (light > 2) & (edge > 14)
    assert_same(energy, energy_in(1)[np.isin(entry, entry[is_good])])
    assert_same(x, first_row("REC::Traj", "x", detector=7, layer=1))
    assert energy.any()
    assert x.any()


def test_the_commands_without_a_mount(user, mounted):
    printed = user.shell(*of_page("command"))
    assert printed == (mounted / "@all/@0-10/REC_Particle/table.txt").read_text()
    assert_same(np.load(user.home / "columns/@all/REC_Particle/pz.npy"), PZ)
    assert user.shell(*of_page("format")) == ""


def test_a_long_only_is_within_the_limit_of_a_mount(mounted):
    long = "@only," + ",".join(["REC_Particle.px"] * 63)
    assert 1000 < len(long) <= 1024
    assert_tree_matches(mounted / "@all" / long, MODEL.only({PARTICLE: ["px"]}))
