"""The pings that tell a service which slots have been dealt with."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime, timedelta

from cronium_lint.base.durations import DAY, MINUTE, SECOND
from cronium_lint.base.errors import CroniumError
from cronium_lint.base.instants import EPOCH
from cronium_lint.server.check_ins.checks import DesiredCheck, Status, awaits_run
from cronium_lint.server.check_ins.reconciler import Reconciler
from cronium_lint.server.check_ins.service import CheckNotFound, Service
from cronium_lint.server.ledger.ledger import Ledger
from cronium_lint.server.model.job import JobKey
from cronium_lint.server.model.outcome import Obstacle, State, meaning_of
from cronium_lint.server.model.slot import Kind, Slot

_LONGEST_LOOKBACK = DAY
_READ_OVERLAP = 30 * SECOND  # a slot is stamped before its transaction commits
_RETRY_AFTER = 15 * SECOND  # Healthchecks.io takes five pings a minute for a check
_FAILURE_KEPT_FOR = 2 * MINUTE  # bridges the gap between one ping expiring and the next slot being sent
_CLOCK_TOLERANCE = MINUTE
_BATCH_SIZE = 8


@dataclass(frozen=True, slots=True)
class _PendingPing:
    """A ping that is owed, and has yet to arrive."""

    owed_since: datetime
    expires_at: datetime  # from then on, it would vouch for the schedule's next slot
    cursor: datetime  # reading the ledger from here finds the slot again


class Pinger:
    """Pings a check for each slot that was dealt with, and tries again until that would mislead.

    A check that expects pings on more days than its schedule has runs is pinged on those days too.

    It keeps its place in the ledger under the timestamp `cursor_key`, so that a restart loses no ping.
    """

    def __init__(self, cursor_key: str, service: Service, reconciler: Reconciler, ledger: Ledger) -> None:
        self._cursor_key = cursor_key
        self._service = service
        self._reconciler = reconciler
        self._ledger = ledger
        self.failure = ""  # why pings don't arrive at present
        self._desired_by_job: dict[JobKey, list[DesiredCheck]] = {}
        self._expecting_more: list[DesiredCheck] = []
        self._pending: dict[str, _PendingPing] = {}  # by slug, in the order to send them
        self._read_through: datetime | None = None
        self._failed_at = EPOCH

    def set_desired(self, desired_checks: Iterable[DesiredCheck]) -> None:
        self._desired_by_job = defaultdict(list)
        self._expecting_more = []
        for desired in desired_checks:
            self._desired_by_job[desired.job.key].append(desired)
            if desired.expected != desired.schedule:
                self._expecting_more.append(desired)

    def send(self, now: datetime) -> None:
        """Send the pings that slots have earned since the last call, and retry those that failed."""
        since_failure = abs(now - self._failed_at)
        if not self._pending and since_failure >= _FAILURE_KEPT_FOR:
            self.failure = ""
        if not self._reconciler.has_listed:
            return

        self._queue_new_pings(now)
        self._queue_pings_without_slots(now)
        if not self._pending or since_failure < _RETRY_AFTER:
            return
        self._drop_obsolete_pings(now)
        if self._pending:
            self._send_pending(now)

        cursor = min((ping.cursor for ping in self._pending.values()), default=now)
        with self._ledger.write() as tx:
            tx.timestamps.set({self._cursor_key: cursor})

    def _queue_new_pings(self, now: datetime) -> None:
        slots = []
        with self._ledger.read() as tx:
            cursor = self._read_through or tx.timestamps.get(self._cursor_key) or EPOCH
            cursor = max(cursor, now - _LONGEST_LOOKBACK)
            cursor = min(cursor, now)  # the clock may have been set back
            if self._reconciler.checks:
                slots = tx.slots.dealt_with_between(cursor - _READ_OVERLAP, now)
        self._read_through = now

        # Oldest first, so that a check ends up with the ping for its newest slot.
        earning_slots = [slot for slot in slots if _earns_ping(slot)]
        for slot in sorted(earning_slots, key=lambda slot: slot.due):
            # One slot may stand for several schedules that were due together.
            for desired in self._desired_by_job.get(slot.job, ()):
                if self._needs_ping(desired.slug, slot.send_at, now) and desired.schedule.holds(slot.due):
                    expires_at = desired.expected.next_after(slot.due) + desired.job.delay(slot.entry)
                    self._pending[desired.slug] = _PendingPing(slot.send_at, expires_at, cursor)

    def _queue_pings_without_slots(self, now: datetime) -> None:
        """Queue a ping for each check whose latest expected time is no due time of its schedule."""
        for desired in self._expecting_more:
            if awaits_run(desired, self._reconciler.checks.get(desired.slug), now):
                continue  # a ping would hide that the run was lost
            expected_at = desired.expected.last_before(now + timedelta.resolution)
            if self._needs_ping(desired.slug, expected_at, now) and not desired.schedule.holds(expected_at):
                expires_at = desired.expected.next_after(expected_at)
                self._pending[desired.slug] = _PendingPing(expected_at, expires_at, cursor=now)

    def _drop_obsolete_pings(self, now: datetime) -> None:
        for slug, ping in list(self._pending.items()):
            if now >= ping.expires_at or not self._needs_ping(slug, ping.owed_since, now):
                del self._pending[slug]

    def _needs_ping(self, slug: str, since: datetime, now: datetime) -> bool:
        """Return whether the service has this check, unpaused, and has had no ping since then."""
        check = self._reconciler.checks.get(slug)
        if check is None or check.status is Status.PAUSED:
            return False
        if check.pinged_at is None:
            return True
        # A last ping in the future means that a clock is wrong, and proves nothing.
        is_in_future = check.pinged_at > now + _CLOCK_TOLERANCE
        return check.pinged_at < since or is_in_future

    def _send_pending(self, now: datetime) -> None:
        self.failure = ""
        slugs = list(self._pending)
        with ThreadPoolExecutor(_BATCH_SIZE) as workers:
            for start in range(0, len(slugs), _BATCH_SIZE):
                batch = slugs[start : start + _BATCH_SIZE]
                any_arrived = self._send_batch(batch, workers, now)
                if not any_arrived:
                    break  # the service is down, and each try may take a whole timeout

    def _send_batch(self, slugs: Sequence[str], workers: ThreadPoolExecutor, now: datetime) -> bool:
        """Ping these checks in parallel, and return whether any ping arrived."""
        futures = {}
        for slug in slugs:
            futures[slug] = workers.submit(self._service.ping, self._reconciler.checks[slug])

        any_arrived = False
        for slug, future in futures.items():
            ping = self._pending.pop(slug)
            try:
                future.result()
            except CroniumError as error:
                self.failure = str(error)
                self._failed_at = now
                self._pending[slug] = ping  # at the back of the queue, so that it holds up no other
                if isinstance(error, CheckNotFound):
                    self._reconciler.forget(slug)
            else:
                self._reconciler.note_ping(slug, now)
                any_arrived = True
        return any_arrived


def _earns_ping(slot: Slot) -> bool:
    """Return whether the slot shows that its schedule is being kept."""
    if slot.obstacle is Obstacle.STUCK_RUN:
        return False
    if slot.reason:
        return slot.kind is Kind.SCHEDULED and meaning_of(slot.reason).earns_ping
    return slot.state is State.SENT and slot.kind in (Kind.SCHEDULED, Kind.REPAIR)
