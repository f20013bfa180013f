"""Every exchange is bounded in size and in time."""

import gzip
import socket
import ssl
import time
import tracemalloc

import pytest

from cronium_lint.github.errors import NoAnswer, NotConnected
from cronium_lint.github.transport import Transport
from tests.support.certificates import write_certificate
from tests.support.http import loopback_server, raw_server

OK = b"HTTP/1.1 200 OK\r\n"
CHUNKED = OK + b"transfer-encoding: chunked\r\n\r\n"
SMALL_REPLY = OK + b"content-length: 2\r\n\r\nok"
MEGABYTE = 1024 * 1024


def get(transport, url, tail=None):
    return transport("GET", f"{url}/x", {}, None, tail)


def replying(*parts):
    """Return a server that answers with these bytes, and then hangs up."""

    def talk(connection):
        connection.recv(4096)
        for part in parts:
            connection.sendall(part)

    return raw_server(talk)


def dripping(start, drop, end, finished):
    """Return a server that takes seconds over its reply, and tells `finished` if the client waits for it."""

    def talk(connection):
        connection.recv(4096)
        connection.sendall(start)
        for _ in range(250):
            time.sleep(0.02)
            connection.sendall(drop)
        finished.append(True)
        connection.sendall(end)

    return raw_server(talk)


@pytest.mark.parametrize("tail", [None, 10])
@pytest.mark.parametrize(
    ("start", "drop", "end"),
    [
        pytest.param(b"HTTP/1.1 200 ", b"K", b"\r\n\r\n", id="status line"),
        pytest.param(OK + b"x-slow: ", b"x", b"\r\n\r\n", id="header"),
        pytest.param(b"", b"HTTP/1.1 100 Continue\r\n\r\n", SMALL_REPLY, id="continue"),
        pytest.param(OK + b"content-length: 250\r\n\r\n", b"x", b"", id="body"),
        pytest.param(OK + b"\r\n", b"x", b"", id="body of no length"),
        pytest.param(CHUNKED, b"1\r\nx\r\n", b"0\r\n\r\n", id="chunks"),
        pytest.param(CHUNKED + b"0\r\nx-slow: ", b"x", b"\r\n\r\n", id="trailer"),
    ],
)
def test_a_dripping_reply_is_given_up(start, drop, end, tail):
    with dripping(start, drop, end, []) as url, pytest.raises(NoAnswer, match="no answer in time"):
        get(Transport(timeout_seconds=0.15), url, tail)


def test_a_reply_that_drips_through_a_proxy_is_given_up(monkeypatch):
    with dripping(OK + b"\r\n", b"x", b"", []) as url, pytest.raises(NoAnswer):
        monkeypatch.setenv("HTTP_PROXY", url)
        get(Transport(timeout_seconds=0.15), "http://127.0.0.1:9")


def test_a_dripping_handshake_is_given_up_and_sent_nothing():
    finished = []
    start_of_long_record = b"\x16\x03\x03\x10\x00"
    with dripping(start_of_long_record, b"\0", b"", finished) as url, pytest.raises(NotConnected):
        get(Transport(connect_timeout_seconds=0.15), url.replace("http", "https"))
    assert not finished


def test_a_dripping_tunnel_is_given_up_and_sent_nothing(monkeypatch):
    finished = []
    with dripping(OK + b"x-slow: ", b"x", b"\r\n\r\n", finished) as url, pytest.raises(NotConnected):
        monkeypatch.setenv("HTTPS_PROXY", url)
        get(Transport(connect_timeout_seconds=0.15), "https://127.0.0.1:9")
    assert not finished


def test_nothing_is_sent_if_connecting_has_left_no_time_for_the_reply(monkeypatch):
    look_up = socket.getaddrinfo

    def look_up_slowly(*arguments):
        time.sleep(0.35)
        return look_up(*arguments)

    seen = []
    with loopback_server(lambda *request: seen.append(request)) as url, pytest.raises(NotConnected):
        monkeypatch.setattr(socket, "getaddrinfo", look_up_slowly)
        get(Transport(timeout_seconds=0.3, connect_timeout_seconds=0.05), url)
    assert seen == []


def test_a_reply_may_take_longer_than_connecting_may():
    def answer_slowly(*request):
        time.sleep(0.6)
        return 200, {}, b"ok"

    with loopback_server(answer_slowly) as url:
        assert get(Transport(connect_timeout_seconds=0.5), url).body == b"ok"


@pytest.mark.parametrize("form", ["plain", "no length", "chunked", "gzip"])
def test_a_body_may_reach_the_limit_but_not_pass_it(form):
    body = b"x" * 1000
    replies = {
        "plain": OK + b"content-length: 1000\r\n\r\n" + body,
        "no length": OK + b"\r\n" + body,
        "chunked": CHUNKED + b"3e8\r\n" + body + b"\r\n0\r\n\r\n",
        "gzip": OK + b"content-encoding: gzip\r\n\r\n" + gzip.compress(body),
    }
    with replying(replies[form]) as url:
        assert get(Transport(most_bytes=1000), url).body == body
        with pytest.raises(NoAnswer, match="more than 999 bytes"):
            get(Transport(most_bytes=999), url)


def test_a_length_that_is_too_large_is_refused_without_reading():
    with (
        replying(OK + b"content-length: 1000000000\r\n\r\n") as url,
        pytest.raises(NoAnswer, match="more than"),
    ):
        get(Transport(), url)


@pytest.mark.parametrize("form", ["gzip", "chunk size", "negative chunk size"])
def test_a_body_that_is_too_large_is_never_held_in_memory(form):
    filler = b"1" * (20 * MEGABYTE)
    parts = {
        "gzip": (OK + b"content-encoding: gzip\r\n\r\n", gzip.compress(filler)),
        "chunk size": (CHUNKED, filler),
        "negative chunk size": (CHUNKED + b"-1\r\n", filler),
    }
    with replying(*parts[form]) as url:
        tracemalloc.start()
        try:
            with pytest.raises(NoAnswer):
                get(Transport(most_bytes=1000), url)
            _, peak = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
    assert peak < 10 * MEGABYTE


def test_a_log_has_a_larger_limit():
    with replying(OK + b"\r\n", b"x" * 200_000, b"the end") as url:
        assert get(Transport(most_bytes=1000), url, tail=7).body == b"the end"
        with pytest.raises(NoAnswer, match="more than"):
            get(Transport(most_bytes_with_tail=100_000), url, tail=7)


def test_nested_compression_is_not_unpacked():
    packed = gzip.compress(gzip.compress(b"x"))
    with replying(OK + b"content-encoding: gzip, gzip\r\n\r\n" + packed) as url:
        assert get(Transport(), url).body == packed


@pytest.mark.parametrize(
    "unfinished",
    [
        pytest.param(OK + b"content-length: 1000000\r\n\r\n", id="too long"),
        pytest.param(CHUNKED + b"7d0\r\n" + b"x" * 2000 + b"\r\n", id="grows too long"),
        pytest.param(OK + b"content-length: 2\r\n\r\no", id="stalls"),
        pytest.param(b"HTTP/1.1 103 Early Hints\r\n\r\n", id="not final"),
    ],
)
def test_an_abandoned_connection_is_not_reused(unfinished):
    after_the_reply = []

    def talk(connection):
        if b"/first" in connection.recv(4096):
            connection.sendall(unfinished)
            after_the_reply.append(connection.recv(4096))
        else:
            connection.sendall(SMALL_REPLY)

    transport = Transport(connections=1, timeout_seconds=1, most_bytes=1000)
    with raw_server(talk) as url:
        with pytest.raises(NoAnswer):
            get(transport, f"{url}/first")
        assert get(transport, url).body == b"ok"
    assert not any(after_the_reply)


@pytest.mark.parametrize(
    "reply", [SMALL_REPLY, b"HTTP/1.1 204 No Content\r\n\r\n", CHUNKED + b"1\r\nx\r\n0\r\n\r\n"]
)
def test_a_connection_is_reused_after_a_whole_reply(reply):
    connections = []

    def talk(connection):
        connections.append(connection)
        while connection.recv(4096):
            connection.sendall(reply)

    transport = Transport()
    with raw_server(talk) as url:
        for _ in range(3):
            get(transport, url)
    assert len(connections) == 1


def test_tls_carries_replies_and_has_the_same_deadline(tmp_path, monkeypatch):
    certificate = write_certificate(tmp_path)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate.path))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*certificate)

    def talk(connection):
        with context.wrap_socket(connection, server_side=True) as secured:
            secured.recv(4096)
            secured.sendall(SMALL_REPLY)
            secured.recv(4096)
            secured.sendall(OK + b"content-length: 250\r\n\r\n")
            for _ in range(250):
                time.sleep(0.02)
                secured.sendall(b"x")

    transport = Transport(timeout_seconds=1)
    with raw_server(talk) as url:
        url = url.replace("http", "https")
        assert get(transport, url).body == b"ok"
        with pytest.raises(NoAnswer, match="no answer in time"):
            get(transport, url)


def test_a_malformed_address_sent_nothing():
    with pytest.raises(NotConnected):
        get(Transport(), "http://[")
