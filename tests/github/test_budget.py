from functools import partial

import pytest

from cronium_lint.base.durations import MINUTE
from cronium_lint.github.budget import Budget
from cronium_lint.github.errors import RateLimited
from cronium_lint.github.transport import Reply
from tests.support.clock import at

NOON = at("2027-03-01 12:00")


class FakeTime:
    """The `time` module, with a monotonic clock that only sleeping advances."""

    def __init__(self):
        self.seconds = 0

    def monotonic(self):
        return self.seconds

    def sleep(self, seconds):
        self.seconds += seconds


class FakeSharedLimits:
    def __init__(self, reserved=0):
        self.reserved = reserved
        self.holds = {}

    def reserved_calls(self, scope, until):
        return self.reserved

    def held_until(self, scope):
        return self.holds.get(scope)

    def hold(self, scope, until):
        self.holds[scope] = until


def reply_with_quota(remaining):
    reset = int((NOON + 30 * MINUTE).timestamp())
    return Reply(200, {"x-ratelimit-remaining": str(remaining), "x-ratelimit-reset": str(reset)}, b"")


def test_a_scope_makes_800_calls_a_minute_even_on_a_frozen_clock(monkeypatch):
    time = FakeTime()
    monkeypatch.setattr("cronium_lint.github.budget.time", time)
    budget = Budget()
    for _ in range(800):
        budget.admit("acme", NOON)
    budget.admit("beta", NOON)
    assert time.seconds == 0
    budget.admit("acme", NOON)
    assert time.seconds == 60


def test_a_hold_reaches_the_other_processes():
    shared = FakeSharedLimits()
    Budget(shared).hold("acme", RateLimited("too many", NOON), Reply(429, {}, b""), NOON)
    with pytest.raises(RateLimited):
        Budget(shared).admit("acme", NOON)
    Budget(shared).admit("acme", NOON + MINUTE)


def test_calls_stop_where_the_reserve_for_dispatches_begins():
    budget = Budget(FakeSharedLimits(reserved=10))
    budget.observe("acme", reply_with_quota(11), NOON)
    budget.admit("acme", NOON)
    budget.observe("acme", reply_with_quota(10), NOON)
    with pytest.raises(RateLimited):
        budget.admit("acme", NOON)


def test_dispatches_that_shrink_the_reserve_free_no_calls():
    shared = FakeSharedLimits(reserved=10)
    budget = Budget(shared)
    budget.observe("acme", reply_with_quota(10), NOON)
    shared.reserved = 5  # and so only five calls are left
    with pytest.raises(RateLimited):
        budget.admit("acme", NOON + MINUTE)


def test_a_quota_is_asked_for_at_first_and_then_only_while_it_is_used_up():
    budget = Budget(FakeSharedLimits(reserved=10))
    asked = []
    for minutes, remaining in [(0, 20), (6, 10), (7, 10), (12, 11), (20, 11)]:
        now = NOON + minutes * MINUTE
        budget.refresh_quota("acme", now, partial(asked.append, minutes))
        if minutes != 7:
            budget.observe("acme", reply_with_quota(remaining), now)
    assert asked == [0, 12]


def test_a_command_without_a_ledger_leaves_a_fifth_of_the_budget(cronium, github):
    for number in range(30):
        github.add(f"org{number}/app")
    github.hourly_limit = 25
    owners = [f"--org=org{number}" for number in range(30)]
    assert "kept for dispatches" in cronium("sync", *owners, status=1).stderr
    assert len(github.counted) == 20
