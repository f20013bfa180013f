"""Keeps the toolchain's commands out of the API budget that a dispatcher on this host needs."""

from pathlib import Path

import click

from cronium_lint.base.locations import is_postgresql_url
from cronium_lint.base.settings import Settings
from cronium_lint.github.client import GitHub


def beside_dispatcher(github: GitHub, settings: Settings) -> GitHub:
    """Return a client that leaves the dispatches' reserve alone, if there is a ledger to count it from."""
    if not is_postgresql_url(settings.state) and not Path(settings.state).exists():
        return github
    from cronium_lint.server.service.connections import leaving_the_reserve  # slow to import

    return click.get_current_context().with_resource(leaving_the_reserve(github, settings.state))
