"""The read-only HTTP server behind --listen."""

import logging
import os
import socket
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from threading import Thread
from urllib.parse import parse_qsl

from cronium_lint.base.errors import CroniumError
from cronium_lint.base.settings import Settings
from cronium_lint.server.ledger.ledger import Ledger
from cronium_lint.server.report.forecast import limits_of
from cronium_lint.server.web.site import Reply, Site, error_reply

log = logging.getLogger(__name__)

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; "
    "base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


class Server(ThreadingTCPServer):
    """Not http.server's own, which looks up the host's name first and can hang on that."""

    allow_reuse_address = daemon_threads = True
    request_queue_size = 64

    def __init__(self, address: tuple[str, int], site: Site) -> None:
        self.site = site
        self.address_family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        super().__init__(address, _Handler)

    @property
    def url(self) -> str:
        return f"http://{_shown(*self.socket.getsockname()[:2])}/"


class _Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 10  # seconds; a client that says nothing must not keep a thread

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        try:
            reply = self.server.site.get(path, dict(parse_qsl(query)))
        except Exception:
            log.critical("serving %s failed in a way that cronium doesn't know", path, exc_info=True)
            reply = error_reply(
                HTTPStatus.INTERNAL_SERVER_ERROR, "This page failed", "The log has the cause."
            )
        self._send(reply)

    def _refuse(self) -> None:
        self._send(Reply(HTTPStatus.METHOD_NOT_ALLOWED, "text/plain", b"this page is read-only\n"))

    do_HEAD = do_GET
    do_POST = do_PUT = do_PATCH = do_DELETE = _refuse

    def _send(self, reply: Reply) -> None:
        self.send_response(reply.status)
        own = {
            "Content-Type": reply.content_type,
            "Content-Length": str(len(reply.body)),
            "Allow": "GET, HEAD",
        }
        for name, value in (own | _HEADERS).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(reply.body)

    def handle(self) -> None:
        with suppress(OSError):  # the client went away
            super().handle()

    def version_string(self) -> str:
        return "cronium"

    def log_message(self, *_: object) -> None:
        """Probes and scrapes would drown the log."""


def start_server(
    address: tuple[str, int], ledger: Ledger, settings: Settings, is_healthy: Callable[[], bool]
) -> Server:
    site = Site(ledger, limits_of(settings, os.environ), is_healthy)
    try:
        server = Server(address, site)
    except (OSError, TypeError) as error:  # TypeError is for a host's name that can't be encoded
        raise CroniumError(
            f"can't listen on {_shown(*address)}: {getattr(error, 'strerror', None) or error}",
            "give --listen a free port, on an address of this host",
        ) from None
    Thread(target=server.serve_forever, name="page", daemon=True).start()
    log.info("serving the status page, /metrics and /healthz at %s", server.url)
    return server


def _shown(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
