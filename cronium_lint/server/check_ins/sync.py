"""The periodic sync of check-ins: follow the ledger, ping, reconcile the checks, and state the troubles."""

from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from datetime import datetime, timedelta

from cronium_lint.base.durations import MINUTE, SECOND
from cronium_lint.base.instants import EPOCH, Clock, system_clock
from cronium_lint.base.settings import Settings
from cronium_lint.base.text import count, listed
from cronium_lint.server.check_ins.checks import DesiredCheck, desired_checks, is_finished, repository_id_in
from cronium_lint.server.check_ins.healthchecks import Healthchecks
from cronium_lint.server.check_ins.honeybadger import Honeybadger
from cronium_lint.server.check_ins.pings import Pinger
from cronium_lint.server.check_ins.reconciler import Reconciler
from cronium_lint.server.check_ins.service import Service
from cronium_lint.server.ledger import timestamps
from cronium_lint.server.ledger.ledger import Ledger
from cronium_lint.server.model.job import JobKey, Repository
from cronium_lint.server.model.pause import Pause, find_pause
from cronium_lint.server.model.trouble import Source, Trouble

_SERVICES: Mapping[str, type[Service]] = {"healthchecks": Healthchecks, "honeybadger": Honeybadger}

_ALERT_AFTER = 15 * MINUTE  # of a service's failure
_RESTATE_TROUBLES_EVERY = MINUTE
_REGISTRY_LOAD_TIME = 10 * MINUTE  # a new ledger may take this long to hold the whole registry
_LONGEST_READ_INTERVAL = MINUTE
_CHARACTERS_PER_SECOND_OF_INTERVAL = 100_000
_MOST_REASONS_SHOWN = 5
_MOST_SCHEDULES_SHOWN = 5  # for each reason

# What this process has looked into, by trouble key: the trouble, or None if all is well.
_Findings = dict[str, Trouble | None]


def try_services(settings: Settings) -> str:
    """Log in to each service without changing anything, and return a summary of what they hold."""
    summaries = []
    for service in _open_services(settings, system_clock).values():
        service.verify_setup()
        checks = count(len(service.list_checks()), "check")
        summaries.append(f"{service.title} has {checks} of cronium's")
    return "; ".join(summaries)


class CheckIns:
    """Keeps the checks of every configured service in step with the ledger."""

    def __init__(self, settings: Settings, ledger: Ledger) -> None:
        self._ledger = ledger
        self._dispatches_per_minute = settings.dispatches_per_minute
        services = _open_services(settings, ledger.clock)
        self._accounts = [_Account(name, service, ledger) for name, service in services.items()]

        # What the accounts were last told.
        self._repositories: list[Repository] | None = None
        self._pauses: list[Pause] = []
        self._is_registry_loaded = False
        self._repositories_read_at = EPOCH
        self._read_interval = timedelta()

        self._saved_findings: _Findings | None = None
        self._saved_at = EPOCH

    def step(self) -> None:
        """Do one round of work.

        A service's failure becomes a trouble. The ledger's is raised, before any check is deleted.
        """
        self._follow_ledger(self._ledger.clock())
        findings: _Findings = {}
        for account in self._accounts:
            account.step(self._ledger.clock())
            findings.update(account.findings())
        self._save_troubles(findings, self._ledger.clock())

    def _follow_ledger(self, now: datetime) -> None:
        """Tell the accounts of any change to the schedules or the pauses."""
        with self._ledger.read() as tx:
            pauses = [pause for pause in tx.pauses.since(now) if pause.starts_at <= now]
            started_at = tx.timestamps.get(timestamps.STARTED) or now
        is_registry_loaded = now - started_at >= _REGISTRY_LOAD_TIME
        repositories = self._read_repositories_if_due(now)

        if repositories is not self._repositories:
            for account in self._accounts:
                account.set_schedules(repositories, self._dispatches_per_minute)
        elif pauses == self._pauses and is_registry_loaded == self._is_registry_loaded:
            return
        self._repositories = repositories
        self._pauses = pauses
        self._is_registry_loaded = is_registry_loaded

        paused_jobs = _paused_jobs(repositories, pauses, now)
        known_ids = {repository.github_id for repository in repositories if repository.github_id is not None}
        knows_all_ids = is_registry_loaded and bool(known_ids) and not _any_lacks_id(repositories)
        for account in self._accounts:
            account.set_restrictions(paused_jobs, known_ids, knows_all_ids=knows_all_ids)

    def _read_repositories_if_due(self, now: datetime) -> list[Repository]:
        """Return the repositories. Until they change it is the same list, with its records parsed."""
        is_due = abs(now - self._repositories_read_at) >= self._read_interval
        if self._repositories is not None and not is_due:
            return self._repositories
        with self._ledger.read() as tx:
            repositories = tx.repositories.all()
        self._repositories_read_at = now
        self._read_interval = _read_interval_for(repositories)
        if self._repositories is not None and repositories == self._repositories:
            return self._repositories
        return repositories

    def _save_troubles(self, findings: _Findings, now: datetime) -> None:
        """State all the troubles of check-ins, which ends those of a service that is no longer configured."""
        troubles = [trouble for trouble in findings.values() if trouble is not None]
        # A trouble with a delay alerts only when it is stated again after that delay.
        has_delayed_alert = any(trouble.alert_after for trouble in troubles)
        must_restate = has_delayed_alert and abs(now - self._saved_at) >= _RESTATE_TROUBLES_EVERY
        if findings == self._saved_findings and not must_restate:
            return

        account_keys = tuple(account.key for account in self._accounts)
        with self._ledger.write() as tx:
            # What this process hasn't been able to look into yet stays open, unconfirmed, so it can't alert.
            for stored in tx.troubles.of(Source.CHECK_INS):
                if stored.key.startswith(account_keys) and stored.key not in findings:
                    troubles.append(stored)
            tx.troubles.replace(Source.CHECK_INS, troubles, now)
        self._saved_findings = findings
        self._saved_at = now


class _Account:
    """One configured service, with its reconciler, its pings and its troubles."""

    def __init__(self, name: str, service: Service, ledger: Ledger) -> None:
        # The key of its cursor, and the start of its troubles' keys. They are stored, so must never change.
        self.key = f"check-ins/{name}"
        self._service = service
        self._reconciler = Reconciler(service)
        self._pinger = Pinger(self.key, service, self._reconciler, ledger)
        self._unwatched: _Findings = {}  # about schedules that have no check
        self._ending: list[DesiredCheck] = []  # those whose schedules have an end

    def set_schedules(self, repositories: Sequence[Repository], dispatches_per_minute: int) -> None:
        service = self._service
        desired = desired_checks(
            service.prefix, repositories, dispatches_per_minute, knows_nth_weekdays=service.knows_nth_weekdays
        )
        self._set_desired(desired)

    def _set_desired(self, desired: Sequence[DesiredCheck]) -> None:
        self._ending = [each for each in desired if each.schedule.calendar and each.schedule.calendar.has_end]
        self._reconciler.set_desired(desired)
        self._pinger.set_desired(desired)
        self._note_unwatched(f"{self.key}/inexpressible", "can't express", self._reconciler.inexpressible)

    def set_restrictions(self, paused_jobs: Set[JobKey], known_ids: Set[int], *, knows_all_ids: bool) -> None:
        """Say which jobs are paused, and which repositories the ledger knows by their GitHub id.

        Unless it `knows_all_ids`, a check with another id is kept, since the ledger may have yet to learn it.
        """

        def may_delete(slug: str) -> bool:
            return knows_all_ids or repository_id_in(slug, self._service.prefix) in known_ids

        self._reconciler.set_restrictions(paused_jobs, may_delete)

    def step(self, now: datetime) -> None:
        self._reconciler.list_if_due(now)
        self._pinger.send(now)
        self._drop_finished(now)
        has_tried = self._reconciler.reconcile(now)
        if not has_tried:
            return
        declined = self._reconciler.declined()
        # That nothing is declined is certain only once every change has been tried.
        if declined or self._reconciler.is_settled:
            self._note_unwatched(f"{self.key}/declined", "refuses checks for", declined)

    def findings(self) -> _Findings:
        key = f"{self.key}/failing"
        findings: _Findings = {key: None}
        failure = self._reconciler.failure or self._pinger.failure
        if failure:
            title = f"cronium can't keep {self._service.title} informed"
            findings[key] = Trouble(key, title, failure, alert_after=_ALERT_AFTER)
        findings.update(self._unwatched)
        return findings

    def _drop_finished(self, now: datetime) -> None:
        """Stop wanting the checks of schedules that have ended, which takes no edit."""
        if not self._reconciler.has_listed:
            return
        checks = self._reconciler.checks
        finished = {each.slug for each in self._ending if is_finished(each, checks.get(each.slug), now)}
        if finished:
            self._set_desired(
                [each for each in self._reconciler.desired.values() if each.slug not in finished]
            )

    def _note_unwatched(self, key: str, verb: str, reasons: Mapping[str, str]) -> None:
        """Note one trouble, however many schedules go unwatched. `reasons` says why they do, by slug."""
        if not reasons:
            self._unwatched[key] = None
            return
        schedules = count(len(reasons), "schedule")
        title = f"{self._service.title} {verb} {schedules}"
        self._unwatched[key] = Trouble(key, title, self._describe(reasons))

    def _describe(self, reasons: Mapping[str, str]) -> str:
        """Return a line for each of the first few reasons, which names its first few schedules."""
        slugs_by_reason = defaultdict(list)
        for slug, reason in reasons.items():
            slugs_by_reason[reason].append(slug)

        lines = []
        for reason in list(slugs_by_reason)[:_MOST_REASONS_SHOWN]:
            slugs = slugs_by_reason[reason]
            names = [self._reconciler.desired[slug].name for slug in slugs[:_MOST_SCHEDULES_SHOWN]]
            left_out = len(slugs) - len(names)
            if left_out:
                names.append(f"{left_out:,} more")
            lines.append(f"{reason}: {listed(names)}")
        return "\n".join(lines)


def _open_services(settings: Settings, clock: Clock) -> dict[str, Service]:
    services = {}
    for name, options in settings.check_ins.items():
        service_class = _SERVICES[name]
        services[name] = service_class(options, clock)
    return services


def _read_interval_for(repositories: Sequence[Repository]) -> timedelta:
    """Return how often to read the repositories: a small registry every round, the largest once a minute."""
    characters = 0
    for repository in repositories:
        for record in repository.records.values():
            characters += len(record)
    seconds = characters // _CHARACTERS_PER_SECOND_OF_INTERVAL
    return min(seconds * SECOND, _LONGEST_READ_INTERVAL)


def _paused_jobs(repositories: Sequence[Repository], pauses: Sequence[Pause], now: datetime) -> set[JobKey]:
    paused = set()
    for repository in repositories:
        for job in repository.jobs:
            if job.is_paused or find_pause(pauses, job, now):
                paused.add(job.key)
    return paused


def _any_lacks_id(repositories: Sequence[Repository]) -> bool:
    """Return whether the registry has a repository whose GitHub id isn't known yet."""
    return any(repository.records and repository.github_id is None for repository in repositories)
