"""A schedule's calendar: its first and last day, and a rhythm such as every other week."""

import re
from datetime import date, timedelta
from typing import NamedTuple

from cronium_lint.base.durations import DAY, WEEK
from cronium_lint.base.errors import InvalidValue
from cronium_lint.base.text import quoted
from cronium_lint.schedule.zones import FIRST_YEAR, LAST_YEAR

_LONGEST_CYCLE = 366 * DAY
_UNITS = {"d": DAY, "w": WEEK}


class Rhythm(NamedTuple):
    """The value of `every`. Of each `number` days or weeks, the first has runs."""

    number: int
    unit: timedelta

    @property
    def cycle(self) -> timedelta:
        return self.number * self.unit

    def __str__(self) -> str:
        """The rhythm as it is written. It is part of a stored key, so it must never change."""
        if self.unit == WEEK:
            return f"{self.number}w"
        return f"{self.number}d"


class Calendar(NamedTuple):
    """The local days on which a cron may fire. `start` and `end` are both included."""

    start: date = date.min
    end: date = date.max
    every: Rhythm | None = None  # counted from `start`

    @property
    def has_start(self) -> bool:
        return self.start != date.min

    @property
    def has_end(self) -> bool:
        return self.end != date.max

    def keeps(self, day: date) -> bool:
        if not self.start <= day <= self.end:
            return False
        if self.every is None:
            return True
        return (day - self.start) % self.every.cycle < self.every.unit

    def without_ends(self) -> "Calendar":
        """Return the calendar that has this one's rhythm, but has always had it and always will."""
        if self.every is None:
            return Calendar()
        earliest_start = date.min + (self.start - date.min) % self.every.cycle
        return Calendar(start=earliest_start, every=self.every)

    def __str__(self) -> str:
        """The calendar as options are written. It is part of a stored key, so it must never change."""
        options = []
        if self.every:
            options.append(f"every={self.every}")
        if self.has_start:
            options.append(f"start={self.start}")
        if self.has_end:
            options.append(f"end={self.end}")
        return " ".join(options)


class InvalidCalendar(InvalidValue):
    """Calendar options that don't fit each other, or the schedule. `option` names the one to blame."""

    def __init__(self, option: str, message: str, fix: str) -> None:
        super().__init__(message, fix)
        self.option = option


def calendar_of(start: date | None, end: date | None, every: Rhythm | None) -> Calendar:
    """Return the calendar that these options give. Raises InvalidCalendar."""
    if every and start is None:
        message = f"every={every} needs a day to count from"
        raise InvalidCalendar("every", message, "add start=YYYY-MM-DD, with the day of the first run")
    if start and end and end < start:
        message = f"the end, {end}, is before the start, {start}"
        raise InvalidCalendar("end", message, "swap them, or correct the year")
    return Calendar(start or date.min, end or date.max, every)


def parse_date(text: str) -> date:
    """Parse a day that is written like 2027-12-31. Raises InvalidValue."""
    if not re.fullmatch("[0-9]{4}-[0-9]{2}-[0-9]{2}", text):
        raise InvalidValue(f"{quoted(text)} is not a date that cronium reads", _how_to_write_date(text))
    try:
        day = date.fromisoformat(text)
    except ValueError:
        raise InvalidValue(f"there is no day {text}", "check its month and day, in that order") from None
    if not FIRST_YEAR <= day.year <= LAST_YEAR:
        raise InvalidValue(f"{text} is out of range", f"give a year from {FIRST_YEAR} to {LAST_YEAR}")
    return day


def _how_to_write_date(text: str) -> str:
    # With dots, the day comes first in every country. With slashes it may not, so those get no guess.
    dotted = re.fullmatch(r"(?a)(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4})", text)
    if dotted:
        return f"write {dotted['year']}-{dotted['month']:0>2}-{dotted['day']:0>2}"
    return "write year, month and day with no time, as in 2027-12-31"


def parse_rhythm(text: str) -> Rhythm:
    """Parse the value of `every`, such as 2w or 3d. Raises InvalidValue."""
    match = re.fullmatch("(?P<number>[0-9]{1,9})(?P<unit>[dw])", text.lower())
    if not match or int(match["number"]) == 0:
        fix = "write it like every=2w or every=3d; for hours or months, use the cron's own fields"
        raise InvalidValue(f"{quoted(text)} is not a number of days or weeks", fix)
    rhythm = Rhythm(int(match["number"]), _UNITS[match["unit"]])
    if rhythm.number > _LONGEST_CYCLE // rhythm.unit:
        raise InvalidValue(f"{quoted(text)} is longer than a year", "use at most 366d or 52w")
    return rhythm
