"""What a workflow would do differently once its runs come from the other trigger."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from cronium_lint.base.text import quoted
from cronium_lint.migrate.inputs import (
    as_option,
    culprits,
    keeping_inputs,
    names_read,
    reads,
)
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
from cronium_lint.workflow.source import Source
from cronium_lint.workflow.tree import Node
from cronium_lint.workflow.triggers import DISPATCH, Input, declared_inputs

_EVENT_NAME = "this tells 'schedule' from 'workflow_dispatch', and timed runs would count as '{}'"
_EVENT_SCHEDULE = "this reads github.event.schedule, which is empty in cronium's runs"
_ACCEPT_BOTH = (
    "test for both events; or declare a boolean input 'scheduled', test that too, and put "
    "# cronium: input.scheduled=true above 'workflow_dispatch:', then migrate again"
)
_INPUT_PER_SCHEDULE = (
    "declare an input and test that instead; after --force, give each annotation its input.NAME="
)


@dataclass(frozen=True)
class Move:
    """One workflow, and the inputs that cronium would send it (or has been sending, if `reverse`)."""

    source: Source
    root: Node
    given: Mapping[str, str]
    reverse: bool

    @cached_property
    def expressions(self) -> Sequence[Expression]:
        return list(expressions(self.source, self.root))

    @cached_property
    def readers(self) -> Sequence[Expression]:
        """Those that read an input. A concurrency group only has to be the same from run to run."""
        return [one for one in self.expressions if names_read(one) and "concurrency" not in one.path]

    @cached_property
    def keeping(self) -> Mapping[str, str]:
        return keeping_inputs(self.root, self.readers, self.given)

    @cached_property
    def kept(self) -> Event:
        """The dispatch, had every suggestion been taken."""
        return dispatched(self.root, {**self.given, **self.keeping})


def behaviour_changes(move: Move) -> Iterator[Problem]:
    dispatch = dispatched(move.root, move.given)
    checks = list(event_checks(move.source, move.root, dispatch))
    for check in checks:
        if check.kind == "event-schedule":
            help = "use --force if it is meant to have a value" if move.reverse else _INPUT_PER_SCHEDULE
            yield Problem(check.kind, check.span, _EVENT_SCHEDULE, help)
        else:
            yield _event_name(move, check)
    blamed = {check.expression for check in checks}
    changed: dict[str, list[Expression]] = {}
    for reader in (one for one in move.readers if one not in blamed):
        for name in culprits(reader, dispatch):
            changed.setdefault(name, []).append(reader)
    declared = declared_inputs(move.root)
    missing = list(missing_inputs(move.given, declared))
    for name, one in declared.items():
        if name.lower() in changed and name not in move.given and one not in missing:
            yield _default_applies(move, one, changed[name.lower()])
    if not move.reverse:
        yield from (_required(move, one) for one in missing)


def _event_name(move: Move, check: EventCheck) -> Problem:
    if move.reverse:
        return Problem(check.kind, check.span, _EVENT_NAME.format("schedule"), "test for both events")
    help = _ACCEPT_BOTH
    if (test := check.expression) and not test.differs(SCHEDULED, move.kept):
        help = _put_above({name: value for name, value in move.keeping.items() if reads(test, name)})
    return Problem(check.kind, check.span, _EVENT_NAME.format(DISPATCH), help)


def _default_applies(move: Move, one: Input, changed: Sequence[Expression]) -> Problem:
    name, default = quoted(one.name), quoted(one.default or "false")
    span = next((reader for reader in changed if one.name.lower() in names_read(reader)), changed[0]).span
    if one.type != "boolean":
        help = f"repeat the default where it is read, as in inputs.{one.name} || {default}"
    elif (one.default or "").lower() == "true":
        help = "turn the input round, so that its default is false"
    else:
        help = f"test inputs.{one.name}, which is a boolean, and not its text"
    if move.reverse:
        message = f"the input {name} has its default {default} now, and would be empty in scheduled runs"
        return Problem("input-default", span, message, help)
    if one.name in move.keeping and not any(
        one.name.lower() in culprits(reader, move.kept) for reader in changed
    ):
        help = _put_above({one.name: move.keeping[one.name]})
    elif one.type != "boolean":
        help = f"remove the default; or, if scheduled runs may use it, {help}"
    message = f"the input {name} is empty in scheduled runs, and would take its default {default}"
    return Problem("input-default", span, message, help)


def _required(move: Move, one: Input) -> Problem:
    message = f"the input {quoted(one.name)} is required and has no default, so GitHub would refuse the run"
    if one.name in move.keeping:
        return Problem("required-input", one.span, message, _put_above({one.name: move.keeping[one.name]}))
    annotation = f"# cronium: input.{one.name}=VALUE"
    help = f"make it optional, or put {annotation} above 'workflow_dispatch:', then migrate again"
    return Problem("required-input", one.span, message, help)


def _put_above(values: Mapping[str, str]) -> str:
    options = " ".join(as_option(name, value) for name, value in values.items())
    return (
        f"to keep today's behaviour, put # cronium: {options} above 'workflow_dispatch:', then migrate again"
    )
