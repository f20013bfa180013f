"""Plans one workflow's migration: its new content, and every reason to hold it back.

The new content is read again and compared with the old, so that a bad edit is refused and never written.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from cronium_lint.migrate import cautions
from cronium_lint.migrate.behaviour import TriggerChange, behaviour_changes
from cronium_lint.migrate.called_workflows import UNCHECKED_RULE, called_workflow_problems
from cronium_lint.migrate.layout import layout_of
from cronium_lint.migrate.to_annotations import to_annotations
from cronium_lint.migrate.to_native import as_native, lost_features, to_native
from cronium_lint.model.entry import Entry
from cronium_lint.workflow.migration import Migration
from cronium_lint.workflow.problem import Problem, Unreadable
from cronium_lint.workflow.read import Workflow, parse_source, read_workflow
from cronium_lint.workflow.source import Source, Span, decode
from cronium_lint.workflow.tree import Node
from cronium_lint.workflow.triggers import DISPATCH, dispatch_key, native_schedules

_SCHEDULE_KEY = re.compile(r"""(?<![\w-])schedule["']?\s*[:：]""")


class _Review(NamedTuple):
    """What a change of trigger would mean for a workflow."""

    reasons: list[Problem]  # these hold the migration back
    notes: list[Problem]


def plan(content: bytes, neighbours: Mapping[str, bytes], *, reverse: bool = False) -> Migration | None:
    """Return a workflow's migration, or None if it has nothing to move.

    `neighbours` are the workflows in the same folder, by file name, which this one may call.
    """
    workflow = read_workflow(content)
    try:
        if reverse:
            return _plan_reverse(workflow, len(content), neighbours)
        return _plan_forward(workflow, len(content), neighbours)
    except Unreadable as unreadable:
        return Migration(workflow.source, content=None, reasons=[unreadable.problem])


def _plan_forward(workflow: Workflow, size: int, neighbours: Mapping[str, bytes]) -> Migration | None:
    """Plan the move from `on.schedule` to annotations. Raises Unreadable."""
    source = workflow.source
    if not _SCHEDULE_KEY.search(source.text):
        return None
    tree = parse_source(source, size)
    root = tree.root
    triggers = root.get("on")
    if triggers is None:
        return None
    schedule_key = triggers.key("schedule")
    if schedule_key is None:
        return None

    edits = to_annotations(layout_of(source, tree), workflow)
    content = source.edited(edits)
    rewritten = read_workflow(content)
    _check_no_errors(workflow, rewritten, schedule_key.span)

    moved = set(native_schedules(root))
    already_annotated = {entry.schedule for entry in workflow.entries}
    annotated = {entry.schedule for entry in rewritten.entries}
    if annotated != moved | already_annotated:
        raise _unsafe_rewrite(schedule_key.span)
    new_root = _parse_rewritten(content, root, schedule_key.span)
    if native_schedules(new_root):
        raise _unsafe_rewrite(schedule_key.span)

    moved_entries = [entry for entry in rewritten.entries if entry.schedule in moved]
    review = _review(source, root, moved_entries, neighbours, reverse=False)
    review.reasons.extend(cautions.never_ran(root))
    review.notes.extend(cautions.more_runs(root))
    return Migration(
        source,
        content,
        reasons=_in_file_order(review.reasons),
        notes=_in_file_order(review.notes),
        adds_dispatch=dispatch_key(root) is None,
    )


def _plan_reverse(workflow: Workflow, size: int, neighbours: Mapping[str, bytes]) -> Migration | None:
    """Plan the move from annotations to `on.schedule`. Raises Unreadable."""
    source = workflow.source
    errors = _blocking_errors(workflow)
    if errors:
        return Migration(source, content=None, reasons=errors)
    if not workflow.schedules:
        return None
    tree = parse_source(source, size)
    root = tree.root
    span = workflow.schedules[0].span

    edits = to_native(layout_of(source, tree), workflow)
    content = source.edited(edits)
    rewritten = read_workflow(content)

    already_native = set(native_schedules(root))
    moved = {as_native(scheduled) for scheduled in workflow.schedules}
    new_root = _parse_rewritten(content, root, span)
    native = set(native_schedules(new_root))
    if native != moved | already_native or rewritten.annotations or rewritten.errors:
        raise _unsafe_rewrite(span, rewritten.errors)

    review = _review(source, root, workflow.entries, neighbours, reverse=True)
    reasons = [*lost_features(workflow), *review.reasons]
    return Migration(source, content, reasons=_in_file_order(reasons), notes=_in_file_order(review.notes))


def _review(
    source: Source, root: Node, entries: Iterable[Entry], neighbours: Mapping[str, bytes], *, reverse: bool
) -> _Review:
    """Find what would behave differently, for each distinct set of inputs that `entries` send."""
    reasons = list(cautions.generated_file(source, root))
    notes: list[Problem] = []
    distinct_inputs = {tuple(entry.options.inputs.items()): entry.options.inputs for entry in entries}
    for inputs in distinct_inputs.values():
        change = TriggerChange(source, root, inputs, reverse)
        reasons.extend(behaviour_changes(change))
        if not reverse:
            reasons.extend(cautions.shared_concurrency_groups(root, change.expressions))
            notes.extend(cautions.outside_effects(change.expressions))
        for problem in called_workflow_problems(root, change.dispatch, neighbours):
            if problem.rule == UNCHECKED_RULE:
                notes.append(problem)
            else:
                reasons.append(problem)
    return _Review(reasons, notes)


def _in_file_order(problems: Iterable[Problem]) -> list[Problem]:
    """Return the problems by position, without duplicates."""
    return sorted(dict.fromkeys(problems), key=lambda problem: problem.span)


def _blocking_errors(workflow: Workflow) -> list[Problem]:
    """Return the errors that rule a migration out. A missing input only holds it back."""
    schedule_spans = {scheduled.span for scheduled in workflow.schedules}
    errors = []
    for error in workflow.errors:
        is_missing_input = error.rule == "invalid-input" and error.span in schedule_spans
        if not is_missing_input:
            errors.append(error)
    return errors


def _check_no_errors(original: Workflow, rewritten: Workflow, span: Span) -> None:
    """Raise Unreadable if the rewritten workflow has an error, with the original's own if it had it too."""
    errors = _blocking_errors(rewritten)
    if not errors:
        return
    for earlier_error in original.errors:
        # The edit moves an error's span, so its message is what identifies it.
        if earlier_error.message == errors[0].message:
            raise Unreadable(earlier_error)
    raise _unsafe_rewrite(span, errors)


def _parse_rewritten(content: bytes, old_root: Node, span: Span) -> Node:
    """Return the root of the new content. Raises Unreadable unless only its schedules have changed."""
    try:
        new_root = parse_source(decode(content), len(content)).root
    except Unreadable as unreadable:
        raise _unsafe_rewrite(span, [unreadable.problem]) from unreadable
    if not _same_except_for_schedule(old_root, new_root):
        raise _unsafe_rewrite(span)
    return new_root


def _unsafe_rewrite(span: Span, errors: Sequence[Problem] = ()) -> Unreadable:
    if errors:
        message = f"rewriting these lines would leave an error ({errors[0].message})"
    else:
        message = "rewriting these lines would change more than the schedules"
    help = "move this one by hand, or first take anchors and unusual comments out of 'on'"
    return Unreadable(Problem("layout", span, message, help))


def _same_except_for_schedule(old_root: Node, new_root: Node) -> bool:
    """Tell whether two workflows differ only in `on.schedule`, and an added, empty `workflow_dispatch`."""
    may_differ = ["schedule"]
    new_dispatch = new_root.get("on", DISPATCH)
    if new_dispatch and new_dispatch.is_null and not dispatch_key(old_root):
        may_differ.append(DISPATCH)
    old_nodes = _children(old_root, skip=["on"]) + _children(old_root.get("on"), skip=may_differ)
    new_nodes = _children(new_root, skip=["on"]) + _children(new_root.get("on"), skip=may_differ)
    return _same_nodes(old_nodes, new_nodes)


def _same_nodes(old_nodes: list[Node], new_nodes: list[Node]) -> bool:
    """Compare two lists of nodes in depth.

    It takes a loop, since a chain of aliases can be deeper than Python's stack.
    """
    compared: set[tuple[Node, Node]] = set()  # so that an alias is never expanded
    pending = [(old_nodes, new_nodes)]
    while pending:
        old_siblings, new_siblings = pending.pop()
        if len(old_siblings) != len(new_siblings):
            return False
        for old, new in zip(old_siblings, new_siblings, strict=True):
            if not _same_shape(old, new):
                return False
            if old.value is None and (old, new) not in compared:
                compared.add((old, new))
                pending.append((_children(old), _children(new)))
    return True


def _same_shape(old: Node, new: Node) -> bool:
    """Compare two nodes without their children."""
    same_kind = (old.items is None) == (new.items is None)
    return same_kind and old.value == new.value and old.style == new.style


def _children(node: Node | None, skip: Sequence[str] = ()) -> list[Node]:
    """Return a sequence's items, or a mapping's keys and values except those named in `skip`."""
    if node is None:
        return []
    if not node.pairs:
        return node.items or []
    children = []
    for name, (key, value) in node.pairs.items():
        if name not in skip:
            children += [key, value]
    return children
