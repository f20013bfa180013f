"""A workflow file's text, positions in it, and edits that keep the way it was saved."""

import codecs
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

LARGEST_WORKFLOW = 2 * 1024 * 1024

_LINE_END = re.compile(r"\r\n|\r|\n")  # not str.splitlines, which also splits at NEL and U+2028

# The "replace" handler won't do, because a valid file can hold U+FFFD. None can hold a lone surrogate.
_BAD_BYTE = "\udcff"
_MARK_BAD_BYTES = "cronium.mark_bad_bytes"


class Span(NamedTuple):
    """A range of character indexes in a source's text. The end is exclusive."""

    start: int
    end: int


class Edit(NamedTuple):
    """A replacement for one span of a source's text."""

    span: Span
    replacement: str


def insertion(index: int, text: str) -> Edit:
    return Edit(Span(index, index), text)


@dataclass(frozen=True)
class Source:
    """The text of a workflow file, with what is needed to write it back byte for byte."""

    text: str
    encoding: str = "utf-8"  # of the bytes after the BOM
    bom: bytes = b""
    first_bad_index: int | None = None  # where the file stops being valid UTF-8 or UTF-16

    def __getitem__(self, span: Span) -> str:
        return self.text[span.start : span.end]

    @cached_property
    def newline(self) -> str:
        """The line end that the file uses first."""
        match = _LINE_END.search(self.text)
        if match is None:
            return "\n"
        return match[0]

    def position(self, index: int) -> tuple[int, int]:
        """Return the one-based line and column of a character."""
        line_start = self.line_at(index).start
        line_feeds = self.text.count("\n", 0, line_start)
        carriage_returns = self.text.count("\r", 0, line_start)
        counted_twice = self.text.count("\r\n", 0, line_start)
        line = line_feeds + carriage_returns - counted_twice + 1
        column = index - line_start + 1
        return line, column

    def line_at(self, index: int) -> Span:
        """Return the line that holds a character, with its line end."""
        if index > 0 and self.text[index - 1 : index + 1] == "\r\n":
            index -= 1

        start = self.text.rfind("\n", 0, index) + 1
        carriage_return = self.text.rfind("\r", start, index)
        if carriage_return >= 0:
            start = carriage_return + 1

        line_end = _LINE_END.search(self.text, index)
        if line_end is None:
            return Span(start, len(self.text))
        return Span(start, line_end.end())

    def edited(self, edits: Iterable[Edit]) -> bytes:
        """Return the file with `edits` applied and every other byte as it was. Edits must not overlap."""
        return self.bom + self.edited_text(edits).encode(self.encoding)

    def edited_text(self, edits: Iterable[Edit]) -> str:
        pieces = []
        position = 0
        for edit in sorted(edits, key=lambda edit: edit.span):
            pieces.append(self.text[position : edit.span.start])
            pieces.append(edit.replacement)
            position = edit.span.end
        pieces.append(self.text[position:])
        return "".join(pieces)


def span_before(edits: Iterable[Edit], span: Span) -> Span:
    """Return where a span of an edited text was before the edits. New text gives its edit's start."""
    ordered = sorted(edits, key=lambda edit: edit.span)

    def index_before(index: int) -> int:
        for (start, end), replacement in ordered:
            if index <= start:
                break
            if index < start + len(replacement):
                return start
            index -= len(replacement) - (end - start)
        return index

    return Span(index_before(span.start), index_before(span.end))


def decode(content: bytes) -> Source:
    """Return the text of a file that was saved as UTF-8 or UTF-16, with or without a BOM.

    Any other file gets a `first_bad_index` and no exception, because it is an error only if the
    readable part of it has an annotation.
    """
    encoding = json.detect_encoding(content)  # YAML shows its encoding in the same way as JSON
    text = content.decode(encoding, _MARK_BAD_BYTES)

    first_bad_index = None
    if encoding.startswith("utf-32"):
        first_bad_index = 0
    elif _BAD_BYTE in text:
        first_bad_index = text.index(_BAD_BYTE)

    bom_length = len("".encode(encoding))  # a codec that strips a BOM also writes one
    bom = content[:bom_length]
    return Source(
        text.replace(_BAD_BYTE, "\ufffd"), _encoding_for_writing(encoding, bom), bom, first_bad_index
    )


def _encoding_for_writing(encoding: str, bom: bytes) -> str:
    """Return the codec that keeps the file's byte order and adds no BOM of its own."""
    if encoding != "utf-16":
        return encoding.removesuffix("-sig")
    if bom == codecs.BOM_UTF16_BE:
        return "utf-16-be"
    return "utf-16-le"


def _mark_bad_bytes(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return _BAD_BYTE, error.end


codecs.register_error(_MARK_BAD_BYTES, _mark_bad_bytes)
