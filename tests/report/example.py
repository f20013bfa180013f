"""A made-up ledger with three days of history. `python -m tests.report.example` draws docs' picture."""

import random
from datetime import timedelta
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from cronium_lint.base.durations import DAY, HOUR, MINUTE, SECOND
from cronium_lint.base.settings import Settings
from cronium_lint.model.entry import entry_from_json
from cronium_lint.server.ledger import timestamps
from cronium_lint.server.ledger.ledger import Ledger
from cronium_lint.server.model.counters import lateness_counters, outcome_counters
from cronium_lint.server.model.job import Repository, record_to_json
from cronium_lint.server.model.outcome import Reason
from cronium_lint.server.model.pause import Pause, keys_to_pin
from cronium_lint.server.model.slot import slots_at
from tests.report.viewing import running_chromium, serving_page
from tests.support.clock import FakeClock, at
from tests.support.peers import PROJECT

NOW = at("2027-03-04 09:12")

_TEAMS = ["analytics", "billing", "catalog", "checkout", "identity", "ledger", "search", "shipping"]
_PARTS = ["api", "web", "worker"]
_WORKFLOWS = {
    "backup.yml": ("0 0 * * *", {"idempotent": True, "artifact": "dump"}),
    "dependency-audit.yml": ("0 6 * * 1-5", {"timezone": "Europe/Berlin", "spread": "2h"}),
    "nightly-export.yml": ("0 2 * * *", {"timezone": "Asia/Tokyo", "artifact": "report", "spread": "1h"}),
    "refresh-cache.yml": ("0 * * * *", {"skip-on-overtime": True, "spread": "50m"}),
    "smoke-test.yml": ("30 8-17 * * 1-5", {"timezone": "America/New_York", "spread": "25m"}),
}
_LAST_RUNS = {
    "acme/billing-worker/nightly-export.yml": {"conclusion": "failure", "verdict": "failed"},
    "acme/search-api/backup.yml": {"verdict": "stale"},
    "acme/analytics-api/refresh-cache.yml": {
        "run_status": "in_progress",
        "conclusion": None,
        "verdict": None,
    },
}
_REFUSED = "acme/shipping-web/dependency-audit.yml"
_PAUSED = "acme/ledger-api"


def fill(ledger):
    chance = random.Random(4)
    repositories = _repositories()
    jobs = []
    for repository in repositories:
        jobs += repository.jobs
    slots = []
    for job in jobs:
        slots += _history(job, chance)

    paused_jobs = [job for job in jobs if job.repository.name == _PAUSED]
    pause = Pause(
        pattern=_PAUSED,
        reason="Database migration.",
        who="on-call",
        starts_at=NOW,
        ends_at=NOW + 3 * HOUR,
        pinned=keys_to_pin(_PAUSED, paused_jobs),
    )
    with ledger.write() as tx:
        tx.repositories.save(repositories)
        tx.slots.add(slots, NOW)
        tx.counters.add(outcome_counters(slots))
        for slot in slots:
            if slot.started_at:
                tx.counters.add(lateness_counters("started", slot.started_at - slot.send_at))
        tx.pauses.save(pause)
        for key in (timestamps.PLANNED, timestamps.DISPATCHER_HEARTBEAT, timestamps.WATCHDOG_HEARTBEAT):
            tx.timestamps.set({key: NOW})


def _repositories():
    workflows = {}
    for file, (schedule, options) in _WORKFLOWS.items():
        workflows[file] = [entry_from_json({"schedule": schedule, "line": 4, "options": options})]

    repositories = []
    for key, (team, part) in enumerate(product(_TEAMS, _PARTS), start=1):
        name = f"acme/{team}-{part}"
        repository = Repository(
            key=key,
            name=name,
            registered_at=NOW - 3 * DAY,
            github_id=key,
            default_branch="main",
            records={name: record_to_json(key, workflows)},
        )
        repositories.append(repository)
    return repositories


def _history(job, chance):
    """Return the job's slots of the last three days, with made-up outcomes."""
    last_due = NOW - MINUTE - job.delay(job.entries[0])
    slots = []
    for firing in job.due_between(NOW - 3 * DAY, last_due):
        slots += slots_at(job, firing.due, [firing.entry])
    newest = slots.pop()

    history = []
    for slot in slots:
        if slot.entry.options.skip_on_overtime and chance.random() < 0.05:
            history.append(slot.closed(Reason.OVERTIME, "an earlier run was unfinished"))
        else:
            history.append(_succeeded(job, slot, chance))

    last_run = _succeeded(job, newest, chance)
    if job.name == _REFUSED:
        last_run = newest.closed(Reason.FORBIDDEN, "Resource not accessible by integration")
    elif job.name in _LAST_RUNS:
        last_run = last_run._replace(**_LAST_RUNS[job.name])
    return [*history, last_run]


def _succeeded(job, slot, chance):
    run_id = chance.randrange(10**9)
    return slot.sent()._replace(
        attempted_at=slot.send_at + timedelta(seconds=chance.lognormvariate(-3.4, 0.8)),
        ref="main",
        run_id=run_id,
        run_url=f"https://github.example/{job.repository.name}/actions/runs/{run_id}",
        run_status="completed",
        conclusion="success",
        started_at=slot.send_at + chance.lognormvariate(2, 0.85) * SECOND,
        verdict="ok",
    )


if __name__ == "__main__":
    with (
        TemporaryDirectory() as folder,
        Ledger(str(Path(folder, "cronium.db")), FakeClock(NOW), create=True) as ledger,
    ):
        fill(ledger)
        with serving_page(ledger, Settings()) as url, running_chromium() as browser:
            page = browser.new_page(viewport={"width": 1200, "height": 900}, device_scale_factor=1.5)
            page.goto(url)
            page.screenshot(path=PROJECT / "docs/status-page.png")
