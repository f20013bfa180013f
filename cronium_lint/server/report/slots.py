"""How a slot is shown: as JSON, and in words that say what became of it and what to do about it."""

import shlex
from datetime import timedelta

from cronium_lint.base.durations import format_duration
from cronium_lint.base.instants import iso, iso_or_none, readable
from cronium_lint.base.redaction import redact
from cronium_lint.model.run import STARTUP_FAILURE
from cronium_lint.server.model.health import Health
from cronium_lint.server.model.job import Job
from cronium_lint.server.model.outcome import Obstacle, State, meaning_of
from cronium_lint.server.model.slot import Kind, Slot

# {trigger} stands for the command that runs the slot.
_ADVICE_BY_VERDICT = {
    Health.OK: "Nothing.",
    Health.FAILED: "Read the run's log, mend the cause and then: {trigger}",
    Health.STALE: "Find out why the run left no usable artifact and then: {trigger}",
    Health.DEGRADED: "Read the run's log. Its artifact is there, so it may not need another run.",
}
_ADVICE_BY_OBSTACLE = {
    Obstacle.UNAUTHORIZED: "Replace the token or the App's key, restart the dispatcher and then: {trigger}",
    Obstacle.STUCK_RUN: "Cancel the unfinished run if it is stuck. If it isn't, raise max-runtime.",
}
_ADVICE_FOR_STARTUP_FAILURE = (
    "The run has no log. Open it on GitHub, and mend the workflow file or the Actions policy that blocks "
    "cronium's user or workflow_dispatch. Then: {trigger}"
)


def slot_json(job: Job, slot: Slot) -> dict[str, object]:
    """Return a slot as every command's JSON shows it."""
    sent_at = None
    if slot.state is State.SENT:
        sent_at = slot.attempted_at
    late_seconds = None
    late = lateness(slot)
    if late is not None:
        late_seconds = round(late.total_seconds(), 3)
    return {
        "job": job.name,
        "due": iso(slot.due),
        "send_at": iso(slot.send_at),
        "kind": slot.kind,
        "state": slot.state,
        "reason": slot.reason,
        "detail": slot.detail,
        "schedule": slot.entry.schedule.text,
        "timezone": slot.entry.schedule.zone_name,
        "line": slot.entry.line,
        "ref": slot.ref or slot.entry.options.ref,
        "inputs": slot.inputs,
        "sent_at": iso_or_none(sent_at),
        "late_seconds": late_seconds,
        "run_id": slot.run_id,
        "run_url": slot.run_url,
        "conclusion": slot.conclusion,
    }


def lateness(slot: Slot) -> timedelta | None:
    """Return how long after its send time a slot was sent. Only a scheduled slot can be late."""
    if slot.state is State.SENT and slot.kind is Kind.SCHEDULED and slot.attempted_at:
        return max(slot.attempted_at - slot.send_at, timedelta())
    return None


def label(slot: Slot) -> str:
    """Return text like 'sent' or 'skipped (paused)'."""
    if slot.reason:
        return f"{slot.state} ({slot.reason})"
    return slot.state


def what_happened(slot: Slot) -> str:
    """Return what the dispatcher did with the slot, without the name of its state. It may be empty."""
    facts = []
    timing = _timing(slot)
    if timing:
        facts.append(timing)
    if slot.detail:
        facts.append(slot.detail)
    return redact("; ".join(facts))


def run_result(slot: Slot) -> str:
    """Return what the watchdog has learned of the slot's run so far, or "" if it wasn't sent."""
    if slot.state is not State.SENT:
        return ""
    status = slot.conclusion or slot.run_status
    if not status:
        return slot.verdict or "not looked at yet"
    result = status.replace("_", " ")
    if slot.verdict in (None, Health.OK, Health.FAILED):
        return result  # the verdict would add nothing
    return f"{result}, but {slot.verdict}"


def next_step(job: Job, slot: Slot) -> str:
    """Return what a person should do about the slot."""
    if not job.entries:
        return "Nothing, if it was meant to leave the registry. Else run 'cronium lint' and 'cronium sync'."
    if slot.is_open and slot.obstacle is Obstacle.UNAUTHORIZED:
        return "It is retried until its deadline. If the 401 lasts, replace the token or the App's key."
    if slot.is_open and slot.state is State.UNKNOWN:
        return "Wait, and don't trigger it: its run may have started, and the dispatcher is looking for it."
    if slot.is_open:
        return "Wait: the dispatcher is still working on it."
    if slot.obstacle in _ADVICE_BY_OBSTACLE:
        advice = _ADVICE_BY_OBSTACLE[slot.obstacle]
    elif slot.conclusion == STARTUP_FAILURE:
        advice = _ADVICE_FOR_STARTUP_FAILURE
    elif slot.reason:
        advice = meaning_of(slot.reason).advice
    elif slot.verdict:
        advice = _ADVICE_BY_VERDICT.get(slot.verdict, "Look at the workflow's runs on GitHub.")
    elif slot.run_status:
        advice = "Wait for the run to end."
    else:
        advice = "Open the run on GitHub, or have 'cronium watch' record how it ends."
    return advice.format(trigger=trigger_command(job, slot))


def trigger_command(job: Job, slot: Slot) -> str:
    """Return the shell command that runs the slot's work."""
    command = f"cronium trigger {shlex.quote(job.name)}"
    if slot.kind is Kind.MANUAL or not job.entries_due_at(slot.due):
        return command  # --at takes only the due times of the current schedules
    command += f" --at {iso(slot.due)}"
    # A repair or a backfill may follow a try that was sent.
    may_have_run = slot.state in (State.SENT, State.UNKNOWN) or slot.kind is not Kind.SCHEDULED
    if may_have_run:
        command += " --again"
    return command


def _timing(slot: Slot) -> str | None:
    """Return when the slot was sent or will be, in words."""
    late = lateness(slot)
    if late is not None:
        timing = f"{format_duration(late)} after it was due"
        if slot.send_at != slot.due:
            timing += ", not counting spread="
        return timing
    zone = slot.entry.schedule.zone
    if slot.state in (State.SENT, State.SENDING) and slot.attempted_at:
        return f"at {readable(slot.attempted_at, zone)}"
    if slot.state is State.QUEUED:
        return f"to be sent from {readable(slot.ready_at, zone)}"
    return None
