"""A hipofs daemon in the foreground and its mount. Tests get one from the `mount` fixture.

    mounted = mount(source, "memory=16M", "salvage")
    numpy.fromfile(mounted / "REC_Particle/px", "<f4")
    assert mounted.stats()["passes"] == 1

Starting does not touch the mount, so a test's first access is the very first. Outside pytest, use
`with Mount(source, scratch_directory, "nocache") as mounted`.
"""

import contextlib
import gc
import json
import os
import re
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from support import product, watchdog
from support.product import PATIENCE, StrPath, assert_clean, wait_until
from support.shim import Shim


class MountError(AssertionError):
    """The daemon ended without mounting."""

    def __init__(self, status: int, log: str) -> None:
        super().__init__(f"hipofs ended with status {status} before it mounted:\n{log}")
        self.status = status
        self.log = log


class Mount:
    """Mounts source on directory/mnt, or on `mountpoint`, and logs to directory/log.

    Each of `options` is passed to -o. The daemon's $XDG_CACHE_HOME is directory/cache, so its cache
    starts empty; give two mounts the same `cache_dir` to share one. `prefix` is a command that
    executes the daemon in its own place, such as prlimit or setpriv.
    """

    def __init__(
        self,
        source: StrPath,
        directory: Path,
        *options: str,
        cache_dir: Path | None = None,
        env: Mapping[str, str] | None = None,
        prefix: Sequence[StrPath] = (),
        shim: Shim | None = None,
        binary: StrPath | None = None,
        mountpoint: Path | None = None,
    ) -> None:
        self.path = (mountpoint or directory / "mnt").resolve()
        self.cache_dir = cache_dir or directory / "cache/hipofs"
        self.shim = shim
        self._log = directory / "log"
        self._ended = False
        directory.mkdir(parents=True, exist_ok=True)
        self.path.mkdir(parents=True, exist_ok=True)

        if cache_dir:
            options = (*options, f"cache_dir={cache_dir}")
        flags = [word for option in options for word in ("-o", option)]
        variables = {"XDG_CACHE_HOME": str(directory / "cache"), **(env or {})}
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                [*prefix, binary or product.binary(), "-f", *flags, source, self.path],
                env=product.environment({**variables, **(shim.environment if shim else {})}),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        watchdog.guard(self.pid, self.path)
        try:
            wait_until(lambda: self.is_mounted() or self.process.poll() is not None, "the mount")
            if self.process.returncode is not None:
                assert_clean(self.log)
                raise MountError(self.process.returncode, self.log)
        except BaseException:
            self._clear()
            raise

    def __truediv__(self, name: StrPath) -> Path:
        return self.path / name

    def __fspath__(self) -> str:
        return str(self.path)

    def __enter__(self) -> "Mount":
        return self

    def __exit__(self, *_: object) -> None:
        self.unmount()

    @property
    def pid(self) -> int:
        return self.process.pid

    @property
    def log(self) -> str:
        """All that the daemon has printed so far."""
        return self._log.read_text(errors="backslashreplace")

    def is_mounted(self) -> bool:
        return self.path in watchdog.fuse_mounts()

    def stats(self) -> Any:
        return json.loads((self / ".stats.json").read_bytes())

    def idle_stats(self) -> Any:
        """Waits for all jobs to end. A read that joins one spares a record, so counts vary."""
        return wait_until(lambda: (stats := self.stats())["jobs"] == 0 and stats, "the last job")

    def info(self, directory: StrPath = "") -> Any:
        return json.loads((self / directory / "info.json").read_bytes())

    def peak_rss(self) -> int:
        """In bytes. It says nothing where product.sanitizer() is set."""
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(re.findall(r"VmHWM:\s*(\d+) kB", status)[0]) * 1024

    def descriptors(self) -> int:
        return len(os.listdir(f"/proc/{self.pid}/fd"))

    def unmount(self) -> None:
        """Unmounts, and fails unless the daemon ends cleanly. A second call does nothing."""
        if self._ended:
            return
        if self.shim:
            self.shim.lift_all()
        if self.process.poll() is None and not self._fusermount():
            gc.collect()  # A forgotten memmap keeps the mount busy.
            if not self._fusermount():
                self.process.terminate()
        self.wait()

    def wait(self, status: int = 0) -> None:
        """Waits for a daemon that was told to end. It must leave this status and no mount."""
        try:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.wait(PATIENCE)
            ended, left = self.process.returncode, self.is_mounted()
        finally:
            self._clear()
        assert_clean(self.log)
        assert ended is not None, f"hipofs did not end:\n{self.log}"
        assert ended == status, f"hipofs ended with status {ended}:\n{self.log}"
        assert not left, f"hipofs left its mount behind:\n{self.log}"

    def kill(self) -> None:
        """Ends the daemon with SIGKILL, and clears the mount that it leaves."""
        self._clear()
        assert_clean(self.log)

    def _fusermount(self) -> bool:
        command = ["fusermount3", "-u", str(self.path)]
        return subprocess.run(command, capture_output=True, check=False).returncode == 0

    def _clear(self) -> None:
        self._ended = True
        self.process.send_signal(signal.SIGKILL)
        self.process.wait()
        watchdog.clear_mounts(self.path)
        watchdog.release(self.pid)
