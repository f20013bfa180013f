"""The options of `cronium dispatch`."""

from collections.abc import Sequence
from dataclasses import dataclass

from cronium_lint.base.settings import Settings
from cronium_lint.server.web.listener import Address


@dataclass(frozen=True)
class DispatchOptions:
    """The shared settings, and the flags that only `dispatch` has."""

    settings: Settings
    once: bool = False
    dry_run: bool = False
    watch: bool = True
    scan: bool = False
    owners: Sequence[str] = ()  # to scan
    allow_mass_removal: bool = False
    listen: Address | None = None
