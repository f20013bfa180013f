"""Writes a schedule's cron in the part of the syntax that every parser reads alike."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby, pairwise

from cronium_lint.schedule.cron import Cron

_RANGES = (range(60), range(24), range(1, 32), range(1, 13), range(7))


@lru_cache(maxsize=16384)
def portable(cron: Cron) -> str:
    values = cron.minutes, cron.hours, cron.days, cron.months, cron.weekdays
    return " ".join(_field(*each) for each in zip(cron.fields, values, _RANGES, strict=True))


def _field(written: str, values: Sequence[int], whole: range) -> str:
    if not values:
        return "L"
    if not written.startswith("*"):
        return ",".join(_items(values))
    # The leading star stays: it decides what happens when the clocks change.
    step = int(written.partition(",")[0].partition("/")[2] or 1)
    rest = [value for value in values if value not in whole[::step]]
    return ",".join(["*" if step == 1 else f"*/{step}", *_items(rest)])


def _items(values: Sequence[int]) -> list[str]:
    steps = {later - earlier for earlier, later in pairwise(values)}
    if len(values) > 3 and len(steps) == 1 and (step := steps.pop()) > 1:
        return [f"{values[0]}-{values[-1]}/{step}"]
    runs = (
        [value for _, value in run] for _, run in groupby(enumerate(values), lambda pair: pair[1] - pair[0])
    )
    return [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
