"""The ledger's tables. A change here needs a step in migrations.py."""

from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    literal_column,
    true,
)

from cronium_lint.base.instants import EPOCH

MICROSECOND = timedelta(microseconds=1)


class Instant(TypeDecorator[datetime]):
    """Microseconds since 1970: exact, and the same on every database whatever its zone."""

    impl = BigInteger
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Any) -> int | None:
        return None if value is None else (value - EPOCH) // MICROSECOND

    def process_result_value(self, value: int | None, dialect: Any) -> datetime | None:
        return None if value is None else EPOCH + value * MICROSECOND


metadata = MetaData()


def _table(name: str, *columns: Column[Any]) -> Table:
    return Table(f"cronium_{name}", metadata, *columns)


def _serial() -> Column[int]:
    return Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True)


def _job(*, primary_key: bool = False) -> tuple[Column[Any], ...]:
    return Column("repository", Integer, primary_key=primary_key), Column(
        "workflow", Text, primary_key=primary_key
    )


version = _table("version", Column("number", Integer, nullable=False))

repositories = _table(
    "repositories",
    Column("key", Integer, primary_key=True, autoincrement=False),
    Column("name", Text, nullable=False),
    Column("github_id", BigInteger),
    Column("default_branch", Text),
    Column("registered_at", Instant, nullable=False),
    Column("listings", Text, nullable=False),
    Column("added_at", Text, nullable=False),
)

slots = _table(
    "slots",
    _serial(),
    *_job(),
    Column("due", Instant, nullable=False),
    Column("kind", Text, nullable=False),
    Column("variant", Integer, nullable=False),
    Column("request", Instant, nullable=False),  # tells triggers apart; the same for all other slots
    Column("entry", Text, nullable=False),
    Column("send_at", Instant, nullable=False),
    Column("changed_at", Instant, nullable=False),
    Column("state", Text, nullable=False),
    Column("reason", Text),
    Column("detail", Text, nullable=False),
    Column("is_open", Boolean, nullable=False),
    Column("expires_at", Instant, nullable=False),
    Column("superseded_at", Instant, nullable=False),
    Column("retry_at", Instant),
    Column("attempts", Integer, nullable=False),
    Column("unanswered", Integer, nullable=False),
    Column("attempted_at", Instant),
    Column("ref", Text),
    Column("dispatch_id", Text),
    Column("last_executed", Text),
    Column("run_id", BigInteger),
    Column("run_url", Text),
    Column("is_followed", Boolean, nullable=False),  # the watchdog has more to do for it
    Column("run_status", Text),
    Column("conclusion", Text),
    Column("started_at", Instant),
    Column("verdict", Text),
)
_SLOT_KEY = ("repository", "workflow", "due", "kind", "variant", "request")
# SQLite uses a partial index only for a query that spells its condition the same way.
IS_OPEN = slots.c.is_open == true()
IS_FOLLOWED = slots.c.is_followed == true()
IS_REFUSED = slots.c.state == literal_column("'refused'")
Index("cronium_slots_once", *(slots.c[name] for name in _SLOT_KEY), unique=True)
Index("cronium_slots_changed", slots.c.changed_at)
for _name, _condition in (("open", IS_OPEN), ("followed", IS_FOLLOWED), ("refused", IS_REFUSED)):
    Index(f"cronium_slots_{_name}", slots.c.repository, sqlite_where=_condition, postgresql_where=_condition)

pauses = _table(
    "pauses",
    _serial(),
    Column("pattern", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("who", Text, nullable=False),
    Column("starts_at", Instant, nullable=False),
    Column("ends_at", Instant, nullable=False),
    Column("pinned", Text, nullable=False),
    Column("resumed", Text, nullable=False),
)

watches = _table(
    "watches",
    *_job(primary_key=True),
    Column("is_settled", Boolean, nullable=False),  # nothing is wrong, and nothing is left to say
    Column("memory", Text, nullable=False),
)

outbox = _table(
    "outbox",
    _serial(),
    Column("channel", Text),  # null for a job's issue
    *_job(),
    Column("alert", Text, nullable=False),
    Column("created_at", Instant, nullable=False),
    Column("retry_at", Instant, nullable=False),
    Column("tries", Integer, nullable=False),
)

issues = _table(
    "issues",
    *_job(primary_key=True),
    Column("number", BigInteger, nullable=False),
    Column("created_at", Instant, nullable=False),
)

troubles = _table(
    "troubles",
    Column("key", Text, primary_key=True),
    Column("title", Text, nullable=False),
    Column("detail", Text, nullable=False),
    Column("since", Instant, nullable=False),
    Column("alerted", Boolean, nullable=False),
)

marks = _table("marks", Column("key", Text, primary_key=True), Column("at", Instant, nullable=False))
tallies = _table(
    "tallies", Column("key", Text, primary_key=True), Column("value", BigInteger, nullable=False)
)
sends = _table("sends", Column("scope", Text, nullable=False), Column("at", Instant, nullable=False))
duty = _table("duty", Column("holder", Text, primary_key=True), Column("expires_at", Instant, nullable=False))
