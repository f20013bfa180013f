"""Finds which inputs change an expression, and the values that would keep it as in a scheduled run."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice

from cronium_lint.base.errors import InvalidValue
from cronium_lint.migrate.timed_input import is_writable
from cronium_lint.workflow.events.comparison import Comparison, events_of
from cronium_lint.workflow.events.evaluation import EventPair
from cronium_lint.workflow.events.expressions import Expression
from cronium_lint.workflow.events.syntax import strings_in
from cronium_lint.workflow.inputs import MOST_INPUTS, read_input
from cronium_lint.workflow.triggers import TIMED_INPUT, Input, declared_inputs

_ALL_INPUTS = ""  # the name that stands for the whole context, as in toJSON(inputs)
_MOST_CANDIDATES = 20


def inputs_read(expression: Expression) -> set[str]:
    """Return the names of the run's inputs that an expression reads, in lower case.

    An empty name stands for the whole context.
    """
    if "inputs" not in expression.text.lower():
        return set()
    is_called = expression.scalar.via is not None
    names = set()
    for path in expression.paths:
        context, _, name = path.removeprefix("github.event.").partition(".")
        # In a called workflow or action, `inputs` holds the call's arguments.
        if context == "inputs" and (path.startswith("github.") or not is_called):
            names.add(name)
    return names


def with_inputs(comparison: Comparison, expression: Expression, given: Mapping[str, str]) -> EventPair:
    """Return the events that an expression would see if cronium sent `given`."""
    scheduled, dispatched = comparison.events_for(expression)
    inputs = events_of(comparison.workflow.root, given).dispatched.inputs
    return EventPair(scheduled, replace(dispatched, inputs=inputs))


def inputs_to_blame(expression: Expression, events: EventPair) -> set[str]:
    """Return the inputs, in lower case, that make an expression differ from a scheduled run's."""
    inputs = events.dispatched.inputs or {}
    names = inputs_read(expression)
    suspects = {name for name in names if inputs.get(name, "") != ""}
    if _ALL_INPUTS in names:
        suspects = {name for name, value in inputs.items() if value != ""}
        if not suspects:  # even empty inputs are more than a scheduled run has
            suspects = set(inputs)
    if not suspects or not expression.differs(*events):
        return set()

    # A rewritten expression reads the timed input in order to stay the same.
    suspects = (suspects - {TIMED_INPUT}) or suspects
    decisive = {name for name in suspects if _is_decisive(name, expression, events)}
    # Where either of two defaults is enough to change it, neither is decisive alone.
    return decisive or suspects


def suggest_inputs(
    comparison: Comparison, expressions: Sequence[Expression], given: Mapping[str, str]
) -> dict[str, str]:
    """Return further inputs that make a dispatched run behave more like a scheduled one.

    An input that is sent is taken to be meant, and is no longer reported. So a value is suggested only if it
    is to blame for no change at all.
    """
    declared = declared_inputs(comparison.workflow.root)
    suggested: dict[str, str] = {}

    def changed_with(readers: Sequence[Expression], extra: Mapping[str, str]) -> dict[Expression, EventPair]:
        inputs = {**given, **suggested, **extra}
        events = {reader: with_inputs(comparison, reader, inputs) for reader in readers}
        return {reader: pair for reader, pair in events.items() if reader.differs(*pair)}

    for name, declaration in islice(declared.items(), MOST_INPUTS):
        readers = [one for one in expressions if inputs_read(one) & {name.lower(), _ALL_INPUTS}]
        if name in given or not readers:
            continue
        changed_now = changed_with(readers, {}).keys()
        for value in _candidate_values(declaration, readers, declared):
            changed = changed_with(readers, {name: value})
            is_blameless = not any(_is_decisive(name.lower(), *reading) for reading in changed.items())
            is_better = changed.keys() < changed_now  # a proper subset
            # A required input needs some value, even where no value is an improvement.
            fills_required = declaration.needs_value and not changed
            if is_blameless and (is_better or fills_required):
                suggested[name] = value
                break
    return suggested


def _is_decisive(name: str, expression: Expression, events: EventPair) -> bool:
    """Return whether a dispatch would give an expression another value without this input."""
    dispatched = events.dispatched
    other_inputs = {other: value for other, value in (dispatched.inputs or {}).items() if other != name}
    return expression.differs(replace(dispatched, inputs=other_inputs), dispatched)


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
            if reader.term:
                values.extend(strings_in(reader.term))

    candidates = []
    for value in dict.fromkeys(values):
        try:
            read_input(declaration.name, value, declared)
        except InvalidValue:
            continue
        if is_writable(value):
            candidates.append(value)
    return candidates[:_MOST_CANDIDATES]
