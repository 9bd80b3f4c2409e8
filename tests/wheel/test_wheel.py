"""The wheel, for an ordinary user of a minimal Debian. .ci/wheel makes both, and runs this."""

import hashlib
import os
import re
import shutil
import stat
import subprocess
import zipfile
from pathlib import Path

import pytest

from support import samples
from support.model import Model
from support.product import PATIENCE
from support.servers.small import Server
from support.writer import write

FILE = samples.ordinary_file()
PX = "REC_Particle/px"
DIGEST = hashlib.sha256(Model.of(FILE).column("REC::Particle", "px").tobytes()).hexdigest()
BUNDLES = [
    "etc/ssl/certs/ca-certificates.crt",
    "etc/pki/tls/certs/ca-bundle.crt",
    "etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
]

# The end of the namespaces ends every process and mount. The first mount lifts a nosuid or nodev.
ENTER = """
mount --bind "$0" "$0" && mount -o remount,bind,suid,dev "$0" && mount -t proc proc "$0/proc" &&
exec chroot --userspec=ada:ada "$0" env -i -C /home/ada HOME=/home/ada \
    PATH=/home/ada/venv/bin:/usr/bin bash -ec "$1"
"""


def as_ada(root, script):
    command = ["unshare", "--mount", "--pid", "--kill-child", "sh", "-c", ENTER, root, script]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, check=False)


def output_of(root, script):
    done = as_ada(root, script)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def wheel():
    return Path(os.environ["WHEEL"])


@pytest.fixture(scope="module")
def debian(wheel):
    root = Path(os.environ["MINIMAL_DEBIAN"])
    assert not [*root.glob("usr/lib/*/libglib*"), *root.glob("usr/lib/*/libcurl*")]
    subprocess.run(["chroot", root, "useradd", "--create-home", "ada"], check=True)
    (root / "etc/mtab").symlink_to("../proc/self/mounts")  # as the first boot would
    (root / "dev/fuse").unlink(missing_ok=True)
    os.mknod(root / "dev/fuse", stat.S_IFCHR, os.makedev(10, 229))
    (root / "dev/fuse").chmod(0o666)
    shutil.copy(wheel, root / "home/ada")
    write(root / "home/ada/run.hipo", FILE)
    output_of(root, "python3 -m venv venv; venv/bin/pip install --no-index ./*.whl; mkdir mnt")
    return root


def test_it_is_for_any_python_3_and_names_the_licence_of_each_library(wheel):
    assert re.search(r"-py3-none-manylinux_2_34_\w+\.whl$", wheel.name)
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
        (listing,) = (name for name in names if name.endswith("/licenses/README.txt"))
        packages = dict(re.findall(r"^(\S+): (\S+)", archive.read(listing).decode(), re.M))
    assert set(packages) == {Path(name).name for name in names if ".so." in name}
    for package in packages.values():
        assert any(re.search(f"/licenses/{package}/.", name) for name in names), package
    assert {"hipofs/py.typed", "hipofs_dask.py"} <= set(names)


def test_it_takes_only_glibc_from_the_host(debian):
    linked = output_of(debian, "ldd venv/lib/*/site-packages/hipofs/bin/hipofs")
    foreign = re.findall(r"^\s*lib(\S+?)\.so\S* => (?!/home/ada/)", linked, re.M)
    assert "c" in foreign
    assert set(foreign) <= {"c", "dl", "m", "pthread", "resolv", "rt"}


def test_the_command_mounts_and_unmounts(debian):
    script = f"hipofs run.hipo mnt; sha256sum mnt/{PX}; fusermount3 -u mnt; ls mnt"
    assert output_of(debian, script) == f"{DIGEST}  mnt/{PX}\n"


def test_a_command_inherits_no_ignored_signal_from_python(debian):
    show = "grep SigIgn /proc/self/status"
    direct, mounted = output_of(debian, f"{show}; hipofs run.hipo mnt -- {show}").splitlines()
    assert direct == mounted


def test_the_module_finds_its_command_without_path(debian):
    program = f"""
import hashlib, hipofs
with hipofs.mount("run.hipo", nocache=True) as root:
    print(hashlib.sha256((root / "{PX}").read_bytes()).hexdigest())
assert not root.exists()
"""
    assert output_of(debian, f"PATH=/usr/bin venv/bin/python -c '{program}'") == DIGEST + "\n"


@pytest.mark.parametrize("bundle", BUNDLES, ids=["debian", "red_hat", "fedora"])
def test_tls_trusts_the_certificates_of_the_host(debian, certificate, tmp_path, bundle):
    write(tmp_path / "run.hipo", FILE)
    for each in BUNDLES:
        (debian / each).unlink(missing_ok=True)
    (debian / bundle).parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(next(debian.glob("usr/share/ca-certificates/mozilla/*.crt")), debian / bundle)

    with Server(tmp_path, certificate=certificate) as server:
        script = f"hipofs {server.url}/run.hipo mnt -- sha256sum mnt/{PX}"
        assert "cannot verify the server's certificate" in as_ada(debian, script).stderr
        with (debian / bundle).open("a") as trusted:
            trusted.write(certificate.read_text())
        assert output_of(debian, script).startswith(DIGEST)
