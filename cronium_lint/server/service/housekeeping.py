"""Keeps the ledger from growing without end."""

import time

from cronium_lint.base.settings import Settings
from cronium_lint.server.ledger import timestamps
from cronium_lint.server.ledger.ledger import Ledger
from cronium_lint.server.model.trouble import Source

_ROWS_AT_ONCE = 200  # few, since the dispatcher may be waiting for the write lock


def prune(ledger: Ledger, settings: Settings) -> None:
    now, retention = ledger.clock(), settings.retention
    with ledger.read() as tx:
        spent = tx.slots.prunable(now - retention, now)
    for start in range(0, len(spent), _ROWS_AT_ONCE):
        with ledger.write() as tx:
            tx.slots.delete(spent[start : start + _ROWS_AT_ONCE])
            tx.timestamps.set({timestamps.PRUNED: now - retention})
        time.sleep(0.01 * (start > 0))
    with ledger.write() as tx:
        tx.pauses.prune(now - retention)
        tx.outbox.prune(now - retention)
        if not settings.check_ins:  # nothing else would end their troubles
            tx.troubles.replace(Source.CHECK_INS, [], now)
