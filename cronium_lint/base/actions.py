"""How a step in GitHub Actions reports: workflow commands in its log, its outputs and its summary."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from cronium_lint.base.text import printable, shorten

_LONGEST_MESSAGE = 4000
_MOST_SUMMARY_BYTES = 1_000_000  # GitHub shows nothing of a summary over 1 MiB
_BLOCK_SEPARATOR = "\n\n"
_COLOUR_CODES = r"(?:\x1b\[[\d;]*m)*"
# The runner obeys '::' after leading blanks, and the older '##[' anywhere in a line.
_COMMAND_START = re.compile(rf"(?m)^{_COLOUR_CODES}[^\S\n]*:(?=:)|##(?=\[)")


def annotation(severity: str, lines: Iterable[str], properties: Mapping[str, object]) -> str:
    """Return the workflow command that shows an error, a warning or a notice."""
    property_list = ",".join(f"{name}={_escape_property(str(value))}" for name, value in properties.items())
    message = "\n".join(printable(line) for line in lines)
    message = shorten(break_commands(message), _LONGEST_MESSAGE)
    return f"::{severity} {property_list}::{_escape_data(message)}"


def break_commands(log: str) -> str:
    """Put a blank into anything that the runner would obey, since a log quotes other people's text."""
    return _COMMAND_START.sub(r"\g<0> ", log)


def set_outputs(outputs: Mapping[str, int | bool], environ: Mapping[str, str]) -> None:
    """Set the step's outputs, if the environment names a file for them."""
    lines = [f"{name}={str(value).lower()}\n" for name, value in outputs.items()]
    _append(environ.get("GITHUB_OUTPUT"), "".join(lines))


def add_summary(blocks: Iterable[str], environ: Mapping[str, str]) -> None:
    """Add as many blocks of Markdown to the step's summary as fit, if the environment names a file for it."""
    path = environ.get("GITHUB_STEP_SUMMARY")
    if not path:
        return
    kept = []
    size = 0
    for block in blocks:
        size += len(block.encode()) + len(_BLOCK_SEPARATOR)
        if size > _MOST_SUMMARY_BYTES:
            kept.append("The rest doesn't fit here. The log has all of it.")
            break
        kept.append(block)
    _append(path, _BLOCK_SEPARATOR.join(kept) + "\n")


def _append(path: str | None, content: str) -> None:
    if path:
        with Path(path).open("ab") as file:
            file.write(content.encode())


def _escape_data(value: str) -> str:
    return value.replace("%", "%25").replace("\n", "%0A")


def _escape_property(value: str) -> str:
    escaped = _escape_data(break_commands(printable(value)))
    return escaped.replace(":", "%3A").replace(",", "%2C")
