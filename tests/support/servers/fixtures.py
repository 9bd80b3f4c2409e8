"""A pytest plugin with the servers as fixtures, and what the tests of remote sources share."""

import copy
import itertools
import os
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NoReturn

import pytest

from support import product, writer
from support.content import Bank, File
from support.model import Model
from support.mount import Mount
from support.servers import from_conda, is_network_setting
from support.servers.federation import Federation, run_federation
from support.servers.nginx import Nginx, find_nginx, make_certificate, run_nginx
from support.servers.rclone import Rclone, run_rclone
from support.servers.seaweed import Seaweed, find_weed, run_seaweed
from support.servers.small import Server
from support.servers.xrootd import Xrootd, run_xrootd

PX = "REC_Particle/px"
SOURCE_STATUS = 3

_times = itertools.count(int(time.time()) - 100_000)


def publish(path: Path, file: File) -> writer.Written:
    """Writes a file with a time of its own in the past, so that hipofs trusts it at once."""
    written = writer.write(path, file)
    past = next(_times)
    os.utime(path, (past, past))
    return written


def negated(file: File) -> File:
    """A file that differs in its values alone. Stored as they are, the two have one size."""
    other = copy.deepcopy(file)
    for record in other.records:
        for event in record.events:
            for bank in event.nodes:
                assert isinstance(bank, Bank)
                bank.columns = [-column for column in bank.columns]
    return other


def overwrite(path: Path, source: Path) -> None:
    """Gives a file the bytes and the time of another of its size, in place."""
    with path.open("r+b") as out:
        out.write(source.read_bytes())
    shutil.copystat(source, path)


def px_of(*files: File) -> bytes:
    return Model.of(*files).column("REC::Particle", "px").tobytes()


def refusal(source: str, *options: str, env: dict[str, str] | None = None) -> str:
    """The message with which hipofs turns down a source."""
    flags = [word for option in options for word in ("-o", option)]
    done = product.run_hipofs("--index", *flags, source, env=env)
    assert done.returncode == SOURCE_STATUS, done
    return done.stdout + done.stderr


def open_unfetched(mounted: Mount) -> int:
    """A descriptor of a column of a per-column file, none of whose bytes have been fetched."""
    (mounted / PX).stat()  # The pass that counts the rows keeps the column that caused it.
    return os.open(mounted / "REC_Traj/x", os.O_RDONLY)


def assert_fails(code: int, descriptor: int) -> None:
    """Reading to the end fails with this errno, and closing then fails too."""
    with pytest.raises(OSError) as caught:
        while os.read(descriptor, 1 << 20):
            pass
    with pytest.raises(OSError):
        os.close(descriptor)
    assert caught.value.errno == code


def traces(mounted: Mount) -> bytes:
    """All that a mount of one file shows and leaves behind. Unmounts it."""
    shown = [(mounted / name).read_bytes() for name in ("info.json", ".stats.json")]
    shown.append(Path("/proc/self/mountinfo").read_bytes())
    mounted.unmount()
    cached = list(mounted.cache_dir.rglob("*"))
    assert any(path.is_file() for path in cached)
    shown += [bytes(path) + (path.read_bytes() if path.is_file() else b"") for path in cached]
    return b"\n".join([*shown, mounted.log.encode()])


def _missing(what: str) -> NoReturn:
    if os.environ.get("CI") == "true":
        pytest.fail(f"needs {what}")
    pytest.skip(f"needs {what}")


@pytest.fixture(scope="session")
def remote_build() -> None:
    if b"built without libcurl" in product.binary().read_bytes():
        _missing("a hipofs with -Dremote=enabled")


@pytest.fixture
def loopback_only(monkeypatch: pytest.MonkeyPatch, remote_build: None) -> None:
    """Hides the user's proxies, keys and tokens. S3 and osdf:// get hosts that lead nowhere."""
    for name in filter(is_network_setting, list(os.environ)):
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:0")
    monkeypatch.setenv("PELICAN_FEDERATION_DISCOVERYURL", "127.0.0.1:0")
    monkeypatch.setenv("BEARER_TOKEN", "not-the-users-own")


@pytest.fixture
def server(tmp_path: Path, loopback_only: None) -> Iterator[Server]:
    """The small server, on a directory of its own."""
    (tmp_path / "served").mkdir()
    with Server(tmp_path / "served") as running:
        yield running


@pytest.fixture
def other_server(server: Server) -> Iterator[Server]:
    """The same directory at another origin."""
    with Server(server.root) as running:
        yield running


@pytest.fixture(scope="module")
def nginx(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Nginx]:
    with run_nginx(find_nginx() or _missing("nginx"), tmp_path_factory.mktemp("nginx")) as running:
        yield running


@pytest.fixture(scope="module")
def seaweed(tmp_path_factory: pytest.TempPathFactory, remote_build: None) -> Iterator[Seaweed]:
    program = find_weed() or _missing("SeaweedFS: see tests/run.sh")
    work = tmp_path_factory.mktemp("seaweed")
    with run_seaweed(program, work) as running:
        yield running
    shutil.rmtree(work, ignore_errors=True)


def _installed(path: str) -> Path:
    return from_conda(path) or _missing(f"{path} of conda-forge: see tests/run.sh")


@pytest.fixture(scope="session")
def certificate(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return make_certificate(tmp_path_factory.mktemp("tls"))


@pytest.fixture(scope="module")
def xrootd(tmp_path_factory: pytest.TempPathFactory, certificate: Path) -> Iterator[Xrootd]:
    with run_xrootd(_installed("bin/xrootd"), tmp_path_factory.mktemp("xrd"), certificate) as each:
        yield each[0]


@pytest.fixture
def xrootd_cluster(tmp_path: Path, certificate: Path) -> Iterator[list[Xrootd]]:
    """A redirector, and then its two data servers."""
    with run_xrootd(_installed("bin/xrootd"), tmp_path / "xrd", certificate, 2) as servers:
        yield servers


@pytest.fixture(scope="module")
def rclone(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Rclone]:
    with run_rclone(_installed("bin/rclone"), tmp_path_factory.mktemp("rclone")) as running:
        yield running


@pytest.fixture
def federation(
    server: Server, certificate: Path, monkeypatch: pytest.MonkeyPatch
) -> Iterator[Federation]:
    """On the directory of `server`, which is no part of it. osdf:// leads to it."""
    with run_federation(server.root, certificate) as running:
        monkeypatch.setenv("PELICAN_FEDERATION_DISCOVERYURL", running.discovery.url)
        monkeypatch.setenv("CURL_CA_BUNDLE", str(certificate))
        yield running


@pytest.fixture(params=["system", pytest.param("conda-forge", marks=pytest.mark.once)])
def each_libcurl(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> None:
    """Runs the test again with the libcurl of conda-forge, or with $OTHER_LIBCURL."""
    if request.param == "system":
        return
    library = os.environ.get("OTHER_LIBCURL") or _installed("lib/libcurl.so.4")
    monkeypatch.setenv("LD_PRELOAD", str(library))
