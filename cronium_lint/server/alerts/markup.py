"""Each kind of channel's markup, and how to keep other people's text from being read as any."""

import html
import re
from collections.abc import Callable
from dataclasses import dataclass, replace

ZERO_WIDTH_SPACE = "\u200b"  # a reader doesn't see it, and a parser stops at it

_URL_SCHEME = re.compile(r":(?=//)|\bmailto(?=:)", re.IGNORECASE)
# Some clients turn a bare host name into a link.
_HOST = re.compile(
    r"""
    (?: (?<![\w/.-]) | (?<=//) )    # not after a single slash, where it is part of a job's name
    (?: [\w-]+ \. )+
    (?! (?:ya?ml|json|db) \b )      # not a file's name
    [a-z]{2,} \b (?!\.\w)
    """,
    re.IGNORECASE | re.VERBOSE,
)
_MENTION_OR_EMOJI = re.compile(
    r"""
    @                               # a user
    | \# (?=[a-zA-Z])               # a channel
    | : (?=[\w+-]+:) (?!\d\d:)      # an emoji's code, but not the minutes in 02:00:00
    """,
    re.VERBOSE,
)
_SYNTAX = re.compile(
    r"""
    <                               # a tag
    | \] (?=[(\[:])                 # the end of a link's label
    | & (?=\#?\w+;)                 # an entity
    | \\                            # a backslash escape
    | \{ (?=\{)                     # a function in a Teams card, such as {{DATE()}}
    | ^ (?=[-+=\#>|])               # a list, a heading, a quotation or a table
    | ^ (?=\d+[.)](?:[ ]|$))        # a numbered list
    """,
    re.VERBOSE,
)
# An underscore inside a word is emphasis nowhere, so nightly_build.yml stays as it is.
_EMPHASIS = re.compile(r"[*~`]|(?<![a-zA-Z0-9])_|_(?![a-zA-Z0-9])")
_DISCORD_SPECIAL = re.compile(_EMPHASIS.pattern + r"|[\\|\[\]]")
_LOOKALIKES = {"*": "∗", "~": "∼", "`": "ˋ", "_": "ˍ"}


@dataclass(frozen=True)
class Markup:
    """How a message is written for one kind of channel."""

    escape: Callable[[str], str]  # takes one printable line
    limit: int  # of a message, in UTF-16 units
    bold: str = ""  # what goes on both sides of bold text
    link: Callable[[str], str] = str  # takes a URL
    newline: str = "\n"
    escape_title: Callable[[str], str] | None = None  # without it, the title is the body's first line

    def limited_to(self, limit: int) -> "Markup":
        """Return this markup for messages that are no longer than `limit` either."""
        return replace(self, limit=min(self.limit, limit))


# Each of these three does all that the one before it does.
def _break_links(text: str) -> str:
    text = _HOST.sub(_break_host, text)
    return _break_after(_URL_SCHEME, text)


def _break_links_and_mentions(text: str) -> str:
    return _break_after(_MENTION_OR_EMOJI, _break_links(text))


def _break_all_but_emphasis(text: str) -> str:
    return _break_after(_SYNTAX, _break_links_and_mentions(text))


def _break_after(pattern: re.Pattern[str], text: str) -> str:
    """Return `text` with a zero-width space after each match."""
    return pattern.sub(r"\g<0>" + ZERO_WIDTH_SPACE, text)


def _break_host(host: re.Match[str]) -> str:
    return host[0].replace(".", ZERO_WIDTH_SPACE + ".")


def _escape_for_slack(text: str) -> str:
    """Escape text, and make it code if it has emphasis or is a quotation. Slack has no escape for those."""
    text = html.escape(_break_links_and_mentions(text), quote=False)
    if _EMPHASIS.search(text) or text.startswith("&gt;"):
        code = text.replace("`", _LOOKALIKES["`"])
        return f"`{code}`"
    return text


def _escape_for_discord(text: str) -> str:
    """Escape text with backslashes, after breaking up what a backslash would not stop, such as a mention."""
    text = _break_all_but_emphasis(text)
    return _DISCORD_SPECIAL.sub(r"\\\g<0>", text)


def _escape_for_teams(text: str) -> str:
    """Escape text, with lookalikes for the signs of emphasis.

    The mobile clients of Teams show a backslash instead of obeying it, and its cards have no code spans.
    """
    text = _break_all_but_emphasis(text)
    return _EMPHASIS.sub(lambda sign: _LOOKALIKES[sign[0]], text)


SLACK = Markup(
    escape=_escape_for_slack,
    limit=7000,
    bold="*",
    link=lambda url: f"<{html.escape(url)}>",
    escape_title=_break_links_and_mentions,  # a title takes no emphasis, and Apprise escapes the rest
)
DISCORD = Markup(
    escape=_escape_for_discord,
    limit=1900,  # of 2,000, since the URL's ping= option is added to the message
    bold="**",
    link=lambda url: f"<{url}>",
)
TEAMS = Markup(
    escape=_escape_for_teams,
    limit=4000,  # of 28 KB, since JSON may take 6 bytes for each unit
    bold="**",
    link=lambda url: f"[Details]({url})",
    newline="\n\n",
)
EMAIL = Markup(escape=_break_links, limit=30_000, escape_title=_break_links)
JSON = Markup(escape=str, limit=30_000, escape_title=str)  # for a program, which should get names as they are
OTHER = Markup(escape=_break_all_but_emphasis, limit=4000, escape_title=_break_all_but_emphasis)
