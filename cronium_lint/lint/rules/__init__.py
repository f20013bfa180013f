"""The rules that give warnings and notices.

Errors come from reading the workflow instead, so that `sync` sees them too.
"""

from collections.abc import Callable, Iterable

from cronium_lint.lint.context import RuleContext
from cronium_lint.lint.rules.calendar import (
    either_day,
    every_minute,
    schedule_ended,
    shared_day,
    short_month,
    uneven_rhythm,
    uneven_step,
)
from cronium_lint.lint.rules.clock_change import clock_change
from cronium_lint.lint.rules.duplicate_schedule import duplicate_schedule
from cronium_lint.lint.rules.native import native_schedule, schedule_event_check
from cronium_lint.lint.rules.needs_dispatcher import needs_dispatcher
from cronium_lint.lint.rules.oversized_workflow import oversized_workflow
from cronium_lint.lint.rules.paused_channel import paused_channel
from cronium_lint.lint.rules.risky_deadline import risky_deadline
from cronium_lint.lint.rules.schedule_removed import schedule_removed
from cronium_lint.workflow.problem import Problem


def _reschedule(context: RuleContext) -> Iterable[Problem]:
    if context.before is None:
        return ()
    from cronium_lint.lint.rules.reschedule import reschedule  # imported late, as most files are unchanged

    return reschedule(context, context.before)


CHECKS: tuple[Callable[[RuleContext], Iterable[Problem]], ...] = (
    _reschedule,
    native_schedule,
    schedule_event_check,
    duplicate_schedule,
    either_day,
    uneven_step,
    uneven_rhythm,
    every_minute,
    short_month,
    schedule_ended,
    shared_day,
    clock_change,
    risky_deadline,
    oversized_workflow,
    schedule_removed,
    needs_dispatcher,
    paused_channel,
)
