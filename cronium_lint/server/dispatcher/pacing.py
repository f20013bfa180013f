"""How many dispatches each credential may send now, and whose turn it is."""

from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable
from datetime import datetime
from itertools import count

from cronium_lint.base.durations import MINUTE, SECOND
from cronium_lint.base.instants import NEVER
from cronium_lint.server.model.slot import Kind, Slot

_USUAL_CALL = 2 * SECOND


class RateLimiter:
    """A sliding minute. A send counts from its answer, the latest moment at which GitHub can have seen it."""

    def __init__(self, per_minute: int, earlier: Iterable[tuple[str, datetime]] = ()) -> None:
        self._per_minute = per_minute
        self._answered: dict[str, deque[datetime]] = defaultdict(deque)
        self._reserved: Counter[str] = Counter()
        for scope, sent_at in earlier:
            self._answered[scope].append(sent_at + _USUAL_CALL)

    def has_room(self, scope: str, now: datetime) -> bool:
        answered = self._answered[scope]
        if answered and answered[-1] > now + _USUAL_CALL:  # the clock was set back
            answered = self._answered[scope] = deque(min(at, now) for at in answered)
        while answered and answered[0] + MINUTE <= now:
            answered.popleft()
        return len(answered) + self._reserved[scope] < self._per_minute

    def reserve(self, scope: str) -> None:
        self._reserved[scope] += 1

    def release(self, scope: str, sent_at: datetime | None) -> None:
        self._reserved[scope] -= 1
        if sent_at:
            self._answered[scope].append(sent_at)

    def next_room(self, now: datetime) -> datetime:
        frees = (answered[0] + MINUTE for answered in self._answered.values() if answered)
        return min((at for at in frees if at > now), default=NEVER)


class FairQueue:
    """The slots that are ready to go. Repositories take turns, and backfills come last."""

    def __init__(self) -> None:
        self._queues: OrderedDict[int, deque[Slot]] = OrderedDict()
        self._backfills: OrderedDict[int, deque[Slot]] = OrderedDict()
        self._last_turn: dict[int, int] = {}
        self._turns = count(1)

    def __bool__(self) -> bool:
        return bool(self._queues or self._backfills)

    def slots(self) -> list[Slot]:
        return [
            slot for queues in (self._queues, self._backfills) for queue in queues.values() for slot in queue
        ]

    def refill(self, slots: Iterable[Slot]) -> None:
        self._queues, self._backfills = OrderedDict(), OrderedDict()
        for slot in sorted(
            slots, key=lambda one: (self._last_turn.get(one.job.repository, 0), one.send_at, one.id)
        ):
            self._tier(slot).setdefault(slot.job.repository, deque()).append(slot)

    def put_back(self, slot: Slot) -> None:
        """At the very front: it has had its turn, and only stepped out for a question."""
        tier = self._tier(slot)
        tier.setdefault(slot.job.repository, deque()).appendleft(slot)
        tier.move_to_end(slot.job.repository, last=False)

    def take(self, may_go: Callable[[Slot], bool]) -> Slot | None:
        for queues in (self._queues, self._backfills):
            if (repository := next((key for key, queue in queues.items() if may_go(queue[0])), None)) is None:
                continue
            queue = queues.pop(repository)
            slot = queue.popleft()
            if queue:
                queues[repository] = queue
            self._last_turn[repository] = next(self._turns)
            return slot
        return None

    def _tier(self, slot: Slot) -> OrderedDict[int, deque[Slot]]:
        return self._backfills if slot.kind is Kind.BACKFILL else self._queues
