"""A job's health, from its latest slot that wasn't skipped."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from cronium_lint.base.durations import SECOND, format_duration
from cronium_lint.base.instants import EPOCH
from cronium_lint.server.model.health import Health, JobState
from cronium_lint.server.model.job import Job
from cronium_lint.server.model.pause import Pause, pause_over
from cronium_lint.server.model.slot import Slot, State, slots_at

_CHECKPOINT_LAG = 30 * SECOND


@dataclass(frozen=True)
class Verdict:
    health: Health
    detail: str
    slot: Slot | None = None  # its id is 0 if the dispatcher hasn't been there to record it


def assess(
    job: Job,
    latest: Sequence[Slot],
    watch: JobState,
    pauses: Sequence[Pause],
    planned_through: datetime | None,
    now: datetime,
    fresh: Mapping[int, Verdict] | None = None,
) -> Verdict:
    """`fresh` is what GitHub has just said, by slot id. Without it, the watchdog's last word stands."""
    verdicts = (
        (fresh or {}).get(slot.id) or _of_slot(slot, watch, planned_through or EPOCH, now) for slot in latest
    )
    verdict = min(
        verdicts, key=lambda one: one.health.rank, default=Verdict(Health.WAITING, "no slot has been due yet")
    )
    if pause := pause_over(pauses, job, now):
        return Verdict(Health.PAUSED, str(pause), verdict.slot)
    if watch.disabled:
        return Verdict(Health.DISABLED, "the workflow is disabled on GitHub", verdict.slot)
    lost = _unrecorded(job, pauses, planned_through or EPOCH, now)
    if lost and lost.due > (verdict.slot.due if verdict.slot else EPOCH):
        return Verdict(Health.DID_NOT_RUN, "the dispatcher is not running", lost)
    return verdict


def _of_slot(slot: Slot, watch: JobState, planned_through: datetime, now: datetime) -> Verdict:
    remembered = Verdict(watch.health, watch.detail, slot) if watch.slot_id == slot.id else None
    if slot.state is State.QUEUED:
        if now > slot.expires_at and planned_through < now - _CHECKPOINT_LAG:
            return Verdict(Health.DID_NOT_RUN, "it is still queued, and the dispatcher is not running", slot)
        return Verdict(Health.WAITING, f"a {slot.kind} run is queued", slot)
    if slot.reason == "disabled" and remembered and remembered.health is Health.WAITING:
        return remembered
    if slot.state is not State.SENT or slot.verdict:
        return final_verdict(slot)
    if remembered and remembered.health in (Health.OVERDUE, Health.UNKNOWN):
        return remembered
    if slot.run_status is None and now - (slot.attempted_at or now) > slot.entry.options.max_runtime:
        return Verdict(Health.UNKNOWN, "it was sent, but no watchdog has looked at its run", slot)
    return Verdict(
        Health.RUNNING, f"the run is {slot.run_status}" if slot.run_status else "it was sent", slot
    )


def final_verdict(slot: Slot) -> Verdict:
    """For a slot that was not sent, or whose run has been judged."""
    if slot.state is State.SENT:
        health = Health(slot.verdict or Health.UNKNOWN)
        return Verdict(health, _about_run(slot, health), slot)
    if slot.state in (State.MISSED, State.REFUSED):
        health = Health.DISABLED if slot.reason == "disabled" else Health.DID_NOT_RUN
        return Verdict(health, f"{slot.state} ({slot.reason}): {slot.detail}", slot)
    return Verdict(Health.UNKNOWN, slot.detail or "it is being sent", slot)


def _about_run(slot: Slot, health: Health) -> str:
    options = slot.entry.options
    artifact = options.artifact and f"its artifact '{slot.fill(options.artifact)}'"
    ending = "was cancelled" if slot.conclusion == "cancelled" else f"ended in {slot.conclusion}"
    match health:
        case Health.OK:
            return "the run succeeded" + (f", and left {artifact}" if artifact else "")
        case Health.STALE if slot.conclusion == "skipped":
            return "the run did nothing: every job was skipped"
        case Health.STALE:
            small = (
                f" or under {options.artifact_min_bytes:,} bytes" if options.artifact_min_bytes > 1 else ""
            )
            return f"the run succeeded, but {artifact} is missing{small}"
        case Health.DEGRADED:
            return f"the run {ending}, but left {artifact}"
        case Health.FAILED:
            return f"the run {ending}"
        case Health.DID_NOT_RUN:
            return f"GitHub accepted it, but showed no run within {format_duration(options.deadline)}"
    return "its run can no longer be found"


def _unrecorded(job: Job, pauses: Sequence[Pause], planned_through: datetime, now: datetime) -> Slot | None:
    """The latest slot whose deadline has passed without the dispatcher even seeing it."""
    lost = []
    for entry in job.entries:
        expired_before = now - entry.options.deadline - job.delay(entry)
        seen_through = max(planned_through, job.since(entry.schedule))
        if (
            seen_through < expired_before
            and (due := entry.schedule.last_before(expired_before)) > seen_through
        ):
            lost += [] if pause_over(pauses, job, due) else slots_at(job, due, [entry])
    return max(lost, key=lambda slot: slot.due, default=None)
