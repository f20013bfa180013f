"""Calendar periods in a time zone. Weeks start on Monday."""

from datetime import date, datetime, tzinfo

from cronium_lint.base.durations import DAY, HOUR
from cronium_lint.schedule.zones import start_of_day


def period_of(instant: datetime, period: str, zone: tzinfo) -> tuple[datetime, datetime]:
    """Return the start and the exclusive end of the hour, day, week, month or year that holds `instant`."""
    local = instant.astimezone(zone)
    day = local.date()
    match period:
        case "hour":
            past_the_hour = local - local.replace(minute=0, second=0, microsecond=0)
            start = instant - past_the_hour
            return start, start + HOUR
        case "day":
            first_day = day
            next_first_day = day + DAY
        case "week":
            first_day = day - day.weekday() * DAY
            next_first_day = first_day + 7 * DAY
        case "month":
            first_day = day.replace(day=1)
            in_next_month = first_day + 31 * DAY
            next_first_day = in_next_month.replace(day=1)
        case _:
            first_day = date(day.year, 1, 1)
            next_first_day = date(day.year + 1, 1, 1)
    return start_of_day(first_day, zone), start_of_day(next_first_day, zone)
