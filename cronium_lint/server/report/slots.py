"""How a slot is shown: as JSON, and in words that say what became of it."""

from datetime import timedelta

from cronium_lint.base.durations import format_duration
from cronium_lint.base.instants import iso, iso_or_none, readable
from cronium_lint.base.redaction import redact
from cronium_lint.model.run import in_plain_words
from cronium_lint.server.model.health import Health
from cronium_lint.server.model.job import Job
from cronium_lint.server.model.outcome import Obstacle, State
from cronium_lint.server.model.slot import Kind, Slot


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
        "commit": slot.commit,
        "conclusion": slot.conclusion,
        "cause": slot.cause,
        "asked_by": slot.asked_by,
        "asked_because": slot.asked_because,
    }


def lateness(slot: Slot) -> timedelta | None:
    """Return how long after its send time a slot was sent. Only a scheduled slot can be late."""
    if slot.state is State.SENT and slot.kind is Kind.SCHEDULED and slot.attempted_at:
        return max(slot.attempted_at - slot.send_at, timedelta())
    return None


def label(slot: Slot) -> str:
    """Return text like 'sent' or 'skipped (paused)'."""
    if slot.is_pretended:
        return "would be sent"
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
    if slot.asked_by:
        facts.append(who_asked(slot))
    return redact("; ".join(facts))


def run_result(slot: Slot) -> str:
    """Return what the watchdog has learned of the slot's run so far, or "" if it wasn't sent."""
    if slot.state is not State.SENT or slot.is_pretended:
        return ""
    status = slot.conclusion or slot.run_status
    if not status:
        return slot.verdict or "not looked at yet"
    result = in_plain_words(status)
    if slot.verdict in (None, Health.OK, Health.FAILED):
        return result  # the verdict would add nothing
    return f"{result}, but {slot.verdict}"


def has_gone_wrong(slot: Slot) -> bool:
    """Return whether the slot's work should have been done, and wasn't done well or may not have been."""
    if slot.state in (State.MISSED, State.REFUSED, State.UNKNOWN) or slot.obstacle is Obstacle.STUCK_RUN:
        return True
    return slot.verdict is not None and slot.verdict.is_problem


def who_asked(slot: Slot) -> str:
    """Return who triggered the slot and why, or "" if nobody did."""
    if slot.asked_by is None:
        return ""
    if slot.asked_because is None:
        return f"asked for by {slot.asked_by}"
    return f"asked for by {slot.asked_by}: {slot.asked_because}"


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
