"""Runs the recipes of docs/selections.md, and compares their results with the model."""

import re
import subprocess

import numpy as np
import pytest

from support import example, product
from support.model import assert_same
from support.selecting import Selected
from support.writer import write

pytestmark = pytest.mark.once

PAGE = (product.ROOT / "docs/selections.md").read_text()
RECIPES = dict(re.findall(r"^### (.*?)\n.*?^```\w+\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE))
PARTICLE = "REC::Particle"


@pytest.fixture(scope="module")
def file():
    return example.example_file(1500, events_per_record=600)


@pytest.fixture
def events(file, mount, tmp_path, monkeypatch):
    """All events of the file that is mounted on ./mnt, as the page says."""
    monkeypatch.chdir(tmp_path)
    mount(write(tmp_path / "run_5038.hipo", file), "picks=.", mountpoint=tmp_path / "mnt")
    return Selected.of(file)


def shell(title):
    command = ["bash", "-euo", "pipefail", "-c", RECIPES[title]]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def test_find_one_event(events):
    *dump, entry = shell("Find one event").split()
    found = events.where("RUN::config", ["event.eq.1325"])
    assert [int(entry)] == found.origins.tolist()
    assert {"1325", *map(str, found.model.column(PARTICLE, "pid").tolist())} <= set(dump)


def test_hand_good_events_back_from_numpy(events):
    variables = {}
    exec(RECIPES["Hand good events back from numpy"], variables)
    pid, px, py, entry = (events.model.column(PARTICLE, n) for n in ("pid", "px", "py", "_entry"))
    good = events.pick(entry[(pid == 2212) & (np.hypot(px, py) > 0.5)]).model
    assert 0 < good.events < events.model.events
    assert_same(variables["energy"], good.column("REC::Calorimeter", "energy"))
