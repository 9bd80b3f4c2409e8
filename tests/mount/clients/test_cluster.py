"""The Dask worker plugin, with a real scheduler and worker processes, and the Slurm script."""

import importlib
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from distributed import Client

from support import product, samples, writer
from support.cluster import Cluster, user_environment
from support.command import is_mounted
from support.model import Model
from support.product import PATIENCE, assert_clean, wait_until

HELPERS = product.ROOT / "mount-helpers"
PX = "REC_Particle/px"

pytestmark = pytest.mark.once


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    """The module, in a process that finds hipofs on its PATH."""
    monkeypatch.setenv("PATH", user_environment(tmp_path)["PATH"])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.syspath_prepend(HELPERS)
    return importlib.import_module("hipofs_dask")


def write_run(path, seed=0):
    """Returns the bytes of its px."""
    file = samples.ordinary_file(seed)
    writer.write(path, file)
    return Model.of(file).column("REC::Particle", "px").tobytes()


def daemons_of(mountpoint):
    """With a COMMAND, the daemon is a child of the hipofs that runs it."""
    found = psutil.Process().children(recursive=True)
    ours = [p for p in found if p.name() == "hipofs" and str(mountpoint) in p.cmdline()]
    return [process for process in ours if process.parent() in ours]


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE and process.num_threads() == 1
    except psutil.NoSuchProcess:
        return True


def test_workers_share_a_mount_that_ends_with_the_last_of_them(tmp_path, plugin):
    px = write_run(tmp_path / "run 1.hipo")
    mnt = tmp_path / "mnt"
    mount = plugin.HipoMount(tmp_path / "run 1.hipo", mnt, "memory=64M")

    with Cluster(tmp_path) as cluster:
        workers = {name: cluster.add_worker(name) for name in ("a", "b")}
        with Client(scheduler_file=str(cluster.scheduler_file), timeout=PATIENCE) as client:

            def read_on(name):
                task = client.submit(Path.read_bytes, mnt / PX, workers=name, pure=False)
                return task.result(PATIENCE)

            client.wait_for_workers(2, PATIENCE)
            listening = {
                connection.laddr.ip
                for process in cluster.processes
                for connection in psutil.Process(process.pid).net_connections()
            }
            assert listening == {"127.0.0.1"}

            client.register_plugin(mount)
            assert read_on("a") == read_on("b") == px
            assert len(daemons_of(mnt)) == 1

            client.unregister_worker_plugin(mount.name)
            assert not is_mounted(mnt)

            writer.write(tmp_path / "bad/run.hipo", samples.ordinary_file()).ruin(1)
            bad = plugin.HipoMount(tmp_path / "bad", mnt)
            client.register_plugin(bad)
            assert client.submit(os.path.getsize, mnt / "run.hipo" / PX).result(PATIENCE) == 1
            with pytest.raises(plugin.ReadError, match=r"run\.hipo: record 1"):
                client.unregister_worker_plugin(bad.name)
            client.register_plugin(mount)

            # Whichever of the two started hipofs, it must outlive them.
            workers["late"] = cluster.add_worker("late")
            assert read_on("late") == px
            workers["a"].kill()
            workers["b"].terminate()
            for name in ("a", "b"):
                workers[name].wait(PATIENCE)
            assert read_on("late") == px

            workers["late"].terminate()
            workers["late"].wait(PATIENCE)
            assert not is_mounted(mnt)


def test_the_mount_ends_when_its_last_user_is_killed(tmp_path):
    write_run(tmp_path / "run.hipo")
    script = "import hipofs_dask\nwith hipofs_dask.HipoMount('run.hipo', 'mnt'): input('ready\\n')"
    with subprocess.Popen(
        [sys.executable, "-c", script],
        cwd=tmp_path,
        env=user_environment(tmp_path),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as user:
        assert user.stdout.readline() == b"ready\n"
        assert is_mounted(tmp_path / "mnt")
        user.kill()
    wait_until(lambda: not is_mounted(tmp_path / "mnt"), "the unmount")


def test_a_failure_outlasts_the_worker_that_met_it(tmp_path, plugin):
    writer.write(tmp_path / "run.hipo", samples.ordinary_file()).ruin(1)
    mount = plugin.HipoMount(tmp_path / "run.hipo", tmp_path / "mnt")
    with (
        Cluster(tmp_path) as cluster,
        Client(scheduler_file=str(cluster.scheduler_file), timeout=PATIENCE) as client,
    ):
        first = cluster.add_worker("first")
        client.wait_for_workers(1, PATIENCE)
        client.register_plugin(mount)
        assert all(client.run(os.path.exists, tmp_path / "mnt" / PX).values())
        client.retire_workers(names=["first"])
        first.wait(PATIENCE)
        assert not is_mounted(tmp_path / "mnt")

        cluster.add_worker("second")
        assert client.submit(os.path.ismount, tmp_path / "mnt").result(PATIENCE)
        with pytest.raises(plugin.ReadError, match="record 1"):
            client.unregister_worker_plugin(mount.name)
        client.register_plugin(mount)
        client.unregister_worker_plugin(mount.name)


def test_a_mountpoint_serves_one_source_at_a_time(tmp_path, plugin):
    px = [write_run(tmp_path / f"{seed}.hipo", seed) for seed in range(2)]
    first, second = (plugin.HipoMount(tmp_path / f"{n}.hipo", tmp_path / "mnt") for n in range(2))
    with first as mnt:
        with pytest.raises(plugin.MountError, match="another source"), second:
            pass
        assert (mnt / PX).read_bytes() == px[0]
    with second as mnt:
        assert (mnt / PX).read_bytes() == px[1]


def test_the_end_of_a_block_raises_if_a_failure_was_passed_over(tmp_path, plugin):
    writer.write(tmp_path / "run.hipo", samples.ordinary_file()).ruin(1)
    mount = plugin.HipoMount(tmp_path / "run.hipo", tmp_path / "mnt")
    with pytest.raises(plugin.ReadError, match="record 1"), mount as mnt:
        (mnt / PX).stat()
    with plugin.HipoMount(tmp_path / "run.hipo", mnt, "ignore_errors"):
        (mnt / PX).stat()


def test_a_mount_that_the_plugin_did_not_make_is_refused(tmp_path, plugin, mount, monkeypatch):
    monkeypatch.setattr(plugin, "UNMOUNT_SECONDS", 0.1)
    px = write_run(tmp_path / "run.hipo")
    other = mount(tmp_path / "run.hipo")
    ours = plugin.HipoMount(tmp_path / "run.hipo", other.path)
    with pytest.raises(plugin.MountError, match="did not make"), ours:
        pass
    assert (other / PX).read_bytes() == px


def test_a_failed_mount_raises_with_the_message_of_hipofs(tmp_path, plugin):
    mount = plugin.HipoMount(tmp_path / "absent.hipo", tmp_path / "mnt")
    with pytest.raises(plugin.MountError, match=r"absent\.hipo"), mount:
        pass
    px = write_run(tmp_path / "absent.hipo")
    with mount as mnt:
        assert (mnt / PX).read_bytes() == px


@pytest.mark.parametrize("victim", [lambda p: p, psutil.Process.parent], ids=["daemon", "parent"])
def test_the_next_user_replaces_a_killed_hipofs(tmp_path, plugin, victim):
    px = write_run(tmp_path / "run.hipo")
    mount = plugin.HipoMount(tmp_path / "run.hipo", tmp_path / "mnt")
    with mount as mnt:
        (daemon,) = daemons_of(mnt)
        victim(daemon).kill()
        wait_until(lambda: has_ended(daemon), "the daemon to end")
        with mount:
            assert (mnt / PX).read_bytes() == px
    assert not is_mounted(mnt)


@pytest.fixture
def scratch(tmp_path):
    path = tmp_path / "node scratch, local"
    path.mkdir()
    return path


def array_task(scratch, task, *arguments, **variables):
    variables = {"SLURM_TMPDIR": str(scratch), "SLURM_ARRAY_TASK_ID": str(task), **variables}
    return subprocess.Popen(
        [HELPERS / "hipofs-array.sbatch", *arguments],
        cwd=scratch.parent,
        env=user_environment(scratch.parent) | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
    )


def finish(task):
    output, log = task.communicate(timeout=PATIENCE)
    assert_clean(log.decode())
    return task.returncode, output, log.decode()


def test_each_array_task_reads_its_own_file_and_leaves_only_the_cache(tmp_path, scratch):
    names = ["run 1.hipo", "run_$(2).hipo"]
    px = [write_run(tmp_path / name, seed) for seed, name in enumerate(names)]
    (tmp_path / "list").write_text("\r\n".join(names))
    command = ("sh", "-c", f'cat "$0/{PX}"')

    tasks = [array_task(scratch, task, "list", *command) for task in (1, 2)]
    assert [finish(task)[:2] for task in tasks] == [(0, px[0]), (0, px[1])]
    (cache,) = scratch.iterdir()
    assert cache.name == f"hipofs-cache-{os.getuid()}"
    assert any(path.is_file() for path in cache.rglob("*"))


def test_an_array_task_passes_on_options_and_the_status(tmp_path, scratch):
    write_run(tmp_path / "run.hipo")
    (tmp_path / "list").write_text("run.hipo\n")
    command = ("sh", "-c", f'cat "$0/{PX}"; exit 42')
    assert finish(array_task(scratch, 1, "list", *command, MOUNT_OPTIONS="nocache"))[0] == 42
    assert not list(scratch.iterdir())


def test_an_array_task_that_passed_over_a_failure_does_not_end_well(tmp_path, scratch):
    writer.write(tmp_path / "run.hipo", samples.ordinary_file()).ruin(1)
    (tmp_path / "list").write_text("run.hipo\n")
    command = ("sh", "-c", f'cat "$0/{PX}" | wc -c')
    status, _, log = finish(array_task(scratch, 1, "list", *command))
    assert status == 12 and "record 1" in log
    assert finish(array_task(scratch, 1, "list", *command, MOUNT_OPTIONS="ignore_errors"))[0] == 0


@pytest.mark.parametrize(("task", "cause"), [(0, "count from 1"), (2, "no source on line 2")])
def test_an_array_task_without_a_line_says_so(tmp_path, scratch, task, cause):
    (tmp_path / "list").write_text("run.hipo\n")
    status, _, log = finish(array_task(scratch, task, "list", "true"))
    assert status == 2
    assert cause in log


def test_a_cancelled_array_task_leaves_no_mountpoint(tmp_path, scratch):
    write_run(tmp_path / "run.hipo")
    (tmp_path / "list").write_text("run.hipo\n")
    task = array_task(scratch, 1, "list", "sh", "-c", "echo ready; exec sleep 600")
    assert task.stdout.readline() == b"ready\n"
    assert list(scratch.glob("hipofs.*"))
    os.killpg(task.pid, signal.SIGTERM)
    assert finish(task)[0] == 128 + signal.SIGTERM
    assert not list(scratch.glob("hipofs.*"))
