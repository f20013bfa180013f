"""The edits that turn annotations back into `on.schedule`, and what they would lose."""

from collections.abc import Iterator

from cronium_lint.base.text import listed, quoted
from cronium_lint.migrate.layout import Layout
from cronium_lint.schedule.parse import parse_schedule
from cronium_lint.schedule.schedule import Schedule
from cronium_lint.workflow.annotation import Annotation
from cronium_lint.workflow.native_cron import FLOOR_MINUTES, native_text, under_floor
from cronium_lint.workflow.problem import Problem, Unreadable
from cronium_lint.workflow.read import Workflow
from cronium_lint.workflow.schedules import Scheduled
from cronium_lint.workflow.source import Edit, Source, Span
from cronium_lint.workflow.triggers import native_schedules

_NOT_LOST = ("timezone", "ignore")


def to_native(layout: Layout, workflow: Workflow) -> list[Edit]:
    """Raises Unreadable."""
    source, key = layout.source, layout.triggers.key("schedule")
    margin = _dash_margin(layout)
    known = set(native_schedules(layout.tree.root))
    scheduled = {one.annotation: one for one in workflow.schedules}
    edits, appended, opened = [], [], False
    for annotation in workflow.annotations:
        remark, item = _remark(annotation, source), []
        if (one := scheduled.get(annotation)) and (schedule := as_native(one)) not in known:
            known.add(schedule)
            item = _item(one, schedule, source, margin, remark)
        lines = []
        if _loses_something(annotation, one):  # switched off, so that what it said is still there
            lines.append(f"{layout.indent}# {source[annotation.span]}")
        elif remark and not item:
            lines.append(layout.indent + remark.lstrip())
        if key:
            appended += item
        elif item:
            lines += item if opened else [f"{layout.indent}schedule:", *item]
            opened = True
        edits.append(Edit(source.line_at(annotation.span.start), _text(lines, source)))
    if key and appended:
        end = layout.block(key).end
        unended = source.newline if source.text[end - 1] not in "\r\n" else ""
        edits.append(Edit(Span(end, end), unended + _text(appended, source)))
    return edits


def as_native(scheduled: Scheduled) -> Schedule:
    """Raises Unreadable."""
    schedule = scheduled.entry.schedule
    if (text := native_text(schedule)) is None:
        message = "on.schedule has no way to say the last day of the month"
        help = "use 28-31 and test the date in the workflow, or move the run to day 1"
        raise Unreadable(Problem("not-expressible", scheduled.span, message, help))
    return parse_schedule(text, schedule.zone_name)


def losses(workflow: Workflow) -> Iterator[Problem]:
    for one in workflow.schedules:
        schedule, written = one.entry.schedule, one.entry.options.written
        if lost := [name for name, value in written.items() if name not in _NOT_LOST and value is not False]:
            message = f"on.schedule has nothing like {listed(map(quoted, lost))}"
            help = "remove what you can do without, or build it into the workflow"
            yield Problem("not-expressible", one.option_spans[lost[0]], message, help)
        if schedule.second:
            message = "on.schedule has no seconds"
            yield Problem("not-expressible", one.span, message, "move the run to a full minute")
        if under_floor(schedule):
            message = f"on.schedule starts a workflow every {FLOOR_MINUTES} minutes at most"
            yield Problem("not-expressible", one.span, message, "space the runs further apart")


def _loses_something(annotation: Annotation, scheduled: Scheduled | None) -> bool:
    has_seconds = bool(scheduled and scheduled.entry.schedule.second)
    return has_seconds or any(option.name not in _NOT_LOST for option in annotation.options)


def _dash_margin(layout: Layout) -> str:
    """The blanks before a list item's dash."""
    key, listed = layout.triggers.key("schedule"), layout.triggers.get("schedule")
    if key is None or listed is None:
        return layout.indent + layout.step
    lines = (layout.source[line] for line in layout.lines(layout.block(key)))
    dashed = next((line for line in lines if line.lstrip().startswith("-")), None)
    if dashed is None or listed.style == "flow":
        message = "'schedule' is here already, and not as a list of lines that can be added to"
        help = "write each cron on its own line as - cron: '…', and migrate again"
        raise Unreadable(Problem("layout", key.span, message, help))
    return dashed.partition("-")[0]


def _item(scheduled: Scheduled, schedule: Schedule, source: Source, margin: str, remark: str) -> list[str]:
    quote = source.text[scheduled.span.start - 1]
    lines = [f"{margin}- cron: {quote}{schedule.text}{quote}{remark}"]
    if "timezone" in scheduled.option_spans:
        lines.append(f"{margin}  timezone: {schedule.zone_name}")
    return lines


def _remark(annotation: Annotation, source: Source) -> str:
    """What follows the schedule and options, with at least one blank before it."""
    ends = [option.span.end for option in annotation.options]
    if annotation.schedule:
        ends.append(annotation.schedule.span.end + 1)
    rest = source.text[max(ends) : annotation.span.end]
    return rest if not rest or rest[0] == " " else f" {rest.lstrip()}"


def _text(lines: list[str], source: Source) -> str:
    return "".join(line + source.newline for line in lines)
