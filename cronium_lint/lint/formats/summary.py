"""The step summary in GitHub Actions: how the schedules change, and every finding, as Markdown."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import islice

from cronium_lint.base.instants import readable
from cronium_lint.base.text import code_span, shorten
from cronium_lint.lint.context import Version
from cronium_lint.lint.findings import Change, Finding, Report
from cronium_lint.lint.formats.text import totals_line
from cronium_lint.lint.windows import SYNC_ADVICE, windows_in_words
from cronium_lint.model.entry import Entry
from cronium_lint.schedule.hazards import Hazard, common_zone
from cronium_lint.schedule.schedule import Schedule, runs_after
from cronium_lint.schedule.words import in_words

_RUNS_SHOWN = 3
_LONGEST_CODE_IN_CELL = 200


def blocks(report: Report) -> Iterator[str]:
    yield f"## cronium\n\n{totals_line(report)}"
    for change in report.changes:
        yield from _change_blocks(change, report.now)
    if report.findings:
        yield "### Findings"
        for finding in report.findings:
            yield _finding_item(finding)


def _change_blocks(change: Change, now: datetime) -> Iterator[str]:
    yield f"### {code_span(change.path)}"
    table = [
        "| | Schedules | Next runs |",
        "|---|---|---|",
        _table_row("Before", change.before, now),
        _table_row("After", change.after, now),
    ]
    yield "\n".join(table)

    doubling = [hazard for hazard in change.hazards if hazard.doubles]
    skipping = [hazard for hazard in change.hazards if not hazard.doubles]
    if doubling:
        yield _merge_warning(change, doubling, now, outcome="runs twice")
    if skipping:
        yield _merge_warning(change, skipping, now, outcome="misses a run")


def _merge_warning(change: Change, hazards: Sequence[Hazard], now: datetime, outcome: str) -> str:
    windows = windows_in_words(hazards, change.before.schedules, change.after.schedules, now)
    return f"> [!WARNING]\n> **Don't merge {windows}**, or the workflow {outcome}; {SYNC_ADVICE}."


def _table_row(label: str, version: Version, now: datetime) -> str:
    schedules = [_describe_entry(entry) for entry in version.entries]
    for schedule in version.native:
        schedules.append(f"{_describe_schedule(schedule)}, by `on.schedule`")

    zone = common_zone(version.schedules)
    runs = islice(runs_after(version.working_schedules, now), _RUNS_SHOWN)
    times = [readable(run, zone) for run in runs]
    return f"| {label} | {_cell(schedules)} | {_cell(times)} |"


def _cell(lines: Sequence[str]) -> str:
    if not lines:
        return "none"
    return "<br>".join(lines)


def _describe_entry(entry: Entry) -> str:
    parts = [_describe_schedule(entry.working_schedule)]
    for name, value in entry.options.written.items():
        if name == "timezone":
            continue  # the schedule's description names it
        value_text = str(value)
        if isinstance(value, bool):
            value_text = value_text.lower()
        parts.append(_code_in_cell(f"{name}={value_text}"))
    return " ".join(parts)


def _describe_schedule(schedule: Schedule) -> str:
    words = in_words(schedule).replace("*", r"\*")
    return f"{words}: {_code_in_cell(schedule.text)}"


def _code_in_cell(text: str) -> str:
    """Return `text` as a code span that is safe in a table.

    A table is split at '|' even inside a code span, and a backslash before it would undo its escape.
    """
    code = code_span(shorten(text, _LONGEST_CODE_IN_CELL))
    return re.sub(r"\\*\|", r"\\|", code)


def _finding_item(finding: Finding) -> str:
    location = code_span(f"{finding.path}:{finding.line}")
    lines = [f"- **{finding.severity}** `{finding.rule}` in {location}"]
    for line in finding.lines:
        lines.append(code_span(line))
    return "<br>".join(lines)
