"""Brings one service's checks into step with the schedules, as fast as its rate limit allows."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Set
from dataclasses import replace
from datetime import datetime

from cronium_lint.base.durations import HOUR, MINUTE
from cronium_lint.base.errors import CroniumError
from cronium_lint.base.instants import EPOCH
from cronium_lint.server.check_ins.plan import Action, Check, DesiredCheck, Spec, next_action
from cronium_lint.server.check_ins.service import Declined, Full, Gone, Service
from cronium_lint.server.model.job import JobKey

log = logging.getLogger(__name__)

# What could raise a false alarm comes first, and a deletion may make room in a full account.
_URGENCY: tuple[Action, ...] = ("delete", "pause", "update", "arm", "resume", "create")
_SHARE_FOR_NEW_CHECKS = 0.8  # of the rate limit, so that a backlog of them holds up no deletion


class Reconciler:
    def __init__(self, service: Service) -> None:
        self._service = service
        self.checks: dict[str, Check] | None = None  # None until the service has listed them
        self.needs: dict[str, DesiredCheck] = {}
        self.inexpressible: dict[str, str] = {}  # the reason, by slug
        self.failure = ""
        self._specs: dict[str, Spec] = {}
        self._paused: Set[JobKey] = frozenset()
        self._may_delete: Callable[[str], bool] = lambda slug: False
        self._declined: dict[str, tuple[str, datetime]] = {}
        self._full: tuple[str, datetime] | None = None
        self._to_do: deque[str] | None = None  # None when it has to be worked out again
        self._listed_at = self._failed_at = EPOCH

    def want(self, needs: Iterable[DesiredCheck]) -> None:
        self.needs, self._specs, self.inexpressible = {need.slug: need for need in needs}, {}, {}
        for slug, need in self.needs.items():
            if isinstance(spec := self._service.express(need), Spec):
                self._specs[slug] = spec
            else:
                self.inexpressible[slug] = spec
        self._to_do = None

    def restrict(self, paused: Set[JobKey], may_delete: Callable[[str], bool]) -> None:
        self._paused, self._may_delete, self._to_do = paused, may_delete, None

    def forget(self, slug: str) -> None:
        """The service no longer has this check as it was listed."""
        (self.checks or {}).pop(slug, None)
        self._listed_at = EPOCH

    @property
    def is_settled(self) -> bool:
        return self._to_do is not None and not self._to_do

    def declined(self) -> dict[str, str]:
        """Why the service won't have a check, by slug."""
        reasons = {slug: reason for slug, (reason, _) in self._declined.items() if self._action(slug)}
        if self._full:
            reason = f"the account's plan allows no more ({self._full[0]})"
            reasons = {slug: reason for slug in self._specs if self._action(slug) == "create"} | reasons
        return {slug: reason for slug, reason in reasons.items() if slug in self.needs}

    def list_if_due(self, now: datetime) -> None:
        if abs(now - self._listed_at) >= self._service.list_every and self._may_call(now):
            try:
                self.checks = self._service.checks()
            except CroniumError as error:
                self.failure, self._failed_at = str(error), now
            else:
                self._listed_at, self._to_do = now, None

    def work(self, now: datetime) -> bool:
        """Says whether there was anything to consider."""
        if self.checks is None or self.is_settled or not self._may_call(now):
            return False
        if abs(now - self._listed_at) >= self._service.list_every:
            return False
        if self._to_do is None:
            actions = [(action, slug) for slug in self._specs | self.checks if (action := self._action(slug))]
            self._to_do = deque(slug for _, slug in sorted(actions, key=lambda pair: _URGENCY.index(pair[0])))
        try:
            while self._to_do and self._has_room_for(self._to_do[0]):
                if not self._advance(self._to_do[0], self.checks, now):
                    self._to_do.popleft()
        except CroniumError as error:
            # A call that failed may have worked, so ask what is there before trying again.
            self.failure, self._failed_at, self._listed_at = str(error), now, EPOCH
        else:
            self.failure = ""
        return True

    def _may_call(self, now: datetime) -> bool:
        return abs(now - self._failed_at) >= MINUTE and self._service.has_room()

    def _has_room_for(self, slug: str) -> bool:
        return self._service.has_room(_SHARE_FOR_NEW_CHECKS if self._action(slug) == "create" else 1)

    def _action(self, slug: str) -> Action | None:
        wanted, check = self._specs.get(slug), (self.checks or {}).get(slug)
        is_paused = wanted is not None and self.needs[slug].job.key in self._paused
        if is_paused and not self._service.can_pause:
            wanted = None
        action = next_action(wanted, check, is_paused=is_paused)
        return None if action == "delete" and not self._may_delete(slug) else action

    def _advance(self, slug: str, checks: dict[str, Check], now: datetime) -> bool:
        """Makes at most one call. Says whether the check needs another look."""
        action = self._action(slug)
        refusal = self._declined.get(slug) or (self._full if action == "create" else None)
        if action is None or (refusal and abs(now - refusal[1]) < HOUR and action not in ("delete", "pause")):
            return False
        try:
            after = self._carry_out(action, slug, checks.get(slug), now)
        except Full as error:
            self._full = str(error), now
            self._declined.pop(slug, None)
            return False
        except Declined as error:
            self._declined[slug] = str(error), now
            return False
        except Gone:
            if action != "delete":
                raise
            after = None
        self._declined.pop(slug, None)
        if action in ("create", "delete"):
            self._full = None
            log.info("%s: %sd the check %s", self._service.title, action, slug)
        if after:
            checks[slug] = after
        else:
            del checks[slug]
        return True

    def _carry_out(self, action: Action, slug: str, check: Check | None, now: datetime) -> Check | None:
        if check is None:
            return replace(self._service.create(slug, self._specs[slug]), spec=self._specs[slug])
        if action == "update":
            self._service.update(check, spec := self._specs[slug])
            # Only a changed schedule calls for a ping. A mere rename must not hide a missed run.
            is_moved = check.status == "watching" and not spec.fires_like(check.spec)
            return replace(check, spec=spec, status="new" if is_moved else check.status)
        if action == "arm":
            self._service.ping(check)
            return replace(check, status="watching", pinged_at=now)
        self._service.change(check, action)
        return None if action == "delete" else replace(check, status="paused" if action == "pause" else "new")
