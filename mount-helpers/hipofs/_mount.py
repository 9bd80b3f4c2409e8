"""Mounts that belong to this interpreter.

Each is held by a shell that waits for the end of a pipe. However the interpreter ends, the pipe
closes, and hipofs unmounts.
"""

from __future__ import annotations

import atexit
import logging
import os
import re
import subprocess
import tempfile
import threading
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from hipofs import _launch
from hipofs._launch import MountError, ReadError
from hipofs._progress import Progress

DAEMON_DIED, UNSOUND = 9, 12  # exit statuses of hipofs

_lock = threading.RLock()  # guards _mounts, and the state of each
_mounts: list[Mount] = []


class _Log(threading.Thread):
    """Collects what hipofs says until it has mounted, and passes it to `logging` from then on."""

    def __init__(self, stream: IO[bytes]) -> None:
        super().__init__(name="hipofs log", daemon=True)
        self._stream = stream
        self._lines_lock = threading.Lock()
        self._lines: list[str] = []
        self._passes_on = False
        self._causes: list[str] = []  # which hipofs repeats at its end, each behind its time

    def run(self) -> None:
        with self._stream:
            for raw in self._stream:
                line = raw.decode(errors="replace").rstrip()
                if re.match(r"[-\d]+T[:\d]+Z ", line):
                    self._causes.append(line)
                with self._lines_lock:
                    self._lines.append(line)
                if self._passes_on:
                    self.pass_on()

    def pass_on(self) -> None:
        with self._lines_lock:
            self._passes_on = True
            lines, self._lines = self._lines, []
        for line in lines:
            logging.getLogger("hipofs").warning("%s", line)

    def causes(self) -> str:
        self.join()
        return "\n".join(self._causes) or "hipofs died"

    def last_words(self) -> str:
        self.join()
        return "\n".join(self._lines)


class Mount:
    """What mount() returns. It stands in for `path`, the mountpoint, which `with` gives."""

    def __init__(self, arguments: list[str], mountpoint: Path | None) -> None:
        self._arguments = arguments
        self._is_temporary = mountpoint is None
        self._blocks = 0  # the `with` blocks that are using it
        self._progress: Progress | None = None
        self._log: _Log | None = None  # once it has mounted
        self._processes: list[subprocess.Popen[bytes]] = []
        self.path = mountpoint or Path(tempfile.mkdtemp(prefix="hipofs-")).resolve()

    def __truediv__(self, name: str | os.PathLike[str]) -> Path:
        return self.path / name

    def __fspath__(self) -> str:
        return str(self.path)

    def __str__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        return f"<hipofs.Mount {'on' if self in _mounts else 'gone from'} {self.path}>"

    def __reduce__(self) -> tuple[type[Path], tuple[str]]:
        """Another process gets the path, and the mount stays with this one."""
        return Path, (str(self.path),)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "path":
            raise AttributeError(name)
        return getattr(self.path, name)

    def __enter__(self) -> Path:
        with _lock:
            if self not in _mounts:
                raise MountError(f"{self.path} was unmounted; call hipofs.mount() again")
            self._blocks += 1
        return self.path

    def __exit__(self, raised: type[BaseException] | None, *_: object) -> None:
        with _lock:
            self._blocks -= 1
            causes = self._end() if self._blocks == 0 else ""
        if causes and not raised:
            raise ReadError.of(self.path, causes)

    def unmount(self) -> None:
        """Also while files are open. It returns once the disk cache is written.

        Raises ReadError if a read has failed or a source has changed, unless `ignore_errors=True`.
        """
        if causes := self._end():
            raise ReadError.of(self.path, causes)

    def _end(self) -> str:
        """Unmounts, and returns why results may be wrong, or nothing."""
        with _lock:
            if self not in _mounts:
                return ""
            _mounts.remove(self)
        if self._progress:
            self._progress.stop()
        self._let_go()
        statuses = [process.wait() for process in self._processes]
        if not self._log or statuses[0] not in (DAEMON_DIED, UNSOUND):
            return ""
        return "" if "ignore_errors" in self._arguments else self._log.causes()

    def _let_go(self) -> None:
        if self._processes and self._processes[0].stdin:
            self._processes[0].stdin.close()

    def _start(self) -> None:
        pipe = subprocess.PIPE
        hipofs = _launch.start([*self._arguments, str(self.path)], "read _; true", pipe, pipe)
        self._processes.append(hipofs)
        assert hipofs.stdout and hipofs.stderr
        log = _Log(hipofs.stderr)
        log.start()
        _launch.await_mount(hipofs, log.last_words)
        log.pass_on()
        self._log = log
        with hipofs.stdout:
            if self._is_temporary:  # The pipe ends with hipofs, which may outlive Python.
                remove = ["/bin/sh", "-c", 'read _; rmdir "$0"', str(self.path)]
                self._processes.append(
                    subprocess.Popen(remove, stdin=hipofs.stdout, start_new_session=True)
                )

    def _abandon(self) -> None:
        for process in self._processes:
            process.terminate()
        self._end()
        if self._is_temporary:
            with suppress(OSError):
                self.path.rmdir()

    def _is_alive(self) -> bool:
        try:
            os.statvfs(self.path)  # which the kernel never answers from its cache
        except OSError:
            return False
        return os.path.ismount(self.path)


def _spell(options: Mapping[str, object]) -> list[str]:
    words = []
    for name, value in sorted(options.items()):
        if value is True:
            words += ["-o", name]
        elif value is not False and value is not None:
            parts = value if isinstance(value, (list, tuple)) else [value]
            text = "+".join(os.fspath(p) if isinstance(p, os.PathLike) else str(p) for p in parts)
            words += ["-o", name + "=" + re.sub(r'[,"\\]', r"\\\g<0>", text)]
    return words


def _find(arguments: list[str], mountpoint: Path | None) -> Mount | None:
    """The mount that an earlier call made for the same. Removes one that is dead or in the way."""
    for earlier in list(_mounts):
        is_in_place = earlier.path == mountpoint
        is_same = earlier._arguments == arguments and (is_in_place or not mountpoint)
        if is_same and earlier._is_alive():
            return earlier
        if is_in_place and not is_same and earlier._blocks:
            raise MountError(f"{mountpoint} is in use for another source or other options")
        if is_same or is_in_place:
            earlier._end()
    return None


def _make(arguments: list[str], mountpoint: Path | None) -> Mount:
    if mountpoint:
        with suppress(OSError):  # hipofs says what is wrong with it
            mountpoint.mkdir(parents=True)
    made = Mount(arguments, mountpoint)
    _mounts.append(made)
    try:
        made._start()
    except BaseException:
        made._abandon()
        raise
    return made


def mount(
    source: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    mountpoint: str | os.PathLike[str] | None = None,
    *,
    progress: bool = False,
    **options: object,
) -> Mount:
    """Mounts a file, a directory, a URL or several, by default on a temporary directory.

    Keywords are the mount options: `memory="4G"`, `keep=["REC::Particle", "REC::Event"]`, and
    `nocache=True` for a flag. `progress=True` shows each pass on stderr.

    The mount lasts until its `with` block ends, until unmount(), or until Python ends. Meanwhile
    the same call gives the same mount. A failure raises MountError with the message of hipofs.
    Many readers go on after an error, so the end of the block raises ReadError if there was one.
    """
    sources = [source] if isinstance(source, (str, os.PathLike)) else list(source)
    if not sources:
        raise MountError("the list of sources is empty")
    arguments = [*_spell(options), "--", *map(_launch.absolute, sources)]
    place = None if mountpoint is None else Path(os.path.realpath(mountpoint))
    with _lock:
        mounted = _find(arguments, place) or _make(arguments, place)
        if progress and not mounted._progress:
            mounted._progress = Progress(mounted.path)
            mounted._progress.start()
    return mounted


@atexit.register
def _unmount_all() -> None:
    for mounted in list(_mounts):
        mounted._end()


def _disown_all() -> None:
    """A forked child may read its parent's mounts, but neither holds nor ends them."""
    global _lock  # noqa: PLW0603 - a thread that the child lacks may have held it
    _lock = threading.RLock()
    while _mounts:
        _mounts.pop()._let_go()


os.register_at_fork(after_in_child=_disown_all)
