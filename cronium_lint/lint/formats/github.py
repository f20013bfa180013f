"""The format for GitHub Actions: annotations in the log, and the step's outputs and summary."""

import re
from collections.abc import Mapping
from pathlib import Path

from cronium_lint.base.text import printable, shorten
from cronium_lint.lint.findings import Finding, Report
from cronium_lint.lint.formats import summary, text

_LONGEST_MESSAGE = 4000
_COLOUR_CODES = r"(?:\x1b\[[\d;]*m)*"
# The runner obeys '::' after leading blanks, and the older '##[' anywhere in a line.
_COMMAND_START = re.compile(rf"(?m)^{_COLOUR_CODES}[^\S\n]*:(?=:)|##(?=\[)")


def render(report: Report) -> str:
    """Return a workflow command for each finding, and then the text format.

    The text is needed too, since GitHub shows only ten annotations of each level.
    """
    lines = [_workflow_command(finding) for finding in report.findings]
    lines.append(_break_commands(text.render(report)))
    return "\n".join(lines)


def publish(report: Report, environ: Mapping[str, str]) -> None:
    """Write the step's outputs and summary, if the environment names files for them."""
    outputs_path = environ.get("GITHUB_OUTPUT")
    if outputs_path:
        _append(outputs_path, _step_outputs(report))
    summary_path = environ.get("GITHUB_STEP_SUMMARY")
    if summary_path:
        _append(summary_path, summary.render(report))


def _step_outputs(report: Report) -> str:
    outputs = {
        "errors": report.total("error"),
        "warnings": report.total("warning"),
        "changed": "true" if report.changes else "false",
    }
    return "".join(f"{name}={value}\n" for name, value in outputs.items())


def _append(path: str, content: str) -> None:
    with Path(path).open("ab") as file:
        file.write(content.encode())


def _workflow_command(finding: Finding) -> str:
    properties = {
        "file": printable(finding.path),
        "line": finding.line,
        "endLine": finding.line,
        "col": finding.column,
        "endColumn": finding.end_column,
        "title": f"cronium: {finding.rule}",
    }
    property_list = ",".join(f"{name}={_escape_property(str(value))}" for name, value in properties.items())
    message = "\n".join(printable(line) for line in finding.lines)
    message = shorten(_break_commands(message), _LONGEST_MESSAGE)
    return f"::{finding.severity} {property_list}::{_escape_data(message)}"


def _break_commands(log: str) -> str:
    """Put a blank into anything that the runner would obey, since a log quotes other people's text."""
    return _COMMAND_START.sub(r"\g<0> ", log)


def _escape_data(value: str) -> str:
    return value.replace("%", "%25").replace("\n", "%0A")


def _escape_property(value: str) -> str:
    escaped = _escape_data(_break_commands(value))
    return escaped.replace(":", "%3A").replace(",", "%2C")
