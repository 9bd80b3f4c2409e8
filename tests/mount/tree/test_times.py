"""An mtime moves forward whenever the bytes can have changed, and depends on the sources alone."""

import os
import subprocess
import time

import pytest

from support.product import run_hipofs, wait_until
from support.samples import ordinary_file
from support.servers.fixtures import publish

PX = "REC_Particle/px"
SELECTIONS = ["", "@0-1000", "@where,REC_Particle/@only,REC_Particle", "@pick,all/@filled"]

# Each directory has sub/1.hipo, sub/2.hipo, sub/lone/3.hipo, and links into its store.
# What is read, and what is done there.
CHANGES = {
    "older file moved in": ("sub/1.hipo", "mv store/old sub/1.hipo"),
    "older bytes copied in": ("sub/1.hipo", "cp -p store/old sub/1.hipo"),
    "member rewritten": ("sub/@all", "cp -p store/old sub/1.hipo"),
    "member deleted": ("sub/@all", "rm sub/1.hipo"),
    "members reordered": ("sub/@all", "mv sub/1.hipo sub/9.hipo"),
    "deleted below": ("@below", "rm sub/1.hipo"),
    "directory emptied": ("@below", "rm sub/lone/3.hipo"),
    "directory deleted": ("@below", "rm -r sub/lone"),
    "link repointed": ("links/a.hipo", "ln -sfn ../store/old links/a.hipo"),
    "inner link repointed": ("links/@all", "ln -sfn old store/current"),
    "directory link repointed": ("latest/1.hipo", "ln -sfn store/.earlier latest"),
    "target of a link deleted": ("links/@all", "rm store/new"),
}


def populate(top):
    names = ["store/old", "store/.earlier/1.hipo", "store/new", "sub/1.hipo", "sub/2.hipo"]
    for seed, name in enumerate([*names, "sub/lone/3.hipo", "links/b.hipo"]):
        publish(top / name, ordinary_file(seed, records=1, events=20))
    (top / "store/current").symlink_to("new")
    (top / "links/a.hipo").symlink_to("../store/current")
    (top / "latest").symlink_to("sub")


def state(column):
    return column.stat().st_mtime_ns, column.read_bytes()


def test_each_change_makes_every_selection_newer_in_any_mount(mount, tmp_path):
    for name in CHANGES:
        populate(tmp_path / name)
    (tmp_path / "all").write_text("".join(f"{n}\n" for n in range(20)))
    options = ("salvage,nocache", f"picks={tmp_path}")
    mounted = mount(tmp_path, *options)
    columns = [f"{n}/{read}/{each}/{PX}" for n, (read, _) in CHANGES.items() for each in SELECTIONS]
    before = {column: state(mounted / column) for column in columns}
    time.sleep(0.02)  # Timestamps are coarse.
    for name, (_, change) in CHANGES.items():
        subprocess.run(change, shell=True, cwd=tmp_path / name, check=True)
    time.sleep(1)

    fresh = mount(tmp_path, *options)
    for column, (mtime, values) in before.items():
        after = state(mounted / column)
        assert after[0] > mtime, column
        assert after[1] != values or "@pick" in column, column
        assert after == state(fresh / column), column


def test_a_change_that_is_undone_does_not_turn_the_time_back(mount, tmp_path):
    populate(tmp_path)
    column = mount(tmp_path) / "sub/@all/@0-1000" / PX
    for change in ("true", "cp store/old sub/4.hipo", "rm sub/4.hipo"):
        before = state(column)
        subprocess.run(f"sleep 0.02; {change}", shell=True, cwd=tmp_path, check=True)
        if change != "true":
            wait_until(lambda old=before[1]: column.read_bytes() != old, "the change")
            assert column.stat().st_mtime_ns > before[0]


@pytest.mark.parametrize(
    ("sources", "dataset", "change"),
    [
        ("data", "@below", "rm data/sub/1.hipo"),
        ("data/sub/*.hipo data/links/b.hipo", "@all", "rm data/sub/1.hipo"),
        ("-o list list", "@all", "sed -i 1d list"),
        ("-o picks=picks data", "sub/1.hipo/@pick,good", "mv picks/older picks/good"),
    ],
)
def test_make_works_again_after_a_change_and_only_then(tmp_path, sources, dataset, change):
    populate(tmp_path / "data")
    for directory in ("mnt", "picks"):
        (tmp_path / directory).mkdir()
    (tmp_path / "picks/older").write_text("1\n2\n")
    os.utime(tmp_path / "picks/older", (1000, 1000))
    (tmp_path / "picks/good").write_text("3\n")
    (tmp_path / "list").write_text("data/sub/1.hipo\ndata/sub/2.hipo\ndata/links/b.hipo\n")
    (tmp_path / "Makefile").write_text(f"px: mnt/{dataset}/{PX}\n\tcp $< $@\n")

    def make():
        time.sleep(0.02)
        words = subprocess.check_output(f"echo {sources}", shell=True, cwd=tmp_path, text=True)
        done = run_hipofs(*words.split(), "mnt", "--", "make", cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        return done.stdout.startswith("cp ")

    assert (make(), make()) == (True, False)
    subprocess.run(change, shell=True, cwd=tmp_path, check=True)
    assert (make(), make()) == (True, False)


def test_a_remote_chain_goes_by_the_times_of_the_server(mount, server):
    for name in ("1.hipo", "sub/2.hipo", "sub/3.hipo"):
        publish(server.root / name, ordinary_file(records=1, events=20))
    for directory in ("", "sub"):
        os.utime(server.root / directory, (1000, 1000))
    server.has_dav = True
    before = state(mount(f"{server.url}/") / "@below" / PX)
    assert before[0] == (server.root / "sub/3.hipo").stat().st_mtime_ns
    (server.root / "sub/3.hipo").unlink()
    after = state(mount(f"{server.url}/") / "@below" / PX)
    assert after[0] > before[0] and after[1] != before[1]
