"""hipofs --check names each fault, and counts what is no fault but is not shown.

--index goes through a directory in the same way.
"""

import os
import re
import signal
import struct
from dataclasses import replace
from pathlib import Path

import pytest

from support import samples
from support.command import FILE, Terminal, assert_refused
from support.damage import DAMAGES, flip
from support.product import run_hipofs
from support.writer import Event, File, Node, Record, Schema, write


def faults(source, *options, **settings):
    done = run_hipofs("--check", *options, source, **settings)
    assert done.returncode == (1 if done.stdout else 0), done.stderr
    return done.stdout.splitlines()


def test_valid_files_have_no_fault_and_all_their_events_are_counted(tmp_path):
    files = [write(tmp_path / f"{n % 3}/{n}.hipo", samples.random_file(n)) for n in range(40)]
    records = [record for written in files for record in written.records]
    done = run_hipofs("--check", tmp_path)
    assert (done.returncode, done.stdout) == (0, "")
    events = sum(record.events for record in records)
    summary = f"checked 40 files with {events} events in {len(records)} sound records: 0 faults\n"
    assert done.stderr.endswith(summary)
    assert "\r" not in done.stderr


@pytest.mark.parametrize("options", ["threads=2", "salvage"])
def test_each_kind_of_damage_is_one_line(tmp_path, options):
    files = {name: damage.write(tmp_path / f"{name}.hipo") for name, damage in DAMAGES.items()}
    lines = faults(tmp_path, "-o", options)
    assert len(lines) == len(DAMAGES)
    for name, damage in DAMAGES.items():
        assert any(re.search("/" + damage.line(files[name]), line) for line in lines), name


def test_every_fault_of_a_file_is_named_in_order(tmp_path):
    written = write(tmp_path / "run.hipo", samples.ordinary_file(records=9))
    for record in (0, 3, 4):
        written.ruin(record)
    written.truncate(written.records[8].payload)
    done = run_hipofs("--check", written)
    assert done.returncode == 1
    named = re.findall(r"record (\d) at byte (\d+)", done.stdout)
    assert named == [(str(i), str(written.records[i].position)) for i in (0, 3, 4, 8)]
    assert "250 events in 5 sound records" in done.stderr


def test_every_stream_is_verified_even_of_nodes_that_the_tree_lacks(tmp_path):
    event = Event([samples.CONFIG.bank([1]), Node(9, 9, 6, b"text")])
    file = File(samples.SCHEMAS, [Record([event], compression=14, version=3)])
    streams = write(tmp_path / "sound.hipo", file).records[0].streams
    for number, stream in enumerate(streams):
        flip(write(tmp_path / f"{number}.hipo", file), stream.position)
    assert sum("fails its checksum" in line for line in faults(tmp_path)) == len(streams) == 4


def test_a_bad_trailer_or_schema_is_a_fault_although_the_file_can_be_served(tmp_path):
    written = write(tmp_path / "a.hipo", FILE)
    written.patch(written.trailer.payload, b"\xff" * 20)
    broken = Event([Node(120, 2, 6, b"{Broken/9/9}{x/Q}")])
    write(tmp_path / "b.hipo", replace(FILE, dictionary_events=[broken]))
    trailer, schema = sorted(faults(tmp_path))
    assert f"a.hipo: trailer at byte {written.trailer.position}: " in trailer
    assert "b.hipo: schema 5 (Broken)" in schema


def test_an_old_format_is_named(tmp_path):
    (tmp_path / "old.hipo").write_bytes(b"HIPOV0.1" + bytes(200))
    (line,) = faults(tmp_path / "old.hipo")
    assert "2016 format" in line


@pytest.mark.parametrize("records", [[], [Record([Event()])]])
@pytest.mark.parametrize("length", [14, 56], ids=["words", "bytes"])
def test_hipo_3_is_named_however_its_trailer_gives_its_length(tmp_path, records, length):
    written = write(tmp_path / "old.hipo", File(records=records, trailer_compression=0))
    written.patch(written.trailer.position, struct.pack("<7I", length, 0, 14, 0, 0, 6, 0))
    written.truncate(written.trailer.payload)
    (line,) = faults(written)
    assert "HIPO 3" in line
    (tmp_path / "mnt").mkdir()
    done = run_hipofs(written, tmp_path / "mnt", "--", "true")
    assert (done.returncode, "HIPO 3" in done.stderr) == (4, True)


def test_a_read_error_is_a_fault(shim, tmp_path):
    written = write(tmp_path / "run.hipo", samples.large_file(4))
    shim.fail(written, start=written.records[2].end - 50000, end=written.records[2].end)
    lines = faults(written, env=shim.environment)
    assert lines
    assert all("Input/output error" in line for line in lines)


def test_what_the_tree_does_not_show_is_counted_but_is_no_fault(tmp_path):
    bank, unlisted = samples.CONFIG.bank([1]), Schema.of("", 9, 9, "x/I").bank([1])
    records = [Record([Event([bank, unlisted, bank, bank])], repeat=3)]
    file = File(samples.SCHEMAS, records, closed=False)
    done = run_hipofs("--check", write(tmp_path / "run.hipo", file))
    assert (done.returncode, done.stdout) == (0, "")
    for note in ("6 repeats of a bank", "3 nodes missing from the dictionary", "never closed"):
        assert done.stderr.count(note) == 1


def test_the_records_of_one_file_are_read_in_parallel_and_once(shim, tmp_path):
    written = write(tmp_path / "run.hipo", samples.large_file(16))
    shim.watch(written)
    shim.delay(written, 0.05)
    assert faults(written, "-o", "io_depth=4,memory=64M", env=shim.environment) == []
    assert max(read.in_flight for read in shim.reads()) > 1
    assert 0.99 * written.size < sum(read.length for read in shim.reads()) < 1.1 * written.size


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
