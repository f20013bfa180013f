"""The outbox of alerts that wait for delivery, and the issues that have been opened for jobs."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import func, select

from cronium_lint.server.ledger.queries import Queries
from cronium_lint.server.ledger.tables import is_of_job, issues, job_columns, outbox
from cronium_lint.server.model.alert import Alert
from cronium_lint.server.model.job import JobKey


@dataclass(frozen=True)
class Pending:
    """An alert in the outbox. It is either for a channel or for a job's issue."""

    id: int
    channel: str | None
    job: JobKey | None
    alert: Alert
    created_at: datetime
    retry_at: datetime
    tries: int


class Undelivered(NamedTuple):
    """The alerts for one channel, or for issues, that have failed to arrive."""

    channel: str | None
    alerts: int
    since: datetime
    failure: str


class Outbox(Queries):
    """Alerts on their way out. One is added with the change that caused it, and removed once delivered."""

    def add(self, alert: Alert, channels: Iterable[str], now: datetime) -> None:
        for channel in channels:
            self._insert(alert, now, channel=channel)

    def add_for_issue(self, alert: Alert, job: JobKey, now: datetime) -> None:
        """Queue an alert for the job's issue. An issue shows the present, so it replaces any that waits."""
        self._connection.execute(outbox.delete().where(is_of_job(outbox, job)))
        self._insert(alert, now, **job_columns(job))

    def pending(self) -> list[Pending]:
        """Return all that wait, oldest first."""
        waiting = []
        for row in self._connection.execute(select(outbox).order_by(outbox.c.id)):
            job = None
            if not row.channel:
                job = JobKey(row.repository, row.workflow)
            waiting.append(
                Pending(
                    id=row.id,
                    channel=row.channel,
                    job=job,
                    alert=_alert_from_json(row.alert),
                    created_at=row.created_at,
                    retry_at=row.retry_at,
                    tries=row.tries,
                )
            )
        return waiting

    def size(self) -> int:
        return self._connection.execute(select(func.count()).select_from(outbox)).scalar_one()

    def undelivered(self) -> list[Undelivered]:
        """Return what waits for each destination that has failed, with one of its errors."""
        failure = func.max(outbox.c.failure)
        query = (
            select(outbox.c.channel, func.count(), func.min(outbox.c.created_at), failure)
            .group_by(outbox.c.channel)
            .having(failure.is_not(None))
        )
        found = [Undelivered(*row) for row in self._connection.execute(query)]
        return sorted(found, key=lambda undelivered: undelivered.since)

    def remove(self, delivered: Iterable[Pending]) -> None:
        for pending in delivered:
            # The id isn't enough: SQLite reuses that of a row which `add_for_issue` replaced.
            is_same_row = (outbox.c.id == pending.id) & (outbox.c.created_at == pending.created_at)
            self._connection.execute(outbox.delete().where(is_same_row))

    def postpone(self, failed: Iterable[Pending], until: datetime, failure: str | None) -> None:
        """Try the alerts again later. `failure` is None if they only wait, and nothing is wrong."""
        for pending in failed:
            update = outbox.update().where(outbox.c.id == pending.id)
            self._connection.execute(update.values(retry_at=until, tries=pending.tries + 1, failure=failure))

    def prune(self, before: datetime) -> None:
        self._connection.execute(outbox.delete().where(outbox.c.created_at < before))

    def _insert(self, alert: Alert, now: datetime, **recipient: object) -> None:
        row = {"alert": _alert_to_json(alert), "created_at": now, "retry_at": now, "tries": 0, **recipient}
        self._connection.execute(outbox.insert(), row)


# The keys of this JSON are part of the ledger's format, whatever Alert's fields are called.
def _alert_to_json(alert: Alert) -> str:
    stored = {"tone": alert.tone, "title": alert.title, "facts": alert.facts, "link": alert.link}
    if alert.topic:
        stored["topic"] = alert.topic
    if alert.job:
        stored["job"] = alert.job
    if alert.at:
        stored["at"] = alert.at.isoformat()
    return json.dumps(stored)


def _alert_from_json(text: str) -> Alert:
    stored = json.loads(text)
    at = None
    if "at" in stored:
        at = datetime.fromisoformat(stored["at"])
    return Alert(
        tone=stored["tone"],
        title=stored["title"],
        facts=tuple((label, text) for label, text in stored["facts"]),
        link=stored["link"],
        topic=stored.get("topic"),
        job=stored.get("job"),
        at=at,
    )


class Issues(Queries):
    """The number of each job's issue on GitHub."""

    def number(self, job: JobKey) -> int | None:
        number: int | None = self._connection.scalar(select(issues.c.number).where(is_of_job(issues, job)))
        return number

    def count_created_since(self, instant: datetime) -> int:
        query = select(func.count()).where(issues.c.created_at > instant)
        return self._connection.execute(query).scalar_one()

    def updates_between(self, after: datetime, through: datetime) -> list[datetime]:
        """Return when each issue was last updated, for those that were in that stretch."""
        updated_at = issues.c.updated_at
        query = select(updated_at).where(updated_at > after, updated_at <= through)
        return list(self._connection.scalars(query))

    def note_update(self, job: JobKey, now: datetime) -> None:
        self._connection.execute(issues.update().where(is_of_job(issues, job)).values(updated_at=now))

    def save(self, job: JobKey, number: int, created_at: datetime) -> None:
        self._upsert(issues, [{**job_columns(job), "number": number, "created_at": created_at}])
