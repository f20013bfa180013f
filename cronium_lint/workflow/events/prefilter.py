"""A search of a workflow's scalars that spares most workflows the comparison of their two runs."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

from cronium_lint.model.entry import Entry
from cronium_lint.workflow.events.known_actions import KNOWN_ACTIONS
from cronium_lint.workflow.events.script_files import may_name_script
from cronium_lint.workflow.repository import LOCAL_PREFIXES, Document, Repository
from cronium_lint.workflow.scalars import text_on_github
from cronium_lint.workflow.tree import Node
from cronium_lint.workflow.triggers import DISPATCH

_SIGNS = (
    *("sched", "dispatch", "'workflow"),  # a piece of either event's name
    *("event.ref", "event[", "github[", "payload", "event_path", "tojson("),  # another way into the event
    *{name for action in KNOWN_ACTIONS if action.is_certain for name in action.names},
)
_FALSE_TEXTS = ("false", "0")
_SEPARATOR = "\0"  # between two scalars, which can't hold it
_NAME_BEYOND_A_PLAIN_TEST = re.compile(r"event_name(?!\s*+[!=]=\s*+')")
# The usual way to name the events, which treats them alike unless an operator beside it binds tighter.
_EITHER_EVENT = re.compile(
    r"(?:\0|\{\{|\|\||\()\s*+github\.event_name == '(schedule|workflow_dispatch)'"
    r"\s++\|\|\s++github\.event_name == '(?!\1)(?:schedule|workflow_dispatch)'(?!\s*+[&=!<>])"
)


def may_tell_events_apart(
    workflow: Document, scalars: Sequence[Node], repository: Repository, entries: Iterable[Entry]
) -> bool:
    """Return False only if `event_checks` would find nothing in a workflow, or in what it leads to.

    `scalars` are the workflow's keys and values, in order.
    """
    texts = _texts_outside_triggers(workflow, scalars)
    text = _SEPARATOR.join(dict.fromkeys(texts))
    lowered = text.lower()
    if "'schedule'" in lowered:
        lowered = _EITHER_EVENT.sub("", lowered)
    if any(sign in lowered for sign in _SIGNS) or _NAME_BEYOND_A_PLAIN_TEST.search(lowered):
        return True
    if "inputs" in lowered and _may_have_false_input(workflow, entries):
        return True
    if repository.listeners_of(workflow):
        return True

    if "./" in text or "$/" in text or "working-directory" in text:
        has_alias = any(scalar.aliased for scalar in scalars)  # which stands for a value, but is no scalar
        if has_alias or any(uses.startswith(LOCAL_PREFIXES) for uses in _values_of("uses", texts)):
            return True
    folders = _values_of("working-directory", texts) if "working-directory" in text else []
    return may_name_script(text.replace(_SEPARATOR, "\n"), folders, repository)


def _texts_outside_triggers(workflow: Document, scalars: Sequence[Node]) -> list[str]:
    triggers = workflow.root.get("on")
    if triggers is None or triggers.get("workflow_call"):  # only that trigger can hold expressions
        return [scalar.value or "" for scalar in scalars]
    start, end = triggers.span
    return [scalar.value or "" for scalar in scalars if not start <= scalar.start < end]


def _values_of(key: str, texts: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(value for previous, value in pairwise(texts) if previous == key))


def _may_have_false_input(workflow: Document, entries: Iterable[Entry]) -> bool:
    declarations = workflow.root.get("on", DISPATCH, "inputs")
    if declarations is None:
        return False
    for _, definition in (declarations.pairs or {}).values():
        default = definition.get("default")
        if definition.text("type") == "boolean" or (default and text_on_github(default) in _FALSE_TEXTS):
            return True
    return any(value in _FALSE_TEXTS for entry in entries for value in entry.options.inputs.values())
