"""A Dask worker plugin that mounts one source at the same path on every worker's host.

The processes of a host share one mount, and so one memory budget and one pass over each file.
Each holds a shared lock on a file of users. The first starts `hipofs ... -- flock`, whose command
waits for that lock exclusively. So the mount ends when its last user leaves, even by SIGKILL.
hipofs has the locked file as its standard input, which keeps newcomers waiting until it is gone.
"""

from __future__ import annotations

import asyncio
import errno
import fcntl
import hashlib
import os
import socket
import subprocess
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from distributed import Status, Worker, WorkerPlugin

from hipofs import MountError, ReadError, _launch

__all__ = ["HipoMount", "MountError", "ReadError"]

UNMOUNT_SECONDS = 30
SCHEDULER_SECONDS = 10


class HipoMount(WorkerPlugin):
    """Mounts `source`, with hipofs's `-o options`, for as long as a process of the host needs it.

    Give it to `Client.register_plugin()`. As a context manager it mounts for the calling process,
    as a client needs in order to plan its work, and gives the mountpoint. If a read has failed on
    a host or a source has changed, `Client.unregister_worker_plugin()` raises ReadError, and so
    does the end of the `with` block on that host.
    """

    def __init__(
        self, source: str | os.PathLike[str], mountpoint: str | os.PathLike[str], options: str = ""
    ) -> None:
        self.source = _launch.absolute(source)
        self.mountpoint = Path(mountpoint).absolute()
        self.options = options
        self.name = f"hipofs:{self.mountpoint}"
        self._topic = ""  # of the scheduler's events, which outlast a worker
        self._held: list[IO[bytes]] = []

    def __getstate__(self) -> dict[str, Any]:
        """Each registration pickles it once, and so starts without failures."""
        return {**self.__dict__, "_held": [], "_topic": f"hipofs-{uuid.uuid4()}"}

    # Both run in a thread, because the worker's event loop must keep answering the scheduler.
    async def setup(self, worker: Worker) -> None:
        await asyncio.to_thread(self.__enter__)

    async def teardown(self, worker: Worker) -> None:
        causes = await asyncio.to_thread(self._leave) if self._held else ""
        # A worker that leaves may have outlived its scheduler, and has nobody to raise to.
        if worker.status == Status.closing:
            if causes:
                told = worker.scheduler.log_event(topic=self._topic, msg=causes)
                await asyncio.wait_for(told, SCHEDULER_SECONDS)
            return
        earlier = [event[1] for event in await worker.scheduler.events(topic=self._topic)]
        if causes or earlier:
            raise ReadError.of(self.mountpoint, "\n".join([*earlier, causes]).strip())

    def __enter__(self) -> Path:
        with self._turn() as state:
            self._clear_dead_mount()
            self._await_idle_mount(state)
            users = (state / "users").open("ab")
            try:
                fcntl.flock(users, fcntl.LOCK_SH)
                if self.mountpoint.is_mount():
                    self._check_same_source(state)
                else:
                    self._mount(state)
            except BaseException:
                users.close()
                raise
            self._held.append(users)
        return self.mountpoint

    def __exit__(self, raised: type[BaseException] | None = None, *_: object) -> None:
        causes = self._leave()
        if causes and not raised:
            raise ReadError.of(self.mountpoint, causes)

    def _leave(self) -> str:
        """Gives the failures of this host."""
        with self._turn() as state:
            causes = self._failures()
            with self._held.pop() as users:
                fcntl.flock(users, fcntl.LOCK_UN)  # closing would leave it to forked children
            self._clear_dead_mount()
            self._await_idle_mount(state)
        return causes

    def _failures(self) -> str:
        """What has gone wrong so far, in the reads of any process of this host."""
        try:
            return (self.mountpoint / ".failures.txt").read_text(errors="replace").rstrip()
        except OSError as error:
            died = error.errno == errno.ENOTCONN and "ignore_errors" not in self.options.split(",")
            return "hipofs died" if died else ""

    @contextmanager
    def _turn(self) -> Iterator[Path]:
        """Lets one process of the host at a time join or leave; gives their private directory."""
        state = self.mountpoint.with_name(f".{self.mountpoint.name}.{socket.gethostname()}")
        state.mkdir(mode=0o700, parents=True, exist_ok=True)
        if state.lstat().st_uid != os.geteuid():
            raise MountError(f"{state} belongs to another user: choose another mountpoint")
        with (state / "turn").open("ab") as turn:
            fcntl.flock(turn, fcntl.LOCK_EX)
            try:
                yield state
            finally:
                fcntl.flock(turn, fcntl.LOCK_UN)

    def _clear_dead_mount(self) -> None:
        """Removes what a killed hipofs left."""
        try:
            os.statvfs(self.mountpoint)
        except OSError as error:
            if error.errno == errno.ENOTCONN:
                subprocess.run(["fusermount3", "-uz", self.mountpoint], check=True)

    def _is_idle_mount(self, state: Path) -> bool:
        with (state / "users").open("ab") as users:
            try:
                # This waits for a hipofs that is ending, which may be one of an earlier mount.
                fcntl.flock(users, fcntl.LOCK_SH)
                fcntl.flock(users, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return self.mountpoint.is_mount()
            except BlockingIOError:
                return False
            finally:
                fcntl.flock(users, fcntl.LOCK_UN)

    def _await_idle_mount(self, state: Path) -> None:
        """A mount without users is about to end; waits for that."""
        deadline = time.monotonic() + UNMOUNT_SECONDS
        while self._is_idle_mount(state):
            if time.monotonic() > deadline:
                raise MountError(f"{self.mountpoint} holds a mount that this plugin did not make")
            time.sleep(0.05)

    def _fingerprint(self) -> str:
        """A digest, since a URL may hold a secret."""
        return hashlib.sha256(os.fsencode(f"{self.source}\0{self.options}")).hexdigest()

    def _check_same_source(self, state: Path) -> None:
        if (state / "source").read_text() != self._fingerprint():
            raise MountError(f"{self.mountpoint} is in use for another source or other options")

    def _mount(self, state: Path) -> None:
        self.mountpoint.mkdir(exist_ok=True)
        (state / "source").write_text(self._fingerprint())
        options = ["-o", self.options] if self.options else []
        arguments = [*options, self.source, str(self.mountpoint)]
        with (state / "users").open("r+b") as users, (state / "log").open("wb") as log:
            hipofs = _launch.start(arguments, "exec flock --exclusive 0", users, log)
        _launch.await_mount(hipofs, lambda: (state / "log").read_text(errors="replace"))
        assert hipofs.stdout
        hipofs.stdout.close()
        threading.Thread(target=hipofs.wait, name="hipofs reaper", daemon=True).start()
