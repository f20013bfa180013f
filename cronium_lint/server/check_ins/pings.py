"""Pings a check for each slot that was dealt with, and tries again until that would mislead."""

from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import datetime

from cronium_lint.base.durations import DAY, MINUTE, SECOND
from cronium_lint.base.errors import CroniumError
from cronium_lint.base.instants import EPOCH
from cronium_lint.server.check_ins.plan import Check, DesiredCheck, earns_ping, lacks_ping, stale_at
from cronium_lint.server.check_ins.reconciler import Reconciler
from cronium_lint.server.check_ins.service import Gone, Service
from cronium_lint.server.ledger.ledger import Ledger
from cronium_lint.server.model.job import JobKey
from cronium_lint.server.model.slot import Slot

_OVERLAP = 30 * SECOND  # a slot is stamped before its transaction commits
_RETRY = 15 * SECOND  # Healthchecks.io takes five pings a minute for a check
_FORGIVEN = 2 * MINUTE  # bridges the gap between one slot going stale and the next being sent
_AT_ONCE = 8


@dataclass(frozen=True, slots=True)
class _Debt:
    slot: Slot
    stale_at: datetime
    cursor: datetime  # reading from here finds the slot again


class Pings:
    def __init__(self, mark: str, service: Service, mirror: Reconciler, ledger: Ledger) -> None:
        self._mark, self._service, self._mirror, self._ledger = mark, service, mirror, ledger
        self.failure = ""
        self._needs: dict[JobKey, list[DesiredCheck]] = {}
        self._owed: dict[str, _Debt] = {}
        self._read_through: datetime | None = None
        self._failed_at = EPOCH

    def want(self, needs: Iterable[DesiredCheck]) -> None:
        self._needs = defaultdict(list)
        for need in needs:
            self._needs[need.job.key].append(need)

    def send(self, now: datetime) -> None:
        if not self._owed and abs(now - self._failed_at) >= _FORGIVEN:
            self.failure = ""
        if (checks := self._mirror.checks) is None:
            return
        self._collect(checks, now)
        if not self._owed or abs(now - self._failed_at) < _RETRY:
            return
        self._owed = {
            slug: debt
            for slug, debt in self._owed.items()
            if slug in checks and now < debt.stale_at and lacks_ping(checks[slug], debt.slot, now)
        }
        if self._owed:
            self._pay(checks, now)
        cursor = min((debt.cursor for debt in self._owed.values()), default=now)
        with self._ledger.write() as tx:
            tx.timestamps.set({self._mark: cursor})

    def _collect(self, checks: dict[str, Check], now: datetime) -> None:
        with self._ledger.read() as tx:
            cursor = self._read_through or tx.timestamps.get(self._mark) or EPOCH
            cursor = min(max(cursor, now - DAY), now)
            slots = tx.slots.changed_between(cursor - _OVERLAP, now) if checks else []
        self._read_through = now
        for slot in sorted(filter(earns_ping, slots), key=lambda slot: slot.due):
            # One slot may stand for several schedules that were due together.
            for need in self._needs.get(slot.job, ()):
                check = checks.get(need.slug)
                if check and lacks_ping(check, slot, now) and need.schedule.holds(slot.due):
                    self._owed[need.slug] = _Debt(slot, stale_at(need, slot), cursor)

    def _pay(self, checks: dict[str, Check], now: datetime) -> None:
        slugs, failure = list(self._owed), ""
        with ThreadPoolExecutor(_AT_ONCE) as workers:
            for start in range(0, len(slugs), _AT_ONCE):
                batch = slugs[start : start + _AT_ONCE]
                calls = {slug: workers.submit(self._service.ping, checks[slug]) for slug in batch}
                for slug, call in calls.items():
                    debt = self._owed.pop(slug)
                    try:
                        call.result()
                        checks[slug] = replace(checks[slug], status="watching", pinged_at=now)
                    except CroniumError as error:
                        failure, self._failed_at = str(error), now
                        self._owed[slug] = debt  # now last in line, so that it holds up no other
                        if isinstance(error, Gone):
                            self._mirror.forget(slug)
                if all(call.exception() for call in calls.values()):
                    break  # the service is down, and each try may take a whole timeout
        self.failure = failure
