"""Every job's standing, read at most once in a while however many people and scrapers ask."""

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
from cronium_lint.server.report.reading import read_situation, read_standings
from cronium_lint.server.report.status import JobStatus, Situation, worst_first

_FRESH_PER_JOB = SECOND / 500  # the longer a reading takes, the longer it is kept
_FRESH_AT_MOST = MINUTE


@dataclass(frozen=True)
class Snapshot:
    situation: Situation
    standings: Sequence[JobStatus]  # worst first
    counters: dict[str, int]
    open_slots: int
    waiting_alerts: int

    @cached_property
    def healths(self) -> Counter[Health]:
        return Counter(one.health for one in self.standings)


class SnapshotCache:
    def __init__(self, ledger: Ledger, limits: Limits) -> None:
        self._ledger, self._limits = ledger, limits
        self._snapshot: Snapshot | None = None
        self._forecast: tuple[int, Forecast] | None = None  # with the number of jobs that it is for
        self._reading, self._forecasting = Lock(), Lock()

    def snapshot(self) -> Snapshot:
        with self._reading:
            last = self._snapshot
            lifetime = min(len(last.standings if last else ()) * _FRESH_PER_JOB, _FRESH_AT_MOST)
            if not (last and self._is_fresh(last.situation.now, lifetime)):
                last = self._snapshot = self._read()
            return last

    def forecast(self, snapshot: Snapshot) -> Forecast:
        with self._forecasting:
            last, size = self._forecast, len(snapshot.standings)
            if not (last and last[0] == size and self._is_fresh(last[1].start, _FRESH_AT_MOST)):
                jobs = (one.job for one in snapshot.standings)
                last = self._forecast = size, forecast(jobs, snapshot.situation.now, self._limits)
            return last[1]

    def _is_fresh(self, since: datetime, lifetime: timedelta) -> bool:
        return since < self._ledger.clock() < since + lifetime

    def _read(self) -> Snapshot:
        with self._ledger.read() as tx:
            situation = read_situation(tx, self._ledger.clock())
            standings = worst_first(read_standings(tx, tx.repositories.jobs(), situation))
            return Snapshot(situation, standings, tx.counters.all(), len(tx.slots.open()), tx.outbox.size())
