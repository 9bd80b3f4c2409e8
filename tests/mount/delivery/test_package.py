"""The Debian package, from building to purging, on a throwaway view of the machine."""

import hashlib
import re
import subprocess

import pytest

from support import product, samples
from support.machine import Machine
from support.model import Model
from support.writer import write

pytestmark = [pytest.mark.root, pytest.mark.once, pytest.mark.timeout(900)]


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    directory = tmp_path_factory.mktemp("deb")
    subprocess.run([product.ROOT / "mount-helpers/build-deb", directory], check=True)
    (built,) = directory.iterdir()
    return built


@pytest.fixture
def machine(public_tmp, package):
    with Machine(public_tmp) as made:
        # A container image may tell dpkg to leave out manual pages.
        made.run("dpkg", "--path-include=/*", "--install", package)
        yield made


def test_the_package_mounts_from_fstab_and_purges_cleanly(machine, public_tmp):
    file = samples.ordinary_file()
    source, target = write(public_tmp / "data/run.hipo", file).path.parent, public_tmp / "hipo"
    target.mkdir()
    machine.run("mount", "-t", "tmpfs", "tmpfs", product.ROOT)  # The checkout is out of sight.

    for kind in ("hipofs", "fuse.hipofs"):
        machine.fstab((source, target, kind, "ro,allow_other,nofail,_netdev"))
        machine.run("mount", "-a")
        px = Model.of(file).column("REC::Particle", "px").tobytes()
        read = machine.digest(target / "run.hipo/REC_Particle/px", user="ada")
        assert read == hashlib.sha256(px).hexdigest()
        machine.run("umount", target)
        machine.wait_for_daemons()

    assert machine.run("dpkg", "--verify", "hipofs").stdout == ""
    depends = machine.run("dpkg-query", "-W", "-f", "${Depends}", "hipofs").stdout
    assert {"fuse3", "libfuse3-3", "liblz4-1"} <= set(re.findall(r"[^ ,]+", depends))

    leftovers = ["find", "/usr/bin", "/usr/sbin", "/usr/share", "/etc", "-name", "*hipofs*"]
    assert "/usr/sbin/mount.hipofs" in machine.run(*leftovers).stdout
    machine.run("dpkg", "--purge", "hipofs")
    assert machine.run(*leftovers).stdout == ""


def test_the_manual_describes_all_that_help_names(machine):
    manual = machine.run("man", "hipofs").stdout
    names = re.findall(r"^  (?:-\w, )?([-a-z_]+=?)", machine.run("hipofs", "--help").stdout, re.M)
    assert len(names) > 15
    assert [name for name in names if name not in manual] == []
    assert "fuse.hipofs" in machine.run("man", "mount.hipofs").stdout


COMPLETE = """
source /usr/share/bash-completion/bash_completion
__load_completion hipofs
cd "$1" && shift
COMP_LINE=$1 COMP_POINT=${#1} && shift
COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
_hipofs 2>/dev/null
printf '%s\\n' "${COMPREPLY[@]}"
"""


def test_bash_completes_flags_options_and_hipo_files(machine, public_tmp):
    def complete(line):
        words = re.findall(r"=|[^ =]+", line)
        done = machine.run("bash", "-c", COMPLETE, "-", public_tmp, line, *words)
        return sorted(done.stdout.split())

    for name in ("run.HIPO", "run.txt"):
        (public_tmp / name).touch()
    (public_tmp / "runs").mkdir()
    assert complete("hipofs --c") == ["--cat", "--check"]
    assert complete("hipofs --ex") == ["--export"]
    assert complete("hipofs -o salvage,cache_") == ["salvage,cache_dir=", "salvage,cache_size="]
    assert complete("hipofs -o memory=1G,th") == ["1G,threads="]
    assert complete("hipofs -o cache_dir=ru") == ["runs"]
    assert complete("hipofs -o ro ru") == ["run.HIPO", "runs"]
    assert complete("hipofs run.HIPO ru") == ["run.HIPO", "runs"]
    assert complete("hipofs --export runs d") == complete("hipofs --skim runs @all e") == []
    assert complete("hipofs --sk") == ["--skim"]
    assert complete("hipofs -o ig") == ["ignore_errors"]
    assert complete("hipofs --cat run.HIPO @jo") == ["@join,", "@joined/"]
    assert complete("hipofs --cat run.HIPO @0-9/st") == ["@0-9/stream.root"]
    # Whether the directory is part of the answer depends on $COMP_WORDBREAKS.
    assert complete("hipofs runs mnt -- ls mnt/@par") in (["mnt/@parts/"], ["@parts/"])
