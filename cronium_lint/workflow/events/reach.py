"""What a run of a workflow reaches: its own steps, and the local workflows, actions and scripts they use."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from cronium_lint.workflow.events.evaluation import EventPair, can_be_true
from cronium_lint.workflow.events.expressions import (
    Expression,
    Scalar,
    expressions_in,
    scalars_in,
)
from cronium_lint.workflow.events.script_files import COMMAND_KEYS, PROGRAM_KEYS, find_script_files
from cronium_lint.workflow.repository import Document, File, Repository
from cronium_lint.workflow.source import Span

_MOST_DOCUMENTS = 200


class Call(NamedTuple):
    """The `uses` of a job or a step."""

    uses: Scalar
    callee: Document | None  # None if it is in another repository, or can't be read

    @property
    def is_of_workflow(self) -> bool:
        return self.uses.keys[-2] != "steps"


class Command(NamedTuple):
    """A step's script or an action's program, with the repository's files that it may run."""

    scalar: Scalar
    files: Sequence[File]

    @property
    def is_program(self) -> bool:
        return _is_program(self.scalar)


@dataclass
class Reach:
    """The parts of a repository that take part in a workflow's timed runs."""

    documents: list[Document]  # the workflow comes first
    expressions: list[Expression] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    commands: list[Command] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)  # what is used, but is elsewhere or past a limit


def reach_of(workflow: Document, repository: Repository, events: EventPair) -> Reach:
    """Follow a workflow into all that it uses. What neither event can run is left out."""
    reach = Reach([workflow])
    called_events = EventPair(*(replace(event, called=True) for event in events))
    pending: list[tuple[Document, Span | None, EventPair]] = [(workflow, None, events)]
    while pending:
        document, via, seen_events = pending.pop(0)
        for call in _add_document(reach, document, via, seen_events, repository):
            if call.callee is None:
                reach.unread.append(call.uses.text)
            elif any(known.path == call.callee.path for known in reach.documents):
                continue
            elif len(reach.documents) == _MOST_DOCUMENTS:
                reach.unread.append(call.uses.text)
            else:
                reach.documents.append(call.callee)
                pending.append((call.callee, via or call.uses.node.span, called_events))
    return reach


def _add_document(
    reach: Reach, document: Document, via: Span | None, events: EventPair, repository: Repository
) -> list[Call]:
    """Add a document's expressions, commands and calls to `reach`, and return the calls."""
    verdicts: dict[str, bool] = {}  # by condition, since jobs and steps tend to repeat them

    def may_run(condition: Scalar) -> bool:
        if condition.text not in verdicts:
            verdicts[condition.text] = _may_run(condition, events)
        return verdicts[condition.text]

    calls = []
    for scalar in scalars_in(document, via, may_run):
        key = scalar.keys[-1]
        if key == "if" or "${{" in scalar.text:
            reach.expressions += expressions_in(scalar)
        if key == "uses" and scalar.owner.get("uses") is scalar.node and len(scalar.keys) > 1:
            calls.append(Call(scalar, repository.callee(scalar.text)))
        elif key in COMMAND_KEYS or _is_program(scalar):
            found = find_script_files(scalar.text, _working_folders(scalar), repository)
            reach.commands.append(Command(scalar, found.files))
            reach.unread += found.unread
    reach.calls += calls
    return calls


def _may_run(condition: Scalar, events: EventPair) -> bool:
    if "github.event" not in condition.text:
        return True  # the usual case, settled without parsing
    for expression in expressions_in(condition):
        term = expression.term
        if term and expression.is_condition:
            return any(can_be_true(term, event) for event in events)
    return True


def _is_program(scalar: Scalar) -> bool:
    return len(scalar.keys) == 2 and scalar.keys[0] == "runs" and scalar.keys[1] in PROGRAM_KEYS


def _working_folders(command: Scalar) -> list[str]:
    """Return the folders from which a command's paths may start, the likeliest first."""
    root = command.document.root
    if command.keys[0] == "runs":
        defaults = [posixpath.dirname(command.document.path)]
    else:
        holders = [root.get(*command.keys[:2]), root]  # its job, and the workflow
        defaults = [holder.text("defaults", "run", "working-directory") or "" for holder in holders if holder]
    own = command.owner.text("working-directory")
    return [folder for folder in (own, *defaults) if folder]
