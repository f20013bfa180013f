"""The syntax of GitHub's expression language."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from cronium_lint.workflow.source import Span

LONGEST_EXPRESSION = 21_000  # GitHub's own limit

_TOKEN = re.compile(r"'(?:[^']|'')*'|&&|\|\||[=!<>]=|-?\d[\w.]*|[A-Za-z_][\w-]*|\S|\Z")
_END = ""  # the token after the last
_OPERATORS_BY_PRECEDENCE = (("||",), ("&&",), ("==", "!="), ("<", "<=", ">", ">="))
_KEYWORDS = {"true": True, "false": False, "null": None}
_TESTS = ("!", "==", "!=", "<", "<=", ">", ">=", "contains()", "startswith()", "endswith()")


class Literal(NamedTuple):
    """A string, a number, a boolean or null."""

    value: object
    span: Span


class Lookup(NamedTuple):
    """A dotted path into a context, such as `github.ref`, in lower case."""

    path: str
    span: Span


class Operation(NamedTuple):
    """An operator such as '==' or '[]', or a function such as 'contains()', with its arguments."""

    name: str
    arguments: "tuple[Term, ...]"
    span: Span


Term = Literal | Lookup | Operation


@lru_cache(maxsize=1024)
def parse(text: str) -> Term | None:
    """Return an expression's tree. Text that is no expression gives None, and is for other linters."""
    if len(text) > LONGEST_EXPRESSION:
        return None
    try:
        return _Parser(text).parse()
    except (ValueError, IndexError, OverflowError, RecursionError):
        return None


def paths_read(term: Term) -> list[str]:
    """Return the distinct paths that a term looks up, from left to right."""
    paths = [leaf.path for leaf in _leaves(term, skip=()) if isinstance(leaf, Lookup)]
    return list(dict.fromkeys(paths))


def paths_returned(term: Term) -> set[str]:
    """Return the paths whose values may be part of a term's result, and are not only tested."""
    return {leaf.path for leaf in _leaves(term, skip=_TESTS) if isinstance(leaf, Lookup)}


def strings_in(term: Term) -> list[str]:
    literals = [leaf for leaf in _leaves(term, skip=()) if isinstance(leaf, Literal)]
    return [literal.value for literal in literals if isinstance(literal.value, str)]


def _leaves(term: Term, skip: tuple[str, ...]) -> Iterator[Literal | Lookup]:
    stack = [term]
    while stack:
        term = stack.pop()
        if not isinstance(term, Operation):
            yield term
        elif term.name not in skip:
            stack.extend(reversed(term.arguments))


class _Parser:
    """A recursive-descent parser. It raises ValueError for a wrong token and IndexError for a missing one."""

    def __init__(self, text: str) -> None:
        self._tokens = list(_TOKEN.finditer(text))
        self._tokens.reverse()  # so that pop() gives the next one
        self._end = 0  # of the last token that was taken

    def parse(self) -> Term:
        term = self._parse_operators()
        self._expect(_END)
        return term

    def _parse_operators(self, precedence: int = 0) -> Term:
        start = self._tokens[-1].start()
        if precedence == len(_OPERATORS_BY_PRECEDENCE):  # '!' binds tighter than any binary operator
            if self._accept("!"):
                operand = self._parse_operators(precedence)
                return Operation("!", (operand,), self._span_from(start))
            return self._parse_members()

        left = self._parse_operators(precedence + 1)
        while self._peek() in _OPERATORS_BY_PRECEDENCE[precedence]:
            operator = self._take()
            right = self._parse_operators(precedence + 1)
            left = Operation(operator, (left, right), self._span_from(start))
        return left

    def _parse_members(self) -> Term:
        """Parse an operand and every `.name` or `[key]` after it."""
        start = self._tokens[-1].start()
        owner = self._parse_operand()
        while True:
            member: Term
            if self._accept("."):
                member = Literal(self._take(), self._span_from(start))
            elif self._accept("["):
                member = self._parse_operators()
                self._expect("]")
            else:
                return owner

            span = self._span_from(start)
            if isinstance(member, Literal) and member.value == "*":
                owner = Operation("*", (owner,), span)
            elif isinstance(owner, Lookup) and isinstance(member, Literal):
                owner = Lookup(f"{owner.path}.{member.value}".lower(), span)
            else:
                owner = Operation("[]", (owner, member), span)

    def _parse_operand(self) -> Term:
        start = self._tokens[-1].start()
        token = self._take()
        if token == "(":
            term = self._parse_operators()
            self._expect(")")
            return term
        if token in _KEYWORDS or not token[0].isalpha():
            return Literal(_literal_value(token), self._span_from(start))
        if not self._accept("("):
            return Lookup(token.lower(), self._span_from(start))

        arguments = []
        while not self._accept(")"):
            arguments.append(self._parse_operators())
            self._accept(",")
        return Operation(f"{token.lower()}()", tuple(arguments), self._span_from(start))

    def _span_from(self, start: int) -> Span:
        return Span(start, self._end)

    def _peek(self) -> str:
        return self._tokens[-1][0]

    def _take(self) -> str:
        token = self._tokens.pop()
        self._end = token.end()
        return token[0]

    def _accept(self, token: str) -> bool:
        """Skip the next token if it is this one, and return whether it was."""
        if self._peek() != token:
            return False
        self._take()
        return True

    def _expect(self, token: str) -> None:
        if not self._accept(token):
            raise ValueError(f"expected {token!r}")


def _literal_value(token: str) -> object:
    if token in _KEYWORDS:
        return _KEYWORDS[token]
    if token.startswith("'"):
        return token[1:-1].replace("''", "'")
    if token.startswith("0x"):
        return float.fromhex(token)
    return float(token)
