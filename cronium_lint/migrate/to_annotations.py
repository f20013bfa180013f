"""The edits that turn `on.schedule` into annotations."""

from collections.abc import Sequence

from cronium_lint.base.errors import InvalidValue
from cronium_lint.base.text import did_you_mean, quoted
from cronium_lint.migrate.layout import Layout
from cronium_lint.model.entry import MOST_ANNOTATIONS
from cronium_lint.schedule.schedule import Schedule
from cronium_lint.workflow.placement import place_above
from cronium_lint.workflow.problem import Problem, Unreadable
from cronium_lint.workflow.read import Workflow
from cronium_lint.workflow.source import Edit, Span
from cronium_lint.workflow.tree import Node
from cronium_lint.workflow.triggers import DISPATCH, native_schedule

_KEYS = ("cron", "timezone")


def to_annotations(layout: Layout, workflow: Workflow) -> list[Edit]:
    """`workflow` holds the annotations that are there already. Raises Unreadable."""
    source, indent = layout.source, layout.indent
    key, listed = (layout.triggers.pairs or {})["schedule"]
    block = layout.block(key)
    lines = _lines(layout, block, _annotations(key, listed, workflow))
    dispatch = layout.triggers.key(DISPATCH)
    if dispatch is None:
        lines.append(f"{DISPATCH}:")
    text = "".join((indent + line if line else "") + source.newline for line in lines)
    if dispatch is None or place_above(dispatch, source).start <= block.end <= dispatch.start:
        return [Edit(block, text if source[block][-1] in "\r\n" else text.removesuffix(source.newline))]
    heading, target = layout.heading(key), layout.heading(dispatch).start
    return [Edit(Span(heading.start, block.end), ""), Edit(Span(target, target), source[heading] + text)]


def _lines(layout: Layout, block: Span, annotations: Sequence[tuple[int, str]]) -> list[str]:
    """The annotations, each where its cron stood among the block's comments and blank lines."""
    lines = []
    waiting = list(annotations)
    for line in layout.lines(block):
        comment = layout.comment(line)
        here = [text for position, text in waiting if position < line.end]
        waiting = [(position, text) for position, text in waiting if position >= line.end]
        if here:
            lines += [*here[:-1], here[-1] + comment]
        elif comment or not layout.source[line].strip():
            lines.append(comment.lstrip())
    return lines


def _annotations(key: Node, listed: Node, workflow: Workflow) -> list[tuple[int, str]]:
    """The text of each new annotation, with the position of its cron."""
    if not listed.items:
        message = "'schedule' holds no list of crons, so it has never started a run"
        raise _invalid(key, message, "remove it, or list one under it as - cron: '0 8 * * *'")
    if len(listed.items) + len(workflow.annotations) > MOST_ANNOTATIONS:
        message = f"the workflow would have more than {MOST_ANNOTATIONS} annotations"
        raise Unreadable(Problem("limit-exceeded", key.span, message, "combine crons with lists and ranges"))
    known = {entry.schedule for entry in workflow.entries}
    shares_zone = any(
        option.name == "timezone"
        for one in workflow.annotations
        if not one.schedule
        for option in one.options
    )
    annotations = []
    for item in listed.items:
        cron, schedule = _read(item)
        if schedule not in known:
            known.add(schedule)
            quote = '"' if cron.style == '"' else "'"
            zone = f" timezone={schedule.zone_name}" if shares_zone or item.get("timezone") else ""
            annotations.append((cron.start, f"# cronium: {quote}{schedule.text}{quote}{zone}"))
    return annotations


def _read(item: Node) -> tuple[Node, Schedule]:
    for name, (key, _) in (item.pairs or {}).items():
        if name not in _KEYS:
            help = did_you_mean(name, _KEYS, "remove it, and migrate again")
            raise _invalid(key, f"a schedule has 'cron' and 'timezone', but no {quoted(name)}", help)
    if (cron := item.get("cron")) is None:
        raise _invalid(item, "this schedule has no 'cron'", "write it like - cron: '0 8 * * *'")
    if (cron.value or "").startswith("$"):
        message = f"{quoted(cron.value or '')} is a template's placeholder, not a schedule"
        raise _invalid(cron, message, "give it a value such as '0 8 * * *'")
    try:
        return cron, native_schedule(item)
    except InvalidValue as error:
        raise _invalid(item, error.message, error.fix) from error


def _invalid(node: Node, message: str, help: str) -> Unreadable:
    return Unreadable(Problem("invalid-schedule", node.span, message, help))
