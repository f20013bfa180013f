"""A slot as every command's JSON shows it."""

from datetime import timedelta

from cronium_lint.base.instants import iso, iso_or_none
from cronium_lint.server.model.job import Job
from cronium_lint.server.model.outcome import State
from cronium_lint.server.model.slot import Kind, Slot


def lateness(slot: Slot) -> timedelta | None:
    """From when it was to be sent until it was. Only a scheduled slot can be late."""
    if slot.state is State.SENT and slot.kind is Kind.SCHEDULED and slot.attempted_at:
        return max(slot.attempted_at - slot.send_at, timedelta())
    return None


def slot_json(job: Job, slot: Slot) -> dict[str, object]:
    late = lateness(slot)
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
        "sent_at": iso_or_none(slot.attempted_at if slot.state is State.SENT else None),
        "late_seconds": None if late is None else round(late.total_seconds(), 3),
        "run_id": slot.run_id,
        "run_url": slot.run_url,
        "conclusion": slot.conclusion,
    }
