"""Writes what happens to slots into the ledger, with the counters, log lines and alerts that go with it."""

import logging
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from itertools import takewhile

from cronium_lint.base.durations import SECOND, format_duration
from cronium_lint.base.instants import iso, readable
from cronium_lint.base.text import count
from cronium_lint.server.dispatcher.catalog import Catalog
from cronium_lint.server.ledger.lease import Lease
from cronium_lint.server.ledger.ledger import Transaction
from cronium_lint.server.model.alert import Alert
from cronium_lint.server.model.counters import outcome_counters
from cronium_lint.server.model.job import Job
from cronium_lint.server.model.outcome import Reason, State
from cronium_lint.server.model.slot import Kind, Slot

log = logging.getLogger(__name__)

_MOST_SKIPS = 500


class SlotRecorder:
    def __init__(self, duty: Lease, *, dry_run: bool) -> None:
        self.read, self.write = duty.ledger.read, duty.write
        self._dry_run = dry_run
        self._unlogged: list[tuple[Job, Slot]] = []
        with self.read() as tx:
            self.catalog = Catalog(tx.repositories.all())

    def record(self, tx: Transaction, new: Sequence[Slot], now: datetime) -> None:
        tx.slots.add(new, now)
        tx.counters.add(outcome_counters(new))
        closed = Counter((slot.job, slot.state, slot.reason) for slot in new if not slot.is_open)
        for (job, state, reason), number in closed.items():
            level = logging.WARNING if state is State.MISSED else logging.INFO
            facts = {"job": self.catalog.job(job).name, "state": state, "reason": reason, "slots": number}
            log.log(
                level,
                "%s: %s %s (%s)",
                facts["job"],
                count(number, "slot"),
                state,
                reason,
                extra={"facts": facts},
            )

    def save(self, tx: Transaction, changed: Sequence[Slot], now: datetime) -> None:
        tx.slots.save_progress(changed, now)
        tx.counters.add(outcome_counters(changed))
        for slot in changed:
            if not slot.is_open:
                self._unlogged.append((job := self.catalog.job(slot.job), slot))
                if slot.state is not State.SENT and (alert := _alert(tx, job, slot)):
                    tx.outbox.add(alert, slot.entry.options.notify, now)

    def write_log(self) -> None:
        """Apart from `save`, so that log lines can wait until a burst is out."""
        unlogged, self._unlogged = self._unlogged, []
        for job, slot in unlogged:
            self._log(job, slot)

    def _log(self, job: Job, slot: Slot) -> None:
        facts = {
            "job": job.name,
            "due": iso(slot.due),
            "state": slot.state,
            "reason": slot.reason,
            "run": slot.run_url,
        }
        if slot.state is not State.SENT:
            outcome = f"{slot.state} ({slot.reason}): {slot.detail}"
        elif self._dry_run:
            outcome = f"would be sent to {slot.ref or 'the default branch'} with inputs {slot.inputs}"
        else:
            late = format_duration((slot.attempted_at or slot.send_at) - slot.send_at)
            outcome = " ".join(filter(None, [f"sent after {late}", slot.detail, slot.run_url]))
        kind = "" if slot.kind is Kind.SCHEDULED else f" ({slot.kind})"
        log.log(
            _level(slot), "%s due %s%s: %s", job.name, facts["due"], kind, outcome, extra={"facts": facts}
        )


def _level(slot: Slot) -> int:
    if slot.state is State.MISSED or slot.reason in ("disabled", "not-found", "superseded"):
        return logging.WARNING  # a workflow that was just deleted or disabled is an expected refusal
    return logging.INFO if slot.state in (State.SENT, State.SKIPPED) else logging.ERROR


def _alert(tx: Transaction, job: Job, slot: Slot) -> Alert | None:
    """The watchdog tells of everything else."""
    due = ("Slot", readable(slot.due, slot.entry.schedule.zone))
    if slot.state is State.UNKNOWN:
        advice = ("Next", "look at the workflow's runs, and use 'cronium trigger' if this one is missing")
        return Alert("warning", f"{job.name} may not have started", (due, ("Detail", slot.detail), advice))
    if slot.reason is Reason.OVERTIME and slot.kind is Kind.SCHEDULED and _has_just_starved(tx, slot):
        advice = ("Next", "cancel that run if it is stuck")
        title = f"{job.name} has been skipped for longer than its max-runtime"
        return Alert("warning", title, (due, ("Detail", slot.detail), advice))
    if slot.reason is Reason.SUPERSEDED and slot.kind is Kind.SCHEDULED:
        history = tx.slots.of_job(job.key, last=slot.due, limit=50)
        alike = [one for one in history if one.kind is slot.kind and one.entry == slot.entry]
        if [one.reason is Reason.SUPERSEDED for one in alike[:3]] in ([True, True], [True, True, False]):
            advice = ("Next", "see 'cronium forecast'; add spread=, or raise dispatches-per-minute")
            title = f"{job.name} is not keeping up: two slots in a row were superseded"
            return Alert("warning", title, (due, ("Detail", slot.detail), advice))
    return None


def _has_just_starved(tx: Transaction, slot: Slot) -> bool:
    """Someone else's run that never ends would stop the job for good, with its health still ok."""
    limit = slot.entry.options.max_runtime
    history = tx.slots.of_job(slot.job, last=slot.due - SECOND, limit=_MOST_SKIPS)
    streak = list(takewhile(lambda one: one.reason is Reason.OVERTIME, history))
    is_ours = any(
        one.run_url and one.run_url in slot.detail for one in history
    )  # so the watchdog calls it overdue
    return (
        bool(streak) and not is_ours and streak[0].due - streak[-1].due < limit <= slot.due - streak[-1].due
    )
