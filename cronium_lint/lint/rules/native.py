"""The rules for what an annotated workflow has left over from `on.schedule`."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

from cronium_lint.base.text import count
from cronium_lint.lint.context import RuleContext
from cronium_lint.model.entry import distinct_inputs
from cronium_lint.workflow.events.checks import EventCheck, Kind, event_checks
from cronium_lint.workflow.events.comparison import Comparison, events_of
from cronium_lint.workflow.problem import Problem
from cronium_lint.workflow.repository import Document

_MOST_CHECKS = 100  # the rest are reported once these are fixed
_HELP = {
    Kind.NAME: (
        "cronium's runs count as 'workflow_dispatch'; to tell them from manual ones, declare a boolean input "
        "'scheduled', add input.scheduled=true to the annotation, and test that too"
    ),
    Kind.CRON: "give each schedule its own value with input.NAME=VALUE, and test that input",
    Kind.REF: "to tell timed runs from manual ones, have the annotation send an input, and test that",
    Kind.LISTENER: "move what it does for timed runs into a last job of this workflow, and test an input",
    Kind.FALSE_AS_TEXT: "compare the text with 'true' instead",
    Kind.ACTION: None,  # each has its own
}


def native_schedule(context: RuleContext) -> Iterator[Problem]:
    """Report `on.schedule` in a workflow that has annotations too."""
    key = context.native_schedule_key
    if key and any(not entry.options.paused for entry in context.workflow.entries):
        message = "both on.schedule and cronium start this workflow, so it runs twice"
        help = "remove 'schedule:'; it is no fallback, as it fires whether or not cronium did"
        yield Problem("native-schedule", key.span, message, help)


def schedule_event_check(context: RuleContext) -> Iterator[Problem]:
    """Report the expressions, scripts, actions and listeners that expect the `schedule` event."""
    # A condition that every job repeats is one cause, so checks are grouped by their kind and their line.
    checks_by_cause: dict[tuple[Kind, str, str], dict[int, EventCheck]] = defaultdict(dict)
    for check in _event_checks(context):
        file, span, _ = check.place
        line = file.source.line_at(span.start)
        cause = (check.kind, file.path, file.source[line].strip())
        checks_by_cause[cause].setdefault(line.start, check)

    for checks_by_line in checks_by_cause.values():
        first = checks_by_line[min(checks_by_line)]
        message = first.message
        if len(checks_by_line) > 1:
            message += f"\nthe same line appears {count(len(checks_by_line) - 1, 'more time')} below"
        help = first.help or _HELP[first.kind] or ""
        yield Problem("schedule-event-check", first.place.span_in_workflow, message, help)


def _event_checks(context: RuleContext) -> Iterator[EventCheck]:
    """Yield the checks for each distinct set of inputs that the annotations send."""
    workflow = context.workflow
    if workflow.root is None:
        return
    document = Document(context.path, workflow.source, workflow.root)
    for inputs in distinct_inputs(workflow.entries):
        comparison = Comparison(document, context.repository, events_of(workflow.root, inputs))
        checks = (check for check in event_checks(comparison) if check.kind in _HELP)
        yield from islice(checks, _MOST_CHECKS)
