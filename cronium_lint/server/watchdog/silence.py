"""The dispatcher and the watchdog each report the other's silence."""

from datetime import datetime, timedelta

from cronium_lint.base.durations import MINUTE
from cronium_lint.server.ledger import timestamps
from cronium_lint.server.ledger.ledger import Ledger, Transaction
from cronium_lint.server.model.silence import DISPATCHER, WATCHDOG
from cronium_lint.server.model.trouble import Trouble

_COMPONENTS = {timestamps.DISPATCHER_HEARTBEAT: DISPATCHER, timestamps.WATCHDOG_HEARTBEAT: WATCHDOG}


def silence_of(tx: Transaction, heartbeat: str, now: datetime, patience: timedelta = timedelta()) -> Trouble:
    """It has no title if all is well. A heartbeat that was never recorded is not silence."""
    component = _COMPONENTS[heartbeat]
    return component.silence(tx.timestamps.get(heartbeat), now, patience) or Trouble(component.trouble_key)


def report_silence(ledger: Ledger, heartbeat: str, *, patient: bool) -> None:
    """`patient` is for a watchdog in our own process, which gets time for its first pass after a restart."""
    with ledger.write() as tx:
        now = ledger.clock()
        tx.troubles.report(silence_of(tx, heartbeat, now, 5 * MINUTE * patient), now)
