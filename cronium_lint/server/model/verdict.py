"""Works out a job's health from its latest slots. `status` and the watchdog both use this."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from cronium_lint.base.durations import SECOND, format_duration
from cronium_lint.base.instants import EPOCH, NEVER
from cronium_lint.model.entry import Entry
from cronium_lint.model.hourly_limit import start_of_hour
from cronium_lint.model.run import in_plain_words
from cronium_lint.server.model.health import Health, JobState, SeriesState
from cronium_lint.server.model.job import Job
from cronium_lint.server.model.outcome import Obstacle, Reason, State
from cronium_lint.server.model.pause import Pause, find_pause, why_entry_is_paused
from cronium_lint.server.model.series import Series, label_of, series_of
from cronium_lint.server.model.slot import Slot, slots_at

# A dispatcher that is running is never further behind than this in storing how far it has planned.
_CHECKPOINT_LAG = 30 * SECOND


@dataclass(frozen=True)
class Verdict:
    """A health, the reason for it in words, and the slot that it is about."""

    health: Health
    detail: str
    slot: Slot | None = None  # its id is 0 if no dispatcher was running to record it

    @property
    def slot_id(self) -> int:
        """The id of its slot, or 0 if it is about none that is in the ledger."""
        if self.slot is None:
            return 0
        return self.slot.id

    @property
    def cause(self) -> str | None:
        """Why the run that it is about probably failed."""
        if self.slot is None:
            return None
        return self.slot.cause


@dataclass(frozen=True)
class Circumstances:
    """What bears on the health of every job."""

    now: datetime
    planned_through: datetime
    pauses: Sequence[Pause]  # also those that have ended


def assess(job: Job, latest: Mapping[str, Slot], state: JobState, circumstances: Circumstances) -> Verdict:
    """Return the job's health by the ledger alone. `latest` has the latest slot of each series."""
    verdicts = []
    for series in series_of(job):
        verdict = None
        slot = slot_to_judge(series, latest, state)
        if slot:
            verdict = recall_verdict(slot, state.of(series.key), circumstances)
        verdicts.append(assess_series(series, verdict, circumstances, disabled=state.disabled))
    return verdict_of_job(job, verdicts)


def slot_to_judge(series: Series, latest: Mapping[str, Slot], state: JobState) -> Slot | None:
    """Return the series' latest slot, unless its incident was ended by an edit that has been undone since."""
    slot = latest.get(series.key)
    left_at = state.of(series.key).left_at
    if slot and left_at and slot.send_at <= left_at:
        return None
    return slot


def assess_series(
    series: Series, on_slots: Verdict | None, circumstances: Circumstances, *, disabled: bool
) -> Verdict:
    """Return the health of a series, given the verdict on its recorded slots if it has any."""
    if on_slots is None:
        on_slots = Verdict(Health.WAITING, _why_waiting(series, circumstances.now))

    pause = find_pause(circumstances.pauses, series.job, circumstances.now)
    if pause:
        return Verdict(Health.PAUSED, str(pause), on_slots.slot)
    if series.is_paused:
        return Verdict(Health.PAUSED, why_entry_is_paused(series.job), on_slots.slot)
    if disabled:
        return Verdict(Health.DISABLED, "the workflow is disabled on GitHub", on_slots.slot)
    if is_problem_of_paused_line(series, on_slots):
        on_slots = Verdict(Health.PAUSED, why_entry_is_paused(series.job), on_slots.slot)
    unrecorded = _latest_unrecorded(series, circumstances)
    if unrecorded and (on_slots.slot is None or unrecorded.due > on_slots.slot.due):
        return Verdict(Health.DID_NOT_RUN, "the dispatcher is not running", unrecorded)
    return on_slots


def _why_waiting(series: Series, now: datetime) -> str:
    if all(entry.working_schedule.has_ended(now) for entry in series.entries):
        return "its schedule has ended, with no run on record"
    return "no slot has been due yet"


def is_problem_of_paused_line(series: Series, verdict: Verdict) -> bool:
    """Return whether a slot went wrong whose annotation now says `paused`. Nobody is alerted of that."""
    if verdict.slot is None or not verdict.health.is_problem:
        return False
    return series.job.has_paused(verdict.slot.entry)


def verdict_of_job(job: Job, of_each_series: Sequence[Verdict]) -> Verdict:
    """Return the job's health, given that of its series. It may have none, if its annotations are broken."""
    if job.error is None:
        return _worst_of_series(job, of_each_series)
    broken = Verdict(Health.BROKEN, f"line {job.error.line} has an error: {job.error.message}")
    if not of_each_series:
        return broken
    worst = _worst_of_series(job, of_each_series)
    if worst.health.rank < broken.health.rank:
        return worst
    return replace(broken, slot=worst.slot)


def _worst_of_series(job: Job, of_each_series: Sequence[Verdict]) -> Verdict:
    """Return the worst of the verdicts. If that is a problem of one series among several, it says which."""
    if len(of_each_series) == 1:
        return of_each_series[0]
    worst = min(of_each_series, key=severity)
    if worst.slot is None or not worst.health.is_problem or worst.health is Health.DISABLED:
        return worst
    return replace(worst, detail=f"{worst.detail} ({label_of(worst.slot.entry, job.entries)})")


def severity(verdict: Verdict) -> tuple[bool, bool, int, timedelta]:
    """Sort the worst verdict first, and of equal ones the newest.

    One without a slot says little, and that on a paused series says least.
    """
    is_paused = verdict.health is Health.PAUSED
    has_no_slot = verdict.slot is None
    age = timedelta()
    if verdict.slot:
        age = NEVER - verdict.slot.due
    return is_paused, has_no_slot, verdict.health.rank, age


def recall_verdict(latest: Slot, state: SeriesState, circumstances: Circumstances) -> Verdict:
    """Return the verdict on a series' slots, by its latest one and by what the watchdog last found."""
    verdict = from_ledger(latest, state, circumstances)
    has_earlier_overdue_run = state.health is Health.OVERDUE and state.slot_id != latest.id
    if has_earlier_overdue_run and Health.OVERDUE.rank < verdict.health.rank:
        return Verdict(Health.OVERDUE, state.detail, latest)
    return verdict


def final_verdict(slot: Slot) -> Verdict:
    """Return the verdict on a slot that was not sent, or whose run has been judged."""
    if slot.state is State.SENT:
        health = slot.verdict or Health.UNKNOWN
        return Verdict(health, _describe_run(slot, health), slot)
    if slot.is_unverified:
        return Verdict(Health.UNKNOWN, "the ledger has no run for it, and GitHub has yet to be asked", slot)
    if slot.obstacle is Obstacle.STUCK_RUN and slot.blocked_since:
        blocked_for = format_duration(slot.send_at - slot.blocked_since)
        return Verdict(Health.OVERDUE, f"skipped after being blocked for {blocked_for}: {slot.detail}", slot)
    if slot.state in (State.MISSED, State.REFUSED):
        detail = f"{slot.state} ({slot.reason}): {slot.detail}"
        if slot.reason is Reason.DISABLED:
            return Verdict(Health.DISABLED, detail, slot)
        return Verdict(Health.DID_NOT_RUN, detail, slot)
    return Verdict(Health.UNKNOWN, slot.detail or "it is being sent", slot)


def from_ledger(slot: Slot, state: SeriesState, circumstances: Circumstances) -> Verdict:
    """Return the verdict on a slot without asking GitHub."""
    now = circumstances.now
    if slot.state is State.QUEUED:
        dispatcher_is_behind = circumstances.planned_through < now - _CHECKPOINT_LAG
        if now > slot.expires_at and dispatcher_is_behind:
            return Verdict(Health.DID_NOT_RUN, "it is still queued, and the dispatcher is not running", slot)
        if slot.obstacle:
            return Verdict(Health.WAITING, f"a {slot.kind} run is queued ({slot.detail})", slot)
        return Verdict(Health.WAITING, f"a {slot.kind} run is queued", slot)

    if slot.is_pretended:
        return Verdict(Health.WAITING, "this is a dry run, so its slot was not really sent", slot)

    last_found = None
    if state.slot_id == slot.id:
        last_found = state.health

    was_enabled_again = slot.reason is Reason.DISABLED and last_found is Health.WAITING
    if was_enabled_again:
        return Verdict(state.health, state.detail, slot)
    if slot.state is not State.SENT or slot.verdict:
        return final_verdict(slot)
    if last_found in (Health.OVERDUE, Health.UNKNOWN):
        return Verdict(state.health, state.detail, slot)
    if slot.run_status:
        return Verdict(Health.RUNNING, f"the run is {in_plain_words(slot.run_status)}", slot)
    if slot.attempted_at and now - slot.attempted_at > slot.entry.options.max_runtime:
        return Verdict(Health.UNKNOWN, "it was sent, but no watchdog has looked at its run", slot)
    return Verdict(Health.RUNNING, "it was sent", slot)


def _describe_run(slot: Slot, health: Health) -> str:
    options = slot.entry.options
    match health:
        case Health.OK if options.artifact:
            return f"the run succeeded, and left {_artifact_of(slot)}"
        case Health.OK:
            return "the run succeeded"
        case Health.STALE if slot.conclusion == "skipped":
            return "the run did nothing: every job was skipped"
        case Health.STALE if options.artifact_min_bytes > 1:
            too_small = f"under {options.artifact_min_bytes:,} bytes"
            return f"the run succeeded, but {_artifact_of(slot)} is missing or {too_small}"
        case Health.STALE:
            return f"the run succeeded, but {_artifact_of(slot)} is missing"
        case Health.DEGRADED:
            return f"the run {_ending_of(slot)}, but left {_artifact_of(slot)}"
        case Health.FAILED:
            return f"the run {_ending_of(slot)}"
        case Health.DID_NOT_RUN if slot.run_status:
            return "GitHub queued its run, but started no job of it within a day"
        case Health.DID_NOT_RUN:
            return f"GitHub accepted it, but showed no run within {format_duration(options.deadline)}"
    return "its run can no longer be found"


def _artifact_of(slot: Slot) -> str:
    name = slot.fill(slot.entry.options.artifact or "")
    return f"its artifact '{name}'"


def _ending_of(slot: Slot) -> str:
    if slot.conclusion == "cancelled":
        return "was cancelled"
    if slot.conclusion == "timed_out":
        return "timed out"
    if slot.conclusion is None:
        return "never ended"
    return f"ended in {in_plain_words(slot.conclusion)}"


def _latest_unrecorded(series: Series, circumstances: Circumstances) -> Slot | None:
    """Return the latest slot whose deadline has passed without a dispatcher even seeing it."""
    job = series.job
    lost = []
    for entry in series.entries:
        expired_before = circumstances.now - entry.options.deadline - job.delay(entry)
        seen_through = max(circumstances.planned_through, job.first_seen(entry.schedule))
        if seen_through >= expired_before or entry.options.paused:
            continue
        due = _last_run_before(job, entry, expired_before, seen_through)
        if due > seen_through and not find_pause(circumstances.pauses, job, due):
            lost += slots_at(job, due, [entry])
    return max(lost, key=lambda slot: slot.due, default=None)


def _last_run_before(job: Job, entry: Entry, before: datetime, seen_through: datetime) -> datetime:
    """Return the entry's last due time that neither a day off nor the hourly limit skips, or EPOCH."""
    due = entry.working_schedule.last_before(before)
    if job.binding_limit is None or due <= seen_through:
        return due
    in_its_hour = job.allowed_between(start_of_hour(due) - SECOND, due)
    return max((firing.due for firing in in_its_hour if firing.entry.series == entry.series), default=EPOCH)
