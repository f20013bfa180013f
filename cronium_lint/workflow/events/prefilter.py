"""A search of a workflow's scalars that spares most workflows the comparison of their two runs."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import chain

from cronium_lint.model.entry import Entry
from cronium_lint.workflow.events.known_actions import KNOWN_ACTIONS
from cronium_lint.workflow.events.script_files import ACTIVE_KEYS, COMMAND_KEYS, PROGRAM_KEYS, may_name_script
from cronium_lint.workflow.repository import Document, Repository
from cronium_lint.workflow.scalars import text_on_github
from cronium_lint.workflow.tree import Node
from cronium_lint.workflow.triggers import DISPATCH

_KEYS_THAT_RUN = (*COMMAND_KEYS, *PROGRAM_KEYS)
_ACTIVE_KEYS = ACTIVE_KEYS | {"working-directory"}
_SIGNS = (
    *("sched", "dispatch", "'workflow"),  # a piece of either event's name
    *("event.ref", "event[", "event)", "github[", "github)"),  # another way into the event
    *("payload", "event_path", "tojson("),  # and into all of it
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

_TextsByKey = defaultdict[str, dict[str, None]]  # each inner dict is an ordered set


def may_tell_events_apart(workflow: Document, repository: Repository, entries: Iterable[Entry]) -> bool:
    """Return False only if `event_checks` would find nothing in a workflow, or in what it leads to."""
    if _may_matter_to_listener(workflow, repository):
        return True

    has_inputs = workflow.root.get("on", DISPATCH, "inputs") is not None
    signs = _SIGNS
    if _may_have_false_input(workflow, entries):
        signs += ("inputs",)

    seen = {workflow}
    pending = [workflow]
    while pending:
        document = pending.pop()
        texts = _active_texts(document.root)
        if _may_read_event(texts, signs) or _may_run_file(document, texts, repository):
            return True
        if has_inputs and _may_compute_false(texts):
            return True
        for uses in texts["uses"]:
            callee = repository.callee(uses)
            if callee and callee not in seen:
                seen.add(callee)
                pending.append(callee)
    return False


def _may_matter_to_listener(workflow: Document, repository: Repository) -> bool:
    listeners = repository.listeners_of(workflow)
    if not listeners:
        return False
    from cronium_lint.workflow.events.checks import is_indifferent  # imported late, as listeners are rare

    return not all(is_indifferent(listener, repository) for listener in listeners)


def _active_texts(root: Node) -> _TextsByKey:
    """Return the values that have an active key or hold an expression. An item has its list's key."""
    texts: _TextsByKey = defaultdict(dict)
    visited = set()
    stack = [("", root)]
    while stack:
        key, node = stack.pop()
        if node.aliased:
            use = (node, key if key in _ACTIVE_KEYS else None)
            if use in visited:
                continue
            visited.add(use)

        if node.pairs:
            for name, (_, child) in node.pairs.items():
                if child.value is None:
                    stack.append((name, child))
                elif name in _ACTIVE_KEYS or "${{" in child.value:
                    texts[name][child.value] = None
        elif node.items:
            stack += [(key, item) for item in node.items]
        elif node.value and (key in _ACTIVE_KEYS or "${{" in node.value):
            texts[key][node.value] = None
    return texts


def _may_read_event(texts: _TextsByKey, signs: Iterable[str]) -> bool:
    text = _SEPARATOR + _SEPARATOR.join(chain.from_iterable(texts.values()))
    text = text.lower()
    if "'schedule'" in text:
        text = _EITHER_EVENT.sub("", text)
    if _NAME_BEYOND_A_PLAIN_TEST.search(text):
        return True
    text = text.replace(" ", "").replace("\n", "")  # an expression may have blanks between any two parts
    return any(sign in text for sign in signs)


def _may_compute_false(texts: _TextsByKey) -> bool:
    """Return whether an expression may hand on 'false' for any input, as `inputs.a && inputs.a == 1` does."""
    for key, values in texts.items():
        if key == "if":
            continue
        for value in values:
            for piece in value.lower().split("${{")[1:]:
                expression, _, _ = piece.rpartition("}}")
                if "inputs" in expression and ("&&" in expression or "fromjson" in expression):
                    return True
    return False


def _may_run_file(document: Document, texts: _TextsByKey, repository: Repository) -> bool:
    commands: list[str] = []
    for key in _KEYS_THAT_RUN:
        commands += texts[key]
    folders = list(texts["working-directory"])
    if document.root.get("runs"):  # an action's paths may start at its own folder
        folders.append(posixpath.dirname(document.path))
    return may_name_script("\n".join(commands), folders, repository)


def _may_have_false_input(workflow: Document, entries: Iterable[Entry]) -> bool:
    declarations = workflow.root.get("on", DISPATCH, "inputs")
    if declarations is None:
        return False
    for _, definition in (declarations.pairs or {}).values():
        default = definition.get("default")
        if definition.text("type") == "boolean" or (default and text_on_github(default) in _FALSE_TEXTS):
            return True
    return any(value in _FALSE_TEXTS for entry in entries for value in entry.options.inputs.values())
