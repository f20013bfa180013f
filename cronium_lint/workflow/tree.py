"""YAML as a tree with positions, built from the parser's events.

ruamel.yaml's own loaders won't do: they lose comments' places, expand aliases, and crash on deep nesting.
ruamel.yaml is imported late, because most workflows have no annotation and are never parsed.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from cronium_lint.base.text import quoted
from cronium_lint.workflow.problem import Problem, Unreadable
from cronium_lint.workflow.source import Span

DEEPEST_NESTING = 64
MOST_EVENTS = 200_000  # the largest public workflows have a few thousand
NULLS = ("", "~", "null", "Null", "NULL")

_MOST_CHARACTERS_TO_REPARSE = 256 * 1024
_MOST_VALUES_TO_REPARSE = 5000
_ERROR_CONTEXT_LENGTH = 400

_PRINTABLE_ASCII = b"\t\n\r" + bytes(range(0x20, 0x7F))
_BLOCK_HEADER = re.compile(r"[^\r\n]*")
# Most files need none of these patterns, so they are compiled on use.
_UNPRINTABLE = "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]"
_FALSE_LINE_ENDS = "[\x85\u2028\u2029\ufeff]"  # the parsers break lines or miscount there
_TABS_BEFORE_NOTHING = r"(?<![^\r\n]) *+\t[ \t]*+(?=[#\r\n]|\Z)"  # valid YAML that both parsers reject
_ANCHORS_AND_TAGS = r"(?:[&!]\S*\s+(?:#[^\r\n]*\s+)*)+"
_UNUSUAL_BLANK = r"[^\S \t\r\n]"


@dataclass(slots=True, eq=False)
class Node:
    """A YAML node. A scalar has `value`, a mapping `pairs` and a sequence `items`.

    An alias is the same object as the node that has its anchor.
    """

    start: int
    end: int  # of the last scalar or bracket, not of the comments after it
    value: str | None = None
    style: str = ""  # a scalar's quote or block indicator; "flow" for a collection in brackets
    pairs: "dict[str, tuple[Node, Node]] | None" = None  # the key's node and the value's, by the key's text
    items: "list[Node] | None" = None
    aliased: bool = False
    tag: str | None = None  # a scalar's, if it is written out

    @property
    def span(self) -> Span:
        return Span(self.start, self.end)

    @property
    def is_null(self) -> bool:
        return not self.style and self.value in NULLS

    def key(self, name: str) -> "Node | None":
        """Return the node of the key itself, if this is a mapping that has it."""
        if not self.pairs or name not in self.pairs:
            return None
        key, _ = self.pairs[name]
        return key

    def get(self, *path: str) -> "Node | None":
        """Return the node that a path of keys leads to, if any."""
        node = self
        for name in path:
            if not node.pairs or name not in node.pairs:
                return None
            _, node = node.pairs[name]
        return node

    def text(self, *path: str) -> str | None:
        """Return the text of the scalar that a path of keys leads to, unless it is missing or null."""
        node = self.get(*path)
        if node is None or node.is_null:
            return None
        return node.value


class Tree:
    """A parsed YAML document, which also knows where its scalars are."""

    def __init__(self, root: Node, text: str, scalars: Sequence[Node]) -> None:
        self.root = root
        self._text = text
        self._scalars = scalars  # in order, without the empty ones

    def in_scalar(self, index: int) -> bool:
        """Return whether a position is inside a scalar, where a '#' doesn't start a comment."""
        started = bisect_right(self._scalars, index, key=lambda scalar: scalar.start)
        if started == 0:
            return False
        content = self._content_span(self._scalars[started - 1])
        return content.start <= index < content.end

    def _content_span(self, scalar: Node) -> Span:
        """Return a scalar's span without its anchor, tag and block header, which comments can follow."""
        start = scalar.start
        if self._text[start] in "&!":
            properties = re.compile(_ANCHORS_AND_TAGS).match(self._text, start, scalar.end)
            if properties:
                start = properties.end()
        if scalar.style in ("|", ">"):
            header = _BLOCK_HEADER.match(self._text, start)
            if header:
                start = header.end()
        return Span(start, scalar.end)


def parse_tree(text: str) -> Tree:
    """Parse a YAML document. Raises Unreadable."""
    from ruamel.yaml.error import YAMLError

    text = _mask_for_parsers(text)
    failures = []
    for events in _event_streams(text):
        try:
            return _build_tree(events, text)
        except (YAMLError, AssertionError, OverflowError, ValueError) as error:
            failures.append(_parser_error(error, text))
            if not _is_worth_reparsing(text, error):
                break
    # A parser that stopped sooner stumbled over something that the other accepts. In a tie, the last wins.
    failures.sort(key=lambda failure: failure.problem.span.start)
    raise failures[-1]


def _mask_for_parsers(text: str) -> str:
    """Return text of the same length without the characters that the parsers misread. Raises Unreadable."""
    # Searching only these few characters is far faster than searching the text.
    unusual = text.encode().translate(None, delete=_PRINTABLE_ASCII).decode()
    if unusual:
        control = re.search(_UNPRINTABLE, unusual)
        if control:
            message = f"YAML doesn't allow the control character U+{ord(control[0]):04X}"
            raise _syntax_error(text.index(control[0]), message, "delete it")
        if re.search(_FALSE_LINE_ENDS, unusual):
            text = re.sub(_FALSE_LINE_ENDS, "\ufffd", text)
    if "\t" in text:
        text = re.sub(_TABS_BEFORE_NOTHING, lambda blanks: " " * len(blanks[0]), text)
    return text


def _event_streams(text: str) -> Iterator[Iterator[Any]]:
    """Yield the events of the C parser, then of the pure one. Each rejects some YAML that GitHub accepts."""
    from ruamel.yaml import YAML

    try:
        from ruamel.yaml.cyaml import CParser  # type: ignore[attr-defined]
    except ImportError:
        pass
    else:
        yield iter(CParser(text).get_event, None)
    yield YAML(typ="safe", pure=True).parse(text)


def _is_worth_reparsing(text: str, error: Exception) -> bool:
    """Return whether to try the pure parser.

    It is twenty times slower, so a huge file gets it only for the C parser's known flaw.
    """
    if "unexpected ':'" in str(error):
        return True
    rough_value_count = text.count("\n") + text.count(",")
    return len(text) < _MOST_CHARACTERS_TO_REPARSE and rough_value_count < _MOST_VALUES_TO_REPARSE


def _build_tree(events: Iterator[Any], text: str) -> Tree:
    """Build the tree from a parser's events.

    Most of a large run's time goes here. So it is one loop over local variables and plain tuples, and
    a node is only appended to a list until its collection ends.
    """
    from ruamel.yaml import events as yaml

    starts = {yaml.MappingStartEvent, yaml.SequenceStartEvent}
    ends = {yaml.MappingEndEvent, yaml.SequenceEndEvent}
    anchors: dict[str, Node] = {}
    scalars: list[Node] = []
    children: list[Node] = []  # of the innermost open collection, or else the documents
    open_collections: list[tuple[Node, str | None, list[Node]]] = []  # each with its anchor and its siblings
    end = 0  # of the last scalar, alias or bracket
    for event in islice(events, MOST_EVENTS):
        kind = type(event)
        if kind is yaml.ScalarEvent:
            start = event.start_mark.index
            scalar_end = event.end_mark.index
            node = Node(start, scalar_end, event.value, event.style or "")
            anchor = event.anchor
            if start < scalar_end:  # an empty value may be marked at the next token
                end = scalar_end
                scalars.append(node)
                if text[start] in "&!":  # asking every event for its tag would be slow
                    node.tag = event.tag
        elif kind in starts:
            node = _open_collection(event, len(open_collections))
            open_collections.append((node, event.anchor, children))
            children = []
            continue
        elif kind in ends:
            node, anchor, siblings = open_collections.pop()
            end = event.end_mark.index if node.style == "flow" else max(end, node.end)
            node.end = end
            if kind is yaml.MappingEndEvent:
                node.pairs = _pair_up(children, node)
            else:
                node.items = children
            children = siblings
        elif kind is yaml.AliasEvent:
            node = _resolve_alias(event, anchors)
            anchor = None
            end = event.end_mark.index
        elif kind is yaml.StreamEndEvent:
            return Tree(_only_document(children), text, scalars)
        else:
            continue
        if anchor:  # a collection's anchor counts only from its end, so that nothing can contain itself
            anchors[anchor] = node
        children.append(node)
    message = f"the YAML has more than {MOST_EVENTS:,} keys, values and brackets"
    raise Unreadable(Problem("limit-exceeded", Span(end, end + 1), message, "move data into other files"))


def _open_collection(event: Any, depth: int) -> Node:
    start = event.start_mark.index
    if depth >= DEEPEST_NESTING:
        message = f"the YAML is nested more than {DEEPEST_NESTING} levels deep"
        help = "flatten it, or close its brackets"
        raise Unreadable(Problem("limit-exceeded", Span(start, start + 1), message, help))
    if event.flow_style:
        return Node(start, event.end_mark.index, style="flow")
    return Node(start, event.end_mark.index)


def _pair_up(children: list[Node], mapping: Node) -> dict[str, tuple[Node, Node]]:
    """Return a mapping's pairs, given its keys and values in turn."""
    pairs = {}
    is_flow = mapping.style == "flow"
    keys_and_values = iter(children)
    for key in keys_and_values:
        name = key.value
        if name is None:
            name = f"<key at {key.start}>"
        if is_flow and not key.style:
            name = name.removesuffix(":")  # in '{key:}' the pure parser takes the colon for part of the key
        if name in pairs and name != "<<":
            raise _syntax_error(key.start, f"the key {quoted(name)} appears twice", "merge the two")
        pairs[name] = (key, next(keys_and_values))
    return pairs


def _resolve_alias(event: Any, anchors: dict[str, Node]) -> Node:
    if event.anchor not in anchors:
        message = f"the alias {quoted('*' + event.anchor)} has no anchor above it"
        raise _syntax_error(event.start_mark.index, message, "define it, or quote a value that starts with *")
    node = anchors[event.anchor]
    node.aliased = True
    return node


def _only_document(documents: list[Node]) -> Node:
    documents = [document for document in documents if not document.is_null]
    if not documents:
        return Node(0, 0, value="")
    if len(documents) > 1:
        raise _syntax_error(documents[1].start, "the file has a second document", "remove the '---' above it")
    return documents[0]


def _parser_error(error: Exception, text: str) -> Unreadable:
    """Translate a parser's exception. Only some kinds have a position and a cause."""
    index = 0
    mark = getattr(error, "problem_mark", None)
    if mark:
        index = min(mark.index, len(text))
    cause = getattr(error, "problem", None) or "a directive or an escape is out of range"
    return _syntax_error(index, f"the workflow is not valid YAML: {cause}", _advise(error, text, index))


def _advise(error: Exception, text: str, index: int) -> str:
    """Return advice for the likeliest cause of a parser's error at `index`."""
    if "alias" in str(getattr(error, "context", "")):
        return "quote a value that starts with *"
    if text.startswith("\t", index):
        return "indent with spaces, not tabs"
    if text.startswith("```", index):
        return "remove the Markdown fence round the workflow"
    up_to_error = text[: index + 1]
    last_two_lines = up_to_error[-_ERROR_CONTEXT_LENGTH:].splitlines()[-2:]
    blank = re.search(_UNUSUAL_BLANK, "".join(last_two_lines))
    if blank:
        return f"replace the blank U+{ord(blank[0]):04X}, here or just above, with a plain space"
    return "check the indentation, quotes and brackets here and just above"


def _syntax_error(index: int, message: str, help: str) -> Unreadable:
    return Unreadable(Problem("yaml-syntax", Span(index, index + 1), message, help))
