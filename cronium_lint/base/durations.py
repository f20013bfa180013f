"""Durations as people write them: 90s, 5m, 4h, 2d, 1w, 1h30m."""

import re
from datetime import timedelta

from cronium_lint.base.errors import InvalidValue
from cronium_lint.base.text import quoted

SECOND = timedelta(seconds=1)
MINUTE = timedelta(minutes=1)
HOUR = timedelta(hours=1)
DAY = timedelta(days=1)
WEEK = timedelta(weeks=1)

_PRINTED_UNITS = {"d": DAY, "h": HOUR, "m": MINUTE, "s": SECOND}
_UNITS = {"w": WEEK, **_PRINTED_UNITS}
_PART = re.compile(r"([0-9]{1,8})([wdhms])")
_LONGEST = 3650 * DAY


def parse_duration(text: str) -> timedelta:
    """Return the duration that `text` stands for, or raise InvalidValue."""
    compact = text.lower().replace(" ", "")
    parts = _PART.findall(compact)
    leftover = _PART.sub("", compact)
    if not parts or len(parts) > len(_UNITS) or leftover:
        raise InvalidValue(f"{quoted(text)} is not a duration", "write it like 90s, 5m, 4h, 2d or 1h30m")

    duration = timedelta()
    for number, unit in parts:
        duration += int(number) * _UNITS[unit]
        if duration > _LONGEST:
            raise InvalidValue(f"{quoted(text)} is longer than ten years", "use a shorter duration")
    return duration


def format_duration(duration: timedelta) -> str:
    """Return a duration without its sign, in its two largest units, which is all that a reader takes in."""
    rest = abs(duration)
    if timedelta() < rest < SECOND:
        return f"{rest.microseconds // 1000}ms"
    parts = []
    for unit, length in _PRINTED_UNITS.items():
        number, rest = divmod(rest, length)
        if number:
            parts.append(f"{number}{unit}")
    if not parts:
        return "0s"
    return "".join(parts[:2])
