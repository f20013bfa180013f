"""A schedule in a time zone, and the instants at which it fires."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import cached_property, lru_cache
from heapq import merge
from itertools import groupby, takewhile
from typing import Literal

from cronium_lint.base.durations import DAY, SECOND
from cronium_lint.schedule.cron import Cron
from cronium_lint.schedule.periods import period_of
from cronium_lint.schedule.zones import clocks_change_on, first_instant_from, instants_at, load_zone

_FORWARDS = DAY
_BACKWARDS = -DAY


@dataclass(frozen=True)
class Schedule:
    """A parsed schedule in a time zone. Two schedules are equal when their text and zone are."""

    text: str
    zone_name: str
    cron: Cron = field(compare=False, repr=False)
    # Only Digdag's forms have these two.
    second: int = field(compare=False, default=0)
    session: Literal["hour", "day"] | None = field(compare=False, default=None)

    @property
    def zone(self) -> tzinfo:
        return load_zone(self.zone_name)

    def after(self, instant: datetime) -> Iterator[datetime]:
        """Yield every run strictly after `instant`, in order."""
        first_day = instant.astimezone(self.zone).date()
        for day in self._matching_days(first_day, _FORWARDS):
            midnight, offsets = self._runs_on(day)
            passed = bisect_right(offsets, (instant - midnight).total_seconds())
            for offset in offsets[passed:]:
                # Moving `instant` on keeps two days from giving the same run when the clocks skip midnight.
                instant = midnight + offset * SECOND
                yield instant

    def before(self, instant: datetime) -> Iterator[datetime]:
        """Yield every run strictly before `instant`, latest first."""
        last_day = instant.astimezone(self.zone).date()
        for day in self._matching_days(last_day, _BACKWARDS):
            midnight, offsets = self._runs_on(day)
            passed = bisect_left(offsets, (instant - midnight).total_seconds())
            for offset in reversed(offsets[:passed]):
                instant = midnight + offset * SECOND
                yield instant

    def between(self, after: datetime, through: datetime) -> Iterator[datetime]:
        """Yield the runs strictly after `after`, up to and including `through`."""
        return takewhile(lambda run: run <= through, self.after(after))

    def next_after(self, instant: datetime) -> datetime:
        return _next_after(self, instant)

    def last_before(self, instant: datetime) -> datetime:
        return next(self.before(instant))

    def holds(self, instant: datetime) -> bool:
        """Return whether the schedule fires at exactly this instant."""
        return self.next_after(instant - SECOND) == instant

    def session_time(self, run: datetime) -> datetime:
        """Return Digdag's session time: the start of the stretch of time that a run stands for."""
        if self.session is None:
            return run
        start, _ = period_of(run, self.session, self.zone)
        return start

    def fires_on(self, day: date) -> bool:
        return self.cron.matches(day)

    def wall_times(self, day: date) -> list[datetime]:
        """Return the schedule's times of day on `day` as naive datetimes, ignoring clock changes."""
        midnight = datetime.combine(day, time())
        return [midnight + second * SECOND for second in self._seconds_of_day]

    @cached_property
    def _seconds_of_day(self) -> tuple[int, ...]:
        seconds = []
        for hour in self.cron.hours:
            for minute in self.cron.minutes:
                seconds.append(hour * 3600 + minute * 60 + self.second)
        return tuple(seconds)

    def _runs_on(self, day: date) -> tuple[datetime, Sequence[int]]:
        """Return a day's midnight in UTC, and its runs as ascending seconds from then.

        Seconds keep dense schedules cheap, as all ordinary days share one tuple of them.
        """
        zone = self.zone
        midnight = datetime.combine(day, time(), zone).astimezone(UTC)
        if not clocks_change_on(day, zone):
            return midnight, self._seconds_of_day

        fixed_time = self.cron.fixed_time
        runs = set()
        for wall_time in self.wall_times(day):
            if fixed_time:
                runs.add(first_instant_from(wall_time, zone))
            else:
                runs.update(instants_at(wall_time, zone))
        return midnight, sorted((run - midnight) // SECOND for run in runs)

    def _matching_days(self, start: date, direction: timedelta) -> Iterator[date]:
        """Yield the days on which the schedule fires, beginning with `start` if it is one."""
        pattern = self._day_pattern
        day = start - direction
        while True:
            if pattern is None:
                day += direction
            else:
                day = _adjacent_day(pattern, day, direction)
            yield day

    @cached_property
    def _day_pattern(self) -> str | None:
        """The schedule's days as an expression for croniter, or None if it fires every day.

        The fields are plain lists, the only spelling that croniter reads as we do.
        """
        cron = self.cron
        months = _as_list(cron.months, full_length=12)
        if cron.every_day_of_its_months:
            if months == "*":
                return None
            return f"0 0 * {months} *"
        days = _as_list(cron.days, full_length=31) or "L"
        weekdays = _as_list(cron.weekdays, full_length=7)
        return f"0 0 {days} {months} {weekdays}"


def runs_after(schedules: Iterable[Schedule], instant: datetime) -> Iterator[datetime]:
    """Yield the runs of several schedules after `instant`, in order and without duplicates."""
    runs_by_schedule = [schedule.after(instant) for schedule in set(schedules)]
    for run, _duplicates in groupby(merge(*runs_by_schedule)):
        yield run


@lru_cache(maxsize=4096)  # thousands of jobs share a schedule, and all ask at the same instant
def _next_after(schedule: Schedule, instant: datetime) -> datetime:
    return next(schedule.after(instant))


@lru_cache(maxsize=4096)  # croniter is slow, and many schedules share their days
def _adjacent_day(pattern: str, day: date, direction: timedelta) -> date:
    """Return the nearest day after or before `day` that matches the pattern."""
    from croniter import croniter  # imported late, as most files lint without it

    # croniter gets a naive time: with a zone, it doubles runs when the clocks go back.
    days = croniter(pattern, datetime.combine(day, time()))
    if direction == _FORWARDS:
        return days.get_next(datetime).date()
    return days.get_prev(datetime).date()


def _as_list(values: Sequence[int], full_length: int) -> str:
    if len(values) == full_length:
        return "*"
    return ",".join(map(str, values))
