"""The rule for a deadline that is too short to be of use, or too long to mean anything."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import islice, pairwise

from cronium_lint.base.durations import DAY, MINUTE, format_duration
from cronium_lint.lint.context import RuleContext
from cronium_lint.schedule.schedule import Schedule
from cronium_lint.workflow.problem import Problem

_RUNS_SAMPLED = 100


def risky_deadline(context: RuleContext) -> Iterator[Problem]:
    for scheduled in context.workflow.schedules:
        span = scheduled.option_spans.get("deadline")
        if span is None:
            continue
        deadline = scheduled.entry.options.deadline
        if deadline < MINUTE:
            message = f"with a deadline of {format_duration(deadline)}, a restart or one retry loses the run"
            yield Problem("risky-deadline", span, message, "allow a minute or more; the default is 5m")
            continue

        gap = _gap_within(deadline, scheduled.entry.schedule, context.now)
        if gap:
            message = (
                f"the deadline of {format_duration(deadline)} is not shorter than the {format_duration(gap)} "
                "between runs, so a late run can start just before the next"
            )
            yield Problem("risky-deadline", span, message, f"keep it under {format_duration(gap)}")


def _gap_within(deadline: timedelta, schedule: Schedule, now: datetime) -> timedelta | None:
    """Return the shortest gap between runs, if it is no longer than the deadline."""
    if schedule.cron.runs_per_day == 1 and deadline < DAY / 2:
        return None  # the usual case, settled without the cost of computing runs
    runs = islice(schedule.after(now), _RUNS_SAMPLED)
    gap = min((later - earlier for earlier, later in pairwise(runs)), default=None)
    if gap is None or gap > deadline:
        return None
    return gap
