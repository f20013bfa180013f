"""When an incident opens, escalates and ends, and when people hear of it."""

from dataclasses import replace
from datetime import date, datetime
from typing import Literal

from cronium_lint.base.durations import HOUR
from cronium_lint.base.instants import EPOCH
from cronium_lint.server.model.health import Health, JobState

Event = Literal["opened", "escalated", "recovered"]

BAD_DAYS_TO_ESCALATE = 3


def advance(
    watch: JobState, health: Health, due: datetime | None, today: date, now: datetime
) -> tuple[JobState, Event | None]:
    """Takes in the health of the slot that was due at `due`. `today` is the job's local day."""
    seen = _observe(watch, health, due, today)
    untold = seen.announced is None or (
        seen.announced is Health.DISABLED and seen.problem is not Health.DISABLED
    )
    if seen.problem and untold and _an_hour_since(seen.alerted_at, now):
        return replace(seen, announced=seen.problem, alerted_at=now), "opened"
    if seen.escalated and not watch.escalated:
        return seen, "escalated"
    if seen.announced and not seen.problem and _an_hour_since(seen.recovered_at, now):
        return replace(seen, announced=None, recovered_at=now), "recovered"
    return seen, None


def _observe(watch: JobState, health: Health, due: datetime | None, today: date) -> JobState:
    # An earlier run that ends well after a later one has failed is no recovery.
    if health is Health.OK and (due or EPOCH) >= (watch.problem_due or EPOCH):
        return replace(watch, problem=None, problem_due=None, bad_days=0, last_bad_day=None, escalated=False)
    if health is Health.DISABLED:  # someone's off switch, which doesn't get worse by lasting
        return replace(watch, problem=health)
    if not health.is_problem:
        return watch
    bad_days = watch.bad_days + (today != watch.last_bad_day)
    return replace(
        watch,
        problem=health,
        problem_due=max(due or EPOCH, watch.problem_due or EPOCH),
        bad_days=bad_days,
        last_bad_day=today,
        escalated=bad_days >= BAD_DAYS_TO_ESCALATE,
    )


def _an_hour_since(then: datetime | None, now: datetime) -> bool:
    return then is None or abs(now - then) >= HOUR
