"""A source, a mountpoint, and a way to start the command on them."""

import contextlib
import os
import signal
import subprocess

import pytest

from support import product, watchdog
from support.command import FILE, daemons
from support.machine import assert_no_reports
from support.product import wait_until
from support.writer import write


@pytest.fixture
def source(tmp_path):
    return write(tmp_path / "run.hipo", FILE)


@pytest.fixture
def target(tmp_path):
    """A mountpoint. All daemons on it must end once it is unmounted, with no sanitizer report."""
    path = tmp_path / "mnt"
    path.mkdir()
    yield path
    watchdog.clear_mounts(path)
    try:
        wait_until(lambda: not daemons(path), "the daemons to end")
    finally:
        for pid in daemons(path):
            os.kill(pid, signal.SIGKILL)
    assert_no_reports(tmp_path)


@pytest.fixture
def start():
    """Starts hipofs without waiting for it, with pipes for all streams that are not given."""
    with contextlib.ExitStack() as stack:

        def started(*arguments, env=None, prefix=(), **settings):
            pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
            command = [*prefix, product.binary(), *arguments]
            process = subprocess.Popen(command, env=product.environment(env), **pipes | settings)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield started
