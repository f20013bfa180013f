"""What became of a slot, in words, and what to do about it."""

from shlex import quote

from cronium_lint.base.durations import format_duration
from cronium_lint.base.instants import iso, readable
from cronium_lint.base.redaction import redact
from cronium_lint.server.model.health import Health
from cronium_lint.server.model.job import Job
from cronium_lint.server.model.outcome import State, meaning_of
from cronium_lint.server.model.slot import Kind, Slot
from cronium_lint.server.report.slots import lateness

_AFTER_VERDICT = {
    Health.OK: "Nothing.",
    Health.FAILED: "Read the run's log, mend the cause and then: {trigger}",
    Health.STALE: "Find out why the run left no usable artifact and then: {trigger}",
    Health.DEGRADED: "Read the run's log. Its artifact is there, so it may not need another run.",
}


def label(slot: Slot) -> str:
    return f"{slot.state} ({slot.reason})" if slot.reason else slot.state


def what_happened(slot: Slot) -> str:
    """The dispatcher's part, without the state's name."""
    zone, facts = slot.entry.schedule.zone, []
    if (late := lateness(slot)) is not None:
        spread = ", not counting spread=" if slot.send_at != slot.due else ""
        facts.append(f"{format_duration(late)} after it was due{spread}")
    elif slot.state in (State.SENT, State.SENDING) and slot.attempted_at:
        facts.append(f"at {readable(slot.attempted_at, zone)}")
    elif slot.state is State.QUEUED:
        facts.append(f"to be sent from {readable(slot.ready_at, zone)}")
    return redact("; ".join(filter(None, [*facts, slot.detail])))


def run_result(slot: Slot) -> str:
    """The watchdog's part, as far as it has got."""
    if slot.state is not State.SENT:
        return ""
    result = (slot.conclusion or slot.run_status or "").replace("_", " ")
    if slot.verdict in (None, Health.OK, Health.FAILED):
        return result or slot.verdict or "not looked at yet"
    return f"{result}, but {slot.verdict}" if result else str(slot.verdict)


def trigger_command(job: Job, slot: Slot) -> str:
    command = f"cronium trigger {quote(job.name)}"
    if slot.kind is Kind.MANUAL or not any(entry.schedule.holds(slot.due) for entry in job.entries):
        return command  # --at takes only the present schedules' due times
    # A repair or a backfill may follow a try that was sent.
    again = slot.state in (State.SENT, State.UNKNOWN) or slot.kind is not Kind.SCHEDULED
    return f"{command} --at {iso(slot.due)}" + " --again" * again


def next_step(job: Job, slot: Slot) -> str:
    if not job.entries:
        return "Nothing, if it was meant to leave the registry. Else run 'cronium lint' and 'cronium sync'."
    if slot.is_open:
        return "Wait: the dispatcher is still working on it."
    if slot.reason:
        step = meaning_of(slot.reason).advice
    elif slot.verdict:
        step = _AFTER_VERDICT.get(Health(slot.verdict), "Look at the workflow's runs on GitHub.")
    elif slot.run_status:
        step = "Wait for the run to end."
    else:
        step = "Open the run on GitHub, or have 'cronium watch' record how it ends."
    return step.format(trigger=trigger_command(job, slot))
