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
from cronium_lint.base.text import count
from cronium_lint.schedule.cron import Cron
from cronium_lint.schedule.schedule import Schedule

_MOST_LISTED_TIMES = 4  # more are described by their step, if they have one
_SHORTEST_RANGE = 3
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
    weekday = "*"
    if len(cron.weekdays) < 7:
        weekday = _as_ranges(cron.weekdays)
    return day, weekday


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
