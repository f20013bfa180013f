"""What a repository's owners are told when a change to its default branch has been taken up."""

import logging
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime

from cronium_lint.base.instants import readable
from cronium_lint.base.settings import Settings
from cronium_lint.base.text import count, printable
from cronium_lint.model.options import options_from_json
from cronium_lint.server.dispatcher.catalog import Catalog, Changes
from cronium_lint.server.ledger.ledger import Transaction
from cronium_lint.server.model.alert import Alert
from cronium_lint.server.model.branch import BranchUpdate, CommitStatus, error_facts
from cronium_lint.server.model.job import Job, JobKey, Repository
from cronium_lint.server.model.pause import Pause
from cronium_lint.server.model.upcoming import next_sends

log = logging.getLogger(__name__)


class BranchReports:
    """Queues the alerts and issues about annotations' errors, and the commit statuses."""

    def __init__(self, catalog: Catalog, settings: Settings) -> None:
        self._catalog = catalog
        self._opens_issues = settings.issues

    def queue(
        self, tx: Transaction, branches: Mapping[int, BranchUpdate | None], changes: Changes, now: datetime
    ) -> None:
        """Queue what follows from an update that the catalog has just applied."""
        if not branches:
            return
        for key, before in changes.before.items():
            after = self._catalog[key]
            is_read = branches.get(after.github_id or 0) is not None
            for workflow in sorted({*before.errors, *after.errors}):
                self._report_error(tx, Job(before, workflow), Job(after, workflow), now, is_read=is_read)

        pauses = tx.pauses.since(now)
        for github_id, branch in branches.items():
            if branch and branch.commit:
                repository = self._catalog.with_github_id(github_id)
                status = _status_of(tx, repository, branch.commit, pauses, now)
                tx.commit_statuses.queue(repository.key, status, branch.digest, now)

    def _report_error(self, tx: Transaction, before: Job, job: Job, now: datetime, *, is_read: bool) -> None:
        """Tell a job's owners that it has a new error, or has none any more."""
        if job.error is None:
            alert = _error_ended(job, is_read=is_read)
            channels = _owners_of(before)
            log.info("%s", alert.title)
        elif before.error is None or before.error.message != job.error.message:
            alert = Alert("failure", f"{job.name} has an annotation error", error_facts(job), job=job.name)
            channels = _owners_of(job)
            log.warning("%s: %s", alert.title, job.error)
        else:
            return  # it has only moved to another line
        tx.outbox.add(alert, channels, now)
        may_close_issue = job.error is None and tx.issues.number(job.key) is not None
        if self._opens_issues or may_close_issue:
            tx.outbox.add_for_issue(alert, job.key, now)


def _owners_of(job: Job) -> list[str]:
    """Return the channels that a broken job names: in its file as it is, or in its last good entries."""
    names: list[str] = []
    if job.error:
        names += job.error.channels
    for entry in job.entries:
        if "notify" in entry.options.written:
            names += entry.options.notify
    if not names:
        return list(options_from_json(job.policy.defaults).notify)
    return list(dict.fromkeys(names))


def _error_ended(job: Job, *, is_read: bool) -> Alert:
    if not is_read:
        title = f"No longer checked: {job.name} has an annotation error"
    elif job.entries:
        title = f"{job.name} has valid annotations again"
    else:
        title = f"{job.name} no longer has annotations, and doesn't run"
    return Alert("success", title, job=job.name)


def _status_of(
    tx: Transaction, repository: Repository, commit: str, pauses: Sequence[Pause], now: datetime
) -> CommitStatus:
    if repository.errors:
        return _failure_of(repository, commit)
    states = tx.job_states.of([repository.key])
    disabled = {key for key, state in states.items() if state.disabled}
    description = _describe_schedules(repository.jobs, disabled, pauses, now)
    return CommitStatus(commit, "success", description)


def _failure_of(repository: Repository, commit: str) -> CommitStatus:
    workflow = min(repository.errors)
    error = repository.errors[workflow]
    description = f"{workflow}:{error.line}: {error.message}"
    if len(repository.errors) > 1:
        description = f"{len(repository.errors):,} workflows have errors. {description}"
    return CommitStatus(commit, "failure", printable(description), workflow)


def _describe_schedules(
    jobs: Sequence[Job], disabled: Collection[JobKey], pauses: Sequence[Pause], now: datetime
) -> str:
    """Return text like '2 schedules live, 1 paused. First run: Mon 2027-03-01 02:00 UTC'."""
    enabled = [job for job in jobs if job.key not in disabled]
    sends = []
    ended = 0
    for job in enabled:
        sends += next_sends(job, pauses, now)
        ended += sum(entry.working_schedule.has_ended(now - job.delay(entry)) for entry in job.entries)
    not_live = {
        "paused": sum(len(job.entries) for job in enabled) - len(sends) - ended,
        "ended": ended,
        "disabled": sum(len(job.entries) for job in jobs if job.key in disabled),
    }

    text = f"{count(len(sends), 'schedule')} live"
    for reason, number in not_live.items():
        if number:
            text += f", {number:,} {reason}"
    if sends:
        first = min(sends, key=lambda send: send.at)
        text += f". First run: {readable(first.at, first.entry.schedule.zone)}"
    return text
