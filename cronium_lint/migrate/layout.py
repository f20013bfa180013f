"""The lines of a workflow's `on` block, for edits that leave every other byte alone."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from cronium_lint.workflow.problem import Problem, Unreadable
from cronium_lint.workflow.source import Source, Span
from cronium_lint.workflow.tree import Node, Tree

_COMMENT_START = re.compile(r"(?<![ \t])[ \t]*+(?<!\S)#")
_DEFAULT_INDENT_STEP = "  "


@dataclass(frozen=True)
class Layout:
    """An `on` block in which each trigger starts a line of its own."""

    source: Source
    tree: Tree
    triggers: Node  # the value of `on`
    indent: str  # of the triggers' keys
    indent_step: str  # one level of indentation

    def lines(self, span: Span) -> Iterator[Span]:
        """Yield each whole line that `span` touches."""
        start = span.start
        while start < span.end:
            line = self.source.line_at(start)
            yield line
            start = line.end

    def comment(self, line: Span) -> str:
        """Return a line's comment with the blanks before it, or an empty string if it has none."""
        for match in _COMMENT_START.finditer(self.source.text, line.start, line.end):
            hash_index = match.end() - 1
            if not self.tree.in_scalar(hash_index):
                return self.source.text[match.start() : line.end].rstrip("\r\n")
        return ""

    def block(self, key: Node) -> Span:
        """Return a trigger's lines, including the comments that follow it and are indented under it."""
        start = self.source.line_at(key.start).start
        lines = self.lines(Span(key.start, self._start_of_next_trigger(key)))
        end = max(line.end for line in lines if self._has_content(line))
        for line in self.lines(Span(end, len(self.source.text))):
            if not self._is_indented_comment(line):
                break
            end = line.end
        return Span(start, end)

    def comments_above(self, key: Node) -> Span:
        """Return the comment lines that stand directly above a trigger, at its indentation."""
        end = self.source.line_at(key.start).start
        start = end
        while start > 0:
            previous_line = self.source.line_at(start - 1)
            if not self.source[previous_line].startswith(self.indent + "#"):
                break
            start = previous_line.start
        return Span(start, end)

    def _start_of_next_trigger(self, key: Node) -> int:
        """Return where the next trigger's line starts, or where `on` ends if there is none."""
        for trigger_key in _keys(self.triggers):
            if trigger_key.start > key.start:
                return self.source.line_at(trigger_key.start).start
        return self.triggers.end

    def _has_content(self, line: Span) -> bool:
        """Tell whether a line holds more than blanks and a comment."""
        return self.source[line].strip() != self.comment(line).strip()

    def _is_indented_comment(self, line: Span) -> bool:
        """Tell whether a line is a comment that is indented further than the triggers."""
        text = self.source[line]
        return text.startswith(self.indent + " ") and text.lstrip().startswith("#")


def layout_of(source: Source, tree: Tree) -> Layout:
    """Return the layout of `on`. Raises Unreadable unless each trigger starts a line of its own."""
    top_level = tree.root.pairs or {}
    on_key, triggers = top_level["on"]
    if triggers.aliased:
        message = "'on' is shared through an anchor, so editing it would change another place too"
        help = "write it out in each place, and migrate again"
        raise Unreadable(Problem("layout", on_key.span, message, help))

    indent = _common_indent(source, triggers)
    if indent is None:
        message = "'on' is not a plain block of keys, and an annotation needs a line above one of them"
        help = "write each trigger as 'name:' on its own line under 'on:', and migrate again"
        raise Unreadable(Problem("layout", on_key.span, message, help))

    _, on_column = source.position(on_key.start)
    indent_step = indent[on_column - 1 :] or _DEFAULT_INDENT_STEP
    return Layout(source, tree, triggers, indent, indent_step)


def _common_indent(source: Source, mapping: Node) -> str | None:
    """Return the blanks before each of a mapping's keys, or None if it isn't a plain block of keys."""
    if mapping.style == "flow":
        return None
    prefixes = set()
    for key in _keys(mapping):
        line = source.line_at(key.start)
        prefixes.add(source.text[line.start : key.start])
    if len(prefixes) != 1:
        return None
    prefix = prefixes.pop()
    if prefix.strip():
        return None
    return prefix


def _keys(mapping: Node) -> list[Node]:
    pairs = mapping.pairs or {}
    return [key for key, _ in pairs.values()]
