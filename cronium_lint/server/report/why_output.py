"""What `why` prints, as text and as JSON."""

from datetime import UTC, datetime

import click

from cronium_lint.base.instants import iso, readable
from cronium_lint.base.text import printable, quoted
from cronium_lint.schedule.words import in_words
from cronium_lint.server.model.alert import NEXT, Fact
from cronium_lint.server.model.job import Job
from cronium_lint.server.model.outcome import State
from cronium_lint.server.model.slot import Kind, Slot
from cronium_lint.server.report.slots import label, run_result, slot_json, what_happened
from cronium_lint.server.report.status_output import error_json
from cronium_lint.server.report.why import Answer, NoSlotReason

_NO_SLOT = "none"  # shown in place of a state
_HEADING_GAP = 2


def answer_text(job: Job, at: datetime, answer: Answer) -> str:
    outcome = click.style(outcome_of(answer), bold=True)
    facts = [*answer_facts(job, at, answer), (NEXT, answer.advice.in_shell)]
    width = max(len(heading) for heading, _ in facts) + _HEADING_GAP
    lines = [f"{printable(job.name)}: {outcome}", ""]
    for heading, text in facts:
        dimmed = click.style(heading.ljust(width), dim=True)
        lines.append(f"  {dimmed}{printable(text)}")
    return "\n".join(lines)


def answer_json(name: str, at: datetime, job: Job | None, answer: Answer) -> dict[str, object]:
    """Return the answer as JSON. `job` is None if the name belongs to no job."""
    run_url = None
    if answer.slots:
        run_url = answer.slots[0].run_url
    slots = []
    error = None
    if job:
        error = error_json(job)
        for slot in answer.slots:
            shown = slot_json(job, slot)
            shown["verdict"] = slot.verdict
            slots.append(shown)
    findings = [f"{heading}: {text}" for heading, text in answer.findings]
    return {
        "job": name,
        "at": iso(at),
        "state": answer.state or _NO_SLOT,
        "reason": answer.reason,
        "recorded": bool(answer.slots),
        "detail": answer.detail,
        "next_step": answer.advice.in_shell,
        "next_step_on_github": answer.advice.on_github,
        "notes": [*answer.notes, *findings],
        "error": error,
        "run_url": run_url,
        "schedules": [entry.to_json() for entry in answer.entries],
        "slots": slots,
    }


def outcome_of(answer: Answer) -> str:
    """Return text like 'missed (deadline)' or 'sent, and judged ok'."""
    if answer.slots and answer.slots[0].is_pretended:
        return label(answer.slots[0])
    outcome = str(answer.state or _NO_SLOT)
    if answer.reason:
        outcome += f" ({answer.reason})"
    if answer.state is State.SENT and answer.slots[0].verdict:
        outcome += f", and judged {answer.slots[0].verdict}"
    if answer.was_made_up_for:
        outcome += "; made up for since"
    return outcome


def answer_facts(job: Job, at: datetime, answer: Answer) -> list[Fact]:
    """Return the answer line by line, without its next step. Issues and the page show these too."""
    notes = [("Note", note) for note in answer.notes]
    return [*record_facts(job, at, answer), *answer.findings, *notes]


def record_facts(job: Job, at: datetime, answer: Answer) -> list[Fact]:
    """Return the lines about the schedule, the time, and what is on record for it."""
    facts = []
    distinct_sources = dict.fromkeys((entry.line, entry.working_schedule) for entry in answer.entries)
    for line, schedule in distinct_sources:
        source = f"{job.path}:{line}"
        facts.append(("Source", f"{source}  {quoted(schedule.text)}  {in_words(schedule)}"))
    if answer.reason is not NoSlotReason.BROKEN:  # which holds for any time
        facts.append(("Time", _local_and_utc(at, answer)))
    if not answer.slots:
        facts.append(("Cause", answer.detail))
    if answer.unrecorded:
        facts += _ref_and_inputs(answer.unrecorded)
    work_shown: list[Fact] = []
    for slot in answer.slots:
        facts.append(_slot_fact(slot))
        work = _ref_and_inputs(slot)
        if work != work_shown:  # a repair's are those of the slot above it
            facts += work
            work_shown = work
        if run_result(slot):
            facts.append(("Run", _describe_run(slot)))
    return facts


def _local_and_utc(at: datetime, answer: Answer) -> str:
    if answer.entries:
        zone = answer.entries[0].schedule.zone
        if zone is not UTC:
            return f"{readable(at, zone)}  ({readable(at)})"
    return readable(at)


def _slot_fact(slot: Slot) -> Fact:
    heading = slot.kind.capitalize()
    if slot.kind is Kind.SCHEDULED:
        heading = "Slot"
    summary = label(slot)
    details = what_happened(slot)
    if details:
        summary += f": {details}"
    return heading, summary


def _describe_run(slot: Slot) -> str:
    run = run_result(slot)
    if slot.ref and not slot.entry.options.ref:
        run += f"  on {slot.ref}"
    if slot.run_url:
        run += f"  {slot.run_url}"
    return run


def _ref_and_inputs(slot: Slot) -> list[Fact]:
    facts = []
    if slot.entry.options.ref:
        facts.append(("Ref", slot.entry.options.ref))
    inputs = [f"{name}={value}" for name, value in slot.inputs.items()]
    if inputs:
        facts.append(("Inputs", "  ".join(inputs)))
    return facts
