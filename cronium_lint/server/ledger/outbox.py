"""Alerts on their way out. One is written with the change that caused it, and deleted once delivered."""

import json
import logging
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime

from sqlalchemy import func, select

from cronium_lint.base.durations import format_duration
from cronium_lint.base.redaction import redact
from cronium_lint.model.options import DEFAULT_CHANNEL
from cronium_lint.server.ledger.rows import Rows
from cronium_lint.server.ledger.tables import issues, outbox, troubles
from cronium_lint.server.model.alert import Alert, Trouble
from cronium_lint.server.model.job import JobKey

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Pending:
    id: int
    channel: str | None  # None for a job's issue
    job: JobKey | None
    alert: Alert
    created_at: datetime
    retry_at: datetime
    tries: int


class Outbox(Rows):
    def add(self, alert: Alert, channels: Iterable[str], now: datetime) -> None:
        for channel in channels:
            self._add(alert, now, channel=channel)

    def add_for_issue(self, alert: Alert, job: JobKey, now: datetime) -> None:
        """An issue shows the present, so this replaces what was still waiting for it."""
        self._connection.execute(
            outbox.delete().where(outbox.c.repository == job.repository, outbox.c.workflow == job.workflow)
        )
        self._add(alert, now, **job._asdict())

    def _add(self, alert: Alert, now: datetime, **address: object) -> None:
        row = {"alert": json.dumps(asdict(alert)), "created_at": now, "retry_at": now, "tries": 0, **address}
        self._connection.execute(outbox.insert(), row)

    def pending(self) -> list[Pending]:
        return [
            Pending(
                row.id,
                row.channel,
                None if row.channel else JobKey(row.repository, row.workflow),
                _alert(row.alert),
                row.created_at,
                row.retry_at,
                row.tries,
            )
            for row in self._connection.execute(select(outbox).order_by(outbox.c.id))
        ]

    def size(self) -> int:
        return self._connection.scalar(select(func.count()).select_from(outbox)) or 0

    def remove(self, done: Iterable[Pending]) -> None:
        for one in done:  # SQLite reuses the id of a row that add_for_issue replaced
            self._connection.execute(
                outbox.delete().where(outbox.c.id == one.id, outbox.c.created_at == one.created_at)
            )

    def prune(self, before: datetime) -> None:
        self._connection.execute(outbox.delete().where(outbox.c.created_at < before))

    def postpone(self, failed: Iterable[Pending], until: datetime) -> None:
        for one in failed:
            self._connection.execute(
                outbox.update().where(outbox.c.id == one.id).values(retry_at=until, tries=one.tries + 1)
            )


def _alert(text: str) -> Alert:
    fields = json.loads(text)
    return Alert(**fields | {"facts": tuple(map(tuple, fields["facts"]))})


class Troubles(Rows):
    def all(self) -> list[Trouble]:
        return [Trouble(row.key, row.title, row.detail) for row in self._connection.execute(select(troubles))]

    def replace(self, prefix: str, current: Sequence[Trouble], now: datetime) -> None:
        """Reports `current`, and resolves every other trouble whose key starts with `prefix`."""
        keys = {trouble.key for trouble in current}
        over = [Trouble(one.key) for one in self.all() if one.key.startswith(prefix) and one.key not in keys]
        for trouble in (*current, *over):
            self.report(trouble, now)

    def report(self, trouble: Trouble, now: datetime) -> None:
        this = troubles.c.key == trouble.key
        known = self._connection.execute(select(troubles).where(this).with_for_update()).first()
        if not trouble.title:
            if known:
                self._connection.execute(troubles.delete().where(this))
                log.info("resolved: %s", known.title)
            if known and known.alerted:
                lasted = ("Lasted", format_duration(now - known.since))
                Outbox(self._connection).add(
                    Alert("success", f"Resolved: {known.title}", (lasted,)), [DEFAULT_CHANNEL], now
                )
            return
        since, detail = known.since if known else now, redact(trouble.detail)
        alerted = bool(known and known.alerted)
        if not alerted and abs(now - since) >= trouble.patience:
            Outbox(self._connection).add(
                Alert("failure", trouble.title, (("Detail", detail),)), [DEFAULT_CHANNEL], now
            )
            alerted = True
        self._upsert(
            troubles,
            [
                {
                    "key": trouble.key,
                    "title": trouble.title,
                    "detail": detail,
                    "since": since,
                    "alerted": alerted,
                }
            ],
        )
        if known is None or known.title != trouble.title or known.alerted != alerted:
            log.log(logging.ERROR if alerted else logging.WARNING, "%s: %s", trouble.title, detail)


class Issues(Rows):
    def number(self, job: JobKey) -> int | None:
        query = select(issues.c.number).where(
            issues.c.repository == job.repository, issues.c.workflow == job.workflow
        )
        number: int | None = self._connection.scalar(query)
        return number

    def created_since(self, instant: datetime) -> int:
        return self._connection.scalar(select(func.count()).where(issues.c.created_at > instant)) or 0

    def save(self, job: JobKey, number: int, created_at: datetime) -> None:
        self._upsert(issues, [{**job._asdict(), "number": number, "created_at": created_at}])
