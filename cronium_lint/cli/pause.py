"""The `cronium pause` command."""

from collections.abc import Sequence
from datetime import timedelta

import click

from cronium_lint.base.durations import parse_duration
from cronium_lint.base.errors import CroniumError
from cronium_lint.base.instants import NEVER, Clock, iso_or_none, readable
from cronium_lint.base.settings import Settings
from cronium_lint.base.text import count, one_line, printable
from cronium_lint.cli.common import by_option, format_option, print_json, user_name
from cronium_lint.cli.selection import matching_jobs
from cronium_lint.cli.shared_settings import with_settings
from cronium_lint.server.ledger.ledger import Ledger
from cronium_lint.server.model.job import Job
from cronium_lint.server.model.outcome import State
from cronium_lint.server.model.pause import Pause, keys_to_pin
from cronium_lint.server.model.slot import Kind, Slot


@click.command("pause")
@click.argument("pattern")
@click.option("--reason", required=True, metavar="TEXT", help="Shown wherever a skipped run is explained.")
@click.option(
    "--for", "duration", metavar="DURATION", help="End by itself after this long, such as 4h or 2d."
)
@by_option
@format_option
@with_settings("state")
@click.pass_obj
def command(
    clock: Clock,
    pattern: str,
    reason: str,
    duration: str | None,
    who: str | None,
    output: str,
    settings: Settings,
) -> None:
    """Freeze jobs. Their slots are skipped, queued ones too, and are not made up for afterwards.

    PATTERN is a job (owner/repo/file.yml), a repository, an owner, or a glob over job names.
    """
    if not reason.strip():
        raise CroniumError(
            "the reason is empty", "say why, for whoever wonders later: --reason 'release freeze'"
        )
    length = _parse_length(duration)

    with Ledger(settings.state, clock) as ledger:
        with ledger.read() as tx:
            jobs = matching_jobs(tx, pattern)
        now = ledger.clock()
        ends_at = NEVER
        if length is not None:
            ends_at = now + length
        pause = Pause(
            pattern=pattern,
            reason=one_line(reason),
            who=user_name(who),
            starts_at=now,
            ends_at=ends_at,
            pinned=keys_to_pin(pattern, jobs),
        )
        with ledger.write() as tx:
            tx.pauses.save(pause)
            open_slots = tx.slots.open()
    cancelled = _count_triggered(open_slots, jobs)

    if output == "json":
        print_json(_result_json(pause, jobs) | {"cancelled": cancelled})
    else:
        click.echo(_result_text(pause, jobs))
        if cancelled:
            click.echo(f"This cancels {count(cancelled, 'queued run')} of 'cronium trigger', for good.")


def _count_triggered(open_slots: Sequence[Slot], jobs: Sequence[Job]) -> int:
    keys = {job.key for job in jobs}
    triggered = [slot for slot in open_slots if slot.kind in (Kind.MANUAL, Kind.BACKFILL)]
    return sum(slot.job in keys and slot.state is State.QUEUED for slot in triggered)


def _parse_length(duration: str | None) -> timedelta | None:
    if duration is None:
        return None
    length = parse_duration(duration)
    if not length:
        raise CroniumError("a pause of no length would stop nothing", "give a duration such as --for 4h")
    return length


def _result_json(pause: Pause, jobs: Sequence[Job]) -> dict[str, object]:
    return {
        "pattern": pause.pattern,
        "reason": pause.reason,
        "who": pause.who,
        "until": iso_or_none(pause.until),
        "jobs": [job.name for job in jobs],
    }


def _result_text(pause: Pause, jobs: Sequence[Job]) -> str:
    what = count(len(jobs), "job")
    if len(jobs) == 1:
        what = jobs[0].name
    until = "resumed"
    if pause.until:
        until = readable(pause.until)
    return printable(f"Paused {what} until {until}.")
