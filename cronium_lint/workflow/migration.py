"""The result of planning one workflow's migration. `migrate` applies it, and `audit` reports it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from cronium_lint.workflow.problem import Problem
from cronium_lint.workflow.source import Source

Status = Literal["migrated", "held", "refused"]


@dataclass(frozen=True)
class Migration:
    """A workflow's rewritten content, with every reason not to write it."""

    source: Source  # the file before the rewrite, which the problems point into
    content: bytes | None  # None if there is no safe way to rewrite the file
    reasons: Sequence[Problem] = ()  # why it is refused, or how its behaviour would change
    notes: Sequence[Problem] = ()  # what deserves a look, but doesn't hold it back
    adds_dispatch: bool = False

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
