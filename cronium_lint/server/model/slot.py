"""A slot: one due run of a job, and what became of it."""

import re
from collections.abc import Iterable
from datetime import datetime
from enum import StrEnum
from hashlib import sha256
from typing import NamedTuple

from cronium_lint.base.instants import NEVER
from cronium_lint.model.entry import Entry
from cronium_lint.model.placeholders import fill, has_placeholder, session_values
from cronium_lint.model.run import Run
from cronium_lint.server.model.health import Health
from cronium_lint.server.model.job import Job, JobKey
from cronium_lint.server.model.outcome import NewerReason, Obstacle, Reason, State, meaning_of

DISPATCH_ID = re.compile(r"cronium-[0-9a-f]{16}")


class Kind(StrEnum):
    """Who asked for a slot."""

    SCHEDULED = "scheduled"  # the job's schedule
    MANUAL = "manual"  # `trigger`, for a run now
    BACKFILL = "backfill"  # `trigger`, for a past instant
    REPAIR = "repair"  # the watchdog


class Slot(NamedTuple):
    """One due run of a job.

    It is a NamedTuple because a burst copies each slot several times, and a frozen dataclass is slow to copy.
    """

    job: JobKey
    due: datetime
    entry: Entry  # the schedule and options, as they were when the slot was recorded
    send_at: datetime  # `due` plus the job's spread; for a slot that isn't scheduled, when it was asked for
    kind: Kind = Kind.SCHEDULED
    variant: int = 0  # tells apart the slots of one instant, which differ in ref or inputs
    unless_run: bool = False  # for a backfill: it is dropped if the scheduled slot turns out to have run
    asked_by: str | None = None  # who ran `trigger`
    asked_because: str | None = None
    id: int = 0  # 0 until it is in the ledger

    # The dispatcher writes these.
    state: State = State.QUEUED
    reason: Reason | NewerReason | None = None
    detail: str = ""  # for people to read; nothing is decided by it
    is_open: bool = True  # the dispatcher has more to do for it
    expires_at: datetime = NEVER  # its deadline
    superseded_at: datetime = NEVER  # when its schedule's next run is to be sent
    retry_at: datetime | None = None  # of the next try, or of the next search for its run
    attempts: int = 0  # how often it has been marked `sending`
    unanswered: int = 0  # how many of those attempts may have started a run
    attempted_at: datetime | None = None
    ref: str | None = None
    dispatch_id: str | None = None
    last_executed: str | None = None  # the value of ${last_executed_session_time}
    run_id: int | None = None
    run_url: str | None = None
    obstacle: Obstacle | None = None
    blocked_since: datetime | None = None  # for an overtime skip: since when its series has been blocked
    # It was closed unsent, but in a restored backup it may have run all the same. See server/restores.py.
    is_unverified: bool = False

    # The watchdog writes these, and the run's id and URL where GitHub didn't give them at once.
    run_status: str | None = None
    run_attempt: int = 1
    commit: str | None = None  # that its run was started on
    conclusion: str | None = None
    started_at: datetime | None = None
    verdict: Health | None = None  # set once it is final
    cause: str | None = None  # why its run probably failed, as in causes.py

    @property
    def ready_at(self) -> datetime:
        """When the dispatcher should next act on it."""
        return self.retry_at or self.send_at

    @property
    def last_tried_at(self) -> datetime:
        """When its request last left, or else when that was to happen."""
        return self.attempted_at or self.send_at

    @property
    def was_lost_to_outage(self) -> bool:
        return self.state is State.MISSED and (self.obstacle is Obstacle.UNREACHABLE or self.unanswered > 0)

    @property
    def is_pretended(self) -> bool:
        """Whether a dry run has only pretended to send it."""
        return self.obstacle is Obstacle.DRY_RUN

    @property
    def may_have_run(self) -> bool:
        return self.state in (State.SENT, State.UNKNOWN)

    @property
    def inputs(self) -> dict[str, str]:
        """The workflow's inputs, with their placeholders filled."""
        return {name: self.fill(template) for name, template in self.entry.options.inputs.items()}

    def is_too_late(self, now: datetime) -> bool:
        """Return whether its deadline has passed, or its schedule's next slot has taken its place."""
        return now > self.expires_at or now >= self.superseded_at

    def fill(self, template: str) -> str:
        """Fill in the placeholders. Those whose values aren't known yet stay as they are."""
        if not has_placeholder(template):
            return template
        values = session_values(self.entry.schedule, self.due)
        if self.dispatch_id is not None:
            values["dispatch_id"] = self.dispatch_id
        if self.last_executed is not None:
            values["last_executed_session_time"] = self.last_executed
        return fill(template, values)

    def sent(self, run_id: int | None = None, run_url: str | None = None, detail: str = "") -> "Slot":
        """Return the slot, closed because it has started a run."""
        return self._replace(
            state=State.SENT,
            reason=None,
            detail=detail,
            is_open=False,
            retry_at=None,
            run_id=run_id,
            run_url=run_url,
            obstacle=None,
            is_unverified=False,
        )

    def already_run(self, run: Run) -> "Slot":
        """Return the slot, closed because a run that the ledger didn't know of is its own."""
        slot = self.sent(run.id, run.url, "its run was already there")
        return slot._replace(attempted_at=run.created_at)

    def closed(self, reason: Reason, detail: str) -> "Slot":
        """Return the slot, closed without a run that is known to be its own."""
        state = meaning_of(reason).state
        return self._replace(state=state, reason=reason, detail=detail, is_open=False, retry_at=None)


class Work(NamedTuple):
    """What a slot starts. Slots of one instant with equal work would start the same run."""

    ref: str | None
    inputs: frozenset[tuple[str, str]]


def work_of(job: Job, slot: Slot) -> Work:
    """Return a slot's work, without the values that it gets only when it is sent."""
    unsent = slot._replace(dispatch_id=None, last_executed=None)
    return Work(job.ref_of(slot.entry), frozenset(unsent.inputs.items()))


def slots_at(job: Job, due: datetime, entries: Iterable[Entry]) -> list[Slot]:
    """Return one slot for each distinct ref and inputs among entries that are due together."""
    by_work: dict[Work, Slot] = {}
    for entry in entries:
        delay = job.delay(entry)
        slot = Slot(
            job.key,
            due,
            entry,
            send_at=due + delay,
            variant=len(by_work),
            expires_at=due + delay + entry.options.deadline,
            superseded_at=job.run_after(entry, due) + delay,
        )
        work = work_of(job, slot)
        if work in by_work:
            slot = _merge(by_work[work], slot)
        by_work[work] = slot
    return list(by_work.values())


def _merge(first: Slot, second: Slot) -> Slot:
    """Make one slot of two that do the same work.

    The first one's options hold, unless only it is paused or has the day off, or only the second must not
    run twice. It is skipped as unchanged only if both would be.
    """
    if _is_off(second):
        return first
    if _is_off(first):
        return second._replace(variant=first.variant)
    kept = first
    if first.entry.options.idempotent and not second.entry.options.idempotent:
        kept = second
    entry = kept.entry
    both_options = (first.entry.options, second.entry.options)
    skips_least = min(both_options, key=lambda options: options.skip_unchanged_for)
    if skips_least.skip_unchanged_for != entry.options.skip_unchanged_for:
        entry = entry.with_options({"if-changed": skips_least.written.get("if-changed", False)})
    return kept._replace(
        entry=entry,
        variant=first.variant,
        expires_at=max(first.expires_at, second.expires_at),
        superseded_at=max(first.superseded_at, second.superseded_at),
    )


def _is_off(slot: Slot) -> bool:
    return slot.entry.options.paused or slot.entry.why_day_off(slot.due) is not None


def requested(slot: Slot, kind: Kind, now: datetime) -> Slot:
    """Return a new slot that does `slot`'s work outside the schedule. Only a manual run has a deadline."""
    expires_at = NEVER
    if kind is Kind.MANUAL:
        expires_at = now + slot.entry.options.deadline
    return Slot(
        slot.job,
        slot.due,
        slot.entry,
        send_at=now,
        kind=kind,
        variant=slot.variant,
        expires_at=expires_at,
        last_executed=slot.last_executed,
    )


def dispatch_id(job: Job, slot: Slot) -> str:
    """Return the value of ${dispatch_id}.

    A scheduled slot gets the same id in a ledger that was restored from a backup, which can then recognise
    the slot's run. So what is hashed here must never change.
    """
    asked_at = ""
    if slot.kind is not Kind.SCHEDULED:
        asked_at = slot.send_at.isoformat()
    parts = (
        job.repository.identity,
        job.workflow,
        slot.due.isoformat(),
        slot.kind.value,
        slot.variant,
        asked_at,
    )
    digest = sha256(repr(parts).encode()).hexdigest()
    return f"cronium-{digest[:16]}"
