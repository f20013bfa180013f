"""A watchdog pass: choose what to look at, gather the facts, judge, and record it with its alerts."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from datetime import datetime
from functools import partial

from cronium_lint.base.durations import MINUTE, SECOND
from cronium_lint.base.instants import EPOCH
from cronium_lint.base.settings import Settings
from cronium_lint.github.client import GitHub
from cronium_lint.server.ledger import timestamps
from cronium_lint.server.ledger.ledger import Ledger, Transaction
from cronium_lint.server.model.health import Health, JobState
from cronium_lint.server.model.job import Job, JobKey, Repository
from cronium_lint.server.model.matching import look_back_to
from cronium_lint.server.model.outcome import Reason, State
from cronium_lint.server.model.slot import Slot
from cronium_lint.server.model.verdict import Verdict, final_verdict
from cronium_lint.server.watchdog.evaluation import Evaluation, Facts, evaluate
from cronium_lint.server.watchdog.observations import Gathered, Visit, gather
from cronium_lint.server.watchdog.recording import Recorder

_STATES_EVERY = 5 * MINUTE
_STATES_IN_BACKGROUND = 25  # repositories at a time, least recently asked first
_STATES_IN_A_FULL_PASS = 100
_SOONEST_POLL, _LATEST_POLL = 10 * SECOND, 5 * MINUTE
_MOST_FOLLOWED = 100  # runs of one job; a longer backlog is from before any watchdog ran


class Watchdog:
    def __init__(self, settings: Settings, ledger: Ledger, github: GitHub, *, dry_run: bool = False) -> None:
        self._ledger, self._github, self._dry_run = ledger, github, dry_run
        self._recorder = Recorder(settings, ledger, github.server.web_url)
        self._polled_at: dict[int, datetime] = {}
        self._states_at = EPOCH

    def check_everything(self) -> list[Evaluation]:
        with nullcontext() if self._dry_run else self._ledger.lock("watching", timeout=120):
            with self._ledger.read() as tx:
                repositories = {one.key: one for one in tx.repositories.all()}
                followed, stale = tx.slots.followed(), _least_recent(tx, repositories.values())
            return self._check(repositories, followed, stale[:_STATES_IN_A_FULL_PASS])

    def follow(self) -> None:
        """In the background: only where something is going on, and less often the longer a run takes."""
        now = self._ledger.clock()
        with self._ledger.lock("watching", timeout=120):
            with self._ledger.read() as tx:
                followed, stale = tx.slots.followed(), []
                if abs(now - self._states_at) >= _STATES_EVERY:
                    self._states_at = now
                    stale = _least_recent(tx, tx.repositories.all())[:_STATES_IN_BACKGROUND]
                waits = {key.repository: _LATEST_POLL for key in tx.job_states.unsettled()}
                for slot in followed:
                    age = (
                        now - slot.attempted_at
                        if slot.state is State.SENT and slot.attempted_at
                        else _SOONEST_POLL
                    )
                    wait = max(age / 2, _SOONEST_POLL)
                    waits[slot.job.repository] = min(waits.get(slot.job.repository, _LATEST_POLL), wait)
                due = {
                    key for key, wait in waits.items() if abs(now - self._polled_at.get(key, EPOCH)) >= wait
                }
                repositories = tx.repositories.with_keys({*due, *stale})
            self._polled_at |= dict.fromkeys(repositories, now)
            self._check(repositories, followed, stale)

    def _check(
        self, repositories: Mapping[int, Repository], followed: Iterable[Slot], stale: Collection[int]
    ) -> list[Evaluation]:
        by_repository = defaultdict(list)
        for slot in followed:
            by_repository[slot.job.repository].append(slot)
        with self._ledger.read() as tx:
            watches = tx.job_states.of(repositories)
            ailing = {key: watch for key, watch in watches.items() if watch.health.is_problem}
            asked = {
                *stale,
                *(key.repository for key, watch in ailing.items() if watch.health is Health.DISABLED),
            }
            failed = defaultdict(list)
            for slots in tx.slots.latest(list(ailing), self._ledger.clock()).values():
                for slot in slots:
                    if slot.verdict in (Health.FAILED, Health.DEGRADED):
                        failed[slot.job.repository].append(slot)
            visits = [
                _visit(tx, one, by_repository[key], failed[key], key in asked)
                for key, one in repositories.items()
            ]
        with ThreadPoolExecutor(4, "watch") as workers:
            results = list(workers.map(partial(gather, self._github), visits))
        checkups: list[Evaluation] = []
        verdicts: list[Verdict] = []
        with self._ledger.read() as tx:
            now, pauses, planned = (
                self._ledger.clock(),
                tx.pauses.since(),
                tx.timestamps.get(timestamps.PLANNED),
            )
            latest = tx.slots.latest([job.key for one in repositories.values() for job in one.jobs], now)
            for visit, gathered in zip(visits, results, strict=True):
                fresh = _fresh_verdicts(by_repository[visit.repository.key], gathered)
                verdicts += (verdict for of_job in fresh.values() for verdict in of_job.values())
                for job in visit.repository.jobs:
                    facts = _facts(
                        tx, job, watches.get(job.key, JobState()), latest[job.key], fresh[job.key], gathered
                    )
                    checkups.append(evaluate(facts, pauses, planned, now))
        if not self._dry_run:
            checked = {checkup.job.key for checkup in checkups}
            retired = [
                Job(repositories[key.repository], key.workflow)
                for key in watches.keys() - checked
                if key.repository in repositories
            ]
            asked_at = {f"{timestamps.WORKFLOW_STATES_READ}{key}": now for key in stale}
            self._recorder.record(checkups, verdicts, retired, watches, asked_at, now)
        return checkups


def _least_recent(tx: Transaction, repositories: Iterable[Repository]) -> list[int]:
    asked_at = tx.timestamps.with_prefix(timestamps.WORKFLOW_STATES_READ)
    return sorted(
        (one.key for one in repositories if one.records), key=lambda key: asked_at.get(str(key), EPOCH)
    )


def _visit(
    tx: Transaction,
    repository: Repository,
    followed: Sequence[Slot],
    failed: Sequence[Slot],
    wants_states: bool,
) -> Visit:
    by_workflow: dict[str, list[Slot]] = defaultdict(list)
    for slot in sorted(followed, key=lambda slot: slot.due):
        if slot.state is State.SENT and slot.job.workflow in repository.workflows:
            by_workflow[slot.job.workflow].append(slot)
    sent = [slot for slots in by_workflow.values() for slot in slots[-_MOST_FOLLOWED:]]
    since = min(map(look_back_to, sent), default=EPOCH)
    rivals = {
        job.workflow: tx.slots.touched_since(job, since)
        for job in {one.job for one in sent if not one.run_id}
    }
    return Visit(
        repository,
        sent,
        failed,
        rivals,
        wants_states or any(slot.reason is Reason.DISABLED for slot in followed),
    )


def _fresh_verdicts(followed: Iterable[Slot], gathered: Gathered) -> dict[JobKey, dict[int, Verdict]]:
    """A slot that GitHub wasn't asked about is settled by what the ledger knows."""
    fresh: dict[JobKey, dict[int, Verdict]] = defaultdict(dict)
    for slot in followed:
        fresh[slot.job][slot.id] = final_verdict(slot._replace(verdict=final_verdict(slot).health))
    for verdict in gathered.verdicts.values():
        if verdict.slot:
            fresh[verdict.slot.job][verdict.slot.id] = verdict
    return fresh


def _facts(
    tx: Transaction,
    job: Job,
    watch: JobState,
    latest: Sequence[Slot],
    fresh: Mapping[int, Verdict],
    gathered: Gathered,
) -> Facts:
    repairable = [slot.due for slot in latest if slot.entry.options.idempotent and slot.verdict != Health.OK]
    same_instant = tx.slots.of_job(job.key, repairable[0], repairable[0]) if repairable else []
    disabled = (
        None if gathered.states is None else gathered.states.get(job.workflow, "").startswith("disabled")
    )
    return Facts(job, watch, latest, same_instant, fresh, gathered.causes, disabled)
