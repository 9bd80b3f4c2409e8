"""pelican:// and osdf:// at a small federation of our own, and where bearer tokens go."""

import base64
import errno
import json
import os
import random
from pathlib import Path

import pytest

from support.model import Model, assert_same, assert_tree_matches
from support.product import run_hipofs
from support.samples import large_file, ordinary_file
from support.servers import free_ports
from support.servers.federation import token_of
from support.servers.fixtures import (
    PX,
    assert_fails,
    open_unfetched,
    publish,
    px_of,
    refusal,
    traces,
)

pytestmark = pytest.mark.usefixtures("loopback_only")

FILES = [ordinary_file(seed, compression=kind) for seed, kind in enumerate([1, 6, 7])]
SKIMS = "/jlab-osdf/clas12/torus+1/"
RUN = f"osdf://{SKIMS}run_0.hipo"
TOKEN = "eyJhbGciOiJFUzI1NiJ9.open_sesame-1.c2ln"


@pytest.fixture(autouse=True)
def _files(server):
    for number, file in enumerate(FILES):
        publish(server.root / f"{SKIMS[1:]}run_{number}.hipo", file)


@pytest.fixture
def token_file(federation, tmp_path, monkeypatch):
    """The federation demands the token, which is in the file that BEARER_TOKEN_FILE names."""
    federation.token, path = TOKEN, tmp_path / "token"
    path.write_text(f"{TOKEN}\n")
    monkeypatch.delenv("BEARER_TOKEN")
    monkeypatch.setenv("BEARER_TOKEN_FILE", str(path))
    return path


def tokens_at(server):
    assert server.requests
    return {token_of(request) for request in server.requests}


def assert_reads(mounted, number):
    assert_same((mounted / f"run_{number}.hipo" / PX).read_bytes(), px_of(FILES[number]))


def test_directory_with_a_token(mount, federation, token_file):
    mounted = mount(f"osdf://{SKIMS}")
    assert sorted(os.listdir(mounted)) == ["run_0.hipo", "run_1.hipo", "run_2.hipo"]
    assert_tree_matches(mounted / "@all", Model.of(*FILES))
    assert not (mounted / "run_3.hipo").exists()
    assert [token_of(request) for request in federation.discovery.requests] == [None]
    assert {request.method for request in federation.origin.requests} == {"PROPFIND"}
    assert tokens_at(federation.caches[0]) == {TOKEN}
    assert not federation.caches[1].requests


def test_real_xrootd_serves_as_origin_and_cache(mount, federation, token_file, xrootd):
    for number, file in enumerate(FILES):
        publish(xrootd.root / f"{SKIMS[1:]}run {number}.hipo", file)
    federation.origin_urls = federation.cache_urls = [xrootd.tls_url]
    assert_tree_matches(mount(f"osdf://{SKIMS}") / "@all", Model.of(*FILES))


def test_all_spellings_and_caches_give_one_version(mount, federation):
    ids = set()
    for url in (RUN, RUN.replace("///", "//"), RUN.replace("osdf://", federation.url)):
        ids.add(mount(url).info()["source_id"])
        federation.cache_urls.pop(0)
    assert len(ids) == 1
    assert all(cache.requests for cache in federation.caches)


def test_a_cache_that_works_is_kept(mount, federation):
    def direct(request, reply):
        federation.direct(request, reply)
        if request.method == "GET":
            federation.cache_urls.append(federation.cache_urls.pop(0))

    federation.director.tamper = direct
    mounted = mount(f"osdf://{SKIMS}", "nocache")
    assert_reads(mounted, 0)
    assert_same((mounted / "@all" / PX).read_bytes(), px_of(*FILES))
    assert_reads(mounted, 2)
    federation.director.requests.clear()
    (mounted / "run_2.hipo/REC_Traj/x").read_bytes()
    assert not federation.director.requests
    assert not federation.caches[1].requests + federation.caches[2].requests


@pytest.mark.parametrize("status", [None, 403, 404, 503], ids=lambda status: status or "reset")
def test_a_cache_that_fails_is_left_for_the_next(mount, federation, token_file, status):
    def fail(request, reply):
        reply.status, reply.text, reply.reset = status, b"", not status

    file = large_file(8)
    publish(federation.origin.root / "large.hipo", file)
    mounted = mount("osdf:///large.hipo")
    mounted.info()
    federation.director.requests.clear()
    federation.caches[0].tamper = fail
    assert_same((mounted / PX).read_bytes(), px_of(file))
    assert federation.director.requests
    assert tokens_at(federation.caches[1]) == {TOKEN}
    assert not federation.caches[2].requests


def test_caches_that_are_down_or_lack_tls_are_passed_over(mount, federation, token_file, server):
    dead = [f"https://127.0.0.1:{port}" for port in free_ports(4)]
    federation.cache_urls[:0] = [server.url, *dead]
    assert_same((mount(RUN) / PX).read_bytes(), px_of(FILES[0]))
    federation.cache_urls = [server.url]
    assert "from HTTPS to plain HTTP" in run_hipofs("--check", RUN).stdout
    assert not server.requests


def test_change_at_the_origin_is_noticed(mount, federation):
    mounted = mount(RUN.replace("_0", "_2"), "nocache")
    descriptor = open_unfetched(mounted)
    os.utime(federation.origin.root / f"{SKIMS[1:]}run_2.hipo", (1e9, 1e9))
    assert_fails(errno.ESTALE, descriptor)


def test_director_may_answer_propfind_itself(mount, federation):
    federation.director.has_dav = True
    federation.director.tamper = lambda request, reply: (
        request.method == "GET" and federation.direct(request, reply)
    )
    assert_same((mount(f"osdf://{SKIMS}") / "@all" / PX).read_bytes(), px_of(*FILES))


def test_origin_without_listings_needs_immutable(mount, federation):
    federation.origin_urls = []
    assert "-o immutable" in refusal(RUN)
    assert "name a file" in refusal(f"osdf://{SKIMS}")
    assert_same((mount(RUN, "immutable") / PX).read_bytes(), px_of(FILES[0]))


@pytest.mark.parametrize("caches_tell", ["properties", "headers", "nothing"])
def test_caches_stand_in_for_an_origin_behind_a_broker(mount, federation, token_file, caches_tell):
    federation.origin.tamper = lambda request, reply: setattr(reply, "reset", True)
    for cache in federation.caches:
        cache.has_dav = caches_tell == "properties"
        if caches_tell == "headers":
            cache.tamper = lambda request, reply: None
    if caches_tell == "nothing":
        message = refusal(RUN)
        assert "the origin cannot be reached" in message
        assert "-o immutable reads it" in message
    elif caches_tell == "headers":
        assert_same((mount(RUN) / PX).read_bytes(), px_of(FILES[0]))
    else:
        assert_same((mount(f"osdf://{SKIMS}") / "@all" / PX).read_bytes(), px_of(*FILES))
    assert len(federation.origin.requests) == 1, "each try could cost a time limit"


def test_origin_that_has_answered_is_not_left_for_the_caches(mount, federation):
    def fail_once(request, reply):
        reply.reset = len(federation.origin.requests) <= before + 3

    mounted = mount(f"osdf://{SKIMS}")
    before = len(federation.origin.requests)
    federation.origin.tamper = fail_once
    assert_reads(mounted, 1)
    assert {request.method for request in federation.caches[0].requests} == {"GET"}


def test_redirector_as_origin_is_refused_a_listing(federation):
    data_server = federation.caches[2]
    data_server.has_dav = True
    federation.origin.tamper = lambda request, reply: reply.refuse(
        307, Location=data_server.url + request.target, Server="XRootD"
    )
    assert "XRootD redirector" in refusal(f"osdf://{SKIMS}")


def test_public_data_is_asked_for_without_the_token(mount, federation, token_file):
    federation.token = None
    assert_same((mount(f"osdf://{SKIMS}") / "@all" / PX).read_bytes(), px_of(*FILES))
    for server in (federation.director, federation.origin, federation.caches[0]):
        assert tokens_at(server) == {None}
    token_file.write_text("not a token")
    assert run_hipofs("--check", RUN).returncode == 0


def test_expired_token_does_not_block_public_data_beside_private(mount, federation, token_file):
    def serve(request, reply):
        if token_of(request) or "run_1" in request.path:
            federation.serve(request, reply)

    for server in (federation.origin, *federation.caches):
        server.tamper = serve
    mounted = mount(f"osdf://{SKIMS}")
    assert_reads(mounted, 1)
    federation.token = "renewed"
    assert_reads(mounted, 2)


def web_token(scope):
    claims = base64.urlsafe_b64encode(json.dumps({"sub": "???>>>", "scope": scope}).encode())
    return f"e30.{claims.decode().rstrip('=')}.c2ln"


@pytest.mark.once
@pytest.mark.parametrize("scope", ["openid storage.read:/clas12", "read:/"])
@pytest.mark.parametrize("usual", [[], ["opaque"]], ids=len)
def test_token_of_an_htcondor_job_is_found(federation, tmp_path, monkeypatch, scope, usual):
    """That of scitokens.use is always tried; of the others, only those that are for reading."""
    federation.token = web_token(scope)
    (tmp_path / "creds").mkdir()
    for name, text in {
        "box.use": json.dumps({"access_token": web_token("files.read")}),
        "broken.use": "{",
        "clas12.top": web_token("storage.read:/refresh"),
        "clas12.use": json.dumps({"access_token": federation.token, "expires_in": 60}, indent=1),
        "scitokens.use": "".join(usual),
    }.items():
        (tmp_path / "creds" / name).write_text(text)
    monkeypatch.setenv("BEARER_TOKEN", "")
    monkeypatch.setenv("_CONDOR_CREDS", str(tmp_path / "creds"))
    monkeypatch.delenv("XDG_RUNTIME_DIR", raising=False)
    prefix = ["unshare", f"--map-user={random.randrange(1 << 30, 1 << 31)}"]  # with none in /tmp
    assert run_hipofs("--check", RUN, prefix=prefix).returncode == 0
    offered = [token_of(request) for request in federation.origin.requests]
    assert offered[: len(usual) + 1] == [None, *usual]
    assert set(offered[len(usual) + 1 :]) == tokens_at(federation.caches[0]) == {federation.token}


def test_token_file_may_be_json(federation, token_file):
    token_file.write_text(json.dumps({"access_token": TOKEN}))
    assert run_hipofs("--check", "-o", f"token_file={token_file}", RUN).returncode == 0
    token_file.write_text(json.dumps({"access_token": "a\r\nX-Other: header"}))
    assert "something other than one token" in refusal(RUN)


def test_fault_of_a_federation_is_named(federation):
    assert "osdf:///missing.hipo: " in refusal("osdf:///missing.hipo")
    assert "expected osdf:///PATH" in refusal("pelican:///run.hipo")
    assert "sesame" not in refusal("osdf://me:opensesame@jlab-osdf/run.hipo")
    federation.director_url = None
    assert "pelican-configuration: it names no director" in refusal(RUN)


@pytest.mark.once
@pytest.mark.parametrize("place", range(4), ids=["value", "file", "runtime", "tmp"])
def test_token_is_found_by_the_wlcg_rules(federation, tmp_path, place):
    """The places before this one are empty, and those after it hold another token."""
    federation.token = TOKEN
    uid = random.randrange(1 << 30, 1 << 31)  # for a file in /tmp that is nobody's
    texts = [*[" \n"] * place, f"\t{TOKEN}\r\n", *["other"] * (3 - place)]
    paths = [tmp_path / "named", tmp_path / f"bt_u{uid}", Path(f"/tmp/bt_u{uid}")]
    env = {
        "BEARER_TOKEN": texts[0],
        "BEARER_TOKEN_FILE": str(paths[0]),
        "XDG_RUNTIME_DIR": str(tmp_path),
    }
    try:
        for path, text in zip(paths, texts[1:], strict=True):
            path.write_text(text)
        done = run_hipofs("--check", RUN, env=env, prefix=["unshare", f"--map-user={uid}"])
    finally:
        paths[2].unlink()
    assert done.returncode == 0, done


@pytest.mark.once
@pytest.mark.root
def test_token_of_another_user_in_tmp_is_not_taken(federation):
    federation.token = TOKEN
    uid = random.randrange(1 << 30, 1 << 31)
    path = Path(f"/tmp/bt_u{uid}")
    try:
        path.write_text(TOKEN)
        os.chown(path, 1234, 1234)
        prefix = ["unshare", f"--map-user={uid}"]
        done = run_hipofs("--check", RUN, env={"BEARER_TOKEN": ""}, prefix=prefix)
    finally:
        path.unlink()
    assert "no bearer token was found" in done.stderr


def test_token_file_option_comes_first_and_may_be_relative(federation, token_file, tmp_path):
    (tmp_path / "mnt").mkdir()
    options, env = "token_file=token,nocache", {"BEARER_TOKEN": "other"}
    assert run_hipofs("-o", options, RUN, "mnt", cwd=tmp_path, env=env).returncode == 0
    assert_same((tmp_path / "mnt" / PX).read_bytes(), px_of(FILES[0]))


def test_renewed_token_is_picked_up(mount, federation, token_file):
    mounted = mount(f"osdf://{SKIMS}", "nocache")
    assert_reads(mounted, 0)
    mounted.info("run_1.hipo")
    federation.token = "renewed"
    with pytest.raises(PermissionError):
        assert_reads(mounted, 2)
    assert "the bearer token may have expired" in mounted.log
    assert "sesame" not in mounted.log
    token_file.write_text("renewed")
    assert_reads(mounted, 1)
    assert_reads(mounted, 2)


def test_token_renewed_while_a_request_is_refused_is_picked_up(mount, federation, token_file):
    def serve(request, reply):
        if token_of(request) == TOKEN:
            federation.token = "renewed"
            token_file.write_text("renewed")
        federation.serve(request, reply)

    federation.caches[0].tamper = serve
    assert_same((mount(RUN) / PX).read_bytes(), px_of(FILES[0]))
    assert tokens_at(federation.caches[0]) == {TOKEN, None, "renewed"}


def test_unusable_token_is_named_and_not_quoted(federation, token_file):
    token_file.write_text("opensesame\r\nX-Other: header")
    message = refusal(RUN)
    assert f"{token_file}: it holds something other than one token" in message
    assert "sesame" not in message
    token_file.write_text("\n")
    assert "it is empty" in refusal(RUN, f"token_file={token_file}")
    token_file.unlink()
    assert os.strerror(errno.ENOENT) in refusal(RUN, f"token_file={token_file}")
    os.mkfifo(token_file)
    assert "not a regular file" in refusal(RUN)
    assert tokens_at(federation.director) == {None}


@pytest.mark.parametrize("where", ["file", "query"])
def test_token_leaves_no_trace(mount, federation, token_file, where):
    if where == "query":
        token_file.write_text("other")
    mounted = mount(RUN + f"?authz={TOKEN}" * (where == "query"))
    assert_same((mounted / PX).read_bytes(), px_of(FILES[0]))
    left = Path(f"/proc/{mounted.pid}/cmdline").read_bytes() + traces(mounted)
    assert RUN.encode() in left
    assert b"sesame" not in left


def test_discovered_token_goes_to_no_other_server(mount, federation, token_file):
    named, other = federation.caches[:2]
    named.tamper = lambda request, reply: reply.refuse(307, Location=other.url + request.target)
    other.tamper = lambda request, reply: None
    for url in (RUN, RUN.replace("osdf://", other.url)):
        assert_same((mount(url) / PX).read_bytes(), px_of(FILES[0]))
    assert tokens_at(named) == {TOKEN}
    assert tokens_at(other) == {None}
    assert not any("sesame" in request.target for request in other.requests)


def test_director_without_tls_gets_no_token_and_passes_none_on(federation, token_file, server):
    federation.token, federation.director_url = None, server.url
    server.tamper = federation.direct
    assert run_hipofs("--check", RUN).returncode == 0
    assert tokens_at(server) == tokens_at(federation.caches[0]) == {None}


def test_token_file_option_serves_any_server_but_not_its_redirect(mount, federation, token_file):
    first, second = federation.caches[:2]
    first.tamper = lambda request, reply: reply.refuse(307, Location=second.url + request.target)
    second.tamper = lambda request, reply: None
    mounted = mount(RUN.replace("osdf://", first.url), f"token_file={token_file}")
    assert_same((mounted / PX).read_bytes(), px_of(FILES[0]))
    assert tokens_at(first) == {TOKEN}
    assert tokens_at(second) == {None}


@pytest.mark.parametrize("name", ["authz", "access_token"])
def test_new_token_in_the_query_finds_the_old_cache(mount, server, tmp_path, name):
    for token in ("first", "second"):
        url = f"{server.url}{SKIMS}run_0.hipo?{name}={token}"
        with mount(url, cache_dir=tmp_path / "cache") as mounted:
            assert_same((mounted / PX).read_bytes(), px_of(FILES[0]))
            records_read = mounted.stats()["records_read"]
    assert records_read == 0
    assert server.requests[-1].query == f"{name}=second"


def test_list_of_urls_shares_discovery_and_connections(mount, federation, token_file, tmp_path):
    (tmp_path / "list").write_text("".join(f"osdf://{SKIMS}run_{n}.hipo\n" for n in range(3)))
    mounted = mount(tmp_path / "list", "list", "io_depth=1")
    assert_same((mounted / "@all" / PX).read_bytes(), px_of(*FILES))
    assert len(federation.discovery.requests) == 1
