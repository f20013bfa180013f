"""The ways in which a due slot can be skipped on purpose. `SKIPS` lists them, and all are pure.

A slot meets the list as it is planned, when its prechecks are answered, as it is claimed, and if it was
missed, when it is verified. Each time, `SkipFacts` holds what has just been found out.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from cronium_lint.base.instants import readable
from cronium_lint.base.text import count
from cronium_lint.server.model.if_changed import can_stand_in
from cronium_lint.server.model.job import Job
from cronium_lint.server.model.once_per import uses_up_period
from cronium_lint.server.model.outcome import Reason
from cronium_lint.server.model.pause import Pause, find_pause, why_entry_is_paused
from cronium_lint.server.model.slot import Kind, Slot

_COMMIT_DIGITS = 7


class SkipFacts(NamedTuple):
    """What is known that could skip a slot. A fact that is left out skips nothing."""

    job: Job
    before_edit: Job | None = None  # the job as it was when the slot fell due, if it has been edited since
    pauses: Sequence[Pause] = ()
    is_over_limit: bool = False  # earlier slots have taken all the runs that the job gets in that hour
    same_period: Sequence[Slot] = ()  # the job's slots in the slot's once-per period
    unfinished_run: str | None = None  # its URL, or other words for it
    baseline: Slot | None = None  # as `find_baseline` gives it
    head: str | None = None  # the commit that the slot's ref is at


def skip_if_unwanted(slot: Slot, facts: SkipFacts) -> Slot:
    """Return the slot as skipped for the first reason that holds, or else the very same slot."""
    for reason, explain in SKIPS:
        detail = explain(slot, facts)
        if detail:
            return slot.closed(reason, detail)._replace(is_unverified=False)
    return slot


# Each of these returns the slot's detail if its reason holds.


def _paused(slot: Slot, facts: SkipFacts) -> str | None:
    if slot.entry.options.paused:
        return why_entry_is_paused(facts.job)
    if facts.before_edit and facts.before_edit.has_paused(slot.entry):
        return why_entry_is_paused(facts.before_edit)
    pause = find_pause(facts.pauses, facts.job, slot.due)
    if pause:
        return str(pause)
    return None


def _day_off(slot: Slot, facts: SkipFacts) -> str | None:
    if slot.kind is not Kind.SCHEDULED:
        return None
    day_off = slot.entry.why_day_off(slot.due)
    if day_off or facts.before_edit is None:
        return day_off
    # Taking a day off away is not retroactive.
    due_then = facts.before_edit.entries_due_at(slot.due)
    reasons = [entry.why_day_off(slot.due) for entry in due_then]
    if reasons and all(reasons):
        return reasons[0]
    return None


def _over_hourly_limit(slot: Slot, facts: SkipFacts) -> str | None:
    if not facts.is_over_limit:
        return None
    limit = facts.job.policy.max_runs_per_hour or 0
    return f"the policy allows this workflow {count(limit, 'run')} an hour, and earlier slots have taken them"


def _period_used_up(slot: Slot, facts: SkipFacts) -> str | None:
    for other in facts.same_period:
        if other.id != slot.id and uses_up_period(other):
            due = readable(other.due, slot.entry.schedule.zone)
            return f"once-per={slot.entry.options.once_per}, and the slot of {due} was already sent"
    return None


def _run_unfinished(slot: Slot, facts: SkipFacts) -> str | None:
    if facts.unfinished_run is None:
        return None
    return f"an earlier run was unfinished: {facts.unfinished_run}"


def _commit_unchanged(slot: Slot, facts: SkipFacts) -> str | None:
    baseline = facts.baseline
    if baseline is None or facts.head is None:
        return None
    if facts.head != baseline.commit or not can_stand_in(baseline, slot):
        return None
    due = readable(baseline.due, slot.entry.schedule.zone)
    return f"the commit is still {facts.head[:_COMMIT_DIGITS]}, on which the run of {due} succeeded"


SKIPS: Sequence[tuple[Reason, Callable[[Slot, SkipFacts], str | None]]] = (
    (Reason.PAUSED, _paused),
    (Reason.EXCEPTED, _day_off),
    (Reason.POLICY, _over_hourly_limit),
    (Reason.ONCE_PER, _period_used_up),
    (Reason.OVERTIME, _run_unfinished),
    (Reason.UNCHANGED, _commit_unchanged),
)
