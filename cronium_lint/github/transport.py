"""The HTTP transport. It never repeats a request, and its errors say whether the request was sent."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from threading import Lock
from typing import Any, Protocol
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

import urllib3
from urllib3.connection import HTTPSConnection
from urllib3.exceptions import ConnectTimeoutError, HTTPError, NewConnectionError, ProxyError

from cronium_lint.base.redaction import keep_password_secret
from cronium_lint.github.errors import GitHubError, NoAnswer, NotConnected

TIMEOUT_SECONDS = 15  # GitHub gives up on a request after 10
_CONNECT_TIMEOUT_SECONDS = 5
# A firewall may drop an idle connection silently, and a dispatch sent into it would end as `unknown`.
_POOL_LIFETIME_SECONDS = 30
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


@dataclass(frozen=True)
class _Pool:
    """The connections to one origin."""

    connections: urllib3.PoolManager | urllib3.HTTPConnectionPool
    is_proxied: bool
    created_at: float  # in monotonic time


class Transport:
    """The Exchange that uses the network. It keeps up to `connections` connections to each origin."""

    def __init__(self, connections: int = 10) -> None:
        self._connections = connections
        self._pools: dict[str, _Pool] = {}
        self._lock = Lock()

    def __call__(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes | None, tail: int | None = None
    ) -> Reply:
        address = urlsplit(url)
        origin = f"{address.scheme}://{address.netloc}"
        try:
            pool = self._pool_for(origin)
            target = url
            if not pool.is_proxied:
                target = url.removeprefix(origin)
            response = pool.connections.urlopen(
                method, target, headers=headers, body=body, redirect=False, preload_content=tail is None
            )
            content = _read_body(response, tail)
        except (HTTPError, OSError) as error:
            raise _classify(error, address.netloc) from error
        reply_headers = {name.lower(): value for name, value in response.headers.items()}
        return Reply(response.status, reply_headers, content)

    def _pool_for(self, origin: str) -> _Pool:
        with self._lock:
            pool = self._pools.get(origin)
            if pool is None or time.monotonic() - pool.created_at > _POOL_LIFETIME_SECONDS:
                pool = self._new_pool(origin)
                self._pools[origin] = pool
            return pool

    def _new_pool(self, origin: str) -> _Pool:
        now = time.monotonic()
        options: dict[str, Any] = {
            "maxsize": self._connections,
            "retries": False,  # a repeated POST could start a workflow twice
            "timeout": urllib3.Timeout(connect=_CONNECT_TIMEOUT_SECONDS, read=TIMEOUT_SECONDS),
        }
        pool_classes = {"http": urllib3.HTTPConnectionPool, "https": _TlsConnectionPool}

        proxy = _proxy_for(origin)
        if proxy:
            proxy_manager = _new_proxy_manager(proxy, options)
            proxy_manager.pool_classes_by_scheme = pool_classes
            return _Pool(proxy_manager, is_proxied=True, created_at=now)

        manager = urllib3.PoolManager(**options)
        manager.pool_classes_by_scheme = pool_classes
        return _Pool(manager.connection_from_url(origin), is_proxied=False, created_at=now)


def _classify(error: Exception, host: str) -> GitHubError:
    """Return NotConnected if no connection was made, and NoAnswer for any other failure."""
    cause = error
    if isinstance(error, ProxyError):
        # urllib3 also blames the proxy for a reset that comes after the request was sent.
        cause = error.original_error
    if isinstance(cause, NewConnectionError | ConnectTimeoutError):
        reason = cause.__cause__ or "timed out"
        return NotConnected(f"can't connect to {host}: {reason}", "check api-url and the network")
    return NoAnswer(f"{host} gave no answer ({type(cause).__name__})")


def _read_body(response: urllib3.BaseHTTPResponse, tail: int | None) -> bytes:
    if not tail:
        return response.data
    content = b""
    for chunk in response.stream(_CHUNK_BYTES):
        content = (content + chunk)[-tail:]
    return content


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


class _TlsConnection(HTTPSConnection):
    """An HTTPS connection that reports a failed handshake as a failure to connect.

    urllib3 would report it as a failed read, as if the request might have been sent.
    """

    def connect(self) -> None:
        try:
            super().connect()
        except (OSError, ValueError) as error:
            raise NewConnectionError(self, str(error)) from error


class _TlsConnectionPool(urllib3.HTTPSConnectionPool):
    ConnectionCls = _TlsConnection
