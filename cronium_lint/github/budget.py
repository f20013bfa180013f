"""The API budget, which keeps calls within GitHub's rate limits and leaves dispatches what they need.

Each scope has limits of its own. A hold is a time until which a rate-limited scope makes no calls.
"""

import time
from collections import defaultdict
from collections.abc import Callable
from datetime import datetime
from threading import Lock
from typing import NamedTuple, Protocol

from cronium_lint.base.durations import HOUR, MINUTE, SECOND
from cronium_lint.base.instants import EPOCH, clock_time
from cronium_lint.base.sliding_window import SlidingWindow
from cronium_lint.github.errors import RateLimited
from cronium_lint.github.rest import hourly_limit, remaining_calls, reset_time, stated_retry_time
from cronium_lint.github.transport import Reply

_CALLS_PER_MINUTE = 800  # GitHub allows 900 points a minute, and a read costs one
_SHARE_RESERVED_BLINDLY = 1 / 5  # of the hourly limit, by a command that has no ledger to ask
_RECHECK_AFTER = 5 * MINUTE  # there may be calls to spare again by then
_LONGEST_BACKOFF_MINUTES = 16
_LONGEST_HOLD = 2 * HOUR  # a hold that ends any later is mistaken, or the clock has been set back


class SharedLimits(Protocol):
    """What the processes that use one credential know together about its rate limits."""

    def reserved_calls(self, scope: str, until: datetime) -> int:
        """Return how many calls dispatches will need from now to `until`."""

    def held_until(self, scope: str) -> datetime | None:
        """Return the end of the last hold that any process recorded, if there is one."""

    def hold(self, scope: str, until: datetime) -> None:
        """Record a hold for the other processes."""


class _Quota(NamedTuple):
    """What was left of the hourly limit at GitHub's last reply, beyond the dispatches' reserve.

    A dispatch takes equally from both, so this stays true while other processes send.
    """

    spare: int
    resets_at: datetime


class Budget:
    """One process's account of the rate limits. Without `shared`, it knows only of its own calls."""

    def __init__(self, shared: SharedLimits | None = None) -> None:
        self._shared = shared
        self._quotas: dict[str, _Quota] = {}
        self._checked_at: dict[str, datetime] = {}  # when each quota was last read, or that was tried
        self._checking = Lock()
        self._holds: dict[str, datetime] = {}
        self._backoffs_in_a_row: dict[str, int] = defaultdict(int)
        self._windows: dict[str, SlidingWindow] = defaultdict(_new_window)
        self._windows_lock = Lock()

    def refresh_quota(self, scope: str, now: datetime, ask: Callable[[], object]) -> None:
        """Have `ask` make a free call if the quota is unknown, or was used up some time ago.

        Without that, each new process would spend from the reserve until its first replies came.
        """
        self._check_hold(scope, now)
        with self._checking:
            checked_at = self._checked_at.get(scope)
            quota = self._quotas.get(scope)
            is_used_up = quota is not None and quota.spare <= 0
            if checked_at is None or (is_used_up and abs(now - checked_at) >= _RECHECK_AFTER):
                self._checked_at[scope] = now
                ask()

    def admit(self, scope: str, now: datetime) -> None:
        """Wait until the per-minute limit allows a call that is not a dispatch.

        Raise RateLimited if the scope is on hold, or if the rest of its hourly quota is reserved.
        """
        self._check_hold(scope, now)
        self._check_quota(scope, now)
        self._wait_for_room(scope)

    def observe(self, scope: str, reply: Reply, now: datetime) -> None:
        """Note what a reply says about the hourly quota."""
        remaining = remaining_calls(reply)
        resets_at = reset_time(reply)
        if remaining is None or resets_at is None:
            return
        reserved = 0
        if self._shared is not None:
            reserved = self._shared.reserved_calls(scope, min(resets_at, now + HOUR))
        elif reply.headers.get("x-ratelimit-resource") == "core":  # which is what dispatches use
            reserved = int((hourly_limit(reply) or 0) * _SHARE_RESERVED_BLINDLY)
        self._quotas[scope] = _Quota(remaining - reserved, resets_at)
        self._checked_at[scope] = now

    def end_backoff(self, scope: str) -> None:
        """Note that a call has succeeded, so that the next backoff starts from its shortest wait."""
        self._backoffs_in_a_row.pop(scope, None)

    def hold(self, scope: str, limit: RateLimited, reply: Reply, now: datetime) -> None:
        """Put the scope on hold after a rate-limited reply, and set `limit.until` to the hold's end."""
        held_until = self._holds.get(scope, EPOCH)
        if now < held_until < now + HOUR:
            # This call was already in flight when the hold began, so it doesn't add to the backoff.
            limit.until = max(limit.until, held_until)
        elif stated_retry_time(reply, now) is None:
            # For this case, GitHub asks for a wait that grows with each refusal.
            minutes = min(2 ** self._backoffs_in_a_row[scope], _LONGEST_BACKOFF_MINUTES)
            limit.until = now + minutes * MINUTE
            self._backoffs_in_a_row[scope] += 1

        self._holds[scope] = limit.until
        if self._shared is not None:
            self._shared.hold(scope, limit.until)

    def _check_hold(self, scope: str, now: datetime) -> None:
        until = self._holds.get(scope, EPOCH)
        if self._shared is not None:
            until = max(until, self._shared.held_until(scope) or EPOCH)
        if now < until < now + _LONGEST_HOLD:
            raise RateLimited(f"GitHub's rate limit holds until {clock_time(until)} UTC", until)

    def _check_quota(self, scope: str, now: datetime) -> None:
        quota = self._quotas.get(scope)
        if quota is None or not now < quota.resets_at < now + _LONGEST_HOLD:
            return
        if quota.spare > 0:
            return
        reset = clock_time(quota.resets_at)
        message = f"what is left of the hourly API budget is kept for dispatches until {reset} UTC"
        raise RateLimited(message, min(quota.resets_at, now + _RECHECK_AFTER))

    def _wait_for_room(self, scope: str) -> None:
        while True:
            with self._windows_lock:
                window = self._windows[scope]
                now = _monotonic_now()
                if window.room(now) > 0:
                    window.add(now)
                    return
                wait = window.next_expiry - now
            time.sleep(wait.total_seconds())


def _new_window() -> SlidingWindow:
    return SlidingWindow(_CALLS_PER_MINUTE, MINUTE)


def _monotonic_now() -> datetime:
    """Return monotonic time as an instant. Sleeping advances it, even if the clock is frozen or set back."""
    return EPOCH + time.monotonic() * SECOND
