"""The `cronium pause` command."""

from collections.abc import Sequence
from datetime import datetime, tzinfo

import click

from cronium_lint.base.durations import DAY, SECOND, parse_duration
from cronium_lint.base.errors import CroniumError
from cronium_lint.base.instants import NEVER, Clock, iso, iso_or_none, readable
from cronium_lint.base.settings import Settings
from cronium_lint.base.text import count, one_line, printable
from cronium_lint.cli.common import by_option, format_option, print_json, user_name
from cronium_lint.cli.selection import matching_jobs, zone_of
from cronium_lint.cli.shared_settings import with_settings
from cronium_lint.schedule.zones import is_bare_date, parse_coming_time, start_of_next_day
from cronium_lint.server.ledger.ledger import Ledger
from cronium_lint.server.model.job import Job
from cronium_lint.server.model.outcome import State
from cronium_lint.server.model.pause import Pause, keys_to_pin
from cronium_lint.server.model.slot import Kind, Slot
from cronium_lint.server.model.upcoming import next_send

_MOST_JOBS_SHOWN = 50


@click.command("pause")
@click.argument("pattern")
@click.option("--reason", required=True, metavar="TEXT", help="Shown wherever a skipped run is explained.")
@click.option("--from", "start", metavar="TIME", help="Begin then, such as '2027-12-20 18:00'. Default: now.")
@click.option("--until", "end", metavar="TIME", help="End by itself then. A bare date includes that day.")
@click.option(
    "--for", "duration", metavar="DURATION", help="End by itself after this long, such as 4h or 2d."
)
@click.option(
    "--dry-run", is_flag=True, help="Only list the workflows, each with the first run it would skip."
)
@by_option
@format_option
@with_settings("state")
@click.pass_obj
def command(
    clock: Clock,
    pattern: str,
    reason: str,
    start: str | None,
    end: str | None,
    duration: str | None,
    dry_run: bool,
    who: str | None,
    output: str,
    settings: Settings,
) -> None:
    """Stop starting some workflows, now or later. Their runs are skipped, and are not made up for.

    A PATTERN names workflows: acme/app/nightly.yml, a repository, an owner or a glob. A time without an
    offset is in their zone, or in UTC if they have several.
    """
    if not reason.strip():
        raise CroniumError(
            "the reason is empty", "say why, for whoever wonders later: --reason 'release freeze'"
        )
    if end is not None and duration is not None:
        raise click.UsageError("Give --until or --for, not both.")

    with Ledger(settings.state, clock) as ledger:
        with ledger.read() as tx:
            jobs = matching_jobs(tx, pattern)
        now = ledger.clock()
        zone = zone_of(jobs)
        starts_at = _start_of_pause(start, zone, now)
        pause = Pause(
            pattern=pattern,
            reason=one_line(reason),
            who=user_name(who),
            starts_at=starts_at,
            ends_at=_end_of_pause(end, duration, zone, starts_at),
            pinned=keys_to_pin(pattern, jobs),
            is_planned=starts_at > now,
        )
        if not dry_run:
            with ledger.write() as tx:
                tx.pauses.save(pause)
        with ledger.read() as tx:
            triggered = _count_triggered(tx.slots.open(), jobs)

    if output == "json":
        print_json(_result_json(pause, jobs, triggered, dry_run=dry_run))
        return
    lines = [_headline(pause, jobs, zone, dry_run=dry_run)]
    if dry_run:
        lines += _job_lines(pause, jobs, zone)
    if triggered:
        lines.append(_triggered_line(pause, triggered, dry_run=dry_run))
    click.echo("\n".join(map(printable, lines)))


def _start_of_pause(typed: str | None, zone: tzinfo, now: datetime) -> datetime:
    """Return when the pause begins. It is never retroactive, so a start that has just passed is now."""
    if typed is None:
        return now
    starts_at = parse_coming_time(typed, zone, now)
    if starts_at < now - DAY:
        message = f"--from {readable(starts_at, zone)} is in the past"
        raise CroniumError(message, "check the date, or leave out --from to pause at once")
    return max(starts_at, now)


def _end_of_pause(typed: str | None, duration: str | None, zone: tzinfo, starts_at: datetime) -> datetime:
    if duration is not None:
        length = parse_duration(duration)
        if not length:
            raise CroniumError("a pause of no length would stop nothing", "give a duration such as --for 4h")
        return starts_at + length
    if typed is None:
        return NEVER

    ends_at = parse_coming_time(typed, zone, starts_at)
    if is_bare_date(typed):
        ends_at = start_of_next_day(ends_at, zone)
    if ends_at <= starts_at:
        message = (
            f"the pause would end on {readable(ends_at, zone)}, and begin on {readable(starts_at, zone)}"
        )
        raise CroniumError(message, "give a later time for --until")
    return ends_at


def _count_triggered(open_slots: Sequence[Slot], jobs: Sequence[Job]) -> int:
    keys = {job.key for job in jobs}
    triggered = [slot for slot in open_slots if slot.kind in (Kind.MANUAL, Kind.BACKFILL)]
    return sum(slot.job in keys and slot.state is State.QUEUED for slot in triggered)


def _first_skipped(pause: Pause, job: Job) -> datetime | None:
    """Return the due time of the first run that the pause takes from the job, if it takes any."""
    send = next_send(job, (), pause.starts_at - SECOND)
    if send is None or send.due >= pause.ends_at:
        return None
    return send.due


def _result_json(pause: Pause, jobs: Sequence[Job], triggered: int, *, dry_run: bool) -> dict[str, object]:
    result: dict[str, object] = {
        "pattern": pause.pattern,
        "reason": pause.reason,
        "who": pause.who,
        "from": iso(pause.starts_at),
        "until": iso_or_none(pause.until),
        "jobs": [job.name for job in jobs],
        "cancelled": 0 if pause.is_planned else triggered,
        "dry_run": dry_run,
    }
    if dry_run:
        result["first_skipped"] = {job.name: iso_or_none(_first_skipped(pause, job)) for job in jobs}
    return result


def _headline(pause: Pause, jobs: Sequence[Job], zone: tzinfo, *, dry_run: bool) -> str:
    what = count(len(jobs), "job")
    if len(jobs) == 1:
        what = jobs[0].name
    if dry_run:
        return f"This would pause {what} {pause.span_in_words(zone)}. Nothing was changed."
    if pause.is_planned:
        how_to_cancel = "To cancel it, give 'cronium resume' the same pattern and --from."
        return f"Planned a pause of {what} {pause.span_in_words(zone)}. {how_to_cancel}"
    if pause.until:
        return f"Paused {what} until {readable(pause.until, zone)}."
    return f"Paused {what} until resumed."


def _job_lines(pause: Pause, jobs: Sequence[Job], zone: tzinfo) -> list[str]:
    lines = []
    for job in jobs[:_MOST_JOBS_SHOWN]:
        due = _first_skipped(pause, job)
        if due:
            lines.append(f"  {job.name}: first skips {readable(due, zone)}")
        else:
            lines.append(f"  {job.name}: it has no run in that time")
    if len(jobs) > _MOST_JOBS_SHOWN:
        lines.append(f"  and {len(jobs) - _MOST_JOBS_SHOWN:,} more; --format json lists them all")
    return lines


def _triggered_line(pause: Pause, triggered: int, *, dry_run: bool) -> str:
    runs = f"{count(triggered, 'queued run')} of 'cronium trigger'"
    if pause.is_planned:
        return f"Of {runs}, whatever is still waiting when it begins is cancelled for good."
    if dry_run:
        return f"This would cancel {runs}, for good."
    return f"This cancels {runs}, for good."
