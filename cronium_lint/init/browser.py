"""The two ways to get GitHub's code for a new App: through a browser on this host, or one elsewhere."""

import webbrowser
from base64 import b64encode
from contextlib import suppress
from html import escape
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from queue import Empty, SimpleQueue
from socketserver import ThreadingTCPServer
from threading import Thread

import click

from cronium_lint.base.errors import CroniumError, InvalidValue
from cronium_lint.init.manifest import Registration

_TIMEOUT_SECONDS = 3600  # GitHub's own limit for the whole registration
_ANSWER_PATH = "/created"
# The other browser's own loopback, where nothing should listen. The code then stays in its address bar.
_DEAD_END = f"http://127.0.0.1:58471{_ANSWER_PATH}"


def has_browser() -> bool:
    try:
        webbrowser.get()
    except webbrowser.Error:
        return False
    return True


def open_in_browser(url: str) -> None:
    # On a thread, since some browsers' commands return only when their window is closed.
    Thread(target=webbrowser.open, args=(url,), daemon=True).start()


def receive_code(registration: Registration) -> str:
    """Open the registration's page in this host's browser, and wait until GitHub sends it back."""
    with _Server(registration) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        url = f"{server.url}/?state={registration.state}"
        click.echo(f"Create the App in your browser, at {url}")
        click.echo("If the browser is on another machine, press Ctrl-C and add --no-browser.")
        open_in_browser(url)
        try:
            return server.codes.get(timeout=_TIMEOUT_SECONDS)
        except Empty:
            raise CroniumError("no App was created within an hour", "run 'cronium init' again") from None
        finally:
            server.shutdown()


def ask_for_code(registration: Registration) -> str:
    """Print the registration's page as an address for any browser, and ask where GitHub has sent that."""
    page = b64encode(registration.page(_DEAD_END).encode()).decode()
    click.echo("Paste this whole address into a browser that is signed in to GitHub, and create the App:")
    click.echo(f"\ndata:text/html;base64,{page}\n")
    click.echo(f"GitHub then sends you to {_DEAD_END}?code=…, which won't load. That is as it should be.")
    while True:
        try:
            address = click.prompt("Paste that address here")
        except click.Abort:
            advice = f"If you have created the App, delete it at {registration.apps_url}"
            click.echo(f"\nNo address was given, so nothing was saved. {advice}", err=True)
            raise KeyboardInterrupt from None
        _, _, query = address.strip(" \"'<>").partition("?")
        try:
            return registration.code_in(query)
        except InvalidValue as error:
            click.echo(error, err=True)


class _Server(ThreadingTCPServer):
    """A server on loopback for one registration. It puts the code that it is sent in `codes`."""

    daemon_threads = True

    def __init__(self, registration: Registration) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.registration = registration
        self.codes: SimpleQueue[str] = SimpleQueue()
        self.url = f"http://127.0.0.1:{self.server_address[1]}"


class _Handler(BaseHTTPRequestHandler):
    """The handler of one connection. Without the state, it neither shows the page nor takes a code."""

    server: _Server

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        if path == _ANSWER_PATH:
            self._take_code(query)
        elif self.server.registration.is_own(query):
            self._send(HTTPStatus.OK, self.server.registration.page(self.server.url + _ANSWER_PATH))
        else:
            self._send(HTTPStatus.NOT_FOUND, _message_page("Use the address that cronium init has printed."))

    def _take_code(self, query: str) -> None:
        try:
            code = self.server.registration.code_in(query)
        except InvalidValue as error:
            self._send(HTTPStatus.BAD_REQUEST, _message_page(f"cronium init: {error}."))
            return
        self._send(HTTPStatus.OK, _message_page("The App is created. Go on in the terminal."))
        self.server.codes.put(code)

    def _send(self, status: HTTPStatus, page: str) -> None:
        with suppress(OSError):  # the browser went away
            self.send_response(status)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.send_header("Cache-Control", "no-store")
            self.end_headers()
            self.wfile.write(page.encode())

    def log_message(self, *_: object) -> None:
        """Log no requests, since one of them holds the code."""


def _message_page(message: str) -> str:
    return f"<!doctype html><title>cronium init</title><p>{escape(message)}</p>"
