"""The page's server on loopback, and two ways of looking at it."""

from contextlib import contextmanager

import urllib3
from playwright.sync_api import sync_playwright

from cronium_lint.server.web.server import start_server
from tests.support.peers import program

_OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@contextmanager
def serving_page(ledger, settings, is_healthy=lambda: True, host="127.0.0.1", **options):
    with start_server((host, 0), ledger, settings, is_healthy, **options) as server:
        try:
            yield server.url
        finally:
            server.shutdown()


@contextmanager
def running_chromium():
    path = program("chromium")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=path, args=_OFFLINE) as browser,
    ):
        yield browser


def fetch(url, method="GET"):
    return urllib3.request(method, url, retries=False, timeout=60)
