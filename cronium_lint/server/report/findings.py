"""What the watchdog has found out about a slot, and has done about it."""

from collections.abc import Sequence

from cronium_lint.base.instants import readable
from cronium_lint.base.redaction import redact
from cronium_lint.base.text import count
from cronium_lint.server.model.alert import Fact
from cronium_lint.server.model.causes import problem_facts
from cronium_lint.server.model.health import QUIET_PERIOD, Health, SeriesState
from cronium_lint.server.model.outcome import State
from cronium_lint.server.model.series import Series
from cronium_lint.server.model.slot import Slot
from cronium_lint.server.model.verdict import final_verdict
from cronium_lint.server.report.slots import has_gone_wrong


def findings_on(tries: Sequence[Slot], series: Series, state: SeriesState) -> list[Fact]:
    """Return the findings on the tries of one slot, oldest first, whose series is in this state."""
    is_current = any(slot.id == state.slot_id for slot in tries)
    if is_current and state.health.is_problem:
        cause = _latest_cause(tries)
        return [*problem_facts(redact(state.detail), cause, state.action), *_incident_facts(series, state)]

    # The series has moved on, or a repair is under way or has worked.
    findings = []
    bad_runs = [slot for slot in tries if slot.state is State.SENT and has_gone_wrong(slot)]
    if bad_runs:
        findings = problem_facts(redact(final_verdict(bad_runs[-1]).detail), bad_runs[-1].cause, action="")
    if was_made_up_for(tries):
        findings.append(("Since then", f"a {tries[-1].kind} run has succeeded"))
    return findings


def was_made_up_for(tries: Sequence[Slot]) -> bool:
    """Return whether a slot's first try didn't go well, and its last one did."""
    return tries[0].verdict is not Health.OK and tries[-1].verdict is Health.OK


def _latest_cause(tries: Sequence[Slot]) -> str | None:
    for slot in reversed(tries):
        if slot.cause:
            return slot.cause
    return None


def _incident_facts(series: Series, state: SeriesState) -> list[Fact]:
    if state.escalated:
        days = count(state.bad_days, "day")
        return [
            ("Escalated", f"it has been unhealthy on {days} in a row, and gets no repair until it succeeds")
        ]
    if state.problem and not state.announced and state.alerted_at:
        until = readable(state.alerted_at + QUIET_PERIOD)
        return [("Alert", f"held back until {until}, since the job has already alerted within the hour")]
    if state.bad_runs and series.entries:
        so_far = count(len(state.bad_runs), "unhealthy run")
        return [("Alert", f"none yet, after {so_far} in a row; alert-after={series.alert_after}")]
    return []
