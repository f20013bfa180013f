"""Builds the GitHub clients and the registry follower from the settings."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from queue import SimpleQueue

from cronium_lint.base.errors import CroniumError
from cronium_lint.base.instants import Clock
from cronium_lint.base.settings import Settings
from cronium_lint.github.auth import NoCredentials, find_credentials
from cronium_lint.github.budget import Budget
from cronium_lint.github.client import GitHub
from cronium_lint.github.errors import CredentialRefused, GitHubError, Unauthorized
from cronium_lint.github.rest import Server
from cronium_lint.github.transport import Transport
from cronium_lint.registry.scan_cache import ScanCache
from cronium_lint.registry.stores import open_store
from cronium_lint.server.follower.branches import BranchTracker, ScanReport
from cronium_lint.server.follower.follower import RegistryFollower
from cronium_lint.server.follower.lookups import Lookups
from cronium_lint.server.ledger import timestamps
from cronium_lint.server.ledger.ledger import Ledger
from cronium_lint.server.service.reserve import LedgerLimits

log = logging.getLogger(__name__)


def github_for_dispatches(settings: Settings, clock: Clock, *, dry_run: bool) -> GitHub | None:
    """Return the dispatcher's client, or None for a dry run that has no credential."""
    server = Server(settings.api_url, Transport(settings.concurrency), clock)
    try:
        return GitHub(server, find_credentials(server, settings, os.environ), caller_paces=True)
    except NoCredentials:
        if dry_run:
            return None
        raise


def with_shared_budget(github: GitHub, ledger: Ledger, *, dry_run: bool) -> GitHub:
    """Return a client for all other calls. It obeys every hold, and leaves dispatches their budget."""
    limits = LedgerLimits(github, ledger, dry_run=dry_run)
    return GitHub(github.server, github.credentials, Budget(limits))


@contextmanager
def leaving_the_reserve(github: GitHub, state: str) -> Iterator[GitHub]:
    """Give a client that leaves dispatches their budget, if there is a ledger. That is only read."""
    with ExitStack() as stack:
        try:
            ledger = stack.enter_context(Ledger(state, github.server.clock, migrate=False))
        except CroniumError:
            ledger = None
        if ledger and not ledger.is_outdated:
            github = with_shared_budget(github, ledger, dry_run=True)
        yield github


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
    settings: Settings,
    ledger: Ledger,
    github: GitHub | None,
    cache: ScanCache,
    scans: SimpleQueue[ScanReport] | None = None,
) -> RegistryFollower:
    """Return a follower that starts from what the ledger holds. Give `scans` if there are any."""
    if settings.verifies:
        lookups = Lookups(github, cache, wants_commits=settings.commit_statuses)
    else:
        lookups = Lookups(github, cache=None)
    status_digests = None
    with ledger.read() as tx:
        repositories = tx.repositories.all()
        troubles = tx.troubles.all()
        if settings.commit_statuses:
            status_digests = tx.commit_statuses.digests()
    store = open_store(settings, os.environ)
    branches = BranchTracker(repositories, status_digests)
    return RegistryFollower(store, lookups, repositories, troubles, ledger.clock, branches, scans)
