"""The message in which the registry follower tells the dispatcher what has changed."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field

from cronium_lint.model.run import Identity
from cronium_lint.server.model.branch import BranchUpdate
from cronium_lint.server.model.trouble import Trouble


@dataclass(frozen=True)
class RegistryUpdate:
    """What has changed since the last update. Repositories go by the names that the registry has for them."""

    # Each changed record as JSON, or None for a name that is gone.
    records: Mapping[str, str | None] = field(default_factory=dict)
    # What GitHub says a name leads to.
    identities: Mapping[str, Identity] = field(default_factory=dict)
    # By GitHub's id: the default branches that have changed, or None for one that is no longer read.
    branches: Mapping[int, BranchUpdate | None] = field(default_factory=dict)
    # All of the follower's troubles, or None if there is nothing new to say about them.
    troubles: Sequence[Trouble] | None = None
    # By scope: the trouble that GitHub refuses a credential, or None if it accepts it again.
    credential_refusals: Mapping[str, Trouble | None] = field(default_factory=dict)
    # The scopes of all credentials that the registry's repositories need, or None if no name came or went.
    credential_scopes: Set[str] | None = None
    # Why the registry as a whole can't be used, if that has just been found.
    registry_error: str | None = None

    @property
    def is_empty(self) -> bool:
        return self == RegistryUpdate()
