"""`cronium next`: the coming runs of a workflow's schedules, as text or JSON."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import NamedTuple

from cronium_lint.base.durations import format_duration
from cronium_lint.base.instants import iso, readable
from cronium_lint.base.text import printable, quoted
from cronium_lint.model.placeholders import local_time
from cronium_lint.schedule.schedule import Schedule
from cronium_lint.schedule.words import in_words
from cronium_lint.schedule.zones import parse_time
from cronium_lint.workflow.read import Workflow


@dataclass(frozen=True)
class ListedSchedule:
    """A schedule to show. One from the command line has no path or line."""

    schedule: Schedule
    path: str | None = None
    line: int | None = None
    spread: timedelta = timedelta()
    paused: bool = False
    skip_unchanged_for: timedelta = timedelta()


class NextRun(NamedTuple):
    """A coming run, and the schedule that makes it."""

    at: datetime
    origin: ListedSchedule


class Listing(NamedTuple):
    """The schedules of one workflow, and their next runs in order."""

    schedules: Sequence[ListedSchedule]
    runs: Sequence[NextRun]


def list_next_runs(
    schedules: Sequence[ListedSchedule], *, after: str | None, now: datetime, count: int
) -> Listing:
    """Return the first `count` runs of all the schedules together.

    `after` is still text, since without an offset it is read in each schedule's own zone.
    """
    runs = []
    for origin in schedules:
        if origin.paused:
            continue
        start = now
        if after:
            start = parse_time(after, origin.schedule.zone, now)
        for at in islice(origin.schedule.after(start), count):
            runs.append(NextRun(at, origin))
    runs.sort(key=lambda run: run.at)
    return Listing(schedules, runs[:count])


def schedules_of(workflow: Workflow, path: str) -> list[ListedSchedule]:
    schedules = []
    for entry in workflow.entries:
        options = entry.options
        schedule = ListedSchedule(
            entry.working_schedule,
            path,
            entry.line,
            spread=options.spread,
            paused=options.paused,
            skip_unchanged_for=options.skip_unchanged_for,
        )
        schedules.append(schedule)
    return schedules


def as_json(listings: Sequence[Listing]) -> dict[str, object]:
    runs: list[NextRun] = []
    for listing in listings:
        runs.extend(listing.runs)
    runs.sort(key=lambda run: run.at)
    return {"runs": [_run_json(run) for run in runs]}


def as_text(listings: Sequence[Listing], now: datetime) -> str:
    if not listings:
        return "No schedules. Add one with # cronium: '0 8 * * *'"
    paragraphs = []
    for listing in listings:
        lines = [_schedule_line(origin, now) for origin in listing.schedules]
        has_several_schedules = len(listing.schedules) > 1
        for run in listing.runs:
            lines.append(_run_line(run, now, show_line=has_several_schedules))
        paragraphs.append("\n".join(printable(line) for line in lines))
    return "\n\n".join(paragraphs)


def _run_json(run: NextRun) -> dict[str, object]:
    schedule = run.origin.schedule
    return {
        "at": iso(run.at),
        "local": local_time(run.at, schedule),
        "session_time": iso(schedule.session_time(run.at)),
        "schedule": schedule.text,
        "timezone": schedule.zone_name,
        "description": in_words(schedule),
        "if_changed": bool(run.origin.skip_unchanged_for),
        "path": run.origin.path,
        "line": run.origin.line,
    }


def _schedule_line(origin: ListedSchedule, now: datetime) -> str:
    line = f"{quoted(origin.schedule.text)}  {in_words(origin.schedule)}"
    if origin.path:
        line = f"{origin.path}:{origin.line}  {line}"
    if origin.paused:
        return f"{line}, paused"
    if origin.schedule.has_ended(now):
        return f"{line}, ended"
    if origin.spread:
        line += f", sent up to {format_duration(origin.spread)} later"
    if origin.skip_unchanged_for == timedelta.max:
        line += ", only if its commit has changed"
    elif origin.skip_unchanged_for:
        line += (
            f", if its commit has changed, and at least every {format_duration(origin.skip_unchanged_for)}"
        )
    return line


def _run_line(run: NextRun, now: datetime, *, show_line: bool) -> str:
    zone = run.origin.schedule.zone
    parts = [readable(run.at, zone)]
    if zone is not UTC:
        parts.append(f"({readable(run.at)})")
    if show_line:
        parts.append(f"line {run.origin.line}")
    if run.at > now:
        parts.append(f"in {format_duration(run.at - now)}")
    return "  " + "  ".join(parts)
