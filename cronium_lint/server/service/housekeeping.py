"""Keeps the ledger from growing without end."""

import time

from cronium_lint.base.settings import Settings
from cronium_lint.server.ledger import marks
from cronium_lint.server.ledger.ledger import Ledger

_ROWS_AT_ONCE = 200  # few, since the dispatcher may be waiting for the write lock


def prune(ledger: Ledger, settings: Settings) -> None:
    now, retention = ledger.clock(), settings.retention
    with ledger.read() as books:
        spent = books.slots.spent(now - retention, now)
    for start in range(0, len(spent), _ROWS_AT_ONCE):
        with ledger.write() as books:
            books.slots.delete(spent[start : start + _ROWS_AT_ONCE])
            books.marks.set({marks.PRUNED: now - retention})
        time.sleep(0.01 * (start > 0))
    with ledger.write() as books:
        books.pauses.prune(now - retention)
        books.outbox.prune(now - retention)
        if not settings.check_ins:  # nothing else would end their troubles
            books.troubles.replace("check-ins/", [], now)
