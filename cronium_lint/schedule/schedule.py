"""A schedule in a time zone, and the instants at which it fires."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import cached_property, lru_cache
from heapq import merge
from itertools import groupby, takewhile
from typing import Literal

from cronium_lint.base.durations import DAY, SECOND
from cronium_lint.base.instants import EPOCH, NEVER
from cronium_lint.schedule.calendar import Calendar, InvalidCalendar
from cronium_lint.schedule.cron import Cron
from cronium_lint.schedule.days_off import DaysOff
from cronium_lint.schedule.periods import period_of
from cronium_lint.schedule.zones import clocks_change_on, first_instant_from, instants_at, load_zone

_FORWARDS = DAY
_BACKWARDS = -DAY
_ALWAYS = Calendar()
_LONGEST_GAP_DAYS = 50 * 365  # between two runs. A fifth Monday in February can take 40 years.


@dataclass(frozen=True)
class Schedule:
    """A parsed schedule in a time zone. With a calendar or days off, its runs may begin and end.

    Two schedules are equal when their text, zone, calendar and days off are.
    """

    text: str
    zone_name: str
    cron: Cron = field(compare=False, repr=False)
    # Only Digdag's forms have these two.
    second: int = field(compare=False, default=0)
    session: Literal["hour", "day"] | None = field(compare=False, default=None)
    calendar: Calendar | None = None
    days_off: DaysOff | None = None

    @property
    def zone(self) -> tzinfo:
        return load_zone(self.zone_name)

    def within(self, calendar: Calendar) -> "Schedule":
        """Return the schedule with only the runs that a calendar keeps. Raises InvalidCalendar if none."""
        schedule = replace(self, calendar=calendar)
        if not calendar.has_start or any(schedule._matching_days(calendar.start, _FORWARDS)):
            return schedule
        if calendar.every:
            message = f"this schedule never fires: {calendar} keeps none of its days"
            raise InvalidCalendar("every", message, "make start a day on which the cron fires")
        message = f"this schedule never fires: it has no day from {calendar.start} to {calendar.end}"
        raise InvalidCalendar("start", message, "correct the dates, or write * in the cron's day fields")

    def without_ends(self) -> "Schedule":
        """Return the schedule as it would run with no first and no last day."""
        if self.calendar is None:
            return self
        return replace(self, calendar=self.calendar.without_ends())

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
        """Return the first run after `instant`, or NEVER if there is none."""
        return _next_after(self, instant)

    def last_before(self, instant: datetime) -> datetime:
        """Return the last run before `instant`, or EPOCH if there is none."""
        return next(self.before(instant), EPOCH)

    def has_ended(self, now: datetime) -> bool:
        """Return whether it has no run after `now`."""
        if self.calendar is None and self.days_off is None:
            return False
        return self.next_after(now) == NEVER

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
        if self.calendar and not self.calendar.keeps(day):
            return False
        if not self.cron.matches(day):
            return False
        return self.days_off is None or self.days_off.reason_for(day) is None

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
        day = start
        while True:
            if not self.fires_on(day):
                nearest = _nearest_day(self, day, direction)
                if nearest is None:
                    return
                day = nearest
            yield day
            day += direction


def runs_after(schedules: Iterable[Schedule], instant: datetime) -> Iterator[datetime]:
    """Yield the runs of several schedules after `instant`, in order and without duplicates."""
    runs_by_schedule = [schedule.after(instant) for schedule in set(schedules)]
    for run, _duplicates in groupby(merge(*runs_by_schedule)):
        yield run


@lru_cache(maxsize=4096)  # thousands of jobs share a schedule, and all ask at the same instant
def _next_after(schedule: Schedule, instant: datetime) -> datetime:
    return next(schedule.after(instant), NEVER)


@lru_cache(maxsize=4096)  # a frequent schedule asks at each slot of a day off
def _nearest_day(schedule: Schedule, start: date, direction: timedelta) -> date | None:
    """Return the first day from `start` on which the schedule fires, in either direction, if there is one."""
    calendar = schedule.calendar or _ALWAYS
    if direction == _FORWARDS:
        day = max(start, calendar.start)
    else:
        day = min(start, calendar.end)
    for _ in range(_LONGEST_GAP_DAYS):
        if not calendar.start <= day <= calendar.end:
            break
        if schedule.fires_on(day):
            return day
        day += direction
    return None
