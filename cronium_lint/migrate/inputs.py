"""Finds the input values with which a dispatched run behaves as a scheduled one did."""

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

_READ = re.compile(r"(?i)(?<![\w-])inputs(?![\w-])(?:\.([\w-]+)|\[\s*'([\w-]+)'\s*\])?")
_WRITABLE = re.compile(r"[^\x00-\x1f\x7f']+")  # never empty, which GitHub would replace with the default
_MOST_CANDIDATES = 20
_MOST_INPUTS = 25  # GitHub's limit


def reads(expression: Expression, name: str) -> bool:
    """By name, or as part of the whole context."""
    return bool({name.lower(), ""} & names_read(expression))


def names_read(expression: Expression) -> set[str]:
    """In lower case. An empty name stands for the whole context."""
    return {(dotted or indexed).lower() for dotted, indexed in _READ.findall(expression.text)}


def keeping_inputs(root: Node, expressions: Sequence[Expression], given: Mapping[str, str]) -> dict[str, str]:
    """Values, beyond those `given`, that each restore some expression and disturb none."""
    declared = declared_inputs(root)
    found: dict[str, str] = {}
    for name, one in islice(declared.items(), _MOST_INPUTS):
        readers = [expression for expression in expressions if reads(expression, name)]
        if name in given or not readers:
            continue
        fewest = _changed(root, readers, {**given, **found})
        for value in _candidates(one, readers, declared):
            changed = _changed(root, readers, {**given, **found, name: value})
            # A required input needs some value, even where none is better than nothing.
            needed = one.required and one.default is None and name not in found
            if changed < fewest or (needed and not changed):
                found[name], fewest = value, changed
    return found


def culprits(expression: Expression, dispatch: Event) -> set[str]:
    """The inputs, in lower case, to blame if the expression changes."""
    inputs, read = dispatch.inputs or {}, names_read(expression)
    suspects = {name for name in (inputs if "" in read else read) if inputs.get(name, "") != ""}
    if not suspects or not expression.differs(SCHEDULED, dispatch):
        return set()
    decisive = {
        name
        for name in suspects
        if expression.differs(
            replace(dispatch, inputs={k: v for k, v in inputs.items() if k != name}), dispatch
        )
    }
    # Where each of two defaults is enough, neither is decisive alone.
    return decisive or suspects


def as_option(name: str, value: str) -> str:
    return f"input.{name}={value}" if re.fullmatch(r"[\w./:@+-]+", value) else f"input.{name}='{value}'"


def _changed(root: Node, expressions: Sequence[Expression], given: Mapping[str, str]) -> set[Expression]:
    dispatch = dispatched(root, given)
    return {expression for expression in expressions if expression.differs(SCHEDULED, dispatch)}


def _candidates(one: Input, readers: Sequence[Expression], declared: Mapping[str, Input]) -> list[str]:
    spelt = [text for reader in readers for text in literals(reader.text)]
    if one.type == "boolean" or (one.default or "").lower() in ("true", "false"):
        spelt = ["false", "true"]
    accepted = []
    for value in dict.fromkeys([*one.choices, *spelt]):
        try:
            read_input(one.name, value, declared)
        except InvalidValue:
            continue
        if _WRITABLE.fullmatch(value) and "${" not in value:
            accepted.append(value)
    return accepted[:_MOST_CANDIDATES]
