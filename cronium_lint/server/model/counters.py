"""The counters behind /metrics. They are kept in the ledger, so they outlast restarts and pruning."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from typing import NamedTuple

from cronium_lint.server.model.outcome import State
from cronium_lint.server.model.slot import Kind, Slot

# Upper bounds, in seconds.
LATENESS_BUCKETS = (0.05, 0.1, 0.25, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 900, 3600, float("inf"))


class Punctuality(NamedTuple):
    """How late some scheduled slots were. Each list has a count for each of LATENESS_BUCKETS."""

    sent: Sequence[int]
    started: Sequence[int]
    not_sent: Mapping[State, int]

    @property
    def total(self) -> int:
        return sum(self.sent) + sum(self.not_sent.values())


def outcome_counters(slots: Iterable[Slot]) -> Counter[str]:
    """Return what to add to the counters for slots that have just changed. Each counts once it is final."""
    counters: Counter[str] = Counter()
    for slot in slots:
        if not slot.is_open and not slot.is_unverified:
            counters[f"slots/{slot.state}/{slot.reason or ''}"] += 1
        if slot.state is State.SENT and slot.kind is Kind.SCHEDULED and slot.attempted_at:
            counters.update(lateness_counters("sent", slot.attempted_at - slot.send_at))
    return counters


def lateness_counters(histogram: str, lateness: timedelta) -> dict[str, int]:
    """Return what to add to a histogram's bucket and sum for one observation."""
    seconds = max(lateness.total_seconds(), 0)
    bucket = LATENESS_BUCKETS[bisect_left(LATENESS_BUCKETS, seconds)]
    return {f"{histogram}/{bucket}": 1, f"{histogram}/milliseconds": round(seconds * 1000)}
