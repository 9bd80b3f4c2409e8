"""events.root in tests: what it should hold, a check through uproot, and a way to run ROOT."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import awkward as ak
import numpy as np
import pytest
import uproot

from support import product
from support.content import Array
from support.model import Model, assert_same
from support.product import StrPath

INSTALL = "tests/support/servers/install.sh .venv/root root_base"
SINGLE = re.compile("RUN::config|HEL::online|MC::Header|.*::Event")


def expected_branches(model: Model) -> dict[str, tuple[Array, Array | None]]:
    """Each branch's values, flat, and for an array their number in each event.

    The names of banks and columns must be ordinary.
    """
    branches: dict[str, tuple[Array, Array | None]] = {}
    for schema in model.event_schemas:
        bank, counts = os.fsdecode(schema.name).replace("::", "_"), model.counts(schema.name)
        branches[f"n{bank}"] = counts.astype("<i4"), None
        for column in schema.columns:
            name, length = f"{bank}_{os.fsdecode(column.name)}", column.length or 1
            if length > 1:
                branches[f"n{name}"] = (counts * length).astype("<i4"), None
            values = model.column(schema.name, column.name).reshape(-1)
            values = values.astype("<i2") if column.type == "B" else values
            if length == 1 and SINGLE.fullmatch(os.fsdecode(schema.name)) and np.all(counts <= 1):
                scalars = np.zeros(len(counts), values.dtype)
                scalars[counts == 1] = values
                branches[name] = scalars, None
            else:
                branches[name] = values, counts * length
    for name in ("tag", "record_tag", "file"):
        branches[f"_events_{name}"] = model.column("_events", name), None
    return branches


def assert_root_file_matches(path: Path, model: Model) -> None:
    expected = expected_branches(model)
    with uproot.open(path) as file:
        assert (file.keys(), file.file.fEND) == (["events;1"], path.stat().st_size), path
        tree = file["events"]
        assert (tree.num_entries, tree.keys()) == (model.events, list(expected)), path
        arrays = tree.arrays(how=dict)
    for name, (values, counts) in expected.items():
        got = ak.to_numpy(arrays[name] if counts is None else ak.flatten(arrays[name]))
        assert got.dtype == values.dtype, f"{path}: {name} is {got.dtype}"
        assert_same(got, values, f"{path}: {name}")
        if counts is not None:
            assert np.array_equal(ak.num(arrays[name]), counts), f"{path}: the rows of {name}"


def find_root() -> Path | None:
    """The program `root`: $CERN_ROOT, or that which INSTALL makes, or one on PATH."""
    for name in (os.environ.get("CERN_ROOT"), product.ROOT / ".venv/root/bin/root", "root"):
        if name and (found := shutil.which(name)):
            return Path(found).resolve()
    return None


@pytest.fixture(scope="session")
def cern_root() -> Path:
    program = find_root()
    if not program:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs ROOT: {INSTALL}")
    assert program
    return program


def root_environment(program: Path) -> dict[str, str]:
    """ROOT looks for its compiler on PATH."""
    return {**os.environ, "PATH": f"{program.parent}{os.pathsep}{os.environ['PATH']}"}


def run_beside_root(
    program: Path, *command: StrPath, cwd: Path
) -> subprocess.CompletedProcess[str]:
    """Runs a command in which `root` and `hadd` are those of this installation."""
    return subprocess.run(
        command,
        cwd=cwd,
        env=root_environment(program),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )


def run_macro(program: Path, macro: StrPath, cwd: Path) -> str:
    """Returns what the macro prints. ROOT must have nothing to say, not even a warning."""
    done = run_beside_root(program, "root", "-l", "-b", "-n", "-q", macro, cwd=cwd)
    complaints = [line for line in done.stderr.splitlines() if not line.startswith("Info in")]
    assert (done.returncode, complaints) == (0, []), done.stdout + done.stderr
    return done.stdout.partition("...\n")[2]
