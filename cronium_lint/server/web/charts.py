"""The page's charts as plain numbers. The template draws them as SVG."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import accumulate

from cronium_lint.base.durations import MINUTE, SECOND, format_duration
from cronium_lint.base.instants import clock_time, readable
from cronium_lint.base.text import count
from cronium_lint.server.model.counters import LATENESS_BUCKETS
from cronium_lint.server.model.outcome import State
from cronium_lint.server.model.slot import Kind, Slot
from cronium_lint.server.report.forecast import Forecast
from cronium_lint.server.report.outcomes import label
from cronium_lint.server.report.slots import lateness

_STRETCH = 15 * MINUTE
_LEAST_VISIBLE = 0.02


@dataclass(frozen=True)
class Bar:
    place: float  # its left edge and its width, as parts of the chart's width
    width: float
    height: float  # as a part of the chart's height
    tone: str
    title: str


@dataclass(frozen=True)
class Chart:
    bars: Sequence[Bar]
    ticks: Sequence[tuple[float, str]]
    top: str  # what the full height stands for


def _height(value: float, most: float) -> float:
    return max(value / most, _LEAST_VISIBLE) if most else _LEAST_VISIBLE


def load_chart(day: Forecast) -> Chart:
    stretches = day.in_stretches(_STRETCH)
    most, step = max(one.dispatches for one in stretches), 1 / len(stretches)
    bars = [
        Bar(
            index * step,
            step * 0.8,
            _height(one.dispatches, most),
            "bad" if one.delay else "ours",
            f"{readable(one.at)}: {count(one.dispatches, 'dispatch', 'dispatches')}"
            + (f", up to {format_duration(one.delay)} late" if one.delay else ""),
        )
        for index, one in enumerate(stretches)
        if one.dispatches
    ]
    ticks = [
        (index * step, clock_time(one.at))
        for index, one in enumerate(stretches)
        if not (one.at.minute or one.at.hour % 4)
    ]
    return Chart(bars, ticks, f"{most:,} in 15 minutes")


def lateness_chart(counters: Mapping[str, int]) -> Chart:
    """The two histograms side by side, each as shares of its own total."""
    step, shares = 1 / len(LATENESS_BUCKETS), []
    for offset, name, tone in ((0.08, "sent", "ours"), (0.5, "started", "theirs")):
        counts = _counts(counters, name)
        shares += [
            (
                index + offset,
                number / sum(counts),
                tone,
                f"{number:,} {name} {_span(LATENESS_BUCKETS[index])}",
            )
            for index, number in enumerate(counts)
            if number
        ]
    most = max((share for _, share, _, _ in shares), default=0)
    bars = [
        Bar(place * step, step * 0.42, _height(share, most), tone, title)
        for place, share, tone, title in shares
    ]
    ticks = [((index + 1) * step, _duration(bound)) for index, bound in enumerate(LATENESS_BUCKETS[:-1])]
    return Chart(bars, ticks[1::2], f"{most:.0%} of slots")


def usual_lateness(counters: Mapping[str, int], name: str) -> str | None:
    """The bucket that holds the 99th percentile."""
    totals = list(accumulate(_counts(counters, name)))
    within = (
        bound for bound, total in zip(LATENESS_BUCKETS, totals, strict=True) if total >= 0.99 * totals[-1]
    )
    return _span(next(within)) if totals[-1] else None


def history_chart(newest_first: Sequence[Slot], places: int) -> Chart:
    """One job's lateness, slot by slot. One that wasn't sent fills the height."""
    slots = [slot for slot in reversed(newest_first) if slot.kind is Kind.SCHEDULED and not slot.is_open]
    most = max(filter(None, map(lateness, slots)), default=timedelta())
    step, bars = 1 / places, []
    for index, slot in enumerate(slots, places - len(slots)):
        due = readable(slot.due, slot.entry.schedule.zone)
        if (late := lateness(slot)) is None:
            height, tone, text = 1.0, "quiet" if slot.state is State.SKIPPED else "bad", label(slot)
        else:
            height, tone, text = (
                _height(late / SECOND, most / SECOND),
                "ours",
                f"{format_duration(late)} late",
            )
        bars.append(Bar(index * step, step * 0.8, height, tone, f"{due}: {text}"))
    ticks = [
        (bar.place + bar.width / 2, f"{slot.due.astimezone(slot.entry.schedule.zone):%m-%d %H:%M}")
        for bar, slot in list(zip(bars, slots, strict=True))[-3::-8]
    ]
    return Chart(bars, ticks, f"{format_duration(most)} late")


def _counts(counters: Mapping[str, int], name: str) -> list[int]:
    return [counters.get(f"{name}/{bound}", 0) for bound in LATENESS_BUCKETS]


def _span(bound: float) -> str:
    if bound == LATENESS_BUCKETS[-1]:
        return f"after more than {_duration(LATENESS_BUCKETS[-2])}"
    return f"within {_duration(bound)}"


def _duration(seconds: float) -> str:
    return format_duration(seconds * SECOND)
