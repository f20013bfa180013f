"""What runs beside the dispatcher, and how often."""

from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import partial

from cronium_lint.base.durations import HOUR, MINUTE, SECOND
from cronium_lint.github.client import GitHub
from cronium_lint.server.alerts.delivery import Delivery
from cronium_lint.server.check_ins import CheckIns
from cronium_lint.server.check_ins.heartbeat import ping_heartbeat
from cronium_lint.server.ledger import timestamps
from cronium_lint.server.ledger.ledger import Ledger
from cronium_lint.server.service.housekeeping import prune
from cronium_lint.server.service.options import DispatchOptions
from cronium_lint.server.service.scanning import SCAN_EVERY, Scanner
from cronium_lint.server.watchdog.passes import Watchdog
from cronium_lint.server.watchdog.silence import report_silence

Chore = tuple[str, timedelta, Callable[[], object]]


def chores(
    orders: DispatchOptions, ledger: Ledger, github: GitHub | None, is_healthy: Callable[[], bool]
) -> Iterator[Chore]:
    """Also starts the page, which standbys serve too."""
    settings = orders.settings
    if orders.listen:
        from cronium_lint.server.web.server import start_server  # of the server extra

        start_server(orders.listen, ledger, settings, is_healthy)
    if orders.dry_run or github is None:
        return
    delivery = Delivery(settings, ledger, github)
    yield "alerting", 2 * SECOND, delivery.to_channels
    yield "updating issues", 5 * SECOND, delivery.to_issues
    yield "pruning the ledger", HOUR, partial(prune, ledger, settings)
    yield (
        "listening for the watchdog",
        MINUTE,
        partial(report_silence, ledger, timestamps.WATCHDOG_HEARTBEAT, patient=orders.watch),
    )
    if orders.watch:
        yield "watching", 15 * SECOND, Watchdog(settings, ledger, github).follow
    if orders.scan:
        yield "scanning", SCAN_EVERY, Scanner(orders, ledger, github).scan
    if url := settings.heartbeat_url:
        yield "pinging heartbeat-url", MINUTE, lambda: ping_heartbeat(url) if is_healthy() else None
    if settings.check_ins:
        yield "keeping check-ins in step", 5 * SECOND, CheckIns(settings, ledger).step
