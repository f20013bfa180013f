"""The repositories, with the last good form of their schedules."""

import json
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from sqlalchemy import Select, select

from cronium_lint.model.names import matches
from cronium_lint.server.ledger.rows import Rows
from cronium_lint.server.ledger.tables import repositories
from cronium_lint.server.model.job import Job, Repository


class Repositories(Rows):
    def all(self) -> list[Repository]:
        return self._read(select(repositories).order_by(repositories.c.key))

    def with_keys(self, keys: Iterable[int]) -> dict[int, Repository]:
        wanted = set(keys)
        query = select(repositories).where(repositories.c.key.in_(wanted))
        found = (
            self.all() if len(wanted) > 900 else self._read(query)
        )  # a statement takes only so many values
        return {one.key: one for one in found if one.key in wanted}

    def jobs(self, pattern: str = "*") -> list[Job]:
        """The registered jobs that match, under their current name or the one that the registry uses."""
        owner = pattern.partition("/")[0].lower()
        certain = owner if owner.replace("-", "").isalnum() else ""  # spares reading every other owner's jobs
        found = (
            job
            for one in self.all()
            if (names := [name for name in {one.name.lower(), *one.records} if name.startswith(certain)])
            for job in one.jobs
            if pattern == "*" or any(matches(pattern, f"{name}/{job.workflow}") for name in names)
        )
        return sorted(found, key=lambda job: job.name.lower())

    def save(self, changed: Iterable[Repository]) -> None:
        rows = [
            {
                "key": one.key,
                "name": one.name,
                "github_id": one.github_id,
                "default_branch": one.default_branch,
                "registered_at": one.registered_at,
                "listings": json.dumps(one.records),
                "added_at": json.dumps({key: at.isoformat() for key, at in one.added_at.items()}),
            }
            for one in changed
        ]
        self._upsert(repositories, rows)

    def _read(self, query: Select[Any]) -> list[Repository]:
        return [
            Repository(
                row.key,
                row.name,
                row.registered_at,
                row.github_id,
                row.default_branch,
                json.loads(row.listings),
                {key: datetime.fromisoformat(at) for key, at in json.loads(row.added_at).items()},
            )
            for row in self._connection.execute(query)
        ]
