"""The ledger's tables.

The names in quotes are the ledger's format, and some differ from what the code calls them. A change to any of
them needs a step in migrations.py.
"""

from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ColumnElement,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    literal_column,
    text,
    true,
)

from cronium_lint.base.instants import EPOCH
from cronium_lint.server.model.job import JobKey

MICROSECOND = timedelta(microseconds=1)


def to_microseconds(instant: datetime) -> int:
    return (instant - EPOCH) // MICROSECOND


class Instant(TypeDecorator[datetime]):
    """A column of instants, as microseconds since 1970: exact, and the same whatever the database's zone."""

    impl = BigInteger
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Any) -> int | None:
        if value is None:
            return None
        return to_microseconds(value)

    def process_result_value(self, value: int | None, dialect: Any) -> datetime | None:
        if value is None:
            return None
        return EPOCH + value * MICROSECOND


def job_columns(job: JobKey) -> dict[str, Any]:
    """Return the two values with which a row refers to a job."""
    return {"repository": job.repository, "workflow": job.workflow}


def is_of_job(table: Table, job: JobKey) -> ColumnElement[bool]:
    return (table.c.repository == job.repository) & (table.c.workflow == job.workflow)


_SERIAL = BigInteger().with_variant(Integer, "sqlite")  # SQLite numbers only an INTEGER key by itself

metadata = MetaData()

version = Table("cronium_version", metadata, Column("number", Integer, nullable=False))

repositories = Table(
    "cronium_repositories",
    metadata,
    Column("key", Integer, primary_key=True, autoincrement=False),
    Column("name", Text, nullable=False),
    Column("github_id", BigInteger),
    Column("default_branch", Text),
    Column("registered_at", Instant, nullable=False),
    Column("listings", Text, nullable=False),  # Repository.records
    Column("added_at", Text, nullable=False),
    Column("errors", Text, nullable=False, server_default="{}"),
)

slots = Table(
    "cronium_slots",
    metadata,
    Column("id", _SERIAL, primary_key=True),
    Column("repository", Integer),
    Column("workflow", Text),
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
    Column("series", Text, nullable=False, server_default=""),
    Column("obstacle", Text),
    Column("blocked_since", Instant),
    Column("is_unverified", Boolean, nullable=False, server_default=text("FALSE")),
    Column("run_attempt", Integer, nullable=False, server_default=text("1")),
    Column("unless_run", Boolean, nullable=False, server_default=text("FALSE")),
    Column("cause", Text),
    Column("asked_by", Text),
    Column("asked_because", Text),
    Column("head_sha", Text),  # Slot.commit
    # This is what keeps an instant from being recorded, and so sent, twice.
    Index("cronium_slots_once", "repository", "workflow", "due", "kind", "variant", "request", unique=True),
    Index("cronium_slots_changed", "changed_at"),
    Index("cronium_slots_changed_in_job", "repository", "workflow", "changed_at"),
)

# SQLite uses a partial index only for a query that spells its condition the same way.
IS_OPEN = slots.c.is_open == true()
IS_FOLLOWED = slots.c.is_followed == true()
IS_UNVERIFIED = slots.c.is_unverified == true()
IS_REFUSED = slots.c.state == literal_column("'refused'")
Index("cronium_slots_open", slots.c.repository, sqlite_where=IS_OPEN, postgresql_where=IS_OPEN)
Index("cronium_slots_followed", slots.c.repository, sqlite_where=IS_FOLLOWED, postgresql_where=IS_FOLLOWED)
Index("cronium_slots_refused", slots.c.repository, sqlite_where=IS_REFUSED, postgresql_where=IS_REFUSED)
Index(
    "cronium_slots_unverified",
    slots.c.repository,
    slots.c.workflow,
    slots.c.send_at,
    sqlite_where=IS_UNVERIFIED,
    postgresql_where=IS_UNVERIFIED,
)

pauses = Table(
    "cronium_pauses",
    metadata,
    Column("id", _SERIAL, primary_key=True),
    Column("pattern", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("who", Text, nullable=False),
    Column("starts_at", Instant, nullable=False),
    Column("ends_at", Instant, nullable=False),
    Column("pinned", Text, nullable=False),
    Column("resumed", Text, nullable=False),
    Column("ended_by", Text),
    Column("ended_because", Text),
    Column("is_planned", Boolean, nullable=False, server_default=text("FALSE")),
)

policy = Table("cronium_policy", metadata, Column("rules", Text, nullable=False))  # one row, or none

job_states = Table(
    "cronium_watches",
    metadata,
    Column("repository", Integer, primary_key=True),
    Column("workflow", Text, primary_key=True),
    Column("is_settled", Boolean, nullable=False),
    Column("state", Text, nullable=False),  # the JobState, as JSON
)

departures = Table(
    "cronium_departures",
    metadata,
    Column("repository", Integer, primary_key=True),
    Column("workflow", Text, primary_key=True),
    Column("left_at", Instant, nullable=False),
    Column("registered_as", Text, nullable=False),
    Column("channels", Text, nullable=False),
    Column("cause", Text),
)

outbox = Table(
    "cronium_outbox",
    metadata,
    Column("id", _SERIAL, primary_key=True),
    Column("channel", Text),  # null for a job's issue
    Column("repository", Integer),
    Column("workflow", Text),
    Column("alert", Text, nullable=False),
    Column("created_at", Instant, nullable=False),
    Column("retry_at", Instant, nullable=False),
    Column("tries", Integer, nullable=False),
    Column("failure", Text),
)

commit_statuses = Table(
    "cronium_statuses",
    metadata,
    Column("repository", Integer, primary_key=True, autoincrement=False),
    Column("digest", Text, nullable=False),
    Column("sha", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("description", Text, nullable=False),
    Column("workflow", Text),
    Column("queued_at", Instant),  # null once it has been posted
    Column("tried_at", Instant),
    Column("refusal", Text),
)

issues = Table(
    "cronium_issues",
    metadata,
    Column("repository", Integer, primary_key=True),
    Column("workflow", Text, primary_key=True),
    Column("number", BigInteger, nullable=False),
    Column("created_at", Instant, nullable=False),
    Column("updated_at", Instant),
)

troubles = Table(
    "cronium_troubles",
    metadata,
    Column("key", Text, primary_key=True),
    Column("title", Text, nullable=False),
    Column("detail", Text, nullable=False),
    Column("since", Instant, nullable=False),
    Column("alerted", Boolean, nullable=False),
)

timestamps = Table(
    "cronium_marks",
    metadata,
    Column("key", Text, primary_key=True),
    Column("at", Instant, nullable=False),
)

counters = Table(
    "cronium_tallies",
    metadata,
    Column("key", Text, primary_key=True),
    Column("value", BigInteger, nullable=False),
)

recent_sends = Table(
    "cronium_sends",
    metadata,
    Column("scope", Text, nullable=False),
    Column("at", Instant, nullable=False),
)

lease = Table(
    "cronium_duty",
    metadata,
    Column("holder", Text, primary_key=True),
    Column("expires_at", Instant, nullable=False),
)
