"""Fixtures and markers for the tests that go through real mounts; pytest.ini lists the markers."""

import contextlib
import itertools
import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

from support import product, watchdog
from support.mount import Mount
from support.shim import Shim

pytest_plugins = ["support.root", "support.servers.fixtures"]

TIMEOUT = 180
# These come first, so that no worker is left alone with one of their files at the end.
SLOW_GROUPS = ("delivery", "faults", "remote")
# The files in which several threads meet. Single tests elsewhere have the mark "threads".
THREADED_FILES = {
    *("test_changes", "test_crowds", "test_held_names", "test_signals", "test_waiting"),
    *("test_analysis", "test_cache", "test_index", "test_loops", "test_readahead", "test_reruns"),
    "test_skims",
}


def _suits(item, sanitizer):
    if sanitizer and item.get_closest_marker("once"):
        return False
    is_threaded = item.path.stem in THREADED_FILES or item.get_closest_marker("threads")
    return sanitizer != "thread" or bool(is_threaded)


def pytest_collection_modifyitems(config, items):
    sanitizer = product.sanitizer()
    config.hook.pytest_deselected(items=[item for item in items if not _suits(item, sanitizer)])
    items[:] = [item for item in items if _suits(item, sanitizer)]
    items.sort(key=lambda item: item.path.parent.name not in SLOW_GROUPS)
    if os.geteuid() != 0 and os.environ.get("CI") != "true":
        for item in items:
            if item.get_closest_marker("root"):
                item.add_marker(pytest.mark.skip(reason="needs root"))


@pytest.fixture(scope="session", autouse=True)
def _watchdog():
    signal.signal(watchdog.TIMEOUT_SIGNAL, lambda *_: pytest.fail("the test ran out of time"))
    watchdog.start()
    yield
    watchdog.stop()


@pytest.fixture(autouse=True)
def _contained(request, tmp_path, tmp_path_factory, monkeypatch):
    """Limits the test's time, keeps it out of the user's cache, and clears mounts in tmp_path."""
    marker = request.node.get_closest_marker("timeout")
    cache = tmp_path_factory.mktemp("xdg")
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache))
    watchdog.arm(marker.args[0] if marker else TIMEOUT, tmp_path)
    yield
    watchdog.clear_mounts(tmp_path)
    watchdog.disarm()
    shutil.rmtree(cache, ignore_errors=True)


@contextlib.contextmanager
def _public_directory():
    path = Path(tempfile.mkdtemp(prefix="hipofs-test-")).resolve()
    path.chmod(0o755)
    try:
        yield path
    finally:
        watchdog.clear_mounts(path)
        shutil.rmtree(path, ignore_errors=True)


@contextlib.contextmanager
def _mounter():
    with _public_directory() as top, contextlib.ExitStack() as mounts:
        numbers = itertools.count()

        def start(source, *options, **settings):
            mounted = Mount(source, top / str(next(numbers)), *options, **settings)
            mounts.callback(lambda: print(f"log of {mounted.path}:\n{mounted.log}"))
            return mounts.enter_context(mounted)

        yield start


@pytest.fixture
def public_tmp():
    """Like tmp_path, but other users can reach it."""
    with _public_directory() as path:
        yield path


@pytest.fixture
def mount(_contained, public_tmp):
    """mount(source, *options, **settings) gives a support.mount.Mount that other users can reach.

    It is unmounted after the test, which fails if the daemon does not end cleanly.
    """
    with _mounter() as start:
        yield start


@pytest.fixture(scope="module")
def module_mount():
    """The same as `mount`, for a mount that the tests of a module share."""
    with _mounter() as start:
        yield start


@pytest.fixture
def shim():
    """A support.shim.Shim, to be passed as mount(..., shim=shim)."""
    with _public_directory() as path:
        library = shutil.copy(product.build_directory() / "tests/support/libioshim.so", path)
        handle = Shim(path, Path(library))
        yield handle
        handle.lift_all()
