"""The rule for a schedule whose every run another one already makes, with the same ref and inputs."""

from collections.abc import Iterator, Sequence
from datetime import date, datetime
from itertools import islice

from cronium_lint.base.durations import DAY, SECOND
from cronium_lint.base.instants import NEVER
from cronium_lint.lint.context import RuleContext
from cronium_lint.model.entry import Entry
from cronium_lint.schedule.schedule import Schedule
from cronium_lint.workflow.problem import Problem
from cronium_lint.workflow.schedules import Scheduled

# Days from now: enough of them to meet every weekday, month and UTC offset.
_SAMPLED_DAYS = (*range(31), *range(31, 400, 5))
_RUNS_PER_SAMPLE = 8


def duplicate_schedule(context: RuleContext) -> Iterator[Problem]:
    # Going backwards, and dropping what is reported, blames only the later of two equal schedules.
    remaining = list(context.workflow.schedules)
    for scheduled in reversed(context.workflow.schedules):
        covering = _find_covering(scheduled, remaining, context.now)
        if covering is None:
            continue
        remaining.remove(scheduled)
        message = f"line {covering.line} already has every run of this schedule, with the same ref and inputs"
        help = "remove it, or give it another time, ref or input"
        yield Problem("duplicate-schedule", scheduled.span, message, help)


def _find_covering(scheduled: Scheduled, candidates: Sequence[Scheduled], now: datetime) -> Entry | None:
    for candidate in candidates:
        if candidate is not scheduled and _covers(candidate.entry, scheduled.entry, now):
            return candidate.entry
    return None


def _covers(wide: Entry, narrow: Entry, now: datetime) -> bool:
    """Tell whether `wide` makes every run of `narrow`. The cheap tests come first."""
    if wide.options.ref != narrow.options.ref or wide.options.inputs != narrow.options.inputs:
        return False
    if wide.options.paused != narrow.options.paused or _may_leave_out_more(wide, narrow):
        return False
    if narrow.options.inputs and wide.schedule.session != narrow.schedule.session:
        return False  # their session times differ
    next_run = narrow.schedule.next_after(now)
    if next_run == NEVER or not wide.schedule.holds(next_run):
        return False
    has_same_cron = wide.schedule.zone is narrow.schedule.zone and wide.schedule.cron == narrow.schedule.cron
    if has_same_cron and wide.schedule.calendar in (None, narrow.schedule.calendar):
        return True
    return all(wide.schedule.holds(run) for run in _sample_runs(narrow.schedule, next_run - SECOND))


def _may_leave_out_more(wide: Entry, narrow: Entry) -> bool:
    """Tell whether the options of `wide` can drop a run that those of `narrow` keep."""
    if wide.options.skip_unchanged_for > narrow.options.skip_unchanged_for:
        return True
    if wide.options.days_off not in (None, narrow.options.days_off):
        return True
    return (wide.options.end or date.max) < (narrow.options.end or date.max)


def _sample_runs(schedule: Schedule, now: datetime) -> Iterator[datetime]:
    """Yield one whole day's runs, and then the first few of each sampled day."""
    runs_per_day = schedule.cron.runs_per_day
    yield from islice(schedule.after(now), runs_per_day)
    sample_size = min(runs_per_day, _RUNS_PER_SAMPLE)
    for days in _SAMPLED_DAYS:
        yield from islice(schedule.after(now + days * DAY), sample_size)
