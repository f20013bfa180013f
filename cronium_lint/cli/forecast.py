"""The `cronium forecast` command."""

import logging
import os

import click

from cronium_lint.base.errors import CroniumError
from cronium_lint.base.instants import Clock
from cronium_lint.base.settings import Settings
from cronium_lint.cli.common import format_option, print_json, whole_number
from cronium_lint.cli.shared_settings import REGISTRY, with_settings
from cronium_lint.registry.stores import open_store, read_existing
from cronium_lint.server.ledger.ledger import Ledger, NoLedger
from cronium_lint.server.model.job import Repository
from cronium_lint.server.report.forecast import USUAL_HOURLY_BUDGET, forecast, limits_of, registered_jobs
from cronium_lint.server.report.forecast_output import forecast_json, forecast_text

log = logging.getLogger(__name__)


@click.command("forecast")
@click.option(
    "--hourly-budget",
    type=whole_number(),
    default=USUAL_HOURLY_BUDGET,
    metavar="N",
    help=f"The API calls that GitHub allows each credential in an hour. Default: {USUAL_HOURLY_BUDGET}.",
)
@format_option
@with_settings(*REGISTRY, "state", "dispatches-per-minute")
@click.pass_obj
def command(clock: Clock, hourly_budget: int, output: str, settings: Settings) -> None:
    """Chart the registry's next 24 hours, its crowded minutes and the delay they imply.

    It needs no token and no ledger. With CRONIUM_APP_ID set, each owner has its own pace and budget.
    """
    document = read_existing(open_store(settings, os.environ))
    jobs = registered_jobs(document, _known_repositories(settings, clock))
    limits = limits_of(settings, os.environ, hourly_budget)
    day = forecast(jobs, clock(), limits)
    if output == "json":
        print_json(forecast_json(day))
    else:
        click.echo(forecast_text(day))


def _known_repositories(settings: Settings, clock: Clock) -> list[Repository]:
    """Return the ledger's repositories, or none if there is no ledger that can be read."""
    try:
        with Ledger(settings.state, clock) as ledger, ledger.read() as tx:
            return tx.repositories.all()
    except NoLedger:
        return []
    except CroniumError as error:
        log.warning("%s; going by the registry alone", error.message)
        return []
