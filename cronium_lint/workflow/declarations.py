"""Checks of what stands under `workflow_dispatch`, as GitHub's parser makes them. Gitea makes none."""

from collections.abc import Iterator, Sequence

from cronium_lint.base.text import did_you_mean, listed, quoted
from cronium_lint.workflow.inputs import MOST_INPUTS
from cronium_lint.workflow.problem import Problem
from cronium_lint.workflow.scalars import has_expression, is_boolean, text_on_github
from cronium_lint.workflow.tree import Node
from cronium_lint.workflow.triggers import DISPATCH, MERGE_KEY, dispatch_key

_INPUT_KEYS = ("description", "type", "required", "default", "options")
_TYPES = ("string", "boolean", "number", "choice", "environment")
_REF_FILTERS = ("branches", "branches-ignore", "tags", "tags-ignore")


def declaration_problems(root: Node) -> list[Problem]:
    """Return what GitHub refuses under a workflow's `workflow_dispatch`."""
    key = dispatch_key(root)
    trigger = root.get("on", DISPATCH)
    if key is None or trigger is None or trigger.is_null:
        return []
    problems = _trigger_problems(key, trigger)
    return list(dict.fromkeys(problems))  # an alias repeats the problems of its anchor


def _trigger_problems(key: Node, trigger: Node) -> Iterator[Problem]:
    if trigger.pairs is None:
        yield _refused(key, f"{quoted(DISPATCH)} is not a mapping", "leave it empty, or give it 'inputs:'")
        return
    for name, (inner_key, value) in trigger.pairs.items():
        if name == "inputs":
            yield from _inputs_problems(inner_key, value)
        elif name in _REF_FILTERS:
            help = "remove it; to run on another branch or a tag, give the annotation ref=NAME"
            yield _refused(inner_key, f"{quoted(DISPATCH)} takes no {quoted(name)}", help)
        else:
            yield _unknown_key(inner_key, name, DISPATCH, known=["inputs"])


def _inputs_problems(key: Node, inputs: Node) -> Iterator[Problem]:
    if inputs.pairs is None:
        yield _refused(key, "'inputs' is not a mapping", "give each input a key under it, or remove it")
        return
    if len(inputs.pairs) > MOST_INPUTS:
        fault = f"the workflow declares {len(inputs.pairs)} inputs"
        yield _refused(key, fault, f"declare {MOST_INPUTS} at most")
        return

    names_by_upper_case: dict[str, str] = {}
    for name, (name_key, definition) in inputs.pairs.items():
        first_spelling = names_by_upper_case.setdefault(name.upper(), name)
        problems = list(_definition_problems(name_key, name, definition))
        if problems and name == MERGE_KEY:  # GitHub takes it for the name of an input
            yield _merge_key(name_key)
        elif not name_key.value:
            yield _refused(name_key, "an input has no name", "give it one")
        elif has_expression(name_key):
            yield _expression(name_key)
        elif first_spelling != name:
            fault = f"the inputs {quoted(first_spelling)} and {quoted(name)} differ only in letter case"
            yield _refused(name_key, fault, "rename one of them")
        else:
            yield from problems


def _definition_problems(name_key: Node, name: str, definition: Node) -> Iterator[Problem]:
    if definition.pairs is None:
        yield _refused(name_key, f"the input {quoted(name)} is not a mapping", "give it 'type: string'")
        return
    for field, (key, value) in definition.pairs.items():
        if field not in _INPUT_KEYS:
            problem: Problem | None = _unknown_key(key, field, name, known=_INPUT_KEYS)
        elif field == "options":
            problem = _options_problem(key, value)
        else:
            problem = _field_problem(key, field, value)
        if problem:
            yield problem
            return  # what follows may be the same mistake

    options_key = definition.key("options")
    options = definition.get("options")
    type_node = definition.get("type")
    is_choice = type_node is not None and text_on_github(type_node) == "choice"
    if is_choice and not (options and options.items):
        help = "list them under 'options:', or make it a string"
        yield _refused(name_key, f"the choice {quoted(name)} has no options", help)
    elif options_key and not is_choice:
        fault = f"the input {quoted(name)} has options, but is no choice"
        yield _refused(options_key, fault, "give it 'type: choice', or remove the options")


def _options_problem(key: Node, options: Node) -> Problem | None:
    if options.items is None:
        return _refused(key, "'options' is not a list", "write it like [a, b]")
    for option in options.items:
        if option.value is None:
            return _refused(option, "an option is not a single value", "put it in quotes")
        if has_expression(option):
            return _expression(option)
    return None


def _field_problem(key: Node, field: str, value: Node) -> Problem | None:
    """Return the problem with an input's description, type, required or default.

    A default needn't fit the type. The published parser objects to that in editors, but GitHub runs it.
    """
    if value.value is None:
        return _refused(key, f"{quoted(field)} is not a single value", "give it one, or put it in quotes")
    if has_expression(value):
        return _expression(value)
    if field == "required" and not is_boolean(value):
        fault = f"'required' is {quoted(value.value)}, which is not a boolean"
        return _refused(key, fault, "write true or false, without quotes")
    if field == "type" and text_on_github(value) not in _TYPES:
        help = did_you_mean(value.value, _TYPES, f"use {listed(map(quoted, _TYPES), 'or')}")
        return _refused(key, f"{quoted(value.value)} is not a type of input", help)
    return None


def _unknown_key(key: Node, name: str, parent: str, known: Sequence[str]) -> Problem:
    if name == MERGE_KEY:
        return _merge_key(key)
    help = did_you_mean(name, known, f"remove it; the keys here are {listed(map(quoted, known))}")
    return _refused(key, f"{quoted(parent)} takes no {quoted(name)}", help)


def _merge_key(key: Node) -> Problem:
    help = "write the keys out, or use an alias for the whole mapping"
    return _refused(key, "'<<' is YAML's merge key, which isn't supported", help)


def _expression(node: Node) -> Problem:
    help = "write plain text here, and use the expression where the input is read"
    return _refused(node, f"an expression isn't allowed under {quoted(DISPATCH)}", help)


def _refused(node: Node, fault: str, help: str) -> Problem:
    return Problem(
        "invalid-dispatch-trigger", node.span, f"{fault}, so GitHub won't dispatch the workflow", help
    )
