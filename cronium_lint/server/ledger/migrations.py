"""Creates a ledger, or brings an older one up to date."""

from collections.abc import Callable

from sqlalchemy import Connection, inspect, select

from cronium_lint.base.errors import CroniumError
from cronium_lint.base.instants import EPOCH
from cronium_lint.server.ledger import format_2, tables

# The step at index N takes a ledger from version N + 1 to N + 2. A released step never changes.
STEPS: list[Callable[[Connection], None]] = [format_2.migrate]


def current_version() -> int:
    return len(STEPS) + 1


def version_of(connection: Connection) -> int | None:
    """Return the ledger's format version, or None if the database holds no ledger."""
    if not inspect(connection).has_table(tables.version.name):
        return None
    return int(connection.execute(select(tables.version.c.number)).scalar_one())


def bring_up_to_date(connection: Connection, where: str) -> None:
    """Create or migrate the ledger, in a transaction that the caller has made exclusive."""
    version = version_of(connection)
    if version is None:
        _create(connection, where)
        return
    if version > current_version():
        message = f"the ledger {where} has version {version}, from a newer cronium"
        raise CroniumError(message, "upgrade cronium")
    for step in STEPS[version - 1 :]:
        step(connection)
    connection.execute(tables.version.update().values(number=current_version()))


def _create(connection: Connection, where: str) -> None:
    if connection.dialect.name == "sqlite" and inspect(connection).get_table_names():
        raise CroniumError(f"{where} is another program's database", "give the ledger a file of its own")
    tables.metadata.create_all(connection)
    connection.execute(tables.version.insert().values(number=current_version()))
    connection.execute(tables.lease.insert().values(holder="", expires_at=EPOCH))
