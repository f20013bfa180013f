"""Decides what becomes of one workflow: its new bytes, and every reason to hold them back."""

import re
from collections.abc import Iterable, Mapping, Sequence

from cronium_lint.migrate import cautions
from cronium_lint.migrate.behaviour import Move, behaviour_changes
from cronium_lint.migrate.callees import UNREAD, callee_problems
from cronium_lint.migrate.comparison import same_but_for_schedule
from cronium_lint.migrate.layout import layout_of
from cronium_lint.migrate.to_annotations import to_annotations
from cronium_lint.migrate.to_native import as_native, losses, to_native
from cronium_lint.workflow.events import dispatched
from cronium_lint.workflow.migration import Migration
from cronium_lint.workflow.problem import Problem, Unreadable
from cronium_lint.workflow.read import Workflow, parse_source, read_workflow
from cronium_lint.workflow.source import Source, Span, decode
from cronium_lint.workflow.tree import Node
from cronium_lint.workflow.triggers import dispatch_key, native_schedules

_SCHEDULE_KEY = re.compile(r"""(?<![\w-])schedule["']?\s*[:：]""")


def plan(content: bytes, neighbours: Mapping[str, bytes], *, reverse: bool = False) -> Migration | None:
    """None if there is nothing to move. `neighbours` are the folder's workflows, by file name."""
    workflow = read_workflow(content)
    try:
        return (
            _back(workflow, len(content), neighbours)
            if reverse
            else _over(workflow, len(content), neighbours)
        )
    except Unreadable as unreadable:
        return Migration(workflow.source, None, [unreadable.problem])


def _over(workflow: Workflow, size: int, neighbours: Mapping[str, bytes]) -> Migration | None:
    source = workflow.source
    if not _SCHEDULE_KEY.search(source.text):
        return None
    tree = parse_source(source, size)
    root = tree.root
    if (key := (root.get("on") or Node(0, 0)).key("schedule")) is None:
        return None
    content = source.edited(to_annotations(layout_of(source, tree), workflow))
    after = read_workflow(content)
    # A missing input is a reason to hold back, below, and not an error that the edit made.
    if errors := [error for error in after.errors if not _lacks_input(error, after)]:
        older = [error for error in workflow.errors if error.message == errors[0].message]
        raise Unreadable(older[0]) if older else _unsafe(key.span, errors)
    moved = set(native_schedules(root))
    wanted = moved | {entry.schedule for entry in workflow.entries}
    if {entry.schedule for entry in after.entries} != wanted or native_schedules(
        _checked(root, content, key.span)
    ):
        raise _unsafe(key.span)
    inputs = [entry.options.inputs for entry in after.entries if entry.schedule in moved]
    reasons, notes = _consequences(source, root, inputs, neighbours, reverse=False)
    reasons += cautions.never_ran(root)
    notes += cautions.faster_than_before(root)
    return Migration(source, content, _in_order(reasons), _in_order(notes), dispatch_key(root) is None)


def _back(workflow: Workflow, size: int, neighbours: Mapping[str, bytes]) -> Migration | None:
    source = workflow.source
    if errors := [error for error in workflow.errors if not _lacks_input(error, workflow)]:
        return Migration(source, None, errors)
    if not workflow.schedules:
        return None
    tree, place = parse_source(source, size), workflow.schedules[0].span
    content = source.edited(to_native(layout_of(source, tree), workflow))
    wanted = {*native_schedules(tree.root), *map(as_native, workflow.schedules)}
    after = read_workflow(content)
    if (
        set(native_schedules(_checked(tree.root, content, place))) != wanted
        or after.annotations
        or after.errors
    ):
        raise _unsafe(place, after.errors)
    inputs = [entry.options.inputs for entry in workflow.entries]
    reasons, notes = _consequences(source, tree.root, inputs, neighbours, reverse=True)
    return Migration(source, content, _in_order([*losses(workflow), *reasons]), _in_order(notes))


def _consequences(
    source: Source,
    root: Node,
    inputs: Iterable[Mapping[str, str]],
    neighbours: Mapping[str, bytes],
    *,
    reverse: bool,
) -> tuple[list[Problem], list[Problem]]:
    """The reasons to hold back, and the notes."""
    reasons = list(cautions.generated(source, root))
    notes: list[Problem] = []
    for given in {tuple(given.items()): given for given in inputs}.values():
        move = Move(source, root, given, reverse)
        reasons += behaviour_changes(move)
        if not reverse:
            reasons += cautions.joined_groups(root, move.expressions)
            notes += cautions.undecidable(move.expressions)
        for problem in callee_problems(root, dispatched(root, given), neighbours):
            (notes if problem.rule == UNREAD else reasons).append(problem)
    return reasons, notes


def _lacks_input(error: Problem, workflow: Workflow) -> bool:
    return error.rule == "invalid-input" and any(error.span == one.span for one in workflow.schedules)


def _checked(old: Node, content: bytes, place: Span) -> Node:
    try:
        new = parse_source(decode(content), len(content)).root
    except Unreadable as unreadable:
        raise _unsafe(place, [unreadable.problem]) from unreadable
    if not same_but_for_schedule(old, new):
        raise _unsafe(place)
    return new


def _unsafe(place: Span, errors: Sequence[Problem] = ()) -> Unreadable:
    outcome = f"leave an error ({errors[0].message})" if errors else "change more than the schedules"
    help = "move this one by hand, or first take anchors and unusual comments out of 'on'"
    return Unreadable(Problem("layout", place, f"rewriting these lines would {outcome}", help))


def _in_order(problems: Iterable[Problem]) -> list[Problem]:
    return sorted(dict.fromkeys(problems), key=lambda problem: problem.span)
