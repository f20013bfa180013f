"""The `cronium trigger` command."""

from collections.abc import Sequence

import click

from cronium_lint.base.errors import CroniumError, Rejected
from cronium_lint.base.instants import Clock
from cronium_lint.base.settings import Settings
from cronium_lint.base.text import count
from cronium_lint.cli.common import format_option, print_json, user_name
from cronium_lint.cli.selection import one_job
from cronium_lint.cli.shared_settings import with_settings
from cronium_lint.server.dispatcher import triggers
from cronium_lint.server.ledger.ledger import Ledger
from cronium_lint.server.model.job import Job
from cronium_lint.server.model.pause import find_pause
from cronium_lint.server.model.slot import Slot
from cronium_lint.server.report.slots import slot_json

_LOCK_TIMEOUT_SECONDS = 30


@click.command("trigger")
@click.argument("name", metavar="JOB")
@click.option("--at", metavar="TIME", help="Run this past slot, with its own session times.")
@click.option("--from", "first", metavar="TIME", help="Backfill the slots from this time on.")
@click.option("--to", "last", metavar="TIME", help="The backfill's end, which is included.")
@click.option("--again", is_flag=True, help="Also run slots that were already sent.")
@click.option("--yes", "-y", is_flag=True, help="Don't ask first.")
@click.option("--dry-run", is_flag=True, help="Only say what would run.")
@format_option
@with_settings("state")
@click.pass_obj
def command(
    clock: Clock,
    name: str,
    at: str | None,
    first: str | None,
    last: str | None,
    again: bool,
    yes: bool,
    dry_run: bool,
    output: str,
    settings: Settings,
) -> None:
    """Queue one run of JOB now, or backfill past slots one after another. The dispatcher sends them.

    A time without an offset is in the schedule's zone.
    """
    is_half_a_range = bool(first) != bool(last)
    if is_half_a_range or (at and first):
        raise click.UsageError("Give --at, or both --from and --to, or neither.")
    if at:
        first = at
        last = at

    with Ledger(settings.state, clock) as ledger:
        with ledger.read() as tx:
            job = one_job(tx, name)
            now = ledger.clock()
            pause = find_pause(tx.pauses.since(now), job, now)
            if pause:
                raise Rejected(f"{job.name} is {pause}", "lift that with 'cronium resume' first")
            if first and last:
                wanted = triggers.backfill_slots(job, first, last, user_name(), now)
            else:
                wanted = [triggers.manual_slot(job, user_name(), now)]
            slots = triggers.not_yet_run(tx, job, wanted, now, again=again)
            preview = triggers.preview_text(tx, job, slots, left_out=len(wanted) - len(slots))
        click.echo(preview, err=output == "json")
        if slots and not dry_run:
            if not yes:
                _confirm()
            slots = _queue(ledger, job, slots, again=again)

    _print_result(job, slots, left_out=len(wanted) - len(slots), dry_run=dry_run, output=output)


def _confirm() -> None:
    """Ask the user, and raise unless the answer is yes."""
    try:
        is_confirmed = click.confirm("Go ahead?", err=True)
    except click.Abort as abort:
        # click raises Abort both for Ctrl-C and for the end of the input.
        if isinstance(abort.__context__, KeyboardInterrupt):
            raise abort.__context__ from None
        click.echo(err=True)  # ends the line that the question is on
        raise CroniumError(
            "there was no answer, so nothing was queued", "pass --yes to queue without asking"
        ) from None
    if not is_confirmed:
        raise Rejected("nothing was queued")


def _queue(ledger: Ledger, job: Job, slots: Sequence[Slot], *, again: bool) -> list[Slot]:
    """Queue the slots under a lock, so that two commands can't both add one. Return those that were added."""
    with ledger.lock("triggering", timeout=_LOCK_TIMEOUT_SECONDS), ledger.write() as tx:
        now = ledger.clock()
        queued = triggers.queue_slots(tx, job, slots, now, again=again)
        has_dispatcher = triggers.is_dispatcher_running(tx, now)
    if not has_dispatcher:
        click.echo("warning: no dispatcher seems to be running, and only a dispatcher sends", err=True)
    return queued


def _print_result(job: Job, slots: Sequence[Slot], *, left_out: int, dry_run: bool, output: str) -> None:
    queued = len(slots)
    if dry_run:
        queued = 0
    if output == "json":
        result = {
            "job": job.name,
            "dry_run": dry_run,
            "queued": queued,
            "left_out": left_out,
            "slots": [slot_json(job, slot) for slot in slots],
        }
        print_json(result)
    elif queued:
        click.echo(f"Queued {count(queued, 'run')}.")
    else:
        click.echo("Nothing was queued.")
