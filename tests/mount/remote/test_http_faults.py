"""A web server that fails, lies, or changes the file under a reader."""

import contextlib
import errno
import gzip
import signal
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate

import pytest

from support.model import assert_same
from support.product import PATIENCE, wait_until
from support.samples import large_file, ordinary_file
from support.servers.fixtures import (
    PX,
    assert_fails,
    negated,
    open_unfetched,
    publish,
    px_of,
    refusal,
)

ATTEMPTS = 6
# Two files that differ in their values alone, and are stored as they are, so that no codec could
# tell wrong bytes from right ones. They are too large for the reads at mount to hold all.
FILE = ordinary_file(records=2, events=200, rows=40, compression=0)
OTHER = negated(FILE)


@pytest.fixture
def url(server):
    publish(server.root / "run.hipo", FILE)
    return f"{server.url}/run.hipo"


@pytest.fixture
def mounted(mount, url):
    """A mount that has read the file's metadata, and none of its records."""
    mounted = mount(f"{url}?token=opensesame", "io_depth=1", "nocache")
    mounted.info()
    yield mounted
    assert "opensesame" not in mounted.log


def spoil(server, fault, times=None):
    """Applies the fault to the next requests for data. Returns a list that collects them."""
    spoiled = []

    def tamper(request, reply):
        if not request.is_probe and len(spoiled) != times:
            spoiled.append(request)
            fault(reply)

    server.tamper = tamper
    return spoiled


def errno_of_reading(mounted):
    with pytest.raises(OSError) as caught:
        (mounted / PX).read_bytes()
    return caught.value.errno


def reset(reply):
    reply.reset = True


def hang_up_halfway(reply):
    reply.pause_at, reply.interlude = reply.length // 2, lambda: True


def send_less_than_the_range(reply):
    reply.length //= 2


def ignore_range(reply):
    size = int(reply.headers.pop("Content-Range").split("/")[1])
    reply.status, reply.start, reply.length = 200, 0, size


def move_range(by=0, longer=0):
    def fault(reply):
        size = reply.headers["Content-Range"].split("/")[1]
        reply.start += by
        reply.length += longer
        last = reply.start + reply.length - 1
        reply.headers["Content-Range"] = f"bytes {reply.start}-{last}/{size}"

    return fault


def send_more_than_the_range(reply):
    reply.text = bytes(reply.length + 100_000)


def compress(reply):
    reply.text = gzip.compress(bytes(reply.length))
    reply.headers["Content-Encoding"] = "gzip"


def drop_validators(reply):
    del reply.headers["ETag"], reply.headers["Last-Modified"]


def weaken_etag(reply):
    reply.headers["ETag"] = 'W/"always-the-same"'


@pytest.mark.parametrize(
    "fault",
    [
        *(
            pytest.param(lambda reply, status=status: reply.refuse(status), id=str(status))
            for status in (408, 429, 500, 503)
        ),
        reset,
        hang_up_halfway,
        send_less_than_the_range,
    ],
)
def test_passing_fault_is_retried(server, mounted, fault):
    spoiled = spoil(server, fault, times=2)
    assert_same((mounted / PX).read_bytes(), px_of(FILE))
    assert len(spoiled) == 2


def test_lasting_fault_ends_in_eio_and_the_mount_recovers(server, mounted):
    spoiled = spoil(server, lambda reply: reply.refuse(503))
    assert errno_of_reading(mounted) == errno.EIO
    assert "run.hipo" in mounted.log
    assert f"the server answered 503; gave up after {ATTEMPTS} attempts" in mounted.log
    assert len(spoiled) == ATTEMPTS
    assert spoiled[-1].time - spoiled[-2].time > 1.5

    spoil(server, None, times=0)

    def read_if_possible():
        with contextlib.suppress(OSError):
            return (mounted / PX).read_bytes()

    assert_same(wait_until(read_if_possible, "the failure to be forgotten"), px_of(FILE))


def test_readers_of_a_failing_server_share_one_round_of_attempts(server, mounted):
    server.tamper = lambda request, reply: reply.refuse(503)
    time.sleep(1)  # until the file's version has to be asked for again
    server.requests.clear()
    with ThreadPoolExecutor(4) as readers:
        assert list(readers.map(errno_of_reading, [mounted] * 4)) == [errno.EIO] * 4
    assert len(server.requests) <= 2 * ATTEMPTS


@pytest.mark.parametrize(
    ("fault", "code", "attempts"),
    [
        (hang_up_halfway, errno.EIO, ATTEMPTS),
        pytest.param(lambda reply: reply.refuse(403), errno.EACCES, 1, id="403"),
        pytest.param(lambda reply: reply.refuse(404), errno.ENOENT, 1, id="404"),
        pytest.param(lambda reply: reply.refuse(501), errno.EIO, 1, id="501"),
        pytest.param(lambda reply: reply.refuse(412), errno.ESTALE, 1, id="412"),
    ],
)
def test_fault_under_an_open_descriptor_fails_read_and_close(mount, server, fault, code, attempts):
    publish(server.root / "split.hipo", large_file(8, compression=7))
    mounted = mount(f"{server.url}/split.hipo", "nocache")
    descriptor = open_unfetched(mounted)
    spoiled = spoil(server, fault)
    assert_fails(code, descriptor)
    assert "split.hipo: record 0" in mounted.log
    # Readahead may meet a fault before the reader does.
    assert max(Counter(request.headers["Range"] for request in spoiled).values()) <= 2 * attempts


@pytest.mark.once
def test_stalled_request_is_sent_again(server, mounted):
    release = threading.Event()

    def stall(reply):
        reply.interlude = lambda: release.wait(PATIENCE)

    spoiled = spoil(server, stall, times=1)
    try:
        assert_same((mounted / PX).read_bytes(), px_of(FILE))
    finally:
        release.set()
    same = [r for r in server.requests if r.headers["Range"] == spoiled[0].headers["Range"]]
    assert len(same) == 2


@pytest.mark.parametrize(
    "value", [lambda: "1", lambda: formatdate(time.time() + 2, usegmt=True)], ids=["span", "date"]
)
def test_retry_after_is_honoured(server, mounted, value):
    spoiled = spoil(server, lambda reply: reply.refuse(429, Retry_After=value()), times=1)
    assert_same((mounted / PX).read_bytes(), px_of(FILE))
    same = [r for r in server.requests if r.headers["Range"] == spoiled[0].headers["Range"]]
    assert same[-1].time - spoiled[0].time >= 1


@pytest.mark.parametrize("status", [429, 503])
def test_retry_after_of_an_hour_is_not_waited_for(server, url, status):
    server.tamper = lambda request, reply: reply.refuse(status, Retry_After="3600")
    assert "3600 seconds" in refusal(url)
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("status", "code"),
    [(401, errno.EACCES), (403, errno.EACCES), (404, errno.ENOENT), (410, errno.ENOENT)],
)
def test_refusal_is_passed_on_and_not_retried(server, mounted, status, code):
    spoiled = spoil(server, lambda reply: reply.refuse(status, b"token=opensesame is wrong"))
    assert errno_of_reading(mounted) == code
    assert f"the server answered {status}" in mounted.log
    assert len(spoiled) == 1


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (ignore_range, "ignores Range"),
        pytest.param(move_range(by=-4), "another range", id="shifted"),
        pytest.param(move_range(by=-4, longer=4), "another range", id="longer"),
        (send_more_than_the_range, "another range"),
        pytest.param(lambda reply: reply.headers.pop("Content-Range"), "Content-Range", id="bare"),
        (compress, "compresses"),
        (drop_validators, "neither a strong ETag nor Last-Modified"),
    ],
)
def test_wrong_body_is_never_data(server, mounted, fault, cause):
    spoil(server, fault)
    assert errno_of_reading(mounted) == errno.EIO
    assert cause in mounted.log


@pytest.mark.parametrize(
    ("location", "cause"),
    [
        ("/run.hipo?token=opensesame", "redirects more than 10 times"),
        ("file:///dev/null?token=opensesame", "other than an HTTP or HTTPS URL"),
        ("ftp://me:opensesame@127.0.0.1:{port}/run.hipo", "other than an HTTP or HTTPS URL"),
    ],
)
def test_bad_redirect_is_refused(server, url, location, cause):
    location = location.format(port=server.server_port)
    server.tamper = lambda request, reply: reply.refuse(302, Location=location)
    message = refusal(url)
    assert cause in message
    assert "opensesame" not in message


def test_login_page_is_named_as_such(server, url):
    server.tamper = lambda request, reply: reply.refuse(200, b"<html>", Content_Type="text/html")
    assert "web page" in refusal(url)


def test_weak_etag_alone_is_refused(server, url):
    def tamper(request, reply):
        weaken_etag(reply)
        del reply.headers["Last-Modified"]

    server.tamper = tamper
    assert "a change of the file could not be noticed" in refusal(url)


def test_requests_for_data_are_conditional(server, mounted):
    etags = set()
    seen = spoil(server, lambda reply: etags.add(reply.headers["ETag"]))
    (mounted / PX).read_bytes()
    assert len(etags) == 1
    assert {request.headers["If-Match"] for request in seen} == etags


def test_weak_etag_gives_way_to_the_time(mount, server, url, tmp_path):
    server.tamper = lambda request, reply: weaken_etag(reply)
    for file in (FILE, OTHER):
        publish(server.root / "run.hipo", file)
        mounted = mount(url, cache_dir=tmp_path / "cache")
        assert_same((mounted / PX).read_bytes(), px_of(file))
        mounted.unmount()
    assert all(r.headers["If-Unmodified-Since"] for r in server.requests if not r.is_probe)


def test_file_rewritten_while_it_is_sent_is_not_mixed(server, mounted):
    def rewrite():
        publish(server.root / "run.hipo", OTHER)

    def rewrite_during_the_last_record(request, reply):
        if not done and not request.is_probe and reply.start + reply.length > 0.9 * size:
            done.append(request)
            reply.pause_at, reply.interlude = reply.length // 2, rewrite

    done, size = [], (server.root / "run.hipo").stat().st_size
    server.tamper = rewrite_during_the_last_record
    try:
        assert_same((mounted / PX).read_bytes(), px_of(OTHER))
    except OSError as error:
        assert error.errno == errno.ESTALE
    assert done


def test_other_version_is_noticed_though_the_server_ignores_conditions(server, mounted):
    def answer_from_another_version(reply):
        reply.headers["ETag"], reply.text = '"another"', bytes(reply.length)

    spoil(server, answer_from_another_version)
    assert errno_of_reading(mounted) == errno.ESTALE


@pytest.mark.parametrize("waiting_for", ["body", 429, 503])
def test_waiting_for_the_server_holds_up_neither_reader_nor_exit(server, mounted, waiting_for):
    release = threading.Event()

    def stall(reply):
        if waiting_for != "body":
            reply.refuse(waiting_for, Retry_After="60")
        else:
            reply.interlude = lambda: release.wait(PATIENCE)

    spoiled = spoil(server, stall)
    with subprocess.Popen(["cat", mounted / PX]) as reader:
        try:
            wait_until(lambda: spoiled, "the request")
            reader.terminate()
            assert reader.wait(PATIENCE) == -signal.SIGTERM
            mounted.unmount()
        finally:
            release.set()
    assert len(spoiled) == 1
