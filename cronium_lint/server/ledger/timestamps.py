"""The ledger's small tables: named timestamps, counters, and the last minute's sends."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import bindparam, select

from cronium_lint.base.durations import MINUTE
from cronium_lint.server.ledger.queries import OnConflict, Queries
from cronium_lint.server.ledger.tables import counters, recent_sends, timestamps
from cronium_lint.server.model.job import JobKey

# The timestamps' keys. They are stored, so they must never change.
STARTED = "started"  # the ledger knows nothing earlier
PLANNED = "planned"  # every slot that was due up to this instant is recorded, except in the unwritten gap
UNWRITTEN_AFTER = "unwritten-after"  # the gap whose missed slots are still being recorded
UNWRITTEN_THROUGH = "unwritten-through"
PRUNED = "pruned"  # slots from before this instant may have been deleted
TERM_BEGAN = "term-began"  # of the latest leader
DISPATCHER_HEARTBEAT = "heartbeat/dispatcher"
WATCHDOG_HEARTBEAT = "heartbeat/watchdog"
WATCH_COMMAND_RAN = "watch-command"

# Prefixes, which a credential's scope or the key of a repository or a job follows.
HOLD = "hold/"  # GitHub's rate limit on the credential lasts until then
ACTIONS_DISABLED = "actions-disabled/"  # when the job was last refused because Actions was switched off
OVER_LIMIT = "over-limit/"  # when the job's owners were told that so many lines exceed such a limit
UNSEEN_SINCE = "unseen/"  # since when the watchdog has failed to see some of the repository's runs
WORKFLOW_STATES_READ = "workflow-states/"  # when the watchdog last asked which of its workflows are enabled

# Built once, because the dispatcher runs them all the time.
_BY_KEY = select(timestamps.c.at).where(timestamps.c.key == bindparam("key"))
_BY_PREFIX = select(timestamps).where(timestamps.c.key.startswith(bindparam("prefix")))
_ADD_SEND = recent_sends.insert()


class Gap(NamedTuple):
    """A stretch of time whose slots have yet to be recorded."""

    after: datetime
    through: datetime


def actions_disabled_key(job: JobKey) -> str:
    return f"{ACTIONS_DISABLED}{job.repository}/{job.workflow}"


def over_limit_key(job: JobKey, limit: int, lines: int) -> str:
    return f"{OVER_LIMIT}{job.repository}/{job.workflow}/{limit}/{lines}"


class Timestamps(Queries):
    """Instants by name, such as heartbeats."""

    def get(self, key: str) -> datetime | None:
        at: datetime | None = self._connection.scalar(_BY_KEY, {"key": key})
        return at

    def with_prefix(self, prefix: str) -> dict[str, datetime]:
        """Return the timestamps whose keys start with `prefix`, by the rest of the key."""
        rows = self._connection.execute(_BY_PREFIX, {"prefix": prefix})
        return {row.key.removeprefix(prefix): row.at for row in rows}

    def unwritten_history(self) -> Gap | None:
        after = self.get(UNWRITTEN_AFTER)
        through = self.get(UNWRITTEN_THROUGH)
        if after is None or through is None:
            return None
        return Gap(after, through)

    def set_unwritten_history(self, gap: Gap | None) -> None:
        if gap:
            self.set({UNWRITTEN_AFTER: gap.after, UNWRITTEN_THROUGH: gap.through})
        else:
            self.delete(UNWRITTEN_AFTER)
            self.delete(UNWRITTEN_THROUGH)

    def actions_disabled(self) -> dict[JobKey, datetime]:
        """Return the timestamps of ACTIONS_DISABLED, by job."""
        by_job = {}
        for rest_of_key, at in self.with_prefix(ACTIONS_DISABLED).items():
            repository, _, workflow = rest_of_key.partition("/")
            by_job[JobKey(int(repository), workflow)] = at
        return by_job

    def set(self, instants: Mapping[str, datetime]) -> None:
        self._upsert(timestamps, [{"key": key, "at": at} for key, at in instants.items()])

    def delete(self, key: str) -> None:
        self._connection.execute(timestamps.delete().where(timestamps.c.key == key))


class Counters(Queries):
    """Numbers by name, which only ever grow."""

    def all(self) -> dict[str, int]:
        return {row.key: row.value for row in self._connection.execute(select(counters))}

    def add(self, amounts: Mapping[str, int]) -> None:
        # Always in the same order, so that two writers can't deadlock.
        rows = [{"key": key, "value": amounts[key]} for key in sorted(amounts)]
        self._upsert(counters, rows, OnConflict.ADD)


class RecentSends(Queries):
    """When each credential last sent, so that a restarted dispatcher or another replica keeps the pace."""

    def all(self) -> list[tuple[str, datetime]]:
        """Return each send's scope and time, oldest first."""
        rows = self._connection.execute(select(recent_sends).order_by(recent_sends.c.at))
        return [(row.scope, row.at) for row in rows]

    def add(self, scopes: Iterable[str], now: datetime) -> None:
        self._execute_many(_ADD_SEND, [{"scope": scope, "at": now} for scope in scopes])

    def prune(self, now: datetime) -> None:
        """Delete old sends, and any that a clock which was ahead has dated in the future."""
        is_recent = recent_sends.c.at.between(now - 2 * MINUTE, now + MINUTE)
        self._connection.execute(recent_sends.delete().where(~is_recent))
