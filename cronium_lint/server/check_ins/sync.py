"""A round: read what changed in the ledger, ping, mend the checks, and report what can't be done."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime

from cronium_lint.base.durations import MINUTE, SECOND
from cronium_lint.base.instants import EPOCH, Clock, system_clock
from cronium_lint.base.settings import Settings
from cronium_lint.base.text import count, listed
from cronium_lint.server.check_ins import plan
from cronium_lint.server.check_ins.healthchecks import Healthchecks
from cronium_lint.server.check_ins.honeybadger import Honeybadger
from cronium_lint.server.check_ins.pings import Pings
from cronium_lint.server.check_ins.reconciler import Reconciler
from cronium_lint.server.check_ins.service import Service
from cronium_lint.server.ledger import timestamps
from cronium_lint.server.ledger.ledger import Ledger
from cronium_lint.server.model.job import JobKey, Repository
from cronium_lint.server.model.pause import Pause, find_pause
from cronium_lint.server.model.trouble import Source, Trouble

_KEY = "check-ins/"  # of troubles and marks
_SERVICES: Mapping[str, type[Service]] = {"healthchecks": Healthchecks, "honeybadger": Honeybadger}
_PATIENCE = 15 * MINUTE
_LOADING = 10 * MINUTE  # a new ledger may take this long to hold the whole registry
_NAMED = 5


def _services(settings: Settings, clock: Clock) -> dict[str, Service]:
    return {name: _SERVICES[name](options, clock) for name, options in settings.check_ins.items()}


def try_services(settings: Settings) -> str:
    services = _services(settings, system_clock).values()
    return "; ".join(f"{one.title} has {count(one.try_out(), 'check')} of cronium's" for one in services)


class _Account:
    """Everything to do with one service."""

    def __init__(self, key: str, service: Service, ledger: Ledger) -> None:
        self.key, self._service = key, service
        self._mirror = Reconciler(service)
        self._pings = Pings(key, service, self._mirror, ledger)
        self._gaps: dict[str, Trouble] = {}

    def want(self, repositories: Sequence[Repository], per_minute: int) -> None:
        needs = list(plan.needs(self._service.prefix, repositories, per_minute))
        self._mirror.want(needs)
        self._pings.want(needs)
        self._note_gap("inexpressible", "can't express", self._mirror.inexpressible)

    def restrict(self, paused: set[JobKey], known: set[int | None], is_complete: bool) -> None:
        """Unless `is_complete`, an id that isn't `known` may be one that the ledger has yet to learn."""
        prefix = self._service.prefix
        self._mirror.restrict(paused, lambda slug: is_complete or plan.repository_of(prefix, slug) in known)

    def step(self, now: datetime) -> list[Trouble]:
        self._mirror.list_if_due(now)
        self._pings.send(now)
        if self._mirror.work(now) and ((declined := self._mirror.declined()) or self._mirror.is_settled):
            self._note_gap("declined", "refuses checks for", declined)
        failure = self._mirror.failure or self._pings.failure
        title = f"cronium can't keep {self._service.title} informed" if failure else ""
        return [Trouble(f"{self.key}/failing", title, failure, _PATIENCE), *self._gaps.values()]

    def _note_gap(self, kind: str, verb: str, reasons: Mapping[str, str]) -> None:
        """One trouble, however many schedules go unwatched."""
        by_reason = defaultdict(list)
        for slug, reason in reasons.items():
            by_reason[reason].append(slug)
        lines = []
        for reason, slugs in list(by_reason.items())[:_NAMED]:
            names = [str(self._mirror.needs[slug]) for slug in slugs[:_NAMED]]
            more = [f"{len(slugs) - _NAMED:,} more"] if len(slugs) > _NAMED else []
            lines.append(f"{reason}: {listed(names + more)}")
        title = f"{self._service.title} {verb} {count(len(reasons), 'schedule')}" if reasons else ""
        self._gaps[kind] = Trouble(f"{self.key}/{kind}", title, "\n".join(lines))


class CheckIns:
    def __init__(self, settings: Settings, ledger: Ledger) -> None:
        self._ledger, self._per_minute = ledger, settings.dispatches_per_minute
        services = _services(settings, ledger.clock)
        self._accounts = [_Account(_KEY + name, service, ledger) for name, service in services.items()]
        self._repositories: list[Repository] | None = None
        self._limits: tuple[list[Pause], bool] | None = None
        self._reported: list[Trouble] | None = None
        self._read_at = self._reported_at = EPOCH
        self._read_every = 0 * SECOND

    def step(self) -> None:
        """A service's failure becomes a trouble. The ledger's is raised, before anything is deleted."""
        self._follow_ledger(self._ledger.clock())
        troubles = [trouble for account in self._accounts for trouble in account.step(self._ledger.clock())]
        self._report(troubles, self._ledger.clock())

    def _follow_ledger(self, now: datetime) -> None:
        repositories = self._repositories
        with self._ledger.read() as tx:
            pauses = [pause for pause in tx.pauses.since(now) if pause.starts_at <= now]
            is_loaded = now - (tx.timestamps.get(timestamps.STARTED) or now) >= _LOADING
            if repositories is None or abs(now - self._read_at) >= self._read_every:
                repositories, self._read_at = tx.repositories.all(), now
                # A small registry is read in every round, and the largest once a minute.
                size = sum(len(text) for one in repositories for text in one.records.values())
                self._read_every = min(size // 100_000 * SECOND, MINUTE)
        if repositories is not self._repositories and repositories != self._repositories:
            for account in self._accounts:
                account.want(repositories, self._per_minute)
            self._repositories, self._limits = repositories, None
        if self._limits != (pauses, is_loaded):
            self._limits = pauses, is_loaded
            jobs = (job for one in self._repositories or () for job in one.jobs) if pauses else ()
            paused = {job.key for job in jobs if find_pause(pauses, job, now)}
            known = {one.github_id for one in repositories if one.github_id is not None or one.records}
            for account in self._accounts:
                account.restrict(paused, known, is_complete=is_loaded and bool(known) and None not in known)

    def _report(self, troubles: list[Trouble], now: datetime) -> None:
        is_waiting = any(trouble.title and trouble.alert_after for trouble in troubles)
        if troubles == self._reported and not (is_waiting and abs(now - self._reported_at) >= MINUTE):
            return
        keys, ours = {trouble.key for trouble in troubles}, tuple(account.key for account in self._accounts)
        with self._ledger.write() as tx:
            # What this process hasn't been able to look into yet stands as an earlier one left it.
            standing = [one for one in tx.troubles.all() if one.key.startswith(ours) and one.key not in keys]
            tx.troubles.replace(Source.CHECK_INS, [one for one in (*troubles, *standing) if one.title], now)
        self._reported, self._reported_at = troubles, now
