"""Checks of a workflow's header and crons that hold a migration back or deserve a note."""

import re
from collections.abc import Iterator, Sequence

from cronium_lint.base.text import quoted
from cronium_lint.model.entry import Entry
from cronium_lint.model.options import Options
from cronium_lint.workflow.native_cron import FLOOR_MINUTES, github_rejects, under_floor
from cronium_lint.workflow.problem import Problem
from cronium_lint.workflow.repository import Document
from cronium_lint.workflow.source import Span
from cronium_lint.workflow.tree import Node
from cronium_lint.workflow.triggers import native_schedule, schedule_items

_COMMENT_LINE = re.compile(r"(?<![^\r\n])#[^\r\n]{0,500}")
_GENERATED = re.compile(
    r"""(?ix)
      (?:\bthis\ (?:file|workflow)|^\W*code)\ (?:is\ |was\ |has\ been\ )?
      (?:auto(?:matically)?[-\ ]?)?generated
    | ^\W*(?:(?:warning|note)\W+)?(?:auto(?:matically)?[-\ ]?)?generated
      (?:\ (?:by|from|with|file)\b|\ ?[^\w\ ]|$)
    | @generated\b
    | \b(?:do\ not|don't)\ (?:manually\ )?(?:edit|modify)
      (?:\ this\ (?:file|workflow)|(?:\ it|\ this)?\ (?:manually|by\ hand|directly|here)|\ ?[^\w\ ]|\W*$)
    | \bthis\ (?:file|workflow|action)\ (?:is|was|has\ been)\ (?:\w+ly\ )?
      (?:synced|synchroni[sz]ed|managed|maintained\ (?:in|centrally|elsewhere))\b
    | ^\W*(?:(?:warning|note)\W+)?(?:file\ )?(?:\w+ly\ )?(?:synced|managed)\ (?:by|from|in|with|via)\b
    | \b(?:changes|edits)\b[^.]{0,80}\bwill\ be\ (?:overwritten|lost)\b
    """
)


def generated_file(document: Document) -> Iterator[Problem]:
    """Report the first comment above the jobs which says that the file is generated or synced."""
    source = document.source
    header_end = len(source.text)
    body_key = document.root.key("jobs") or document.root.key("runs")
    if body_key:
        header_end = body_key.start
    for comment in _COMMENT_LINE.finditer(source.text, 0, header_end):
        if _GENERATED.search(comment[0]):
            span = Span(comment.start(), comment.end())
            message = "the file says that it is generated or managed elsewhere, so the change would be undone"
            yield Problem("generated", span, message, "change its generator, template or original instead")
            return


def never_ran(root: Node) -> Iterator[Problem]:
    """Report the native schedules that cronium accepts and GitHub doesn't."""
    for item in schedule_items(root):
        schedule = native_schedule(item)
        if github_rejects(schedule):
            message = (
                f"GitHub rejects {quoted(schedule.text)}, so cronium would start runs that never happened"
            )
            yield Problem("never-ran", item.span, message, "remove it, or write it as five plain fields")


def replaced_by_less(root: Node, entries: Sequence[Entry]) -> Iterator[Problem]:
    """Report the native schedules whose annotation is there already, but would not start all their runs."""
    for item in schedule_items(root):
        schedule = native_schedule(item)
        alike = [entry.options for entry in entries if entry.schedule == schedule]
        if alike and all(_runs_less(options) for options in alike):
            message = (
                "an annotation with this schedule would take over, but it skips runs or runs another ref"
            )
            help = "add one without paused, except, if-changed and ref; or use --force, if that is meant"
            yield Problem("annotation-differs", item.span, message, help)


def _runs_less(options: Options) -> bool:
    return bool(options.paused or options.days_off or options.skip_unchanged_for or options.ref)


def more_runs(root: Node) -> Iterator[Problem]:
    """Report the native schedules that are due more often than GitHub runs them."""
    for item in schedule_items(root):
        if under_floor(native_schedule(item)):
            message = (
                f"GitHub runs this every {FLOOR_MINUTES} minutes at most, and cronium as often as it says"
            )
            yield Problem("more-runs", item.span, message, "check that you want that many runs")
