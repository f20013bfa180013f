"""The page's charts as plain numbers, which the template draws as SVG.

Positions and sizes are fractions of the chart's width or height.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import accumulate
from typing import NamedTuple

from cronium_lint.base.durations import MINUTE, SECOND, format_duration
from cronium_lint.base.instants import clock_time, readable
from cronium_lint.base.text import count
from cronium_lint.server.model.counters import LATENESS_BUCKETS, Punctuality
from cronium_lint.server.model.outcome import State
from cronium_lint.server.model.slot import Kind, Slot
from cronium_lint.server.report.forecast import Forecast
from cronium_lint.server.report.slots import has_gone_wrong, label, lateness

_LOAD_INTERVAL = 15 * MINUTE
_HOURS_PER_TICK = 4
_SLOTS_PER_TICK = 20  # so that their texts have room on a phone
_SLOTS_AFTER_LAST_TICK = 6  # which keeps its text inside the chart
_BUCKETS_PER_TICK = 3
_USUAL_SHARE = 0.99
_LEAST_HEIGHT = 0.02  # so that every bar can be seen

# As fractions of a column's width.
_BAR_WIDTH = 0.8
_PAIRED_BAR_WIDTH = 0.42
_FIRST_BAR_AT = 0.08
_SECOND_BAR_AT = 0.5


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


def lateness_chart(punctuality: Punctuality) -> Chart:
    """Return the histograms of sending and of starting side by side, and then the slots that weren't sent."""
    columns = len(LATENESS_BUCKETS) + 1
    not_sent = sum(punctuality.not_sent.values())
    most = max(*punctuality.sent, *punctuality.started, not_sent)

    def bar(column: float, number: int, tone: str, title: str) -> Bar:
        height = _height(number, most)
        return Bar(
            left=column / columns, width=_PAIRED_BAR_WIDTH / columns, height=height, tone=tone, title=title
        )

    bars = []
    for index, bound in enumerate(LATENESS_BUCKETS):
        sent = punctuality.sent[index]
        started = punctuality.started[index]
        if sent:
            bars.append(bar(index + _FIRST_BAR_AT, sent, "ours", f"{sent:,} sent {_describe_bucket(bound)}"))
        if started:
            title = f"{started:,} started {_describe_bucket(bound)}"
            bars.append(bar(index + _SECOND_BAR_AT, started, "theirs", title))
    if not_sent:
        bars.append(bar(columns - 1 + _SECOND_BAR_AT, not_sent, "bad", f"{not_sent:,} not sent"))

    # A bucket has its bound at its right edge. The last bucket has no bound.
    ticks = []
    for index in range(0, len(LATENESS_BUCKETS) - 1, _BUCKETS_PER_TICK):
        ticks.append(Tick((index + 1) / columns, _format_seconds(LATENESS_BUCKETS[index])))
    return Chart(bars, ticks, top=count(most, "slot"))


def describe_sending(punctuality: Punctuality) -> str:
    """Return text like '65% sent within 250ms; 7 of 20 missed'. The share is of all slots, sent or not."""
    if not punctuality.total:
        return "nothing was due"
    parts = []
    usual = _usual_bucket(punctuality.sent)
    if usual is not None:
        percent = 100 * sum(punctuality.sent[: usual + 1]) // punctuality.total
        parts.append(f"{percent}% sent {_describe_bucket(LATENESS_BUCKETS[usual])}")
    for state in State:
        if state in punctuality.not_sent:
            parts.append(f"{punctuality.not_sent[state]:,} of {punctuality.total:,} {state}")
    return "; ".join(parts)


def describe_starting(punctuality: Punctuality) -> str | None:
    """Return how soon GitHub usually started the runs, if that is known of any."""
    usual = _usual_bucket(punctuality.started)
    if usual is None:
        return None
    return f"{_USUAL_SHARE:.0%} of runs started by GitHub {_describe_bucket(LATENESS_BUCKETS[usual])}"


def _usual_bucket(counts: Sequence[int]) -> int | None:
    """Return the index of the bucket that holds the 99th percentile, or None if all are empty."""
    total = sum(counts)
    for index, so_far in enumerate(accumulate(counts)):
        if so_far and so_far >= _USUAL_SHARE * total:
            return index
    return None


def history_chart(newest_first: Sequence[Slot], columns: int) -> Chart:
    """Return the chart of one job's lateness, slot by slot, with the newest in the last column."""
    slots = [slot for slot in reversed(newest_first) if slot.kind is Kind.SCHEDULED and not slot.is_open]
    latenesses = [lateness(slot) for slot in slots]
    most_late = max((late for late in latenesses if late is not None), default=None)
    top = "none was sent"
    if most_late is not None:
        top = f"{format_duration(most_late)} late"

    column_width = 1 / columns
    bars = []
    for column, slot in enumerate(slots, start=columns - len(slots)):
        left = column * column_width
        bars.append(_history_bar(slot, most_late or timedelta(), left=left, width=column_width * _BAR_WIDTH))

    ticks = []
    last_with_tick = len(slots) - 1 - _SLOTS_AFTER_LAST_TICK
    for index in range(last_with_tick, -1, -_SLOTS_PER_TICK):
        bar = bars[index]
        slot = slots[index]
        ticks.append(Tick(bar.left + bar.width / 2, f"{slot.due:%m-%d %H:%M}"))
    return Chart(bars, ticks, top)


def _history_bar(slot: Slot, most_late: timedelta, *, left: float, width: float) -> Bar:
    """Return a slot's bar. One that wasn't sent fills the height."""
    due = readable(slot.due, slot.entry.schedule.zone)
    late = lateness(slot)
    tone = "ours"
    if has_gone_wrong(slot):
        tone = "bad"
    elif slot.state is State.SKIPPED:
        tone = "quiet"
    if late is not None:
        height = _height(late / SECOND, most_late / SECOND)
        return Bar(
            left=left, width=width, height=height, tone=tone, title=f"{due}: {format_duration(late)} late"
        )
    return Bar(left=left, width=width, height=1.0, tone=tone, title=f"{due}: {label(slot)}")


def _height(value: float, most: float) -> float:
    if not most:
        return _LEAST_HEIGHT
    return max(value / most, _LEAST_HEIGHT)


def _describe_bucket(bound: float) -> str:
    if bound == LATENESS_BUCKETS[-1]:
        return f"after more than {_format_seconds(LATENESS_BUCKETS[-2])}"
    return f"within {_format_seconds(bound)}"


def _format_seconds(seconds: float) -> str:
    return format_duration(seconds * SECOND)
