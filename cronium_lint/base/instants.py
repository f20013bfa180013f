"""Instants, and the forms in which they are printed.

An instant is an aware datetime in UTC. No other zone will do, because Python compares two datetimes of
one zone by their wall clocks, which is wrong around a clock change.
"""

from collections.abc import Callable
from datetime import UTC, datetime, tzinfo

Clock = Callable[[], datetime]

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
NEVER = datetime(9000, 1, 1, tzinfo=UTC)


def system_clock() -> datetime:
    return datetime.now(UTC)


def iso(instant: datetime) -> str:
    """Return text like '2027-03-01T02:00:00Z', which is the form of every instant in JSON."""
    return instant.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def iso_or_none(instant: datetime | None) -> str | None:
    if instant is None:
        return None
    return iso(instant)


def clock_time(instant: datetime, zone: tzinfo = UTC) -> str:
    """Return text like '02:00', with the seconds only if they aren't zero."""
    local = instant.astimezone(zone)
    if local.second:
        return local.strftime("%H:%M:%S")
    return local.strftime("%H:%M")


def day_and_time(instant: datetime, zone: tzinfo = UTC) -> str:
    """Return text like 'Mon 2027-03-01 02:00', without the zone's name."""
    return f"{instant.astimezone(zone):%a %Y-%m-%d} {clock_time(instant, zone)}"


def readable(instant: datetime, zone: tzinfo = UTC) -> str:
    """Return text like 'Mon 2027-03-01 02:00 Asia/Tokyo'."""
    return f"{day_and_time(instant, zone)} {zone}"
