"""A workflow's triggers under `on`: the dispatch trigger, its inputs, and native schedules."""

from typing import NamedTuple

from cronium_lint.base.errors import InvalidValue
from cronium_lint.schedule.parse import parse_schedule
from cronium_lint.schedule.schedule import Schedule
from cronium_lint.schedule.zones import canonical_zone
from cronium_lint.workflow.source import Span
from cronium_lint.workflow.tree import Node

DISPATCH = "workflow_dispatch"


class Input(NamedTuple):
    """An input that the workflow declares under `on.workflow_dispatch.inputs`."""

    name: str
    span: Span
    type: str
    required: bool
    default: str | None
    choices: tuple[str, ...]

    @property
    def needs_value(self) -> bool:
        """Whether GitHub refuses a dispatch that leaves this input out."""
        return self.required and self.default is None


def dispatch_key(root: Node) -> Node | None:
    """Return the key `workflow_dispatch` under `on`, if there is one."""
    triggers = root.get("on")
    if triggers is None:
        return None
    return triggers.key(DISPATCH)


def lists_dispatch(root: Node) -> bool:
    """Return whether `on` is the word `workflow_dispatch` or a list with it, and has no key to annotate."""
    triggers = root.get("on")
    if triggers is None:
        return False
    if triggers.items:
        return any(item.value == DISPATCH for item in triggers.items)
    return triggers.value == DISPATCH


def declared_inputs(root: Node) -> dict[str, Input]:
    inputs = root.get("on", DISPATCH, "inputs")
    if inputs is None or not inputs.pairs:
        return {}
    declared = {}
    for name, (key, definition) in inputs.pairs.items():
        required = definition.text("required") or ""
        declared[name] = Input(
            name,
            key.span,
            type=definition.text("type") or "string",
            required=required.lower() == "true",
            default=definition.text("default"),
            choices=_choices(definition),
        )
    return declared


def native_schedule(item: Node) -> Schedule:
    """Parse one item of `on.schedule`. Raises InvalidValue."""
    zone_name = canonical_zone(item.text("timezone") or "UTC")
    return parse_schedule(item.text("cron") or "", zone_name)


def native_schedules(root: Node) -> list[Schedule]:
    """Return the valid items of `on.schedule`. The others never fired."""
    trigger = root.get("on", "schedule")
    if trigger is None or not trigger.items:
        return []
    schedules = []
    for item in trigger.items:
        try:
            schedules.append(native_schedule(item))
        except InvalidValue:
            continue
    return schedules


def _choices(definition: Node) -> tuple[str, ...]:
    options = definition.get("options")
    if options is None or not options.items:
        return ()
    return tuple(item.value or "" for item in options.items)
