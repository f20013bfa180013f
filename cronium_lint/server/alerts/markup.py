"""Each chat service's markup, and how to keep other people's text from being read as any."""

import html
import re
from collections.abc import Callable
from dataclasses import dataclass

_BREAK = "\u200b"  # a zero-width space: a reader doesn't see it, and a parser stops at it
_SCHEME = re.compile(r":(?=//)|\bmailto(?=:)", re.IGNORECASE)
# Some clients link a bare host. One after a single slash is part of a job's name.
_HOST = re.compile(
    r"(?:(?<![\w/.-])|(?<=//))(?:[\w-]+\.)+(?!(?:ya?ml|json|db)\b)[a-z]{2,}\b(?!\.\w)", re.IGNORECASE
)
# A user, a channel, or an emoji's code, but not the minutes in 02:00:00.
_MENTION_OR_EMOJI = re.compile(r"@|#(?=[a-zA-Z])|:(?=[\w+-]+:)(?!\d\d:)")
# A tag, a link's label, an entity, a backslash escape, a card's {{DATE()}}, a list or a heading.
_SYNTAX = re.compile(r"<|\](?=[(\[:])|&(?=#?\w+;)|\\|\{(?=\{)|^(?=[-+=#>|]|\d+[.)](?: |$))")
# An underscore inside a word is emphasis nowhere, so nightly_build.yml stays as it is.
_EMPHASIS = r"[*~`]|(?<![a-zA-Z0-9])_|_(?![a-zA-Z0-9])"
_LOOKALIKES = {"*": "∗", "~": "∼", "`": "ˋ", "_": "ˍ"}


@dataclass(frozen=True)
class Markup:
    escape: Callable[[str], str]  # takes one printable line
    limit: int  # of a message, in UTF-16 units
    bold: str = ""
    link: Callable[[str], str] = str
    newline: str = "\n"
    escape_title: Callable[[str], str] | None = None  # without it, the title is the body's first line


def _unlinked(text: str) -> str:
    text = _HOST.sub(lambda host: host[0].replace(".", f"{_BREAK}."), text)
    return _SCHEME.sub(rf"\g<0>{_BREAK}", text)


def _quiet(text: str) -> str:
    return _MENTION_OR_EMOJI.sub(rf"\g<0>{_BREAK}", _unlinked(text))


def _inert(text: str) -> str:
    return _SYNTAX.sub(rf"\g<0>{_BREAK}", _quiet(text))


def _for_slack(text: str) -> str:
    """Slack has no escape for emphasis, but leaves code alone."""
    text = html.escape(_quiet(text), quote=False)
    return f"`{text.replace('`', _LOOKALIKES['`'])}`" if re.search(f"{_EMPHASIS}|^&gt;", text) else text


def _for_discord(text: str) -> str:
    """A backslash would not stop a mention."""
    return re.sub(rf"{_EMPHASIS}|[\\|\[\]]", r"\\\g<0>", _inert(text))


def _for_teams(text: str) -> str:
    """Its mobile clients show a backslash instead of obeying it, and cards have no code spans."""
    return re.sub(_EMPHASIS, lambda sign: _LOOKALIKES[sign[0]], _inert(text))


# Slack's titles take no emphasis, and Apprise escapes the rest.
SLACK = Markup(_for_slack, 7000, "*", lambda url: f"<{html.escape(url)}>", escape_title=_quiet)
DISCORD = Markup(_for_discord, 1900, "**", "<{}>".format)  # of 2,000: the URL's ping= is added to it
TEAMS = Markup(_for_teams, 4000, "**", "[Details]({})".format, "\n\n")  # of 28 KB: JSON may take 6 bytes each
EMAIL = Markup(_unlinked, 30_000, escape_title=_unlinked)
DATA = Markup(str, 30_000, escape_title=str)  # for a program, which should get names as they are
OTHER = Markup(_inert, 4000, escape_title=_inert)
