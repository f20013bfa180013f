"""What becomes of a slot, in the order in which a slot meets these decisions.

All are pure functions. Those that take a slot return it as it should be recorded next, and return the very
same object if nothing is to change.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from cronium_lint.base.durations import SECOND, format_duration
from cronium_lint.base.instants import readable
from cronium_lint.github.errors import GitHubError, RateLimited
from cronium_lint.model.entry import Entry
from cronium_lint.model.run import Run
from cronium_lint.schedule.periods import period_of
from cronium_lint.server.model.job import Job
from cronium_lint.server.model.matching import APPEARS_WITHIN, Matches
from cronium_lint.server.model.outcome import Reason, State
from cronium_lint.server.model.pause import Pause, find_pause
from cronium_lint.server.model.slot import Kind, Slot, dispatch_id, slots_at

# An unanswered dispatch's run is searched for at once, and again at these times after its claim.
_SEARCH_AFTER = (2 * SECOND, 5 * SECOND, 10 * SECOND, 20 * SECOND, 40 * SECOND, 80 * SECOND, APPEARS_WITHIN)
_SHORTEST_BACKOFF = SECOND
_LONGEST_BACKOFF = 10 * SECOND
_BACKFILL_POLL = 15 * SECOND


# When an instant falls due.


def plan(
    old_job: Job, job: Job, after: datetime, now: datetime, pauses: Sequence[Pause]
) -> Iterator[list[Slot]]:
    """Yield the slots of each instant that has fallen due since `after`.

    `old_job` is the job as it was until now, and is `job` itself unless it has just been edited. An instant
    must be due by both, so an edit is never retroactive.
    """
    due_entries: dict[datetime, list[Entry]] = defaultdict(list)
    for due, entry in old_job.due_between(after, now):
        due_entries[due].append(entry)

    for due, old_entries in sorted(due_entries.items()):
        entries = old_entries
        if job is not old_job:
            entries = job.entries_due_at(due)
        if entries:
            yield [_new_slot(slot, job, pauses, now) for slot in slots_at(job, due, entries)]
        else:
            detail = "the schedule was changed or removed before this was taken up"
            yield [slot.closed(Reason.REMOVED, detail) for slot in slots_at(old_job, due, old_entries)]


def _new_slot(slot: Slot, job: Job, pauses: Sequence[Pause], now: datetime) -> Slot:
    pause = find_pause(pauses, job, slot.due)
    if pause:
        return slot.closed(Reason.PAUSED, str(pause))
    if now > slot.expires_at or now >= slot.superseded_at:
        late = format_duration(now - slot.send_at)
        return slot.closed(Reason.DEADLINE, f"the dispatcher wasn't running, and came back {late} later")
    return slot


# While a slot is queued.


def review(slot: Slot, job: Job, pauses: Sequence[Pause], now: datetime) -> Slot:
    """Close a queued slot that should no longer be sent."""
    if not job.entries:
        return slot.closed(Reason.REMOVED, "the job left the registry before this was sent")

    queued_at = slot.send_at
    if slot.kind is Kind.SCHEDULED:
        queued_at = slot.due
    pause = find_pause(pauses, job, queued_at, now)
    if pause:
        return slot.closed(Reason.PAUSED, str(pause))

    if now > slot.expires_at:
        return slot.closed(Reason.DEADLINE, slot.detail or "its deadline passed before it could be sent")

    if slot.kind is Kind.REPAIR and not job.is_idempotent(slot.entry):
        return slot.closed(Reason.REMOVED, "the job is no longer marked idempotent")

    if now >= _superseded_at(slot, job):
        detail = "it was still waiting when the next slot fell due"
        if slot.retry_at:
            detail += f" ({slot.detail})"
        return slot.closed(Reason.SUPERSEDED, detail)
    return slot


def _superseded_at(slot: Slot, job: Job) -> datetime:
    """Return when the slot gives way to a newer one. A repair gives way to any of the job's schedules."""
    if slot.kind is Kind.REPAIR:
        following = job.next_due(slot.due)
        if following:
            return following.due
    return slot.superseded_at


# When its prechecks are answered.


def after_own_run_check(slot: Slot, matches: Matches) -> Slot:
    """Close a slot from before this dispatcher started if it has run already, as in a restored backup."""
    run = matches.found.get(slot.id)
    if run:
        return slot.sent(run.id, run.url, "its run was already there")._replace(attempted_at=run.created_at)
    if slot.id in matches.ambiguous:
        detail = "it was not sent, because a run that may be its own was already there"
        return slot._replace(unanswered=1).closed(Reason.NO_ANSWER, detail)
    return slot


def must_not_overlap(slot: Slot) -> bool:
    """Return whether the slot may be sent only while no run of its workflow is unfinished."""
    if slot.kind is Kind.SCHEDULED:
        return slot.entry.options.skip_on_overtime
    return slot.kind is not Kind.MANUAL  # whoever asks for a run now knows what is running


@dataclass(frozen=True)
class Blocker:
    """An unfinished run that keeps a slot from being sent."""

    run_id: int | None  # None for a run of ours that GitHub has neither named nor listed yet
    label: str


def find_blocker(slot: Slot, runs: Sequence[Run], recent: Sequence[Slot], now: datetime) -> Blocker | None:
    """Return an unfinished run of the slot's workflow, if there is one.

    `recent` are the job's slots of the last minutes, whose runs GitHub may not list yet. Slots that are
    scheduled for the same instant are meant to run side by side, so they don't block each other.
    """
    siblings = [other for other in recent if _are_siblings(slot, other)]
    sibling_run_ids = {sibling.run_id for sibling in siblings}
    for run in runs:
        if run.overlaps and run.id not in sibling_run_ids:
            return Blocker(run.id, run.url or f"run {run.id}")
    for other in recent:
        if other not in siblings and _has_unlisted_run(other, runs, now):
            return Blocker(other.run_id, other.run_url or "the run that was just sent")
    return None


def _are_siblings(slot: Slot, other: Slot) -> bool:
    return slot.kind is Kind.SCHEDULED and other.kind is Kind.SCHEDULED and other.due == slot.due


def _has_unlisted_run(slot: Slot, runs: Sequence[Run], now: datetime) -> bool:
    if slot.state is not State.SENT or slot.attempted_at is None:
        return False
    if now - slot.attempted_at >= APPEARS_WITHIN:
        return False
    if slot.run_id:
        return all(run.id != slot.run_id for run in runs)
    earliest = slot.attempted_at - SECOND  # GitHub's times are in whole seconds
    return all((run.created_at or now) < earliest for run in runs)


def after_overlap_check(
    slot: Slot, job: Job, runs: Sequence[Run], blocker: Blocker | None, now: datetime
) -> Slot:
    """Skip a slot that an unfinished run blocks. A backfill waits for that run instead."""
    own_id = dispatch_id(job, slot)
    for run in runs:
        if own_id in run.title:  # the ledger is a restored backup
            return slot.sent(run.id, run.url, "its run was already there")
    if blocker is None:
        return slot
    if slot.kind is Kind.BACKFILL:
        return slot._replace(retry_at=now + _BACKFILL_POLL, detail=f"waiting for {blocker.label} to finish")
    return slot.closed(Reason.OVERTIME, f"an earlier run was unfinished: {blocker.label}")


# As it is claimed.


def once_per_period(slot: Slot) -> tuple[datetime, datetime]:
    """Return the first and last second of the slot's once-per period."""
    start, end = period_of(slot.due, slot.entry.options.once_per or "", slot.entry.schedule.zone)
    return start, end - SECOND


def apply_once_per(slot: Slot, same_period: Sequence[Slot]) -> Slot:
    """Skip the slot if another scheduled slot of its period has started a run, or may have."""
    for other in same_period:
        if other.id == slot.id or other.kind is not Kind.SCHEDULED:
            continue
        if other.state in (State.SENDING, State.SENT) or other.unanswered:
            due = readable(other.due, slot.entry.schedule.zone)
            detail = f"once-per={slot.entry.options.once_per}, and the slot of {due} was already sent"
            return slot.closed(Reason.ONCE_PER, detail)
    return slot


def skip_if_duplicate(slot: Slot, same_instant: Sequence[Slot]) -> Slot:
    """Skip the slot if another of its instant was sent with the same ref and inputs.

    `ref=main` and no ref make two slots if they are planned before the default branch is known.
    """
    for other in same_instant:
        if other.id != slot.id and other.kind is slot.kind and other.attempts and _do_same_work(slot, other):
            return slot.closed(Reason.SUPERSEDED, "another schedule of the job sent the same run")
    return slot


def _do_same_work(slot: Slot, other: Slot) -> bool:
    with_same_id = other._replace(dispatch_id=slot.dispatch_id)  # ${dispatch_id} differs for any two slots
    return other.ref == slot.ref and with_same_id.inputs == slot.inputs


# When a call has failed.


def retry_later(slot: Slot, error: GitHubError, now: datetime) -> Slot:
    """Queue the slot again after a failure that certainly started no run."""
    if isinstance(error, RateLimited):
        retry_at = error.until
    else:
        # Waiting for as long as it has waited so far doubles the wait with each try.
        backoff = max(now - slot.send_at, _SHORTEST_BACKOFF)
        retry_at = now + min(backoff, _LONGEST_BACKOFF)
    return slot._replace(state=State.QUEUED, reason=None, retry_at=retry_at, detail=error.message)


def mark_unanswered(slot: Slot, detail: str, now: datetime) -> Slot:
    """Mark a slot whose dispatch may have started a run. It stays open, so that the run is searched for."""
    return slot._replace(
        state=State.UNKNOWN,
        reason=Reason.NO_ANSWER,
        detail=detail,
        unanswered=slot.unanswered + 1,
        retry_at=now,
    )


def after_search(slot: Slot, matches: Matches | GitHubError, searched_at: datetime) -> Slot:
    """Decide on an unanswered slot after a search for its run.

    It is sent again only if it is idempotent, there is certainly no run, and this was its first such attempt.
    """
    if isinstance(matches, Matches) and slot.id in matches.found:
        run = matches.found[slot.id]
        return slot.sent(run.id, run.url, f"{slot.detail}, but its run was found")

    sent_at = slot.attempted_at or slot.send_at
    for wait in _SEARCH_AFTER:
        if sent_at + wait > searched_at:
            return slot._replace(retry_at=sent_at + wait)

    if isinstance(matches, GitHubError):
        conclusion = f"looking for its run failed too ({matches.message})"
    elif slot.id in matches.ambiguous:
        conclusion = "it can't be told which of the runs, if any, is its own"
    elif not slot.entry.options.idempotent:
        conclusion = "no run appeared; it isn't idempotent, so it was not sent again"
    elif slot.unanswered > 1 or searched_at > slot.expires_at:
        conclusion = "no run appeared, and it can't be sent again"
    else:
        return slot._replace(state=State.QUEUED, reason=None, retry_at=searched_at)
    return slot.closed(Reason.NO_ANSWER, f"{slot.detail}; {conclusion}")
