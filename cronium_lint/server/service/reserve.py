"""The reserve: the part of each credential's hourly budget that is kept for dispatches."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from threading import Lock
from typing import NamedTuple

from cronium_lint.base.durations import HOUR, MINUTE, SECOND
from cronium_lint.base.instants import EPOCH
from cronium_lint.github.client import GitHub
from cronium_lint.schedule.schedule import Schedule
from cronium_lint.server.ledger import timestamps
from cronium_lint.server.ledger.ledger import Ledger, Transaction
from cronium_lint.server.model import costs
from cronium_lint.server.model.job import Job, JobKey, Repository
from cronium_lint.server.model.outcome import State
from cronium_lint.server.model.silence import DISPATCHER
from cronium_lint.server.model.slot import Kind, Slot

_RECOUNT_SCHEDULES_EVERY = 5 * MINUTE  # which is slow
_RECOUNT_QUEUE_EVERY = 15 * SECOND
_SPAN = HOUR + _RECOUNT_SCHEDULES_EVERY
_BACKFILLED_PER_HOUR = 30  # slots of one job, each of which waits for the run before it
# For retries, searches and triggers, and for the calls that other threads and commands make before they know.
_LEAST_MARGIN = 25
_MARGIN_SHARE = 1 / 20


class _Timing(NamedTuple):
    """When the slots of an entry are due, and for how long afterwards they can be sent."""

    schedule: Schedule
    reach: timedelta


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

        # Without a dispatcher that keeps running, as under --once, every slot will be inherited.
        heartbeat = tx.timestamps.get(timestamps.DISPATCHER_HEARTBEAT)
        extra = 0
        if heartbeat is None or DISPATCHER.is_silent(heartbeat, now):
            extra = costs.INHERITED_SLOT
        calls = {}
        for scope, served in by_scope.items():
            calls[scope] = _calls_for_slots(served, now, extra) + _calls_for_first_slots(tx, served, now)
            if heartbeat is None and not self._github.credentials.is_app:
                calls[scope] += _calls_for_starts(now)
        return _Schedules(now, calls, repositories)

    def _count_queue(self, tx: Transaction, now: datetime) -> _Queue:
        # This is read first, so that a slot which is planned meanwhile counts twice rather than not at all.
        planned_through = tx.timestamps.get(timestamps.PLANNED) or EPOCH
        term_began = tx.timestamps.get(timestamps.TERM_BEGAN) or EPOCH
        calls: Counter[str] = Counter()
        backfilled: Counter[JobKey] = Counter()
        for slot in tx.slots.open():
            repository = self._schedules.repositories.get(slot.job.repository)
            if repository is None or slot.state is not State.QUEUED or slot.send_at > now + _SPAN:
                continue
            scope = self._github.scope(repository.name)
            if slot.kind is not Kind.BACKFILL:
                calls[scope] += _calls_for_queued(tx, slot, repository, term_began)
            elif backfilled[slot.job] < _BACKFILLED_PER_HOUR:
                backfilled[slot.job] += 1
                calls[scope] += costs.BACKFILL
        return _Queue(now, planned_through, calls)


def _calls_for_queued(tx: Transaction, slot: Slot, repository: Repository, term_began: datetime) -> int:
    calls = costs.calls_to_send(slot.entry)
    if slot.entry.options.skip_on_overtime:
        calls += _extra_for_overtime_check(tx, slot.job, slot.due)
    if slot.send_at <= term_began:
        calls += costs.INHERITED_SLOT
    elif repository.github_id is None:
        calls += costs.ID_LOOKUP
    return calls


def _calls_for_slots(repositories: Iterable[Repository], now: datetime, extra_each: int) -> Counter[datetime]:
    """Count the calls that the slots of each instant need, from those that can still be sent on."""
    calls: Counter[datetime] = Counter()
    calls_by_timing: Counter[_Timing] = Counter()
    for repository in repositories:
        for job in repository.jobs:
            if job.binding_limit:
                for due, entry in job.allowed_between(now - HOUR, now + _SPAN):
                    calls[due] += costs.calls_to_send(entry) + extra_each
                continue
            for entry in job.entries:
                timing = _Timing(entry.working_schedule, entry.options.deadline + entry.options.spread)
                calls_by_timing[timing] += costs.calls_to_send(entry) + extra_each

    for timing, calls_each_time in calls_by_timing.items():
        for due in timing.schedule.between(_start_for(timing, now), now + _SPAN):
            calls[due] += calls_each_time
    return calls


def _start_for(timing: _Timing, now: datetime) -> datetime:
    """Return the time after which to count. The latest slot counts too, if it can still be sent."""
    latest = timing.schedule.last_before(now + SECOND)
    return max(latest - SECOND, now - timing.reach - SECOND)


def _calls_for_first_slots(
    tx: Transaction, repositories: Iterable[Repository], now: datetime
) -> Counter[datetime]:
    """Count the further calls that only a repository's or a job's next slot needs."""
    calls: Counter[datetime] = Counter()
    for repository in repositories:
        if repository.workflows and repository.github_id is None:
            calls[min(_next_due(job, now) for job in repository.jobs)] += costs.ID_LOOKUP
        for job in repository.jobs:
            if any(entry.options.skip_on_overtime for entry in job.entries):
                due = _next_due(job, now)
                if due <= now + _SPAN:
                    calls[due] += _extra_for_overtime_check(tx, job.key, due)
    return calls


def _calls_for_starts(now: datetime) -> Counter[datetime]:
    """Count the calls with which --once tries a token, if it runs every minute."""
    return Counter(now + minutes * MINUTE for minutes in range(_SPAN // MINUTE))


def _next_due(job: Job, now: datetime) -> datetime:
    return min(entry.schedule.next_after(now) for entry in job.entries)


def _extra_for_overtime_check(tx: Transaction, job: JobKey, due: datetime) -> int:
    if tx.slots.last_sent(job, before=due) is None:
        return costs.FIRST_OVERTIME_CHECK
    return costs.OVERTIME_CHECK_WITHOUT_ETAG
