"""The rules for what the dispatcher's settings would do to a workflow. They need `lint --config`."""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from itertools import groupby, islice
from typing import NamedTuple

from cronium_lint.base.durations import DAY, SECOND
from cronium_lint.base.instants import readable
from cronium_lint.base.text import count
from cronium_lint.lint.context import RuleContext
from cronium_lint.model.entry import Entry, Firing
from cronium_lint.model.hourly_limit import may_exceed, start_of_hour, wanted_runs
from cronium_lint.model.policy import unknown_channel
from cronium_lint.workflow.once_per import would_skip
from cronium_lint.workflow.problem import Problem
from cronium_lint.workflow.schedules import is_always_off

_HORIZON = 366 * DAY
_MOST_RUNS = 100_000  # that are looked at


class _Excess(NamedTuple):
    """An hour with more runs than the limit."""

    runs: int
    first_skipped: Firing


def over_limit(context: RuleContext, limit: int | None) -> Iterator[Problem]:
    """Report the first run that `max-runs-per-hour` would skip."""
    if limit is None:
        return
    excess = _first_excess(context.workflow.entries, limit, context.now)
    if excess is None:
        return
    due, entry = excess.first_skipped
    message = (
        f"the workflow asks for {count(excess.runs, 'run')} in an hour, and the policy allows {limit:,}\n"
        f"the dispatcher skips the rest, first on {readable(due, entry.schedule.zone)}"
    )
    help = "run it less often, or ask whoever runs cronium for a higher max-runs-per-hour"
    span = next(scheduled.span for scheduled in context.workflow.schedules if scheduled.entry is entry)
    yield Problem("policy", span, message, help)


def harmful_defaults(context: RuleContext) -> Iterator[Problem]:
    """Report a default of the policy's that takes runs from a schedule."""
    entries = context.workflow.entries
    for scheduled in context.workflow.schedules:
        entry = scheduled.entry
        if "except" not in scheduled.option_spans and is_always_off(entry):
            message = (
                f"this schedule never runs: the policy's except={entry.options.days_off} covers its days"
            )
            yield Problem("policy", scheduled.span, message, "add except=none")
        if entry.options.paused and "paused" not in scheduled.option_spans:
            yield Problem(
                "policy", scheduled.span, "the policy pauses this schedule", "add paused=false to run it"
            )
        period = entry.options.once_per
        if period and "once-per" not in scheduled.option_spans and would_skip(entry, period, entries):
            message = f"the policy's once-per={period} skips some of this schedule's runs"
            help = "give it a shorter once-per of its own, or ask whoever runs cronium to change the policy"
            yield Problem("policy", scheduled.span, message, help)


def unknown_channels(context: RuleContext, channels: Collection[str]) -> Iterator[Problem]:
    for scheduled in context.workflow.schedules:
        error = unknown_channel(scheduled.entry.options.notify, channels)
        if error:
            message = f"{error.message}, so its alerts would go to the default channel"
            yield Problem("unknown-channel", scheduled.option_spans["notify"], message, error.fix)


def _first_excess(entries: Sequence[Entry], limit: int, now: datetime) -> _Excess | None:
    if not may_exceed(entries, limit):
        return None
    firings = islice(wanted_runs(entries, start_of_hour(now) - SECOND), _MOST_RUNS)
    for hour, in_hour in groupby(firings, key=lambda firing: start_of_hour(firing.due)):
        if hour > now + _HORIZON:
            break
        runs = list(in_hour)
        if len(runs) > limit and runs[limit].due > now:
            return _Excess(len(runs), runs[limit])
    return None
