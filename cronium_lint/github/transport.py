"""The HTTP transport. It never repeats a request, and its errors say whether the request was sent.

Every exchange is limited in its total time, and in the size of its reply.
"""

import http.client
import io
import socket
import ssl
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from queue import LifoQueue
from threading import Lock
from typing import Any, Protocol, cast
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

import urllib3
from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.exceptions import (
    ConnectTimeoutError,
    HTTPError,
    NewConnectionError,
    ProxyError,
    ReadTimeoutError,
)

from cronium_lint.base.redaction import keep_password_secret
from cronium_lint.github.errors import GitHubError, NoAnswer, NotConnected

TIMEOUT_SECONDS = 30  # for a whole exchange; GitHub sometimes takes 20
_CONNECT_TIMEOUT_SECONDS = 5
_MOST_CONNECT_TIMEOUTS = 4  # in all, for the name's lookup, each of its addresses and the handshake
_MOST_BYTES = 32 * 1024**2  # a page of runs has 1.3 MB, and GitHub runs no workflow of over 0.5 MB
_MOST_BYTES_WITH_TAIL = 1024**3  # these only pass through memory
# A firewall may drop an idle connection silently, and a dispatch sent into it would end as `unknown`.
_MOST_IDLE_SECONDS = 30
_READY_FOR_SECONDS = 10  # the least time for which open_connections leaves them usable
_CHUNK_BYTES = 64 * 1024


@dataclass(frozen=True)
class Reply:
    """An HTTP response."""

    status: int
    headers: Mapping[str, str]  # by lower-case name
    body: bytes


class Exchange(Protocol):
    """A function that sends one HTTP request and returns its reply."""

    def __call__(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes | None, tail: int | None = None
    ) -> Reply:
        """Send the request. With `tail`, keep only that many bytes from the end of the reply's body.

        Raise NotConnected if the request was certainly not sent, and NoAnswer if it may have been.
        """


class Transport:
    """The Exchange that uses the network. It keeps up to `connections` connections to each origin.

    `timeout_seconds` is for a whole exchange. The limits in bytes are for a body after decompression.
    """

    def __init__(
        self,
        connections: int = 10,
        *,
        timeout_seconds: float = TIMEOUT_SECONDS,
        connect_timeout_seconds: float = _CONNECT_TIMEOUT_SECONDS,
        most_bytes: int = _MOST_BYTES,
        most_bytes_with_tail: int = _MOST_BYTES_WITH_TAIL,
    ) -> None:
        self._connections = connections
        self._timeout = urllib3.Timeout(total=timeout_seconds, connect=connect_timeout_seconds)
        self._most_bytes = most_bytes
        self._most_bytes_with_tail = most_bytes_with_tail
        self._pools: dict[str, _ConnectionPool | urllib3.ProxyManager] = {}  # by origin
        self._tls_context: ssl.SSLContext | None = None
        self._lock = Lock()

    def __call__(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes | None, tail: int | None = None
    ) -> Reply:
        try:
            address = urlsplit(url)
        except ValueError:
            raise NotConnected("can't connect to a malformed address") from None
        origin = f"{address.scheme}://{address.netloc}"
        try:
            pool = self._pool_for(origin)
            target = url
            if isinstance(pool, _ConnectionPool):  # a proxy needs the whole address
                target = url.removeprefix(origin)
            response = pool.urlopen(
                method, target, headers=headers, body=body, redirect=False, preload_content=False
            )
            content = self._read_body(response, tail)
        except (HTTPError, OSError) as error:
            raise _classify(error, address.netloc) from error
        reply_headers = {name.lower(): value for name, value in response.headers.items()}
        return Reply(response.status, reply_headers, content)

    def open_connections(self, url: str, count: int) -> None:
        """Open connections to the origin of `url` until `count` are idle, or its pool is full.

        It sends no request, and does nothing through a proxy. A failure is left for a request to find.
        """
        with suppress(ValueError, HTTPError, NotConnected, RuntimeError):  # the last: no thread can start
            address = urlsplit(url)
            pool = self._pool_for(f"{address.scheme}://{address.netloc}")
            if isinstance(pool, _ConnectionPool):
                pool.open_connections(count)

    def _read_body(self, response: urllib3.BaseHTTPResponse, tail: int | None) -> bytes:
        try:
            if response.status < 200:
                raise NoAnswer(f"the server answered {response.status}, which is not a final reply")
            if not tail:
                return b"".join(_chunks_of(response, self._most_bytes))
            content = b""
            for chunk in _chunks_of(response, self._most_bytes_with_tail):
                content = (content + chunk)[-tail:]
            return content
        except NoAnswer:
            response.close()  # and its connection, or the rest would be read as the next request's reply
            raise
        finally:
            response.release_conn()

    def _pool_for(self, origin: str) -> "_ConnectionPool | urllib3.ProxyManager":
        with self._lock:
            if origin not in self._pools:
                self._pools[origin] = self._new_pool(origin)
            return self._pools[origin]

    def _new_pool(self, origin: str) -> "_ConnectionPool | urllib3.ProxyManager":
        options: dict[str, Any] = {
            "maxsize": self._connections,
            "retries": False,  # a repeated POST could start a workflow twice
            "timeout": self._timeout,
        }
        if origin.startswith("https:"):
            if self._tls_context is None:
                self._tls_context = _new_tls_context()
            options["ssl_context"] = self._tls_context
        pool_classes = {"http": _ConnectionPool, "https": _TlsConnectionPool}

        proxy = _proxy_for(origin)
        if proxy:
            proxy_manager = _new_proxy_manager(proxy, options)
            proxy_manager.pool_classes_by_scheme = pool_classes
            return proxy_manager

        manager = urllib3.PoolManager(**options)
        manager.pool_classes_by_scheme = pool_classes
        return cast(_ConnectionPool, manager.connection_from_url(origin))


def _new_tls_context() -> ssl.SSLContext:
    """Return the context that urllib3 would make for each connection. Loading its CA bundle is slow."""
    try:
        context = urllib3.util.create_urllib3_context()
        context.load_default_certs()
    except OSError as error:
        raise NotConnected(f"can't set up TLS: {error}") from error
    return context


def _classify(error: Exception, host: str) -> GitHubError:
    """Return NotConnected if no connection was made, and NoAnswer for any other failure."""
    cause = error
    if isinstance(error, ProxyError):
        # urllib3 also blames the proxy for a reset that comes after the request was sent.
        cause = error.original_error
    if isinstance(cause, NewConnectionError | ConnectTimeoutError):
        reason = cause.__cause__ or "timed out"
        return NotConnected(f"can't connect to {host}: {reason}", "check api-url and the network")
    if isinstance(cause, ReadTimeoutError | TimeoutError):
        return NoAnswer(f"{host} gave no answer in time")
    return NoAnswer(f"{host} gave no answer ({type(cause).__name__})")


def _chunks_of(response: urllib3.BaseHTTPResponse, most_bytes: int) -> Iterator[bytes]:
    """Yield a reply's body, decompressed. Raise NoAnswer as soon as it is known to be too large."""
    too_large = f"the reply has more than {most_bytes:,} bytes"
    announced_size = response.length_remaining or 0
    if announced_size > most_bytes:
        raise NoAnswer(too_large)

    # Layers of compression can take any time to unpack, while they yield nothing to count.
    is_gzip = response.headers.get("content-encoding", "").lower() == "gzip"
    size = 0
    for chunk in response.stream(_CHUNK_BYTES, decode_content=is_gzip):
        size += len(chunk)
        if size > most_bytes:
            raise NoAnswer(too_large)
        yield chunk


def _proxy_for(origin: str) -> str | None:
    """Return the proxy that the environment sets for an origin, if any."""
    address = urlsplit(origin)
    if proxy_bypass(address.netloc):
        return None
    return getproxies().get(address.scheme)


def _new_proxy_manager(proxy: str, options: Mapping[str, Any]) -> urllib3.ProxyManager:
    if "://" not in proxy:
        proxy = f"http://{proxy}"
    keep_password_secret(proxy)
    address = urllib3.util.parse_url(proxy)
    proxy_headers = None
    if address.auth:
        proxy_headers = urllib3.make_headers(proxy_basic_auth=unquote(address.auth))
    return urllib3.ProxyManager(address.url, proxy_headers=proxy_headers, **options)


class _DeadlineReader(io.RawIOBase):
    """A socket's stream, for which the socket's timeout covers all reads together.

    On its own, a timeout starts afresh with each byte that arrives.
    """

    def __init__(self, stream: io.RawIOBase, sock: socket.socket) -> None:
        self._stream = stream
        self._socket = sock
        self._deadline = time.monotonic() + (sock.gettimeout() or 0)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int | None:
        seconds_left = self._deadline - time.monotonic()
        if seconds_left <= 0:
            raise TimeoutError("timed out")
        self._socket.settimeout(seconds_left)
        return self._stream.readinto(buffer)

    def close(self) -> None:
        self._stream.close()
        super().close()


class _DeadlineResponse(http.client.HTTPResponse):
    """A response that has to arrive whole within its socket's timeout.

    urllib3 has just set that timeout to what is left of the exchange's total.
    """

    def __init__(self, sock: socket.socket, *arguments: Any, **options: Any) -> None:
        super().__init__(sock, *arguments, **options)
        self.fp = io.BufferedReader(_DeadlineReader(self.fp.detach(), sock))


class _Connection(HTTPConnection):
    """A connection whose replies have a deadline, and which reports any failure to connect as one.

    urllib3 would report a failed TLS handshake as a failed read, as if the request might have been sent.
    """

    response_class = _DeadlineResponse
    _last_heard_at = 0.0  # from the server, in monotonic time

    @property
    def idle_seconds(self) -> float:
        return time.monotonic() - self._last_heard_at

    @property
    def is_connected(self) -> bool:
        """Whether it may carry a request. urllib3 asks before each one, and otherwise connects anew."""
        if self.idle_seconds > _MOST_IDLE_SECONDS:
            return False
        if super().is_connected:
            return True
        # urllib3 takes anything to read for a hang-up, but TLS 1.3 sends tickets after the handshake.
        return isinstance(self.sock, ssl.SSLSocket) and _is_open_and_silent(self.sock)

    def getresponse(self) -> urllib3.HTTPResponse:  # type: ignore[override]
        response = super().getresponse()
        self._last_heard_at = time.monotonic()
        return response

    def connect(self) -> None:
        started_at = time.monotonic()
        try:
            super().connect()
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise NewConnectionError(self, str(error)) from error

        # A request that left with no time for its reply would be in doubt. Unsent, it can be repeated.
        seconds_taken = time.monotonic() - started_at
        if isinstance(self.timeout, int | float) and seconds_taken > _MOST_CONNECT_TIMEOUTS * self.timeout:
            raise ConnectTimeoutError(self, "connecting took too long")
        self._last_heard_at = time.monotonic()


def _is_open_and_silent(sock: ssl.SSLSocket) -> bool:
    """Read what has arrived on an idle socket, and return whether it was only TLS's own messages."""
    timeout = sock.gettimeout()
    sock.setblocking(False)
    try:
        sock.recv(1)
    except ssl.SSLWantReadError:
        return True
    except OSError:
        return False
    finally:
        sock.settimeout(timeout)
    return False


class _TlsConnection(_Connection, HTTPSConnection):
    """The same, over TLS."""


class _ConnectionPool(urllib3.HTTPConnectionPool):
    """A pool that can open its connections ahead of their requests.

    urllib3 keeps a stack with a place for each connection that isn't in use, and None in an empty place. It
    is changed here in place, so that a request never finds an idle connection taken away.
    """

    ConnectionCls: type[Any] = _Connection
    pool: LifoQueue[_Connection | None]

    def open_connections(self, count: int) -> None:
        self._close_unready()
        with self.pool.mutex:
            places = len(self.pool.queue)
            ready = places - self.pool.queue.count(None)
        missing = min(count, places) - ready
        if missing <= 0:
            return
        with ThreadPoolExecutor(missing, thread_name_prefix="connect") as threads:
            for _ in range(missing):
                threads.submit(self._open_connection)

    def _close_unready(self) -> None:
        """Close the connections that are dead or will soon have been idle too long. Put the rest on top."""
        with self.pool.mutex:
            ready = []
            for connection in self.pool.queue:
                if connection is None:
                    continue
                will_last = connection.idle_seconds + _READY_FOR_SECONDS <= _MOST_IDLE_SECONDS
                if will_last and connection.is_connected:
                    ready.append(connection)
                else:
                    connection.close()
            empty_places = [None] * (len(self.pool.queue) - len(ready))
            self.pool.queue[:] = [*empty_places, *ready]

    def _open_connection(self) -> None:
        connection = cast(_Connection, self._new_conn())
        try:
            connection.connect()
        except HTTPError:
            connection.close()
            return
        with self.pool.mutex:
            if None in self.pool.queue:
                self.pool.queue.remove(None)
                self.pool.queue.append(connection)
            else:  # requests have taken the empty places meanwhile
                connection.close()


class _TlsConnectionPool(_ConnectionPool, urllib3.HTTPSConnectionPool):
    """The same, over TLS."""

    ConnectionCls = _TlsConnection
