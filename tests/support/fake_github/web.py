"""The fake GitHub as an Enterprise Server, with the web pages that register and install an App."""

import json
import re
import secrets
from contextlib import contextmanager
from html import escape
from urllib.parse import parse_qsl, urlencode, urlsplit

from tests.support.fake_github.routes_app import ALL_PERMISSIONS
from tests.support.http import loopback_server

LONGEST_NAME = 34
MANIFEST_KEYS = {
    *("name", "description", "url", "hook_attributes", "redirect_url", "callback_urls", "setup_url"),
    *("public", "default_events", "default_permissions", "request_oauth_on_install", "setup_on_update"),
}
USER = "octo"  # who is signed in


@contextmanager
def enterprise_server(github):
    """Serve a FakeGitHub with its web pages, and yield those."""
    pages = Pages(github)
    with loopback_server(pages.answer) as url:
        github.url = f"{url}/api/v3"
        yield pages


class Pages:
    """GitHub's side of the manifest flow, for one App."""

    def __init__(self, github):
        self.github = github
        self.manifest = None  # the last one that was accepted
        self.owner = None
        self._state = None

    def answer(self, method, url, headers, body):
        if url.startswith("/api/"):
            path = url.removeprefix("/api/v3").removeprefix("/api")
            return self.github.answer(method, path, headers, body)

        address = urlsplit(url)
        new_app = re.fullmatch(r"(?:/organizations/([\w-]+))?/settings/apps/new", address.path)
        if method == "POST" and new_app:
            return self._take_manifest(new_app[1] or USER, address.query, body)
        if (method, address.path) == ("POST", "/settings/apps"):
            return self._create()
        if address.path == "/github-apps/cronium/installations/new" and self.manifest:
            return self._install(method)
        return _page(404, "Not Found")

    def _take_manifest(self, owner, query, body):
        manifest = json.loads(dict(parse_qsl(body.decode()))["manifest"])
        fault = _fault_in(manifest)
        if fault:
            return _page(422, f"Invalid GitHub App configuration. Error: {escape(fault)}")
        self.manifest = manifest
        self.owner = owner
        self._state = dict(parse_qsl(query)).get("state")
        return _page(
            200, '<form method="post" action="/settings/apps"><button>Create GitHub App</button></form>'
        )

    def _create(self):
        answer = {"code": secrets.token_hex(20)}
        if self._state:
            answer["state"] = self._state
        self.github.manifest_codes[answer["code"]] = self.github.clock()
        return 302, {"location": f"{self.manifest['redirect_url']}?{urlencode(answer)}"}, b""

    def _install(self, method):
        if method == "GET":
            return _page(200, '<form method="post"><button>Install</button></form>')
        self.github.permissions[self.owner] = {"metadata": "read", **self.manifest["default_permissions"]}
        self.github.installations.append(self.owner)
        return _page(200, "Installed")


def _fault_in(manifest):
    """Return why GitHub would refuse a manifest, if it would."""
    if "url" not in manifest or "url" not in manifest.get("hook_attributes", {"url": ""}):
        return '"url" wasn\'t supplied.'  # it says just this for the webhook's too
    if "redirect_url" not in manifest:
        return '"redirect_url" wasn\'t supplied.'
    if manifest.keys() - MANIFEST_KEYS:
        return f"{manifest.keys() - MANIFEST_KEYS} are not permitted keys."
    if len(manifest.get("name", "")) > LONGEST_NAME:
        return f"Name cannot be longer than {LONGEST_NAME} characters"
    for key, level in manifest.get("default_permissions", {}).items():
        if key not in ALL_PERMISSIONS or level not in ("read", "write"):
            return "Default permission records resource is not included in the list"
    return None


def _page(status, body):
    return status, {"content-type": "text/html"}, f"<!doctype html>{body}".encode()
