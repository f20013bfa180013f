"""Reads the values in GitHub's JSON, and refuses any that the ledger couldn't store or a request carry."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

from cronium_lint.base.instants import EPOCH, NEVER
from cronium_lint.base.redaction import redact
from cronium_lint.base.text import printable, shorten
from cronium_lint.github.errors import NoAnswer
from cronium_lint.github.transport import Reply

_NAME = re.compile(r"[^\x00-\x1f\x7f\ud800-\udfff]{1,1000}")
_OBJECT_ID = re.compile(r"[0-9a-f]{40,64}")  # SHA-1 or SHA-256
_LONGEST_MESSAGE = 300
_LARGEST_ID = 2**63 - 1  # the most that the ledger can store
_MOST_CHARACTERS_READ = 2000  # of a message


def json_of(reply: Reply) -> Any:
    try:
        return json.loads(reply.body)
    except RecursionError:
        raise NoAnswer("the reply's JSON is nested too deeply") from None
    except ValueError:
        raise NoAnswer("the reply is not JSON", "check that api-url is the address of the REST API") from None


@contextmanager
def well_formed() -> Iterator[None]:
    """Turn the errors of reading JSON of the wrong shape into NoAnswer, since such a reply tells nothing."""
    try:
        yield
    except (LookupError, TypeError, AttributeError, ValueError, OverflowError, RecursionError) as error:
        cause = message_of(f"{type(error).__name__}: {error}")
        raise NoAnswer(f"GitHub's reply has an unexpected shape ({cause})") from error


def instant_of(text: object) -> datetime | None:
    """Return a timestamp from a reply in UTC, or None if it is unreadable or not set."""
    if not isinstance(text, str):
        return None
    try:
        instant = datetime.fromisoformat(text)
    except ValueError:
        return None
    if instant.year <= EPOCH.year:  # Gitea writes 1970, or the year 1, for a time that isn't set
        return None
    if instant.year >= NEVER.year:  # adding to it could overflow
        return None
    return instant.astimezone(UTC)


def id_of(value: object) -> int:
    """Return an id from a reply, or raise ValueError.

    It is checked here because a value that the ledger can't store would stop the dispatcher.
    """
    if type(value) is not int or not 0 < value <= _LARGEST_ID:
        raise ValueError("not an id")
    return value


def name_of(value: object) -> str:
    """Return a name from a reply, such as a branch or a login, or raise ValueError.

    Unlike a text, a name is compared or sent back, so it can't be made safe by changing it.
    """
    if not isinstance(value, str) or not _NAME.fullmatch(value):
        raise ValueError("not a name")
    return value


def object_id_of(value: object) -> str:
    """Return git's id of a commit, a folder or a file from a reply, or raise ValueError."""
    if not isinstance(value, str) or not _OBJECT_ID.fullmatch(value):
        raise ValueError("not a git object's id")
    return value


def flag_of(value: object) -> bool:
    """Return a boolean from a reply, or raise ValueError. One that is left out is false."""
    if value is None:
        return False
    if not isinstance(value, bool):
        raise ValueError("not a boolean")
    return value


def list_of(value: object) -> list[Any]:
    """Return a list from a reply, or raise ValueError. An empty object or string would pass for one."""
    if not isinstance(value, list):
        raise ValueError("not a list")
    return value


def is_token(text: str) -> bool:
    """Return whether a text could be a token, and so is safe to send in a header."""
    return bool(text) and text.isascii() and text.isprintable() and " " not in text


def text_of(value: object) -> str | None:
    """Return a string from a reply in a form that is safe to print and store, or None for any other type."""
    if isinstance(value, str):
        return printable(value)
    return None


def message_of(text: str) -> str:
    """Return a text from a reply as one short line that is safe to print."""
    words = text[:_MOST_CHARACTERS_READ].split()
    line = redact(" ".join(words))
    return printable(shorten(line, _LONGEST_MESSAGE)) or "no message"
