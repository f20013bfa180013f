"""Run histories whose true delays and drops are known."""

import random
import statistics
from dataclasses import dataclass
from datetime import timedelta

from tests.support.clock import at

END = at("2027-03-01 00:00")


@dataclass
class History:
    cron: str
    days: int
    slots: list
    delays: dict  # seconds, by the slot of each run that came

    @property
    def runs(self):
        return [slot + timedelta(seconds=delay) for slot, delay in self.delays.items()]

    @property
    def figures(self):
        delays = sorted(self.delays.values())
        p95 = next(one for one in delays if sum(other <= one for other in delays) * 100 >= 95 * len(delays))
        return {"median": int(statistics.median(delays)), "p95": p95, "worst": delays[-1]}


# Each cron with its first slot after midnight and the gap between slots, in minutes.
RHYTHMS = {
    "0 2 * * *": (120, 1440),
    "7 * * * *": (7, 60),
    "2-59/15 * * * *": (2, 15),
    "1-59/5 * * * *": (1, 5),
}


def generate(seed, cron, days, delay_minutes, drop=0.0):
    """The first and last slots always get their runs, unless those would come after END."""
    chance = random.Random(seed)
    first, gap = RHYTHMS[cron]
    start = END - timedelta(days=days)
    slots = [start + timedelta(minutes=minute) for minute in range(first, days * 1440, gap)]
    delays = {}
    for slot in slots:
        delay = chance.randint(delay_minutes[0] * 60, delay_minutes[1] * 60)
        comes = chance.random() >= drop or slot in (slots[0], slots[-1])
        if comes and slot + timedelta(seconds=delay) <= END:
            delays[slot] = delay
    return History(cron, days, slots, delays)
