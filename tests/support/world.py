"""A registry, a ledger and a fake GitHub, driven through the real commands on the test's clock."""

import json
import os
from pathlib import Path

from cronium_lint.registry.export import export_files
from cronium_lint.server.ledger.ledger import Ledger
from tests.support.repo import workflow

JOB = "acme/app/nightly.yml"
REGISTRY = Path("cronium-registry.json")


def write_registry(repositories):
    """Atomically, as `sync` does."""
    draft = REGISTRY.with_suffix(".draft")
    draft.write_text(json.dumps({"version": 1, "repositories": repositories}))
    draft.replace(REGISTRY)


class World:
    def __init__(self, cronium, github, clock):
        self.cronium, self.github, self.clock = cronium, github, clock
        self.records = {}

    def repository(self, name="acme/app"):
        return next((one for one in self.github.repositories if one.name == name), None) or self.github.add(
            name
        )

    @property
    def runs(self):
        return self.repository().runs

    def schedule(self, *annotations, job=JOB, inputs="", run_name=""):
        """Merges the workflow and syncs its repository."""
        name, _, file = job.rpartition("/")
        title = f"run-name: {run_name}\n" if run_name else ""
        self.repository(name).write(title + workflow(*annotations, inputs=inputs), file)
        self.sync(name)

    def sync(self, name):
        export = export_files(self.repository(name).files)
        assert not export.errors
        self.records[name] = {"workflows": export.workflows}
        self.records = {name: record for name, record in self.records.items() if record["workflows"]}
        write_registry(self.records)

    def start(self, *annotations, **options):
        """Schedules the job, and lets the dispatcher see it."""
        self.schedule(*annotations, **options)
        self.dispatch()

    def dispatch(self, at=None, *arguments, **options):
        """Runs `dispatch --once`. Gives (time, state, reason) of each slot that it touched."""
        if at:
            self.clock.set(at)
        done = self.cronium("dispatch", "--once", "--format", "json", *arguments, **options)
        assert done.status in (0, 1), done.stderr
        self.log = done.stderr
        return [(slot["due"][11:16], slot["state"], slot["reason"]) for slot in done.json["slots"]]

    def watch(self, at=None, *arguments, job=JOB, **options):
        """Runs `watch`. Gives what it says of the job."""
        if at:
            self.clock.set(at)
        return next(
            one for one in self.cronium.json("watch", *arguments, **options)["jobs"] if one["job"] == job
        )

    def ledger(self):
        return Ledger(os.environ.get("CRONIUM_STATE", "cronium.db"), self.clock)

    def slots(self, job=JOB):
        """Oldest first."""
        with self.ledger() as ledger, ledger.read() as tx:
            return tx.slots.of_job(tx.repositories.jobs(job)[0].key)[::-1]

    def alerts(self):
        """The titles that wait in the outbox for a channel."""
        with self.ledger() as ledger, ledger.read() as tx:
            return [one.alert.title for one in tx.outbox.pending() if one.channel]
