"""What `migrate` prints: a patch and the reasons for people, or one document for programs."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from difflib import unified_diff

from cronium_lint.base.text import count, listed, printable, shorten
from cronium_lint.workflow.migration import Migration, problem_json
from cronium_lint.workflow.problem import Problem
from cronium_lint.workflow.source import Source, decode

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_MOST_SHOWN = 5  # reasons of one rule in one file
_OVER = (
    "Nothing will run these schedules until a dispatcher serves this repository: set up `cronium sync` and "
    "`cronium dispatch` before you merge.\n"
    "GitHub e-mails a failed run to whoever started it, which will be the dispatcher: set up its alerts too."
)
_BACK = (
    "After you merge, run `cronium sync`: until the registry has the change, both will start the workflow."
)


@dataclass(frozen=True)
class Outcome:
    migrations: Mapping[str, Migration]  # by path
    reverse: bool
    force: bool
    written: bool

    @property
    def complete(self) -> bool:
        return all(one.status(self.force) == "migrated" for one in self.migrations.values())


def as_json(outcome: Outcome) -> dict[str, object]:
    files = [
        {
            "path": path,
            "status": (status := one.status(outcome.force)),
            "written": outcome.written and status == "migrated",
            "adds_workflow_dispatch": one.adds_dispatch,
            "reasons": [problem_json(reason, one.source) for reason in one.reasons],
            "notes": [problem_json(note, one.source) for note in one.notes],
            "diff": _diff(path, one) or None,
        }
        for path, one in outcome.migrations.items()
    ]
    return {"reverse": outcome.reverse, "files": files}


def as_text(outcome: Outcome) -> str:
    if not outcome.migrations:
        return f"Nothing to migrate: no workflow has {'an annotation' if outcome.reverse else 'on.schedule'}."
    patches: list[str] = []
    remarks: list[str] = []
    for path, one in outcome.migrations.items():
        status = one.status(outcome.force)
        if status == "migrated":
            patches.append(f"migrated {printable(path)}\n" if outcome.written else _diff(path, one))
        remarks += _remarks(path, one, status)
    return "\n".join([*filter(None, ["".join(patches)]), *remarks, _summary(outcome)])


def _diff(path: str, migration: Migration) -> str:
    if migration.content is None:
        return ""
    # git counts a UTF-8 byte order mark as part of the first line.
    mark = "\ufeff" if migration.source.bom and migration.source.encoding == "utf-8" else ""
    old, new = (_LINE.findall(mark + source.text) for source in (migration.source, decode(migration.content)))
    name = printable(path).lstrip("/")
    return "".join(map(_ended, unified_diff(old, new, f"a/{name}", f"b/{name}")))


def _ended(line: str) -> str:
    if line.endswith("\r"):  # alone, it would make a terminal overprint the line
        return line[:-1] + "\n"
    return line if line.endswith("\n") else line + "\n\\ No newline at end of file\n"


def _remarks(path: str, migration: Migration, status: str) -> Iterator[str]:
    label = "forced" if status == "migrated" else status
    seen: Counter[str] = Counter()
    for reason in migration.reasons:
        seen[reason.rule] += 1
        if seen[reason.rule] <= _MOST_SHOWN:
            yield _remark(label, path, reason, migration.source)
    for rule, total in seen.items():
        if total > _MOST_SHOWN:
            more = total - _MOST_SHOWN
            yield f"{label}[{rule}]: {more} more in {printable(path)}; --format json lists them\n"
    if status == "migrated":
        yield from (_remark("note", path, note, migration.source) for note in migration.notes)
        if migration.adds_dispatch:
            yield (
                f"note: {printable(path)} gains 'workflow_dispatch', and with it a Run button "
                "for everyone with write access\n"
            )


def _remark(label: str, path: str, problem: Problem, source: Source) -> str:
    line, column = source.position(problem.span.start)
    margin = " " * len(str(line))
    lines = [
        f"{label}[{problem.rule}]: {problem.message}",
        f"{margin}--> {path}:{line}:{column}",
        f"{line} | {shorten(source[source.line_at(problem.span.start)].strip(), 160)}",
        f"{margin} help: {problem.help}",
    ]
    return "".join(printable(line) + "\n" for line in lines)


def _summary(outcome: Outcome) -> str:
    totals: Counter[str] = Counter(one.status(outcome.force) for one in outcome.migrations.values())
    words = {
        "migrated": "migrated" if outcome.written else "ready",
        "held": "held back",
        "refused": "refused",
    }
    parts = [f"{total} {word}" for status, word in words.items() if (total := totals[status])]
    lines = [f"{count(len(outcome.migrations), 'scheduled workflow')}: {listed(parts)}."]
    if totals["migrated"] and not outcome.written:
        lines.append("Nothing was changed. Add --write to apply the diff.")
    if totals["held"]:
        lines.append("To move a held workflow as it is, name it and add --force.")
    if totals["migrated"]:
        lines.append(_BACK if outcome.reverse else _OVER)
    return "\n".join(lines)
