"""Turns GitHub's answers into the next state of their slots."""

import logging
from collections.abc import Sequence
from datetime import datetime
from typing import assert_never

from cronium_lint.base.durations import HOUR
from cronium_lint.github.dispatches import Accepted, RefusalKind, refusal_kind
from cronium_lint.github.errors import (
    CredentialRefused,
    GitHubError,
    NoAnswer,
    RateLimited,
    Refused,
    Unauthorized,
)
from cronium_lint.model.run import Identity, Run
from cronium_lint.server.dispatcher import decisions
from cronium_lint.server.dispatcher.calls import (
    BranchRenamed,
    Call,
    Identified,
    Purpose,
    RunsListed,
    StillRefused,
)
from cronium_lint.server.dispatcher.catalog import Catalog
from cronium_lint.server.dispatcher.credentials import CredentialTroubles
from cronium_lint.server.dispatcher.prechecks import PrecheckPolicy
from cronium_lint.server.dispatcher.recorder import SlotRecorder
from cronium_lint.server.ledger import timestamps
from cronium_lint.server.ledger.ledger import Transaction
from cronium_lint.server.model.job import Job, Repository
from cronium_lint.server.model.matching import APPEARS_WITHIN, Matches, look_back_to, match_runs
from cronium_lint.server.model.outcome import Obstacle, Reason, State
from cronium_lint.server.model.skips import SkipFacts, skip_if_unwanted
from cronium_lint.server.model.slot import Kind, Slot
from cronium_lint.server.model.trouble import credential_trouble
from cronium_lint.server.restores import settle_by_runs

log = logging.getLogger(__name__)

_RATE_LIMIT_WINDOW = HOUR  # a hold that ends any later was set by a clock that was ahead


class Receiver:
    """Records the answers of finished calls, and what they show about repositories and credentials."""

    def __init__(
        self,
        catalog: Catalog,
        recorder: SlotRecorder,
        prechecks: PrecheckPolicy,
        credentials: CredentialTroubles,
    ) -> None:
        self._catalog = catalog
        self._recorder = recorder
        self._prechecks = prechecks
        self._credentials = credentials

    def learn_identities(self, calls: Sequence[Call]) -> dict[str, Identity]:
        """Note which repositories are now identified. Return their identities, by the registry's names."""
        identities = {}
        for call in calls:
            answer = call.answer
            repository = self._catalog[call.slot.job.repository]
            if isinstance(answer, Identified | BranchRenamed) and answer.identity:
                for name in _names_looked_up(repository):
                    identities[name] = answer.identity
            # If the call failed, a repository whose id is known needn't wait for GitHub to confirm it.
            if call.purpose is Purpose.IDENTIFY and (isinstance(answer, Identified) or repository.github_id):
                self._prechecks.note_identified(repository.key)
        return identities

    def record(self, tx: Transaction, calls: Sequence[Call], now: datetime) -> dict[int, Slot]:
        """Save what the answers mean for their slots. Return all those slots by id, changed or not."""
        self._prechecks.note_time(now)
        slots = {}
        changed = []
        for call in calls:
            self._note_credential(tx, call, now)
            slot = self._interpret(tx, call, now)
            slots[slot.id] = slot
            if slot is not call.slot:
                changed.append(slot)
        self._recorder.save(tx, changed, now)
        return slots

    def _interpret(self, tx: Transaction, call: Call, now: datetime) -> Slot:
        slot = call.slot
        answer = call.answer
        match answer:
            case Accepted(is_pretended=True):
                return slot.sent()._replace(obstacle=Obstacle.DRY_RUN)
            case Accepted():
                if self._prechecks.was_refused(slot.job):
                    self._prechecks.note_accepted(slot.job)
                    tx.timestamps.delete(timestamps.actions_disabled_key(slot.job))
                return slot.sent(answer.run_id, answer.run_url)
            case Identified():
                return slot
            case RunsListed() if call.purpose is Purpose.SEARCH:
                matches = self._match_runs(tx, slot, answer)
                return decisions.after_search(slot, matches, call.started_at)
            case RunsListed():
                return self._after_prechecks(tx, slot, answer, now)
            case StillRefused():
                return self._after_refusal(tx, slot, answer.kind, answer.detail, now)
            case BranchRenamed():
                return slot._replace(state=State.QUEUED)  # its next claim takes the new name
            case GitHubError():
                return self._after_failure(tx, call, answer, now)
        assert_never(answer)

    def _after_prechecks(self, tx: Transaction, slot: Slot, runs: RunsListed, now: datetime) -> Slot:
        job = self._catalog.job(slot.job)
        if runs.older is not None:
            settle_by_runs(tx, job, runs.older, runs.actor, now)
        if runs.recent is not None:
            slot = decisions.after_own_run_check(slot, self._match_runs(tx, slot, runs))
        if runs.latest is not None and slot.is_open:
            slot = self._after_overlap_check(tx, job, slot, runs.latest, now)
        if runs.baseline and slot.is_open:
            slot = skip_if_unwanted(slot, SkipFacts(job, baseline=runs.baseline, head=runs.head))
        return slot

    def _after_overlap_check(
        self, tx: Transaction, job: Job, slot: Slot, runs: Sequence[Run], now: datetime
    ) -> Slot:
        recent_slots = tx.slots.touched_since(slot.job, min(now - APPEARS_WITHIN, slot.send_at))
        blocker = decisions.find_blocker(slot, runs, recent_slots, now)
        slot = decisions.after_overlap_check(slot, job, runs, blocker, now)
        self._prechecks.note_blocker(slot, blocker)
        if slot.reason is Reason.OVERTIME and slot.kind is Kind.SCHEDULED:
            return decisions.mark_if_stuck(slot, job, tx.slots.previous_in_series(slot))
        return slot

    def _after_failure(self, tx: Transaction, call: Call, error: GitHubError, now: datetime) -> Slot:
        slot = call.slot
        if call.purpose is Purpose.IDENTIFY and self._prechecks.is_identified(slot.job.repository):
            return slot
        name = self._catalog.job(slot.job).name
        if call.purpose is Purpose.SEARCH:
            log.warning("%s: looking for its run failed: %s", name, error)
            return decisions.after_failed_search(slot, error, call.started_at)
        if isinstance(error, Refused) and not isinstance(error, Unauthorized):
            return self._after_refusal(tx, slot, refusal_kind(error), str(error), now)
        log.warning("%s: %s", name, error)
        if call.is_dispatch and isinstance(error, NoAnswer):
            return decisions.mark_unanswered(slot, error.message, now)
        return decisions.retry_later(slot, error, now)

    def _after_refusal(
        self, tx: Transaction, slot: Slot, kind: RefusalKind, detail: str, now: datetime
    ) -> Slot:
        self._prechecks.note_refused(slot.job)
        if kind is RefusalKind.UNRECOGNIZED:
            log.critical("%s got an unexpected refusal: %s", self._catalog.job(slot.job).name, detail)
        if kind is RefusalKind.ACTIONS_DISABLED:
            # Its workflows still read as enabled, so the watchdog couldn't tell this by asking.
            tx.timestamps.set({timestamps.actions_disabled_key(slot.job): now})
        return slot.closed(_reason_for(kind), detail)._replace(obstacle=None)

    def _match_runs(self, tx: Transaction, slot: Slot, runs: RunsListed) -> Matches:
        since = look_back_to(slot)
        possible_owners = []
        for other in tx.slots.touched_since(slot.job, since):
            # A slot that is queued and not inherited certainly has no run yet.
            if other.state is not State.QUEUED or self._prechecks.is_inherited(other):
                possible_owners.append(other)
        return match_runs(self._catalog.job(slot.job), possible_owners, runs.recent or (), runs.actor, since)

    def _note_credential(self, tx: Transaction, call: Call, now: datetime) -> None:
        answer = call.answer
        if isinstance(answer, RateLimited):
            _hold(tx, call.scope, answer.until, now)
        elif isinstance(answer, CredentialRefused):
            self._credentials.update(tx, {call.scope: credential_trouble(call.scope, answer)}, now)
        elif not isinstance(answer, GitHubError):
            self._credentials.update(tx, {call.scope: None}, now)


def _names_looked_up(repository: Repository) -> list[str]:
    """Return the registry's names that an answer about the repository's current name holds for."""
    current_name = repository.name.lower()
    if current_name in repository.records:
        return [current_name]
    return list(repository.records)


def _hold(tx: Transaction, scope: str, until: datetime, now: datetime) -> None:
    """Tell every process to leave a rate-limited credential alone. This never shortens a hold."""
    held_until = tx.timestamps.get(timestamps.HOLD + scope)
    if held_until and until < held_until < now + _RATE_LIMIT_WINDOW:
        return
    tx.timestamps.set({timestamps.HOLD + scope: until})


def _reason_for(kind: RefusalKind) -> Reason:
    match kind:
        case RefusalKind.WORKFLOW_DISABLED | RefusalKind.ACTIONS_DISABLED:
            return Reason.DISABLED
        case RefusalKind.NOT_FOUND:
            return Reason.NOT_FOUND
        case RefusalKind.FORBIDDEN:
            return Reason.FORBIDDEN
        case RefusalKind.BAD_REQUEST | RefusalKind.UNRECOGNIZED:
            return Reason.BAD_REQUEST
    assert_never(kind)
