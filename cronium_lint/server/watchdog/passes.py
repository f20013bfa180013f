"""A watchdog pass: choose what to look at, observe it on GitHub, evaluate each job, and record the result."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import replace
from datetime import datetime
from functools import partial

from cronium_lint.base.instants import EPOCH
from cronium_lint.base.settings import Settings
from cronium_lint.github.client import GitHub
from cronium_lint.github.errors import GitHubError
from cronium_lint.server.ledger import timestamps
from cronium_lint.server.ledger.ledger import Ledger, Transaction
from cronium_lint.server.model.health import Health, JobState
from cronium_lint.server.model.job import Job, JobKey
from cronium_lint.server.model.slot import Slot
from cronium_lint.server.model.verdict import Circumstances, Verdict
from cronium_lint.server.restores import look_for_runs
from cronium_lint.server.watchdog.assessment import Facts
from cronium_lint.server.watchdog.blind_spots import record_blind_spots
from cronium_lint.server.watchdog.evaluation import Evaluation
from cronium_lint.server.watchdog.observations import Observations, observe
from cronium_lint.server.watchdog.recording import Recorder
from cronium_lint.server.watchdog.selection import BackgroundSelector, Selection, queries_for, select_all
from cronium_lint.server.watchdog.unrecorded import evaluate_all

_LOCK_TIMEOUT_SECONDS = 120
_THREADS = 4


class Watchdog:
    """Makes passes over the jobs in a ledger. A dry run evaluates them, and stores nothing."""

    def __init__(self, settings: Settings, ledger: Ledger, github: GitHub, *, dry_run: bool = False) -> None:
        self._ledger = ledger
        self._github = github
        self._dry_run = dry_run
        self._background = BackgroundSelector()
        self._recorder = Recorder(settings, ledger, github.server.web_url)

    def check_everything(self) -> list[Evaluation]:
        """Make a pass over every repository, and return each job's evaluation."""
        if self._dry_run:
            return self._full_pass()
        with self._lock():
            return self._full_pass()

    def follow(self) -> None:
        """Make a background pass, over only those repositories that are due for another look."""
        now = self._ledger.clock()
        with self._lock():
            with self._ledger.read() as tx:
                selection = self._background.select(tx, now)
            self._make_pass(selection)

    def _lock(self) -> AbstractContextManager[None]:
        return self._ledger.lock("watching", timeout=_LOCK_TIMEOUT_SECONDS)

    def _full_pass(self) -> list[Evaluation]:
        with self._ledger.read() as tx:
            selection = select_all(tx, self._ledger.clock())
        return self._make_pass(selection)

    def _make_pass(self, selection: Selection) -> list[Evaluation]:
        errors: dict[int, GitHubError] = {}  # by repository key
        if selection.unverified and not self._dry_run:
            errors = look_for_runs(self._ledger, self._github, selection.unverified)
            with self._ledger.read() as tx:
                selection = replace(selection, followed=tx.slots.followed())

        with self._ledger.read() as tx:
            states = tx.job_states.of(selection.repositories)
            queries = queries_for(tx, selection, states, self._ledger.clock())

        with ThreadPoolExecutor(_THREADS, thread_name_prefix="watch") as threads:
            observed = list(threads.map(partial(observe, self._github), queries))
        for observations in observed:
            if observations.error:
                errors[observations.repository.key] = observations.error

        with self._ledger.read() as tx:
            circumstances = _read_circumstances(tx, self._ledger.clock())
            facts = _gather_facts(tx, observed, states, circumstances.now)
        evaluations = evaluate_all(self._github, facts, circumstances)

        if not self._dry_run:
            self._recorder.record(selection, states, observed, evaluations, circumstances.now)
            with self._ledger.write() as tx:
                record_blind_spots(tx, selection.repositories.values(), errors, circumstances.now)
        return evaluations


def _read_circumstances(tx: Transaction, now: datetime) -> Circumstances:
    planned_through = tx.timestamps.get(timestamps.PLANNED) or EPOCH
    return Circumstances(now, planned_through, tx.pauses.since())


def _gather_facts(
    tx: Transaction, observed: Sequence[Observations], states: Mapping[JobKey, JobState], now: datetime
) -> list[Facts]:
    """Return what GitHub said and what the ledger holds, for every job of the observed repositories."""
    jobs: list[Job] = []
    for observations in observed:
        jobs += observations.repository.jobs
    latest = tx.slots.latest(jobs, now)
    # The dispatcher stores this together with the refused slot. It is read after the slots, so that we can't
    # see the slot without it.
    actions_disabled_at = tx.timestamps.actions_disabled()

    all_facts = []
    for observations in observed:
        fresh = _verdicts_by_job(observations.verdicts)
        for job in observations.repository.jobs:
            facts = Facts(
                job=job,
                state=states.get(job.key, JobState()),
                latest=latest[job.key],
                same_instants=_slots_of_repairable_instants(tx, latest[job.key].values()),
                fresh=fresh.get(job.key, ()),
                disabled=observations.is_disabled(job.workflow),
                actions_disabled_at=actions_disabled_at.get(job.key),
            )
            all_facts.append(facts)
    return all_facts


def _verdicts_by_job(by_slot_id: Mapping[int, Verdict]) -> dict[JobKey, list[Verdict]]:
    """Return each job's verdicts, oldest slot first."""
    slots = [verdict.slot for verdict in by_slot_id.values() if verdict.slot]
    by_job = defaultdict(list)
    for slot in sorted(slots, key=lambda slot: (slot.send_at, slot.id)):
        by_job[slot.job].append(by_slot_id[slot.id])
    return by_job


def _slots_of_repairable_instants(tx: Transaction, latest: Iterable[Slot]) -> list[Slot]:
    """Return all slots that were due with a job's latest ones, but only where a repair is in question."""
    slots = []
    for slot in latest:
        if slot.entry.options.idempotent and slot.verdict is not Health.OK:
            slots += tx.slots.of_job(slot.job, first=slot.due, last=slot.due)
    return slots
