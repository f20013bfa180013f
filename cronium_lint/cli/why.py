"""The `cronium why` command."""

from datetime import UTC, datetime

import click

from cronium_lint.base.errors import Rejected
from cronium_lint.base.instants import Clock
from cronium_lint.base.settings import Settings
from cronium_lint.cli.common import format_option, print_json
from cronium_lint.cli.selection import NoMatchingJob, one_job
from cronium_lint.cli.shared_settings import with_settings
from cronium_lint.model.policy import read_policy
from cronium_lint.schedule.zones import parse_time
from cronium_lint.server.ledger.ledger import Ledger
from cronium_lint.server.report.status import read_situation
from cronium_lint.server.report.why import explain, not_registered
from cronium_lint.server.report.why_evidence import job_with_history, read_evidence
from cronium_lint.server.report.why_output import answer_json, answer_text


@click.command("why")
@click.argument("name", metavar="JOB")
@click.option(
    "--at",
    "typed",
    metavar="TIME",
    help="Such as 02:00, '2027-03-01 02:00', or 2027-03-01 for that day's last run. Without an offset, "
    "it is in the schedule's zone. Default: the most recent due time.",
)
@format_option
@with_settings("state", "policy")
@click.pass_obj
def command(clock: Clock, name: str, typed: str | None, output: str, settings: Settings) -> None:
    """Explain what became of a scheduled run, and what to do next.

    A JOB is a scheduled workflow, written like acme/app/nightly.yml. One that is no longer scheduled still
    has its history.
    """
    with Ledger(settings.state, clock) as ledger, ledger.read() as tx:
        now = ledger.clock()
        try:
            job = job_with_history(tx, name) or one_job(tx, name)
        except Rejected as error:
            if output == "json":
                _print_unknown_job(name, error, typed, now)
            if isinstance(error, NoMatchingJob):
                error.message += ": only workflows that are annotated and synced are known"
            raise
        if settings.policy:  # in place of the dispatcher's, which the ledger has
            job = job.under(read_policy(settings.policy))
        evidence = read_evidence(tx, job, typed, now)
        situation = read_situation(tx, now)
    answer = explain(evidence, situation, typed)
    if output == "json":
        print_json(answer_json(job.name, evidence.at, job, answer))
    else:
        click.echo(answer_text(job, evidence.at, answer))


def _print_unknown_job(name: str, error: Rejected, typed: str | None, now: datetime) -> None:
    """Print an answer for a name that picks no job, so that a script gets JSON in any case."""
    at = now
    if typed is not None:
        at = parse_time(typed, UTC, now)
    print_json(answer_json(name, at, job=None, answer=not_registered(error.message)))
