"""The last step of a pass: storing its verdicts and job states, and queuing its repairs and alerts.

An alert is queued in the same transaction that stores its cause, so a crash can't keep one without the other.
"""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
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
from cronium_lint.server.watchdog.evaluation import Evaluation, Notice
from cronium_lint.server.watchdog.incidents import Event
from cronium_lint.server.watchdog.notices import (
    channel_alerts,
    is_due_to_outage,
    is_outage,
    issue_alert,
    late_issue_alert,
)
from cronium_lint.server.watchdog.observations import Observations
from cronium_lint.server.watchdog.selection import Selection

log = logging.getLogger(__name__)

_JOBS_PER_TRANSACTION = 100  # few, since the dispatcher may be waiting for the write lock


class Recorder:
    """Writes the results of passes to the ledger."""

    def __init__(self, settings: Settings, ledger: Ledger, web_url: str) -> None:
        self._settings = settings
        self._ledger = ledger
        self._web_url = web_url

    def record(
        self,
        selection: Selection,
        states_before: Mapping[JobKey, JobState],
        observed: Sequence[Observations],
        evaluations: Sequence[Evaluation],
        now: datetime,
    ) -> None:
        """Store one pass.

        Jobs that have nothing to announce are saved in small batches. The others share one transaction,
        since one alert may be about them all.
        """
        judged = _judged_slots_by_job(observed)
        quiet = []
        with_notices = []
        for evaluation in evaluations:
            key = evaluation.job.key
            has_changed = key in judged or evaluation.job_state != states_before.get(key, JobState())
            if evaluation.notices or self._late_issue_alert(evaluation, now):
                with_notices.append(evaluation)
            elif has_changed:
                quiet.append(evaluation)

        # A job that has left the registry has no evaluation, but may still have slots and a state.
        evaluated = {evaluation.job.key for evaluation in evaluations}
        slots_of_removed_jobs = []
        for key, slots in judged.items():
            if key not in evaluated:
                slots_of_removed_jobs += slots
        removed_jobs = []
        for key in states_before:
            if key not in evaluated and key.repository in selection.repositories:
                removed_jobs.append(Job(selection.repositories[key.repository], key.workflow))

        for start in range(0, len(quiet), _JOBS_PER_TRANSACTION):
            with self._ledger.write() as tx:
                _save_jobs(tx, quiet[start : start + _JOBS_PER_TRANSACTION], judged, now)

        self._save_and_announce(with_notices, judged, now)
        with self._ledger.write() as tx:
            tx.slots.save_verdicts(slots_of_removed_jobs)
            for job in removed_jobs:
                _forget_job(tx, job, states_before[job.key], now)
            _save_timestamps(tx, selection.to_refresh, now)

    def _save_and_announce(
        self, evaluations: Sequence[Evaluation], judged: Mapping[JobKey, Sequence[Slot]], now: datetime
    ) -> None:
        """Save jobs together with their alerts. Those are worded first, which can take seconds."""
        if not evaluations:
            return
        notices: list[Notice] = []
        for evaluation in evaluations:
            notices += evaluation.notices
        alerts = channel_alerts(notices, self._settings.channels, self._web_url)
        announced, issue_alerts = self._plan_issues(evaluations, now, is_outage=is_outage(notices))

        with self._ledger.write(may_be_long=len(announced) > _JOBS_PER_TRANSACTION) as tx:
            for channel, alert in alerts:
                self._log_alert(channel, alert)
                tx.outbox.add(alert, [channel], now)
            for key, alert in issue_alerts.items():
                tx.outbox.add_for_issue(alert, key, now)
            _save_jobs(tx, announced, judged, now)

    def _plan_issues(
        self, evaluations: Sequence[Evaluation], now: datetime, *, is_outage: bool
    ) -> tuple[list[Evaluation], dict[JobKey, Alert]]:
        """Return the evaluations with `has_issue` up to date, and the alert for each issue that changes."""
        may_open_issues = self._settings.issues and not is_outage
        alerts = {}
        announced = []
        for evaluation in evaluations:
            state = evaluation.job_state
            if state.has_issue or (may_open_issues and _deserves_issue(evaluation)):
                alert = issue_alert(evaluation.notices, state, self._web_url)
            else:
                alert = self._late_issue_alert(evaluation, now)
            if alert:
                leaves_issue_open = alert.tone != "success"
                if state.has_issue or leaves_issue_open:
                    alerts[evaluation.job.key] = alert
                state = replace(state, has_issue=leaves_issue_open)
            announced.append(replace(evaluation, job_state=state))
        return announced, alerts

    def _late_issue_alert(self, evaluation: Evaluation, now: datetime) -> Alert | None:
        if not self._settings.issues:
            return None
        return late_issue_alert(evaluation, now, self._web_url)

    def _log_alert(self, channel: str, alert: Alert) -> None:
        level = logging.WARNING
        if alert.tone == "success":
            level = logging.INFO
        if self._settings.channels:
            log.log(level, "alert (for %s): %s", channel, alert.title)
        else:
            log.log(level, "alert (no channel is set): %s", alert.title)


def _judged_slots_by_job(observed: Iterable[Observations]) -> dict[JobKey, list[Slot]]:
    """Return the slots that this pass has a verdict on, as they should be saved."""
    by_job = defaultdict(list)
    for observations in observed:
        for verdict in observations.verdicts.values():
            if verdict.slot:
                by_job[verdict.slot.job].append(verdict.slot)
    return by_job


def _deserves_issue(evaluation: Evaluation) -> bool:
    for notice in evaluation.notices:
        if notice.verdict.health is Health.DISABLED or is_due_to_outage(notice):
            continue
        if notice.event is Event.OPENED:
            return True
    return False


def _save_jobs(
    tx: Transaction, evaluations: Sequence[Evaluation], judged: Mapping[JobKey, Sequence[Slot]], now: datetime
) -> None:
    """Save the jobs' judged slots and their states, and queue their repairs."""
    slots: list[Slot] = []
    states = {}
    repairs = []
    for evaluation in evaluations:
        slots += judged.get(evaluation.job.key, ())
        states[evaluation.job.key] = evaluation.job_state
        if evaluation.repair:
            repairs.append(evaluation.repair)

    tx.slots.save_verdicts(slots)
    tx.job_states.save(states)
    tx.slots.add(repairs, now)
    tx.counters.add(_count_start_lateness(slots))


def _count_start_lateness(slots: Iterable[Slot]) -> Counter[str]:
    """Count how late the scheduled runs started. A run is counted at its first attempt's final verdict."""
    counters: Counter[str] = Counter()
    for slot in slots:
        if slot.verdict and slot.started_at and slot.kind is Kind.SCHEDULED and slot.run_attempt == 1:
            counters.update(lateness_counters("started", slot.started_at - slot.send_at))
    return counters


def _forget_job(tx: Transaction, job: Job, state: JobState, now: datetime) -> None:
    """Delete the state of a job that has left the registry, and have its issue closed."""
    if state.has_issue:
        tx.outbox.add_for_issue(Alert("success", f"{job.name} is no longer scheduled"), job.key, now)
    tx.job_states.delete(job.key)


def _save_timestamps(tx: Transaction, refreshed: Iterable[int], now: datetime) -> None:
    """Save the watchdog's heartbeat, and note which repositories have had their turn to be refreshed."""
    instants = {timestamps.WATCHDOG_HEARTBEAT: now}
    for key in refreshed:
        instants[f"{timestamps.WORKFLOW_STATES_READ}{key}"] = now
    tx.timestamps.set(instants)
