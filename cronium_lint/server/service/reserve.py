"""The reserve: the part of each credential's hourly budget that is kept for dispatches."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from threading import Lock

from cronium_lint.base.durations import HOUR, MINUTE, SECOND
from cronium_lint.base.instants import EPOCH
from cronium_lint.github.client import GitHub
from cronium_lint.schedule.schedule import Schedule
from cronium_lint.server.ledger import timestamps
from cronium_lint.server.ledger.ledger import Ledger, Transaction
from cronium_lint.server.model import costs
from cronium_lint.server.model.job import Repository
from cronium_lint.server.model.outcome import State

_RECOUNT_SCHEDULES_EVERY = 5 * MINUTE  # which is slow
_RECOUNT_QUEUE_EVERY = 15 * SECOND
# For retries, searches and triggers, and for the calls that other threads and commands make before they know.
_LEAST_MARGIN = 25
_MARGIN_SHARE = 1 / 20


@dataclass(frozen=True)
class _Schedules:
    """The calls that slots will need in the coming hour."""

    counted_at: datetime = EPOCH
    calls: dict[str, Counter[datetime]] = field(default_factory=dict)  # by scope, and when they are due
    repositories: dict[int, Repository] = field(default_factory=dict)  # by key


@dataclass(frozen=True)
class _Queue:
    """The calls that the slots which have been planned still need."""

    counted_at: datetime = EPOCH
    planned_through: datetime = EPOCH
    calls: Counter[str] = field(default_factory=Counter)  # by scope


class LedgerLimits:
    """The SharedLimits of all processes on one ledger."""

    def __init__(self, github: GitHub, ledger: Ledger, *, dry_run: bool) -> None:
        self._github = github
        self._ledger = ledger
        self._dry_run = dry_run
        self._schedules = _Schedules()
        self._queue = _Queue()
        self._counting = Lock()

    def reserved_calls(self, scope: str, until: datetime) -> int:
        with self._counting:
            self._recount_if_stale(self._ledger.clock())
            schedules = self._schedules
            queue = self._queue
        needed = queue.calls[scope]
        for due, calls in schedules.calls.get(scope, Counter()).items():
            if queue.planned_through < due <= until:
                needed += calls
        return needed + _LEAST_MARGIN + int(needed * _MARGIN_SHARE)

    def held_until(self, scope: str) -> datetime | None:
        with self._ledger.read() as tx:
            return tx.timestamps.get(timestamps.HOLD + scope)

    def hold(self, scope: str, until: datetime) -> None:
        if self._dry_run:
            return
        with self._ledger.write() as tx:
            tx.timestamps.set({timestamps.HOLD + scope: until})

    def _recount_if_stale(self, now: datetime) -> None:
        if abs(now - self._queue.counted_at) < _RECOUNT_QUEUE_EVERY:
            return
        with self._ledger.read() as tx:
            is_stale = abs(now - self._schedules.counted_at) >= _RECOUNT_SCHEDULES_EVERY
            if is_stale or tx.repositories.count() != len(self._schedules.repositories):
                self._schedules = self._count_schedules(tx, now)
            self._queue = self._count_queue(tx, now)

    def _count_schedules(self, tx: Transaction, now: datetime) -> _Schedules:
        repositories = {repository.key: repository for repository in tx.repositories.all()}
        by_scope = defaultdict(list)
        for repository in repositories.values():
            by_scope[self._github.scope(repository.name)].append(repository)

        # Only a dispatcher that keeps running has a heartbeat. Under --once, every slot is inherited.
        extra = 0
        if tx.timestamps.get(timestamps.DISPATCHER_HEARTBEAT) is None:
            extra = costs.INHERITED_SLOT
        span = HOUR + _RECOUNT_SCHEDULES_EVERY
        calls = {scope: _calls_due(tx, served, now, span, extra) for scope, served in by_scope.items()}
        return _Schedules(now, calls, repositories)

    def _count_queue(self, tx: Transaction, now: datetime) -> _Queue:
        # This is read first, so that a slot which is planned meanwhile counts twice rather than not at all.
        planned_through = tx.timestamps.get(timestamps.PLANNED) or EPOCH
        term_began = tx.timestamps.get(timestamps.TERM_BEGAN) or EPOCH
        calls: Counter[str] = Counter()
        for slot in tx.slots.open():
            repository = self._schedules.repositories.get(slot.job.repository)
            if repository is None or slot.state is not State.QUEUED:
                continue
            scope = self._github.scope(repository.name)
            calls[scope] += costs.calls_to_send(slot.entry)
            if slot.entry.options.skip_on_overtime and tx.slots.last_sent(slot.job, before=slot.due) is None:
                calls[scope] += costs.FIRST_OVERTIME_CHECK
            if slot.send_at <= term_began:
                calls[scope] += costs.INHERITED_SLOT
            elif repository.github_id is None:
                calls[scope] += costs.ID_LOOKUP
        return _Queue(now, planned_through, calls)


def _calls_due(
    tx: Transaction, repositories: Iterable[Repository], now: datetime, span: timedelta, extra_per_slot: int
) -> Counter[datetime]:
    """Count the calls that are needed at each instant of the coming `span`."""
    calls_by_schedule: Counter[Schedule] = Counter()
    calls: Counter[datetime] = Counter()
    for repository in repositories:
        schedules = []
        for job in repository.jobs:
            for entry in job.entries:
                calls_by_schedule[entry.schedule] += costs.calls_to_send(entry) + extra_per_slot
                schedules.append(entry.schedule)
                if entry.options.skip_on_overtime:
                    due = entry.schedule.next_after(now)
                    if due <= now + span and tx.slots.last_sent(job.key, before=due) is None:
                        calls[due] += costs.FIRST_OVERTIME_CHECK
        if schedules and repository.github_id is None:
            first_due = min(schedule.next_after(now) for schedule in schedules)
            calls[first_due] += costs.ID_LOOKUP

    for schedule, calls_each_time in calls_by_schedule.items():
        for due in schedule.between(now, now + span):
            calls[due] += calls_each_time
    return calls
