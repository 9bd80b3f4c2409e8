"""The Python module, each time in an interpreter of its own."""

import subprocess
import sys
import textwrap
from pathlib import Path

import psutil
import pytest

from support import samples, watchdog
from support.cluster import user_environment
from support.model import Model
from support.product import PATIENCE, wait_until
from support.writer import write

pytestmark = pytest.mark.once

FILE = samples.ordinary_file()
PRELUDE = f"""
import json, mmap, os, sys
import hipofs
PX, SIZE = "REC_Particle/px", {Model.of(FILE).column("REC::Particle", "px").nbytes}
"""


@pytest.fixture
def python(tmp_path):
    """Starts a script beside a.hipo and b.hipo. It must leave no mount, process or directory."""
    for name in ("a.hipo", "b.hipo"):
        write(tmp_path / name, FILE)

    def start(script, env=None):
        return subprocess.Popen(
            [sys.executable, "-c", PRELUDE + textwrap.dedent(script)],
            cwd=tmp_path,
            env=user_environment(tmp_path) | (env or {}),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def leftovers():
        commands = (" ".join(p.info["cmdline"] or []) for p in psutil.process_iter(["cmdline"]))
        mounts = [path for path in watchdog.fuse_mounts() if path.is_relative_to(tmp_path)]
        return [c for c in commands if f"{tmp_path}/" in c], mounts, [*tmp_path.glob("hipofs-*")]

    yield start
    wait_until(lambda: not any(leftovers()), "the end of all that the script started")


def finish(process):
    _, log = process.communicate(timeout=PATIENCE)
    assert process.returncode == 0, log
    return log


def test_a_block_mounts_with_options_and_ends_although_a_map_is_open(python):
    script = """
        options = {"memory": "64M", "keep": ["REC::Traj", "RUN::*"], "salvage": False}
        with hipofs.mount("a.hipo", cache_dir='a,"b\\\\', **options) as root:
            assert json.loads((root / ".stats.json").read_text())["memory_limit"] == 64 << 20
            file = open(root / PX, "rb")
            mapped = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
            assert len(mapped[:]) == SIZE
        assert not root.exists()
        assert os.listdir('a,"b\\\\')
    """
    assert finish(python(script)) == ""


def test_a_list_is_chained_on_the_mountpoint_given(python):
    script = """
        with hipofs.mount(iter(["b.hipo", "a.hipo"]), "my/mnt", nocache=True) as root:
            assert str(root) == os.path.abspath("my/mnt")
            assert len((root / "@all" / PX).read_bytes()) == 2 * SIZE
        assert os.listdir("my/mnt") == []
    """
    finish(python(script))


def test_a_url_is_mounted(python, server):
    write(server.root / "run.hipo", FILE)
    finish(python(f"assert (hipofs.mount('{server.url}/run.hipo') / PX).stat().st_size == SIZE"))


def test_a_cell_may_run_twice_and_be_edited(python):
    script = """
        first, second = hipofs.mount("a.hipo"), hipofs.mount("a.hipo")
        assert first.path == second.path
        with hipofs.mount("a.hipo"):
            with hipofs.mount("a.hipo"):
                pass
            assert "REC_Particle" in [path.name for path in first.iterdir()]

        for megabytes in (64, 64, 32):
            root = hipofs.mount("a.hipo", "mnt", memory=f"{megabytes}M")
            assert json.load(open(f"{root}/.stats.json"))["memory_limit"] == megabytes << 20
        os.system("fusermount3 -u mnt")
        assert (hipofs.mount("a.hipo", "mnt", memory="32M") / PX).exists()
        hipofs.mount("a.hipo", "mnt", memory="32M").unmount()
        assert os.listdir("mnt") == []
    """
    finish(python(script))


def test_a_killed_interpreter_leaves_nothing_although_its_child_lives(python):
    script = """
        root = hipofs.mount("a.hipo")
        if os.fork() == 0:
            sys.exit()
        os.wait()
        assert (root / PX).exists()
        if os.fork():
            print(root, flush=True)
        sys.stdin.read()
    """
    with python(script) as process:
        root = Path(process.stdout.readline().strip())
        assert root in watchdog.fuse_mounts()
        process.kill()
        wait_until(lambda: root.name not in [p.name for p in root.parent.iterdir()], "the unmount")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("'absent.hipo'", "absent.hipo: No such file"),
        ("'a.hipo', colour='red'", "colour"),
        ("'a.hipo', 'b.hipo'", "is not a directory"),
        ("[]", "empty"),
    ],
)
def test_a_failure_raises_with_the_message_of_hipofs(python, arguments, message):
    _, log = python(f"hipofs.mount({arguments})").communicate(timeout=PATIENCE)
    assert "MountError: " in log.splitlines()[-1]
    assert message in log.splitlines()[-1]


def test_the_end_of_a_block_raises_if_a_failure_was_passed_over(python, tmp_path):
    write(tmp_path / "b.hipo", FILE).ruin(1)
    script = """
        def analyse(**options):
            with hipofs.mount(".", **options) as root:
                return sum(path.stat().st_size for path in root.glob("*.hipo/" + PX))

        assert analyse(ignore_errors=True) == SIZE + 1
        try:
            with hipofs.mount("b.hipo") as root:
                open(root / PX)
        except OSError:
            analyse()
    """
    _, log = python(script).communicate(timeout=PATIENCE)
    assert "b.hipo: record 1 at byte" in log.partition("ReadError: results from")[2]


def test_a_mount_arrives_in_another_process_as_its_path(python):
    script = """
        import multiprocessing, pathlib, pickle
        root = hipofs.mount("a.hipo")
        assert pickle.loads(pickle.dumps(root)) == root.path
        with multiprocessing.get_context("fork").Pool(1) as pool:
            assert pool.map(pathlib.Path.is_mount, [root]) == [True]
    """
    finish(python(script))


def test_what_hipofs_logs_reaches_stderr(python):
    assert "REC::Nothing" in finish(python("hipofs.mount('a.hipo', keep='REC::Nothing')"))


def test_so_does_the_hint_for_a_slip_in_a_path(python):
    printed = finish(
        python("with hipofs.mount('a.hipo') as root: (root / 'rec_particle').exists()")
    )
    assert "the nearest is REC_Particle" in printed


@pytest.mark.parametrize(
    ("first_line", "bar"),
    [("", "hipofs: 100%"), ("sys.modules['tqdm.auto'] = None", "4/4 records")],
)
def test_a_pass_shows_its_progress(python, shim, tmp_path, first_line, bar):
    script = f"""
        {first_line}
        with hipofs.mount("a.hipo", progress=True) as root:
            input("mounted\\n")
            (root / PX).stat()
    """
    process = python(script, shim.environment)
    assert process.stdout.readline() == "mounted\n"
    with shim.hang(tmp_path / "a.hipo"):
        print(file=process.stdin, flush=True)
        shown = ""
        while "0/4" not in shown:
            shown += process.stderr.read(1)
    process.wait(PATIENCE)
    assert bar in process.stderr.read()
