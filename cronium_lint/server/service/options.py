"""The options of `cronium dispatch`."""

from dataclasses import dataclass

from cronium_lint.base.locations import Address
from cronium_lint.base.settings import Settings


@dataclass(frozen=True)
class DispatchOptions:
    """The shared settings, and the flags that only `dispatch` has."""

    settings: Settings
    once: bool = False
    dry_run: bool = False
    watch: bool = True
    allow_mass_removal: bool = False

    @property
    def scan(self) -> bool:
        """Whether to scan. A dry run doesn't, since a scan writes the registry."""
        return self.settings.scan and not self.dry_run

    @property
    def listen(self) -> Address | None:
        """Where to serve the page. Only a dispatcher that keeps running does."""
        if self.once:
            return None
        return self.settings.listen
