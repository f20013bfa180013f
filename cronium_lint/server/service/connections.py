"""Builds the GitHub clients and the registry follower from the settings."""

import logging
import os
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from threading import Lock

from cronium_lint.base.durations import HOUR, MINUTE
from cronium_lint.base.instants import EPOCH, Clock
from cronium_lint.base.settings import Settings
from cronium_lint.github.auth import NoCredentials, find_credentials
from cronium_lint.github.budget import Budget
from cronium_lint.github.client import GitHub
from cronium_lint.github.errors import CredentialRefused, GitHubError, Unauthorized
from cronium_lint.github.rest import Server
from cronium_lint.github.transport import Transport
from cronium_lint.registry.scan_cache import ScanCache, cache_path
from cronium_lint.registry.stores import open_store
from cronium_lint.server.follower.follower import RegistryFollower
from cronium_lint.server.follower.lookups import Lookups
from cronium_lint.server.ledger import timestamps
from cronium_lint.server.ledger.ledger import Ledger
from cronium_lint.server.model.job import runs_due
from cronium_lint.server.model.outcome import State

log = logging.getLogger(__name__)

_RECOUNT_EVERY = 5 * MINUTE


def github_for_dispatches(settings: Settings, clock: Clock, *, dry_run: bool) -> GitHub | None:
    """Return the dispatcher's client, or None for a dry run that has no credential."""
    server = Server(settings.api_url, Transport(settings.concurrency), clock)
    try:
        return GitHub(server, find_credentials(server, os.environ), caller_paces=True)
    except NoCredentials:
        if dry_run:
            return None
        raise


def with_shared_budget(github: GitHub, ledger: Ledger, *, dry_run: bool) -> GitHub:
    """Return a client for all other calls. It obeys every hold, and leaves dispatches their budget."""
    limits = _LedgerLimits(github, ledger, dry_run=dry_run)
    return GitHub(github.server, github.credentials, Budget(limits))


def try_credential(github: GitHub, ledger: Ledger | None) -> bool:
    """Return True if GitHub accepts the credential, and raise CredentialRefused if it doesn't.

    Return False if GitHub can't be asked now, which is no reason to stop.
    """
    if ledger:
        with ledger.read() as tx:
            holds = tx.timestamps.with_prefix(timestamps.HOLD)
        if any(until > github.server.clock() for until in holds.values()):
            return False
    try:
        with suppress(Unauthorized):  # one 401 may be a stray one
            github.credentials.actor()
        github.credentials.actor()  # which asks again only after a failure
    except CredentialRefused:
        raise
    except GitHubError as error:
        log.warning("couldn't try the credential: %s", error)
        return False
    return True


def open_follower(
    settings: Settings, ledger: Ledger, github: GitHub | None, *, dry_run: bool
) -> RegistryFollower:
    """Return a follower that starts from what the ledger holds."""
    cache = None
    if settings.verifies and dry_run:
        cache = ScanCache(path=None)
    elif settings.verifies:
        cache = ScanCache(cache_path(os.environ, "verify", settings.api_url))
    with ledger.read() as tx:
        repositories = tx.repositories.all()
        troubles = tx.troubles.all()
    store = open_store(settings, os.environ)
    return RegistryFollower(store, Lookups(github, cache), repositories, troubles, ledger.clock)


@dataclass(frozen=True)
class _Demand:
    """The dispatches that one credential has to send in the coming hour."""

    queued: int = 0
    due: Counter[datetime] = field(default_factory=Counter)


class _LedgerLimits:
    """The SharedLimits of all processes on one ledger."""

    def __init__(self, github: GitHub, ledger: Ledger, *, dry_run: bool) -> None:
        self._github = github
        self._ledger = ledger
        self._dry_run = dry_run
        self._demand: dict[str, _Demand] = {}  # by scope
        self._counted_period: int | None = None
        self._counting = Lock()

    def reserved_calls(self, scope: str, until: datetime) -> int:
        now = self._ledger.clock()
        period = (now - EPOCH) // _RECOUNT_EVERY
        with self._counting:
            if period != self._counted_period:  # counting is slow
                self._demand = self._count_demand(now)
                self._counted_period = period
            demand = self._demand.get(scope, _Demand())
        coming = sum(number for due, number in demand.due.items() if now < due <= until)
        return demand.queued + coming

    def held_until(self, scope: str) -> datetime | None:
        with self._ledger.read() as tx:
            return tx.timestamps.get(timestamps.HOLD + scope)

    def hold(self, scope: str, until: datetime) -> None:
        if self._dry_run:
            return
        with self._ledger.write() as tx:
            tx.timestamps.set({timestamps.HOLD + scope: until})

    def _count_demand(self, now: datetime) -> dict[str, _Demand]:
        with self._ledger.read() as tx:
            open_slots = tx.slots.open()
            repositories = tx.repositories.all()
        queued = Counter(slot.job.repository for slot in open_slots if slot.state is State.QUEUED)
        by_scope = defaultdict(list)
        for repository in repositories:
            by_scope[self._github.scope(repository.name)].append(repository)

        demand = {}
        for scope, served in by_scope.items():
            demand[scope] = _Demand(
                queued=sum(queued[repository.key] for repository in served),
                due=runs_due(served, now, now + HOUR + _RECOUNT_EVERY),
            )
        return demand
