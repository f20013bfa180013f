"""Hazards: the windows of time in which moving a schedule doubles or drops a run.

A change keeps the old schedule's runs until it takes effect, and the new schedule's runs from then on.
So where an old run and a new run stand for the same work, a change between the two gives both or neither.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from datetime import UTC, date, datetime, timedelta, tzinfo
from itertools import islice, pairwise
from typing import NamedTuple

from cronium_lint.base.durations import DAY, HOUR
from cronium_lint.schedule.calendar import Rhythm
from cronium_lint.schedule.periods import period_of
from cronium_lint.schedule.schedule import Schedule, runs_after

HORIZON = 35 * DAY

# A run's spacing is the distance to its nearest neighbour in the same schedules.
_LARGEST_SPACING_RATIO = 2.5  # between two runs that stand for the same work
_LEAST_SPACING = {"week": 36 * HOUR, "month": 8 * DAY, "year": 45 * DAY}
# How far beyond the horizon to look. Rare runs need years for their neighbours; frequent ones need days.
_MARGINS = (800 * DAY, 45 * DAY, 9 * DAY)
_WEEKLY_MARGINS = (16 * DAY, 9 * DAY)
_NO_NEIGHBOUR = 2 * _MARGINS[0]
_MOST_RUNS = 500

_Period = tuple[datetime, datetime]


class Hazard(NamedTuple):
    """A run that moves from `old` to `new`."""

    old: datetime
    new: datetime

    @property
    def doubles(self) -> bool:
        return self.old < self.new

    @property
    def start(self) -> datetime:
        return min(self.old, self.new)

    @property
    def end(self) -> datetime:
        return max(self.old, self.new)


class _Side(NamedTuple):
    """The runs of either the old or the new schedules."""

    runs: list[datetime]
    unpaired: dict[datetime, timedelta]  # the runs that have no counterpart yet, each with its spacing

    def count_runs(self, period: _Period) -> int:
        start, end = period
        return bisect_left(self.runs, end) - bisect_left(self.runs, start)

    def unpaired_by_period(self, unit: str, zone: tzinfo) -> dict[_Period, list[datetime]]:
        groups = defaultdict(list)
        for run in self.unpaired:
            groups[period_of(run, unit, zone)].append(run)
        return groups

    def unpaired_by_cycle(
        self, schedule: Schedule, start: date, cycle: timedelta
    ) -> dict[int, list[datetime]]:
        """Return one schedule's unpaired runs, by the number of whole cycles since `start`."""
        groups = defaultdict(list)
        for run in self.unpaired:
            if schedule.holds(run):
                day = run.astimezone(schedule.zone).date()
                groups[(day - start) // cycle].append(run)
        return groups


def find_hazards(old: Collection[Schedule], new: Collection[Schedule], now: datetime) -> list[Hazard]:
    """Return the hazards that end after `now` and start within the horizon, earliest first."""
    # A line that has run its course and is given new dates starts new work.
    old = _not_ended(old, now)
    new = _not_ended(new, now)
    if not old or not new or set(old) == set(new):
        return []
    if any(_is_always_frequent(schedule) for schedule in (*old, *new)):
        return []

    margin = _choose_margin(old, new, now)
    old_runs = list(_runs_within(old, now, margin))
    new_runs = list(_runs_within(new, now, margin))
    old_side = _Side(old_runs, _unshared_runs(old_runs, shared=set(new_runs)))
    new_side = _Side(new_runs, _unshared_runs(new_runs, shared=set(old_runs)))
    old_spacings = dict(old_side.unpaired)

    hazards = []
    for old_schedule, new_schedule in _moved_rhythms(old, new):
        hazards += _pair_runs_by_cycle(old_side, old_schedule, new_side, new_schedule)
    hazards += _pair_nearby_runs(old_side, new_side)
    zone = common_zone(new)
    for unit in ("day", "week", "month", "year"):
        hazards += _pair_runs_by_period(old_side, new_side, unit, zone)

    hazards = _without_late_runs(hazards, old_spacings, set(new_runs) - set(old_runs))
    upcoming = [hazard for hazard in hazards if hazard.end > now and hazard.start < now + HORIZON]
    return sorted(upcoming, key=lambda hazard: hazard.start)


def common_zone(schedules: Iterable[Schedule]) -> tzinfo:
    """Return the zone that all the schedules share, or UTC if they differ."""
    zones = {schedule.zone for schedule in schedules}
    if len(zones) == 1:
        return zones.pop()
    return UTC


def _not_ended(schedules: Iterable[Schedule], now: datetime) -> list[Schedule]:
    """Return the schedules whose last day, if they have one, is today or later."""
    current = []
    for schedule in schedules:
        today = now.astimezone(schedule.zone).date()
        if schedule.calendar is None or schedule.calendar.end >= today:
            current.append(schedule)
    return current


def _is_always_frequent(schedule: Schedule) -> bool:
    """Return whether the schedule fires more than once in every hour of the year."""
    cron = schedule.cron
    all_year = cron.every_day_of_its_months and len(cron.months) == 12
    return all_year and cron.every_hour and len(cron.minutes) > 1


def _choose_margin(old: Collection[Schedule], new: Collection[Schedule], now: datetime) -> timedelta:
    """Return the widest margin in which neither side has too many runs, or else the narrowest."""
    margins: tuple[timedelta, ...] = _MARGINS
    if _fires_every_week(old) and _fires_every_week(new):
        margins = _WEEKLY_MARGINS
    for margin in margins[:-1]:
        if _has_few_runs(old, now, margin) and _has_few_runs(new, now, margin):
            return margin
    return margins[-1]


def _fires_every_week(schedules: Iterable[Schedule]) -> bool:
    for schedule in schedules:
        cron = schedule.cron
        if schedule.calendar or not cron.weekdays:
            continue
        if len(cron.months) == 12 and (len(cron.days) == 31 or cron.either_day):
            return True
    return False


def _has_few_runs(schedules: Iterable[Schedule], now: datetime, margin: timedelta) -> bool:
    first_runs = list(islice(_runs_within(schedules, now, margin), _MOST_RUNS + 1))
    return len(first_runs) <= _MOST_RUNS


def _runs_within(schedules: Iterable[Schedule], now: datetime, margin: timedelta) -> Iterator[datetime]:
    """Yield the runs from `margin` before now until `margin` after the horizon."""
    end = now + HORIZON + margin
    for run in runs_after(schedules, now - margin):
        if run >= end:
            return
        yield run


def _unshared_runs(runs: list[datetime], shared: set[datetime]) -> dict[datetime, timedelta]:
    """Return the spacing of each run that only this side has, if it is an hour or more."""
    gaps = [later - earlier for earlier, later in pairwise(runs)]
    gaps = [_NO_NEIGHBOUR, *gaps, _NO_NEIGHBOUR]
    spacings = {}
    for index, run in enumerate(runs):
        spacing = min(gaps[index], gaps[index + 1])
        if run not in shared and spacing >= HOUR:
            spacings[run] = spacing
    return spacings


def _moved_rhythms(old: Collection[Schedule], new: Collection[Schedule]) -> list[tuple[Schedule, Schedule]]:
    """Return each edited schedule that has kept its `every`, as it was and as it is."""
    added = [schedule for schedule in new if schedule not in old]
    pairs = []
    for before in old:
        rhythm = _rhythm_of(before)
        if rhythm is None or before in new:
            continue
        for after in added:
            if _rhythm_of(after) == rhythm:
                pairs.append((before, after))
                added.remove(after)
                break
    return pairs


def _rhythm_of(schedule: Schedule) -> Rhythm | None:
    if schedule.calendar is None:
        return None
    return schedule.calendar.every


def _pair_runs_by_cycle(old: _Side, before: Schedule, new: _Side, after: Schedule) -> list[Hazard]:
    """Pair runs in order, in each old cycle of `every` and the new cycle that is nearest to it."""
    assert before.calendar and before.calendar.every and after.calendar
    cycle = before.calendar.every.cycle
    shift = _nearest_shift(after.calendar.start - before.calendar.start, cycle)
    old_by_cycle = old.unpaired_by_cycle(before, before.calendar.start, cycle)
    new_by_cycle = new.unpaired_by_cycle(after, before.calendar.start + shift, cycle)

    hazards = []
    for number, old_runs in old_by_cycle.items():
        new_runs = new_by_cycle.get(number, [])
        if len(old_runs) == len(new_runs):
            for old_run, new_run in zip(old_runs, new_runs, strict=True):
                hazards.append(_pair(old, old_run, new, new_run))
    return hazards


def _nearest_shift(moved_by: timedelta, cycle: timedelta) -> timedelta:
    """Return the shortest move with the same effect. Half a cycle goes the way that `start` has moved."""
    later = moved_by % cycle
    earlier = later - cycle
    if later == -earlier and moved_by < timedelta():
        return earlier
    return min(later, earlier, key=abs)


def _pair_nearby_runs(old: _Side, new: _Side) -> list[Hazard]:
    """Pair the runs that moved by less than a quarter of their spacing."""
    hazards = []
    candidates = list(new.unpaired)
    for old_run, old_spacing in list(old.unpaired.items()):
        position = bisect_left(candidates, old_run)
        neighbours = candidates[max(position - 1, 0) : position + 1]
        for new_run in neighbours:
            new_spacing = new.unpaired.get(new_run)
            if new_spacing is None or not _are_similar(old_spacing, new_spacing):
                continue
            if abs(old_run - new_run) < min(old_spacing, new_spacing) / 4:
                hazards.append(_pair(old, old_run, new, new_run))
                break
    return hazards


def _pair_runs_by_period(old: _Side, new: _Side, unit: str, zone: tzinfo) -> list[Hazard]:
    """Pair runs in order, in each day, week, month or year where both sides have equally many."""
    hazards = []
    new_by_period = new.unpaired_by_period(unit, zone)
    for period, old_runs in old.unpaired_by_period(unit, zone).items():
        new_runs = new_by_period.get(period, [])
        if len(old_runs) != len(new_runs) or old.count_runs(period) != new.count_runs(period):
            continue
        for old_run, new_run in zip(old_runs, new_runs, strict=True):
            if _suit_period(old.unpaired[old_run], new.unpaired[new_run], unit):
                hazards.append(_pair(old, old_run, new, new_run))
    return hazards


def _pair(old: _Side, old_run: datetime, new: _Side, new_run: datetime) -> Hazard:
    """Mark two runs as paired, and return the hazard between them."""
    del old.unpaired[old_run]
    del new.unpaired[new_run]
    return Hazard(old_run, new_run)


def _without_late_runs(
    hazards: list[Hazard], old_spacings: dict[datetime, timedelta], only_new_runs: set[datetime]
) -> list[Hazard]:
    """Leave out the hazards whose missed run is made up for by a run that the change adds."""
    moved_runs = {hazard.new for hazard in hazards}
    added_runs = sorted(only_new_runs - moved_runs)
    return [hazard for hazard in hazards if not _is_made_up(hazard, old_spacings[hazard.old], added_runs)]


def _is_made_up(hazard: Hazard, old_spacing: timedelta, added_runs: list[datetime]) -> bool:
    """Return whether a missed run is only late, because the new schedules add a run soon after it."""
    if hazard.doubles:
        return False
    position = bisect_left(added_runs, hazard.old)
    if position == len(added_runs):
        return False
    return added_runs[position] - hazard.old < old_spacing / 2


def _suit_period(old_spacing: timedelta, new_spacing: timedelta, unit: str) -> bool:
    """Return whether two runs are rare enough to be paired anywhere in a period of this length."""
    if unit == "day":
        return True
    return _are_similar(old_spacing, new_spacing) and min(old_spacing, new_spacing) > _LEAST_SPACING[unit]


def _are_similar(old_spacing: timedelta, new_spacing: timedelta) -> bool:
    return max(old_spacing, new_spacing) <= _LARGEST_SPACING_RATIO * min(old_spacing, new_spacing)
