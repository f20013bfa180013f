"""YAML scalars as GitHub's parser reads them: typed by YAML 1.2's core schema, and then turned into text."""

import math
import re

from cronium_lint.workflow.tree import NULLS, Node

_TYPED_TAGS = tuple(f"tag:yaml.org,2002:{name}" for name in ("null", "bool", "int", "float"))
_BOOLEANS = ("true", "True", "TRUE", "false", "False", "FALSE")
_NOT_A_NUMBER = (".nan", ".NaN", ".NAN")
# Few workflows need these patterns, so they are compiled on use.
DECIMAL = r"[-+]?(?:[0-9]++(?:\.[0-9]*+)?|\.[0-9]++)(?:[eE][-+]?[0-9]++)?"
_OCTAL_OR_HEXADECIMAL = r"0o[0-7]++|0x[0-9a-fA-F]++"
_INFINITY = r"[-+]?\.(?:inf|Inf|INF)"
_STRING_EXPRESSION = r"\$\{\{\s*+'((?:[^']|'')*+)'\s*+\}\}"  # the way to escape '${{'


def is_boolean(node: Node) -> bool:
    return _is_typed(node) and node.value in _BOOLEANS


def has_expression(node: Node) -> bool:
    """Return whether a scalar holds a ${{ }} that GitHub would have to evaluate."""
    written = node.value or ""
    return "${{" in written and not re.fullmatch(_STRING_EXPRESSION, written)


def text_on_github(node: Node) -> str:
    """Return a scalar's text on GitHub, where an unquoted 3.10 is '3.1' and True is 'true'."""
    written = node.value or ""
    escaped = written.startswith("${{") and re.fullmatch(_STRING_EXPRESSION, written)
    if escaped:
        return escaped[1].replace("''", "'")
    if not _is_typed(node):
        return written
    if written in NULLS:
        return ""
    if written in _BOOLEANS:
        return written.lower()
    if written in _NOT_A_NUMBER:
        return "NaN"
    number = _read_number(written)
    if number is None:
        return written
    return _format_number(number)


def _is_typed(node: Node) -> bool:
    """Return whether a scalar may be something other than a string."""
    if node.tag:
        return node.tag in _TYPED_TAGS
    return not node.style


def _read_number(written: str) -> float | None:
    if written[0].isalpha():
        return None
    if re.fullmatch(DECIMAL, written):
        return float(written)
    if re.fullmatch(_INFINITY, written):
        return float(written.replace(".", ""))
    if not re.fullmatch(_OCTAL_OR_HEXADECIMAL, written):
        return None
    try:
        return float(int(written, base=0))
    except OverflowError:
        return math.inf


def _format_number(number: float) -> str:
    """Return a number as JavaScript writes it."""
    from decimal import Decimal  # few workflows need it, so it stays out of start-up

    if number == 0:
        return "0"
    digits = Decimal(repr(number)).normalize()
    if 1e-6 <= abs(number) < 1e21:
        return f"{digits:f}"
    return f"{digits:e}"
