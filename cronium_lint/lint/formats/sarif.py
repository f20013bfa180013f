"""The SARIF 2.1.0 format, for code scanning."""

import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from hashlib import sha256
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
    results = []
    for finding, fingerprint in zip(report.findings, _fingerprints(report.findings), strict=True):
        results.append(_result(finding, fingerprint))
    run = {
        "tool": {"driver": {"name": "cronium", "semanticVersion": __version__, "rules": rules}},
        "columnKind": "unicodeCodePoints",
        "results": results,
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2)


def _rule_descriptor(name: str, rule: Rule) -> dict[str, object]:
    return {
        "id": name,
        "shortDescription": {"text": rule.summary},
        "fullDescription": {"text": f"{rule.summary}. {rule.description}"},
        "help": {"text": rule.help},
        "defaultConfiguration": {"level": _LEVELS[rule.severity]},
    }


def _fingerprints(findings: Iterable[Finding]) -> Iterator[str]:
    """Yield a key for each finding, by which code scanning recognises it in a later run.

    It leaves out the line's number and indentation, and the message, which may hold dates. Findings that
    are otherwise alike are numbered.
    """
    occurrences: Counter[str] = Counter()
    for finding in findings:
        identity = json.dumps([finding.rule, finding.path, finding.source_line.split()])
        digest = sha256(identity.encode()).hexdigest()[:16]
        occurrences[digest] += 1
        yield f"{digest}:{occurrences[digest]}"


def _result(finding: Finding, fingerprint: str) -> dict[str, object]:
    region = {"startLine": finding.line, "startColumn": finding.column, "endColumn": finding.end_column}
    location = {"artifactLocation": {"uri": _uri(finding.path)}, "region": region}
    message = "\n".join(finding.lines)
    return {
        "ruleId": finding.rule,
        "ruleIndex": list(RULES).index(finding.rule),
        "level": _LEVELS[finding.severity],
        "message": {"text": message.translate(_ESCAPES)},
        "locations": [{"physicalLocation": location}],
        "partialFingerprints": {"primaryLocationLineHash": fingerprint},  # the only key that GitHub reads
        "properties": dict(finding.details),
    }


def _uri(path: str) -> str:
    if Path(path).is_absolute():
        return Path(path).as_uri()
    return quote(os.fsencode(path))
