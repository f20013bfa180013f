"""The repositories, with the last good form of their schedules, and the policy over them."""

import json
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from sqlalchemy import func, select

from cronium_lint.model.names import matches
from cronium_lint.model.policy import NO_POLICY, Policy, policy_from_json, policy_to_json
from cronium_lint.model.workflow_error import errors_from_json, errors_to_json
from cronium_lint.server.ledger import tables
from cronium_lint.server.ledger.queries import MOST_VALUES, Queries
from cronium_lint.server.ledger.tables import repositories
from cronium_lint.server.model.job import Job, Repository


class Repositories(Queries):
    """Every repository that has ever been in the registry."""

    def all(self) -> list[Repository]:
        policy = self.policy()
        rows = self._connection.execute(select(repositories).order_by(repositories.c.key))
        return [_from_row(row, policy) for row in rows]

    def count(self) -> int:
        return self._connection.execute(select(func.count()).select_from(repositories)).scalar_one()

    def with_keys(self, keys: Iterable[int]) -> dict[int, Repository]:
        wanted = set(keys)
        query = select(repositories).order_by(repositories.c.key)
        if len(wanted) <= MOST_VALUES:
            query = query.where(repositories.c.key.in_(wanted))
        policy = self.policy()
        rows = self._connection.execute(query)
        return {row.key: _from_row(row, policy) for row in rows if row.key in wanted}

    def jobs(self, pattern: str = "*", *, with_unscheduled: bool = False) -> list[Job]:
        """Return the registered jobs that match, under their current name or one that the registry uses.

        `with_unscheduled` adds the workflows that only an error keeps out of the registry.
        """
        owner = _literal_owner(pattern)
        found = []
        for repository in self.all():
            all_names = {repository.name.lower(), *repository.records}
            names = [name for name in all_names if name.startswith(owner)]
            if not names:
                continue  # which spares parsing every other owner's records
            jobs = repository.jobs
            if with_unscheduled:
                jobs += repository.unscheduled_jobs
            for job in jobs:
                if pattern == "*" or any(matches(pattern, f"{name}/{job.workflow}") for name in names):
                    found.append(job)
        return sorted(found, key=lambda job: job.name.lower())

    def save(self, changed: Iterable[Repository]) -> None:
        self._upsert(repositories, [_to_row(repository) for repository in changed])

    def policy(self) -> Policy:
        """Return the last dispatcher's policy. It is kept here so that every command goes by the same one."""
        rules = self._connection.scalar(select(tables.policy.c.rules))
        if rules is None:
            return NO_POLICY
        return policy_from_json(rules)

    def save_policy(self, policy: Policy) -> None:
        self._connection.execute(tables.policy.delete())
        if policy.rules:
            self._connection.execute(tables.policy.insert(), {"rules": policy_to_json(policy)})


def _literal_owner(pattern: str) -> str:
    """Return the owner that a pattern names, or "" if it could match several."""
    owner = pattern.partition("/")[0].lower()
    if owner.replace("-", "").isalnum():
        return owner
    return ""


def _to_row(repository: Repository) -> dict[str, Any]:
    added_at = {key: at.isoformat() for key, at in repository.added_at.items()}
    return {
        "key": repository.key,
        "name": repository.name,
        "github_id": repository.github_id,
        "default_branch": repository.default_branch,
        "registered_at": repository.registered_at,
        "listings": json.dumps(repository.records),
        "added_at": json.dumps(added_at),
        "errors": json.dumps(errors_to_json(repository.errors)),
    }


def _from_row(row: Any, policy: Policy) -> Repository:
    return Repository(
        key=row.key,
        name=row.name,
        github_id=row.github_id,
        default_branch=row.default_branch,
        registered_at=row.registered_at,
        records=json.loads(row.listings),
        added_at={key: datetime.fromisoformat(at) for key, at in json.loads(row.added_at).items()},
        errors=errors_from_json(json.loads(row.errors)),
        policy=policy,
    )
