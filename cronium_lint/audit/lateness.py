"""Measures how late a workflow's runs were, and how many never came.

A run doesn't say which slot it is for, so each is matched with the latest slot before it. Where it may
belong to an earlier one, the result is marked as ambiguous and its delays are lower bounds.
"""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import pairwise
from math import ceil
from typing import NamedTuple

from cronium_lint.base.durations import DAY, HOUR, MINUTE
from cronium_lint.schedule.schedule import Schedule
from cronium_lint.workflow.native_cron import FLOOR_MINUTES, under_floor

AMBIGUITIES = {
    "bunched": "several runs arrived between two due times",
    "overlap": "the delays are nearly as long as the gap between runs",
    "sparse": "due times went by with no run, and later runs may be theirs",
    "slow-repository": "other workflows here are usually later than the gap between these runs",
    "floor": f"GitHub skips due times that are under {FLOOR_MINUTES} minutes apart",
}

_SHORTEST_GRACE = HOUR  # a slot isn't called missed sooner than this


@dataclass(frozen=True)
class Lateness:
    """How many runs were expected in a period, and the delays of those that came."""

    expected: int
    missed: int
    pending: int  # due so recently that their runs may yet come; not among `expected`
    delays: tuple[timedelta, ...]  # ascending
    shortest_gap: timedelta | None = None  # between two slots
    ambiguity: str | None = None  # a key of AMBIGUITIES, if runs can't be matched to slots
    unchecked: int = 0  # their runs may be among those that GitHub didn't list; not among `expected`

    @property
    def actual(self) -> int:
        return len(self.delays)


class _Match(NamedTuple):
    """The time of a run, and the latest slot before it."""

    slot: datetime
    run: datetime


def measure(
    schedules: Iterable[Schedule],
    runs: Iterable[datetime],
    start: datetime,
    end: datetime,
    unchecked: tuple[datetime, datetime] | None = None,
) -> Lateness:
    """Compare the times of runs with the slots after `start`, up to and including `end`.

    `unchecked` are the times between which `runs` may lack some.
    """
    distinct_schedules = set(schedules)
    # Slots are counted, since two crons that are due together each start a run.
    due: Counter[datetime] = Counter()
    runnable: Counter[datetime] = Counter()
    for schedule in distinct_schedules:
        schedule_slots = list(schedule.between(start, end))
        due.update(schedule_slots)
        runnable.update(_thin_to_floor(schedule_slots))

    slots = sorted(due)
    matches = _match_runs(slots, runs, end)
    delays = sorted(match.run - match.slot for match in matches)
    unchecked_slots: Counter[datetime] = Counter()
    if unchecked:
        unchecked_slots = _empty_slots_within(runnable, matches, *unchecked)
    due -= unchecked_slots
    runnable -= unchecked_slots
    pending = _count_pending(runnable, matches, end)
    expected = runnable.total() - pending
    gaps = [later - earlier for earlier, later in pairwise(slots)]
    lateness = Lateness(
        expected=expected,
        missed=max(expected - len(matches), 0),
        pending=pending,
        delays=tuple(delays),
        shortest_gap=min(gaps, default=None),
        unchecked=unchecked_slots.total(),
    )
    if not matches:
        return lateness
    if any(under_floor(schedule) for schedule in distinct_schedules):
        return replace(lateness, ambiguity="floor")
    return replace(lateness, ambiguity=_find_ambiguity(lateness, due, matches))


def cross_check(lateness: Lateness, neighbours: Iterable[Lateness]) -> Lateness:
    """Return `lateness`, marked as ambiguous if a neighbour's usual delay would span its gap between runs.

    A steady delay of 3h10m looks like 10m on an hourly schedule, but not on a daily one beside it.
    """
    if lateness.ambiguity or not lateness.delays or not lateness.shortest_gap:
        return lateness
    for neighbour in neighbours:
        if neighbour.delays and median(neighbour.delays) >= lateness.shortest_gap:
            return replace(lateness, ambiguity="slow-repository")
    return lateness


def median(delays: Sequence[timedelta]) -> timedelta:
    """Return the median of sorted delays."""
    lower_middle = delays[(len(delays) - 1) // 2]
    upper_middle = delays[len(delays) // 2]
    return (lower_middle + upper_middle) / 2


def p95(delays: Sequence[timedelta]) -> timedelta:
    """Return the 95th percentile of sorted delays, by nearest rank."""
    rank = ceil(len(delays) * 95 / 100)
    return delays[rank - 1]


def _thin_to_floor(slots: Sequence[datetime]) -> list[datetime]:
    """Return as many of one cron's slots as GitHub's shortest interval lets run."""
    kept: list[datetime] = []
    for slot in slots:
        if not kept or slot - kept[-1] >= FLOOR_MINUTES * MINUTE:
            kept.append(slot)
    return kept


def _match_runs(slots: Sequence[datetime], runs: Iterable[datetime], end: datetime) -> list[_Match]:
    """Match each run with the latest of the sorted slots before it."""
    if not slots:
        return []
    matches = []
    for run in runs:
        if slots[0] <= run <= end:  # an earlier run belongs to a slot before the period
            slot = slots[bisect_right(slots, run) - 1]
            matches.append(_Match(slot, run))
    return matches


def _empty_slots_within(
    runnable: Counter[datetime], matches: Sequence[_Match], first: datetime, last: datetime
) -> Counter[datetime]:
    """Return the slots without a run that a run between `first` and `last` would be matched with."""
    first_slot = max((slot for slot in runnable if slot <= first), default=first)
    unmatched = runnable - Counter(match.slot for match in matches)
    return Counter({slot: number for slot, number in unmatched.items() if first_slot <= slot <= last})


def _count_pending(runnable: Counter[datetime], matches: Sequence[_Match], end: datetime) -> int:
    """Count the last slots, whose runs may yet come if they are as late as the worst so far."""
    grace = _SHORTEST_GRACE
    for match in matches:
        grace = max(grace, match.run - match.slot)
    matched = Counter(match.slot for match in matches)
    # A slot is not pending once a later one has had its run.
    pending_from = max([end - grace, *matched])

    unmatched = runnable - matched
    pending = sum(number for slot, number in unmatched.items() if slot >= pending_from)
    # Where runs have bunched, some of them are already those of the last slots.
    shortfall = max(runnable.total() - len(matches), 0)
    return min(pending, shortfall)


def _find_ambiguity(lateness: Lateness, due: Counter[datetime], matches: Sequence[_Match]) -> str | None:
    """Return why some runs may belong to earlier slots than they were matched with, if they may."""
    matched = Counter(match.slot for match in matches)
    surplus_runs = matched - due
    if surplus_runs:
        return "bunched"

    slots = sorted(due)
    unmatched = due - matched
    previous_slots = {later: earlier for earlier, later in pairwise(slots)}
    least_delay = lateness.delays[0]
    worst_delay = lateness.delays[-1]
    longest_plausible_delay = worst_delay + (worst_delay - least_delay) / 2
    for match in matches:
        previous = previous_slots.get(match.slot)
        if previous and previous in unmatched and match.run - previous <= longest_plausible_delay:
            return "overlap"

    # Delays of most of a day do happen, and would leave the first slots empty.
    is_frequent = lateness.shortest_gap is not None and lateness.shortest_gap < DAY
    if is_frequent and (slots[0] in unmatched or lateness.missed > lateness.actual):
        return "sparse"
    return None
