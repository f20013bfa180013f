"""The text format, for people: each finding with its source line underlined, and one line of help."""

from typing import NamedTuple
from unicodedata import combining, east_asian_width

from click import style

from cronium_lint.base.text import count, listed, printable
from cronium_lint.lint.findings import Finding, Report
from cronium_lint.model.rules import Severity

_COLOURS: dict[Severity, str] = {"error": "red", "warning": "yellow", "notice": "cyan"}
_SEVERITIES: tuple[Severity, ...] = ("error", "warning", "notice")
_WIDEST_EXCERPT = 160


class _Excerpt(NamedTuple):
    """A source line, split around the part to underline."""

    before: str
    marked: str
    after: str


def render(report: Report) -> str:
    """Return the report with colour codes, which click strips where they aren't wanted."""
    paragraphs = [render_finding(finding) for finding in report.findings]
    paragraphs.append(totals_line(report))
    return "\n\n".join(paragraphs)


def render_finding(finding: Finding) -> str:
    colour = _COLOURS[finding.severity]
    margin = " " * len(str(finding.line))
    headline, *notes = finding.message.split("\n")

    label = style(f"{finding.severity}[{finding.rule}]", fg=colour, bold=True)
    lines = [label + style(f": {printable(headline)}", bold=True)]
    for note in notes:
        lines.append(f"{margin} {printable(note)}")
    lines.append(f"{margin}{_gutter('-->')} {printable(finding.path)}:{finding.line}:{finding.column}")

    if finding.source_line:
        excerpt = _excerpt(finding)
        line_number = _gutter(f"{finding.line} |")
        indent = " " * _display_width(excerpt.before)
        carets = "^" * max(_display_width(excerpt.marked), 1)
        underline = style(carets, fg=colour, bold=True)
        lines.append(f"{line_number} {excerpt.before}{excerpt.marked}{excerpt.after}")
        lines.append(f"{margin} {_gutter('|')} {indent}{underline}")

    help = printable(finding.help)
    if finding.fixable:
        help += " (--fix does this)"
    lines.append(f"{margin} {style('help:', bold=True)} {help}")
    return "\n".join(lines)


def totals_line(report: Report) -> str:
    """Return a line such as '3 schedules in 2 workflows: 1 error and 2 warnings (1 ignored)'."""
    totals = []
    for severity in _SEVERITIES:
        total = report.total(severity)
        if total:
            totals.append(count(total, severity))
    if not totals:
        totals.append("no problems")

    checked = f"{count(report.schedules, 'schedule')} in {count(report.workflows, 'workflow')}"
    line = f"{checked}: {listed(totals)}"
    if report.ignored:
        line += f" ({report.ignored} ignored)"
    return line


def _gutter(text: str) -> str:
    return style(text, fg="blue", bold=True)


def _excerpt(finding: Finding) -> _Excerpt:
    """Return a finding's source line, cut to a readable width around the start of its span."""
    line = finding.source_line
    start = finding.column - 1
    left = 0
    if len(line) > _WIDEST_EXCERPT:
        left = max(start - _WIDEST_EXCERPT // 2, 0)
    right = left + _WIDEST_EXCERPT
    end = min(finding.end_column - 1, right)

    before = line[left:start]
    if left > 0:
        before = "…" + before
    after = line[end:right]
    if right < len(line):
        after += "…"
    return _Excerpt(printable(before), printable(line[start:end]), printable(after))


def _display_width(text: str) -> int:
    """Return how many columns of a terminal `text` takes."""
    width = 0
    for character in text:
        if combining(character):
            continue
        if east_asian_width(character) in ("W", "F"):  # wide or full-width
            width += 2
        else:
            width += 1
    return width
