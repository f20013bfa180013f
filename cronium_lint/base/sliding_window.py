"""A sliding-window rate limit."""

from collections import deque
from datetime import datetime, timedelta

from cronium_lint.base.instants import NEVER


class SlidingWindow:
    """Counts recent events, so that no stretch of `length` holds more than `limit` of them."""

    def __init__(self, limit: int, length: timedelta) -> None:
        self._limit = limit
        self._length = length
        self._events: deque[tuple[datetime, int]] = deque()  # when, and how many; oldest first
        self._total = 0

    def add(self, at: datetime, number: int = 1) -> None:
        self._events.append((at, number))
        self._total += number

    def room(self, now: datetime) -> int:
        """Return how many more events are allowed at `now`."""
        while self.next_expiry <= now:
            _, number = self._events.popleft()
            self._total -= number
        return self._limit - self._total

    @property
    def next_expiry(self) -> datetime:
        """When the oldest event stops counting. NEVER if there is none."""
        if not self._events:
            return NEVER
        oldest, _ = self._events[0]
        return oldest + self._length

    def allow_for_clock_change(self, latest: datetime) -> None:
        """Move events that are dated after `latest` back to it.

        Without this, a clock that is set back by an hour would keep the window full for that hour.
        """
        if self._events and self._events[-1][0] > latest:
            self._events = deque((min(at, latest), number) for at, number in self._events)
