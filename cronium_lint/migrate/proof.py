"""The proof that an edited file holds the same data as before, apart from what was meant to change."""

from collections.abc import Mapping, Sequence

from cronium_lint.workflow.problem import Problem, Unreadable
from cronium_lint.workflow.read import parse_source
from cronium_lint.workflow.source import Span, decode
from cronium_lint.workflow.tree import Node
from cronium_lint.workflow.triggers import DISPATCH, SCHEDULE, TIMED_INPUT


def parse_edited(content: bytes, old_root: Node, new_values: Mapping[Node, str], span: Span) -> Node:
    """Return the root of an edited file, in which the old scalars in `new_values` must have those values.

    Raises Unreadable, at `span`, if anything else has changed but the schedules and the timed input.
    """
    try:
        new_root = parse_source(decode(content), len(content)).root
    except Unreadable as unreadable:
        raise unsafe_edit(span, [unreadable.problem]) from unreadable
    if not _same_nodes(_nodes_that_stay(old_root), _nodes_that_stay(new_root), new_values):
        raise unsafe_edit(span)
    return new_root


def unsafe_edit(span: Span, errors: Sequence[Problem] = ()) -> Unreadable:
    """Return the error that refuses a migration whose edits didn't give the intended file."""
    if errors:
        message = f"rewriting these lines would leave an error ({errors[0].message})"
    else:
        message = "rewriting these lines would change more than the schedules"
    help = "move this one by hand, or first take anchors and unusual comments out of 'on'"
    return Unreadable(Problem("layout", span, message, help))


def _nodes_that_stay(root: Node) -> list[Node]:
    return [
        *_children(root, skip=["on"]),
        *_children(root.get("on"), skip=[SCHEDULE, DISPATCH]),
        *_children(root.get("on", DISPATCH), skip=["inputs"]),
        *_children(root.get("on", DISPATCH, "inputs"), skip=[TIMED_INPUT]),
    ]


def _same_nodes(old_nodes: list[Node], new_nodes: list[Node], new_values: Mapping[Node, str]) -> bool:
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
            if not _same_shape(old, new, new_values.get(old, old.value)):
                return False
            if old.value is None and (old, new) not in compared:
                compared.add((old, new))
                pending.append((_children(old), _children(new)))
    return True


def _same_shape(old: Node, new: Node, expected_value: str | None) -> bool:
    """Compare two nodes without their children."""
    same_kind = (old.items is None) == (new.items is None)
    return same_kind and new.value == expected_value and old.style == new.style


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
