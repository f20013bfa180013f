"""Connections are opened ahead of their requests, are reused, and are retired when they have been idle."""

import socket
import ssl
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Barrier, Event, Semaphore
from types import SimpleNamespace

import pytest

from cronium_lint.github import transport as transport_module
from cronium_lint.github.errors import NotConnected
from cronium_lint.github.transport import Transport
from tests.support.certificates import write_certificate
from tests.support.http import loopback_server, raw_server

TIMEOUT = 10  # only a failing test waits this long


class TlsServer:
    """A server that counts its handshakes, and answers each request with the number of its connection."""

    def __init__(self, certificate):
        self.url = ""
        self.connections = []
        self.requests = []
        self.before_handshake = lambda: None
        self.before_reply = lambda: None
        self._handshakes = Semaphore(0)
        self._context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._context.minimum_version = ssl.TLSVersion.TLSv1_3  # which sends tickets after the handshake
        self._context.load_cert_chain(*certificate)

    def talk(self, connection):
        self.before_handshake()
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with self._context.wrap_socket(connection, server_side=True) as secured:
            self.connections.append(secured)
            number = self.connections.index(secured)
            self._handshakes.release()
            while secured.recv(4096):
                self.requests.append(number)
                self.before_reply()
                secured.sendall(b"HTTP/1.1 200 OK\r\ncontent-length: 1\r\n\r\n%d" % number)

    def wait_for_handshakes(self, count):
        """Wait until this many more have ended here too, and so their tickets have been sent."""
        for _ in range(count):
            assert self._handshakes.acquire(timeout=TIMEOUT)


@contextmanager
def serving(certificate):
    server = TlsServer(certificate)
    with raw_server(server.talk) as url:
        server.url = url.replace("http", "https")
        yield server


@pytest.fixture
def server(tmp_path, monkeypatch):
    certificate = write_certificate(tmp_path)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate.path))
    with serving(certificate) as server:
        yield server


@pytest.fixture
def clock(monkeypatch):
    """The transport's monotonic clock, which moves only when `now` is set."""
    clock = SimpleNamespace(now=time.monotonic())
    monkeypatch.setattr(transport_module, "time", SimpleNamespace(monotonic=lambda: clock.now))
    return clock


def connection_used(transport, server):
    return int(transport("GET", f"{server.url}/x", {}, None).body)


def connections_used_at_once(transport, server, count):
    barrier = Barrier(count, timeout=TIMEOUT)
    server.before_reply = barrier.wait
    with ThreadPoolExecutor(count) as threads:
        replies = [threads.submit(connection_used, transport, server) for _ in range(count)]
    return {reply.result() for reply in replies}


def test_the_ca_bundle_is_loaded_once_and_only_for_https(server, monkeypatch):
    loads = []
    load = ssl.SSLContext.load_default_certs
    monkeypatch.setattr(ssl.SSLContext, "load_default_certs", lambda context: loads.append(load(context)))
    transport = Transport()
    with loopback_server(lambda *request: (200, {}, b"")) as url:
        transport("GET", f"{url}/x", {}, None)
    assert not loads
    connections_used_at_once(transport, server, 3)
    assert len(loads) == 1


@pytest.mark.parametrize(("address", "is_trusted"), [("127.0.0.1", False), ("127.0.0.2", True)])
def test_a_certificate_must_be_trusted_and_name_the_host(tmp_path, monkeypatch, address, is_trusted):
    certificate = write_certificate(tmp_path, address)
    if is_trusted:
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate.path))
    transport = Transport()
    with serving(certificate) as server:
        transport.open_connections(server.url, 1)
        with pytest.raises(NotConnected, match="CERTIFICATE_VERIFY_FAILED"):
            connection_used(transport, server)


def test_tls_that_cannot_be_set_up_sent_nothing(server, tmp_path, monkeypatch):
    monkeypatch.setenv("SSLKEYLOGFILE", str(tmp_path / "no such folder" / "keys"))
    Transport().open_connections(server.url, 1)
    with pytest.raises(NotConnected):
        connection_used(Transport(), server)


def test_connections_are_opened_in_parallel_and_then_carry_the_requests(server):
    transport = Transport()
    server.before_handshake = Barrier(4, timeout=TIMEOUT).wait
    transport.open_connections(f"{server.url}/api/v3", 4)
    server.wait_for_handshakes(4)
    assert not server.requests
    assert connections_used_at_once(transport, server, 4) == {0, 1, 2, 3}


def test_only_missing_connections_are_opened_up_to_the_size_of_the_pool(server):
    transport = Transport(connections=4)
    connection_used(transport, server)
    transport.open_connections(server.url, 3)
    server.wait_for_handshakes(3)
    transport.open_connections(server.url, 3)
    transport.open_connections(server.url, 0)
    assert len(server.connections) == 3

    transport.open_connections(server.url, 100)
    server.wait_for_handshakes(1)
    assert connections_used_at_once(transport, server, 4) == {0, 1, 2, 3}
    assert len(server.connections) == 4


def test_opening_leaves_a_request_in_flight_alone(server):
    transport = Transport(connections=3)
    opened = Event()
    server.before_reply = lambda: opened.wait(TIMEOUT)
    with ThreadPoolExecutor() as threads:
        in_flight = threads.submit(connection_used, transport, server)
        server.wait_for_handshakes(1)
        transport.open_connections(server.url, 3)
        opened.set()
    assert in_flight.result() == 0
    server.wait_for_handshakes(2)
    assert connections_used_at_once(transport, server, 3) == {0, 1, 2}
    assert len(server.connections) == 3


def test_a_request_can_use_an_idle_connection_while_others_are_being_opened(server):
    transport = Transport()
    connection_used(transport, server)
    used = []
    server.before_handshake = lambda: used.append(connection_used(transport, server))
    transport.open_connections(server.url, 2)
    assert used == [0]


@pytest.mark.parametrize("last_words", [b"", b"HTTP/1.1 408 Request Timeout\r\n\r\n"])
def test_an_opened_connection_that_the_server_gave_up_carries_no_request(server, last_words):
    transport = Transport()
    transport.open_connections(server.url, 1)
    server.wait_for_handshakes(1)
    if last_words:
        server.connections[0].sendall(last_words)
    else:
        server.connections[0].shutdown(socket.SHUT_RDWR)
    assert connection_used(transport, server) == 1


def test_a_connection_lasts_while_it_is_used_but_not_through_30_idle_seconds(server, clock):
    transport = Transport()
    for _ in range(3):
        assert connection_used(transport, server) == 0
        clock.now += 29
    clock.now += 2
    assert connection_used(transport, server) == 1


def test_a_busy_connection_keeps_no_idle_one_alive(server, clock):
    transport = Transport()
    connections_used_at_once(transport, server, 2)
    server.before_reply = lambda: None
    clock.now += 20
    busy = connection_used(transport, server)
    clock.now += 20
    assert connections_used_at_once(transport, server, 2) == {busy, 2}


@pytest.mark.parametrize(("idle_seconds", "expected"), [(19, 0), (21, 1)])
def test_a_connection_that_was_readied_lasts_ten_seconds(server, clock, idle_seconds, expected):
    transport = Transport()
    connection_used(transport, server)
    clock.now += idle_seconds
    transport.open_connections(server.url, 1)
    server.wait_for_handshakes(expected + 1)
    clock.now += 10
    assert connection_used(transport, server) == expected


@pytest.mark.parametrize("url", ["https://127.0.0.1:9", "http://[", "https://", "ftp://127.0.0.1:9", ""])
def test_opening_raises_nothing(url):
    Transport().open_connections(url, 2)


def test_a_tunnel_is_verified_and_reused_and_is_not_bypassed_by_opening(server, monkeypatch):
    tunnels = []

    def tunnel(connection):
        tunnels.append(connection.recv(4096))
        connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        server.talk(connection)

    transport = Transport()
    with raw_server(tunnel) as proxy:
        monkeypatch.setenv("HTTPS_PROXY", proxy)
        transport.open_connections(server.url, 2)
        assert connection_used(transport, server) == 0
        assert connection_used(transport, server) == 0
    assert len(tunnels) == len(server.connections) == 1
