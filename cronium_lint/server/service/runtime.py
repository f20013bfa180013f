"""What a running dispatcher is made of, whether it runs once or for good."""

import signal
import threading
import time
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
from cronium_lint.github.client import GitHub
from cronium_lint.server.dispatcher.calls import MOST_LOOKS, Calls
from cronium_lint.server.dispatcher.github_calls import DryRunCalls, GitHubCalls
from cronium_lint.server.dispatcher.loop import Dispatcher
from cronium_lint.server.follower.follower import REGISTRY_TROUBLE
from cronium_lint.server.ledger.copying import copy_ledger
from cronium_lint.server.ledger.lease import LEASE_SECONDS, Lease
from cronium_lint.server.ledger.ledger import Ledger, NoLedger
from cronium_lint.server.model.update import RegistryUpdate
from cronium_lint.server.service.connections import github_for_dispatches, try_credential
from cronium_lint.server.service.options import DispatchOptions
from cronium_lint.server.service.readiness import check_readiness

_LONGEST_SLEEP = 1.0  # so that a clock that jumps is noticed


class Runtime:
    def __init__(
        self, orders: DispatchOptions, duty: Lease, github: GitHub | None, workers: ThreadPoolExecutor
    ) -> None:
        self.orders, self.duty, self.ledger, self.github = orders, duty, duty.ledger, github
        self.started_at = self.ledger.clock()
        self.is_stopping = False
        self._wakeups: SimpleQueue[None] = SimpleQueue()  # the one queue that a signal handler may use
        self._calls = Calls(workers, self.ledger.clock, self.wake)
        self._errands = GitHubCalls(github) if github and not orders.dry_run else DryRunCalls(github)

    def wake(self) -> None:
        self._wakeups.put(None)

    def stop(self, *_: object) -> None:
        self.is_stopping = True
        self.wake()

    def sleep(self, seconds: float) -> None:
        with suppress(Empty):
            self._wakeups.get(timeout=min(max(seconds, 0), _LONGEST_SLEEP))
            while True:
                self._wakeups.get_nowait()

    def sleep_until(self, instant: datetime) -> None:
        self.sleep((instant - self.ledger.clock()).total_seconds())

    def wait_for_duty(self) -> bool:
        """For as long as a dead replica's lease can last."""
        give_up = time.monotonic() + LEASE_SECONDS + 1
        while not (on_duty := self.duty.acquire()) and time.monotonic() < give_up:
            self.sleep(0.25)
        return on_duty

    def take_over(self) -> Dispatcher:
        return Dispatcher(self.duty, self._errands, self._calls, self.orders.settings)

    def require_registry(self, dispatcher: Dispatcher, first: RegistryUpdate) -> None:
        """With no last good registry to fall back on, a broken one means that we can't run."""
        for trouble in first.troubles:
            if (
                trouble.key == REGISTRY_TROUBLE
                and trouble.title
                and not any(one.records for one in dispatcher.catalog)
            ):
                raise CroniumError(trouble.detail)

    def finish_calls(self, dispatcher: Dispatcher) -> None:
        dispatcher.collect()
        while self._calls:
            self.sleep(0.1)
            dispatcher.collect()


@contextmanager
def open_runtime(orders: DispatchOptions, clock: Clock) -> Iterator[Runtime]:
    """Nothing is created or consumed before the credential and the settings have been tried."""
    with ExitStack() as stack:
        github = github_for_dispatches(orders.settings, clock, dry_run=orders.dry_run)
        try:
            existing = stack.enter_context(Ledger(orders.settings.state, clock))
        except NoLedger:
            existing = None
        if github:
            try_credential(github, existing)
        check_readiness(orders, is_first_start=existing is None)
        if orders.dry_run:
            scratch = Path(stack.enter_context(TemporaryDirectory(prefix="cronium-"))) / "rehearsal.db"
            orders = replace(orders, settings=replace(orders.settings, state=str(scratch)))
        if existing and not orders.dry_run:
            ledger = existing
        else:
            ledger = stack.enter_context(Ledger(orders.settings.state, clock, create=True))
            if existing:
                copy_ledger(existing, ledger, slots_since=clock() - DAY)
        if github:
            github.server.clock = ledger.clock
        duty = stack.enter_context(Lease(ledger))
        workers = stack.enter_context(ThreadPoolExecutor(orders.settings.concurrency + MOST_LOOKS, "call"))
        station = Runtime(orders, duty, github, workers)
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGTERM, signal.SIGINT):
                stack.callback(signal.signal, number, signal.signal(number, station.stop))
        yield station
