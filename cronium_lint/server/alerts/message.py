"""Lays an alert out as one message that fits."""

import re
from collections.abc import Iterator
from urllib.parse import quote

from cronium_lint.base.redaction import redact
from cronium_lint.base.text import count, printable, shorten
from cronium_lint.server.alerts.markup import Markup
from cronium_lint.server.model.alert import Alert

_LONGEST_TITLE = 240
_LONGEST_LINK = 500
_LINE_WIDTHS = (4000, 1000, 500, 250, 150, 100)


def compose(alert: Alert, markup: Markup) -> tuple[str, str]:
    """The title and the body. Text is cut before it is escaped, so that a cut never undoes an escape."""
    title = shorten(printable(" ".join(redact(alert.title).split())), min(_LONGEST_TITLE, markup.limit // 4))
    head = [] if markup.escape_title else [_bold(title, markup)]
    title = markup.escape_title(title) if markup.escape_title else ""
    foot = [markup.link(link)] if (link := _safe_link(alert.link or "")) else []

    rows = list(_rows(alert))

    def room(*lines: str) -> int:
        return markup.limit - _size(markup.newline.join([*head, *lines, *foot]))

    for width in _LINE_WIDTHS:
        if len(lines := _as_many_as_fit(rows, width, room(), markup)) == len(rows):
            break
    else:
        lines = _as_many_as_fit(rows, _LINE_WIDTHS[-1], room(_left_out(len(rows))), markup)
        lines.append(_left_out(len(rows) - len(lines)))
    return title, markup.newline.join([*head, *lines, *foot]) or markup.escape(title)  # Apprise needs a body


def _rows(alert: Alert) -> Iterator[tuple[str, str]]:
    """A label and a text for each line. A text of several lines begins below its label."""
    for label, text in alert.facts:
        label = printable(redact(label).strip())
        lines = [printable(line.strip()) for line in redact(text).splitlines() if line.strip()]
        if label:
            yield label, lines.pop() if len(lines) == 1 else ""
        yield from (("", line) for line in lines)


def _as_many_as_fit(rows: list[tuple[str, str]], width: int, room: int, markup: Markup) -> list[str]:
    lines = []
    for label, text in rows:
        lead = f"{_bold(shorten(label, width), markup)}: " if label else ""
        line = (lead + markup.escape(shorten(text, width))).rstrip(" ")
        if (room := room - _size(line + markup.newline)) < 0:
            break
        lines.append(line)
    return lines


def _left_out(number: int) -> str:
    return f"… and {count(number, 'more line')}"


def _size(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


def _bold(text: str, markup: Markup) -> str:
    return f"{markup.bold}{markup.escape(text)}{markup.bold}"


def _safe_link(url: str) -> str | None:
    """With nothing left in it that could end a link or begin a mention."""
    url = quote(redact(url), safe="%/:?=&#+,;", errors="replace")
    return url if re.match(r"https?://\w", url) and len(url) <= _LONGEST_LINK else None
