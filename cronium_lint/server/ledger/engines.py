"""Connections to SQLite and PostgreSQL, and PostgreSQL's clock."""

import sqlite3
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, func, select
from sqlalchemy.exc import SQLAlchemyError

from cronium_lint.base.errors import missing_extra


def sqlite_engine(path: str) -> Engine:
    # No isolation level: the ledger begins its own transactions, and takes the write lock at once.
    engine = create_engine(
        URL.create("sqlite", database=path), connect_args={"isolation_level": None, "timeout": 30}
    )

    @event.listens_for(engine, "connect")
    def make_durable(connection: sqlite3.Connection, _: Any) -> None:
        connection.execute("PRAGMA synchronous = FULL")

    return engine


def postgresql_engine(url: str) -> Engine:
    try:
        import psycopg
    except ImportError:
        raise missing_extra("a PostgreSQL ledger") from None

    def connect() -> Any:  # libpq reads the URL itself, so that all its forms and options work
        connection = psycopg.connect(url, connect_timeout=5, tcp_user_timeout=10_000)
        # A replica that freezes inside a transaction must not keep its locks.
        connection.execute("SET idle_in_transaction_session_timeout = '3s'")
        connection.commit()
        return connection

    return create_engine("postgresql+psycopg://", creator=connect, pool_pre_ping=True, hide_parameters=True)


class DatabaseClock:
    """PostgreSQL's time, so that replicas agree. Between readings it runs on, a little behind."""

    _TRUSTED_SECONDS = 10

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        with engine.connect() as connection:
            self.read(connection)

    def read(self, connection: Connection) -> None:
        now = connection.execute(select(func.clock_timestamp())).scalar_one().astimezone(UTC)
        self._reading: tuple[datetime, float] = now, time.monotonic()
        self._asked_at = time.monotonic()

    def __call__(self) -> datetime:
        if time.monotonic() - self._asked_at > self._TRUSTED_SECONDS:
            self._asked_at = time.monotonic()
            with suppress(SQLAlchemyError), self._engine.connect() as connection:
                self.read(connection)
        then, ticks = self._reading
        return then + timedelta(seconds=time.monotonic() - ticks)
