"""How a mount ends: by a signal or by fusermount3, also while its source hangs."""

import contextlib
import errno
import os
import signal
import subprocess

import pytest

from support import product
from support.command import COLUMN, PX, finish, is_mounted
from support.product import PATIENCE, wait_until


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_unmounts_although_a_file_is_open(source, mount, number):
    mounted = mount(source, prefix=["env", "--default-signal"])
    held = os.open(mounted / COLUMN, os.O_RDONLY)
    mounted.process.send_signal(number)
    mounted.wait()
    with pytest.raises(OSError, match=os.strerror(errno.ENOTCONN)):
        os.close(held)


def test_under_nohup_a_hangup_is_ignored(source, mount):
    mounted = mount(source, prefix=["nohup"])
    mounted.process.send_signal(signal.SIGHUP)
    assert (mounted / COLUMN).read_bytes() == PX
    assert mounted.is_mounted()


@contextlib.contextmanager
def reading(path):
    with subprocess.Popen(["cat", path], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as cat:
        try:
            yield cat
        finally:
            cat.kill()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("state", ["slow", "hung"])
def test_a_signal_unmounts_during_a_pass(source, mount, shim, number, state):
    mounted = mount(source, shim=shim)
    hang = shim.hang(source, start=source.records[1].position, end=source.records[2].position)
    with reading(mounted / COLUMN) as cat:
        shim.wait_for_hang()
        mounted.process.send_signal(number)
        if state == "slow":
            wait_until(lambda: not mounted.is_mounted(), "the mount to go")
            hang.lift()
        mounted.wait()
        assert (cat.communicate(timeout=PATIENCE)[0], cat.returncode) == (b"", 1)


def test_a_signal_unmounts_while_a_request_hangs_in_the_source(source, mount, shim, tmp_path):
    # libfuse joins its threads in turn, so those behind the hung one are never joined.
    tsan = product.environment()["TSAN_OPTIONS"] + ":report_thread_leaks=0"
    mounted = mount(tmp_path, shim=shim, env={"TSAN_OPTIONS": tsan})
    shim.hang(source, "open stat")
    with reading(mounted / "run.hipo" / COLUMN) as cat:
        shim.wait_for_hang()
        mounted.process.terminate()
        mounted.wait()
        assert cat.wait(PATIENCE) == 1


def test_fusermount_unmounts_during_a_pass_whose_reader_has_left(source, mount, shim):
    mounted = mount(source, shim=shim)
    shim.hang(source, start=source.records[1].position, end=source.records[2].position)
    with reading(mounted / COLUMN):
        shim.wait_for_hang()
    subprocess.run(["fusermount3", "-u", mounted], check=True)
    mounted.wait()


def test_a_detached_daemon_does_not_unmount_its_successor(source, mount):
    old = mount(source)
    held = os.open(old, os.O_PATH)
    subprocess.run(["fusermount3", "-uz", old], check=True)
    new = mount(source, mountpoint=old.path)
    old.process.terminate()
    assert old.process.wait(PATIENCE) == 0
    os.close(held)
    assert (new / COLUMN).read_bytes() == PX


@pytest.mark.parametrize("form", [(), ("-f",), ("--", "true")])
def test_a_signal_ends_a_start_that_hangs(source, target, shim, start, form):
    shim.hang(source)
    process = start(source, target, *form, env=shim.environment)
    shim.wait_for_hang()
    process.terminate()
    assert finish(process) == -signal.SIGTERM
    assert not is_mounted(target)
