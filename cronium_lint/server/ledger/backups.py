"""Backups of a SQLite ledger."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import cast

from cronium_lint.base.errors import CroniumError
from cronium_lint.base.files import unwritable
from cronium_lint.base.instants import Clock
from cronium_lint.base.locations import is_postgresql_url
from cronium_lint.server.ledger.ledger import Ledger

_SIDE_SUFFIXES = ("-wal", "-shm", "-journal")  # SQLite deletes a file with such a name


def back_up(state: str, path: Path, clock: Clock) -> None:
    """Copy the ledger as it is at one instant. The file appears at `path` only once it is whole."""
    if is_postgresql_url(state):
        raise CroniumError("backup copies only a SQLite ledger", "back PostgreSQL up with pg_dump")
    side_files = [Path(state + suffix).resolve() for suffix in _SIDE_SUFFIXES]
    if path.resolve() in side_files:
        raise CroniumError(f"that name, {path}, belongs to the ledger", "give the backup another")
    if os.path.lexists(path):
        raise CroniumError(f"{path} exists already", "name a new file, since backup overwrites nothing")

    # An older format stays as it is, since a backup from before an upgrade is the way back.
    with Ledger(state, clock, migrate=False) as ledger:
        try:
            with TemporaryDirectory(dir=path.parent, prefix=".cronium-backup-") as folder:
                draft = Path(folder) / "ledger.db"
                _copy(ledger, draft)
                draft.chmod(Path(state).stat().st_mode)
                draft.rename(path)
        except OSError as error:
            raise unwritable(path, error) from error


def _copy(ledger: Ledger, target: Path) -> None:
    """Copy with SQLite's backup API, which sees the write-ahead log and holds up no writer."""
    with ledger.read() as tx, closing(sqlite3.connect(target)) as copy:
        source = cast(sqlite3.Connection, tx.connection.connection.driver_connection)
        try:
            source.backup(copy)
        except sqlite3.Error as error:
            raise CroniumError(f"the backup failed: {error}", "check the free space where it goes") from None
        (verdict,) = copy.execute("PRAGMA quick_check(1)").fetchone()
    if verdict != "ok":
        raise CroniumError(f"the ledger {ledger.location} is damaged", "restore an earlier backup")
