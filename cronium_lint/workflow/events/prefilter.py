"""A search of a workflow's text that spares most workflows the comparison of their two runs."""

import re
from collections.abc import Iterable

from cronium_lint.model.entry import Entry
from cronium_lint.workflow.events.known_actions import KNOWN_ACTIONS
from cronium_lint.workflow.events.script_files import find_script_files
from cronium_lint.workflow.repository import Document, Repository
from cronium_lint.workflow.triggers import declared_inputs

_SIGNS = (
    *("sched", "dispatch", "'workflow"),  # a piece of either event's name
    *("event.ref", "event[", "github[", "payload", "event_path", "tojson("),  # another way into the event
    *("./", "$/", "working-directory", "cd ", "pushd ", "-c "),  # a local call, or paths that start elsewhere
    *{name for action in KNOWN_ACTIONS if action.is_certain for name in action.names},
)
_NAME_BEYOND_A_PLAIN_TEST = re.compile(r"event_name(?!\s*+[!=]=\s*+')")
# The usual way to name the events, which treats them alike unless an operator beside it binds tighter.
_EITHER_EVENT = re.compile(
    r"(?:if:|\{\{|\|\||\() ?github\.event_name == '(schedule|workflow_dispatch)'"
    r" \|\| github\.event_name == '(?!\1)(?:schedule|workflow_dispatch)'(?!\s*+[&=!<>])"
)


def may_tell_events_apart(workflow: Document, repository: Repository, entries: Iterable[Entry]) -> bool:
    """Return False only if `event_checks` would find nothing in a workflow, or in what it leads to."""
    text = _distinct_lines(workflow)
    lowered = text.lower()
    if repository.listeners or any(sign in lowered for sign in _SIGNS):
        return True
    if _NAME_BEYOND_A_PLAIN_TEST.search(lowered):
        return True
    if "inputs" in lowered and _has_false_input(workflow, entries):
        return True
    unescaped = text.replace("\\n", " ")
    return bool(find_script_files(unescaped, [], repository).files)


def _distinct_lines(workflow: Document) -> str:
    """Return the text that is worth searching: no triggers, no test for either event, and no line twice."""
    text = workflow.source.text
    on_key = workflow.root.key("on")
    triggers = workflow.root.get("on")
    if on_key and triggers and not triggers.get("workflow_call"):
        text = text[: on_key.start] + text[triggers.end :]
    if "'schedule'" in text:
        text = _EITHER_EVENT.sub("", text)
    return "\n".join(dict.fromkeys(map(str.strip, text.split("\n"))))


def _has_false_input(workflow: Document, entries: Iterable[Entry]) -> bool:
    values = {value for entry in entries for value in entry.options.inputs.values()}
    for declaration in declared_inputs(workflow.root).values():
        values.add(declaration.default or "")
        if declaration.type == "boolean":
            values.add("false")
    return not values.isdisjoint({"false", "0"})
