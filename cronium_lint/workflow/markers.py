"""Markers: the comments that were meant as annotations, well written or not, as opposed to prose."""

import re
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple
from unicodedata import normalize

from cronium_lint.model.options import INPUT_PREFIX, OPTION_NAMES, SWITCHES
from cronium_lint.workflow.source import Span

MARKER = "cronium"
QUOTES = "'\"‘’“”„‚`´＇＂«»「」"
INVISIBLE = "\u00ad\u200b\u200c\u200d\u2060\ufeff"  # they come along when text is copied from a web page
# What on.schedule's syntax leaves before a schedule that was pasted from there.
LEAD_IN = re.compile(r"(?i:(?:-\s*+)?(?:cron|schedule)\s*+[:=]\s*+)")
# Without its '#', with another comment sign, or after a blank that YAML doesn't know, the line is a key.
KEY_WITHOUT_HASH = re.compile(rf"(?P<sign>(?:＃|//|;|\s+#)\s*)?(?i:{MARKER})")

_BLANK = r"[^\S\r\n]"
# The start of a comment whose first word could be the marker. Each group allows the common slips.
_COMMENT = re.compile(
    rf"\#(?P<extra>\#{{0,9}}+(?:{_BLANK}*+[-@])?+){_BLANK}*+"
    rf"(?P<word>(?P<stem>[A-Za-zＡ-Ｚａ-ｚ{INVISIBLE}]{{5,10}}+)(?:[-_ .](?i:lint|schedule|cron)\b)?+)"
    rf"(?P<colon>{_BLANK}*+(?:[:：;；=>]|-(?=[>\s]))++|(?={_BLANK}|[{QUOTES}])){_BLANK}*+"
)
_REST_OF_LINE = re.compile(r"[^\r\n]*")
_FIELD = (
    r"(?:[\d*?,/#LWH-]|(?i:sun|mon|tue|wed|thu|fri|sat|jan|feb|mar|apr|may|ju[nl]|aug|sep|oct|nov|dec))++"
)
# Something like a schedule, valid or not: cron fields, a macro, or one of Digdag's forms.
_SCHEDULE = re.compile(
    rf"\[?[{QUOTES}]?\s*(?:(?:CRON_)?TZ=\S+\s+)?"
    rf"(?:[\d*H][\d*,/-]*+(?:\s+{_FIELD}){{3,6}}(?!\w)"
    r"|@(?i:hourly|daily|midnight|weekly|monthly|yearly|annually|reboot|every)\b|[A-Za-z_]+\s*>\s*:)"
)
_SWITCH = "|".join(SWITCHES)
_OPTION_WITH_VALUE = "|".join(name for name in OPTION_NAMES if name not in SWITCHES)
_OPTIONS = (  # few files need it, so it is compiled on use
    rf"(?i:(?:(?:{_SWITCH})\s*)*+(?:(?<=\S)\s*(?:#|$|=)|(?:{_OPTION_WITH_VALUE}|{INPUT_PREFIX}[\w-]+)\s*=))"
)
_KEY_END = re.compile(rf"(?P<letters>ronium):{_BLANK}+")  # plain letters first make the search fast

_SAMPLE_LENGTH = 300  # enough of a line to tell what it is
_FEWEST_SHARED_LETTERS = 5
_LEAST_SIMILARITY = 0.7
_OTHER_TOOLS = ("cronie", "croniter")


class Marker(NamedTuple):
    """A comment that looks like an annotation, from its '#' to the end of its line."""

    span: Span
    word: Span
    colon: Span
    body: Span
    extra: str  # what stands between the '#' and the word
    certain: bool  # if not, it could be prose, and counts only above workflow_dispatch


class _Verdict(Enum):
    """How likely a comment is to be an annotation."""

    PROSE = auto()
    POSSIBLE = auto()
    CERTAIN = auto()


def find_markers(text: str, limit: int) -> list[Marker]:
    """Return at most `limit` comments that look like annotations. Some may lie inside YAML scalars."""
    markers: list[Marker] = []
    line_end = 0
    for comment in _COMMENT.finditer(text):
        word = _candidate_word(comment["stem"])
        if word is None:
            continue
        body_start = comment.end()
        if body_start > line_end:  # found once for each line, as one line can hold thousands of matches
            line_end = _end_of_line(text, body_start)
        sample = text[body_start : min(line_end, body_start + _SAMPLE_LENGTH)]

        if word == MARKER:
            verdict = _judge_exact_word(comment, sample)
        else:
            verdict = _judge_other_word(word, comment, sample)
        if verdict is _Verdict.PROSE or not _resembles_marker(word):
            continue

        marker = Marker(
            span=Span(comment.start(), line_end),
            word=Span(comment.start("word"), comment.end("word")),
            colon=Span(comment.start("colon"), comment.end("colon")),
            body=Span(body_start, line_end),
            extra=comment["extra"],
            certain=verdict is _Verdict.CERTAIN,
        )
        markers.append(marker)
        if len(markers) == limit:
            break
    return markers


def starts_with_schedule(text: str) -> bool:
    return bool(_SCHEDULE.match(text[:_SAMPLE_LENGTH]))


def may_lack_hash(text: str) -> bool:
    """Return whether 'cronium:' and a schedule stand somewhere outside a comment."""
    for key in _KEY_END.finditer(text):
        value = text[key.end() : key.end() + _SAMPLE_LENGTH]
        if starts_with_schedule(value) and KEY_WITHOUT_HASH.fullmatch(_line_before(text, key.end("letters"))):
            return True
    return False


@lru_cache(maxsize=4096)  # every comment's first word comes here, and most of them repeat
def _candidate_word(written: str) -> str | None:
    """Return the word in plain lower case, or None if it shares too few letters with the marker."""
    letters = [character for character in normalize("NFKC", written) if character.isalpha()]
    word = "".join(letters).lower()
    if len(set(word) & set(MARKER)) < _FEWEST_SHARED_LETTERS:
        return None
    return word


def _judge_exact_word(comment: re.Match[str], body: str) -> _Verdict:
    if _match_schedule(body) or re.match(_OPTIONS, body):
        return _Verdict.CERTAIN
    has_suffix = comment["word"] != comment["stem"]
    has_colon = comment["colon"].strip() in (":", "：")
    if has_suffix or not has_colon:
        return _Verdict.PROSE
    if body.startswith(tuple(QUOTES)):
        return _Verdict.CERTAIN
    if comment["extra"]:
        return _Verdict.PROSE
    return _Verdict.POSSIBLE


def _judge_other_word(word: str, comment: re.Match[str], body: str) -> _Verdict:
    # Chromium's versions and refs are often noted in comments, and can pass for a schedule or an option.
    schedule = _match_schedule(body)
    if schedule and not re.fullmatch(r"[\d\s,-]+", schedule[0]):
        return _Verdict.CERTAIN
    if word != "chromium" and comment["colon"] and re.match(_OPTIONS, body):
        return _Verdict.POSSIBLE
    return _Verdict.PROSE


def _match_schedule(body: str) -> re.Match[str] | None:
    lead_in = LEAD_IN.match(body)
    if lead_in:
        return _SCHEDULE.match(body, lead_in.end())
    return _SCHEDULE.match(body)


def _resembles_marker(word: str) -> bool:
    """Return whether the word is the marker or a misspelling of it. This is slow, so it is asked last."""
    if word == MARKER:
        return True
    if word in _OTHER_TOOLS:
        return False
    from difflib import SequenceMatcher  # imported late, as few files get this far

    return SequenceMatcher(None, word, MARKER).ratio() >= _LEAST_SIMILARITY


def _end_of_line(text: str, index: int) -> int:
    """Return where the line ends, not counting the blanks that trail after `index`."""
    rest = _REST_OF_LINE.match(text, index)
    assert rest is not None
    return index + len(rest[0].rstrip())


def _line_before(text: str, index: int) -> str:
    """Return the line's text up to `index`, without its indentation."""
    sample = text[max(index - _SAMPLE_LENGTH, 0) : index]
    return re.split(r"[\r\n]", sample)[-1].lstrip()
