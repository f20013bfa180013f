"""Finds which inputs change an expression, and the values that would keep it as in a scheduled run."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice

from cronium_lint.base.errors import InvalidValue
from cronium_lint.workflow.events import SCHEDULED, Expression, dispatched
from cronium_lint.workflow.expressions import Event, literals
from cronium_lint.workflow.inputs import read_input
from cronium_lint.workflow.tree import Node
from cronium_lint.workflow.triggers import Input, declared_inputs

_INPUT_REFERENCE = re.compile(r"(?i)(?<![\w-])inputs(?![\w-])(?:\.([\w-]+)|\[\s*'([\w-]+)'\s*\])?")
_ALL_INPUTS = ""  # the name that stands for the whole context, as in toJSON(inputs)
# What an annotation can hold. It is never empty, since GitHub would replace that with the default.
_WRITABLE = re.compile(r"[^\x00-\x1f\x7f']+")
_MOST_CANDIDATES = 20
_MOST_INPUTS = 25  # GitHub's limit


def suggest_inputs(root: Node, expressions: Sequence[Expression], given: Mapping[str, str]) -> dict[str, str]:
    """Return further inputs that make a dispatched run behave more like a scheduled one.

    Each suggested value restores at least one expression, and disturbs none.
    """
    declared = declared_inputs(root)
    suggested: dict[str, str] = {}
    for name, declaration in islice(declared.items(), _MOST_INPUTS):
        readers = [expression for expression in expressions if reads_input(expression, name)]
        if name in given or not readers:
            continue
        needs_value = declaration.required and declaration.default is None
        fewest_changed = _changed_expressions(root, readers, {**given, **suggested})
        for value in _candidate_values(declaration, readers, declared):
            changed = _changed_expressions(root, readers, {**given, **suggested, name: value})
            is_better = changed < fewest_changed  # a proper subset
            # A required input needs some value, even where no value is an improvement.
            fills_required = needs_value and name not in suggested and not changed
            if is_better or fills_required:
                suggested[name] = value
                fewest_changed = changed
    return suggested


def inputs_to_blame(expression: Expression, dispatch: Event) -> set[str]:
    """Return the inputs, in lower case, that make an expression differ from a scheduled run's."""
    inputs = dispatch.inputs or {}
    names = inputs_read(expression)
    if _ALL_INPUTS in names:
        names = set(inputs)
    suspects = {name for name in names if inputs.get(name, "") != ""}
    if not suspects or not expression.differs(SCHEDULED, dispatch):
        return set()

    decisive = set()
    for name in suspects:
        other_inputs = dict(inputs)
        del other_inputs[name]
        if expression.differs(replace(dispatch, inputs=other_inputs), dispatch):
            decisive.add(name)
    # Where either of two defaults is enough to change it, neither is decisive alone.
    return decisive or suspects


def reads_input(expression: Expression, name: str) -> bool:
    """Tell whether an expression reads an input, by its name or as part of the whole context."""
    names = inputs_read(expression)
    return name.lower() in names or _ALL_INPUTS in names


def inputs_read(expression: Expression) -> set[str]:
    """Return the names of the inputs that an expression reads, in lower case.

    An empty name stands for the whole context.
    """
    return {(dotted or indexed).lower() for dotted, indexed in _INPUT_REFERENCE.findall(expression.text)}


def _changed_expressions(
    root: Node, expressions: Sequence[Expression], inputs: Mapping[str, str]
) -> set[Expression]:
    dispatch = dispatched(root, inputs)
    return {expression for expression in expressions if expression.differs(SCHEDULED, dispatch)}


def _candidate_values(
    declaration: Input, readers: Sequence[Expression], declared: Mapping[str, Input]
) -> list[str]:
    """Return the values worth trying for an input: its choices, and the literals beside it."""
    values = list(declaration.choices)
    default = (declaration.default or "").lower()
    if declaration.type == "boolean" or default in ("true", "false"):
        values += ["false", "true"]
    else:
        for reader in readers:
            values.extend(literals(reader.text))

    candidates = []
    for value in dict.fromkeys(values):
        try:
            read_input(declaration.name, value, declared)
        except InvalidValue:
            continue
        if _WRITABLE.fullmatch(value) and "${" not in value:
            candidates.append(value)
    return candidates[:_MOST_CANDIDATES]
