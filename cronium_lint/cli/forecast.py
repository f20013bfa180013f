"""The `cronium forecast` command."""

import logging
import os
from collections.abc import Sequence
from typing import NamedTuple

import click

from cronium_lint.base.errors import CroniumError
from cronium_lint.base.instants import Clock
from cronium_lint.base.settings import Settings
from cronium_lint.cli.common import format_option, print_json, whole_number
from cronium_lint.cli.shared_settings import REGISTRY, with_settings
from cronium_lint.model.policy import NO_POLICY, Policy, read_policy
from cronium_lint.registry.stores import open_store, read_existing
from cronium_lint.server.ledger.ledger import Ledger, NoLedger
from cronium_lint.server.model.job import Repository
from cronium_lint.server.model.pause import Pause
from cronium_lint.server.report.forecast import USUAL_HOURLY_BUDGET, forecast, limits_of, registered_jobs
from cronium_lint.server.report.forecast_output import forecast_json, forecast_text

log = logging.getLogger(__name__)


class _Known(NamedTuple):
    """What the ledger adds to the registry."""

    repositories: Sequence[Repository] = ()
    pauses: Sequence[Pause] = ()
    policy: Policy = NO_POLICY


@click.command("forecast")
@click.option(
    "--hourly-budget",
    type=whole_number(),
    default=USUAL_HOURLY_BUDGET,
    metavar="N",
    help=f"The API calls that GitHub allows each credential in an hour. Default: {USUAL_HOURLY_BUDGET}.",
)
@format_option
@with_settings(*REGISTRY, "state", "app-id", "dispatches-per-minute", "policy")
@click.pass_obj
def command(clock: Clock, hourly_budget: int, output: str, settings: Settings) -> None:
    """Chart the runs of the next 24 hours, and the delay in crowded minutes.

    It needs no token. It allows for the dispatcher's pauses and policy, if --state leads to them. With an
    App, each owner has its own rate limits.
    """
    document = read_existing(open_store(settings, os.environ))
    known = _read_ledger(settings, clock)
    policy = known.policy
    if settings.policy:
        policy = read_policy(settings.policy)
    jobs = registered_jobs(document, known.repositories, policy)
    limits = limits_of(settings, hourly_budget)
    day = forecast(jobs, known.pauses, clock(), limits)
    if output == "json":
        print_json(forecast_json(day))
    else:
        click.echo(forecast_text(day))


def _read_ledger(settings: Settings, clock: Clock) -> _Known:
    """Return what the ledger knows, which is nothing if there is none that can be read."""
    try:
        with Ledger(settings.state, clock) as ledger, ledger.read() as tx:
            return _Known(tx.repositories.all(), tx.pauses.since(clock()), tx.repositories.policy())
    except NoLedger:
        return _Known()
    except CroniumError as error:
        log.warning("%s; going by the registry alone", error.message)
        return _Known()
