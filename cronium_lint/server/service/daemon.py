"""The daemon: `dispatch` as a process that keeps running.

This process runs only the dispatcher's loop. Everything that could delay a dispatch runs in the worker.
"""

import gc
import logging
import time
from contextlib import suppress
from datetime import datetime
from threading import Thread

from cronium_lint.base.durations import SECOND
from cronium_lint.base.errors import CroniumError
from cronium_lint.base.instants import EPOCH
from cronium_lint.base.text import count
from cronium_lint.github.client import GitHub
from cronium_lint.github.errors import GitHubError
from cronium_lint.model.names import owner_of
from cronium_lint.server.dispatcher.catalog import Catalog
from cronium_lint.server.dispatcher.loop import Dispatcher
from cronium_lint.server.ledger.lease import LeaseLost
from cronium_lint.server.ledger.ledger import LedgerError
from cronium_lint.server.service.runtime import Runtime, require_usable_registry
from cronium_lint.server.service.supervisor import Supervisor

log = logging.getLogger(__name__)

_SHORTEST_RETRY_SECONDS = 0.25  # between tries for the lease
_LONGEST_RETRY_SECONDS = 4.0
_REGISTRY_TIMEOUT_SECONDS = 4  # then the last good registry is used until the new one comes
_QUIET_MARGIN = 0.15 * SECOND  # on either side of a due instant
_RENEW_TOKENS_SECONDS = 30
_RENEW_TOKENS_AFTER_UPDATE_SECONDS = 2  # an update may bring a new owner


def serve(runtime: Runtime, supervisor: Supervisor) -> None:
    """Lead whenever the lease can be had, until SIGTERM.

    A ledger that fails is tried again, so its outage costs only the slots that are due in it.
    """
    supervisor.start(runtime.options, runtime.wake)
    retry_seconds = _SHORTEST_RETRY_SECONDS
    last_logged = ""
    while not runtime.is_stopping:
        tried_at = time.monotonic()
        try:
            if runtime.lease.acquire():
                _lead(runtime, supervisor)
                return
            supervisor.note_ledger_success()
            message = "standing by: another dispatcher is the leader"
            level = logging.INFO
            retry_seconds = _SHORTEST_RETRY_SECONDS
        except LedgerError as error:
            if not isinstance(error, LeaseLost):
                supervisor.note_ledger_error(error)
            message = str(error)
            level = _log_level(error)
            failed_at_once = time.monotonic() - tried_at < _LONGEST_RETRY_SECONDS
            if failed_at_once:
                retry_seconds = min(retry_seconds * 2, _LONGEST_RETRY_SECONDS)
            else:
                retry_seconds = _SHORTEST_RETRY_SECONDS
                last_logged = ""
        finally:
            supervisor.end_term()

        if message != last_logged:
            log.log(level, "%s", message)
            last_logged = message
        supervisor.receive()  # no update is for a standby, but this raises if the worker couldn't start
        _wait(runtime, retry_seconds)


def _lead(runtime: Runtime, supervisor: Supervisor) -> None:
    """Serve one term as the leader. It ends on SIGTERM, or with a LedgerError."""
    supervisor.begin_term()
    dispatcher = runtime.begin_term()
    # First, so that what was removed from the registry while we were down is not caught up on.
    _load_registry(runtime, supervisor, dispatcher)
    gc.freeze()  # a full collection over 100,000 schedules would hold up a due slot
    _log_ready(dispatcher.catalog, dry_run=runtime.options.dry_run)
    try:
        _run_loop(runtime, supervisor, dispatcher)
    except LedgerError:
        raise
    except CroniumError:  # a setting that only the worker could find fault with
        runtime.finish_calls(dispatcher)
        raise
    log.info("stopping once the calls in flight have ended")
    runtime.finish_calls(dispatcher)


def _load_registry(runtime: Runtime, supervisor: Supervisor, dispatcher: Dispatcher) -> None:
    """Take in updates until the dispatcher knows the current registry, or has waited long enough for it."""
    deadline = time.monotonic() + _REGISTRY_TIMEOUT_SECONDS
    while not runtime.is_stopping:
        part = supervisor.receive()
        if part:
            require_usable_registry(dispatcher, part.update)
            dispatcher.reconcile(part.update)
            supervisor.note_progress()  # and no more than that, since the slots that are due may yet not fit
            if part.is_settled or (part.is_last and time.monotonic() > deadline):
                return
        elif time.monotonic() <= deadline:
            runtime.sleep(0.1)
        elif dispatcher.catalog.has_records:
            log.warning("the registry is slow, so the last good one is in force until it answers")
            return
        else:
            dispatcher.checkpoint()  # this wait has no end, so a ledger that fails in it must be noticed
            supervisor.note_ledger_success()
            runtime.sleep(1)


def _run_loop(runtime: Runtime, supervisor: Supervisor, dispatcher: Dispatcher) -> None:
    """Step the dispatcher whenever a schedule fires, a call ends or the registry changes."""
    tokens = _TokenRenewal(runtime.github, dispatcher.catalog)
    quiet_period = _QuietPeriod()
    while not runtime.is_stopping:
        now = runtime.ledger.clock()
        quiet_period.advance(dispatcher.next_due, now)
        part = None
        if not quiet_period.includes(now):
            part = supervisor.receive()
        if part:
            dispatcher.reconcile(part.update)

        wake_at = dispatcher.step()
        supervisor.note_ledger_success()  # a term's first step writes, and so does one in every few seconds

        if part:
            tokens.start_if_older_than(_RENEW_TOKENS_AFTER_UPDATE_SECONDS)
            continue  # more parts may be waiting
        tokens.start_if_older_than(_RENEW_TOKENS_SECONDS)
        if now < quiet_period.ends_at:
            wake_at = min(wake_at, quiet_period.ends_at)
        runtime.sleep_until(wake_at)


class _QuietPeriod:
    """The moments around a due instant, in which registry updates wait so that they delay no dispatch."""

    def __init__(self) -> None:
        self._due = EPOCH

    @property
    def ends_at(self) -> datetime:
        return self._due + _QUIET_MARGIN

    def includes(self, now: datetime) -> bool:
        return abs(now - self._due) < _QUIET_MARGIN

    def advance(self, next_due: datetime, now: datetime) -> None:
        """Move on to the next due instant, if it is near."""
        if abs(next_due - now) < _QUIET_MARGIN:
            self._due = next_due


class _TokenRenewal:
    """Renews an App's tokens ahead of time, on a thread, so that no burst has to wait for one."""

    def __init__(self, github: GitHub | None, catalog: Catalog) -> None:
        self._github = github
        self._catalog = catalog
        self._thread: Thread | None = None
        self._started_at = 0.0

    def start_if_older_than(self, seconds: float) -> None:
        if self._github is None or not self._github.credentials.is_app:
            return
        if self._thread and (time.monotonic() - self._started_at <= seconds or self._thread.is_alive()):
            return
        self._started_at = time.monotonic()
        self._thread = Thread(target=self._renew, args=(self._github,), name="tokens", daemon=True)
        self._thread.start()

    def _renew(self, github: GitHub) -> None:
        owners = {owner_of(repository.name) for repository in self._catalog if repository.records}
        for owner in owners:
            with suppress(GitHubError):  # a failure shows when the token is needed
                github.credentials.keep_fresh(owner)


def _wait(runtime: Runtime, seconds: float) -> None:
    """Sleep for the whole time, unless the daemon is told to stop."""
    until = time.monotonic() + seconds
    while not runtime.is_stopping and time.monotonic() < until:
        runtime.sleep(until - time.monotonic())


def _log_level(error: LedgerError) -> int:
    if isinstance(error, LeaseLost):
        return logging.WARNING
    return logging.ERROR


def _log_ready(catalog: Catalog, *, dry_run: bool) -> None:
    jobs = count(sum(len(repository.workflows) for repository in catalog), "job")
    if dry_run:
        log.info("ready: %s, and nothing will be sent", jobs)
    else:
        log.info("ready: %s", jobs)
