"""Keeps the jobs in step with the registry, and records each slot when it falls due."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime, timedelta

from cronium_lint.base.durations import DAY, SECOND, format_duration
from cronium_lint.base.instants import readable
from cronium_lint.base.text import count, listed
from cronium_lint.server.dispatcher.decisions import limited_to_one, once_per_period, plan
from cronium_lint.server.dispatcher.recorder import SlotRecorder
from cronium_lint.server.dispatcher.timetable import Timetable
from cronium_lint.server.ledger import timestamps
from cronium_lint.server.ledger.ledger import Transaction
from cronium_lint.server.model.job import Job, Repository
from cronium_lint.server.model.outcome import State
from cronium_lint.server.model.slot import Slot
from cronium_lint.server.model.update import RegistryUpdate

log = logging.getLogger(__name__)

_JITTER = SECOND  # a clock that steps back by less is simply waited for
_SLOTS_AT_ONCE = 2000


class Planner:
    def __init__(self, journal: SlotRecorder, retention: timedelta, now: datetime) -> None:
        self._journal, self._catalog, self._retention = journal, journal.catalog, retention
        with journal.read() as tx:
            planned = tx.timestamps.get(timestamps.PLANNED)
        self.planned_through = planned or now
        if planned is None:
            log.info(
                "the ledger is new, so it starts from now: nothing due before %s will run", readable(now)
            )
            with journal.write() as tx:
                tx.timestamps.set({timestamps.STARTED: now, timestamps.PLANNED: now})
        self._set_timers()

    @property
    def next_due(self) -> datetime:
        return self._timetable.next_due

    def reconcile(self, update: RegistryUpdate, now: datetime) -> None:
        self._follow_clock(now)
        changes = self._catalog.apply(update, now)
        changed: list[Repository] = []
        edits: list[tuple[Job, Job]] = []
        for key, before in changes.before.items():
            self._timetable.remove(before)
            changed.append(after := self._catalog[key])
            self._timetable.add(after, self.planned_through)
            jobs = ((known, Job(after, known.workflow)) for known in before.jobs if key not in changes.merged)
            edits += ((known, job) for known, job in jobs if known.entries != job.entries)
        if update.records:
            names = (
                listed(update.records)
                if len(update.records) <= 3
                else count(len(update.records), "entry", "entries")
            )
            log.info("the registry changed: %s", names)
        # What the old schedules still owed is settled first: afterwards nobody knows what they were.
        last = self._record(edits, now)
        with self._journal.write() as tx:
            tx.repositories.save(changed)
            for old, new in changes.merged.items():
                tx.slots.move(old, new)
                tx.pauses.move(old, new)
            self._journal.record(tx, last, now)
            for trouble in update.troubles:
                tx.troubles.report(trouble, now)

    def plan(self, now: datetime) -> bool:
        """Says whether anything fell due."""
        self._follow_clock(now)
        if due := sorted(self._timetable.take_due(now)):
            last = self._record(((job, job) for job in map(self._catalog.job, due)), now)
            with self._journal.write() as tx:
                self._journal.record(tx, last, now)
                tx.timestamps.set({timestamps.PLANNED: now})
        self.planned_through = max(self.planned_through, now)
        return bool(due)

    def _record(self, jobs: Iterable[tuple[Job, Job]], now: datetime) -> list[Slot]:
        """Writes a long backlog in parts, which is safe to repeat. The last part is left for the caller."""
        batch: list[Slot] = []
        for slots in self._planned(jobs, now):
            batch += slots
            if len(batch) >= _SLOTS_AT_ONCE:
                with self._journal.write() as tx:
                    self._journal.record(tx, batch, now)
                batch = []
        return batch

    def _planned(self, jobs: Iterable[tuple[Job, Job]], now: datetime) -> Iterator[list[Slot]]:
        after = max(self.planned_through, now - self._retention)  # anything older would be pruned at once
        with self._journal.read() as tx:
            pauses = tx.pauses.since(after)
        for known, job in jobs:
            for slots in plan(known, job, after, now, pauses):
                yield [self._unless_unwanted(slot) for slot in slots]

    def _unless_unwanted(self, slot: Slot) -> Slot:
        """A slot that once-per would have skipped was not missed, so is neither reported nor repaired."""
        if slot.state is not State.MISSED or not slot.entry.options.once_per:
            return slot
        with self._journal.read() as tx:
            return limited_to_one(slot, tx.slots.of_job(slot.job, *once_per_period(slot)))

    def _follow_clock(self, now: datetime) -> None:
        """When the clock is set back, plan again from there. What was sent is recorded, so isn't repeated."""
        if now > self.planned_through - _JITTER:
            return
        log.warning("the clock went back by %s", format_duration(self.planned_through - now))
        with self._journal.write() as tx:
            rewound = [_rewound(one, tx, now) for one in self._catalog if _last_seen(one) > now]
            tx.repositories.save(rewound)
            tx.slots.delete_unsent_future(now)
            for pause in tx.pauses.since(now):
                if pause.starts_at > now and pause.ends_at >= self.planned_through:  # it must go on holding
                    tx.pauses.save(replace(pause, starts_at=now))
            tx.timestamps.set({timestamps.PLANNED: now})
        for repository in rewound:
            self._catalog.put(repository)
        self.planned_through = now
        self._set_timers()

    def _set_timers(self) -> None:
        self._timetable = Timetable()
        for repository in self._catalog:
            self._timetable.add(repository, self.planned_through)


def _last_seen(repository: Repository) -> datetime:
    return max([repository.registered_at, *repository.added_at.values()])


def _rewound(repository: Repository, tx: Transaction, now: datetime) -> Repository:
    """A schedule seen in the future would be silent until then. But one just moved must not run twice."""
    sends = (tx.slots.last_sent(job.key, now + DAY) for job in repository.jobs)
    just_ran = {slot.job.workflow for slot in sends if slot and slot.due > now - DAY}
    added_at = {
        key: at if key.partition("/")[0] in just_ran and at < now + DAY else min(at, now)
        for key, at in repository.added_at.items()
    }
    return replace(repository, registered_at=min(repository.registered_at, now), added_at=added_at)
