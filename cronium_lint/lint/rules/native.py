"""The rules for what an annotated workflow has left over from `on.schedule`."""

from collections.abc import Iterator

from cronium_lint.lint.context import RuleContext
from cronium_lint.workflow.problem import Problem
from cronium_lint.workflow.repository import Document


def native_schedule(context: RuleContext) -> Iterator[Problem]:
    """Report `on.schedule` in a workflow that has annotations too."""
    key = context.native_schedule_key
    if key and any(not entry.options.paused for entry in context.workflow.entries):
        message = "both on.schedule and cronium start this workflow, so it runs twice"
        help = "remove 'schedule:'; it is no fallback, as it fires whether or not cronium did"
        yield Problem("native-schedule", key.span, message, help)


def schedule_event_check(context: RuleContext) -> Iterator[Problem]:
    """Report the expressions, scripts, actions and listeners that expect the `schedule` event."""
    workflow = context.workflow
    if workflow.root is None or not workflow.entries:
        return
    # These are imported late, as many runs of the linter see no annotation, and few get past the prefilter.
    from cronium_lint.workflow.events.prefilter import may_tell_events_apart

    document = Document(context.path, workflow.source, workflow.root)
    if may_tell_events_apart(document, context.repository, workflow.entries):
        from cronium_lint.lint.rules.event_check import event_problems

        yield from event_problems(document, context.repository, workflow.entries)
