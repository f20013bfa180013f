"""The `cronium resume` command."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

import click

from cronium_lint.base.durations import SECOND
from cronium_lint.base.errors import Rejected
from cronium_lint.base.instants import NEVER, Clock, readable
from cronium_lint.base.settings import Settings
from cronium_lint.base.text import count, one_line, printable, quoted
from cronium_lint.cli.common import by_option, format_option, print_json, user_name
from cronium_lint.cli.selection import matching_jobs, zone_of
from cronium_lint.cli.shared_settings import with_settings
from cronium_lint.schedule.zones import is_bare_date, parse_coming_time, start_of_next_day
from cronium_lint.server.ledger.ledger import Ledger, Transaction
from cronium_lint.server.model.job import Job
from cronium_lint.server.model.pause import (
    LATE_RESUME,
    Pause,
    ResumeRequest,
    Resumption,
    after_resume,
    find_pause,
    planned_pauses,
    release,
    why_entry_is_paused,
)
from cronium_lint.server.report.status_output import pause_json


@dataclass(frozen=True, kw_only=True)
class _Result:
    """What a resume has done, and what it has left."""

    ended: Sequence[Pause]  # those that were in force, and were made with the same pattern
    resumed: Sequence[str]  # jobs' names
    still_paused: Mapping[str, str]  # why, by job
    cancelled: Sequence[Pause]  # the planned ones that these jobs are out of, as they were before
    still_planned: Sequence[Pause]


@click.command("resume")
@click.argument("pattern")
@click.option(
    "--from", "start", metavar="TIME", help="Cancel only the pause that is planned for this time or day."
)
@click.option("--reason", default="", metavar="TEXT", help="Why you do this, for 'cronium why' and the page.")
@by_option
@format_option
@with_settings("state")
@click.pass_obj
def command(
    clock: Clock,
    pattern: str,
    start: str | None,
    reason: str,
    who: str | None,
    output: str,
    settings: Settings,
) -> None:
    """End a pause, or cancel a planned one. 'cronium trigger' makes up for what was skipped.

    A PATTERN names workflows: acme/app/nightly.yml, a repository, an owner or a glob.
    """
    with Ledger(settings.state, clock) as ledger:
        with ledger.read() as tx:
            resumption = Resumption(ledger.clock(), user_name(who), one_line(reason) or None)
            request = _read_request(tx, pattern, resumption)
        with ledger.write() as tx:
            before = tx.pauses.since(resumption.at - LATE_RESUME)
            if start is None:
                changed = after_resume(before, request)
            else:
                changed = release(_planned_for(start, before, request.jobs, resumption.at), request)
            for pause in changed:
                tx.pauses.save(pause)
            after = tx.pauses.since(resumption.at)

    result = _result_of(request, before, changed, after)
    if output == "json":
        print_json(_result_json(result))
    else:
        click.echo(_result_text(result, pattern))


def _read_request(tx: Transaction, pattern: str, resumption: Resumption) -> ResumeRequest:
    now = resumption.at
    all_jobs = tx.repositories.jobs()
    # A pause can be lifted by its own pattern even when its jobs have been renamed or removed.
    same_pattern = [pause for pause in tx.pauses.since(now) if pause.has_pattern(pattern)]
    if same_pattern:
        jobs = [job for job in all_jobs if find_pause(same_pattern, job, now, NEVER)]
    else:
        jobs = matching_jobs(tx, pattern)
    return ResumeRequest(pattern, jobs, all_jobs, resumption)


def _planned_for(typed: str, pauses: Sequence[Pause], jobs: Sequence[Job], now: datetime) -> list[Pause]:
    """Return the jobs' planned pauses that begin at a time, or on a day. Raises Rejected if there is none."""
    zone = zone_of(jobs)
    first = parse_coming_time(typed, zone, now)
    last = first
    if is_bare_date(typed):
        last = start_of_next_day(first, zone) - SECOND
    planned = [pause for pause in planned_pauses(pauses, jobs, now) if first <= pause.starts_at <= last]
    if not planned:
        message = f"no pause is planned for {readable(first, zone)}"
        raise Rejected(message, "'cronium status' lists the planned pauses")
    return planned


def _result_of(
    request: ResumeRequest, before: Sequence[Pause], changed: Sequence[Pause], after: Sequence[Pause]
) -> _Result:
    now = request.resumption.at
    changed_ids = {pause.id for pause in changed}
    ended = []
    cancelled = []
    for pause in before:
        if pause.id not in changed_ids:
            continue
        if now < pause.starts_at:
            cancelled.append(pause)
        elif pause.has_pattern(request.pattern):
            ended.append(pause)

    were_paused = [job.name for job in request.jobs if find_pause(before, job, now)]
    still_paused = _still_paused(request.jobs, after, now)
    return _Result(
        ended=ended,
        resumed=[name for name in were_paused if name not in still_paused],
        still_paused=still_paused,
        cancelled=cancelled,
        still_planned=planned_pauses(after, request.jobs, now),
    )


def _still_paused(jobs: Sequence[Job], pauses: Sequence[Pause], now: datetime) -> dict[str, str]:
    reasons = {}
    for job in jobs:
        pause = find_pause(pauses, job, now)
        if pause:
            reasons[job.name] = str(pause)
        elif job.is_paused:
            reasons[job.name] = f"paused, because {why_entry_is_paused(job)}"
    return reasons


def _result_json(result: _Result) -> dict[str, object]:
    return {
        "jobs": result.resumed,
        "still_paused": [{"job": name, "detail": detail} for name, detail in result.still_paused.items()],
        "cancelled": [pause_json(pause) for pause in result.cancelled],
        "still_planned": [pause_json(pause) for pause in result.still_planned],
    }


def _result_text(result: _Result, pattern: str) -> str:
    lines = []
    if result.ended and result.still_paused:
        lines.append(f"Ended the pause of {quoted(pattern)}.")
    if result.ended or result.resumed or result.still_paused:
        lines.append(f"Resumed {count(len(result.resumed), 'job')}.")
    for name, detail in result.still_paused.items():
        lines.append(f"{name} is still {detail}")
    for pause in result.cancelled:
        lines.append(f"Cancelled for {quoted(pattern)}: {pause.plan_in_words()}")
    for pause in result.still_planned:
        lines.append(f"Still planned: {pause.plan_in_words()}")
    if result.still_planned and not result.cancelled:
        lines.append("To cancel a planned pause, give its start with --from.")
    if not lines:
        return "Nothing there was paused."
    return "\n".join(map(printable, lines))
