"""Join keys, and the selections @FIRST-END and @tagN."""

import errno
import os
from dataclasses import replace

import numpy as np
import pytest

from support.model import Model, assert_same, assert_tree_matches
from support.samples import ordinary_file
from support.writer import Composite, Event, File, Record, Schema, write

TAGS = (0, 1, 0, 2**40 + 7, 1, -3)


def tagged_file(seed=0, **options):
    """Six records of 50 events, with TAGS."""
    file = ordinary_file(seed, records=len(TAGS), **options)
    return replace(
        file, records=[replace(r, tag=t) for r, t in zip(file.records, TAGS, strict=True)]
    )


FILE = tagged_file()
MODEL = Model.of(FILE)


@pytest.fixture(scope="module")
def tree(module_mount, tmp_path_factory):
    return module_mount(write(tmp_path_factory.mktemp("selections") / "run.hipo", FILE))


def px(model):
    return model.column("REC::Particle", "px")


def test_join_keys_place_each_row_in_its_event(mount, tmp_path):
    bank = Schema.of("A", 1, 1, "x/I")
    first = Record([Event([bank.bank([5, 6])], tag=2**31), Event()], tag=4)
    second = Record([Event([bank.bank([7, 8, 9])], tag=1)], tag=-1)
    mounted = mount(write(tmp_path / "a.hipo", File([bank], [first, Record(), second])))

    for name, dtype, values in (
        ("A/_offsets", "<i8", [0, 2, 2, 5]),
        ("A/_entry", "<i8", [0, 0, 2, 2, 2]),
        ("A/_row", "<i4", [0, 1, 0, 1, 2]),
        ("_events/tag", "<u4", [2**31, 0, 1]),
        ("_events/record_tag", "<i8", [4, 4, -1]),
        ("_events/file", "<i4", [0, 0, 0]),
        ("@1-3/A/_entry", "<i8", [1, 1, 1]),
    ):
        loaded = np.load(mounted / f"{name}.npy")
        assert (loaded.dtype, loaded.tolist()) == (dtype, values), name


@pytest.mark.parametrize(
    ("first", "end"),
    [(0, 300), (50, 100), (49, 51), (7, 8), (30, 270), (20, 20), (290, 2**63), (400, 500)],
)
def test_a_range_has_its_events_clipped_to_the_end(tree, first, end):
    model = MODEL.range(first, end)
    assert_tree_matches(tree / f"@{first}-{end}", model)
    assert tree.info(f"@{first}-{end}")["events"] == model.events


@pytest.mark.parametrize("tag", [0, 1, 2**40 + 7, -3, 99])
def test_a_tag_has_the_events_of_its_records(tree, tag):
    assert_tree_matches(tree / f"@tag{tag}", MODEL.tagged(tag))
    info = tree.info(f"@tag{tag}")
    assert info["records"] == TAGS.count(tag)
    assert info["record_tags"] == ({str(tag): 50 * TAGS.count(tag)} if tag in TAGS else {})


def test_each_selection_numbers_its_events_from_0(tree):
    assert_tree_matches(tree / "@tag1/@40-60", MODEL.tagged(1).range(40, 60))
    assert_tree_matches(tree / "@40-60/@tag1", MODEL.range(50, 60))
    assert_tree_matches(tree / "@100-200/@10-500/@5-6", MODEL.range(115, 116))
    assert_tree_matches(tree / "@tag0/@tag1", MODEL.range(0, 0))
    assert_tree_matches(tree / "/".join(["@1-300"] * 40), MODEL.range(40, 300))


def test_a_selection_lists_what_its_file_does_and_is_not_listed(tree):
    assert [*os.listdir(tree / "@tag1/@0-5"), "README.txt"] == os.listdir(tree)
    assert not [name for name in os.listdir(tree) if name.startswith("@")]


def test_different_selections_have_different_ids(tree):
    names = ["", "@0-10", "@0-11", "@1-10", "@tag0", "@tag1", "@tag1/@0-10"]
    assert len({tree.info(name)["source_id"] for name in names}) == len(names)


MALFORMED = (
    *("@", "@5-", "@-5", "@-", "@9-5", "@1-2-3", "@1--2", "@+1-2", "@ 1-2", "@1-2 ", "@a-b"),
    *("@1-2x", "@0x1-0x2", "@1e3-2e3", f"@0-{2**64}", "@tag", "@tagx", "@tag1x", "@tag 1", "@Tag1"),
    *("@tag+1", "@tag-", f"@tag{2**63}", "@below", "@node", "REC_Particle/@0-1", "_@0-1"),
)


def test_a_malformed_name_does_not_exist(tree):
    for name in MALFORMED:
        with pytest.raises(FileNotFoundError):
            (tree / name).stat()


def test_an_event_past_the_end_does_not_exist_but_a_range_is_clipped(tree):
    for dataset in ("", "@tag1", "@3-9", "@where,REC_Particle,px.gt.0"):
        end = tree.info(dataset)["events"]
        assert tree.info(f"{dataset or '.'}/@{end - 1}")["events"] == 1
        assert not (tree / dataset / f"@{end}").exists()
        assert tree.info(f"{dataset or '.'}/@{end}-{end + 1}")["events"] == 0
    assert "the dataset ends before this event" in tree.log


def test_composites_follow_the_selection(mount, tmp_path):
    events = [Event([Composite(700, 5, "i", [(e,)] * (e % 3))]) for e in range(10)]
    mounted = mount(write(tmp_path / "a.hipo", File(records=[Record(events)])))
    assert np.load(mounted / "@4-8/@nodes/700_5/c0.npy").tolist() == [4, 5, 5, 7]
    assert np.load(mounted / "@4-8/@nodes/700_5/_entry.npy").tolist() == [0, 1, 1, 3]


@pytest.mark.parametrize("compression", [1, 10])
@pytest.mark.parametrize(
    ("name", "needed"),
    [
        ("@0-10", [0]),
        ("@50-100", [1]),
        ("@149-151", [2, 3]),
        ("@tag1", [1, 4]),
        ("@tag1/@50-60", [4]),
    ],
)
def test_a_selection_reads_only_its_records(mount, shim, tmp_path, name, needed, compression):
    written = write(tmp_path / "run.hipo", tagged_file(compression=compression))
    shim.watch(written)
    mounted = mount(written, "nocache", shim=shim)
    events = mounted.info(name)["events"]
    assert mounted.stats()["records_read"] == 0

    at_mount = len(shim.reads())
    lines = (mounted / name / "REC_Particle/table.txt").read_bytes().splitlines()
    assert len(lines) > events
    touched = {
        index
        for read in shim.reads()[at_mount:]
        for index, record in enumerate(written.records)
        if read.offset < record.end and record.position < read.offset + read.length
    }
    assert sorted(touched) == needed
    assert mounted.stats()["records_read"] == len(needed)


def test_a_selection_from_a_chain_reads_only_its_records(mount, tmp_path):
    files = [write(tmp_path / f"{seed}.hipo", tagged_file(seed)).file for seed in range(3)]
    mounted = mount(tmp_path, "nocache")
    model = Model.of(*files).tagged(0).range(190, 210)
    assert_same((mounted / "@all/@tag0/@190-210/REC_Particle/px").read_bytes(), px(model))
    assert mounted.stats()["records_read"] == 2

    assert_tree_matches(mounted / "@all/@tag0/@190-210", model)
    info = mounted.info("@all/@tag0/@190-210")
    assert [file["events"] for file in info["files"]] == [0, 10, 10]


def test_a_selection_uses_the_pass_over_its_file(mount, tmp_path):
    mounted = mount(write(tmp_path / "run.hipo", FILE), "nocache")
    assert_same((mounted / "REC_Particle/px").read_bytes(), px(MODEL))
    assert_same((mounted / "@tag1/REC_Particle/px").read_bytes(), px(MODEL.tagged(1)))
    assert mounted.stats()["records_read"] == len(TAGS)

    # The two records that a range cuts are counted from their kept offsets.
    assert_same((mounted / "@30-170/REC_Particle/px").read_bytes(), px(MODEL.range(30, 170)))
    assert mounted.stats()["records_read"] == len(TAGS)


def test_damage_fails_only_the_selections_that_hold_it(mount, tmp_path):
    written = write(tmp_path / "run.hipo", FILE)
    written.ruin(2)
    mounted = mount(written)
    for name in ("@tag0", "@99-101", "."):
        with pytest.raises(OSError, match=os.strerror(errno.EIO)):
            (mounted / name / "REC_Particle/px").read_bytes()
    assert_tree_matches(mounted / "@0-100", MODEL.range(0, 100))
    assert_tree_matches(mounted / "@tag1", MODEL.tagged(1))
