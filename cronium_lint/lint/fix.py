"""`lint --fix`: corrects the errors that have one right answer."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from cronium_lint.base.files import write_atomically
from cronium_lint.workflow.paths import Target, read_bytes
from cronium_lint.workflow.read import read_workflow
from cronium_lint.workflow.source import Edit

_MOST_ROUNDS = 12


def fix_files(targets: Iterable[Target]) -> Iterator[Path]:
    """Correct the workflows on disk, and yield the path of each as it is written."""
    for target in targets:
        for path in target.files():
            content = read_bytes(path)
            corrected = apply_fixes(content)
            if corrected != content:
                write_atomically(path, corrected)
                yield path


def apply_fixes(content: bytes) -> bytes:
    """Return a workflow with its fixes applied.

    It works in rounds, since one fix may uncover the next. A line has at most one fix in a round, so no
    two edits overlap.
    """
    workflow = read_workflow(content)
    for _ in range(_MOST_ROUNDS):
        edits: list[Edit] = []
        for error in workflow.errors:
            edits.extend(error.fix)
        if not edits:
            break
        candidate = workflow.source.edited(edits)
        workflow = read_workflow(candidate)
        if any(error.rule == "yaml-syntax" for error in workflow.errors):
            break  # never trade a small error for broken YAML
        content = candidate
    return content
