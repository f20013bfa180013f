"""The edits that turn `on.schedule` into annotations."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from cronium_lint.base.errors import InvalidValue
from cronium_lint.base.text import did_you_mean, quoted
from cronium_lint.migrate.layout import Layout
from cronium_lint.migrate.timed_input import input_option
from cronium_lint.model.entry import MOST_ANNOTATIONS
from cronium_lint.schedule.schedule import Schedule
from cronium_lint.workflow.placement import place_above
from cronium_lint.workflow.problem import Problem, Unreadable
from cronium_lint.workflow.read import Workflow
from cronium_lint.workflow.source import Edit, Span, insertion
from cronium_lint.workflow.tree import Node
from cronium_lint.workflow.triggers import DISPATCH, TIMED_INPUT, native_schedule, schedule_items

_ITEM_KEYS = ("cron", "timezone")


class _NewAnnotation(NamedTuple):
    """An annotation to write, and the position of the cron that it replaces."""

    text: str
    cron_start: int


def to_annotations(
    layout: Layout, workflow: Workflow, fillers: Mapping[str, str] | None = None
) -> list[Edit]:
    """Return the edits that replace `on.schedule` with annotations. Raises Unreadable.

    A schedule that `workflow` already has as an annotation is not written again. For a rewritten
    workflow, give `fillers`: each annotation then sends those, and the timed input.
    """
    source = layout.source
    triggers = layout.triggers.pairs or {}
    schedule_key, schedule_list = triggers["schedule"]
    block = layout.block(schedule_key)
    annotations = _new_annotations(schedule_key, schedule_list, workflow, fillers)
    lines = _replacement_lines(layout, block, annotations)

    dispatch_key = layout.triggers.key(DISPATCH)
    if dispatch_key is None:
        lines.append(f"{DISPATCH}:")
        return [_replace_block(layout, block, lines)]

    is_directly_above_dispatch = place_above(dispatch_key, source).start <= block.end <= dispatch_key.start
    if is_directly_above_dispatch:
        return [_replace_block(layout, block, lines)]

    # The annotations belong above `workflow_dispatch`, and the comments above `schedule` go with them.
    comments = layout.comments_above(schedule_key)
    destination = layout.comments_above(dispatch_key).start
    removal = Edit(Span(comments.start, block.end), "")
    addition = insertion(destination, source[comments] + _indented(layout, lines))
    return [removal, addition]


def cron_texts(layout: Layout) -> list[str]:
    """Return the distinct values that `github.event.schedule` has in a workflow's scheduled runs."""
    texts = [_text_of(_cron_of(item)) for item in schedule_items(layout.tree.root)]
    return list(dict.fromkeys(texts))


def _text_of(cron: Node) -> str:
    return (cron.value or "").strip()


def _replace_block(layout: Layout, block: Span, lines: Sequence[str]) -> Edit:
    text = _indented(layout, lines)
    if not layout.source[block].endswith(("\r", "\n")):  # it ends a file that has no final newline
        text = text.removesuffix(layout.source.newline)
    return Edit(block, text)


def _indented(layout: Layout, lines: Sequence[str]) -> str:
    """Join lines at the triggers' indentation. Blank lines stay empty."""
    text = ""
    for line in lines:
        if line:
            text += layout.indent + line
        text += layout.source.newline
    return text


def _replacement_lines(layout: Layout, block: Span, annotations: Sequence[_NewAnnotation]) -> list[str]:
    """Return the block's comments and blank lines, with each annotation where its cron stood."""
    lines: list[str] = []
    unplaced = list(annotations)
    for line in layout.lines(block):
        comment = layout.comment(line)
        is_blank = not layout.source[line].strip()
        due = [annotation for annotation in unplaced if annotation.cron_start < line.end]
        if due:
            for annotation in due:
                lines.append(annotation.text)
                unplaced.remove(annotation)
            lines[-1] += comment
        elif comment or is_blank:
            lines.append(comment.lstrip())
    return lines


def _new_annotations(
    schedule_key: Node, schedule_list: Node, workflow: Workflow, fillers: Mapping[str, str] | None
) -> list[_NewAnnotation]:
    items = schedule_list.items
    if not items:
        message = "'schedule' holds no list of crons, so it has never started a run"
        raise _invalid(schedule_key, message, "remove it, or list one under it as - cron: '0 8 * * *'")
    if len(items) + len(workflow.annotations) > MOST_ANNOTATIONS:
        message = f"the workflow would have more than {MOST_ANNOTATIONS} annotations"
        help = "combine crons with lists and ranges"
        raise Unreadable(Problem("limit-exceeded", schedule_key.span, message, help))

    known = {entry.schedule for entry in workflow.entries}
    written = set()
    has_shared_timezone = _has_shared_timezone(workflow)
    annotations = []
    for item in items:
        cron = _cron_of(item)
        schedule = _schedule_of(item)
        # A rewritten workflow may tell two spellings of one schedule apart, so each keeps its own run.
        spelling = None if fillers is None else _text_of(cron)
        if schedule in known or (schedule, spelling) in written:
            continue
        written.add((schedule, spelling))
        quote = '"' if cron.style == '"' else "'"
        text = f"# cronium: {quote}{schedule.text}{quote}"
        if has_shared_timezone or item.get("timezone"):
            text += f" timezone={schedule.zone_name}"
        if fillers is not None:
            inputs = {TIMED_INPUT: _text_of(cron), **fillers}
            text += "".join(f" {input_option(name, value)}" for name, value in inputs.items())
        annotations.append(_NewAnnotation(text, cron.start))
    return annotations


def _has_shared_timezone(workflow: Workflow) -> bool:
    """Tell whether a line of options sets a time zone, which a new annotation would inherit."""
    for annotation in workflow.annotations:
        if annotation.schedule:
            continue
        if any(option.name == "timezone" for option in annotation.options):
            return True
    return False


def _cron_of(item: Node) -> Node:
    """Return the `cron` of an item of `on.schedule`. Raises Unreadable if the item is malformed."""
    pairs = item.pairs or {}
    for name, (key, _) in pairs.items():
        if name not in _ITEM_KEYS:
            help = did_you_mean(name, _ITEM_KEYS, "remove it, and migrate again")
            raise _invalid(key, f"a schedule has 'cron' and 'timezone', but no {quoted(name)}", help)
    cron = item.get("cron")
    if cron is None:
        raise _invalid(item, "this schedule has no 'cron'", "write it like - cron: '0 8 * * *'")
    if cron.value and cron.value.startswith("$"):
        message = f"{quoted(cron.value)} is a template's placeholder, not a schedule"
        raise _invalid(cron, message, "give it a value such as '0 8 * * *'")
    return cron


def _schedule_of(item: Node) -> Schedule:
    try:
        return native_schedule(item)
    except InvalidValue as error:
        raise _invalid(item, error.message, error.fix) from error


def _invalid(node: Node, message: str, help: str) -> Unreadable:
    return Unreadable(Problem("invalid-schedule", node.span, message, help))
