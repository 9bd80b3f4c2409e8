"""The tree of a mounted file and of a mounted directory."""

import errno
import json
import os
import stat

import numpy as np
import pytest

from support import samples
from support.model import KEYS, Model, assert_same, assert_tree_matches
from support.writer import Column, Event, File, Record, Schema, write

FILE = samples.ordinary_file()
MODEL = Model.of(FILE)
BANKS = {"RUN_config", "REC_Particle", "REC_Calorimeter", "REC_Traj", "MC_Lund"}
TOP = {"README.txt", "info.json", "banks.txt", "_events", *BANKS}


@pytest.fixture(scope="module")
def tree(module_mount, tmp_path_factory):
    return module_mount(write(tmp_path_factory.mktemp("tree") / "run.hipo", FILE))


def error_of(call, *arguments):
    with pytest.raises(OSError) as raised:
        call(*arguments)
    return raised.value.errno


def test_a_file_lists_every_bank_once(tree):
    assert sorted(os.listdir(tree)) == sorted(TOP)


def test_a_bank_lists_each_column_in_three_forms(tree):
    columns = [column.name for column in samples.PARTICLE.columns] + list(KEYS)
    forms = [name + suffix for name in columns for suffix in ("", ".npy", ".txt")]
    expected = [*forms, "table.txt", "table.parquet", "schema.json"]
    assert sorted(os.listdir(tree / "REC_Particle")) == sorted(expected)


def test_columns_hold_the_values_that_were_written(tree):
    assert_tree_matches(tree.path, MODEL)


def test_npy_files_carry_type_and_shape(tree):
    for name, expected in MODEL.all_columns():
        array = np.load(tree / f"{name}.npy")
        assert (array.dtype, array.shape) == (expected.dtype, expected.shape), name
        assert_same(array, expected, name)


def test_a_bank_without_rows_has_empty_columns_and_all_its_offsets(tree):
    assert (tree / "MC_Lund/pid").read_bytes() == b""
    assert np.fromfile(tree / "MC_Lund/_offsets", "<i8").tolist() == [0] * (MODEL.events + 1)


def test_the_exact_name_of_a_bank_resolves(tree):
    assert os.listdir(tree / "REC::Particle") == os.listdir(tree / "REC_Particle")
    assert_same((tree / "REC::Particle/px").read_bytes(), MODEL.column("REC::Particle", "px"))


@pytest.mark.parametrize(
    "name", ["REC", "rec_particle", "REC:Particle", "REC_Particle/PX", "REC_Particle/px.csv"]
)
def test_other_names_do_not_exist(tree, name):
    assert error_of(os.stat, tree / name) == errno.ENOENT


def test_banks_txt_gives_rows_events_and_bytes(tree):
    lines = (tree / "banks.txt").read_text().splitlines()
    expected = {}
    for schema in samples.SCHEMAS:
        counts = MODEL.counts(schema.name)
        width = sum(column.width for column in schema.columns)
        numbers = [counts.sum(), np.count_nonzero(counts), counts.sum() * width]
        expected[schema.name.replace("::", "_")] = numbers
    assert {name: list(map(int, rest)) for name, *rest in map(str.split, lines)} == expected
    assert len(set(map(len, lines))) == 1


def test_info_json_describes_the_file(mount, tmp_path):
    records = [Record([Event()] * 3), Record([Event()] * 2, tag=1), Record([Event()] * 4)]
    file = File(samples.SCHEMAS, records, config=[("run", "5038")], tag_names=[("dvcs", 2)])
    info = mount(write(tmp_path / "run.hipo", file)).info()
    expected = {
        "events": 9,
        "complete": True,
        "record_tags": {"0": 7, "1": 2},
        "codec": "lz4",
        "layout": "whole-record",
        "config": {"run": "5038"},
        "tag_names": {"dvcs": 2},
    }
    assert {key: info[key] for key in expected} == expected


def test_source_id_follows_the_source_and_not_the_mount(mount, tmp_path):
    path = write(tmp_path / "run.hipo", FILE).path
    first, second = (mount(path).info()["source_id"] for _ in range(2))
    write(path, samples.ordinary_file(seed=1))
    assert first == second != mount(path).info()["source_id"]


def test_schema_json_describes_the_bank(mount, tmp_path):
    columns = (Column("pid", "I", description="LUND code"), Column("cov", "F", 5))
    file = File([Schema("REC::CovMat", 300, 38, columns)])
    mounted = mount(write(tmp_path / "run.hipo", file))
    schema = json.loads((mounted / "REC_CovMat/schema.json").read_text())
    assert (schema["name"], schema["group"], schema["item"]) == ("REC::CovMat", 300, 38)
    assert [
        (each["name"], np.dtype(each["dtype"]), each["length"], each["description"])
        for each in schema["columns"]
    ] == [("pid", np.int32, 1, "LUND code"), ("cov", np.float32, 5, "")]


@pytest.mark.parametrize("compression", [0, 1])
def test_the_extremes_of_all_six_types_survive(mount, tmp_path, compression):
    schema = Schema.of("ALL::types", 1, 1, "b/B,s/S,i/I,l/L,f/F,d/D")
    integers = [[info.min, -1, 0, 1, info.max] for info in map(np.iinfo, ("i1", "i2", "i4", "i8"))]
    floats = [
        [info.max, info.smallest_subnormal, -0.0, -np.inf, np.nan]
        for info in map(np.finfo, ("f4", "f8"))
    ]
    events = [Event([schema.bank(*integers, *floats)])] * 2
    file = File([schema], [Record(events, compression=compression)])
    assert_tree_matches(mount(write(tmp_path / "run.hipo", file)).path, Model.of(file))


def test_attributes_suit_ordinary_tools(tree):
    inodes = [tree.path.stat().st_ino]
    for path in tree.path.rglob("*"):
        status = path.lstat()
        inodes.append(status.st_ino)
        assert stat.S_IMODE(status.st_mode) == (0o755 if path.is_dir() else 0o644), path
        assert not os.access(path, os.W_OK), path
        assert stat.S_ISDIR(status.st_mode) == (path.name in {"_events", *BANKS}), path
        if stat.S_ISREG(status.st_mode):
            # With fewer blocks, tar -S and cp would take the file for sparse.
            assert status.st_blocks * 512 >= status.st_size, path
    assert len(set(inodes)) == len(inodes) > 100


def test_stats_json_shows_the_options_and_the_work_done(mount, tmp_path):
    written = write(tmp_path / "run.hipo", FILE)
    mounted = mount(written, "threads=3,io_depth=5,memory=32M")
    before = mounted.stats()
    (mounted / "REC_Particle/px").read_bytes()
    after = mounted.stats()
    assert (after["threads"], after["io_depth"], after["memory_limit"]) == (3, 5, 32 << 20)
    assert (before["passes"], after["passes"]) == (0, 1)
    assert (before["records_read"], after["records_read"]) == (0, len(written.records))
    assert after["running_passes"] == []


def test_the_default_thread_count_follows_the_affinity(mount, tmp_path):
    one_core = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    assert mount(write(tmp_path / "run.hipo", FILE), prefix=one_core).stats()["threads"] == 1


WRITES = {
    "open": lambda bank: os.open(bank / "px", os.O_WRONLY),
    "create": lambda bank: (bank / "new").touch(),
    "truncate": lambda bank: os.truncate(bank / "px", 0),
    "unlink": lambda bank: (bank / "px").unlink(),
    "rename": lambda bank: (bank / "px").rename(bank / "new"),
    "mkdir": lambda bank: (bank / "new").mkdir(),
    "chmod": lambda bank: (bank / "px").chmod(0o600),
    "symlink": lambda bank: (bank / "new").symlink_to("px"),
}


@pytest.mark.parametrize("change", WRITES)
def test_a_write_gets_erofs(tree, change):
    assert error_of(WRITES[change], tree / "REC_Particle") == errno.EROFS


def test_a_directory_shows_its_subdirectories_and_hipo_files(mount, tmp_path):
    names = ["a.hipo", "B.HIPO", "période 1/run 2, é.Hipo", "deep/er/c.hipo", "old.hipo/d.hipo"]
    files = {name: samples.ordinary_file(seed, records=1) for seed, name in enumerate(names)}
    for name, file in files.items():
        write(tmp_path / name, file)
    (tmp_path / "empty").mkdir()
    write(tmp_path / "a.hipo.bak", FILE)
    (tmp_path / "notes.txt").write_text("hidden")

    mounted = mount(tmp_path)
    assert set(os.listdir(mounted)) == {name.split("/")[0] for name in names} | {"empty"}
    assert os.listdir(mounted / "empty") == []
    for hidden in ("notes.txt", "a.hipo.bak", "deep/.stats.json"):
        assert error_of(os.stat, mounted / hidden) == errno.ENOENT
    for name, file in files.items():
        assert set(os.listdir(mounted / name)) == TOP
        assert_tree_matches(mounted / name, Model.of(file))


def test_symbolic_links_are_followed(mount, tmp_path):
    written = write(tmp_path / "store/run.dat", FILE)
    write(tmp_path / "store/more/other.hipo", FILE)
    runs = tmp_path / "runs"
    runs.mkdir()
    (runs / "absolute.hipo").symlink_to(written.path)
    (runs / "relative.hipo").symlink_to("../store/run.dat")
    (runs / "more").symlink_to("../store/more")

    mounted = mount(runs)
    for name in ("absolute.hipo", "relative.hipo", "more/other.hipo"):
        assert_tree_matches(mounted / name, MODEL)
    assert_tree_matches(mount(runs / "relative.hipo").path, MODEL)


def test_in_a_directory_a_bad_file_fails_alone(mount, tmp_path):
    write(tmp_path / "good.hipo", FILE)
    write(tmp_path / "ruined.hipo", FILE).ruin(1)
    (tmp_path / "empty.hipo").touch()
    (tmp_path / "text.hipo").write_text("This is no HIPO file.\n" * 10)

    mounted = mount(tmp_path)
    assert sorted(os.listdir(mounted)) == sorted(os.listdir(tmp_path))
    for name in ("ruined.hipo", "empty.hipo", "text.hipo"):
        assert error_of(open, mounted / name / "REC_Particle/px") == errno.EIO
        assert name in mounted.log
    assert_tree_matches(mounted / "good.hipo", MODEL)
