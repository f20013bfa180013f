"""Finds what a workflow would do differently once its runs come from the other trigger."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from cronium_lint.base.text import quoted
from cronium_lint.migrate.inputs import inputs_read, inputs_to_blame, suggest_inputs, with_inputs
from cronium_lint.migrate.timed_input import added_by_rewrite, input_option
from cronium_lint.workflow.events.checks import EventCheck, Kind, event_checks
from cronium_lint.workflow.events.comparison import Comparison, events_of
from cronium_lint.workflow.events.evaluation import Change
from cronium_lint.workflow.events.expressions import Expression
from cronium_lint.workflow.events.known_actions import STAY
from cronium_lint.workflow.inputs import missing_inputs
from cronium_lint.workflow.problem import Problem
from cronium_lint.workflow.repository import Document, Repository
from cronium_lint.workflow.triggers import (
    DISPATCH,
    SCHEDULE,
    TIMED_INPUT,
    Input,
    declared_inputs,
    dispatch_key,
)

# Following a help must never break a workflow. So none advises an edit that changes what a run does today.
_KEEP_ANNOTATION = "keep the annotation; or use --force if scheduled runs may differ here"

_RULES = {
    Kind.NAME: "event-name",
    Kind.CRON: "event-schedule",
    Kind.REF: "event-ref",
    Kind.LISTENER: "listener",
    Kind.ACTION: "known-action",
    Kind.FALSE_AS_TEXT: "input-default",
    Kind.FALSE_COMPARED: "input-default",
    Kind.PAYLOAD_INPUTS: "input-default",
}
# What a script that reads the event itself can be given instead.
_EXPRESSIONS_FOR_SCRIPTS = {
    Kind.NAME: "github.event_name",
    Kind.CRON: "github.event.schedule",
    Kind.REF: "github.event.ref",
    Kind.PAYLOAD_INPUTS: "inputs.NAME",
}


@dataclass(frozen=True)
class TriggerChange:
    """A workflow whose timed runs move from `schedule` to `workflow_dispatch`, or back."""

    workflow: Document
    repository: Repository
    inputs: Mapping[str, str]  # what cronium would send, or has been sending
    back_to_cron: str | None = None  # on the way back, the text that `on.schedule` will have

    @property
    def reverse(self) -> bool:
        return self.back_to_cron is not None

    @cached_property
    def comparison(self) -> Comparison:
        events = events_of(self.workflow.root, self.inputs)
        if self.reverse:
            events = events._replace(scheduled=replace(events.scheduled, cron=self.back_to_cron))
        return Comparison(self.workflow, self.repository, events)

    @cached_property
    def checks(self) -> Sequence[EventCheck]:
        return list(event_checks(self.comparison))

    @cached_property
    def intended_inputs(self) -> set[str]:
        """The inputs that the author sends on purpose, and that are therefore meant to change the run."""
        return set(self.inputs) - added_by_rewrite(self.workflow.root, self.inputs)

    @cached_property
    def input_readers(self) -> Sequence[Expression]:
        """The expressions that read an input.

        Concurrency groups are left out, since a group only has to be the same from run to run.
        """
        expressions = self.comparison.reach.expressions
        return [one for one in expressions if inputs_read(one) and not one.scalar.is_concurrency_group]

    @property
    def reads_timed_input(self) -> bool:
        return any(TIMED_INPUT in inputs_read(one) for one in self.comparison.reach.expressions)

    @cached_property
    def suggested_inputs(self) -> Mapping[str, str]:
        """The further inputs that would make a dispatched run behave like a scheduled one."""
        if self.reverse or TIMED_INPUT in self.inputs:
            return {}
        suggested = suggest_inputs(self.comparison, self.input_readers, self.inputs)
        if not suggested:
            return {}
        with_suggested = replace(self, inputs={**self.inputs, **suggested})
        if any(_RULES[check.kind] == "input-default" for check in with_suggested.checks):
            return {}  # something would tell the suggested value from no value
        return suggested


def behaviour_changes(change: TriggerChange) -> Iterator[Problem]:
    """Yield a problem for each test of the event, and each input, that would change what a run does."""
    for check in change.checks:
        yield _event_problem(change, check)

    changed_by_input = _expressions_changed_by_inputs(change)
    declared = declared_inputs(change.workflow.root)
    missing = list(missing_inputs(change.inputs, declared))
    for name, declaration in declared.items():
        changed = changed_by_input.get(name.lower())
        if changed and name not in change.intended_inputs and declaration not in missing:
            yield _input_default_problem(change, declaration, changed)

    if not change.reverse:
        for declaration in missing:
            yield _required_input_problem(change, declaration)
        yield from _shared_concurrency_groups(change)


def _event_problem(change: TriggerChange, check: EventCheck) -> Problem:
    message = check.message
    if check.kind is Kind.NAME:
        message += f", and timed runs would count as {quoted(SCHEDULE if change.reverse else DISPATCH)}"
    return Problem(_RULES[check.kind], check.place.span_in_workflow, message, _event_help(change, check))


def _event_help(change: TriggerChange, check: EventCheck) -> str:
    if change.reverse:
        return _KEEP_ANNOTATION
    if check.help:
        return check.help
    if check.expression:
        return _advise_inputs(change, _inputs_that_restore(change, check.expression))
    if check.kind in _EXPRESSIONS_FOR_SCRIPTS and check.reads_event_itself:
        expression = _EXPRESSIONS_FOR_SCRIPTS[check.kind]
        return (
            "have the script read a variable instead, which each step that runs it sets to "
            f"${{{{ {expression} }}}}, and migrate with --rewrite"
        )
    return STAY


def _inputs_that_restore(change: TriggerChange, expression: Expression) -> list[str]:
    """Return the suggested inputs that an expression reads, if with them it no longer changes."""
    events = with_inputs(change.comparison, expression, {**change.inputs, **change.suggested_inputs})
    if expression.differs(*events):
        return []
    return [name for name in change.suggested_inputs if name.lower() in inputs_read(expression)]


def _expressions_changed_by_inputs(change: TriggerChange) -> dict[str, list[Expression]]:
    """Return the expressions that each input changes, by its name in lower case."""
    already_reported = {check.expression for check in change.checks}
    changed: dict[str, list[Expression]] = {}
    for expression in change.input_readers:
        if expression in already_reported:
            continue
        for name in inputs_to_blame(expression, change.comparison.events_for(expression)):
            changed.setdefault(name, []).append(expression)
    return changed


def _input_default_problem(
    change: TriggerChange, declaration: Input, changed: Sequence[Expression]
) -> Problem:
    """Report an input that is empty in scheduled runs, and has a value in dispatched ones."""
    naming = [expression for expression in changed if declaration.name.lower() in inputs_read(expression)]
    place = (naming or changed)[0].place()
    name = quoted(declaration.name)
    value = f"its default {quoted(declaration.default or 'false')}"
    if declaration.name in change.inputs:
        value = f"the value {quoted(change.inputs[declaration.name])}"

    if change.reverse:
        message = f"the input {name} has {value} now, and would be empty in scheduled runs"
        help = _KEEP_ANNOTATION
    else:
        message = f"the input {name} is empty in scheduled runs, and would take {value}"
        help = _advise_inputs(change, [declaration.name])
    if place.via:
        message += f", which {place.subject} reads"
    return Problem("input-default", place.span_in_workflow, message, help)


def _required_input_problem(change: TriggerChange, declaration: Input) -> Problem:
    name = declaration.name
    message = f"the input {quoted(name)} is required and has no default, so GitHub would refuse the run"
    return Problem("required-input", declaration.span, message, _advise_inputs(change, [name]))


def _advise_inputs(change: TriggerChange, names: Sequence[str]) -> str:
    """Return the advice to send the suggested values of these inputs, or to stay if there are none."""
    suggested = change.suggested_inputs
    options = " ".join(input_option(name, suggested[name]) for name in names if name in suggested)
    if not options:
        return STAY
    return (
        f"to keep today's behaviour, put # cronium: {options} above 'workflow_dispatch:', then migrate again"
    )


def _shared_concurrency_groups(change: TriggerChange) -> Iterator[Problem]:
    """Report the concurrency groups that use the event's name to keep timed and manual runs apart."""
    if not dispatch_key(change.workflow.root):
        return  # without a Run button, there are no manual runs to collide with
    comparison = change.comparison
    parts = [one for one in comparison.reach.expressions if one.scalar.is_concurrency_group]
    unique_per_run = {part.scalar.node for part in parts if part.text == "github.run_id"}
    for part in parts:
        if comparison.change_in(part) is Change.NAME and part.scalar.node not in unique_per_run:
            place = part.place()
            message = f"{place.subject} keeps scheduled and manual runs apart, and they would share a group"
            help = "use --force if one may wait for or cancel the other"
            yield Problem("concurrency", place.span_in_workflow, message, help)
