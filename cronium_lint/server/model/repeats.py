"""How `trigger` does a recorded slot's work again, which is also what `why` advises."""

from collections.abc import Iterable

from cronium_lint.model.entry import Entry, entry_from_json
from cronium_lint.schedule.schedule import Schedule
from cronium_lint.server.model.job import Job
from cronium_lint.server.model.slot import Slot, slots_at


def slot_to_repeat(job: Job, recorded: Slot, same_instant: Iterable[Slot]) -> Slot | None:
    """Return a slot with the recorded one's time and today's options, or None if its work is gone."""
    due = recorded.due
    series = recorded.entry.series
    same_series = [entry for entry in job.entries if entry.series == series]
    if same_series:
        entry = _closest(same_series, recorded)
        return slots_at(job, due, [entry])[0]._replace(variant=recorded.variant)

    # Its ref or inputs were edited. An entry that is due then, and that is new there, has taken its place.
    recorded_series = {other.entry.series for other in same_instant}
    for entry in job.entries_due_at(due):
        if entry.series not in recorded_series:
            return slots_at(job, due, [entry])[0]._replace(variant=recorded.variant)
    return None


def _closest(same_series: list[Entry], recorded: Slot) -> Entry:
    """Return the entry that stands for a slot now. If none is due then, it takes the slot's own schedule."""
    schedule = recorded.entry.schedule
    for entry in same_series:
        if entry.schedule == schedule:
            return entry
    for entry in same_series:
        if entry.schedule.holds(recorded.due):
            return entry
    return _with_schedule(same_series[0], schedule)


def _with_schedule(entry: Entry, schedule: Schedule) -> Entry:
    options = {**entry.options.written, "timezone": schedule.zone_name}
    return entry_from_json({"schedule": schedule.text, "line": entry.line, "options": options})
