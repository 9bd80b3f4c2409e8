"""A copy of the project builds, installs and runs the way that the README says."""

import os
import re
import shutil
import subprocess

import pytest

from support import product, samples
from support.example import example_file
from support.model import Model, assert_tree_matches
from support.mount import Mount
from support.writer import Event, File, Record, Schema, write

pytestmark = [pytest.mark.once, pytest.mark.timeout(900)]

FILE = samples.ordinary_file()


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def configure(project, prefix):
    quick = ["--buildtype=plain", "-Dtests=disabled"]
    run("meson", "setup", *quick, "--prefix", prefix, "build", cwd=project)


def make_tarball(directory):
    def left_out(directory, names):
        at_top = directory == str(product.ROOT)
        return [name for name in names if at_top and re.fullmatch(r"build.*|\.git|\.venv", name)]

    shutil.copytree(product.ROOT, directory, symlinks=True, ignore=left_out)
    run("git", "init", "-q", cwd=directory)
    run("git", "add", ".", cwd=directory)
    author = ["-c", "user.name=test", "-c", "user.email=test"]
    run("git", *author, "commit", "-qm", "Copy", cwd=directory)
    configure(directory, directory / "unused")
    run("meson", "dist", "-C", directory / "build", "--no-tests", "--formats", "gztar")
    (tarball,) = (directory / "build/meson-dist").glob("*.tar.gz")
    return tarball


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """The working tree from its tarball, with a space in its path, set up for a quick build."""
    top = tmp_path_factory.mktemp("install")
    path = top / "a clone"
    path.mkdir()
    run("tar", "-xf", make_tarball(top / "repository"), "--strip-components=1", "-C", path)
    configure(path, top / "a prefix")
    return path


def test_what_is_installed_into_a_prefix_works_without_the_project(clone, tmp_path):
    run("meson", "install", "-C", clone / "build")
    prefix, hidden = clone.parent / "a prefix", clone.rename(clone.parent / "hidden")
    try:
        for name in ("sbin/mount.hipofs", "share/man/man1/hipofs.1"):
            assert (prefix / name).exists(), name
        source = write(tmp_path / "run.hipo", FILE)
        with Mount(source, tmp_path, binary=prefix / "bin/hipofs") as mounted:
            assert_tree_matches(mounted.path, Model.of(FILE))
    finally:
        hidden.rename(clone)


def quickstart(clone, directory, *arguments):
    """Its output. It must leave neither a mount nor a temporary file."""
    temporary = directory / "tmp"
    temporary.mkdir()
    variables = {**os.environ, "TMPDIR": str(temporary)}
    printed = run(clone / "docs/quickstart.sh", *arguments, cwd=directory, env=variables)
    assert list(temporary.iterdir()) == []
    return printed


def test_the_quickstart_reads_its_example(clone, tmp_path):
    px = Model.of(example_file()).column("REC::Particle", "px")
    assert f"({len(px)},) " in quickstart(clone, tmp_path)


def test_the_quickstart_finds_a_column_in_any_file(clone, tmp_path):
    hits = Schema.of("DC::tdc", 20600, 12, "wire/S")
    file = File([samples.PARTICLE, hits], [Record([Event([hits.bank([-7, 101, 110])])])])
    write(tmp_path / "my run, é.hipo", file)
    printed = quickstart(clone, tmp_path, "my run, é.hipo")
    assert re.search(r"^ +-7 +101 +110$", printed, re.MULTILINE)
    assert "(3,) 68.0" in printed
