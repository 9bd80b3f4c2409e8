"""events.root, read through uproot and as bytes. clients/test_cern_root.py runs ROOT itself."""

import errno
import os
import random
import re
import struct
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pytest
import uproot

from support import samples
from support.model import Model, assert_same
from support.root import assert_root_file_matches, expected_branches
from support.writer import Column, Event, File, Record, Schema, write

FEW = ["REC_Particle_pid", "REC_Particle_pz", "REC_Calorimeter_energy", "RUN_config_event"]


def open_tree(path):
    return uproot.open(path / "events.root")["events"]


def baskets(tree, names):
    """The position and size of each basket of these branches, in the order of the file."""
    tables = [
        (tree[name].member("fBasketSeek"), tree[name].member("fBasketBytes")) for name in names
    ]
    return sorted((int(at), int(n)) for table in tables for at, n in zip(*table, strict=True) if n)


def test_random_files_give_the_values_that_were_written(mount, tmp_path):
    files = {f"seed{seed}.hipo": samples.random_file(seed) for seed in range(16)}
    for name, file in files.items():
        write(tmp_path / name, file)
    mounted = mount(tmp_path, "memory=4M")
    for name, file in files.items():
        assert_root_file_matches(mounted / name / "events.root", Model.of(file))


@pytest.mark.parametrize("seed", range(3))
def test_random_chains_and_selections_do_too(mount, tmp_path, seed):
    pick = random.Random(seed)
    files = samples.random_chain(seed, pick)
    for number, file in enumerate(files):
        write(tmp_path / f"run_{number}.hipo", file)
    top, model = mount(tmp_path) / "@all", Model.of(*files)
    first, end = sorted(pick.sample(range(model.events), 2))
    for name, part in {
        "": model,
        "@tag1": model.tagged(1),
        f"@{first}-{end}": model.range(first, end),
        "@tag0/@3-40": model.tagged(0).range(3, 40),
    }.items():
        assert_root_file_matches(top / name / "events.root", part)


def test_no_events_make_a_tree_without_entries(mount, tmp_path):
    empty, full = File(samples.SCHEMAS, [Record([])]), samples.ordinary_file()
    write(tmp_path / "empty.hipo", empty)
    write(tmp_path / "full.hipo", full)
    mounted = mount(tmp_path)
    assert_root_file_matches(mounted / "empty.hipo/events.root", Model.of(empty))
    assert_root_file_matches(mounted / "full.hipo/@tag9/events.root", Model.of(full).tagged(9))


def test_only_keeps_the_banks_named_even_without_rows(mount, tmp_path):
    file = samples.ordinary_file()
    path = (
        mount(write(tmp_path / "run.hipo", file))
        / "@only,REC_Particle.pz,REC_Traj._offsets,MC_Lund"
    )
    model = Model.of(file).only({"REC::Particle": ["pz"], "REC::Traj": [], "MC::Lund": None})
    assert_root_file_matches(path / "events.root", model)


def test_awkward_names_become_unique_identifiers(mount, tmp_path):
    long = "x" * 300
    wishes = {
        "A::b": {"c": "_A_b_c"},
        "A_b": {"c": "A_b_c", "é": "A_b___", "p-x": "A_b_p_x_2", "p_x": "A_b_p_x"},
        "A": {"b_c": "A_b_c_2"},
        "3D": {"x": "_3D_x"},
        "static": {"cast": "static_cast_2"},
        "ew": {long: f"ew_{long[:100]}", long + "y": f"ew_{long[:100]}_2"},
    }
    schemas = [
        Schema(bank, 1, item, tuple(Column(name, "I") for name in columns))
        for item, (bank, columns) in enumerate(wishes.items())
    ]
    numbers = iter(range(100))
    event = Event([each.bank(*([next(numbers)] for _ in each.columns)) for each in schemas])
    tree = open_tree(mount(write(tmp_path / "run.hipo", File(schemas, [Record([event])]))).path)

    names = [name for columns in wishes.values() for name in columns.values()]
    assert [tree[name].array().tolist() for name in names] == [[[n]] for n in range(len(names))]
    assert tree[names[-1]].count_branch.name == "new_2"
    keys = tree.keys()
    assert len(set(keys)) == len(keys) == len(names) + len(schemas) + 3
    assert all(re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) for name in keys)


def test_a_name_does_not_depend_on_which_banks_have_rows(mount, tmp_path):
    schemas = [Schema.of("A", 1, 1, "b_c/I"), Schema.of("A_b", 1, 2, "c/I")]
    file = File(schemas, [Record([Event([schemas[1].bank([7])])])])
    tree = open_tree(mount(write(tmp_path / "run.hipo", file)).path)
    assert tree.arrays(filter_name="A*").tolist() == [{"A_b_c": [], "A_b_c_2": [7]}]


def test_banks_of_one_row_are_scalars_unless_an_event_has_two(mount, tmp_path):
    names = ["RUN::config", "HEL::online", "MC::Header", "RECFT::Event", "REC::Events"]
    schemas = [Schema.of(name, 1, item, "a/B,b/D,c/S#2") for item, name in enumerate(names)]
    one = Event([each.bank([-7], [2.5], [[1, 2]]) for each in schemas])
    two = Event([schemas[1].bank([1, 2], [3, 4], [[5, 6], [7, 8]])])
    file = File(schemas, [Record([Event(), one, Event(), Event(), one] * 900), Record([two])])
    mounted = mount(write(tmp_path / "run.hipo", file))
    assert_root_file_matches(mounted / "@0-4500/events.root", Model.of(file).range(0, 4500))
    assert "several rows" not in mounted.log
    assert_root_file_matches(mounted / "events.root", Model.of(file))
    assert "an event has several rows of HEL::online" in mounted.log
    first = open_tree(mounted.path).arrays(filter_name="*_a", entry_stop=2, how=dict)
    assert [each.tolist() for each in first.values()] == [
        [0, -7],
        [[], [-7]],
        [0, -7],
        [0, -7],
        [[], [-7]],
    ]


def test_banks_without_rows_take_next_to_no_space(mount, tmp_path):
    file = samples.ordinary_file(records=2, events=6000)
    columns = tuple(Column(f"c{i}", "BSIFLD"[i % 6]) for i in range(50))
    file.schemas = [*file.schemas, Schema("MC::Event", 1, 1, columns), Schema("W", 1, 2, columns)]
    mounted = mount(write(tmp_path / "run.hipo", file))
    assert_root_file_matches(mounted / "events.root", Model.of(file))
    filled = (mounted / "@filled/events.root").stat().st_size
    assert (mounted / "events.root").stat().st_size < 1.1 * filled


def test_clusters_end_with_records_and_small_records_are_joined(mount, tmp_path):
    large = samples.large_file(6, record_kb=1500)
    small = samples.ordinary_file(records=70, events=3)
    write(tmp_path / "large.hipo", large)
    write(tmp_path / "small.hipo", small)
    mounted = mount(tmp_path)
    for name, starts in {"large": [0, 150, 300, 450, 600], "small": [0, 96, 192, 210]}.items():
        tree = open_tree(mounted / f"{name}.hipo")
        assert all(branch.entry_offsets == starts for branch in tree.branches)
        assert tree.member("fClusterRangeEnd").tolist() == [start - 1 for start in starts[1:-1]]


def test_keys_follow_each_other_from_the_header_to_the_end(mount, tmp_path):
    path = mount(write(tmp_path / "run.hipo", samples.ordinary_file(records=40))) / "events.root"
    data, position, found = path.read_bytes(), 100, []
    while position < len(data):
        size, own_position = struct.unpack_from(">i14xq", data, position)
        assert own_position == position
        found.append((position, size))
        position += size
    tree = open_tree(path.parent)
    assert position == len(data) == path.stat().st_size
    assert found[5:] == baskets(tree, tree.keys())


def test_any_range_in_any_order_gives_the_same_bytes_whatever_is_cached(mount, tmp_path):
    file = samples.large_file(6, record_kb=300)
    file.records.append(Record([Event()] * 5000))
    written = write(tmp_path / "run.hipo", file)
    path = mount(written) / "events.root"
    assert_root_file_matches(path, Model.of(file))
    whole, tree = path.read_bytes(), open_tree(path.parent)
    edges = [at for at, _ in baskets(tree, tree.keys())]
    short = mount(written, "memory=4M", "nocache") / "events.root"

    def read_ranges(seed):
        pick = random.Random(seed)
        with open(short, "rb", buffering=0) as opened:
            for _ in range(150):
                near_edge = pick.choice(edges) + pick.randint(-40, 140)
                start = pick.choice(
                    [pick.randrange(edges[0]), pick.randrange(len(whole)), near_edge]
                )
                length = int(2 ** pick.uniform(0, 17))
                got = os.pread(opened.fileno(), length, start)
                assert_same(got, whole[start : start + length], f"{length} bytes at {start}")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(read_ranges, range(4)))


@pytest.mark.once
def test_past_4_gib_and_2_to_the_31_rows(mount, tmp_path):
    schema = Schema.of("BIG", 1, 1, "v/B")
    filler = Record([Event([schema.bank(np.zeros(1 << 21))])] * 4, repeat=257)
    last = Record([Event([schema.bank([1, -2, 3])]), Event(), Event([schema.bank([-128])])])
    mounted = mount(write(tmp_path / "big.hipo", File([schema], [filler, last])), "nocache")
    tree = open_tree(mounted.path)
    assert tree["BIG_v"].member("fBasketSeek")[257] > 1 << 32
    assert tree["BIG_v"].member("fTotBytes") > 2 << 31
    assert tree["BIG_v"].array(entry_start=-3).tolist() == [[1, -2, 3], [], [-128]]
    assert tree["nBIG"].array(entry_start=-4).tolist() == [1 << 21, 3, 0, 1]


@pytest.mark.once
def test_clusters_grow_where_baskets_would_be_too_many(mount, tmp_path):
    schema = Schema("W", 1, 1, tuple(Column(f"c{i}", "B") for i in range(3996)))
    row = [[i % 100] for i in range(3996)]
    records = [Record([Event()], repeat=32 * 800 - 1), Record([Event([schema.bank(*row)])])]
    mounted = mount(write(tmp_path / "wide.hipo", File([schema], records)), "memory=64M")
    branch = open_tree(mounted.path)["W_c3995"]
    assert branch.entry_offsets == [0, 32, *range(64, 32 * 800 + 1, 64)]
    assert branch.array(entry_start=-2).tolist() == [[], [95]]
    assert mounted.stats()["memory_peak"] <= 64 << 20


def test_a_layout_beyond_its_share_of_memory_is_refused_with_advice(mount, tmp_path):
    columns = tuple(Column(f"c{i}", "B") for i in range(3000))
    schemas = [Schema(f"W{n}", 1, n, columns) for n in range(3)]
    file = File(
        schemas, [Record([Event([each.bank([1]) for each in schemas])])], json_schemas=False
    )
    written = write(tmp_path / "wide.hipo", file)
    short = mount(written, "memory=4M")
    with pytest.raises(OSError):
        (short / "events.root").read_bytes()
    (advice,) = set(re.findall(r"its layout needs (memory=\d+M)", short.log))
    assert (mount(written, advice) / "events.root").stat().st_size > 0


def test_opening_a_counted_file_reads_no_record(mount, tmp_path):
    written, cache = write(tmp_path / "run.hipo", samples.large_file(5)), tmp_path / "cache"
    with mount(written, cache_dir=cache) as first:
        size = (first / "events.root").stat().st_size
    again = mount(written, cache_dir=cache)
    assert open_tree(again.path).num_entries == Model.of(written.file).events
    assert ((again / "events.root").stat().st_size, again.stats()["records_read"]) == (size, 0)


def read_with_one_descriptor(path, tree):
    with open(path, "rb", buffering=0) as opened:
        for position, size in baskets(tree, FEW):
            assert len(os.pread(opened.fileno(), size, position)) == size


def read_with_uproot(path, tree):
    """It opens the file anew for each range."""
    for first, end in pairwise(tree.common_entry_offsets()):
        tree.arrays(FEW, entry_start=first, entry_stop=end)


def read_whole(path, tree):
    with open(path, "rb") as opened:
        while opened.read(1 << 20):
            pass


@pytest.mark.parametrize("read", [read_with_one_descriptor, read_with_uproot, read_whole])
def test_reading_in_order_inflates_each_record_once_though_memory_is_short(mount, tmp_path, read):
    records = 60
    written = write(tmp_path / "run.hipo", samples.large_file(records * 6 // 5, record_kb=1200))
    mounted = mount(written, "memory=8M", "nocache")
    tree = open_tree(mounted.path)
    counted = mounted.stats()["records_read"]
    read(mounted / "events.root", tree)
    # The first records are read again as the branches become known.
    assert mounted.stats()["records_read"] - counted <= records * 1.25


@pytest.mark.parametrize("handler", [uproot.MemmapSource, uproot.MultithreadedFileSource])
def test_a_reader_that_goes_branch_by_branch_reads_later_steps_once(mount, tmp_path, handler):
    records, in_step = 96, 12
    written = write(tmp_path / "run.hipo", samples.large_file(records * 6 // 5, record_kb=1200))
    mounted = mount(written, "memory=64M", "nocache")
    with uproot.open(mounted / "events.root", handler=handler) as file:
        tree = file["events"]
        steps = tree.iterate(FEW, step_size=tree.num_entries * in_step // records, library="np")
        totals = [mounted.idle_stats()["records_read"] for _ in steps]
    assert totals[-1] - totals[1] <= 1.15 * (records - 2 * in_step)


def test_readahead_does_not_run_into_the_range_of_another_thread(mount, shim, tmp_path):
    written = write(tmp_path / "run.hipo", samples.large_file(72, record_kb=1200))
    mounted = mount(written, "memory=8M", "nocache", shim=shim)
    shim.watch(written)
    tree = open_tree(mounted.path)
    every = list(baskets(tree, FEW))
    middle = len(written.records) // 2
    cut = middle * len(every) // len(written.records)

    def read(some):
        """Returns where in the source the furthest read for them began."""
        before = len(shim.reads(written))
        with open(mounted / "events.root", "rb", buffering=0) as opened:
            for position, size in some:
                assert len(os.pread(opened.fileno(), size, position)) == size
        return max(call.offset for call in shim.reads(written)[before:])

    assert read(every[cut:]) == written.records[-1].position
    assert read(every[:cut]) == written.records[middle - 1].position


def test_branches_that_are_not_read_are_not_fetched(mount, tmp_path):
    written = write(tmp_path / "run.hipo", samples.large_file(20, record_kb=2000, compression=7))
    mounted = mount(written, "memory=16M", "nocache")
    tree = open_tree(mounted.path)
    counted = mounted.stats()["bytes_inflated"]
    read_with_one_descriptor(mounted / "events.root", tree)
    expected = expected_branches(Model.of(written.file))
    wanted = sum(expected[name][0].nbytes for name in FEW)
    assert mounted.stats()["bytes_inflated"] - counted < 1.5 * wanted


def test_damage_that_the_pass_meets_fails_open(mount, tmp_path):
    written = write(tmp_path / "run.hipo", samples.ordinary_file())
    written.patch(written.records[2].payload, b"\xff" * 64)
    mounted = mount(written)
    with pytest.raises(OSError) as caught:
        open_tree(mounted.path)
    assert caught.value.errno == errno.EIO
    assert "record 2" in mounted.log


def test_a_failed_read_of_the_source_fails_the_read_and_the_close(mount, tmp_path, shim):
    written = write(tmp_path / "run.hipo", samples.large_file(20))
    mounted = mount(written, "memory=8M", "nocache", shim=shim)
    tree = open_tree(mounted.path)
    shim.fail(written.path, errno.EIO)
    with pytest.raises(OSError):
        tree["REC_Traj_x"].array()

    descriptor = os.open(mounted / "events.root", os.O_RDONLY)
    with pytest.raises(OSError):
        for position, size in baskets(tree, ["REC_Traj_y"]):
            os.pread(descriptor, size, position)
    with pytest.raises(OSError):
        os.close(descriptor)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    return write(
        tmp_path_factory.mktemp("root") / "run.hipo", samples.large_file(40, record_kb=1200)
    )


def test_fetching_a_whole_first_cluster_does_not_gather_every_branch(mount, large):
    """As a plain Draw does."""
    mounted = mount(large, "nocache")
    tree = open_tree(mounted)
    first_cluster = [basket for each in tree for basket in baskets(tree, [each.name])[:1]]
    with (mounted / "events.root").open("rb", buffering=0) as file:
        for at, size in first_cluster + baskets(tree, ["REC_Particle_pz"])[1:]:
            assert len(os.pread(file.fileno(), size, at)) == size
    assert mounted.stats()["memory_kept"] < (mounted / "events.root").stat().st_size / 2


@pytest.mark.parametrize(
    "source", [uproot.source.fsspec.FSSpecSource, uproot.MultithreadedFileSource]
)
def test_uproot_plans_its_steps_without_reading_a_record(mount, large, source):
    mounted = mount(large, "nocache", "memory=32M")
    tree = uproot.open(mounted / "events.root", handler=source)["events"]
    before = mounted.stats()["records_read"]
    assert 0 < tree.num_entries_for("1 MB", FEW) < tree.num_entries
    assert mounted.stats()["records_read"] == before
