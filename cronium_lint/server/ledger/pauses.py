"""The pauses. One that has ended is kept, since a slot that was due during it may be seen only later."""

import json
from dataclasses import replace
from datetime import datetime
from typing import Any

from sqlalchemy import bindparam, select

from cronium_lint.base.instants import EPOCH
from cronium_lint.server.ledger.queries import Queries
from cronium_lint.server.ledger.tables import pauses
from cronium_lint.server.model.job import JobKey
from cronium_lint.server.model.pause import Pause, Resumption

_ENDING_AFTER = select(pauses).where(pauses.c.ends_at > bindparam("instant")).order_by(pauses.c.id.desc())


class Pauses(Queries):
    """The pauses, past and present."""

    def since(self, instant: datetime = EPOCH) -> list[Pause]:
        """Return those that hadn't ended by `instant`, newest first."""
        return [_from_row(row) for row in self._connection.execute(_ENDING_AFTER, {"instant": instant})]

    def save(self, pause: Pause) -> None:
        if pause.id:
            self._connection.execute(pauses.update().where(pauses.c.id == pause.id), _to_row(pause))
        else:
            self._connection.execute(pauses.insert(), _to_row(pause))

    def move(self, old_repository: int, new_repository: int) -> None:
        """Make the pauses of a repository also cover the one that it turned out to be."""
        for pause in self.since():
            old_keys = [key for key in pause.pinned if key.repository == old_repository]
            moved = {JobKey(new_repository, key.workflow) for key in old_keys}
            if moved:
                self.save(replace(pause, pinned=pause.pinned | moved))

    def prune(self, before: datetime) -> None:
        self._connection.execute(pauses.delete().where(pauses.c.ends_at < before))


def _to_row(pause: Pause) -> dict[str, Any]:
    pinned = [[key.repository, key.workflow] for key in sorted(pause.pinned)]
    resumed = []
    for key, resumption in pause.resumed.items():
        resumed.append(
            [key.repository, key.workflow, resumption.at.isoformat(), resumption.who, resumption.reason]
        )
    ended_by = pause.ended_by or Resumption(pause.ends_at)
    return {
        "pattern": pause.pattern,
        "reason": pause.reason,
        "who": pause.who,
        "starts_at": pause.starts_at,
        "ends_at": pause.ends_at,
        "pinned": json.dumps(pinned),
        "resumed": json.dumps(resumed),
        "ended_by": ended_by.who,
        "ended_because": ended_by.reason,
        "is_planned": pause.is_planned,
    }


def _from_row(row: Any) -> Pause:
    pinned = [JobKey(repository, workflow) for repository, workflow in json.loads(row.pinned)]
    resumed = {}
    for repository, workflow, at, *who_and_reason in json.loads(row.resumed):
        resumed[JobKey(repository, workflow)] = Resumption(datetime.fromisoformat(at), *who_and_reason)
    ended_by = None
    if row.ended_by:
        ended_by = Resumption(row.ends_at, row.ended_by, row.ended_because)
    return Pause(
        pattern=row.pattern,
        reason=row.reason,
        who=row.who,
        starts_at=row.starts_at,
        ends_at=row.ends_at,
        pinned=frozenset(pinned),
        resumed=resumed,
        ended_by=ended_by,
        is_planned=row.is_planned,
        id=row.id,
    )
