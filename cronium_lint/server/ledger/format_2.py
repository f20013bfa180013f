"""The step from ledger format 1 to 2. It has its own SQL, so that later formats leave it alone."""

import json
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, text

from cronium_lint.model.entry import Entry, entry_from_text
from cronium_lint.server.ledger.tables import to_microseconds
from cronium_lint.server.model.job import record_from_json
from cronium_lint.server.model.series import label_of

_STATEMENTS = (
    "ALTER TABLE cronium_slots ADD COLUMN series TEXT DEFAULT '' NOT NULL",
    "ALTER TABLE cronium_slots ADD COLUMN obstacle TEXT",
    "ALTER TABLE cronium_slots ADD COLUMN blocked_since BIGINT",
    "ALTER TABLE cronium_slots ADD COLUMN is_unverified BOOLEAN DEFAULT FALSE NOT NULL",
    "ALTER TABLE cronium_slots ADD COLUMN run_attempt INTEGER DEFAULT 1 NOT NULL",
    "ALTER TABLE cronium_slots ADD COLUMN unless_run BOOLEAN DEFAULT FALSE NOT NULL",
    "ALTER TABLE cronium_slots ADD COLUMN cause TEXT",
    "ALTER TABLE cronium_slots ADD COLUMN asked_by TEXT",
    "ALTER TABLE cronium_slots ADD COLUMN asked_because TEXT",
    "ALTER TABLE cronium_slots ADD COLUMN head_sha TEXT",
    "ALTER TABLE cronium_repositories ADD COLUMN errors TEXT DEFAULT '{}' NOT NULL",
    "ALTER TABLE cronium_pauses ADD COLUMN ended_by TEXT",
    "ALTER TABLE cronium_pauses ADD COLUMN ended_because TEXT",
    "ALTER TABLE cronium_pauses ADD COLUMN is_planned BOOLEAN DEFAULT FALSE NOT NULL",
    "CREATE TABLE cronium_policy (rules TEXT NOT NULL)",
    "ALTER TABLE cronium_outbox ADD COLUMN failure TEXT",
    "ALTER TABLE cronium_issues ADD COLUMN updated_at BIGINT",
    "CREATE INDEX cronium_slots_changed_in_job ON cronium_slots (repository, workflow, changed_at)",
    # The new name makes an older watchdog that is still running fail, instead of writing the old JSON.
    "ALTER TABLE cronium_watches RENAME COLUMN memory TO state",
    """
    CREATE TABLE cronium_departures (
        repository INTEGER NOT NULL,
        workflow TEXT NOT NULL,
        left_at BIGINT NOT NULL,
        registered_as TEXT NOT NULL,
        channels TEXT NOT NULL,
        cause TEXT,
        PRIMARY KEY (repository, workflow)
    )
    """,
    """
    CREATE TABLE cronium_statuses (
        repository INTEGER NOT NULL,
        digest TEXT NOT NULL,
        sha TEXT NOT NULL,
        state TEXT NOT NULL,
        description TEXT NOT NULL,
        workflow TEXT,
        queued_at BIGINT,
        tried_at BIGINT,
        refusal TEXT,
        PRIMARY KEY (repository)
    )
    """,
    # A broken workflow is no longer a trouble. The first scan tells its owners instead.
    "DELETE FROM cronium_troubles WHERE key LIKE 'scan/workflow/%'",
    # Format 1 kept the next two facts only in a slot's detail.
    """
    UPDATE cronium_slots SET obstacle = 'unauthorized'
    WHERE state = 'refused' AND detail LIKE 'GitHub answered 401%'
    """,
    """
    INSERT INTO cronium_marks (key, at)
    SELECT 'actions-disabled/' || repository || '/' || workflow, max(send_at) FROM cronium_slots
    WHERE state = 'refused' AND detail LIKE '%Actions has been%'
    GROUP BY repository, workflow
    ON CONFLICT DO NOTHING
    """,
)
_OF_JOB = "repository = :repository AND workflow = :workflow"


def migrate(connection: Connection) -> None:
    for statement in _STATEMENTS:
        connection.execute(text(statement))
    _index_unverified(connection)
    _fill_in_series(connection)
    _file_states_under_series(connection)


def _index_unverified(connection: Connection) -> None:
    true = "true"
    if connection.dialect.name == "sqlite":
        true = "1"  # as queries will spell it
    index = "cronium_slots_unverified ON cronium_slots (repository, workflow, send_at)"
    connection.execute(text(f"CREATE INDEX {index} WHERE is_unverified = {true}"))


def _fill_in_series(connection: Connection) -> None:
    updates = []
    for row in connection.execute(text("SELECT DISTINCT repository, workflow, entry FROM cronium_slots")):
        series = entry_from_text(row.entry).series
        if series:
            updates.append({**row._mapping, "series": series})
    if updates:
        update = f"UPDATE cronium_slots SET series = :series WHERE {_OF_JOB} AND entry = :entry"
        connection.execute(text(update), updates)


def _file_states_under_series(connection: Connection) -> None:
    """Give each job's state, with any open incident, to the series that it was about."""
    for row in connection.execute(text("SELECT repository, workflow, state FROM cronium_watches")).all():
        job = {"repository": row.repository, "workflow": row.workflow}
        old_state = json.loads(row.state)
        state = {"series": {}, "disabled": old_state.pop("disabled"), "has_issue": old_state.pop("has_issue")}
        entry = _entry_of_slots(connection, job, old_state) or _current_entry(connection, job, old_state)
        cause = {"cause": old_state.pop("cause"), "id": old_state["slot_id"]}
        connection.execute(text("UPDATE cronium_slots SET cause = :cause WHERE id = :id"), cause)
        if entry:
            added: dict[str, Any] = {"label": label_of(entry), "action": "", "bad_runs": [], "left_at": None}
            state["series"][entry.series] = {**added, **old_state}
        update = f"UPDATE cronium_watches SET state = :state WHERE {_OF_JOB}"
        connection.execute(text(update), {**job, "state": json.dumps(state)})


def _entry_of_slots(connection: Connection, job: dict[str, Any], old_state: dict[str, Any]) -> Entry | None:
    """Return the entry of the slot that went wrong, or without one, of the slot that was judged last."""
    if old_state["problem_due"]:
        due = to_microseconds(datetime.fromisoformat(old_state["problem_due"]))
        query = (
            f"SELECT entry FROM cronium_slots WHERE {_OF_JOB} AND due = :due "
            "ORDER BY coalesce(verdict, '') = 'ok', id DESC"
        )
        written = connection.scalar(text(query), {**job, "due": due})
    else:
        query = "SELECT entry FROM cronium_slots WHERE id = :id"
        written = connection.scalar(text(query), {"id": old_state["slot_id"]})
    if written is None:
        return None
    return entry_from_text(written)


def _current_entry(connection: Connection, job: dict[str, Any], old_state: dict[str, Any]) -> Entry | None:
    """Return the job's entry that was due when it went wrong, or else its first. It may have left."""
    records = connection.scalar(
        text("SELECT listings FROM cronium_repositories WHERE key = :repository"), job
    )
    entries: list[Entry] = []
    for record in json.loads(records or "{}").values():
        entries += record_from_json(record).workflows.get(job["workflow"], ())
    if old_state["problem_due"]:
        due = datetime.fromisoformat(old_state["problem_due"])
        entries.sort(key=lambda entry: not entry.schedule.holds(due))
    return next(iter(entries), None)
