"""Why a time may not be the one that its asker had in mind: zones, and clock changes."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo

from cronium_lint.base.durations import DAY, HOUR
from cronium_lint.base.instants import clock_time, iso
from cronium_lint.schedule.schedule import Schedule
from cronium_lint.schedule.zones import clocks_change_on, first_instant_from, instants_at, parse_time

_NEAR = 2 * HOUR  # no clock change is longer
_A_SEASON_AGO = tuple(days * DAY for days in (7, 60, 120, 180))


def zone_mix_ups(schedule: Schedule, at: datetime, typed: str, now: datetime) -> Iterator[str]:
    """For an instant that `schedule` doesn't hold, and the text that it was read from."""
    zone = schedule.zone
    if (typed_in := _offset_in(typed)) is None:
        meant = parse_time(typed, UTC, now)
        hint = f" {clock_time(meant)} UTC is a due time: ask with --at {iso(meant)}."
        yield f"A time without an offset is in {zone}, the schedule's zone." + hint * schedule.holds(meant)
        return
    wall = at.astimezone(typed_in).replace(tzinfo=None)
    if schedule.holds(run := first_instant_from(wall, zone)):
        there = f"{clock_time(run, typed_in)} {typed_in}"
        yield f"{clock_time(at, typed_in)} means {zone} here; that is {there}. timezone= sets the zone."
    for run in (schedule.last_before(at), schedule.next_after(at)):
        if any(_offset(run - ago, zone) - _offset(run, zone) == run - at for ago in _A_SEASON_AGO):
            yield (
                f"The clocks in {zone} have changed: {clock_time(run, zone)} there used to be "
                f"{clock_time(at, typed_in)} {typed_in}, and is {clock_time(run, typed_in)} on that day."
            )


def clock_change(schedule: Schedule, at: datetime) -> Iterator[str]:
    """What a change around `at` did to the schedule's nearest run, if anything."""
    zone = schedule.zone
    day = at.astimezone(zone).date()
    if not (clocks_change_on(day, zone) and schedule.fires_on(day)):
        return
    touched = [wall for wall in schedule.wall_times(day) if len(instants_at(wall, zone)) != 1]
    distances = {wall: abs(first_instant_from(wall, zone) - at) for wall in touched}
    if not touched or distances[wall := min(touched, key=distances.__getitem__)] > _NEAR:
        return
    is_fixed = schedule.cron.fixed_time
    if both := instants_at(wall, zone):
        runs = "a fixed time runs only at the first" if is_fixed else "this schedule runs at both"
        times = " and ".join(map(iso, both))
        yield f"The clocks in {zone} go back that day, so {wall:%H:%M} comes twice ({times}); {runs}."
    else:
        moved = clock_time(first_instant_from(wall, zone), zone)
        fate = f"its run is due at {moved} instead" if is_fixed else "it has no run"
        yield f"The clocks in {zone} go forward that day, so there is no {wall:%H:%M}; {fate}."


def _offset_in(text: str) -> tzinfo | None:
    if text.strip().lower().endswith(("z", "utc")):
        return UTC
    with suppress(ValueError):
        return datetime.fromisoformat(text.strip()).tzinfo
    return None


def _offset(instant: datetime, zone: tzinfo) -> timedelta:
    return instant.astimezone(zone).utcoffset() or timedelta()
