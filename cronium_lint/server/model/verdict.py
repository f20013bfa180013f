"""Works out a job's health from its latest slots. `status` and the watchdog both use this."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from cronium_lint.base.durations import SECOND, format_duration
from cronium_lint.base.instants import EPOCH
from cronium_lint.server.model.health import Health, JobState
from cronium_lint.server.model.job import Job
from cronium_lint.server.model.outcome import Reason, State
from cronium_lint.server.model.pause import Pause, find_pause
from cronium_lint.server.model.slot import Slot, slots_at

# A dispatcher that is running is never further behind than this in storing how far it has planned.
_CHECKPOINT_LAG = 30 * SECOND


@dataclass(frozen=True)
class Verdict:
    """A health, the reason for it in words, and the slot that it is about."""

    health: Health
    detail: str
    slot: Slot | None = None  # its id is 0 if no dispatcher was running to record it


def assess(
    job: Job,
    latest: Sequence[Slot],
    state: JobState,
    pauses: Sequence[Pause],
    planned_through: datetime | None,
    now: datetime,
    fresh: Mapping[int, Verdict] | None = None,
) -> Verdict:
    """Return the job's health.

    `latest` are the slots of its newest instant that wasn't skipped. `fresh` is what GitHub has just said
    about slots, by their ids. For any other slot, what the watchdog last found stands.
    """
    planned_through = planned_through or EPOCH
    verdicts = []
    for slot in latest:
        if fresh and slot.id in fresh:
            verdicts.append(fresh[slot.id])
        else:
            verdicts.append(_from_ledger(slot, state, planned_through, now))
    if verdicts:
        worst = min(verdicts, key=lambda verdict: verdict.health.rank)
    else:
        worst = Verdict(Health.WAITING, "no slot has been due yet")

    pause = find_pause(pauses, job, now)
    if pause:
        return Verdict(Health.PAUSED, str(pause), worst.slot)
    if state.disabled:
        return Verdict(Health.DISABLED, "the workflow is disabled on GitHub", worst.slot)
    unrecorded = _latest_unrecorded(job, pauses, planned_through, now)
    if unrecorded and (worst.slot is None or unrecorded.due > worst.slot.due):
        return Verdict(Health.DID_NOT_RUN, "the dispatcher is not running", unrecorded)
    return worst


def final_verdict(slot: Slot) -> Verdict:
    """Return the verdict on a slot that was not sent, or whose run has been judged."""
    if slot.state is State.SENT:
        health = slot.verdict or Health.UNKNOWN
        return Verdict(health, _describe_run(slot, health), slot)
    if slot.state in (State.MISSED, State.REFUSED):
        detail = f"{slot.state} ({slot.reason}): {slot.detail}"
        if slot.reason is Reason.DISABLED:
            return Verdict(Health.DISABLED, detail, slot)
        return Verdict(Health.DID_NOT_RUN, detail, slot)
    return Verdict(Health.UNKNOWN, slot.detail or "it is being sent", slot)


def _from_ledger(slot: Slot, state: JobState, planned_through: datetime, now: datetime) -> Verdict:
    """Return the verdict on a slot without asking GitHub."""
    if slot.state is State.QUEUED:
        dispatcher_is_behind = planned_through < now - _CHECKPOINT_LAG
        if now > slot.expires_at and dispatcher_is_behind:
            return Verdict(Health.DID_NOT_RUN, "it is still queued, and the dispatcher is not running", slot)
        return Verdict(Health.WAITING, f"a {slot.kind} run is queued", slot)

    last_found = None
    if state.slot_id == slot.id:
        last_found = state.health

    was_enabled_again = slot.reason is Reason.DISABLED and last_found is Health.WAITING
    if was_enabled_again:
        return Verdict(state.health, state.detail, slot)
    if slot.state is not State.SENT or slot.verdict:
        return final_verdict(slot)
    if last_found in (Health.OVERDUE, Health.UNKNOWN):
        return Verdict(state.health, state.detail, slot)
    if slot.run_status:
        return Verdict(Health.RUNNING, f"the run is {slot.run_status}", slot)
    if slot.attempted_at and now - slot.attempted_at > slot.entry.options.max_runtime:
        return Verdict(Health.UNKNOWN, "it was sent, but no watchdog has looked at its run", slot)
    return Verdict(Health.RUNNING, "it was sent", slot)


def _describe_run(slot: Slot, health: Health) -> str:
    options = slot.entry.options
    match health:
        case Health.OK if options.artifact:
            return f"the run succeeded, and left {_artifact_of(slot)}"
        case Health.OK:
            return "the run succeeded"
        case Health.STALE if slot.conclusion == "skipped":
            return "the run did nothing: every job was skipped"
        case Health.STALE if options.artifact_min_bytes > 1:
            too_small = f"under {options.artifact_min_bytes:,} bytes"
            return f"the run succeeded, but {_artifact_of(slot)} is missing or {too_small}"
        case Health.STALE:
            return f"the run succeeded, but {_artifact_of(slot)} is missing"
        case Health.DEGRADED:
            return f"the run {_ending_of(slot)}, but left {_artifact_of(slot)}"
        case Health.FAILED:
            return f"the run {_ending_of(slot)}"
        case Health.DID_NOT_RUN:
            return f"GitHub accepted it, but showed no run within {format_duration(options.deadline)}"
    return "its run can no longer be found"


def _artifact_of(slot: Slot) -> str:
    name = slot.fill(slot.entry.options.artifact or "")
    return f"its artifact '{name}'"


def _ending_of(slot: Slot) -> str:
    if slot.conclusion == "cancelled":
        return "was cancelled"
    return f"ended in {slot.conclusion}"


def _latest_unrecorded(
    job: Job, pauses: Sequence[Pause], planned_through: datetime, now: datetime
) -> Slot | None:
    """Return the latest slot whose deadline has passed without a dispatcher even seeing it."""
    lost = []
    for entry in job.entries:
        expired_before = now - entry.options.deadline - job.delay(entry)
        seen_through = max(planned_through, job.first_seen(entry.schedule))
        if seen_through >= expired_before:
            continue
        due = entry.schedule.last_before(expired_before)
        if due > seen_through and not find_pause(pauses, job, due):
            lost += slots_at(job, due, [entry])
    return max(lost, key=lambda slot: slot.due, default=None)
