"""Time zones and their clock changes, from the tzdata package so that the host never matters."""

import re
from bisect import bisect_left
from datetime import UTC, date, datetime, time, tzinfo
from functools import cache
from pathlib import Path

import tzdata

from cronium_lint.base.durations import DAY, SECOND
from cronium_lint.base.errors import InvalidValue
from cronium_lint.base.text import closest, quoted

FIRST_YEAR = 1971
LAST_YEAR = 2999

_DATA = Path(tzdata.__file__).parent
_LAST_SECOND = time(23, 59, 59, fold=1)  # of a day: the later one, if the clocks show it twice
_ABBREVIATIONS = {
    "aest": "Australia/Sydney",
    "bst": "Europe/London",
    "cdt": "America/Chicago",
    "cest": "Europe/Berlin",
    "cst": "America/Chicago",
    "edt": "America/New_York",
    "ist": "Asia/Kolkata",
    "jst": "Asia/Tokyo",
    "kst": "Asia/Seoul",
    "pdt": "America/Los_Angeles",
    "pst": "America/Los_Angeles",
}


def canonical_zone(name: str) -> str:
    """Return the IANA spelling of `name`, which may be in any letter case. Raises InvalidValue."""
    canonical = _zone_names().get(name.lower())
    if canonical:
        return canonical
    if re.fullmatch(r"(?i)(?:utc|gmt)?\s*[-+]\d[\d:]*", name):
        message = f"{quoted(name)} is an offset, not a time zone"
        raise InvalidValue(message, "name a place, such as Asia/Tokyo")

    message = f"{quoted(name)} is not a time zone"
    suggestion = _suggest_zone(name)
    if suggestion:
        raise InvalidValue(message, f"did you mean '{suggestion}'?")
    raise InvalidValue(message, "use an IANA name such as Europe/Berlin")


@cache
def load_zone(name: str) -> tzinfo:
    if name == "UTC":
        return UTC
    from zoneinfo import ZoneInfo  # imported late, as most schedules are in UTC

    name = canonical_zone(name)
    with (_DATA / "zoneinfo" / name).open("rb") as file:
        return ZoneInfo.from_file(file, key=name)


def instants_at(wall: datetime, zone: tzinfo) -> tuple[datetime, ...]:
    """Return the instants at which the clocks show `wall`: none if they skip it, two if they repeat it."""
    by_old_offset, by_new_offset = _by_both_offsets(wall, zone)
    if by_old_offset == by_new_offset:
        return (by_old_offset,)
    if by_old_offset < by_new_offset:
        return (by_old_offset, by_new_offset)
    return ()


def first_instant_from(wall: datetime, zone: tzinfo) -> datetime:
    """Return the first instant at which the clocks show `wall`, or the end of the gap if they skip it."""
    by_old_offset, by_new_offset = _by_both_offsets(wall, zone)
    if by_old_offset <= by_new_offset:
        return by_old_offset

    # The clocks jump somewhere between the two instants, and zoneinfo doesn't say where.
    def wall_time_after(seconds: int) -> datetime:
        instant = by_new_offset + seconds * SECOND
        return instant.astimezone(zone).replace(tzinfo=None)

    gap_seconds = (by_old_offset - by_new_offset) // SECOND
    seconds_until_jump = bisect_left(range(gap_seconds + 1), wall, key=wall_time_after)
    return by_new_offset + seconds_until_jump * SECOND


def start_of_day(day: date, zone: tzinfo) -> datetime:
    return first_instant_from(datetime.combine(day, time()), zone)


def start_of_next_day(instant: datetime, zone: tzinfo) -> datetime:
    return start_of_day(instant.astimezone(zone).date() + DAY, zone)


def clocks_change_on(day: date, zone: tzinfo) -> bool:
    first = datetime.combine(day, time.min, zone)
    last = datetime.combine(day, _LAST_SECOND, zone)
    return first.utcoffset() != last.utcoffset()


def is_bare_date(text: str) -> bool:
    """Return whether a time that a user typed is only a date, and so may stand for that whole day."""
    return bool(re.fullmatch(r"\d{4}-\d\d-\d\d", text.strip()))


def parse_coming_time(text: str, zone: tzinfo, after: datetime) -> datetime:
    """Like `parse_time`, but a time without a date is the first such time after `after`."""
    return parse_time(text, zone, after.astimezone(zone) + DAY)


def parse_time(text: str, zone: tzinfo, now: datetime) -> datetime:
    """Parse a time that a user typed, and return it in UTC. Raises InvalidValue.

    Without an offset, it is in `zone`. Without a date, it is the latest such time up to `now`.
    """
    text = text.strip()
    try:
        if re.fullmatch(r"\d\d?:\d\d(:\d\d)?", text):
            typed = _latest_wall_time(text, zone, now)
        else:
            typed = datetime.fromisoformat(re.sub(r"(?i)\s*(z|utc)$", "Z", text))
    except ValueError:
        raise InvalidValue(
            f"{quoted(text)} is not a time that cronium can read",
            "write it like 03:00, '2027-03-01 03:00' or 2027-03-01T03:00:00Z",
        ) from None
    if not FIRST_YEAR <= typed.year <= LAST_YEAR:
        fix = f"give a year from {FIRST_YEAR} to {LAST_YEAR}"
        raise InvalidValue(f"{quoted(text)} is not a time in range", fix)
    if typed.tzinfo:
        return typed.astimezone(UTC)
    return first_instant_from(typed, zone)


@cache
def _zone_names() -> dict[str, str]:
    """Return every zone's IANA name, by its lower-case spelling."""
    names = (_DATA / "zones").read_text().split()
    return {name.lower(): name for name in names if name != "Factory"}


def _suggest_zone(name: str) -> str | None:
    """Return the zone that an abbreviation, a city or a misspelt name probably stands for."""
    if name.lower() in _ABBREVIATIONS:
        return _ABBREVIATIONS[name.lower()]
    zones = _zone_names().values()
    # Reversed, so that the first of several zones with the same city wins.
    zones_by_city = {_city(zone): zone for zone in reversed(zones)}
    city = closest(_city(name), zones_by_city)
    if city:
        return zones_by_city[city]
    return closest(name, zones)


def _city(zone_name: str) -> str:
    return zone_name.rpartition("/")[2]


def _by_both_offsets(wall: datetime, zone: tzinfo) -> tuple[datetime, datetime]:
    """Return `wall` in UTC by the offsets before and after a clock change that touches it, if any does."""
    by_old_offset = wall.replace(tzinfo=zone, fold=0).astimezone(UTC)
    by_new_offset = wall.replace(tzinfo=zone, fold=1).astimezone(UTC)
    return by_old_offset, by_new_offset


def _latest_wall_time(time_of_day: str, zone: tzinfo, now: datetime) -> datetime:
    hour, _, rest = time_of_day.partition(":")
    clock = time.fromisoformat(f"{hour.zfill(2)}:{rest}")
    local_now = now.astimezone(zone).replace(tzinfo=None)
    today = datetime.combine(local_now.date(), clock)
    if today > local_now:
        return today - DAY
    return today
