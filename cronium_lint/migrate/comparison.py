"""The proof, before anything is written, that an edit changed the schedules and nothing else."""

from cronium_lint.workflow.tree import Node
from cronium_lint.workflow.triggers import DISPATCH, dispatch_key


def same_but_for_schedule(old: Node, new: Node) -> bool:
    """`new` may also have gained an empty `workflow_dispatch`."""
    added = new.get("on", DISPATCH)
    free = ("schedule", DISPATCH) if added and added.is_null and not dispatch_key(old) else ("schedule",)
    ones, others = ([*_children(root, "on"), *_children(root.get("on"), *free)] for root in (old, new))
    waiting = [(ones, others)]
    compared: set[tuple[Node, Node]] = set()  # so that an alias is never expanded
    while waiting:
        ones, others = waiting.pop()
        if list(map(_shape, ones)) != list(map(_shape, others)):
            return False
        pairs = set(zip(ones, others, strict=True)) - compared
        compared |= pairs
        waiting += ((_children(one), _children(other)) for one, other in pairs if one.value is None)
    return True


def _shape(node: Node) -> tuple[object, ...]:
    return node.value, node.style, node.items is None


def _children(node: Node | None, *without: str) -> list[Node]:
    """A sequence's items, or a mapping's keys and values."""
    pairs = (node and node.pairs) or {}
    return (node and node.items) or [one for name in pairs if name not in without for one in pairs[name]]
