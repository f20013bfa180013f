"""Clears from the ledger what is no longer needed: old rows, and troubles that nobody would ever end."""

import time
from datetime import datetime

from cronium_lint.base.durations import DAY
from cronium_lint.base.settings import Settings
from cronium_lint.server.ledger import timestamps
from cronium_lint.server.ledger.ledger import Ledger, Transaction
from cronium_lint.server.model.trouble import Source
from cronium_lint.server.service.options import DispatchOptions

# The dispatcher may be waiting for the write lock, so each transaction is short and is followed by a gap.
_ROWS_AT_ONCE = 200
_GAP_SECONDS = 0.01

_WATCH_COMMAND_STOPPED_AFTER = DAY


def end_troubles_of_idle_sources(tx: Transaction, options: DispatchOptions, now: datetime) -> None:
    """End the troubles of the sources that don't run with these options. Each new leader does this."""
    if not options.scan:
        tx.troubles.replace(Source.SCANNER, [], now)
    if not options.settings.check_ins:
        tx.troubles.replace(Source.CHECK_INS, [], now)
    if options.once:
        tx.troubles.replace(Source.WATCHDOG_MONITOR, [], now)
        # --once records no heartbeat, so a daemon's last one would count as silence for ever.
        tx.timestamps.delete(timestamps.DISPATCHER_HEARTBEAT)


def prune(ledger: Ledger, settings: Settings) -> None:
    """Delete what is older than the retention, and end the troubles of a `watch` that is no longer run."""
    now = ledger.clock()
    cutoff = now - settings.retention
    with ledger.read() as tx:
        slot_ids = tx.slots.prunable(cutoff, now)
    for start in range(0, len(slot_ids), _ROWS_AT_ONCE):
        with ledger.write() as tx:
            tx.slots.delete(slot_ids[start : start + _ROWS_AT_ONCE])
            tx.timestamps.set({timestamps.PRUNED: cutoff})
        time.sleep(_GAP_SECONDS)
    with ledger.write() as tx:
        tx.pauses.prune(cutoff)
        tx.outbox.prune(cutoff)
        _end_troubles_of_stopped_watch(tx, now)


def _end_troubles_of_stopped_watch(tx: Transaction, now: datetime) -> None:
    """`watch` is no process of ours, so only time can tell that it has stopped."""
    if not tx.troubles.of(Source.WATCH_COMMAND):
        return
    last_run = tx.timestamps.get(timestamps.WATCH_COMMAND_RAN)
    if last_run is None:  # an older release reported them, so the day starts now
        tx.timestamps.set({timestamps.WATCH_COMMAND_RAN: now})
    elif now - last_run > _WATCH_COMMAND_STOPPED_AFTER:
        tx.troubles.replace(Source.WATCH_COMMAND, [], now)
