"""The scalars of a workflow or an action, the expressions in them, and where each is written."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import accumulate
from operator import not_
from typing import NamedTuple

from cronium_lint.workflow.events.evaluation import Change, Event, compare
from cronium_lint.workflow.events.script_files import ACTIVE_KEYS
from cronium_lint.workflow.events.syntax import Term, parse, paths_read
from cronium_lint.workflow.repository import Document, File
from cronium_lint.workflow.source import Span
from cronium_lint.workflow.tree import Node

_EMBEDDED_EXPRESSION = re.compile(r"\$\{\{\s*+((?:'[^']*+'|[^'}$]|\}(?!\}))*+)\}\}")
# How one character of a value is written, by the scalar's style. Blanks are left out, since YAML folds them.
_WRITTEN_CHARACTER = {
    "'": r"''|\S",
    '"': r"(?P<blank>\\[\sntrvfNLP_])|\\(?:x..|u.{4}|U.{8}|.)|\S",
}

_LONGEST_SHARED_ARGUMENTS = 2000  # characters that are read again for each action they go to

KeyPath = tuple[str, ...]


class Place(NamedTuple):
    """A span in a workflow, or in a file that the workflow leads to."""

    file: File
    span: Span
    via: Span | None = None  # for another file, the workflow's line that leads there

    @property
    def span_in_workflow(self) -> Span:
        return self.via or self.span

    @property
    def subject(self) -> str:
        """The words for it in a message that points at `span_in_workflow`."""
        if self.via is None:
            return "this"
        line, _ = self.file.source.position(self.span.start)
        return f"line {line} of './{self.file.path}'"


class Scalar(NamedTuple):
    """A scalar value in a workflow or an action."""

    document: Document
    node: Node
    keys: KeyPath  # that lead to it
    owner: Node  # the step or the job that it belongs to, or else the root
    via: Span | None  # for another document, the workflow's line that leads there

    @property
    def text(self) -> str:
        return self.node.value or ""

    @property
    def keys_in_job(self) -> KeyPath:
        """The keys that lead to it from its job. There are none outside a job."""
        if self.keys[0] != "jobs":
            return ()
        return self.keys[2:]

    @property
    def is_concurrency_group(self) -> bool:
        return (self.keys_in_job or self.keys) in (("concurrency",), ("concurrency", "group"))

    @property
    def is_label(self) -> bool:
        """Whether it only names a run, a job, a step or a concurrency group, so that no step gets it."""
        is_name = self.keys in (("run-name",), ("runs", "steps", "name"))
        return is_name or self.keys_in_job in (("name",), ("steps", "name")) or self.is_concurrency_group

    def place(self, span: Span | None = None) -> Place:
        """Return where the scalar, or a span of its text, is written."""
        if span is None:
            return Place(self.document, self.node.span, self.via)
        return Place(self.document, self.written_span(span), self.via)

    def written_span(self, span: Span) -> Span:
        """Return the span of the file that holds a span of the scalar's text."""
        written = _written_characters(self.document.source.text, self.node)
        counts = _non_blank_counts(self.text)

        def written_index(index: int) -> int:
            # Counting from the end passes over an anchor, a tag and a block's header.
            following = counts[-1] - counts[index]
            position = max(len(written) - following, 0)
            if self.text[index - 1 : index].strip() and position > 0:
                return written[position - 1].end()
            if position < len(written):
                return written[position].start()
            return self.node.end

        return Span(written_index(span.start), written_index(span.end))


class Expression(NamedTuple):
    """An expression: the inside of `${{ }}`, or a bare `if` condition."""

    scalar: Scalar
    text: str
    start: int  # in the scalar's text
    is_condition: bool

    @property
    def key(self) -> tuple[Document, str, bool]:
        """What expressions share if they always have the same result."""
        return self.scalar.document, self.text, self.is_condition

    @property
    def term(self) -> Term | None:
        return parse(self.text)

    @property
    def paths(self) -> list[str]:
        """The paths that it looks up."""
        term = self.term
        if term is None:
            return []
        return paths_read(term)

    def place(self) -> Place:
        return self.scalar.place(Span(self.start, self.start + len(self.text)))

    def change(self, first: Event, second: Event) -> Change:
        term = self.term
        if term is None:
            return Change.NONE
        return compare(term, first, second, as_condition=self.is_condition)

    def differs(self, first: Event, second: Event) -> bool:
        """Return whether the events change its value, beyond what it merely passes on."""
        return self.change(first, second) is Change.VALUE


def scalars_in(
    document: Document, via: Span | None = None, may_run: Callable[[Scalar], bool] | None = None
) -> Iterator[Scalar]:
    """Yield a document's scalars in order, except most of those that neither hold nor run anything.

    `may_run` tells from its `if` whether to enter a job or a step.
    """
    stack: list[tuple[Node, KeyPath, Node]] = [(document.root, (), document.root)]
    visited = set()
    while stack:
        node, keys, owner = stack.pop()
        if node.aliased:
            use = _use_of_alias(node, keys, owner)
            if use in visited:
                continue
            visited.add(use)

        if node.value is not None:
            yield Scalar(document, node, keys, owner, via)
        elif node.items:
            stack.extend((item, keys, owner) for item in reversed(node.items))
        elif node.pairs:
            if _is_job_or_step(keys):
                owner = node
                condition = node.get("if")
                if may_run and condition and not may_run(Scalar(document, condition, ("if",), node, via)):
                    continue
            for key, (_, child) in reversed(node.pairs.items()):
                is_inert = child.value is not None and key not in ACTIVE_KEYS and "${{" not in child.value
                is_trigger = keys == ("on",) and key != "workflow_call"  # it holds no expressions
                if not is_inert and not is_trigger:
                    stack.append((child, (*keys, key), owner))


def expressions_in(scalar: Scalar) -> list[Expression]:
    text = scalar.text
    is_if = scalar.keys[-1:] == ("if",) and scalar.keys[-2:-1] not in (("with",), ("env",))
    if "${{" not in text:
        if not is_if or not text.strip():
            return []
        return [Expression(scalar, text.strip(), len(text) - len(text.lstrip()), is_condition=True)]

    expressions = []
    for embedded in _EMBEDDED_EXPRESSION.finditer(text):
        is_condition = is_if and embedded[0] == text.strip()
        expressions.append(Expression(scalar, embedded[1].rstrip(), embedded.start(1), is_condition))
    return expressions


def replace_embedded(scalar: Scalar, replacement: Callable[[Expression, int], str]) -> str:
    """Return a scalar's text with each `${{ }}` replaced. `replacement` is also given its length."""

    def replace(embedded: re.Match[str]) -> str:
        expression = Expression(scalar, embedded[1].rstrip(), embedded.start(1), is_condition=False)
        return replacement(expression, len(embedded[0]))

    return _EMBEDDED_EXPRESSION.sub(replace, scalar.text)


def _use_of_alias(node: Node, keys: KeyPath, owner: Node) -> tuple[object, ...]:
    """Return what tells one use of an alias from another. However often it is used alike, it is read once."""
    is_arguments = keys[-1:] == ("with",) and node.end - node.start <= _LONGEST_SHARED_ARGUMENTS
    if is_arguments:
        return node, owner.text("uses"), "with"
    return node, keys[-1:]


def _is_job_or_step(keys: KeyPath) -> bool:
    return keys[-1:] == ("steps",) or (len(keys) == 2 and keys[0] == "jobs")


@lru_cache(maxsize=4)
def _written_characters(file_text: str, node: Node) -> list[re.Match[str]]:
    """Return where each character of a scalar that isn't blank is written, up to its closing quote."""
    pattern = re.compile(_WRITTEN_CHARACTER.get(node.style, r"\S"))
    start, end = node.span
    if node.style in _WRITTEN_CHARACTER:
        start = file_text.index(node.style, start) + 1
        end -= 1
    return [match for match in pattern.finditer(file_text, start, end) if not match.lastgroup]


@lru_cache(maxsize=4)
def _non_blank_counts(text: str) -> list[int]:
    """Return how many characters that aren't blank stand before each index."""
    return list(accumulate(map(not_, map(str.isspace, text)), initial=0))
