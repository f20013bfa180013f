"""When a heartbeat is so old that its part of cronium counts as silent."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from cronium_lint.base.durations import MINUTE
from cronium_lint.base.instants import readable
from cronium_lint.server.model.trouble import Trouble


@dataclass(frozen=True)
class Component:
    """A part of cronium that records a heartbeat in the ledger."""

    name: str
    silent_after: timedelta
    consequence: str

    @property
    def trouble_key(self) -> str:
        return f"silent/{self.name}"

    @property
    def trouble_title(self) -> str:
        return f"The {self.name} is silent"

    def is_silent(self, last_seen: datetime | None, now: datetime) -> bool:
        """Return whether its heartbeat is too old. One that was never recorded doesn't count."""
        return last_seen is not None and now - last_seen > self.silent_after

    def silence(
        self, last_seen: datetime | None, now: datetime, alert_after: timedelta = timedelta()
    ) -> Trouble | None:
        """Return the trouble to report if it is silent."""
        if last_seen is None or not self.is_silent(last_seen, now):
            return None
        detail = f"it was last heard from on {readable(last_seen)}, so {self.consequence}"
        if alert_after:  # which counts from when the silence is noticed
            return Trouble(self.trouble_key, self.trouble_title, detail, alert_after)
        return Trouble(self.trouble_key, self.trouble_title, detail, began_at=last_seen)


DISPATCHER = Component("dispatcher", silent_after=2 * MINUTE, consequence="no workflow is being started")
WATCHDOG = Component("watchdog", silent_after=30 * MINUTE, consequence="failed runs go unnoticed")
