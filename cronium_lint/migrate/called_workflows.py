"""Finds tests of the event in the reusable workflows that a workflow calls, which see their caller's."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from cronium_lint.base.text import quoted
from cronium_lint.workflow.events import event_checks
from cronium_lint.workflow.expressions import Event
from cronium_lint.workflow.problem import Problem, Unreadable
from cronium_lint.workflow.read import parse_source
from cronium_lint.workflow.source import Source, Span, decode
from cronium_lint.workflow.tree import Node

UNCHECKED_RULE = "called-workflow"

_LOCAL_WORKFLOW = re.compile(r"[.$]/\.github/workflows/([^/]+)")
_LONGEST_NAME = 120
_CHECK_DESCRIPTIONS = {
    "event-name": "tells 'schedule' from 'workflow_dispatch'",
    "event-schedule": "reads github.event.schedule",
}


class _Call(NamedTuple):
    """A job's `uses`."""

    target: str
    span: Span


class _CalledWorkflow(NamedTuple):
    """A reusable workflow of the same repository."""

    source: Source
    root: Node


def called_workflow_problems(
    root: Node, dispatch: Event, neighbours: Mapping[str, bytes]
) -> Iterator[Problem]:
    """Yield a problem for each test of the event in a workflow that is called, directly or not.

    Each points at the caller's `uses`. A workflow that can't be read here is reported as UNCHECKED_RULE.
    """
    event = replace(dispatch, called=True)
    seen: set[str] = set()
    for call in _calls(root):
        pending = [call.target]
        while pending:
            target = pending.pop()
            if target in seen:
                continue
            seen.add(target)

            name = quoted(target, _LONGEST_NAME)
            called = _read_called(target, neighbours)
            if called is None:
                message = f"{name} sees the new event too, and was not checked"
                yield Problem(UNCHECKED_RULE, call.span, message, "look for github.event_name in it")
                continue

            pending.extend(nested_call.target for nested_call in _calls(called.root))
            for check in event_checks(called.source, called.root, event):
                line, _ = called.source.position(check.span.start)
                description = _CHECK_DESCRIPTIONS[check.kind]
                message = f"line {line} of {name} {description}, and sees this run's event"
                yield Problem(check.kind, call.span, message, "pass it an input instead, and test that")


def _calls(root: Node) -> list[_Call]:
    jobs = root.get("jobs")
    if jobs is None or not jobs.pairs:
        return []
    calls = []
    for _, job in jobs.pairs.values():
        uses = job.get("uses")
        if uses and uses.value:
            calls.append(_Call(uses.value, uses.span))
    return calls


def _read_called(target: str, neighbours: Mapping[str, bytes]) -> _CalledWorkflow | None:
    """Return the workflow that `target` names, or None if it is elsewhere, missing, empty or broken."""
    local = _LOCAL_WORKFLOW.fullmatch(target)
    if not local:
        return None
    content = neighbours.get(local[1], b"")
    source = decode(content)
    try:
        root = parse_source(source, len(content)).root
    except Unreadable:
        return None
    if root.is_null:
        return None
    return _CalledWorkflow(source, root)
