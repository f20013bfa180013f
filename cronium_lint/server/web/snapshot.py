"""A cache of every job's status, so that the ledger is read rarely however many people and scrapers ask."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from threading import Lock

from cronium_lint.base.durations import DAY, MINUTE, SECOND
from cronium_lint.server.ledger.ledger import Ledger, Transaction
from cronium_lint.server.model.counters import Punctuality
from cronium_lint.server.model.departure import Departure
from cronium_lint.server.model.health import Health
from cronium_lint.server.model.job import Job
from cronium_lint.server.report.forecast import Forecast, Limits, forecast
from cronium_lint.server.report.status import JobStatus, Situation, read_situation, read_statuses

_LIFETIME_PER_JOB = SECOND / 500  # the longer a snapshot takes to read, the longer it is kept
_LONGEST_LIFETIME = MINUTE
_TRENDS_LIFETIME_FACTOR = 100  # they are kept for so many times as long as they took to read


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    """What the overview and /metrics show, as the ledger had it at `situation.now`."""

    situation: Situation
    statuses: Sequence[JobStatus]  # worst first
    departed: Sequence[tuple[Job, Departure]]  # the jobs that have left the registry
    counters: dict[str, int]
    open_slots: int
    waiting_alerts: int

    @cached_property
    def jobs_by_health(self) -> Counter[Health]:
        return Counter(status.health for status in self.statuses)


@dataclass(frozen=True, kw_only=True)
class Trends:
    """What the overview's charts show. It takes longer to work out than a snapshot, and is kept longer."""

    at: datetime
    jobs: int
    last_day: Punctuality
    last_week: Punctuality
    coming_day: Forecast


class SnapshotCache:
    """The latest snapshot and trends. Each has its own lock, so a scrape never waits for the trends."""

    def __init__(self, ledger: Ledger, limits: Limits) -> None:
        self._ledger = ledger
        self._limits = limits
        self._snapshot_lock = Lock()
        self._snapshot: Snapshot | None = None
        self._trends_lock = Lock()
        self._trends: Trends | None = None
        self._trends_lifetime = timedelta()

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

    def trends(self, snapshot: Snapshot) -> Trends:
        """Return the trends for the snapshot's jobs. A change in their number outdates them at once."""
        jobs = len(snapshot.statuses)
        with self._trends_lock:
            cached = self._trends
            if cached and cached.jobs == jobs and self._is_fresh(cached.at, self._trends_lifetime):
                return cached
            began = time.monotonic()
            self._trends = self._read_trends(snapshot)
            self._trends_lifetime = (time.monotonic() - began) * _TRENDS_LIFETIME_FACTOR * SECOND
            return self._trends

    def _is_fresh(self, since: datetime, lifetime: timedelta) -> bool:
        return since < self._ledger.clock() < since + lifetime

    def _read_snapshot(self) -> Snapshot:
        with self._ledger.read() as tx:
            situation = read_situation(tx, self._ledger.clock())
            return Snapshot(
                situation=situation,
                statuses=read_statuses(tx, tx.repositories.jobs(with_unscheduled=True), situation),
                departed=_read_departed(tx),
                counters=tx.counters.all(),
                open_slots=len(tx.slots.open()),
                waiting_alerts=tx.outbox.size(),
            )

    def _read_trends(self, snapshot: Snapshot) -> Trends:
        now = snapshot.situation.now
        jobs = [status.job for status in snapshot.statuses]
        with self._ledger.read() as tx:
            last_day = tx.punctuality.between(now - DAY, now)
            last_week = tx.punctuality.between(now - 7 * DAY, now)
        coming_day = forecast(jobs, snapshot.situation.pauses, now, self._limits)
        return Trends(at=now, jobs=len(jobs), last_day=last_day, last_week=last_week, coming_day=coming_day)


def _read_departed(tx: Transaction) -> list[tuple[Job, Departure]]:
    departures = tx.departures.all()
    repositories = tx.repositories.with_keys(departure.job.repository for departure in departures)
    departed = []
    for departure in sorted(departures, key=lambda departure: departure.left_at, reverse=True):
        job = Job(repositories[departure.job.repository], departure.job.workflow)
        if not job.entries and not job.error:
            departed.append((job, departure))
    return departed
