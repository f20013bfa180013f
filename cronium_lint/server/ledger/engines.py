"""Connections to SQLite and PostgreSQL, and PostgreSQL's clock."""

import sqlite3
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, func, select
from sqlalchemy.exc import SQLAlchemyError

from cronium_lint.base.errors import missing_extra

_SYNCHRONIZE_EVERY_SECONDS = 10
_IDLE_TIMEOUT_SECONDS = 3
_LOCK_TIMEOUT_SECONDS = 30  # after which a locked ledger counts as failing


def sqlite_engine(path: str) -> Engine:
    # No isolation level: the ledger begins its own transactions, and takes the write lock at once.
    options = {"isolation_level": None, "timeout": _LOCK_TIMEOUT_SECONDS}
    engine = create_engine(URL.create("sqlite", database=path), connect_args=options)

    @event.listens_for(engine, "connect")
    def make_durable(connection: sqlite3.Connection, _: Any) -> None:
        # Otherwise a power cut could undo the record that a slot is being sent, and it would run twice.
        connection.execute("PRAGMA synchronous = FULL")

    return engine


def postgresql_engine(url: str) -> Engine:
    try:
        import psycopg
    except ImportError:
        raise missing_extra("a PostgreSQL ledger") from None

    def connect() -> Any:
        # libpq reads the URL itself, so that all its forms and options work.
        connection = psycopg.connect(url, connect_timeout=5, tcp_user_timeout=10_000)
        # A replica that freezes inside a transaction must not keep its locks.
        connection.execute(f"SET idle_in_transaction_session_timeout = '{_IDLE_TIMEOUT_SECONDS}s'")
        connection.execute(f"SET lock_timeout = '{_LOCK_TIMEOUT_SECONDS}s'")
        connection.commit()
        return connection

    return create_engine("postgresql+psycopg://", creator=connect, pool_pre_ping=True, hide_parameters=True)


class DatabaseClock:
    """A clock that follows PostgreSQL's, so that replicas agree.

    Between two readings it runs on by itself, a little behind the database.
    """

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._last_tried = time.monotonic()
        with engine.connect() as connection:
            self.synchronize(connection)

    def __call__(self) -> datetime:
        if time.monotonic() - self._last_tried > _SYNCHRONIZE_EVERY_SECONDS:
            self._last_tried = time.monotonic()
            with suppress(SQLAlchemyError), self._engine.connect() as connection:
                self.synchronize(connection)
        database_time, monotonic_time = self._reading
        return database_time + timedelta(seconds=time.monotonic() - monotonic_time)

    def synchronize(self, connection: Connection) -> None:
        database_time: datetime = connection.execute(select(func.clock_timestamp())).scalar_one()
        # One tuple, so that no other thread sees half of a new reading.
        self._reading = (database_time.astimezone(UTC), time.monotonic())
        self._last_tried = time.monotonic()
