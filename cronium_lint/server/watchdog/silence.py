"""The dispatcher and the watchdog each report the other's silence."""

from datetime import datetime, timedelta

from cronium_lint.base.durations import MINUTE
from cronium_lint.base.instants import readable
from cronium_lint.server.ledger import marks
from cronium_lint.server.ledger.ledger import Books, Ledger
from cronium_lint.server.model.alert import Trouble
from cronium_lint.server.model.health import DISPATCHER_SILENT_AFTER, WATCHDOG_SILENT_AFTER

_SILENCES = {
    marks.DISPATCHER: (DISPATCHER_SILENT_AFTER, "The dispatcher is silent", "no workflow is being started"),
    marks.WATCHDOG: (WATCHDOG_SILENT_AFTER, "The watchdog is silent", "failed runs go unnoticed"),
}


def silence_of(books: Books, heartbeat: str, now: datetime, patience: timedelta = timedelta()) -> Trouble:
    """It has no title if all is well. A heartbeat that was never recorded is not silence."""
    limit, title, consequence = _SILENCES[heartbeat]
    key = f"silent/{heartbeat.rpartition('/')[2]}"
    if (last := books.marks.get(heartbeat)) and now - last > limit:
        return Trouble(key, title, f"it was last heard from on {readable(last)}, so {consequence}", patience)
    return Trouble(key)


def report_silence(ledger: Ledger, heartbeat: str, *, patient: bool) -> None:
    """`patient` is for a watchdog in our own process, which gets time for its first pass after a restart."""
    with ledger.write() as books:
        now = ledger.clock()
        books.troubles.report(silence_of(books, heartbeat, now, 5 * MINUTE * patient), now)
