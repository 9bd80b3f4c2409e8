"""--index: it fills the disk cache without a mount, and says when it cannot."""

import contextlib
import os
import pty
import subprocess

import pytest

from support import product
from support.caching import PARTICLE, TRAJ, check, visit
from support.model import Model
from support.product import run_hipofs, wait_until
from support.samples import large_file, ordinary_file
from support.writer import write


@pytest.fixture
def source(tmp_path):
    return write(tmp_path / "data/run.hipo", ordinary_file(records=6, events=300))


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


def test_index_fills_the_cache_for_a_directory(mount, tmp_path, cache):
    names = ["a.hipo", "deeper/b.HIPO"]
    sources = [write(tmp_path / "data" / name, ordinary_file(i)) for i, name in enumerate(names)]
    done = run_hipofs("--index", "-o", f"cache_dir={cache},keep=REC::Tr*", tmp_path / "data")
    assert (done.returncode, done.stdout) == (0, "")
    assert "\r" not in done.stderr

    mounted = mount(tmp_path / "data", cache_dir=cache)
    for name, source in zip(names, sources, strict=True):
        check(mounted / name, source, TRAJ, "path")
        size = (mounted / name / "REC_Particle/px").stat().st_size
        assert size == 4 * Model.of(source.file).rows(PARTICLE)
    assert mounted.stats()["records_read"] == 0


@pytest.mark.parametrize("compression", [1, 10])
def test_index_stores_a_bank_that_is_larger_than_memory(mount, tmp_path, cache, compression):
    source = write(tmp_path / "run.hipo", large_file(30, 0, 300, compression=compression))
    options = f"cache_dir={cache},keep=REC_Traj,memory=8M"
    assert run_hipofs("--index", "-o", options, source.path).returncode == 0
    assert visit(mount, source, "memory=8M", bank=TRAJ, name="z", cache_dir=cache) == 0


def test_index_reads_only_for_what_the_cache_lacks(mount, shim, source, cache):
    def index(keep):
        shim.forget()
        options = f"cache_dir={cache},keep={keep}"
        done = run_hipofs("--index", "-o", options, source.path, env=shim.environment)
        assert done.returncode == 0
        middle = source.records[3].payload
        return any(read.offset <= middle < read.offset + read.length for read in shim.reads())

    shim.watch(source)
    assert index(PARTICLE)
    assert not index(PARTICLE)
    assert index(TRAJ)
    assert visit(mount, source, bank=TRAJ, name="x", cache_dir=cache) == 0


def test_index_names_a_damaged_file_and_does_the_others(mount, source, cache):
    write(source.path.parent / "bad.hipo", ordinary_file()).ruin(2)
    done = run_hipofs("--index", "-o", f"cache_dir={cache},keep=REC::P*", source.path.parent)
    assert done.returncode == 1
    assert "bad.hipo" in done.stdout
    assert visit(mount, source, cache_dir=cache) == 0


@pytest.mark.parametrize(("keep", "warns"), [("REC::Partcle", True), (PARTICLE, False)])
def test_index_says_if_keep_matches_no_bank(source, cache, keep, warns):
    done = run_hipofs("--index", "-o", f"cache_dir={cache},keep={keep}", source.path)
    assert (done.returncode, f"keep={keep} matches" in done.stderr) == (0, warns)


def test_index_fails_if_the_cache_cannot_be_written(source, cache):
    cache.write_text("a file")
    done = run_hipofs("--index", "-o", f"cache_dir={cache}", source.path)
    assert done.returncode == 1
    assert "cache_dir=" in done.stdout + done.stderr


@pytest.mark.parametrize("files", [1, 12], ids=["skipped", "evicted"])
def test_index_fails_if_the_cache_is_too_small(tmp_path, cache, files):
    for number in range(files):
        write(tmp_path / f"data/{number}.hipo", large_file(12 // files, record_kb=100))
    done = run_hipofs("--index", "-o", f"cache_dir={cache},cache_size=4M,keep=*", tmp_path / "data")
    assert done.returncode == 1
    assert "cache_size=" in done.stdout


def test_index_shows_progress_and_throughput_on_a_terminal(shim, source, cache):
    hang = shim.hang(source, start=source.records[3].payload, end=source.records[3].end)
    ours, theirs = pty.openpty()
    os.set_blocking(ours, False)
    shown = bytearray()

    def has_progress():
        with contextlib.suppress(BlockingIOError):
            shown.extend(os.read(ours, 4096))
        return b"%" in shown and b"B/s" in shown

    command = [product.binary(), "--index", "-o", f"cache_dir={cache}", source.path]
    env = product.environment({**shim.environment, "TERM": "xterm"})
    with subprocess.Popen(command, stderr=theirs, env=env) as process, hang:
        wait_until(has_progress, "a progress bar")
    os.close(ours)
    os.close(theirs)
    assert process.returncode == 0
