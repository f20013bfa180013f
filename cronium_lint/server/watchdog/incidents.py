"""When a series' incident opens, escalates and ends, and when people hear of it. These functions are pure."""

from dataclasses import replace
from datetime import date, datetime
from enum import Enum, auto

from cronium_lint.base.instants import EPOCH, iso
from cronium_lint.server.model.health import QUIET_PERIOD, Health, SeriesState
from cronium_lint.server.model.verdict import Verdict

BAD_DAYS_TO_ESCALATE = 3


class Event(Enum):
    """A change in an incident that people are told of."""

    OPENED = auto()
    ESCALATED = auto()
    RECOVERED = auto()
    EDITED_AWAY = auto()  # which ends the incident, but is no recovery
    LATE_FAILURE = auto()  # of a series that has been edited away, and so gets no incident


def advance(
    state: SeriesState, verdict: Verdict, day: date, now: datetime, alert_after: int
) -> tuple[SeriesState, Event | None]:
    """Return a series' state after a verdict, and any event to announce.

    `day` is the job's local day that a problem counts against. An incident opens once `alert_after` slots in
    a row have gone wrong.
    """
    was_escalated = state.escalated
    state = _update_incident(state, verdict, day, alert_after)

    if _has_unannounced_problem(state) and _is_quiet_period_over(state.alerted_at, now):
        return replace(state, announced=state.problem, alerted_at=now), Event.OPENED
    if state.escalated and not was_escalated:
        return state, Event.ESCALATED
    if state.announced and not state.problem and _is_quiet_period_over(state.recovered_at, now):
        return replace(state, announced=None, recovered_at=now), Event.RECOVERED
    return state, None


def _update_incident(state: SeriesState, verdict: Verdict, day: date, alert_after: int) -> SeriesState:
    due = EPOCH
    run_key = ""
    if verdict.slot:
        due = verdict.slot.due
        run_key = f"{verdict.slot.kind} {iso(due)}"  # not its id, since it may not be recorded yet
    problem_due = state.problem_due or EPOCH

    if verdict.health is Health.OK:
        if due < problem_due:
            return state  # an earlier run that succeeds after a later one has failed is no recovery
        return _without_problem(state)
    if verdict.health is Health.DISABLED:
        # Someone has switched the workflow off. That doesn't get worse by lasting, so no bad day is counted.
        return replace(state, problem=verdict.health)
    if not verdict.health.is_problem:
        return state

    state = replace(state, problem_due=max(due, problem_due))
    bad_runs = state.bad_runs | {run_key}  # every pass judges the latest slot again, and it counts once
    is_open = state.problem is not None or state.announced is not None
    if not is_open and len(bad_runs) < alert_after:
        return replace(state, bad_runs=bad_runs)
    return _with_problem(state, verdict.health, day)


def _without_problem(state: SeriesState) -> SeriesState:
    return replace(
        state,
        bad_runs=frozenset(),
        problem=None,
        problem_due=None,
        bad_days=0,
        last_bad_day=None,
        escalated=False,
    )


def _with_problem(state: SeriesState, problem: Health, day: date) -> SeriesState:
    bad_days = state.bad_days
    if day != state.last_bad_day:
        bad_days += 1
    return replace(
        state,
        bad_runs=frozenset(),
        problem=problem,
        bad_days=bad_days,
        last_bad_day=day,
        escalated=bad_days >= BAD_DAYS_TO_ESCALATE,
    )


def _has_unannounced_problem(state: SeriesState) -> bool:
    if state.problem is None:
        return False
    if state.announced is Health.DISABLED:
        return state.problem is not Health.DISABLED  # people know only that it was switched off
    return state.announced is None


def _is_quiet_period_over(began_at: datetime | None, now: datetime) -> bool:
    if began_at is None:
        return True
    return abs(now - began_at) >= QUIET_PERIOD  # the clock may have been set back
