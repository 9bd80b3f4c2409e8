"""Files and directories at XRootD and rclone, and listings of the small server that misbehave."""

import errno
import os
import re
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import unquote
from xml.sax.saxutils import escape

import pytest

from support import writer
from support.model import Model, assert_same, assert_tree_matches
from support.mount import MountError
from support.product import run_hipofs, wait_until
from support.samples import large_file, ordinary_file
from support.servers.fixtures import (
    PX,
    assert_fails,
    negated,
    open_unfetched,
    overwrite,
    publish,
    px_of,
    refusal,
)

pytestmark = pytest.mark.usefixtures("loopback_only")

FILES = [ordinary_file(seed, compression=kind) for seed, kind in enumerate([1, 6, 7])]
NAMES = ["run_2.hipo", "run_10 é+&<#.hipo", "run_11%41.HIPO"]


def fill(directory):
    for name, file in zip(NAMES, FILES, strict=True):
        publish(directory / name, file)
    publish(directory / "old 1/run_1.hipo", FILES[2])
    publish(directory / "folder.hipo/run_0.hipo", FILES[1])
    (directory / "notes.txt").write_text("hidden")


@pytest.fixture(params=["xrootd", "rclone"])
def dav(request, tmp_path):
    """A new directory at a real server, and its URL."""
    server = request.getfixturevalue(request.param)
    directory = server.root / f"{tmp_path.name}/torus+1"
    directory.mkdir(parents=True)
    url = server.url if request.param == "xrootd" else server.dav_url
    return directory, f"{url}/{tmp_path.name}/torus+1"


@pytest.fixture
def small(server):
    server.has_dav = True
    fill(server.root / "skims")
    return server


@pytest.mark.parametrize("tls", [False, True], ids=["http", "https"])
def test_xrootd_needs_no_option(mount, xrootd, certificate, tls):
    publish(xrootd.root / "run.hipo", FILES[0])
    mounted = mount(f"{xrootd.tls_url if tls else xrootd.url}/run.hipo", f"ca_file={certificate}")
    assert_tree_matches(mounted.path, Model.of(FILES[0]))
    assert (mounted / PX).stat().st_mtime == (xrootd.root / "run.hipo").stat().st_mtime


@pytest.mark.parametrize("end", ["/", "", "/?authz=opensesame"])
def test_directory_is_a_tree(mount, dav, end):
    directory, url = dav
    fill(directory)
    mounted = mount(url + end)
    assert sorted(os.listdir(mounted)) == sorted([*NAMES, "old 1", "folder.hipo"])
    assert_same((mounted / "old 1/run_1.hipo" / PX).read_bytes(), px_of(FILES[2]))
    assert_same((mounted / "folder.hipo/@all" / PX).read_bytes(), px_of(FILES[1]))
    assert_same((mounted / "@all" / PX).read_bytes(), px_of(*FILES))
    reads = mounted.stats()["reads"]
    for name, file in zip(NAMES, FILES, strict=True):
        assert_same((mounted / name / PX).read_bytes(), px_of(file), name)
    assert mounted.stats()["reads"] == reads, "a file has another version than in the listing"
    for name in ("notes.txt", "missing.hipo", "old"):
        with pytest.raises(FileNotFoundError):
            (mounted / name).stat()


def test_index_and_check_cover_a_directory(mount, dav, tmp_path):
    directory, url = dav
    fill(directory)
    options = f"cache_dir={tmp_path}/cache,keep=REC_Particle"
    assert run_hipofs("--index", "-o", options, f"{url}/").returncode == 0
    mounted = mount(f"{url}/", cache_dir=tmp_path / "cache")
    assert_same((mounted / "@all" / PX).read_bytes(), px_of(*FILES))
    assert mounted.stats()["records_read"] == 0

    os.truncate(directory / "old 1/run_1.hipo", 30_000)
    os.utime(directory / "old 1/run_1.hipo", (1e9, 1e9))
    done = run_hipofs("--check", f"{url}/")
    assert done.returncode == 1
    assert f"{url}/old 1/run_1.hipo" in done.stdout
    assert "answered 404" in refusal(f"{url}/missing/")


def test_new_and_replaced_files_show(mount, dav):
    directory, url = dav
    old = ordinary_file(compression=0)
    publish(directory / "a.hipo", old)
    mounted = mount(f"{url}/")
    assert_same((mounted / "@all" / PX).read_bytes(), px_of(old))
    publish(directory / "next", negated(old)).path.rename(directory / "a.hipo")
    publish(directory / "next", FILES[1]).path.rename(directory / "b.hipo")
    wait_until(lambda: mounted.info("@all")["events"] == 400, "the new file")
    assert_same((mounted / "@all" / PX).read_bytes(), px_of(negated(old), FILES[1]))


@pytest.mark.once
def test_partial_listing_of_a_redirector_is_refused(mount, xrootd_cluster, tmp_path):
    redirector, *data_servers = xrootd_cluster
    for number, server in enumerate(data_servers):
        publish(server.root / f"skims/run_{number}.hipo", FILES[number])
    url = f"{redirector.url}/skims/"
    message = refusal(url)
    assert "-o list" in message
    assert any(server.url in message for server in data_servers)
    with pytest.raises(MountError, match="XRootD redirector"):
        mount(url)

    (tmp_path / "list").write_text(f"{url}run_0.hipo\n{url}run_1.hipo\n")
    assert_same((mount(tmp_path / "list", "list") / "@all" / PX).read_bytes(), px_of(*FILES[:2]))
    assert os.listdir(mount(f"{data_servers[1].url}/skims/")) == ["run_1.hipo"]


def test_listing_may_be_redirected_by_another_server(mount, small, other_server):
    other_server.tamper = lambda request, reply: reply.refuse(
        307, Location=small.url + request.target
    )
    assert_same((mount(f"{other_server.url}/skims/") / "@all" / PX).read_bytes(), px_of(*FILES))


def test_xrootd_6_lists_paths_without_encoding(mount, small):
    def tamper(request, reply):
        reply.headers["Server"] = "XRootD"
        if request.method == "PROPFIND" and reply.text:
            text = reply.text.decode()
            reply.text = re.sub("(?<=<href>)[^<]*", lambda m: escape(unquote(m[0])), text).encode()

    small.tamper = tamper
    assert_same((mount(f"{small.url}/skims/") / "@all" / PX).read_bytes(), px_of(*FILES))


def test_name_that_is_not_utf8_leaves_the_others_readable(mount, xrootd):
    publish(xrootd.root / "latin/run.hipo", FILES[0])
    (xrootd.root / "latin" / os.fsdecode(b"caf\xe9.txt")).touch()
    assert_same((mount(f"{xrootd.url}/latin/") / "@all" / PX).read_bytes(), px_of(FILES[0]))


def test_fresh_file_at_xrootd_gets_a_version_of_its_own(mount, xrootd, tmp_path):
    old, path = ordinary_file(compression=0), xrootd.root / "fresh/run.hipo"
    writer.write(path, old)
    with mount(f"{xrootd.url}/fresh/", cache_dir=tmp_path) as mounted:
        assert_same((mounted / "@all" / PX).read_bytes(), px_of(old))
    writer.write(path, negated(old))
    mounted = mount(f"{xrootd.url}/fresh/", cache_dir=tmp_path)
    assert_same((mounted / "@all" / PX).read_bytes(), px_of(negated(old)))


def test_file_replaced_at_xrootd_under_a_descriptor_is_stale(mount, xrootd):
    path = publish(xrootd.root / "split.hipo", large_file(8, compression=7)).path
    mounted = mount(f"{xrootd.url}/split.hipo", "nocache")
    descriptor = open_unfetched(mounted)
    os.utime(path, (1e9, 1e9))
    assert_fails(errno.ESTALE, descriptor)


def read_or_stale(path):
    try:
        return path.read_bytes()
    except OSError as error:
        assert (error.__context__ or error).errno == errno.ESTALE
        return None


@pytest.mark.parametrize(
    "how", [os.rename, lambda new, path: overwrite(path, new)], ids=["renamed", "overwritten"]
)
def test_file_replaced_at_xrootd_during_a_pass_is_never_mixed(mount, xrootd, how):
    """Nothing but the time tells the two apart, and no codec could notice a mix."""
    old = large_file(40, compression=0)
    new = negated(old)
    path = publish(xrootd.root / "pass.hipo", old).path
    shutil.copy2(path, xrootd.root / "old")
    publish(xrootd.root / "next", new)
    mounted = mount(f"{xrootd.url}/pass.hipo", "memory=48M")
    with ThreadPoolExecutor(1) as pool, xrootd.slowed():
        reading = pool.submit(read_or_stale, mounted / PX)
        wait_until(lambda: mounted.stats()["records_read"] > 0, "the pass")
        how(xrootd.root / "next", path)
    assert reading.result() in (None, px_of(new)), "old bytes, or a mix"
    assert_same(wait_until(lambda: read_or_stale(mounted / PX)), px_of(new))

    # Nor has a mix been stored for the old version.
    mounted.unmount()
    (xrootd.root / "old").rename(path)
    remounted = mount(f"{xrootd.url}/pass.hipo", cache_dir=mounted.cache_dir)
    assert_same((remounted / PX).read_bytes(), px_of(old))


def test_new_version_is_not_read_from_the_file_that_xrootd_holds_open(mount, xrootd):
    """The records are too long for the sockets' buffers, so XRootD is still sending old ones."""
    old = large_file(24, record_kb=12_000, compression=0)
    new = negated(old)
    path = publish(xrootd.root / "held.hipo", old).path
    publish(xrootd.root / "next", new)
    mounted = mount(f"{xrootd.url}/held.hipo", "memory=1G")
    mounted.info()
    with ThreadPoolExecutor(2) as pool, xrootd.slowed():
        pool.submit(read_or_stale, mounted / PX)
        time.sleep(0.3)
        (xrootd.root / "next").rename(path)
        time.sleep(1)  # until the version has to be asked for again
        reading = pool.submit(wait_until, lambda: read_or_stale(mounted / PX))
        time.sleep(1.5)
    assert_same(reading.result(), px_of(new))


@pytest.mark.parametrize("status", [403, 405])
def test_url_with_a_slash_may_still_be_a_file(mount, server, status):
    publish(server.root / "download", FILES[0])
    server.tamper = lambda request, reply: request.method == "GET" or reply.refuse(status)
    assert_same((mount(f"{server.url}/download/") / PX).read_bytes(), px_of(FILES[0]))


def test_root_url_is_told_its_https_form():
    message = refusal("root://me:opensesame@127.0.0.1//clas12/run.hipo?authz=opensesame")
    assert "try https://127.0.0.1:1094/clas12/run.hipo\n" in message
    assert "sesame" not in message


def test_server_that_tells_no_version_needs_immutable(mount, server, tmp_path):
    def tamper(request, reply):
        reply.headers = {name: reply.headers[name] for name in {"Content-Range"} & {*reply.headers}}

    server.tamper = tamper
    url, path = f"{server.url}/run.hipo", writer.write(server.root / "run.hipo", FILES[2]).path
    assert "-o immutable" in refusal(url)
    assert len(server.requests) == 2

    for records_read in (4, 0):
        with mount(url, "immutable", cache_dir=tmp_path / "cache") as mounted:
            assert_same((mounted / PX).read_bytes(), px_of(FILES[2]))
            assert min(mounted.stats()["records_read"], 4) == records_read
        path.touch()

    mounted = mount(url, "immutable", "nocache")
    descriptor = open_unfetched(mounted)
    writer.write(path, FILES[0])
    assert_fails(errno.ESTALE, descriptor)
    assert_same((mounted / PX).read_bytes(), px_of(FILES[0]))


def edit_listing(server, pattern, replacement, count=0):
    def tamper(request, reply):
        if request.headers["Depth"] == "1":
            reply.text = re.sub(pattern, replacement, reply.text, count=count)

    server.tamper = tamper


@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [
        pytest.param(rb"<getetag>.*?</getetag>", b"", id="no ETag"),
        pytest.param(rb'<getetag>"', b'<getetag>"other', id="other ETag"),
        pytest.param(rb"<(get\w+)>.*?</\1>", rb"<\1/>", id="no properties"),
        pytest.param(rb"<href>", b"<href>\n http://127.0.0.1:0/behind/a/proxy", id="URLs"),
    ],
)
def test_listing_may_tell_less_or_other_than_the_file(mount, small, pattern, replacement):
    edit_listing(small, pattern, replacement)
    assert_same((mount(f"{small.url}/skims/") / "@all" / PX).read_bytes(), px_of(*FILES))


def test_listed_name_stays_in_its_directory(mount, small):
    edit_listing(small, rb"old%201|run_2", lambda m: b".." if b"old" in m[0] else b"..%2Frun_2")
    assert sorted(os.listdir(mount(f"{small.url}/skims/"))) == sorted([*NAMES[1:], "folder.hipo"])


@pytest.mark.parametrize("pattern", [rb"</multistatus>", rb"<response>.*?</response>"])
def test_broken_listing_is_an_error_and_not_a_short_one(small, pattern):
    edit_listing(small, pattern, b"", count=1)
    assert "not a valid WebDAV listing" in refusal(f"{small.url}/skims/")


def test_listing_stands_for_a_stat_of_each_file(mount, small):
    mounted = mount(f"{small.url}/skims/")
    (mounted / "@all" / PX).stat()
    time.sleep(1)  # until the versions have to be asked for again
    small.requests.clear()
    (mounted / "@all" / PX).stat()
    assert {request.path for request in small.requests} - {"/skims/@all"} == {"/skims/"}
