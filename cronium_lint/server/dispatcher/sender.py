"""Takes queued slots to GitHub: asks what must be known first, records `sending`, and only then sends."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from functools import partial

from cronium_lint.base.durations import HOUR, SECOND
from cronium_lint.base.instants import EPOCH, NEVER
from cronium_lint.base.settings import Settings
from cronium_lint.github.errors import NotConnected
from cronium_lint.model.placeholders import local_time
from cronium_lint.server.dispatcher import decisions
from cronium_lint.server.dispatcher.calls import MOST_LOOKS, Calls, Purpose
from cronium_lint.server.dispatcher.github_calls import GitHubCalls, Prechecks
from cronium_lint.server.dispatcher.pacing import FairQueue, RateLimiter
from cronium_lint.server.dispatcher.planner import Planner
from cronium_lint.server.dispatcher.receiver import Receiver
from cronium_lint.server.dispatcher.recorder import SlotRecorder
from cronium_lint.server.ledger import timestamps
from cronium_lint.server.ledger.ledger import Transaction
from cronium_lint.server.model.outcome import State
from cronium_lint.server.model.slot import Kind, Slot, dispatch_id

_REVIEW_EVERY = SECOND
_BURST = 2 * SECOND
_LONGEST_TICK = 30 * SECOND  # a longer gap between reviews is downtime, not pacing
_ANSWERS_HOLD = 10 * SECOND
_SLOW_CALL = 15 * SECOND


class Sender:
    def __init__(
        self,
        journal: SlotRecorder,
        planner: Planner,
        errands: GitHubCalls,
        calls: Calls,
        settings: Settings,
        now: datetime,
    ) -> None:
        self._journal, self._planner, self._errands, self._calls = journal, planner, errands, calls
        self._job = journal.catalog.job
        self._concurrency = settings.concurrency
        self._reviewed_at, self._review_at, self._next_ready = now, EPOCH, NEVER
        self._line, self._in_burst = FairQueue(), False
        self._cleared: dict[int, datetime] = {}  # when each slot's questions were answered
        self._looked: set[int] = set()
        with journal.write() as tx:
            self._receiver = Receiver(journal, planner, tx, calls.all(), now)
            self._pace = RateLimiter(settings.dispatches_per_minute, tx.recent_sends.all())
            cut_off = (slot for slot in tx.slots.open() if slot.state is State.SENDING and slot not in calls)
            detail = "the dispatcher stopped while sending it"
            journal.save(tx, [decisions.unanswered(slot, detail, now) for slot in cut_off], now)
        for call in calls.all():
            self._pace.reserve(call.scope)

    @property
    def is_busy(self) -> bool:
        return bool(self._calls or self._line) or self._review_at == EPOCH

    def review_soon(self) -> None:
        self._review_at = EPOCH

    def step(self, now: datetime, *, look_once: bool) -> datetime:
        """Gives the time of the next step, unless a call ends first."""
        self.collect(now)
        # In a burst the routine review can wait: each slot is reviewed again as it is claimed.
        review_at = self._review_at + _BURST * self._in_burst
        if not self._reviewed_at <= now < min(review_at, self._next_ready):
            self._review(now, look_once)
        self._launch(now)
        self._in_burst = bool(self._line) and self._calls.dispatching == self._concurrency
        if self._in_burst:
            return min(self._review_at + _BURST, self._next_ready)
        self._journal.write_log()
        return min(self._review_at, self._pace.next_room(now) if self._line else NEVER)

    def collect(self, now: datetime) -> None:
        if not (finished := [call for call in self._calls.all() if call.future.done()]):
            return
        received = self._receiver.record(finished, now)
        for call in finished:
            self._calls.forget(call)
            arrived = call.purpose == "send" and not isinstance(call.future.result(), NotConnected)
            self._pace.release(call.scope, now if arrived else None)
        for slot in received.cleared:
            self._cleared[slot.id] = now
            self._line.put_back(slot)
        if received.needs_review:
            self.review_soon()

    def _review(self, now: datetime, look_once: bool) -> None:
        """Rebuilds the line from the ledger, which is how triggers, repairs and pauses get here."""
        waited = now - self._reviewed_at
        if self._line and timedelta() < waited <= _LONGEST_TICK:
            with self._journal.write() as tx:  # our own pacing doesn't count against a deadline
                tx.slots.extend_deadlines(
                    [slot.id for slot in self._line.slots() if not slot.retry_at], waited
                )
        with self._journal.read() as tx:
            unsettled = tx.slots.open()
            idle = [slot for slot in unsettled if slot not in self._calls]
            pauses = tx.pauses.since(min(min(slot.due, slot.send_at) for slot in idle)) if idle else []
            holds = tx.timestamps.with_prefix(timestamps.HOLD) if idle else {}
        queued = (slot for slot in idle if slot.state is State.QUEUED)
        reviewed = [decisions.reviewed(slot, self._job(slot.job), pauses, now) for slot in queued]
        if closed := [slot for slot in reviewed if not slot.is_open]:
            with self._journal.write() as tx:
                self._journal.save(tx, closed, now)
        holds = {scope: until for scope, until in holds.items() if now < until < now + 2 * HOUR}

        def held_until(slot: Slot) -> datetime:
            return holds.get(self._scope(slot), EPOCH) if holds else EPOCH

        waiting = [(max(one.ready_at, held_until(one)), one) for one in _in_turn(reviewed, unsettled, now)]
        ready = [slot for ready_at, slot in waiting if ready_at <= now]
        self._line.refill(slot for slot in ready if slot.id not in self._cleared)
        for slot in ready:
            if slot.id in self._cleared:
                self._line.put_back(slot)
        self._look(
            [one for one in idle if one.state is State.UNKNOWN and held_until(one) <= now], now, look_once
        )
        self._next_ready = min((ready_at for ready_at, _ in waiting if ready_at > now), default=NEVER)
        self._reviewed_at, self._review_at = now, min(now + _REVIEW_EVERY, self._next_ready)
        self._cleared = {key: at for key, at in self._cleared.items() if now - at < _ANSWERS_HOLD}

    def _look(self, doubtful: Sequence[Slot], now: datetime, once: bool) -> None:
        due = (slot for slot in doubtful if (slot.id not in self._looked if once else slot.ready_at <= now))
        for slot in sorted(due, key=lambda slot: slot.ready_at)[: MOST_LOOKS - self._calls.looking]:
            self._ask("look", slot, Prechecks(own_run=True))
            if once:
                self._looked.add(slot.id)

    def _launch(self, now: datetime) -> None:
        # While others are about to be due, one slow repository must not take every connection.
        crowded = min(self._planner.next_due, self._next_ready) < now + _SLOW_CALL
        share = max(self._concurrency * 3 // 4, 1) if crowded else self._concurrency
        claims: list[Slot] = []
        claimed: Counter[int] = Counter()

        def may_go(slot: Slot) -> bool:
            repository = slot.job.repository
            return (
                self._calls.by_repository[repository] + claimed[repository] < share
                and repository not in self._calls.identifying
                and self._pace.has_room(self._scope(slot), now)
            )

        while self._calls.dispatching + len(claims) < self._concurrency and (slot := self._line.take(may_go)):
            if (questions := self._receiver.questions(slot)) and not self._cleared.pop(slot.id, None):
                self._ask("identify" if questions.identity else "ask", slot, questions)
            else:
                self._pace.reserve(self._scope(slot))
                claims.append(slot)
                claimed[slot.job.repository] += 1
        if claims:
            self._send(claims, now)

    def _ask(self, purpose: Purpose, slot: Slot, questions: Prechecks) -> None:
        self._pace.reserve(self._scope(slot))  # so that nothing is asked long before it can be sent
        errand = partial(self._errands.ask, self._job(slot.job), slot, questions)
        self._calls.start(purpose, slot, self._scope(slot), errand)

    def _send(self, slots: Sequence[Slot], now: datetime) -> None:
        """After a crash between the record and the answer, a slot is `unknown` and is never sent blindly."""
        decided: list[Slot] = []
        with self._journal.write() as tx:
            pauses = tx.pauses.since(now)
            for slot in slots:
                if slot.expires_at < now and not slot.retry_at:  # it has been in line since the last review
                    slot = slot._replace(expires_at=slot.expires_at + (now - self._reviewed_at))
                slot = decisions.reviewed(slot, self._job(slot.job), pauses, now)
                decided.append(self._claimed(tx, slot, decided, now) if slot.is_open else slot)
            self._journal.save(tx, decided, now)
            tx.recent_sends.add((self._scope(slot) for slot in decided if slot.is_open), now)
        for slot in decided:
            if slot.is_open:
                errand = partial(self._errands.send, self._job(slot.job), slot, now)
                self._calls.start("send", slot, self._scope(slot), errand)
            else:
                self._pace.release(self._scope(slot), None)
                self.review_soon()

    def _claimed(self, tx: Transaction, slot: Slot, alongside: Sequence[Slot], now: datetime) -> Slot:
        job, options, schedule = self._job(slot.job), slot.entry.options, slot.entry.schedule
        if options.once_per and slot.kind is Kind.SCHEDULED:
            first, last = decisions.once_per_period(slot)
            unsaved = [one for one in alongside if one.job == slot.job and first <= one.due <= last]
            slot = decisions.limited_to_one(slot, tx.slots.of_job(job.key, first, last) + unsaved)
            if not slot.is_open:
                return slot
        if slot.last_executed is None and "${last_executed" in slot.entry.text:
            sent = tx.slots.last_sent(job.key, slot.due)
            session = local_time(sent.entry.schedule.session_time(sent.due), schedule) if sent else ""
            slot = slot._replace(last_executed=session)
        ref = options.ref or job.repository.default_branch
        slot = slot._replace(ref=ref, dispatch_id=dispatch_id(job, slot))
        if slot.kind is Kind.SCHEDULED and len({entry.options.ref for entry in job.entries}) > 1:
            unsaved = [one for one in alongside if (one.job, one.due) == (slot.job, slot.due)]
            slot = decisions.unless_twinned(slot, tx.slots.of_job(job.key, slot.due, slot.due) + unsaved)
            if not slot.is_open:
                return slot
        return slot._replace(state=State.SENDING, attempts=slot.attempts + 1, attempted_at=now)

    def _scope(self, slot: Slot) -> str:
        return self._errands.scope(self._job(slot.job))


def _in_turn(queued: Sequence[Slot], unsettled: Sequence[Slot], now: datetime) -> Iterator[Slot]:
    """A job's backfill goes one slot at a time, oldest first, and only while nothing else of it is ready."""
    under_way = (one for one in unsettled if one.state is not State.QUEUED or one.send_at <= now)
    in_order = sorted(
        under_way, key=lambda one: (one.kind is Kind.BACKFILL, one.state is State.QUEUED, one.due, one.id)
    )
    first = {slot.job: slot.id for slot in reversed(in_order)}
    return (
        one
        for one in queued
        if one.is_open and (one.kind is not Kind.BACKFILL or first.get(one.job) == one.id)
    )
