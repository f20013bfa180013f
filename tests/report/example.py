"""A made-up ledger with three days of history. `python -m tests.report.example` draws docs' picture."""

import random
from datetime import timedelta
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


def fill(ledger):
    chance = random.Random(4)
    workflows = {
        file: [entry_from_json({"schedule": text, "line": 4, "options": options})]
        for file, (text, options) in _WORKFLOWS.items()
    }
    names = [f"acme/{team}-{part}" for team in _TEAMS for part in ("api", "web", "worker")]
    repositories = [
        Repository(key, name, NOW - 3 * DAY, key, "main", {name: record_to_json(key, workflows)})
        for key, name in enumerate(names, 1)
    ]
    jobs = [job for repository in repositories for job in repository.jobs]
    slots = [slot for job in jobs for slot in _history(job, chance)]
    frozen = keys_to_pin("acme/ledger-api", (job for job in jobs if job.repository.name == "acme/ledger-api"))
    with ledger.write() as tx:
        tx.repositories.save(repositories)
        tx.slots.add(slots, NOW)
        tx.counters.add(outcome_counters(slots))
        for slot in filter(lambda one: one.started_at, slots):
            tx.counters.add(lateness_counters("started", slot.started_at - slot.send_at))
        tx.pauses.save(
            Pause("acme/ledger-api", "Database migration.", "on-call", NOW, NOW + 3 * HOUR, frozen)
        )
        tx.timestamps.set(
            dict.fromkeys(
                (timestamps.PLANNED, timestamps.DISPATCHER_HEARTBEAT, timestamps.WATCHDOG_HEARTBEAT), NOW
            )
        )


def _history(job, chance):
    due = job.due_between(NOW - 3 * DAY, NOW - MINUTE - job.delay(job.entries[0]))
    slots = [slot for instant, entry in due for slot in slots_at(job, instant, [entry])]
    history = [_played(job, slot, chance, may_skip=slot is not slots[-1]) for slot in slots]
    if job.name == _REFUSED:
        history[-1] = slots[-1].closed(Reason.FORBIDDEN, "Resource not accessible by integration")
    history[-1] = history[-1]._replace(**_LAST_RUNS.get(job.name, {}))
    return history


def _played(job, slot, chance, may_skip):
    if may_skip and slot.entry.options.skip_on_overtime and chance.random() < 0.05:
        return slot.closed(Reason.OVERTIME, "an earlier run was unfinished")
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
