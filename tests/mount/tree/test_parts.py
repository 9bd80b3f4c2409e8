"""@parts: where a dataset is cut, and what each part holds."""

import os

import numpy as np
import pytest

from support import samples
from support.model import Model, assert_same
from support.selecting import Selected
from support.writer import write

PARTICLE = "REC::Particle"
WHERE = "@where,REC_Particle,px.gt.1"
PICKS = [3, 4, 70, 251, 252, 399]


def files_of_the_chain():
    files = [samples.ordinary_file(seed, records=5, events=40) for seed in range(2)]
    files[0].records[1].tag = files[1].records[3].tag = 1
    return files


@pytest.fixture(scope="module")
def chain(tmp_path_factory):
    directory = tmp_path_factory.mktemp("parts")
    (directory / "picks").mkdir()
    (directory / "picks/some").write_text("\n".join(map(str, PICKS)))
    files = enumerate(files_of_the_chain())
    return [write(directory / f"data/run_{number}.hipo", file) for number, file in files]


@pytest.fixture
def mounted(mount, chain):
    data = chain[0].path.parent
    return mount(data, "nocache", f"picks={data.parent / 'picks'}")


def two_records(chain):
    """A size that the second record of each part reaches."""
    return max(record.end - record.position for each in chain for record in each.records) + 1


def joined(parts, name):
    return b"".join((part / name).read_bytes() for part in sorted(parts.iterdir()))


def test_a_part_ends_with_the_record_that_fills_it_or_with_its_file(mounted, chain):
    parts = mounted / f"@all/@parts,{two_records(chain)}"
    assert os.listdir(parts) == [f"00000{number}" for number in range(6)]
    assert os.listdir(mounted / "@all/@parts") == ["000000", "000001"]
    exact = chain[0].records[0].end - chain[0].records[0].position
    assert mounted.info(f"run_0.hipo/@parts,{exact}/000000")["events"] == 40
    assert mounted.stats()["records_read"] == 0

    everything = Selected.of(*(each.file for each in chain))
    starts = [0, 80, 160, 200, 280, 360, 400]
    for number, part in enumerate(sorted(parts.iterdir())):
        everything.range(starts[number], starts[number + 1]).assert_matches(part)


def where(chosen):
    return chosen.where(PARTICLE, ["px.gt.1"])


SELECTIONS = {
    "@45-333": lambda all: all.range(45, 333),
    "@tag1": lambda all: all.tagged(1),
    "@pick,some": lambda all: all.pick(PICKS),
    "@only,REC_Particle.px": lambda all: all,
    WHERE: where,
    f"@45-333/{WHERE}/@tag0/@only,REC_Particle": lambda all: where(all.range(45, 333)).tagged(0),
    f"{WHERE}/@10-90": lambda all: where(all).range(10, 90),
    f"{WHERE}/@10-90/@where,REC_Traj": lambda all: where(all).range(10, 90).where("REC::Traj"),
    "@where,RUN_config,event.eq.-1": lambda all: all.pick([]),
    "@parts/000001": lambda all: all.range(200, 400),
}


def test_the_parts_of_a_selection_are_listed_for_free_and_add_up_to_it(mounted, chain):
    cuts = {path: mounted / "@all" / path / f"@parts,{two_records(chain)}" for path in SELECTIONS}
    for parts in cuts.values():
        assert all((part / "REC_Particle").is_dir() for part in parts.iterdir())
    assert mounted.stats()["records_read"] == 0
    assert len(os.listdir(cuts[WHERE])) == 6

    for path, select in SELECTIONS.items():
        chosen = select(Selected.of(*(each.file for each in chain)))
        model = chosen.model
        assert_same(joined(cuts[path], "REC_Particle/px"), model.column(PARTICLE, "px"), path)
        assert_same(joined(cuts[path], "_events/file"), model.column("_events", "file"), path)
        assert_same(joined(cuts[path], "_origin/entry"), chosen.origins, path)


@pytest.mark.parametrize("path", [f"{WHERE}/@parts,1/000007", f"@parts,1/000007/{WHERE}"])
def test_a_part_under_a_condition_costs_its_own_records(mounted, chain, path):
    chosen = where(Selected.of(*(each.file for each in chain)).range(280, 320))
    assert_same(
        (mounted / "@all" / path / "REC_Particle/px").read_bytes(),
        chosen.model.column(PARTICLE, "px"),
    )
    assert mounted.stats()["records_read"] == 1


def test_a_part_lists_its_events_files(mounted):
    names = set(os.listdir(mounted / "@all/@parts/000001"))
    assert names == {*os.listdir(mounted / "@all"), "events.root", "events.parquet"}


@pytest.mark.parametrize(
    "name", ["@parts,", "@parts,0", "@parts,1X", "@parts/0", "@parts/000002", "@parts/+00001"]
)
def test_other_sizes_and_numbers_do_not_exist(mounted, name):
    assert not (mounted / "@all" / name).exists()


def test_records_of_one_event_and_a_bank_without_rows(mount, tmp_path):
    file = samples.ordinary_file(records=120, events=1)
    parts = mount(write(tmp_path / "run.hipo", file)) / "@parts,4K"
    assert 5 < len(os.listdir(parts)) < 120
    assert_same(joined(parts, "REC_Traj/x"), Model.of(file).column("REC::Traj", "x"))
    for part in parts.iterdir():
        assert not np.load(part / "MC_Lund/_offsets.npy").any()
