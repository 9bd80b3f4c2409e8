"""No reader drops a bad file unnoticed, and no command that went on after a failure ends well."""

import errno
import glob
import os
import stat
import subprocess
import sys
import textwrap

import duckdb
import polars
import pytest
import uproot

from support.model import Model
from support.product import run_hipofs
from support.root import root_environment
from support.samples import CONFIG, large_file, ordinary_file
from support.writer import Event, File, Record, write

FILE = ordinary_file(records=3, events=20)
PX = "REC_Particle/px"
UNSOUND = 12
GUEST = {"user": 61002, "group": 61002, "extra_groups": [], "cwd": "/"}


def cut(path):
    written = write(path, FILE)
    written.truncate(written.records[1].payload + 10)


HARMS = {
    "cut": cut,
    "damaged": lambda path: write(path, FILE).ruin(1),
    "headless": lambda path: write(path, FILE).truncate(100),
    "empty": lambda path: path.write_bytes(b""),
    "dangling": lambda path: path.symlink_to("purged"),
    "circular": lambda path: path.symlink_to(path.name),
}
REFUSED_WHOLE = list(HARMS)[2:]


def write_three(directory, harm):
    for name in ("1.hipo", "3.hipo"):
        write(directory / name, FILE)
    harm(directory / "2.hipo")
    return directory


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    top = tmp_path_factory.mktemp("bad")
    for name, harm in HARMS.items():
        write_three(top / name, harm)
    return top


@pytest.fixture(scope="module")
def mounted(module_mount, source):
    return module_mount(source)


def shell(script, *arguments, **settings):
    command = ["bash", "-c", f"set -euo pipefail; {script}", *arguments]
    return subprocess.run(command, capture_output=True, check=False, **settings)


@pytest.mark.parametrize("harm", HARMS)
def test_a_glob_keeps_a_bad_file_and_its_opening_fails(mounted, harm):
    views = [PX, "banks.txt", "events.root", f"@tag0/{PX}.npy", "@where,REC_Particle/_events/tag"]
    for view in (*views, "@25/dump.txt", f"@filled/{PX}"):
        paths = sorted(glob.glob(f"{mounted.path}/{harm}/*.hipo/{view}"))
        assert [os.stat(path).st_mode ^ stat.S_IFREG for path in paths] == [0o644, 0, 0o644], view
        with pytest.raises(OSError) as caught:
            open(paths[1]).close()
        assert caught.value.errno == errno.EIO
    assert f"{harm}/2.hipo: " in mounted.log
    assert len(glob.glob(f"{mounted.path}/*/@all/{PX}")) == len(HARMS)


@pytest.mark.parametrize("harm", HARMS)
def test_a_glob_over_parts_keeps_a_bad_file(mounted, harm):
    for view in (PX, "events.r*"):
        paths = sorted(glob.glob(f"{mounted.path}/{harm}/*.hipo/@parts/*/{view}"))
        assert [os.stat(path).st_mode ^ stat.S_IFREG for path in paths] == [0o644, 0, 0o644], view
    assert b"Input/output" in shell(f"cat {mounted.path}/{harm}/@all/@parts/*/{PX}").stderr


@pytest.mark.parametrize("harm", REFUSED_WHOLE)
def test_directories_in_a_refused_file_have_no_mode_and_cannot_be_entered(mounted, harm):
    bank = mounted / harm / "2.hipo/REC_Particle"
    assert bank.stat().st_mode == stat.S_IFDIR
    with pytest.raises(OSError, match="Input/output"):
        os.listdir(bank)
    assert shell('cd "$0"', bank).returncode != 0


@pytest.mark.once
@pytest.mark.parametrize("harm", HARMS)
def test_real_readers_of_a_glob_fail(mounted, harm):
    files = f"{mounted.path}/{harm}/*.hipo"
    for script in (f"cat {files}/{PX}", f"tar c {files}/{PX}", f"tar c {files}/REC_Particle"):
        done = shell(script)
        assert done.returncode != 0 and b"2.hipo" in done.stderr, script
    with pytest.raises(duckdb.IOException, match=r"2\.hipo"):
        duckdb.sql(f"SELECT count(*) FROM '{files}/REC_Particle/table.parquet'").fetchall()
    with pytest.raises(OSError, match="Input/output"):
        polars.read_parquet(f"{files}/REC_Particle/table.parquet")
    with pytest.raises(OSError, match="Input/output"):
        uproot.concatenate(f"{files}/events.root:events", ["REC_Particle_px"])


def test_a_file_that_is_mended_is_readable_again(mount, tmp_path):
    column = mount(write_three(tmp_path, HARMS["empty"])) / "2.hipo" / PX
    assert column.stat().st_mode == stat.S_IFREG
    write(tmp_path / "2.hipo", FILE)
    assert column.read_bytes() == Model.of(FILE).column("REC::Particle", "px").tobytes()


def test_a_source_of_a_list_that_has_gone_stays_in_a_glob(mount, tmp_path):
    write_three(tmp_path, lambda path: write(path, FILE))
    (tmp_path / "list").write_text("1.hipo\n2.hipo\n3.hipo\n")
    mounted = mount(tmp_path / "list", "list")
    (tmp_path / "2.hipo").unlink()
    assert b"2.hipo" in shell(f"cat {mounted.path}/*.hipo/{PX}").stderr


@pytest.mark.root
def test_a_glob_keeps_a_file_that_a_guest_may_not_read(mount, public_tmp):
    write_three(public_tmp, lambda path: write(path, FILE).path.chmod(0o600))
    columns = f"{mount(public_tmp, 'allow_other').path}/*.hipo/{PX}"
    assert shell(f"stat -c%a {columns}", **GUEST).stdout.split() == [b"644", b"0", b"644"]
    assert b"Permission denied" in shell(f"cat {columns}", **GUEST).stderr
    assert shell(f"cat {columns}").returncode == 0


# The status of `hipofs ... -- COMMAND`.


@pytest.fixture
def job(tmp_path):
    """Runs a command beside the mountpoint mnt."""
    (tmp_path / "mnt").mkdir()

    def run(source, *command, options="nocache", **settings):
        return run_hipofs("-o", options, source, "mnt", "--", *command, cwd=tmp_path, **settings)

    return run


def python(script):
    return sys.executable, "-c", textwrap.dedent(script)


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (f"cat mnt/damaged/2.hipo/{PX} || true", "2.hipo: record 1 at byte"),
        (f"stat -c%s mnt/cut/2.hipo/{PX}", "-o salvage"),
        (f"cat mnt/empty/*.hipo/{PX[:-1]}[xy] >/dev/null", "it is empty"),
        ("test -e mnt/dangling/@all/events.root", "2.hipo: No such file"),
    ],
)
def test_a_command_that_goes_on_ends_with_a_status_of_its_own(job, source, script, cause):
    done = job(source, "sh", "-c", script)
    assert done.returncode == UNSOUND
    assert cause in done.stderr.partition("results may be wrong")[2]
    assert job(source, "sh", "-c", script, options="nocache,ignore_errors").returncode == 0
    assert job(source, "sh", "-c", f"{script}; exit 42").returncode == 42


def test_absent_names_refused_writes_and_salvage_are_no_failures(job, source):
    script = f"""cd mnt/cut; cat */{PX} >/dev/null; ls -l . 2.hipo
        test -x 2.hipo/{PX} || touch new || cat 2.hipo/Nothing 2.hipo/@9999 ||
            cat ../.failures.txt"""
    done = job(source, "sh", "-ec", script, options="nocache,salvage")
    assert done.returncode == 0, done.stderr


@pytest.mark.once
def test_the_zeros_of_numpy_do_not_end_well(job, tmp_path):
    written = write(tmp_path / "run.hipo", large_file(12, record_kb=250))
    script = f"""
        import numpy, os
        file = open("mnt/REC_Traj/x", "rb")
        os.truncate("{written.path}", 1000)
        print(len(numpy.fromfile(file, "<f4")), flush=True)
        os._exit(0)
    """
    done = job(written, *python(script), options="nocache,memory=4M")
    assert done.returncode == UNSOUND and int(done.stdout) > 0
    assert "run.hipo" in done.stderr.partition("results may be wrong")[2]


CHANGES = {
    "a file": ("1.hipo", "mv new data/1.hipo", "1.hipo"),
    "a file under two selections": ("1.hipo/@0-$((++n))", "mv new data/1.hipo", "1.hipo"),
    "a chain": ("@all", "rm data/2.hipo", "@all"),
    "a pick file": ("1.hipo/@pick,p/@0-$((++n))", "echo 2 >>picks/p", "1.hipo/@pick,p"),
    "another file": ("1.hipo", "mv new data/2.hipo", None),
}


@pytest.mark.parametrize("name", CHANGES)
def test_two_versions_of_one_dataset_do_not_end_well(job, tmp_path, name):
    dataset, change, blamed = CHANGES[name]
    write_three(tmp_path / "data", lambda path: write(path, FILE))
    write(tmp_path / "new", ordinary_file(1))
    (tmp_path / "picks").mkdir()
    (tmp_path / "picks/p").write_text("1\n")
    read = f'file="mnt/{dataset}/{PX}"; cat "$file" >/dev/null'
    script = f"n=0; {read}; {change}; sleep 1; {read}"
    done = job(tmp_path / "data", "bash", "-ec", script, options="nocache,picks=picks")
    assert done.returncode == (UNSOUND if blamed else 0), done.stderr
    assert (f" {blamed}: it changed" in done.stderr) == bool(blamed)


@pytest.mark.parametrize(
    ("source", "name", "gone"),
    [
        ("data", "sub/1.hipo", "sub/1.hipo"),
        ("data", "sub/1.hipo", "sub"),
        ("data/sub/1.hipo", ".", "sub"),
    ],
)
def test_nor_does_a_dataset_that_is_gone_when_it_is_read_again(job, tmp_path, source, name, gone):
    write(tmp_path / "data/sub/1.hipo", FILE)
    read = f"cat mnt/{name}/{PX} | wc -c"
    done = job(source, "sh", "-c", f"{read}; rm -r data/{gone}; sleep 1; {read}")
    assert (done.returncode, "it was read, and was gone" in done.stderr) == (UNSOUND, True)


def test_nor_does_a_change_between_listing_the_parts_and_reading_them(job, tmp_path):
    write_three(tmp_path / "data", lambda path: write(path, FILE))
    script = f"set -- mnt/@all/@parts/*; cp data/1.hipo data/0.hipo; sleep 1; wc -c $1/{PX}"
    done = job("data", "sh", "-ec", script)
    assert (done.returncode, "@all: it changed" in done.stderr) == (UNSOUND, True)


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("*.hipo/@only,REC_Particle,MC_Lund", UNSOUND),
        ("*.hipo/@tag0/@where,MC_Lund,_count.eq.0", UNSOUND),
        ("*.hipo/@join,a,MC_Lund", UNSOUND),
        ("@all/@only,REC_Particle,MC_Lund", 0),
        ("*.hipo/@only,REC_Particle,Typo", 0),
    ],
)
def test_nor_does_a_glob_that_drops_a_file_for_lack_of_a_bank(job, tmp_path, path, status):
    write_three(tmp_path / "data", lambda path: write(path, File(FILE.schemas[:-1], FILE.records)))
    done = job("data", "sh", "-c", f"cat mnt/{path}/{PX} | wc -c")
    assert done.returncode == status
    assert ("only some of the files" in done.stderr) == bool(status)


@pytest.mark.parametrize(
    ("datasets", "status"),
    [("*.hipo", UNSOUND), ("@all/@parts/*", UNSOUND), ("@all", 0), ("*.hipo/@only,REC_Traj", 0)],
)
def test_nor_does_a_job_with_root_files_that_would_not_chain(job, tmp_path, datasets, status):
    twice = File(FILE.schemas, [Record([Event([CONFIG.bank(run=[1, 2])])])])
    write_three(tmp_path / "data", lambda path: write(path, twice))
    done = job("data", "sh", "-c", f"cat mnt/{datasets}/events.root | wc -c")
    assert (done.returncode, "arrays in another" in done.stderr) == (status, bool(status))


def test_nor_does_a_loop_over_the_parts_of_no_file(job, tmp_path):
    write(tmp_path / "data/deeper/1.hipo", FILE)
    done = job("data", "sh", "-c", f"for p in mnt/@all/@parts/*; do cat $p/{PX}; done | wc -c")
    assert (done.returncode, "no HIPO file" in done.stderr) == (UNSOUND, True)


def test_a_change_before_the_first_read_is_no_failure(job, tmp_path):
    """The kernel's own retry after ESTALE is not one either."""
    write(tmp_path / "run.hipo", FILE)
    write(tmp_path / "new", ordinary_file(1))
    script = f"stat mnt/{PX}; mv new run.hipo; sleep 0.42; cat mnt/{PX}"
    done = job("run.hipo", "sh", "-ec", script)
    assert done.returncode == 0, done.stderr


@pytest.mark.once
def test_a_chain_in_root_that_skips_a_file_does_not_end_well(job, source, cern_root):
    adds = "".join(f'chain.Add("mnt/cut/{n}.hipo/events.root");' for n in (1, 2, 3))
    macro = f'TChain chain("events"); {adds} chain.Draw("REC_Particle_px", "", "goff"); exit(0);'
    done = job(source, "root", "-l", "-b", "-n", "-e", macro, env=root_environment(cern_root))
    assert done.returncode == UNSOUND, done.stderr
