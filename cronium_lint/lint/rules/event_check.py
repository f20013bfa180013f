"""The rule for the places that expect the `schedule` event. `native.py` loads it only when it is needed."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice

from cronium_lint.base.text import count
from cronium_lint.model.entry import Entry, distinct_inputs
from cronium_lint.workflow.events.checks import EventCheck, Kind, event_checks
from cronium_lint.workflow.events.comparison import Comparison, events_of
from cronium_lint.workflow.problem import Problem
from cronium_lint.workflow.repository import Document, Repository

_MOST_CHECKS = 100  # the rest are reported once these are fixed
_HELP = {
    Kind.NAME: (
        "cronium's runs count as 'workflow_dispatch'. Declare a boolean input 'scheduled', add "
        "input.scheduled=true to the annotation, and go by github.event.inputs.scheduled == 'true' for them"
    ),
    Kind.CRON: "give each schedule its own value with input.NAME=VALUE, and test that input",
    Kind.REF: "to tell timed runs from manual ones, have the annotation send an input, and test that",
    Kind.LISTENER: "move what it does for timed runs into a last job of this workflow, and test an input",
    Kind.FALSE_AS_TEXT: "hand it nothing in their place, with ${{ inputs.NAME || '' }} for a boolean",
    Kind.ACTION: None,  # each has its own
}


def event_problems(workflow: Document, repository: Repository, entries: Sequence[Entry]) -> Iterator[Problem]:
    # A condition that every job repeats is one cause, so checks are grouped by their kind and their line.
    checks_by_cause: dict[tuple[Kind, str, str], dict[int, EventCheck]] = defaultdict(dict)
    for check in _checks(workflow, repository, entries):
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


def _checks(workflow: Document, repository: Repository, entries: Sequence[Entry]) -> Iterator[EventCheck]:
    """Yield the checks for each distinct set of inputs that the annotations send."""
    for inputs in distinct_inputs(entries):
        comparison = Comparison(workflow, repository, events_of(workflow.root, inputs))
        checks = (check for check in event_checks(comparison) if check.kind in _HELP)
        yield from islice(checks, _MOST_CHECKS)
