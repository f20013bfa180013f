"""A watchdog pass: choose what to look at, observe it on GitHub, evaluate each job, and record the result."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from datetime import datetime
from functools import partial

from cronium_lint.base.settings import Settings
from cronium_lint.github.client import GitHub
from cronium_lint.server.ledger import timestamps
from cronium_lint.server.ledger.ledger import Ledger, Transaction
from cronium_lint.server.model.health import Health, JobState
from cronium_lint.server.model.job import JobKey
from cronium_lint.server.model.slot import Slot
from cronium_lint.server.model.verdict import Verdict
from cronium_lint.server.watchdog.evaluation import Evaluation, Facts, evaluate
from cronium_lint.server.watchdog.observations import Observations, observe
from cronium_lint.server.watchdog.recording import Recorder
from cronium_lint.server.watchdog.selection import BackgroundSelector, Selection, queries_for, select_all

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
            selection = select_all(tx)
        return self._make_pass(selection)

    def _make_pass(self, selection: Selection) -> list[Evaluation]:
        with self._ledger.read() as tx:
            states = tx.job_states.of(selection.repositories)
            queries = queries_for(tx, selection, states, self._ledger.clock())

        with ThreadPoolExecutor(_THREADS, thread_name_prefix="watch") as threads:
            observed = list(threads.map(partial(observe, self._github), queries))

        with self._ledger.read() as tx:
            now = self._ledger.clock()
            evaluations = _evaluate_jobs(tx, observed, states, now)

        if not self._dry_run:
            self._recorder.record(selection, states, observed, evaluations, now)
        return evaluations


def _evaluate_jobs(
    tx: Transaction, observed: Sequence[Observations], states: Mapping[JobKey, JobState], now: datetime
) -> list[Evaluation]:
    """Evaluate every job of the observed repositories, by what GitHub said and what the ledger holds."""
    job_keys: list[JobKey] = []
    for observations in observed:
        job_keys += [job.key for job in observations.repository.jobs]

    pauses = tx.pauses.since()
    planned_through = tx.timestamps.get(timestamps.PLANNED)
    latest = tx.slots.latest(job_keys, now)
    # The dispatcher stores this together with the refused slot. It is read after the slots, so that we can't
    # see the slot without it.
    actions_disabled_at = tx.timestamps.actions_disabled()

    evaluations = []
    for observations in observed:
        repository = observations.repository
        fresh = _verdicts_by_job(observations.verdicts.values())
        for job in repository.jobs:
            facts = Facts(
                job=job,
                state=states.get(job.key, JobState()),
                latest=latest[job.key],
                same_instant=_slots_of_repairable_instant(tx, latest[job.key]),
                fresh=fresh.get(job.key, {}),
                causes=observations.causes,
                disabled=observations.is_disabled(job.workflow),
                actions_disabled_at=actions_disabled_at.get(job.key),
            )
            evaluations.append(evaluate(facts, pauses, planned_through, now))
    return evaluations


def _verdicts_by_job(verdicts: Iterable[Verdict]) -> dict[JobKey, dict[int, Verdict]]:
    """Return each job's verdicts, by slot id."""
    by_job: dict[JobKey, dict[int, Verdict]] = defaultdict(dict)
    for verdict in verdicts:
        if verdict.slot:
            by_job[verdict.slot.job][verdict.slot.id] = verdict
    return by_job


def _slots_of_repairable_instant(tx: Transaction, latest: Iterable[Slot]) -> list[Slot]:
    """Return every slot of a job's latest instant. If no repair is in question, save the query."""
    for slot in latest:
        if slot.entry.options.idempotent and slot.verdict is not Health.OK:
            return tx.slots.of_job(slot.job, first=slot.due, last=slot.due)
    return []
