"""Files on a web server that behaves: nginx, and the small server where requests are counted."""

import base64
import errno
import os
import shutil
import subprocess
import threading
import time
from pathlib import Path

import pytest

from support import writer
from support.model import Model, assert_same, assert_tree_matches
from support.product import run_hipofs, sanitizer, wait_until
from support.samples import large_file, ordinary_file
from support.servers.fixtures import PX, publish, px_of, refusal, traces
from support.servers.nginx import PASSWORD, USER, make_certificate

pytestmark = pytest.mark.usefixtures("loopback_only")

FILE = ordinary_file()
# Stored as they are, so that the two have one size.
OLD, NEW = ordinary_file(compression=0), ordinary_file(compression=0)
NEW.records = NEW.records[::-1]


@pytest.fixture(scope="module")
def web(nginx):
    publish(nginx.root / "run.hipo", FILE)
    return nginx


def with_login(url, password=PASSWORD):
    return url.replace("://", f"://{USER}:{password}@")


@pytest.mark.parametrize("compression", [1, 6, 7], ids=["whole", "per-bank", "per-column"])
@pytest.mark.parametrize("tls", [False, True], ids=["http", "https"])
def test_tree_holds_the_files_values(mount, web, compression, tls):
    file = ordinary_file(compression=compression)
    publish(web.root / "tree.hipo", file)
    mounted = mount(f"{web.tls_url if tls else web.url}/tree.hipo", f"ca_file={web.certificate}")
    assert_tree_matches(mounted.path, Model.of(file))
    assert_tree_matches(mounted / "@60-70", Model.of(file).range(60, 70))


@pytest.mark.parametrize("spelling", ["é 1+1.HIPO", "%C3%A9%201%2B1.HIPO", "é 1+1.HIPO#part"])
def test_url_may_be_typed_or_encoded(mount, web, spelling):
    publish(web.root / "é 1+1.HIPO", FILE)
    assert_same((mount(f"{web.url.upper()}/{spelling}") / PX).read_bytes(), px_of(FILE))


def test_command_reads_a_url(web, tmp_path):
    done = run_hipofs(f"{web.url}/run.hipo", tmp_path, "--", "wc", "-c", tmp_path / PX)
    assert int(done.stdout.split()[0]) == len(px_of(FILE))


def test_daemon_keeps_a_relative_ca_file(web, tmp_path):
    source, options = f"{web.tls_url}/run.hipo", f"ca_file={web.certificate.name},nocache"
    assert run_hipofs("-o", options, source, tmp_path, cwd=web.certificate.parent).returncode == 0
    assert_same((tmp_path / PX).read_bytes(), px_of(FILE))


def test_check_names_damage(web):
    assert run_hipofs("--check", f"{web.url}/run.hipo").returncode == 0
    written = publish(web.root / "damaged.hipo", FILE)
    with written.path.open("r+b") as out:
        out.seek(written.records[2].position)
        out.write(bytes(56))
    os.utime(written.path, (1e9, 1e9))
    done = run_hipofs("--check", f"{web.url}/damaged.hipo")
    assert done.returncode == 1
    assert f"byte {written.records[2].position}" in done.stdout


@pytest.mark.parametrize("variable", ["CURL_CA_BUNDLE", "SSL_CERT_FILE"])
def test_environment_names_the_authority(web, variable):
    env = {variable: str(web.certificate)}
    assert run_hipofs("--check", f"{web.tls_url}/run.hipo", env=env).returncode == 0


def test_directory_of_authorities_is_trusted(web, tmp_path):
    url, env = f"{web.tls_url}/run.hipo", {"SSL_CERT_DIR": str(tmp_path)}
    assert "certificate" in refusal(url, env=env)
    shutil.copy(web.certificate, tmp_path)
    subprocess.run(["openssl", "rehash", tmp_path], check=True)
    assert run_hipofs("--check", url, env=env).returncode == 0


@pytest.mark.root
def test_authority_that_only_the_systems_bundle_has_is_trusted(web):
    bundle = subprocess.check_output(["curl-config", "--ca"], text=True).strip()
    script = 'mount --bind "$1" "$2" && shift 2 && exec "$@"'
    private = ["unshare", "--mount", "sh", "-c", script, "sh", web.certificate, bundle]
    done = run_hipofs("--check", f"{web.tls_url}/run.hipo", prefix=private)
    assert done.returncode == 0, done


def test_certificate_is_verified(web, tmp_path):
    url = f"{web.tls_url}/run.hipo"
    assert "cannot verify the server's certificate" in refusal(url)
    assert "certificate" in refusal(url, f"ca_file={make_certificate(tmp_path)}")
    assert "missing.pem" in refusal(url, f"ca_file={tmp_path}/missing.pem")
    other_name = url.replace("127.0.0.1", "localhost")
    assert "certificate" in refusal(other_name, f"ca_file={web.certificate}")


def test_redirect_may_gain_tls_but_not_lose_it(mount, web):
    trust = f"ca_file={web.certificate}"
    assert_same((mount(f"{web.url}/to-tls/run.hipo", trust) / PX).read_bytes(), px_of(FILE))
    assert "from HTTPS to plain HTTP" in refusal(f"{web.tls_url}/to-plain/run.hipo", trust)


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("missing.hipo", "answered 404"),
        ("private/run.hipo", "answered 401"),
        ("no-ranges/run.hipo", "ignores Range"),
        ("", "a directory cannot be listed over HTTP"),
    ],
)
def test_unusable_url_is_refused_with_its_cause(web, path, cause):
    message = refusal(f"{web.url}/{path}")
    assert cause in message
    assert f"{web.url}/{path}" in message


def test_proxy_variables_are_obeyed(web, server):
    url, env = f"{web.url}/run.hipo", {"http_proxy": server.url}
    assert "answered 404" in refusal(url, env=env)
    assert run_hipofs("--check", url, env=env | {"no_proxy": "127.0.0.1"}).returncode == 0
    assert [request.target for request in server.requests] == [url]


def test_s3_endpoint_is_verified_by_the_aws_bundle(web):
    publish(web.root / "bucket/run.hipo", FILE)
    url, env = "s3://bucket/run.hipo", {"AWS_ENDPOINT_URL": web.tls_url}
    assert "certificate" in refusal(url, env=env)
    env["AWS_CA_BUNDLE"] = str(web.certificate)
    assert run_hipofs("--check", url, env=env).returncode == 0


def test_empty_file_is_not_taken_for_a_fault_of_the_server(web, tmp_path):
    (web.root / "empty.hipo").touch()
    os.utime(web.root / "empty.hipo", (1e9, 1e9))
    done = run_hipofs(f"{web.url}/empty.hipo", tmp_path, "--", "true")
    assert done.returncode == 4, done.stderr


def test_server_that_could_compress_sends_plain_bytes(mount, web):
    assert_same((mount(f"{web.url}/gzip/run.hipo") / PX).read_bytes(), px_of(FILE))


def test_password_and_query_leave_no_trace(mount, web):
    mounted = mount(with_login(f"{web.url}/private/run.hipo?token=opensesame"))
    assert_same((mounted / PX).read_bytes(), px_of(FILE))
    left = Path(f"/proc/{mounted.pid}/cmdline").read_bytes() + traces(mounted)
    assert f"{web.url}/private/run.hipo".encode() in left
    for secret in (USER, "hunter2", "sesame"):
        assert secret.encode() not in left


@pytest.mark.parametrize("password", ["hunter2", "hunter2/x", "hunter2%zz", "x#hunter2"])
def test_refusal_repeats_no_secret(web, tmp_path, password):
    url = with_login(f"{web.url}/private/run.hipo?token=opensesame", password)
    for arguments in (["--check", url], ["--index", url], [url, tmp_path], [url], [tmp_path, url]):
        done = run_hipofs(*arguments)
        assert done.returncode != 0
        for secret in (USER, "hunter2", "sesame"):
            assert secret not in done.stdout + done.stderr


@pytest.mark.parametrize("scheme", ["root", "htps"])
def test_other_scheme_is_named_and_not_quoted(scheme):
    message = refusal(with_login(f"{scheme}://127.0.0.1:0/run.hipo?token=opensesame"))
    assert f"cannot read {scheme}:// URLs" in message
    assert "sesame" not in message


def test_password_follows_a_redirect_only_within_its_origin(mount, server, other_server):
    publish(server.root / "run.hipo", FILE)
    hops = {"/first": "/second", "/second": f"{other_server.url}/run.hipo"}
    server.tamper = lambda request, reply: reply.refuse(307, Location=hops[request.path])
    mounted = mount(with_login(f"{server.url}/first?token=opensesame"))
    assert_same((mounted / PX).read_bytes(), px_of(FILE))

    basic = "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
    assert {request.headers["Authorization"] for request in server.requests} == {basic}
    for request in other_server.requests:
        assert "Authorization" not in request.headers
        assert "sesame" not in request.query + str(request.headers)


@pytest.mark.parametrize("place", ["", "no-etag/"], ids=["etag", "no-etag"])
def test_replaced_file_is_never_mixed_with_its_old_self(mount, web, place):
    publish(web.root / "replaced.hipo", OLD)
    mounted = mount(f"{web.url}/{place}replaced.hipo")
    first = mounted.info()["source_id"]
    try:
        with (mounted / "REC_Traj/x").open("rb", buffering=0) as before:
            publish(web.root / "next", NEW).path.rename(web.root / "replaced.hipo")
            assert_same(before.read(), Model.of(OLD).column("REC::Traj", "x"))
    except OSError as error:  # A failed read fails close() too.
        assert (error.__context__ or error).errno == errno.ESTALE
    wait_until(lambda: mounted.info()["source_id"] != first, "the new version")
    assert_tree_matches(mounted.path, Model.of(NEW))


def test_file_rewritten_at_once_does_not_match_the_cache(mount, web, tmp_path):
    """nginx would give the two the same ETag if they were written in one second."""
    path, cache = web.root / "fresh.hipo", tmp_path / "cache"
    second = int(writer.write(path, OLD).path.stat().st_mtime)
    mounted = mount(f"{web.url}/fresh.hipo", cache_dir=cache)
    assert_same((mounted / PX).read_bytes(), px_of(OLD))
    mounted.unmount()
    assert int(writer.write(path, NEW).path.stat().st_mtime) > second
    remounted = mount(f"{web.url}/fresh.hipo", cache_dir=cache)
    assert_same((remounted / PX).read_bytes(), px_of(NEW))


def test_only_an_ordinary_parameter_makes_another_object(mount, web):
    def source_id(query):
        return mount(f"{web.url}/run.hipo?{query}").info()["source_id"]

    first = source_id("run=1&X-Amz-Date=1&X-Amz-Signature=a")
    assert source_id("run=1&X-Amz-Date=2&X-Amz-Signature=b") == first
    assert source_id("run=2&X-Amz-Date=1&X-Amz-Signature=a") != first


def test_mounting_takes_a_handful_of_requests(mount, server):
    written = publish(server.root / "run.hipo", ordinary_file(records=200))
    mounted = mount(f"{server.url}/run.hipo")
    counts = server.counts()
    assert mounted.info()["events"] == 200 * 50
    assert counts["requests"] <= 6
    assert counts["bytes"] < written.size / 2


@pytest.mark.once
def test_a_slow_check_of_the_version_serves_a_whole_path(mount, server):
    written = publish(server.root / "run.hipo", ordinary_file())
    mounted = mount(f"{server.url}/run.hipo")
    assert_same((mounted / PX).read_bytes(), px_of(written.file))
    server.delay = 0.45
    time.sleep(1)  # What the mount knows is no longer trusted.
    before = server.counts()["requests"]
    assert (mounted / "@tag0/@tag0/@tag0" / PX).stat().st_size > 0
    assert server.counts()["requests"] - before <= 3


def test_reads_fill_io_depth_and_reuse_their_connections(mount, server):
    depth, file = 6, large_file(48)
    written = publish(server.root / "run.hipo", file)
    server.delay = 0.03  # The number of reads in flight grows with the time that each takes.
    mounted = mount(f"{server.url}/run.hipo", f"io_depth={depth}", "memory=512M")
    mounted.info()
    all_in_flight, arrivals = threading.Event(), []

    def hold_until_full(request, reply):
        if not request.is_probe:
            arrivals.append(request)
            if len(arrivals) >= depth:
                all_in_flight.set()
            all_in_flight.wait(10)

    server.tamper = hold_until_full
    assert_same((mounted / PX).read_bytes(), px_of(file))
    assert mounted.stats()["reads_in_flight_peak"] == depth
    assert len({request.connection for request in arrivals[:depth]}) == depth
    assert server.counts()["connections"] <= depth + 2  # A stat may come in between.
    assert server.counts()["bytes"] < 1.1 * written.size


def test_requests_in_flight_count_against_memory(mount, server):
    cap, file = 24 << 20, large_file(96)
    publish(server.root / "run.hipo", file)
    server.delay = 0.01
    mounted = mount(f"{server.url}/run.hipo", f"memory={cap}", "io_depth=64", "nocache")
    assert_same((mounted / PX).read_bytes(), px_of(file))
    assert mounted.stats()["memory_peak"] <= cap
    assert sanitizer() or mounted.peak_rss() < cap + (32 << 20)


def test_small_records_are_fetched_together(mount, server):
    file = ordinary_file(records=200)
    publish(server.root / "run.hipo", file)
    assert_same((mount(f"{server.url}/run.hipo") / PX).read_bytes(), px_of(file))
    assert server.counts()["data_requests"] < 20


def test_per_column_file_costs_under_a_tenth_of_its_bytes(mount, server):
    file = large_file(24, record_kb=4000, compression=7)
    written = publish(server.root / "run.hipo", file)
    assert_same((mount(f"{server.url}/run.hipo") / PX).read_bytes(), px_of(file))
    assert server.counts()["bytes"] < written.size / 10


def assert_cache_answers(mount, server, cache):
    """Mounting reads the file's outline again; reading a column then asks for nothing."""
    mounted = mount(f"{server.url}/run.hipo", cache_dir=cache)
    server.requests.clear()
    assert_same((mounted / PX).read_bytes(), px_of(FILE))
    assert server.counts()["data_requests"] == 0
    assert mounted.stats()["records_read"] == 0


def test_remount_asks_for_no_data(mount, server, tmp_path):
    publish(server.root / "run.hipo", FILE)
    with mount(f"{server.url}/run.hipo", cache_dir=tmp_path / "cache") as mounted:
        (mounted / PX).read_bytes()
    assert_cache_answers(mount, server, tmp_path / "cache")


def test_index_fills_the_cache(mount, server, tmp_path):
    publish(server.root / "run.hipo", FILE)
    url, cache = f"{server.url}/run.hipo", tmp_path / "cache"
    assert run_hipofs("--index", "-o", f"cache_dir={cache},keep=REC_Particle", url).returncode == 0
    assert_cache_answers(mount, server, cache)


def test_a_skim_of_one_url_has_the_name_of_its_file(server, tmp_path):
    publish(server.root / "run é.hipo", ordinary_file())
    done = run_hipofs("--skim", f"{server.url}/run%20%C3%A9.hipo", "@0-1", tmp_path / "out")
    assert (done.returncode, os.listdir(tmp_path / "out")) == (0, ["run é.hipo"])
