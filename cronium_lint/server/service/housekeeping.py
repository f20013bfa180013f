"""Keeps the ledger tidy: deals with old rows, and with what earlier dispatchers have left behind."""

import logging
import time
from datetime import datetime

from cronium_lint.base.durations import DAY
from cronium_lint.base.instants import readable
from cronium_lint.base.settings import Settings
from cronium_lint.server.ledger import timestamps
from cronium_lint.server.ledger.ledger import Ledger, Transaction
from cronium_lint.server.model.silence import DISPATCHER
from cronium_lint.server.model.trouble import VERIFY_PREFIX, Source
from cronium_lint.server.service.options import DispatchOptions

log = logging.getLogger(__name__)

# The dispatcher may be waiting for the write lock, so each transaction is short and is followed by a gap.
_ROWS_AT_ONCE = 200
_GAP_SECONDS = 0.01

_WATCH_COMMAND_STOPPED_AFTER = 8 * DAY  # which a weekly one doesn't reach


def prune(ledger: Ledger, settings: Settings) -> None:
    """Delete what is older than the retention."""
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
        tx.departures.prune(cutoff)
        tx.outbox.prune(cutoff)


def end_troubles_of_idle_sources(ledger: Ledger, options: DispatchOptions) -> None:
    """End the troubles of the sources that aren't running. `options` are the leader's."""
    with ledger.write() as tx:
        now = ledger.clock()
        if not options.settings.scan:
            tx.troubles.drop(Source.SCANNER.value, now)
        if not options.settings.verifies:
            tx.troubles.drop([VERIFY_PREFIX], now)
        if not options.settings.check_ins:
            tx.troubles.drop(Source.CHECK_INS.value, now)
        if not options.settings.commit_statuses:
            tx.troubles.drop(Source.COMMIT_STATUSES.value, now)
        if options.once:
            tx.troubles.drop(Source.WATCHDOG_MONITOR.value, now)
        _end_troubles_of_stopped_watch(tx, now)


def forget_daemon(ledger: Ledger) -> None:
    """Delete a daemon's last heartbeat. --once records none, so it would count as silence for ever."""
    with ledger.write() as tx:
        last_seen = tx.timestamps.get(timestamps.DISPATCHER_HEARTBEAT)
        if last_seen is None:
            return
        tx.timestamps.delete(timestamps.DISPATCHER_HEARTBEAT)
        tx.troubles.resolve(DISPATCHER.trouble_key, ledger.clock())
    log.warning(
        "--once has taken over from a dispatcher last heard from on %s, so 'cronium watch' no longer "
        "reports it as silent; if it should be running, start it again",
        readable(last_seen),
    )


def _end_troubles_of_stopped_watch(tx: Transaction, now: datetime) -> None:
    """End the troubles of `watch` if it has stopped. It is no process of ours, so only time can tell."""
    if not tx.troubles.of(Source.WATCH_COMMAND):
        return
    last_run = tx.timestamps.get(timestamps.WATCH_COMMAND_RAN)
    if last_run is None:  # an older release reported them, so the wait starts now
        tx.timestamps.set({timestamps.WATCH_COMMAND_RAN: now})
    elif now - last_run > _WATCH_COMMAND_STOPPED_AFTER:
        tx.troubles.drop(Source.WATCH_COMMAND.value, now)
        tx.timestamps.delete(timestamps.WATCH_COMMAND_RAN)
