"""Pacing: how many dispatches each credential may send now, and whose turn it is."""

from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from itertools import count

from cronium_lint.base.durations import MINUTE, SECOND
from cronium_lint.base.instants import NEVER
from cronium_lint.base.sliding_window import SlidingWindow
from cronium_lint.server.model.job import JobKey
from cronium_lint.server.model.outcome import State
from cronium_lint.server.model.slot import Kind, Slot

_USUAL_CALL = 2 * SECOND

_Queues = OrderedDict[int, deque[Slot]]  # by repository, in the order of their turns


class RateLimiter:
    """Keeps each credential to `dispatches-per-minute`.

    A call reserves its place when it starts. A dispatch then counts for a minute from its answer, which is
    the latest moment at which GitHub can have seen it.
    """

    def __init__(self, per_minute: int) -> None:
        self._windows: dict[str, SlidingWindow] = defaultdict(lambda: SlidingWindow(per_minute, MINUTE))
        self._reserved: Counter[str] = Counter()

    def add_earlier_send(self, scope: str, sent_at: datetime) -> None:
        """Count a dispatch of an earlier term, of which the ledger knows only when it left."""
        self._windows[scope].add(sent_at + _USUAL_CALL)

    def has_room(self, scope: str, now: datetime) -> bool:
        window = self._windows[scope]
        window.allow_for_clock_change(latest=now + _USUAL_CALL)
        return window.room(now) > self._reserved[scope]

    def reserve(self, scope: str) -> None:
        self._reserved[scope] += 1

    def cancel(self, scope: str) -> None:
        """Give back a reservation with which no dispatch reached GitHub."""
        self._reserved[scope] -= 1

    def confirm(self, scope: str, answered_at: datetime) -> None:
        """Turn a reservation into a dispatch that counts."""
        self._reserved[scope] -= 1
        self._windows[scope].add(answered_at)

    def next_room(self, now: datetime) -> datetime:
        """Return when any credential next gains room."""
        expiries = [window.next_expiry for window in self._windows.values() if window.next_expiry > now]
        return min(expiries, default=NEVER)


class FairQueue:
    """The slots that are ready to be sent. Repositories take turns, and backfills come last."""

    def __init__(self) -> None:
        self._regular: _Queues = OrderedDict()
        self._backfills: _Queues = OrderedDict()
        self._last_turn: dict[int, int] = {}  # by repository
        self._turns = count(1)

    @property
    def is_empty(self) -> bool:
        return not self._regular and not self._backfills

    def __iter__(self) -> Iterator[Slot]:
        for queues in (self._regular, self._backfills):
            for queue in queues.values():
                yield from queue

    def refill(self, slots: Iterable[Slot]) -> None:
        """Replace the slots. The repository whose last turn is longest ago goes first."""
        self._regular.clear()
        self._backfills.clear()
        for slot in sorted(slots, key=self._priority):
            self._queue_for(slot).append(slot)

    def put_first(self, slot: Slot) -> None:
        """Put a slot at the very front. That is for one whose turn had come, and that left for a precheck."""
        self._queue_for(slot).appendleft(slot)
        self._queues_for(slot).move_to_end(slot.job.repository, last=False)

    def take(self, may_go: Callable[[Slot], bool]) -> Slot | None:
        """Remove and return the first slot that may go, and send its repository to the back."""
        for queues in (self._regular, self._backfills):
            for repository, queue in queues.items():
                if may_go(queue[0]):
                    return self._take_from(queues, repository)
        return None

    def _take_from(self, queues: _Queues, repository: int) -> Slot:
        slot = queues[repository].popleft()
        if queues[repository]:
            queues.move_to_end(repository)
        else:
            del queues[repository]
        self._last_turn[repository] = next(self._turns)
        return slot

    def _priority(self, slot: Slot) -> tuple[int, datetime, int]:
        return self._last_turn.get(slot.job.repository, 0), slot.send_at, slot.id

    def _queues_for(self, slot: Slot) -> _Queues:
        if slot.kind is Kind.BACKFILL:
            return self._backfills
        return self._regular

    def _queue_for(self, slot: Slot) -> deque[Slot]:
        return self._queues_for(slot).setdefault(slot.job.repository, deque())


def without_waiting_backfills(
    queued: Sequence[Slot], open_slots: Sequence[Slot], now: datetime
) -> list[Slot]:
    """Leave out each backfill slot that isn't first in line among its job's open slots.

    So a backfill goes one slot at a time, oldest first, and only while its job has nothing else to send.
    """
    under_way = [slot for slot in open_slots if slot.state is not State.QUEUED or slot.send_at <= now]
    first_in_line: dict[JobKey, int] = {}
    for slot in sorted(under_way, key=_place_in_line):
        first_in_line.setdefault(slot.job, slot.id)
    kept = []
    for slot in queued:
        if slot.kind is not Kind.BACKFILL or first_in_line.get(slot.job) == slot.id:
            kept.append(slot)
    return kept


def _place_in_line(slot: Slot) -> tuple[bool, bool, datetime, int]:
    """Sort backfills last, and what is still queued after what has been attempted."""
    return slot.kind is Kind.BACKFILL, slot.state is State.QUEUED, slot.due, slot.id
