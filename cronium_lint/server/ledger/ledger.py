"""Opening the ledger, and its transactions and locks."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event, Thread
from zlib import crc32

from sqlalchemy import Connection, func, select
from sqlalchemy.exc import SQLAlchemyError

from cronium_lint.base.errors import CroniumError
from cronium_lint.base.files import unwritable
from cronium_lint.base.instants import Clock, system_clock
from cronium_lint.base.locations import is_postgresql_url
from cronium_lint.base.redaction import redact
from cronium_lint.server.ledger.commit_statuses import CommitStatuses
from cronium_lint.server.ledger.departures import Departures
from cronium_lint.server.ledger.engines import DatabaseClock, postgresql_engine, sqlite_engine
from cronium_lint.server.ledger.job_states import JobStates
from cronium_lint.server.ledger.migrations import bring_up_to_date, current_version, version_of
from cronium_lint.server.ledger.outbox import Issues, Outbox
from cronium_lint.server.ledger.pauses import Pauses
from cronium_lint.server.ledger.punctuality import PunctualityQueries
from cronium_lint.server.ledger.repositories import Repositories
from cronium_lint.server.ledger.slots import Slots
from cronium_lint.server.ledger.timestamps import Counters, RecentSends, Timestamps
from cronium_lint.server.ledger.troubles import Troubles
from cronium_lint.server.model.if_changed import find_baseline
from cronium_lint.server.model.slot import Slot

_KEEP_ALIVE_SECONDS = 60


class LedgerError(CroniumError):
    """The database failed. Whatever the transaction did is undone."""


class NoLedger(CroniumError):
    """There is no ledger where the `state` setting points."""


class Busy(CroniumError):
    """Another process holds a lock."""


class Transaction:
    """The ledger's tables, as one connection sees them."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.repositories = Repositories(connection)
        self.slots = Slots(connection)
        self.punctuality = PunctualityQueries(connection)
        self.pauses = Pauses(connection)
        self.job_states = JobStates(connection)
        self.departures = Departures(connection)
        self.outbox = Outbox(connection)
        self.issues = Issues(connection)
        self.commit_statuses = CommitStatuses(connection)
        self.troubles = Troubles(connection)
        self.timestamps = Timestamps(connection)
        self.counters = Counters(connection)
        self.recent_sends = RecentSends(connection)

    def baseline_for(self, slot: Slot) -> Slot | None:
        """Return the run that `if-changed` compares the slot with, if its series has one."""
        state = self.job_states.of_job(slot.job)
        return find_baseline(self.slots.judged_before(slot), state.of(slot.entry.series))


class Ledger:
    """An open ledger, on SQLite or PostgreSQL.

    One of an older format is migrated as it is opened. Without `migrate`, its tables can't be used.
    """

    def __init__(self, state: str, clock: Clock, *, create: bool = False, migrate: bool = True) -> None:
        self.state = state
        self.is_postgresql = is_postgresql_url(state)
        if self.is_postgresql:
            self.location = "on PostgreSQL"  # not the URL, which may hold a password
            self._engine = postgresql_engine(state)
        elif create or Path(state).exists():
            self.location = state
            self._engine = sqlite_engine(state)
        else:
            raise self._not_found()

        self.clock = clock
        with self.read() as tx:
            version = version_of(tx.connection)
            if self.is_postgresql and clock is system_clock:
                self.clock = DatabaseClock(self._engine)
        if version is None and not create:
            raise self._not_found()
        self.is_outdated = version is not None and version < current_version() and not migrate
        if version != current_version() and not self.is_outdated:
            self._create_or_migrate()

    def __enter__(self) -> "Ledger":
        return self

    def __exit__(self, *_: object) -> None:
        self._engine.dispose()

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        """Give the tables for reading. Each query stands alone, so a slow reader holds up nobody."""
        with self._connect() as connection:
            if self.is_postgresql:
                connection.execution_options(isolation_level="AUTOCOMMIT")
            yield Transaction(connection)

    @contextmanager
    def write(self, *, may_be_long: bool = False) -> Iterator[Transaction]:
        """Give the tables in a transaction, which is committed unless the block raises.

        PostgreSQL ends a transaction that does nothing for three seconds, unless it `may_be_long`.
        """
        with self._connect() as connection:
            if not self.is_postgresql:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            elif may_be_long:
                allow_long_transaction(connection)
            yield Transaction(connection)
            connection.commit()

    @contextmanager
    def lock(self, task: str, timeout: float) -> Iterator[None]:
        """Keep other processes from doing `task`, until the block ends or this process dies.

        Raises Busy after waiting for `timeout` seconds.
        """
        busy = Busy(f"another cronium is still {task}", "try again when it has finished")
        if not self.is_postgresql:
            with self.file_lock(f"{task}.lock", timeout, busy):
                yield
            return
        milliseconds = max(int(timeout * 1000), 1)  # 0 would mean no limit
        with self._connect() as connection:
            allow_long_transaction(connection)
            connection.exec_driver_sql(f"SET LOCAL lock_timeout = {milliseconds}")
            try:
                _take_advisory_lock(connection, task)
            except SQLAlchemyError:
                raise busy from None
            with _kept_alive(connection):
                yield

    @contextmanager
    def file_lock(self, suffix: str, timeout: float, busy: Busy) -> Iterator[None]:
        """Lock a file beside a SQLite ledger. Raises `busy` after waiting for `timeout` seconds."""
        from filelock import FileLock, Timeout  # slow to import, and most commands take no lock

        path = Path(f"{Path(self.state).resolve()}.{suffix}")
        try:
            lock = FileLock(path, timeout=timeout).acquire()
        except Timeout:
            raise busy from None
        except OSError as error:
            failure = unwritable(path, error)
            raise LedgerError(failure.message, failure.fix) from error
        with lock:
            yield

    @contextmanager
    def _connect(self) -> Iterator[Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except (SQLAlchemyError, sqlite3.Error) as error:
            raise self._explain(error) from None

    def _explain(self, error: Exception) -> LedgerError:
        driver_error = getattr(error, "orig", error)
        first_line = str(driver_error).strip().partition("\n")[0]
        cause = redact(first_line)
        if self.is_postgresql:
            # libpq quotes a URL that it can't parse, and with it perhaps a part of the password.
            quotes_the_url = self.state[:20] in cause or "percent-" in cause
            if quotes_the_url:
                cause = "the URL is malformed"
            fix = "check the state setting, and that the server is up"
        elif "malformed" in cause or "not a database" in cause:
            fix = "check the state setting, or restore the file from a backup"
        elif getattr(driver_error, "sqlite_errorname", "").startswith("SQLITE_BUSY"):
            fix = "end the process that has a transaction open on it"
        else:
            fix = "check that its folder exists, is writable and has free space"
        return LedgerError(f"can't use the ledger {self.location}: {cause}", fix)

    def _create_or_migrate(self) -> None:
        with self.write(may_be_long=True) as tx:
            if self.is_postgresql:
                _take_advisory_lock(tx.connection, "migrating")
            bring_up_to_date(tx.connection, self.location)
        if not self.is_postgresql:
            with self._connect() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")  # so that readers block no writer

    def _not_found(self) -> NoLedger:
        if self.is_postgresql:
            where = self.location
        else:
            where = f"at {Path(self.state).absolute()}"
        return NoLedger(
            f"there is no ledger {where}",
            "point --state at the dispatcher's ledger; only 'cronium dispatch' creates one",
        )


def allow_long_transaction(connection: Connection) -> None:
    """Exempt this PostgreSQL transaction from the short limit on idling that every connection has."""
    connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '5min'")


@contextmanager
def _kept_alive(connection: Connection) -> Iterator[None]:
    """Keep an idle transaction from timing out while this process is at work. One that is frozen loses it."""
    done = Event()

    def keep_alive() -> None:
        with suppress(SQLAlchemyError):  # the lock is lost, and the block's own queries will show why
            while not done.wait(_KEEP_ALIVE_SECONDS):
                connection.execute(select(1))

    thread = Thread(target=keep_alive, name="lock", daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def _take_advisory_lock(connection: Connection, task: str) -> None:
    lock_id = crc32(f"cronium {task}".encode())
    connection.execute(select(func.pg_advisory_xact_lock(lock_id)))
