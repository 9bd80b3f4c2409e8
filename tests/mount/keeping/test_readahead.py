"""How the source is read: request sizes, reads in flight, what is skipped, and who goes first."""

import itertools
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.model import Model, assert_same
from support.product import PATIENCE, wait_until
from support.samples import large_file, ordinary_file
from support.writer import write

PARTICLE, TRAJ = "REC::Particle", "REC::Traj"
MIB = 1 << 20


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """40 records, each large enough to be a request of its own."""
    return write(tmp_path_factory.mktemp("large") / "run.hipo", large_file(48, record_kb=1200))


@pytest.fixture
def watched(mount, shim):
    """Mounts without a disk cache, and with a log that starts once the file is open."""

    def start(written, *options):
        shim.watch(written)
        mounted = mount(written, "nocache", *options, shim=shim)
        (mounted / "REC_Particle").is_dir()
        shim.forget()
        return mounted

    return start


def check(directory, written, bank=PARTICLE, name="px"):
    path = directory / bank.replace("::", "_") / name
    assert_same(path.read_bytes(), Model.of(written.file).column(bank, name), path)


def total(reads):
    return sum(read.length for read in reads)


def assert_no_byte_twice(reads):
    for first, second in itertools.pairwise(sorted(reads, key=lambda read: read.offset)):
        assert first.offset + first.length <= second.offset


@pytest.fixture
def data(tmp_path, source):
    """A source directory with the large file. settle() adds more."""
    (tmp_path / "data").mkdir()
    (tmp_path / "data/large.hipo").symlink_to(source.path)
    return tmp_path / "data"


@pytest.fixture
def settle(data, shim):
    """Waits until all readahead that the daemon had in mind has begun.

    It reads two files in order, and waits for the daemon to begin the third by itself. Files are
    begun in turn, and so is readahead, so whatever was due earlier has gone first. Of that, only
    io_depth - 1 reads can still be missing from the log.
    """
    calls = itertools.count()

    def wait(mounted):
        later = f"later{next(calls)}"
        *read, begun = (write(data / later / f"{n}.hipo", ordinary_file(n)) for n in range(3))
        record = begun.records[0]

        def is_begun():
            reads = (r for r in shim.reads(begun) if r.offset == record.position)
            return any(r.length > record.payload_length for r in reads)

        for written in read:
            check(mounted / later / written.path.name, written)
        wait_until(is_begun, "the third file to be begun")

    return wait


@pytest.mark.parametrize("memory", ["1G", "16M"])
@pytest.mark.parametrize("record_kb", [40, 1200])
def test_a_pass_reads_each_byte_once_in_large_requests(watched, shim, tmp_path, record_kb, memory):
    source = write(tmp_path / "run.hipo", large_file(30, record_kb=record_kb))
    check(watched(source, f"memory={memory}"), source)
    reads = shim.reads()
    assert_no_byte_twice(reads)
    assert total(reads) >= sum(record.payload_length for record in source.records)
    assert total(read for read in reads if read.length >= MIB) >= 0.95 * total(reads)


def test_a_streamed_column_is_read_in_large_requests(watched, shim, tmp_path):
    source = write(tmp_path / "run.hipo", large_file(30, record_kb=40))
    mounted = watched(source)
    check(mounted, source)
    shim.forget()
    check(mounted, source, TRAJ, "x")
    reads = shim.reads()
    assert_no_byte_twice(reads)
    # Until the reader has proved to be sequential, only what it asks for is read.
    assert sum(read.length < MIB for read in reads) <= 6
    assert total(reads) > 20 * MIB


@pytest.mark.parametrize("columns", [["px"], ["px", "py", "pz", "pid"]])
def test_sixteen_readers_of_a_cold_bank_share_one_pass(watched, shim, source, columns):
    mounted = watched(source)
    with shim.hang(source):
        names = list(itertools.islice(itertools.cycle(columns), 16))
        commands = [["cat", mounted / "REC_Particle" / name] for name in names]
        readers = [subprocess.Popen(command, stdout=subprocess.PIPE) for command in commands]
        shim.wait_for_hang()
    for name, reader in zip(names, readers, strict=True):
        expected = Model.of(source.file).column(PARTICLE, name)
        assert_same(reader.communicate(timeout=PATIENCE)[0], expected)
    assert total(shim.reads()) <= 1.1 * source.size


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("depth", [1, 12])
def test_a_slow_store_gets_io_depth_reads_in_flight(watched, shim, source, depth, streamed):
    mounted = watched(source, f"io_depth={depth}", "threads=1")
    if streamed:
        check(mounted, source)
        shim.forget()
    shim.delay(source, 0.02 if depth == 1 else 0.25)
    check(mounted, source, TRAJ, "x")
    assert depth * 2 / 3 <= max(read.in_flight for read in shim.reads()) <= depth


def test_the_kernel_is_told_what_is_coming(watched, shim, source):
    check(watched(source), source)
    advice = [call for call in shim.calls("advise") if call.number == os.POSIX_FADV_WILLNEED]
    log = shim.calls()
    assert any(
        later.kind == "read" and call.offset <= later.offset < call.offset + call.length
        for call in advice
        for later in log[log.index(call) :]
    )


def test_a_small_read_costs_few_records(watched, shim, source, data, settle):
    shim.watch(source)
    mounted = watched(data, "io_depth=1")
    check(mounted / "large.hipo", source)
    shim.forget()
    expected = Model.of(source.file).column(TRAJ, "x").tobytes()
    middle = len(expected) // 2
    with (mounted / "large.hipo/REC_Traj/x").open("rb", buffering=0) as file:
        assert os.pread(file.fileno(), 16, middle) == expected[middle : middle + 16]
        # While the file is open, since closing it would drop any readahead.
        settle(mounted)
    assert 0 < total(shim.reads(source)) < source.size / 4


@pytest.mark.parametrize("leaves", [False, True])
def test_readahead_goes_on_only_while_its_reader_stays(watched, shim, source, data, settle, leaves):
    shim.watch(source)
    mounted = watched(data, "io_depth=2", "threads=2")
    check(mounted / "large.hipo", source)
    shim.forget()
    shim.hang(source, start=source.records[20].position)
    with (mounted / "large.hipo/REC_Traj/x").open("rb", buffering=0) as file:
        # Far enough for the daemon to read ahead into the hang, but not for the kernel.
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_RANDOM)
        left = 4 * Model.of(source.file).rows(TRAJ) * 19 // len(source.records)
        while left > 0:
            left -= len(file.read(min(left, 64 << 10)))
        shim.wait_for_hang(2)
        if leaves:
            file.close()
            # The kernel reports a close in the background, but ahead of all these requests.
            check(mounted / "small.hipo", write(data / "small.hipo", ordinary_file()))
        shim.lift_all()
        settle(mounted)
    # Records 20 and 21 were being read already.
    went_on = max(read.offset for read in shim.reads(source)) > source.records[21].position
    assert went_on != leaves


def test_a_pass_stops_when_its_last_reader_is_killed(watched, shim, source, data, settle):
    shim.watch(source)
    mounted = watched(data, "io_depth=1")
    mounted.info("large.hipo")
    shim.forget()
    with shim.hang(source, start=source.records[4].position):
        command = ["cat", mounted / "large.hipo/REC_Particle/px"]
        reader = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        shim.wait_for_hang()
        wait_until(lambda: mounted.stats()["running_pass_count"], "the pass")
        reader.kill()
        reader.wait(PATIENCE)
        wait_until(lambda: not mounted.stats()["running_pass_count"], "the pass to end")
    settle(mounted)
    assert max(read.offset for read in shim.reads(source)) == source.records[4].position
    check(mounted / "large.hipo", source)


@pytest.mark.parametrize("small", ["small.hipo", "large.hipo/@4700-4710"])
def test_a_small_request_is_answered_during_a_long_pass(mount, shim, source, data, small):
    other = write(data / "small.hipo", ordinary_file())
    model = Model.of(source.file).range(4700, 4710) if "@" in small else Model.of(other.file)
    mounted = mount(data, "nocache", "threads=1", "io_depth=2", shim=shim)
    mounted.info("large.hipo")
    with ThreadPoolExecutor(1) as pool, shim.delay(source, 0.5):
        long_pass = pool.submit(check, mounted / "large.hipo", source)
        wait_until(lambda: mounted.stats()["running_pass_count"], "the pass")
        got = (mounted / small / "REC_Particle/px").read_bytes()
        assert mounted.stats()["records_read"] < len(source.records) * 3 / 4
    assert_same(got, model.column(PARTICLE, "px"))
    long_pass.result()


@pytest.fixture
def run_list(data):
    return [write(data / f"runs/run_{n}.hipo", ordinary_file(n)) for n in range(8, 14)]


def test_a_reader_in_natural_order_finds_the_next_file_begun(watched, shim, data, run_list, settle):
    mounted = watched(data, "io_depth=1")
    for written in run_list[:2]:
        check(mounted / "runs" / written.path.name, written)
    settle(mounted)
    opened = {call.path for call in shim.opens(data / "runs")}
    assert opened == {each.path.resolve() for each in run_list[:3]}

    shim.forget()
    check(mounted / "runs/run_10.hipo", run_list[2])
    assert shim.reads(run_list[2]) == []


def test_a_reader_who_jumps_about_has_no_file_begun(watched, shim, data, run_list, settle):
    mounted = watched(data, "io_depth=1")
    visited = [run_list[i] for i in (3, 0, 2)]
    for written in visited:
        check(mounted / "runs" / written.path.name, written)
        settle(mounted)  # A daemon that lags by several files skips some.
    read = {call.path for call in shim.reads(data / "runs")}
    assert read == {each.path.resolve() for each in visited}


@pytest.mark.parametrize(("compression", "share"), [(9, 0.3), (10, 0.1)])
def test_a_split_layout_costs_its_directories_and_the_asked_streams(
    watched, shim, tmp_path, compression, share
):
    source = write(tmp_path / "run.hipo", large_file(24, record_kb=3000, compression=compression))
    mounted = watched(source)
    (mounted / "REC_Particle/_offsets").read_bytes()
    assert total(shim.reads()) < 0.03 * source.size
    check(mounted, source)
    assert total(shim.reads()) < share * source.size


@pytest.mark.parametrize("compression", [9, 10])
def test_those_who_join_a_split_record_cause_no_stream_to_be_read_again(
    watched, shim, tmp_path, compression
):
    source = write(tmp_path / "run.hipo", large_file(24, record_kb=3000, compression=compression))
    mounted = watched(source)
    (mounted / "REC_Particle/_offsets").read_bytes()
    shim.forget()
    # The reader catches up with its readahead, and asks for records whose streams are under way.
    shim.delay(source, 0.05)
    check(mounted, source)
    assert_no_byte_twice(shim.reads())
