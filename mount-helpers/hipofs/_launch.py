"""Starts `hipofs SOURCE MOUNTPOINT -- COMMAND`, whose mount lasts as long as the command."""

from __future__ import annotations

import os
import shutil
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO


class MountError(RuntimeError):
    """The source could not be mounted, or the mountpoint is in other use."""


class ReadError(RuntimeError):
    """A read failed or a source changed, so what was computed from the mount may be wrong."""

    @classmethod
    def of(cls, root: Path, causes: str) -> ReadError:
        return cls(f"results from {root} may be wrong or incomplete, because of this:\n{causes}")


def program() -> str:
    """The hipofs that came with this package, or else the one on PATH."""
    found = shutil.which("hipofs", path=Path(__file__).parent / "bin") or shutil.which("hipofs")
    if not found:
        raise MountError("the hipofs command is not on PATH")
    return found


def absolute(source: str | os.PathLike[str]) -> str:
    """A URL stays as it is."""
    text = os.fspath(source)
    return text if "://" in text or not text else str(Path(text).absolute())


def start(
    arguments: Sequence[str], hold: str, stdin: int | IO[bytes], stderr: int | IO[bytes]
) -> subprocess.Popen[bytes]:
    """`hold` is a shell command, which gets stdin. The mount ends when it does."""
    command = [program(), "-f", *arguments, "--", "/bin/sh", "-c", f"echo mounted && {hold}"]
    # In a session of its own, the Ctrl-C that is meant for a calculation does not reach it.
    return subprocess.Popen(
        command, stdin=stdin, stdout=subprocess.PIPE, stderr=stderr, start_new_session=True
    )


def await_mount(process: subprocess.Popen[bytes], log: Callable[[], str]) -> None:
    """Returns once the tree is usable. `log` gives what hipofs said before it ended."""
    assert process.stdout
    if not process.stdout.readline():
        process.stdout.close()
        status = process.wait()
        raise MountError(log().strip() or f"hipofs ended with status {status}")
