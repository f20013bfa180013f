"""Applies a workflow's ignore= options, and reports those that silence nothing."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cronium_lint.workflow.annotation import Annotation
from cronium_lint.workflow.problem import Problem
from cronium_lint.workflow.read import Workflow
from cronium_lint.workflow.source import Span

# Whether these fire depends on the base. The commit hook compares with HEAD, and would report as unused
# an ignore that the pull request still needs.
_NEVER_UNUSED = (
    "reschedule-double-run",
    "reschedule-skipped-run",
    "base-unavailable",
    "schedule-removed",
    "needs-dispatcher",
    "unused-ignore",
    "ignored-folder",  # it fires only where the server is known
    # And these fire only with --config.
    "policy",
    "unknown-channel",
)


class _Ignore(NamedTuple):
    """One rule that an ignore= option names."""

    rule: str
    span: Span
    annotation: Annotation


def is_ignored(rule: str, span: Span, workflow: Workflow) -> bool:
    """Tell whether one of a workflow's ignore= options silences `rule` at `span`."""
    return any(_silences(ignore, rule, span, workflow) for ignore in _ignores(workflow))


def unused_ignores(problems: Sequence[Problem], workflow: Workflow) -> Iterator[Problem]:
    """Report each ignore= that silences none of `problems`."""
    if workflow.errors:
        return  # a schedule with an error wasn't checked
    for ignore in _ignores(workflow):
        if ignore.rule in _NEVER_UNUSED:
            continue
        is_used = any(_silences(ignore, problem.rule, problem.span, workflow) for problem in problems)
        if not is_used:
            message = f"ignore={ignore.rule} silences nothing here"
            yield Problem("unused-ignore", ignore.span, message, "remove it, so that it hides nothing later")


def _ignores(workflow: Workflow) -> Iterator[_Ignore]:
    for annotation in workflow.annotations:
        for option in annotation.options:
            if option.name != "ignore" or not option.value:
                continue
            for rule in option.value.text.split(","):
                yield _Ignore(rule.strip().lower(), option.span, annotation)


def _silences(ignore: _Ignore, rule: str, span: Span, workflow: Workflow) -> bool:
    """Tell whether `ignore` covers a problem.

    On a line of options alone, it covers the whole file. On a schedule's line, it covers everything but
    the other schedules.
    """
    if ignore.rule != rule:
        return False
    if not ignore.annotation.schedule:
        return True
    annotation = _annotation_at(span.start, workflow)
    if annotation is None or not annotation.schedule:
        return True
    return annotation is ignore.annotation


def _annotation_at(index: int, workflow: Workflow) -> Annotation | None:
    for annotation in workflow.annotations:
        if annotation.span.start <= index < annotation.span.end:
            return annotation
    return None
