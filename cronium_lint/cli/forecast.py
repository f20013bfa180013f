import logging
import os
from collections.abc import Iterator
from math import ceil

import click

from cronium_lint.base.durations import HOUR, format_duration
from cronium_lint.base.errors import CroniumError
from cronium_lint.base.instants import Clock, clock_time, day_and_time, readable
from cronium_lint.base.settings import Settings
from cronium_lint.base.text import count
from cronium_lint.cli.common import format_option, print_json, whole_number
from cronium_lint.cli.shared_settings import REGISTRY, with_settings
from cronium_lint.registry.stores import open_store, read_existing
from cronium_lint.server.ledger.ledger import Ledger, NoLedger
from cronium_lint.server.model.job import Repository
from cronium_lint.server.report.forecast import (
    USUAL_HOURLY_BUDGET,
    Forecast,
    forecast,
    forecast_json,
    limits_of,
)
from cronium_lint.server.report.registered import registered_jobs

log = logging.getLogger(__name__)

_LONGEST_BAR = 48
_MOST_LINES = 10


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
    day = forecast(jobs, clock(), limits_of(settings, os.environ, hourly_budget))
    if output == "json":
        print_json(forecast_json(day))
    elif not day.minutes:
        click.echo(f"Nothing is due in the 24 hours from {readable(day.start)}.")
    else:
        total = (
            f"{count(day.dispatches, 'dispatch', 'dispatches')} in the 24 hours from {readable(day.start)}"
        )
        click.echo("\n\n".join([total, *map("\n".join, (_chart(day), _pace(day), _budget(day)))]))


def _known_repositories(settings: Settings, clock: Clock) -> list[Repository]:
    try:
        with Ledger(settings.state, clock) as ledger, ledger.read() as tx:
            return tx.repositories.all()
    except NoLedger:
        return []
    except CroniumError as error:
        log.warning("%s; going by the registry alone", error.message)
        return []


def _chart(day: Forecast) -> Iterator[str]:
    hours = day.in_stretches(HOUR)
    most = max(hour.dispatches for hour in hours)
    for hour in hours:
        bar = click.style(
            "█" * ceil(hour.dispatches * _LONGEST_BAR / most), fg="red" if hour.delay else "blue"
        )
        delay = f"  up to {format_duration(hour.delay)} late" if hour.delay else ""
        figure = f"  {hour.at:%a %H:%M} {hour.dispatches:>7,}"
        yield f"{figure} {bar}{delay}" if hour.dispatches else figure


def _pace(day: Forecast) -> Iterator[str]:
    pace = f"{day.limits.per_minute:,} a minute" + " for each owner" * day.limits.per_owner
    if not (crowded := day.crowded):
        peak = max(day.minutes, key=lambda minute: minute.dispatches)
        busiest = f"The busiest, {clock_time(peak.at)} UTC, has {peak.dispatches:,}."
        yield f"No minute is crowded at {pace}. {busiest}"
        return
    yield f"{count(len(crowded), 'crowded minute')} at {pace}:"
    for minute in crowded[:_MOST_LINES]:
        late = format_duration(minute.delay)
        yield f"  {day_and_time(minute.at)} {minute.dispatches:>7,} due, the last {late} late"
    if len(crowded) > _MOST_LINES:
        yield f"  and {len(crowded) - _MOST_LINES:,} more; --format json lists them all"
    yield "help: add spread= to jobs that needn't start on the minute, or move them"


def _budget(day: Forecast) -> Iterator[str]:
    budget = f"hourly budget of {day.limits.per_hour:,} API calls"
    overdrawn = [(one, one.overdrawn_at) for one in day.credentials if one.overdrawn_at]
    for one, at in overdrawn:
        whose = f"{one.credential}'s" if day.limits.per_owner else "The"
        needs = f"the hour from {clock_time(one.busiest_from)} needs {one.busiest_calls:,}"
        yield f"{whose} {budget} would be overdrawn at {readable(at)}; {needs}."
    if overdrawn:
        yield "help: move jobs to quieter hours, or give --hourly-budget if your credential has a larger one"
    else:
        one = day.credentials[0]
        busiest = f"The busiest hour, from {clock_time(one.busiest_from)} UTC, needs {one.busiest_calls:,}."
        yield f"The {budget} holds. {busiest}"
