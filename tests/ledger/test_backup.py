"""`cronium backup`. The runbook's tests restore one."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.peers import CASES


def ask(path, query):
    with closing(sqlite3.connect(path)) as database:
        return database.execute(query).fetchone()[0]


def test_it_holds_the_commits_that_the_file_alone_lacks(world, cronium, daemons):
    world.schedule("'0 2 29 2 *'")
    daemons("--no-watch").wait_for("ready")
    Path("cronium.db").chmod(0o600)
    cronium("pause", "acme", "--reason", "just now", status=0)
    shutil.copy("cronium.db", "plain-copy.db")

    written = cronium.json("backup", "backup.db", status=0)

    assert [pause["reason"] for pause in cronium.json("status", "--state", "backup.db")["pauses"]] == [
        "just now"
    ]
    assert b"just now" not in Path("plain-copy.db").read_bytes()
    assert Path("backup.db").stat().st_mode & 0o777 == 0o600
    assert written["bytes"] == Path("backup.db").stat().st_size
    assert ask("backup.db", "PRAGMA journal_mode") == "wal"  # or readers would block a restored dispatcher


def test_it_neither_waits_for_a_writer_nor_sees_half_its_work(world, cronium):
    world.start("'0 2 * * *'")
    with world.ledger() as ledger, ledger.write() as tx:
        tx.connection.exec_driver_sql("DELETE FROM cronium_repositories")
        cronium("backup", "backup.db", status=0)

    assert len(cronium.json("status", "--state", "backup.db")["jobs"]) == 1


def test_an_older_ledger_is_not_upgraded(cronium):
    with closing(sqlite3.connect("cronium.db")) as database:
        database.executescript((CASES / "ledger-1-in-use/sqlite.sql").read_text())

    cronium("backup", "backup.db", status=0)

    assert [ask(path, "SELECT number FROM cronium_version") for path in ("cronium.db", "backup.db")] == [1, 1]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("cronium.db", "cronium.db exists already"),
        ("cronium.db-wal", "belongs to the ledger"),
        (".", "exists already"),
        ("dangling", "exists already"),
        ("nowhere/backup.db", "can't write nowhere/backup.db"),
        ("backup.db --state other.db", "there is no ledger"),
        ("backup.db --state cronium-registry.json", "not a database"),
        ("backup.db --state postgresql://127.0.0.1:9/cronium", "pg_dump"),
    ],
)
def test_a_refusal_leaves_nothing_behind(world, cronium, arguments, cause):
    world.start("'0 2 * * *'")
    Path("dangling").symlink_to("nothing")
    before = sorted(Path().iterdir())

    assert cause in cronium("backup", *arguments.split(), status=2).stderr
    assert sorted(Path().iterdir()) == before


def test_a_damaged_ledger_gives_no_backup(world, cronium):
    world.start("'0 2 * * *'")
    page = ask("cronium.db", "SELECT rootpage FROM sqlite_master WHERE name = 'cronium_pauses'")
    page_size = ask("cronium.db", "PRAGMA page_size")
    with Path("cronium.db").open("r+b") as file:
        file.seek((page - 1) * page_size)
        file.write(b"\xff" * page_size)

    failed = cronium("backup", "backup.db", status=2)

    assert "restore" in failed.stderr
    assert not Path("backup.db").exists()
