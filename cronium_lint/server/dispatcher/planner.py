"""Works out which slots have fallen due. The loop writes them to the ledger."""

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from heapq import heappop, heappush
from itertools import count

from cronium_lint.base.instants import NEVER
from cronium_lint.schedule.schedule import Schedule
from cronium_lint.server.dispatcher import decisions
from cronium_lint.server.dispatcher.catalog import Catalog, Changes
from cronium_lint.server.ledger.ledger import Ledger
from cronium_lint.server.model.job import Job, JobKey, Repository
from cronium_lint.server.model.once_per import apply_once_per, once_per_period
from cronium_lint.server.model.outcome import State
from cronium_lint.server.model.slot import Slot


class Planner:
    """Keeps a timer for each schedule in the catalog, and makes the slots of those that fire."""

    def __init__(
        self, ledger: Ledger, catalog: Catalog, retention: timedelta, planned_through: datetime
    ) -> None:
        self._ledger = ledger
        self._catalog = catalog
        self._retention = retention
        self.start_from(planned_through)

    @property
    def next_due(self) -> datetime:
        return self._timers.next_due

    def start_from(self, instant: datetime) -> None:
        """Set every timer to its schedule's first firing after `instant`."""
        self.planned_through = instant  # every slot that was due up to then is in the ledger
        self._timers = _Timers()
        for repository in self._catalog:
            self._timers.add(repository, after=instant)

    def take_due_jobs(self, now: datetime) -> list[Job]:
        """Return the jobs whose timers have fired, and set those timers again."""
        return [self._catalog.job(key) for key in sorted(self._timers.take_due(now))]

    def slots_due(self, jobs: Iterable[Job], now: datetime) -> Iterator[list[Slot]]:
        """Yield the slots that have fallen due since `planned_through`, for one job and instant at a time."""
        old_and_new = [(job, job) for job in jobs]  # none has been edited
        return self._plan(old_and_new, now)

    def mark_planned(self, now: datetime) -> None:
        self.planned_through = max(self.planned_through, now)

    def reset_timers(self, changes: Changes) -> None:
        """Bring the timers into step with repositories that have changed."""
        for key, before in changes.before.items():
            self._timers.remove(before)
            self._timers.add(self._catalog[key], after=self.planned_through)

    def slots_owed(self, changes: Changes, now: datetime) -> Iterator[list[Slot]]:
        """Like `slots_due`, for the jobs that were just edited, by the schedules that they had until now."""
        edits = []
        for key, before in changes.before.items():
            if key in changes.merged:
                continue
            for old_job in before.jobs:
                job = Job(self._catalog[key], old_job.workflow)
                if job.entries != old_job.entries:
                    edits.append((old_job, job))
        return self._plan(edits, now)

    def _plan(self, old_and_new: Iterable[tuple[Job, Job]], now: datetime) -> Iterator[list[Slot]]:
        after = max(self.planned_through, now - self._retention)  # anything older would be pruned at once
        with self._ledger.read() as tx:
            pauses = tx.pauses.since(after)
        for old_job, job in old_and_new:
            for slots in decisions.plan(old_job, job, after, now, pauses):
                yield [self._excuse_if_once_per(slot) for slot in slots]

    def _excuse_if_once_per(self, slot: Slot) -> Slot:
        """Skip a missed slot that once-per would have skipped, so that it isn't reported or repaired."""
        if slot.state is not State.MISSED or not slot.entry.options.once_per:
            return slot
        first, last = once_per_period(slot)
        with self._ledger.read() as tx:
            same_period = tx.slots.of_job(slot.job, first, last)
        excused = apply_once_per(slot, same_period)
        return excused._replace(is_unverified=excused.state is State.MISSED)


class _Timers:
    """A heap with one timer for each distinct schedule, however many jobs share it."""

    def __init__(self) -> None:
        self._jobs: dict[Schedule, set[JobKey]] = {}
        self._heap: list[tuple[datetime, int, Schedule]] = []
        self._tiebreak = count()  # schedules can't be ordered

    @property
    def next_due(self) -> datetime:
        if not self._heap:
            return NEVER
        due, _, _ = self._heap[0]
        return due

    def add(self, repository: Repository, after: datetime) -> None:
        for workflow, entries in repository.workflows.items():
            for entry in entries:
                jobs = self._jobs.get(entry.schedule)
                if jobs is None:
                    jobs = set()
                    self._jobs[entry.schedule] = jobs
                    self._push(entry.schedule, after)
                jobs.add(JobKey(repository.key, workflow))

    def remove(self, repository: Repository) -> None:
        """Take the repository's jobs off their timers. A timer with no job left is dropped when it fires."""
        for workflow, entries in repository.workflows.items():
            for entry in entries:
                self._jobs[entry.schedule].discard(JobKey(repository.key, workflow))

    def take_due(self, now: datetime) -> set[JobKey]:
        due: set[JobKey] = set()
        while self.next_due <= now:
            _, _, schedule = heappop(self._heap)
            if self._jobs[schedule]:
                due |= self._jobs[schedule]
                self._push(schedule, after=now)
            else:
                del self._jobs[schedule]
        return due

    def _push(self, schedule: Schedule, after: datetime) -> None:
        heappush(self._heap, (schedule.next_after(after), next(self._tiebreak), schedule))
