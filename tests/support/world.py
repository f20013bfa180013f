"""The driver behind the `world` fixture, which tests the server's commands end to end."""

import json
import os
from contextlib import contextmanager
from pathlib import Path

from cronium_lint.registry.export import export_files
from cronium_lint.server.ledger.copying import copy_ledger
from cronium_lint.server.ledger.ledger import Ledger
from tests.support.backups import restore
from tests.support.fake_github.routes_app import app_environment
from tests.support.repo import workflow
from tests.support.rig import Rig

JOB = "acme/app/nightly.yml"
REGISTRY = Path("cronium-registry.json")


class World:
    """A registry, a ledger and a fake GitHub, driven through the real commands on the test's clock."""

    def __init__(self, cronium, github, clock):
        self.cronium = cronium
        self.github = github
        self.clock = clock
        self.records = {}  # the registry's records, by repository name
        self.log = ""  # what the last `dispatch` wrote to stderr

    def repository(self, name="acme/app"):
        """Return the fake GitHub's repository of this name, which is created if there is none."""
        for repository in self.github.repositories:
            if repository.name == name:
                return repository
        return self.github.add(name)

    @property
    def runs(self):
        """The runs in the default repository."""
        return self.repository().runs

    def schedule(self, *annotations, job=JOB, inputs="", run_name=""):
        """Put a workflow with these annotations on the default branch, and sync its repository."""
        repository_name, _, file_name = job.rpartition("/")
        text = workflow(*annotations, inputs=inputs)
        if run_name:
            text = f"run-name: {run_name}\n{text}"
        self.repository(repository_name).write(text, file_name)
        self.sync(repository_name)

    def sync(self, name):
        """Write a repository's schedules to the registry, and drop every record that has none."""
        export = export_files(self.repository(name).files)
        assert not export.errors
        self.records[name] = {"workflows": export.workflows}
        self.records = {key: record for key, record in self.records.items() if record["workflows"]}
        write_registry(self.records)

    def start(self, *annotations, **options):
        """Schedule the job, and let the dispatcher see it."""
        self.schedule(*annotations, **options)
        self.dispatch()

    def dispatch(self, at=None, *arguments, **options):
        """Run `dispatch --once`, at the given time if there is one.

        Return ("HH:MM", state, reason) for each slot that it touched.
        """
        if at:
            self.clock.set(at)
        result = self.cronium("dispatch", "--once", "--format", "json", *arguments, **options)
        assert result.status in (0, 1), result.stderr
        self.log = result.stderr

        touched = []
        for slot in result.json["slots"]:
            hour_and_minute = slot["due"][11:16]
            touched.append((hour_and_minute, slot["state"], slot["reason"]))
        return touched

    def send_backfills(self):
        """Let the dispatcher work through its backfills, each of whose runs succeeds."""
        for _ in range(4):
            self.dispatch()
            for repository in self.github.repositories:
                for run in repository.runs:
                    run.finish()
            self.clock.advance(seconds=20)

    def watch(self, at=None, *arguments, job=JOB, **options):
        """Run `watch`, at the given time if there is one, and return what it reports about the job."""
        if at:
            self.clock.set(at)
        report = self.cronium.json("watch", *arguments, **options)
        for status in report["jobs"]:
            if status["job"] == job:
                return status
        raise AssertionError(f"watch reported nothing about {job}")

    def ledger(self, *, create=False):
        """Open the ledger that the commands use."""
        return Ledger(os.environ.get("CRONIUM_STATE", "cronium.db"), self.clock, create=create)

    @contextmanager
    def rig(self, **settings):
        """Yield a dispatcher that keeps running in simulated time, on the commands' ledger and registry."""
        with self.ledger(create=True) as ledger:
            rig = Rig(ledger, self.clock, self.github, **settings)
            rig.start({name: record["workflows"] for name, record in self.records.items()})
            yield rig

    @contextmanager
    def forgotten(self):
        """Back the ledger up, and restore that backup when the block ends."""
        with Ledger("backup.db", self.clock, create=True) as backup:
            with self.ledger() as ledger:
                copy_ledger(ledger, backup)
            yield
            with self.ledger() as ledger:
                restore(backup, ledger)

    def use_app(self, monkeypatch):
        """Make the commands sign in as the App, which acme has installed."""
        self.github.installations = ["acme"]
        for name, value in app_environment().items():
            monkeypatch.setenv(name, value)

    def slots(self, job=JOB):
        """Return the job's slots, oldest first."""
        with self.ledger() as ledger, ledger.read() as tx:
            key = tx.repositories.jobs(job)[0].key
            newest_first = tx.slots.of_job(key)
        return list(reversed(newest_first))

    def alerts(self):
        """Return the titles of the alerts that wait in the outbox for a channel."""
        with self.ledger() as ledger, ledger.read() as tx:
            return [pending.alert.title for pending in tx.outbox.pending() if pending.channel]


def repositories():
    """Return the records in the registry file, by name."""
    return json.loads(REGISTRY.read_text())["repositories"]


def write_registry(records):
    """Replace the registry file atomically, as `sync` does."""
    draft = REGISTRY.with_suffix(".draft")
    draft.write_text(json.dumps({"version": 1, "repositories": records}))
    draft.replace(REGISTRY)
