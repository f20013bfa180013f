"""The last departure of each job that has left the registry. It stays if the job comes back."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from sqlalchemy import select

from cronium_lint.server.ledger.queries import Queries
from cronium_lint.server.ledger.tables import departures, is_of_job, job_columns
from cronium_lint.server.model.departure import Cause, Departure
from cronium_lint.server.model.job import JobKey


class Departures(Queries):
    """When and why jobs left the registry."""

    def of_job(self, job: JobKey) -> Departure | None:
        row = self._connection.execute(select(departures).where(is_of_job(departures, job))).first()
        if row is None:
            return None
        return _from_row(row)

    def all(self) -> list[Departure]:
        return [_from_row(row) for row in self._connection.execute(select(departures))]

    def unexplained(self) -> list[Departure]:
        rows = self._connection.execute(select(departures).where(departures.c.cause.is_(None)))
        return [_from_row(row) for row in rows]

    def save(self, changed: Iterable[Departure]) -> None:
        self._upsert(departures, [_to_row(departure) for departure in changed])

    def delete(self, job: JobKey) -> None:
        self._connection.execute(departures.delete().where(is_of_job(departures, job)))

    def prune(self, before: datetime) -> None:
        self._connection.execute(departures.delete().where(departures.c.left_at < before))


def _to_row(departure: Departure) -> dict[str, Any]:
    return {
        **job_columns(departure.job),
        "left_at": departure.left_at,
        "registered_as": departure.registered_as,
        "channels": ",".join(departure.channels),
        "cause": departure.cause,
    }


def _from_row(row: Any) -> Departure:
    cause = None
    if row.cause:
        cause = Cause(row.cause)
    return Departure(
        job=JobKey(row.repository, row.workflow),
        left_at=row.left_at,
        registered_as=row.registered_as,
        channels=row.channels.split(","),
        cause=cause,
    )
