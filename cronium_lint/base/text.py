"""Helpers for wording messages, and for making other people's text safe to put in them."""

import re
from collections.abc import Iterable

# Control characters, line separators, bidirectional overrides and lone surrogates.
_UNPRINTABLE = "[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]"

_LONGEST_COMPARED = 100  # comparing is slow, and a longer word is no typo
_LEAST_SIMILARITY = 0.7


def printable(text: str) -> str:
    """Return `text` as one line of the same length that can't move a terminal's cursor."""
    if text.isprintable():
        return text  # the usual case, which saves compiling the pattern
    return re.sub(_UNPRINTABLE, "\ufffd", text.replace("\t", " "))


def one_line(text: str) -> str:
    """Return `text` safe to print, with one space in the place of each line break or run of blanks."""
    return printable(" ".join(text.split()))


def shorten(text: str, limit: int) -> str:
    """Return at most `limit` characters of `text`, ending in an ellipsis if some were cut."""
    if len(text) <= limit:
        return text
    return text[: limit - 1] + "…"


def quoted(text: str, limit: int = 60) -> str:
    """Return `text` in quotes, shortened and safe to print."""
    return f"'{printable(shorten(text, limit))}'"


def code_span(text: str) -> str:
    """Return Markdown that shows `text` as it is, with no markup, link or mention."""
    text = printable(text)
    if text and "`" not in text:
        return f"`{text}`"
    # The fence has to be longer than any run of backticks inside it.
    longest_run = max(re.findall("`+", text), key=len, default="")
    fence = longest_run + "`"
    return f"{fence} {text} {fence}"


def count(number: int, noun: str, plural: str = "") -> str:
    """Return text like '1 job' or '2,500 jobs'. Give `plural` for a noun that doesn't just add an s."""
    if number != 1:
        noun = plural or noun + "s"
    return f"{number:,} {noun}"


def listed(words: Iterable[str], last: str = "and") -> str:
    """Return text like 'a, b and c'. There must be at least one word."""
    *leading, final = words
    if not leading:
        return final
    return f"{', '.join(leading)} {last} {final}"


def closest(word: str, known: Iterable[str]) -> str | None:
    """Return the known word that `word` is probably a typo of, if any. Letter case is ignored."""
    from difflib import get_close_matches  # imported late, as most commands meet no typo

    by_lower_case = {name.lower(): name for name in known}
    matches = get_close_matches(
        word.lower()[:_LONGEST_COMPARED], by_lower_case, n=1, cutoff=_LEAST_SIMILARITY
    )
    if not matches:
        return None
    return by_lower_case[matches[0]]


def did_you_mean(word: str, known: Iterable[str], otherwise: str) -> str:
    """Return a question that suggests the closest known word, or `otherwise` if none is close."""
    match = closest(word, known)
    if not match:
        return otherwise
    return f"did you mean {quoted(match, limit=200)}?"
