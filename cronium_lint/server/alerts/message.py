"""The layout of an alert as one message that fits its channel."""

import re
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import quote

from cronium_lint.base.redaction import redact
from cronium_lint.base.text import count, one_line, printable, shorten
from cronium_lint.server.alerts.markup import Markup
from cronium_lint.server.model.alert import Alert

_LONGEST_TITLE = 240
_LONGEST_LINK = 500
_LINE_WIDTHS = (4000, 1000, 500, 250, 150, 100)  # tried in turn, until all the lines fit


class _Row(NamedTuple):
    """One line of a message, before it is shortened and escaped. Either part may be empty."""

    label: str
    text: str


def compose(alert: Alert, markup: Markup, page: str | None) -> tuple[str, str]:
    """Return a message's title and body. `page` is the alert's address on the status page.

    Text is cut before it is escaped, so that a cut never undoes an escape.
    """
    title = _one_line_title(alert, markup)
    header = []
    if markup.escape_title:
        title = markup.escape_title(title)
    else:
        header.append(_bold(title, markup))
        title = ""

    footer = []
    link = safe_link(alert.link)
    if link:
        footer.append(markup.link(link))
    page_link = safe_link(page)
    if page_link:
        footer.append(f"Status page: {markup.link(page_link)}")

    lines = _fit(_rows(alert), markup, beside=header + footer)
    body = markup.newline.join(header + lines + footer)
    if not body:
        body = markup.escape(title)  # Apprise needs a body
    return title, body


def _one_line_title(alert: Alert, markup: Markup) -> str:
    longest = min(_LONGEST_TITLE, markup.limit // 4)
    return shorten(one_line(redact(alert.title)), longest)


def safe_link(link: str | None) -> str | None:
    """Return a web address with nothing left in it that could end a link or begin a mention."""
    if not link:
        return None
    url = quote(redact(link), safe="%/:?=&#+,;", errors="replace")
    if not re.match(r"https?://\w", url) or len(url) > _LONGEST_LINK:
        return None
    return url


def _rows(alert: Alert) -> list[_Row]:
    """Return the alert's facts, line by line. A text of several lines begins below its label."""
    rows = []
    for label, text in alert.facts:
        label = printable(redact(label).strip())
        lines = [printable(line.strip()) for line in redact(text).splitlines() if line.strip()]
        if len(lines) == 1:
            rows.append(_Row(label, lines[0]))
            continue
        if label:
            rows.append(_Row(label, ""))
        for line in lines:
            rows.append(_Row("", line))
    return rows


def _fit(rows: Sequence[_Row], markup: Markup, beside: list[str]) -> list[str]:
    """Return the rows as lines that fit into one message with those `beside` them.

    Long rows are shortened first. If that isn't enough, the last ones make way for a note that counts them.
    """
    room = _room_beside(beside, markup)
    for width in _LINE_WIDTHS:
        lines = _as_many_as_fit(rows, markup, width=width, room=room)
        if len(lines) == len(rows):
            return lines

    longest_note = _left_out_note(len(rows))
    room = _room_beside([*beside, longest_note], markup)
    lines = _as_many_as_fit(rows, markup, width=_LINE_WIDTHS[-1], room=room)
    lines.append(_left_out_note(len(rows) - len(lines)))
    return lines


def _room_beside(lines: list[str], markup: Markup) -> int:
    return markup.limit - _utf16_length(markup.newline.join(lines))


def _as_many_as_fit(rows: Sequence[_Row], markup: Markup, *, width: int, room: int) -> list[str]:
    lines = []
    for row in rows:
        line = _format_row(row, markup, width)
        room -= _utf16_length(line + markup.newline)
        if room < 0:
            break
        lines.append(line)
    return lines


def _format_row(row: _Row, markup: Markup, width: int) -> str:
    line = markup.escape(shorten(row.text, width))
    if row.label:
        label = _bold(shorten(row.label, width), markup)
        line = f"{label}: {line}"
    return line.rstrip(" ")


def _left_out_note(number: int) -> str:
    return f"… and {count(number, 'more line')}"


def _utf16_length(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


def _bold(text: str, markup: Markup) -> str:
    return f"{markup.bold}{markup.escape(text)}{markup.bold}"
