"""The rule for a run that falls in the hour that a clock change skips or repeats."""

from collections.abc import Iterator
from datetime import UTC, date, datetime, tzinfo
from functools import cache

from cronium_lint.base.durations import DAY
from cronium_lint.base.instants import clock_time
from cronium_lint.lint.context import RuleContext
from cronium_lint.schedule.schedule import Schedule
from cronium_lint.schedule.zones import clocks_change_on, first_instant_from, instants_at
from cronium_lint.workflow.problem import Problem

_DAYS_AHEAD = 372  # a year and a week, since a change keeps its weekday and not its date


def clock_change(context: RuleContext) -> Iterator[Problem]:
    for scheduled in context.workflow.schedules:
        message = _describe_next_effect(scheduled.entry.working_schedule, context.now)
        if message:
            help = "pick a time that the change doesn't touch, such as 04:00, or add ignore=clock-change"
            yield Problem("clock-change", scheduled.span, message, help)


@cache  # many workflows share a schedule
def _describe_next_effect(schedule: Schedule, now: datetime) -> str | None:
    """Say what the next clock change that touches one of a schedule's runs does to it, if any does."""
    zone = schedule.zone
    if zone is UTC:
        return None
    if not schedule.cron.fixed_time and schedule.cron.every_hour:
        return None  # it keeps its intervals through a change

    today = now.astimezone(zone).date()
    for day in _clock_change_days(zone, today):
        for wall_time in schedule.wall_times(day):
            occurrences = len(instants_at(wall_time, zone))
            if occurrences == 1:
                continue
            instant = first_instant_from(wall_time, zone)
            if instant <= now or not schedule.fires_on(day):
                continue
            if occurrences == 0:
                return f"on {day} {_describe_skipped(schedule, wall_time, instant)}"
            return f"on {day} {_describe_repeated(schedule, wall_time)}"
    return None


def _describe_skipped(schedule: Schedule, wall_time: datetime, after_change: datetime) -> str:
    cause = f"the clocks in {schedule.zone} skip {wall_time:%H:%M}"
    if schedule.cron.fixed_time:
        return f"{cause}, so that run moves to {clock_time(after_change, schedule.zone)}"
    return f"{cause}, so that run is dropped"


def _describe_repeated(schedule: Schedule, wall_time: datetime) -> str:
    cause = f"the clocks in {schedule.zone} show {wall_time:%H:%M} twice"
    if schedule.cron.fixed_time:
        return f"{cause}, and the workflow runs only the first time"
    return f"{cause}, and the workflow runs both times"


@cache  # many schedules share a zone
def _clock_change_days(zone: tzinfo, today: date) -> list[date]:
    days = [today + offset * DAY for offset in range(_DAYS_AHEAD)]
    return [day for day in days if clocks_change_on(day, zone)]
