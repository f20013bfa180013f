"""What `status` prints, as text and as JSON."""

from collections.abc import Sequence
from datetime import UTC, datetime, tzinfo
from typing import NamedTuple

import click

from cronium_lint.base.durations import format_duration
from cronium_lint.base.instants import day_and_time, iso, iso_or_none
from cronium_lint.base.text import count, printable
from cronium_lint.server.ledger.outbox import Undelivered
from cronium_lint.server.model.health import Health
from cronium_lint.server.model.job import Job
from cronium_lint.server.model.pause import Pause, planned_pauses
from cronium_lint.server.model.trouble import Trouble
from cronium_lint.server.model.upcoming import next_send
from cronium_lint.server.report.slots import label, lateness, slot_json
from cronium_lint.server.report.status import (
    ComponentStatus,
    JobStatus,
    Situation,
    count_by_health,
    pauses_in_force,
)


class _Row(NamedTuple):
    """The cells of one line of the table."""

    job: str
    health: str
    last_due: str
    outcome: str
    late: str
    next_run: str
    zone: str


_HEADINGS = _Row("Job", "Health", "Last due", "Outcome", "Late", "Next run", "Zone")
_HEALTH_COLUMN = _Row._fields.index("health")
_COLUMN_GAP = "  "
_EMPTY_CELL = "-"
_COLOURS = {Health.OK: "green", Health.UNKNOWN: "yellow", Health.PAUSED: "cyan"}


def status_text(statuses: Sequence[JobStatus], situation: Situation, *, only_problems: bool) -> str:
    """Return the table of jobs, and the remarks below it. The last line counts all jobs in any case."""
    warnings = [f"warning: {trouble.title}: {trouble.detail}" for trouble in situation.warnings()]
    if not statuses:
        return _paragraph([*warnings, "No jobs yet. 'cronium sync' adds them."])

    shown = _shown(statuses, only_problems=only_problems)
    remarks = [
        _problem_lines(shown),
        _backfill_lines(shown),
        [_pause_line(pause, situation.now) for pause in pauses_in_force(shown, situation)],
        [_planned_pause_line(pause) for pause in _planned_for(shown, situation)],
        warnings,
        [_summary_line(statuses)],
    ]
    paragraphs = ["No job needs attention."]
    if shown:
        paragraphs = [_table(shown, situation)]
    for lines in remarks:
        if lines:
            paragraphs.append(_paragraph(lines))
    return "\n\n".join(paragraphs)


def status_json(
    statuses: Sequence[JobStatus], situation: Situation, *, only_problems: bool
) -> dict[str, object]:
    shown = _shown(statuses, only_problems=only_problems)
    return {
        "at": iso(situation.now),
        "dispatcher": _component_json(situation.dispatcher),
        "watchdog": _component_json(situation.watchdog),
        "troubles": [_trouble_json(trouble) for trouble in situation.troubles],
        "undelivered": [_undelivered_json(undelivered) for undelivered in situation.undelivered],
        "pauses": [pause_json(pause) for pause in pauses_in_force(shown, situation)],
        "planned_pauses": [pause_json(pause) for pause in _planned_for(shown, situation)],
        "jobs": [_job_json(status, situation) for status in shown],
    }


def error_json(job: Job) -> dict[str, object] | None:
    """Return the error in a job's annotations, if it has one."""
    if job.error is None:
        return None
    return {"line": job.error.line, "message": job.error.message, "help": job.error.help}


def _shown(statuses: Sequence[JobStatus], *, only_problems: bool) -> Sequence[JobStatus]:
    if only_problems:
        return [status for status in statuses if status.needs_attention]
    return statuses


def _table(statuses: Sequence[JobStatus], situation: Situation) -> str:
    """Lay out one line for each job. No cell is wrapped, since a name has to be pasted whole."""
    rows = [_row(status, situation) for status in statuses]
    columns = zip(_HEADINGS, *rows, strict=True)
    widths = [max(map(len, column)) for column in columns]

    headings = _COLUMN_GAP.join(_padded(_HEADINGS, widths)).rstrip()
    lines = [click.style(headings, bold=True)]
    for status, row in zip(statuses, rows, strict=True):
        cells = _padded(row, widths)
        cells[_HEALTH_COLUMN] = click.style(cells[_HEALTH_COLUMN], fg=_colour_of(status.health))
        lines.append(_COLUMN_GAP.join(cells).rstrip())
    return "\n".join(lines)


def _row(status: JobStatus, situation: Situation) -> _Row:
    zone: tzinfo = UTC
    if status.next_firing:
        zone = status.next_firing.entry.schedule.zone
    elif status.job.entries:
        zone = status.job.entries[0].schedule.zone
    next_run = _EMPTY_CELL
    send = next_send(status.job, situation.pauses, situation.now)
    if send:
        next_run = day_and_time(send.at, zone)

    last_due = _EMPTY_CELL
    outcome = _EMPTY_CELL
    late = _EMPTY_CELL
    slot = status.newest_slot
    if slot:
        last_due = day_and_time(slot.due, zone)
        outcome = printable(slot.conclusion or label(slot))
        late_by = lateness(slot)
        if late_by is not None:
            late = format_duration(late_by)

    return _Row(printable(status.job.name), status.health, last_due, outcome, late, next_run, str(zone))


def _padded(row: _Row, widths: Sequence[int]) -> list[str]:
    return [cell.ljust(width) for cell, width in zip(row, widths, strict=True)]


def _colour_of(health: Health) -> str | None:
    if health.is_problem:
        return "red"
    return _COLOURS.get(health)


def _paragraph(lines: Sequence[str]) -> str:
    return "\n".join(map(printable, lines))


def _problem_lines(statuses: Sequence[JobStatus]) -> list[str]:
    lines = []
    for status in statuses:
        if status.needs_attention and status.detail:
            lines.append(f"{status.job.name}: {status.detail}")
    return lines


def _backfill_lines(statuses: Sequence[JobStatus]) -> list[str]:
    lines = []
    for status in statuses:
        if status.queued_backfills:
            lines.append(f"{status.job.name}: {count(status.queued_backfills, 'backfill run')} queued")
    return lines


def _planned_for(statuses: Sequence[JobStatus], situation: Situation) -> list[Pause]:
    return planned_pauses(situation.pauses, [status.job for status in statuses], situation.now)


def _pause_line(pause: Pause, now: datetime) -> str:
    text = str(pause)
    line = text[0].upper() + text[1:]  # str.capitalize would put the rest in lower case
    if pause.resumed:
        line += f" ({count(len(pause.resumed), 'job')} since resumed)"
    age = format_duration(now.replace(microsecond=0) - pause.starts_at.replace(microsecond=0))
    return f"{line} (for {age} so far)"


def _planned_pause_line(pause: Pause) -> str:
    line = f"Planned: {pause.plan_in_words()}"
    if pause.resumed:
        line += f" ({count(len(pause.resumed), 'job')} let out)"
    return line


def _summary_line(statuses: Sequence[JobStatus]) -> str:
    """Return text like '3 jobs: 1 failed, 2 ok'."""
    parts = [f"{number:,} {health}" for health, number in count_by_health(statuses).items()]
    return f"{count(len(statuses), 'job')}: {', '.join(parts)}"


def _component_json(status: ComponentStatus) -> dict[str, object]:
    return {"seen_at": iso_or_none(status.last_seen), "silent": status.is_silent}


def _trouble_json(trouble: Trouble) -> dict[str, object]:
    return {"key": trouble.key, "title": trouble.title, "detail": trouble.detail}


def _undelivered_json(undelivered: Undelivered) -> dict[str, object]:
    return {
        "channel": undelivered.channel,
        "alerts": undelivered.alerts,
        "since": iso(undelivered.since),
        "failure": undelivered.failure,
    }


def pause_json(pause: Pause) -> dict[str, object]:
    return {
        "pattern": pause.pattern,
        "reason": pause.reason,
        "who": pause.who,
        "since": iso(pause.starts_at),
        "until": iso_or_none(pause.until),
        "resumed_jobs": len(pause.resumed),
    }


def _job_json(status: JobStatus, situation: Situation) -> dict[str, object]:
    last_slot = None
    if status.last_slot:
        last_slot = slot_json(status.job, status.last_slot)
    next_due = None
    if status.next_firing:
        next_due = iso(status.next_firing.due)
    next_send_at = None
    send = next_send(status.job, situation.pauses, situation.now)
    if send:
        next_send_at = iso(send.at)
    pause = None
    if status.pause:
        pause = pause_json(status.pause)
    return {
        "job": status.job.name,
        "health": status.health,
        "detail": status.detail,
        "needs_attention": status.needs_attention,
        "schedules": [entry.to_json() for entry in status.job.entries],
        "last": last_slot,
        "next": next_due,
        "next_send": next_send_at,
        "error": error_json(status.job),
        "pause": pause,
        "queued_backfills": status.queued_backfills,
    }
