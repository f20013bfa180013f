"""What becomes of a slot. Each function gives the slot as it should be recorded next."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime

from cronium_lint.base.durations import SECOND, format_duration
from cronium_lint.base.instants import readable
from cronium_lint.github.dispatches import Accepted, refusal_reason
from cronium_lint.github.errors import GitHubError, NoAnswer, RateLimited, Refused
from cronium_lint.model.entry import Entry
from cronium_lint.model.run import Run
from cronium_lint.schedule.periods import period_of
from cronium_lint.server.model.job import Job
from cronium_lint.server.model.matching import APPEARS_WITHIN, Matches
from cronium_lint.server.model.outcome import Reason, State
from cronium_lint.server.model.pause import Pause, find_pause
from cronium_lint.server.model.slot import Kind, Slot, dispatch_id, slots_at

_LOOKS_AFTER = (2 * SECOND, 5 * SECOND, 10 * SECOND, 20 * SECOND, 40 * SECOND, 80 * SECOND, APPEARS_WITHIN)
_LONGEST_RETRY = 10 * SECOND
_BACKFILL_POLL = 15 * SECOND


def plan(
    known: Job, job: Job, after: datetime, now: datetime, pauses: Sequence[Pause]
) -> Iterator[list[Slot]]:
    """The slots of each instant since `after`. `known` is the job as it was until now, and `job` as it is.

    Only instants that the known schedules own are due, so an edit is never retroactive.
    """
    owners: dict[datetime, list[Entry]] = defaultdict(list)
    for due, entry in known.due_between(after, now):
        owners[due].append(entry)
    for due, entries in sorted(owners.items()):
        if still_due := (
            entries if job is known else [one for one in job.entries if one.schedule.holds(due)]
        ):
            yield [_taken_up(slot, job, pauses, now) for slot in slots_at(job, due, still_due)]
        else:
            detail = "the schedule was changed or removed before this was taken up"
            yield [slot.closed(Reason.REMOVED, detail) for slot in slots_at(known, due, entries)]


def _taken_up(slot: Slot, job: Job, pauses: Sequence[Pause], now: datetime) -> Slot:
    if pause := find_pause(pauses, job, slot.due):
        return slot.closed(Reason.PAUSED, str(pause))
    if now > slot.expires_at or now >= slot.superseded_at:
        late = format_duration(now - slot.send_at)
        return slot.closed(Reason.DEADLINE, f"the dispatcher wasn't running, and came back {late} later")
    return slot


def reviewed(slot: Slot, job: Job, pauses: Sequence[Pause], now: datetime) -> Slot:
    """A queued slot: unchanged if it should still be sent."""
    if not job.entries:
        return slot.closed(Reason.REMOVED, "the job left the registry before this was sent")
    queued_at = slot.due if slot.kind is Kind.SCHEDULED else slot.send_at
    if pause := find_pause(pauses, job, queued_at, now):
        return slot.closed(Reason.PAUSED, str(pause))
    if now > slot.expires_at:
        return slot.closed(Reason.DEADLINE, slot.detail or "its deadline passed before it could be sent")
    if slot.kind is Kind.REPAIR and not job.is_idempotent(slot.entry):
        return slot.closed(Reason.REMOVED, "the job is no longer marked idempotent")
    following = job.next_due(slot.due) if slot.kind is Kind.REPAIR else None
    if now >= (following[0] if following else slot.superseded_at):
        cause = f" ({slot.detail})" if slot.retry_at else ""
        return slot.closed(Reason.SUPERSEDED, f"it was still waiting when the next slot fell due{cause}")
    return slot


def once_per_period(slot: Slot) -> tuple[datetime, datetime]:
    """Its first and its last second."""
    start, end = period_of(slot.due, slot.entry.options.once_per or "", slot.entry.schedule.zone)
    return start, end - SECOND


def unless_twinned(slot: Slot, same_instant: Sequence[Slot]) -> Slot:
    """`ref=main` and no ref are the same work, which can't be told before the default branch is known."""
    twins = (one for one in same_instant if one.id != slot.id and one.kind is slot.kind and one.attempts)
    if any(
        (one.ref, one._replace(dispatch_id=slot.dispatch_id).inputs) == (slot.ref, slot.inputs)
        for one in twins
    ):
        return slot.closed(Reason.SUPERSEDED, "another schedule of the job sent the same run")
    return slot


def limited_to_one(slot: Slot, same_period: Sequence[Slot]) -> Slot:
    """once-per. A send that may have started a run counts."""
    others = [one for one in same_period if one.id != slot.id and one.kind is Kind.SCHEDULED]
    if counted := next(
        (one for one in others if one.state in (State.SENDING, State.SENT) or one.unanswered), None
    ):
        sent = readable(counted.due, slot.entry.schedule.zone)
        detail = f"once-per={slot.entry.options.once_per}, and the slot of {sent} was already sent"
        return slot.closed(Reason.ONCE_PER, detail)
    return slot


def minds_overlap(slot: Slot) -> bool:
    if slot.kind is Kind.MANUAL:  # someone asked for it, knowing what is running
        return False
    return slot.kind is not Kind.SCHEDULED or slot.entry.options.skip_on_overtime


def after_overlap_check(
    slot: Slot, job: Job, runs: Sequence[Run], recent: Sequence[Slot], now: datetime
) -> Slot:
    """`recent` are the job's slots of the last minutes, whose runs GitHub may not list yet."""
    if own := next((run for run in runs if dispatch_id(job, slot) in run.title), None):
        return _found(slot, own, "its run was already there")  # the ledger is a restored backup
    siblings = [one for one in recent if one.due == slot.due and one.kind is slot.kind is Kind.SCHEDULED]
    sibling_runs = {one.run_id for one in siblings}
    unfinished = [run.url or f"run {run.id}" for run in runs if run.overlaps and run.id not in sibling_runs]
    unlisted = (one for one in recent if one not in siblings and _is_unlisted(one, runs, now))
    unfinished += (one.run_url or "the run that was just sent" for one in unlisted)
    if not unfinished:
        return slot
    if slot.kind is Kind.BACKFILL:
        return slot._replace(retry_at=now + _BACKFILL_POLL, detail=f"waiting for {unfinished[0]} to finish")
    return slot.closed(Reason.OVERTIME, f"an earlier run was unfinished: {unfinished[0]}")


def _is_unlisted(slot: Slot, runs: Sequence[Run], now: datetime) -> bool:
    if slot.state is not State.SENT or not slot.attempted_at or now - slot.attempted_at >= APPEARS_WITHIN:
        return False
    if slot.run_id:
        return all(run.id != slot.run_id for run in runs)
    return not any((run.created_at or now) >= slot.attempted_at - SECOND for run in runs)


def after_failure(slot: Slot, error: GitHubError, now: datetime) -> Slot:
    """Nothing was started: GitHub refused, or the request never left, or it was only a question."""
    if isinstance(error, Refused):
        return slot.closed(Reason(refusal_reason(error) or "bad-request"), str(error))
    backoff = min(max(now - slot.send_at, SECOND), _LONGEST_RETRY)
    retry_at = error.until if isinstance(error, RateLimited) else now + backoff
    return slot._replace(state=State.QUEUED, reason=None, retry_at=retry_at, detail=error.message)


def after_send(slot: Slot, answer: Accepted | GitHubError, now: datetime) -> Slot:
    if isinstance(answer, Accepted):
        return slot.sent()._replace(run_id=answer.run_id, run_url=answer.run_url)
    if isinstance(answer, NoAnswer):
        return unanswered(slot, answer.message, now)
    return after_failure(slot, answer, now)


def unanswered(slot: Slot, detail: str, now: datetime) -> Slot:
    doubts = slot.unanswered + 1
    return slot._replace(
        state=State.UNKNOWN, reason=Reason.NO_ANSWER, detail=detail, unanswered=doubts, retry_at=now
    )


def after_first_look(slot: Slot, matches: Matches) -> Slot:
    """A slot from before this dispatcher started. If the ledger is a restored backup, it may have run."""
    if run := matches.found.get(slot.id):
        return _found(slot, run, "its run was already there")._replace(attempted_at=run.created_at)
    if slot.id in matches.ambiguous:
        detail = "it was not sent, because a run that may be its own was already there"
        return slot._replace(unanswered=1).closed(Reason.NO_ANSWER, detail)
    return slot


def after_look(slot: Slot, matches: Matches | GitHubError, looked_at: datetime) -> Slot:
    """A slot whose send went unanswered."""
    if isinstance(matches, Matches) and (run := matches.found.get(slot.id)):
        return _found(slot, run, f"{slot.detail}, but its run was found")
    sent_at = slot.attempted_at or slot.send_at
    if next_look := next((sent_at + wait for wait in _LOOKS_AFTER if sent_at + wait > looked_at), None):
        return slot._replace(retry_at=next_look)
    if isinstance(matches, GitHubError):
        outcome = f"looking for its run failed too ({matches.message})"
    elif slot.id in matches.ambiguous:
        outcome = "it can't be told which of the runs, if any, is its own"
    elif not slot.entry.options.idempotent:
        outcome = "no run appeared; it isn't idempotent, so it was not sent again"
    elif slot.unanswered > 1 or looked_at > slot.expires_at:
        outcome = "no run appeared, and it can't be sent again"
    else:
        return slot._replace(state=State.QUEUED, reason=None, retry_at=looked_at)
    return slot.closed(Reason.NO_ANSWER, f"{slot.detail}; {outcome}")


def _found(slot: Slot, run: Run, detail: str) -> Slot:
    return slot.sent(detail=detail)._replace(run_id=run.id, run_url=run.url)
