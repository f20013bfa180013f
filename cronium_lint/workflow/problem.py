"""Problems in a workflow, and the exception that carries one."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from cronium_lint.workflow.source import Edit, Span


@dataclass(frozen=True)
class Problem:
    """Something wrong with a workflow, at a place in its text."""

    rule: str
    span: Span
    message: str
    help: str
    fix: tuple[Edit, ...] = ()  # only where there is one right answer
    details: Mapping[str, object] = field(default_factory=dict, compare=False)  # further JSON keys


class Unreadable(Exception):
    """A problem after which there is nothing more to learn from a file or a line."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem.message)
        self.problem = problem


def malformed(span: Span, message: str, help: str, *fix: Edit) -> Unreadable:
    """Return the exception for an annotation with a syntax error."""
    return Unreadable(Problem("annotation-syntax", span, message, help, fix))
