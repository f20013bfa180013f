"""Finds what a workflow would do differently once its runs come from the other trigger."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from cronium_lint.base.text import quoted
from cronium_lint.migrate.inputs import inputs_read, inputs_to_blame, reads_input, suggest_inputs
from cronium_lint.workflow.events import (
    SCHEDULED,
    EventCheck,
    Expression,
    dispatched,
    event_checks,
    expressions,
)
from cronium_lint.workflow.expressions import Event
from cronium_lint.workflow.inputs import missing_inputs
from cronium_lint.workflow.problem import Problem
from cronium_lint.workflow.source import Source, Span
from cronium_lint.workflow.tree import Node
from cronium_lint.workflow.triggers import DISPATCH, Input, declared_inputs

_EVENT_NAME_MESSAGE = "this tells 'schedule' from 'workflow_dispatch', and timed runs would count as '{}'"
_NEEDS_NO_QUOTES = re.compile(r"[\w./:@+-]+")


@dataclass(frozen=True)
class TriggerChange:
    """A workflow whose timed runs move from `schedule` to `workflow_dispatch`, or back if `reverse`."""

    source: Source
    root: Node
    inputs: Mapping[str, str]  # what cronium would send, or has been sending
    reverse: bool

    @cached_property
    def dispatch(self) -> Event:
        """The event of a run that cronium starts."""
        return dispatched(self.root, self.inputs)

    @cached_property
    def expressions(self) -> Sequence[Expression]:
        return list(expressions(self.source, self.root))

    @cached_property
    def input_readers(self) -> Sequence[Expression]:
        """The expressions that read an input.

        Concurrency groups are left out, since a group only has to be the same from run to run.
        """
        readers = []
        for expression in self.expressions:
            if inputs_read(expression) and "concurrency" not in expression.path:
                readers.append(expression)
        return readers

    @cached_property
    def suggested_inputs(self) -> Mapping[str, str]:
        """The further inputs that would make a dispatched run behave like a scheduled one."""
        return suggest_inputs(self.root, self.input_readers, self.inputs)

    @cached_property
    def suggested_dispatch(self) -> Event:
        """The event of a run that cronium starts, with every suggested input added."""
        return dispatched(self.root, {**self.inputs, **self.suggested_inputs})


def behaviour_changes(change: TriggerChange) -> Iterator[Problem]:
    """Yield a problem for each test of the event, and each input, that would change what a run does."""
    checks = list(event_checks(change.source, change.root, change.dispatch))
    for check in checks:
        if check.kind == "event-schedule":
            yield _event_schedule_problem(change, check)
        else:
            yield _event_name_problem(change, check)

    changed_by_input = _expressions_changed_by_inputs(change, checks)
    declared = declared_inputs(change.root)
    missing = list(missing_inputs(change.inputs, declared))
    for name, declaration in declared.items():
        changed = changed_by_input.get(name.lower())
        if changed and name not in change.inputs and declaration not in missing:
            yield _input_default_problem(change, declaration, changed)

    if not change.reverse:
        for declaration in missing:
            yield _required_input_problem(change, declaration)


def _expressions_changed_by_inputs(
    change: TriggerChange, checks: Sequence[EventCheck]
) -> dict[str, list[Expression]]:
    """Return the expressions that each input changes, by its name in lower case."""
    already_reported = {check.expression for check in checks}
    changed: dict[str, list[Expression]] = {}
    for expression in change.input_readers:
        if expression in already_reported:
            continue
        for name in inputs_to_blame(expression, change.dispatch):
            changed.setdefault(name, []).append(expression)
    return changed


def _event_schedule_problem(change: TriggerChange, check: EventCheck) -> Problem:
    message = "this reads github.event.schedule, which is empty in cronium's runs"
    if change.reverse:
        help = "use --force if it is meant to have a value"
    else:
        help = "declare an input and test that instead; after --force, give each annotation its input.NAME="
    return Problem(check.kind, check.span, message, help)


def _event_name_problem(change: TriggerChange, check: EventCheck) -> Problem:
    if change.reverse:
        return Problem(check.kind, check.span, _EVENT_NAME_MESSAGE.format("schedule"), "test for both events")

    expression = check.expression
    if expression and not expression.differs(SCHEDULED, change.suggested_dispatch):
        names = [name for name in change.suggested_inputs if reads_input(expression, name)]
        help = _advise_inputs(change, names)
    else:
        help = (
            "test for both events; or declare a boolean input 'scheduled', test that too, and put "
            "# cronium: input.scheduled=true above 'workflow_dispatch:', then migrate again"
        )
    return Problem(check.kind, check.span, _EVENT_NAME_MESSAGE.format(DISPATCH), help)


def _input_default_problem(
    change: TriggerChange, declaration: Input, changed: Sequence[Expression]
) -> Problem:
    """Report an input that is empty in scheduled runs, and has its default in dispatched ones."""
    name = quoted(declaration.name)
    default = quoted(declaration.default or "false")
    span = _where_read(declaration, changed)
    help = _advise_on_default(declaration, default)
    if change.reverse:
        message = f"the input {name} has its default {default} now, and would be empty in scheduled runs"
        return Problem("input-default", span, message, help)

    if _suggestion_restores(change, declaration, changed):
        help = _advise_inputs(change, [declaration.name])
    elif declaration.type != "boolean":
        help = f"remove the default; or, if scheduled runs may use it, {help}"
    message = f"the input {name} is empty in scheduled runs, and would take its default {default}"
    return Problem("input-default", span, message, help)


def _where_read(declaration: Input, expressions: Sequence[Expression]) -> Span:
    """Return the first expression that names the input, or else the first of all."""
    for expression in expressions:
        if declaration.name.lower() in inputs_read(expression):
            return expression.span
    return expressions[0].span


def _advise_on_default(declaration: Input, quoted_default: str) -> str:
    """Return how to edit the workflow so that the input means the same under both triggers."""
    if declaration.type != "boolean":
        return f"repeat the default where it is read, as in inputs.{declaration.name} || {quoted_default}"
    if (declaration.default or "").lower() == "true":
        return "turn the input round, so that its default is false"
    return f"test inputs.{declaration.name}, which is a boolean, and not its text"


def _suggestion_restores(change: TriggerChange, declaration: Input, changed: Sequence[Expression]) -> bool:
    """Tell whether the input has a suggested value with which it changes none of the expressions."""
    if declaration.name not in change.suggested_inputs:
        return False
    for expression in changed:
        if declaration.name.lower() in inputs_to_blame(expression, change.suggested_dispatch):
            return False
    return True


def _required_input_problem(change: TriggerChange, declaration: Input) -> Problem:
    name = declaration.name
    message = f"the input {quoted(name)} is required and has no default, so GitHub would refuse the run"
    if name in change.suggested_inputs:
        help = _advise_inputs(change, [name])
    else:
        annotation = f"# cronium: input.{name}=VALUE"
        help = f"make it optional, or put {annotation} above 'workflow_dispatch:', then migrate again"
    return Problem("required-input", declaration.span, message, help)


def _advise_inputs(change: TriggerChange, names: Sequence[str]) -> str:
    """Return the advice to annotate the workflow with the suggested values of these inputs."""
    options = " ".join(_input_option(name, change.suggested_inputs[name]) for name in names)
    return (
        f"to keep today's behaviour, put # cronium: {options} above 'workflow_dispatch:', then migrate again"
    )


def _input_option(name: str, value: str) -> str:
    if _NEEDS_NO_QUOTES.fullmatch(value):
        return f"input.{name}={value}"
    return f"input.{name}='{value}'"
