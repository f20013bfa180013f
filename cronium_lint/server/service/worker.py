"""The dispatcher's second process: registry, scans, watchdog, alerts and page, each on a thread."""

import logging
import os
import pickle
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from threading import Event, Lock, Thread

from cronium_lint.base.errors import CroniumError
from cronium_lint.base.instants import system_clock
from cronium_lint.base.logs import start_logging
from cronium_lint.server.follower.follower import RegistryFollower
from cronium_lint.server.ledger.ledger import Ledger, LedgerError
from cronium_lint.server.model.update import RegistryUpdate
from cronium_lint.server.service.connections import behind_dispatches, github_for_dispatches, open_feed
from cronium_lint.server.service.options import DispatchOptions
from cronium_lint.server.service.supervisor import Heartbeat, News

log = logging.getLogger("cronium_lint.server.service.worker")

_STALLED_SECONDS = 30
_BYTES_AT_ONCE = 30_000  # of records: a few hundred jobs


class Worker:
    def __init__(self, orders: DispatchOptions) -> None:
        self._orders = orders
        self._ledger = Ledger(orders.settings.state, system_clock)
        github = github_for_dispatches(orders.settings, self._ledger.clock, dry_run=orders.dry_run)
        self._github = github and behind_dispatches(github, self._ledger, dry_run=orders.dry_run)
        self._pulse, self._pulse_at = Heartbeat(0, 0), time.monotonic()
        self._on_duty, self._fed = Event(), Event()
        self._feed: tuple[int, RegistryFollower] | None = None

    def note(self, pulse: Heartbeat) -> None:
        self._pulse, self._pulse_at = pulse, time.monotonic()
        (self._on_duty.set if pulse.term else self._on_duty.clear)()

    def is_healthy(self) -> bool:
        return self._pulse.idle_seconds + time.monotonic() - self._pulse_at < _STALLED_SECONDS

    def start(self) -> None:
        self._repeat("following the registry", 0.25, self._follow_registry)
        Thread(target=self._start_chores, daemon=True).start()

    def _start_chores(self) -> None:
        self._fed.wait(2)  # start-up is quicker if the registry has the processor to itself
        from cronium_lint.server.service.periodic_tasks import chores

        try:
            for name, every, chore in chores(self._orders, self._ledger, self._github, self.is_healthy):
                self._repeat(name, every.total_seconds(), chore, after=self._fed)
        except CroniumError as error:
            _tell(error)

    def _repeat(
        self, name: str, seconds: float, task: Callable[[], object], after: Event | None = None
    ) -> None:
        def run() -> None:
            complaint = ""
            if after and after.wait():
                time.sleep(1)  # for the dispatcher to store what it was just told
            while self._on_duty.wait():
                try:
                    task()
                    complaint = ""
                except CroniumError as error:
                    if str(error) != complaint:
                        log.warning("%s failed: %s", name, complaint := str(error))
                except Exception:
                    log.critical("%s failed in a way that cronium doesn't know", name, exc_info=True)
                    time.sleep(10)
                time.sleep(seconds)

        Thread(target=run, name=name, daemon=True).start()

    def _follow_registry(self) -> None:
        """Each term starts from what the ledger holds, since another replica may have been on duty."""
        term, orders = self._pulse.term, self._orders
        last_term, feed = self._feed or (0, None)
        self._feed = None  # after a failure, the feed and the dispatcher may disagree on what was said
        if is_new := (feed is None or term != last_term):
            feed = open_feed(orders.settings, self._ledger, self._github, dry_run=orders.dry_run)
        assert feed is not None
        was_settled = feed.is_settled and not is_new
        update = feed.poll(patience=0 if is_new else 0.25)
        if update or not was_settled:
            parts = list(_in_parts(update))
            for part in parts:
                is_last = part is parts[-1]
                _tell(News(term, part, has_more=not is_last, is_settled=is_last and feed.is_settled))
        self._feed = term, feed
        self._fed.set()


def _in_parts(update: RegistryUpdate) -> Iterator[RegistryUpdate]:
    records: dict[str, str | None] = {}
    identities, size = dict(update.identities), 0
    for name, text in sorted(update.records.items(), key=lambda pair: pair[1] is None):
        records[name] = text
        size += len(text or "") + 500 * (text is None)
        if size >= _BYTES_AT_ONCE:
            yield RegistryUpdate(
                records, {name: identities.pop(name) for name in records if name in identities}
            )
            records, size = {}, 0
    yield RegistryUpdate(records, identities, update.troubles)


_telling = Lock()


def _tell(message: News | CroniumError) -> None:
    with _telling, suppress(BrokenPipeError):
        sys.stdout.buffer.write(pickle.dumps(message))
        sys.stdout.buffer.flush()


def _open(orders: DispatchOptions) -> Worker:
    while True:
        try:
            return Worker(orders)
        except LedgerError:  # the dispatcher is saying so already
            time.sleep(1)


def main() -> None:
    with suppress(EOFError, pickle.UnpicklingError):  # its end of the pipe closes however it dies
        orders: DispatchOptions = pickle.load(sys.stdin.buffer)
        orders.settings.hide_secrets()
        start_logging(orders.settings.log_format or "text")
        background = _open(orders)
        background.start()
        while True:
            background.note(pickle.load(sys.stdin.buffer))
    os._exit(0)  # without waiting for calls in flight: all that matters is in the ledger


if __name__ == "__main__":
    main()
