"""Hints for someone who asks `why` about the wrong time, because of a time zone or a clock change."""

from datetime import UTC, datetime, timedelta, tzinfo

from cronium_lint.base.durations import DAY, HOUR
from cronium_lint.base.instants import EPOCH, NEVER, clock_time, iso
from cronium_lint.schedule.schedule import Schedule
from cronium_lint.schedule.zones import clocks_change_on, first_instant_from, instants_at, parse_time

_LONGEST_CLOCK_CHANGE = 2 * HOUR
# How far back to look for a season in which the zone had another offset.
_LOOK_BACKS = (7 * DAY, 60 * DAY, 120 * DAY, 180 * DAY)


def zone_hints(schedule: Schedule, at: datetime, typed: str, now: datetime) -> list[str]:
    """Return hints for an instant at which the schedule isn't due. `typed` is the text it was read from."""
    zone = schedule.zone
    typed_zone = _offset_in(typed)
    if typed_zone is None:
        return [_missing_offset_hint(schedule, typed, now)]

    hints = []
    typed_time = clock_time(at, typed_zone)
    wall_time = at.astimezone(typed_zone).replace(tzinfo=None)
    in_schedule_zone = first_instant_from(wall_time, zone)
    if schedule.holds(in_schedule_zone):
        converted = f"{clock_time(in_schedule_zone, typed_zone)} {typed_zone}"
        hints.append(f"{typed_time} means {zone} here; that is {converted}. timezone= sets the zone.")

    for run in (schedule.last_before(at), schedule.next_after(at)):
        if run not in (EPOCH, NEVER) and _has_moved_from(at, run, zone):
            hints.append(
                f"The clocks in {zone} have changed: {clock_time(run, zone)} there used to be "
                f"{typed_time} {typed_zone}, and is {clock_time(run, typed_zone)} on that day."
            )
    return hints


def clock_change_hint(schedule: Schedule, at: datetime) -> str | None:
    """Return what a clock change around `at` did to the schedule's nearest run, if anything."""
    wall_time = _nearest_affected_time(schedule, at)
    if wall_time is None:
        return None

    zone = schedule.zone
    occurrences = instants_at(wall_time, zone)
    if occurrences:
        if schedule.cron.fixed_time:
            effect = "a fixed time runs only at the first"
        else:
            effect = "this schedule runs at both"
        both = " and ".join(map(iso, occurrences))
        return f"The clocks in {zone} go back that day, so {wall_time:%H:%M} comes twice ({both}); {effect}."

    if schedule.cron.fixed_time:
        moved_to = first_instant_from(wall_time, zone)
        effect = f"its run is due at {clock_time(moved_to, zone)} instead"
    else:
        effect = "it has no run"
    return f"The clocks in {zone} go forward that day, so there is no {wall_time:%H:%M}; {effect}."


def _missing_offset_hint(schedule: Schedule, typed: str, now: datetime) -> str:
    hint = f"A time without an offset is in {schedule.zone}, the schedule's zone."
    in_utc = parse_time(typed, UTC, now)
    if schedule.holds(in_utc):
        hint += f" {clock_time(in_utc)} UTC is a due time: ask with --at {iso(in_utc)}."
    return hint


def _has_moved_from(at: datetime, run: datetime, zone: tzinfo) -> bool:
    """Return whether `run` would be at `at` if the zone still had the offset of a recent season."""
    current_offset = _utc_offset(run, zone)
    for look_back in _LOOK_BACKS:
        earlier_offset = _utc_offset(run - look_back, zone)
        if earlier_offset - current_offset == run - at:
            return True
    return False


def _nearest_affected_time(schedule: Schedule, at: datetime) -> datetime | None:
    """Return the schedule's wall time near `at` that a clock change skips or repeats, if there is one."""
    zone = schedule.zone
    day = at.astimezone(zone).date()
    if not clocks_change_on(day, zone) or not schedule.fires_on(day):
        return None

    def distance(wall_time: datetime) -> timedelta:
        return abs(first_instant_from(wall_time, zone) - at)

    nearby = []
    for wall_time in schedule.wall_times(day):
        is_affected = len(instants_at(wall_time, zone)) != 1
        if is_affected and distance(wall_time) <= _LONGEST_CLOCK_CHANGE:
            nearby.append(wall_time)
    return min(nearby, key=distance, default=None)


def _offset_in(typed: str) -> tzinfo | None:
    """Return the UTC offset that a typed time ends in, if any."""
    text = typed.strip()
    if text.lower().endswith(("z", "utc")):
        return UTC
    try:
        return datetime.fromisoformat(text).tzinfo
    except ValueError:
        return None


def _utc_offset(instant: datetime, zone: tzinfo) -> timedelta:
    return instant.astimezone(zone).utcoffset() or timedelta()
