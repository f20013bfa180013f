"""Reusable workflows see their caller's event, so a test in one of them changes too."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from cronium_lint.base.text import quoted
from cronium_lint.workflow.events import event_checks
from cronium_lint.workflow.expressions import Event
from cronium_lint.workflow.problem import Problem, Unreadable
from cronium_lint.workflow.read import parse_source
from cronium_lint.workflow.source import decode
from cronium_lint.workflow.tree import Node

_LOCAL = re.compile(r"[.$]/\.github/workflows/([^/]+)")
_WHAT = {
    "event-name": "tells 'schedule' from 'workflow_dispatch'",
    "event-schedule": "reads github.event.schedule",
}
UNREAD = "called-workflow"


def callee_problems(root: Node, dispatch: Event, neighbours: Mapping[str, bytes]) -> Iterator[Problem]:
    """Each stands at the caller's `uses`. A workflow that can't be read here gives the rule UNREAD."""
    seen: set[str] = set()
    for call in _calls(root):
        waiting = [call.value or ""]
        while waiting:
            if (target := waiting.pop()) in seen:
                continue
            seen.add(target)
            local = _LOCAL.fullmatch(target)
            source = decode(content := neighbours.get(local[1], b"") if local else b"")
            try:
                callee = parse_source(source, len(content)).root
            except Unreadable:
                callee = None
            if callee is None or callee.is_null:
                message = f"{quoted(target, 120)} sees the new event too, and was not checked"
                yield Problem(UNREAD, call.span, message, "look for github.event_name in it")
                continue
            waiting += (inner.value or "" for inner in _calls(callee))
            for check in event_checks(source, callee, replace(dispatch, called=True)):
                line = source.position(check.span.start)[0]
                message = (
                    f"line {line} of {quoted(target, 120)} {_WHAT[check.kind]}, and sees this run's event"
                )
                yield Problem(check.kind, call.span, message, "pass it an input instead, and test that")


def _calls(root: Node) -> list[Node]:
    jobs = root.get("jobs")
    uses = (job.get("uses") for _, job in ((jobs and jobs.pairs) or {}).values())
    return [node for node in uses if node and node.value]
