"""The SARIF 2.1.0 format, for code scanning."""

import json
import os
from pathlib import Path
from urllib.parse import quote

from cronium_lint import __version__
from cronium_lint.lint.findings import Finding, Report
from cronium_lint.model.rules import RULES, Rule

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_LEVELS = {"error": "error", "warning": "warning", "notice": "note"}
# Even in SARIF's plain text, brackets make a link and braces a placeholder.
_ESCAPES = str.maketrans({"[": r"\[", "]": r"\]", "{": "{{", "}": "}}"})


def render(report: Report) -> str:
    rules = [_rule_descriptor(name, rule) for name, rule in RULES.items()]
    run = {
        "tool": {"driver": {"name": "cronium", "semanticVersion": __version__, "rules": rules}},
        "columnKind": "unicodeCodePoints",
        "results": [_result(finding) for finding in report.findings],
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2)


def _rule_descriptor(name: str, rule: Rule) -> dict[str, object]:
    return {
        "id": name,
        "shortDescription": {"text": rule.summary},
        "defaultConfiguration": {"level": _LEVELS[rule.severity]},
    }


def _result(finding: Finding) -> dict[str, object]:
    region = {"startLine": finding.line, "startColumn": finding.column, "endColumn": finding.end_column}
    location = {"artifactLocation": {"uri": _uri(finding.path)}, "region": region}
    message = "\n".join(finding.lines)
    return {
        "ruleId": finding.rule,
        "ruleIndex": list(RULES).index(finding.rule),
        "level": _LEVELS[finding.severity],
        "message": {"text": message.translate(_ESCAPES)},
        "locations": [{"physicalLocation": location}],
        "properties": dict(finding.details),
    }


def _uri(path: str) -> str:
    if Path(path).is_absolute():
        return Path(path).as_uri()
    return quote(os.fsencode(path))
