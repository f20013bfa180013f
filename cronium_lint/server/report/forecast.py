"""The coming day's dispatches, and what each credential's pace and hourly budget make of them."""

from bisect import bisect_right
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from itertools import accumulate
from typing import NamedTuple

from cronium_lint.base.durations import DAY, HOUR, SECOND
from cronium_lint.base.instants import EPOCH, iso, iso_or_none
from cronium_lint.base.settings import Settings
from cronium_lint.model.names import owner_of
from cronium_lint.schedule.schedule import Schedule
from cronium_lint.server.model.job import Job
from cronium_lint.server.model.slot import slots_at

USUAL_HOURLY_BUDGET = 5000

# Times in this module's counters are whole seconds since 1970: there can be millions of them.
_Counts = Mapping[int, int]


@dataclass(frozen=True)
class Limits:
    per_minute: int
    per_hour: int
    per_owner: bool  # an App has a credential for each owner, and a token serves all


def limits_of(settings: Settings, environ: Mapping[str, str], per_hour: int = USUAL_HOURLY_BUDGET) -> Limits:
    return Limits(settings.dispatches_per_minute, per_hour, bool(environ.get("CRONIUM_APP_ID", "").strip()))


@dataclass(frozen=True)
class Load:
    at: datetime  # the start of a minute, or of a longer stretch
    dispatches: int
    delay: timedelta  # the longest wait for the pace


@dataclass(frozen=True)
class Spending:
    credential: str
    dispatches: int
    busiest_from: datetime
    busiest_calls: int  # within an hour
    overdrawn_at: datetime | None


@dataclass(frozen=True)
class Forecast:
    start: datetime
    limits: Limits
    minutes: Sequence[Load]  # those with a dispatch
    credentials: Sequence[Spending]  # busiest first

    @property
    def dispatches(self) -> int:
        return sum(minute.dispatches for minute in self.minutes)

    @property
    def crowded(self) -> list[Load]:
        """Longest delay first."""
        return sorted((one for one in self.minutes if one.delay), key=lambda one: -one.delay)

    def in_stretches(self, length: timedelta) -> list[Load]:
        """Aligned to the clock, so the first and the last may be partial."""
        first, last = ((instant - EPOCH) // length for instant in (self.start + SECOND, self.start + DAY))
        inside: dict[int, list[Load]] = {index: [] for index in range(first, last + 1)}
        for minute in self.minutes:
            inside[(minute.at - EPOCH) // length].append(minute)
        return [
            Load(
                EPOCH + index * length,
                sum(one.dispatches for one in minutes),
                max((one.delay for one in minutes), default=timedelta()),
            )
            for index, minutes in inside.items()
        ]


class _Series(NamedTuple):
    """The dispatches of one schedule of a job."""

    credential: str
    schedule: Schedule
    spread: timedelta
    delay: int
    calls_each: int
    merged: frozenset[int]  # the due times at which it is one slot with another schedule


def forecast(jobs: Iterable[Job], now: datetime, limits: Limits) -> Forecast:
    """Takes every slot to be sent, so pauses and skips can only make the day lighter."""
    start = now.replace(microsecond=0)
    dispatches, calls = _demand(jobs, start, limits)
    counts: Counter[int] = Counter()
    delays: Counter[int] = Counter()
    for due in dispatches.values():
        for second, wait in _waits(due, limits.per_minute):
            counts[second // 60] += due[second]
            delays[second // 60] = max(delays[second // 60], wait)
    minutes = [
        Load(_instant(minute * 60), counts[minute], delays[minute] * SECOND) for minute in sorted(counts)
    ]
    spent = (_spending(name, due.total(), calls[name], limits.per_hour) for name, due in dispatches.items())
    return Forecast(
        start, limits, minutes, sorted(spent, key=lambda one: (-one.busiest_calls, one.credential))
    )


def _demand(
    jobs: Iterable[Job], start: datetime, limits: Limits
) -> tuple[dict[str, Counter[int]], dict[str, Counter[int]]]:
    """Dispatches and API calls, by credential and by the second in which they are to be sent."""

    @cache
    def runs(schedule: Schedule, spread: timedelta) -> list[int]:
        return [_seconds(due) for due in schedule.between(start - spread, start + DAY)]

    alike: Counter[_Series] = Counter()  # thousands of jobs may share a schedule
    for job in jobs:
        credential = owner_of(job.name) if limits.per_owner else "token"
        alike.update(_series_of(job, credential, runs))
    first, last = _seconds(start), _seconds(start + DAY)
    dispatches: dict[str, Counter[int]] = defaultdict(Counter)
    calls: dict[str, Counter[int]] = defaultdict(Counter)
    for series, number in alike.items():
        for due in runs(series.schedule, series.spread):
            if first < (second := due + series.delay) <= last and due not in series.merged:
                dispatches[series.credential][second] += number
                calls[series.credential][second] += number * series.calls_each
    return dispatches, calls


def _series_of(
    job: Job, credential: str, runs: Callable[[Schedule, timedelta], list[int]]
) -> Iterator[_Series]:
    holders: dict[int, list[int]] = defaultdict(list)
    for index, entry in enumerate(job.entries if len(job.entries) > 1 else ()):
        for due in runs(entry.schedule, entry.options.spread):
            holders[due].append(index)
    merged: dict[int, set[int]] = defaultdict(set)
    for due, indexes in holders.items():
        if len(indexes) > 1:
            own = [slot.entry for slot in slots_at(job, _instant(due), (job.entries[one] for one in indexes))]
            for index in set(indexes) - {job.entries.index(entry) for entry in own}:
                merged[index].add(due)
    for index, entry in enumerate(job.entries):
        options, delay = entry.options, job.delay(entry) // SECOND
        calls_each = 1 + options.skip_on_overtime  # it asks first whether a run is unfinished
        yield _Series(credential, entry.schedule, options.spread, delay, calls_each, frozenset(merged[index]))


def _waits(due: _Counts, per_minute: int) -> Iterator[tuple[int, int]]:
    """How long the last dispatch of each second waits, when what fits a sliding minute goes out at once."""
    window: deque[tuple[int, int]] = deque()
    room, clock = per_minute, 0
    for second, waiting in sorted(due.items()):
        clock = max(clock, second)
        while waiting:
            if not room:
                clock = max(clock, window[0][0] + 60)
            while window and window[0][0] + 60 <= clock:
                room += window.popleft()[1]
            window.append((clock, going := min(waiting, room)))
            room, waiting = room - going, waiting - going
        yield second, clock - second


def _spending(credential: str, dispatches: int, calls: _Counts, budget: int) -> Spending:
    """GitHub's hour starts with a first call, whenever that is, so every 60 minutes have to fit."""
    seconds = sorted(calls)
    totals = [0, *accumulate(calls[second] for second in seconds)]
    hours = []
    for index, second in enumerate(seconds):
        opening = bisect_right(seconds, second - HOUR // SECOND)
        hours.append((totals[index + 1] - totals[opening], seconds[opening], second))
    most, opened, _ = max(hours, key=lambda hour: hour[0])
    overdrawn_at = next((_instant(second) for total, _, second in hours if total > budget), None)
    return Spending(credential, dispatches, _instant(opened), most, overdrawn_at)


def _seconds(instant: datetime) -> int:
    return (instant - EPOCH) // SECOND


def _instant(seconds: int) -> datetime:
    return EPOCH + seconds * SECOND


def forecast_json(day: Forecast) -> dict[str, object]:
    return {
        "from": iso(day.start),
        "to": iso(day.start + DAY),
        "dispatches": day.dispatches,
        "dispatches_per_minute": day.limits.per_minute,
        "hourly_budget": day.limits.per_hour,
        "hours": [_load_json(hour) for hour in day.in_stretches(HOUR)],
        "minutes": [_load_json(minute) for minute in day.minutes],
        "crowded": [_load_json(minute) for minute in day.crowded],
        "credentials": [
            {
                "credential": one.credential,
                "dispatches": one.dispatches,
                "busiest_hour": {"from": iso(one.busiest_from), "calls": one.busiest_calls},
                "overdrawn_at": iso_or_none(one.overdrawn_at),
            }
            for one in day.credentials
        ],
    }


def _load_json(load: Load) -> dict[str, object]:
    return {"at": iso(load.at), "dispatches": load.dispatches, "delay_seconds": load.delay // SECOND}
