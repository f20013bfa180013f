"""The real dispatcher and watchdog in simulated time, with no threads and no sockets for the dispatcher."""

from concurrent.futures import Executor, Future
from datetime import timedelta

from cronium_lint.base.settings import Settings
from cronium_lint.github.auth import find_credentials
from cronium_lint.github.client import GitHub
from cronium_lint.github.rest import Server
from cronium_lint.model.entry import entry_from_json
from cronium_lint.server.dispatcher.calls import CallPool, GitHubCalls
from cronium_lint.server.dispatcher.loop import Dispatcher
from cronium_lint.server.ledger.lease import Lease
from cronium_lint.server.model.job import record_to_json
from cronium_lint.server.model.update import RegistryUpdate
from cronium_lint.server.watchdog.passes import Watchdog
from tests.support.connection import settings_in
from tests.support.fake_github import TOKEN, FakeGitHub

SECOND = timedelta(seconds=1)


class ManualThreads(Executor):
    """Stands in for a thread pool. What is submitted runs only when `run_waiting` is called."""

    def __init__(self):
        self._waiting = []

    def submit(self, function, *arguments):
        future = Future()
        self._waiting.append((future, function, arguments))
        return future

    def run_waiting(self):
        """Returns whether there was anything to run."""
        waiting = self._waiting
        self._waiting = []
        for future, function, arguments in waiting:
            future.set_result(function(*arguments))
        return bool(waiting)


class Rig:
    """A dispatcher with no threads and no sockets, whose clock moves only when told."""

    def __init__(self, ledger, clock, github=None, environ=None, **settings):
        self.ledger = ledger
        self.clock = clock
        self.github = github or FakeGitHub(clock)
        self.environ = environ or {"GITHUB_TOKEN": TOKEN}  # its credentials
        self.settings = Settings(retention=timedelta(days=3650), **settings)
        self.dispatcher = None  # while it is down

    def start(self, registry):
        """Starts as a new process would. `registry` gives each repository's entries by workflow."""
        self.threads = ManualThreads()
        self._pool = CallPool(self.threads, self.clock, wake=lambda: None)
        self.begin_term()
        self.publish(registry)

    def begin_term(self):
        """Starts as the same process would on getting the lease again, with its calls still in flight."""
        lease = Lease(self.ledger)
        with self.ledger.write() as tx:  # it expires on the database's real clock, which a simulation outruns
            tx.connection.exec_driver_sql("UPDATE cronium_duty SET expires_at = 0")
        assert lease.acquire()
        self.dispatcher = Dispatcher(lease, GitHubCalls(self._client()), self._pool, self.settings)

    def watch(self):
        """Makes a pass of the watchdog, as `cronium watch` does. Its alerts stay in the outbox."""
        return Watchdog(self.settings, self.ledger, self._client()).check_everything()

    def follow(self):
        """Makes a pass of the daemon's own watchdog."""
        Watchdog(self.settings, self.ledger, self._client()).follow()

    def _client(self):
        server = Server(self.github.url, self.github.exchange, self.clock)
        credentials = find_credentials(server, settings_in(self.environ), self.environ)
        return GitHub(server, credentials, caller_paces=True)  # so it never sleeps

    def publish(self, registry):
        records = {}
        for name, files in registry.items():
            workflows = {}
            for file, entries in files.items():
                workflows[file] = [entry_from_json(entry) for entry in entries]
            records[name] = record_to_json(None, workflows)
        self.dispatcher.reconcile(RegistryUpdate(records))

    def run_until(self, end, latency=timedelta()):
        """Runs the loop. Every call to GitHub takes `latency`."""
        while self.dispatcher:
            wake_at = self.dispatcher.step()
            if self.threads.run_waiting():
                self.clock.now += latency
            elif wake_at <= self.clock.now:
                continue
            elif self.clock.now >= end:
                return
            elif self.dispatcher.is_busy:
                self.clock.now = min(wake_at, end)
            else:
                self.clock.now = min(self._next_event(), end)
        self.clock.now = end

    def _next_event(self):
        """Returns when an idle dispatcher next has work, which spares stepping through every second."""
        with self.ledger.read() as tx:
            open_slots = tx.slots.open()
        now = self.clock.now
        events = [self.dispatcher.next_due]
        if now < self.dispatcher.next_due - 2 * SECOND:
            events.append(self.dispatcher.next_due - 2 * SECOND)  # in time for its probe
        for slot in open_slots:
            events.append(max(slot.ready_at, now + 5 * SECOND))
        return min(events)
