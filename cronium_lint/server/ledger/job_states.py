"""What the watchdog remembers about each job."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict
from datetime import date, datetime
from typing import Any

from sqlalchemy import ColumnElement, select, true

from cronium_lint.server.ledger.rows import Rows
from cronium_lint.server.ledger.tables import watches
from cronium_lint.server.model.health import Health, JobState
from cronium_lint.server.model.job import JobKey

_QUIET = (Health.OK, Health.WAITING, Health.PAUSED)
_READERS: Mapping[str, Callable[[str], Any]] = {
    **dict.fromkeys(("health", "problem", "told"), Health),
    **dict.fromkeys(("problem_due", "alerted_at", "recovered_at"), datetime.fromisoformat),
    **dict.fromkeys(("last_bad_day", "repaired_on"), date.fromisoformat),
}


class JobStates(Rows):
    def of(self, repositories: Iterable[int]) -> dict[JobKey, JobState]:
        keys = set(repositories)
        return self._read(watches.c.repository.in_(keys) if len(keys) <= 900 else true())

    def unsettled(self) -> dict[JobKey, JobState]:
        return self._read(~watches.c.is_settled)

    def save(self, changed: Mapping[JobKey, JobState]) -> None:
        rows = [
            {
                **job._asdict(),
                "is_settled": watch.health in _QUIET and not (watch.problem or watch.told),
                "memory": json.dumps(asdict(watch), default=lambda moment: moment.isoformat()),
            }
            for job, watch in changed.items()
        ]
        self._upsert(watches, rows)

    def delete(self, job: JobKey) -> None:
        this = (watches.c.repository == job.repository) & (watches.c.workflow == job.workflow)
        self._connection.execute(watches.delete().where(this))

    def _read(self, condition: ColumnElement[bool]) -> dict[JobKey, JobState]:
        rows = self._connection.execute(select(watches).where(condition))
        return {JobKey(row.repository, row.workflow): _watch(json.loads(row.memory)) for row in rows}


def _watch(memory: dict[str, Any]) -> JobState:
    return JobState(**memory | {name: read(memory[name]) for name, read in _READERS.items() if memory[name]})
