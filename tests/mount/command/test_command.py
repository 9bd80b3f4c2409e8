"""Starting a mount: the daemon, the refusals and the log."""

import errno
import fcntl
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support import product, watchdog
from support.command import COLUMN, FILE, PX, assert_refused, daemons, is_mounted
from support.machine import Machine, report_to
from support.product import PATIENCE, run_hipofs, wait_until
from support.writer import write


def test_help_and_version_go_to_stdout():
    usage, version = run_hipofs("--help"), run_hipofs("--version")
    assert (usage.returncode, usage.stderr, version.returncode, version.stderr) == (0, "", 0, "")
    assert "SOURCE MOUNTPOINT" in usage.stdout
    assert re.fullmatch(r"hipofs \d+\.\d+\.\d+\n", version.stdout)


def test_the_tree_is_usable_on_return_and_the_daemon_holds_nothing(source, target, tmp_path):
    # run_hipofs() returns only once nobody has its pipes open.
    arguments = ["-o", "cache_dir=cache", "run.hipo", target]
    done = run_hipofs(*arguments, cwd=tmp_path, env=report_to(tmp_path))
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert (target / COLUMN).read_bytes() == PX
    (pid,) = daemons(target)
    assert (os.readlink(f"/proc/{pid}/cwd"), os.getsid(pid)) == ("/", pid)

    subprocess.run(["fusermount3", "-u", target], check=True)
    wait_until(lambda: not daemons(target), "the daemon to end")
    assert any(path.is_file() for path in (tmp_path / "cache").rglob("*"))


@pytest.mark.parametrize("options", ["ro", "auto_unmount"])
def test_the_daemon_keeps_no_lock_or_other_descriptor_of_its_caller(
    source, target, tmp_path, options
):
    with (tmp_path / "lock").open("w") as lock, source.path.open() as file:
        fcntl.flock(lock, fcntl.LOCK_EX)
        arguments = ["-o", options, f"/dev/fd/{file.fileno()}", target]
        passed = [lock.fileno(), file.fileno()]
        assert run_hipofs(*arguments, pass_fds=passed, env=report_to(tmp_path)).returncode == 0
    subprocess.run(["flock", "--wait", f"{PATIENCE}", tmp_path / "lock", "true"], check=True)
    assert (target / COLUMN).read_bytes() == PX


def test_a_write_lease_on_the_source_is_waited_for(source, mount, tmp_path):
    mounted = mount(tmp_path)
    before = signal.signal(signal.SIGIO, signal.SIG_IGN)
    with source.path.open("r+b") as holder:
        fcntl.fcntl(holder, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        reader = subprocess.Popen(["cat", mounted / "run.hipo" / COLUMN], stdout=subprocess.PIPE)
        wait_until(lambda: fcntl.fcntl(holder, fcntl.F_GETLEASE) != fcntl.F_WRLCK, "the open")
        with pytest.raises(subprocess.TimeoutExpired):
            reader.wait(0.2)
    signal.signal(signal.SIGIO, before)
    assert reader.communicate(timeout=PATIENCE)[0] == PX


def test_the_source_is_not_read_with_o_nonblock(source, mount, shim):
    mounted = mount(source, shim=shim)
    with shim.hang(source):
        reader = subprocess.Popen(["cat", mounted / COLUMN], stdout=subprocess.DEVNULL)
        shim.wait_for_hang()
        flags = [
            int(
                re.findall(
                    r"flags:\s*(\d+)", Path(str(link).replace("/fd/", "/fdinfo/")).read_text()
                )[0],
                8,
            )
            for link in Path(f"/proc/{mounted.pid}/fd").iterdir()
            if link.resolve() == source.path
        ]
    assert reader.wait(PATIENCE) == 0
    assert {each & os.O_NONBLOCK for each in flags} == {0}


def test_closed_standard_streams_do_no_harm(source, target, tmp_path):
    closing = ["sh", "-c", 'exec "$@" <&- >&- 2>&-', "-"]
    assert run_hipofs(source, target, prefix=closing, env=report_to(tmp_path)).returncode == 0
    assert (target / COLUMN).read_bytes() == PX


def test_a_write_gets_erofs(source, mount):
    mounted = mount(source, "rw")
    for change in ((mounted / COLUMN).unlink, (mounted / "new").touch, (mounted / "new").mkdir):
        with pytest.raises(OSError, match=os.strerror(errno.EROFS)):
            change()
    with pytest.raises(OSError, match=os.strerror(errno.EROFS)):
        (mounted / COLUMN).open("r+b")


@pytest.mark.parametrize("form", [(), ("-f",), ("--", "echo", "ran")])
def test_a_bad_source_is_one_line_and_no_mount(target, tmp_path, form):
    (tmp_path / "empty.hipo").touch()
    (tmp_path / "text.hipo").write_text("not what its name says\n" * 10)
    (tmp_path / "loop.hipo").symlink_to("loop.hipo")
    os.mkfifo(tmp_path / "fifo.hipo")
    for name, status, cause in (
        ("missing.hipo", 3, "No such file"),
        ("loop.hipo", 3, "symbolic links"),
        ("fifo.hipo", 3, "neither a file nor a directory"),
        ("empty.hipo", 4, "empty"),
        ("text.hipo", 4, "HIPO"),
    ):
        done = run_hipofs(tmp_path / name, target, *form)
        assert_refused(done, status, f"{tmp_path / name}")
        assert re.search(f"{cause}.*; [a-z]+ ", done.stderr.split(name)[-1]), "cause and advice"
        assert not is_mounted(target)
        assert not daemons(target)


def test_an_unreadable_source_is_refused(source, target, tmp_path):
    rights = "-dac_override,-dac_read_search"
    prefix = ["setpriv", f"--bounding-set={rights}"] if os.geteuid() == 0 else []
    (tmp_path / "closed").mkdir(0o300)
    source.path.chmod(0)
    for path in (source.path, tmp_path / "closed"):
        assert_refused(run_hipofs(path, target, prefix=prefix), 3, str(path), "Permission denied")
    assert not is_mounted(target)


def test_a_bad_mountpoint_is_refused(source, tmp_path):
    assert_refused(run_hipofs(source, tmp_path / "missing"), 5, "missing", "mkdir")
    assert_refused(run_hipofs(tmp_path, source), 5, "not a directory")
    assert_refused(run_hipofs(source, "/dev/fd/1"), 5, "/dev/fuse")
    assert_refused(run_hipofs(source, "/dev/fd/99"), 5, "/dev/fuse")


def test_a_mountpoint_may_not_cover_the_source_or_the_cache(source, target, tmp_path):
    inside = write(target / "deep/run.hipo", FILE).path
    (target / "out.hipo").symlink_to(source.path)
    (tmp_path / "in.hipo").symlink_to(inside)
    for covered in (target, inside, inside.parent, target / "out.hipo", tmp_path / "in.hipo"):
        assert_refused(run_hipofs(covered, target), 5, "would cover the source")
    assert_refused(run_hipofs("-o", f"cache_dir={target}/a/b", source, target), 5, "the cache")
    assert not is_mounted(target)


def test_a_mountpoint_may_lie_inside_the_source(source, target, tmp_path):
    done = run_hipofs(".", "mnt", "--", "find", "mnt", "-name", "px", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (0, f"mnt/run.hipo/{COLUMN}\n")


def test_mounts_are_not_stacked(source, mount, tmp_path):
    mounted = mount(source)
    assert_refused(run_hipofs(source, mounted), 7, "already mounted")
    assert_refused(run_hipofs(tmp_path, mounted), 5, "already mounted")
    assert watchdog.fuse_mounts().count(mounted.path) == 1


def test_a_bad_option_is_refused(source, target):
    assert_refused(run_hipofs("-o", "memry=1G", source, target), 2, "memry", "--help")
    assert_refused(run_hipofs("-o", "memory=lots", source, target), 2, "memory=lots")
    assert_refused(run_hipofs("--frobnicate", source, target), 2, "--frobnicate")
    assert_refused(run_hipofs(), 2, "SOURCE")


@pytest.mark.root
def test_what_keeps_fuse_from_working_is_named(public_tmp):
    with Machine(public_tmp) as machine:
        machine.install()
        command = ["hipofs", write(public_tmp / "run.hipo", FILE).path, public_tmp / "ada"]
        contained = ["setpriv", "--bounding-set=-sys_admin"]
        assert_refused(machine.run(*contained, *command, check=False), 6, "CAP_SYS_ADMIN")
        machine.run("chmod", "600", "/dev/fuse")
        assert_refused(machine.run(*command, user="ada", check=False), 6, "/dev/fuse", "666")
        machine.run("rm", "/dev/fuse")
        assert_refused(machine.run(*command, check=False), 6, "/dev/fuse", "modprobe")


@pytest.mark.once
@pytest.mark.parametrize("limit", [4, 5])
def test_a_lack_of_descriptors_is_a_line_and_no_hang(source, target, limit):
    prefix = ["prlimit", f"--nofile={limit}"]
    for arguments in (["-f", source, target], [source, target], ["--check", source]):
        done = run_hipofs(*arguments, prefix=prefix)
        assert done.returncode != 0
        assert "Too many open files" in done.stdout + done.stderr
    assert not is_mounted(target)


@pytest.mark.once
@pytest.mark.root
def test_a_lack_of_threads_is_a_line_and_no_abort(public_tmp):
    source = write(public_tmp / "run.hipo", FILE)
    program = shutil.copy(product.binary(), public_tmp)
    statuses = set()
    for limit in range(1, 16):
        command = ["prlimit", f"--nproc={limit}", program, "--check", source]
        done = subprocess.run(command, user=61977, capture_output=True, text=True, check=False)
        statuses.add(done.returncode)
        if done.returncode != 0:
            assert_refused(done, 9, "ulimit -u")
    assert statuses == {0, 9}


def test_a_file_that_is_cut_short_mounts_with_a_warning(source, target):
    source.truncate(source.records[2].position + 100)
    done = run_hipofs(source, target, "--", "ls", target)
    assert (done.returncode, "REC_Particle" in done.stdout) == (0, True)
    assert "salvage" in done.stderr


def test_names_in_messages_keep_utf8_and_lose_control_bytes(target, tmp_path):
    done = run_hipofs(tmp_path / os.fsdecode(b"donn\xc3\xa9es\n\x1b[2J\xff.hipo"), target)
    assert_refused(done, 3, r"données\x0a\x1b[2J\xff.hipo")


@pytest.mark.root
def test_a_daemon_logs_to_syslog_escaped_and_at_a_limited_rate(public_tmp):
    source, target = public_tmp / "data", public_tmp / "ada"
    source.mkdir()
    for number in range(400):
        (source / f"é\t{number}.hipo").write_text("no HIPO file\n" * 10)
    with Machine(public_tmp) as machine:
        machine.install()
        begun = time.monotonic()
        machine.run("hipofs", source, target)
        loop = 'for i in $(seq 0 399); do test -e "$0/é\t$i.hipo/info.json"; done'
        machine.run("sh", "-c", loop, target)
        seconds = time.monotonic() - begun

    lines = [line.decode() for line in machine.syslog]
    assert re.fullmatch(rf"<29>.* hipofs\[\d+\]: mounted {source} on {target}", lines[0])
    faults = [line for line in lines if line.startswith("<28>") and rf"{source}/é\x09" in line]
    held_back = sum(int(count) for count in re.findall(r"(\d+) more lines", "\n".join(lines)))
    assert 199 <= len(faults) <= 200 + seconds
    assert len(faults) + held_back == 400
