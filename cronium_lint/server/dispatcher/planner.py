"""Works out which slots have fallen due. The loop writes them to the ledger."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from heapq import heappop, heappush
from itertools import count
from typing import NamedTuple

from cronium_lint.base.durations import DAY, MINUTE, SECOND
from cronium_lint.base.instants import NEVER
from cronium_lint.model.hourly_limit import start_of_hour
from cronium_lint.model.policy import Policy
from cronium_lint.schedule.schedule import Schedule
from cronium_lint.server.dispatcher import decisions
from cronium_lint.server.dispatcher.catalog import Catalog, Changes
from cronium_lint.server.ledger.ledger import Ledger
from cronium_lint.server.ledger.timestamps import Gap
from cronium_lint.server.model.job import Job, JobKey, Repository
from cronium_lint.server.model.matching import LOOK_BACK
from cronium_lint.server.model.once_per import once_per_period
from cronium_lint.server.model.outcome import State
from cronium_lint.server.model.pause import Pause
from cronium_lint.server.model.skips import SkipFacts, skip_if_unwanted
from cronium_lint.server.model.slot import Slot

_SHORTEST_GAP = 10 * MINUTE  # after a shorter downtime, the missed slots are written at once
_LONGEST_PART = 2 * DAY  # of one job's history that is made in one go


class _History(NamedTuple):
    """A job as it was during a gap, in which its slots were missed and have yet to be recorded."""

    job: Job
    gap: Gap


class FormerPolicy(NamedTuple):
    """The policy that this dispatcher's has replaced. It still bears on what was due before."""

    policy: Policy
    replaced_at: datetime


class Planner:
    """Keeps a timer for each schedule in the catalog, and makes the slots of those that fire.

    After downtime, it first makes only the slots that can still be sent. The missed ones are history, of
    which there can be millions, and it makes those when it is asked to.
    """

    def __init__(
        self,
        ledger: Ledger,
        catalog: Catalog,
        retention: timedelta,
        planned_through: datetime,
        unwritten_gap: Gap | None,
        former_policy: FormerPolicy | None,
    ) -> None:
        self._former_policy = former_policy
        self._ledger = ledger
        self._catalog = catalog
        self._retention = retention
        self._history: dict[JobKey, _History] = {}
        self.unwritten_gap = unwritten_gap  # the gap that `_history` lies in
        if unwritten_gap:  # an earlier term didn't finish. Making a slot again does no harm.
            for repository in catalog:
                for job in repository.jobs:
                    self._history[job.key] = _History(job, unwritten_gap)
        self.start_from(planned_through)

    @property
    def next_due(self) -> datetime:
        return self._timers.next_due

    def count_next_due(self) -> int:
        """Return about how many slots `next_due` will bring."""
        return self._timers.count_next_due()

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
        after = self._start_of_planning(now)
        pauses = self._pauses_since(after)
        for job in jobs:
            start = self._put_off_history(job, after, now)
            yield from self._plan(job, job, Gap(start, now), pauses, now)

    def take_history(self, now: datetime, most_slots: int) -> list[Slot]:
        """Return some of the missed slots. Once there are no more, `unwritten_gap` is None."""
        slots: list[Slot] = []
        pauses = self._pauses_since(now - self._retention)
        while self._history and len(slots) < most_slots:
            for together in self._plan_history(self._take_part(now), pauses, now):
                slots += together
        if not self._history:
            self.unwritten_gap = None
        return slots

    def mark_planned(self, now: datetime) -> None:
        self.planned_through = max(self.planned_through, now)

    def reset_timers(self, changes: Changes) -> None:
        """Bring the timers into step with repositories that have changed."""
        for key, before in changes.before.items():
            self._timers.remove(before)
            self._timers.add(self._catalog[key], after=self.planned_through)

    def slots_owed(self, changes: Changes, now: datetime) -> Iterator[list[Slot]]:
        """Like `slots_due`, for the jobs that were just edited, by the schedules that they had until now."""
        after = self._start_of_planning(now)
        pauses = self._pauses_since(now - self._retention)
        for key, before in changes.before.items():
            for old_job in before.jobs:
                job = Job(self._catalog[key], old_job.workflow)
                if job.entries == old_job.entries:
                    continue
                history = self._history.pop(old_job.key, None)
                if key in changes.merged:
                    continue
                if history:
                    yield from self._plan_history(history, pauses, now)
                yield from self._plan(old_job, job, Gap(after, now), pauses, now)

    def _start_of_planning(self, now: datetime) -> datetime:
        return max(self.planned_through, now - self._retention)  # anything older would be pruned at once

    def _pauses_since(self, instant: datetime) -> list[Pause]:
        with self._ledger.read() as tx:
            return tx.pauses.since(instant)

    def _put_off_history(self, job: Job, after: datetime, now: datetime) -> datetime:
        """Leave the slots that are too late to send for `take_history`. Return where the others begin."""
        if now - after < _SHORTEST_GAP or job.key in self._history:
            return after
        if any(entry.depends_on_history for entry in job.entries):
            return after
        longest_reach = max(entry.options.deadline + entry.options.spread for entry in job.entries)
        # Slots that are only just too late are made now, so that no later slot takes their runs for its own.
        too_late_through = now - 2 * longest_reach - LOOK_BACK
        if job.binding_limit or self._former_policy:
            too_late_through = _end_of_hour_before(too_late_through)
        if too_late_through <= after:
            return after
        self._history[job.key] = _History(job, Gap(after, too_late_through))
        if self.unwritten_gap:
            after = min(after, self.unwritten_gap.after)
        self.unwritten_gap = Gap(after, now)
        return too_late_through

    def _take_part(self, now: datetime) -> _History:
        """Remove and return the oldest days of some job's history."""
        key, (job, gap) = self._history.popitem()
        start = max(gap.after, now - self._retention)
        end = _end_of_hour_before(start + _LONGEST_PART)
        if end >= gap.through:
            return _History(job, gap)
        self._history[key] = _History(job, Gap(end, gap.through))
        return _History(job, Gap(gap.after, end))

    def _plan_history(
        self, history: _History, pauses: Sequence[Pause], now: datetime
    ) -> Iterator[list[Slot]]:
        after = max(history.gap.after, now - self._retention)
        through = min(history.gap.through, self.planned_through)  # the clock may have been set back since
        return self._plan(history.job, history.job, Gap(after, through), pauses, now)

    def _plan(
        self, old_job: Job, job: Job, gap: Gap, pauses: Sequence[Pause], now: datetime
    ) -> Iterator[list[Slot]]:
        former = self._former_policy
        if former and gap.after < former.replaced_at:  # like an edit, a new policy is never retroactive
            old_job = old_job.under(former.policy)
        instants = decisions.plan(old_job, job, gap.after, gap.through, now, pauses)
        limited = old_job if old_job.binding_limit else job
        if limited.binding_limit:
            instants = self._within_limit(limited, limited.binding_limit, instants)
        for slots in instants:
            yield [self._excuse_if_once_per(job, slot) for slot in slots]

    def _within_limit(self, job: Job, limit: int, instants: Iterable[list[Slot]]) -> Iterator[list[Slot]]:
        """Skip the slots beyond the policy's limit. Missed ones count, so that no more are reported."""
        hour = None
        runs_in_hour = 0
        for slots in instants:
            due = slots[0].due
            if start_of_hour(due) != hour:
                hour = start_of_hour(due)
                with self._ledger.read() as tx:
                    runs_in_hour = tx.slots.count_unskipped(job.key, hour, before=due)
            decided = []
            for slot in slots:
                if slot.state is not State.SKIPPED:
                    slot = skip_if_unwanted(slot, SkipFacts(job, is_over_limit=runs_in_hour >= limit))
                    runs_in_hour += 1
                decided.append(slot)
            yield decided

    def _excuse_if_once_per(self, job: Job, slot: Slot) -> Slot:
        """Skip a missed slot that once-per would have skipped, so that it isn't reported or repaired."""
        if slot.state is not State.MISSED or not slot.entry.options.once_per:
            return slot
        first, last = once_per_period(slot)
        with self._ledger.read() as tx:
            same_period = tx.slots.of_job(slot.job, first, last)
        return skip_if_unwanted(slot, SkipFacts(job, same_period=same_period))


def _end_of_hour_before(instant: datetime) -> datetime:
    """Return where to cut a job's history, since an hourly limit needs each hour's slots made in order."""
    return start_of_hour(instant) - SECOND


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

    def count_next_due(self) -> int:
        next_due = self.next_due
        return sum(len(self._jobs[schedule]) for due, _, schedule in self._heap if due == next_due)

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
