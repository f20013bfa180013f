"""The `cronium trigger` command."""

from collections.abc import Sequence
from dataclasses import replace

import click

from cronium_lint.base.errors import CroniumError, Rejected
from cronium_lint.base.instants import Clock
from cronium_lint.base.settings import Settings
from cronium_lint.base.text import count, one_line
from cronium_lint.cli.common import by_option, format_option, print_json, user_name, whole_number
from cronium_lint.cli.selection import matching_jobs
from cronium_lint.cli.shared_settings import with_settings
from cronium_lint.server.dispatcher.trigger_preview import preview_text
from cronium_lint.server.dispatcher.trigger_request import Request
from cronium_lint.server.dispatcher.triggers import JobPlan, is_dispatcher_running, plan_triggers, queue_slots
from cronium_lint.server.ledger.ledger import Ledger, Transaction
from cronium_lint.server.model.job import Job
from cronium_lint.server.report.slots import slot_json

_LOCK_TIMEOUT_SECONDS = 30


@click.command("trigger")
@click.argument("patterns", metavar="PATTERN...", nargs=-1, required=True)
@click.option("--at", metavar="TIME", help="Make up for the run that was due then.")
@click.option("--from", "first", metavar="TIME", help="Make up for the runs from this time on.")
@click.option(
    "--to", "last", metavar="TIME", help="The end of --from's range, which is included. Default: now."
)
@click.option(
    "--missed", is_flag=True, help="Only runs that were missed or refused. Default: the last day's."
)
@click.option("--latest", is_flag=True, help="Only each schedule's newest run.")
@click.option("--line", type=whole_number(), metavar="N", help="Only the schedule on this line of the file.")
@click.option("--again", is_flag=True, help="Also repeat runs that were already sent.")
@click.option("--reason", default="", metavar="TEXT", help="Why you do this, for 'cronium why' and the page.")
@by_option
@click.option("--yes", "-y", is_flag=True, help="Don't ask first.")
@click.option("--dry-run", is_flag=True, help="Only say what would run.")
@format_option
@with_settings("state")
@click.pass_obj
def command(
    clock: Clock,
    patterns: Sequence[str],
    at: str | None,
    first: str | None,
    last: str | None,
    missed: bool,
    latest: bool,
    line: int | None,
    again: bool,
    reason: str,
    who: str | None,
    yes: bool,
    dry_run: bool,
    output: str,
    settings: Settings,
) -> None:
    """Have the dispatcher run workflows now, or make up for past runs one after another.

    A PATTERN names workflows: acme/app/nightly.yml, a repository, an owner or a glob. A time without an
    offset is in the schedule's zone.
    """
    if at is not None and (first is not None or last is not None):
        raise click.UsageError("Give --at, or --from and --to, but not both.")
    request = Request(
        at=at,
        first=first,
        last=last,
        missed=missed,
        latest=latest,
        again=again,
        line=line,
        who=user_name(who),
        reason=one_line(reason) or None,
    )
    if last is not None and not request.is_backfill:
        raise click.UsageError("--to needs --from.")

    with Ledger(settings.state, clock) as ledger:
        with ledger.read() as tx:
            jobs = _jobs_of(tx, patterns)
            plans = plan_triggers(tx, jobs, request, ledger.clock())
        click.echo(preview_text(plans, request), err=output == "json")
        if not dry_run and any(plan.slots for plan in plans):
            if not yes:
                _confirm()
            plans = _queue(ledger, plans, request)

    _print_result(jobs, plans, dry_run=dry_run, output=output)


def _jobs_of(tx: Transaction, patterns: Sequence[str]) -> list[Job]:
    by_key = {}
    for pattern in patterns:
        for job in matching_jobs(tx, pattern):
            by_key[job.key] = job
    return list(by_key.values())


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


def _queue(ledger: Ledger, plans: Sequence[JobPlan], request: Request) -> list[JobPlan]:
    """Queue the slots under a lock, so that two commands can't both add one. Return what was added."""
    done = []
    with ledger.lock("triggering", timeout=_LOCK_TIMEOUT_SECONDS):
        for plan in plans:
            queued = []
            if plan.slots:
                with ledger.write() as tx:  # one for each job, since the dispatcher may be waiting to write
                    queued = queue_slots(tx, plan, request, ledger.clock())
            overtaken = len(plan.slots) - len(queued)
            done.append(replace(plan, slots=queued, not_needed=plan.not_needed + overtaken))
    with ledger.read() as tx:
        if not is_dispatcher_running(tx, ledger.clock()):
            click.echo("warning: no dispatcher seems to be running, and only a dispatcher sends", err=True)
    return done


def _print_result(jobs: Sequence[Job], plans: Sequence[JobPlan], *, dry_run: bool, output: str) -> None:
    slots = []
    for plan in plans:
        slots += [(plan.job, slot) for slot in plan.slots]
    queued = len(slots)
    if dry_run:
        queued = 0

    if output == "json":
        only_job = None
        if len(jobs) == 1:
            only_job = jobs[0].name
        result = {
            "job": only_job,
            "jobs": [job.name for job in jobs],
            "dry_run": dry_run,
            "queued": queued,
            "left_out": sum(plan.left_out for plan in plans),
            "warnings": [f"{plan.job.name}: {warning}" for plan in plans for warning in plan.warnings],
            "slots": [slot_json(job, slot) for job, slot in slots],
        }
        print_json(result)
    elif queued:
        click.echo(f"Queued {count(queued, 'run')}.")
    else:
        click.echo("Nothing was queued.")
