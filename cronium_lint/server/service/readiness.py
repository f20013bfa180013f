"""Faults that must stop `dispatch` before it creates a ledger or sends anything."""

import socket
from importlib.util import find_spec
from pathlib import Path

from cronium_lint.base.errors import CroniumError, missing_extra
from cronium_lint.base.settings import is_git_url
from cronium_lint.registry.stores import FileStore, read_existing
from cronium_lint.server.service.options import DispatchOptions


def check_readiness(orders: DispatchOptions, *, is_first_start: bool) -> None:
    settings = orders.settings
    if settings.channels and not orders.dry_run:
        from cronium_lint.server.alerts.channels import open_channels

        open_channels(settings.channels)
    if orders.listen:
        _check_address(*orders.listen)
    # A dispatcher that keeps running can wait for the first sync. One that runs once can't.
    if orders.once and is_first_start and not orders.scan and not is_git_url(settings.registry):
        read_existing(FileStore(Path(settings.registry)))


def _check_address(host: str, port: int) -> None:
    if not (find_spec("jinja2") and find_spec("prometheus_client")):
        raise missing_extra("--listen")
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except (OSError, TypeError) as error:  # the latter for a host name that can't be encoded
        raise CroniumError(
            f"can't listen on {host}:{port}: {getattr(error, 'strerror', None) or error}",
            "give --listen a free port, on an address of this host",
        ) from None
