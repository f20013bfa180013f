"""The dispatcher and the watchdog each report the other's silence."""

from datetime import datetime, timedelta

from cronium_lint.base.durations import MINUTE
from cronium_lint.base.instants import readable
from cronium_lint.server.ledger import timestamps
from cronium_lint.server.ledger.ledger import Ledger, Transaction
from cronium_lint.server.model.alert import Trouble
from cronium_lint.server.model.health import DISPATCHER_SILENT_AFTER, WATCHDOG_SILENT_AFTER

_SILENCES = {
    timestamps.DISPATCHER: (
        DISPATCHER_SILENT_AFTER,
        "The dispatcher is silent",
        "no workflow is being started",
    ),
    timestamps.WATCHDOG: (WATCHDOG_SILENT_AFTER, "The watchdog is silent", "failed runs go unnoticed"),
}


def silence_of(tx: Transaction, heartbeat: str, now: datetime, patience: timedelta = timedelta()) -> Trouble:
    """It has no title if all is well. A heartbeat that was never recorded is not silence."""
    limit, title, consequence = _SILENCES[heartbeat]
    key = f"silent/{heartbeat.rpartition('/')[2]}"
    if (last := tx.timestamps.get(heartbeat)) and now - last > limit:
        return Trouble(key, title, f"it was last heard from on {readable(last)}, so {consequence}", patience)
    return Trouble(key)


def report_silence(ledger: Ledger, heartbeat: str, *, patient: bool) -> None:
    """`patient` is for a watchdog in our own process, which gets time for its first pass after a restart."""
    with ledger.write() as tx:
        now = ledger.clock()
        tx.troubles.report(silence_of(tx, heartbeat, now, 5 * MINUTE * patient), now)
