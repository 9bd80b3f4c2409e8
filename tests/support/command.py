"""For tests of the command itself: a file to give it, its processes, its refusals, a terminal."""

import contextlib
import os
import pty
import re
import select
import subprocess
from collections.abc import Callable, Mapping
from pathlib import Path

from support import samples, watchdog
from support.machine import hipofs_processes
from support.model import Model
from support.product import PATIENCE, StrPath, assert_clean

FILE = samples.ordinary_file()
PX = Model.of(FILE).column("REC::Particle", "px").tobytes()
COLUMN = "REC_Particle/px"


def daemons(mountpoint: Path) -> list[int]:
    return [pid for pid, line in hipofs_processes().items() if bytes(mountpoint) in line]


def finish(process: subprocess.Popen[bytes]) -> int:
    _, log = process.communicate(timeout=PATIENCE)
    assert_clean((log or b"").decode())
    return process.returncode


def is_mounted(path: Path) -> bool:
    return path in watchdog.fuse_mounts()


def assert_refused(done: subprocess.CompletedProcess[str], status: int, *words: str) -> None:
    assert (done.returncode, done.stdout) == (status, ""), done.stderr
    (line,) = done.stderr.splitlines()
    assert line.startswith("hipofs: ")
    for word in words:
        assert word in line


class Terminal:
    def __init__(
        self,
        start: Callable[..., subprocess.Popen[bytes]],
        *arguments: StrPath,
        env: Mapping[str, str] | None = None,
    ) -> None:
        self.keys, device = pty.openpty()
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), device)
        prefix = ["env", "--default-signal", "setsid", "--ctty"]
        self.process = start(*arguments, env=env, prefix=prefix, **streams)
        os.close(device)
        self.screen = b""

    def wait_for(self, pattern: bytes) -> None:
        while not re.search(pattern, self.screen):
            assert select.select([self.keys], [], [], PATIENCE)[0], self.screen
            self.screen += os.read(self.keys, 4096)

    def finish(self) -> int:
        status = finish(self.process)
        with contextlib.suppress(OSError):
            self.wait_for(rb"(?!)")
        os.close(self.keys)
        assert_clean(self.screen.decode())
        return status
