"""What the dispatcher is told about the registry."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from cronium_lint.model.run import Identity
from cronium_lint.server.model.trouble import Trouble


@dataclass(frozen=True)
class RegistryUpdate:
    """Names are the registry's. Additions come before removals, so that a rename leaves no gap."""

    records: Mapping[str, str | None] = field(default_factory=dict)  # None for a name that is gone
    identities: Mapping[str, Identity] = field(default_factory=dict)
    troubles: Sequence[Trouble] = ()

    def __bool__(self) -> bool:
        return bool(self.records or self.identities or self.troubles)
