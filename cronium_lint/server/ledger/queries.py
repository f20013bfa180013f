"""The base of the classes that hold each table's queries, with a quick way to write many rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache
from importlib import import_module
from typing import Any, cast

from sqlalchemy import Connection, Insert, Table, Update

from cronium_lint.server.ledger.tables import Instant, to_microseconds

MOST_VALUES = 900  # that one statement may be given; older versions of SQLite stop at 999

_PARAMETER_STYLES = {"sqlite": "named", "postgresql": "pyformat"}


class OnConflict(Enum):
    """What an upsert does where the table already has a row with that key."""

    KEEP = auto()
    REPLACE = auto()
    ADD = auto()  # adds the new row's numbers to the old row's


class Queries:
    """The queries on one table, on one connection."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def _upsert(
        self, table: Table, rows: Sequence[dict[str, Any]], on_conflict: OnConflict = OnConflict.REPLACE
    ) -> None:
        statement = _build_upsert(self._connection.dialect.name, table, on_conflict)
        self._execute_many(statement, rows)

    def _execute_many(self, statement: Insert | Update, rows: Sequence[dict[str, Any]]) -> None:
        """Run the statement for each row. The rows must have the same keys, and are changed in place.

        They go straight to the driver, because SQLAlchemy's work on each would be a third of a burst's cost.
        """
        if not rows:
            return
        compiled = _compile(self._connection.dialect.name, statement, tuple(rows[0]))
        for row in rows:
            row.update(compiled.constants)
            for key in compiled.instant_keys:
                if row[key] is not None:
                    row[key] = to_microseconds(row[key])
        self._connection.exec_driver_sql(compiled.sql, rows)


@dataclass(frozen=True)
class _Compiled:
    """A statement, ready for the driver."""

    sql: str
    constants: dict[str, Any]  # the values that the statement itself holds
    instant_keys: list[str]


@cache
def _compile(dialect_name: str, statement: Insert | Update, keys: tuple[str, ...]) -> _Compiled:
    dialect = _dialect_module(dialect_name).dialect(paramstyle=_PARAMETER_STYLES[dialect_name])
    compiled: Any = statement.compile(dialect=dialect, column_keys=keys, for_executemany=True)
    return _Compiled(
        sql=str(compiled),
        constants={name: value for name, value in compiled.params.items() if name not in keys},
        instant_keys=[key for key in keys if isinstance(compiled.binds[key].type, Instant)],
    )


@cache  # building one takes longer than running it
def _build_upsert(dialect_name: str, table: Table, on_conflict: OnConflict) -> Insert:
    insert = _dialect_module(dialect_name).insert(table)
    if on_conflict is OnConflict.KEEP:
        return cast(Insert, insert.on_conflict_do_nothing())
    new_values = {}
    for column in table.c:
        if column.primary_key:
            continue
        value = insert.excluded[column.name]
        if on_conflict is OnConflict.ADD:
            value = column + value
        new_values[column.name] = value
    return cast(Insert, insert.on_conflict_do_update(index_elements=table.primary_key, set_=new_values))


def _dialect_module(name: str) -> Any:
    """Import only the dialect that is in use, since PostgreSQL's is slow to load."""
    return import_module(f"sqlalchemy.dialects.{name}")
