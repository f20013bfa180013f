"""The forecast: the coming day's dispatches, and how they fit each credential's pace and hourly budget.

Inside this module, most instants are whole seconds since 1970, because there can be millions of them.
"""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

from cronium_lint.base.durations import DAY, HOUR, MINUTE, SECOND
from cronium_lint.base.errors import InvalidValue
from cronium_lint.base.instants import EPOCH
from cronium_lint.base.settings import Settings
from cronium_lint.base.sliding_window import SlidingWindow
from cronium_lint.model.names import owner_of
from cronium_lint.model.policy import Policy
from cronium_lint.registry.document import Document, read_record, record_id
from cronium_lint.schedule.schedule import Schedule
from cronium_lint.server.model import costs
from cronium_lint.server.model.job import Job, Repository, record_to_json
from cronium_lint.server.model.pause import Pause
from cronium_lint.server.model.slot import slots_at

log = logging.getLogger(__name__)

USUAL_HOURLY_BUDGET = 5000

_SECONDS_PER_MINUTE = MINUTE // SECOND
_SECONDS_PER_HOUR = HOUR // SECOND


@dataclass(frozen=True)
class Limits:
    """What each credential may do."""

    per_minute: int  # dispatches
    per_hour: int  # API calls
    per_owner: bool  # an App has a credential for each owner, and a token serves all


@dataclass(frozen=True)
class Load:
    """The dispatches of one minute, or of a longer interval."""

    at: datetime  # when the interval starts
    dispatches: int
    delay: timedelta  # the longest that one of them waits for the pace


@dataclass(frozen=True, kw_only=True)
class CredentialUsage:
    """How much of its hourly budget a credential needs."""

    credential: str
    dispatches: int
    busiest_from: datetime  # when its busiest hour starts
    busiest_calls: int  # that its dispatches need within that hour
    watching_calls: int  # within that hour
    scan_calls: int  # in any hour, if there are scans
    overdrawn_at: datetime | None  # by the dispatches alone, since all else gives way

    @property
    def all_calls(self) -> int:
        return self.busiest_calls + self.watching_calls + self.scan_calls


@dataclass(frozen=True)
class Forecast:
    """The 24 hours from `start`."""

    start: datetime
    limits: Limits
    minutes: Sequence[Load]  # those with a dispatch
    credentials: Sequence[CredentialUsage]  # busiest first

    @property
    def dispatches(self) -> int:
        return sum(minute.dispatches for minute in self.minutes)

    @property
    def crowded(self) -> list[Load]:
        """The minutes in which a dispatch has to wait, longest delay first."""
        delayed = [minute for minute in self.minutes if minute.delay]
        return sorted(delayed, key=lambda minute: minute.delay, reverse=True)

    def in_intervals(self, length: timedelta) -> list[Load]:
        """Sum up the minutes by interval. These are aligned to the clock, so both ends may be partial."""
        first = (self.start + SECOND - EPOCH) // length
        last = (self.start + DAY - EPOCH) // length
        dispatches: Counter[int] = Counter()
        delays: dict[int, timedelta] = defaultdict(timedelta)
        for minute in self.minutes:
            index = (minute.at - EPOCH) // length
            dispatches[index] += minute.dispatches
            delays[index] = max(delays[index], minute.delay)

        intervals = []
        for index in range(first, last + 1):
            intervals.append(Load(EPOCH + index * length, dispatches[index], delays[index]))
        return intervals


def forecast(jobs: Iterable[Job], pauses: Sequence[Pause], now: datetime, limits: Limits) -> Forecast:
    """Forecast the next 24 hours.

    What pauses, days off and hourly limits will skip is left out, and every other slot counts as sent.
    """
    start = now.replace(microsecond=0)
    coming_pauses = [pause for pause in pauses if start < pause.ends_at]
    demands = _demand_by_credential(jobs, coming_pauses, start, limits)
    minutes = _load_by_minute(demands.values(), limits.per_minute)
    usages = [_usage_of(credential, demand, limits.per_hour) for credential, demand in demands.items()]
    usages.sort(key=lambda usage: (-usage.busiest_calls, usage.credential))
    return Forecast(start, limits, minutes, usages)


def limits_of(settings: Settings, per_hour: int = USUAL_HOURLY_BUDGET) -> Limits:
    has_app = bool(settings.app_id)
    return Limits(per_minute=settings.dispatches_per_minute, per_hour=per_hour, per_owner=has_app)


def registered_jobs(document: Document, known: Iterable[Repository], policy: Policy) -> list[Job]:
    """Return the registry's jobs as a dispatcher would see them, and log what can't be read.

    `known` are a ledger's repositories. Their ids decide each job's place within a `spread`, and pauses
    refer to their keys.
    """
    known_by_name = {}
    for repository in known:
        for name in repository.records:
            known_by_name[name] = repository

    jobs = []
    seen = set()
    for number, (name, record) in enumerate(document["repositories"].items(), start=1):
        try:
            workflows, unusable = read_record(name, record)
        except InvalidValue as error:
            log.warning("%s is left out: %s", name, error)
            continue
        for workflow, cause in unusable.items():
            log.warning("%s/%s is left out: %s", name, workflow, cause)
        unknown = Repository(key=-number, name=name, registered_at=EPOCH)  # a ledger's keys are positive
        in_ledger = known_by_name.get(name.lower(), unknown)
        repository = Repository(
            key=in_ledger.key,
            name=in_ledger.name,
            registered_at=EPOCH,
            github_id=in_ledger.github_id or record_id(record),
            records={name.lower(): record_to_json(None, workflows)},
            policy=policy,
        )
        if repository.identity not in seen:  # two names for one id are one repository
            seen.add(repository.identity)
            jobs += repository.jobs
    return jobs


@dataclass
class _Demand:
    """What one credential has to do, by the second in which it is to be sent."""

    dispatches: Counter[int] = field(default_factory=Counter)
    calls: Counter[int] = field(default_factory=Counter)  # to send them
    calls_to_follow: Counter[int] = field(default_factory=Counter)
    repositories: set[int] = field(default_factory=set)  # all that it serves, by key


class _ScheduleLoad(NamedTuple):
    """The dispatches of one schedule of a job. Equal ones are worked out only once."""

    credential: str
    schedule: Schedule
    spread: timedelta
    delay_seconds: int
    calls_to_send: int  # each
    calls_to_follow: int
    left_out: frozenset[int]  # the due times at which it is merged into another slot, or over the limit
    paused: tuple[range, ...]  # of seconds

    def is_sent(self, due: int) -> bool:
        if due in self.left_out:
            return False
        return not any(due + self.delay_seconds >= pause.start and due < pause.stop for pause in self.paused)


class _DueTimes:
    """A cache of each schedule's due times, since thousands of jobs may share a schedule."""

    def __init__(self, start: datetime) -> None:
        self.start = start
        self._cache: dict[tuple[Schedule, timedelta], list[int]] = {}

    def of(self, schedule: Schedule, spread: timedelta) -> list[int]:
        """Return the day's due times, and the earlier ones that `spread` may push into the day."""
        key = (schedule, spread)
        due_times = self._cache.get(key)
        if due_times is None:
            runs = schedule.between(self.start - spread, self.start + DAY)
            due_times = [_to_seconds(run) for run in runs]
            self._cache[key] = due_times
        return due_times


def _demand_by_credential(
    jobs: Iterable[Job], pauses: Sequence[Pause], start: datetime, limits: Limits
) -> dict[str, _Demand]:
    due_times = _DueTimes(start)
    load_counts: Counter[_ScheduleLoad] = Counter()
    repositories = defaultdict(set)  # by credential
    for job in jobs:
        credential = "token"
        if limits.per_owner:
            credential = owner_of(job.name)
        load_counts.update(_loads_of(job, credential, pauses, due_times))
        repositories[credential].add(job.repository.key)

    first = _to_seconds(start)
    last = _to_seconds(start + DAY)
    demands: dict[str, _Demand] = defaultdict(_Demand)
    for load, number in load_counts.items():
        for due in due_times.of(load.schedule, load.spread):
            second = due + load.delay_seconds
            if first < second <= last and load.is_sent(due):
                demand = demands[load.credential]
                demand.dispatches[second] += number
                demand.calls[second] += number * load.calls_to_send
                demand.calls_to_follow[second] += number * load.calls_to_follow
    for credential, demand in demands.items():
        demand.repositories = repositories[credential]
    return demands


def _loads_of(
    job: Job, credential: str, pauses: Sequence[Pause], due_times: _DueTimes
) -> Iterator[_ScheduleLoad]:
    left_out: Mapping[int, Set[int]]
    if job.binding_limit:
        left_out = _due_times_over_limit(job, due_times)
    else:
        left_out = _merged_due_times(job, due_times)
    paused = []
    for pause in pauses:
        if pause.covers(job, due_times.start, due_times.start + DAY):
            paused.append(range(_to_seconds(pause.starts_at), _to_seconds(pause.end_for(job))))

    for index, entry in enumerate(job.entries):
        if entry.options.paused:
            continue
        yield _ScheduleLoad(
            credential=credential,
            schedule=entry.working_schedule,
            spread=entry.options.spread,
            delay_seconds=job.delay(entry) // SECOND,
            calls_to_send=costs.calls_to_send(entry),
            calls_to_follow=costs.calls_to_follow(entry),
            left_out=frozenset(left_out.get(index, ())),
            paused=tuple(paused),
        )


def _due_times_over_limit(job: Job, due_times: _DueTimes) -> dict[int, frozenset[int]]:
    """Return, by each entry's index, the due times at which it gets no run of its own within the limit."""
    longest_spread = max(entry.options.spread for entry in job.entries)
    allowed = defaultdict(set)  # by the entry's text
    for due, entry in job.allowed_between(due_times.start - longest_spread, due_times.start + DAY):
        allowed[entry.text].add(_to_seconds(due))
    left_out = {}
    for index, entry in enumerate(job.entries):
        all_due_times = frozenset(due_times.of(entry.working_schedule, entry.options.spread))
        left_out[index] = all_due_times - allowed.pop(entry.text, set())
    return left_out


def _merged_due_times(job: Job, due_times: _DueTimes) -> dict[int, set[int]]:
    """Return, by each entry's index, the due times at which it is merged into another entry's slot."""
    entries = job.entries
    if len(entries) < 2:
        return {}

    indexes_by_due: dict[int, list[int]] = defaultdict(list)
    for index, entry in enumerate(entries):
        for due in due_times.of(entry.working_schedule, entry.options.spread):
            indexes_by_due[due].append(index)

    merged: dict[int, set[int]] = defaultdict(set)
    for due, indexes in indexes_by_due.items():
        if len(indexes) < 2:
            continue
        due_together = [entries[index] for index in indexes]
        slots = slots_at(job, _to_instant(due), due_together)
        lines_with_slot = [slot.entry.line for slot in slots]
        for index in indexes:
            if entries[index].line in lines_with_slot:
                lines_with_slot.remove(entries[index].line)  # a registry may give several the same line
            else:
                merged[index].add(due)
    return merged


def _load_by_minute(demands: Iterable[_Demand], per_minute: int) -> list[Load]:
    dispatches: Counter[int] = Counter()
    delays: dict[int, timedelta] = defaultdict(timedelta)
    for demand in demands:
        for second, wait in _waits(demand.dispatches, per_minute):
            minute = second - second % _SECONDS_PER_MINUTE
            dispatches[minute] += demand.dispatches[second]
            delays[minute] = max(delays[minute], wait)
    return [Load(_to_instant(minute), dispatches[minute], delays[minute]) for minute in sorted(dispatches)]


def _waits(dispatches: Mapping[int, int], per_minute: int) -> Iterator[tuple[int, timedelta]]:
    """Yield each second, and how long its last dispatch waits if all that fit the pace go out at once."""
    window = SlidingWindow(per_minute, MINUTE)
    clock = EPOCH
    for second, waiting in sorted(dispatches.items()):
        send_at = _to_instant(second)
        clock = max(clock, send_at)
        while waiting:
            room = window.room(clock)
            if room:
                sent = min(waiting, room)
                window.add(clock, sent)
                waiting -= sent
            else:
                clock = window.next_expiry
        yield second, clock - send_at


def _usage_of(credential: str, demand: _Demand, budget: int) -> CredentialUsage:
    """Find the credential's busiest hour, and when it first goes over its budget.

    GitHub's hour starts with a first call, whenever that is, so every 60 minutes have to fit.
    """
    calls = demand.calls
    seconds = sorted(calls)
    oldest = 0  # the index of the first second that is still within the hour
    calls_in_hour = 0
    busiest_from = seconds[0]
    busiest_calls = 0
    overdrawn_at = None
    for second in seconds:
        calls_in_hour += calls[second]
        while seconds[oldest] <= second - _SECONDS_PER_HOUR:
            calls_in_hour -= calls[seconds[oldest]]
            oldest += 1
        if calls_in_hour > busiest_calls:
            busiest_from = seconds[oldest]
            busiest_calls = calls_in_hour
        if calls_in_hour > budget and overdrawn_at is None:
            overdrawn_at = _to_instant(second)

    calls_to_follow = 0
    for second, number in demand.calls_to_follow.items():
        if busiest_from <= second < busiest_from + _SECONDS_PER_HOUR:
            calls_to_follow += number
    return CredentialUsage(
        credential=credential,
        dispatches=demand.dispatches.total(),
        busiest_from=_to_instant(busiest_from),
        busiest_calls=busiest_calls,
        watching_calls=calls_to_follow + costs.hourly_calls_to_refresh(len(demand.repositories)),
        scan_calls=costs.hourly_calls_to_scan(len(demand.repositories)),
        overdrawn_at=overdrawn_at,
    )


def _to_seconds(instant: datetime) -> int:
    return (instant - EPOCH) // SECOND


def _to_instant(seconds: int) -> datetime:
    return EPOCH + seconds * SECOND
