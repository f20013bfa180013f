"""The rule for a schedule that is gone, since a deleted comment is easy to overlook in review."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import islice

from cronium_lint.base.text import listed, quoted
from cronium_lint.lint.context import RuleContext
from cronium_lint.schedule.schedule import Schedule
from cronium_lint.workflow.problem import Problem
from cronium_lint.workflow.read import Workflow
from cronium_lint.workflow.source import Span
from cronium_lint.workflow.triggers import dispatch_key

_RUNS_SAMPLED = 100


def schedule_removed(context: RuleContext) -> Iterator[Problem]:
    before = context.before
    if before is None or context.workflow.errors:
        return
    remaining = context.after.written_schedules
    if len(remaining) >= len(before.written_schedules):
        return

    removed = []
    for entry in before.entries:
        if not _is_covered(entry.schedule, remaining, context.now):
            removed.append(quoted(entry.schedule.text))
    if removed:
        message = f"the workflow will no longer run at {listed(removed)}"
        help = "if that is not intended, put the annotation back"
        yield Problem("schedule-removed", _dispatch_span(context.workflow), message, help)


def _is_covered(old: Schedule, remaining: Sequence[Schedule], now: datetime) -> bool:
    """Tell whether the remaining schedules still make each of the next runs of `old`."""
    for run in islice(old.after(now), _RUNS_SAMPLED):
        if not any(schedule.holds(run) for schedule in remaining):
            return False
    return True


def _dispatch_span(workflow: Workflow) -> Span:
    """Return the place of `workflow_dispatch`, or the start of the file if it has none."""
    if workflow.root:
        key = dispatch_key(workflow.root)
        if key:
            return key.span
    return Span(0, 0)
