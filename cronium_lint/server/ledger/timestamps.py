"""Small facts: named instants, counters, and the last minute's sends."""

from collections.abc import Iterable, Mapping
from datetime import datetime

from sqlalchemy import bindparam, select

from cronium_lint.base.durations import MINUTE
from cronium_lint.server.ledger.rows import Rows
from cronium_lint.server.ledger.tables import marks, sends, tallies

STARTED = "started"  # the ledger knows nothing earlier
PLANNED = "planned"  # every slot due up to this instant is recorded
PRUNED = "pruned"
DISPATCHER = "heartbeat/dispatcher"
WATCHDOG = "heartbeat/watchdog"
HOLD = "hold/"  # with a credential's scope: GitHub's rate limit lasts until then

_ONE = select(marks.c.at).where(marks.c.key == bindparam("key"))
_SEND = sends.insert()
_RANGE = select(marks).where(marks.c.key.startswith(bindparam("prefix")))


class Timestamps(Rows):
    def get(self, key: str) -> datetime | None:
        at: datetime | None = self._connection.scalar(_ONE, {"key": key})
        return at

    def under(self, prefix: str) -> dict[str, datetime]:
        return {
            key.removeprefix(prefix): at for key, at in self._connection.execute(_RANGE, {"prefix": prefix})
        }

    def set(self, instants: Mapping[str, datetime]) -> None:
        self._upsert(marks, [{"key": key, "at": at} for key, at in instants.items()])

    def delete(self, key: str) -> None:
        self._connection.execute(marks.delete().where(marks.c.key == key))


class Counters(Rows):
    def all(self) -> dict[str, int]:
        return {key: value for key, value in self._connection.execute(select(tallies))}  # noqa: C416

    def add(self, amounts: Mapping[str, int]) -> None:
        # In one order, so that two writers can't deadlock.
        self._upsert(tallies, [{"key": key, "value": amounts[key]} for key in sorted(amounts)], "add")


class Sends(Rows):
    """What a restarted dispatcher, or another replica, needs in order to keep the pace."""

    def all(self) -> list[tuple[str, datetime]]:
        return [(row.scope, row.at) for row in self._connection.execute(select(sends).order_by(sends.c.at))]

    def add(self, scopes: Iterable[str], now: datetime) -> None:
        self._execute_for_each(_SEND, [{"scope": scope, "at": now} for scope in scopes])

    def prune(self, now: datetime) -> None:
        self._connection.execute(sends.delete().where(~sends.c.at.between(now - 2 * MINUTE, now + MINUTE)))
