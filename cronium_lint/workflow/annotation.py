"""The grammar of one annotation: a marker, a quoted schedule, options and a remark.

The parsing functions take the file's whole text with a start and an end, so that spans need no offset.
"""

import re
from typing import NamedTuple

from cronium_lint.base.text import closest, quoted
from cronium_lint.model.options import CALENDAR_OPTIONS, INPUT_PREFIX, OPTION_NAMES, SWITCHES
from cronium_lint.schedule.cron import InvalidSchedule
from cronium_lint.schedule.parse import parse_schedule
from cronium_lint.workflow.markers import INVISIBLE, LEAD_IN, MARKER, QUOTES, Marker, starts_with_schedule
from cronium_lint.workflow.problem import Unreadable, malformed
from cronium_lint.workflow.source import Edit, Source, Span

_EXAMPLE = "write it like # cronium: '0 8 * * *' timezone=Europe/Berlin"
_ONE_A_LINE = "give each schedule a line of its own, with its options after it"
_MOST_OPTIONS = 100  # far more than there are options and inputs to give
_LIST_OPTIONS = ("notify", "ignore", "except")
# The others are everyday words, with which prose may begin.
_TELLING_OPTIONS = [name for name in OPTION_NAMES if name not in (*CALENDAR_OPTIONS, "except")]

_STRAIGHT_QUOTES = "'\""
_VALUE_QUOTES = QUOTES.removesuffix("«»「」")  # in a value, these four are ordinary punctuation

_BLANKS = re.compile(r"\s*")
_NAME = re.compile(r"[^\s=＝,;]+")
_OPTION_START = rf"(?:[\w.-]++\s*+=|(?i:{'|'.join(SWITCHES)})(?![\w-]))"
# Annotations that are older than these switches use their names as values: 'input.state = paused'.
_SWITCH_AS_VALUE = r"(?i:paused|if-changed)(?!\s*+=)"
# After '= ' or a list's ', ' comes more of the value, unless it is the next option or a remark.
_BLANKS_IN_VALUE = rf"\s++(?:(?={_SWITCH_AS_VALUE})|(?!#|{_OPTION_START}))"
_EQUALS = re.compile(rf"\s*+[=＝](?:{_BLANKS_IN_VALUE})?")
_BARE_VALUE = re.compile(rf"(?:[^\s,;]++|[,;](?!\s++{_OPTION_START}))*+")
_ZONE_PREFIX = re.compile(r"\s*+(?:(?:CRON_)?TZ=\S++\s++)?")
_SCHEDULE_END = re.compile(rf"[{QUOTES}]|(?<!\s)\s++(?:#|{_OPTION_START})|$")
# Few annotations need these patterns, so they are compiled on use.
_BARE_LIST = rf"(?:[^\s,;]++|,{_BLANKS_IN_VALUE}|[,;](?!\s++{_OPTION_START}))*+"
_VALUE_END = rf"[{_VALUE_QUOTES}](?!\S)"


class Word(NamedTuple):
    """A schedule or an option's value, without its quotes."""

    text: str
    span: Span


class Option(NamedTuple):
    """A NAME=VALUE pair or a switch, as written."""

    name: str  # in lower case, except for an input's own name
    value: Word | None  # None for a switch
    span: Span


class Annotation(NamedTuple):
    """A well-formed annotation, whose schedule and options may still be invalid."""

    span: Span
    schedule: Word | None  # None for a line of options alone
    options: tuple[Option, ...]


def parse_annotation(source: Source, marker: Marker) -> Annotation:
    """Split an annotation into its schedule and its options. Raises Unreadable."""
    _check_marker_word(source, marker)
    _check_marker_colon(source, marker)
    text = source.text
    start, end = marker.body
    if start == end or text[start] == "#":
        raise malformed(marker.span, "the annotation is empty", _EXAMPLE)
    if text[start] not in QUOTES:
        _check_is_options(source, marker.body)
        return Annotation(marker.span, None, _parse_options(text, start, end))
    schedule = _parse_quoted_schedule(text, start, end)
    after_closing_quote = schedule.span.end + 1
    return Annotation(marker.span, schedule, _parse_options(text, after_closing_quote, end))


def _check_marker_word(source: Source, marker: Marker) -> None:
    if marker.extra:
        raise malformed(
            Span(marker.span.start, marker.colon.end),
            f"the annotation starts with {quoted('#' + marker.extra)} instead of '#'",
            "write '# cronium:' to use it, or '# # cronium:' to switch it off",
        )
    word = source[marker.word]
    if word.lower() != MARKER:
        message = _describe_misspelling(word)
        raise malformed(marker.word, message, f"did you mean '{MARKER}:'?", Edit(marker.word, MARKER))


def _describe_misspelling(word: str) -> str:
    for character in word:
        if character in INVISIBLE:
            return f"the marker holds the invisible character U+{ord(character):04X}"
    if word.isascii():
        return f"the marker is misspelt as {quoted(word)}"
    return "the marker is in full-width letters"


def _check_marker_colon(source: Source, marker: Marker) -> None:
    colon = source[marker.colon].strip()
    if colon == ":":
        return
    if colon == "：":
        found = "a full-width colon"
    elif colon:
        found = quoted(colon)
    else:
        found = "no colon"
    next_character = source.text[marker.colon.end : marker.colon.end + 1]
    replacement = ":" if next_character.isspace() else ": "
    raise malformed(
        Span(marker.word.start, marker.colon.end),
        f"the marker is followed by {found}",
        f"write '{MARKER}:' with a plain colon",
        Edit(marker.colon, replacement),
    )


def _check_is_options(source: Source, body: Span) -> None:
    """Raise Unreadable unless a body that starts without a quote looks like options."""
    text = source[body]
    lead_in = LEAD_IN.match(text)
    if lead_in and starts_with_schedule(text[lead_in.end() :]):
        span = Span(body.start, body.start + lead_in.end())
        message = f"{quoted(lead_in[0].strip())} doesn't belong before the schedule"
        raise malformed(span, message, "remove it", Edit(span, ""))
    if text[0] == "[":
        raise malformed(body, "an annotation holds one schedule, not a list", _ONE_A_LINE)
    if starts_with_schedule(text) or text[0] in "0123456789*@":
        raise _unquoted_schedule_error(source.text, body.start, body.end)
    first_word = text.split(maxsplit=1)[0]
    starts_with_assignment = re.match(r"[\w.-]++\s*+[=＝]", text)
    if not starts_with_assignment and not closest(first_word, _TELLING_OPTIONS):
        raise malformed(body, "this is neither a quoted schedule nor options", f"{_EXAMPLE}, or reword it")


def _parse_quoted_schedule(text: str, start: int, end: int) -> Word:
    """Return the schedule whose opening quote is at `start`."""
    opening = text[start]
    schedule_end = _find_schedule_end(text, start + 1, end)
    schedule = text[start + 1 : schedule_end]
    rest = text[schedule_end:end]
    if opening in _STRAIGHT_QUOTES and rest.startswith(opening):
        return Word(schedule, Span(start + 1, schedule_end))
    if rest and rest[0] in QUOTES:
        raise _wrong_quotes_error("schedule", text, Span(start, schedule_end + 1))

    stray_blank = re.match(rf"(\s+)#[1-5Ll]\S*{opening}", rest)
    if stray_blank:
        span = Span(schedule_end, schedule_end + stray_blank.end(1))
        raise malformed(
            span, "there is a blank before the weekday's '#'", "write it like TUE#2", Edit(span, "")
        )

    span = Span(start, schedule_end)
    is_closed_later = rest.count(opening) == 1 and re.search(rf"[^=]{opening}(?!\S)", rest)
    if is_closed_later:
        raise _late_quote_error(schedule, span, quote_index=schedule_end + rest.index(opening))
    raise _missing_quotes_error("the schedule has no closing quote", schedule, span)


def _find_schedule_end(text: str, start: int, end: int) -> int:
    """Return the index of the first quote, option or remark after `start`, or else `end`."""
    after_prefix = _skip(_ZONE_PREFIX, text, start, end)  # 'TZ=…' would pass for an option
    match = _SCHEDULE_END.search(text, after_prefix, end)
    if match is None:
        return end
    return match.start()


def _parse_options(text: str, start: int, end: int) -> tuple[Option, ...]:
    options: list[Option] = []
    position = _skip(_BLANKS, text, start, end)
    while position < end and text[position] != "#":
        if len(options) == _MOST_OPTIONS:
            message = f"the annotation has more than {_MOST_OPTIONS} words"
            raise malformed(Span(position, end), message, "put a '#' before a remark")
        option = _parse_option(text, position, end)
        options.append(option)
        position = _skip(_BLANKS, text, option.span.end, end)
    return tuple(options)


def _parse_option(text: str, start: int, end: int) -> Option:
    _check_option_start(text, start, end)
    name_end = _skip(_NAME, text, start, end)
    name = _normalize_name(text[start:name_end])
    value_start = _skip(_EQUALS, text, name_end, end)
    if value_start == name_end:
        return Option(name, None, Span(start, name_end))

    wide_equals = text.find("＝", name_end, value_start)
    if wide_equals >= 0:
        span = Span(wide_equals, wide_equals + 1)
        raise malformed(span, "this is a full-width equals sign", "write a plain '='", Edit(span, "="))

    if value_start < end and text[value_start] in _VALUE_QUOTES:
        value = _parse_quoted_value(text, value_start, end)
        return Option(name, value, Span(start, value.span.end + 1))

    pattern = re.compile(_BARE_LIST) if name in _LIST_OPTIONS else _BARE_VALUE
    value_end = _skip(pattern, text, value_start, end)
    value = Word(text[value_start:value_end], Span(value_start, value_end))
    return Option(name, value, Span(start, value_end))


def _check_option_start(text: str, start: int, end: int) -> None:
    first = text[start]
    span = Span(start, start + 1)
    rest = text[start + 1 : end]
    next_word = rest.lstrip()
    is_separator = first in ",;"
    if first in QUOTES or (is_separator and next_word.startswith(tuple(QUOTES))):
        raise malformed(Span(start, end), "a quoted schedule can only come first", _ONE_A_LINE)
    if is_separator:
        replacement = " " if rest and not rest[0].isspace() else ""
        message = f"options are separated by spaces, not by {quoted(first)}"
        raise malformed(
            span, message, "remove it, or quote a value that ends with it", Edit(span, replacement)
        )
    if first in "=＝":
        raise malformed(span, "this '=' has no option name before it", "write NAME=VALUE")


def _normalize_name(name: str) -> str:
    if name.lower().startswith(INPUT_PREFIX):
        return INPUT_PREFIX + name[len(INPUT_PREFIX) :]
    return name.lower()


def _parse_quoted_value(text: str, start: int, end: int) -> Word:
    """Return the value whose opening quote is at `start`."""
    opening = text[start]
    closing_index = text.find(opening, start + 1, end)
    if opening in _STRAIGHT_QUOTES and closing_index >= 0:
        rest = text[closing_index + 1 : end]
        if rest and not rest[0].isspace() and rest[0] not in ",;":
            message = f"the value goes on after its closing {opening}"
            help = "put it in the kind of quotes that it doesn't hold, and a space before the next option"
            raise malformed(Span(start, closing_index + 2), message, help)
        return Word(text[start + 1 : closing_index], Span(start + 1, closing_index))

    other_quote = re.compile(_VALUE_END).search(text, start + 1, end)
    if other_quote:
        raise _wrong_quotes_error("value", text, Span(start, other_quote.end()))
    raise malformed(Span(start, end), "the value has no closing quote", "end it with its opening quote")


def _skip(pattern: re.Pattern[str], text: str, start: int, end: int) -> int:
    """Return the index after what the pattern matches at `start`."""
    match = pattern.match(text, start, end)
    if match is None:
        return start
    return match.end()


def _unquoted_schedule_error(text: str, start: int, end: int) -> Unreadable:
    schedule_end = _find_schedule_end(text, start, end)
    schedule = text[start:schedule_end]
    if schedule_end < end and text[schedule_end] in QUOTES:
        return _missing_quotes_error(
            "the schedule has no opening quote", schedule, Span(start, schedule_end + 1)
        )
    return _missing_quotes_error("the schedule has no quotes", schedule, Span(start, schedule_end))


def _missing_quotes_error(message: str, schedule: str, span: Span) -> Unreadable:
    if _has_schedule_shape(schedule):
        return malformed(span, message, f"write {quoted(schedule)}", Edit(span, f"'{schedule}'"))
    return malformed(span, message, "put the schedule alone in quotes, as in # cronium: '0 8 * * *'")


def _late_quote_error(schedule: str, span: Span, quote_index: int) -> Unreadable:
    """Return the error for a closing quote that stands after the options or the remark."""
    quoted_span = Span(span.start, quote_index + 1)
    message = "the schedule's quotes take in what follows it"
    help = f"close them after the schedule: {quoted(schedule)}"
    if not _has_schedule_shape(schedule):
        return malformed(quoted_span, message, help)
    add_quotes = Edit(span, f"'{schedule}'")
    remove_late_quote = Edit(Span(quote_index, quote_index + 1), "")
    return malformed(quoted_span, message, help, add_quotes, remove_late_quote)


def _wrong_quotes_error(noun: str, text: str, span: Span) -> Unreadable:
    """Return the error for a schedule or a value whose quotes, at the ends of `span`, are no plain pair."""
    opening = text[span.start]
    closing = text[span.end - 1]
    if opening in _STRAIGHT_QUOTES and closing in _STRAIGHT_QUOTES:
        message = f"the {noun} is in mismatched quotes"
    else:
        message = f"the {noun} is in curly or slanted quotes"
    help = "put it in a pair of straight quotes: ' or \""

    content = text[span.start + 1 : span.end - 1]
    for quote in _STRAIGHT_QUOTES:
        if quote not in content:
            return malformed(span, message, help, Edit(span, quote + content + quote))
    return malformed(span, message, help)


def _has_schedule_shape(schedule: str) -> bool:
    """Return whether the text is shaped like a schedule, so that there is no doubt where the quotes go."""
    try:
        parse_schedule(_ZONE_PREFIX.sub("", schedule, count=1))
    except InvalidSchedule as error:
        return error.kind not in ("field-count", "syntax", "too-long")
    return True
