"""What the classes that hold the ledger's queries share."""

from collections.abc import Sequence
from functools import cache
from importlib import import_module
from typing import Any, Literal

from sqlalchemy import Connection, Insert, Table, Update

from cronium_lint.base.instants import EPOCH
from cronium_lint.server.ledger.tables import MICROSECOND, Instant

Change = Insert | Update
OnConflict = Literal["keep", "replace", "add"]


class Rows:
    """The queries on one table or a few, within a connection's transaction."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def _upsert(
        self, table: Table, rows: Sequence[dict[str, Any]], on_conflict: OnConflict = "replace"
    ) -> None:
        self._execute_for_each(_upsert(self._connection.dialect.name, table, on_conflict), rows)

    def _execute_for_each(self, statement: Change, rows: Sequence[dict[str, Any]]) -> None:
        """Hands the rows straight to the driver. SQLAlchemy's work on each was a third of a burst's cost."""
        if not rows:
            return
        sql, constants, instants = _compiled(self._connection.dialect.name, statement, tuple(rows[0]))
        for row in rows:
            row.update(constants)
            for name in instants:
                row[name] = row[name] and (row[name] - EPOCH) // MICROSECOND
        self._connection.exec_driver_sql(sql, rows)


@cache
def _compiled(
    dialect: str, statement: Change, keys: tuple[str, ...]
) -> tuple[str, dict[str, Any], list[str]]:
    """Its SQL, the values that it holds itself, and the keys that take an instant."""
    style = "named" if dialect == "sqlite" else "pyformat"
    speaker = import_module(f"sqlalchemy.dialects.{dialect}").dialect(paramstyle=style)
    compiled: Any = statement.compile(dialect=speaker, column_keys=keys, for_executemany=True)
    constants = {name: value for name, value in compiled.params.items() if name not in keys}
    return str(compiled), constants, [key for key in keys if isinstance(compiled.binds[key].type, Instant)]


@cache  # building one takes longer than running it
def _upsert(dialect: str, table: Table, on_conflict: OnConflict) -> Insert:
    insert = import_module(f"sqlalchemy.dialects.{dialect}").insert(table)
    given = {column.name: insert.excluded[column.name] for column in table.c if not column.primary_key}
    if on_conflict == "add":
        given = {name: table.c[name] + value for name, value in given.items()}
    statement: Insert = (
        insert.on_conflict_do_nothing()
        if on_conflict == "keep"
        else insert.on_conflict_do_update(index_elements=table.primary_key, set_=given)
    )
    return statement
