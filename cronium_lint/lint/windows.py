"""Describes, in words, the windows of time in which a moved schedule must not be merged."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import UTC, date, datetime, timedelta, tzinfo
from itertools import pairwise
from typing import Literal

from cronium_lint.base.durations import DAY, HOUR, MINUTE
from cronium_lint.base.instants import clock_time, day_and_time
from cronium_lint.base.text import count, listed
from cronium_lint.schedule.hazards import HORIZON, Hazard, common_zone
from cronium_lint.schedule.schedule import Schedule
from cronium_lint.schedule.words import duration_in_words
from cronium_lint.schedule.zones import clocks_change_on

SYNC_TIME = 10 * MINUTE
SYNC_ADVICE = f"allow {duration_in_words(SYNC_TIME)} before that for the sync"

_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_MONDAY_TO_FRIDAY = [0, 1, 2, 3, 4]
_HOURS_PER_DAY = 24
_FEWEST_DAYS_IN_PATTERN = 4
_MOST_NAMED = 3  # further windows are only counted

# How an instant is written: ':15', '02:15', 'Mon 02:15' or 'Mon 2027-03-01 02:15'.
_Detail = Literal["minute", "time", "weekday", "date"]


def windows_in_words(
    hazards: Sequence[Hazard], old: Collection[Schedule], new: Collection[Schedule], now: datetime
) -> str:
    """Return a phrase such as 'between 02:00 and 03:00 Asia/Tokyo (17:00-18:00 UTC) on any day'.

    Windows that don't repeat from week to week are described by the first of them.
    """
    zone = common_zone(new)
    hazards_by_day: dict[date, list[Hazard]] = defaultdict(list)
    for hazard in hazards:
        hazards_by_day[hazard.start.astimezone(zone).date()].append(hazard)
    first_day = min(hazards_by_day)
    last_day = max(hazards_by_day)
    days = _days_from(first_day, through=last_day)

    # A clock change stretches or removes a window, so its day says nothing about the pattern.
    clock_change = _first_clock_change(days, [*old, *new])
    ordinary_days = [day for day in days if day != clock_change]
    week = _typical_week(ordinary_days, hazards_by_day)
    repeats_weekly = all(day in hazards_by_day for day in ordinary_days if day.weekday() in week)
    if len(hazards) == 1 and all(schedule.has_ended(hazards[0].end) for schedule in (*old, *new)):
        return _between(hazards, zone, "date")
    if len(hazards_by_day) < _FEWEST_DAYS_IN_PATTERN or not repeats_weekly:
        return f"{_between(hazards[:1], zone, 'date')}, or in the same gap at a later run"

    words = _weekly_pattern(week, zone)

    # The windows may not fill the horizon, as when two zones agree for part of the year.
    today = now.astimezone(zone).date()
    named_days = []
    if _has_weekday_between(today, first_day, week):
        words += f" from {first_day}"
        named_days.append(first_day)
    if _has_weekday_between(last_day, today + HORIZON, week):
        words += f" until {last_day}"
        named_days.append(last_day)

    if clock_change and clock_change not in named_days and not _come_hourly(hazards):
        words += f" (the clock change on {clock_change} shifts this)"
    return words


def _days_from(first: date, through: date) -> list[date]:
    length = (through - first).days + 1
    return [first + offset * DAY for offset in range(length)]


def _has_weekday_between(after: date, before: date, weekdays: Collection[int]) -> bool:
    days = _days_from(after + DAY, through=before - DAY)
    return any(day.weekday() in weekdays for day in days)


def _first_clock_change(days: Iterable[date], schedules: Iterable[Schedule]) -> date | None:
    zones = {schedule.zone for schedule in schedules}
    for day in days:
        if any(clocks_change_on(day, zone) for zone in zones):
            return day
    return None


def _typical_week(
    days: Iterable[date], hazards_by_day: Mapping[date, Sequence[Hazard]]
) -> dict[int, Sequence[Hazard]]:
    """Return the hazards of each weekday that has any.

    They come from its first day with the most hazards, since some of today's windows may be over.
    """
    week: dict[int, Sequence[Hazard]] = {}
    for day in days:
        hazards = hazards_by_day.get(day, [])
        most_so_far = week.get(day.weekday(), [])
        if len(hazards) > len(most_so_far):
            week[day.weekday()] = hazards
    return week


def _weekly_pattern(week: Mapping[int, Sequence[Hazard]], zone: tzinfo) -> str:
    """Describe a week's windows as briefly as their regularity allows."""
    weekdays = sorted(week)
    windows = min(week.values(), key=lambda hazards: hazards[0].start)  # those of the earliest day
    lasts_a_day = windows[0].end - windows[0].start >= DAY
    if lasts_a_day or not _same_times_each_day(week, zone):
        whole_week: list[Hazard] = []
        for weekday in weekdays:
            whole_week.extend(week[weekday])
        return f"{_between(whole_week, zone, 'weekday')} of any week"

    days = _weekdays_in_words(weekdays)
    if len(windows) == _HOURS_PER_DAY and _come_hourly(windows):
        hourly = f"{_between(windows[:1], zone, 'minute')} of any hour"
        if len(weekdays) == len(_WEEKDAYS):
            return hourly
        return f"{hourly} on any {days}"

    is_evenly_spaced = len(_shifts(windows)) == 1
    if len(windows) > _MOST_NAMED and is_evenly_spaced:
        first = _between(windows[:1], zone, "time")
        interval = _interval_in_words(windows[1].start - windows[0].start)
        end = clock_time(windows[-1].end, zone)
        return f"{first}, and again every {interval} until {end}, on any {days}"
    return f"{_between(windows, zone, 'time')} on any {days}"


def _shifts(hazards: Sequence[Hazard]) -> set[tuple[timedelta, timedelta]]:
    """Return how far the start and the end move from each window to the next."""
    return {(later.start - earlier.start, later.end - earlier.end) for earlier, later in pairwise(hazards)}


def _come_hourly(hazards: Sequence[Hazard]) -> bool:
    return _shifts(hazards) == {(HOUR, HOUR)}


def _same_times_each_day(week: Mapping[int, Sequence[Hazard]], zone: tzinfo) -> bool:
    distinct_days = set()
    for hazards in week.values():
        times = tuple(clock_time(hazard.new, zone) for hazard in hazards)
        distinct_days.add(times)
    return len(distinct_days) == 1


def _weekdays_in_words(weekdays: list[int]) -> str:
    """Return the words that follow 'on any'."""
    if len(weekdays) == len(_WEEKDAYS):
        return "day"
    if weekdays == _MONDAY_TO_FRIDAY:
        return "day from Monday to Friday"
    return listed([_WEEKDAYS[weekday] for weekday in weekdays], "or")


def _interval_in_words(interval: timedelta) -> str:
    """Return the words that follow 'every'."""
    if interval == HOUR:
        return "hour"
    return duration_in_words(interval)


def _between(hazards: Sequence[Hazard], zone: tzinfo, detail: _Detail) -> str:
    """Name the first few windows in `zone` and in UTC, and count the rest."""
    named = hazards[:_MOST_NAMED]
    local_windows = []
    for hazard in named:
        start = _format_instant(hazard.start, zone, detail)
        end = _format_instant(hazard.end, zone, detail)
        local_windows.append(f"between {start} and {end}")
    words = f"{listed(local_windows, 'or')} {zone}"

    if zone is not UTC:
        utc_windows = ", ".join(_utc_range(hazard, detail) for hazard in named)
        words += f" ({utc_windows} UTC)"
    unnamed = len(hazards) - len(named)
    if unnamed:
        words += f", or in {count(unnamed, 'more such window')},"
    return words


def _utc_range(hazard: Hazard, detail: _Detail) -> str:
    start = _format_instant(hazard.start, UTC, detail)
    end = _format_instant(hazard.end, UTC, detail)
    if detail == "time":
        return f"{start}-{end}"
    return f"{start} to {end}"


def _format_instant(instant: datetime, zone: tzinfo, detail: _Detail) -> str:
    time = clock_time(instant, zone)
    match detail:
        case "minute":
            return time[len("HH") :]
        case "time":
            return time
        case "weekday":
            return f"{instant.astimezone(zone):%a} {time}"
        case "date":
            return day_and_time(instant, zone)
