"""GitHub's own dialect of cron, which can say less than cronium's."""

import re
from itertools import pairwise

from cronium_lint.schedule.schedule import Schedule

FLOOR_MINUTES = 5  # GitHub runs a cron no more often than this

_WIDEST_STEPS = (59, 23, 31, 12, 6)  # the largest step that GitHub accepts in each field
_WEEKDAY_FIELD = 4
_MINUTES_PER_DAY = 24 * 60


def native_text(schedule: Schedule) -> str | None:
    """Return a cron for the same minutes in GitHub's dialect.

    Return None for the last day of the month and for a weekday with '#', which that dialect lacks.
    """
    cron = schedule.cron
    if not cron.days or cron.nth_weekdays:
        return None
    values_by_field = (cron.minutes, cron.hours, cron.days, cron.months, cron.weekdays)
    fields = []
    for index, field in enumerate(cron.fields):
        steps = re.findall(r"/(\d+)", field)
        step_too_wide = any(int(step) > _WIDEST_STEPS[index] for step in steps)
        has_sunday_as_7 = index == _WEEKDAY_FIELD and "7" in field
        if step_too_wide or has_sunday_as_7:
            fields.append(",".join(str(value) for value in values_by_field[index]))
        else:
            fields.append(field)
    return " ".join(fields)


def github_rejects(schedule: Schedule) -> bool:
    """Tell whether a schedule is written in a form that GitHub lacks: a macro, one of Digdag's, L or #."""
    return schedule.text != str(schedule.cron) or native_text(schedule) is None


def under_floor(schedule: Schedule) -> bool:
    """Tell whether two of a schedule's times of day are less than FLOOR_MINUTES apart."""
    minutes_of_day = []
    for hour in schedule.cron.hours:
        for minute in schedule.cron.minutes:
            minutes_of_day.append(hour * 60 + minute)
    minutes_of_day.append(minutes_of_day[0] + _MINUTES_PER_DAY)  # the gap across midnight counts too
    return any(later - earlier < FLOOR_MINUTES for earlier, later in pairwise(minutes_of_day))
