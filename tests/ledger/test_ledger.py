import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from cronium_lint.server.ledger import migrations
from cronium_lint.server.ledger.lease import Lease, LeaseLost
from cronium_lint.server.ledger.ledger import Ledger
from cronium_lint.server.model.outcome import State
from tests.support.peers import CASES
from tests.support.world import JOB


def sql(script, path="cronium.db"):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


def schema(path):
    """Return every index, and every table's columns. ALTER TABLE lays a table's own SQL out differently."""
    with closing(sqlite3.connect(path)) as connection:
        indexes = connection.execute("SELECT name, sql FROM sqlite_master WHERE type = 'index'").fetchall()
        columns = connection.execute(
            "SELECT t.name, c.* FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'"
        ).fetchall()
    return sorted(indexes), sorted(columns)


def test_files_of_format_1_open_whole(world, cronium, clock):
    """These two stay as they are for good: every release must read them."""
    sql((CASES / "ledger-1.sql").read_text())
    Path("cronium-registry.json").write_bytes((CASES / "registry-1.json").read_bytes())
    clock.set("2027-03-01 03:00")
    assert cronium.json("why", JOB, "--at", "2027-03-01T02:00Z")["state"] == "sent"
    assert {job["job"]: job["health"] for job in cronium.json("status")["jobs"]} == {
        JOB: "failed",
        "acme/app/frozen.yml": "paused",
    }
    assert world.alerts() == [f"{JOB} failed"]
    cronium("forecast", status=0)
    with Ledger("new.db", clock, create=True):
        assert schema("cronium.db") == schema("new.db")  # else the tables have changed without a migration


def test_an_older_ledger_is_migrated_in_one_transaction(world, monkeypatch, either_database):
    world.start("'0 2 * * *'")

    def add_table(connection):
        connection.exec_driver_sql("CREATE TABLE cronium_more (number INTEGER)")

    def fail(connection):
        connection.exec_driver_sql("nonsense")

    released = migrations.STEPS
    monkeypatch.setattr(migrations, "STEPS", [*released, add_table, fail])
    assert "can't use the ledger" in world.cronium("status", status=2).stderr
    monkeypatch.setattr(migrations, "STEPS", [*released, add_table])
    assert world.dispatch("02:00") == [("02:00", "sent", None)]
    monkeypatch.setattr(migrations, "STEPS", released)
    assert "from a newer cronium" in world.cronium("status", status=2).stderr


@pytest.mark.parametrize(
    ("prepare", "cause"),
    [
        (lambda: Path("cronium.db").write_text("my notes\n" * 100), "not a database"),
        (lambda: sql("CREATE TABLE orders (id)"), "another program's database"),
    ],
)
def test_a_file_that_is_no_ledger_is_left_alone(world, cronium, prepare, cause):
    world.schedule("'0 2 * * *'")
    prepare()
    before = Path("cronium.db").read_bytes()
    assert cause in cronium("dispatch", "--once", status=2).stderr
    assert Path("cronium.db").read_bytes() == before


def test_on_a_full_disk_nothing_is_sent_unrecorded(world, github):
    resource = pytest.importorskip("resource")
    world.clock.set("2020-01-01 00:00")
    world.start("'* * * * *'")
    done = subprocess.run(
        [sys.executable, "-B", "-m", "cronium_lint", "dispatch", "--once", "--retention", "1d"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000)),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, github.dispatches) == (2, [])
    assert "free space" in done.stderr.splitlines()[-1]
    assert world.dispatch("00:01") == [("00:01", "sent", None)]


def test_a_read_only_ledger_is_one_message(world, cronium, monkeypatch):
    world.start("'0 2 * * *'")
    connect = sqlite3.dbapi2.connect  # root can write anywhere, so open it as a read-only disk would
    monkeypatch.setattr(
        sqlite3.dbapi2, "connect", lambda path, **how: connect(f"file:{path}?mode=ro", uri=True, **how)
    )
    world.clock.set("02:00")
    assert "is writable" in cronium("dispatch", "--once", status=2).stderr
    assert world.runs == []


def test_a_second_dispatcher_on_sqlite_exits(world, cronium):
    world.start("'0 2 * * *'")
    with world.ledger() as ledger, Lease(ledger):
        assert "another dispatcher" in cronium("dispatch", "--once", status=2).stderr


def test_a_replica_that_lost_its_lease_can_write_nothing(postgres, clock):
    with Ledger(postgres.new_database(), clock, create=True) as ledger:
        first, second = Lease(ledger), Lease(ledger)
        assert (first.acquire(), second.acquire()) == (True, False)
        with first.write() as tx:
            tx.connection.exec_driver_sql("UPDATE cronium_duty SET expires_at = 0")
        assert second.acquire()
        with pytest.raises(LeaseLost), first.write():
            pass


def test_history_moves_from_sqlite_to_postgresql(world, cronium, postgres, monkeypatch):
    world.start("'0 * * * *' input.a=${last_executed_session_time}", inputs="{a: {}}")
    world.dispatch("01:00")
    cronium("pause", JOB, "--reason", "x", "--for", "90m")
    url = postgres.new_database()
    assert "1 slot" in cronium("copy-ledger", env={"CRONIUM_NEW_STATE": url}, status=0).stdout
    assert "already in use" in cronium("copy-ledger", "--to", url, status=2).stderr
    monkeypatch.setenv("CRONIUM_STATE", url)
    assert world.dispatch("03:00") == [("02:00", "skipped", "paused"), ("03:00", "sent", None)]
    assert world.runs[1].inputs == {"a": "2027-03-01T01:00:00+00:00"}
    cronium("pause", JOB, "--reason", "again", status=0)


def test_a_late_answer_can_complete_a_slot_but_not_reopen_it(world, github, either_database):
    world.start("'0 2 * * *'")
    github.fail("POST", "dispatches", 500)
    world.dispatch("02:00")
    world.dispatch("02:03")
    (slot,), states = world.slots(), []
    for late in (slot._replace(state=State.QUEUED, is_open=True), slot._replace(state=State.SENT)):
        with world.ledger() as ledger, ledger.write() as tx:
            tx.slots.save_progress([late], world.clock())
        states.append(world.slots()[0].state)
    assert states == ["unknown", "sent"]


def test_a_late_answer_to_an_earlier_attempt_does_not_requeue_the_slot(world, github, either_database):
    world.start("'0 2 * * *' idempotent")
    github.fail("POST", "dispatches", 500, times=2)
    world.dispatch("02:00")
    (first_attempt,) = world.slots()
    world.dispatch("02:02")
    with world.ledger() as ledger, ledger.write() as tx:
        tx.slots.save_progress([first_attempt._replace(state=State.QUEUED)], world.clock())
    assert [(slot.state, slot.attempts) for slot in world.slots()] == [("unknown", 2)]


def test_every_commit_is_synced_to_disk_whatever_sqlites_default(clock, monkeypatch):
    connect = sqlite3.dbapi2.connect

    def connect_with_a_lax_default(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.execute("PRAGMA synchronous = NORMAL")  # as some builds do in WAL mode
        return connection

    monkeypatch.setattr(sqlite3.dbapi2, "connect", connect_with_a_lax_default)
    full = 2
    with Ledger("cronium.db", clock, create=True) as ledger, ledger.write() as tx:
        assert tx.connection.exec_driver_sql("PRAGMA synchronous").scalar() == full
