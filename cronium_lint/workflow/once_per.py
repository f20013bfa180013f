"""The check that once-per won't skip runs that a workflow's own schedules ask for."""

from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import islice

from cronium_lint.base.durations import DAY, SECOND
from cronium_lint.model.entry import Entry
from cronium_lint.schedule.periods import period_of

# A fixed start, so that whether a file is valid never depends on the day it is read.
_SAMPLE_FROM = datetime(2027, 1, 1, tzinfo=UTC)
_SAMPLE_UNTIL = _SAMPLE_FROM + 800 * DAY
# Each run is compared with every schedule, so a file with many of them gets a shorter sample.
_SAMPLE_RUNS = 62
_SHORT_SAMPLE_RUNS = 7
_MANY_SCHEDULES = 10


def would_skip(entry: Entry, period: str, entries: Sequence[Entry]) -> bool:
    """Return whether a run of `entry` can find its period taken by a run of any of `entries`."""
    cron = entry.schedule.cron
    at_most_daily = len(cron.minutes) == 1 and len(cron.hours) == 1
    if len(entries) == 1 and at_most_daily and period in ("hour", "day"):
        return False  # the usual case, settled without a calendar

    sample_size = _SHORT_SAMPLE_RUNS if len(entries) > _MANY_SCHEDULES else _SAMPLE_RUNS
    for run in islice(entry.schedule.after(_SAMPLE_FROM), sample_size):
        if run >= _SAMPLE_UNTIL:
            break
        period_start, _ = period_of(run, period, entry.schedule.zone)
        for other_entry in entries:
            first_run = other_entry.schedule.next_after(period_start - SECOND)
            if first_run < run:
                return True
            if first_run == run and entry.series != other_entry.series:
                return True
    return False
