"""The worker's periodic tasks, and how often each runs."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from queue import SimpleQueue

from cronium_lint.base.durations import HOUR, MINUTE, SECOND
from cronium_lint.github.client import GitHub
from cronium_lint.registry.scan_cache import ScanCache
from cronium_lint.server.alerts.commit_statuses import post_statuses
from cronium_lint.server.alerts.delivery import Delivery
from cronium_lint.server.check_ins import CheckIns
from cronium_lint.server.check_ins.heartbeat import ping_heartbeat
from cronium_lint.server.follower.branches import ScanReport
from cronium_lint.server.follower.departures import explain_departures
from cronium_lint.server.ledger import timestamps
from cronium_lint.server.ledger.ledger import Ledger
from cronium_lint.server.model.costs import SCAN_EVERY
from cronium_lint.server.model.silence import WATCHDOG
from cronium_lint.server.model.trouble import Source
from cronium_lint.server.service.housekeeping import end_troubles_of_idle_sources, prune
from cronium_lint.server.service.options import DispatchOptions
from cronium_lint.server.service.scanning import Scanner
from cronium_lint.server.service.token_expiry import report_token_expiry
from cronium_lint.server.watchdog.passes import Watchdog

_FIRST_PASS_WITHIN = 5 * MINUTE  # what the worker's own watchdog gets after a restart


@dataclass(frozen=True)
class Task:
    """Something that the worker does again and again."""

    name: str  # reads well before "failed"
    interval: timedelta  # from the end of one run to the start of the next
    run: Callable[[], object]


def periodic_tasks(
    options: DispatchOptions,
    ledger: Ledger,
    github: GitHub,
    cache: ScanCache,
    scans: SimpleQueue[ScanReport] | None,
    is_healthy: Callable[[], bool],
) -> list[Task]:
    settings = options.settings
    delivery = Delivery(settings, ledger, github)
    check_watchdog = partial(report_watchdog_silence, ledger, has_own_watchdog=options.watch)
    tasks = [
        Task("alerting", 2 * SECOND, delivery.to_channels),
        Task("updating issues", 5 * SECOND, delivery.to_issues),
        Task("pruning the ledger", HOUR, partial(prune, ledger, settings)),
        Task("ending old troubles", HOUR, partial(end_troubles_of_idle_sources, ledger, options)),
        Task("listening for the watchdog", MINUTE, check_watchdog),
        Task("checking the token's expiry", 10 * MINUTE, partial(report_token_expiry, ledger, github)),
        Task("asking why jobs have left", MINUTE, partial(explain_departures, ledger, github)),
    ]
    if options.watch:
        tasks.append(Task("watching", 15 * SECOND, Watchdog(settings, ledger, github).follow))
    if scans is not None:
        tasks.append(Task("scanning", SCAN_EVERY, Scanner(options, ledger, github, cache, scans).scan))
    if settings.commit_statuses:
        post = partial(post_statuses, settings, ledger, github)
        tasks.append(Task("posting commit statuses", 5 * SECOND, post))
    if settings.heartbeat_url:
        ping = partial(_ping_if_healthy, settings.heartbeat_url, is_healthy)
        tasks.append(Task("pinging heartbeat-url", MINUTE, ping))
    if settings.check_ins:
        tasks.append(Task("keeping check-ins in step", 5 * SECOND, CheckIns(settings, ledger).step))
    return tasks


def report_watchdog_silence(ledger: Ledger, *, has_own_watchdog: bool) -> None:
    alert_after = timedelta()
    if has_own_watchdog:
        alert_after = _FIRST_PASS_WITHIN
    with ledger.write() as tx:
        now = ledger.clock()
        troubles = []
        silence = WATCHDOG.silence(tx.timestamps.get(timestamps.WATCHDOG_HEARTBEAT), now, alert_after)
        if silence:
            troubles.append(silence)
        tx.troubles.replace(Source.WATCHDOG_MONITOR, troubles, now)


def _ping_if_healthy(url: str, is_healthy: Callable[[], bool]) -> None:
    if is_healthy():
        ping_heartbeat(url)
