"""The dispatcher's loop: plan what is due, send it, and record GitHub's answers.

One thread runs the loop, and makes every decision and every write. Other threads only call GitHub.
"""

import logging
from collections.abc import Iterable
from datetime import datetime

from cronium_lint.base.durations import SECOND, format_duration
from cronium_lint.base.instants import readable
from cronium_lint.base.settings import Settings
from cronium_lint.base.text import count, listed
from cronium_lint.model.policy import Policy, read_policy
from cronium_lint.server.dispatcher.branch_reports import BranchReports
from cronium_lint.server.dispatcher.calls import CallPool, GitHubCalls
from cronium_lint.server.dispatcher.catalog import Catalog, Changes
from cronium_lint.server.dispatcher.clock_change import rewind_ledger
from cronium_lint.server.dispatcher.credentials import CredentialTroubles
from cronium_lint.server.dispatcher.planner import FormerPolicy, Planner
from cronium_lint.server.dispatcher.prechecks import PrecheckPolicy
from cronium_lint.server.dispatcher.receiver import Receiver
from cronium_lint.server.dispatcher.recorder import SlotRecorder
from cronium_lint.server.dispatcher.sender import Sender
from cronium_lint.server.dispatcher.slot_log import SlotLog
from cronium_lint.server.ledger import timestamps
from cronium_lint.server.ledger.lease import Lease
from cronium_lint.server.ledger.ledger import Transaction
from cronium_lint.server.model.departure import Departure, departures_between
from cronium_lint.server.model.silence import DISPATCHER
from cronium_lint.server.model.slot import Slot
from cronium_lint.server.model.trouble import Source
from cronium_lint.server.model.update import RegistryUpdate

log = logging.getLogger(__name__)

_HEARTBEAT_EVERY = 5 * SECOND
_CONNECT_AHEAD = 3 * SECOND
_CLOCK_JITTER = SECOND  # a clock that steps back by less is simply waited for
_SLOTS_PER_TRANSACTION = 2000
_TIME_FOR_HISTORY = SECOND / 2  # history is written only if no slot is due any sooner
_MOST_NAMES_LOGGED = 3


class Dispatcher:
    """The dispatcher, for one term as the leader.

    All that it holds in memory is a copy of the ledger. So after a ledger error or a takeover, a new one is
    built. Only `pool` is kept, so that no answer from GitHub is lost.
    """

    def __init__(
        self,
        lease: Lease,
        github: GitHubCalls,
        pool: CallPool,
        settings: Settings,
        *,
        runs_once: bool = False,
    ) -> None:
        self._lease = lease
        self._pool = pool
        self._clock = lease.ledger.clock
        self._last_heartbeat: datetime | None = None
        self._connected_for: datetime | None = None  # a due instant
        now = self._clock()

        former_policy = _put_in_force(read_policy(settings.policy), lease, now)
        with lease.ledger.read() as tx:
            self.catalog = Catalog(tx.repositories.all(), tx.repositories.policy())
        with lease.write() as tx:
            planned_through = _planned_through(tx, now)
            unwritten_gap = tx.timestamps.unwritten_history()
            tx.timestamps.set({timestamps.TERM_BEGAN: now})
            refused_jobs = tx.slots.refused_jobs()
            self._prechecks = PrecheckPolicy(lease.ledger, self.catalog, refused_jobs, started_at=now)
            self._credentials = CredentialTroubles(tx.troubles.of(Source.DISPATCHER))
        self._log = SlotLog()
        self._recorder = SlotRecorder(self.catalog, self._log)
        self._planner = Planner(
            lease.ledger, self.catalog, settings.retention, planned_through, unwritten_gap, former_policy
        )
        self._sender = Sender(
            lease, self.catalog, self._recorder, self._prechecks, github, pool, settings, runs_once=runs_once
        )
        self._branch_reports = BranchReports(self.catalog, settings)
        self._receiver = Receiver(self.catalog, self._recorder, self._prechecks, self._credentials)

        pool.begin_term()
        self._sender.recover(now)

    @property
    def next_due(self) -> datetime:
        """When the next schedule fires."""
        return self._planner.next_due

    @property
    def is_busy(self) -> bool:
        """Whether a call is in flight, or a slot is waiting for nothing but its turn."""
        return self._sender.is_busy

    def step(self) -> datetime:
        """Do all that can be done now. Return when to step again, unless a call or an update comes sooner."""
        self.plan()
        self.record()  # the answers to earlier steps' calls. One may be a rate limit, which `send` must heed.
        self.send()
        self._connect_ahead()
        self._beat()
        if self._has_time_for_history():
            self.write_history()
            return self._clock()
        return min(self.next_due, self.next_send())

    def plan(self) -> None:
        """Put a slot in the ledger for every instant that has fallen due."""
        now = self._clock()
        self._notice_clock_change(now)
        jobs = self._planner.take_due_jobs(now)
        if jobs:
            due = self._planner.slots_due(jobs, now)
            slots = self._add_if_backlog(due, now)
            with self._lease.write() as tx:
                self._recorder.add(tx, slots, now)
                tx.timestamps.set({timestamps.PLANNED: now})
                if self._planner.unwritten_gap:
                    tx.timestamps.set_unwritten_history(self._planner.unwritten_gap)
            self._sender.request_review()  # which is how the sender finds them
        self._planner.mark_planned(now)

    def send(self) -> None:
        """Review the open slots, and start a call to GitHub for each whose turn has come."""
        self._sender.send(self._clock(), self.next_due)
        if not self._sender.is_in_burst:
            self._log.flush()

    def record(self) -> None:
        """Write the answers of the calls that have ended into the ledger."""
        calls = self._pool.finished()
        if not calls:
            return
        now = self._clock()

        # Another leader may have sent a slot since a precheck of an earlier term, so its answer is void.
        # The answer to a dispatch is always worth recording.
        current = [call for call in calls if call.is_dispatch or call.term == self._pool.term]

        identities = self._receiver.learn_identities(current)
        if identities:
            self.reconcile(RegistryUpdate(identities=identities))
        verifies_history = any(call.verifies_history for call in current)
        with self._lease.write(may_be_long=verifies_history) as tx:
            results = self._receiver.record(tx, current, now)
        self._sender.release(calls, results, now)

    @property
    def has_unwritten_history(self) -> bool:
        return self._planner.unwritten_gap is not None

    def write_history(self) -> None:
        """Record some of the slots that were missed during downtime."""
        now = self._clock()
        slots = self._planner.take_history(now, most_slots=_SLOTS_PER_TRANSACTION)
        with self._lease.write() as tx:
            self._recorder.add(tx, slots, now)
            if self._planner.unwritten_gap is None:
                tx.timestamps.set_unwritten_history(None)
                self._sender.request_review()  # backfills have waited for this

    def next_send(self) -> datetime:
        """Return when `send` will next have something to do, unless a call ends sooner."""
        return self._sender.next_send(self._clock())

    def reconcile(self, update: RegistryUpdate) -> None:
        """Take in a change to the registry, or to what its names lead to."""
        now = self._clock()
        self._notice_clock_change(now)
        changes = self.catalog.apply(update, now)
        self._planner.reset_timers(changes)
        _log_registry_change(update)

        # What the old schedules still owed is recorded first: afterwards nobody knows what they were.
        owed = self._planner.slots_owed(changes, now)
        slots = self._add_if_backlog(owed, now)
        with self._lease.write() as tx:
            tx.repositories.save(self.catalog[key] for key in changes.before)
            tx.departures.save(self._departures(changes, now))
            for old_key, new_key in changes.merged.items():
                tx.slots.move(old_key, new_key)
                tx.pauses.move(old_key, new_key)
                tx.timestamps.delete(f"{timestamps.UNSEEN_SINCE}{old_key}")
            self._recorder.add(tx, slots, now)
            self._branch_reports.queue(tx, update.branches, changes, now)
            if update.troubles is not None:
                tx.troubles.replace(Source.FOLLOWER, update.troubles, now)
            self._credentials.update(tx, update.credential_refusals, now, in_use=update.credential_scopes)
        if slots or changes.merged:  # the queue lacks some slots, or holds some that no longer exist
            self._sender.request_review()
        elif changes.before:
            self._sender.request_review_soon()

    def checkpoint(self, *, with_heartbeat: bool = False) -> None:
        """Store how far planning has got, which `plan` does only when something fell due."""
        now = self._clock()
        instants = {timestamps.PLANNED: self._planner.planned_through}
        if with_heartbeat:
            instants[timestamps.DISPATCHER_HEARTBEAT] = now
        with self._lease.write() as tx:
            tx.timestamps.set(instants)
            tx.recent_sends.prune(now)
            if with_heartbeat:
                tx.troubles.resolve(DISPATCHER.trouble_key, now)

    def flush_log(self) -> None:
        self._log.flush()

    def _connect_ahead(self) -> None:
        """Open connections shortly before each due instant, so that no dispatch waits for a handshake."""
        next_due = self.next_due
        if next_due != self._connected_for and next_due - self._clock() <= _CONNECT_AHEAD:
            self._connected_for = next_due
            self._sender.open_connections(self._planner.count_next_due())

    def _has_time_for_history(self) -> bool:
        """Return whether there is history to write, and doing so would keep no slot waiting."""
        if not self.has_unwritten_history or self._sender.is_sending:
            return False
        return self.next_due - self._clock() > _TIME_FOR_HISTORY

    def _departures(self, changes: Changes, now: datetime) -> list[Departure]:
        departures = []
        for key, before in changes.before.items():
            if key not in changes.merged:
                departures += departures_between(before, self.catalog[key], now)
        return departures

    def _beat(self) -> None:
        now = self._clock()
        if self._last_heartbeat is None or abs(now - self._last_heartbeat) >= _HEARTBEAT_EVERY:
            self.checkpoint(with_heartbeat=True)
            self._last_heartbeat = now

    def _add_if_backlog(self, instants: Iterable[list[Slot]], now: datetime) -> list[Slot]:
        """Return the slots for the caller to add with its own changes. That is usually all of them.

        Most of a long backlog is added here instead, in parts, which is safe to repeat after a crash.
        """
        part: list[Slot] = []
        for slots in instants:
            part += slots
            if len(part) >= _SLOTS_PER_TRANSACTION:
                with self._lease.write() as tx:
                    self._recorder.add(tx, part, now)
                part = []
        return part

    def _notice_clock_change(self, now: datetime) -> None:
        """If the clock was set back, plan again from there. What was sent is on record, so isn't repeated."""
        planned_through = self._planner.planned_through
        if now > planned_through - _CLOCK_JITTER:
            return
        log.warning("the clock went back by %s", format_duration(planned_through - now))
        with self._lease.write() as tx:
            repositories = rewind_ledger(tx, self.catalog, planned_through, now)
        for repository in repositories:
            self.catalog.put(repository)
        self._planner.start_from(now)


def _put_in_force(policy: Policy, lease: Lease, now: datetime) -> FormerPolicy | None:
    """Store a policy in the ledger, from which every command takes it. Return the one that it replaces."""
    with lease.write() as tx:
        former = tx.repositories.policy()
        if policy == former:
            return None
        tx.repositories.save_policy(policy)
    if policy.rules:
        log.info("the policy has changed, and now has %s", count(len(policy.rules), "rule"))
    else:
        log.warning("this dispatcher's settings have no policy, so the last one's no longer applies")
    return FormerPolicy(former, replaced_at=now)


def _planned_through(tx: Transaction, now: datetime) -> datetime:
    """Return how far earlier dispatchers have planned. A new ledger is marked as starting now."""
    planned_through = tx.timestamps.get(timestamps.PLANNED)
    if planned_through:
        return planned_through
    log.info("the ledger is new, so it starts from now: nothing due before %s will run", readable(now))
    tx.timestamps.set({timestamps.STARTED: now, timestamps.PLANNED: now})
    return now


def _log_registry_change(update: RegistryUpdate) -> None:
    if len(update.records) > _MOST_NAMES_LOGGED:
        log.info("the registry changed: %s", count(len(update.records), "entry", "entries"))
    elif update.records:
        log.info("the registry changed: %s", listed(update.records))
