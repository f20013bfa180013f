"""Checks of a workflow's header, crons and surroundings that hold a migration back or deserve a note."""

import re
from collections.abc import Iterator, Sequence

from cronium_lint.base.text import quoted
from cronium_lint.workflow.events import Expression
from cronium_lint.workflow.native_cron import FLOOR_MINUTES, github_rejects, under_floor
from cronium_lint.workflow.problem import Problem
from cronium_lint.workflow.source import Source, Span
from cronium_lint.workflow.tree import Node
from cronium_lint.workflow.triggers import dispatch_key, native_schedule

_COMMENT_LINE = re.compile(r"(?<![^\r\n])#[^\r\n]{0,500}")
_GENERATED = re.compile(
    r"""(?ix)
      (?:\bthis\ (?:file|workflow)|^\W*code)\ (?:is\ |was\ |has\ been\ )?
      (?:auto(?:matically)?[-\ ]?)?generated
    | ^\W*(?:(?:warning|note)\W+)?(?:auto(?:matically)?[-\ ]?)?generated
      (?:\ (?:by|from|with|file)\b|\ ?[^\w\ ]|$)
    | @generated\b
    | \b(?:do\ not|don't)\ (?:manually\ )?(?:edit|modify)
      (?:\ (?:this\ file|this\ workflow|manually|by\ hand|directly)|\ ?[.!]|\W*$)
    """
)
# The event's name used as a value, and not in a comparison.
_EVENT_NAME_AS_VALUE = re.compile(r"(?i)(?:^|\|\||&&|[,(])\s*github\.event_name\s*(?:$|\|\||\))")
_ACTOR = re.compile(r"(?i)\bgithub\.(?:triggering_)?actor\b")
_LABEL_KEYS = frozenset({"concurrency", "run-name", "name"})  # their values reach no script or action


def generated_file(source: Source, root: Node) -> Iterator[Problem]:
    """Report the first comment above `jobs` which says that the file is generated."""
    header_end = len(source.text)
    jobs_key = root.key("jobs")
    if jobs_key:
        header_end = jobs_key.start
    for comment in _COMMENT_LINE.finditer(source.text, 0, header_end):
        if _GENERATED.search(comment[0]):
            span = Span(comment.start(), comment.end())
            message = "the file says that it is generated, so the next generation would undo the change"
            yield Problem("generated", span, message, "change its generator or template instead")
            return


def never_ran(root: Node) -> Iterator[Problem]:
    """Report the native schedules that cronium accepts and GitHub doesn't."""
    for item in _schedule_items(root):
        schedule = native_schedule(item)
        if github_rejects(schedule):
            message = (
                f"GitHub rejects {quoted(schedule.text)}, so cronium would start runs that never happened"
            )
            yield Problem("never-ran", item.span, message, "remove it, or write it as five plain fields")


def more_runs(root: Node) -> Iterator[Problem]:
    """Report the native schedules that are due more often than GitHub runs them."""
    for item in _schedule_items(root):
        if under_floor(native_schedule(item)):
            message = (
                f"GitHub runs this every {FLOOR_MINUTES} minutes at most, and cronium as often as it says"
            )
            yield Problem("more-runs", item.span, message, "check that you want that many runs")


def shared_concurrency_groups(root: Node, expressions: Sequence[Expression]) -> Iterator[Problem]:
    """Report the concurrency groups that use the event's name to keep timed and manual runs apart."""
    if not dispatch_key(root):
        return  # without a Run button, there are no manual runs to collide with
    group_parts = [
        expression
        for expression in expressions
        if "concurrency" in expression.path and not expression.is_condition
    ]
    unique_per_run = {part.path for part in group_parts if part.text == "github.run_id"}
    for part in group_parts:
        if _EVENT_NAME_AS_VALUE.search(part.text) and part.path not in unique_per_run:
            message = "this group keeps scheduled and manual runs apart, and with cronium they would share it"
            help = "use --force if one may wait for or cancel the other"
            yield Problem("concurrency", part.span, message, help)


def outside_effects(expressions: Sequence[Expression]) -> Iterator[Problem]:
    """Report the first use of the event's name, and of the actor, whose effect the file doesn't show."""
    effective = [expression for expression in expressions if _LABEL_KEYS.isdisjoint(expression.path)]
    for expression in effective:
        if not expression.is_condition and _EVENT_NAME_AS_VALUE.search(expression.text):
            message = "the event's name is handed to a script or an action, and would change"
            yield Problem("event-passed-on", expression.span, message, "check what is done with it")
            break
    for expression in effective:
        if expression.is_condition and _ACTOR.search(expression.text):
            message = "this tests the actor, who in cronium's runs is the dispatcher's user or App"
            yield Problem("actor", expression.span, message, "check that it still holds")
            break


def _schedule_items(root: Node) -> list[Node]:
    schedule_list = root.get("on", "schedule")
    if schedule_list is None:
        return []
    return schedule_list.items or []
