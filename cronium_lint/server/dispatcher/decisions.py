"""What becomes of a slot, in the order in which a slot meets these decisions.

All are pure functions. Those that take a slot return it as it should be recorded next, and return the very
same object if nothing is to change.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from cronium_lint.base.durations import DAY, MINUTE, SECOND, format_duration
from cronium_lint.base.instants import clock_time
from cronium_lint.github.errors import GitHubError, RateLimited, Unauthorized
from cronium_lint.model.entry import Entry
from cronium_lint.model.run import Run
from cronium_lint.server.model.job import Job
from cronium_lint.server.model.matching import APPEARS_WITHIN, Matches
from cronium_lint.server.model.outcome import Obstacle, Reason, State
from cronium_lint.server.model.pause import Pause, find_pause, why_entry_is_paused
from cronium_lint.server.model.series import Series
from cronium_lint.server.model.skips import SkipFacts, skip_if_unwanted
from cronium_lint.server.model.slot import Kind, Slot, dispatch_id, slots_at

_BACKFILL_POLL = 15 * SECOND
_LAST_CHANCE_MARGIN = 30 * SECOND

# After a failure that started no run.
_SHORTEST_BACKOFF = SECOND
_LONGEST_BACKOFF = 10 * SECOND
_LONGEST_BACKOFF_AFTER_401 = MINUTE  # GitHub locks out a user who keeps sending a wrong credential

# An unanswered dispatch's run is searched for at once, and again at these times after its claim.
_SEARCH_AFTER = (2 * SECOND, 5 * SECOND, 10 * SECOND, 20 * SECOND, 40 * SECOND, 80 * SECOND, APPEARS_WITHIN)
_SEARCH_FOR = DAY  # if the searches fail
_LONGEST_WAIT = 15 * MINUTE  # between two searches, or before an idempotent slot is sent again
_MOST_RESENDS = 100  # about a day's worth


# When an instant falls due.


def plan(
    old_job: Job, job: Job, after: datetime, through: datetime, now: datetime, pauses: Sequence[Pause]
) -> Iterator[list[Slot]]:
    """Yield the slots of each instant that has fallen due in a stretch of time.

    `old_job` is the job as it was until now, and is `job` itself unless it has just been edited. An instant
    must be due by both, so an edit is never retroactive.
    """
    due_entries: dict[datetime, list[Entry]] = defaultdict(list)
    for due, entry in old_job.due_between(after, through):
        due_entries[due].append(entry)

    facts = SkipFacts(job, pauses=pauses)
    if job is not old_job:
        facts = facts._replace(before_edit=old_job)
    for due, old_entries in sorted(due_entries.items()):
        entries = old_entries
        if job is not old_job:
            entries = job.entries_due_at(due)
        if entries:
            yield [_new_slot(slot, facts, now) for slot in slots_at(job, due, entries)]
        else:
            yield [_removed_slot(slot) for slot in slots_at(old_job, due, old_entries)]


def _new_slot(slot: Slot, facts: SkipFacts, now: datetime) -> Slot:
    slot = skip_if_unwanted(slot, facts)
    if slot.is_open and slot.is_too_late(now):
        late = format_duration(now - slot.send_at)
        detail = f"the dispatcher wasn't running, and came back {late} later"
        return slot.closed(Reason.DEADLINE, detail)._replace(is_unverified=True)
    return slot


def _removed_slot(slot: Slot) -> Slot:
    detail = "the schedule was changed or removed before this was taken up"
    return slot.closed(Reason.REMOVED, detail)._replace(is_unverified=True)


# While a slot is queued.


def review(slot: Slot, job: Job, pauses: Sequence[Pause], now: datetime, *, is_inherited: bool) -> Slot:
    """Close a queued slot that should no longer be sent."""
    if not job.entries:
        return slot.closed(Reason.REMOVED, "the job left the registry before this was sent")

    queued_at = slot.send_at
    if slot.kind is Kind.SCHEDULED:
        queued_at = slot.due
    pause = find_pause(pauses, job, queued_at, now)
    if pause:
        return slot.closed(Reason.PAUSED, str(pause))
    if job.has_paused(slot.entry):
        return slot.closed(Reason.PAUSED, why_entry_is_paused(job))

    if slot.unanswered and not job.is_idempotent(slot.entry):
        return slot.closed(Reason.NO_ANSWER, f"{slot.detail}; it is no longer marked idempotent")
    if slot.kind is Kind.REPAIR and not job.is_idempotent(slot.entry):
        return slot.closed(Reason.REMOVED, "the job is no longer marked idempotent")

    slot = _close_if_too_late(slot, job, now)
    # What an outage has cost is looked into when GitHub is back, too, so that it is all reported together.
    needs_look = is_inherited or slot.obstacle is Obstacle.UNREACHABLE
    if not slot.is_open and needs_look and slot.kind is Kind.SCHEDULED:
        return slot._replace(is_unverified=True)
    return slot


def _close_if_too_late(slot: Slot, job: Job, now: datetime) -> Slot:
    if now > slot.expires_at:
        return slot.closed(Reason.DEADLINE, slot.detail or "its deadline passed before it could be sent")
    if now >= _superseded_at(slot, job):
        detail = "it was still waiting when the next slot fell due"
        if slot.retry_at or slot.obstacle:
            detail += f" ({slot.detail})"
        if slot.unanswered or slot.obstacle:  # a failure held it up, so it counts as missed and alerts
            return slot.closed(Reason.DEADLINE, detail)
        return slot.closed(Reason.SUPERSEDED, detail)
    return slot


def _superseded_at(slot: Slot, job: Job) -> datetime:
    """Return when the slot gives way to a newer one. A repair gives way to any schedule of its series."""
    if slot.kind is Kind.REPAIR:
        return Series(job, slot.entry.series).next_run(slot.due)
    return slot.superseded_at


def last_chance(slot: Slot) -> datetime:
    """Return the moment, shortly before it is too late, at which the slot stops waiting for a better one."""
    too_late = min(slot.expires_at, slot.superseded_at)
    margin = min((too_late - slot.send_at) / 4, _LAST_CHANCE_MARGIN)
    return too_late - margin


def wait_for_github(slot: Slot, probe_failure: GitHubError) -> Slot:
    """Note on a slot that it is held back by an outage."""
    if slot.obstacle is Obstacle.UNREACHABLE:
        return slot
    return slot._replace(obstacle=Obstacle.UNREACHABLE, detail=f"waiting for GitHub: {probe_failure.message}")


def wait_for_rate_limit(slot: Slot, held_until: datetime, now: datetime) -> Slot:
    """Note on a slot that it is held back by a rate limit, unless it has something else to say."""
    if slot.detail or not slot.send_at <= now < held_until:
        return slot
    return slot._replace(detail=f"GitHub's rate limit holds until {clock_time(held_until)} UTC")


# When its prechecks are answered.


def after_own_run_check(slot: Slot, matches: Matches) -> Slot:
    """Close a slot from before this dispatcher started if it has run already, as in a restored backup."""
    run = matches.found.get(slot.id)
    if run:
        return slot.already_run(run)
    if slot.id in matches.ambiguous:
        detail = "it was not sent, because a run that may be its own was already there"
        return slot.closed(Reason.NO_ANSWER, detail)
    return slot


def must_not_overlap(slot: Slot) -> bool:
    """Return whether the slot may be sent only while no run of its workflow is unfinished."""
    if slot.kind is Kind.SCHEDULED:
        return slot.entry.options.skip_on_overtime
    return slot.kind is not Kind.MANUAL  # whoever asks for a run now knows what is running


@dataclass(frozen=True)
class Blocker:
    """An unfinished run that keeps a slot from being sent."""

    label: str
    began_at: datetime | None = None
    run_id: int | None = None  # if GitHub lists it


def find_blocker(slot: Slot, runs: Sequence[Run], recent: Sequence[Slot], now: datetime) -> Blocker | None:
    """Return an unfinished run of the slot's workflow, if there is one.

    `recent` are the job's slots of the last minutes, whose runs GitHub may not list yet. Slots that are
    scheduled for the same instant are meant to run side by side, so they don't block each other.
    """
    siblings = [other for other in recent if _are_siblings(slot, other)]
    sibling_run_ids = {sibling.run_id for sibling in siblings}
    for run in runs:
        if run.overlaps and run.id not in sibling_run_ids:
            return Blocker(run.url or f"run {run.id}", run.started_at or run.created_at, run.id)
    for other in recent:
        if other not in siblings and _has_unlisted_run(other, runs, now):
            return Blocker(other.run_url or "the run that was just sent")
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
            return slot.already_run(run)
    if blocker is None:
        return slot
    if slot.kind is Kind.BACKFILL:
        detail = f"waiting for {blocker.label} to finish"
        return slot._replace(retry_at=now + _BACKFILL_POLL, detail=detail, obstacle=None)
    skipped = skip_if_unwanted(slot, SkipFacts(job, unfinished_run=blocker.label))
    return skipped._replace(blocked_since=blocker.began_at or slot.send_at)


def mark_if_stuck(skipped: Slot, job: Job, previous: Slot | None) -> Slot:
    """Mark an overtime skip if its series has been blocked for too long. `previous` is the slot before it.

    The run in the way may belong to any of the job's schedules, so the longest max-runtime counts.
    """
    blocked_since = skipped.blocked_since or skipped.send_at
    if previous and previous.blocked_since:
        blocked_since = min(blocked_since, previous.blocked_since)
    max_runtime = max(entry.options.max_runtime for entry in (skipped.entry, *job.entries))
    obstacle = None
    if skipped.send_at - blocked_since > max_runtime:
        obstacle = Obstacle.STUCK_RUN
    return skipped._replace(blocked_since=blocked_since, obstacle=obstacle)


# As it is claimed.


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
    # Waiting for as long as it has waited so far doubles the wait with each try.
    backoff = max(now - slot.send_at, _SHORTEST_BACKOFF)
    if isinstance(error, RateLimited):
        obstacle = None
        retry_at = error.until
    elif isinstance(error, Unauthorized):
        obstacle = Obstacle.UNAUTHORIZED
        retry_at = _after_waiting(slot, min(backoff, _LONGEST_BACKOFF_AFTER_401), now)
    else:
        obstacle = Obstacle.UNREACHABLE
        retry_at = now + min(backoff, _LONGEST_BACKOFF)
    return slot._replace(
        state=State.QUEUED, reason=None, obstacle=obstacle, retry_at=retry_at, detail=error.message
    )


def mark_unanswered(slot: Slot, detail: str, now: datetime) -> Slot:
    """Mark a slot whose dispatch may have started a run. It stays open, so that the run is searched for."""
    return slot._replace(
        state=State.UNKNOWN,
        reason=Reason.NO_ANSWER,
        obstacle=Obstacle.UNREACHABLE,
        detail=detail,
        unanswered=slot.unanswered + 1,
        retry_at=now,
    )


def after_search(slot: Slot, matches: Matches, searched_at: datetime) -> Slot:
    """Decide on an unanswered slot after a search for its run.

    It is queued again only if it is idempotent and GitHub lists no run. If it is too late by then, the next
    review closes it as missed, which the watchdog can repair.
    """
    if slot.id in matches.found:
        run = matches.found[slot.id]
        return slot.sent(run.id, run.url, f"{slot.detail}, but its run was found")

    slot = slot._replace(obstacle=None)
    next_search = _next_early_search(slot, searched_at)
    if next_search:
        return slot._replace(retry_at=next_search)

    if slot.id in matches.ambiguous:
        conclusion = "it can't be told which of the runs, if any, is its own"
    elif not slot.entry.options.idempotent:
        conclusion = "no run appeared; it isn't idempotent, so it was not sent again"
    elif slot.unanswered > _MOST_RESENDS:
        conclusion = f"no run appeared in {slot.unanswered} tries"
    else:
        return slot._replace(state=State.QUEUED, reason=None, retry_at=_resend_time(slot, searched_at))
    return slot.closed(Reason.NO_ANSWER, f"{slot.detail}; {conclusion}")


def after_failed_search(slot: Slot, error: GitHubError, searched_at: datetime) -> Slot:
    """Search again later, since a failed search settles nothing. Give up after a day."""
    slot = slot._replace(obstacle=Obstacle.UNREACHABLE)
    age = searched_at - slot.last_tried_at
    if age >= _SEARCH_FOR:
        conclusion = f"looking for its run failed for a day ({error.message})"
        return slot.closed(Reason.NO_ANSWER, f"{slot.detail}; {conclusion}")
    next_search = _next_early_search(slot, searched_at)
    if next_search is None:
        next_search = _after_waiting(slot, min(age / 4, _LONGEST_WAIT), searched_at)
    return slot._replace(retry_at=next_search)


def _next_early_search(slot: Slot, searched_at: datetime) -> datetime | None:
    """Return when to search next, or None once GitHub has had all the time that it may take to list a run."""
    sent_at = slot.last_tried_at
    for wait in _SEARCH_AFTER:
        if sent_at + wait > searched_at:
            return sent_at + wait
    return None


def _resend_time(slot: Slot, now: datetime) -> datetime:
    """Return when to send an idempotent slot again: at once the first time, and then after ever longer."""
    if slot.unanswered == 1 or now >= last_chance(slot):
        return now
    return _after_waiting(slot, min(slot.unanswered * MINUTE, _LONGEST_WAIT), now)


def _after_waiting(slot: Slot, wait: timedelta, now: datetime) -> datetime:
    """Return the end of a wait, but cut it short rather than let the slot's last chance go by."""
    if now < last_chance(slot):
        return min(now + wait, last_chance(slot))
    if now < min(slot.expires_at, slot.superseded_at):
        return now + min(wait, _LONGEST_BACKOFF)
    return now + wait
