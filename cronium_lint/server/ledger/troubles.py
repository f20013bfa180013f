"""The open troubles, and the alerts that are queued when one begins and ends."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import or_, select

from cronium_lint.base.durations import format_duration
from cronium_lint.base.redaction import redact
from cronium_lint.model.options import DEFAULT_CHANNEL
from cronium_lint.server.ledger.outbox import Outbox
from cronium_lint.server.ledger.queries import Queries
from cronium_lint.server.ledger.tables import troubles
from cronium_lint.server.model.alert import Alert
from cronium_lint.server.model.trouble import Source, Trouble

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Stored:
    """A trouble's row."""

    title: str
    detail: str
    since: datetime
    alerted: bool


class Troubles(Queries):
    """The troubles that are open. Only `replace` opens one."""

    def all(self) -> list[Trouble]:
        """Return them as unconfirmed, so that a source can carry one over without making it alert."""
        rows = self._connection.execute(select(troubles))
        return [Trouble(row.key, row.title, row.detail, is_confirmed=False) for row in rows]

    def of(self, source: Source) -> list[Trouble]:
        return [trouble for trouble in self.all() if source.owns(trouble)]

    def replace(self, source: Source, current: Iterable[Trouble], now: datetime) -> None:
        """Make `current` the source's whole set of troubles, and resolve all its others."""
        stored = self._read_for_update(source.value)
        by_key = {trouble.key: trouble for trouble in current}  # of two with one key, the later counts
        for key, trouble in by_key.items():
            assert source.owns(trouble), key
            before = stored.pop(key, None)
            if trouble.is_confirmed:
                self._save(trouble, before, now)
        for key, before in sorted(stored.items()):
            self._end(key, before, now, outcome="Resolved")

    def resolve(self, key: str, now: datetime) -> None:
        """End one trouble, for a part that knows sooner than its source that it is over."""
        for before in self._read_for_update([key]).values():
            self._end(key, before, now, outcome="Resolved")

    def drop(self, prefixes: Iterable[str], now: datetime) -> None:
        """End the troubles whose keys begin like this, because nothing looks for their faults any more."""
        for key, before in sorted(self._read_for_update(prefixes).items()):
            self._end(key, before, now, outcome="No longer checked")

    def _read_for_update(self, prefixes: Iterable[str]) -> dict[str, _Stored]:
        conditions = [troubles.c.key.startswith(prefix) for prefix in prefixes]
        rows = self._connection.execute(select(troubles).where(or_(*conditions)).with_for_update())
        return {row.key: _Stored(row.title, row.detail, row.since, row.alerted) for row in rows}

    def _save(self, trouble: Trouble, before: _Stored | None, now: datetime) -> None:
        detail = redact(trouble.detail)
        since = trouble.began_at or now
        alerted = False
        if before:
            since = before.since
            alerted = before.alerted
        if not alerted and abs(now - since) >= trouble.alert_after:
            self._queue_alert(Alert("failure", trouble.title, (("Detail", detail),)), now)
            alerted = True

        row = {
            "key": trouble.key,
            "title": trouble.title,
            "detail": detail,
            "since": since,
            "alerted": alerted,
        }
        self._upsert(troubles, [row])

        if before and before.title == trouble.title and before.alerted == alerted:
            return  # it has been logged
        if alerted:
            log.error("%s: %s", trouble.title, detail)
        else:
            log.warning("%s: %s", trouble.title, detail)

    def _end(self, key: str, before: _Stored, now: datetime, outcome: str) -> None:
        self._connection.execute(troubles.delete().where(troubles.c.key == key))
        log.info("%s: %s", outcome.lower(), before.title)
        if before.alerted:
            lasted = format_duration(now - before.since)
            self._queue_alert(Alert("success", f"{outcome}: {before.title}", (("Lasted", lasted),)), now)

    def _queue_alert(self, alert: Alert, now: datetime) -> None:
        Outbox(self._connection).add(alert, [DEFAULT_CHANNEL], now)
