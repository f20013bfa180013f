"""The JSON format, for programs."""

import json

from cronium_lint.lint.findings import Finding, Report


def render(report: Report) -> str:
    findings = [_finding_json(finding) for finding in report.findings]
    return json.dumps({"version": 1, "findings": findings}, indent=2)


def _finding_json(finding: Finding) -> dict[str, object]:
    return {
        "rule": finding.rule,
        "severity": finding.severity,
        "path": finding.path,
        "line": finding.line,
        "column": finding.column,
        "message": finding.message,
        "help": finding.help,
        "fixable": finding.fixable,
        **finding.details,
    }
