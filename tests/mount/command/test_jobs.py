"""The form with -- COMMAND: its streams, its signals and its status."""

import os
import signal
import subprocess

import pytest

from support.command import COLUMN, PX, Terminal, assert_refused, daemons, finish, is_mounted
from support.product import PATIENCE, run_hipofs, wait_until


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
