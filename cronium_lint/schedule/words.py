"""Schedules and durations in English.

cronsim makes the sentences. It is given the values that we parsed, never the user's text: it would call
*/5 "every fifth day", which says neither where the count starts nor that each month starts it again.
"""

import re
from collections.abc import Sequence
from datetime import timedelta
from functools import lru_cache
from itertools import pairwise

from cronium_lint.base.durations import DAY, HOUR, MINUTE, SECOND
from cronium_lint.base.text import count, listed
from cronium_lint.schedule.calendar import Calendar
from cronium_lint.schedule.cron import LAST, Cron, NthWeekday
from cronium_lint.schedule.days_off import DaysOff
from cronium_lint.schedule.schedule import Schedule

_MOST_LISTED_TIMES = 4  # more are described by their step, if they have one
_SHORTEST_RANGE = 3
_MOST_LISTED_DATES = 3  # more are only counted
_ORDINAL_ENDINGS = {"1th": "1st", "2th": "2nd", "3th": "3rd"}


@lru_cache(maxsize=1024)
def in_words(schedule: Schedule) -> str:
    """Describe a schedule, as in 'At 02:00 on Monday (Asia/Tokyo)'."""
    cron = schedule.cron
    minute = _clock_field(cron.minutes, full_length=60)
    hour = _clock_field(cron.hours, full_length=24)
    clock = f"{schedule.second} {minute} {hour}"
    day, weekday = _day_fields(cron)
    month = _month_field(cron)

    if schedule.second and hour == "*":  # Digdag's hourly>
        past_the_hour = cron.minutes[0] * MINUTE + schedule.second * SECOND
        words = f"At {duration_in_words(past_the_hour)} past the hour"
    elif day != "*" and weekday != "*":  # in one sentence, the months would seem to limit only the weekdays
        by_day = _explain(f"{clock} {day} {month} *")
        by_weekday = _explain(f"{clock} * {month} {weekday}")
        words = f"{by_day}; also {by_weekday[0].lower()}{by_weekday[1:]}"
    else:
        words = _explain(f"{clock} {day} {month} {weekday}")

    if schedule.calendar:
        words = _with_calendar(words, cron, schedule.calendar)
    if schedule.days_off:
        words += f", except {_days_off_in_words(schedule.days_off)}"
    return f"{words} ({schedule.zone_name})"


def duration_in_words(duration: timedelta) -> str:
    """Describe a duration in its two largest units, as in '20 minutes', '47 hours' or '3 days 23 hours'."""
    units = [("hour", HOUR), ("minute", MINUTE), ("second", SECOND)]
    is_whole_days = not duration % DAY
    if duration >= 3 * DAY or is_whole_days:
        units.insert(0, ("day", DAY))
    parts = []
    for name, length in units:
        number, duration = divmod(duration, length)
        if number:
            parts.append(count(number, name))
    return " ".join(parts[:2])


def _with_calendar(words: str, cron: Cron, calendar: Calendar) -> str:
    """Add a calendar to the words for a cron."""
    if calendar.start == calendar.end:
        return f"{words.removesuffix(' every day')}, only on {calendar.start}"
    parts = []
    if calendar.every and calendar.every.number > 1:
        number = calendar.every.number
        if calendar.every.unit == DAY and cron.every_day_of_its_months:
            words = words.removesuffix(" every day")
            parts.append(f"every {number} days")
        elif calendar.every.unit == DAY:
            parts.append(f"but only on one day of every {number}")
        elif len(cron.weekdays) == 1:
            parts.append(f"every {number} weeks")
        else:
            parts.append(f"but only in one week of every {number}")
    if calendar.has_start:
        parts.append(f"from {calendar.start}")
    if calendar.has_end:
        parts.append(f"through {calendar.end}")
    return f"{words}, {' '.join(parts)}"


def _days_off_in_words(days_off: DaysOff) -> str:
    parts = []
    if days_off.regions:
        parts.append(f"on public holidays in {listed(map(str, days_off.regions))}")
    if len(days_off.ranges) > _MOST_LISTED_DATES:
        days = sum(dates.length for dates in days_off.ranges)
        parts.append(f"on {count(days, 'listed day')}")
        return listed(parts)
    for dates in days_off.ranges:
        if dates.first == dates.last:
            parts.append(f"on {dates.first}")
        else:
            parts.append(f"from {dates.first} through {dates.last}")
    return listed(parts)


def _clock_field(values: Sequence[int], full_length: int) -> str:
    """Spell minutes or hours. A step gets its real first and last value."""
    if len(values) == full_length:
        return "*"
    if len(values) <= _MOST_LISTED_TIMES:
        return _as_list(values)
    steps = {later - earlier for earlier, later in pairwise(values)}
    if len(steps) == 1:
        return f"{values[0]}-{values[-1]}/{steps.pop()}"
    return _as_ranges(values)


def _day_fields(cron: Cron) -> tuple[str, str]:
    """Spell the days of the month and the weekdays."""
    if cron.every_day_of_its_months:
        return "*", "*"
    day = "*"
    if len(cron.days) < 31:
        day = _as_ranges(cron.days) or "L"
    if len(cron.weekdays) == 7:
        return day, "*"
    items = [spell_nth_weekday(nth_weekday) for nth_weekday in cron.nth_weekdays]
    if cron.weekdays:
        items.insert(0, _as_ranges(cron.weekdays))
    return day, ",".join(items)


def spell_nth_weekday(nth_weekday: NthWeekday) -> str:
    """Spell TUE#2 or FRI#L as cronsim reads them, which is 2#2 and 5L."""
    if nth_weekday.nth == LAST:
        return f"{nth_weekday.weekday}L"
    return f"{nth_weekday.weekday}#{nth_weekday.nth}"


def _month_field(cron: Cron) -> str:
    """Spell the months as a list. Of a range, cronsim says "in every month", and leaves out "every day"."""
    if len(cron.months) == 12:
        return "*"
    return _as_list(cron.months)


def _as_list(values: Sequence[int]) -> str:
    return ",".join(map(str, values))


def _as_ranges(values: Sequence[int]) -> str:
    """Spell ascending values as a list in which consecutive ones make a range, as in '1-5,10'."""
    groups: list[list[int]] = []
    for value in values:
        if groups and value == groups[-1][-1] + 1:
            groups[-1].append(value)
        else:
            groups.append([value])

    items = []
    for group in groups:
        if len(group) >= _SHORTEST_RANGE:
            items.append(f"{group[0]}-{group[-1]}")
        else:
            items.append(_as_list(group))
    return ",".join(items)


def _explain(expression: str) -> str:
    """Return cronsim's words for six fields, the first of which is the second."""
    from cronsim.explain import explain  # imported late, as most commands describe no schedule

    # cronsim writes "21th".
    return re.sub(r"(?<=[23])[123]th", lambda ending: _ORDINAL_ENDINGS[ending[0]], explain(expression))
