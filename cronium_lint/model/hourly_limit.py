"""What the policy's `max-runs-per-hour` makes of a workflow's schedules. Its hours are those of UTC."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from heapq import merge
from itertools import groupby, islice, takewhile

from cronium_lint.base.durations import HOUR, SECOND
from cronium_lint.model.entry import Entry, Firing


def start_of_hour(instant: datetime) -> datetime:
    return instant.replace(minute=0, second=0, microsecond=0)


def may_exceed(entries: Sequence[Entry], limit: int) -> bool:
    """Return whether the entries can have more runs in an hour, if all their hours coincide."""
    return sum(len(entry.schedule.cron.minutes) for entry in entries) > limit


def wanted_runs(entries: Sequence[Entry], after: datetime) -> Iterator[Firing]:
    """Yield in order the runs that the entries ask for. Those of one series and instant are one run."""
    by_entry = [_runs_of(entry, after) for entry in entries if not entry.options.paused]
    in_order = merge(*by_entry, key=lambda firing: firing.due)
    for _, together in groupby(in_order, key=lambda firing: firing.due):
        by_series: dict[str, Firing] = {}
        for firing in together:
            by_series.setdefault(firing.entry.series, firing)
        yield from by_series.values()


def allowed_runs(
    entries: Sequence[Entry], limit: int, after: datetime, through: datetime
) -> Iterator[Firing]:
    """Yield the wanted runs in a stretch of time that are among the first `limit` of their hour."""
    hour = start_of_hour(after)
    while hour <= through:
        for firing in islice(wanted_runs_in_hour(entries, hour), limit):
            if after < firing.due <= through:
                yield firing
        hour += HOUR


def wanted_runs_in_hour(entries: Sequence[Entry], hour: datetime) -> Iterator[Firing]:
    return takewhile(lambda firing: firing.due < hour + HOUR, wanted_runs(entries, hour - SECOND))


def _runs_of(entry: Entry, after: datetime) -> Iterator[Firing]:
    for due in entry.working_schedule.after(after):
        yield Firing(due, entry)
