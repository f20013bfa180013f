"""The dispatcher's own alerts, for what doesn't show in a job's health. The watchdog raises all others."""

from collections.abc import Sequence

from cronium_lint.base.instants import readable
from cronium_lint.server.dispatcher.decisions import Blocker
from cronium_lint.server.model.alert import Alert
from cronium_lint.server.model.job import Job
from cronium_lint.server.model.outcome import Reason
from cronium_lint.server.model.slot import Slot


def may_not_have_started(job: Job, slot: Slot) -> Alert:
    advice = "look at the workflow's runs, and use 'cronium trigger' if this one is missing"
    return _warning(f"{job.name} may not have started", slot, advice)


def blocked_for_too_long(job: Job, slot: Slot, blocker: Blocker, earlier: Sequence[Slot]) -> Alert | None:
    """Return an alert if this is the first overtime skip beyond max-runtime. `earlier` is newest first.

    Someone else's run that never ends would otherwise stop the job for good, with its health still ok.
    """
    is_ours = blocker.run_id is None or any(other.run_id == blocker.run_id for other in earlier)
    if is_ours:  # the watchdog calls it overdue
        return None
    skips = _streak(earlier, Reason.OVERTIME)
    if not skips:
        return None
    blocked_since = skips[-1].due
    previous_due = skips[0].due
    if not previous_due - blocked_since < slot.entry.options.max_runtime <= slot.due - blocked_since:
        return None
    title = f"{job.name} has been skipped for longer than its max-runtime"
    return _warning(title, slot, "cancel that run if it is stuck")


def not_keeping_up(job: Job, slot: Slot, history: Sequence[Slot]) -> Alert | None:
    """Return an alert if this is its schedule's second superseded slot in a row.

    `history` is newest first, and includes the slot.
    """
    same_schedule = [other for other in history if other.kind is slot.kind and other.entry == slot.entry]
    if len(_streak(same_schedule, Reason.SUPERSEDED)) != 2:
        return None
    title = f"{job.name} is not keeping up: two slots in a row were superseded"
    return _warning(title, slot, "see 'cronium forecast'; add spread=, or raise dispatches-per-minute")


def _streak(slots: Sequence[Slot], reason: Reason) -> list[Slot]:
    """Return the slots at the start of the list that have this reason."""
    streak = []
    for slot in slots:
        if slot.reason is not reason:
            break
        streak.append(slot)
    return streak


def _warning(title: str, slot: Slot, advice: str) -> Alert:
    due = readable(slot.due, slot.entry.schedule.zone)
    return Alert("warning", title, (("Slot", due), ("Detail", slot.detail), ("Next", advice)))
