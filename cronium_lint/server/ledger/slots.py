"""The slots: recording them, finding them, and how a Slot maps to its row."""

from collections import namedtuple
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import groupby
from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    ColumnElement,
    Select,
    and_,
    bindparam,
    column,
    exists,
    func,
    or_,
    select,
    text,
    type_coerce,
)

from cronium_lint.base.durations import DAY
from cronium_lint.base.instants import EPOCH, NEVER
from cronium_lint.base.text import printable
from cronium_lint.model.entry import entry_from_text
from cronium_lint.server.ledger.queries import MOST_VALUES, OnConflict, Queries
from cronium_lint.server.ledger.tables import (
    IS_FOLLOWED,
    IS_OPEN,
    IS_REFUSED,
    IS_UNVERIFIED,
    MICROSECOND,
    job_columns,
    slots,
)
from cronium_lint.server.model.health import Health
from cronium_lint.server.model.job import Job, JobKey
from cronium_lint.server.model.outcome import Obstacle, Reason, State, parse_reason
from cronium_lint.server.model.slot import Kind, Slot

_Query = Select[*tuple[Any, ...]]

_c = slots.c
_other = slots.alias().c  # another slot, in a subquery
_SAME_JOB = (_other.repository == _c.repository) & (_other.workflow == _c.workflow)
_SAME_SERIES = _other.series == _c.series
_IS_SCHEDULED = _c.kind == Kind.SCHEDULED

_ONLY_FOR_QUERIES = ("request", "changed_at", "is_followed", "series")
_READ_COLUMNS = [each for each in _c if each.name not in _ONLY_FOR_QUERIES]
# Reading a field of this by name is several times quicker than reading one of SQLAlchemy's rows.
_Row = namedtuple("_Row", [each.name for each in _READ_COLUMNS])  # type: ignore[misc]

# The statements below are built once, because they run at every due instant or once for each job.
_ALL = select(*_READ_COLUMNS)
_OPEN = _ALL.where(IS_OPEN)

_OF_JOB = (_c.repository == bindparam("of_repository")) & (_c.workflow == bindparam("of_workflow"))
_DUE_BETWEEN = (_c.due >= bindparam("first")) & (_c.due <= bindparam("last"))
_HISTORY = _ALL.where(_OF_JOB, _DUE_BETWEEN).order_by(_c.due.desc(), _c.id.desc())
_COUNT_UNSKIPPED = select(func.count()).where(_OF_JOB, _DUE_BETWEEN, _IS_SCHEDULED, _c.state != State.SKIPPED)

# Given the workflow too, the database would take an index on the job, and read its whole history.
_OPEN_IN_REPOSITORY = _OPEN.where(_c.repository == bindparam("of_repository"))
_COULD_OWN_RUN = _c.state.in_((State.SENT, State.UNKNOWN)) | (_c.send_at >= bindparam("since"))
_CLOSED_SINCE = _ALL.where(_OF_JOB, _c.changed_at >= bindparam("since"), ~_c.is_open, _COULD_OWN_RUN)

_OLDEST_UNVERIFIED = _ALL.where(IS_UNVERIFIED, _OF_JOB).order_by(_c.send_at).limit(1)

_UPDATE = slots.update().where(_c.id == bindparam("of_id"))
_SAVE_VERDICT = _UPDATE.where(~_c.is_open)
_SAVE_VERIFIED = _UPDATE.where(_c.is_unverified)
# A dispatcher that wakes up after a takeover may still report its own attempt. That can show that a run was
# started, but must not undo a later attempt or reopen a slot, which would then be sent again.
_SAVE_PROGRESS = _UPDATE.where(
    _c.state != State.SENT,
    _c.attempts <= bindparam("of_attempts"),
    _c.is_open | bindparam("has_run", type_=Boolean),
)


class Slots(Queries):
    """Every slot that was due or asked for, back to the retention."""

    def add(self, new: Sequence[Slot], now: datetime) -> None:
        """Record new slots, but no scheduled instant that is already recorded, and no second repair."""
        rows = []
        for (job, due, kind), group in groupby(new, key=lambda slot: (slot.job, slot.due, slot.kind)):
            siblings = list(group)
            # The unique index leaves out a lone slot, but not a variant that an edit has added since.
            if kind is Kind.SCHEDULED and len(siblings) > 1 and self._is_recorded(job, due):
                continue
            for slot in siblings:
                rows.append(_new_row(slot, now))
        self._upsert(slots, rows, OnConflict.KEEP)

    def save_progress(self, changed: Iterable[Slot], now: datetime) -> None:
        """Store the dispatcher's part of each slot, unless the ledger is already further along."""
        rows = []
        for slot in changed:
            row = _dispatcher_columns(slot, now)
            row["of_id"] = slot.id
            row["of_attempts"] = slot.attempts
            row["has_run"] = slot.state is State.SENT
            rows.append(row)
        self._execute_many(_SAVE_PROGRESS, rows)

    def save_verified(self, changed: Iterable[Slot], now: datetime) -> None:
        """Store what a look at GitHub has shown about unverified slots, unless another look came first."""
        rows = []
        for slot in changed:
            row = _dispatcher_columns(slot, now)
            row["verdict"] = slot.verdict
            row["of_id"] = slot.id
            rows.append(row)
        self._execute_many(_SAVE_VERIFIED, rows)

    def save_verdicts(self, changed: Iterable[Slot]) -> None:
        """Store the watchdog's part of each slot that the dispatcher is done with."""
        rows = []
        for slot in changed:
            row = _watchdog_columns(slot)
            row["of_id"] = slot.id
            rows.append(row)
        self._execute_many(_SAVE_VERDICT, rows)

    def extend_deadlines(self, ids: Sequence[int], by: timedelta) -> None:
        later = type_coerce(_c.expires_at, BigInteger) + by // MICROSECOND
        for start in range(0, len(ids), MOST_VALUES):
            batch = ids[start : start + MOST_VALUES]
            update = slots.update().where(_c.id.in_(batch), _c.expires_at < NEVER)
            self._connection.execute(update.values(expires_at=later))

    def delete_unsent_future(self, now: datetime) -> None:
        """Delete the future slots that a clock which was ahead gave up on, so that they run after all.

        One that was backfilled or repaired meanwhile is kept, since its work is done.
        """
        is_future = (_c.changed_at > now) & (_c.due > now)
        was_given_up = (_c.state == State.MISSED) | _c.reason.in_((Reason.PAUSED, Reason.REMOVED))
        was_made_up_for = exists().where(_SAME_JOB, _other.due == _c.due, _other.kind != Kind.SCHEDULED)
        self._connection.execute(slots.delete().where(is_future, was_given_up, ~was_made_up_for))

    def move(self, old_repository: int, new_repository: int) -> None:
        """Give a repository's slots to the one that it turned out to be, unless that one has them too."""
        is_old = _c.repository == old_repository
        has_counterpart = exists().where(
            _other.repository == new_repository,
            _other.workflow == _c.workflow,
            _other.due == _c.due,
            _other.kind == _c.kind,
        )
        self._connection.execute(slots.delete().where(is_old, has_counterpart))
        self._connection.execute(slots.update().where(is_old).values(repository=new_repository))

    def delete(self, ids: Sequence[int]) -> None:
        self._connection.execute(slots.delete().where(_c.id.in_(ids)))

    def open(self) -> list[Slot]:
        """Return those that the dispatcher isn't done with."""
        return self._read(_OPEN)

    def open_of_job(self, job: JobKey) -> list[Slot]:
        in_repository = self._read(_OPEN_IN_REPOSITORY, of_repository=job.repository)
        return [slot for slot in in_repository if slot.job == job]

    def followed(self) -> list[Slot]:
        """Return those that the dispatcher is done with, and the watchdog isn't."""
        return self._read(_ALL.where(IS_FOLLOWED, ~_c.is_open))

    def unverified_since(self) -> dict[JobKey, datetime]:
        """Return when the oldest unverified slot of each job that has one was to be sent."""
        query = select(_c.repository, _c.workflow, func.min(_c.send_at)).where(IS_UNVERIFIED)
        rows = self._connection.execute(query.group_by(_c.repository, _c.workflow))
        return {JobKey(repository, workflow): send_at for repository, workflow, send_at in rows}

    def oldest_unverified(self, job: JobKey) -> Slot | None:
        return self._first_for_job(_OLDEST_UNVERIFIED, job)

    def of_job(
        self, job: JobKey, first: datetime = EPOCH, last: datetime = NEVER, limit: int | None = None
    ) -> list[Slot]:
        """Return the job's slots that were due from `first` through `last`, newest first."""
        query = _HISTORY
        if limit:
            query = query.limit(limit)
        return self._read_for_job(query, job, first=first, last=last)

    def lost_of_job(self, job: JobKey, first: datetime, last: datetime) -> list[Slot]:
        """Like `of_job`, for only the slots that were missed or refused, and not the manual ones."""
        is_lost = _c.state.in_((State.MISSED, State.REFUSED)) & (_c.kind != Kind.MANUAL)
        return self._read_for_job(_HISTORY.where(is_lost), job, first=first, last=last)

    def newest_of_job(self, job: JobKey, last: datetime = NEVER) -> Slot | None:
        """Return the job's newest slot that was due no later than `last`."""
        return self._newest(_HISTORY, job, last)

    def last_sent(self, job: JobKey, before: datetime) -> Slot | None:
        """Return the job's newest scheduled slot that was sent, of those due before `before`."""
        query = _HISTORY.where(_IS_SCHEDULED, _c.state == State.SENT)
        return self._newest(query, job, before - MICROSECOND)

    def previous_in_series(self, slot: Slot) -> Slot | None:
        """Return the scheduled slot of the same series that was due last before this one."""
        query = _HISTORY.where(_IS_SCHEDULED, _c.series == slot.entry.series)
        return self._newest(query, slot.job, slot.due - MICROSECOND)

    def judged_before(self, slot: Slot) -> list[Slot]:
        """Return the earlier slots that its series is judged by, newest first, back to a scheduled one."""
        query = _HISTORY.where(_c.series == slot.entry.series, _is_judged(_c), _c.id != slot.id)
        scheduled = self._newest(query.where(_IS_SCHEDULED), slot.job, slot.due)
        if scheduled is None:
            return []
        asked_for = self._read_for_job(query.where(~_IS_SCHEDULED), slot.job, first=scheduled.due, last=NEVER)
        return [*asked_for, scheduled]

    def count_unskipped(self, job: JobKey, first: datetime, before: datetime) -> int:
        """Return how many of the job's scheduled slots in that stretch were not skipped."""
        values = {
            "of_repository": job.repository,
            "of_workflow": job.workflow,
            "first": first,
            "last": before - MICROSECOND,
        }
        return self._connection.execute(_COUNT_UNSKIPPED, values).scalar_one()

    def touched_since(self, job: JobKey, since: datetime) -> list[Slot]:
        """Return the job's slots that could own a run from then on: open ones, and some that have changed."""
        return self.open_of_job(job) + self._read_for_job(_CLOSED_SINCE, job, since=since)

    def latest(self, jobs: Sequence[Job], now: datetime) -> dict[JobKey, dict[str, Slot]]:
        """Return the slot that each series of each job is judged by, under the series' key.

        That is the last try of its newest instant, leaving out what was skipped on purpose. A job's very
        newest slot is there even if its series has been edited away.
        """
        latest: dict[JobKey, dict[str, Slot]] = {job.key: {} for job in jobs}
        for slot in self._newest_instants(list(latest), now):
            latest[slot.job][slot.entry.series] = slot

        # Few jobs have any other series than those of their newest instant.
        others = set()
        for job in jobs:
            found = latest[job.key]
            for entry in job.entries:
                if found and entry.series not in found:
                    others.add((*job.key, entry.series))
        for slot in self._newest_instants(list(others), now):
            latest[slot.job][slot.entry.series] = slot
        return latest

    def changed_between(self, after: datetime, through: datetime) -> list[Slot]:
        """Return the slots that the dispatcher last changed in that stretch, newest change first."""
        query = _ALL.where(_c.changed_at > after, _c.changed_at <= through)
        return self._read(query.order_by(_c.changed_at.desc()))

    def dealt_with_between(self, after: datetime, through: datetime) -> list[Slot]:
        """Return the slots that were sent or skipped in that stretch, but not the history of a downtime."""
        is_dealt_with = _c.state.in_((State.SENT, State.SKIPPED)) & (_c.send_at > after - DAY)
        return self._read(_ALL.where(_c.changed_at > after, _c.changed_at <= through, is_dealt_with))

    def refused_jobs(self) -> set[JobKey]:
        """Return the jobs for which nothing has been sent since GitHub refused a slot."""
        last_refusals = (
            select(_c.repository, _c.workflow, func.max(_c.due).label("due"))
            .where(IS_REFUSED)
            # "+ 0" keeps SQLite on the index of refusals.
            .group_by(_c.repository + 0, _c.repository, _c.workflow)
            .subquery()
        )
        was_sent_since = exists().where(
            _other.repository == last_refusals.c.repository,
            _other.workflow == last_refusals.c.workflow,
            _other.due > last_refusals.c.due,
            _other.state == State.SENT,
        )
        rows = self._connection.execute(select(last_refusals).where(~was_sent_since))
        return {JobKey(row.repository, row.workflow) for row in rows}

    def prunable(self, before: datetime, now: datetime) -> Sequence[int]:
        """Return the ids of the slots that were closed before `before`, and that nothing needs any more.

        A series' health needs its last slot that it is judged by. once-per and ${last_executed_session_time}
        need its last scheduled slot that was sent, or may have been.
        """
        is_past = _other.due <= now
        may_have_run = _IS_SCHEDULED & _c.state.in_((State.SENT, State.UNKNOWN))
        has_newer_verdict = _has_later_slot(is_past, _SAME_SERIES, _is_judged(_other))
        has_replacement = _has_later_slot(
            is_past,
            _SAME_SERIES,
            _other.kind == Kind.SCHEDULED,
            (_other.state == State.SENT) | (_other.state == _c.state),
        )
        is_unneeded = ~_is_judged(_c) | (~may_have_run & has_newer_verdict) | has_replacement
        query = select(_c.id).where(_c.changed_at < before, ~_c.is_open, is_unneeded)
        return self._connection.scalars(query).all()

    def _newest_instants(self, wanted: Sequence[tuple[object, ...]], now: datetime) -> list[Slot]:
        """Return the slots that `_latest_query` finds for each of `wanted`, in the order of their tries."""
        found = []
        batch_size = MOST_VALUES // 3
        for start in range(0, len(wanted), batch_size):
            batch = wanted[start : start + batch_size]
            values: dict[str, object] = {"now": now}
            for row, key in enumerate(batch):
                for position, value in enumerate(key):
                    values[f"key{row}_{position}"] = value
            found += self._read(_latest_query(len(batch), width=len(batch[0])), **values)
        return sorted(found, key=lambda slot: slot.id)

    def _is_recorded(self, job: JobKey, due: datetime) -> bool:
        return bool(self._read_for_job(_HISTORY.where(_IS_SCHEDULED), job, first=due, last=due))

    def _newest(self, query: _Query, job: JobKey, last: datetime) -> Slot | None:
        return self._first_for_job(query.limit(1), job, first=EPOCH, last=last)

    def _first_for_job(self, query: _Query, job: JobKey, **values: object) -> Slot | None:
        found = self._read_for_job(query, job, **values)
        if not found:
            return None
        return found[0]

    def _read_for_job(self, query: _Query, job: JobKey, **values: object) -> list[Slot]:
        return self._read(query, of_repository=job.repository, of_workflow=job.workflow, **values)

    def _read(self, query: _Query, **values: object) -> list[Slot]:
        rows = self._connection.execute(query, values).all()
        return [_from_row(_Row._make(row)) for row in rows]


def _has_later_slot(*conditions: ColumnElement[bool]) -> ColumnElement[bool]:
    return exists().where(_SAME_JOB, _other.due > _c.due, *conditions)


def _is_judged(columns: Any) -> ColumnElement[bool]:
    """Return the condition that a slot bears on health. A skip does only if a stuck run caused it."""
    return or_(columns.state != State.SKIPPED, columns.obstacle.is_not_distinct_from(Obstacle.STUCK_RUN))


@lru_cache(maxsize=16)
def _latest_query(length: int, width: int) -> _Query:
    """Build the query for the newest judged instant of many jobs. One for each of 10,000 would take seconds.

    It takes `length` keys of `width` values: a repository, a workflow, and perhaps a series.
    """
    rows = []
    for row in range(length):
        parameters = ", ".join(f":key{row}_{position}" for position in range(width))
        rows.append(f"({parameters})")
    # Both databases give the columns of VALUES these names.
    key_columns: list[Any] = [column(f"column{position + 1}") for position in range(width)]
    wanted = text(f"VALUES {', '.join(rows)}").columns(*key_columns).cte("wanted")

    def is_wanted(columns: Any) -> ColumnElement[bool]:
        own_key = (columns.repository, columns.workflow, columns.series)
        return and_(*(own == given for own, given in zip(own_key, wanted.c, strict=False)))

    newest_due = (
        select(func.max(_other.due))
        .where(is_wanted(_other), _is_judged(_other), _other.due <= bindparam("now"))
        .correlate(wanted)
        .scalar_subquery()
    )
    is_newest = is_wanted(_c) & (_c.due == newest_due)
    return _ALL.join_from(wanted, slots, is_newest).where(_is_judged(_c))


def _new_row(slot: Slot, now: datetime) -> dict[str, Any]:
    # The unique index includes `request`. So an instant can be triggered again, but is scheduled and
    # repaired only once.
    request = EPOCH
    if slot.kind in (Kind.MANUAL, Kind.BACKFILL):
        request = slot.send_at
    return {
        **job_columns(slot.job),
        "due": slot.due,
        "kind": slot.kind,
        "variant": slot.variant,
        "request": request,
        "entry": slot.entry.text,
        "series": slot.entry.series,
        "send_at": slot.send_at,
        "unless_run": slot.unless_run,
        "asked_by": slot.asked_by,
        "asked_because": slot.asked_because,
        **_dispatcher_columns(slot, now),
        **_watchdog_columns(slot),
    }


def _dispatcher_columns(slot: Slot, now: datetime) -> dict[str, Any]:
    ref = slot.ref
    if ref and not ref.isascii():
        ref = printable(ref)  # an earlier release may have stored an entry whose ref no database takes
    return {
        "changed_at": now,
        "state": slot.state,
        "reason": slot.reason,
        "detail": slot.detail,
        "is_open": slot.is_open,
        "expires_at": slot.expires_at,
        "superseded_at": slot.superseded_at,
        "retry_at": slot.retry_at,
        "attempts": slot.attempts,
        "unanswered": slot.unanswered,
        "attempted_at": slot.attempted_at,
        "ref": ref,
        "dispatch_id": slot.dispatch_id,
        "last_executed": slot.last_executed,
        "run_id": slot.run_id,
        "run_url": slot.run_url,
        "obstacle": slot.obstacle,
        "blocked_since": slot.blocked_since,
        "is_unverified": slot.is_unverified,
        "is_followed": _needs_watchdog(slot),
    }


def _watchdog_columns(slot: Slot) -> dict[str, Any]:
    return {
        "run_id": slot.run_id,
        "run_url": slot.run_url,
        "is_followed": _needs_watchdog(slot),
        "run_status": slot.run_status,
        "run_attempt": slot.run_attempt,
        "head_sha": slot.commit,
        "conclusion": slot.conclusion,
        "started_at": slot.started_at,
        "verdict": slot.verdict,
        "cause": slot.cause,
    }


def _needs_watchdog(slot: Slot) -> bool:
    if slot.verdict or slot.is_unverified:
        return False
    return slot.state is not State.SKIPPED or slot.obstacle is Obstacle.STUCK_RUN


def _parse_verdict(text: str) -> Health:
    try:
        return Health(text)
    except ValueError:  # a newer release wrote it
        return Health.UNKNOWN


def _from_row(row: Any) -> Slot:
    reason = None
    if row.reason:
        reason = parse_reason(row.reason)
    verdict = None
    if row.verdict:
        verdict = _parse_verdict(row.verdict)
    obstacle = None
    if row.obstacle:
        obstacle = Obstacle(row.obstacle)
    return Slot(
        job=JobKey(row.repository, row.workflow),
        due=row.due,
        entry=entry_from_text(row.entry),
        send_at=row.send_at,
        kind=Kind(row.kind),
        variant=row.variant,
        unless_run=row.unless_run,
        asked_by=row.asked_by,
        asked_because=row.asked_because,
        id=row.id,
        state=State(row.state),
        reason=reason,
        detail=row.detail,
        is_open=row.is_open,
        expires_at=row.expires_at,
        superseded_at=row.superseded_at,
        retry_at=row.retry_at,
        attempts=row.attempts,
        unanswered=row.unanswered,
        attempted_at=row.attempted_at,
        ref=row.ref,
        dispatch_id=row.dispatch_id,
        last_executed=row.last_executed,
        run_id=row.run_id,
        run_url=row.run_url,
        obstacle=obstacle,
        blocked_since=row.blocked_since,
        is_unverified=row.is_unverified,
        run_status=row.run_status,
        run_attempt=row.run_attempt,
        commit=row.head_sha,
        conclusion=row.conclusion,
        started_at=row.started_at,
        verdict=verdict,
        cause=row.cause,
    )
