"""The options of `cronium dispatch`."""

from dataclasses import dataclass

from cronium_lint.base.settings import Settings


@dataclass(frozen=True)
class DispatchOptions:
    """The shared settings, and the flags that only `dispatch` has."""

    settings: Settings
    once: bool = False
    dry_run: bool = False
    watch: bool = True
    allow_mass_removal: bool = False
