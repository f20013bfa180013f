"""A benchmark of the calls that count against GitHub's hourly budget, in simulated time."""

import json
import logging
import tempfile
from collections import Counter
from collections.abc import Sequence
from datetime import timedelta
from statistics import mean

from benchmarks.stage import print_table
from tests.support.command import Cronium
from tests.support.organization import MIDNIGHT, MINUTE, Organization, organization, usual_schedules

HOUR = timedelta(hours=1)
DISPATCH = "/dispatches"


def main() -> None:
    logging.disable()
    rows = [follow_runs((90, 210)), follow_runs((600, 3000))]
    print_table(["Runs of", "Calls for each", "Floor", "End seen after, mean and worst"], rows)

    rows = [check_overtime(as_app=False), check_overtime(as_app=True)]
    print_table(["skip-on-overtime, every 15 minutes", "More calls for each slot", "Floor"], rows)

    rows = [
        midnight_hour(500, hourly_limit=5000, as_app=False),
        midnight_hour(500, hourly_limit=5000, as_app=True),
        midnight_hour(5000, hourly_limit=15_000, as_app=True, is_new=True),
    ]
    header = ["Midnight hour", "Dispatches", "Calls", "Forecast", "Missed", "Refused by GitHub", "Caught up"]
    print_table(header, rows)


def follow_runs(seconds: tuple[int, int]) -> list[str]:
    """Send 100 runs in 100 repositories, and follow them to their ends."""
    annotations = [f"'daily>: 00:00:{number % 60:02}'" for number in range(100)]
    with (
        tempfile.TemporaryDirectory() as folder,
        organization(folder, annotations, 100, start=MIDNIGHT - MINUTE, run_seconds=seconds) as acme,
    ):
        acme.run_until(MIDNIGHT + HOUR)
    succeeded = [life for life in acme.lives.values() if not life.fails]
    failed_in = {each.name for each in acme.github.repositories if each.runs[0].conclusion == "failure"}
    calls = 0
    for request in acme.github.counted:
        is_about_run = "/runs" in request.path or request.path.endswith(DISPATCH)
        if is_about_run and request.repository.name not in failed_in:
            calls += 1
    delays = [(life.seen_at - life.ends_at).total_seconds() for life in succeeded]
    return [
        f"{seconds[0]} to {seconds[1]} s",
        f"{calls / len(succeeded):.2f}",
        "2",  # the dispatch, and one look that happens to come just after the end
        f"{mean(delays):.0f} s, {max(delays):.0f} s",
    ]


def check_overtime(*, as_app: bool) -> list[str]:
    """Count the calls that come before the dispatches of a workflow with 60 runs, from its second slot on."""
    annotations = ["'*/15 * * * *' skip-on-overtime"]
    options = {"start": MIDNIGHT - MINUTE, "run_seconds": (60, 120), "as_app": as_app}
    with tempfile.TemporaryDirectory() as folder, organization(folder, annotations, 1, **options) as acme:
        acme.run_until(MIDNIGHT + 6 * HOUR)
    paths = [request.path for request in acme.counted_between(MIDNIGHT + 5 * MINUTE, acme.clock())]
    lists = sum(path.endswith(".yml/runs") for path in paths)
    dispatches = sum(path.endswith(DISPATCH) for path in paths)
    return [_credential(as_app), f"{lists / dispatches:.2f}", "1"]


def midnight_hour(repositories: int, *, hourly_limit: int, as_app: bool, is_new: bool = False) -> list[str]:
    """Run the hour with scans. Unless the ledger is new, the dispatcher has been running for a while."""
    start = MIDNIGHT - 20 * MINUTE
    if is_new:
        start = MIDNIGHT - MINUTE
    options = {"start": start, "hourly_limit": hourly_limit, "as_app": as_app}
    with (
        tempfile.TemporaryDirectory() as folder,
        organization(folder, usual_schedules(repositories), repositories, **options) as acme,
    ):
        acme.run_until(MIDNIGHT + HOUR, scans=True)
        requests = acme.counted_between(MIDNIGHT, MIDNIGHT + HOUR)
        states = Counter(slot.state for slot in acme.slots())
        caught_up = _minutes_until_caught_up(acme)
        forecast = _forecast(acme, hourly_limit)
    return [
        f"{repositories:,} repositories, {_credential(as_app)}, {hourly_limit:,} calls an hour",
        f"{_count_dispatches(requests):,}",
        f"{len(requests):,}",
        f"{forecast:,}",
        str(states["missed"]),
        str(sum(request.response.status == 403 for request in acme.github.requests)),
        f"{caught_up} min later",
    ]


def _minutes_until_caught_up(acme: Organization) -> int:
    """Go on until the watchdog has seen the end of every run that ended within the hour."""
    ended = [life for life in acme.lives.values() if life.ends_at < MIDNIGHT + HOUR]
    while any(life.seen_at is None for life in ended) and acme.clock() < MIDNIGHT + 4 * HOUR:
        acme.run_until(acme.clock() + MINUTE, scans=True)
    return (acme.clock() - MIDNIGHT - HOUR) // MINUTE


def _forecast(acme: Organization, hourly_limit: int) -> int:
    cronium = Cronium(lambda: MIDNIGHT - MINUTE)
    arguments = ["--registry", acme.registry, "--state", acme.ledger.state, "--hourly-budget", hourly_limit]
    document = json.loads(cronium("forecast", *arguments, "--format", "json").stdout)
    return document["credentials"][0]["busiest_hour"]["all_calls"]


def _count_dispatches(requests: Sequence) -> int:
    return sum(request.path.endswith(DISPATCH) for request in requests)


def _credential(as_app: bool) -> str:
    if as_app:
        return "an App"
    return "a token"
