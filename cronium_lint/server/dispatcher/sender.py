"""Takes queued slots to GitHub: review, precheck, claim and dispatch.

A claim commits the state `sending` before the request leaves. So a crash can leave a slot in doubt, but never
lets it look as if it had not been sent.
"""

from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Future
from datetime import datetime, timedelta
from functools import partial

from cronium_lint.base.durations import HOUR, SECOND
from cronium_lint.base.instants import EPOCH, NEVER
from cronium_lint.base.settings import Settings
from cronium_lint.github.errors import GitHubError, NotConnected, RateLimited
from cronium_lint.model.placeholders import local_time
from cronium_lint.server.dispatcher import decisions
from cronium_lint.server.dispatcher.calls import (
    Call,
    CallPool,
    GitHubCalls,
    Purpose,
)
from cronium_lint.server.dispatcher.catalog import Catalog
from cronium_lint.server.dispatcher.outages import PROBE_AHEAD, OutageTrouble, Probe
from cronium_lint.server.dispatcher.pacing import FairQueue, RateLimiter, without_waiting_backfills
from cronium_lint.server.dispatcher.prechecks import PrecheckPolicy, Prechecks
from cronium_lint.server.dispatcher.recorder import SlotRecorder
from cronium_lint.server.dispatcher.searches import Searches
from cronium_lint.server.dispatcher.triggers import has_run_on_schedule
from cronium_lint.server.ledger import timestamps
from cronium_lint.server.ledger.lease import Lease
from cronium_lint.server.ledger.ledger import Transaction
from cronium_lint.server.model.job import Job, JobKey
from cronium_lint.server.model.once_per import once_per_period
from cronium_lint.server.model.outcome import Reason, State
from cronium_lint.server.model.pause import Pause
from cronium_lint.server.model.skips import SkipFacts, skip_if_unwanted
from cronium_lint.server.model.slot import Kind, Slot, dispatch_id

_REVIEW_EVERY = SECOND
_REVIEW_EVERY_IN_A_BURST = 3 * SECOND  # each slot is reviewed again as it is claimed
# A review reads every open slot, so many of them make it rarer.
_REVIEW_INTERVAL_PER_SLOT = SECOND / 100
_LONGEST_REVIEW_INTERVAL = 25 * SECOND
_FEW_SLOTS = 200
_LONGEST_PACING_GAP = 30 * SECOND  # a longer gap between two reviews is downtime
_PRECHECKS_VALID_FOR = 10 * SECOND
_SLOW_CALL = 15 * SECOND
_LONGEST_HOLD = 2 * HOUR  # a hold that ends any later means that the clock has been set back


class Sender:
    """Starts the calls for the ledger's open slots, within the pace and the limit on concurrency."""

    def __init__(
        self,
        lease: Lease,
        catalog: Catalog,
        recorder: SlotRecorder,
        prechecks: PrecheckPolicy,
        github: GitHubCalls,
        pool: CallPool,
        settings: Settings,
        *,
        runs_once: bool,
    ) -> None:
        self._lease = lease
        self._catalog = catalog
        self._recorder = recorder
        self._prechecks = prechecks
        self._github = github
        self._pool = pool
        self._concurrency = settings.concurrency
        self._runs_once = runs_once

        self._queue = FairQueue()
        self._queued_scopes: set[str] = set()  # those of the queue's slots, and perhaps more
        self._rate_limiter = RateLimiter(settings.dispatches_per_minute)
        self._prechecked_at: dict[int, datetime] = {}  # by slot id
        self._searches = Searches(catalog, github, pool, runs_once=runs_once)

        self._probe = Probe(github, pool)
        self._opening: Future[GitHubError | None] | None = None  # of connections
        self._outage_trouble = OutageTrouble(lease)
        self._was_up = False  # at the last review
        self._has_slots_waiting_for_github = False
        self._is_rate_limited = False

        self._must_review_now = True
        self._must_review_soon = False
        self._open_slots = 0  # at the last review
        self._last_review = lease.ledger.clock()
        self._next_ready = NEVER  # when the next queued slot's spread, retry or hold is over
        self.is_in_burst = False  # slots are waiting, and every connection is in use

    @property
    def is_busy(self) -> bool:
        if self._must_review_now or self._must_review_soon or self._probe.is_running:
            return True
        return not self._queue.is_empty or not self._pool.is_empty

    @property
    def is_sending(self) -> bool:
        """Whether a call is under way that a slot is waiting for."""
        return self._pool.concurrent > 0

    def recover(self, now: datetime) -> None:
        """Take over from the previous term: keep its pace, and doubt what it left as `sending`."""
        with self._lease.write() as tx:
            for scope, sent_at in tx.recent_sends.all():
                self._rate_limiter.add_earlier_send(scope, sent_at)
            in_doubt = []
            for slot in tx.slots.open():
                if slot.state is State.SENDING and not self._pool.has_call_for(slot):
                    detail = "the dispatcher stopped while sending it"
                    in_doubt.append(decisions.mark_unanswered(slot, detail, now))
            self._recorder.save(tx, in_doubt, now)
        for call in self._pool.all():
            if call.purpose is not Purpose.SEARCH:
                self._rate_limiter.reserve(call.scope)

    def send(self, now: datetime, next_due: datetime) -> None:
        """Start as many calls as may be started. `next_due` is when the next schedule fires."""
        probe_failed = self._probe.collect(now)
        if probe_failed or self._probe.is_up(now) != self._was_up:
            self.request_review()
        clock_went_back = now < self._last_review
        if clock_went_back or now >= self._next_review():
            self._review(now)
        if self._needs_probe(now, next_due):
            self._probe.start_if_due(now)

        slots = self._take_turns(now, next_due)
        if slots:
            self._claim_and_dispatch(slots, now)
        self.is_in_burst = not self._queue.is_empty and self._pool.concurrent == self._concurrency

    def open_connections(self, slots: int) -> None:
        """Start to open the connections that this many slots are about to need."""
        if self._opening is None or self._opening.done():
            count = min(slots, self._concurrency)
            self._opening = self._pool.submit(partial(self._github.open_connections, count))

    def next_send(self, now: datetime) -> datetime:
        """Return when `send` will next have something to do, unless a call ends sooner."""
        if self._queue.is_empty or self.is_in_burst:
            return self._next_review()
        return min(self._next_review(), self._rate_limiter.next_room(now))

    def request_review(self) -> None:
        """Have the next `send` read the open slots from the ledger again."""
        self._must_review_now = True

    def request_review_soon(self) -> None:
        """Like `request_review`, but with many open slots, wait a little for more reasons to come."""
        if self._open_slots <= _FEW_SLOTS or self._runs_once:
            self.request_review()
        else:
            self._must_review_soon = True

    def release(self, calls: Sequence[Call], results: dict[int, Slot], now: datetime) -> None:
        """Take calls that have ended out of the pool, and confirm or cancel their reservations in the pace.

        `results` has their slots as recorded, by id. It lacks those whose answers were void.
        """
        for call in calls:
            self._pool.remove(call)
            if isinstance(call.answer, RateLimited):
                self.request_review()  # which takes the credential's other slots out of the queue
            if call.purpose is Purpose.SEARCH:  # which has no place in the pace
                self._searches.note_answer(call)
                self.request_review_soon()
                continue
            if call.is_dispatch:
                self._probe.note_answer(call.answer, now)
            if call.is_dispatch and not isinstance(call.answer, NotConnected):
                self._rate_limiter.confirm(call.scope, now)
            else:
                self._rate_limiter.cancel(call.scope)

            slot = results.get(call.slot.id)
            is_unchanged = slot is call.slot
            if call.purpose is Purpose.PRECHECK and is_unchanged:  # it has passed
                self._prechecked_at[call.slot.id] = now
                self._put_first(call.slot)
            elif call.purpose is Purpose.IDENTIFY and is_unchanged:  # its other prechecks follow
                self._put_first(call.slot)
            elif slot is None or slot.is_open or call.purpose is Purpose.IDENTIFY:
                self.request_review_soon()
        if self._outage_trouble.is_open and self._pool.is_empty:
            self.request_review_soon()  # which ends it, if these were the last slots held up

    def _needs_probe(self, now: datetime, next_due: datetime) -> bool:
        """Return whether a slot wants to be sent, or is about to."""
        if self._has_slots_waiting_for_github:
            return True
        if self._runs_once or self._is_rate_limited:
            return False
        return not self._queue.is_empty or min(next_due, self._next_ready) <= now + PROBE_AHEAD

    # The review, which fills the queue from the ledger. That is how triggers, repairs and pauses get here.

    def _next_review(self) -> datetime:
        if self._must_review_now:
            return EPOCH
        interval = min(self._open_slots * _REVIEW_INTERVAL_PER_SLOT, _LONGEST_REVIEW_INTERVAL)
        if self._must_review_soon:
            interval /= 10
        elif self.is_in_burst:
            interval = max(interval, _REVIEW_EVERY_IN_A_BURST)
        else:
            interval = max(interval, _REVIEW_EVERY)
        return min(self._last_review + interval, self._next_ready)

    def _review(self, now: datetime) -> None:
        self._extend_deadlines_of_queue(now)
        self._was_up = self._probe.is_up(now)

        pauses = []
        holds = {}
        with self._lease.ledger.read() as tx:
            open_slots = tx.slots.open()
            idle = [slot for slot in open_slots if not self._pool.has_call_for(slot)]
            if idle:
                oldest = min(min(slot.due, slot.send_at) for slot in idle)
                pauses = tx.pauses.since(oldest)
                holds = _holds_in_force(tx, now)
            idle = _without_those_awaiting_history(tx, idle)

        queued = [slot for slot in idle if slot.state is State.QUEUED]
        if holds:
            queued = self._note_holds(queued, holds, now)
        queued = self._close_unwanted(queued, pauses, now)
        queued = without_waiting_backfills(queued, open_slots, now)
        self._refill_queue(queued, holds, now)
        self._start_searches(idle, holds, now)

        self._outage_trouble.update(open_slots, now, is_up=self._was_up)
        self._is_rate_limited = bool(holds)
        self._forget_old_prechecks(now)
        self._must_review_now = False
        self._must_review_soon = False
        self._open_slots = len(open_slots)
        self._last_review = now

    def _start_searches(self, idle: Sequence[Slot], holds: dict[str, datetime], now: datetime) -> None:
        in_doubt = [slot for slot in idle if slot.state is State.UNKNOWN]
        searchable = [slot for slot in in_doubt if self._held_until(slot, holds) <= now]
        self._searches.start_due(searchable, now)

    def _note_holds(self, queued: Sequence[Slot], holds: dict[str, datetime], now: datetime) -> list[Slot]:
        """Record on the slots that a rate limit holds them back, and return them all."""
        noted = [decisions.wait_for_rate_limit(slot, self._held_until(slot, holds), now) for slot in queued]
        changed = [after for before, after in zip(queued, noted, strict=True) if after is not before]
        self._save(changed, now)
        return noted

    def _close_unwanted(self, queued: Sequence[Slot], pauses: Sequence[Pause], now: datetime) -> list[Slot]:
        """Close the slots that should no longer be sent, and return the others."""
        still_queued = []
        closed = []
        for slot in queued:
            slot = self._reviewed(slot, pauses, now)
            if slot.is_open:
                still_queued.append(slot)
            else:
                closed.append(slot)
        self._save(closed, now)
        return still_queued

    def _reviewed(self, slot: Slot, pauses: Sequence[Pause], now: datetime) -> Slot:
        is_inherited = self._prechecks.is_inherited(slot)
        return decisions.review(slot, self._job(slot), pauses, now, is_inherited=is_inherited)

    def _forget_old_prechecks(self, now: datetime) -> None:
        for slot_id, prechecked_at in list(self._prechecked_at.items()):
            if now - prechecked_at >= _PRECHECKS_VALID_FOR:
                del self._prechecked_at[slot_id]

    def _extend_deadlines_of_queue(self, now: datetime) -> None:
        """Extend queued slots' deadlines by the time since the last review, so that pacing misses none."""
        waited = now - self._last_review
        if self._queue.is_empty or not timedelta() < waited <= _LONGEST_PACING_GAP:
            return
        # A slot that is being retried is late because of GitHub, and that does count.
        slot_ids = [slot.id for slot in self._queue if not slot.retry_at]
        with self._lease.write() as tx:
            tx.slots.extend_deadlines(slot_ids, waited)

    def _with_deadline_extended(self, slot: Slot, now: datetime) -> Slot:
        """Return the slot with its deadline extended, if that has passed since the last review."""
        if slot.expires_at >= now or slot.retry_at:
            return slot
        waited = now - self._last_review
        return slot._replace(expires_at=slot.expires_at + waited)

    def _refill_queue(self, slots: Sequence[Slot], holds: dict[str, datetime], now: datetime) -> None:
        ready = []
        prechecked = []
        waiting_for_github = []
        self._next_ready = NEVER
        for slot in slots:
            ready_at = max(slot.ready_at, self._held_until(slot, holds))
            if not self._was_up and ready_at <= now and self._waits_for_probe(slot, now):
                waiting_for_github.append(slot)
                ready_at = decisions.last_chance(slot)
            if ready_at > now:
                self._next_ready = min(self._next_ready, ready_at)
            elif slot.id in self._prechecked_at:
                prechecked.append(slot)
            else:
                ready.append(slot)
        self._queue.refill(ready)
        one_per_repository = {slot.job.repository: slot for slot in ready}
        self._queued_scopes = {self._scope(slot) for slot in one_per_repository.values()}
        for slot in prechecked:
            self._put_first(slot)
        self._note_waiting_for_github(waiting_for_github, now)

    def _put_first(self, slot: Slot) -> None:
        self._queue.put_first(slot)
        self._queued_scopes.add(self._scope(slot))

    def _waits_for_probe(self, slot: Slot, now: datetime) -> bool:
        """Return whether a slot may be held back for the probe, which could be wrong.

        A precheck shows just as well that GitHub is up. So it takes the probe's place for a slot that has no
        deadline, and under --once, which doesn't get to ask again.
        """
        if slot.kind in (Kind.BACKFILL, Kind.REPAIR):
            return False
        if self._runs_once and slot.kind is Kind.SCHEDULED and self._prechecks.is_inherited(slot):
            return False
        return now < decisions.last_chance(slot)

    def _note_waiting_for_github(self, slots: Sequence[Slot], now: datetime) -> None:
        """Once a probe has failed, record why these slots aren't being sent."""
        self._has_slots_waiting_for_github = bool(slots)
        if self._probe.failure is None:
            return
        changed = []
        for slot in slots:
            waiting = decisions.wait_for_github(slot, self._probe.failure)
            if waiting is not slot:
                changed.append(waiting)
        self._save(changed, now)

    def _held_until(self, slot: Slot, holds: dict[str, datetime]) -> datetime:
        if not holds:
            return EPOCH
        return holds.get(self._scope(slot), EPOCH)

    # Taking slots from the queue.

    def _take_turns(self, now: datetime, next_due: datetime) -> list[Slot]:
        """Take each slot whose turn has come. Start its prechecks, or if it needs none, return it."""
        most_per_repository = self._concurrency
        others_are_coming = min(next_due, self._next_ready) < now + _SLOW_CALL
        if others_are_coming:  # so one slow repository must not take every connection
            most_per_repository = max(self._concurrency * 3 // 4, 1)

        taken: list[Slot] = []
        taken_by_repository: Counter[int] = Counter()

        def may_go(slot: Slot) -> bool:
            repository = slot.job.repository
            if repository in self._pool.being_identified:
                return False
            in_use = self._pool.concurrent_by_repository[repository] + taken_by_repository[repository]
            return in_use < most_per_repository and self._rate_limiter.has_room(self._scope(slot), now)

        while self._pool.concurrent + len(taken) < self._concurrency:
            if not any(self._rate_limiter.has_room(scope, now) for scope in self._queued_scopes):
                break  # without going through the whole queue
            slot = self._queue.take(may_go)
            if slot is None:
                break
            # A precheck reserves a place too, so that it isn't made long before its slot can be sent.
            self._rate_limiter.reserve(self._scope(slot))
            prechecks = self._prechecks.prechecks_for(slot, now)
            was_prechecked = self._prechecked_at.pop(slot.id, None) is not None
            if prechecks.are_needed and not was_prechecked:
                self._start_prechecks(slot, prechecks)
            else:
                taken.append(slot)
                taken_by_repository[slot.job.repository] += 1
        return taken

    def _start_prechecks(self, slot: Slot, prechecks: Prechecks) -> None:
        job = self._job(slot)
        scope = self._scope(slot)
        if prechecks.identity:  # by itself, since the answer may change whose slot this is
            self._pool.start(Purpose.IDENTIFY, slot, scope, partial(self._github.identify, job))
        else:
            precheck = partial(self._github.precheck, job, slot, prechecks)
            self._pool.start(Purpose.PRECHECK, slot, scope, precheck)

    def _claim_and_dispatch(self, slots: Sequence[Slot], now: datetime) -> None:
        """Mark the slots as `sending`, all in one commit, and only then start their requests."""
        decided: list[Slot] = []
        with self._lease.write() as tx:
            pauses = tx.pauses.since(now)
            for slot in slots:
                job = self._job(slot)
                slot = self._with_deadline_extended(slot, now)
                slot = self._reviewed(slot, pauses, now)
                if slot.is_open:
                    slot = _claim(tx, job, slot, decided, now)
                decided.append(slot)
            self._recorder.save(tx, decided, now)
            claimed = [slot for slot in decided if slot.state is State.SENDING]
            tx.recent_sends.add([self._scope(slot) for slot in claimed], now)

        for slot in decided:
            scope = self._scope(slot)
            if slot.state is State.SENDING:
                dispatch = partial(self._github.dispatch, self._job(slot), slot, now)
                self._pool.start(Purpose.DISPATCH, slot, scope, dispatch)
            else:
                self._rate_limiter.cancel(scope)
                self.request_review_soon()

    def _save(self, changed: Sequence[Slot], now: datetime) -> None:
        """Write the slots in a transaction of their own, if there are any."""
        if changed:
            with self._lease.write() as tx:
                self._recorder.save(tx, changed, now)

    def _job(self, slot: Slot) -> Job:
        return self._catalog.job(slot.job)

    def _scope(self, slot: Slot) -> str:
        return self._github.scope(self._job(slot))


def _claim(tx: Transaction, job: Job, slot: Slot, unsaved: Sequence[Slot], now: datetime) -> Slot:
    """Return the slot as `sending`, with its ref and inputs settled, or closed if another has done its work.

    `unsaved` are the slots that this transaction has decided on and not yet written.
    """
    if slot.kind is Kind.SCHEDULED and slot.entry.options.once_per:
        first, last = once_per_period(slot)
        same_period = _slots_due_between(tx, unsaved, job.key, first, last)
        slot = skip_if_unwanted(slot, SkipFacts(job, same_period=same_period))
        if not slot.is_open:
            return slot

    if slot.unless_run and has_run_on_schedule(tx, job, slot):
        return slot.closed(Reason.SUPERSEDED, "a run of the scheduled slot has been found since")

    if slot.last_executed is None and slot.entry.uses_last_executed:
        slot = slot._replace(last_executed=_last_executed_session_time(tx, slot))
    slot = slot._replace(ref=job.ref_of(slot.entry), dispatch_id=dispatch_id(job, slot))

    refs = {entry.options.ref for entry in job.entries}
    if slot.kind is Kind.SCHEDULED and len(refs) > 1:
        same_instant = _slots_due_between(tx, unsaved, job.key, slot.due, slot.due)
        slot = decisions.skip_if_duplicate(slot, same_instant)
        if not slot.is_open:
            return slot

    return slot._replace(state=State.SENDING, attempts=slot.attempts + 1, attempted_at=now)


def _slots_due_between(
    tx: Transaction, unsaved: Sequence[Slot], job: JobKey, first: datetime, last: datetime
) -> list[Slot]:
    saved = tx.slots.of_job(job, first, last)
    return saved + [slot for slot in unsaved if slot.job == job and first <= slot.due <= last]


def _last_executed_session_time(tx: Transaction, slot: Slot) -> str:
    previous = tx.slots.last_sent(slot.job, before=slot.due)
    if previous is None:
        return ""
    session_time = previous.entry.schedule.session_time(previous.due)
    return local_time(session_time, slot.entry.schedule)


def _without_those_awaiting_history(tx: Transaction, slots: list[Slot]) -> list[Slot]:
    """Leave out the slots whose originals may be among the missed ones that are still being written."""
    if any(slot.unless_run for slot in slots) and tx.timestamps.unwritten_history():
        return [slot for slot in slots if not slot.unless_run]
    return slots


def _holds_in_force(tx: Transaction, now: datetime) -> dict[str, datetime]:
    """Return until when GitHub's rate limit holds each credential back, by scope."""
    holds = tx.timestamps.with_prefix(timestamps.HOLD)
    return {scope: until for scope, until in holds.items() if now < until < now + _LONGEST_HOLD}
