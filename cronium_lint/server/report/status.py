"""How cronium and its jobs are doing, according to the ledger. `status` and the page both show this."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from cronium_lint.base.durations import format_duration
from cronium_lint.base.instants import readable
from cronium_lint.base.redaction import redact
from cronium_lint.base.text import count
from cronium_lint.github.auth import TOKEN_SCOPE
from cronium_lint.model.entry import Firing
from cronium_lint.model.names import owner_of
from cronium_lint.model.options import DEFAULT_CHANNEL
from cronium_lint.server.ledger import timestamps
from cronium_lint.server.ledger.ledger import Transaction
from cronium_lint.server.ledger.outbox import Undelivered
from cronium_lint.server.ledger.timestamps import Gap
from cronium_lint.server.model.health import Health, JobState, SeriesState
from cronium_lint.server.model.job import Job, JobKey
from cronium_lint.server.model.outcome import Reason, State
from cronium_lint.server.model.pause import Pause, find_pause
from cronium_lint.server.model.series import Series
from cronium_lint.server.model.silence import DISPATCHER, WATCHDOG, Component
from cronium_lint.server.model.slot import Kind, Slot
from cronium_lint.server.model.trouble import HOLD_PREFIX, UNDELIVERED_PREFIX, Trouble, channel_subject
from cronium_lint.server.model.verdict import Circumstances, assess


@dataclass(frozen=True)
class ComponentStatus:
    """The heartbeat of the dispatcher or the watchdog, as it stood at `now`."""

    component: Component
    last_seen: datetime | None
    now: datetime

    @property
    def is_silent(self) -> bool:
        return self.component.is_silent(self.last_seen, self.now)

    @property
    def last_heard(self) -> str:
        """When it was last heard from, in words."""
        if self.last_seen is None:
            return ""
        ago = format_duration(self.now - self.last_seen)
        return f"last heard from {ago} ago, at {readable(self.last_seen)}"


class Hold(NamedTuple):
    """A rate limit of GitHub's that keeps slots waiting."""

    scope: str
    until: datetime
    slots: int


@dataclass(frozen=True, kw_only=True)
class Situation:
    """The state of cronium as a whole, which holds for all jobs."""

    now: datetime
    planned_through: datetime
    unwritten: Gap | None  # the downtime whose missed slots the dispatcher is still recording
    pruned_before: datetime | None
    dispatcher: ComponentStatus
    watchdog: ComponentStatus
    pauses: Sequence[Pause]  # also those that have ended
    troubles: Sequence[Trouble]
    undelivered: Sequence[Undelivered]
    holds: Sequence[Hold]

    def warnings(self) -> list[Trouble]:
        """Return all that is wrong with cronium itself, to show to people. Silences come first."""
        warnings = []
        for status in (self.dispatcher, self.watchdog):
            if status.is_silent:
                component = status.component
                warnings.append(Trouble(component.trouble_key, component.trouble_title, status.last_heard))
        warnings += [_hold_warning(hold) for hold in self.holds]
        warnings += [_undelivered_warning(undelivered) for undelivered in self.undelivered]
        for trouble in self.troubles:
            # A stored silence only repeats what the heartbeats say.
            if trouble.key not in (DISPATCHER.trouble_key, WATCHDOG.trouble_key):
                warnings.append(Trouble(trouble.key, redact(trouble.title), redact(trouble.detail)))
        return warnings


@dataclass(frozen=True, slots=True, kw_only=True)
class JobStatus:
    """How one job is doing."""

    job: Job
    health: Health
    detail: str
    incident: Health | None  # the problem that it has yet to recover from, where `health` doesn't show it
    last_slot: Slot | None
    lost_slot: Slot | None  # a later one that was missed, and that no dispatcher was there to record
    problem_due: datetime | None  # of the slot that needs attention, which may not be on record
    next_firing: Firing | None
    pause: Pause | None
    queued_backfills: int

    @property
    def needs_attention(self) -> bool:
        """Whether the job has a problem, or may have one."""
        return self.health.needs_attention or self.incident is not None

    @property
    def newest_slot(self) -> Slot | None:
        return self.lost_slot or self.last_slot


def read_situation(tx: Transaction, now: datetime) -> Situation:
    return Situation(
        now=now,
        planned_through=tx.timestamps.get(timestamps.PLANNED) or now,
        unwritten=tx.timestamps.unwritten_history(),
        pruned_before=tx.timestamps.get(timestamps.PRUNED),
        dispatcher=ComponentStatus(DISPATCHER, tx.timestamps.get(timestamps.DISPATCHER_HEARTBEAT), now),
        watchdog=ComponentStatus(WATCHDOG, tx.timestamps.get(timestamps.WATCHDOG_HEARTBEAT), now),
        pauses=tx.pauses.since(),
        troubles=tx.troubles.all(),
        undelivered=tx.outbox.undelivered(),
        holds=_read_holds(tx, now),
    )


def read_statuses(tx: Transaction, jobs: Sequence[Job], situation: Situation) -> list[JobStatus]:
    """Return each job's status, problems first. Slots are found by index, so a long history costs nothing."""
    states = tx.job_states.of(job.repository.key for job in jobs)
    latest = tx.slots.latest(jobs, situation.now)
    queued_backfills = _count_queued_backfills(tx)
    unwatched = JobState()

    statuses = []
    for job in jobs:
        key = job.key
        state = states.get(key, unwatched)
        statuses.append(_status_of(job, latest[key], state, situation, queued_backfills[key]))
    return _worst_first(statuses)


def count_by_health(statuses: Sequence[JobStatus]) -> dict[Health, int]:
    """Return how many jobs have each health that occurs, worst first."""
    counts = Counter(status.health for status in statuses)
    return {health: counts[health] for health in Health if counts[health]}


def pauses_in_force(statuses: Sequence[JobStatus], situation: Situation) -> list[Pause]:
    """Return the pauses that cover at least one of these jobs at the moment."""
    now = situation.now
    paused_jobs = [status.job for status in statuses if status.pause]
    in_force = []
    for pause in situation.pauses:
        if any(pause.covers(job, now, now) for job in paused_jobs):
            in_force.append(pause)
    return in_force


def _read_holds(tx: Transaction, now: datetime) -> list[Hold]:
    in_force = {}
    for scope, until in tx.timestamps.with_prefix(timestamps.HOLD).items():
        if now < until:
            in_force[scope] = until
    if not in_force:
        return []

    waiting = [slot for slot in tx.slots.open() if slot.state is State.QUEUED and slot.send_at <= now]
    repositories = tx.repositories.with_keys(slot.job.repository for slot in waiting)
    slots_by_scope = Counter(owner_of(repositories[slot.job.repository].name) for slot in waiting)
    slots_by_scope[TOKEN_SCOPE] = len(waiting)
    holds = []
    for scope, until in in_force.items():
        if slots_by_scope[scope]:
            holds.append(Hold(scope, until, slots_by_scope[scope]))
    return holds


def _hold_warning(hold: Hold) -> Trouble:
    detail = f"{count(hold.slots, 'slot')} can't be sent before {readable(hold.until)}"
    return Trouble(f"{HOLD_PREFIX}{hold.scope}", "GitHub's rate limit holds dispatches back", detail)


def _undelivered_warning(undelivered: Undelivered) -> Trouble:
    channel = undelivered.channel
    key = "undelivered"
    if channel and channel != DEFAULT_CHANNEL:  # which any job's alerts can fall back to
        key = UNDELIVERED_PREFIX + channel_subject(channel)
    title = "Issues can't be written"
    if channel:
        title = f"Alerts don't reach the channel {channel}"
    waiting = f"{count(undelivered.alerts, 'alert')} undelivered since {readable(undelivered.since)}"
    return Trouble(key, title, f"{waiting}: {undelivered.failure}")


def _count_queued_backfills(tx: Transaction) -> Counter[JobKey]:
    queued: Counter[JobKey] = Counter()
    for slot in tx.slots.open():
        if slot.kind is Kind.BACKFILL and slot.state is State.QUEUED:
            queued[slot.job] += 1
    return queued


def _status_of(
    job: Job, latest: Mapping[str, Slot], state: JobState, situation: Situation, queued_backfills: int
) -> JobStatus:
    now = situation.now
    verdict = assess(job, latest, state, Circumstances(now, situation.planned_through, situation.pauses))

    last_slot = verdict.slot
    lost_slot = None
    if last_slot and not last_slot.id:
        lost_slot = last_slot.closed(Reason.DEADLINE, verdict.detail)
    if last_slot is None or lost_slot:
        last_slot = max(latest.values(), key=lambda slot: slot.due, default=None)

    pause = find_pause(situation.pauses, job, now)
    unrecovered = None
    if not verdict.health.is_problem and not pause:
        unrecovered = _unrecovered_series(job, state)

    detail = verdict.detail
    incident = None
    if unrecovered:
        incident = unrecovered.problem
        detail += f"; it has yet to recover from its last problem ({incident})"

    problem_due = None
    if verdict.slot and verdict.health.needs_attention:
        problem_due = verdict.slot.due
    elif unrecovered:
        problem_due = unrecovered.problem_due

    # Asking with the same instant for a whole second lets jobs share the cached answer.
    next_firing = job.next_due(now.replace(microsecond=0))
    return JobStatus(
        job=job,
        health=verdict.health,
        detail=redact(detail),
        incident=incident,
        last_slot=last_slot,
        lost_slot=lost_slot,
        problem_due=problem_due,
        next_firing=next_firing,
        pause=pause,
        queued_backfills=queued_backfills,
    )


def _unrecovered_series(job: Job, job_state: JobState) -> SeriesState | None:
    """Return the state of a series whose incident is open, and still needs someone."""
    for key, state in job_state.series.items():
        # An incident for a disabled workflow also lasts until the next good run, but needs nobody any more.
        if state.problem in (None, Health.DISABLED):
            continue
        series = Series(job, key)
        is_line_paused = state.problem_due is not None and series.is_paused_at(state.problem_due)
        if series.entries and not series.is_paused and not is_line_paused:
            return state
    return None


def _worst_first(statuses: Sequence[JobStatus]) -> list[JobStatus]:
    """Return the problems and doubts by rank, and then the rest in the order given."""
    ranks = {health: min(health.rank, Health.RUNNING.rank) for health in Health}
    return sorted(statuses, key=lambda status: ranks[status.incident or status.health])
