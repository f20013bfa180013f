"""The freezes. One that has ended is kept, since a slot due during it may be seen only later."""

import json
from dataclasses import replace
from datetime import datetime

from sqlalchemy import bindparam, select

from cronium_lint.base.instants import EPOCH
from cronium_lint.server.ledger.rows import Rows
from cronium_lint.server.ledger.tables import pauses
from cronium_lint.server.model.job import JobKey
from cronium_lint.server.model.pause import Pause

_SINCE = select(pauses).where(pauses.c.ends_at > bindparam("instant")).order_by(pauses.c.id.desc())


class Pauses(Rows):
    def since(self, instant: datetime = EPOCH) -> list[Pause]:
        """Those that hadn't ended by then, newest first."""
        return [
            Pause(
                row.pattern,
                row.reason,
                row.who,
                row.starts_at,
                row.ends_at,
                frozenset(JobKey(*key) for key in json.loads(row.pinned)),
                {JobKey(*key): datetime.fromisoformat(at) for *key, at in json.loads(row.resumed)},
                row.id,
            )
            for row in self._connection.execute(_SINCE, {"instant": instant})
        ]

    def save(self, pause: Pause) -> None:
        statement = pauses.update().where(pauses.c.id == pause.id) if pause.id else pauses.insert()
        row = {name: getattr(pause, name) for name in ("pattern", "reason", "who", "starts_at", "ends_at")}
        row["pinned"] = json.dumps(sorted(pause.pinned))
        row["resumed"] = json.dumps([(*key, at.isoformat()) for key, at in pause.resumed.items()])
        self._connection.execute(statement, row)

    def move(self, old_repository: int, new_repository: int) -> None:
        for pause in self.since():
            if moved := {
                key._replace(repository=new_repository)
                for key in pause.pinned
                if key.repository == old_repository
            }:
                self.save(replace(pause, pinned=pause.pinned | moved))

    def prune(self, before: datetime) -> None:
        self._connection.execute(pauses.delete().where(pauses.c.ends_at < before))
