"""A strict parser for five-field cron. It refuses whatever other schedulers disagree on."""

import re
from calendar import monthrange
from dataclasses import dataclass
from datetime import date
from functools import cached_property, lru_cache
from typing import NamedTuple

from cronium_lint.base.errors import InvalidValue
from cronium_lint.base.text import listed, quoted

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
WEEKDAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
MACROS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
LAST = -1  # in place of a number, the last such weekday of the month

_ITEM = re.compile(r"(?:\*|(?P<first>[0-9]+|[a-z]+)(?:-(?P<last>[0-9]+|[a-z]+))?)(?:/(?P<step>[0-9]+))?")
_OCCURRENCES = {"1": 1, "2": 2, "3": 3, "4": 4, "5": 5, "l": LAST}  # by what follows a weekday's '#'
# Syntax of other schedulers, recognised so that the error can name it. Both are compiled on use.
_EXTENSION = r"\?|.*#.*|\+.*|l|lw|l-?[0-9]+|[0-9]+[lw]|(?:sun|mon|tue|wed|thu|fri|sat)l"
_HASHED = r"[hr](?:[(/].*)?"
_LEAP_YEAR = 2028
_SUNDAY_AS_SEVEN = 7  # it may also be written as 0


class InvalidSchedule(InvalidValue):
    """A schedule that cronium refuses. `kind` is a stable name for the reason."""

    def __init__(self, kind: str, message: str, fix: str) -> None:
        super().__init__(message, fix)
        self.kind = kind


class NthWeekday(NamedTuple):
    """One occurrence of a weekday in each month, such as TUE#2 or FRI#L."""

    weekday: int
    nth: int  # 1 to 5, or LAST

    def matches(self, day: date) -> bool:
        if _weekday_of(day) != self.weekday:
            return False
        if self.nth == LAST:
            return day.day + 7 > _length_of_month(day)
        return (day.day - 1) // 7 + 1 == self.nth


@dataclass(frozen=True)
class Cron:
    """A cron expression: its five fields as written, and the sorted values of each. Sunday is 0."""

    fields: tuple[str, ...]
    minutes: tuple[int, ...]
    hours: tuple[int, ...]
    days: tuple[int, ...]  # empty for L, the last day of the month
    months: tuple[int, ...]
    weekdays: tuple[int, ...]  # those of every week
    nth_weekdays: tuple[NthWeekday, ...]

    @property
    def fixed_time(self) -> bool:
        """Whether each time runs exactly once when the clocks change, instead of following the wall clock."""
        minute, hour, _, _, _ = self.fields
        return not minute.startswith("*") and not hour.startswith("*")

    @cached_property
    def either_day(self) -> bool:
        """Whether both day fields are set, in which case a day needs to match only one of them."""
        _, _, day, _, weekday = self.fields
        return day != "*" and weekday != "*"

    @property
    def runs_per_day(self) -> int:
        """How often it fires on one of its days, if the clocks don't change."""
        return len(self.hours) * len(self.minutes)

    @property
    def every_hour(self) -> bool:
        return len(self.hours) == 24

    @property
    def every_day_of_its_months(self) -> bool:
        all_days = len(self.days) == 31
        all_weekdays = len(self.weekdays) == 7
        if self.either_day:
            return all_days or all_weekdays
        return all_days and all_weekdays

    def matches(self, day: date) -> bool:
        """Return whether the expression fires on a day."""
        if day.month not in self.months:
            return False
        if self.either_day:
            return self._matches_day_of_month(day) or self._matches_weekday(day)
        return self._matches_day_of_month(day) and self._matches_weekday(day)

    def _matches_day_of_month(self, day: date) -> bool:
        if self.days:
            return day.day in self.days
        return day.day == _length_of_month(day)

    def _matches_weekday(self, day: date) -> bool:
        if _weekday_of(day) in self.weekdays:
            return True
        return any(nth_weekday.matches(day) for nth_weekday in self.nth_weekdays)

    def __str__(self) -> str:
        return " ".join(self.fields)


class _Field(NamedTuple):
    """One of the five fields, and the values that it takes."""

    name: str
    low: int
    high: int  # where '*' and an open range end
    highest_written: int
    names: tuple[str, ...] = ()


_MINUTE = _Field("minute", low=0, high=59, highest_written=59)
_HOUR = _Field("hour", low=0, high=23, highest_written=23)
_DAY = _Field("day of month", low=1, high=31, highest_written=31)
_MONTH = _Field("month", low=1, high=12, highest_written=12, names=MONTHS)
_WEEKDAY = _Field("weekday", low=0, high=6, highest_written=_SUNDAY_AS_SEVEN, names=WEEKDAYS)


def parse_cron(text: str) -> Cron:
    """Parse five cron fields or a macro such as @daily. Raises InvalidSchedule."""
    _check_ascii(text)
    fields = _split_fields(_expand_macro(text))
    minute, hour, day, month, weekday = [field.lower() for field in fields]
    weekdays, nth_weekdays = _parse_weekdays(weekday)
    cron = Cron(
        fields,
        minutes=_parse_field(minute, _MINUTE),
        hours=_parse_field(hour, _HOUR),
        days=_parse_days(day),
        months=_parse_field(month, _MONTH),
        weekdays=weekdays,
        nth_weekdays=nth_weekdays,
    )
    if nth_weekdays and day != "*":
        raise InvalidSchedule(
            "ambiguous-day-fields",
            f"{quoted(weekday.upper())} picks the day of the month, so that field can't be {quoted(day)} too",
            "write * for the day of the month, and give other days a schedule of their own",
        )
    if cron.either_day and (day.startswith("*") or weekday.startswith("*")):
        raise InvalidSchedule(
            "ambiguous-day-fields",
            f"schedulers disagree whether {quoted(day)} and {quoted(weekday)} must both match, or either",
            "set one day field to *, or spell out the range (1-31/2 for */2) to mean either",
        )
    if _never_fires(cron):
        raise InvalidSchedule(
            "never-fires",
            f"this schedule never fires: month {quoted(month)} has no day {cron.days[0]}",
            "pick a day that exists, or L for the last day of the month",
        )
    return cron


def _weekday_of(day: date) -> int:
    return day.isoweekday() % _SUNDAY_AS_SEVEN


def _length_of_month(day: date) -> int:
    _, length = monthrange(day.year, day.month)
    return length


def _check_ascii(text: str) -> None:
    if text.isascii():
        return
    for character in text:
        if not character.isascii():
            message = f"{quoted(character)} (U+{ord(character):04X}) is not ASCII"
            raise InvalidSchedule("syntax", message, "retype it in plain ASCII")


def _expand_macro(text: str) -> str:
    if not text.startswith("@"):
        return text
    if text.lower() not in MACROS:
        fix = f"use cron, {listed(MACROS, 'or')}"
        raise InvalidSchedule("unsupported-macro", f"{quoted(text)} is not supported", fix)
    return MACROS[text.lower()]


def _split_fields(text: str) -> tuple[str, ...]:
    fields = tuple(text.split())
    if fields and "=" in fields[0]:
        fix = "give the zone after the schedule, as timezone=ZONE"
    elif len(fields) == 5:
        return fields
    elif "=" in text:
        fix = "give only the five fields here; an annotation takes options after the quotes"
    elif len(fields) in (6, 7):
        without_seconds = " ".join(fields[1:6])
        fix = f"if the first field is seconds, write {quoted(without_seconds)}"
    else:
        fix = "write minute, hour, day of month, month and weekday, as in '0 8 * * 1-5'"
    raise InvalidSchedule("field-count", f"cron has five fields, and {quoted(text)} has {len(fields)}", fix)


def _never_fires(cron: Cron) -> bool:
    if not cron.days or cron.either_day:
        return False
    earliest_day = cron.days[0]
    for month in cron.months:
        _, month_length = monthrange(_LEAP_YEAR, month)
        if earliest_day <= month_length:
            return False
    return True


def _parse_days(text: str) -> tuple[int, ...]:
    if text == "l":
        return ()
    return _parse_field(text, _DAY)


@lru_cache(maxsize=1024)  # most fields are one of a few texts
def _parse_weekdays(text: str) -> tuple[tuple[int, ...], tuple[NthWeekday, ...]]:
    """Return the weekdays of every week, and those that are picked with '#'."""
    if "#" in text and re.search(r"#.,[1-5l](?:,|$)", text):
        raise InvalidSchedule(
            "syntax",
            f"in {quoted(text.upper())}, what follows the comma could be a weekday or belong to the '#'",
            "repeat the weekday, as in MON#1,MON#3, or give the other weekday by name",
        )
    weekdays: set[int] = set()
    nth_weekdays = set()
    for item in _split_list(text, _WEEKDAY):
        if "#" in item:
            nth_weekdays.add(_parse_nth_weekday(item))
        else:
            weekdays.update(weekday % _SUNDAY_AS_SEVEN for weekday in _parse_item(item, _WEEKDAY))
    return tuple(sorted(weekdays)), tuple(sorted(nth_weekdays))


def _parse_nth_weekday(item: str) -> NthWeekday:
    word, _, occurrence = item.partition("#")
    if not word.isalnum() or occurrence not in _OCCURRENCES:
        raise InvalidSchedule(
            "syntax",
            f"can't read {quoted(item.upper())} in the weekday field",
            "write one weekday with #1 to #5 or #L, as in TUE#2 or MON#1,MON#3",
        )
    weekday = _parse_value(word, _WEEKDAY) % _SUNDAY_AS_SEVEN
    return NthWeekday(weekday, _OCCURRENCES[occurrence])


@lru_cache(maxsize=1024)
def _parse_field(text: str, field: _Field) -> tuple[int, ...]:
    values: set[int] = set()
    for item in _split_list(text, field):
        values.update(_parse_item(item, field))
    return tuple(sorted(values))


def _split_list(text: str, field: _Field) -> list[str]:
    items = text.split(",")
    if "*" in items and len(items) > 1:
        message = f"the {field.name} list {quoted(text)} holds a bare *"
        raise InvalidSchedule("syntax", message, "write * alone, or only values")
    return items


def _parse_item(item: str, field: _Field) -> range:
    """Return the values of one item of a list: '*', a value or a range, with or without a step."""
    match = _match_item(item, field)
    step = _parse_step(match["step"], field)
    if match["first"] is None:
        return range(field.low, field.high + 1, step)

    first = _parse_value(match["first"], field)
    if match["last"]:
        last = _parse_value(match["last"], field)
        if last < first:
            raise InvalidSchedule(
                "reversed-range",
                f"the {field.name} range {quoted(item)} runs backwards",
                f"write {_as_forward_ranges(first, last, field)}",
            )
        return range(first, last + 1, step)
    if not match["step"]:
        return range(first, first + 1)

    if field is _WEEKDAY and first > 0 and (_SUNDAY_AS_SEVEN - first) % step == 0:
        raise InvalidSchedule(
            "ambiguous-weekday-step",
            f"schedulers disagree whether the weekday {quoted(item)} includes Sunday",
            "list the days, as in MON,WED,FRI",
        )
    return range(first, field.high + 1, step)


def _match_item(item: str, field: _Field) -> re.Match[str]:
    match = _ITEM.fullmatch(item)
    if match and _has_only_values(match, field):
        return match
    if re.fullmatch(_HASHED, item):
        raise InvalidSchedule(
            "hashed-or-random",
            f"the hashed or random {field.name} {quoted(item.upper())} is not supported",
            "write a fixed time, and add spread=10m to scatter the load",
        )
    if re.fullmatch(_EXTENSION, item):
        message = f"{quoted(item.upper())} is not supported in the {field.name} field"
        raise InvalidSchedule("unsupported-extension", message, _instead_of_extension(item, field))

    if match:
        return match  # with an unknown word, which `_parse_value` reports
    fix = "write *, a value, a range (1-5), a step (*/15) or a list (1,15) without spaces"
    if not item:
        raise InvalidSchedule("syntax", f"a {field.name} is missing", fix)
    raise InvalidSchedule("syntax", f"can't read {quoted(item)} in the {field.name} field", fix)


def _has_only_values(match: re.Match[str], field: _Field) -> bool:
    words = [word for word in (match["first"], match["last"]) if word]
    return all(word.isdigit() or word in field.names for word in words)


def _instead_of_extension(item: str, field: _Field) -> str:
    """Return what to write for another scheduler's syntax."""
    if item == "?":
        return "write * instead"
    if "#" in item:
        return "'#' belongs in the weekday field, as in '0 9 * * TUE#2'"
    if field is not _WEEKDAY or "l" not in item:
        return "use numbers, ranges and steps, or L alone as day of month"

    word = item.strip("l")
    if word in WEEKDAYS:
        return f"write {word.upper()}#L for the last such day of the month"
    # A number is no guide to the day, since Quartz counts Sunday as 1.
    return "name the day and add #L, as in FRI#L for the last Friday of the month"


def _parse_step(digits: str | None, field: _Field) -> int:
    if digits is None:
        return 1
    step = int(digits)
    largest_step = field.high - field.low + 1
    if not 1 <= step <= largest_step:
        raise InvalidSchedule(
            "bad-step",
            f"a step of {quoted(digits)} doesn't fit the {field.name} field",
            f"use 1 to {largest_step}; a longer rhythm needs the next field or several schedules",
        )
    return step


def _parse_value(word: str, field: _Field) -> int:
    if word in field.names:
        return field.low + field.names.index(word)
    fix = f"use {field.low} to {field.highest_written}"
    if field.names:
        fix += f", or {field.names[0].upper()} to {field.names[-1].upper()} in three letters"
    if not word.isdigit():
        raise InvalidSchedule("syntax", f"{quoted(word)} is not a valid {field.name}", fix)
    value = int(word)
    if not field.low <= value <= field.highest_written:
        raise InvalidSchedule("out-of-range", f"{field.name} {quoted(word)} is out of range", fix)
    return value


def _as_forward_ranges(first: int, last: int, field: _Field) -> str:
    """Spell a range that wraps round, such as the hours 22-2, as a list: '22-23,0-2'."""
    after_wrap = _spell_range(field.low, last)
    if first > field.high:  # Sunday as 7, which is where the second part begins
        return after_wrap
    before_wrap = _spell_range(first, field.high)
    return f"{before_wrap},{after_wrap}"


def _spell_range(first: int, last: int) -> str:
    if first == last:
        return str(first)
    return f"{first}-{last}"
