"""One issue for each unhealthy job, in its own repository: closed on recovery, reopened on relapse."""

import logging
from contextlib import suppress
from datetime import datetime
from hashlib import sha256

from cronium_lint.base.durations import HOUR, MINUTE
from cronium_lint.base.instants import EPOCH
from cronium_lint.github.client import GitHub
from cronium_lint.github.errors import CredentialRefused, RateLimited, Refused
from cronium_lint.github.issues import comment_on, find_issue, is_issue_locked, open_issue, set_issue_state
from cronium_lint.server.alerts.issue_text import (
    HOW_IT_CLOSES,
    IssueUpdate,
    issue_title,
    read_update,
    to_markdown,
)
from cronium_lint.server.ledger.ledger import Ledger
from cronium_lint.server.model.alert import Alert
from cronium_lint.server.model.job import Job, JobKey

log = logging.getLogger(__name__)

_MOST_OPENED_PER_HOUR = 10
# An update takes up to two of GitHub's 80 writes a minute and 500 an hour, and commit statuses need some too.
_MOST_UPDATES = {MINUTE: 25, HOUR: 100}
_NOT_FOUND_STATUSES = (404, 410)  # the issue was deleted, or the repository has issues switched off


class IssueWriter:
    """Opens, reopens and closes jobs' issues."""

    def __init__(self, github: GitHub, ledger: Ledger, public_url: str | None) -> None:
        self._github = github
        self._ledger = ledger
        self._public_url = public_url

    def update(self, key: JobKey, alert: Alert) -> None:
        """Show the alert in the job's issue.

        Raises CroniumError if it should be tried again. A refusal that would only be repeated is logged.
        """
        with self._ledger.read() as tx:
            repositories = tx.repositories.with_keys([key.repository])
            if key.repository not in repositories:
                return
            job = Job(repositories[key.repository], key.workflow)
            number = tx.issues.number(key)
        if number is None and alert.tone != "success":
            self._check_hourly_limit()  # early, since thousands may be waiting for it
        self._check_pace()
        with self._ledger.read() as tx:
            update = read_update(tx, job, alert, self._ledger.clock())

        try:
            was_updated = number is not None and self._update_existing(job, number, update)
            if not was_updated:
                self._find_or_open(job, update)
        except CredentialRefused:
            raise
        except Refused as refusal:
            level = logging.WARNING
            if refusal.status in _NOT_FOUND_STATUSES:
                level = logging.INFO
            log.log(level, "%s gets no issue: %s", job.name, refusal)

    def _update_existing(self, job: Job, number: int, update: IssueUpdate) -> bool:
        """Reopen or close an issue, and add the update as a comment. Return False if it is gone or locked."""
        repository = job.repository.name
        try:
            if is_issue_locked(self._github, repository, number):
                with suppress(Refused):  # a new one takes its place in any case
                    set_issue_state(self._github, repository, number, is_open=False)
                return False
            set_issue_state(self._github, repository, number, is_open=update.is_open)
        except Refused as refusal:
            if refusal.status in _NOT_FOUND_STATUSES:
                return False
            raise
        self._note_update(job)  # before the comment, which may fail
        comment_on(self._github, repository, number, self._to_markdown(job, update))
        return True

    def _find_or_open(self, job: Job, update: IssueUpdate) -> None:
        """Update the issue that has the job's marker, or else open one. Save its number in the ledger."""
        if update.is_open:
            self._check_hourly_limit()
        number = find_issue(self._github, job.repository.name, _marker(job))
        if number:
            self._save(job, number, created_at=EPOCH)  # so that it doesn't count towards the hourly limit
            self._update_existing(job, number, update)
        elif update.is_open:
            body = "\n\n".join([self._to_markdown(job, update), HOW_IT_CLOSES, _marker(job)])
            number = open_issue(self._github, job.repository.name, issue_title(job), body)
            self._save(job, number, created_at=self._ledger.clock())
            self._note_update(job)

    def _save(self, job: Job, number: int, created_at: datetime) -> None:
        with self._ledger.write() as tx:
            tx.issues.save(job.key, number, created_at)

    def _note_update(self, job: Job) -> None:
        with self._ledger.write() as tx:
            tx.issues.note_update(job.key, self._ledger.clock())

    def _check_pace(self) -> None:
        """Raise if too many issues were just updated. A try that wrote nothing doesn't count."""
        now = self._ledger.clock()
        for period, most in _MOST_UPDATES.items():
            with self._ledger.read() as tx:
                updates = tx.issues.updates_between(now - period, now)
            if len(updates) >= most:
                raise RateLimited("many issues have just been updated", min(updates) + period)

    def _check_hourly_limit(self) -> None:
        now = self._ledger.clock()
        with self._ledger.read() as tx:
            recently_opened = tx.issues.count_created_since(now - HOUR)
        if recently_opened >= _MOST_OPENED_PER_HOUR:
            raise RateLimited(f"{_MOST_OPENED_PER_HOUR} issues have been opened within an hour", now + HOUR)

    def _to_markdown(self, job: Job, update: IssueUpdate) -> str:
        return to_markdown(job, update, self._github.server.web_url, self._public_url)


def _marker(job: Job) -> str:
    """Return the hidden text that finds an issue again after a crash, an unanswered request or a lost ledger.

    Existing issues hold it, so it must never change.
    """
    identity = f"{job.repository.identity}/{job.workflow}"
    digest = sha256(identity.encode()).hexdigest()
    return f"<!-- cronium {digest[:16]} -->"
