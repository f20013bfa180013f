"""The rules for schedules that are valid, but don't mean what they seem to."""

import re
from calendar import day_name, month_name, monthrange
from collections.abc import Iterator, Sequence
from datetime import date, datetime
from itertools import islice
from typing import NamedTuple

from cronium_lint.base.durations import DAY, WEEK
from cronium_lint.base.text import count, listed, quoted
from cronium_lint.lint.context import RuleContext
from cronium_lint.model.entry import Entry
from cronium_lint.schedule.cron import WEEKDAYS, Cron
from cronium_lint.schedule.schedule import Schedule
from cronium_lint.workflow.problem import Problem

_RUNS_SHOWN = 5
_COMMON_YEAR = 2027  # any year that isn't a leap year
_SHORTEST_MONTH = 28
_LEAP_DAY = 29
_FIFTH = 5
_OPEN_STEP = re.compile(r"(?:\*|\w+)/(\d+)")  # a range with an end is left alone: it says where it stops


class _CyclicField(NamedTuple):
    """A cron field that counts in `unit`, and starts over with each `cycle`."""

    text: str
    values: Sequence[int]
    unit: str
    cycle: str
    cycle_lengths: Sequence[int]


def either_day(context: RuleContext) -> Iterator[Problem]:
    """Report a cron with both day fields set, which runs when either of them matches."""
    for scheduled in context.workflow.schedules:
        schedule = scheduled.entry.schedule
        if not schedule.cron.either_day or schedule.has_ended(context.now):
            continue
        day = _day_field(schedule.cron)
        weekdays = listed(_weekday_name(weekday) for weekday in schedule.cron.weekdays)
        message = (
            f"this runs on day {day} of the month and also on every {weekdays}, not only when both match\n"
            f"it next runs on {_next_days(schedule, context.now)}"
        )
        yield Problem("either-day", scheduled.span, message, _either_day_help(schedule.cron))


def uneven_step(context: RuleContext) -> Iterator[Problem]:
    """Report a cron's first step that doesn't divide its field, such as */7 for the minutes."""
    for scheduled in context.workflow.schedules:
        if "/" not in str(scheduled.entry.schedule.cron):
            continue  # it has no step
        for field in _cyclic_fields(scheduled.entry.schedule.cron):
            match = _OPEN_STEP.fullmatch(field.text)
            if not match:
                continue
            step = int(match[1])
            gap = _gap_between_cycles(field)
            if gap < step:
                message = (
                    f"{quoted(field.text)} starts over each {field.cycle}, "
                    f"so one gap is {count(gap, field.unit)} instead of {step}"
                )
                yield Problem("uneven-step", scheduled.span, message, _uneven_step_help(field))
                break


def uneven_rhythm(context: RuleContext) -> Iterator[Problem]:
    """Report an `every` that drifts against the cron's days, so that they meet only now and then."""
    for scheduled in context.workflow.schedules:
        schedule = scheduled.entry.schedule
        every = scheduled.entry.options.every
        if every is None or every.number == 1 or schedule.cron.every_day_of_its_months:
            continue
        is_weekly_cron = _day_field(schedule.cron) == "*" and not schedule.cron.nth_weekdays
        is_whole_weeks = not every.cycle % WEEK
        if (is_weekly_cron and is_whole_weeks) or schedule.has_ended(context.now):
            continue
        message = (
            f"every={every} doesn't keep step with the cron's days, so this runs only when both match\n"
            f"it next runs on {_next_days(schedule, context.now)}"
        )
        help = "use every=2w with weekdays, every=3d with * in both day fields, or the cron's month field"
        yield Problem("uneven-step", scheduled.option_spans["every"], message, help)


def shared_day(context: RuleContext) -> Iterator[Problem]:
    """Report a line that takes over on the last day of another, so that both run on that day."""
    entries = context.workflow.entries
    for scheduled in context.workflow.schedules:
        later = scheduled.entry
        day = later.options.start
        if day is None or day == later.options.end:
            continue
        today = context.now.astimezone(later.schedule.zone).date()
        if day < today:
            continue
        for earlier in entries:
            takes_over = earlier.options.end == day and earlier.series == later.series
            if takes_over and _both_run(earlier, later, day):
                message = f"this starts on the day that line {earlier.line} ends, so both run on {day}"
                help = f"start and end are both included, so write start={day + DAY}"
                yield Problem("shared-day", scheduled.option_spans["start"], message, help)
                break


def every_minute(context: RuleContext) -> Iterator[Problem]:
    """Report a bare * for the minute of only some hours, which is usually meant to run once in each."""
    for scheduled in context.workflow.schedules:
        cron = scheduled.entry.schedule.cron
        minute, *other_fields = cron.fields
        if minute != "*" or cron.every_hour:
            continue
        runs = cron.runs_per_day
        message = f"the minute is *, so this runs every minute of its hours: {runs:,} runs in a day"
        on_the_hour = " ".join(["0", *other_fields])
        help = f"to run on the hour, write {quoted(on_the_hour)}; if every minute is meant, write */1 for it"
        yield Problem("every-minute", scheduled.span, message, help)


def short_month(context: RuleContext) -> Iterator[Problem]:
    """Report a day of the month, or a fifth weekday, that some of a schedule's months lack."""
    for scheduled in context.workflow.schedules:
        schedule = scheduled.entry.schedule
        cron = schedule.cron
        if _lies_in_one_month(schedule):
            continue  # which has the day, or the schedule would be refused
        fifth = [each.weekday for each in cron.nth_weekdays if each.nth == _FIFTH]
        if fifth:
            message = f"most months have no fifth {_weekday_name(fifth[0])}, and get no run for it"
            help = f"for the last one of every month, write {WEEKDAYS[fifth[0]].upper()}#L"
            yield Problem("short-month", scheduled.span, message, help)

        day = _latest_intended_day(cron)
        if day is None or day <= _SHORTEST_MONTH:
            continue
        months = [month_name[month] for month in cron.months if _days_in(month) < day]
        if not months:
            continue
        message = f"there is no run for day {day} in {listed(months)}"
        if day == _LEAP_DAY:
            message += ", except in leap years"
        help = "for the last day of every month use cron's L, as in '0 2 L * *'; or use day 28 or earlier"
        yield Problem("short-month", scheduled.span, message, help)


def schedule_ended(context: RuleContext) -> Iterator[Problem]:
    """Report a schedule that has no run left."""
    for scheduled in context.workflow.schedules:
        entry = scheduled.entry
        if entry.options.end and entry.schedule.has_ended(context.now):
            message = f"this schedule has no run left: its last day is {entry.options.end}"
            yield Problem("schedule-ended", scheduled.span, message, "remove it, or give it a later end")


def _next_days(schedule: Schedule, now: datetime) -> str:
    runs = islice(schedule.after(now), _RUNS_SHOWN)
    return listed(dict.fromkeys(f"{run.astimezone(schedule.zone):%a %Y-%m-%d}" for run in runs))


def _both_run(first: Entry, second: Entry, day: date) -> bool:
    """Tell whether two entries run at different times of a day. At the same time, they make one run."""
    if any(entry.options.paused or not entry.working_schedule.fires_on(day) for entry in (first, second)):
        return False
    is_same_zone = first.schedule.zone is second.schedule.zone
    return not is_same_zone or first.schedule.wall_times(day) != second.schedule.wall_times(day)


def _either_day_help(cron: Cron) -> str:
    """Name the '#' that a cron means, if its days are one of the month's weeks."""
    for nth in range(1, _FIFTH):
        days_of_that_week = tuple(range(7 * nth - 6, 7 * nth + 1))
        if cron.days == days_of_that_week:
            minute, hour, _, month, _ = cron.fields
            weekdays = ",".join(f"{WEEKDAYS[weekday].upper()}#{nth}" for weekday in cron.weekdays)
            return f"to run only when both match, write '{minute} {hour} * {month} {weekdays}'"
    return "set one day field to *; the first Monday of the month is MON#1, and the last is MON#L"


def _weekday_name(weekday: int) -> str:
    return day_name[weekday - 1]  # cron's week starts on Sunday, and Python's on Monday


def _lies_in_one_month(schedule: Schedule) -> bool:
    calendar = schedule.calendar
    return calendar is not None and calendar.start.replace(day=1) == calendar.end.replace(day=1)


def _cyclic_fields(cron: Cron) -> Iterator[_CyclicField]:
    """Yield the fields whose runs carry on from one cycle into the next.

    '*/7 9 * * *' never runs across the end of an hour, so its minutes have no short gap.
    """
    minute, hour, day, month, weekday = cron.fields
    has_adjacent_hours = any((value + 1) % 24 in cron.hours for value in cron.hours)
    has_adjacent_weekdays = any((value + 1) % 7 in cron.weekdays for value in cron.weekdays)
    if has_adjacent_hours:
        yield _CyclicField(minute, cron.minutes, unit="minute", cycle="hour", cycle_lengths=[60])
    if has_adjacent_weekdays or cron.either_day:
        yield _CyclicField(hour, cron.hours, unit="hour", cycle="day", cycle_lengths=[24])
    yield _CyclicField(day, cron.days, unit="day", cycle="month", cycle_lengths=[31, 30])
    yield _CyclicField(month, cron.months, unit="month", cycle="year", cycle_lengths=[12])
    yield _CyclicField(weekday, cron.weekdays, unit="day", cycle="week", cycle_lengths=[7])


def _gap_between_cycles(field: _CyclicField) -> int:
    """Return the shortest distance from a value in one cycle to the first value of the next."""
    gaps = []
    for length in field.cycle_lengths:
        for value in field.values:
            if value <= length:
                gaps.append(length - value + field.values[0])
    return min(gaps)


def _uneven_step_help(field: _CyclicField) -> str:
    if field.unit == "day":
        return "for an even rhythm, write * and add an option such as every=2d with a start; or list the days"
    return f"use a step that divides {field.cycle_lengths[0]}, or list the {field.unit}s"


def _latest_intended_day(cron: Cron) -> int | None:
    """Return the latest day that a cron lists on its own, or else its first day. L has none.

    A range that runs through the end of the month, such as 25-31, is meant to be cut short.
    """
    if not cron.days:
        return None
    items = _day_field(cron).split(",")
    listed_days = [day for day in cron.days if str(day) in items]
    return max(listed_days, default=cron.days[0])


def _day_field(cron: Cron) -> str:
    return cron.fields[2]


def _days_in(month: int) -> int:
    _, days = monthrange(_COMMON_YEAR, month)
    return days
