"""Repairs the ledger after the clock has been set back.

If the clock jumps ahead and is then corrected, the runs that were marked as missed are sent at their proper
times. Runs that were sent stay on record, and so are not repeated.
"""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime

from cronium_lint.base.durations import DAY
from cronium_lint.server.ledger import timestamps
from cronium_lint.server.ledger.ledger import Transaction
from cronium_lint.server.model.job import Repository


def rewind_ledger(
    tx: Transaction, repositories: Iterable[Repository], planned_through: datetime, now: datetime
) -> list[Repository]:
    """Undo what was dated between `now` and `planned_through`. Return the repositories that changed."""
    rewound = []
    for repository in repositories:
        last_change = max([repository.registered_at, *repository.added_at.values()])
        if last_change > now:
            rewound.append(_rewind_repository(tx, repository, now))
    tx.repositories.save(rewound)

    tx.slots.delete_unsent_future(now)

    for pause in tx.pauses.since(now):
        was_in_force = pause.ends_at >= planned_through and not pause.is_planned
        if was_in_force and pause.starts_at > now:
            tx.pauses.save(replace(pause, starts_at=now))

    for scope, until in tx.timestamps.with_prefix(timestamps.HOLD).items():
        time_left = until - planned_through
        tx.timestamps.set({timestamps.HOLD + scope: now + time_left})

    tx.timestamps.set({timestamps.PLANNED: now})
    return rewound


def _rewind_repository(tx: Transaction, repository: Repository, now: datetime) -> Repository:
    """Return the repository with its schedules first seen no later than now.

    A schedule that was first seen in the future wouldn't fire until then. But one that has just been moved
    keeps its date if its job ran within the day, since that job could otherwise run twice.
    """
    recently_run = set()
    for job in repository.jobs:
        last_sent = tx.slots.last_sent(job.key, before=now + DAY)
        if last_sent and last_sent.due > now - DAY:
            recently_run.add(job.workflow)

    added_at = {}
    for key, first_seen in repository.added_at.items():
        workflow = key.partition("/")[0]
        if workflow in recently_run and first_seen < now + DAY:
            added_at[key] = first_seen
        else:
            added_at[key] = min(first_seen, now)
    return replace(repository, registered_at=min(repository.registered_at, now), added_at=added_at)
