"""How `cronium dispatch` was asked to run."""

from collections.abc import Sequence
from dataclasses import dataclass

from cronium_lint.base.settings import Settings


@dataclass(frozen=True)
class DispatchOptions:
    settings: Settings
    dry_run: bool = False
    watch: bool = True
    scan: bool = False
    owners: Sequence[str] = ()
    allow_mass_removal: bool = False
    listen: tuple[str, int] | None = None
    once: bool = False
