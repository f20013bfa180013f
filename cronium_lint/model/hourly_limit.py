"""What the policy's `max-runs-per-hour` makes of a workflow's schedules. Its hours are those of UTC."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import lru_cache
from heapq import merge
from itertools import groupby, islice

from cronium_lint.base.durations import HOUR, SECOND
from cronium_lint.model.entry import Entry, Firing, entry_from_text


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


def allowed_runs(entries: Sequence[Entry], limit: int, after: datetime) -> Sequence[Firing]:
    """Return the first `limit` wanted runs after an instant, in the hour that its next second lies in."""
    return _allowed_runs(tuple(entry.text for entry in entries), limit, after)


@lru_cache(maxsize=4096)  # each of an hour's slots asks, and many jobs have the same entries
def _allowed_runs(entry_texts: tuple[str, ...], limit: int, after: datetime) -> Sequence[Firing]:
    entries = [entry_from_text(text) for text in entry_texts]
    next_hour = start_of_hour(after + SECOND) + HOUR
    first_runs = islice(wanted_runs(entries, after), limit)
    return tuple(firing for firing in first_runs if firing.due < next_hour)


def _runs_of(entry: Entry, after: datetime) -> Iterator[Firing]:
    for due in entry.working_schedule.after(after):
        yield Firing(due, entry)
