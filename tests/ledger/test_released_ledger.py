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
from datetime import date

import psycopg
import pytest

from cronium_lint.server.model.health import Health, JobState, SeriesState
from cronium_lint.server.model.job import JobKey
from tests.support.clock import at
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


def as_format_1(statement, *values):
    """Runs SQL on the ledger before any command has migrated it."""
    if "CRONIUM_STATE" in os.environ:
        with psycopg.connect(os.environ["CRONIUM_STATE"]) as connection:
            connection.execute(statement.replace("?", "%s"), values)
    else:
        with closing(sqlite3.connect("cronium.db")) as connection, connection:
            connection.execute(statement, values)


def rewrite_nightly(*options):
    """Gives nightly.yml an entry for each of these sets of options. The failed slot gets the last."""
    entries = [{"schedule": "0 2 * * *", "line": 3, "options": each} for each in options]
    entries[0]["schedule"] = f"0 {1 + len(entries)} * * *"
    document = json.loads(REGISTRY.read_text())
    record = document["repositories"]["acme/app"]
    record["workflows"]["nightly.yml"] = entries
    write_registry(document["repositories"])
    as_format_1(
        "UPDATE cronium_repositories SET listings = ? WHERE key = 3",
        json.dumps({"acme/app": json.dumps(record)}),
    )
    as_format_1("UPDATE cronium_slots SET entry = ? WHERE id = 4", json.dumps(entries[-1]))


def refuse_nightly(reason, detail):
    as_format_1(
        "UPDATE cronium_slots SET state = 'refused', reason = ?, detail = ?, run_id = NULL, "
        "conclusion = NULL WHERE id = 4",
        reason,
        detail,
    )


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
    assert "Likely cause: auth (a credential was refused)" in why["notes"]


def test_a_check_beside_the_older_dispatcher_changes_nothing(cronium):
    assert "will upgrade its format" in cronium("dispatch", "--check").stdout
    assert "will upgrade its format" in cronium("dispatch", "--check").stdout


def test_the_open_incident_is_kept_whole(world):
    with world.ledger() as ledger, ledger.read() as tx:
        state = tx.job_states.unsettled()[JobKey(3, "nightly.yml")]
    incident = SeriesState(
        label="no ref or inputs",
        health=Health.FAILED,
        detail="the run ended in failure",
        slot_id=4,
        problem=Health.FAILED,
        problem_due=at("2027-03-01 02:00"),
        bad_days=1,
        last_bad_day=date(2027, 3, 1),
        announced=Health.FAILED,
        alerted_at=at("2027-03-01 02:10"),
    )
    assert state == JobState({"": incident}, has_issue=True)


def test_the_incident_goes_to_the_series_that_failed(world, inbox):
    rewrite_nightly({"input.task": "tidy"}, {"input.task": "backup"})
    world.repository().write(workflow(inputs="{task: {}}"))
    for time in ("03:00", "2027-03-02 02:00"):  # tidy, and then backup
        assert world.watch()["health"] == "failed"
        world.dispatch(time)
        for run in world.runs[2:]:
            run.finish()
        world.watch()
        told = [title for title in inbox.titles if JOB in title]
        if time == "03:00":
            assert told == [f"{JOB} failed"]
    assert told == [f"{JOB} failed", f"{JOB} (input.task=backup) has recovered"]
    assert world.repository().issues[0]["state"] == "closed"


def test_a_stored_ref_that_is_not_unicode_stops_nothing_else(world):
    rewrite_nightly({"ref": "a\ud800"})
    world.dispatch("2027-03-02 02:00")
    assert (world.slots()[-1].state, world.slots("acme/ops/frozen.yml")[-1].state) == ("refused", "sent")


def test_actions_being_off_is_still_known(world):
    refuse_nightly("disabled", "GitHub answered 422: Actions has been disabled for this repository")
    assert world.watch()["health"] == "disabled"


def test_an_old_401_gets_the_advice_to_replace_the_token(cronium):
    refuse_nightly("forbidden", "GitHub answered 401: Bad credentials")
    assert cronium.json("why", JOB)["next_step"].startswith("Replace the token")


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
