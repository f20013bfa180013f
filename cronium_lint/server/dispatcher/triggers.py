"""What `trigger` queues: the slots that were asked for, less those that have run or are on their way."""

import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import islice

from cronium_lint.base.durations import SECOND
from cronium_lint.base.errors import CroniumError
from cronium_lint.base.instants import EPOCH, readable
from cronium_lint.base.text import count, printable
from cronium_lint.schedule.periods import period_of
from cronium_lint.schedule.schedule import runs_after
from cronium_lint.schedule.zones import parse_time
from cronium_lint.server.ledger import timestamps
from cronium_lint.server.ledger.ledger import Transaction
from cronium_lint.server.model.job import Job
from cronium_lint.server.model.outcome import State
from cronium_lint.server.model.silence import DISPATCHER
from cronium_lint.server.model.slot import Kind, Slot, requested, slots_at

_MOST_BACKFILLED = 2000
_MOST_SHOWN = 10
_MILLISECOND = timedelta(milliseconds=1)
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def manual_slot(job: Job, who: str, now: datetime) -> Slot:
    """Return a slot for a run now, with the ref and inputs of the schedule that was due last."""
    entry = job.last_due(now).entry
    slot = slots_at(job, now.replace(microsecond=0), [entry])[0]
    return requested(slot, Kind.MANUAL, now, f"asked for by {who}")


def backfill_slots(job: Job, typed_first: str, typed_last: str, who: str, now: datetime) -> list[Slot]:
    """Return the slots of the job's current schedules between two typed times, both included.

    There is at least one: a range that holds none, or too many, raises CroniumError.
    """
    zone = job.entries[0].schedule.zone
    if _DATE.fullmatch(typed_last):
        typed_last += " 23:59:59"  # the whole day
    last = parse_time(typed_last, zone, now)
    first = parse_time(typed_first, zone, now)

    slots = []
    for due in _past_due_times(job, first, last, now):
        for slot in slots_at(job, due, job.entries_due_at(due)):
            slots.append(requested(slot, Kind.BACKFILL, now, f"asked for by {who}"))
    return slots


def not_yet_run(
    tx: Transaction, job: Job, wanted: Sequence[Slot], now: datetime, *, again: bool
) -> list[Slot]:
    """Return the wanted slots that may be queued. A manual run always may.

    A backfill leaves out what is on its way and, unless `again`, what was sent or may have been.
    """
    if wanted[0].kind is Kind.MANUAL:
        return list(wanted)

    # This is read before the slots. Otherwise a slot that is recorded in between would show in neither.
    planned_through = tx.timestamps.get(timestamps.PLANNED) or EPOCH

    blocking: dict[datetime, list[Slot]] = defaultdict(list)
    for recorded in _recorded_on_same_days(tx, job, wanted):
        if _blocks_backfill(recorded, again=again):
            for instant in _instants_of(recorded):
                blocking[instant].append(recorded)

    remaining = []
    for slot in wanted:
        candidates = blocking[slot.due] + blocking[_session_time(slot)]
        if any(_is_same_run(job, recorded, slot) for recorded in candidates):
            continue
        if _dispatcher_will_send(job, slot, planned_through, now):
            continue
        remaining.append(slot)
    return remaining


def queue_slots(
    tx: Transaction, job: Job, confirmed: Sequence[Slot], now: datetime, *, again: bool
) -> list[Slot]:
    """Add the slots to the ledger as asked for at `now`, and return those that were added.

    They are checked again, since the user may have taken a while to confirm them.
    """
    renewed = [requested(slot, slot.kind, now, slot.detail) for slot in confirmed]
    slots = not_yet_run(tx, job, renewed, now, again=again)
    if not again:
        slots = [slot._replace(unless_run=slot.kind is Kind.BACKFILL) for slot in slots]
    tx.slots.add(slots, now)
    return slots


def has_run_on_schedule(tx: Transaction, job: Job, backfill: Slot) -> bool:
    """Return whether a queued backfill's work turns out to have been done, as it may in a restored backup."""
    for recorded in _recorded_on_same_days(tx, job, [backfill]):
        if recorded.kind is not Kind.SCHEDULED or recorded.state not in (State.SENT, State.UNKNOWN):
            continue
        if _instants_of(recorded) & _instants_of(backfill) and _is_same_run(job, recorded, backfill):
            return True
    return False


def is_dispatcher_running(tx: Transaction, now: datetime) -> bool:
    """Return whether a dispatcher has planned lately. One that has never planned is not running."""
    planned_through = tx.timestamps.get(timestamps.PLANNED) or EPOCH
    return not DISPATCHER.is_silent(planned_through, now)


def preview_text(tx: Transaction, job: Job, slots: Sequence[Slot], left_out: int) -> str:
    """Return what the user reads before confirming: the runs to start, and any risk of repeating one."""
    lines = [f"To start: {count(len(slots), 'run')} of {job.name}"]
    for slot in slots[:_MOST_SHOWN]:
        line = f"  {_due_in_words(slot)}"
        for name, value in slot.inputs.items():
            line += f"  {name}={value}"
        lines.append(line)
    if len(slots) > _MOST_SHOWN:
        lines.append(f"  and {len(slots) - _MOST_SHOWN:,} more, up to {_due_in_words(slots[-1])}")
    if left_out:
        lines.append(f"Left out: {left_out:,} already sent (--again repeats them) or on the way.")
    if slots and slots[0].kind is Kind.BACKFILL:
        lines += _backfill_warnings(tx, job, slots)
    return "\n".join(map(printable, lines))


def _past_due_times(job: Job, first: datetime, last: datetime, now: datetime) -> list[datetime]:
    """Return the job's due times from `first` through `last`, as far as they have come."""
    zone = job.entries[0].schedule.zone
    if first > last:
        raise CroniumError("--from is later than --to", "swap them")
    if first > now:
        raise CroniumError(f"{readable(first, zone)} is in the future", "only past slots can be triggered")

    schedules = [entry.schedule for entry in job.entries]
    runs = runs_after(schedules, first - _MILLISECOND)  # so that `first` itself counts
    through = min(last, now)
    due_times = [due for due in islice(runs, _MOST_BACKFILLED + 1) if due <= through]
    if len(due_times) > _MOST_BACKFILLED:
        raise CroniumError(f"that range holds more than {_MOST_BACKFILLED:,} slots", "backfill it in parts")
    if due_times:
        return due_times

    when = "in that range"
    if first == last:
        when = f"at {readable(first, zone)}"
    before = readable(job.last_due(first).due, zone)
    after = readable(next(runs_after(schedules, first)), zone)
    raise CroniumError(f"{job.name} has no slot {when}", f"the one before is {before}, and the next {after}")


def _recorded_on_same_days(tx: Transaction, job: Job, slots: Sequence[Slot]) -> list[Slot]:
    """Return the recorded slots of the local days that `slots` span, in case a schedule has moved."""
    first = slots[0]
    last = slots[-1]
    start, _ = period_of(first.due, "day", first.entry.schedule.zone)
    _, end = period_of(last.due, "day", last.entry.schedule.zone)
    return tx.slots.of_job(job.key, start, end - SECOND)


def _blocks_backfill(recorded: Slot, *, again: bool) -> bool:
    """Return whether a recorded slot keeps a backfill of the same run from being queued."""
    if recorded.kind is Kind.MANUAL:
        return False
    if recorded.is_open:
        return True
    may_have_run = recorded.state in (State.SENT, State.UNKNOWN)
    return may_have_run and not again


def _is_same_run(job: Job, recorded: Slot, wanted: Slot) -> bool:
    """Return whether a recorded slot of the same instant or session does the wanted slot's work."""
    # A run whose ref or inputs have been edited since could have been that of any current schedule.
    was_edited = not any(entry.series == recorded.entry.series for entry in job.entries)
    if recorded.entry.series != wanted.entry.series and not was_edited:
        return False
    if recorded.due == wanted.due:
        return True
    # Two runs of one session are different slots as long as the job still has both times.
    return not job.entries_due_at(recorded.due)


def _dispatcher_will_send(job: Job, slot: Slot, planned_through: datetime, now: datetime) -> bool:
    """Return whether a dispatcher that starts now would still send the scheduled slot itself."""
    is_unrecorded = slot.due > max(planned_through, job.first_seen(slot.entry.schedule))
    if not is_unrecorded:
        return False
    expires_at = slot.due + job.delay(slot.entry) + slot.entry.options.deadline
    return now <= expires_at


def _backfill_warnings(tx: Transaction, job: Job, slots: Sequence[Slot]) -> list[str]:
    """Return the reasons why some of a backfill's work may have been done all the same."""
    warnings = []
    pruned_before = tx.timestamps.get(timestamps.PRUNED) or EPOCH
    known_from = max(pruned_before, job.repository.registered_at)
    too_old = [slot for slot in slots if slot.due < known_from]
    if too_old:
        warnings.append(f"{len(too_old):,} of these are older than the ledger's records, and may have run.")

    moved = []  # newest first
    for recorded in _recorded_on_same_days(tx, job, slots):
        ran_on_schedule = recorded.kind is Kind.SCHEDULED and recorded.state is State.SENT
        if ran_on_schedule and not job.entries_due_at(recorded.due):
            moved.append(recorded)
    if moved:
        times = count(len(moved), "time")
        warnings.append(f"An earlier schedule ran {times} on these days, last on {_due_in_words(moved[0])}.")
    return warnings


def _instants_of(slot: Slot) -> set[datetime]:
    """Return the slot's due time and its session time, which stays the same when a schedule moves."""
    return {slot.due, _session_time(slot)}


def _session_time(slot: Slot) -> datetime:
    return slot.entry.schedule.session_time(slot.due)


def _due_in_words(slot: Slot) -> str:
    return readable(slot.due, slot.entry.schedule.zone)
