"""Opening the ledger, and its transactions."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zlib import crc32

from sqlalchemy import Connection, func, select
from sqlalchemy.exc import SQLAlchemyError

from cronium_lint.base.errors import CroniumError
from cronium_lint.base.files import unwritable
from cronium_lint.base.instants import Clock, system_clock
from cronium_lint.base.redaction import redact
from cronium_lint.base.settings import is_postgresql_url
from cronium_lint.server.ledger.engines import DatabaseClock, postgresql_engine, sqlite_engine
from cronium_lint.server.ledger.job_states import JobStates
from cronium_lint.server.ledger.migrations import bring_up_to_date, current_version, version_of
from cronium_lint.server.ledger.outbox import Issues, Outbox, Troubles
from cronium_lint.server.ledger.pauses import Pauses
from cronium_lint.server.ledger.repositories import Repositories
from cronium_lint.server.ledger.slots import Slots
from cronium_lint.server.ledger.timestamps import Counters, Sends, Timestamps


class LedgerError(CroniumError):
    """The database failed. Whatever the transaction did is undone."""


class NoLedger(CroniumError):
    pass


class Busy(CroniumError):
    pass


class Transaction:
    """The ledger's tables, within one transaction."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.repositories = Repositories(connection)
        self.slots = Slots(connection)
        self.pauses = Pauses(connection)
        self.job_states = JobStates(connection)
        self.outbox = Outbox(connection)
        self.issues = Issues(connection)
        self.troubles = Troubles(connection)
        self.timestamps = Timestamps(connection)
        self.counters = Counters(connection)
        self.sends = Sends(connection)


class Ledger:
    def __init__(self, state: str, clock: Clock, *, create: bool = False) -> None:
        self.state = state
        self.is_shared = is_postgresql_url(state)
        self.location = "on PostgreSQL" if self.is_shared else state
        if not (create or self.is_shared or Path(state).exists()):
            raise self._missing()
        self._engine = postgresql_engine(state) if self.is_shared else sqlite_engine(state)
        with self.read() as tx:
            version = version_of(tx.connection)
            self.clock = DatabaseClock(self._engine) if self.is_shared and clock is system_clock else clock
        if version is None and not create:
            raise self._missing()
        if version != current_version():
            self._prepare()

    def __enter__(self) -> "Ledger":
        return self

    def __exit__(self, *_: object) -> None:
        self._engine.dispose()

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        """No transaction, so it holds up nobody however long it takes."""
        with self._connected() as connection:
            yield Transaction(
                connection.execution_options(isolation_level="AUTOCOMMIT") if self.is_shared else connection
            )

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        with self._connected() as connection:
            if not self.is_shared:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield Transaction(connection)
            connection.commit()

    @contextmanager
    def lock(self, task: str, timeout: float) -> Iterator[None]:
        """Keeps other processes from `task`, unless this one dies. Raises Busy after `timeout` seconds."""
        busy = Busy(f"another cronium is still {task}", "try again when it has finished")
        if not self.is_shared:
            with self.file_lock(f"{task}.lock", timeout, busy):
                yield
            return
        with self._connected() as connection:
            connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '5min'")
            connection.exec_driver_sql(f"SET LOCAL lock_timeout = {max(int(timeout * 1000), 1)}")
            try:
                _advisory_lock(connection, task)
            except SQLAlchemyError:
                raise busy from None
            yield

    @contextmanager
    def file_lock(self, suffix: str, timeout: float, busy: Busy) -> Iterator[None]:
        from filelock import FileLock, Timeout  # slow to import, and most commands take no lock

        path = Path(f"{Path(self.state).resolve()}.{suffix}")
        try:
            lock = FileLock(path, timeout=timeout).acquire()
        except Timeout:
            raise busy from None
        except OSError as error:
            raise unwritable(path, error) from error
        with lock:
            yield

    @contextmanager
    def _connected(self) -> Iterator[Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except (SQLAlchemyError, sqlite3.Error) as error:
            cause = redact(str(getattr(error, "orig", error)).strip().partition("\n")[0])
            if self.is_shared:
                cause = "the URL is malformed" if self.state[:20] in cause or "percent-" in cause else cause
                fix = "check the state setting, and that the server is up"
            elif "malformed" in cause or "not a database" in cause:
                fix = "check the state setting, or restore the file from a backup"
            else:
                fix = "check that its folder exists, is writable and has free space"
            raise LedgerError(f"can't use the ledger {self.location}: {cause}", fix) from None

    def _prepare(self) -> None:
        with self.write() as tx:
            if self.is_shared:
                _advisory_lock(tx.connection, "migrating")
            bring_up_to_date(tx.connection, self.location)
        if not self.is_shared:
            with self._connected() as connection:  # readers then never block the dispatcher
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")

    def _missing(self) -> NoLedger:
        return NoLedger(
            f"there is no ledger {self.location if self.is_shared else f'at {Path(self.state).absolute()}'}",
            "point --state at the dispatcher's ledger; only 'cronium dispatch' creates one",
        )


def _advisory_lock(connection: Connection, task: str) -> None:
    connection.execute(select(func.pg_advisory_xact_lock(crc32(f"cronium {task}".encode()))))
