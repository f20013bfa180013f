"""The rules for what an annotated workflow has left over from `on.schedule`."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

from cronium_lint.base.text import count
from cronium_lint.lint.context import RuleContext
from cronium_lint.workflow.problem import Problem
from cronium_lint.workflow.source import Source, Span
from cronium_lint.workflow.tree import Node

_MOST_CHECKS = 100  # the rest are reported once these are fixed
_MESSAGE_AND_HELP = {
    "event-name": (
        "this tells 'schedule' from 'workflow_dispatch', and cronium's runs count as 'workflow_dispatch'",
        "declare a boolean input 'scheduled', add input.scheduled=true to the annotation, and test that",
    ),
    "event-schedule": (
        "github.event.schedule is empty in cronium's runs",
        "give each schedule its own value with input.NAME=VALUE, and test that input",
    ),
}


def native_schedule(context: RuleContext) -> Iterator[Problem]:
    """Report `on.schedule` in a workflow that has annotations too."""
    key = context.native_schedule_key
    if key and any(not entry.options.paused for entry in context.workflow.entries):
        message = "both on.schedule and cronium start this workflow, so it runs twice"
        help = "remove 'schedule:'; it is no fallback, as it fires whether or not cronium did"
        yield Problem("native-schedule", key.span, message, help)


def schedule_event_check(context: RuleContext) -> Iterator[Problem]:
    """Report the expressions and scripts that expect the `schedule` event."""
    workflow = context.workflow
    source = workflow.source
    if workflow.root is None:
        return
    relevant = _prune_to_event_mentions(source, workflow.root)
    if relevant is None:
        return
    # Imported late, as few workflows get this far.
    from cronium_lint.workflow.events import dispatched, event_checks

    # A condition that every job repeats is one cause, so checks are grouped by their kind and their line.
    spans_by_cause: dict[tuple[str, str], set[Span]] = defaultdict(set)
    distinct_inputs = {
        tuple(entry.options.inputs.items()): entry.options.inputs for entry in workflow.entries
    }
    for inputs in distinct_inputs.values():
        checks = event_checks(source, relevant, dispatched(workflow.root, inputs))
        for check in islice(checks, _MOST_CHECKS):
            line_text = source[source.line_at(check.span.start)].strip()
            spans_by_cause[check.kind, line_text].add(check.span)

    for (kind, _), spans in spans_by_cause.items():
        message, help = _MESSAGE_AND_HELP[kind]
        lines = {source.line_at(span.start) for span in spans}
        if len(lines) > 1:
            message += f"\nthe same line appears {count(len(lines) - 1, 'more time')} below"
        yield Problem("schedule-event-check", min(spans), message, help)


def _prune_to_event_mentions(source: Source, node: Node) -> Node | None:
    """Return the parts of `node` that could tell the two events apart, or None if there are none.

    That takes some piece of either event's name, and a search for it is far cheaper than an evaluation.
    """
    text = source.text[node.start : node.end].lower()
    if "sched" not in text and "dispatch" not in text and "'workflow" not in text:
        return None
    if node.value is not None or node.aliased:
        return node
    if node.pairs:
        pairs = _prune_pairs(source, node.pairs)
        if pairs:
            return Node(node.start, node.end, pairs=pairs)
    if node.items:
        items = _prune_items(source, node.items)
        if items:
            return Node(node.start, node.end, items=items)
    return None


def _prune_pairs(source: Source, pairs: dict[str, tuple[Node, Node]]) -> dict[str, tuple[Node, Node]]:
    kept = {}
    for name, (key, value) in pairs.items():
        if name == "on":
            continue
        pruned = _prune_to_event_mentions(source, value)
        if pruned:
            kept[name] = (key, pruned)
    if kept and "env" in pairs:  # a variable can hold the event's name
        kept["env"] = pairs["env"]
    return kept


def _prune_items(source: Source, items: list[Node]) -> list[Node]:
    kept = []
    for item in items:
        pruned = _prune_to_event_mentions(source, item)
        if pruned:
            kept.append(pruned)
    return kept
