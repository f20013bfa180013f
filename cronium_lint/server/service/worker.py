"""The daemon's worker process, which follows the registry, serves the page and runs the periodic tasks.

The supervisor starts it as a module, and gives it the handle of their pipe as its argument.
"""

import logging
import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from queue import SimpleQueue
from threading import Event, Lock, Thread

from cronium_lint.base.errors import CroniumError
from cronium_lint.base.logs import start_logging
from cronium_lint.registry.scan_cache import open_scan_cache
from cronium_lint.server.follower.branches import ScanReport
from cronium_lint.server.follower.follower import RegistryFollower
from cronium_lint.server.ledger.ledger import LedgerError
from cronium_lint.server.model.update import RegistryUpdate
from cronium_lint.server.service.connections import github_for_dispatches, open_follower, with_shared_budget
from cronium_lint.server.service.monitor import Monitor
from cronium_lint.server.service.options import DispatchOptions
from cronium_lint.server.service.supervisor import STANDING_BY, Heartbeat, StartupFailure, UpdatePart

if sys.platform == "win32":
    from multiprocessing.connection import PipeConnection as Connection
else:
    from multiprocessing.connection import Connection

log = logging.getLogger("cronium_lint.server.service.worker")  # its __name__ is __main__

_POLL_SECONDS = 0.25
_PAUSE_AFTER_BUG_SECONDS = 10
_PART_BYTES = 30_000  # of records: a few hundred jobs
_REMOVAL_BYTES = 500  # what applying a removal counts for
_BRANCHES_PER_PART = 50


class Worker:
    """Runs each task on a thread of its own, for as long as the daemon is the leader."""

    def __init__(self, options: DispatchOptions, connection: Connection, monitor: Monitor) -> None:
        self._options = options
        self._connection = connection
        self._sending = Lock()
        self._monitor = monitor
        self._ledger = monitor.open_ledger()
        self._github = github_for_dispatches(options.settings, self._ledger.clock, dry_run=options.dry_run)
        if self._github:
            self._github = with_shared_budget(self._github, self._ledger, dry_run=options.dry_run)
        self._cache = open_scan_cache(os.environ, options.settings.api_url, dry_run=options.dry_run)
        self._scans: SimpleQueue[ScanReport] | None = None
        if options.settings.scan:
            self._scans = SimpleQueue()

        self._term = STANDING_BY
        self._is_leader = Event()

        self._follower: RegistryFollower | None = None
        self._follower_term = STANDING_BY
        self._registry_was_sent = Event()

    def run(self) -> None:
        """Start the tasks, and take in heartbeats until the pipe closes."""
        self._start_thread("following the registry", _POLL_SECONDS, self._follow_registry)
        Thread(target=self._start_page_and_tasks, daemon=True).start()
        while True:
            self._handle_heartbeat(self._connection.recv())

    def _handle_heartbeat(self, heartbeat: Heartbeat) -> None:
        self._monitor.take_heartbeat(heartbeat)
        self._term = heartbeat.term
        if heartbeat.term == STANDING_BY:
            self._is_leader.clear()
        else:
            self._is_leader.set()

    def _start_page_and_tasks(self) -> None:
        # Start-up is quicker if the registry has the processor to itself, and these imports come after it.
        self._registry_was_sent.wait(timeout=2)
        from cronium_lint.server.service.periodic_tasks import periodic_tasks

        try:
            if self._options.settings.listen:  # a standby serves the page too
                from cronium_lint.server.web.server import start_server  # needs the server extra

                start_server(
                    self._options.settings.listen,
                    self._ledger,
                    self._options.settings,
                    self._monitor.is_healthy,
                    self._monitor.is_ledger_failing,
                    is_dry_run=self._options.dry_run,
                )
            if self._options.dry_run or self._github is None:
                return
            tasks = periodic_tasks(
                self._options,
                self._ledger,
                self._github,
                self._cache,
                self._scans,
                self._monitor.is_surely_healthy,
            )
        except CroniumError as error:
            self._send(StartupFailure(error.message, error.fix))
            return

        self._registry_was_sent.wait()
        time.sleep(1)  # for the dispatcher to store what it was just sent
        for task in tasks:
            self._start_thread(task.name, task.interval.total_seconds(), task.run)

    def _start_thread(self, name: str, seconds: float, task: Callable[[], object]) -> None:
        Thread(target=self._repeat, args=(name, seconds, task), name=name, daemon=True).start()

    def _repeat(self, name: str, seconds: float, task: Callable[[], object]) -> None:
        """Run a task again and again, whatever it raises. A failure that lasts is logged once."""
        last_failure = ""
        while True:
            self._is_leader.wait()
            try:
                task()
                last_failure = ""
            except CroniumError as error:
                if str(error) != last_failure:
                    last_failure = str(error)
                    log.warning("%s failed: %s", name, error)
            except Exception:
                log.critical("unexpected error while %s", name, exc_info=True)
                time.sleep(_PAUSE_AFTER_BUG_SECONDS)
            time.sleep(seconds)

    def _follow_registry(self) -> None:
        term = self._term
        follower = self._follower
        # If this fails, the follower and the dispatcher may disagree on what was sent. So the follower is put
        # back only at the end, and the next one otherwise starts from the ledger.
        self._follower = None
        # A new term starts from the ledger too, since another replica may have been the leader.
        if follower is None or term != self._follower_term:
            follower = open_follower(
                self._options.settings, self._ledger, self._github, self._cache, self._scans
            )
            must_report = True
            update = follower.poll()
        else:
            must_report = not follower.is_settled
            update = follower.poll(timeout=_POLL_SECONDS)

        if must_report or not update.is_empty:
            *first_parts, last_part = _split(update)
            for part in first_parts:
                self._send(UpdatePart(term, part, is_last=False, is_settled=False))
            self._send(UpdatePart(term, last_part, is_last=True, is_settled=follower.is_settled))
        self._follower = follower
        self._follower_term = term
        self._registry_was_sent.set()

    def _send(self, message: UpdatePart | StartupFailure) -> None:
        with self._sending, suppress(ConnectionError):  # the daemon has died, which `run` is about to see
            self._connection.send(message)


def _split(update: RegistryUpdate) -> list[RegistryUpdate]:
    """Split an update into small parts.

    Removals follow additions, so that a rename leaves no gap. Branches come last, since their commit
    statuses say what is live.
    """
    additions = [name for name, record in update.records.items() if record is not None]
    removals = [name for name, record in update.records.items() if record is None]
    identities = dict(update.identities)

    parts = []
    records: dict[str, str | None] = {}
    size = 0
    for name in additions + removals:
        record = update.records[name]
        records[name] = record
        if record is None:
            size += _REMOVAL_BYTES
        else:
            size += len(record)
        if size >= _PART_BYTES:
            their_identities = {name: identities.pop(name) for name in records if name in identities}
            parts.append(RegistryUpdate(records, their_identities))
            records = {}
            size = 0
    parts.append(replace(update, records=records, identities=identities, branches={}))

    branches = list(update.branches.items())
    for start in range(0, len(branches), _BRANCHES_PER_PART):
        parts.append(RegistryUpdate(branches=dict(branches[start : start + _BRANCHES_PER_PART])))
    return parts


def _open_worker(options: DispatchOptions, connection: Connection) -> Worker:
    """Return a worker once the ledger can be opened. The monitor runs meanwhile, to report if it can't."""
    monitor = Monitor(options)
    monitor.start()
    while True:
        try:
            return Worker(options, connection, monitor)
        except LedgerError:  # the daemon is logging that already
            time.sleep(1)
        while connection.poll():
            monitor.take_heartbeat(connection.recv())


def main() -> None:
    connection = Connection(int(sys.argv[1]))
    with suppress(EOFError, ConnectionError):  # the daemon's end of the pipe closes however it dies
        options: DispatchOptions = connection.recv()
        options.settings.hide_secrets()
        start_logging(options.settings.log_format or "text")
        _open_worker(options, connection).run()
    os._exit(0)  # without waiting for calls in flight: all that matters is in the ledger


if __name__ == "__main__":
    main()
