"""Builds the parts that several ways of running share."""

import logging
import os
from collections import Counter, defaultdict
from contextlib import nullcontext
from datetime import datetime
from functools import lru_cache
from threading import Lock

from cronium_lint.base.durations import HOUR, MINUTE
from cronium_lint.base.instants import EPOCH, NEVER, Clock
from cronium_lint.base.settings import Settings
from cronium_lint.github.auth import NoCredentials, find_credentials
from cronium_lint.github.budget import Budget
from cronium_lint.github.client import GitHub
from cronium_lint.github.errors import CredentialRefused, GitHubError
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

_RECOUNT = 5 * MINUTE


def github_for_dispatches(settings: Settings, clock: Clock, *, dry_run: bool) -> GitHub | None:
    """None for a dry run that has no credential."""
    server = Server(settings.api_url, Transport(settings.concurrency), clock)
    try:
        return GitHub(server, find_credentials(server, os.environ), paced=True)
    except NoCredentials:
        if dry_run:
            return None
        raise


def try_credential(github: GitHub, ledger: Ledger | None) -> bool:
    """Raises CredentialRefused. False if GitHub can't be asked now, which is no reason to stop."""
    with ledger.read() if ledger else nullcontext() as tx:
        if tx and any(
            until > github.server.clock() for until in tx.timestamps.with_prefix(timestamps.HOLD).values()
        ):
            return False
    try:
        github.credentials.actor()
    except CredentialRefused:
        raise
    except GitHubError as error:
        log.warning("couldn't try the credential: %s", error)
        return False
    return True


def behind_dispatches(github: GitHub, ledger: Ledger, *, dry_run: bool) -> GitHub:
    """For every other call. It obeys any process's rate limit, and leaves dispatches their budget."""
    counting = Lock()

    @lru_cache(maxsize=1)
    def demand(period: int) -> dict[str, list[tuple[datetime, int]]]:
        """Each scope's dispatches of the coming hour. Counting them is slow, so it is done once a period."""
        now, by_scope = ledger.clock(), defaultdict(list)
        with ledger.read() as tx:
            waiting = Counter(slot.job.repository for slot in tx.slots.open() if slot.state is State.QUEUED)
            for repository in tx.repositories.all():
                by_scope[github.scope(repository.name)].append(repository)
        return {
            scope: [
                (NEVER, sum(waiting[one.key] for one in served)),
                *runs_due(served, now, now + HOUR + _RECOUNT).items(),
            ]
            for scope, served in by_scope.items()
        }

    class LedgerLimits:
        def reserved_calls(self, scope: str, until: datetime) -> int:
            now = ledger.clock()
            with counting:
                due = demand((now - EPOCH) // _RECOUNT).get(scope, ())
            return sum(count for at, count in due if now < at <= until or at == NEVER)

        def held_until(self, scope: str) -> datetime | None:
            with ledger.read() as tx:
                return tx.timestamps.get(timestamps.HOLD + scope)

        def hold(self, scope: str, until: datetime) -> None:
            if not dry_run:
                with ledger.write() as tx:
                    tx.timestamps.set({timestamps.HOLD + scope: until})

    return GitHub(github.server, github.credentials, Budget(LedgerLimits()))


def open_feed(
    settings: Settings, ledger: Ledger, github: GitHub | None, *, dry_run: bool
) -> RegistryFollower:
    cache = ScanCache(None if dry_run else cache_path(os.environ, "verify", settings.api_url))
    lookups = Lookups(github, cache if settings.verifies else None)
    with ledger.read() as tx:
        known, troubles = tx.repositories.all(), [trouble.key for trouble in tx.troubles.all()]
    return RegistryFollower(open_store(settings, os.environ), lookups, known, troubles, ledger.clock)
