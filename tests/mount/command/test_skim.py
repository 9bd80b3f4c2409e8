"""--skim writes the events of events.hipo as LZ4 files, with one pass and no mount."""

import contextlib
import os
import pty
import signal
import subprocess
import sys
from dataclasses import replace

import oxihipo
import pytest

from support import example, product, samples
from support.events import read_events, read_records
from support.model import Model, assert_same
from support.packing import pack_event
from support.product import PATIENCE, run_hipofs, wait_until
from support.selecting import Selected
from support.writer import Event, File, Node, Record, write

USAGE, FORMAT, NO_PATH, OUTPUT = 2, 4, 10, 11
CUT = "@where,REC_Particle,px.gt.0"
FILE = samples.ordinary_file()
RECORD_BYTES = 8 << 20


@pytest.fixture
def source(tmp_path):
    return write(tmp_path / "in/run é.HIPO", FILE).path


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    return write(tmp_path_factory.mktemp("large") / "large.hipo", samples.large_file(20))


def skim(*arguments, **options):
    done = run_hipofs("--skim", *arguments, **options)
    assert (done.returncode, done.stdout) == (0, ""), done.stderr
    return done.stderr


def files_in(directory):
    return sorted(str(p.relative_to(directory)) for p in directory.rglob("*") if not p.is_dir())


def by_tag(content):
    events = {}
    for record in read_records(content):
        events.setdefault(record.tag, []).extend(record.events)
    return events


def packed(selected, in_order=False):
    """A split layout has an event's banks in the order of their ids."""
    events = [event for run in selected.model.runs for event in run.events]
    key = (lambda bank: (bank.schema.group, bank.schema.item)) if in_order else (lambda _: 0)
    return [pack_event(replace(event, nodes=sorted(event.nodes, key=key))) for event in events]


@pytest.mark.parametrize("seed", range(2))
def test_a_skim_has_the_events_of_events_hipo(tmp_path, mount, seed):
    schemas = samples.random_schemas(seed)
    for i in range(3):
        file = replace(samples.random_file(10 * seed + i, schemas), big_endian=False)
        write(tmp_path / f"in/{i}.hipo", file)
    mounted, path = mount(tmp_path / "in"), tmp_path / "out.hipo"
    for selection in ("@all", "@where,BANK_n0/@2-30", "@tag0/@only,BANK_n0.v0", "@0-0"):
        skim("--overwrite", tmp_path / "in", selection, path)
        expected = (mounted / "@all" / selection / "events.hipo").read_bytes()
        assert by_tag(path.read_bytes()) == by_tag(expected), selection
        assert run_hipofs("--check", path).returncode == 0


@pytest.mark.parametrize("compression", [1, 8])
def test_selections_in_any_order_take_one_pass_and_no_cache(tmp_path, shim, compression):
    file = samples.ordinary_file(records=8, events=200, rows=10, compression=compression)
    written = write(tmp_path / "run.hipo", file)
    (tmp_path / "odd.txt").write_text("\n".join(map(str, range(1, 1200, 2))))
    selection = f"@20-1590/{CUT}/@5-1400/@pick,odd.txt/@skim,REC_Traj,x.gt.2/@tag0/@1-9999"
    chosen = Selected.of(file).range(20, 1590).where("REC::Particle", ["px.gt.0"]).range(5, 1400)
    chosen = chosen.pick(range(1, 1200, 2)).where("REC::Traj", ["x.gt.2"]).range(1, 9999)
    shim.watch(written)
    options = f"picks={tmp_path},cache_dir={tmp_path}/cache"
    skim("-o", options, written, selection, tmp_path / "out.hipo", env=shim.environment)
    expected = packed(chosen, in_order=compression == 8)
    assert read_events((tmp_path / "out.hipo").read_bytes()) == expected != []
    assert sum(read.length for read in shim.reads()) < 1.1 * written.size
    assert not (tmp_path / "cache").exists()


def test_a_pick_beyond_the_selected_events_fails(source, tmp_path, out):
    (tmp_path / "far.txt").write_text("0\n199\n")
    done = run_hipofs("--skim", "-o", f"picks={tmp_path}", source, f"{CUT}/@pick,far.txt", out)
    assert (done.returncode != 0, files_in(out)) == (True, [])
    assert "line 2: there is no event 199" in done.stderr


@pytest.mark.threads
def test_records_are_refilled_for_each_tag_whatever_the_threads(tmp_path, large):
    scalers = Record([Event(tag=i) for i in range(3)], tag=1)
    huge = Record([Event([Node(5, 5, 1, bytes(RECORD_BYTES))])], tag=2)
    physics = [each for record in large.file.records for each in (record, scalers)]
    records = [*physics, huge, replace(scalers, user_word=9)]
    written = write(tmp_path / "run.hipo", replace(large.file, records=records))
    line = skim("-o", "threads=4", written, "@all", tmp_path / "4.hipo")
    skim("-o", "threads=1,memory=32M", written, "@all", tmp_path / "1.hipo")
    content = (tmp_path / "4.hipo").read_bytes()
    assert_same((tmp_path / "1.hipo").read_bytes(), content)

    got = read_records(content)
    assert {record.compression for record in got} == {1}
    sizes = [sum(len(event) + 4 for event in record.events) for record in got if record.tag == 0]
    assert len(sizes) == 3
    assert all(0.99 * RECORD_BYTES < size <= RECORD_BYTES for size in sizes[:-1])
    assert [(len(r.events), r.user_word) for r in got if r.tag == 1] == [(21, 0), (3, 9)]
    for tag, events in by_tag(content).items():
        theirs = [[*map(pack_event, r.events)] * r.repeat for r in records if r.tag == tag]
        assert events == [event for each in theirs for event in each]
    count = Model.of(written.file).events
    assert (
        f"{count} events in {len(content)} bytes, from {count} events in {written.size} bytes"
        in line.splitlines()[-1]
    )


HIPOPY = """
import sys, hipopy.hipopy as hipopy
batches = hipopy.iterate([sys.argv[1]], ["REC::Particle"], step=100)
print(*(pid for batch in batches for pids in batch["REC::Particle_pid"] for pid in pids))
"""


@pytest.mark.once
def test_oxihipo_and_hipopy_read_a_skim(tmp_path):
    file = replace(example.example_file(300, events_per_record=100), config=[("beam", "10.6")])
    path = tmp_path / "skim.hipo"
    log = skim(write(tmp_path / "run.hipo", file), "@skim,REC_Particle,pid.eq.2212", path)
    assert "several runs" not in log
    model = Selected.of(file).where("REC::Particle", ["pid.eq.2212"], skim=True).model
    pid = model.column("REC::Particle", "pid")
    chain = oxihipo.open(path)
    assert (len(chain), chain.config) == (model.events, {"beam": "10.6"})
    assert_same(chain.numpy("REC::Particle", "pid").values, pid)
    printed = subprocess.check_output([sys.executable, "-c", HIPOPY, path], text=True)
    assert printed.splitlines()[-1].split() == [*map(str, pid.tolist())]


def test_a_merged_file_of_several_runs_is_reported(tmp_path, out):
    for run in (5038, 5040):
        events = [Event([samples.CONFIG.bank(run=[each])]) for each in (0, run)]
        write(tmp_path / f"in/{run}.hipo", File([samples.CONFIG], [Record(events)]))
    assert "runs" not in skim(tmp_path / "in", "@all", out)
    assert "several runs, from 5038 to 5040" in skim(tmp_path / "in", "@all", out / "both.hipo")
    assert "runs" not in skim(tmp_path / "in", "@0-2", out / "first.hipo")


@pytest.mark.parametrize("selection", ["@only,REC_Particle", "@where,RUN_config,run.lt.5040"])
def test_so_is_one_whose_runs_cannot_be_told(tmp_path, out, selection):
    for run in (5038, 5040):
        nodes = [[samples.CONFIG.bank(run=[n]), samples.PARTICLE.bank(pid=[11])] for n in (0, run)]
        write(tmp_path / f"in/{run}.hipo", File(samples.SCHEMAS, [Record([*map(Event, nodes)])]))
    assert "may have several runs" in skim(tmp_path / "in", selection, out / "both.hipo")
    assert "runs" not in skim(tmp_path / "in", selection, out)


@pytest.mark.parametrize("selection", ["@pick,k", "@all/@0-3", f"@below/{CUT}/@1", "@all/@pick,k"])
def test_positions_in_a_chain_are_not_applied_to_each_file(source, tmp_path, out, selection):
    write(source.parent / "second.hipo", FILE)
    (tmp_path / "k").write_text("1\n3\n")
    given = ("-o", f"picks={tmp_path}", source.parent)
    done = run_hipofs("--skim", *given, selection, out)
    assert (done.returncode, "ends in .hipo" in done.stderr, out.exists()) == (USAGE, True, False)
    skim(*given, selection, out / "merged.hipo")
    assert "wrote 2 of 2 files: 6 events" in skim(*given, "@0-3", out)


def test_a_directory_gets_a_file_for_each_source(source, tmp_path, out):
    deeper = write(source.parent / "more/b.hipo", FILE).path
    skim(source.parent, CUT, out / "flat")
    skim(source.parent, f"@below/{CUT}", out / "deep")
    skim(source, deeper, CUT, out / "given")
    skim(deeper, CUT, out / "one")
    both = [f"{top}/{name}" for top in ("deep", "given") for name in ("more/b.hipo", source.name)]
    assert files_in(out) == sorted([*both, f"flat/{source.name}", "one/b.hipo"])
    expected = packed(Selected.of(FILE).where("REC::Particle", ["px.gt.0"]))
    for name in files_in(out):
        assert read_events((out / name).read_bytes()) == expected


def test_a_file_is_overwritten_only_on_request_and_a_source_never(source, tmp_path):
    path, link = tmp_path / "out.hipo", tmp_path / "link.hipo"
    path.write_text("mine")
    done = run_hipofs("--skim", source, CUT, path)
    assert (done.returncode, path.read_text()) == (OUTPUT, "mine")
    skim("--overwrite", source, CUT, path)
    assert read_events(path.read_bytes())

    before = source.read_bytes()
    link.symlink_to(source)
    pairs = [(source, source), (source.parent,) * 2, (link, source), (link, link)]
    for given, target in [*pairs, (source, tmp_path / "new/../in")]:
        done = run_hipofs("--skim", "--overwrite", given, CUT, target)
        assert (done.returncode, "is a source" in done.stderr) == (OUTPUT, True)
    source = source.rename(tmp_path / "events.hipo")
    done = run_hipofs("--export", "--overwrite", source, tmp_path, "events.hipo")
    assert (done.returncode, "is a source" in done.stderr) == (OUTPUT, True)
    assert source.read_bytes() == before


def test_a_bad_file_is_left_out_and_the_others_are_written(tmp_path, out):
    files = [write(tmp_path / f"in/{i}.hipo", FILE) for i in range(4)]
    files[0].ruin(3)
    files[1].truncate(files[1].records[2].payload)
    write(tmp_path / "in/2.hipo", File([samples.CONFIG]))
    done = run_hipofs("--skim", tmp_path / "in", CUT, out)
    assert (done.returncode, files_in(out)) == (FORMAT, ["3.hipo"])
    for cause in ("0.hipo: record 3", "1.hipo: ", "2.hipo", "wrote 1 of 4 files"):
        assert cause in done.stderr
    assert run_hipofs("--skim", tmp_path / "in", CUT, out / "all.hipo").returncode == FORMAT
    assert files_in(out) == ["3.hipo"]
    skim("-o", "salvage", tmp_path / "in", "@all", out / "all.hipo")
    assert len(read_events((out / "all.hipo").read_bytes())) == 150 + 100 + 200


@pytest.mark.parametrize(
    ("words", "status"),
    [([], USAGE), (["REC_Particle"], USAGE), (["@only,Nope"], NO_PATH), (["@nope"], NO_PATH)],
)
def test_a_wrong_selection_writes_nothing(source, out, words, status):
    assert run_hipofs("--skim", source, *words, out).returncode == status
    assert not out.exists()


@pytest.mark.threads
def test_a_write_that_fails_leaves_no_file(large, out):
    done = run_hipofs("--skim", large, "@all", out, prefix=["prlimit", "--fsize=10000000"])
    assert (done.returncode, files_in(out)) == (OUTPUT, [])
    assert "File too large" in done.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGUSR1])
def test_progress_shows_on_a_terminal_and_a_signal_leaves_no_file(large, out, shim, number):
    shim.hang(large, start=large.size // 2, end=large.size // 2 + 1)
    ours, theirs = pty.openpty()
    command = [product.binary(), "--skim", large, CUT, out]
    process = subprocess.Popen(command, env=product.environment(shim.environment), stderr=theirs)
    with contextlib.ExitStack() as stack:
        for undo in (process.kill, lambda: os.close(ours), lambda: os.close(theirs)):
            stack.callback(undo)
        shim.wait_for_hang()
        shown = b""
        while b"0/1 files" not in shown:
            shown += os.read(ours, 4096)
        (unfinished,) = wait_until(lambda: files_in(out))
        assert unfinished.startswith(".hipofs-")
        process.send_signal(number)
        assert process.wait(PATIENCE) == -number
    assert files_in(out) == []
