"""Restoring a ledger's backup, on either database."""

from cronium_lint.server.ledger import tables
from cronium_lint.server.ledger.copying import copy_ledger


def restore(backup, ledger):
    """Replace all that the ledger holds with what the backup does."""
    with ledger.write() as tx:
        for table in tables.metadata.sorted_tables:
            if table not in (tables.version, tables.lease):
                tx.connection.execute(table.delete())
    copy_ledger(backup, ledger)
