"""The runtime: the ledger, lease, threads and signal handling that the daemon and --once both need."""

import signal
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from queue import Empty, SimpleQueue
from tempfile import TemporaryDirectory

from cronium_lint.base.durations import DAY
from cronium_lint.base.errors import CroniumError
from cronium_lint.base.instants import Clock
from cronium_lint.base.locations import is_git_url
from cronium_lint.github.client import GitHub
from cronium_lint.registry.stores import FileStore, read_existing
from cronium_lint.server.dispatcher.calls import (
    EXTRA_THREADS,
    CallPool,
    DryRunCalls,
    GitHubCalls,
    OfflineCalls,
)
from cronium_lint.server.dispatcher.loop import Dispatcher
from cronium_lint.server.ledger import timestamps
from cronium_lint.server.ledger.copying import copy_ledger
from cronium_lint.server.ledger.lease import Lease
from cronium_lint.server.ledger.ledger import Ledger, NoLedger
from cronium_lint.server.model.update import RegistryUpdate
from cronium_lint.server.service.connections import github_for_dispatches, try_credential
from cronium_lint.server.service.housekeeping import end_troubles_of_idle_sources
from cronium_lint.server.service.options import DispatchOptions
from cronium_lint.server.web.listener import open_listener, require_server_extra

_LONGEST_SLEEP_SECONDS = 1.0  # so that a clock that jumps is noticed


class Runtime:
    """What a dispatcher process keeps from one term as the leader to the next."""

    def __init__(
        self, options: DispatchOptions, lease: Lease, github: GitHub | None, threads: ThreadPoolExecutor
    ) -> None:
        self.options = options
        self.lease = lease
        self.ledger = lease.ledger
        self.github = github
        self.started_at = self.ledger.clock()
        self.is_stopping = False
        # This is the one kind of queue that a signal handler may use.
        self._wakeups: SimpleQueue[None] = SimpleQueue()
        self._pool = CallPool(threads, self.ledger.clock, self.wake)

    def begin_term(self) -> Dispatcher:
        """Return a new dispatcher. The lease must have just been acquired."""
        end_troubles_of_idle_sources(self.ledger, self.options)
        return Dispatcher(
            self.lease, self._github_calls(), self._pool, self.options.settings, runs_once=self.options.once
        )

    def finish_calls(self, dispatcher: Dispatcher) -> None:
        """Wait for the calls in flight and record their answers, without starting any more."""
        while True:
            dispatcher.record()
            dispatcher.flush_log()
            if self._pool.is_empty:
                return
            self.sleep(0.1)

    def sleep(self, seconds: float) -> None:
        """Sleep for at most that long. `wake` ends it early, and it never lasts more than a second."""
        timeout = min(max(seconds, 0), _LONGEST_SLEEP_SECONDS)
        with suppress(Empty):
            self._wakeups.get(timeout=timeout)
            while True:  # one step serves all the wake-ups so far
                self._wakeups.get_nowait()

    def sleep_until(self, instant: datetime) -> None:
        self.sleep((instant - self.ledger.clock()).total_seconds())

    def wake(self) -> None:
        self._wakeups.put(None)

    def stop(self, *_: object) -> None:
        """Ask the loop to end. This is the handler of SIGTERM and SIGINT."""
        self.is_stopping = True
        self.wake()

    def _github_calls(self) -> GitHubCalls:
        if self.github is None:
            return OfflineCalls()
        if self.options.dry_run:
            return DryRunCalls(self.github)
        return GitHubCalls(self.github)


@contextmanager
def open_runtime(options: DispatchOptions, clock: Clock) -> Iterator[Runtime]:
    """Set up a runtime. No ledger is created before the credential and the settings have been tried."""
    with ExitStack() as stack:
        github = github_for_dispatches(options.settings, clock, dry_run=options.dry_run)
        try:
            ledger = stack.enter_context(Ledger(options.settings.state, clock))
        except NoLedger:
            ledger = None
        if github:
            try_credential(github, ledger)
        _check_options(options, is_first_start=ledger is None)

        if options.dry_run:
            ledger = stack.enter_context(_scratch_copy(ledger, clock))
            options = replace(options, settings=replace(options.settings, state=ledger.state))
        elif ledger is None:
            ledger = stack.enter_context(Ledger(options.settings.state, clock, create=True))
        if github:
            github.server.clock = ledger.clock

        lease = stack.enter_context(Lease(ledger))
        thread_count = options.settings.concurrency + EXTRA_THREADS
        threads = stack.enter_context(ThreadPoolExecutor(thread_count, "call"))
        if not options.once:
            _start_threads(threads, thread_count)
        runtime = Runtime(options, lease, github, threads)
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGTERM, signal.SIGINT):
                previous_handler = signal.signal(number, runtime.stop)
                stack.callback(signal.signal, number, previous_handler)
        yield runtime


def require_usable_registry(dispatcher: Dispatcher, update: RegistryUpdate) -> None:
    """Raise if the registry is broken at start-up, and there is no last good one to fall back on."""
    if update.registry_error and not dispatcher.catalog.has_records:
        raise CroniumError(update.registry_error)


def _start_threads(threads: ThreadPoolExecutor, count: int) -> None:
    """Make the pool start its threads now. Otherwise the first burst would wait for each in turn."""
    may_end = threading.Event()
    try:
        for _ in range(count):
            threads.submit(may_end.wait)
    finally:
        may_end.set()


def _check_options(options: DispatchOptions, *, is_first_start: bool) -> None:
    """Raise for the faults that would otherwise show only after something has been sent."""
    settings = options.settings
    if settings.channels and not options.dry_run:
        from cronium_lint.server.alerts.channels import open_channels  # slow to import

        open_channels(settings.channels)
    if settings.listen:
        require_server_extra()
        open_listener(settings.listen).close()
    # A dispatcher that keeps running can wait for the first sync. One that runs once can't.
    if options.once and is_first_start and not settings.scan and not is_git_url(settings.registry):
        read_existing(FileStore(Path(settings.registry)))


@contextmanager
def _scratch_copy(ledger: Ledger | None, clock: Clock) -> Iterator[Ledger]:
    """Give a temporary ledger for a dry run, with the recent part of the real one if there is one."""
    with TemporaryDirectory(prefix="cronium-") as folder:
        path = Path(folder) / "dry-run.db"
        with Ledger(str(path), clock, create=True) as copy:
            if ledger:
                copy_ledger(ledger, copy, slots_since=clock() - DAY)
                with copy.write() as tx:  # a dry run has no watchdog, and that is no silence
                    tx.timestamps.delete(timestamps.WATCHDOG_HEARTBEAT)
            yield copy
