"""The lines of a workflow's `on` block, for edits that leave every other byte alone."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass

from cronium_lint.workflow.problem import Problem, Unreadable
from cronium_lint.workflow.source import Source, Span
from cronium_lint.workflow.tree import Node, Tree

_COMMENT_START = re.compile(r"(?<![ \t])[ \t]*+(?<!\S)#")


@dataclass(frozen=True)
class Layout:
    source: Source
    tree: Tree
    triggers: Node
    indent: str  # of the triggers' keys
    step: str  # one level of indentation

    def lines(self, span: Span) -> Iterator[Span]:
        start = span.start
        while start < span.end:
            line = self.source.line_at(start)
            yield line
            start = line.end

    def comment(self, line: Span) -> str:
        """A line's comment with the blanks before it, or nothing."""
        scalars = self.tree.scalars
        for sign in _COMMENT_START.finditer(self.source.text, *line):
            position = bisect_right(scalars, sign.end() - 1, key=lambda span: span.start)
            if not position or scalars[position - 1].end < sign.end():
                return self.source.text[sign.start() : line.end].rstrip("\r\n")
        return ""

    def block(self, key: Node) -> Span:
        """A trigger's lines, with the comments that end it and are indented under it."""
        later = [other.start for other, _ in (self.triggers.pairs or {}).values() if other.start > key.start]
        stop = self.source.line_at(later[0]).start if later else self.triggers.end
        lines = self.lines(Span(key.start, stop))
        end = max(line.end for line in lines if self.source[line].strip() != self.comment(line).strip())
        for line in self.lines(Span(end, len(self.source.text))):
            if not self.source[line].startswith(self.indent + " ") or not self._is_comment(line):
                break
            end = line.end
        return Span(self.source.line_at(key.start).start, end)

    def heading(self, key: Node) -> Span:
        """The comments that stand directly above a trigger, level with it."""
        start = end = self.source.line_at(key.start).start
        while start and self.source[line := self.source.line_at(start - 1)].startswith(self.indent + "#"):
            start = line.start
        return Span(start, end)

    def _is_comment(self, line: Span) -> bool:
        return self.source[line].lstrip().startswith("#")


def layout_of(source: Source, tree: Tree) -> Layout:
    """Raises Unreadable unless each trigger opens a line of its own."""
    on, triggers = (tree.root.pairs or {})["on"]
    if triggers.aliased:
        message = "'on' is shared through an anchor, so editing it would change another place too"
        raise Unreadable(Problem("layout", on.span, message, "write it out in each place, and migrate again"))
    keys = [key for key, _ in (triggers.pairs or {}).values()]
    indents = {source.text[source.line_at(key.start).start : key.start] for key in keys}
    if triggers.style == "flow" or len(indents) != 1 or (indent := indents.pop()).strip():
        message = "'on' is not a plain block of keys, and an annotation needs a line above one of them"
        help = "write each trigger as 'name:' on its own line under 'on:', and migrate again"
        raise Unreadable(Problem("layout", on.span, message, help))
    return Layout(source, tree, triggers, indent, indent[source.position(on.start)[1] - 1 :] or "  ")
