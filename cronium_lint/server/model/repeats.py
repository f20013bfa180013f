"""Doing a recorded slot's work again after its job may have been edited. `trigger` and `why` share this."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from cronium_lint.base.durations import SECOND
from cronium_lint.model.entry import Entry, entry_from_json
from cronium_lint.schedule.periods import period_of
from cronium_lint.schedule.schedule import Schedule
from cronium_lint.server.model.job import Job
from cronium_lint.server.model.slot import Kind, Slot, slots_at


def slot_to_repeat(job: Job, recorded: Slot, same_instant: Iterable[Slot]) -> Slot | None:
    """Return a slot with the recorded one's time and today's options, or None if it is retired.

    A slot is retired if the job no longer has its ref and inputs, and no entry has plainly replaced its own.
    """
    entry = _entry_of_same_series(job, recorded) or _replacement_of(job, recorded, same_instant)
    if entry is None:
        return None
    return slots_at(job, recorded.due, [entry])[0]._replace(variant=recorded.variant)


def does_work_of(job: Job, recorded: Slot, wanted: Slot) -> bool:
    """Return whether a recorded slot does the wanted one's work, at the same instant or for its session."""
    # A run whose ref or inputs have been edited since could have been that of any current schedule.
    was_edited = not any(entry.series == recorded.entry.series for entry in job.entries)
    if recorded.entry.series != wanted.entry.series and not was_edited:
        return False
    if recorded.kind is Kind.MANUAL:  # which stands for no scheduled slot
        return recorded.due == wanted.due and not job.entries_due_at(wanted.due)
    if recorded.due == wanted.due:
        return True
    if not instants_of(recorded) & instants_of(wanted):
        return False
    # Two runs of one session are different slots, unless the time of one has taken the other's place.
    if not job.entries_due_at(recorded.due):
        return True
    return not job.entries_due_at(wanted.due) and job.first_seen(recorded.entry.schedule) > wanted.due


def instants_of(slot: Slot) -> set[datetime]:
    """Return the slot's due time and its session time, which stays the same when a schedule moves."""
    return {slot.due, slot.entry.schedule.session_time(slot.due)}


def days_around(first: Slot, last: Slot) -> tuple[datetime, datetime]:
    """Return the first and last second of two slots' local days. A moved schedule's slots lie within."""
    start, _ = period_of(first.due, "day", first.entry.schedule.zone)
    _, end = period_of(last.due, "day", last.entry.schedule.zone)
    return start, end - SECOND


def _entry_of_same_series(job: Job, recorded: Slot) -> Entry | None:
    """Return the entry with the slot's ref and inputs. If none is due then, it takes the slot's schedule."""
    same_series = [entry for entry in job.entries if entry.series == recorded.entry.series]
    schedule = recorded.entry.schedule
    for entry in same_series:
        if entry.schedule == schedule:
            return entry
    for entry in same_series:
        if entry.schedule.holds(recorded.due):
            return entry
    if same_series:
        return _with_schedule(same_series[0], schedule)
    return None


def _with_schedule(entry: Entry, schedule: Schedule) -> Entry:
    options = {**entry.options.written, "timezone": schedule.zone_name}
    return entry_from_json({"schedule": schedule.text, "line": entry.line, "options": options})


def _replacement_of(job: Job, recorded: Slot, same_instant: Iterable[Slot]) -> Entry | None:
    """Return what the slot's entry has become by an edit of its ref or inputs, if there is no doubt.

    It has the same schedule. Where several were edited, the old and the new must be each other's best match.
    """
    schedule = recorded.entry.schedule
    before = {}
    for slot in same_instant:
        is_later_try = slot.kind is not recorded.kind and slot.id > recorded.id
        if slot.entry.schedule == schedule and not is_later_try:
            before[slot.entry.series] = slot.entry
    after = {entry.series: entry for entry in job.entries if entry.schedule == schedule}
    gone = [entry for series, entry in before.items() if series not in after]
    new = [entry for series, entry in after.items() if series not in before]

    replacement = _most_alike(recorded.entry, new)
    if replacement is None:
        return None
    replaced = _most_alike(replacement, gone)
    if replaced is None or replaced.series != recorded.entry.series:
        return None
    return replacement


def _most_alike(entry: Entry, candidates: Sequence[Entry]) -> Entry | None:
    """Return the candidate that shares most of the entry's ref and inputs, unless there is a tie."""
    scores = [len(_ref_and_inputs(entry) & _ref_and_inputs(candidate)) for candidate in candidates]
    best_score = max(scores, default=None)
    best = [candidate for candidate, score in zip(candidates, scores, strict=True) if score == best_score]
    if len(best) != 1:
        return None
    return best[0]


def _ref_and_inputs(entry: Entry) -> set[object]:
    return {entry.options.ref, *entry.options.inputs.items()}
