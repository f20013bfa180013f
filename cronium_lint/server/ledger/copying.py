"""Copies a ledger into an empty one, on either kind of database."""

from datetime import datetime

from sqlalchemy import func, select

from cronium_lint.base.errors import CroniumError
from cronium_lint.server.ledger import tables
from cronium_lint.server.ledger.ledger import Ledger

_ROWS_AT_ONCE = 2000


def copy_ledger(source: Ledger, target: Ledger, *, slots_since: datetime | None = None) -> int:
    """Gives the number of slots. With `slots_since`, older ones are left out but for each job's last send."""
    slots = tables.slots.c
    with source.read() as old, target.write() as new:
        if new.repositories.all() or new.timestamps.under(""):
            raise CroniumError(
                f"the ledger {target.location} is already in use", "copy into an empty database"
            )
        if target.is_shared:
            new.connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '5min'")
        for table in tables.metadata.sorted_tables:
            if table in (tables.version, tables.duty):
                continue
            query = select(table)
            if table is tables.slots and slots_since:
                last_sends = select(func.max(slots.id)).where(slots.state == "sent")
                last_sends = last_sends.group_by(slots.repository, slots.workflow, slots.kind).correlate(None)
                query = query.where(
                    (slots.changed_at >= slots_since) | slots.is_open | slots.id.in_(last_sends)
                )
            for rows in old.connection.execute(query).mappings().partitions(_ROWS_AT_ONCE):
                new.connection.execute(table.insert(), [dict(row) for row in rows])
            if target.is_shared and "id" in table.c:
                sequence = func.pg_get_serial_sequence(table.name, "id")
                new.connection.execute(select(func.setval(sequence, func.max(table.c.id))))
        return new.connection.scalar(select(func.count()).select_from(tables.slots)) or 0
