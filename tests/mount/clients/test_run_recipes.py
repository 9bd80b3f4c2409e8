"""Runs the code of docs/runs.md. The files in QADB's layout have invented values."""

import json
import math
import random

import numpy as np
import pytest

from support import example
from support.example import CONFIG, EVENT, PARTICLE, SCALER
from support.manual import examples
from support.model import Model
from support.writer import Event, File, Record, Schema, write

pytestmark = pytest.mark.once

QADB, HELICITY, CHARGE = examples("docs/runs.md")

MARGINAL, FORWARD_TAGGER, FLIPPED, UNKNOWN = 1 << 2, 1 << 6, 1 << 10, 1 << 11
# The defects of each run's bins. Run 7 is not mounted, and run 8 is not in the database.
DEFECTS = {
    10: [0, MARGINAL, FLIPPED, FORWARD_TAGGER, FLIPPED | UNKNOWN, *[FLIPPED] * 5, 1, 0],
    6: [FLIPPED | MARGINAL, FLIPPED, FLIPPED],
    7: [0],
}
WIDTH = 5


@pytest.fixture
def mount_runs(mount, tmp_path, monkeypatch):
    """Mounts a directory of these files on ./mnt, as the page says."""

    def mount_files(*files):
        for number, file in enumerate(files):
            write(tmp_path / f"runs/{number}.hipo", file)
        monkeypatch.chdir(tmp_path)
        mount(tmp_path / "runs", "picks=.", mountpoint=tmp_path / "mnt")

    return mount_files


def execute(code):
    """Returns the variables that the code leaves."""
    exec(code, variables := {})
    return variables


def write_database(directory):
    """Bin n has the events from n * WIDTH to the next bin's first, and n + 1 nC."""
    quality, cup = {}, {}
    for run, defects in DEFECTS.items():
        quality[run] = {
            str(n): {"evnumMin": n * WIDTH, "evnumMax": (n + 1) * WIDTH, "defect": defect}
            for n, defect in enumerate(defects)
        }
        cup[run] = {n: {"fcChargeMin": 50 * n, "fcChargeMax": 51 * n + 1} for n in range(99)}
    (directory / "qaTree.json").write_text(json.dumps(quality, sort_keys=True))
    (directory / "chargeTree.json").write_text(json.dumps(cup))


def defect_of(run, event):
    """That of the first bin with this event, as QADB's own reader finds it. None without one."""
    bins = enumerate(DEFECTS.get(run, []))
    return next((defect for n, defect in bins if n * WIDTH <= event <= (n + 1) * WIDTH), None)


def stored_helicity(event):
    return None if event % 7 == 3 else 1 if event % 3 else -1


def run_file(run, numbers):
    """Each event has two particles, whose px is its number."""
    events = [
        Event(
            [CONFIG.bank(run=[run], event=[n]), PARTICLE.bank(px=[n, n])]
            + ([EVENT.bank(helicity=[stored_helicity(n)])] if stored_helicity(n) else [])
        )
        for n in numbers
    ]
    return File([CONFIG, EVENT, PARTICLE], [Record(events)])


def test_qadb_gives_the_good_events_their_charge_and_their_helicity(mount_runs, tmp_path):
    numbers = random.Random(0).sample(range(70), 70)
    mount_runs(*(run_file(run, numbers) for run in (10, 6, 8)))
    write_database(tmp_path)
    result = execute(QADB + HELICITY)

    assert result["charges"] == {10: 78 - 2 - 11, 6: 2 + 3, 7: 1}
    assert result["charge"] == 70
    found = [(n, defect_of(run, n)) for run in (10, 6, 8) for n in numbers for _ in range(2)]
    good = [(n, defect) for n, defect in found if defect is not None and defect % 64 == 0]
    assert np.load("mnt/@all/@runs,good.txt/REC_Particle/px.npy").tolist() == [n for n, _ in good]
    signs = {0: 1, FORWARD_TAGGER: 1, FLIPPED: -1, FLIPPED | UNKNOWN: 0}
    expected = [(stored_helicity(n) or 0) * signs[defect] for n, defect in good]
    assert result["helicity"].tolist() == expected
    assert set(expected) == {-1, 0, 1}


@pytest.mark.parametrize("keeps_tags", [True, False])
def test_charge_of_one_run(mount_runs, keeps_tags):
    file = example.example_file(1200)
    for record in file.records:
        record.tag *= keeps_tags
    mount_runs(file)
    readings = Model.of(file).column("RUN::scaler", "fcupgated").tolist()
    assert execute(CHARGE)["charge"] == readings[-1] - readings[0] > 0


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
def test_charge_counts_only_true_readings(mount_runs, capsys, readings, printed):
    scaler = Schema.of("RUN::scaler", 10000, 14, "fcupgated/F")
    events = [Event([scaler.bank([value])]) for value in readings or []]
    mount_runs(File([] if readings is None else [scaler], [Record(events, tag=1)]))
    execute(CHARGE)
    assert capsys.readouterr().out.startswith(printed)


def scaler_file(*rows, tag=1):
    """An event for each run and reading; a reading of None leaves the scaler bank out."""
    events = [
        Event(
            [CONFIG.bank(run=[run])] + ([] if value is None else [SCALER.bank(fcupgated=[value])])
        )
        for run, value in rows
    ]
    return File([CONFIG, SCALER], [Record(events, tag=tag)])


def test_charge_of_a_chain_is_that_of_each_run(mount_runs):
    mount_runs(
        scaler_file((0, 10), (5, None), (5, 30)),
        scaler_file((5, None), (0, 110), tag=0),
        scaler_file((6, 20), (7, 1), (6, 70), (7, 4)),
    )
    result = execute(CHARGE)
    assert (result["charges"], result["charge"]) == ({5: 100, 6: 50, 7: 3}, 153)


@pytest.mark.parametrize(
    "files", [[[(6, 20), (0, 1), (7, 70)]], [[(0, 1), (0, 101)], [(0, 1), (0, 301)]]], ids=len
)
def test_charge_of_a_reading_without_a_run_is_not_guessed(mount_runs, files):
    mount_runs(*(scaler_file(*rows) for rows in files))
    with pytest.raises(ValueError, match="run 0"):
        execute(CHARGE)
