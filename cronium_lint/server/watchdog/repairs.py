"""Whether a slot that went wrong gets a repair. This is pure."""

from collections.abc import Sequence
from datetime import date

from cronium_lint.model.run import STARTUP_FAILURE
from cronium_lint.server.model.health import Health, SeriesState
from cronium_lint.server.model.outcome import Obstacle, State
from cronium_lint.server.model.pause import find_pause
from cronium_lint.server.model.series import Series
from cronium_lint.server.model.slot import Kind, Slot
from cronium_lint.server.model.verdict import Circumstances, Verdict

_REPAIRABLE = (Health.FAILED, Health.STALE, Health.DID_NOT_RUN)


def why_not_repair(
    verdict: Verdict,
    series: Series,
    state: SeriesState,
    same_instant: Sequence[Slot],
    circumstances: Circumstances,
    today: date,
) -> str | None:
    """Return why the verdict's slot gets no repair, as an alert words it, or None if it should get one."""
    slot = verdict.slot
    if verdict.health is Health.DISABLED:
        return "the workflow must first be enabled on GitHub"
    if slot is None or not (verdict.health in _REPAIRABLE or _could_not_be_searched_for(slot)):
        return f"a run that is {verdict.health} is not repeated"
    reason = _reason_in_slot(slot, series, same_instant)
    if reason:
        return reason
    return _reason_in_timing(slot, series, state, circumstances, today)


def _could_not_be_searched_for(slot: Slot) -> bool:
    """Return whether the dispatcher gave up on an unanswered slot without ever seeing GitHub's runs."""
    return slot.state is State.UNKNOWN and not slot.is_open and slot.obstacle is Obstacle.UNREACHABLE


def _reason_in_slot(slot: Slot, series: Series, same_instant: Sequence[Slot]) -> str | None:
    if slot.state is State.REFUSED:
        return "GitHub would refuse it again"
    if slot.conclusion == STARTUP_FAILURE:
        return "it would fail to start again"
    if slot.conclusion == "cancelled":
        return "a cancelled run is never repeated"
    if not series.job.is_idempotent(slot.entry):
        return "the job is not marked idempotent"
    if any(other.kind is Kind.REPAIR and other.variant == slot.variant for other in same_instant):
        return "its one repair is spent"
    if slot.kind is not Kind.SCHEDULED:
        return "only scheduled runs are repaired"
    return None


def _reason_in_timing(
    slot: Slot, series: Series, state: SeriesState, circumstances: Circumstances, today: date
) -> str | None:
    if slot.is_open:
        return "the dispatcher is not running"
    if state.escalated:
        return "the job is escalated"
    if state.repaired_on == today:
        return "today's repair is spent"
    pause = find_pause(circumstances.pauses, series.job, slot.due, circumstances.now)
    if pause or series.job.has_paused(slot.entry):
        return "the job has been paused since"
    days_off = slot.entry.options.days_off
    if days_off and days_off.reason_for(today):
        return "today is a day off"
    if series.next_run(slot.due) <= circumstances.now:
        return "a newer slot is due"
    return None
