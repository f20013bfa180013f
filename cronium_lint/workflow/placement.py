"""The placement of markers: which are real comments, and which stand where an annotation belongs."""

import re
from collections.abc import Iterable

from cronium_lint.workflow.markers import Marker
from cronium_lint.workflow.problem import Problem
from cronium_lint.workflow.source import Edit, Source, Span
from cronium_lint.workflow.tree import Node, Tree
from cronium_lint.workflow.triggers import lists_dispatch

_COMMENT_START = re.compile(r"(?<!\S)#")
# A whole line that is neither blank nor a comment.
_CONTENT_LINE = re.compile(r"(?<![^\r\n])[^\S\r\n]*+[^\s#][^\r\n]*+(?:\r\n|\r|\n)")


def comments_among(markers: Iterable[Marker], source: Source, tree: Tree) -> list[Marker]:
    """Return the markers that start a comment.

    The others are inside a scalar, or are switched off or quoted inside another comment.
    """
    comments = []
    checked_until = 0  # the end of the last line that is known to have a comment
    for marker in markers:
        start = marker.span.start
        if start < checked_until or tree.in_scalar(start):
            continue
        checked_until = marker.span.end
        if not _is_inside_comment(start, source, tree):
            comments.append(marker)
    return comments


def place_above(key: Node, source: Source) -> Span:
    """Return the span of the comments and blank lines directly above `key`."""
    start = 0
    end = source.line_at(key.start).start
    for content_line in _CONTENT_LINE.finditer(source.text, 0, end):
        start = content_line.end()
    return Span(start, end)


def misplaced_problem(marker: Marker, key: Node, source: Source) -> Problem:
    """Return the problem with an annotation that is not above `key`, with a fix that moves it there."""
    line = source.line_at(marker.span.start)
    text_before = source.text[line.start : marker.span.start].rstrip()
    if text_before:
        message = "an annotation at the end of a line has no effect"
        removal = Span(line.start + len(text_before), marker.span.end)
    else:
        message = "this annotation is not directly above 'workflow_dispatch', so it has no effect"
        removal = line
    key_line_number, _ = source.position(key.start)
    help = f"move it to a line of its own, just above line {key_line_number}"

    key_line = source.line_at(key.start)
    indent = source.text[key_line.start : key.start]
    if indent.strip():  # the key doesn't start its line, so there is no sure place for the annotation
        return Problem("misplaced-annotation", marker.span, message, help)
    insertion = Edit(Span(key_line.start, key_line.start), indent + source[marker.span] + source.newline)
    return Problem("misplaced-annotation", marker.span, message, help, fix=(Edit(removal, ""), insertion))


def no_dispatch_key_problem(marker: Marker, root: Node) -> Problem:
    """Return the problem with an annotation in a workflow that has no `workflow_dispatch:` key."""
    if lists_dispatch(root):
        return Problem(
            "misplaced-annotation",
            marker.span,
            "an annotation goes above the key 'workflow_dispatch:', but 'on' is not a mapping here",
            "write each trigger as a key on its own line under 'on:', and put the annotation above that one",
        )
    return Problem(
        "missing-dispatch-trigger",
        marker.span,
        "cronium starts workflows through 'workflow_dispatch', and this one doesn't have that trigger",
        "add 'workflow_dispatch:' under 'on:', directly below the annotation",
    )


def _is_inside_comment(index: int, source: Source, tree: Tree) -> bool:
    line_start = source.line_at(index).start
    earlier_hashes = _COMMENT_START.finditer(source.text, line_start, index)
    return any(not tree.in_scalar(sign.start()) for sign in earlier_hashes)
