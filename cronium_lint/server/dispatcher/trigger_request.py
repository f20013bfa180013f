"""Which of a job's slots a `trigger` command asks for."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice, takewhile
from typing import NamedTuple

from cronium_lint.base.durations import DAY, SECOND
from cronium_lint.base.errors import CroniumError
from cronium_lint.base.instants import EPOCH, NEVER, readable
from cronium_lint.base.text import listed
from cronium_lint.model.entry import Entry
from cronium_lint.schedule.schedule import runs_after
from cronium_lint.schedule.zones import is_bare_date, parse_time
from cronium_lint.server.ledger import timestamps
from cronium_lint.server.ledger.ledger import Transaction
from cronium_lint.server.ledger.timestamps import Gap
from cronium_lint.server.model.job import Job
from cronium_lint.server.model.repeats import History, days_around
from cronium_lint.server.model.slot import Kind, Slot, Work, slots_at, work_of
from cronium_lint.server.model.upcoming import as_it_will_be_planned

_MOST_BACKFILLED = 2000  # of one job
_MILLISECOND = timedelta(milliseconds=1)


@dataclass(frozen=True, kw_only=True)
class Request:
    """The options of `trigger`. The times are as they were typed, since each job has its own zone."""

    at: str | None = None
    first: str | None = None
    last: str | None = None
    missed: bool = False
    latest: bool = False
    again: bool = False
    line: int | None = None
    who: str
    reason: str | None = None

    @property
    def has_start(self) -> bool:
        return self.at is not None or self.first is not None

    @property
    def is_backfill(self) -> bool:
        return self.has_start or self.missed or self.latest


class NoSlot(CroniumError):
    """A job has no slot that fits the request."""


class Wanted(NamedTuple):
    """The slots that are asked for, oldest first."""

    slots: Sequence[Slot]
    retired: int = 0  # how many more are on record, with a ref or inputs that the job no longer has
    days_off: int = 0  # how many more the range has on days off


class _Range(NamedTuple):
    """A stretch of due times, with both ends included."""

    first: datetime
    last: datetime


def wanted_slots(tx: Transaction, job: Job, request: Request, now: datetime) -> Wanted:
    """Return the job's slots that are asked for. Raises NoSlot if none fits, except with --missed."""
    if not request.is_backfill:
        return Wanted([_slot_for_now(job, request.line, now)])

    asked = _range_of(job, request, now)
    if request.missed:
        lost = [*tx.slots.lost_of_job(job.key, *asked), *_lost_unrecorded(tx, job, asked, now)]
        found = _repeats_of(tx, job, lost)
    else:
        found = _slots_in(tx, job, asked, request)

    in_range = [slot for slot in found.slots if _is_of_line(job, slot, request.line)]
    slots = in_range
    if request.at is None:  # whoever names a day off means it
        slots = [slot for slot in in_range if not slot.entry.why_day_off(slot.due)]
    days_off = len(in_range) - len(slots)
    if request.latest:
        slots = _newest_of_each_schedule(slots)
    if len(slots) > _MOST_BACKFILLED:
        raise _too_many(job)
    if not in_range and not request.missed:
        raise _no_slot(job, asked, request.line, retired=found.retired)
    return Wanted(slots, found.retired, days_off)


def history_around(tx: Transaction, job: Job, slots: Sequence[Slot]) -> History:
    """Return the recorded slots of the local days that `slots` span, in case a schedule has moved."""
    if not slots:
        return History(job, ())
    first = min(slots, key=lambda slot: slot.due)
    last = max(slots, key=lambda slot: slot.due)
    return History(job, tx.slots.of_job(job.key, *days_around(first, last)))


def _entries_on_line(job: Job, line: int | None) -> list[Entry]:
    """Return the entries that --line selects, which is all of them if it wasn't given."""
    return [entry for entry in job.entries if line in (None, entry.line)]


def _is_of_line(job: Job, slot: Slot, line: int | None) -> bool:
    """Return whether the slot is that line's. Lines that start the same run at one instant share a slot."""
    if line in (None, slot.entry.line):
        return True
    entries = [entry for entry in job.entries_due_at(slot.due) if entry.line == line]
    return any(work_of(job, own) == work_of(job, slot) for own in slots_at(job, slot.due, entries))


def _slot_for_now(job: Job, line: int | None, now: datetime) -> Slot:
    """Return a slot with the ref and inputs of the schedule that was due last."""
    entries = _entries_on_line(job, line)
    if not entries:
        raise _no_such_line(job, line)
    running = [entry for entry in entries if not entry.options.paused]
    due = now.replace(microsecond=0)
    entry = max(running or entries, key=lambda entry: entry.schedule.last_before(due + SECOND))
    return slots_at(job, due, [entry])[0]


def _range_of(job: Job, request: Request, now: datetime) -> _Range:
    """Return the range as far as it has come. Without a start, it is a day long."""
    zone = job.entries[0].schedule.zone
    typed_first = request.first
    typed_last = request.last
    if request.at is not None:
        typed_first = request.at
        typed_last = request.at

    last = now
    if typed_last is not None:
        typed_last = typed_last.strip()
        if is_bare_date(typed_last):
            typed_last += " 23:59:59"  # the whole day
        last = parse_time(typed_last, zone, now)
    first = min(last, now) - DAY + SECOND
    if typed_first is not None:
        first = parse_time(typed_first, zone, now)

    if first > now:
        raise CroniumError(f"{readable(first, zone)} is in the future", "only past slots can be triggered")
    if first > last:
        raise CroniumError("--from is later than --to", "swap them")
    return _Range(first, min(last, now))


def _slots_in(tx: Transaction, job: Job, asked: _Range, request: Request) -> Wanted:
    """Return the slots of the current schedules, and for --at also those that are only on record."""
    if request.latest:
        last_runs = {entry.working_schedule.last_before(asked.last + _MILLISECOND) for entry in job.entries}
        due_times = sorted(due for due in last_runs if due >= asked.first)
    else:
        due_times = _due_times(job, asked)
    current = _current_slots(job, due_times)
    history = history_around(tx, job, current)
    current = [history.as_next_try(slot) for slot in current]

    recorded = []
    if request.at is not None:
        recorded = _recorded_at(tx, job, asked, is_due=bool(current))
    repeats = _repeats_of(tx, job, recorded)
    return Wanted(_distinct(job, [*repeats.slots, *current]), repeats.retired)


def _recorded_at(tx: Transaction, job: Job, asked: _Range, *, is_due: bool) -> list[Slot]:
    """Return the recorded slots that --at takes, since `why` shows them.

    They are any slot of an instant, and the slots of a day on which the job is no longer due.
    """
    if asked.first == asked.last:
        return tx.slots.of_job(job.key, *asked)
    if is_due:
        return []
    return [slot for slot in tx.slots.of_job(job.key, *asked) if slot.kind is not Kind.MANUAL]


def _due_times(job: Job, asked: _Range) -> list[datetime]:
    runs = runs_after([entry.schedule for entry in job.entries], asked.first - _MILLISECOND)
    in_range = takewhile(lambda due: due <= asked.last, runs)
    due_times = list(islice(in_range, _MOST_BACKFILLED + 1))
    if len(due_times) > _MOST_BACKFILLED:
        raise _too_many(job)
    return due_times


def _current_slots(job: Job, due_times: Iterable[datetime]) -> list[Slot]:
    slots = []
    for due in due_times:
        slots += slots_at(job, due, job.entries_due_at(due))
    return slots


def _lost_unrecorded(tx: Transaction, job: Job, asked: _Range, now: datetime) -> Iterator[Slot]:
    """Yield the slots that can no longer be sent, and that no dispatcher has recorded as missed yet."""
    unrecorded_after = tx.timestamps.get(timestamps.PLANNED) or now
    unwritten = tx.timestamps.unwritten_history()
    if unwritten:
        unrecorded_after = unwritten.after
    gap = Gap(max(unrecorded_after, asked.first - _MILLISECOND), asked.last)
    due_times = {firing.due for firing in job.due_between(*gap)}
    if not due_times:
        return

    due_times -= {slot.due for slot in tx.slots.of_job(job.key, *gap) if slot.kind is Kind.SCHEDULED}
    pauses = tx.pauses.since(gap.after)
    for slot in _current_slots(job, sorted(due_times)):
        if slot.is_too_late(now) and as_it_will_be_planned(job, slot, pauses).is_open:
            yield slot


def _repeats_of(tx: Transaction, job: Job, recorded: Sequence[Slot]) -> Wanted:
    history = history_around(tx, job, recorded)
    repeats = []
    retired = set()
    for slot in sorted(recorded, key=lambda slot: slot.id):
        repeat = history.slot_to_repeat(slot)
        if repeat:
            repeats.append(repeat)
        else:
            retired.add((slot.due, slot.variant))
    return Wanted(_distinct(job, repeats), len(retired))


def _distinct(job: Job, slots: Iterable[Slot]) -> list[Slot]:
    """Return the first slot of each instant and work, oldest first, with distinct variants."""
    by_instant: dict[datetime, dict[Work, Slot]] = {}
    for slot in slots:
        together = by_instant.setdefault(slot.due, {})
        variants = [other.variant for other in together.values()]
        if slot.variant in variants:
            slot = slot._replace(variant=max(variants) + 1)
        together.setdefault(work_of(job, slot), slot)

    distinct: list[Slot] = []
    for due in sorted(by_instant):
        distinct += by_instant[due].values()
    return distinct


def _newest_of_each_schedule(oldest_first: Sequence[Slot]) -> list[Slot]:
    newest_by_line = {slot.entry.line: slot for slot in oldest_first}
    return sorted(newest_by_line.values(), key=lambda slot: slot.due)


def _too_many(job: Job) -> CroniumError:
    message = f"that range holds more than {_MOST_BACKFILLED:,} slots of {job.name}"
    return CroniumError(message, "backfill it in parts")


def _no_such_line(job: Job, line: int | None) -> NoSlot:
    lines = listed(str(entry.line) for entry in job.entries)
    return NoSlot(f"{job.name} has no schedule on line {line}", f"give one of its schedules' lines: {lines}")


def _no_slot(job: Job, asked: _Range, line: int | None, *, retired: int) -> NoSlot:
    entries = _entries_on_line(job, line)
    if not entries:
        return _no_such_line(job, line)
    zone = job.entries[0].schedule.zone
    when = f"from {readable(asked.first, zone)} to {readable(asked.last, zone)}"
    if asked.first == asked.last:
        when = f"at {readable(asked.first, zone)}"
    if retired:
        message = f"the slot of {job.name} {when} had a ref or inputs that are no longer in its annotations"
        return NoSlot(message, "if that run is still needed, start it on GitHub with Run workflow")

    before = max(entry.working_schedule.last_before(asked.first) for entry in entries)
    after = min(entry.working_schedule.next_after(asked.first) for entry in entries)
    if before == EPOCH and after == NEVER:
        hint = "its schedules have no run at all"
    elif before == EPOCH:
        hint = f"its first is {readable(after, zone)}"
    elif after == NEVER:
        hint = f"its last is {readable(before, zone)}"
    else:
        hint = f"the one before is {readable(before, zone)}, and the next {readable(after, zone)}"
    return NoSlot(f"{job.name} has no slot {when}", hint)
