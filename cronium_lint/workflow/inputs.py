"""Checks of an annotation's inputs against what the workflow declares, as GitHub will make them."""

import json
import re
from collections.abc import Iterator, Mapping

from cronium_lint.base.errors import InvalidValue
from cronium_lint.base.text import did_you_mean, listed, quoted
from cronium_lint.model.placeholders import check_placeholders, fill, has_placeholder
from cronium_lint.workflow.scalars import DECIMAL
from cronium_lint.workflow.triggers import Input

MOST_INPUTS = 25

_LONGEST_INPUTS = 65_535
_MOST_CHOICES_SHOWN = 10


def read_input(name: str, value: str, declared: Mapping[str, Input]) -> tuple[str, str]:
    """Return the input's name as declared, and its value as GitHub takes it. Raises InvalidValue."""
    declaration = _find_declaration(name, declared)
    check_placeholders(value)
    if declaration.type == "boolean":
        if value.lower() not in ("true", "false"):
            message = f"the input {quoted(name)} is a boolean, not {quoted(value)}"
            raise InvalidValue(message, "use true or false")
        return declaration.name, value.lower()
    if declaration.type == "number" and not re.fullmatch(DECIMAL, value):
        message = f"the input {quoted(name)} is a number, not {quoted(value)}"
        raise InvalidValue(message, "give a number, or make it a string")
    if declaration.type == "choice" and value not in declaration.choices:
        raise _not_a_choice(name, value, declaration)
    if declaration.needs_value:
        _check_never_empty(name, value)
    return declaration.name, value


def missing_inputs(given: Mapping[str, str], declared: Mapping[str, Input]) -> Iterator[Input]:
    """Yield the inputs that need a value and were given none."""
    for declaration in declared.values():
        if declaration.needs_value and declaration.name not in given:
            yield declaration


def check_size(given: Mapping[str, str]) -> None:
    """Raise InvalidValue if the inputs are too many or too long for GitHub."""
    if len(given) > MOST_INPUTS:
        raise InvalidValue(f"GitHub takes {MOST_INPUTS} inputs, and this has {len(given)}", "give fewer")
    payload = json.dumps(given, ensure_ascii=False, separators=(",", ":"))
    if len(payload) > _LONGEST_INPUTS:
        raise InvalidValue(f"GitHub takes {_LONGEST_INPUTS:,} characters of inputs at most", "shorten them")


def _find_declaration(name: str, declared: Mapping[str, Input]) -> Input:
    """Return the input of this name, in any letter case. An exact match comes first."""
    if name in declared:
        return declared[name]
    for declared_name, declaration in declared.items():
        if declared_name.lower() == name.lower():
            return declaration
    raise InvalidValue(
        f"the workflow declares no input {quoted(name)}, so GitHub would refuse the run",
        did_you_mean(name, declared, "declare it under on.workflow_dispatch.inputs"),
    )


def _not_a_choice(name: str, value: str, declaration: Input) -> InvalidValue:
    if value in declaration.written_choices:
        typed = declaration.choices[declaration.written_choices.index(value)]
        return InvalidValue(
            f"GitHub reads the unquoted option {quoted(value)} as {quoted(typed)}, and would refuse the run",
            f"quote the options of the input {quoted(name)}, and its default if it has one",
        )
    message = f"{quoted(value)} is not a choice of the input {quoted(name)}"
    return InvalidValue(message, _suggest_choice(value, declaration.choices))


def _suggest_choice(value: str, choices: tuple[str, ...]) -> str:
    if has_placeholder(value):
        return "make it a string"
    shown = choices[:_MOST_CHOICES_SHOWN] or ("…",)
    alternatives = listed(map(quoted, shown), "or")
    return did_you_mean(value, choices, f"use {alternatives}")


def _check_never_empty(name: str, value: str) -> None:
    value_on_first_run = fill(value, {"last_executed_session_time": ""})
    if value_on_first_run:
        return
    message = f"the input {quoted(name)} is required, but would be empty"
    if value:
        message += " on the first run"
    raise InvalidValue(message, "make it optional, or give it a default")
