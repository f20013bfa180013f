"""The socket behind --listen. This module loads nothing of the page, so that start-up can check it early."""

import socket
from importlib.util import find_spec

from cronium_lint.base.errors import CroniumError, missing_extra
from cronium_lint.base.locations import Address

_BACKLOG = 64


def require_server_extra() -> None:
    if not find_spec("jinja2") or not find_spec("prometheus_client"):
        raise missing_extra("--listen")


def open_listener(address: Address) -> socket.socket:
    """Return a socket that listens at the address, or raise an error that says why there can be none."""
    family = socket.AF_INET
    takes_ipv4_too = False
    if address.is_ipv6:
        family = socket.AF_INET6
        takes_ipv4_too = socket.has_dualstack_ipv6()
    try:
        return socket.create_server(address, family=family, backlog=_BACKLOG, dualstack_ipv6=takes_ipv4_too)
    except (OSError, TypeError) as error:  # TypeError is for a host name that can't be encoded
        # create_server's own error repeats the address. The one that it wraps doesn't.
        original = error.__context__ or error
        cause = getattr(original, "strerror", None) or original
        message = f"can't listen on {address}: {cause}"
        raise CroniumError(message, "set listen to a free port, on an address of this host") from None
