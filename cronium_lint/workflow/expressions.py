"""Enough of GitHub's expression language to tell whether two events give an expression different values.

What can't be known from the file (a branch, a secret, a step's output) is tried as both true and false.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from math import nan
from operator import ge, gt, le, lt
from typing import Any, NamedTuple

_TOKEN = re.compile(r"'(?:[^']|'')*'|&&|\|\||[=!<>]=|-?\d[\w.]*|[A-Za-z_][\w-]*|\S")
_END = ""  # the token after the last
_OPERATORS_BY_PRECEDENCE = (("||",), ("&&",), ("==", "!="), ("<", "<=", ">", ">="))
_ORDERINGS = {"<": lt, "<=": le, ">": gt, ">=": ge}
_KEYWORDS = {"true": True, "false": False, "null": None}
_MOST_CASES = 250
_LONGEST_EXPRESSION = 21_000  # GitHub's own limit


@dataclass(frozen=True)
class Event:
    """The event that started a run. Inputs are typed as in the `inputs` context, and named in lower case."""

    name: str
    inputs: Mapping[str, str | bool] | None = None
    called: bool = False  # seen from a reusable workflow, whose `inputs` are its caller's arguments


class _Literal(NamedTuple):
    """A string, a number, a boolean or null."""

    value: object


class _Lookup(NamedTuple):
    """A dotted path into a context, such as `github.ref`, in lower case."""

    path: str


class _Operation(NamedTuple):
    """An operator such as '==' or '[]', or a function such as 'contains()', with its arguments."""

    name: str
    arguments: "list[_Term]"


_Term = _Literal | _Lookup | _Operation


@dataclass(frozen=True)
class _Unknown:
    """A value that the file doesn't settle. Two unknowns with the same text are the same value."""

    text: str


class _EventName(str):
    """The event's name. It is known in a comparison, and becomes an unknown if it is only passed on."""


class _Undecided(Exception):
    """A sign that evaluation can't go on without assuming whether an unknown is true."""

    def __init__(self, unknown: _Unknown) -> None:
        super().__init__(unknown.text)
        self.unknown = unknown


def differs(text: str, first: Event, second: Event, *, as_condition: bool) -> bool:
    """Return whether the two events can give the expression different values.

    Text that is no expression gives False, and is for other linters to report. An expression with too
    many cases to try gives True, as nothing shows that it is safe.
    """
    if len(text) > _LONGEST_EXPRESSION:
        return False
    try:
        term = _Parser(text).parse()
    except (ValueError, IndexError, OverflowError, RecursionError):
        return False

    cases: list[dict[_Unknown, bool]] = [{}]
    for _ in range(_MOST_CASES):
        if not cases:
            return False
        assumptions = cases.pop()
        try:
            first_result = _Evaluator(first, assumptions).result(term, as_condition)
            second_result = _Evaluator(second, assumptions).result(term, as_condition)
        except _Undecided as undecided:
            cases.append({**assumptions, undecided.unknown: True})
            cases.append({**assumptions, undecided.unknown: False})
            continue
        except RecursionError:
            return True
        # A script that was given nothing rarely minds being given 'false'.
        is_harmless = first_result == "" and second_result in ("false", "0")
        if first_result != second_result and not is_harmless:
            return True
    return True


def literals(text: str) -> list[str]:
    """Return the string literals in an expression."""
    return [_unquote(token) for token in _TOKEN.findall(text) if token.startswith("'")]


def _unquote(token: str) -> str:
    return token[1:-1].replace("''", "'")


class _Parser:
    """A recursive-descent parser. It raises ValueError for a wrong token and IndexError for a missing one."""

    def __init__(self, text: str) -> None:
        self._tokens: list[str] = _TOKEN.findall(text)
        self._tokens.append(_END)
        self._tokens.reverse()  # so that pop() gives the next one

    def parse(self) -> _Term:
        term = self._parse_operators()
        self._expect(_END)
        return term

    def _parse_operators(self, precedence: int = 0) -> _Term:
        if precedence == len(_OPERATORS_BY_PRECEDENCE):  # '!' binds tighter than any binary operator
            if self._accept("!"):
                return _Operation("!", [self._parse_operators(precedence)])
            return self._parse_members()

        left = self._parse_operators(precedence + 1)
        while self._peek() in _OPERATORS_BY_PRECEDENCE[precedence]:
            operator = self._tokens.pop()
            right = self._parse_operators(precedence + 1)
            left = _Operation(operator, [left, right])
        return left

    def _parse_members(self) -> _Term:
        """Parse an operand and every `.name` or `[key]` after it."""
        owner = self._parse_operand()
        while True:
            member: _Term
            if self._accept("."):
                member = _Literal(self._tokens.pop())
            elif self._accept("["):
                member = self._parse_operators()
                self._expect("]")
            else:
                return owner
            if isinstance(owner, _Lookup) and isinstance(member, _Literal):
                owner = _Lookup(f"{owner.path}.{member.value}".lower())
            else:
                owner = _Operation("[]", [owner, member])

    def _parse_operand(self) -> _Term:
        token = self._tokens.pop()
        if token == "(":
            term = self._parse_operators()
            self._expect(")")
            return term
        if token[0] == "'":
            return _Literal(_unquote(token))
        if token in _KEYWORDS:
            return _Literal(_KEYWORDS[token])
        if token.startswith("0x"):
            return _Literal(float.fromhex(token))
        if not token[0].isalpha():
            return _Literal(float(token))
        if not self._accept("("):
            return _Lookup(token.lower())

        arguments = []
        while not self._accept(")"):
            arguments.append(self._parse_operators())
            self._accept(",")
        return _Operation(f"{token.lower()}()", arguments)

    def _peek(self) -> str:
        return self._tokens[-1]

    def _accept(self, token: str) -> bool:
        """Skip the next token if it is this one, and return whether it was."""
        if self._peek() != token:
            return False
        self._tokens.pop()
        return True

    def _expect(self, token: str) -> None:
        if not self._accept(token):
            raise ValueError(f"expected {token!r}")


class _Evaluator:
    """An evaluator for one event, with assumptions about which unknowns are true. It raises _Undecided."""

    def __init__(self, event: Event, assumptions: Mapping[_Unknown, bool]) -> None:
        self._event = event
        self._assumptions = assumptions

    def result(self, term: _Term, as_condition: bool) -> bool | str | _Unknown:
        """Return what the workflow sees: the truth of a condition, or the text of any other expression."""
        value = _hide_event_name(self._evaluate(term))
        if as_condition:
            return self._is_true(value)
        if isinstance(value, _Unknown):
            return value
        return _as_text(_without_blanks(value))

    def _evaluate(self, term: _Term) -> object:
        if isinstance(term, _Literal):
            return term.value
        if isinstance(term, _Lookup):
            return self._look_up(term.path)
        if term.name == "!":
            return not self._is_true(self._evaluate(term.arguments[0]))
        if term.name in ("&&", "||"):
            left, right = term.arguments
            value = self._evaluate(left)
            if term.name == "&&" and not self._is_true(value):
                return value
            if term.name == "||" and self._is_true(value):
                return value
            return self._evaluate(right)
        return _apply(term.name, [self._evaluate(argument) for argument in term.arguments])

    def _is_true(self, value: object) -> bool:
        if isinstance(value, _Unknown):
            if value not in self._assumptions:
                raise _Undecided(value)
            return self._assumptions[value]
        if isinstance(value, list | dict):
            return True  # even an empty one
        return bool(value)

    def _look_up(self, path: str) -> object:
        inputs = self._event.inputs or {}
        context, _, name = path.rpartition(".")
        if path == "github.event_name":
            return _EventName(self._event.name)
        if path == "github.event.inputs":
            return dict(inputs) or None
        if context == "github.event.inputs":
            if name not in inputs:
                return None
            return _as_text(inputs[name])
        if self._event.called:
            return _Unknown(path)
        if path == "inputs":
            return dict(inputs)
        if context == "inputs":
            return inputs.get(name)
        return _Unknown(path)


def _apply(name: str, arguments: list[object]) -> object:
    """Return the result of an operator or a function. It is unknown if an argument or the function is."""
    if any(isinstance(argument, _Unknown) for argument in arguments):
        return _unknown_result(name, arguments)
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
    normalized = [_without_blanks(_hide_event_name(argument)) for argument in arguments]
    return _Unknown(f"{name}{normalized}")


def _without_blanks(value: object) -> object:
    """Return "" for an absent input, an empty one and a context that holds only those, which act alike."""
    if isinstance(value, dict):
        filled = {key: member for key, member in value.items() if member}
        return filled or ""
    if value is None or value is False:
        return ""
    return value


def _hide_event_name(value: object) -> object:
    """Turn the event's name into an unknown, as nobody can tell what its receiver does with it."""
    if isinstance(value, _EventName):
        return _Unknown("github.event_name")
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
