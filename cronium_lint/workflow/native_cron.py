"""What GitHub's own dialect of cron can say, which is less than cronium's."""

import re
from itertools import pairwise

from cronium_lint.schedule.schedule import Schedule

FLOOR_MINUTES = 5

_WIDEST_STEPS = (59, 23, 31, 12, 6)


def native_text(schedule: Schedule) -> str | None:
    """The same minutes in GitHub's dialect. None for the last day of the month, which it lacks."""
    cron = schedule.cron
    if not cron.days:
        return None
    fields = list(cron.fields)
    values = cron.minutes, cron.hours, cron.days, cron.months, cron.weekdays
    for index, field in enumerate(cron.fields):
        too_wide = any(int(step) > _WIDEST_STEPS[index] for step in re.findall(r"/(\d+)", field))
        if too_wide or (index == 4 and "7" in field):
            fields[index] = ",".join(map(str, values[index]))
    return " ".join(fields)


def is_foreign(schedule: Schedule) -> bool:
    """Written in a form that GitHub rejects: a macro, one of Digdag's, or L."""
    return schedule.text != str(schedule.cron) or not schedule.cron.days


def under_floor(schedule: Schedule) -> bool:
    cron = schedule.cron
    minutes = [hour * 60 + minute for hour in cron.hours for minute in cron.minutes]
    return any(later - earlier < FLOOR_MINUTES for earlier, later in pairwise([*minutes, minutes[0] + 1440]))
