"""Follows the registry for the dispatcher, and hands it only what changed and can be trusted."""

import logging
import random
import time
from collections.abc import Collection, Iterable
from datetime import datetime, timedelta

from cronium_lint.base.durations import MINUTE, SECOND
from cronium_lint.base.instants import Clock
from cronium_lint.github.errors import CredentialRefused, GitHubError, NotInstalled, RateLimited, is_not_found
from cronium_lint.model.run import Identity
from cronium_lint.registry.document import Document, RegistryError, RegistryUnreachable, read_record
from cronium_lint.registry.export import Export
from cronium_lint.registry.stores import FileStore, Store, read_existing
from cronium_lint.server.follower.lookups import Found, Lookups
from cronium_lint.server.follower.records import RegistryRecord, last_good, read_claims, wrong_id
from cronium_lint.server.follower.verify import disagreement
from cronium_lint.server.model.job import Repository, record_to_json
from cronium_lint.server.model.trouble import Trouble, credential_trouble
from cronium_lint.server.model.update import RegistryUpdate

log = logging.getLogger(__name__)

REGISTRY_TROUBLE = "registry"

_ABOUT_NAMES = ("verify/", "identity/", credential_trouble("", "").key)
_HONEST_LAG = 10 * MINUTE  # a sync follows its merge within this
_ASK_AGAIN = MINUTE
_REFRESH = 15 * MINUTE
_REFRESH_SPACING = 3.6 * SECOND  # at most 1,000 requests an hour, however many repositories


class RegistryFollower:
    """Its dictionaries go by the registry's names in lower case."""

    def __init__(
        self,
        store: Store,
        lookups: Lookups,
        known: Iterable[Repository],
        troubles: Collection[str],
        clock: Clock,
    ) -> None:
        self._store, self._lookups, self._clock = store, lookups, clock
        self._claims: dict[str, RegistryRecord] = {}
        self._in_force: dict[str, str] = {}
        self._identities: dict[str, Identity] = {}
        for repository in known:
            self._in_force |= repository.records
            if repository.github_id and repository.default_branch:
                identity = Identity(repository.github_id, repository.name, repository.default_branch)
                self._identities |= dict.fromkeys(repository.records, identity)
        self._unverified: set[str] = set()
        self._failing_since: dict[str, datetime] = {}  # of unverified names
        self._open_troubles = set(troubles)
        self._names_changed = False
        self._revision: object = self  # equal to no real one
        self._polled_at = -float("inf")
        self._listings: dict[str, str | None] = {}
        self._learned: dict[str, Identity] = {}
        self._troubles: dict[str, Trouble] = {}

    @property
    def is_settled(self) -> bool:
        """Whether every change seen so far has been handed on, or has been tried and must wait."""
        return not (self._lookups.verifies and self._lookups.is_urgent)

    def poll(self, patience: float = 0) -> RegistryUpdate:
        """Waits up to `patience` seconds for GitHub."""
        if time.monotonic() - self._polled_at >= self._store.poll_interval.total_seconds():
            self._polled_at = time.monotonic()
            self._read_registry()
        # A name that goes while another comes may be a rename, which should reach the dispatcher as one.
        if None in self._listings.values() and any(
            name.lower() not in self._identities for name in self._listings
        ):
            patience = max(patience, 1)
        for name, found in self._lookups.collect(self._unverified, self._clock(), patience):
            self._take(name, found)
        if self._names_changed:
            self._resolve_orphans()
        update = RegistryUpdate(self._listings, self._learned, list(self._troubles.values()))
        self._listings, self._learned, self._troubles = {}, {}, {}
        return update

    def _read_registry(self) -> None:
        try:
            if (revision := self._store.revision()) == self._revision:
                return
            self._revision = revision
            if (document := self._store.read()) is None and not self._in_force:
                log.warning("there is no registry at %s yet; 'cronium sync' writes it", self._store.location)
                return
            self._compare(document or read_existing(self._store))
            self._resolve(REGISTRY_TROUBLE)
        except RegistryError as error:
            if isinstance(error, RegistryUnreachable):
                self._revision = self
                self._polled_at += 1  # every try writes to the ledger
            elif self._is_being_written():
                return
            patience = 2 * MINUTE if isinstance(error, RegistryUnreachable) else timedelta()
            title = "The registry can't be used, so the last good one stays in force"
            self._report(Trouble(REGISTRY_TROUBLE, title, str(error), patience))

    def _is_being_written(self) -> bool:
        """An editor writes a file in place, and half of one is no cause for an alert."""
        if not isinstance(self._store, FileStore):
            return False
        time.sleep(0.1)
        return self._store.revision() != self._revision

    def _compare(self, document: Document) -> None:
        old, self._names_changed = self._claims, True
        self._claims, faults = read_claims(document, self._in_force)
        for key in [key for key in self._open_troubles if key.startswith("entry/")]:
            if key.removeprefix("entry/") not in faults:
                self._resolve(key)
        for name, fault in faults.items():
            title = f"The registry's entry for {name} can't be used, and keeps its last good form"
            self._report(Trouble(f"entry/{name}", title, fault))
        for name in self._claims.keys() | (old or self._in_force).keys():
            if self._claims.get(name) != old.get(name) or not old:
                self._claim_changed(name)

    def _claim_changed(self, name: str) -> None:
        claim, now = self._claims.get(name), self._clock()
        differs = (claim and claim.text) != self._in_force.get(name)
        if self._lookups.verifies:
            self._verify(name, urgent=differs)
            return
        self._put_in_force(claim.name if claim else name, claim.text if claim else None)
        if claim is None:
            self._forget(name)
        elif name not in self._identities or claim.id not in (None, self._identities[name].id):
            self._lookups.ask(name, now, urgent=True)
        else:
            self._resolve(f"identity/{name}")
            self._lookups.ask(name, now + random.random() * self._refresh_interval())

    def _verify(self, name: str, *, urgent: bool) -> None:
        self._unverified.add(name)
        self._failing_since.pop(name, None)
        self._lookups.ask(name, self._clock(), urgent=urgent)

    def _take(self, name: str, found: Found | GitHubError) -> None:
        claim, scope = self._claims.get(name), self._lookups.scope(name)
        if isinstance(found, GitHubError):
            self._take_failure(name, found, scope)
            return
        self._resolve(credential_trouble(scope, "").key)
        if found.export:
            self._take_branch(name, found.identity, found.export)
        elif self._lookups.verifies:
            if self._identities.get(name, found.identity).id != found.identity.id:
                self._verify(name, urgent=True)  # what we verified was another repository
                return
        elif claim and (detail := wrong_id(claim, found.identity.id)):
            self._report(Trouble(f"identity/{name}", f"{claim.name} is not run: sync it again", detail))
        if self._identities.get(name) != found.identity:
            self._identities[name] = self._learned[claim.name if claim else name] = found.identity
        if claim or name in self._in_force:
            wait = self._retry_interval(name) if name in self._unverified else self._refresh_interval()
            self._lookups.ask(name, self._clock() + wait)
        else:
            self._forget(name)

    def _take_failure(self, name: str, error: GitHubError, scope: str) -> None:
        uninstalled, credential = isinstance(error, NotInstalled), credential_trouble(scope, str(error))
        if (is_not_found(error) or uninstalled) and name not in self._claims:  # and the registry agrees
            if uninstalled:
                self._open_troubles.add(credential.key)  # a dispatch may have reported it
            self._put_in_force(name, None)
            self._forget(name)
            return
        # Anyone can list a stranger's repository, and that says nothing about our credential.
        if isinstance(error, CredentialRefused) and not (uninstalled and name not in self._in_force):
            self._report(credential)
        elif name in self._unverified:
            title = f"{name} can't be verified, and keeps the schedules that it had"
            self._report(Trouble(f"verify/{name}", title, str(error), _HONEST_LAG))
        if name in self._unverified:
            wait = self._retry_interval(name)
        else:
            wait = self._refresh_interval() if is_not_found(error) else _ASK_AGAIN
        self._lookups.ask(name, error.until if isinstance(error, RateLimited) else self._clock() + wait)

    def _take_branch(self, name: str, identity: Identity, export: Export) -> None:
        """What the branch says runs, whatever the registry claims."""
        current, same_repository = (
            identity.name.lower(),
            self._identities.get(name, identity).id == identity.id,
        )
        workflows = read_record(name, {"workflows": dict(export.workflows)})[0]
        workflows |= last_good(self._in_force.get(name), export.errors) if same_repository else {}
        text = record_to_json(identity.id, workflows) if workflows else None
        if renamed := current != name and current in self._claims:
            self._put_in_force(identity.name, text or self._in_force.get(current))
            self._identities[current] = self._learned[identity.name] = identity
        claim = self._claims.get(name)
        self._put_in_force(claim.name if claim else name, None if renamed else text)
        self._identities.pop(name, None)  # so that it goes along with the listing
        if not renamed and (detail := disagreement(claim, identity, workflows)):
            title = f"The registry disagrees with the default branch of {identity.name}"
            self._report(Trouble(f"verify/{name}", title, detail, _HONEST_LAG))
        else:
            self._unverified.discard(name)
            self._failing_since.pop(name, None)
            self._resolve(f"verify/{name}")

    def _put_in_force(self, name: str, text: str | None) -> None:
        if self._in_force.get(name.lower()) != text:
            self._listings[name] = text
            self._in_force.pop(name.lower(), None)
            self._in_force |= {name.lower(): text} if text else {}

    def _forget(self, name: str) -> None:
        self._identities.pop(name, None)
        self._unverified.discard(name)
        self._failing_since.pop(name, None)
        self._lookups.cancel(name)
        self._names_changed = True

    def _resolve_orphans(self) -> None:
        """No look-up will ever end the troubles of a name, or an owner, that is gone."""
        self._names_changed = False
        if keys := [key for key in self._open_troubles if key.startswith(_ABOUT_NAMES)]:
            names = self._claims.keys() | self._in_force.keys()
            live = {f"{kind}/{name}" for name in names for kind in ("verify", "identity")}
            live |= {credential_trouble(scope, "").key for scope in set(map(self._lookups.scope, names))}
            for key in set(keys) - live:
                self._resolve(key)

    def _retry_interval(self, name: str) -> timedelta:
        """Short until the trouble has alerted, which it does only when it is reported again."""
        now = self._clock()
        has_alerted = now - self._failing_since.setdefault(name, now) > _HONEST_LAG + _ASK_AGAIN
        return _REFRESH if has_alerted else _ASK_AGAIN

    def _refresh_interval(self) -> timedelta:
        return max(_REFRESH, len(self._claims) * _REFRESH_SPACING)

    def _report(self, trouble: Trouble) -> None:
        self._open_troubles.add(trouble.key)
        self._troubles[trouble.key] = trouble

    def _resolve(self, key: str) -> None:
        if key in self._open_troubles:
            self._open_troubles.remove(key)
            self._troubles[key] = Trouble(key)
