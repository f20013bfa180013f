"""A ledger of format 1, stopped in mid-work, opens and carries on. The files never change.

The first release wrote them, at 02:30 on the test clock's first day:

| Job | State |
|---|---|
| acme/app/nightly.yml | Failed at 02:00. It has an open incident, an issue, and a waiting alert |
| acme/app/export.yml | A backfill of three days is queued |
| acme/app/doubtful.yml | Its 02:30 dispatch was answered with a 502 |
| acme/ops/frozen.yml | Paused until 12:00, with the rest of acme/ops |
| acme/ops/thawed.yml | Resumed from that pause |
| acme/broken/a.yml | Its registry entry can't be used, which is an open trouble |
"""

import json
import os
import shutil
import sqlite3
from contextlib import closing

import psycopg
import pytest

from tests.support.peers import CASES
from tests.support.repo import workflow
from tests.support.world import JOB, REGISTRY, write_registry

RELEASED = CASES / "ledger-1-in-use"
EXPORT = "acme/app/export.yml"


@pytest.fixture(autouse=True)
def released(world, github, either_database):
    """Restores the ledger, the registry, and GitHub as they were."""
    if "CRONIUM_STATE" in os.environ:
        with psycopg.connect(os.environ["CRONIUM_STATE"]) as connection:
            connection.execute((RELEASED / "postgresql.sql").read_text())
    else:
        with closing(sqlite3.connect("cronium.db")) as connection:
            connection.executescript((RELEASED / "sqlite.sql").read_text())
    shutil.copy(RELEASED / "cronium-registry.json", REGISTRY)

    app = github.add("acme/app")
    app.write(workflow(), "nightly.yml")
    app.write(workflow(), "doubtful.yml")
    app.write(workflow(inputs="{day: {}}"), "export.yml")
    ops = github.add("acme/ops")
    ops.write(workflow(), "frozen.yml")
    ops.write(workflow(), "thawed.yml")
    github.add_run(app, "export.yml").finish()
    github.add_run(app, "nightly.yml").finish("failure")
    app.issues.append({"number": 1, "state": "open", "user": {"login": "octo"}, "body": "", "remarks": []})
    world.clock.set("02:31")


def stored_json(world):
    with world.ledger() as ledger, ledger.read() as tx:
        run = tx.connection.exec_driver_sql
        states = run("SELECT repository, workflow, is_settled, memory FROM cronium_watches").all()
        alerts = run("SELECT alert FROM cronium_outbox ORDER BY id").scalars().all()
    return sorted(map(tuple, states)), alerts


def test_it_reads_as_it_did(cronium):
    status = cronium.json("status")
    assert {job["job"]: job["health"] for job in status["jobs"]} == {
        JOB: "failed",
        EXPORT: "ok",
        "acme/app/doubtful.yml": "unknown",
        "acme/ops/frozen.yml": "paused",
        "acme/ops/thawed.yml": "waiting",
    }
    assert [trouble["key"] for trouble in status["troubles"]] == ["entry/acme/broken"]
    why = cronium.json("why", JOB, "--at", "02:00")
    assert (why["state"], why["slots"][0]["run_id"], why["slots"][0]["verdict"]) == ("sent", 1004, "failed")
    assert "likely cause: auth" in why["notes"][0]


def test_job_states_and_alerts_are_written_back_as_they_were_read(world):
    states, alerts = stored_json(world)
    with world.ledger() as ledger, ledger.write() as tx:
        tx.job_states.save(tx.job_states.of([1, 2, 3]))
        tx.outbox.add(tx.outbox.pending()[0].alert, ["data"], world.clock())
    assert stored_json(world) == (states, alerts * 2)


def test_the_waiting_alert_is_delivered_and_the_incident_recovers(world, inbox):
    world.watch()
    assert [(message["channel"], message["title"]) for message in inbox.messages] == [
        ("data", f"{JOB} failed")
    ]
    assert "a credential was refused" in inbox.messages[0]["message"]
    world.dispatch("2027-03-02 02:00")
    for run in world.runs:
        if run.status != "completed":
            run.finish()
    world.watch("02:10")
    told = [message["title"] for message in inbox.messages if message["channel"] == "data"]
    assert told == [f"{JOB} failed", f"{JOB} has recovered"]
    assert world.repository().issues[0]["state"] == "closed"


def test_the_backfill_goes_on_in_order(world):
    for time in ("02:31", "02:35", "02:39", "02:43"):
        world.dispatch(time)
        for run in world.runs[2:]:
            run.finish()
    days = [run.inputs["day"] for run in world.runs[2:] if run.workflow == "export.yml"]
    assert days == ["2027-02-26", "2027-02-27", "2027-02-28"]


def test_the_unanswered_dispatch_finds_its_run(world, github):
    run = github.add_run(world.repository(), "doubtful.yml")
    world.dispatch("02:33")
    assert [(slot.state, slot.run_id) for slot in world.slots("acme/app/doubtful.yml")] == [("sent", run.id)]
    assert not github.calls("POST", "doubtful")


def test_the_pause_holds_until_its_end_but_not_for_the_resumed_job(world):
    for time in ("04:00", "12:00"):
        world.dispatch(time)
    runs = [(run.workflow, run.created_at.hour) for run in world.repository("acme/ops").runs]
    assert runs == [("thawed.yml", 4), ("frozen.yml", 12)]


def test_the_trouble_alerts_no_second_time_and_is_resolved(world):
    title = "The registry's entry for acme/broken can't be used, and keeps its last good form"
    world.dispatch()
    assert world.alerts() == [f"{JOB} failed"]
    repositories = json.loads(REGISTRY.read_text())["repositories"]
    del repositories["acme/broken"]
    write_registry(repositories)
    world.dispatch()
    assert world.alerts() == [f"{JOB} failed", f"Resolved: {title}"]
