"""The log lines that say what became of slots."""

import logging
from collections import Counter
from collections.abc import Iterable

from cronium_lint.base.durations import format_duration
from cronium_lint.base.instants import iso
from cronium_lint.base.text import count
from cronium_lint.server.model.job import Job
from cronium_lint.server.model.outcome import NewerReason, Reason, State, meaning_of
from cronium_lint.server.model.slot import Kind, Slot

log = logging.getLogger(__name__)


class SlotLog:
    """Logs each closed slot. Lines wait for `flush`, so that writing them doesn't slow a burst down."""

    def __init__(self) -> None:
        self._waiting: list[tuple[Job, Slot]] = []

    def add(self, job: Job, slot: Slot) -> None:
        self._waiting.append((job, slot))

    def flush(self) -> None:
        for job, slot in self._waiting:
            self._log(job, slot)
        self._waiting.clear()

    def summarize(self, closed: Iterable[tuple[Job, Slot]]) -> None:
        """Log at once, with one line for each job and reason. After downtime, there can be thousands."""
        totals = Counter((job.name, slot.state, slot.reason) for job, slot in closed)
        for (name, state, reason), number in totals.items():
            facts = {"job": name, "state": state, "reason": reason, "slots": number}
            slots = count(number, "slot")
            log.log(_level(reason), "%s: %s %s (%s)", name, slots, state, reason, extra={"facts": facts})

    def _log(self, job: Job, slot: Slot) -> None:
        facts = {
            "job": job.name,
            "due": iso(slot.due),
            "state": slot.state,
            "reason": slot.reason,
            "run": slot.run_url,
        }
        subject = f"{job.name} due {iso(slot.due)}"
        if slot.kind is not Kind.SCHEDULED:
            subject += f" ({slot.kind})"
        log.log(_level(slot.reason), "%s: %s", subject, self._describe(slot), extra={"facts": facts})

    def _describe(self, slot: Slot) -> str:
        if slot.state is not State.SENT:
            return f"{slot.state} ({slot.reason}): {slot.detail}"
        if slot.is_pretended:
            return f"would be sent to {slot.ref or 'the default branch'} with inputs {slot.inputs}"
        sent_at = slot.last_tried_at
        text = f"sent after {format_duration(sent_at - slot.send_at)}"
        if slot.detail:
            text += f" ({slot.detail})"
        if slot.run_url:
            text += f" {slot.run_url}"
        return text


def _level(reason: Reason | NewerReason | None) -> int:
    if reason is None:
        return logging.INFO
    return meaning_of(reason).log_level
