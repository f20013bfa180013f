"""The `cronium status` command."""

import click

from cronium_lint.base.instants import Clock
from cronium_lint.base.settings import Settings
from cronium_lint.cli.common import format_option, print_json
from cronium_lint.cli.selection import matching_jobs
from cronium_lint.cli.shared_settings import with_settings
from cronium_lint.server.ledger.ledger import Ledger
from cronium_lint.server.report.status import read_situation, read_statuses
from cronium_lint.server.report.status_output import status_json, status_text


@click.command("status")
@click.argument("pattern", required=False)
@click.option("--problems", is_flag=True, help="List only the workflows that need attention.")
@format_option
@with_settings("state")
@click.pass_obj
def command(clock: Clock, pattern: str | None, problems: bool, output: str, settings: Settings) -> None:
    """List the scheduled workflows with their health and their last and next runs, problems first.

    A PATTERN names workflows: acme/app/nightly.yml, a repository, an owner or a glob. Default: all of them.
    """
    with Ledger(settings.state, clock) as ledger, ledger.read() as tx:
        if pattern is None:
            jobs = tx.repositories.jobs(with_unscheduled=True)
        else:
            jobs = matching_jobs(tx, pattern, with_unscheduled=True)
        situation = read_situation(tx, ledger.clock())
        statuses = read_statuses(tx, jobs, situation)
    if output == "json":
        print_json(status_json(statuses, situation, only_problems=problems))
    else:
        click.echo(status_text(statuses, situation, only_problems=problems))
