"""The command: its forms, its refusals, its signals and its log."""

import contextlib
import errno
import fcntl
import os
import pty
import re
import select
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support import product, samples, watchdog
from support.machine import Machine, assert_no_reports, hipofs_processes, report_to
from support.model import Model
from support.product import PATIENCE, assert_clean, run_hipofs, wait_until
from support.writer import write

FILE = samples.ordinary_file()
PX = Model.of(FILE).column("REC::Particle", "px").tobytes()
COLUMN = "REC_Particle/px"


@pytest.fixture
def source(tmp_path):
    return write(tmp_path / "run.hipo", FILE)


def daemons(mountpoint):
    return [pid for pid, line in hipofs_processes().items() if bytes(mountpoint) in line]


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


def finish(process):
    _, log = process.communicate(timeout=PATIENCE)
    assert_clean((log or b"").decode())
    return process.returncode


def is_mounted(path):
    return path in watchdog.fuse_mounts()


def assert_refused(done, status, *words):
    assert (done.returncode, done.stdout) == (status, ""), done.stderr
    (line,) = done.stderr.splitlines()
    assert line.startswith("hipofs: ")
    for word in words:
        assert word in line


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


def test_a_command_has_the_mount_and_the_streams(source, target):
    script = f"cat; wc -c <{target / COLUMN}; echo aside >&2; exit 42"
    done = run_hipofs(source, target, "--", "sh", "-c", script, input="in\n")
    assert (done.returncode, done.stdout, done.stderr) == (42, f"in\n{len(PX)}\n", "aside\n")
    assert not is_mounted(target)


def test_a_command_inherits_no_descriptor_and_no_signal_setting(source, target):
    probe = ["sh", "-c", "ls /proc/self/fd; grep -E '^Sig(Blk|Ign)' /proc/self/status"]
    direct = subprocess.run(probe, capture_output=True, text=True, check=True).stdout
    assert run_hipofs("-o", "auto_unmount", source, target, "--", *probe).stdout == direct


def test_a_command_that_fails_to_run_or_is_killed_has_the_shell_s_status(source, target):
    assert_refused(run_hipofs(source, target, "--", "no-such-command"), 127, "no-such-command")
    assert_refused(run_hipofs(source, target, "--", source), 126, "Permission denied")
    assert run_hipofs(source, target, "--", "sh", "-c", "kill -KILL $$").returncode == 137
    ignoring = ["env", "--ignore-signal=CHLD"]
    assert run_hipofs(source, target, "--", "false", prefix=ignoring).returncode == 1
    assert not is_mounted(target)


def test_a_script_without_an_interpreter_line_runs_as_under_env(source, target, tmp_path):
    script = tmp_path / "job"
    script.write_text("exit 42\n")
    script.chmod(0o755)
    assert run_hipofs(source, target, "--", script).returncode == 42


def trapping(name, target):
    """A command that says when it is ready, and on the signal reads the mount and exits with 3."""
    handler = f"wc -c <{target / COLUMN}; exit 3"
    return ["sh", "-c", f"trap '{handler}' {name}; echo ready; while :; do sleep 0.05; done"]


@pytest.mark.parametrize("name", ["INT", "TERM", "HUP", "USR1"])
def test_a_signal_reaches_the_command_which_keeps_its_mount(source, target, start, name):
    process = start(
        source, target, "--", *trapping(name, target), prefix=["env", "--default-signal"]
    )
    assert process.stdout.readline() == b"ready\n"
    process.send_signal(signal.Signals[f"SIG{name}"])
    assert int(process.stdout.readline()) == len(PX)
    assert finish(process) == 3
    assert not is_mounted(target)


class Terminal:
    def __init__(self, start, *arguments, env=None):
        self.keys, device = pty.openpty()
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), device)
        prefix = ["env", "--default-signal", "setsid", "--ctty"]
        self.process = start(*arguments, env=env, prefix=prefix, **streams)
        os.close(device)
        self.screen = b""

    def wait_for(self, pattern):
        while not re.search(pattern, self.screen):
            assert select.select([self.keys], [], [], PATIENCE)[0], self.screen
            self.screen += os.read(self.keys, 4096)

    def finish(self):
        status = finish(self.process)
        with contextlib.suppress(OSError):
            self.wait_for(rb"(?!)")
        os.close(self.keys)
        assert_clean(self.screen.decode())
        return status


def test_ctrl_c_reaches_the_command_and_spares_the_mount(source, target, start):
    terminal = Terminal(start, source, target, "--", *trapping("INT", target))
    terminal.wait_for(b"ready")
    os.write(terminal.keys, b"\x03")
    terminal.wait_for(b"%d" % len(PX))
    assert terminal.finish() == 3


def test_the_cache_is_complete_when_the_command_form_returns(
    source, target, mount, start, tmp_path
):
    cache = tmp_path / "cache"
    process = start("-o", f"cache_dir={cache}", source, target, "--", "cat", target / COLUMN)
    assert process.wait(PATIENCE) == 0
    assert not daemons(target)
    again = mount(source, cache_dir=cache)
    assert (again / COLUMN).read_bytes() == PX
    assert again.stats()["records_read"] == 0


def test_killing_the_command_form_leaves_no_mount(source, target, start):
    process = start(source, target, "--", "sh", "-c", "echo ready; cat")
    assert process.stdout.readline() == b"ready\n"
    process.kill()
    wait_until(lambda: not is_mounted(target), "the mount to go")
    finish(process)


def test_a_daemon_that_dies_under_a_command_is_a_failure(source, target, start):
    process = start(source, target, "--", "sh", "-c", "echo ready; cat")
    assert process.stdout.readline() == b"ready\n"
    (daemon,) = set(daemons(target)) - {process.pid}
    os.kill(daemon, signal.SIGKILL)
    assert finish(process) == 9
    assert not is_mounted(target)


@pytest.mark.parametrize(("number", "status"), [(signal.SIGTERM, 12), (signal.SIGUSR1, 0)])
def test_so_is_one_that_is_told_to_end_but_not_a_warned_one(source, target, start, number, status):
    process = start(source, target, "--", "sh", "-c", "echo ready; cat")
    assert process.stdout.readline() == b"ready\n"
    (daemon,) = set(daemons(target)) - {process.pid}
    os.kill(daemon, number)
    wait_until(lambda: is_mounted(target) == (status == 0), "the end of the mount")
    assert finish(process) == status


@pytest.mark.parametrize("action", ["--check", "--index"])
def test_a_tree_with_link_loops_is_gone_through_once(tmp_path, action):
    for name in ("a.hipo", "x/b.HIPO", "x/y.hipo/c.hipo"):
        write(tmp_path / name, FILE)
    (tmp_path / "x/up").symlink_to("..")
    (tmp_path / "twin").symlink_to("x")
    (tmp_path / "self").symlink_to("self")
    done = run_hipofs(action, tmp_path)
    assert (done.returncode, done.stdout) == (0, "")
    *notes, summary = done.stderr.replace(f"{tmp_path}", "top").splitlines()
    assert re.fullmatch(r"hipofs: \w+ 3 files.*: 0 faults", summary)
    assert notes == [
        f"hipofs: not {action[2:]}ed: top/twin/up: it is the same directory as top",
        f"hipofs: not {action[2:]}ed: top/x: it is the same directory as top/twin",
    ]


@pytest.mark.parametrize("action", ["--check", "--index"])
def test_what_a_tree_leaves_unexamined_is_named_with_the_reason(tmp_path, action):
    def notes(*options):
        done = run_hipofs(action, *options, tmp_path)
        assert (done.returncode, done.stdout) == (0, "")
        return done.stderr

    write(tmp_path / "sub/run.h5", FILE)
    assert re.fullmatch(rf"hipofs: \w+ nothing: {tmp_path}: .* names=.*\n", notes())
    assert re.fullmatch(r".* nothing: .* match=x admits none .*\n", notes("-onames=*.h5,match=x"))
    write(tmp_path / "run.hipo", FILE)
    (tmp_path / "._run.hipo").write_bytes(bytes(4096))
    hidden, unmatched, summary = notes("-onames=*.h5+*.hipo,match=*o").splitlines()
    assert hidden.endswith("/._run.hipo: its name begins with a dot")
    assert unmatched.endswith(": 1 file that match=*o leaves out")
    assert re.search(r" 1 file\b.*: 0 faults", summary)


@pytest.mark.parametrize("action", ["--check", "--index"])
def test_each_fault_in_a_tree_is_a_line(source, tmp_path, action):
    write(tmp_path / "bad\n.hipo", FILE).ruin(1)
    (tmp_path / "dangling.hipo").symlink_to("nowhere")
    (tmp_path / "empty.hipo").touch()
    done = run_hipofs(action, tmp_path)
    names = sorted(Path(line.split(": ")[0]).name for line in done.stdout.splitlines())
    assert (done.returncode, names) == (1, [r"bad\x0a.hipo", "dangling.hipo", "empty.hipo"])
    assert re.search(r" 4 files.*: 3 faults\n$", done.stderr)
    assert_refused(run_hipofs(action, tmp_path / "missing"), 3, "No such file")


def test_check_uses_no_cache(source, tmp_path):
    assert run_hipofs("--check", "-o", f"cache_dir={tmp_path}/cache", source).returncode == 0
    assert not (tmp_path / "cache").exists()


def test_a_hung_file_holds_up_no_other_and_ctrl_c_ends_the_bar(source, shim, start, tmp_path):
    write(tmp_path / "second.hipo", FILE)
    shim.hang(source)
    terminal = Terminal(start, "--check", tmp_path, env=shim.environment)
    terminal.wait_for(rb" 50% \[#+\.+\] \d+ MB/s, 1/2 files")
    os.write(terminal.keys, b"\x03")
    assert terminal.finish() == -signal.SIGINT
    assert terminal.screen.replace(b"^C", b"").endswith(b"\r\x1b[K")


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
