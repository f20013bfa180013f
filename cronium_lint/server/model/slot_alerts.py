"""The alerts about single slots, for what doesn't show in a job's health. The watchdog raises all others."""

from collections.abc import Sequence

from cronium_lint.base.instants import readable
from cronium_lint.server.model.alert import NEXT, Alert, why_command
from cronium_lint.server.model.job import Job
from cronium_lint.server.model.outcome import Reason
from cronium_lint.server.model.slot import Slot


def may_not_have_started(job: Job, slot: Slot) -> Alert:
    advice = f"look at the workflow's runs; if this one is missing, see {why_command(job.name, slot.due)}"
    return _warning(job, f"{job.name} may not have started", slot, advice, topic="runs may not have started")


def not_keeping_up(job: Job, slot: Slot, history: Sequence[Slot]) -> Alert | None:
    """Return an alert if this is its schedule's second superseded slot in a row.

    `history` is newest first, and includes the slot.
    """
    same_schedule = [other for other in history if other.kind is slot.kind and other.entry == slot.entry]
    if len(_streak(same_schedule, Reason.SUPERSEDED)) != 2:
        return None
    title = f"{job.name} is not keeping up: two slots in a row were superseded"
    advice = "see 'cronium forecast'; add spread=, or raise dispatches-per-minute"
    return _warning(job, title, slot, advice, topic="schedules are not keeping up")


def over_hourly_limit(job: Job, slot: Slot) -> Alert:
    title = f"{job.name} asks for more runs than the policy allows"
    advice = (
        "make it run less often, or ask whoever runs cronium for a higher max-runs-per-hour; "
        "until then, such slots are skipped with no further alert"
    )
    return _warning(job, title, slot, advice, topic="jobs ask for more runs than the policy allows")


def _streak(slots: Sequence[Slot], reason: Reason) -> list[Slot]:
    """Return the slots at the start of the list that have this reason."""
    streak = []
    for slot in slots:
        if slot.reason is not reason:
            break
        streak.append(slot)
    return streak


def _warning(job: Job, title: str, slot: Slot, advice: str, topic: str) -> Alert:
    due = readable(slot.due, slot.entry.schedule.zone)
    facts = (("Slot", due), ("Detail", slot.detail), (NEXT, advice))
    return Alert("warning", title, facts, topic=topic, job=job.name, at=slot.due)
