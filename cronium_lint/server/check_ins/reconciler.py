"""The reconciler, which makes one service's checks match the schedules."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Set
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from enum import IntEnum, auto

from cronium_lint.base.durations import HOUR, MINUTE
from cronium_lint.base.errors import CroniumError
from cronium_lint.base.instants import EPOCH
from cronium_lint.server.check_ins.checks import Check, DesiredCheck, Spec, Status
from cronium_lint.server.check_ins.service import (
    CheckDeclined,
    CheckNotFound,
    Inexpressible,
    PausableService,
    QuotaExceeded,
    Service,
)
from cronium_lint.server.model.job import JobKey

log = logging.getLogger(__name__)

_RETRY_AFTER_FAILURE = MINUTE
_RETRY_AFTER_REFUSAL = HOUR
_SHARE_FOR_NEW_CHECKS = 0.8  # of the rate limit, so that a backlog of them holds up no deletion


class _Action(IntEnum):
    """A change to one check, the most urgent first.

    What could raise a false alarm comes first, and a deletion may make room in a full account.
    """

    DELETE = auto()
    PAUSE = auto()
    UPDATE = auto()
    ACTIVATE = auto()  # send a new check its first ping, without which it could never go down
    RESUME = auto()
    CREATE = auto()


@dataclass(frozen=True)
class _Refusal:
    """What the service said when it declined a change, and when."""

    message: str
    at: datetime


class Reconciler:
    """Creates, changes and deletes one service's checks, as fast as its rate limit allows.

    Elapsed times are taken without their sign, so that a clock which is set back stalls nothing.
    """

    def __init__(self, service: Service) -> None:
        self._service = service
        self.failure = ""  # why the service can't be used at present

        # What there should be, by slug. Each desired check has either a spec or a reason why it has none.
        self.desired: dict[str, DesiredCheck] = {}
        self.inexpressible: dict[str, str] = {}
        self._specs: dict[str, Spec] = {}
        self._paused_jobs: Set[JobKey] = frozenset()
        self._may_delete: Callable[[str], bool] = lambda slug: False

        # What the service has, by slug.
        self.checks: dict[str, Check] = {}
        self.has_listed = False  # until then, `checks` says nothing
        self._listed_at = EPOCH

        self._queue: deque[str] | None = None  # the slugs to work on; None when it has to be built again
        self._refusals: dict[str, _Refusal] = {}
        self._quota_refusal: _Refusal | None = None
        self._failed_at = EPOCH

    def set_desired(self, desired_checks: Iterable[DesiredCheck]) -> None:
        self.desired = {desired.slug: desired for desired in desired_checks}
        self.inexpressible = {}
        self._specs = {}
        for slug, desired in self.desired.items():
            try:
                self._specs[slug] = self._service.spec_for(desired)
            except Inexpressible as error:
                self.inexpressible[slug] = error.message
        self._queue = None

    def set_restrictions(self, paused_jobs: Set[JobKey], may_delete: Callable[[str], bool]) -> None:
        """Say which jobs are paused, and by its slug whether a check that isn't desired may be deleted."""
        self._paused_jobs = paused_jobs
        self._may_delete = may_delete
        self._queue = None

    def list_if_due(self, now: datetime) -> None:
        """Read the service's checks again, if the last list is stale."""
        if not self._is_list_stale(now) or not self._may_call(now):
            return
        try:
            self.checks = self._service.list_checks()
        except CroniumError as error:
            self._note_failure(error, now)
            return
        self.has_listed = True
        self._listed_at = now
        self._queue = None

    def reconcile(self, now: datetime) -> bool:
        """Make as many changes as the rate limit allows. Return False if none could even be considered."""
        if not self.has_listed or self.is_settled:
            return False
        if not self._may_call(now) or self._is_list_stale(now):
            return False
        if self._queue is None:
            self._queue = self._slugs_by_urgency()
        try:
            self._work_through(self._queue, now)
        except CroniumError as error:
            self._note_failure(error, now)
            # A call that failed may have worked, so ask what is there before trying again.
            self._listed_at = EPOCH
        else:
            self.failure = ""
        return True

    @property
    def is_settled(self) -> bool:
        """Whether every change has been either made or declined."""
        return self._queue is not None and len(self._queue) == 0

    def declined(self) -> dict[str, str]:
        """Return why the service won't accept a desired check, by slug."""
        reasons = {}
        if self._quota_refusal:
            quota_reason = f"the account's plan allows no more ({self._quota_refusal.message})"
            for slug in self._specs:
                if self._next_action(slug) is _Action.CREATE:
                    reasons[slug] = quota_reason
        for slug, refusal in self._refusals.items():
            if slug in self.desired and self._next_action(slug) is not None:
                reasons[slug] = refusal.message
        return reasons

    def note_ping(self, slug: str, now: datetime) -> None:
        self.checks[slug] = replace(self.checks[slug], status=Status.ACTIVE, pinged_at=now)

    def forget(self, slug: str) -> None:
        """Drop a check that the service no longer has, and have the list read again."""
        self.checks.pop(slug, None)
        self._listed_at = EPOCH

    def _is_list_stale(self, now: datetime) -> bool:
        return abs(now - self._listed_at) >= self._service.list_every

    def _may_call(self, now: datetime) -> bool:
        return abs(now - self._failed_at) >= _RETRY_AFTER_FAILURE and self._service.has_room()

    def _note_failure(self, error: CroniumError, now: datetime) -> None:
        self.failure = str(error)
        self._failed_at = now

    def _slugs_by_urgency(self) -> deque[str]:
        """Return the slugs of the checks that need a change."""
        actions = {}
        for slug in dict.fromkeys([*self._specs, *self.checks]):
            action = self._next_action(slug)
            if action is not None:
                actions[slug] = action
        return deque(sorted(actions, key=lambda slug: actions[slug]))

    def _next_action(self, slug: str) -> _Action | None:
        spec = self._specs.get(slug)
        check = self.checks.get(slug)
        is_paused = spec is not None and self.desired[slug].job.key in self._paused_jobs
        if is_paused and not isinstance(self._service, PausableService):
            spec = None  # it does without a check until the pause ends

        if spec is None:
            if check is not None and self._may_delete(slug):
                return _Action.DELETE
            return None
        if check is None:
            return _Action.CREATE
        return _action_to_match(check, spec, is_paused=is_paused)

    def _work_through(self, queue: deque[str], now: datetime) -> None:
        """Change checks until the queue is empty or the rate limit is reached."""
        while queue:
            slug = queue[0]
            action = self._next_action(slug)
            if not self._has_room_for(action):
                return
            if action is None or self._was_refused_lately(action, slug, now):
                queue.popleft()
                continue
            # A check that was changed stays at the front, since it may need another change.
            is_accepted = self._attempt(action, slug, now)
            if not is_accepted:
                queue.popleft()

    def _has_room_for(self, action: _Action | None) -> bool:
        if action is _Action.CREATE:
            return self._service.has_room(_SHARE_FOR_NEW_CHECKS)
        return self._service.has_room()

    def _was_refused_lately(self, action: _Action, slug: str, now: datetime) -> bool:
        if action in (_Action.DELETE, _Action.PAUSE):
            return False  # they prevent a false alarm, so they are always tried
        refusal = self._refusals.get(slug)
        if refusal is None and action is _Action.CREATE:
            refusal = self._quota_refusal
        return refusal is not None and abs(now - refusal.at) < _RETRY_AFTER_REFUSAL

    def _attempt(self, action: _Action, slug: str, now: datetime) -> bool:
        """Make one change, and return whether the service accepted it. Any other failure is raised."""
        try:
            self._apply(action, slug, now)
        except QuotaExceeded as error:
            self._quota_refusal = _Refusal(str(error), now)
            self._refusals.pop(slug, None)
            return False
        except CheckDeclined as error:
            self._refusals[slug] = _Refusal(str(error), now)
            return False
        self._refusals.pop(slug, None)
        return True

    def _apply(self, action: _Action, slug: str, now: datetime) -> None:
        """Make one call to the service, and note its effect in `checks`."""
        if action is _Action.CREATE:
            self._create(slug)
            return
        check = self.checks[slug]
        match action:
            case _Action.DELETE:
                self._delete(check)
            case _Action.UPDATE:
                self._update(check)
            case _Action.ACTIVATE:
                self._service.ping(check)
                self.note_ping(slug, now)
            case _Action.PAUSE:
                assert isinstance(self._service, PausableService)
                self._service.pause(check)
                self.checks[slug] = replace(check, status=Status.PAUSED)
            case _Action.RESUME:
                assert isinstance(self._service, PausableService)
                self._service.resume(check)
                self.checks[slug] = replace(check, status=Status.NEW)

    def _create(self, slug: str) -> None:
        spec = self._specs[slug]
        check = self._service.create(slug, spec)
        # It is filed as we asked for it, however the service has spelt its reply.
        self.checks[slug] = replace(check, slug=slug, spec=spec)
        self._quota_refusal = None
        log.info("%s: created the check %s", self._service.title, slug)

    def _delete(self, check: Check) -> None:
        with suppress(CheckNotFound):
            self._service.delete(check)
        del self.checks[check.slug]
        self._quota_refusal = None
        log.info("%s: deleted the check %s", self._service.title, check.slug)

    def _update(self, check: Check) -> None:
        spec = self._specs[check.slug]
        self._service.update(check, spec)
        # Only a changed schedule calls for a first ping again. A mere rename must not hide a missed run.
        status = check.status
        if status is Status.ACTIVE and not spec.has_same_schedule(check.spec):
            status = Status.NEW
        self.checks[check.slug] = replace(check, spec=spec, status=status)


def _action_to_match(check: Check, spec: Spec, *, is_paused: bool) -> _Action | None:
    """Return the next change that an existing check needs. `is_paused` says whether its job is."""
    if is_paused and check.status is not Status.PAUSED:
        return _Action.PAUSE
    if not spec.is_equivalent(check.spec):
        return _Action.UPDATE
    if is_paused or check.status is Status.ACTIVE:
        return None
    if check.status is Status.PAUSED:
        return _Action.RESUME
    return _Action.ACTIVATE
