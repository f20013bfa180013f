"""Tells whether a clone's origin is on the server that `audit` would ask."""

import re

from cronium_lint.base.errors import CroniumError
from cronium_lint.base.text import quoted
from cronium_lint.github.rest import web_url_of

# The host follows the last @, since a password can hold anything.
_URL = re.compile(r"(?P<scheme>[\w+.-]+)://(.*@)?(?P<host>\[[^\]]*\]|[^/:]*)(?P<port>:[0-9]+)?")
_SCP_ADDRESS = re.compile(r"(.*@)?(?P<host>[^/:]+):")
_ALIASES = {"www.github.com": "github.com", "ssh.github.com": "github.com"}
_USUAL_PORTS = (":80", ":443")


def check_same_server(origin_url: str, name: str, api_url: str) -> None:
    """Raise CroniumError unless the origin is on the API's server, since another may have a namesake."""
    host, port = _host_and_port(origin_url)
    api_host, api_port = _host_and_port(web_url_of(api_url))
    if host == api_host and port in (api_port, None):
        return

    place = "a folder"
    if host:
        place = f"on {quoted(host + (port or ''))}"
    server = quoted(api_host + (api_port or ""))
    raise CroniumError(
        f"this clone's origin is {place}, but audit would ask {server}",
        f"give the origin's API with --api-url, or run `cronium audit {name}` if {server} is right",
    )


def _host_and_port(address: str) -> tuple[str, str | None]:
    """Return a git address's host, or "" for a folder, and its web port, or None if it doesn't tell.

    The port is written like ":8443", and is "" if it is the usual one.
    """
    url = _URL.match(address)
    match = url or _SCP_ADDRESS.match(address)
    if match is None:
        return "", None
    host = match["host"].lower()
    host = _ALIASES.get(host, host)
    if url is None or url["scheme"].lower() not in ("http", "https"):
        return host, None
    if url["port"] is None or url["port"] in _USUAL_PORTS:
        return host, ""
    return host, url["port"]
