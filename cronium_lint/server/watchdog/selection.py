"""The first step of a pass: which repositories to look at, and what to ask GitHub about each."""

import random
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from cronium_lint.base.durations import MINUTE, SECOND
from cronium_lint.base.instants import EPOCH
from cronium_lint.server.ledger import timestamps
from cronium_lint.server.ledger.ledger import Transaction
from cronium_lint.server.model import costs
from cronium_lint.server.model.health import Health, JobState
from cronium_lint.server.model.job import Job, JobKey, Repository
from cronium_lint.server.model.matching import look_back_to
from cronium_lint.server.model.outcome import Reason, State
from cronium_lint.server.model.silence import DISPATCHER
from cronium_lint.server.model.slot import Slot
from cronium_lint.server.restores import read_unverified

# A look at a run costs a call only if the run has changed. So the first waits until it has usually begun.
_FIRST_LOOK_AFTER = 20 * SECOND
_SHORTEST_POLL_INTERVAL = 10 * SECOND
_LONGEST_POLL_INTERVAL = 4 * MINUTE
_VERIFY_INTERVAL = MINUTE

_REFRESHES_IN_FULL_PASS = 100  # repositories whose workflows' states are read

# Up to so many of a repository's runs are asked for by id. In the background, that costs two calls for each
# however long it takes, while a list costs one at almost every look.
_MOST_BY_ID_IN_FULL_PASS = 1
_MOST_BY_ID_IN_BACKGROUND = 6

_MOST_RERUN_CHECKS = 500  # in one pass; beyond that, they are drawn by lot
_MOST_RUNS_PER_JOB = 100  # a longer backlog is from before any watchdog ran


@dataclass(frozen=True)
class Selection:
    """What one pass looks at."""

    repositories: Mapping[int, Repository]  # by key
    followed: Sequence[Slot]  # the slots that have no final verdict, in any repository
    to_refresh: Sequence[int]  # the keys of the repositories whose turn it is to be refreshed
    unverified: Mapping[JobKey, datetime]  # of its repositories, as `read_unverified` gives them
    most_asked_by_id: int  # of one repository's runs


@dataclass(frozen=True)
class Query:
    """What to find out about one repository."""

    repository: Repository
    followed: Sequence[Slot]  # its slots that have no final verdict
    sent: Sequence[Slot]  # those of them whose runs are to be looked up
    gone_wrong: Sequence[Slot]  # slots whose runs ended badly, which someone may have re-run since
    # For each workflow with a sent slot that doesn't know its run: all the slots that could own that run.
    rivals: Mapping[str, Sequence[Slot]]
    wants_workflow_states: bool
    most_asked_by_id: int  # of its runs; for more, its list of runs is read


def select_all(tx: Transaction, now: datetime) -> Selection:
    repositories = {repository.key: repository for repository in tx.repositories.all()}
    followed = tx.slots.followed()
    limit = _REFRESHES_IN_FULL_PASS
    if _is_daemon_refreshing(tx, now):
        limit = costs.REFRESHES_AT_ONCE
    to_refresh = _least_recently_refreshed(tx, repositories.values(), limit)
    return Selection(repositories, followed, to_refresh, read_unverified(tx), _MOST_BY_ID_IN_FULL_PASS)


class BackgroundSelector:
    """Selects the repositories in which something is going on, less and less often as a run goes on.

    Intervals are compared by their absolute value, since the clock may have been set back.
    """

    def __init__(self) -> None:
        self._polled_at: dict[int, datetime] = {}
        self._refreshed_at = EPOCH

    def select(self, tx: Transaction, now: datetime) -> Selection:
        """Return what is due for a look, and note that it has had its turn."""
        followed = [slot for slot in tx.slots.followed() if not _was_just_sent(slot, now)]

        to_refresh = []
        if abs(now - self._refreshed_at) >= costs.REFRESH_EVERY:
            self._refreshed_at = now
            to_refresh = _least_recently_refreshed(tx, tx.repositories.all(), limit=costs.REFRESHES_AT_ONCE)

        unverified = read_unverified(tx)
        intervals = _poll_intervals(tx.job_states.unsettled(), unverified, followed, now)
        keys = set(to_refresh)
        for key, interval in intervals.items():
            if abs(now - self._polled_at.get(key, EPOCH)) >= interval:
                keys.add(key)

        repositories = tx.repositories.with_keys(keys)
        for key in repositories:
            self._polled_at[key] = now
        to_verify = {job: since for job, since in unverified.items() if job.repository in repositories}
        return Selection(repositories, followed, to_refresh, to_verify, _MOST_BY_ID_IN_BACKGROUND)


def queries_for(
    tx: Transaction, selection: Selection, states: Mapping[JobKey, JobState], now: datetime
) -> list[Query]:
    """Return a query for each selected repository."""
    followed = _by_repository(selection.followed)
    gone_wrong = _by_repository(_latest_bad_runs(tx, selection.repositories, states, now))
    to_refresh = set(selection.to_refresh)
    to_refresh.update(_repositories_with_disabled_jobs(states, selection.followed))

    queries = []
    for key, repository in selection.repositories.items():
        sent = _slots_to_look_up(repository, followed[key])
        query = Query(
            repository=repository,
            followed=followed[key],
            sent=sent,
            gone_wrong=gone_wrong[key],
            rivals=_rivals_by_workflow(tx, sent),
            wants_workflow_states=key in to_refresh,
            most_asked_by_id=selection.most_asked_by_id,
        )
        queries.append(query)
    return queries


def _is_daemon_refreshing(tx: Transaction, now: datetime) -> bool:
    heartbeat = tx.timestamps.get(timestamps.DISPATCHER_HEARTBEAT)
    if heartbeat is None or DISPATCHER.is_silent(heartbeat, now):
        return False
    last_refresh = max(tx.timestamps.with_prefix(timestamps.WORKFLOW_STATES_READ).values(), default=EPOCH)
    return now - last_refresh < 2 * costs.REFRESH_EVERY


def _least_recently_refreshed(tx: Transaction, repositories: Iterable[Repository], limit: int) -> list[int]:
    """Return the keys of the registered repositories that have waited longest."""
    refreshed_at = tx.timestamps.with_prefix(timestamps.WORKFLOW_STATES_READ)
    keys = [repository.key for repository in repositories if repository.records]
    keys.sort(key=lambda key: refreshed_at.get(str(key), EPOCH))
    return keys[:limit]


def _was_just_sent(slot: Slot, now: datetime) -> bool:
    if slot.state is not State.SENT or slot.attempted_at is None:
        return False
    return abs(now - slot.attempted_at) < _FIRST_LOOK_AFTER


def _poll_intervals(
    unsettled: Iterable[JobKey], unverified: Iterable[JobKey], followed: Iterable[Slot], now: datetime
) -> dict[int, timedelta]:
    """Return how often to look at each repository in which something is going on."""
    intervals = {job.repository: _LONGEST_POLL_INTERVAL for job in unsettled}
    for job in unverified:
        intervals[job.repository] = _VERIFY_INTERVAL
    for slot in followed:
        key = slot.job.repository
        shortest_so_far = intervals.get(key, _LONGEST_POLL_INTERVAL)
        intervals[key] = min(shortest_so_far, _poll_interval(slot, now))
    return intervals


def _poll_interval(slot: Slot, now: datetime) -> timedelta:
    if slot.state is not State.SENT or slot.attempted_at is None:
        return _SHORTEST_POLL_INTERVAL
    age = now - slot.attempted_at
    return max(age / 3, _SHORTEST_POLL_INTERVAL)


def _by_repository(slots: Iterable[Slot]) -> defaultdict[int, list[Slot]]:
    by_repository = defaultdict(list)
    for slot in slots:
        by_repository[slot.job.repository].append(slot)
    return by_repository


def _latest_bad_runs(
    tx: Transaction, repositories: Mapping[int, Repository], states: Mapping[JobKey, JobState], now: datetime
) -> list[Slot]:
    """Return the unhealthy jobs' latest slots whose runs ended badly."""
    unhealthy = []
    for key, state in states.items():
        has_problem = any(series.health.is_problem for series in state.series.values())
        if has_problem and key.repository in repositories:
            unhealthy.append(Job(repositories[key.repository], key.workflow))
    slots = []
    for latest in tx.slots.latest(unhealthy, now).values():
        for slot in latest.values():
            if slot.conclusion and slot.verdict in (Health.FAILED, Health.DEGRADED, Health.STALE):
                slots.append(slot)

    if len(slots) > _MOST_RERUN_CHECKS:
        return random.sample(slots, _MOST_RERUN_CHECKS)
    return slots


def _repositories_with_disabled_jobs(states: Mapping[JobKey, JobState], followed: Iterable[Slot]) -> set[int]:
    """Return the keys of the repositories with a job that is disabled, or has just been refused as such."""
    keys = set()
    for job, state in states.items():
        if any(series.health is Health.DISABLED for series in state.series.values()):
            keys.add(job.repository)
    for slot in followed:
        if slot.reason is Reason.DISABLED:
            keys.add(slot.job.repository)
    return keys


def _slots_to_look_up(repository: Repository, followed: Iterable[Slot]) -> list[Slot]:
    """Return the newest sent slots of each job that is still registered."""
    by_workflow = defaultdict(list)
    for slot in sorted(followed, key=lambda slot: slot.due):
        if slot.state is State.SENT and slot.job.workflow in repository.workflows:
            by_workflow[slot.job.workflow].append(slot)
    sent = []
    for slots in by_workflow.values():
        sent += slots[-_MOST_RUNS_PER_JOB:]
    return sent


def _rivals_by_workflow(tx: Transaction, sent: Sequence[Slot]) -> dict[str, list[Slot]]:
    """Return `Query.rivals` for one repository's sent slots."""
    if not sent:
        return {}
    since = min(look_back_to(slot) for slot in sent)
    rivals = {}
    for slot in sent:
        if not slot.run_id and slot.job.workflow not in rivals:
            rivals[slot.job.workflow] = tx.slots.touched_since(slot.job, since)
    return rivals
