"""What `why` prints, as text and as JSON."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple

import click

from cronium_lint.base.instants import iso, readable
from cronium_lint.base.text import printable, quoted
from cronium_lint.schedule.words import in_words
from cronium_lint.server.model.job import Job
from cronium_lint.server.model.outcome import State
from cronium_lint.server.model.slot import Kind, Slot
from cronium_lint.server.report.slots import label, run_result, slot_json, what_happened
from cronium_lint.server.report.why import Answer
from cronium_lint.workflow.paths import WORKFLOWS_FOLDER

_NO_SLOT = "none"  # shown in place of a state
_HEADING_WIDTH = 9


class _Line(NamedTuple):
    """One line below the headline."""

    heading: str
    text: str


def answer_text(job: Job, at: datetime, answer: Answer) -> str:
    outcome = click.style(_outcome(answer), bold=True)
    lines = [f"{printable(job.name)}: {outcome}", ""]
    for line in _answer_lines(job, at, answer):
        heading = click.style(line.heading.ljust(_HEADING_WIDTH), dim=True)
        lines.append(f"  {heading}{printable(line.text)}")
    return "\n".join(lines)


def answer_json(name: str, at: datetime, job: Job | None, answer: Answer) -> dict[str, object]:
    """Return the answer as JSON. `job` is None if the name belongs to no job."""
    run_url = None
    if answer.slots:
        run_url = answer.slots[0].run_url
    slots = []
    if job:
        for slot in answer.slots:
            shown = slot_json(job, slot)
            shown["verdict"] = slot.verdict
            slots.append(shown)
    return {
        "job": name,
        "at": iso(at),
        "state": answer.state or _NO_SLOT,
        "reason": answer.reason,
        "recorded": bool(answer.slots),
        "detail": answer.detail,
        "next_step": answer.next_step,
        "notes": answer.notes,
        "run_url": run_url,
        "schedules": [entry.to_json() for entry in answer.entries],
        "slots": slots,
    }


def _outcome(answer: Answer) -> str:
    """Return text like 'missed (deadline)' or 'sent, and judged ok'."""
    outcome = str(answer.state or _NO_SLOT)
    if answer.reason:
        outcome += f" ({answer.reason})"
    if answer.state is State.SENT and answer.slots[0].verdict:
        outcome += f", and judged {answer.slots[0].verdict}"
    return outcome


def _answer_lines(job: Job, at: datetime, answer: Answer) -> Iterator[_Line]:
    for entry in answer.entries:
        source = f"{WORKFLOWS_FOLDER}/{job.workflow}:{entry.line}"
        yield _Line("Source", f"{source}  {quoted(entry.schedule.text)}  {in_words(entry.schedule)}")
    yield _Line("Time", _local_and_utc(at, answer))
    if not answer.slots:
        yield _Line("Cause", answer.detail)
    for slot in answer.slots:
        yield from _slot_lines(slot)
    for note in answer.notes:
        yield _Line("Note", note)
    yield _Line("Next", answer.next_step)


def _local_and_utc(at: datetime, answer: Answer) -> str:
    if answer.entries:
        zone = answer.entries[0].schedule.zone
        if zone is not UTC:
            return f"{readable(at, zone)}  ({readable(at)})"
    return readable(at)


def _slot_lines(slot: Slot) -> Iterator[_Line]:
    heading = slot.kind.capitalize()
    if slot.kind is Kind.SCHEDULED:
        heading = "Slot"
    summary = label(slot)
    details = what_happened(slot)
    if details:
        summary += f": {details}"
    yield _Line(heading, summary)

    inputs = [f"{name}={value}" for name, value in slot.inputs.items()]
    if inputs:
        yield _Line("Inputs", "  ".join(inputs))

    run = run_result(slot)
    if run:
        if slot.ref:
            run += f"  on {slot.ref}"
        if slot.run_url:
            run += f"  {slot.run_url}"
        yield _Line("Run", run)
