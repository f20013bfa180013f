"""A cache of every job's status, so that the ledger is read rarely however many people and scrapers ask."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from threading import Lock

from cronium_lint.base.durations import MINUTE, SECOND
from cronium_lint.server.ledger.ledger import Ledger
from cronium_lint.server.model.health import Health
from cronium_lint.server.report.forecast import Forecast, Limits, forecast
from cronium_lint.server.report.status import JobStatus, Situation, read_situation, read_statuses

_LIFETIME_PER_JOB = SECOND / 500  # the longer a snapshot takes to read, the longer it is kept
_LONGEST_LIFETIME = MINUTE


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    """What the overview and /metrics show, as the ledger had it at `situation.now`."""

    situation: Situation
    statuses: Sequence[JobStatus]  # worst first
    counters: dict[str, int]
    open_slots: int
    waiting_alerts: int

    @cached_property
    def jobs_by_health(self) -> Counter[Health]:
        return Counter(status.health for status in self.statuses)


class SnapshotCache:
    """The latest snapshot and forecast. Each has its own lock, so a scrape never waits for a forecast."""

    def __init__(self, ledger: Ledger, limits: Limits) -> None:
        self._ledger = ledger
        self._limits = limits
        self._snapshot_lock = Lock()
        self._snapshot: Snapshot | None = None
        self._forecast_lock = Lock()
        self._forecast: Forecast | None = None
        self._jobs_in_forecast = 0

    def snapshot(self) -> Snapshot:
        """Return a fresh snapshot, which is read from the ledger if need be."""
        with self._snapshot_lock:
            cached = self._snapshot
            if cached:
                lifetime = min(len(cached.statuses) * _LIFETIME_PER_JOB, _LONGEST_LIFETIME)
                if self._is_fresh(cached.situation.now, lifetime):
                    return cached
            self._snapshot = self._read_snapshot()
            return self._snapshot

    def forecast(self, snapshot: Snapshot) -> Forecast:
        """Return the forecast for the snapshot's jobs. A change in their number outdates it at once."""
        with self._forecast_lock:
            cached = self._forecast
            has_same_size = self._jobs_in_forecast == len(snapshot.statuses)
            if cached and has_same_size and self._is_fresh(cached.start, _LONGEST_LIFETIME):
                return cached
            jobs = [status.job for status in snapshot.statuses]
            self._forecast = forecast(jobs, snapshot.situation.now, self._limits)
            self._jobs_in_forecast = len(jobs)
            return self._forecast

    def _is_fresh(self, since: datetime, lifetime: timedelta) -> bool:
        return since < self._ledger.clock() < since + lifetime

    def _read_snapshot(self) -> Snapshot:
        with self._ledger.read() as tx:
            situation = read_situation(tx, self._ledger.clock())
            return Snapshot(
                situation=situation,
                statuses=read_statuses(tx, tx.repositories.jobs(), situation),
                counters=tx.counters.all(),
                open_slots=len(tx.slots.open()),
                waiting_alerts=tx.outbox.size(),
            )
