"""Stores a pass. An alert is written in the transaction that stores its cause, so a crash loses neither."""

import logging
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from cronium_lint.base.settings import Settings
from cronium_lint.server.ledger import timestamps
from cronium_lint.server.ledger.ledger import Ledger, Transaction
from cronium_lint.server.model.alert import Alert
from cronium_lint.server.model.counters import lateness_counters
from cronium_lint.server.model.health import Health, JobState
from cronium_lint.server.model.job import Job, JobKey
from cronium_lint.server.model.slot import Kind, Slot
from cronium_lint.server.model.verdict import Verdict
from cronium_lint.server.watchdog.evaluation import Evaluation
from cronium_lint.server.watchdog.notices import is_outage, linked, messages

log = logging.getLogger(__name__)

_JOBS_AT_ONCE = 100  # few, since the dispatcher may be waiting for the write lock


class Recorder:
    def __init__(self, settings: Settings, ledger: Ledger, web_url: str) -> None:
        self._settings, self._ledger, self._web_url = settings, ledger, web_url

    def record(
        self,
        checkups: Sequence[Evaluation],
        verdicts: Sequence[Verdict],
        retired: Sequence[Job],
        before: Mapping[JobKey, JobState],
        instants: Mapping[str, datetime],
        now: datetime,
    ) -> None:
        """`retired` are jobs that have left the registry."""
        slots: dict[JobKey, list[Slot]] = defaultdict(list)
        for slot in filter(None, (verdict.slot for verdict in verdicts)):
            slots[slot.job].append(slot)
        changed = [
            one
            for one in checkups
            if one.job.key in slots or one.watch != before.get(one.job.key, JobState())
        ]
        quiet = [one for one in changed if not one.notices]
        for start in range(0, len(quiet), _JOBS_AT_ONCE):
            with self._ledger.write() as tx:
                _save(tx, quiet[start : start + _JOBS_AT_ONCE], slots, now)
        with self._ledger.write() as tx:
            _save(tx, self._announce(tx, [one for one in changed if one.notices], now), slots, now)
            tx.slots.save_verdicts(slot for left in slots.values() for slot in left)
            for job in retired:
                if before[job.key].has_issue:
                    tx.outbox.add_for_issue(
                        Alert("success", f"{job.name} is no longer scheduled"), job.key, now
                    )
                tx.job_states.delete(job.key)
            tx.timestamps.set({timestamps.WATCHDOG_HEARTBEAT: now, **instants})

    def _announce(self, tx: Transaction, checkups: Sequence[Evaluation], now: datetime) -> list[Evaluation]:
        notices = [notice for checkup in checkups for notice in checkup.notices]
        for channel, alert in messages(notices, self._settings.channels, self._web_url):
            level = logging.INFO if alert.tone == "success" else logging.WARNING
            reach = f"for {channel}" if self._settings.channels else "no channel is set"
            log.log(level, "alert (%s): %s", reach, alert.title)
            tx.outbox.add(alert, [channel], now)
        wants_issues, announced = self._settings.issues and not is_outage(notices), []
        for checkup in checkups:
            has_issue = checkup.watch.has_issue
            for notice in checkup.notices:
                opens = (
                    notice.event == "opened" and wants_issues and notice.verdict.health is not Health.DISABLED
                )
                if has_issue or opens:
                    tx.outbox.add_for_issue(linked(notice, self._web_url), notice.job.key, now)
                    has_issue = notice.event != "recovered"
            announced.append(replace(checkup, watch=replace(checkup.watch, has_issue=has_issue)))
        return announced


def _save(
    tx: Transaction, checkups: Sequence[Evaluation], slots: dict[JobKey, list[Slot]], now: datetime
) -> None:
    """Takes the checkups' slots out of `slots`."""
    judged = [slot for checkup in checkups for slot in slots.pop(checkup.job.key, ())]
    tx.slots.save_verdicts(judged)
    tx.job_states.save({checkup.job.key: checkup.watch for checkup in checkups})
    tx.slots.add([checkup.repair for checkup in checkups if checkup.repair], now)
    counters: Counter[str] = Counter()
    for slot in judged:
        if slot.verdict and slot.started_at and slot.kind is Kind.SCHEDULED:
            counters.update(lateness_counters("started", slot.started_at - slot.send_at))
    tx.counters.add(counters)
