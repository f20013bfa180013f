"""The rule of `once-per`: a period gets one scheduled run."""

from collections.abc import Iterable
from datetime import datetime

from cronium_lint.base.durations import SECOND
from cronium_lint.base.instants import readable
from cronium_lint.schedule.periods import period_of
from cronium_lint.server.model.outcome import Reason, State
from cronium_lint.server.model.slot import Kind, Slot


def once_per_period(slot: Slot) -> tuple[datetime, datetime]:
    """Return the first and last second of the slot's once-per period."""
    start, end = period_of(slot.due, slot.entry.options.once_per or "", slot.entry.schedule.zone)
    return start, end - SECOND


def apply_once_per(slot: Slot, same_period: Iterable[Slot]) -> Slot:
    """Skip the slot if another scheduled slot of its period has started a run, or may have."""
    for other in same_period:
        if other.id != slot.id and uses_up_period(other):
            due = readable(other.due, slot.entry.schedule.zone)
            detail = f"once-per={slot.entry.options.once_per}, and the slot of {due} was already sent"
            return slot.closed(Reason.ONCE_PER, detail)
    return slot


def uses_up_period(slot: Slot) -> bool:
    if slot.kind is not Kind.SCHEDULED:
        return False
    is_to_be_resent = slot.is_open and slot.unanswered > 0
    return is_to_be_resent or slot.state in (State.SENDING, State.SENT, State.UNKNOWN)
