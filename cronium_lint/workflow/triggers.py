"""A workflow's triggers under `on`: the dispatch trigger, its inputs, and native schedules."""

from typing import NamedTuple

from cronium_lint.base.errors import InvalidValue
from cronium_lint.schedule.parse import parse_schedule
from cronium_lint.schedule.schedule import Schedule
from cronium_lint.schedule.zones import canonical_zone
from cronium_lint.workflow.scalars import text_on_github
from cronium_lint.workflow.source import Span
from cronium_lint.workflow.tree import Node

SCHEDULE = "schedule"
DISPATCH = "workflow_dispatch"
WORKFLOW_RUN = "workflow_run"
TIMED_INPUT = "cronium_schedule"  # by which a workflow that `migrate` rewrote knows its timed runs
MERGE_KEY = "<<"


class Input(NamedTuple):
    """An input that the workflow declares under `on.workflow_dispatch.inputs`."""

    name: str
    span: Span
    type: str
    required: bool
    default: str | None
    choices: tuple[str, ...]
    written_choices: tuple[str, ...] = ()  # the same, before GitHub has typed them

    @property
    def needs_value(self) -> bool:
        """Whether GitHub refuses a dispatch that leaves this input out."""
        return self.required and self.default is None


def dispatch_key(root: Node) -> Node | None:
    """Return the key `workflow_dispatch` under `on`, if there is one."""
    return _trigger_key(root, DISPATCH)


def schedule_key(root: Node) -> Node | None:
    """Return the key `schedule` under `on`, if there is one."""
    return _trigger_key(root, SCHEDULE)


def lists_dispatch(root: Node) -> bool:
    """Return whether `on` is the word `workflow_dispatch` or a list with it, and has no key to annotate."""
    triggers = root.get("on")
    if triggers is None:
        return False
    if triggers.items:
        return any(item.value == DISPATCH for item in triggers.items)
    return triggers.value == DISPATCH


def declared_inputs(root: Node) -> dict[str, Input]:
    """Return the inputs as GitHub reads them."""
    inputs = root.get("on", DISPATCH, "inputs")
    if inputs is None or not inputs.pairs:
        return {}
    declared = {}
    for name, (key, definition) in inputs.pairs.items():
        required = definition.text("required") or ""
        options = _options(definition)
        declared[name] = Input(
            name,
            key.span,
            type=definition.text("type") or "string",
            required=required.lower() == "true",
            default=_default(definition),
            choices=tuple(text_on_github(option) for option in options),
            written_choices=tuple(option.value or "" for option in options),
        )
    return declared


def inputs_on_gitea(root: Node) -> dict[str, Input]:
    """Return the inputs as Gitea reads them. It requires none, and only a boolean's type has any effect."""
    trigger_pairs = _merged_pairs(root.get("on", DISPATCH))
    if "inputs" not in trigger_pairs:
        return {}
    _, inputs = trigger_pairs["inputs"]
    declared = {}
    for name, (key, definition) in _merged_pairs(inputs).items():
        input_type = "string"
        if definition.text("type") == "boolean":
            input_type = "boolean"
        declared[name] = Input(name, key.span, input_type, required=False, default=None, choices=())
    return declared


def native_schedule(item: Node) -> Schedule:
    """Parse one item of `on.schedule`. Raises InvalidValue."""
    zone_name = canonical_zone(item.text("timezone") or "UTC")
    return parse_schedule(item.text("cron") or "", zone_name)


def schedule_items(root: Node) -> list[Node]:
    """Return the items of `on.schedule`, valid or not."""
    trigger = root.get("on", SCHEDULE)
    if trigger is None or not trigger.items:
        return []
    return trigger.items


def native_schedules(root: Node) -> list[Schedule]:
    """Return the valid items of `on.schedule`. The others never fired."""
    schedules = []
    for item in schedule_items(root):
        try:
            schedules.append(native_schedule(item))
        except InvalidValue:
            continue
    return schedules


def _trigger_key(root: Node, name: str) -> Node | None:
    triggers = root.get("on")
    if triggers is None:
        return None
    return triggers.key(name)


def _options(definition: Node) -> list[Node]:
    options = definition.get("options")
    if options is None or not options.items:
        return []
    return options.items


def _default(definition: Node) -> str | None:
    default = definition.get("default")
    if default is None or default.value is None or default.is_null:
        return None
    return text_on_github(default)


def _merged_pairs(mapping: Node | None) -> dict[str, tuple[Node, Node]]:
    """Return a mapping's pairs together with those that its merge key brings in."""
    pairs: dict[str, tuple[Node, Node]] = {}
    visited = set()  # an alias is visited once, however often it is used
    stack = [mapping]
    while stack:
        node = stack.pop()
        if node is None or node in visited:
            continue
        visited.add(node)
        for name, pair in (node.pairs or {}).items():
            pairs.setdefault(name, pair)
        stack.append(node.get(MERGE_KEY))
        stack.extend(reversed(node.items or []))  # a list of mappings to merge, of which the first wins
    pairs.pop(MERGE_KEY, None)
    return pairs
