"""`dispatch --once`: take up what is due, send it, and return."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from cronium_lint.base.durations import SECOND
from cronium_lint.base.errors import CroniumError
from cronium_lint.base.settings import Settings
from cronium_lint.server.alerts.delivery import Delivery
from cronium_lint.server.check_ins import CheckIns
from cronium_lint.server.check_ins.heartbeat import ping_heartbeat
from cronium_lint.server.dispatcher.loop import Dispatcher
from cronium_lint.server.ledger.ledger import Ledger
from cronium_lint.server.model.job import Job
from cronium_lint.server.model.outcome import State
from cronium_lint.server.model.slot import Kind, Slot
from cronium_lint.server.model.trouble import Trouble
from cronium_lint.server.service.connections import behind_dispatches, open_feed
from cronium_lint.server.service.housekeeping import prune
from cronium_lint.server.service.runtime import Runtime
from cronium_lint.server.service.scanning import Scanner

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Outcome:
    slots: Sequence[tuple[Job, Slot]] = ()  # those that this run recorded or moved on
    jobs: Sequence[Job] = ()
    troubles: Sequence[Trouble] = ()

    @property
    def has_problems(self) -> bool:
        unsent = (slot for _, slot in self.slots if slot.state not in (State.SENT, State.SKIPPED))
        return bool(self.troubles) or any(
            slot.state is not State.QUEUED or (slot.retry_at and slot.kind is not Kind.BACKFILL)
            for slot in unsent
        )


def dispatch_once(station: Runtime) -> Outcome:
    orders, ledger = station.orders, station.ledger
    if not station.wait_for_duty():
        log.info("another dispatcher is on duty, and sends what is due")
        return Outcome()
    github = station.github and behind_dispatches(station.github, ledger, dry_run=orders.dry_run)
    delivery = (
        Delivery(orders.settings, ledger, github, impatient=True) if github and not orders.dry_run else None
    )
    if orders.scan and github:
        Scanner(orders, ledger, github).scan()
    update = open_feed(orders.settings, ledger, github, dry_run=orders.dry_run).poll(patience=120)
    dispatcher = station.take_over()
    station.require_registry(dispatcher, update)
    dispatcher.reconcile(update)
    _send_all(dispatcher, station)
    if delivery:
        _wrap_up(delivery, orders.settings, ledger)
    with ledger.read() as tx:
        touched = tx.slots.changed_between(station.started_at - SECOND / 10**6, ledger.clock())
        troubles = [one for one in tx.troubles.all() if not one.key.startswith(("silent/", "watchdog/"))]
    slots = [
        (dispatcher.catalog.job(slot.job), slot)
        for slot in sorted(touched, key=lambda slot: (slot.due, slot.id))
    ]
    return Outcome(slots, [job for repository in dispatcher.catalog for job in repository.jobs], troubles)


def _send_all(dispatcher: Dispatcher, station: Runtime) -> None:
    dispatcher.take_up()
    while not station.is_stopping:
        wake_at = dispatcher.send()
        if not dispatcher.is_busy:
            break
        station.sleep_until(wake_at)
    station.finish_calls(dispatcher)


def _wrap_up(delivery: Delivery, settings: Settings, ledger: Ledger) -> None:
    """What the background does for a dispatcher that keeps running, but for watching."""
    delivery.to_channels()
    delivery.to_issues()
    prune(ledger, settings)
    try:
        if settings.check_ins:
            CheckIns(settings, ledger).step()
        if settings.heartbeat_url:
            ping_heartbeat(settings.heartbeat_url)
    except CroniumError as error:
        log.warning("%s", error)
