"""Recording slots and finding them."""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import groupby
from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    ColumnElement,
    Select,
    bindparam,
    column,
    exists,
    func,
    select,
    text,
    type_coerce,
)

from cronium_lint.base.instants import EPOCH, NEVER
from cronium_lint.model.entry import entry_from_text
from cronium_lint.server.ledger.rows import Rows
from cronium_lint.server.ledger.tables import IS_FOLLOWED, IS_OPEN, IS_REFUSED, MICROSECOND, slots
from cronium_lint.server.model.job import JobKey
from cronium_lint.server.model.slot import Kind, Slot, State

_NAMES = Slot._fields
_DISPATCHERS = _NAMES[_NAMES.index("state") : _NAMES.index("run_status")]
_WATCHDOGS = _NAMES[_NAMES.index("run_id") :]
_IDS_AT_ONCE = 900  # a statement takes only so many values

_c = slots.c
_ALL = select(_c.repository, _c.workflow, *(_c[name] for name in _NAMES[1:]))
_OF_JOB = (_c.repository == bindparam("of_repository")) & (_c.workflow == bindparam("of_workflow"))
_SCHEDULED = _c.kind == Kind.SCHEDULED
# Built once: these run at every due instant, or once for each job.
_OPEN = _ALL.where(IS_OPEN)
_BY_ID = slots.update().where(_c.id == bindparam("of_id"))
_FINDINGS = _BY_ID.where(~_c.is_open)
# A dispatcher that wakes up after a takeover may still report its own attempt, but reopens nothing.
_PROGRESS = _BY_ID.where(
    _c.state != State.SENT,
    _c.attempts <= bindparam("of_attempts"),
    _c.is_open | bindparam("has_run", type_=Boolean),
)
# The "+ 0" keeps the database from reading the job's whole history through the index on the job.
_AMONG_FEW = (_c.repository + 0 == bindparam("of_repository")) & (_c.workflow == bindparam("of_workflow"))
_TOUCHED = _ALL.where(_AMONG_FEW, _c.changed_at >= bindparam("since"), ~_c.is_open)
_OPEN_OF_JOB = _OPEN.where(_AMONG_FEW)
_NEWEST_FIRST = _ALL.where(_OF_JOB, _c.due >= bindparam("first"), _c.due <= bindparam("last")).order_by(
    _c.due.desc(), _c.id.desc()
)


class Slots(Rows):
    def record(self, new: Sequence[Slot], now: datetime) -> None:
        """Leaves out a scheduled instant that is already recorded, and a second repair of one slot."""
        rows: list[dict[str, Any]] = []
        for (job, due, kind), group in groupby(new, key=lambda slot: (slot.job, slot.due, slot.kind)):
            siblings = list(group)
            # For a lone slot the unique index does this.
            if (
                kind is Kind.SCHEDULED
                and len(siblings) > 1
                and self._read(_NEWEST_FIRST.where(_SCHEDULED), job, first=due, last=due)
            ):
                continue
            rows += (_row(slot, now) for slot in siblings)
        self._upsert(slots, rows, "keep")

    def save_progress(self, changed: Iterable[Slot], now: datetime) -> None:
        rows = [
            {name: getattr(slot, name) for name in _DISPATCHERS}
            | {
                "of_id": slot.id,
                "of_attempts": slot.attempts,
                "has_run": slot.state is State.SENT,
                "changed_at": now,
                "is_followed": _followed(slot),
            }
            for slot in changed
        ]
        self._execute_for_each(_PROGRESS, rows)

    def save_verdicts(self, changed: Iterable[Slot]) -> None:
        rows = [
            {name: getattr(slot, name) for name in _WATCHDOGS}
            | {"of_id": slot.id, "is_followed": _followed(slot)}
            for slot in changed
        ]
        self._execute_for_each(_FINDINGS, rows)

    def extend_deadlines(self, ids: Sequence[int], by: timedelta) -> None:
        later = type_coerce(_c.expires_at, BigInteger) + by // MICROSECOND
        for start in range(0, len(ids), _IDS_AT_ONCE):
            chosen = _c.id.in_(ids[start : start + _IDS_AT_ONCE])
            self._connection.execute(
                slots.update().where(chosen, _c.expires_at < NEVER).values(expires_at=later)
            )

    def forget_the_future(self, now: datetime) -> None:
        """The clock was ahead, so what it wrote off as missed or paused is yet to come."""
        written_off = (_c.state == State.MISSED) | _c.reason.in_(("paused", "removed"))
        twin = slots.alias()
        same = (twin.c[name] == _c[name] for name in ("repository", "workflow", "due"))
        made_up_for = exists().where(twin.c.kind != Kind.SCHEDULED, *same)
        future = (_c.changed_at > now) & (_c.due > now)
        self._connection.execute(slots.delete().where(future, written_off, ~made_up_for))

    def move(self, old_repository: int, new_repository: int) -> None:
        """Two names turned out to be one repository. Where both have a slot, the known one's counts."""
        twin = slots.alias()
        same = (twin.c[name] == _c[name] for name in ("workflow", "due", "kind"))
        doubled = exists().where(twin.c.repository == new_repository, *same)
        self._connection.execute(slots.delete().where(_c.repository == old_repository, doubled))
        self._connection.execute(
            slots.update().where(_c.repository == old_repository).values(repository=new_repository)
        )

    def open(self) -> list[Slot]:
        return self._read(_OPEN)

    def followed(self) -> list[Slot]:
        """Those that the dispatcher is done with, and the watchdog isn't."""
        return self._read(_ALL.where(IS_FOLLOWED, ~_c.is_open))

    def of_job(
        self, job: JobKey, first: datetime = EPOCH, last: datetime = NEVER, limit: int | None = None
    ) -> list[Slot]:
        """Those due from `first` through `last`, newest first."""
        return self._read(_NEWEST_FIRST.limit(limit) if limit else _NEWEST_FIRST, job, first=first, last=last)

    def latest(self, jobs: Sequence[JobKey], now: datetime) -> dict[JobKey, list[Slot]]:
        """Each job's newest instant that wasn't skipped: the last try of each ref and inputs."""
        tries: dict[JobKey, dict[int, Slot]] = {job: {} for job in jobs}
        for start in range(0, len(jobs), _IDS_AT_ONCE // 2):
            part = jobs[start : start + _IDS_AT_ONCE // 2]
            values = {
                f"{name}{index}": value
                for index, job in enumerate(part)
                for name, value in job._asdict().items()
            }
            for slot in sorted(
                self._read(_latest_of(len(part)), None, now=now, **values), key=lambda one: one.id
            ):
                tries[slot.job][slot.variant] = slot
        return {job: list(by_variant.values()) for job, by_variant in tries.items()}

    def touched_since(self, job: JobKey, since: datetime) -> list[Slot]:
        """Those that could own a run created since then."""
        return self._read(_OPEN_OF_JOB, job) + self._read(_TOUCHED, job, since=since)

    def last_sent(self, job: JobKey, before: datetime) -> Slot | None:
        query = _NEWEST_FIRST.where(_SCHEDULED, _c.state == State.SENT).limit(1)
        return next(iter(self._read(query, job, first=EPOCH, last=before - MICROSECOND)), None)

    def changed_between(self, after: datetime, through: datetime, limit: int | None = None) -> list[Slot]:
        """Newest change first."""
        query = _ALL.where(_c.changed_at > after, _c.changed_at <= through).order_by(_c.changed_at.desc())
        return self._read(query.limit(limit))

    def last_refused(self) -> Collection[JobKey]:
        """The jobs that nothing has been sent for since a refusal."""
        later = slots.alias()
        same_job = (later.c.repository == _c.repository) & (later.c.workflow == _c.workflow)
        sent_since = exists().where(same_job, later.c.due > _c.due, later.c.state == State.SENT)
        query = select(_c.repository, _c.workflow).where(IS_REFUSED, ~sent_since)
        return {JobKey(*row) for row in self._connection.execute(query)}

    def spent(self, before: datetime, now: datetime) -> Sequence[int]:
        """Old slots, but for a job's last verdict, and the last send that once-per and a placeholder need."""
        later = slots.alias()

        def followed_by(*conditions: ColumnElement[bool]) -> ColumnElement[bool]:
            same_job = (later.c.repository == _c.repository) & (later.c.workflow == _c.workflow)
            return exists().where(same_job, later.c.due > _c.due, later.c.due <= now, *conditions)

        scheduled = later.c.kind == Kind.SCHEDULED
        counts = _SCHEDULED & _c.state.in_((State.SENT, State.UNKNOWN))
        spent = (
            (_c.state == State.SKIPPED)
            | (~counts & followed_by(later.c.state != State.SKIPPED))
            | followed_by(scheduled, (later.c.state == State.SENT) | (later.c.state == _c.state))
        )
        return self._connection.scalars(select(_c.id).where(_c.changed_at < before, ~_c.is_open, spent)).all()

    def delete(self, ids: Sequence[int]) -> None:
        self._connection.execute(slots.delete().where(_c.id.in_(ids)))

    def _read(
        self, query: Select[*tuple[Any, ...]], job: JobKey | None = None, **values: object
    ) -> list[Slot]:
        if job:
            values |= {"of_repository": job.repository, "of_workflow": job.workflow}
        rows = self._connection.execute(query, values).all()
        return [
            Slot(
                JobKey(key, workflow),
                due,
                entry_from_text(entry),
                at,
                Kind(kind),
                variant,
                number,
                State(state),
                *rest,
            )
            for key, workflow, due, entry, at, kind, variant, number, state, *rest in rows
        ]


@lru_cache(maxsize=8)
def _latest_of(size: int) -> Select[*tuple[Any, ...]]:
    """For many jobs at once: a query for each of 10,000 would take seconds."""
    rows = ", ".join(f"(:repository{index}, :workflow{index})" for index in range(size))
    # Both databases give the columns of VALUES these names.
    wanted = text(f"VALUES {rows}").columns(column("column1"), column("column2")).cte("wanted")
    inner = slots.alias().c
    newest = (
        select(func.max(inner.due))
        .where(inner.repository == wanted.c.column1, inner.workflow == wanted.c.column2)
        .where(inner.state != State.SKIPPED, inner.due <= bindparam("now"))
        .correlate(wanted)
        .scalar_subquery()
    )
    same_job = (_c.repository == wanted.c.column1) & (_c.workflow == wanted.c.column2)
    return _ALL.join_from(wanted, slots, same_job & (_c.due == newest)).where(_c.state != State.SKIPPED)


def _followed(slot: Slot) -> bool:
    return slot.verdict is None and slot.state is not State.SKIPPED


def _row(slot: Slot, now: datetime) -> dict[str, Any]:
    row = slot._asdict()
    del row["id"]
    row["repository"], row["workflow"] = row.pop("job")
    request = slot.send_at if slot.kind in (Kind.MANUAL, Kind.BACKFILL) else EPOCH
    row.update(entry=slot.entry.text, request=request, changed_at=now, is_followed=_followed(slot))
    return row
