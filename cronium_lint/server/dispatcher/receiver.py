"""Records what GitHub answered, and remembers what needn't be asked again."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from cronium_lint.base.durations import HOUR
from cronium_lint.base.instants import EPOCH
from cronium_lint.github.dispatches import RefusalKind, refusal_kind, refusal_reason
from cronium_lint.github.errors import CredentialRefused, GitHubError, RateLimited, Refused
from cronium_lint.model.run import Identity
from cronium_lint.server.dispatcher import decisions
from cronium_lint.server.dispatcher.calls import Call
from cronium_lint.server.dispatcher.github_calls import Answers, Prechecks
from cronium_lint.server.dispatcher.planner import Planner
from cronium_lint.server.dispatcher.recorder import SlotRecorder
from cronium_lint.server.ledger import timestamps
from cronium_lint.server.ledger.ledger import Transaction
from cronium_lint.server.model.matching import APPEARS_WITHIN, Matches, look_back_to, match_runs
from cronium_lint.server.model.outcome import State
from cronium_lint.server.model.slot import Kind, Slot
from cronium_lint.server.model.trouble import Trouble, credential_trouble
from cronium_lint.server.model.update import RegistryUpdate

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Received:
    cleared: Sequence[Slot]  # nothing speaks against sending these now
    needs_review: bool


class Receiver:
    def __init__(
        self, journal: SlotRecorder, planner: Planner, tx: Transaction, earlier: Sequence[Call], now: datetime
    ) -> None:
        self._journal, self._planner, self._catalog = journal, planner, journal.catalog
        self._started_at = now
        # A question from before a takeover may be about a slot that has moved on since.
        self._outdated = {call.future for call in earlier if call.purpose != "send"}
        self._identified: set[int] = set()
        self._refused = set(tx.slots.refused_jobs())
        self._troubles = {trouble.key for trouble in tx.troubles.all()}

    def questions(self, slot: Slot) -> Prechecks:
        repository, inherited = self._catalog[slot.job.repository], self._is_inherited(slot)
        return Prechecks(
            identity=(repository.github_id is None or inherited) and repository.key not in self._identified,
            enabled=slot.job in self._refused,
            own_run=inherited and slot.kind is Kind.SCHEDULED,
            overlap=decisions.minds_overlap(slot),
        )

    def record(self, finished: Sequence[Call], now: datetime) -> Received:
        self._started_at = min(self._started_at, now)  # the clock may have been set back
        calls = [call for call in finished if call.future not in self._outdated]
        self._learn_identities(calls, now)
        with self._journal.write() as tx:
            outcomes = [(call, self._outcome(tx, call, now)) for call in calls]
            self._journal.save(tx, [slot for call, slot in outcomes if slot is not call.slot], now)
        cleared = [slot for call, slot in outcomes if call.purpose == "ask" and slot is call.slot]
        done = [slot for call, slot in outcomes if call.purpose in ("ask", "send") and not slot.is_open]
        return Received(cleared, needs_review=len(cleared) + len(done) < len(finished))

    def _is_inherited(self, slot: Slot) -> bool:
        return slot.send_at <= self._started_at

    def _learn_identities(self, calls: Sequence[Call], now: datetime) -> None:
        identities: dict[str, Identity] = {}
        for call in calls:
            answer, known = call.future.result(), self._catalog[call.slot.job.repository]
            if isinstance(answer, Answers) and answer.identity:
                listed = [name for name in known.records if name == known.name.lower()] or known.records
                identities |= dict.fromkeys(listed, answer.identity)
            # A repository that is known already needn't wait for GitHub to confirm it.
            if call.purpose == "identify" and (isinstance(answer, Answers) or known.github_id):
                self._identified.add(known.key)
        if identities:
            self._planner.reconcile(RegistryUpdate(identities=identities), now)

    def _outcome(self, tx: Transaction, call: Call, now: datetime) -> Slot:
        slot, answer = call.slot, call.future.result()
        self._note_credential(tx, call.scope, answer, now)
        if isinstance(answer, Refused) and refusal_kind(answer) is RefusalKind.ACTIONS_DISABLED:
            tx.timestamps.set({f"{timestamps.ACTIONS_DISABLED}{slot.job.repository}": now})
        if call.purpose == "look":
            matches = answer if isinstance(answer, GitHubError) else self._matches(tx, slot, answer)
            return decisions.after_look(slot, matches, call.started_at)
        if call.purpose == "identify" and slot.job.repository in self._identified:
            return slot
        if isinstance(answer, GitHubError):
            return self._failed(call, answer, now)
        if call.purpose == "ask":
            return self._answered(tx, slot, answer, now)
        if answer.accepted is None:  # refused for a default branch that has been renamed
            return slot._replace(state=State.QUEUED)
        self._refused.discard(slot.job)
        return decisions.after_send(slot, answer.accepted, now)

    def _failed(self, call: Call, error: GitHubError, now: datetime) -> Slot:
        name = self._catalog.job(call.slot.job).name
        if not isinstance(error, Refused):
            log.warning("%s: %s", name, error)
        else:
            self._refused.add(call.slot.job)
            if refusal_reason(error) is None:
                log.critical("%s was refused in a way that cronium doesn't know: %s", name, error)
        decide = decisions.after_send if call.purpose == "send" else decisions.after_failure
        return decide(call.slot, error, now)

    def _answered(self, tx: Transaction, slot: Slot, answers: Answers, now: datetime) -> Slot:
        if answers.recent_runs is not None:
            slot = decisions.after_first_look(slot, self._matches(tx, slot, answers))
        if answers.latest_runs is not None and slot.is_open:
            recent = tx.slots.touched_since(slot.job, min(now - APPEARS_WITHIN, slot.send_at))
            job = self._catalog.job(slot.job)
            slot = decisions.after_overlap_check(slot, job, answers.latest_runs, recent, now)
        return slot

    def _matches(self, tx: Transaction, slot: Slot, answers: Answers) -> Matches:
        since = look_back_to(slot)
        recent = tx.slots.touched_since(slot.job, since)
        # A slot that we queued ourselves has no run yet, so it is no rival for one.
        rivals = [one for one in recent if one.state is not State.QUEUED or self._is_inherited(one)]
        return match_runs(
            self._catalog.job(slot.job), rivals, answers.recent_runs or (), answers.actor, since
        )

    def _note_credential(
        self, tx: Transaction, scope: str, answer: Answers | GitHubError, now: datetime
    ) -> None:
        if isinstance(answer, RateLimited):
            held = tx.timestamps.get(timestamps.HOLD + scope) or EPOCH
            if not answer.until < held < now + HOUR:  # a shorter wait doesn't cancel a longer one
                tx.timestamps.set({timestamps.HOLD + scope: answer.until})
        elif isinstance(answer, CredentialRefused):
            tx.troubles.report(trouble := credential_trouble(scope, str(answer)), now)
            self._troubles.add(trouble.key)
        elif isinstance(answer, Answers) and (key := credential_trouble(scope, "").key) in self._troubles:
            tx.troubles.report(Trouble(key), now)
            self._troubles.remove(key)
