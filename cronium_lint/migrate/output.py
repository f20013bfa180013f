"""What `migrate` prints: a patch and the reasons for people, or one JSON document for programs."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from difflib import unified_diff

from cronium_lint.base.text import count, listed, printable, shorten
from cronium_lint.workflow.migration import Migration, Status, problem_json
from cronium_lint.workflow.problem import Problem
from cronium_lint.workflow.source import Source, decode
from cronium_lint.workflow.triggers import TIMED_INPUT

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_MOST_SHOWN = 5  # reasons of one rule in one file
_WIDEST_EXCERPT = 160
_MOST_UNREAD_SHOWN = 6
_FORWARD_ADVICE = (
    "Only a dispatcher runs these schedules, so check that one serves this repository before you merge. "
    "One that scans your organization finds them by itself.\n"
    "GitHub e-mails a failed run to whoever started it, which will be the dispatcher: set up its alerts too."
)
_REVERSE_ADVICE = (
    "Until the dispatcher has seen the merge, both will start the workflow. "
    "One that scans your organization sees it by itself; any other needs `cronium sync`."
)
_REWRITE_ADVICE = (
    f"A rewritten workflow knows its timed runs by the input {TIMED_INPUT}. "
    "Whoever fills that in by hand gets a run that acts like a timed one."
)


@dataclass(frozen=True)
class Outcome:
    """The migrations of one run of `migrate`, and the flags that it ran with."""

    migrations: Mapping[str, Migration]  # by path
    reverse: bool
    force: bool
    written: bool

    @property
    def all_migrated(self) -> bool:
        return all(migration.status(self.force) == "migrated" for migration in self.migrations.values())


def as_json(outcome: Outcome) -> dict[str, object]:
    files = []
    for path, migration in outcome.migrations.items():
        status = migration.status(outcome.force)
        files.append(
            {
                "path": path,
                "status": status,
                "written": outcome.written and status == "migrated",
                "adds_workflow_dispatch": migration.adds_dispatch,
                "rewritten": migration.is_rewritten,
                "also_changes": list(migration.companions),
                "reasons": [problem_json(reason, migration.source) for reason in migration.reasons],
                "notes": [problem_json(note, migration.source) for note in migration.notes],
                "unread": list(migration.unread),
                "diff": _diff(path, migration) or None,
            }
        )
    return {"reverse": outcome.reverse, "files": files}


def as_text(outcome: Outcome) -> str:
    """Return the patch, or the files that were written, then the reasons and notes, then a summary."""
    if not outcome.migrations:
        if outcome.reverse:
            return "Nothing to migrate: no workflow has an annotation."
        return "Nothing to migrate: no workflow has on.schedule."

    changes = ""
    remarks: list[str] = []
    for path, migration in outcome.migrations.items():
        status = migration.status(outcome.force)
        if status != "migrated":
            remarks.extend(_reasons(path, migration, label=status))
            continue
        if outcome.written:
            changes += f"migrated {printable(path)}\n"
            changes += "".join(f"  and edited {printable(other)}\n" for other in migration.companions)
        else:
            changes += _diff(path, migration)
        remarks.extend(_reasons(path, migration, label="forced"))
        remarks.extend(_notes(path, migration))

    paragraphs = [*remarks, _summary(outcome)]
    if changes:
        paragraphs.insert(0, changes)
    return "\n".join(paragraphs)


def _diff(path: str, migration: Migration) -> str:
    """Return a migration as a patch that git can apply, or an empty string if it is refused."""
    if migration.content is None:
        return ""
    patch = _file_diff(path, migration.source, migration.content)
    for other_path, companion in migration.companions.items():
        patch += _file_diff(other_path, companion.source, companion.content)
    return patch


def _file_diff(path: str, source: Source, content: bytes) -> str:
    byte_order_mark = ""
    if source.bom and source.encoding == "utf-8":
        byte_order_mark = "\ufeff"  # git counts it as part of the first line
    old_lines = _LINE.findall(byte_order_mark + source.text)
    new_lines = _LINE.findall(byte_order_mark + decode(content).text)
    name = printable(path).lstrip("/")
    diff_lines = unified_diff(old_lines, new_lines, f"a/{name}", f"b/{name}")
    return "".join(_with_newline(line) for line in diff_lines)


def _with_newline(diff_line: str) -> str:
    if diff_line.endswith("\n"):
        return diff_line
    if diff_line.endswith("\r"):  # alone, it would make a terminal overprint the line
        return diff_line.removesuffix("\r") + "\n"
    return diff_line + "\n\\ No newline at end of file\n"


def _reasons(path: str, migration: Migration, label: str) -> Iterator[str]:
    """Yield a paragraph for each of the first few reasons of a rule, and then count the rest."""
    count_by_rule: Counter[str] = Counter()
    for reason in migration.reasons:
        count_by_rule[reason.rule] += 1
        if count_by_rule[reason.rule] <= _MOST_SHOWN:
            yield _render_problem(label, path, reason, migration.source)
    for rule, total in count_by_rule.items():
        hidden = total - _MOST_SHOWN
        if hidden > 0:
            yield f"{label}[{rule}]: {hidden} more in {printable(path)}; --format json lists them\n"


def _notes(path: str, migration: Migration) -> Iterator[str]:
    for note in migration.notes:
        yield _render_problem("note", path, note, migration.source)
    if migration.adds_dispatch:
        yield (
            f"note: {printable(path)} gains 'workflow_dispatch', and with it a Run button "
            "for everyone with write access\n"
        )


def _render_problem(label: str, path: str, problem: Problem, source: Source) -> str:
    line_number, column = source.position(problem.span.start)
    source_line = source[source.line_at(problem.span.start)].strip()
    margin = " " * len(str(line_number))
    lines = [
        f"{label}[{problem.rule}]: {problem.message}",
        f"{margin}--> {path}:{line_number}:{column}",
        f"{line_number} | {shorten(source_line, _WIDEST_EXCERPT)}",
        f"{margin} help: {problem.help}",
    ]
    return "".join(printable(line) + "\n" for line in lines)


def _summary(outcome: Outcome) -> str:
    """Return how many workflows have each status, and what to do next."""
    totals = Counter(migration.status(outcome.force) for migration in outcome.migrations.values())
    labels: dict[Status, str] = {"migrated": "ready", "held": "held back", "refused": "refused"}
    if outcome.written:
        labels["migrated"] = "migrated"
    parts = [f"{totals[status]} {label}" for status, label in labels.items() if totals[status]]
    workflows = count(len(outcome.migrations), "scheduled workflow")

    lines = [f"{workflows}: {listed(parts)}."]
    if totals["migrated"] and not outcome.written:
        lines.append("Nothing was changed. Add --write to apply the diff.")
    rewritable: Counter[Status] = Counter()
    for migration in outcome.migrations.values():
        if migration.can_be_rewritten:
            rewritable[migration.status(outcome.force)] += 1
    if rewritable["held"]:
        lines.append(
            f"--rewrite would move {count(rewritable['held'], 'held workflow')}, by editing expressions."
        )
    if rewritable["migrated"] and outcome.written:
        lines.append("To add --rewrite for a workflow that has just moved, restore its file first.")
    if totals["held"]:
        lines.append("To move a held workflow although it would change, name it and add --force.")
    if totals["migrated"]:
        lines += _advice(outcome)
    return "\n".join(lines)


def _advice(outcome: Outcome) -> Iterator[str]:
    """Yield what holds for all the workflows that move, so that it is said once."""
    moved = [one for one in outcome.migrations.values() if one.status(outcome.force) == "migrated"]
    unread = set()
    for migration in moved:
        for reference in migration.unread:
            name, _, _version = reference.partition("@")
            unread.add(name)
    if unread:
        names = [printable(name) for name in sorted(unread)[:_MOST_UNREAD_SHOWN]]
        if len(unread) > len(names):
            names.append(f"{len(unread) - len(names):,} more that --format json lists")
        yield f"Not read, though they may test the event too: {listed(names)}."
    if any(migration.is_rewritten for migration in moved):
        yield _REWRITE_ADVICE
    yield _REVERSE_ADVICE if outcome.reverse else _FORWARD_ADVICE
