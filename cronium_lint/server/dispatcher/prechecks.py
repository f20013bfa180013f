"""Prechecks: what GitHub must be asked before a slot may be sent. Most slots need none."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from cronium_lint.server.dispatcher.catalog import Catalog
from cronium_lint.server.dispatcher.decisions import Blocker, last_chance, must_not_overlap
from cronium_lint.server.ledger.ledger import Ledger
from cronium_lint.server.model.if_changed import can_stand_in, is_conditional
from cronium_lint.server.model.job import JobKey
from cronium_lint.server.model.matching import APPEARS_WITHIN, look_back_to
from cronium_lint.server.model.slot import Kind, Slot


@dataclass(frozen=True)
class Prechecks:
    """The prechecks of one slot."""

    identity: bool  # which repository does its name lead to, and what is the default branch?
    still_refused: bool  # does the cause of the job's last refusal still hold?
    own_run: bool  # has this slot run already?
    overlap: bool  # is a run of its workflow unfinished?
    last_idle: datetime | None  # when the answer to that was last no
    last_blocker: int | None  # the run that a backfill was waiting for when it last asked
    unverified_since: datetime | None  # have any of the job's unverified slots run, from then on?
    baseline: Slot | None  # is its ref still at the commit that this slot ran on?

    @property
    def are_needed(self) -> bool:
        questions = (self.identity, self.still_refused, self.own_run, self.overlap)
        return any(questions) or bool(self.unverified_since or self.baseline)


class PrecheckPolicy:
    """Says which prechecks a slot needs, from what GitHub has answered so far."""

    def __init__(
        self, ledger: Ledger, catalog: Catalog, refused_jobs: Iterable[JobKey], started_at: datetime
    ) -> None:
        self._ledger = ledger
        self._catalog = catalog
        self._refused_jobs = set(refused_jobs)
        self._started_at = started_at
        self._identified: set[int] = set()  # repositories, in this term
        self._blockers: dict[int, int] = {}  # run ids, by the id of the slot that waits

    def prechecks_for(self, slot: Slot, now: datetime) -> Prechecks:
        repository = self._catalog[slot.job.repository]
        is_inherited = self.is_inherited(slot)
        # A repository may have been renamed while no dispatcher was running.
        identity_is_in_doubt = repository.github_id is None or is_inherited
        return Prechecks(
            identity=identity_is_in_doubt and not self.is_identified(repository.key),
            still_refused=self.was_refused(slot.job),
            own_run=is_inherited and slot.kind is Kind.SCHEDULED,
            overlap=must_not_overlap(slot),
            last_idle=self._last_idle(slot),
            last_blocker=self._blockers.get(slot.id),
            unverified_since=self._start_of_unverified_history(slot),
            baseline=self._baseline(slot, now),
        )

    def is_inherited(self, slot: Slot) -> bool:
        """Return whether the slot was to be sent before this term began.

        If the ledger is a restored backup, such a slot may have been sent without the ledger knowing.
        """
        return slot.send_at <= self._started_at

    def is_identified(self, repository: int) -> bool:
        return repository in self._identified

    def note_identified(self, repository: int) -> None:
        self._identified.add(repository)

    def was_refused(self, job: JobKey) -> bool:
        return job in self._refused_jobs

    def note_refused(self, job: JobKey) -> None:
        self._refused_jobs.add(job)

    def note_accepted(self, job: JobKey) -> None:
        self._refused_jobs.discard(job)

    def note_blocker(self, slot: Slot, blocker: Blocker | None) -> None:
        if slot.is_open and blocker and blocker.run_id:
            self._blockers[slot.id] = blocker.run_id
        else:
            self._blockers.pop(slot.id, None)

    def note_time(self, now: datetime) -> None:
        """Move the term's start back if the clock was set back, so that new slots don't look inherited."""
        self._started_at = min(self._started_at, now)

    def _last_idle(self, slot: Slot) -> datetime | None:
        """Return a time at which no run was unfinished, if the last slot was sent only on that condition."""
        if not slot.entry.options.skip_on_overtime:
            return None
        with self._ledger.read() as tx:
            previous = tx.slots.last_sent(slot.job, before=slot.due)
        if previous is None or previous.attempted_at is None or not must_not_overlap(previous):
            return None
        return previous.attempted_at - APPEARS_WITHIN  # a run of the last moments may not have been listed

    def _baseline(self, slot: Slot, now: datetime) -> Slot | None:
        """Return the baseline of `if-changed`, unless the slot has no time left to ask about its commit."""
        if not is_conditional(slot) or now >= last_chance(slot):
            return None
        with self._ledger.read() as tx:
            baseline = tx.baseline_for(slot)
        if baseline and can_stand_in(baseline, slot):
            return baseline
        return None

    def _start_of_unverified_history(self, slot: Slot) -> datetime | None:
        """Return how far back to list runs, if the slot depends on earlier ones that may have run."""
        if not (slot.entry.depends_on_history or slot.unless_run):
            return None
        with self._ledger.read() as tx:
            oldest = tx.slots.oldest_unverified(slot.job)
        if oldest is None:
            return None
        return look_back_to(oldest)
