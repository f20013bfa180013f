"""An organization's midnight hour in simulated time, on one API budget.

The dispatcher, the follower, the scans and the watchdog are the real ones, wired as the daemon wires them.
"""

import random
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path
from queue import SimpleQueue
from threading import Lock
from unittest.mock import patch

from cronium_lint.base.settings import Settings
from cronium_lint.github.auth import find_credentials
from cronium_lint.github.client import GitHub
from cronium_lint.github.rest import Server
from cronium_lint.registry.document import dump_registry
from cronium_lint.registry.export import export_files
from cronium_lint.registry.scan_cache import ScanCache
from cronium_lint.server.ledger.ledger import Ledger
from cronium_lint.server.service.connections import open_follower, with_shared_budget
from cronium_lint.server.service.options import DispatchOptions
from cronium_lint.server.service.scanning import Scanner
from cronium_lint.server.watchdog.passes import Watchdog
from tests.support.clock import FakeClock, at
from tests.support.connection import settings_in
from tests.support.fake_github import TOKEN, FakeGitHub
from tests.support.fake_github.routes_app import app_environment
from tests.support.repo import workflow
from tests.support.rig import Rig

SECOND = timedelta(seconds=1)
MINUTE = timedelta(minutes=1)
MIDNIGHT = at("2027-03-02 00:00")
WATCH_EVERY = 15 * SECOND
SCAN_EVERY = 3 * MINUTE


def usual_schedules(repositories):
    """Return the annotations of an organization of this size.

    For 500 repositories, 1,300 jobs are daily with a fifth at midnight, 150 are hourly, and 50 run every 15
    minutes, half of them with skip-on-overtime.
    """
    daily = repositories * 13 // 5
    annotations = ["'0 0 * * *'"] * (daily // 5)
    for number in range(daily - daily // 5):
        annotations.append(f"'{number % 60} {2 + number % 20} * * *'")
    annotations += ["'0 * * * *'"] * (repositories * 3 // 10)
    annotations += ["'*/15 * * * *'", "'*/15 * * * *' skip-on-overtime"] * (repositories // 20)
    return annotations


@dataclass
class Life:
    """When a run starts and ends, and when the watchdog saw its end."""

    run: object
    starts_at: datetime
    ends_at: datetime
    fails: bool
    seen_at: datetime | None = None


class Organization:
    """Repositories with jobs, whose runs wait a few seconds for a runner and then take their time."""

    def __init__(self, ledger, annotations, repositories, *, run_seconds, hourly_limit, as_app):
        self.clock = ledger.clock
        self.ledger = ledger
        self.registry = Path(ledger.state).with_name("registry.json")
        self.github = FakeGitHub(self.clock)
        self.github.hourly_limit = hourly_limit
        self.lives = {}  # by run id
        self._random = random.Random(0)
        self._run_seconds = run_seconds
        self._unfinished = []
        self._sleeping = Lock()
        self._populate(annotations, repositories)

        environ = {"GITHUB_TOKEN": TOKEN}
        if as_app:
            self.github.installations = ["acme"]
            environ = app_environment()
        self.rig = Rig(ledger, self.clock, self.github, environ=environ)
        self.rig.start({})

        settings = Settings(registry=str(self.registry), api_url=self.github.url, issues=False)
        server = Server(self.github.url, self.github.exchange, self.clock)
        credentials = find_credentials(server, settings_in(environ), environ)
        client = with_shared_budget(GitHub(server, credentials), ledger, dry_run=False)
        cache = ScanCache(path=None)
        scans = SimpleQueue()
        self._follower = open_follower(settings, ledger, client, cache, scans)
        self._scanner = Scanner(
            DispatchOptions(replace(settings, scan=True, org=["acme"])), ledger, client, cache, scans
        )
        self._watchdog = Watchdog(settings, ledger, client)
        self._next_scan = self.clock()

    def run_until(self, end, *, scans=False):
        while self.clock() < end:
            update = self._follower.poll(timeout=600)
            if not update.is_empty:
                self.rig.dispatcher.reconcile(update)
            if scans and self.clock() >= self._next_scan:
                self._scanner.scan()
                self._next_scan = self.clock() + SCAN_EVERY
            self._watchdog.follow()
            self._note_seen()
            self.sleep(WATCH_EVERY.total_seconds())

    def sleep(self, seconds):
        """Let the dispatcher and GitHub's runners go on, while the worker waits."""
        end = self.clock() + seconds * SECOND
        with self._sleeping:
            if self.clock() < end:
                self.rig.run_until(end)
                self._advance_runs()

    def monotonic(self):
        return self.clock().timestamp()

    def counted_between(self, first, last):
        return [request for request in self.github.counted if first <= request.at < last]

    def slots(self):
        with self.ledger.read() as tx:
            return tx.slots.changed_between(at("2000-01-01"), self.clock())

    def _populate(self, annotations, count):
        repositories = [self.github.add(f"acme/r{number}") for number in range(count)]
        for number, annotation in enumerate(self._random.sample(annotations, len(annotations))):
            repository = repositories[number % count]
            name = f"w{number // count}.yml"
            repository.write(workflow(annotation), name)
            if "skip-on-overtime" in annotation:
                for earlier in range(60, 0, -1):
                    self.github.add_run(repository, name, self.clock() - earlier * 15 * MINUTE).finish()

        exports = {}
        records = {}
        for repository in repositories:
            content = tuple(repository.files.items())
            if content not in exports:
                exports[content] = export_files(repository.files)
            records[repository.name] = {"id": repository.id, "workflows": exports[content].workflows}
        self.registry.write_bytes(dump_registry({"version": 1, "repositories": records}))

    def _advance_runs(self):
        for repository in self.github.repositories:
            for run in reversed(repository.runs):
                if run.id in self.lives or run.status == "completed":
                    break
                starts_at = run.created_at + self._random.uniform(3, 15) * SECOND
                ends_at = starts_at + self._random.uniform(*self._run_seconds) * SECOND
                self.lives[run.id] = Life(run, starts_at, ends_at, fails=self._random.random() < 0.02)
                self._unfinished.append(self.lives[run.id])

        now = self.clock()
        for life in self._unfinished:
            if now >= life.ends_at and life.fails:
                life.run.finish("failure")
            elif now >= life.ends_at:
                life.run.finish()
            elif now >= life.starts_at:
                life.run.status = "in_progress"
        self._unfinished = [life for life in self._unfinished if now < life.ends_at]

    def _note_seen(self):
        with self.ledger.read() as tx:
            followed = {slot.run_id for slot in tx.slots.followed()}
        for run_id, life in self.lives.items():
            if life.seen_at is None and life.run.conclusion and run_id not in followed:
                life.seen_at = self.clock()


@contextmanager
def organization(folder, annotations, repositories, *, start, run_seconds=(60, 900), **options):
    """Yield an Organization on a new ledger in `folder`, at the instant `start`."""
    options = {"hourly_limit": 5000, "as_app": False, **options}
    with Ledger(str(Path(folder, "cronium.db")), FakeClock(start), create=True) as ledger:
        simulated = Organization(ledger, annotations, repositories, run_seconds=run_seconds, **options)
        # Waiting for GitHub's limit of calls a minute passes simulated time, too.
        with patch("cronium_lint.github.budget.time", simulated):
            yield simulated
