"""`dispatch --once`: plan what is due, send it, and return."""

import logging
import os
import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from queue import SimpleQueue

from cronium_lint.base.errors import CroniumError
from cronium_lint.base.settings import Settings
from cronium_lint.github.client import GitHub
from cronium_lint.registry.scan_cache import open_scan_cache
from cronium_lint.server.alerts.commit_statuses import post_statuses
from cronium_lint.server.alerts.delivery import Delivery
from cronium_lint.server.check_ins import CheckIns
from cronium_lint.server.check_ins.heartbeat import ping_heartbeat
from cronium_lint.server.dispatcher.loop import Dispatcher
from cronium_lint.server.follower.branches import ScanReport
from cronium_lint.server.follower.departures import explain_departures
from cronium_lint.server.ledger.lease import LEASE_SECONDS
from cronium_lint.server.ledger.ledger import Ledger
from cronium_lint.server.model.job import Job
from cronium_lint.server.model.outcome import State
from cronium_lint.server.model.slot import Kind, Slot
from cronium_lint.server.model.trouble import Source, Trouble
from cronium_lint.server.restores import look_for_runs, read_unverified
from cronium_lint.server.service.connections import open_follower, with_shared_budget
from cronium_lint.server.service.housekeeping import forget_daemon, prune
from cronium_lint.server.service.runtime import Runtime, require_usable_registry
from cronium_lint.server.service.scanning import Scanner
from cronium_lint.server.service.token_expiry import report_token_expiry

log = logging.getLogger(__name__)

_LOOKUPS_TIMEOUT_SECONDS = 120


@dataclass(frozen=True)
class OnceResult:
    """What one run of the dispatcher did."""

    slots: Sequence[tuple[Job, Slot]] = ()  # those that it recorded or moved on
    jobs: Sequence[Job] = ()
    troubles: Sequence[Trouble] = ()

    @property
    def has_problems(self) -> bool:
        return bool(self.troubles) or any(_is_problem(slot) for _, slot in self.slots)


def dispatch_once(runtime: Runtime) -> OnceResult:
    options = runtime.options
    ledger = runtime.ledger
    if not _wait_for_lease(runtime):
        log.info("another dispatcher is the leader, and sends what is due")
        return OnceResult()

    github = None
    if runtime.github:
        github = with_shared_budget(runtime.github, ledger, dry_run=options.dry_run)
    cache = open_scan_cache(os.environ, options.settings.api_url, dry_run=options.dry_run)
    scans: SimpleQueue[ScanReport] | None = None
    if github and options.settings.scan:
        scans = SimpleQueue()
        Scanner(options, ledger, github, cache, scans).scan()
    follower = open_follower(options.settings, ledger, github, cache, scans)
    update = follower.poll(timeout=_LOOKUPS_TIMEOUT_SECONDS)

    dispatcher = runtime.begin_term()
    require_usable_registry(dispatcher, update)
    dispatcher.reconcile(update)
    dispatcher.plan()
    dispatcher.checkpoint()
    _send_and_record(runtime, dispatcher)
    forget_daemon(ledger)

    if github:
        with ledger.read() as tx:
            unverified = read_unverified(tx)
        look_for_runs(ledger, github, unverified)  # what fails is tried again next time
    if github and not options.dry_run:
        _run_periodic_tasks(options.settings, ledger, github)
    return _result(runtime, dispatcher)


def _wait_for_lease(runtime: Runtime) -> bool:
    """Try for the lease for as long as a dead replica's can last, and return whether it was acquired."""
    deadline = time.monotonic() + LEASE_SECONDS + 1
    while not runtime.lease.acquire():
        if time.monotonic() >= deadline:
            return False
        runtime.sleep(0.25)
    return True


def _send_and_record(runtime: Runtime, dispatcher: Dispatcher) -> None:
    """Go on until every slot is closed or waits for a later time. It does wait for the pace."""
    while not runtime.is_stopping:
        dispatcher.record()
        dispatcher.send()
        if dispatcher.is_busy:
            runtime.sleep_until(dispatcher.next_send())
        elif dispatcher.has_unwritten_history:
            _write_history(runtime, dispatcher)
        else:
            break
    runtime.finish_calls(dispatcher)


def _write_history(runtime: Runtime, dispatcher: Dispatcher) -> None:
    while dispatcher.has_unwritten_history and not runtime.is_stopping:
        dispatcher.write_history()


def _run_periodic_tasks(settings: Settings, ledger: Ledger, github: GitHub) -> None:
    """Do once what the daemon's worker does all the time, except for watching."""
    report_token_expiry(ledger, github)
    explain_departures(ledger, github)
    delivery = Delivery(settings, ledger, github, runs_once=True)
    delivery.to_channels()
    delivery.to_issues()
    if settings.commit_statuses:
        post_statuses(settings, ledger, github)
    prune(ledger, settings)
    try:
        if settings.check_ins:
            CheckIns(settings, ledger).step()
        if settings.heartbeat_url:
            ping_heartbeat(settings.heartbeat_url)
    except CroniumError as error:
        log.warning("%s", error)


def _result(runtime: Runtime, dispatcher: Dispatcher) -> OnceResult:
    just_before_start = runtime.started_at - timedelta.resolution
    with runtime.ledger.read() as tx:
        changed = tx.slots.changed_between(just_before_start, runtime.ledger.clock())
        troubles = tx.troubles.all()
    changed.sort(key=lambda slot: (slot.due, slot.id))
    jobs = []
    for repository in dispatcher.catalog:
        jobs += repository.jobs
    return OnceResult(
        slots=[(dispatcher.catalog.job(slot.job), slot) for slot in changed],
        jobs=jobs,
        troubles=[trouble for trouble in troubles if _bears_on_sending(trouble)],
    )


def _bears_on_sending(trouble: Trouble) -> bool:
    unrelated = (Source.WATCH_COMMAND, Source.WATCHDOG, Source.TOKEN_MONITOR, Source.COMMIT_STATUSES)
    return not any(source.owns(trouble) for source in unrelated)


def _is_problem(slot: Slot) -> bool:
    if slot.state is State.QUEUED:
        if slot.obstacle:
            return True
        # It is fine to wait for its spread, or as a backfill for the run before it.
        return slot.retry_at is not None and slot.kind is not Kind.BACKFILL
    return slot.state not in (State.SENT, State.SKIPPED)
