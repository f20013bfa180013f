"""The input by which a rewritten workflow knows its timed runs, and the fillers that are sent with it.

A filler is a value for a required input that a scheduled run doesn't have. The rewrite hides it again.
"""

import re
from collections.abc import Mapping, Sequence

from cronium_lint.migrate.layout import Layout
from cronium_lint.workflow.inputs import missing_inputs
from cronium_lint.workflow.source import Edit, Source, Span, insertion
from cronium_lint.workflow.tree import Node
from cronium_lint.workflow.triggers import DISPATCH, TIMED_INPUT, Input, declared_inputs

_DESCRIPTION = "Set by cronium. Leave empty"
_FLOW_DECLARATION = f"{TIMED_INPUT}: {{description: {_DESCRIPTION}, type: string}}"
_FILLERS = {"string": "unused", "boolean": "false", "number": "0"}
_COMMA = re.compile(r"\s*,\s*")
_NEEDS_NO_QUOTES = re.compile(r"[\w./:@+-]+")
# What an annotation can hold. It is never empty, since GitHub would replace that with the default.
_WRITABLE = re.compile(r"(?:(?!\$\{)[^\x00-\x1f\x7f'])+")


def input_option(name: str, value: str) -> str:
    """Return the option of an annotation that sends an input."""
    if _NEEDS_NO_QUOTES.fullmatch(value):
        return f"input.{name}={value}"
    return f"input.{name}='{value}'"


def is_writable(value: str) -> bool:
    return bool(_WRITABLE.fullmatch(value))


def fillers_for(root: Node, given: Mapping[str, str]) -> dict[str, str]:
    """Return a filler for each required input that has neither a default nor a value, if its type has one."""
    fillers = {}
    for declaration in missing_inputs(given, declared_inputs(root)):
        filler = _filler(declaration)
        if filler:
            fillers[declaration.name] = filler
    return fillers


def added_by_rewrite(root: Node, given: Mapping[str, str]) -> set[str]:
    """Return the names in `given` that only stand in for a scheduled run: the timed input and the fillers."""
    if TIMED_INPUT not in given:
        return set()
    fillers = fillers_for(root, given={})
    return {TIMED_INPUT} | {name for name, filler in fillers.items() if given.get(name) == filler}


def _filler(declaration: Input) -> str | None:
    if declaration.type == "choice":
        return next(filter(is_writable, declaration.choices), None)
    return _FILLERS.get(declaration.type)  # an environment has none, since it must exist


def declare(layout: Layout) -> list[Edit]:
    """Return the edits that declare the timed input. `to_annotations` adds a missing trigger."""
    triggers = layout.triggers
    dispatch_key = triggers.key(DISPATCH)
    dispatch = triggers.get(DISPATCH)
    if dispatch_key is None or dispatch is None:
        schedule_key, _ = (triggers.pairs or {})["schedule"]
        return [_add_inputs_block(layout, after=layout.block(schedule_key).end - 1)]

    inputs = dispatch.get("inputs")
    if inputs is None and dispatch.style == "flow":
        return [insertion(dispatch.end - 1, f"inputs: {{{_FLOW_DECLARATION}}}")]
    if inputs is None:
        block = _add_inputs_block(layout, after=dispatch_key.start)
        if not dispatch.value:
            return [block]
        remove_null = Edit(Span(dispatch.start - 1, dispatch.end), "")  # as in 'workflow_dispatch: ~'
        return [remove_null, block]

    if inputs.key(TIMED_INPUT):
        return []
    if inputs.style == "flow":
        separator = ", " if inputs.pairs else ""
        after_brace = layout.source.text.index("{", inputs.start) + 1
        return [insertion(after_brace, _FLOW_DECLARATION + separator)]

    first_key, _ = next(iter((inputs.pairs or {}).values()))
    _, column = layout.source.position(first_key.start)
    lines = _declaration_lines(" " * (column - 1), layout.indent_step)
    return [_insert_lines(layout.source, inputs.end - 1, lines)]


def undeclare(layout: Layout) -> list[Edit]:
    """Return the edits that remove the timed input's declaration, and `inputs` if it was the only one."""
    source = layout.source
    dispatch = layout.triggers.get(DISPATCH)
    inputs = layout.triggers.get(DISPATCH, "inputs")
    if dispatch is None or inputs is None or not inputs.pairs or TIMED_INPUT not in inputs.pairs:
        return []
    key, definition = inputs.pairs[TIMED_INPUT]
    is_only_input = len(inputs.pairs) == 1

    if is_only_input and dispatch.style == "flow":
        return [Edit(dispatch.span, "{}")]
    if inputs.style == "flow":
        end = definition.end
        comma = _COMMA.match(source.text, end)
        if comma:
            end = comma.end()
        return [Edit(Span(key.start, end), "")]

    removals = [_remove_lines(source, key.start, definition.end)]
    inputs_key = dispatch.key("inputs")
    if is_only_input and inputs_key:
        removals.append(_remove_lines(source, inputs_key.start, inputs_key.end))
    return removals


def _add_inputs_block(layout: Layout, after: int) -> Edit:
    indent = layout.indent + layout.indent_step
    lines = [f"{indent}inputs:", *_declaration_lines(indent + layout.indent_step, layout.indent_step)]
    return _insert_lines(layout.source, after, lines)


def _declaration_lines(indent: str, step: str) -> list[str]:
    return [
        f"{indent}{TIMED_INPUT}:",
        f"{indent}{step}description: {_DESCRIPTION}",
        f"{indent}{step}type: string",
    ]


def _insert_lines(source: Source, after: int, lines: Sequence[str]) -> Edit:
    """Return the edit that adds lines below the one that holds the index `after`."""
    line = source.line_at(after)
    text = source.newline.join(lines)
    if source[line].endswith(("\r", "\n")):
        return insertion(line.end, text + source.newline)
    return insertion(line.end, source.newline + text)  # the file has no final newline


def _remove_lines(source: Source, start: int, end: int) -> Edit:
    return Edit(Span(source.line_at(start).start, source.line_at(end - 1).end), "")
