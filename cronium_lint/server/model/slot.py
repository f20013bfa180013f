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
from cronium_lint.server.model.job import Job, JobKey

DISPATCH_ID = re.compile(r"cronium-[0-9a-f]{16}")


class State(StrEnum):
    QUEUED = "queued"
    SENDING = "sending"
    SENT = "sent"
    SKIPPED = "skipped"  # paused, overtime, once-per, superseded, removed
    MISSED = "missed"  # deadline
    REFUSED = "refused"  # disabled, not-found, forbidden, bad-request
    UNKNOWN = "unknown"  # no-answer


class Kind(StrEnum):
    SCHEDULED = "scheduled"
    MANUAL = "manual"
    BACKFILL = "backfill"
    REPAIR = "repair"


class Slot(NamedTuple):
    """A tuple, because a burst copies each slot several times, and a frozen dataclass is slow to copy."""

    job: JobKey
    due: datetime
    entry: Entry
    send_at: datetime  # after `spread`; for a slot that isn't scheduled, when it was asked for
    kind: Kind = Kind.SCHEDULED
    variant: int = 0  # tells apart the slots of one instant, which differ in ref or inputs
    id: int = 0

    # The dispatcher's part.
    state: State = State.QUEUED
    reason: str | None = None
    detail: str = ""
    is_open: bool = True  # the dispatcher has more to do for it
    expires_at: datetime = NEVER
    superseded_at: datetime = NEVER
    retry_at: datetime | None = None  # of the next try, or of the next look for its run
    attempts: int = 0
    unanswered: int = 0
    attempted_at: datetime | None = None
    ref: str | None = None
    dispatch_id: str | None = None
    last_executed: str | None = None
    run_id: int | None = None
    run_url: str | None = None

    # The watchdog's part.
    run_status: str | None = None
    conclusion: str | None = None
    started_at: datetime | None = None
    verdict: str | None = None  # a Health, once it is final

    @property
    def ready_at(self) -> datetime:
        return self.retry_at or self.send_at

    def fill(self, template: str) -> str:
        if not has_placeholder(template):
            return template
        own = {"dispatch_id": self.dispatch_id, "last_executed_session_time": self.last_executed}
        known = {name: value for name, value in own.items() if value is not None}
        return fill(template, session_values(self.entry.schedule, self.due) | known)

    @property
    def inputs(self) -> dict[str, str]:
        return {name: self.fill(template) for name, template in self.entry.options.inputs.items()}

    def closed(self, state: State, reason: str | None, detail: str) -> "Slot":
        """Once a send has gone unanswered, nothing but finding a run says that none started."""
        if self.unanswered and state is not State.SENT:
            state, reason = State.UNKNOWN, "no-answer"
        return self._replace(state=state, reason=reason, detail=detail, is_open=False, retry_at=None)


def slots_at(job: Job, due: datetime, entries: Iterable[Entry]) -> list[Slot]:
    """One slot for each distinct ref and inputs among the entries that are due together."""
    by_work: dict[object, Slot] = {}
    for entry in entries:
        delay = job.delay(entry)
        slot = Slot(
            job.key,
            due,
            entry,
            send_at=due + delay,
            variant=len(by_work),
            expires_at=due + delay + entry.options.deadline,
            superseded_at=entry.schedule.next_after(due) + delay,
        )
        work = entry.options.ref or job.repository.default_branch, *sorted(slot.inputs.items())
        by_work[work] = _merged(by_work[work], slot) if work in by_work else slot
    return list(by_work.values())


def _merged(first: Slot, second: Slot) -> Slot:
    """The first line's options hold, unless only the second has to be kept from running twice."""
    careful = first.entry.options.idempotent and not second.entry.options.idempotent
    return (second if careful else first)._replace(
        variant=first.variant,
        expires_at=max(first.expires_at, second.expires_at),
        superseded_at=max(first.superseded_at, second.superseded_at),
    )


def requested(slot: Slot, kind: Kind, now: datetime, detail: str) -> Slot:
    """A fresh run of `slot`'s work, outside the schedule."""
    expires_at = now + slot.entry.options.deadline if kind is Kind.MANUAL else NEVER
    return Slot(
        slot.job,
        slot.due,
        slot.entry,
        send_at=now,
        kind=kind,
        variant=slot.variant,
        detail=detail,
        expires_at=expires_at,
        last_executed=slot.last_executed,
    )


def dispatch_id(job: Job, slot: Slot) -> str:
    """For a scheduled slot it is the same in a restored ledger, which can then recognise the run."""
    asked_at = "" if slot.kind is Kind.SCHEDULED else slot.send_at.isoformat()
    parts = (
        job.repository.identity,
        job.workflow,
        slot.due.isoformat(),
        slot.kind.value,
        slot.variant,
        asked_at,
    )
    return "cronium-" + sha256(repr(parts).encode()).hexdigest()[:16]
