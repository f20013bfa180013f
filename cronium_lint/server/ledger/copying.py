"""Copies a ledger into an empty one, on either kind of database."""

from datetime import datetime

from sqlalchemy import ColumnElement, Connection, Table, func, select

from cronium_lint.base.errors import CroniumError
from cronium_lint.server.ledger import tables
from cronium_lint.server.ledger.ledger import Ledger
from cronium_lint.server.model.outcome import State

_ROWS_AT_ONCE = 2000


def copy_ledger(source: Ledger, target: Ledger, *, slots_since: datetime | None = None) -> int:
    """Copy everything but the lease, and return the number of slots copied.

    With `slots_since`, older slots are left out, except for open ones and each job's last send.
    """
    with source.read() as old, target.write(may_be_long=True) as new:
        if new.repositories.all() or new.timestamps.with_prefix(""):
            message = f"the ledger {target.location} is already in use"
            raise CroniumError(message, "copy into an empty database")
        for table in tables.metadata.sorted_tables:
            if table in (tables.version, tables.lease):
                continue
            query = select(table)
            if table is tables.slots and slots_since:
                query = query.where(_is_still_needed(slots_since))
            for rows in old.connection.execute(query).mappings().partitions(_ROWS_AT_ONCE):
                new.connection.execute(table.insert(), [dict(row) for row in rows])
            if target.is_postgresql and "id" in table.c:
                _continue_sequence(new.connection, table)
        return new.connection.execute(select(func.count()).select_from(tables.slots)).scalar_one()


def _is_still_needed(since: datetime) -> ColumnElement[bool]:
    slot = tables.slots.c
    last_sends = (
        select(func.max(slot.id))
        .where(slot.state == State.SENT)
        .group_by(slot.repository, slot.workflow, slot.kind)
        .correlate(None)
    )
    return (slot.changed_at >= since) | slot.is_open | slot.id.in_(last_sends)


def _continue_sequence(connection: Connection, table: Table) -> None:
    """Make PostgreSQL number new rows from after the copied ones."""
    sequence = func.pg_get_serial_sequence(table.name, "id")
    connection.execute(select(func.setval(sequence, func.max(table.c.id))))
