"""The baseline of `if-changed`: the run whose commit a slot's own is compared with."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from cronium_lint.base.instants import NEVER
from cronium_lint.server.model.health import Health, SeriesState
from cronium_lint.server.model.slot import Kind, Slot


def find_baseline(latest: Sequence[Slot], state: SeriesState) -> Slot | None:
    """Return a series' last scheduled run, if it succeeded and nothing has gone wrong since.

    `latest` are the slots that the series is judged by, back to that run. After anything else the next slot
    must run, since only a run can end an incident.
    """
    if not latest or state.problem_due or any(slot.verdict is not Health.OK for slot in latest):
        return None
    return latest[-1]


def is_conditional(slot: Slot) -> bool:
    """Return whether `if-changed` applies to the slot. One that has been tried was found to be needed."""
    return bool(slot.entry.options.skip_unchanged_for) and slot.kind is Kind.SCHEDULED and not slot.attempts


def can_stand_in(baseline: Slot, slot: Slot) -> bool:
    """Return whether the baseline's run makes the slot's needless, should they have the same commit."""
    return is_conditional(slot) and baseline.commit is not None and not _is_quiet_period_over(slot, baseline)


def _is_quiet_period_over(slot: Slot, baseline: Slot) -> bool:
    """Return whether skipping the slot would leave a longer gap between runs than `if-changed` allows."""
    longest_gap = slot.entry.options.skip_unchanged_for
    next_chance = slot.entry.working_schedule.next_after(slot.due)
    if next_chance == NEVER:
        return _on_wall_clock(baseline.due, slot.due, slot) >= longest_gap
    return _on_wall_clock(baseline.due, next_chance, slot) > longest_gap


def _on_wall_clock(earlier: datetime, later: datetime, slot: Slot) -> timedelta:
    """Return the time between two instants on the schedule's clock, on which every day has 24 hours."""
    zone = slot.entry.schedule.zone
    # Python subtracts two datetimes of one zone by their wall clocks.
    return later.astimezone(zone) - earlier.astimezone(zone)
