"""Applies the rules of `--rewrite` to a workflow and to the local files that it calls, and undoes them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from cronium_lint.migrate import rewrite_rules
from cronium_lint.migrate.behaviour import TriggerChange
from cronium_lint.model.entry import Entry, distinct_inputs
from cronium_lint.workflow.events.comparison import Comparison, events_of
from cronium_lint.workflow.events.evaluation import Change
from cronium_lint.workflow.events.expressions import Expression, expressions_in, scalars_in
from cronium_lint.workflow.read import read_workflow
from cronium_lint.workflow.repository import Document, Repository
from cronium_lint.workflow.source import Edit, Source, Span
from cronium_lint.workflow.tree import Node
from cronium_lint.workflow.triggers import TIMED_INPUT


@dataclass
class Rewriting:
    """Edits to the texts of expressions, in any number of files."""

    edits: dict[Expression, set[Edit]] = field(default_factory=dict)

    def add(self, expression: Expression, edits: Iterable[Edit]) -> None:
        for edit in edits:
            self.edits.setdefault(expression, set()).add(edit)

    @property
    def documents(self) -> list[Document]:
        return list(dict.fromkeys(expression.scalar.document for expression in self.edits))

    def new_text(self, expression: Expression) -> str:
        return Source(expression.text).edited_text(self.edits[expression])

    def edits_to_file(self, document: Document) -> list[Edit]:
        edits = set()  # an alias repeats those of its anchor
        for expression, edit in self._edits_to_scalars(document):
            replacement = edit.replacement
            if expression.scalar.node.style == "'":
                replacement = replacement.replace("'", "''")
            edits.add(Edit(expression.scalar.written_span(edit.span), replacement))
        return sorted(edits)

    def new_values(self, document: Document) -> dict[Node, str]:
        """Return what each edited scalar of a document should read as afterwards."""
        edits_by_node = defaultdict(set)
        for expression, edit in self._edits_to_scalars(document):
            edits_by_node[expression.scalar.node].add(edit)
        return {node: Source(node.value or "").edited_text(edits) for node, edits in edits_by_node.items()}

    def _edits_to_scalars(self, document: Document) -> Iterator[tuple[Expression, Edit]]:
        for expression, edits in self.edits.items():
            if expression.scalar.document is not document:
                continue
            for span, replacement in edits:
                in_scalar = Span(expression.start + span.start, expression.start + span.end)
                yield expression, Edit(in_scalar, replacement)


def rewrite(changes: Sequence[TriggerChange]) -> Rewriting:
    """Return the edits to each expression that would change. `changes` has one item for each cron."""
    changed = []
    for change in changes:
        comparison = change.comparison
        changed += [one for one in comparison.reach.expressions if _needs_rewriting(one, comparison)]

    rewriting = Rewriting()
    intended = {name.lower() for name in changes[0].intended_inputs}
    for expression in dict.fromkeys(changed):
        pairs = [change.comparison.events_for(expression) for change in changes]
        kept_inputs = intended | _callers_inputs(expression, changes[0].workflow)
        rewriting.add(expression, rewrite_rules.rewrite(expression, pairs, kept_inputs))
    return rewriting


def undo(workflow: Document, repository: Repository, entries: Sequence[Entry]) -> Rewriting:
    """Take back the rewriting of what a workflow reaches, except in files that another's timed runs need."""
    still_needed: set[str] = set()
    for other in repository.workflows_that_mention(f"input.{TIMED_INPUT}"):
        if other.path != workflow.path:
            still_needed.update(_reached_by_other(other, repository))

    rewriting = Rewriting()
    for path, document in _reached_in_timed_runs(workflow, repository, entries).items():
        if path in still_needed:
            continue
        for scalar in scalars_in(document):
            for expression in expressions_in(scalar):
                rewriting.add(expression, rewrite_rules.undo(expression))
    return rewriting


def _needs_rewriting(expression: Expression, comparison: Comparison) -> bool:
    """Return whether an expression changes.

    A change from empty to 'false' counts only if the value is handed on, and not in a label or a boolean.
    """
    change = comparison.change_in(expression)
    if change is Change.FALSE:
        return comparison.hands_on(expression) is Change.FALSE
    return change is not Change.NONE


def _callers_inputs(expression: Expression, workflow: Document) -> set[str]:
    """Return the inputs that an expression may also get from a caller, whose timed run mustn't hide them."""
    declared = workflow.root.get("on", "workflow_call", "inputs")
    if declared is None or expression.scalar.document is not workflow:
        return set()
    names = {name.lower() for name in declared.pairs or {}}
    return {name for name in names if f"inputs.{name}" in expression.paths}


@lru_cache(maxsize=4096)  # each workflow that goes back asks about all the others
def _reached_by_other(workflow: Document, repository: Repository) -> frozenset[str]:
    entries = read_workflow(repository.content(workflow.path) or b"").entries
    return frozenset(_reached_in_timed_runs(workflow, repository, entries))


def _reached_in_timed_runs(
    workflow: Document, repository: Repository, entries: Sequence[Entry]
) -> Mapping[str, Document]:
    """Return the documents that take part in the runs which get the timed input, by path."""
    documents = {}
    for inputs in distinct_inputs(entries):
        if TIMED_INPUT in inputs:
            comparison = Comparison(workflow, repository, events_of(workflow.root, inputs))
            documents.update({document.path: document for document in comparison.reach.documents})
    return documents
