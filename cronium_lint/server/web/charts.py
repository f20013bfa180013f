"""The page's charts as plain numbers, which the template draws as SVG.

Positions and sizes are fractions of the chart's width or height.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple

from cronium_lint.base.durations import MINUTE, SECOND, format_duration
from cronium_lint.base.instants import clock_time, readable
from cronium_lint.base.text import count
from cronium_lint.server.model.counters import LATENESS_BUCKETS
from cronium_lint.server.model.outcome import State
from cronium_lint.server.model.slot import Kind, Slot
from cronium_lint.server.report.forecast import Forecast
from cronium_lint.server.report.slots import label, lateness

_LOAD_INTERVAL = 15 * MINUTE
_HOURS_PER_TICK = 4
_SLOTS_PER_TICK = 8
_SLOTS_AFTER_LAST_TICK = 2  # which keeps its text inside the chart
_USUAL_SHARE = 0.99
_LEAST_HEIGHT = 0.02  # so that every bar can be seen

# As fractions of a column's width.
_BAR_WIDTH = 0.8
_PAIRED_BAR_WIDTH = 0.42


@dataclass(frozen=True, kw_only=True)
class Bar:
    """One bar of a chart."""

    left: float
    width: float
    height: float
    tone: str  # a class in style.css
    title: str


class Tick(NamedTuple):
    """A label on the horizontal axis."""

    position: float
    text: str


@dataclass(frozen=True)
class Chart:
    """A bar chart."""

    bars: Sequence[Bar]
    ticks: Sequence[Tick]
    top: str  # what the full height stands for


class _Histogram(NamedTuple):
    """How one of the two lateness histograms is drawn."""

    name: str
    tone: str
    offset: float  # of its bar within each bucket's column


_HISTOGRAMS = (
    _Histogram("sent", tone="ours", offset=0.08),
    _Histogram("started", tone="theirs", offset=0.5),
)


def load_chart(day: Forecast) -> Chart:
    """Return the chart of the coming day's dispatches."""
    intervals = day.in_intervals(_LOAD_INTERVAL)
    most = max(interval.dispatches for interval in intervals)
    column_width = 1 / len(intervals)
    bars = []
    ticks = []
    for index, interval in enumerate(intervals):
        left = index * column_width
        if interval.at.minute == 0 and interval.at.hour % _HOURS_PER_TICK == 0:
            ticks.append(Tick(left, clock_time(interval.at)))
        if not interval.dispatches:
            continue
        tone = "ours"
        title = f"{readable(interval.at)}: {count(interval.dispatches, 'dispatch', 'dispatches')}"
        if interval.delay:
            tone = "bad"
            title += f", up to {format_duration(interval.delay)} late"
        height = _height(interval.dispatches, most)
        bars.append(Bar(left=left, width=column_width * _BAR_WIDTH, height=height, tone=tone, title=title))
    return Chart(bars, ticks, top=f"{most:,} in 15 minutes")


def lateness_chart(counters: Mapping[str, int]) -> Chart:
    """Return the two lateness histograms side by side, each as shares of its own total."""
    column_width = 1 / len(LATENESS_BUCKETS)
    largest_share = max(_largest_share(counters, histogram.name) for histogram in _HISTOGRAMS)
    bars = []
    for histogram in _HISTOGRAMS:
        counts = _bucket_counts(counters, histogram.name)
        total = sum(counts)
        for index, number in enumerate(counts):
            if not number:
                continue
            bar = Bar(
                left=(index + histogram.offset) * column_width,
                width=column_width * _PAIRED_BAR_WIDTH,
                height=_height(number / total, largest_share),
                tone=histogram.tone,
                title=f"{number:,} {histogram.name} {_describe_bucket(LATENESS_BUCKETS[index])}",
            )
            bars.append(bar)

    # Every second bucket has its bound at its right edge. The last bucket has no bound.
    ticks = []
    for index in range(1, len(LATENESS_BUCKETS) - 1, 2):
        ticks.append(Tick((index + 1) * column_width, _format_seconds(LATENESS_BUCKETS[index])))
    return Chart(bars, ticks, top=f"{largest_share:.0%} of slots")


def usual_lateness(counters: Mapping[str, int], histogram: str) -> str | None:
    """Return the bucket that holds the 99th percentile, in words, or None if the histogram is empty."""
    counts = _bucket_counts(counters, histogram)
    total = sum(counts)
    so_far = 0
    for bound, number in zip(LATENESS_BUCKETS, counts, strict=True):
        so_far += number
        if so_far and so_far >= _USUAL_SHARE * total:
            return _describe_bucket(bound)
    return None


def history_chart(newest_first: Sequence[Slot], columns: int) -> Chart:
    """Return the chart of one job's lateness, slot by slot, with the newest in the last column."""
    slots = [slot for slot in reversed(newest_first) if slot.kind is Kind.SCHEDULED and not slot.is_open]
    most_late = timedelta()
    for slot in slots:
        late = lateness(slot)
        if late is not None:
            most_late = max(most_late, late)

    column_width = 1 / columns
    bars = []
    for column, slot in enumerate(slots, start=columns - len(slots)):
        bars.append(
            _history_bar(slot, most_late, left=column * column_width, width=column_width * _BAR_WIDTH)
        )

    ticks = []
    last_with_tick = len(slots) - 1 - _SLOTS_AFTER_LAST_TICK
    for index in range(last_with_tick, -1, -_SLOTS_PER_TICK):
        bar = bars[index]
        slot = slots[index]
        local_due = slot.due.astimezone(slot.entry.schedule.zone)
        ticks.append(Tick(bar.left + bar.width / 2, f"{local_due:%m-%d %H:%M}"))
    return Chart(bars, ticks, top=f"{format_duration(most_late)} late")


def _history_bar(slot: Slot, most_late: timedelta, *, left: float, width: float) -> Bar:
    """Return a slot's bar. One that wasn't sent fills the height."""
    due = readable(slot.due, slot.entry.schedule.zone)
    late = lateness(slot)
    if late is not None:
        height = _height(late / SECOND, most_late / SECOND)
        title = f"{due}: {format_duration(late)} late"
        return Bar(left=left, width=width, height=height, tone="ours", title=title)
    tone = "bad"
    if slot.state is State.SKIPPED:
        tone = "quiet"
    return Bar(left=left, width=width, height=1.0, tone=tone, title=f"{due}: {label(slot)}")


def _height(value: float, most: float) -> float:
    if not most:
        return _LEAST_HEIGHT
    return max(value / most, _LEAST_HEIGHT)


def _bucket_counts(counters: Mapping[str, int], histogram: str) -> list[int]:
    return [counters.get(f"{histogram}/{bound}", 0) for bound in LATENESS_BUCKETS]


def _largest_share(counters: Mapping[str, int], histogram: str) -> float:
    counts = _bucket_counts(counters, histogram)
    total = sum(counts)
    if not total:
        return 0
    return max(counts) / total


def _describe_bucket(bound: float) -> str:
    if bound == LATENESS_BUCKETS[-1]:
        return f"after more than {_format_seconds(LATENESS_BUCKETS[-2])}"
    return f"within {_format_seconds(bound)}"


def _format_seconds(seconds: float) -> str:
    return format_duration(seconds * SECOND)
