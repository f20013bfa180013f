"""The edits that turn annotations back into `on.schedule`, and what they would lose."""

from collections.abc import Iterator, Sequence

from cronium_lint.base.text import listed, quoted
from cronium_lint.migrate.layout import Layout
from cronium_lint.migrate.timed_input import added_by_rewrite
from cronium_lint.model.options import CALENDAR_OPTIONS, INPUT_PREFIX, OptionValue
from cronium_lint.schedule.days_off import NO_DAYS_OFF
from cronium_lint.schedule.parse import parse_schedule
from cronium_lint.schedule.schedule import Schedule
from cronium_lint.workflow.annotation import Annotation
from cronium_lint.workflow.native_cron import FLOOR_MINUTES, native_text, under_floor
from cronium_lint.workflow.problem import Problem, Unreadable
from cronium_lint.workflow.read import Workflow
from cronium_lint.workflow.schedules import Scheduled
from cronium_lint.workflow.source import Edit, Source, insertion
from cronium_lint.workflow.tree import Node
from cronium_lint.workflow.triggers import TIMED_INPUT, native_schedules

# `on.schedule` has a time zone of its own, and `ignore` concerns only the linter.
_LOSSLESS_OPTIONS = ("timezone", "ignore")


def to_native(layout: Layout, workflow: Workflow) -> list[Edit]:
    """Return the edits that replace a workflow's annotations with `on.schedule`. Raises Unreadable.

    The crons are added to an existing `schedule`. Without one, they take the annotations' place.
    """
    source = layout.source
    schedule_key = layout.triggers.key("schedule")
    items = _new_items(layout, workflow)
    with_seconds = {
        scheduled.annotation for scheduled in workflow.schedules if scheduled.entry.schedule.second
    }

    lossless = _lossless_options(workflow)

    edits = []
    has_written_key = False
    for annotation in workflow.annotations:
        lines = []
        remark = _remark(annotation, source)
        has_lost_options = any(option.name not in lossless for option in annotation.options)
        if annotation in with_seconds or has_lost_options:
            # It is commented out and not removed, so that what it said is still there.
            lines.append(f"{layout.indent}# {source[annotation.span]}")
        elif remark and annotation not in items:
            lines.append(layout.indent + remark.lstrip())

        if schedule_key is None and annotation in items:
            if not has_written_key:
                lines.append(f"{layout.indent}schedule:")
                has_written_key = True
            lines += items[annotation]
        edits.append(Edit(source.line_at(annotation.span.start), _join_lines(lines, source)))

    if schedule_key and items:
        edits.append(_append_items(layout, schedule_key, list(items.values())))
    return edits


def as_native(scheduled: Scheduled) -> Schedule:
    """Return an annotation's schedule in GitHub's dialect. Raises Unreadable if that can't express it."""
    if scheduled.entry.options.paused:
        message = "this schedule is paused, and on.schedule would run it"
        help = "remove 'paused' if it should run, or else switch the annotation off with '# #'"
        raise Unreadable(Problem("not-expressible", scheduled.option_spans["paused"], message, help))
    schedule = scheduled.entry.schedule
    for name in CALENDAR_OPTIONS:
        if name in scheduled.option_spans:
            message = f"on.schedule has nothing like {quoted(name)}, so it would run on other days too"
            help = "remove start, end and every, and test the date in the workflow"
            raise Unreadable(Problem("not-expressible", scheduled.option_spans[name], message, help))
    if schedule.cron.nth_weekdays:
        message = "on.schedule has no way to say which of a month's weekdays is meant"
        help = "remove the '#' and what follows it, and test the date in the workflow"
        raise Unreadable(Problem("not-expressible", scheduled.span, message, help))
    text = native_text(schedule)
    if text is None:
        message = "on.schedule has no way to say the last day of the month"
        help = "use 28-31 and test the date in the workflow, or move the run to day 1"
        raise Unreadable(Problem("not-expressible", scheduled.span, message, help))
    return parse_schedule(text, schedule.zone_name)


def cron_text(scheduled: Scheduled) -> str:
    """Return the text for `cron:`.

    It keeps the spacing of the timed input's value, since the workflow may compare the cron's exact text.
    """
    text = as_native(scheduled).text
    old_text = scheduled.entry.options.inputs.get(TIMED_INPUT, "")
    if old_text.split() == text.split():
        return old_text
    return text


def lost_features(workflow: Workflow) -> Iterator[Problem]:
    """Report what the annotations say and `on.schedule` can't."""
    lossless = _lossless_options(workflow)
    for scheduled in workflow.schedules:
        lost_options = []
        for name, value in scheduled.entry.options.written.items():
            if name not in lossless and not _is_switched_off(name, value):
                lost_options.append(name)
        if lost_options:
            names = listed(quoted(name) for name in lost_options)
            message = f"on.schedule has nothing like {names}"
            help = "remove what you can do without, or build it into the workflow"
            yield Problem("not-expressible", scheduled.option_spans[lost_options[0]], message, help)

        schedule = scheduled.entry.schedule
        if schedule.second:
            message = "on.schedule has no seconds"
            yield Problem("not-expressible", scheduled.span, message, "move the run to a full minute")
        if under_floor(schedule):
            message = f"on.schedule starts a workflow every {FLOOR_MINUTES} minutes at most"
            yield Problem("not-expressible", scheduled.span, message, "space the runs further apart")


def _is_switched_off(name: str, value: OptionValue) -> bool:
    return value is False or (name == "except" and value == NO_DAYS_OFF)


def _lossless_options(workflow: Workflow) -> set[str]:
    """Return the options that a scheduled run doesn't miss, among them the inputs that a rewrite added."""
    assert workflow.root
    added: set[str] = set()
    intended: set[str] = set()
    for entry in workflow.entries:
        inputs = entry.options.inputs
        added_here = added_by_rewrite(workflow.root, inputs)
        added |= added_here
        intended |= set(inputs) - added_here
    return {*_LOSSLESS_OPTIONS, *(INPUT_PREFIX + name for name in added - intended)}


def _new_items(layout: Layout, workflow: Workflow) -> dict[Annotation, list[str]]:
    """Return the lines of each new item of `on.schedule`, by the annotation that it comes from."""
    source = layout.source
    indent = _item_indent(layout)
    known = set(native_schedules(layout.tree.root))
    written = set()
    items = {}
    for scheduled in workflow.schedules:
        schedule = as_native(scheduled)
        spelling = scheduled.entry.options.inputs.get(TIMED_INPUT)  # which the workflow may compare
        if schedule in known or (schedule, spelling) in written:
            continue
        written.add((schedule, spelling))
        quote = source.text[scheduled.span.start - 1]
        remark = _remark(scheduled.annotation, source)
        lines = [f"{indent}- cron: {quote}{cron_text(scheduled)}{quote}{remark}"]
        if "timezone" in scheduled.option_spans:
            lines.append(f"{indent}  timezone: {schedule.zone_name}")
        items[scheduled.annotation] = lines
    return items


def _item_indent(layout: Layout) -> str:
    """Return the blanks before the dash of an item of `on.schedule`. Raises Unreadable."""
    schedule_key = layout.triggers.key("schedule")
    schedule_list = layout.triggers.get("schedule")
    if schedule_key is None or schedule_list is None:
        return layout.indent + layout.indent_step

    if schedule_list.style != "flow":
        for line in layout.lines(layout.block(schedule_key)):
            text = layout.source[line]
            if text.lstrip().startswith("-"):
                return text[: text.index("-")]
    message = "'schedule' is here already, and not as a list of lines that can be added to"
    help = "write each cron on its own line as - cron: '…', and migrate again"
    raise Unreadable(Problem("layout", schedule_key.span, message, help))


def _append_items(layout: Layout, schedule_key: Node, items: Sequence[list[str]]) -> Edit:
    """Return the edit that adds items to the end of an existing `on.schedule`."""
    source = layout.source
    end = layout.block(schedule_key).end
    text = "".join(_join_lines(lines, source) for lines in items)
    if source.text[end - 1] not in "\r\n":  # it ends a file that has no final newline
        text = source.newline + text
    return insertion(end, text)


def _remark(annotation: Annotation, source: Source) -> str:
    """Return what follows an annotation's schedule and options, with at least one blank before it."""
    ends = [option.span.end for option in annotation.options]
    if annotation.schedule:
        ends.append(annotation.schedule.span.end + 1)  # past the closing quote
    remark = source.text[max(ends) : annotation.span.end]
    if remark and not remark.startswith(" "):
        return " " + remark.lstrip()
    return remark


def _join_lines(lines: Sequence[str], source: Source) -> str:
    return "".join(line + source.newline for line in lines)
