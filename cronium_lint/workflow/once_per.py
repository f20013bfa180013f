"""The check that once-per won't skip runs that a workflow's own schedules ask for."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import islice

from cronium_lint.base.durations import DAY, SECOND
from cronium_lint.model.entry import Entry
from cronium_lint.schedule.periods import period_of
from cronium_lint.schedule.schedule import Schedule
from cronium_lint.schedule.zones import start_of_day

# A fixed start, so that whether a file is valid never depends on the day it is read.
_SAMPLE_FROM = datetime(2027, 1, 1, tzinfo=UTC)
_SAMPLE_LENGTH = 800 * DAY
# Each run is compared with every schedule, so a file with many of them gets a shorter sample.
_SAMPLE_RUNS = 62
_SHORT_SAMPLE_RUNS = 7
_MANY_SCHEDULES = 10


def sample_start(schedule: Schedule) -> datetime:
    """Return the instant after which to look at a schedule's runs, to judge it whatever the day is."""
    calendar = schedule.calendar
    if calendar is None:
        return _SAMPLE_FROM
    if calendar.has_start:
        return start_of_day(calendar.start, schedule.zone) - SECOND
    return min(_SAMPLE_FROM, start_of_day(calendar.end, schedule.zone) - _SAMPLE_LENGTH)


def would_skip(entry: Entry, period: str, entries: Sequence[Entry]) -> bool:
    """Return whether a run of `entry` can find its period taken by a run of any of `entries`."""
    at_most_daily = entry.schedule.cron.runs_per_day == 1
    if len(entries) == 1 and at_most_daily and period in ("hour", "day"):
        return False  # the usual case, settled without a calendar

    for run in _sample_runs(entry, entries):
        period_start, _ = period_of(run, period, entry.schedule.zone)
        for other_entry in entries:
            first_run = other_entry.working_schedule.next_after(period_start - SECOND)
            if first_run < run:
                return True
            if first_run == run and entry.series != other_entry.series:
                return True
    return False


def _sample_runs(entry: Entry, entries: Sequence[Entry]) -> Iterator[datetime]:
    """Yield the entry's first runs, and those from each day on which another entry starts."""
    if len(entries) > _MANY_SCHEDULES:
        size = _SHORT_SAMPLE_RUNS
        starts = {sample_start(entry.schedule)}
    else:
        size = _SAMPLE_RUNS
        starts = {sample_start(other.schedule) for other in entries}
    for start in starts:
        yield from islice(entry.working_schedule.between(start, start + _SAMPLE_LENGTH), size)
