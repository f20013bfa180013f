"""The rule of `once-per`: a period gets one scheduled run."""

from datetime import datetime

from cronium_lint.base.durations import SECOND
from cronium_lint.schedule.periods import period_of
from cronium_lint.server.model.outcome import State
from cronium_lint.server.model.slot import Kind, Slot


def once_per_period(slot: Slot) -> tuple[datetime, datetime]:
    """Return the first and last second of the slot's once-per period."""
    start, end = period_of(slot.due, slot.entry.options.once_per or "", slot.entry.schedule.zone)
    return start, end - SECOND


def uses_up_period(slot: Slot) -> bool:
    """Return whether it is a scheduled slot that has started a run, or may have."""
    if slot.kind is not Kind.SCHEDULED:
        return False
    is_to_be_resent = slot.is_open and slot.unanswered > 0
    return is_to_be_resent or slot.state in (State.SENDING, State.SENT, State.UNKNOWN)
