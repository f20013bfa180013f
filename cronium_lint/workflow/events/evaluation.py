"""Enough of GitHub's expression language to tell whether two events give an expression different values.

What can't be known from the file (a branch, a secret, a step's output) is tried as both true and false.
"""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum
from math import nan
from operator import ge, gt, le, lt
from typing import Any, NamedTuple

from cronium_lint.workflow.events.syntax import Literal, Lookup, Term
from cronium_lint.workflow.triggers import DISPATCH, SCHEDULE, TIMED_INPUT

NAME_PATH = "github.event_name"
CRON_PATH = "github.event.schedule"
REF_PATH = "github.event.ref"
# Not `inputs.…`, which in a reusable workflow or an action means its own arguments.
TIMED_PATH = f"github.event.inputs.{TIMED_INPUT}"

# What a scheduled and a dispatched run both have in `github.event`. Any other key is null in both.
_SHARED_PAYLOAD = ("repository", "organization", "enterprise", "installation", "sender", "workflow")
_ORDERINGS = {"<": lt, "<=": le, ">": gt, ">=": ge}
_MATCHES = ("==", "contains()", "startswith()", "endswith()")
_FORMATTERS = ("format()", "tojson()", "join()")
_MOST_CASES = 250


@dataclass(frozen=True)
class Event:
    """The event that started a run. Inputs are typed as in the `inputs` context, and named in lower case."""

    name: str
    inputs: Mapping[str, str | bool] | None = None
    cron: str | None = None  # of a scheduled run, if it is known
    repository: str | None = None  # as owner/name, if it is known
    called: bool = False  # seen from a reusable workflow or an action, whose `inputs` are its own
    overrides: Mapping[str, object] = field(default_factory=dict)  # by `override_key`

    def overriding(self, path: str, value: object) -> "Event":
        """Return this event with another value at one path."""
        return replace(self, overrides={**self.overrides, override_key(path): value})


class EventPair(NamedTuple):
    """A workflow's run as `on.schedule` starts it, and as cronium does."""

    scheduled: Event
    dispatched: Event

    def differ_at(self, path: str) -> bool:
        return look_up(self.scheduled, path) != look_up(self.dispatched, path)


class Change(IntEnum):
    """How an expression's result differs between two events, from the least to the most."""

    NONE = 0
    FALSE = 1  # it passes on 'false' or '0' where it passed on nothing
    NAME = 2  # it passes on the event's name
    VALUE = 3


class EventName(str):
    """The event's name, wherever it was read from."""


class _OwnName(str):
    """The name of the repository, or of its owner."""


class _Unknown(NamedTuple):
    """A value that the file doesn't settle. Two unknowns with the same text are the same value."""

    text: str


class _Undecided(Exception):
    """A sign that evaluation can't go on without assuming whether an unknown is true."""

    def __init__(self, unknown: _Unknown) -> None:
        super().__init__(unknown.text)
        self.unknown = unknown


_Assumptions = Mapping[_Unknown, bool]

_REF = _Unknown("github.ref")
_CRON = _Unknown(CRON_PATH)


def compare(term: Term, first: Event, second: Event, *, as_condition: bool) -> Change:
    """Return how the two events can change a term. With too many cases to try, nothing shows it is safe."""

    def differs_beyond(tolerated: Change) -> bool:
        def differs(assumptions: _Assumptions) -> bool:
            first_result = _Evaluator(first, assumptions, tolerated).result(term, as_condition)
            second_result = _Evaluator(second, assumptions, tolerated).result(term, as_condition)
            if tolerated >= Change.FALSE and first_result == "" and second_result in ("false", "0"):
                return False
            return first_result != second_result

        return _holds_in_some_case(differs)

    if not differs_beyond(Change.NONE):
        return Change.NONE
    if as_condition:
        return Change.VALUE
    for tolerated in (Change.FALSE, Change.NAME):
        if not differs_beyond(tolerated):
            return tolerated
    return Change.VALUE


def is_same_value(term: Term, first: Event, second: Event) -> bool:
    """Return whether a term has the same value under both events, and not only the same text."""

    def differs(assumptions: _Assumptions) -> bool:
        values = [_Evaluator(event, assumptions, Change.NONE).evaluate(term) for event in (first, second)]
        first_value, second_value = ("" if value is None else value for value in values)
        return repr(first_value) != repr(second_value)  # in Python, False == 0

    return not _holds_in_some_case(differs)


def are_equivalent(first: Term, second: Term, event: Event, *, as_condition: bool) -> bool:
    """Return whether two terms give the same result under one event."""

    def differs(assumptions: _Assumptions) -> bool:
        evaluator = _Evaluator(event, assumptions, Change.NONE)
        return evaluator.result(first, as_condition) != evaluator.result(second, as_condition)

    return not _holds_in_some_case(differs)


def known_text(term: Term, event: Event) -> str | None:
    """Return a term's text, if the event alone settles it."""
    try:
        result = _Evaluator(event, {}, Change.NONE).result(term, as_condition=False)
    except (_Undecided, RecursionError):
        return None
    return result if isinstance(result, str) else None


def can_be_true(term: Term, event: Event) -> bool:
    def is_true(assumptions: _Assumptions) -> bool:
        return bool(_Evaluator(event, assumptions, Change.NONE).result(term, as_condition=True))

    return _holds_in_some_case(is_true)


def override_key(path: str) -> str:
    """Return the key for a path in an event's overrides. Outputs go by name, whichever step sets them."""
    context, _, rest = path.partition(".")
    if context in ("steps", "needs", "jobs"):
        _, _, rest = rest.partition(".")
        return rest
    return path


def look_up(event: Event, path: str) -> object:
    """Return the value at a path into the contexts, which may be unknown."""
    key = override_key(path)
    if key in event.overrides:
        return event.overrides[key]
    if path == NAME_PATH:
        return EventName(event.name)
    if path == "github.repository" and event.repository:
        return _OwnName(event.repository)
    if path == "github.repository_owner" and event.repository:
        return _OwnName(event.repository.partition("/")[0])
    if path.startswith("github.event.") and event.name in (SCHEDULE, DISPATCH):
        return _look_up_in_payload(event, path)

    inputs = event.inputs or {}
    context, _, name = path.partition(".")
    if context != "inputs" or event.called:
        return _Unknown(path)
    if not name:
        return dict(inputs)
    return inputs.get(name)


def _look_up_in_payload(event: Event, path: str) -> object:
    inputs = event.inputs or {}
    key, _, member = path.removeprefix("github.event.").partition(".")
    if key in _SHARED_PAYLOAD:
        return _Unknown(path)
    if key == "schedule" and event.name == SCHEDULE:
        return event.cron or _CRON
    if key == "ref" and event.name == DISPATCH:
        return _REF
    if key == "inputs" and not member:
        return dict(inputs) or None
    if key == "inputs" and member in inputs:
        return _as_text(inputs[member])
    return None


def _holds_in_some_case(test: Callable[[_Assumptions], bool]) -> bool:
    """Return whether `test` holds for some truth of the unknowns, or there are too many cases to tell."""
    cases: list[_Assumptions] = [{_REF: True, _CRON: True}]
    for _ in range(_MOST_CASES):
        if not cases:
            return False
        assumptions = cases.pop()
        try:
            if test(assumptions):
                return True
        except _Undecided as undecided:
            cases.append({**assumptions, undecided.unknown: True})
            cases.append({**assumptions, undecided.unknown: False})
        except RecursionError:
            return True
    return True


class _Evaluator:
    """An evaluator for one event, with assumptions about which unknowns are true. It raises _Undecided.

    Values that differ only by a `tolerated` change come out the same.
    """

    def __init__(self, event: Event, assumptions: _Assumptions, tolerated: Change) -> None:
        self._event = event
        self._assumptions = assumptions
        self._tolerated = tolerated

    def result(self, term: Term, as_condition: bool) -> object:
        """Return what the workflow sees: the truth of a condition, or the text of any other expression."""
        value = self.evaluate(term)
        if as_condition:
            return self._is_true(value)
        return self._as_passed_on(value)

    def evaluate(self, term: Term) -> object:
        if isinstance(term, Literal):
            return term.value
        if isinstance(term, Lookup):
            return look_up(self._event, term.path)
        if term.name == "!":
            return not self._is_true(self.evaluate(term.arguments[0]))
        if term.name in ("&&", "||"):
            left, right = term.arguments
            value = self.evaluate(left)
            if term.name == "&&" and not self._is_true(value):
                return value
            if term.name == "||" and self._is_true(value):
                return value
            return self.evaluate(right)

        arguments = [self.evaluate(argument) for argument in term.arguments]
        if term.name in _FORMATTERS:
            if self._tolerated >= Change.FALSE:
                arguments = [_without_blanks(argument) for argument in arguments]
            return _unknown_result(term.name, [self._as_passed_on(argument) for argument in arguments])
        return _apply_to_own_name(term.name, arguments)

    def _is_true(self, value: object) -> bool:
        if isinstance(value, _Unknown):
            if value not in self._assumptions:
                raise _Undecided(value)
            return self._assumptions[value]
        if isinstance(value, list | dict):
            return True  # even an empty one
        return bool(value)

    def _as_passed_on(self, value: object) -> str | _Unknown:
        if isinstance(value, _Unknown):
            return value
        if isinstance(value, EventName) and self._tolerated >= Change.NAME:
            return _Unknown(NAME_PATH)
        return _as_text(value)


def _apply_to_own_name(name: str, arguments: list[object]) -> object:
    """Return the result of an operation, in which only a match counts for the repository's name.

    A test that doesn't match stays unknown, since this clone may be a fork of the repository that it names.
    """
    types = set(map(type, arguments))
    if _Unknown in types:
        return _unknown_result(name, arguments)
    result = _apply(name, arguments)
    if _OwnName not in types:
        return result
    is_match = (name in _MATCHES and result is True) or (name == "!=" and result is False)
    if is_match:
        return result
    return _unknown_result(name, arguments)


def _apply(name: str, arguments: list[object]) -> object:
    """Return an operator's or a function's result. The arguments are known, but the function may not be."""
    match name, arguments:
        case "==", [left, right]:
            return _are_equal(left, right)
        case "!=", [left, right]:
            return not _are_equal(left, right)
        case "<" | "<=" | ">" | ">=", [left, right]:
            return _are_ordered(name, left, right)
        case "contains()", [whole, part]:
            return _contains(whole, part)
        case "startswith()", [whole, part]:
            return _as_text(whole).lower().startswith(_as_text(part).lower())
        case "endswith()", [whole, part]:
            return _as_text(whole).lower().endswith(_as_text(part).lower())
        case "fromjson()", [str() as text]:
            try:
                return json.loads(text)
            except ValueError:
                return _unknown_result(name, arguments)
        case "[]", [dict() as members, str() as key]:
            return _get_member(members, key)
    return _unknown_result(name, arguments)


def _unknown_result(name: str, arguments: list[object]) -> _Unknown:
    """Return an unknown that is the same for every call with equivalent arguments."""
    normalized = [argument or "" for argument in arguments]  # null, false and '' differ only against '0'
    return _Unknown(f"{name}{normalized}")


def _without_blanks(value: object) -> object:
    """Return "" for an absent input, a false one and a context that holds only those."""
    if isinstance(value, dict):
        filled = {key: member for key, member in value.items() if member}
        return filled or ""
    if value is False:
        return ""
    return value


def _contains(whole: object, part: object) -> bool:
    if isinstance(whole, list):
        return any(_are_equal(item, part) for item in whole)
    return _as_text(part).lower() in _as_text(whole).lower()


def _get_member(members: Mapping[str, object], wanted: str) -> object:
    for key, value in members.items():
        if _are_equal(key, wanted):
            return value
    return None


def _are_equal(left: object, right: object) -> bool:
    if isinstance(left, str) and isinstance(right, str):
        return left.lower() == right.lower()
    return _as_number(left) == _as_number(right)


def _are_ordered(operator: str, left: object, right: object) -> bool:
    compare = _ORDERINGS[operator]
    if isinstance(left, str) and isinstance(right, str):
        return bool(compare(left.lower(), right.lower()))
    return bool(compare(_as_number(left), _as_number(right)))


def _as_number(value: Any) -> float:
    if isinstance(value, dict | list):
        return nan
    try:
        return float(value or 0)
    except (ValueError, OverflowError):
        return nan


def _as_text(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:g}"
    return str(value)
