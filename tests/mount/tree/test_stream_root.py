"""stream.root, read in the way of ROOT: the key of a basket, and then as much as that says.

uproot gives the tables of the tree, but cannot read these baskets. clients/test_cern_root.py runs
ROOT itself.
"""

import errno
import os
import random
import struct
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import uproot

from support import samples
from support.model import Model, assert_same
from support.root import expected_branches
from support.writer import Column, Event, File, Record, Schema, write

FEW = ["REC_Particle_pid", "REC_Particle_pz", "REC_Calorimeter_energy", "RUN_config_event"]
KEY_READ = 128
# Of a key: the size with its content, and its own. It ends with where the values do, and a flag.
KEY = struct.Struct(">i10xh")


def open_tree(path):
    return uproot.open(path / "stream.root")["events"]


def slots(tree, name):
    return tree[name].member("fBasketSeek")[:-1].tolist()


def read_basket(opened, position):
    """Returns the bytes of its values."""
    size, key_size = KEY.unpack_from(os.pread(opened.fileno(), KEY_READ, position))
    basket = os.pread(opened.fileno(), size, position)
    return basket[key_size : struct.unpack_from(">i", basket, key_size - 5)[0]]


def read_clusters(path, tables, clusters):
    """Goes through them on a descriptor of its own, as a thread of ROOT does."""
    with open(path / "stream.root", "rb", buffering=0) as opened:
        return [[read_basket(opened, table[i]) for table in tables] for i in clusters]


def assert_stream_matches(path, model):
    tree, expected = open_tree(path), expected_branches(model)
    assert (tree.num_entries, tree.keys()) == (model.events, list(expected)), path
    with open(path / "stream.root", "rb", buffering=0) as opened:
        for name, (values, _) in expected.items():
            got = b"".join(read_basket(opened, slot) for slot in slots(tree, name))
            assert_same(got, values.byteswap(), f"{path}: {name}")


@pytest.mark.parametrize("seed", range(4))
def test_random_chains_and_selections_give_the_values_that_were_written(mount, tmp_path, seed):
    pick = random.Random(seed)
    files = samples.random_chain(seed, pick)
    for number, file in enumerate(files):
        write(tmp_path / f"run_{number}.hipo", file)
    top, model = mount(tmp_path, "memory=8M") / "@all", Model.of(*files)
    first, end = sorted(pick.sample(range(model.events), 2))
    assert_stream_matches(top / f"@{first}-{end}", model.range(first, end))
    assert_stream_matches(top / "@tag1", model.tagged(1))
    assert_stream_matches(top / "@tag9", model.tagged(9))
    assert_stream_matches(top, model)


def test_records_of_one_event_also_under_a_condition(mount, tmp_path):
    file = samples.ordinary_file(records=100, events=1)
    mounted, model = mount(write(tmp_path / "run.hipo", file)), Model.of(file)
    assert_stream_matches(mounted.path, model)
    assert_stream_matches(mounted / "@where,REC_Particle,pid.ne.0/@0-0", model.range(0, 0))
    tree = open_tree(mounted / "@where,REC_Particle,pid.ne.0")
    assert tree.num_entries == np.count_nonzero(model.counts("REC::Particle"))
    got = read_clusters(
        mounted / "@where,REC_Particle,pid.ne.0",
        [slots(tree, "REC_Particle_pz")],
        range(tree["REC_Particle_pz"].num_baskets),
    )
    assert_same(b"".join(each for (each,) in got), model.column("REC::Particle", "pz").byteswap())


def test_opening_reads_no_record_and_the_first_basket_only_a_few(mount, tmp_path):
    mounted = mount(write(tmp_path / "run.hipo", samples.large_file(60, record_kb=1200)), "nocache")
    tree = open_tree(mounted.path)
    assert (mounted.stats()["records_read"], (mounted / "stream.root").stat().st_blocks) == (0, 0)
    read_clusters(mounted.path, [slots(tree, name) for name in FEW], [0])
    assert mounted.stats()["records_read"] == 1


def test_a_read_between_baskets_fails_with_advice(mount, tmp_path):
    mounted = mount(write(tmp_path / "run.hipo", samples.ordinary_file()))
    with pytest.raises(OSError) as caught, open(mounted / "stream.root", "rb") as opened:
        for _ in range(100):
            opened.read(1 << 20)
    assert caught.value.errno == errno.EIO
    assert "make a copy with hadd, or read events.root" in mounted.log


@pytest.mark.parametrize("keys", [[0], [0, 1], [1, 0], [1, 1]], ids=str)
def test_threads_that_collide_on_a_descriptor_are_told_so(mount, tmp_path, keys):
    mounted = mount(write(tmp_path / "run.hipo", samples.ordinary_file()))
    tree = open_tree(mounted.path)
    positions = [slots(tree, name)[0] for name in ("REC_Particle_px", "REC_Particle_py")]
    descriptor = os.open(mounted / "stream.root", os.O_RDONLY)
    for key in keys:
        size, _ = KEY.unpack_from(os.pread(descriptor, KEY_READ, positions[key]))
    with pytest.raises(OSError, match="Input/output"):
        os.pread(descriptor, size, positions[1])
    with pytest.raises(OSError, match="Input/output"):
        os.close(descriptor)
    assert "DisableImplicitMT" in (mounted / ".failures.txt").read_text()


@pytest.fixture
def short(mount, tmp_path):
    """A mount of 120 records, whose memory holds a tenth of them."""
    file = samples.large_file(144, record_kb=1200)
    return mount(write(tmp_path / "run.hipo", file), "memory=16M", "nocache")


def test_threads_that_start_in_the_middle_read_the_data_about_once(short):
    tree = open_tree(short.path)
    tables = [slots(tree, name) for name in FEW]
    ranges = [range(first, first + 30) for first in (60, 0, 90, 30)]
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda some: read_clusters(short.path, tables, some), ranges))
    assert short.stats()["times_read"] <= 1.1


def test_a_branch_that_is_first_read_late_joins_the_others(short):
    tree = open_tree(short.path)
    early, late = [slots(tree, name) for name in FEW], slots(tree, "REC_Traj_layer")
    with open(short / "stream.root", "rb", buffering=0) as opened:
        for cluster in range(120):
            for table in early if cluster < 50 else [*early, late]:
                read_basket(opened, table[cluster])
    assert short.stats()["times_read"] <= 1.15


def test_a_branch_that_is_no_longer_read_is_no_longer_fetched(mount, tmp_path):
    file = samples.large_file(60, record_kb=1200, compression=7)
    mounted = mount(write(tmp_path / "run.hipo", file), "memory=16M", "nocache")
    tree = open_tree(mounted.path)
    once = [slots(tree, f"REC_Traj_{name}") for name in "xyz"]
    with open(mounted / "stream.root", "rb", buffering=0) as opened:
        dropped = sum(len(read_basket(opened, table[0])) for table in once)
        wanted = sum(len(read_basket(opened, at)) for at in slots(tree, "REC_Particle_pz"))
    assert mounted.stats()["bytes_inflated"] < 1.5 * wanted + 10 * dropped


def test_damage_fails_its_read_and_all_later_ones_of_the_descriptor(mount, tmp_path):
    written = write(tmp_path / "run.hipo", samples.large_file(24, record_kb=1200))
    written.patch(written.records[15].payload, b"\xff" * 64)
    mounted = mount(written)
    table = slots(open_tree(mounted.path), "REC_Particle_pz")
    descriptor = os.open(mounted / "stream.root", os.O_RDONLY)
    assert os.pread(descriptor, KEY_READ, table[0])
    for position in (table[15], table[16], table[0], 0):
        with pytest.raises(OSError) as caught:
            os.pread(descriptor, KEY_READ, position)
        assert caught.value.errno == errno.EIO
    with pytest.raises(OSError):
        os.close(descriptor)
    assert "record 15" in mounted.log


def test_two_rows_of_a_bank_of_scalars_fail_its_branches_alone(mount, tmp_path):
    file = samples.ordinary_file(records=1)
    file.records.append(Record([Event(), Event([samples.CONFIG.bank([1, 2], [3, 4], [5, 6])])]))
    mounted = mount(write(tmp_path / "run.hipo", file))
    tree = open_tree(mounted.path)
    for name in ("RUN_config_run", "nRUN_config"):
        with pytest.raises(OSError):
            read_clusters(mounted.path, [slots(tree, name)], [0])
    assert "event 51 has 2 rows of RUN::config" in mounted.log
    ((got,),) = read_clusters(mounted.path, [slots(tree, "REC_Particle_pz")], [0])
    assert_same(got, Model.of(file).column("REC::Particle", "pz").byteswap())


@pytest.mark.once
def test_a_long_chain_of_a_wide_dictionary_opens_at_once_up_to_the_limit(mount, tmp_path):
    columns = tuple(Column(f"c{i}", "I") for i in range(2500))
    rare = [Schema(f"W{n}", 1, n, columns) for n in range(8)]
    file = samples.large_file(240, record_kb=8000, compression=0)
    file = File([*file.schemas, *rare], file.records, json_schemas=False)
    file.records.append(Record([Event([rare[0].bank(*([i] for i in range(2500)))])]))
    written = write(tmp_path / "run.hipo", file)
    for folder, links in {"fits": 250, "long": 500}.items():
        (tmp_path / folder).mkdir()
        for number in range(links):
            os.link(written.path, tmp_path / folder / f"run_{number}.hipo")
    mounted = mount(tmp_path, "memory=256M", "nocache")

    with pytest.raises(OSError):
        (mounted / "long/@all/stream.root").open("rb")
    assert "@only, or make a TChain" in mounted.log
    assert open_tree(mounted / "long/@all/@only,REC_Particle").num_entries == 500 * 24001
    with open(mounted / "fits/@all/stream.root", "rb", buffering=0) as opened:
        assert opened.read(4) == b"root"
    assert mounted.stats()["records_read"] == 1
