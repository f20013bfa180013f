"""What the watchdog remembers about each job."""

import json
from collections.abc import Callable, Iterable, Mapping
from datetime import date, datetime
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, select, true

from cronium_lint.server.ledger.queries import MOST_VALUES, Queries
from cronium_lint.server.ledger.tables import is_of_job, job_columns, job_states
from cronium_lint.server.model.health import Health, JobState, SeriesState
from cronium_lint.server.model.job import JobKey

_T = TypeVar("_T")


class JobStates(Queries):
    """Each job's state. A job that the watchdog hasn't looked at has none."""

    def of(self, repositories: Iterable[int]) -> dict[JobKey, JobState]:
        """Return the states of these repositories' jobs. If they are many, it returns every job's."""
        keys = set(repositories)
        if len(keys) > MOST_VALUES:
            return self._read(true())
        return self._read(job_states.c.repository.in_(keys))

    def of_job(self, job: JobKey) -> JobState:
        """Return a job's state, which is a blank one until the watchdog has stored any."""
        return self.of([job.repository]).get(job, JobState())

    def unsettled(self) -> dict[JobKey, JobState]:
        return self._read(~job_states.c.is_settled)

    def save(self, changed: Mapping[JobKey, JobState]) -> None:
        rows = []
        for job, state in changed.items():
            rows.append({**job_columns(job), "is_settled": state.is_settled, "state": _to_json(state)})
        self._upsert(job_states, rows)

    def delete(self, job: JobKey) -> None:
        self._connection.execute(job_states.delete().where(is_of_job(job_states, job)))

    def _read(self, condition: ColumnElement[bool]) -> dict[JobKey, JobState]:
        rows = self._connection.execute(select(job_states).where(condition))
        return {JobKey(row.repository, row.workflow): _from_json(row.state) for row in rows}


# The keys of this JSON are part of the ledger's format, whatever the records' fields are called.
def _to_json(state: JobState) -> str:
    stored = {
        "series": {key: _series_to_json(series) for key, series in state.series.items()},
        "disabled": state.disabled,
        "has_issue": state.has_issue,
    }
    return json.dumps(stored, default=lambda day_or_instant: day_or_instant.isoformat())


def _from_json(text: str) -> JobState:
    stored = json.loads(text)
    return JobState(
        series={key: _series_from_json(series) for key, series in stored["series"].items()},
        disabled=stored["disabled"],
        has_issue=stored["has_issue"],
    )


def _series_to_json(state: SeriesState) -> dict[str, Any]:
    return {
        "label": state.label,
        "health": state.health,
        "detail": state.detail,
        "action": state.action,
        "slot_id": state.slot_id,
        "bad_runs": sorted(state.bad_runs),
        "problem": state.problem,
        "problem_due": state.problem_due,
        "bad_days": state.bad_days,
        "last_bad_day": state.last_bad_day,
        "escalated": state.escalated,
        "told": state.announced,
        "alerted_at": state.alerted_at,
        "recovered_at": state.recovered_at,
        "repaired_on": state.repaired_on,
        "left_at": state.left_at,
    }


def _series_from_json(stored: Mapping[str, Any]) -> SeriesState:
    return SeriesState(
        label=stored["label"],
        health=Health(stored["health"]),
        detail=stored["detail"],
        action=stored["action"],
        slot_id=stored["slot_id"],
        bad_runs=frozenset(stored["bad_runs"]),
        problem=_optional(Health, stored["problem"]),
        problem_due=_optional(datetime.fromisoformat, stored["problem_due"]),
        bad_days=stored["bad_days"],
        last_bad_day=_optional(date.fromisoformat, stored["last_bad_day"]),
        escalated=stored["escalated"],
        announced=_optional(Health, stored["told"]),
        alerted_at=_optional(datetime.fromisoformat, stored["alerted_at"]),
        recovered_at=_optional(datetime.fromisoformat, stored["recovered_at"]),
        repaired_on=_optional(date.fromisoformat, stored["repaired_on"]),
        left_at=_optional(datetime.fromisoformat, stored["left_at"]),
    )


def _optional(parse: Callable[[str], _T], text: str | None) -> _T | None:
    if text is None:
        return None
    return parse(text)
