"""Whether a slot gets its one repair."""

from collections.abc import Sequence
from datetime import date, datetime

from cronium_lint.server.model.health import Health, JobState
from cronium_lint.server.model.job import Job
from cronium_lint.server.model.outcome import State
from cronium_lint.server.model.pause import Pause, find_pause
from cronium_lint.server.model.slot import Kind, Slot
from cronium_lint.server.model.verdict import Verdict

_REPAIRABLE = (Health.FAILED, Health.STALE, Health.DID_NOT_RUN)


def why_not_repair(
    verdict: Verdict,
    job: Job,
    watch: JobState,
    same_instant: Sequence[Slot],
    pauses: Sequence[Pause],
    today: date,
    now: datetime,
) -> str | None:
    """None if it should be repaired. Otherwise the reason, as an alert words it."""
    slot = verdict.slot
    if verdict.health is Health.DISABLED:
        return "the workflow must first be enabled on GitHub"
    if slot is None or verdict.health not in _REPAIRABLE:
        return f"a run that is {verdict.health} is not repeated"
    following = job.next_due(slot.due)
    is_repaired = any(one.kind is Kind.REPAIR and one.variant == slot.variant for one in same_instant)
    obstacles = (
        (slot.state is State.REFUSED, "GitHub would refuse it again"),
        (slot.conclusion == "cancelled", "a cancelled run is never repeated"),
        (not job.is_idempotent(slot.entry), "the job is not marked idempotent"),
        (is_repaired, "its one repair is spent"),
        (slot.kind is not Kind.SCHEDULED, "only scheduled runs are repaired"),
        (slot.is_open, "the dispatcher is not running"),
        (watch.escalated, "the job is escalated"),
        (watch.repaired_on == today, "today's repair is spent"),
        (find_pause(pauses, job, slot.due, now) is not None, "the job has been paused since"),
        (following is not None and following[0] <= now, "a newer slot is due"),
    )
    return next((reason for applies, reason in obstacles if applies), None)
