"""The result of a lint run, in the form that the output formats take."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from cronium_lint.lint.context import Version
from cronium_lint.model.rules import RULES, Severity
from cronium_lint.schedule.hazards import Hazard
from cronium_lint.workflow.problem import Problem
from cronium_lint.workflow.source import Source


class Finding(NamedTuple):
    """A problem at a line and column of a file. Both start at one, and columns count characters."""

    rule: str
    path: str
    line: int
    column: int
    end_column: int  # exclusive, and on the same line
    message: str  # a headline, then any notes, a line each
    help: str
    source_line: str
    fixable: bool
    details: Mapping[str, object]

    @property
    def severity(self) -> Severity:
        return RULES[self.rule].severity

    @property
    def lines(self) -> list[str]:
        """The lines of the message, and then the help."""
        return [*self.message.split("\n"), f"help: {self.help}"]


class Change(NamedTuple):
    """A workflow whose schedules differ from the base's."""

    path: str
    before: Version
    after: Version
    hazards: Sequence[Hazard]  # without those that once-per prevents


class Report(NamedTuple):
    """All that one lint run found, and how much it checked."""

    now: datetime
    findings: Sequence[Finding]
    changes: Sequence[Change]
    workflows: int
    schedules: int
    ignored: int

    def total(self, severity: Severity) -> int:
        return sum(1 for finding in self.findings if finding.severity == severity)


def locate(problem: Problem, path: str, source: Source) -> Finding:
    """Return a problem as a finding, with its span cut to one line and at least one character wide."""
    span = problem.span
    line, column = source.position(span.start)
    source_line = source[source.line_at(span.start)].rstrip("\r\n")
    length = span.end - span.start
    end_column = min(column + length, len(source_line) + 1)
    return Finding(
        rule=problem.rule,
        path=path,
        line=line,
        column=column,
        end_column=max(end_column, column + 1),
        message=problem.message,
        help=problem.help,
        source_line=source_line,
        fixable=bool(problem.fix),
        details=problem.details,
    )
