"""What the file says around its schedules: some of it holds a move back, and some only deserves a look."""

import re
from collections.abc import Iterator, Sequence

from cronium_lint.base.text import quoted
from cronium_lint.workflow.events import Expression
from cronium_lint.workflow.native_cron import FLOOR_MINUTES, is_foreign, under_floor
from cronium_lint.workflow.problem import Problem
from cronium_lint.workflow.source import Source, Span
from cronium_lint.workflow.tree import Node
from cronium_lint.workflow.triggers import dispatch_key, native_schedule

_COMMENT = re.compile(r"(?<![^\r\n])#[^\r\n]{0,500}")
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
_PASSED_ON = re.compile(r"(?i)(?:^|\|\||&&|[,(])\s*github\.event_name\s*(?:$|\|\||\))")
_ACTOR = re.compile(r"(?i)\bgithub\.(?:triggering_)?actor\b")


def generated(source: Source, root: Node) -> Iterator[Problem]:
    jobs = root.key("jobs")
    for comment in _COMMENT.finditer(source.text, 0, jobs.start if jobs else len(source.text)):
        if _GENERATED.search(comment[0]):
            message = "the file says that it is generated, so the next generation would undo the change"
            yield Problem(
                "generated", Span(*comment.span()), message, "change its generator or template instead"
            )
            return


def never_ran(root: Node) -> Iterator[Problem]:
    for item in _items(root):
        if is_foreign(schedule := native_schedule(item)):
            message = (
                f"GitHub rejects {quoted(schedule.text)}, so cronium would start runs that never happened"
            )
            yield Problem("never-ran", item.span, message, "remove it, or write it as five plain fields")


def joined_groups(root: Node, expressions: Sequence[Expression]) -> Iterator[Problem]:
    """Without a Run button there are no manual runs to collide with."""
    grouping = [one for one in expressions if "concurrency" in one.path and not one.is_condition]
    for one in grouping if dispatch_key(root) else ():
        unique = any(other.path == one.path and other.text == "github.run_id" for other in grouping)
        if _PASSED_ON.search(one.text) and not unique:
            message = "this group keeps scheduled and manual runs apart, and with cronium they would share it"
            help = "use --force if one may wait for or cancel the other"
            yield Problem("concurrency", one.span, message, help)


def faster_than_before(root: Node) -> Iterator[Problem]:
    for item in _items(root):
        if under_floor(native_schedule(item)):
            message = (
                f"GitHub runs this every {FLOOR_MINUTES} minutes at most, and cronium as often as it says"
            )
            yield Problem("more-runs", item.span, message, "check that you want that many runs")


def undecidable(expressions: Sequence[Expression]) -> Iterator[Problem]:
    """The first place of each kind whose effect depends on something outside the file."""
    outside = [one for one in expressions if not {"concurrency", "run-name", "name"} & set(one.path)]
    if passed := next((one for one in outside if not one.is_condition and _PASSED_ON.search(one.text)), None):
        message = "the event's name is handed to a script or an action, and would change"
        yield Problem("event-passed-on", passed.span, message, "check what is done with it")
    if actor := next((one for one in outside if one.is_condition and _ACTOR.search(one.text)), None):
        message = "this tests the actor, who in cronium's runs is the dispatcher's user or App"
        yield Problem("actor", actor.span, message, "check that it still holds")


def _items(root: Node) -> list[Node]:
    listed = root.get("on", "schedule")
    return (listed and listed.items) or []
