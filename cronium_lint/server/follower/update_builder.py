"""Collects what the follower finds between two polls, and turns it into an update for the dispatcher."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from cronium_lint.github.errors import CredentialRefused
from cronium_lint.model.run import Identity
from cronium_lint.server.model.branch import BranchUpdate
from cronium_lint.server.model.trouble import Source, Trouble, credential_key, credential_trouble
from cronium_lint.server.model.update import RegistryUpdate


@dataclass
class Unsent:
    """What has happened since the last update was handed over."""

    records: dict[str, str | None] = field(default_factory=dict)
    identities: dict[str, Identity] = field(default_factory=dict)
    credential_refusals: dict[str, Trouble | None] = field(default_factory=dict)
    registry_error: str | None = None
    confirmed_troubles: set[str] = field(default_factory=set)  # their keys
    troubles_may_have_ended: bool = False
    names_changed: bool = False


class UpdateBuilder:
    """Builds updates that leave out what the dispatcher knows already, since each one costs it a write."""

    def __init__(self, open_troubles: Iterable[Trouble]) -> None:
        self.unsent = Unsent(troubles_may_have_ended=True)
        self._stated_troubles: set[str] = set()  # the keys of the follower's that the ledger has
        self._refused_credentials: set[str] = set()  # the keys of their troubles
        for trouble in open_troubles:
            if Source.FOLLOWER.owns(trouble):
                self._stated_troubles.add(trouble.key)
            elif Source.DISPATCHER.owns(trouble):
                self._refused_credentials.add(trouble.key)

    def confirm(self, trouble: Trouble) -> Trouble:
        """Note that a trouble has just been seen, which lets it alert, and return it."""
        self.unsent.confirmed_troubles.add(trouble.key)
        return trouble

    def note_credential_refused(self, scope: str, refusal: CredentialRefused) -> None:
        self._refused_credentials.add(credential_key(scope))
        self.unsent.credential_refusals[scope] = credential_trouble(scope, refusal)

    def note_credential_accepted(self, scope: str) -> None:
        """Pass on the first success after a refusal."""
        if credential_key(scope) in self._refused_credentials:
            self._refused_credentials.remove(credential_key(scope))
            self.unsent.credential_refusals[scope] = None

    def take(
        self,
        current_troubles: Iterable[Trouble],
        scopes_in_use: Iterable[str],
        branches: Mapping[int, BranchUpdate | None],
    ) -> RegistryUpdate:
        """Return the update, and begin the next. Each iterable is read only if it may have changed."""
        unsent = self.unsent
        self.unsent = Unsent()
        scopes = None
        if unsent.names_changed:
            scopes = set(scopes_in_use)
        return RegistryUpdate(
            records=unsent.records,
            identities=unsent.identities,
            branches=branches,
            troubles=self._troubles_to_state(unsent, current_troubles),
            credential_refusals=unsent.credential_refusals,
            credential_scopes=scopes,
            registry_error=unsent.registry_error,
        )

    def _troubles_to_state(self, unsent: Unsent, current: Iterable[Trouble]) -> list[Trouble] | None:
        """Return all current troubles, or None if none has been seen again and none has ended."""
        if not (unsent.confirmed_troubles or unsent.troubles_may_have_ended or unsent.names_changed):
            return None
        troubles = []
        for trouble in current:
            if trouble.key in unsent.confirmed_troubles:
                troubles.append(trouble)
            else:
                troubles.append(trouble.unconfirmed())
        keys = {trouble.key for trouble in troubles}
        if keys == self._stated_troubles and not unsent.confirmed_troubles:
            return None
        self._stated_troubles = keys
        return troubles
