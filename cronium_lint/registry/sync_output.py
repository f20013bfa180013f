"""What `sync` prints: as text, as JSON, and for GitHub Actions."""

from collections.abc import Iterator
from dataclasses import asdict

from cronium_lint.base.actions import annotation
from cronium_lint.base.errors import CroniumError
from cronium_lint.base.redaction import redact
from cronium_lint.base.text import code_span, count, printable
from cronium_lint.registry.export import Export
from cronium_lint.registry.stores import Store
from cronium_lint.registry.sync import SyncResult

_HEADING = "## cronium sync"
_TITLE = "cronium sync"


def problem_lines(result: SyncResult, *, check: bool) -> list[str]:
    lines = [f"error: {_effect(job, result)}: {error}" for job, error in result.errors.items()]
    lines += [f"error: {message}" for message in _unread_messages(result)]
    lines += [f"warning: {warning}" for warning in _warnings(result, check=check)]
    return [printable(line) for line in lines]


def result_text(result: SyncResult, store: Store, *, check: bool) -> str:
    lines = [
        f"read {repository.name} from {repository.source}" for repository in result.read if repository.source
    ]
    if store.creation_note:
        lines.append(store.creation_note)
    for change, jobs in asdict(result.difference).items():
        lines += [f"{change:<8}{job}" for job in jobs]
    lines.append(f"{store.location} {_outcome(result, check=check)}")
    return "\n".join(map(printable, lines))


def result_json(result: SyncResult) -> dict[str, object]:
    messages = {**result.errors, **result.unread}
    problems = [{"subject": subject, "message": str(message)} for subject, message in messages.items()]
    return {
        "changed": result.changed,
        "errors": _count_errors(result),
        "jobs": asdict(result.difference),
        "problems": problems,
    }


def step_outputs(result: SyncResult) -> dict[str, int | bool]:
    return {
        "changed": result.changed,
        "errors": _count_errors(result),
        "warnings": len(_warnings(result, check=False)),
    }


def annotations(result: SyncResult, *, check: bool) -> Iterator[str]:
    """Yield a workflow command for each problem. In a clone, an error is shown at its line."""
    clone = _clone_export(result)
    for job, error in result.errors.items():
        properties: dict[str, object] = {"title": _TITLE}
        if clone:
            _, _, workflow = job.rpartition("/")
            properties = {"file": f"{clone.folder}/{workflow}", "line": error.line, **properties}
        yield annotation("error", [error.message, f"help: {error.help}", _effect(job, result)], properties)
    for message in _unread_messages(result):
        yield annotation("error", [message], {"title": _TITLE})
    for warning in _warnings(result, check=check):
        yield annotation("warning", [warning], {"title": _TITLE})


def summary_blocks(result: SyncResult, *, check: bool) -> Iterator[str]:
    yield _HEADING
    yield f"The registry {_outcome(result, check=check)}."
    for line in problem_lines(result, check=check):
        yield f"- {code_span(line)}"
    for change, jobs in asdict(result.difference).items():
        for job in jobs:
            yield f"- **{change}** {code_span(job)}"


def failure_annotation(error: CroniumError) -> str:
    return annotation("error", _failure_lines(error), {"title": _TITLE})


def failure_summary_blocks(error: CroniumError) -> list[str]:
    return [_HEADING, "**Nothing was synced.**", *map(code_span, _failure_lines(error))]


def _failure_lines(error: CroniumError) -> list[str]:
    lines = [redact(error.message)]
    if error.fix:
        lines.append(f"help: {redact(error.fix)}")
    return lines


def _outcome(result: SyncResult, *, check: bool) -> str:
    if not result.changed:
        state = "is up to date"
    elif check:
        state = "is out of date"
    else:
        state = "was updated"
    return f"{state}: {count(result.jobs, 'job')}"


def _unread_messages(result: SyncResult) -> list[str]:
    return [f"{name} was left as it is: {error}" for name, error in result.unread.items()]


def _clone_export(result: SyncResult) -> Export | None:
    """Return what was read from a clone, if the sync was of one."""
    for repository in result.read:
        if repository.source:
            return repository.export
    return None


def _effect(job: str, result: SyncResult) -> str:
    """Return what an error means for its job."""
    clone = _clone_export(result)
    _, _, workflow = job.rpartition("/")
    if clone and workflow in clone.links:
        return f"{job} is not exported"
    return f"{job} keeps its last good entry, if it has one"


def _warnings(result: SyncResult, *, check: bool) -> list[str]:
    warnings = [str(displaced) for displaced in result.displaced]
    if check:
        warnings = [f"without --check, {warning}" for warning in warnings]
    for repository in result.read:
        warnings += repository.warnings
    return warnings


def _count_errors(result: SyncResult) -> int:
    return len(result.errors) + len(result.unread)
