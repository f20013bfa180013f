"""The read-only HTTP server behind --listen."""

import logging
import socket
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from threading import Thread
from urllib.parse import parse_qsl

from cronium_lint.base.locations import Address
from cronium_lint.base.settings import Settings
from cronium_lint.server.ledger.ledger import Ledger
from cronium_lint.server.web.listener import open_listener
from cronium_lint.server.web.site import Reply, Site, error_reply

log = logging.getLogger(__name__)

_FIXED_HEADERS = {
    "Allow": "GET, HEAD",
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; "
    "base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


def start_server(
    address: tuple[str, int],
    ledger: Ledger,
    settings: Settings,
    is_healthy: Callable[[], bool],
    is_ledger_failing: Callable[[], bool] = lambda: False,
    *,
    is_dry_run: bool = False,
) -> "Server":
    """Serve the site at a host and port, on a thread of its own."""
    host, port = address
    site = Site(ledger, settings, is_healthy, is_ledger_failing, is_dry_run=is_dry_run)
    server = Server(open_listener(Address(host, port)), site)
    Thread(target=server.serve_forever, name="page", daemon=True).start()
    log.info("serving the status page, /metrics and /healthz at %s", server.url)
    return server


class Server(ThreadingTCPServer):
    """An HTTP server on a socket that is already listening.

    It isn't http.server's own, which looks up the host's name first and can hang on that.
    """

    daemon_threads = True

    def __init__(self, listener: socket.socket, site: Site) -> None:
        super().__init__(listener.getsockname(), _Handler, bind_and_activate=False)
        self.socket.close()  # the base class always makes a socket of its own
        self.socket = listener
        self.site = site

    @property
    def url(self) -> str:
        host, port = self.socket.getsockname()[:2]  # an IPv6 address has two more parts
        return f"http://{Address(host, port)}/"


class _Handler(BaseHTTPRequestHandler):
    """The handler of one connection. It answers GET and HEAD from the site, and refuses any change."""

    server: Server
    timeout = 10  # seconds; a client that says nothing must not keep a thread

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        try:
            fields = dict(parse_qsl(query))
            reply = self.server.site.get(path, fields)
        except Exception:
            log.critical("unexpected error while serving %s", path, exc_info=True)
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
        self.send_header("Content-Type", reply.content_type)
        self.send_header("Content-Length", str(len(reply.body)))
        for name, value in _FIXED_HEADERS.items():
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
        """Log no requests, since probes and scrapes would drown the log."""
