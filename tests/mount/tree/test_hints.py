"""A slip in a path gets a line in .errors.txt, and a name that programs probe for gets none."""

import pytest

from support import example
from support.product import run_hipofs
from support.writer import write

HINTS = {
    "run.hipo/rec_particle": "the nearest is REC_Particle",
    "run.hipo/REC_Partcle": "the nearest is REC_Particle",
    "run.hipo/REC_Particle/Px.npy": "the nearest is px.npy",
    "run.hipo/REC_Particle/theta.npy": "theta needs @joined/",
    "run.hipo/REC_Particle/@0-10": "stands before the bank",
    "run.hipo/event.root": "the nearest is events.root",
    "run.hipo/@were,REC_Particle,pid.eq.11": "the nearest is @where",
    "run.hipo/@0:100": "such as @0-100",
    "run.hipo/@only,REC_Particle,px": "as in BANK.px",
    "run.hipo/@only,REC_Particle.p": "p needs @joined/",
    "run.hipo/@where,REC_Particle,p.gt.2": "p needs @joined/",
    "events.root": "as in @all/events.root",
    "@parts": "as in @all/@parts",
    "@All": "the nearest is @all",
}
PROBES = [".git", "HEAD", "__init__.py", "pyproject.toml", "autorun.inf", "Cargo.toml", ".px"]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    return write(
        tmp_path_factory.mktemp("hints") / "run.hipo", example.example_file(50)
    ).path.parent


def test_a_slip_is_explained(mount, runs):
    mounted = mount(runs)
    for path, hint in HINTS.items():
        with pytest.raises(FileNotFoundError):
            (mounted / path).stat()
        last = (mounted / ".errors.txt").read_text().splitlines()[-1]
        assert f"{path}: " in last
        assert hint in last


def test_probes_stay_silent(mount, runs):
    mounted = mount(runs)
    for directory in ("", "run.hipo", "run.hipo/REC_Particle"):
        assert not any((mounted / directory / name).exists() for name in PROBES)
    assert (mounted / ".errors.txt").read_text() == mounted.log == ""


@pytest.mark.parametrize(("program", "is_shown"), [("test -e", True), ("! test -e", False)])
def test_a_command_that_fails_is_shown_its_slips(runs, tmp_path, program, is_shown):
    done = run_hipofs(runs, tmp_path, "--", "sh", "-c", f'{program} "$0/events.root"', tmp_path)
    assert (done.returncode, "@all/events.root" in done.stderr) == (int(is_shown), is_shown)
