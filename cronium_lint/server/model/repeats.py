"""Doing a recorded slot's work again after its job may have been edited. `trigger` and `why` share this."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime

from cronium_lint.base.durations import SECOND
from cronium_lint.model.entry import Entry, entry_from_json
from cronium_lint.model.options import CALENDAR_OPTIONS
from cronium_lint.schedule.periods import period_of
from cronium_lint.server.model.job import Job
from cronium_lint.server.model.series import Series
from cronium_lint.server.model.slot import Kind, Slot, slots_at, work_of


class History:
    """A job's recorded slots on some whole days, read against the annotations that it has now.

    The tries of one piece of work share an instant and a variant, whatever was edited between them.
    """

    def __init__(self, job: Job, recorded: Iterable[Slot]) -> None:
        self._job = job
        self.slots = sorted(recorded, key=lambda slot: slot.id)
        self._by_instant: dict[datetime, list[Slot]] = defaultdict(list)  # by due time and by session time
        self._by_former_schedule: dict[str, list[Slot]] = defaultdict(list)  # by series
        current = {(entry.series, entry.schedule) for entry in job.entries}
        for slot in self.slots:
            for instant in _instants_of(slot):
                self._by_instant[instant].append(slot)
            if (slot.entry.series, slot.entry.schedule) not in current:
                self._by_former_schedule[slot.entry.series].append(slot)

    def slot_to_repeat(self, recorded: Slot) -> Slot | None:
        """Return a slot with the recorded one's time and today's options, or None if it is retired.

        It is retired if the job no longer has its ref and inputs, and no entry has plainly replaced its own.
        """
        entry = self._entry_now(recorded)
        if entry is None:
            return None
        (repeat,) = slots_at(self._job, recorded.due, [entry])
        return repeat._replace(variant=recorded.variant)

    def as_next_try(self, slot: Slot) -> Slot:
        """Return a slot of today's schedules with the variant of its earlier tries, or else an unused one."""
        same_instant = self._due_at(slot.due)
        work = work_of(self._job, slot)
        for recorded in same_instant:
            repeat = self.slot_to_repeat(recorded)
            if repeat and work_of(self._job, repeat) == work:
                return slot._replace(variant=recorded.variant)
        first_unused = max((recorded.variant + 1 for recorded in same_instant), default=0)
        return slot._replace(variant=first_unused)

    def slots_doing(self, wanted: Slot) -> list[Slot]:
        """Return the recorded slots that do the wanted one's work, at its instant or for its session.

        `wanted` must have the variant of its earlier tries, as `slot_to_repeat` and `as_next_try` give it.
        """
        candidates = {}
        for instant in _instants_of(wanted):
            for recorded in self._by_instant.get(instant, ()):
                candidates[recorded.id] = recorded
        return [recorded for recorded in candidates.values() if self._does_work_of(recorded, wanted)]

    def _due_at(self, instant: datetime) -> list[Slot]:
        return [slot for slot in self._by_instant.get(instant, ()) if slot.due == instant]

    def _does_work_of(self, recorded: Slot, wanted: Slot) -> bool:
        if self._is_of_another_line(recorded, wanted):
            return False
        if recorded.kind is Kind.MANUAL:  # which stands for no scheduled slot
            return recorded.due == wanted.due and not self._job.entries_due_at(wanted.due)
        if recorded.due == wanted.due:
            return True
        # They share a session. Unless both times are still scheduled, one may have taken the other's place.
        series = Series(self._job, wanted.entry.series)
        return not (series.is_due_at(recorded.due) and series.is_due_at(wanted.due))

    def _is_of_another_line(self, recorded: Slot, wanted: Slot) -> bool:
        """Return whether the slots surely come from different annotations. Any doubt must prevent a run."""
        job = self._job
        is_same_instant = recorded.due == wanted.due
        if is_same_instant and work_of(job, recorded) == work_of(job, wanted):
            return False
        is_other_series = recorded.entry.series != wanted.entry.series
        if is_other_series and Series(job, recorded.entry.series).entries:
            return True

        # One line could have been edited into the other, unless the record shows both there at once.
        tries = [slot for slot in self._due_at(wanted.due) if slot.variant == wanted.variant]
        if not any(slot.kind is Kind.SCHEDULED for slot in tries):
            return False
        if is_same_instant:
            return recorded.variant != wanted.variant
        was_wanted_line_there = job.first_seen(wanted.entry.schedule) < recorded.due
        return is_other_series and was_wanted_line_there

    def _entry_now(self, recorded: Slot) -> Entry | None:
        """Return the entry that has the ref and inputs of the slot or its last try, or has replaced them."""
        last_tries = {recorded.variant: recorded}
        for slot in self._due_at(recorded.due):
            last_tries[slot.variant] = slot
        last_try = last_tries[recorded.variant]
        return (
            _entry_of_same_series(self._job, recorded)
            or _entry_of_same_series(self._job, last_try)
            or self._replacement_of(last_try, last_tries.values())
        )

    def _replacement_of(self, slot: Slot, same_instant: Iterable[Slot]) -> Entry | None:
        """Return what the slot's entry has become by an edit of its ref or inputs, if there is no doubt.

        It has the same schedule. Where several were edited, old and new must be each other's best match.
        """
        schedule = slot.entry.schedule
        recorded_entries = [other.entry for other in same_instant]
        before = {entry.series: entry for entry in recorded_entries if entry.schedule == schedule}
        after = {entry.series: entry for entry in self._job.entries if entry.schedule == schedule}
        gone = [entry for series, entry in before.items() if series not in after]
        added = [entry for series, entry in after.items() if series not in before]
        edited = [entry for entry in added if not self._has_moved(entry, slot)]

        replacement = _most_alike(slot.entry, edited)
        if replacement is None:
            return None
        replaced = _most_alike(replacement, gone)
        if replaced is None or replaced.series != slot.entry.series:
            return None
        return replacement

    def _has_moved(self, entry: Entry, on_day_of: Slot) -> bool:
        """Return whether the entry's series was due that day by a schedule that it no longer has."""
        first, last = days_around(on_day_of, on_day_of)
        return any(first <= slot.due <= last for slot in self._by_former_schedule.get(entry.series, ()))


def days_around(first: Slot, last: Slot) -> tuple[datetime, datetime]:
    """Return the first and last second of two slots' local days. A moved schedule's slots lie within."""
    start, _ = period_of(first.due, "day", first.entry.schedule.zone)
    _, end = period_of(last.due, "day", last.entry.schedule.zone)
    return start, end - SECOND


def _instants_of(slot: Slot) -> set[datetime]:
    """Return the slot's due time and its session time, which stays the same when a schedule moves."""
    return {slot.due, slot.entry.schedule.session_time(slot.due)}


def _entry_of_same_series(job: Job, recorded: Slot) -> Entry | None:
    """Return the entry with the slot's ref and inputs. If none is due then, it takes the slot's schedule."""
    same_series = Series(job, recorded.entry.series).entries
    schedule = recorded.entry.schedule
    for entry in same_series:
        if entry.schedule == schedule:
            return entry
    for entry in same_series:
        if entry.schedule.holds(recorded.due):
            return entry
    if same_series:
        return _with_schedule_of(recorded.entry, same_series[0])
    return None


def _with_schedule_of(other: Entry, entry: Entry) -> Entry:
    """Return the entry with the other one's schedule, zone and calendar."""
    options = {name: value for name, value in entry.options.written.items() if name not in CALENDAR_OPTIONS}
    options["timezone"] = other.schedule.zone_name
    for name in CALENDAR_OPTIONS:
        if name in other.options.written:
            options[name] = other.options.written[name]
    return entry_from_json({"schedule": other.schedule.text, "line": entry.line, "options": options})


def _most_alike(entry: Entry, candidates: Sequence[Entry]) -> Entry | None:
    """Return the candidate that shares most of the entry's ref and inputs, unless there is a tie."""
    scores = [_likeness(entry, candidate) for candidate in candidates]
    best_score = max(scores, default=None)
    best = [candidate for candidate, score in zip(candidates, scores, strict=True) if score == best_score]
    if len(best) != 1:
        return None
    return best[0]


def _likeness(entry: Entry, other: Entry) -> int:
    """Return how many inputs two entries share, and one more if they share their ref."""
    shared_inputs = entry.options.inputs.items() & other.options.inputs.items()
    return len(shared_inputs) + (entry.options.ref == other.options.ref)
