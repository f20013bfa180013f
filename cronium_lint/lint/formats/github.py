"""The format for GitHub Actions: annotations in the log, and the step's outputs and summary."""

from collections.abc import Mapping

from cronium_lint.base.actions import add_summary, annotation, break_commands, set_outputs
from cronium_lint.lint.findings import Finding, Report
from cronium_lint.lint.formats import summary, text


def render(report: Report) -> str:
    """Return a workflow command for each finding, and then the text format.

    The text is needed too, since GitHub shows only ten annotations of each level.
    """
    lines = [_annotation_of(finding) for finding in report.findings]
    lines.append(break_commands(text.render(report)))
    return "\n".join(lines)


def publish(report: Report, environ: Mapping[str, str]) -> None:
    """Write the step's outputs and summary, if the environment names files for them."""
    outputs = {
        "errors": report.total("error"),
        "warnings": report.total("warning"),
        "changed": bool(report.changes),
    }
    set_outputs(outputs, environ)
    add_summary(summary.blocks(report), environ)


def _annotation_of(finding: Finding) -> str:
    properties = {
        "file": finding.path,
        "line": finding.line,
        "endLine": finding.line,
        "col": finding.column,
        "endColumn": finding.end_column,
        "title": f"cronium: {finding.rule}",
    }
    return annotation(finding.severity, finding.lines, properties)
