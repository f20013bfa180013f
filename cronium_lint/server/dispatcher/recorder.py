"""Writes slots to the ledger, together with the counters and alerts that go with them."""

from collections.abc import Sequence
from datetime import datetime

from cronium_lint.server.dispatcher.catalog import Catalog
from cronium_lint.server.dispatcher.slot_log import SlotLog
from cronium_lint.server.ledger import timestamps
from cronium_lint.server.ledger.ledger import Transaction
from cronium_lint.server.model import slot_alerts
from cronium_lint.server.model.alert import Alert
from cronium_lint.server.model.counters import outcome_counters
from cronium_lint.server.model.job import Job
from cronium_lint.server.model.outcome import Reason
from cronium_lint.server.model.slot import Kind, Slot

_HISTORY_FOR_SUPERSEDED = 50  # slots


class SlotRecorder:
    """The dispatcher's one way of writing slots. An alert is committed with its cause, or not at all."""

    def __init__(self, catalog: Catalog, log: SlotLog) -> None:
        self._catalog = catalog
        self._log = log

    def add(self, tx: Transaction, new: Sequence[Slot], now: datetime) -> None:
        """Write slots that have just been planned."""
        tx.slots.add(new, now)
        tx.counters.add(outcome_counters(new))
        closed = [(self._catalog.job(slot.job), slot) for slot in new if not slot.is_open]
        self._log.summarize(closed)
        # In reverse, so that each job's first such slot is the one that stays.
        first_over_limit = {slot.job: slot for slot in reversed(new) if slot.reason is Reason.POLICY}
        for slot in first_over_limit.values():
            _tell_of_hourly_limit(tx, self._catalog.job(slot.job), slot, now)

    def save(self, tx: Transaction, changed: Sequence[Slot], now: datetime) -> None:
        """Write slots that have moved on."""
        tx.slots.save_progress(changed, now)
        tx.counters.add(outcome_counters(changed))
        for slot in changed:
            if slot.is_open:
                continue
            job = self._catalog.job(slot.job)
            self._log.add(job, slot)
            alert = _alert_for(tx, job, slot)
            if alert:
                tx.outbox.add(alert, slot.entry.options.notify, now)


def _tell_of_hourly_limit(tx: Transaction, job: Job, slot: Slot, now: datetime) -> None:
    """Tell a job's owners that it exceeds the limit, once until its lines or the limit change."""
    if job.binding_limit is None:  # it was over a limit that has been lifted since
        return
    key = timestamps.over_limit_key(job.key, job.binding_limit, lines=len(job.entries))
    told_at = tx.timestamps.get(key)
    if told_at and all(job.first_seen(entry.schedule) <= told_at for entry in job.entries):
        return
    tx.timestamps.set({key: now})
    tx.outbox.add(slot_alerts.over_hourly_limit(job, slot), job.channels, now)


def _alert_for(tx: Transaction, job: Job, slot: Slot) -> Alert | None:
    if slot.reason is Reason.NO_ANSWER:
        return slot_alerts.may_not_have_started(job, slot)
    if slot.kind is Kind.SCHEDULED and slot.reason is Reason.SUPERSEDED:
        history = tx.slots.of_job(job.key, last=slot.due, limit=_HISTORY_FOR_SUPERSEDED)
        return slot_alerts.not_keeping_up(job, slot, history)
    return None
