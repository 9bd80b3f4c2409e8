"""--cat and --export give what a mount gives, without one."""

import contextlib
import json
import os
import pty
import signal
import subprocess
import time

import pytest

from support import product, samples
from support.damage import DAMAGES
from support.model import Model, assert_same
from support.product import PATIENCE, run_hipofs, wait_until
from support.writer import Composite, Event, File, Record, write

NO_PATH, OUTPUT = 10, 11
PX = "REC_Particle/px"
FILE = samples.ordinary_file()
ANALYSIS = ["REC_*/[px]*.npy", "REC_Particle/_offsets", "REC_Traj/z.txt", "RUN_config/event"]


@pytest.fixture
def source(tmp_path):
    return write(tmp_path / "run 1.hipo", FILE).path


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Its first records have no REC::Traj, so equal shares of two files lie in other records."""
    file = samples.large_file(24, record_kb=200)
    first = file.records[0]
    lean = [[n for n in e.nodes if n.schema is not samples.TRAJ] for e in first.events]
    file.records.insert(0, Record([Event(nodes) for nodes in lean], repeat=40))
    return write(tmp_path_factory.mktemp("large") / "large.hipo", file).path


def files_in(directory):
    return sorted(str(p.relative_to(directory)) for p in directory.rglob("*") if not p.is_dir())


def export(*arguments, **options):
    done = run_hipofs("--export", *arguments, **options)
    assert (done.returncode, done.stdout) == (0, ""), done.stderr


def start(*arguments, env=None, **options):
    command = [product.binary(), *arguments]
    return subprocess.Popen(command, env=product.environment(env), **options)


def cat(*arguments):
    with start("--cat", *arguments, stdout=subprocess.PIPE) as process:
        printed = process.stdout.read()
    assert process.returncode == 0
    return printed


def passes(stats, path):
    return round(json.loads(stats)["bytes_read"] / path.stat().st_size, 1)


def assert_same_as_mounted(out, mounted):
    for name in set(files_in(out)) - {".stats.json"}:
        assert_same((out / name).read_bytes(), (mounted / name).read_bytes(), name)


@pytest.mark.parametrize("seed", range(4))
def test_an_export_has_the_paths_and_bytes_of_a_mount(tmp_path, out, mount, seed):
    source = write(tmp_path / "run.hipo", samples.random_file(seed) if seed else FILE).path
    # With so few descriptors, most files are opened for each write.
    export(source, out, ".", "events.root", "@1-7/*/table.*", prefix=["prlimit", "--nofile=64"])
    mounted = mount(source)
    unlisted = [str(p.relative_to(mounted.path)) for p in mounted.path.glob("*/table.*")]
    expected = {*files_in(mounted.path), "events.root", *(f"@1-7/{name}" for name in unlisted)}
    assert files_in(out) == sorted(expected)
    assert_same_as_mounted(out, mounted)


def test_unlisted_names_are_exported_too(source, out, mount):
    names = ["events.hipo", "events.parquet", "_origin/entry.npy"]
    selections = ["@all", "@filled", "@only,REC_Particle.px", "@where,REC_Particle,px.gt.1"]
    paths = sorted(f"{selection}/{name}" for selection in selections for name in names)
    export(source, out, *paths)
    assert files_in(out) == paths
    assert_same_as_mounted(out, mount(source))


def test_a_composite_may_have_another_format_outside_the_range(tmp_path, out, mount):
    def event(*nodes):
        return Event([Composite(group, 1, form, [(7,) * len(form)]) for group, form in nodes])

    records = [Record([event((5, "i"), (6, "i"))]), Record([event((6, "i")), event((5, "l"))])]
    source = write(tmp_path / "run.hipo", File([], records)).path
    paths = ["@0-2/@nodes/5_1/c0", "@0-2/@nodes/6_1/c0", "@2-3/@nodes/5_1/c0"]
    export(source, out, *paths)
    assert files_in(out) == paths
    assert_same_as_mounted(out, mount(source, "nocache"))


def test_patterns_go_through_files_and_chains(tmp_path, out):
    files = {"a.hipo": FILE, "é [1].hipo": samples.ordinary_file(1)}
    for name, file in files.items():
        write(tmp_path / "runs" / name, file)
    export(tmp_path / "runs", out, f"*/{PX}", f"é [1].hipo/{PX}", f"/../@all/./{PX}")
    models = {"@all": Model.of(*files.values())} | {n: Model.of(f) for n, f in files.items()}
    assert files_in(out) == [f"{name}/{PX}" for name in models]
    for name, model in models.items():
        assert_same((out / name / PX).read_bytes(), model.column("REC::Particle", "px"))


def test_cat_prints_in_the_order_given(source, mount):
    paths = ["REC_Traj/x.npy", "info.json", PX, "@3-9/REC_Particle/table.txt", PX, "events.root"]
    mounted = mount(source)
    assert cat(source, *paths) == b"".join((mounted / path).read_bytes() for path in paths)


@pytest.mark.parametrize("options", ["nocache", "memory=8M", "nocache,salvage"])
def test_columns_that_memory_or_disk_hold_take_one_pass(large, out, options):
    export("-o", options, large, out, *ANALYSIS, "info.json", "banks.txt", ".stats.json")
    assert passes((out / ".stats.json").read_bytes(), large) == 1


@pytest.mark.parametrize("selection", ["@filled", "@where,REC_Particle,py.gt.0"])
def test_the_pass_of_a_selection_keeps_the_columns_behind_it(large, out, selection):
    export("-o", "nocache", large, out, f"{selection}/REC_*/[px]*.npy", ".stats.json")
    assert passes((out / ".stats.json").read_bytes(), large) == 1


def test_cat_takes_one_pass_for_several_banks(large):
    printed = cat("-o", "nocache", large, PX, "REC_Traj/x", "REC_Calorimeter/time", ".stats.json")
    assert passes(printed[printed.rindex(b'{\n  "files_opened"') :], large) == 1


def test_cat_leaves_its_columns_in_the_disk_cache(large):
    size = len(cat(large, PX))
    assert passes(cat(large, PX, ".stats.json")[size:], large) == 0


@pytest.mark.parametrize("selection", [".", "@where,REC_Particle,py.gt.0", "@joined"])
def test_columns_that_nothing_holds_take_one_pass_under_the_cap(large, out, mount, selection):
    names = [*ANALYSIS, "REC_Traj/table.parquet", "REC_Traj/_entry.npy", "_events/table.txt"]
    patterns = [f"{selection}/{name}" for name in names]
    export("-o", "nocache,memory=16M", large, out, *patterns, ".stats.json")
    stats = (out / ".stats.json").read_bytes()
    assert passes(stats, large) == 1
    assert json.loads(stats)["memory_peak"] <= 16 << 20
    assert_same_as_mounted(out, mount(large))


@pytest.mark.parametrize("pattern", ["REC_*/nothing*", "REC_Particle/pq", f"{PX}/x", "@9-5"])
def test_a_pattern_that_matches_nothing_writes_nothing(source, out, pattern):
    done = run_hipofs("--export", source, out, PX, pattern)
    assert done.returncode == NO_PATH
    assert pattern in done.stderr
    assert not out.exists()


@pytest.mark.parametrize("path", ["REC_Particle/p?", "REC_Particle"])
def test_cat_prints_nothing_unless_each_path_is_a_file(source, path):
    done = run_hipofs("--cat", source, PX, path)
    assert (done.returncode, done.stdout) == (NO_PATH, "")
    assert path in done.stderr


@pytest.mark.parametrize(
    "words", ["--cat S", "--export S D", "--cat --export S D P", "--cat --overwrite S P"]
)
def test_wrong_arguments_are_refused(words):
    assert run_hipofs(*words.split()).returncode == 2


def test_a_file_is_overwritten_only_on_request(source, out):
    (out / PX).parent.mkdir(parents=True)
    (out / PX).write_text("mine")
    done = run_hipofs("--export", source, out, "REC_*/p?")
    assert done.returncode == OUTPUT
    assert f"{out / PX} exists; add --overwrite" in done.stderr
    assert (files_in(out), (out / PX).read_text()) == ([PX], "mine")

    export("--overwrite", source, out, PX)
    assert_same((out / PX).read_bytes(), Model.of(FILE).column("REC::Particle", "px"))


def test_a_damaged_file_is_left_out_and_the_others_are_written(tmp_path, out):
    DAMAGES["lz4"].write(tmp_path / "runs/a.hipo")
    write(tmp_path / "runs/b.hipo", FILE)
    done = run_hipofs("--export", tmp_path / "runs", out, "*/REC_Particle/p[xy]")
    assert done.returncode == 4
    assert done.stderr.count("LZ4 block is damaged") == 1
    assert files_in(out) == [f"b.hipo/{PX}", "b.hipo/REC_Particle/py"]


@pytest.mark.root
def test_a_full_disk_leaves_no_file(large, out):
    out.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1M", "tmpfs", out], check=True)
    try:
        done = run_hipofs("--export", large, out, *ANALYSIS)
        assert (done.returncode, files_in(out)) == (OUTPUT, [])
        assert "No space left on device" in done.stderr
    finally:
        subprocess.run(["umount", out], check=True)


def test_a_write_that_fails_leaves_no_file(large, out):
    limit = ["prlimit", "--fsize=100000"]
    done = run_hipofs("--export", "-o", "nocache", large, out, *ANALYSIS, prefix=limit)
    assert (done.returncode, files_in(out)) == (OUTPUT, [])
    assert "File too large" in done.stderr


def test_progress_shows_on_a_terminal_and_ctrl_c_leaves_no_file(large, out, shim):
    shim.hang(large, start=large.stat().st_size // 2, end=large.stat().st_size // 2 + 1)
    ours, theirs = pty.openpty()
    patterns = ["REC_Particle/schema.json", "RUN_config/event"]
    process = start("--export", large, out, *patterns, env=shim.environment, stderr=theirs)
    with contextlib.ExitStack() as stack:
        for undo in (process.kill, lambda: os.close(ours), lambda: os.close(theirs)):
            stack.callback(undo)
        shim.wait_for_hang()
        shown = b""
        while b"writing" not in shown or b"% [" not in shown:
            shown += os.read(ours, 4096)
        (unfinished,) = wait_until(lambda: files_in(out))
        assert unfinished.startswith("RUN_config/.hipofs-")
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE) == -signal.SIGINT
    assert files_in(out) == []


@pytest.mark.parametrize("path", [PX, "REC_Traj/table.txt", f"@where,REC_Particle/{PX}"])
def test_cat_begins_before_the_end_is_read(large, shim, path):
    shim.hang(large, start=large.stat().st_size * 3 // 4, end=large.stat().st_size * 3 // 4 + 1)
    options = ["-o", "nocache,memory=64M"]
    process = start("--cat", *options, large, path, env=shim.environment, stdout=subprocess.PIPE)
    with process, contextlib.ExitStack() as stack:
        stack.callback(process.kill)
        assert len(process.stdout.read(10000)) == 10000


def test_cat_fails_at_damage_behind_what_it_has_printed(tmp_path):
    DAMAGES["lz4"].write(tmp_path / "a.hipo")
    done = run_hipofs("--cat", tmp_path / "a.hipo", f"{PX}.txt")
    assert done.returncode == 4
    assert "LZ4 block is damaged" in done.stderr


def test_a_name_that_no_disk_takes_is_refused_before_any_work(source, out):
    long = "@only," + ",".join(["REC_Particle.px"] * 20)
    done = run_hipofs("--export", source, out, PX, f"{long}/{PX}")
    assert (done.returncode, out.exists()) == (OUTPUT, False)
    assert "--cat" in done.stderr
    assert cat(source, f"{long}/{PX}") == cat(source, PX)


def test_cat_does_not_mix_two_versions_of_a_source(tmp_path):
    source = write(tmp_path / "run.hipo", FILE).path
    pipe = subprocess.PIPE
    with start("--cat", source, "REC_Traj/table.txt", PX, stdout=pipe, stderr=pipe) as process:
        assert process.stdout.read(10000)  # The rest does not fit the pipe.
        write(tmp_path / "new", samples.ordinary_file(1)).path.replace(source)
        time.sleep(1)  # in which a change must show
        _, complaint = process.communicate()
    assert process.returncode == 3
    assert b"changed" in complaint


def test_a_cut_on_a_part_does_not_depend_on_other_files(tmp_path, mount):
    write(tmp_path / "runs/a.hipo", FILE)
    bad = write(tmp_path / "runs/b.hipo", FILE)
    os.truncate(bad.path, bad.records[1].payload + 9)
    path, mounted = f"@all/@parts/000000/@where,REC_Particle/{PX}", mount(tmp_path / "runs")
    assert cat(tmp_path / "runs", path) == (mounted / "a.hipo" / PX).read_bytes()
    assert os.listdir(mounted / "@all/@parts/000000/@parts") == ["000000"]


def test_a_slip_in_a_path_is_named(source):
    assert "the nearest is REC_Particle" in run_hipofs("--cat", source, "rec_particle/px").stderr


def test_cat_ends_quietly_when_its_reader_leaves(large):
    pipe = subprocess.PIPE
    with start("--cat", large, "REC_Traj/table.txt", stdout=pipe, stderr=pipe) as process:
        assert b"_entry" in process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == -signal.SIGPIPE


@pytest.mark.root
def test_without_the_fuse_device_a_mount_names_the_forms_that_work(source, out, tmp_path):
    script = 'mount -t tmpfs tmpfs /dev && mknod /dev/null c 1 3 && exec "$@"'
    container = ["unshare", "--mount", "sh", "-c", script, "-"]
    out.mkdir()
    assert "--cat and --export" in run_hipofs(source, out, prefix=container).stderr
    export(source, out, PX, prefix=container)
    assert files_in(out) == [PX]
