"""Posts the commit statuses that wait in the ledger, behind dispatches and within GitHub's content limits."""

import logging
from collections.abc import Sequence
from datetime import datetime

from cronium_lint.base.durations import HOUR, MINUTE
from cronium_lint.base.instants import EPOCH
from cronium_lint.base.settings import Settings
from cronium_lint.base.text import count
from cronium_lint.github.client import GitHub
from cronium_lint.github.errors import CredentialRefused, GitHubError, NotInstalled, Refused, is_not_found
from cronium_lint.github.repositories import identify
from cronium_lint.github.statuses import has_status, post_status
from cronium_lint.server.ledger.commit_statuses import PendingStatus
from cronium_lint.server.ledger.ledger import Ledger, Transaction
from cronium_lint.server.model.job import Job, Repository
from cronium_lint.server.model.links import job_page_url, repository_page_url
from cronium_lint.server.model.outcome import State
from cronium_lint.server.model.slot import Kind
from cronium_lint.server.model.trouble import Source, Trouble

log = logging.getLogger(__name__)

# GitHub allows 80 requests that create content in a minute, and 500 in an hour. Issues need some too.
_MOST_TRIES = {MINUTE: 20, HOUR: 300}
_RETRY_AFTER = MINUTE
_RETRY_REFUSED_AFTER = 10 * MINUTE
_MOST_REFUSED_RETRIED = 10
_NO_PERMISSION = (403, 404)  # a classic token gets the second


class _NoPermission(Exception):
    """The credential may not write statuses in a repository."""


def post_statuses(settings: Settings, ledger: Ledger, github: GitHub) -> None:
    """Post as many statuses as the limits allow now, newest first."""
    now = ledger.clock()
    with ledger.read() as tx:
        due = _due(tx.commit_statuses.pending(), now)
        if not due or _are_dispatches_waiting(tx, now):
            return
        due = due[: _tries_left(tx, now)]
        repositories = tx.repositories.with_keys(pending.repository for pending in due)
    for pending in due:
        _try_to_post(settings, ledger, github, repositories[pending.repository], pending)
    if due:
        with ledger.write() as tx:
            tx.troubles.replace(Source.COMMIT_STATUSES, _permission_troubles(tx), ledger.clock())


def _due(waiting: Sequence[PendingStatus], now: datetime) -> list[PendingStatus]:
    """Return the statuses to try now. Those that lacked the permission are retried rarely, a few at once."""
    due = []
    refused = []
    for pending in waiting:
        if pending.refusal and pending.tried_at:
            refused.append(pending)
        elif abs(now - _last_try(pending)) >= _RETRY_AFTER:
            due.append(pending)
    refused.sort(key=_last_try)
    if refused and abs(now - _last_try(refused[-1])) >= _RETRY_REFUSED_AFTER:
        due += refused[:_MOST_REFUSED_RETRIED]
    return due


def _last_try(pending: PendingStatus) -> datetime:
    return pending.tried_at or EPOCH


def _are_dispatches_waiting(tx: Transaction, now: datetime) -> bool:
    """Return whether a scheduled slot is waiting for nothing but its turn."""
    for slot in tx.slots.open():
        if slot.kind is Kind.SCHEDULED and slot.state is State.QUEUED and slot.ready_at <= now:
            return True
    return False


def _tries_left(tx: Transaction, now: datetime) -> int:
    rooms = []
    for period, most in _MOST_TRIES.items():
        rooms.append(most - tx.commit_statuses.count_tried_between(now - period, now))
    return max(min(rooms), 0)


def _try_to_post(
    settings: Settings, ledger: Ledger, github: GitHub, repository: Repository, pending: PendingStatus
) -> None:
    with ledger.write() as tx:  # first, so that a crash leaves a sign that it may have arrived
        tx.commit_statuses.note_try(pending, ledger.clock())
    try:
        _post(github, repository.name, pending, _link(settings, repository, pending))
    except _NoPermission as refusal:
        with ledger.write() as tx:
            tx.commit_statuses.note_refusal(pending, f"{repository.name}: {refusal}")
    except GitHubError as error:
        log.warning("the commit status of %s is kept for later: %s", repository.name, error)
    else:
        with ledger.write() as tx:
            tx.commit_statuses.finish(pending)
            if pending.refusal:  # so the permission may have been granted for all
                tx.commit_statuses.retry_refused()


def _post(github: GitHub, repository: str, pending: PendingStatus, link: str | None) -> None:
    """Post a status, unless an earlier try has arrived. A refusal that no permission cures is only logged."""
    status = pending.status
    try:
        if pending.tried_at and has_status(github, repository, status.commit, status.description):
            return
        post_status(
            github, repository, status.commit, state=status.state, description=status.description, link=link
        )
    except Refused as refusal:
        if isinstance(refusal, CredentialRefused) and not isinstance(refusal, NotInstalled):
            raise
        if refusal.status in _NO_PERMISSION and _exists_unarchived(github, repository):
            raise _NoPermission(refusal.message) from refusal
        log.warning("%s gets no commit status: %s", repository, refusal)


def _exists_unarchived(github: GitHub, repository: str) -> bool:
    try:
        return not identify(github, repository).archived
    except GitHubError as error:
        if isinstance(error, NotInstalled) or is_not_found(error):
            return False
        raise


def _link(settings: Settings, repository: Repository, pending: PendingStatus) -> str | None:
    if settings.public_url is None:
        return None
    if pending.status.workflow:
        return job_page_url(settings.public_url, Job(repository, pending.status.workflow).name)
    return repository_page_url(settings.public_url, repository.name)


def _permission_troubles(tx: Transaction) -> list[Trouble]:
    """Return one trouble for all refused statuses, so that it alerts once however many there are."""
    refusals = [pending.refusal for pending in tx.commit_statuses.pending() if pending.refusal]
    if not refusals:
        return []
    detail = (
        f"it has refused them in {count(len(refusals), 'repository', 'repositories')} ({refusals[0]}); "
        "grant the permission 'Commit statuses: write', or switch commit-statuses off"
    )
    return [Trouble("commit-statuses", "GitHub refuses cronium's commit statuses", detail)]
