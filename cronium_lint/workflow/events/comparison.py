"""A scheduled and a dispatched run of a workflow side by side, with the values that each passes on."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from cronium_lint.workflow.events import script_search
from cronium_lint.workflow.events.evaluation import (
    Change,
    Event,
    EventName,
    EventPair,
    known_text,
    override_key,
)
from cronium_lint.workflow.events.expressions import Expression, Place, Scalar, replace_embedded
from cronium_lint.workflow.events.reach import Command, reach_of
from cronium_lint.workflow.repository import Document, File, Repository
from cronium_lint.workflow.source import Span
from cronium_lint.workflow.tree import Node
from cronium_lint.workflow.triggers import DISPATCH, SCHEDULE, TIMED_INPUT, WORKFLOW_RUN, declared_inputs

_MOST_ROUNDS = 10  # each follows a value through at least one more variable
_MARKS = {Change.NAME: script_search.NAME_MARK, Change.FALSE: script_search.FALSE_MARK}
_WORDS_OF_EVENTS = ("event", "inputs", "payload", "sched", "dispatch")


class _Held(NamedTuple):
    """What a variable holds under each event."""

    change: Change
    values: tuple[str, str]


_USUALLY_HELD = {
    Change.NAME: _Held(Change.NAME, (EventName(SCHEDULE), EventName(DISPATCH))),
    Change.FALSE: _Held(Change.FALSE, ("", "false")),
}


class _Variable(NamedTuple):
    """An environment variable, an output, a value in a matrix, or an input of a called document."""

    context: str
    name: str  # in lower case
    document: str | None = None  # an input's. The others are told apart by name alone.


class Script(NamedTuple):
    """The text of a command or of a file that it runs, with comments and expressions overwritten."""

    text: str
    command: Scalar
    file: File | None = None  # None for the command's own text

    def place(self, span: Span) -> Place:
        if self.file is None:
            return self.command.place(span)
        return Place(self.file, span, via=self.command.via or self.command.node.span)


def events_of(root: Node, given: Mapping[str, str]) -> EventPair:
    """Return a workflow's two events if cronium sends `given`. The other inputs take their defaults."""
    inputs: dict[str, str | bool] = {}
    for name, declared in declared_inputs(root).items():
        value = given.get(name) or declared.default or ""  # GitHub replaces an empty value too
        if declared.type == "boolean":
            inputs[name.lower()] = value.lower() == "true"
        else:
            inputs[name.lower()] = value
    cron = given.get(TIMED_INPUT)
    if cron:
        inputs[TIMED_INPUT] = cron
    return EventPair(Event(SCHEDULE, cron=cron), Event(DISPATCH, inputs))


class Comparison:
    """A workflow's run under each of two events."""

    def __init__(self, workflow: Document, repository: Repository, events: EventPair) -> None:
        self.workflow = workflow
        self.repository = repository
        self.events = events
        self.reach = reach_of(workflow, repository, events)
        self._callees = {call.uses.owner: call.callee for call in self.reach.calls}
        self._held: dict[_Variable, _Held] = {}  # those that hold the event's name, or a false input
        self._changes: dict[tuple[Document, str, bool], Change] = {}
        self._follow_values()

    @property
    def is_of_listener(self) -> bool:
        return self.events.dispatched.name == WORKFLOW_RUN

    @cached_property
    def hands_payload_on(self) -> bool:
        """Whether an expression may give a script the event's whole payload."""
        texts = [one.text.replace(" ", "").lower() for one in self.reach.expressions]
        return any(text in ("tojson(github)", "tojson(github.event)", "github.event_path") for text in texts)

    def events_for(self, expression: Expression) -> EventPair:
        """Return the two events as an expression sees them."""
        document = expression.scalar.document
        repository = None
        if "github.repository" in expression.text.lower():  # finding the name out takes a process
            repository = self.repository.name

        held_by_key = self._read_by(expression)
        called = document is not self.workflow
        if not repository and not held_by_key and not called:
            return self.events

        events = []
        for side, event in enumerate(self.events):
            values = {key: held.values[side] for key, held in held_by_key.items()}
            overrides = {**event.overrides, **values}
            events.append(replace(event, repository=repository, called=called, overrides=overrides))
        return EventPair(*events)

    def change_in(self, expression: Expression) -> Change:
        text = expression.text.lower()
        if not self._held and "event" not in text and "inputs" not in text:
            return Change.NONE  # the usual case, settled without parsing
        key = expression.key
        if key not in self._changes:
            events = self.events_for(expression)
            self._changes[key] = Change.NONE
            if any(events.differ_at(path) for path in expression.paths):
                self._changes[key] = expression.change(*events)
        return self._changes[key]

    def may_affect(self, command: Command) -> bool:
        """Return False only if a command neither names an event nor can get anything from one."""
        if command.files or self._held or self.hands_payload_on:
            return True
        text = command.scalar.text.lower()
        return any(word in text for word in _WORDS_OF_EVENTS)

    def scripts_of(self, command: Command) -> list[Script]:
        """Return a command's own text, and then that of each file that it runs."""
        own_text = replace_embedded(command.scalar, self._mark)
        scripts = [Script(script_search.without_comments(own_text), command.scalar)]
        for file in command.files:
            scripts.append(Script(script_search.without_comments(file.source.text), command.scalar, file))
        return scripts

    def variables_holding(self, change: Change, command: Command) -> set[str]:
        """Return the names of the variables that a command can read, and that pass on this change."""
        contexts = ("env", "inputs") if command.is_program else ("env",)
        variables = self._held_in(command.scalar.document)
        return {one.name for one, held in variables if held.change is change and one.context in contexts}

    def hands_on(self, expression: Expression) -> Change:
        """Return what an expression gives a step or a callee: the event's name, 'false', or neither."""
        if expression.is_condition or expression.scalar.is_label:
            return Change.NONE
        change = self.change_in(expression)
        if change not in _USUALLY_HELD:
            return Change.NONE
        if change is Change.FALSE and self._is_typed(self._variable_set_by(expression.scalar)):
            return Change.NONE
        return change

    def name_mention(self, command: Command) -> str:
        """Return the pattern for a read of the event's name in a command's scripts."""
        variables = self.variables_holding(Change.NAME, command)
        return script_search.name_mention(variables, observed=self.is_of_listener)

    def _read_by(self, expression: Expression) -> dict[str, _Held]:
        """Return what the variables that an expression reads hold, by their key in an event's overrides."""
        found = {}
        for key in map(override_key, expression.paths):
            context, _, name = key.partition(".")
            document = expression.scalar.document.path if context == "inputs" else None
            held = self._held.get(_Variable(context, name, document))
            if held:
                found[key] = held
        return found

    def _held_in(self, document: Document) -> Iterator[tuple[_Variable, _Held]]:
        for variable, held in self._held.items():
            if variable.document in (None, document.path):
                yield variable, held

    def _passed_on_by(self, expression: Expression) -> Change:
        """Return what `hands_on` does, except that the whole `github` context counts as the name."""
        if expression.text.replace(" ", "").lower() == "tojson(github)" and not self.is_of_listener:
            return Change.NAME
        return self.hands_on(expression)

    def _mark(self, expression: Expression, length: int) -> str:
        return _MARKS.get(self._passed_on_by(expression), script_search.OTHER_MARK) * length

    def _follow_values(self) -> None:
        """Find the variables that hold the event's name or a false input, however they got it."""
        for _ in range(_MOST_ROUNDS):
            all_held = dict(self._held)
            for variable, held in [*self._set_by_expressions(), *self._set_by_scripts()]:
                if variable not in all_held or held.change > all_held[variable].change:
                    all_held[variable] = held
            if all_held == self._held:
                return
            self._held = all_held
            self._changes.clear()

    def _set_by_expressions(self) -> Iterator[tuple[_Variable, _Held]]:
        changes: dict[Scalar, Change] = {}
        for expression in self.reach.expressions:
            change = self._passed_on_by(expression)
            if change > changes.get(expression.scalar, Change.NONE):
                changes[expression.scalar] = change
        for scalar, change in changes.items():
            variable = self._variable_set_by(scalar)
            if variable is None:
                continue
            scheduled, dispatched = self._text_of(scalar, side=0), self._text_of(scalar, side=1)
            if change is Change.NAME:
                scheduled, dispatched = EventName(scheduled), EventName(dispatched)
            yield variable, _Held(change, (scheduled, dispatched))

    def _text_of(self, scalar: Scalar, side: int) -> str:
        """Return a scalar's text under one of the two events, as far as that is known."""

        def text_of(expression: Expression, length: int) -> str:
            term = expression.term
            text = known_text(term, self.events_for(expression)[side]) if term else None
            if text is not None:
                return text
            usual = _USUALLY_HELD.get(self._passed_on_by(expression))
            return usual.values[side] if usual else expression.text

        return replace_embedded(scalar, text_of)

    def _set_by_scripts(self) -> Iterator[tuple[_Variable, _Held]]:
        for command in self.reach.commands:
            if not command.files and not script_search.may_export(command.scalar.text):
                continue
            if not self.may_affect(command):
                continue
            mentions = {
                Change.NAME: self.name_mention(command),
                Change.FALSE: script_search.false_mention(self.variables_holding(Change.FALSE, command)),
            }
            for script in self.scripts_of(command):
                for change, mention in mentions.items():
                    for name in script_search.exported_names(script.text, mention):
                        yield _Variable("outputs", name), _USUALLY_HELD[change]
                        yield _Variable("env", name), _USUALLY_HELD[change]

    def _variable_set_by(self, scalar: Scalar) -> _Variable | None:
        callee = self._callees.get(scalar.owner)
        match [key.lower() for key in scalar.keys]:
            case [*_, "env" | "outputs" as context, name]:
                return _Variable(context, name)
            case [*_, "outputs", name, "value"]:
                return _Variable("outputs", name)
            case [*_, "inputs", name, "default"]:
                return _Variable("inputs", name, scalar.document.path)
            case [*_, "with", name] if callee:
                return _Variable("inputs", name, callee.path)
            case ["jobs", _, "strategy", "matrix", *_, name]:
                return _Variable("matrix", name)
        return None

    def _is_typed(self, variable: _Variable | None) -> bool:
        """Return whether a variable is a reusable workflow's input in which false is not text."""
        if variable is None or variable.document is None:
            return False
        callee = self.repository.document(variable.document)
        inputs = callee.root.get("on", "workflow_call", "inputs") if callee else None
        if inputs is None or not inputs.pairs:
            return False
        for name, (_, definition) in inputs.pairs.items():
            if name.lower() == variable.name:
                return definition.text("type") != "string"
        return False
