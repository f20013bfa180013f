"""The places where a workflow behaves differently when a dispatch, and not `schedule`, starts it."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from cronium_lint.workflow.events import script_search
from cronium_lint.workflow.events.comparison import Comparison, Script
from cronium_lint.workflow.events.evaluation import (
    CRON_PATH,
    REF_PATH,
    TIMED_PATH,
    Change,
    EventName,
    EventPair,
    look_up,
    override_key,
)
from cronium_lint.workflow.events.expressions import Expression, Place
from cronium_lint.workflow.events.known_actions import known_effects
from cronium_lint.workflow.events.listeners import compare_listener, reads_workflow_name
from cronium_lint.workflow.events.name_tests import find_name_test
from cronium_lint.workflow.events.reach import Command
from cronium_lint.workflow.repository import Document, Repository
from cronium_lint.workflow.source import Span

_NAMES_AN_EVENT = (
    r"(?i)(?:github\.event_name\s*[!=]=\s*)?'(?:schedule|workflow_dispatch)'|github\.event\.schedule"
)
# Where the event's name itself picks something, with no test.
_CHOSEN_BY_NAME = (("environment",), ("environment", "name"), ("runs-on",))


class Kind(Enum):
    """What it is that a place tests or reads."""

    NAME = auto()
    CRON = auto()  # github.event.schedule
    REF = auto()  # github.event.ref
    LISTENER = auto()  # the event of the run that started it
    ACTION = auto()
    FALSE_AS_TEXT = auto()  # it takes 'false' for true
    # These two differ from a scheduled run, but are right in a workflow that was written for dispatches.
    FALSE_COMPARED = auto()  # it tells 'false' from nothing
    PAYLOAD_INPUTS = auto()


_KINDS_BY_PRIORITY = (Kind.CRON, Kind.NAME, Kind.REF, Kind.FALSE_AS_TEXT, Kind.FALSE_COMPARED)
_PREDICATES = {
    Kind.NAME: "tells 'schedule' from 'workflow_dispatch'",
    Kind.CRON: "reads github.event.schedule, which is empty in cronium's runs",
    Kind.REF: "reads github.event.ref, which is set in cronium's runs and empty in scheduled ones",
    Kind.LISTENER: "listens to this workflow, and tells 'schedule' from 'workflow_dispatch'",
    Kind.FALSE_AS_TEXT: "takes any text for true, and in cronium's runs an input is the text 'false' or '0'",
    Kind.FALSE_COMPARED: "tests for 'false' or '0', which an input is only in cronium's runs",
    Kind.PAYLOAD_INPUTS: "reads the event's inputs, which cronium's runs have and scheduled ones don't",
}


class EventCheck(NamedTuple):
    """A place that behaves differently in a dispatched run."""

    kind: Kind
    place: Place
    predicate: str  # what it does, as the rest of a sentence
    expression: Expression | None = None  # None in a script, or for an action
    help: str | None = None  # for an action
    reads_event_itself: bool = False  # for a script: it doesn't get the value from an expression

    @property
    def message(self) -> str:
        return f"{self.place.subject} {self.predicate}"


def event_checks(comparison: Comparison) -> Iterator[EventCheck]:
    """Yield the places that tell a dispatched run from a scheduled one, in the workflow or beyond it."""
    yield from _checks_in_run(comparison)
    for call in comparison.reach.calls:
        for name, action in known_effects(call.uses.owner, comparison.reach.documents):
            if action.is_certain:
                predicate = f"uses {name}, which {action.effect}"
                yield EventCheck(Kind.ACTION, call.uses.place(), predicate, help=action.help)
    yield from _checks_in_listeners(comparison.workflow, comparison.repository)


def _checks_in_listeners(workflow: Document, repository: Repository) -> Iterator[EventCheck]:
    root = workflow.root
    name_or_triggers = root.get("name") or root.key("on") or root
    for listener in repository.listeners_of(workflow):
        if is_indifferent(listener, repository):
            continue
        for check in _checks_in_run(compare_listener(listener, repository, workflow)):
            yield _check(Kind.LISTENER, check.place._replace(via=name_or_triggers.span))


def is_indifferent(listener: Document, repository: Repository) -> bool:
    """Return whether a listener is sure to treat both events alike, whichever workflow it observes."""
    verdicts = repository.listener_verdicts  # since one listener may observe many workflows
    if listener not in verdicts:
        comparison = compare_listener(listener, repository, observed=None)
        verdicts[listener] = not reads_workflow_name(comparison) and not any(_checks_in_run(comparison))
    return verdicts[listener]


def _checks_in_run(comparison: Comparison) -> Iterator[EventCheck]:
    blamed: dict[tuple[Document, str, bool], Kind | None] = {}  # jobs and steps tend to repeat a condition
    for expression in comparison.reach.expressions:
        change = comparison.change_in(expression)
        kind = None
        if change is Change.VALUE:
            if expression.key not in blamed:
                blamed[expression.key] = _kind_to_blame(expression, comparison.events_for(expression))
            kind = blamed[expression.key]
        elif change is Change.NAME and expression.scalar.keys_in_job in _CHOSEN_BY_NAME:
            kind = Kind.NAME
        if kind:
            yield _check(kind, _narrow(expression.place()), expression)
    for command in comparison.reach.commands:
        if comparison.may_affect(command):
            yield from _checks_in_command(comparison, command)


def _check(kind: Kind, place: Place, expression: Expression | None = None) -> EventCheck:
    return EventCheck(kind, place, _PREDICATES[kind], expression)


def _kind_to_blame(expression: Expression, events: EventPair) -> Kind | None:
    """Return what changes an expression, or None if that is only the values of the workflow's own inputs."""
    paths = [path for path in expression.paths if events.differ_at(path)]
    if len(paths) > 1:
        paths = [path for path in paths if _is_changed_by(path, expression, events)] or paths
    kinds = {_kind_of(path, expression, events) for path in paths}
    return next((kind for kind in _KINDS_BY_PRIORITY if kind in kinds), None)


def _kind_of(path: str, expression: Expression, events: EventPair) -> Kind | None:
    dispatched = events.dispatched
    value = look_up(dispatched, path)
    if path == CRON_PATH:
        return Kind.CRON
    if path == REF_PATH:
        return Kind.REF
    if isinstance(value, EventName):
        return Kind.NAME
    if value in ("false", "0") and not expression.differs(dispatched, dispatched.overriding(path, "true")):
        return Kind.FALSE_AS_TEXT
    is_variable = override_key(path) in dispatched.overrides
    return Kind.FALSE_COMPARED if is_variable else None


def _is_changed_by(path: str, expression: Expression, events: EventPair) -> bool:
    """Return whether swapping the value at one path changes an expression, under either event."""
    scheduled, dispatched = events
    # A test that was rewritten around the timed input reads that along with the event.
    scheduled = scheduled.overriding(TIMED_PATH, look_up(dispatched, TIMED_PATH))
    if expression.differs(dispatched.overriding(path, look_up(scheduled, path)), dispatched):
        return True
    return expression.differs(scheduled, scheduled.overriding(path, look_up(dispatched, path)))


def _checks_in_command(comparison: Comparison, command: Command) -> Iterator[EventCheck]:
    """Yield the first check of each kind in a command, and in each file that it runs."""
    scripts = comparison.scripts_of(command)
    for script in scripts:
        name_test = find_name_test(script.text)
        if name_test and _is_given_name(comparison, command, scripts):
            is_built_in = any(re.search(script_search.OWN_EVENT_NAME, other.text) for other in scripts)
            yield _check(Kind.NAME, script.place(name_test))._replace(reads_event_itself=is_built_in)
        if comparison.is_of_listener:
            continue
        for kind, span in _other_tests(comparison, command, script).items():
            if span:
                yield _check(kind, script.place(span))._replace(reads_event_itself=True)


def _is_given_name(comparison: Comparison, command: Command, scripts: list[Script]) -> bool:
    """Return whether the event's name reaches a command. From there, any of its scripts may get it."""
    if command.is_program and comparison.variables_holding(Change.NAME, command):
        return True
    mention = comparison.name_mention(command)
    return any(re.search(mention, script.text) for script in scripts)


def _other_tests(comparison: Comparison, command: Command, script: Script) -> dict[Kind, Span | None]:
    keys = {Kind.CRON: "schedule", Kind.REF: "ref"}
    inputs = comparison.events.dispatched.inputs or {}
    if any(value != "" for value in inputs.values()):
        keys[Kind.PAYLOAD_INPUTS] = "inputs"
    tests = {}
    for kind, key in keys.items():
        tests[kind] = script_search.find_payload_read(
            script.text, key, is_given_json=comparison.hands_payload_on
        )

    false_variables = comparison.variables_holding(Change.FALSE, command)
    if false_variables or script_search.FALSE_MARK in script.text:
        tests[Kind.FALSE_AS_TEXT] = script_search.find_emptiness_test(script.text, false_variables)
        tests[Kind.FALSE_COMPARED] = script_search.find_false_comparison(script.text, false_variables)
    return tests


def _narrow(place: Place) -> Place:
    """Return the part of an expression that names an event, if it is below the expression's first line.

    In an expression of several lines, the first line is rarely the one that matters.
    """
    source = place.file.source
    match = re.compile(_NAMES_AN_EVENT).search(source.text, *place.span)
    if match and match.start() >= source.line_at(place.span.start).end:
        return place._replace(span=Span(*match.span()))
    return place
