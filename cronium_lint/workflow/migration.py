"""The result of planning one workflow's migration. `migrate` applies it, and `audit` reports it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from cronium_lint.workflow.problem import Problem
from cronium_lint.workflow.source import Source

Status = Literal["migrated", "held", "refused"]


class Companion(NamedTuple):
    """A reusable workflow or an action that changes along with a workflow that calls it."""

    source: Source
    content: bytes


@dataclass(frozen=True)
class Migration:
    """A workflow's rewritten content, with every reason not to write it."""

    source: Source  # the file before the rewrite, which the problems point into
    content: bytes | None  # None if there is no safe way to rewrite the file
    reasons: Sequence[Problem] = ()  # why it is refused, or how its behaviour would change
    notes: Sequence[Problem] = ()  # what deserves a look, but doesn't hold it back
    adds_dispatch: bool = False
    unread: Sequence[str] = ()  # the actions, workflows and scripts that it uses, but that weren't checked
    companions: Mapping[str, Companion] = field(default_factory=dict)  # by path
    is_rewritten: bool = False  # whether its expressions were edited too
    can_be_rewritten: bool = False  # whether `--rewrite` would move it with no change at all

    def contents(self, path: str) -> dict[str, bytes]:
        """Return each file's new content by path, with the workflow's own last, under `path`."""
        contents = {other_path: companion.content for other_path, companion in self.companions.items()}
        if self.content is not None:
            contents[path] = self.content
        return contents

    def status(self, force: bool = False) -> Status:
        if self.content is None:
            return "refused"
        if self.reasons and not force:
            return "held"
        return "migrated"


def problem_json(problem: Problem, source: Source) -> dict[str, object]:
    """Return one of a migration's reasons or notes as a JSON object."""
    line, column = source.position(problem.span.start)
    return {
        "rule": problem.rule,
        "line": line,
        "column": column,
        "message": problem.message,
        "help": problem.help,
    }
