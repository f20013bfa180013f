"""Compares due times with the times of runs. A run doesn't say which slot it is for."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import pairwise
from math import ceil

from cronium_lint.base.durations import DAY, HOUR, MINUTE
from cronium_lint.schedule.schedule import Schedule
from cronium_lint.workflow.native_cron import FLOOR_MINUTES, under_floor

DOUBTS = {
    "bunched": "several runs arrived between two due times",
    "overlap": "the delays are nearly as long as the gap between runs",
    "sparse": "due times went by with no run, and later runs may be theirs",
    "slow-repository": "other workflows here are usually later than the gap between these runs",
    "floor": f"GitHub skips due times that are under {FLOOR_MINUTES} minutes apart",
}


@dataclass(frozen=True)
class Lateness:
    expected: int
    missed: int
    pending: int  # due so recently that their runs may yet come; not among `expected`
    delays: tuple[timedelta, ...]  # ascending; each run against the latest slot before it
    shortest_gap: timedelta | None = None
    doubt: str | None = None  # why runs can't be matched to slots, which makes the delays lower bounds

    @property
    def actual(self) -> int:
        return len(self.delays)


def median(delays: Sequence[timedelta]) -> timedelta:
    return (delays[(len(delays) - 1) // 2] + delays[len(delays) // 2]) / 2


def p95(delays: Sequence[timedelta]) -> timedelta:
    return delays[ceil(len(delays) * 95 / 100) - 1]


def measure(
    schedules: Iterable[Schedule], runs: Iterable[datetime], start: datetime, end: datetime
) -> Lateness:
    """Over the slots after `start`, up to and including `end`."""
    due = {schedule: list(schedule.between(start, end)) for schedule in schedules}
    room = Counter(slot for slots in due.values() for slot in slots)  # each cron starts a run of its own
    slots = sorted(room)
    # A run before the first slot is an earlier slot's.
    matches = sorted(
        (slots[bisect_right(slots, run) - 1], run) for run in runs if slots and slots[0] <= run <= end
    )
    delays = tuple(sorted(run - slot for slot, run in matches))
    taken = Counter(slot for slot, _ in matches)
    offered = Counter(slot for slots in due.values() for slot in _allowed(slots))
    patient_from = max([end - max([HOUR, *delays[-1:]]), *taken])
    pending = sum(left for slot, left in (offered - taken).items() if slot >= patient_from)
    # Where runs have bunched, some of them are already those of the last slots.
    pending = min(pending, max(offered.total() - len(delays), 0))
    gap = min((later - earlier for earlier, later in pairwise(slots)), default=None)
    expected = offered.total() - pending
    lateness = Lateness(expected, max(expected - len(delays), 0), pending, delays, gap)
    if not delays:
        return lateness
    doubt = "floor" if any(map(under_floor, due)) else _doubt(lateness, room, taken, matches)
    return replace(lateness, doubt=doubt)


def cross_checked(one: Lateness, neighbours: Iterable[Lateness]) -> Lateness:
    """A steady delay of 3h10m looks like 10m on an hourly schedule, but not on a daily one beside it."""
    usual = max((median(other.delays) for other in neighbours if other.delays), default=timedelta())
    hidden = one.delays and one.shortest_gap and one.shortest_gap <= usual
    return replace(one, doubt="slow-repository") if hidden and not one.doubt else one


def _allowed(slots: Sequence[datetime]) -> Iterator[datetime]:
    """As many of one cron's slots as GitHub's floor lets run."""
    last = None
    for slot in slots:
        if last is None or slot - last >= FLOOR_MINUTES * MINUTE:
            yield (last := slot)


def _doubt(
    lateness: Lateness,
    room: Counter[datetime],
    taken: Counter[datetime],
    matches: Sequence[tuple[datetime, datetime]],
) -> str | None:
    if taken - room:
        return "bunched"
    free, slots = room - taken, sorted(room)
    earlier = {later: slot for slot, later in pairwise(slots) if slot in free}
    least, worst = lateness.delays[0], lateness.delays[-1]
    believable = worst + (worst - least) / 2
    if any(slot in earlier and run - earlier[slot] <= believable for slot, run in matches):
        return "overlap"
    # Delays of most of a day do happen, and would leave the first slots empty.
    frequent = lateness.shortest_gap and lateness.shortest_gap < DAY
    return "sparse" if frequent and (slots[0] in free or lateness.missed > lateness.actual) else None
