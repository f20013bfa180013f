"""The places where a workflow behaves differently when a dispatch, and not `schedule`, starts it."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from cronium_lint.workflow.expressions import Event, differs
from cronium_lint.workflow.source import Source, Span
from cronium_lint.workflow.tree import Node
from cronium_lint.workflow.triggers import DISPATCH, declared_inputs

SCHEDULED = Event("schedule")

_EMBEDDED_EXPRESSION = re.compile(r"\$\{\{((?:'[^']*+'|[^'}$]|\}(?!\}))*+)\}\}")
_READS_SCHEDULE = re.compile(
    r"(?i)(?:github\.event|context\.payload)(?:\.schedule(?![\w-])|\[\s*'schedule'\s*\])"
)
_EVENT_NAME = re.compile(r"(?i)event_?name")
_ONLY_EVENT_NAME = re.compile(r"(?i)\s*\$\{\{\s*github\.event_name\s*\}\}\s*")
_VARIABLE = re.compile(r"\benv\.(\w+)")
_NAMES_AN_EVENT = re.compile(r"(?i)(?:github\.event_name\s*[!=]=\s*)?'(?:schedule|workflow_dispatch)'")

# Tests of the event's name in a shell script or in JavaScript.
_BUILT_IN_NAME_VARIABLES = {"GITHUB_EVENT_NAME", "eventName"}
_LOGICAL_LINE = re.compile(r"(?:[^\n]|(?<=[\\|&(])\n|\n(?=[ \t]*(?:\|\||&&)))++")
_OPERAND = r"(?:(?<!\w)(?P<variable>\w++)|github\.event_name\s*\})"
_EITHER_EVENT = r"(?:schedule|workflow_dispatch)\b"
_COMPARISON = re.compile(
    rf"""{_OPERAND}\}}?["']?\s*+(?:[!=]==?|=(?=\s)|-eq|-ne)\s*+["']?(?P<event>{_EITHER_EVENT})"""
)
_CASE = re.compile(rf"""\bcase\s+["']?\$\{{{{0,2}}\s*{_OPERAND}\}}?["']?\s+in\b""")
_CASE_ARM = re.compile(r"""(?<![^\s;])(?:["']?\w++["']?\s*+\|\s*+){0,20}["']?\w++["']?\)""")

_KeyPath = tuple[str, ...]


@dataclass(frozen=True)
class Expression:
    """An expression in a workflow: the inside of `${{ }}`, or a bare `if` condition."""

    text: str
    span: Span
    path: _KeyPath  # the keys that lead to it
    is_condition: bool

    def differs(self, first: Event, second: Event) -> bool:
        """Return whether the two events can give the expression different values."""
        return differs(self.text, first, second, as_condition=self.is_condition)


@dataclass(frozen=True)
class EventCheck:
    """A place where a workflow tests the event's name, or reads `github.event.schedule`."""

    kind: Literal["event-name", "event-schedule"]
    span: Span
    expression: Expression | None = None  # None for a test in a script


def event_checks(source: Source, root: Node, dispatch: Event) -> Iterator[EventCheck]:
    """Yield the places where the workflow tells `dispatch` from a scheduled run."""
    if not _EVENT_NAME.search(source.text) and not _READS_SCHEDULE.search(source.text):
        return  # the usual case, settled without walking the tree
    name_variables = _event_name_variables(root)
    for node, path in _walk_scalars(root):
        for expression in _expressions_in(source, node, path, name_variables):
            if _READS_SCHEDULE.search(expression.text):
                span = _narrow(source, expression.span, _READS_SCHEDULE)
                yield EventCheck("event-schedule", span, expression)
            elif _depends_on_event_name(expression, dispatch):
                span = _narrow(source, expression.span, _NAMES_AN_EVENT)
                yield EventCheck("event-name", span, expression)
        if path[-1] in ("run", "script"):
            yield from _script_checks(source, node, name_variables | _BUILT_IN_NAME_VARIABLES)


def expressions(source: Source, root: Node) -> Iterator[Expression]:
    """Yield every expression outside `on`. A variable that holds the event's name is read as that name."""
    name_variables = _event_name_variables(root)
    for node, path in _walk_scalars(root):
        yield from _expressions_in(source, node, path, name_variables)


def dispatched(root: Node, given: Mapping[str, str]) -> Event:
    """Return the event that cronium causes when it sends `given`. The other inputs take their defaults."""
    inputs: dict[str, str | bool] = {}
    for name, declared in declared_inputs(root).items():
        value = given.get(name) or declared.default or ""  # GitHub replaces an empty value too
        if declared.type == "boolean":
            inputs[name.lower()] = value.lower() == "true"
        else:
            inputs[name.lower()] = value
    return Event(DISPATCH, inputs)


def _walk_scalars(root: Node) -> Iterator[tuple[Node, _KeyPath]]:
    """Yield each scalar value outside `on` in the file's order, with the keys that lead to it."""
    if not root.pairs:
        return
    stack: list[tuple[Node, _KeyPath]] = []
    for key, (_, child) in reversed(root.pairs.items()):
        if key != "on":
            stack.append((child, (key,)))

    visited = set()  # an alias is visited once, however often it is used
    while stack:
        node, path = stack.pop()
        if node in visited:
            continue
        if node.aliased:
            visited.add(node)
        if node.value is not None:
            yield node, path
        elif node.pairs:
            for key, (_, child) in reversed(node.pairs.items()):
                stack.append((child, (*path, key)))
        elif node.items:
            for child in reversed(node.items):
                stack.append((child, path))


def _event_name_variables(root: Node) -> set[str]:
    """Return the environment variables that the workflow sets to the event's name."""
    variables = set()
    for node, path in _walk_scalars(root):
        is_variable = len(path) >= 2 and path[-2] == "env"
        if is_variable and _ONLY_EVENT_NAME.fullmatch(node.value or ""):
            variables.add(path[-1])
    return variables


def _expressions_in(
    source: Source, node: Node, path: _KeyPath, name_variables: set[str]
) -> Iterator[Expression]:
    """Yield the distinct expressions in one scalar."""
    value = node.value or ""
    is_condition = path[-1] == "if"
    if "${{" in value:
        texts = [text.strip() for text in _EMBEDDED_EXPRESSION.findall(value)]
    elif is_condition:
        texts = [value.strip()]
    else:
        return

    def expand(variable: re.Match[str]) -> str:
        if variable[1] in name_variables:
            return "github.event_name"
        return variable[0]

    remaining = node.span
    for text in dict.fromkeys(texts):
        if not text:
            continue
        span = _locate(source, remaining, text)
        yield Expression(_VARIABLE.sub(expand, text), span, path, is_condition)
        remaining = Span(span.start, node.end)


def _depends_on_event_name(expression: Expression, dispatch: Event) -> bool:
    """Return whether a dispatch changes the expression through its name, and not only through its inputs."""
    if not _EVENT_NAME.search(expression.text):
        return False
    scheduled = replace(SCHEDULED, called=dispatch.called)
    if not expression.differs(scheduled, dispatch):
        return False
    scheduled_with_inputs = replace(dispatch, name=SCHEDULED.name)
    if expression.differs(scheduled_with_inputs, dispatch):
        return True
    dispatch_without_inputs = replace(dispatch, inputs=None)
    return expression.differs(scheduled, dispatch_without_inputs)


def _script_checks(source: Source, node: Node, name_variables: set[str]) -> Iterator[EventCheck]:
    """Yield a script's first read of the schedule, and its first test of the event's name.

    Only plain comparisons and `case` arms count. One that names both events treats them alike.
    """
    script = _EMBEDDED_EXPRESSION.sub(_blank_unless_event_name, node.value or "")
    schedule_read = _READS_SCHEDULE.search(script)
    if schedule_read:
        yield EventCheck("event-schedule", _locate(source, node.span, schedule_read[0]))
    name_test = _find_comparison(script, name_variables) or _find_case_arm(script, name_variables)
    if name_test:
        yield EventCheck("event-name", _locate(source, node.span, name_test))


def _blank_unless_event_name(embedded: re.Match[str]) -> str:
    if _ONLY_EVENT_NAME.fullmatch(embedded[0]):
        return embedded[0]
    return "…"


def _find_comparison(script: str, name_variables: set[str]) -> str | None:
    """Return the first comparison on a line that tests for only one of the two events."""
    for line in _LOGICAL_LINE.findall(script):
        if line.lstrip().startswith(("#", "//")):
            continue
        comparisons = [match for match in _COMPARISON.finditer(line) if _tests_name(match, name_variables)]
        events = {comparison["event"] for comparison in comparisons}
        if len(events) == 1:
            return comparisons[0].group()
    return None


def _find_case_arm(script: str, name_variables: set[str]) -> str | None:
    """Return the first arm of a shell `case` that matches only one of the two events."""
    for block in script.split("esac"):
        case = _CASE.search(block)
        if not case or not _tests_name(case, name_variables):
            continue
        for arm in _CASE_ARM.finditer(block, case.end()):
            events = set(re.findall(rf"\b{_EITHER_EVENT}", arm[0]))
            if len(events) == 1:
                return arm[0]
    return None


def _tests_name(test: re.Match[str], name_variables: set[str]) -> bool:
    """Return whether the operand is `github.event_name` itself, or a variable that holds it."""
    variable = test["variable"]
    return variable is None or variable in name_variables


def _narrow(source: Source, span: Span, pattern: re.Pattern[str]) -> Span:
    """Return the part of an expression that `pattern` matches, if it is below the expression's first line.

    In an expression of several lines, the first line is rarely the one that matters.
    """
    match = pattern.search(source.text, span.start, span.end)
    if match and match.start() >= source.line_at(span.start).end:
        return Span(match.start(), match.end())
    return span


def _locate(source: Source, within: Span, text: str) -> Span:
    """Return where `text`, which is part of a scalar's value, is written in the file."""
    start = source.text.find(text, within.start, within.end)
    if start >= 0:
        return Span(start, start + len(text))
    # Folding and escapes may leave only its start intact.
    first_line = text.partition("\n")[0]
    first_word = text.split()[0]
    for beginning in (first_line, first_word):
        start = source.text.find(beginning, within.start, within.end)
        if start >= 0:
            return Span(start, within.end)
    return within
