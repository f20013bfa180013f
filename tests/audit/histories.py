"""Generated run histories whose true delays and drops are known."""

import math
import random
import statistics
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple

from tests.support.clock import at

END = at("2027-03-01 00:00")
MINUTES_PER_DAY = 1440


class Rhythm(NamedTuple):
    """When a cron expression is due, in minutes."""

    first: int  # after midnight
    gap: int


RHYTHMS = {
    "0 2 * * *": Rhythm(first=120, gap=MINUTES_PER_DAY),
    "7 * * * *": Rhythm(first=7, gap=60),
    "2-59/15 * * * *": Rhythm(first=2, gap=15),
    "1-59/5 * * * *": Rhythm(first=1, gap=5),
}


@dataclass
class History:
    """The slots of a cron expression in the days before END, and how late their runs were."""

    cron: str
    days: int
    slots: list
    delays: dict  # seconds, by slot; a slot that got no run is left out

    @property
    def runs(self):
        """When each run was created."""
        return [slot + timedelta(seconds=delay) for slot, delay in self.delays.items()]

    @property
    def figures(self):
        """The true statistics of the delays, in seconds. The percentile is by nearest rank."""
        delays = sorted(self.delays.values())
        p95_rank = math.ceil(len(delays) * 95 / 100)
        return {"median": int(statistics.median(delays)), "p95": delays[p95_rank - 1], "worst": delays[-1]}


def generate(seed, cron, days, delay_minutes, drop=0.0):
    """Return a random History.

    `delay_minutes` is the shortest and the longest delay, and `drop` is the chance that a slot gets no run.
    The first and last slots are never dropped. A run that would come after END is left out.
    """
    rhythm = RHYTHMS[cron]
    start = END - timedelta(days=days)
    minutes = range(rhythm.first, days * MINUTES_PER_DAY, rhythm.gap)
    slots = [start + timedelta(minutes=minute) for minute in minutes]

    generator = random.Random(seed)
    shortest, longest = delay_minutes
    delays = {}
    for slot in slots:
        delay = generator.randint(shortest * 60, longest * 60)
        is_dropped = generator.random() < drop and slot not in (slots[0], slots[-1])
        if not is_dropped and slot + timedelta(seconds=delay) <= END:
            delays[slot] = delay
    return History(cron, days, slots, delays)
