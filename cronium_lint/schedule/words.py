"""Schedules and durations in English.

Show dates beside a schedule's description, because no sentence holds across every month's end.
"""

from datetime import timedelta
from functools import lru_cache

from cronium_lint.base.durations import DAY, HOUR, MINUTE, SECOND
from cronium_lint.base.text import count
from cronium_lint.schedule.cron import Cron
from cronium_lint.schedule.schedule import Schedule


@lru_cache(maxsize=1024)
def in_words(schedule: Schedule) -> str:
    """Describe a schedule, as in 'At 02:00, only on Monday (Asia/Tokyo)'."""
    cron = schedule.cron
    _, hour, day, month, _ = cron.fields
    weekday = _weekday_field(cron)
    clock = _clock_fields(schedule)
    every_day = day == month == weekday == "*"
    one_minute = len(cron.minutes) == 1

    if schedule.second and one_minute and hour == "*" and every_day:
        past_the_hour = cron.minutes[0] * MINUTE + schedule.second * SECOND
        words = f"At {duration_in_words(past_the_hour)} past the hour"
    elif cron.either_day:  # cron_descriptor would say "only on"
        by_day = _describe(f"{clock} {day} {month} *")
        by_weekday = _describe(f"{clock} * {month} {weekday}")
        words = f"{by_day}; also {by_weekday[0].lower()}{by_weekday[1:]}"
    else:
        words = _describe(f"{clock} {day} {month} {weekday}")

    if every_day and one_minute and len(cron.hours) == 1:
        words += " every day"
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


def _clock_fields(schedule: Schedule) -> str:
    """Return the second (if any), minute and hour fields, with a single value as a plain number."""
    cron = schedule.cron
    minute, hour, _, _, _ = cron.fields
    if len(cron.minutes) == 1:
        minute = str(cron.minutes[0])
    if len(cron.hours) == 1:
        hour = str(cron.hours[0])
    if schedule.second:
        return f"{schedule.second} {minute} {hour}"
    return f"{minute} {hour}"


def _weekday_field(cron: Cron) -> str:
    """Return the weekday field, as a list if it has Sunday: cron_descriptor misreads ranges that end in 7."""
    _, _, _, _, weekday = cron.fields
    if weekday != "*" and 0 in cron.weekdays:
        return ",".join(map(str, cron.weekdays))
    return weekday


def _describe(expression: str) -> str:
    import cron_descriptor  # imported late, as most commands describe no schedule

    options = cron_descriptor.Options(use_24hour_time_format=True, locale_code="en_US")
    try:
        return str(cron_descriptor.get_description(expression.upper(), options))
    except (cron_descriptor.FormatError, ValueError):
        return f"At '{expression}'"
