import re
from collections.abc import Sequence
from datetime import datetime

import click

from cronium_lint.base.durations import SECOND
from cronium_lint.base.errors import CroniumError, Rejected
from cronium_lint.base.instants import EPOCH, Clock, readable
from cronium_lint.base.settings import Settings
from cronium_lint.base.text import count, printable
from cronium_lint.cli.common import format_option, print_json, user_name
from cronium_lint.cli.selection import one_job
from cronium_lint.cli.shared_settings import with_settings
from cronium_lint.schedule.periods import period_of
from cronium_lint.schedule.zones import parse_time
from cronium_lint.server.dispatcher.triggers import backfill, moved_runs, not_yet_run, run_now
from cronium_lint.server.ledger import timestamps
from cronium_lint.server.ledger.ledger import Ledger, Transaction
from cronium_lint.server.model.job import Job
from cronium_lint.server.model.pause import find_pause
from cronium_lint.server.model.silence import DISPATCHER
from cronium_lint.server.model.slot import Kind, Slot, requested
from cronium_lint.server.report.slots import slot_json

_MOST_SHOWN = 10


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
    if bool(first) != bool(last) or (at and first):
        raise click.UsageError("Give --at, or both --from and --to, or neither.")
    with Ledger(settings.state, clock) as ledger:
        with ledger.read() as tx:
            job, now = one_job(tx, name), ledger.clock()
            if pause := find_pause(tx.pauses.since(now), job, now):
                raise Rejected(f"{job.name} is {pause}", "lift that with 'cronium resume' first")
            wanted = _wanted(job, at or first, at or last, now)
            slots = _left(tx, job, wanted, again, now)
            _explain(tx, job, wanted, slots, err=output == "json")
        if slots and not dry_run:
            _confirm(yes)
            with (
                ledger.lock("triggering", timeout=30),
                ledger.write() as tx,
            ):  # anew, since the answer may have taken a while
                now = ledger.clock()
                slots = _left(
                    tx, job, [requested(slot, slot.kind, now, slot.detail) for slot in slots], again, now
                )
                tx.slots.add(slots, now)
                is_served = not DISPATCHER.is_silent(tx.timestamps.get(timestamps.PLANNED) or EPOCH, now)
            if not is_served:
                click.echo(
                    "warning: no dispatcher seems to be running, and only a dispatcher sends", err=True
                )
    queued = 0 if dry_run else len(slots)
    if output == "json":
        listed = [slot_json(job, slot) for slot in slots]
        print_json(
            {
                "job": job.name,
                "dry_run": dry_run,
                "queued": queued,
                "left_out": len(wanted) - len(slots),
                "slots": listed,
            }
        )
    else:
        click.echo(f"Queued {count(queued, 'run')}." if queued else "Nothing was queued.")


def _wanted(job: Job, first: str | None, last: str | None, now: datetime) -> list[Slot]:
    if not first or not last:
        return run_now(job, user_name(), now)
    zone = job.entries[0].schedule.zone
    if re.fullmatch(r"\d{4}-\d\d-\d\d", last):  # the whole day
        last += " 23:59:59"
    end = parse_time(last, zone, now)
    return backfill(job, parse_time(first, zone, now), end, user_name(), now)


def _left(tx: Transaction, job: Job, wanted: Sequence[Slot], again: bool, now: datetime) -> list[Slot]:
    if wanted[0].kind is Kind.MANUAL:
        return list(wanted)
    planned = (
        tx.timestamps.get(timestamps.PLANNED) or EPOCH
    )  # first, or a slot recorded meanwhile would be in neither
    return list(not_yet_run(job, wanted, _nearby(tx, job, wanted), planned, now, again=again))


def _nearby(tx: Transaction, job: Job, wanted: Sequence[Slot]) -> list[Slot]:
    """The recorded slots of the same local days, in which a schedule may have moved."""
    first, last = (period_of(slot.due, "day", slot.entry.schedule.zone) for slot in (wanted[0], wanted[-1]))
    return tx.slots.of_job(job.key, first[0], last[1] - SECOND)


def _explain(tx: Transaction, job: Job, wanted: Sequence[Slot], slots: Sequence[Slot], *, err: bool) -> None:
    lines = [f"To start: {count(len(slots), 'run')} of {job.name}"]
    for slot in slots[:_MOST_SHOWN]:
        inputs = (f"{name}={value}" for name, value in slot.inputs.items())
        lines.append("  " + "  ".join([readable(slot.due, slot.entry.schedule.zone), *inputs]))
    if len(slots) > _MOST_SHOWN:
        final = readable(slots[-1].due, slots[-1].entry.schedule.zone)
        lines.append(f"  and {len(slots) - _MOST_SHOWN:,} more, up to {final}")
    if left_out := len(wanted) - len(slots):
        lines.append(f"Left out: {left_out:,} already sent (--again repeats them) or on the way.")
    known_from = max(tx.timestamps.get(timestamps.PRUNED) or EPOCH, job.repository.registered_at)
    if unknown := sum(slot.kind is Kind.BACKFILL and slot.due < known_from for slot in slots):
        lines.append(f"{unknown:,} of these are older than the ledger's records, and may have run.")
    if slots and slots[0].kind is Kind.BACKFILL and (moved := moved_runs(job, _nearby(tx, job, slots))):
        latest = readable(moved[0].due, moved[0].entry.schedule.zone)
        lines.append(f"An earlier schedule ran {count(len(moved), 'time')} on these days, last on {latest}.")
    click.echo("\n".join(map(printable, lines)), err=err)


def _confirm(yes: bool) -> None:
    try:
        if not yes and not click.confirm("Go ahead?", err=True):
            raise Rejected("nothing was queued")
    except click.Abort as abort:
        if isinstance(abort.__context__, KeyboardInterrupt):
            raise abort.__context__ from None
        click.echo(err=True)
        raise CroniumError(
            "there was no answer, so nothing was queued", "pass --yes to queue without asking"
        ) from None
