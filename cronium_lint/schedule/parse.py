"""The parser for a schedule's text: cron, or one of Digdag's six forms."""

import re
from functools import lru_cache
from typing import NamedTuple

from cronium_lint.base.text import did_you_mean, listed, quoted
from cronium_lint.schedule.cron import WEEKDAYS, InvalidSchedule, parse_cron
from cronium_lint.schedule.schedule import Schedule

LONGEST_SCHEDULE = 256


class _Form(NamedTuple):
    """One of Digdag's forms: the pattern of its argument, and an example for error messages."""

    pattern: str
    example: str


# A lone '>' or ':' matches too, so that the error can show the form that was meant.
_DIGDAG = re.compile(r"(?P<form>[A-Za-z_-]+) ?(?P<operator>> ?:|>|:) ?(?P<argument>.*)")
_TIME = r"(?P<hour>\d+):(?P<minute>\d+):(?P<second>\d+)"
_FORMS = {
    "hourly": _Form(r"(?P<minute>\d+):(?P<second>\d+)", "hourly>: 30:00"),
    "daily": _Form(_TIME, "daily>: 07:00:00"),
    "weekly": _Form(rf"(?P<weekday>[a-z]+|\d+),{_TIME}", "weekly>: Sun,09:00:00"),
    "monthly": _Form(rf"(?P<day>\d+),{_TIME}", "monthly>: 1,09:00:00"),
    "minutes_interval": _Form(r"(?P<interval>\d+)", "minutes_interval>: 30"),
    "cron": _Form(r".*", "cron>: 42 4 1 * *"),
}
_FULL_WEEKDAYS = ("sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday")


@lru_cache(maxsize=16384)  # many jobs share a schedule
def parse_schedule(text: str, zone_name: str = "UTC") -> Schedule:
    """Parse a schedule in the zone whose canonical name is `zone_name`. Raises InvalidSchedule."""
    if len(text) > LONGEST_SCHEDULE:
        raise InvalidSchedule(
            "too-long",
            f"the schedule has {len(text):,} characters, and the limit is {LONGEST_SCHEDULE}",
            "use ranges and steps, or split it into several schedules",
        )
    text = " ".join(text.split())
    digdag = _DIGDAG.fullmatch(text)
    if digdag:
        return _parse_digdag(text, digdag, zone_name)
    return Schedule(text, zone_name, parse_cron(text))


def _parse_digdag(text: str, digdag: re.Match[str], zone_name: str) -> Schedule:
    form_name = digdag["form"].lower()
    if form_name not in _FORMS:
        known_forms = listed([f"{name}>:" for name in _FORMS], "or")
        raise InvalidSchedule(
            "syntax",
            f"{quoted(digdag['form'])} is not a kind of schedule",
            did_you_mean(form_name, _FORMS, f"use cron, {known_forms}"),
        )

    form = _FORMS[form_name]
    argument = digdag["argument"].lower().replace(" ", "")
    parts = re.fullmatch(form.pattern, argument, re.ASCII)
    if not parts or digdag["operator"] in (">", ":"):
        raise InvalidSchedule("syntax", f"can't read {quoted(text)}", f"write it like '{form.example}'")

    if form_name == "cron":
        return _digdag_cron(text, digdag["argument"], zone_name)
    if form_name == "minutes_interval":
        return Schedule(text, zone_name, parse_cron(f"*/{parts['interval']} * * * *"))
    return _digdag_fixed_time(text, form_name, parts.groupdict(), zone_name)


def _digdag_cron(text: str, expression: str, zone_name: str) -> Schedule:
    cron = parse_cron(expression)
    if cron.either_day:
        raise InvalidSchedule(
            "ambiguous-day-fields",
            "with both day fields set, Digdag's cron> needs both to match and standard cron either one",
            "set one of them to *, or drop 'cron>:' to mean either",
        )
    return Schedule(text, zone_name, cron)


def _digdag_fixed_time(text: str, form_name: str, parts: dict[str, str], zone_name: str) -> Schedule:
    """Return an hourly, daily, weekly or monthly schedule."""
    second = int(parts["second"])
    if second > 59:
        message = f"second {quoted(parts['second'])} is out of range"
        raise InvalidSchedule("out-of-range", message, "use 0 to 59")

    minute = parts["minute"]
    hour = parts.get("hour", "*")
    day = parts.get("day", "*")
    weekday = parts.get("weekday", "*")
    if weekday in _FULL_WEEKDAYS:
        weekday = WEEKDAYS[_FULL_WEEKDAYS.index(weekday)]
    cron = parse_cron(f"{minute} {hour} {day} * {weekday}")

    if form_name == "hourly":
        return Schedule(text, zone_name, cron, second, session="hour")
    return Schedule(text, zone_name, cron, second, session="day")
