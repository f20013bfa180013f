"""Pauses: which jobs one covers, for how long, and what a resume does to it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, tzinfo

from cronium_lint.base.durations import DAY
from cronium_lint.base.instants import NEVER, readable
from cronium_lint.model.names import is_glob, matches, normalize_pattern
from cronium_lint.server.model.job import Job, JobKey

LATE_RESUME = DAY  # for so long after a pause has ended, a resume is taken to be meant for it

_EVERY_WORKFLOW = ""  # stands for the workflow in a key that pins a whole repository


@dataclass(frozen=True)
class Resumption:
    """A use of `resume`. Ledger format 1 kept only its time."""

    at: datetime
    who: str | None = None
    reason: str | None = None

    def __str__(self) -> str:
        text = f"resumed on {readable(self.at)}"
        if self.who:
            text += f" by {self.who}"
        if self.reason:
            text += f": {self.reason}"
        return text


@dataclass(frozen=True)
class ResumeRequest:
    """What a use of `resume` asks for."""

    pattern: str
    jobs: Sequence[Job]  # those to resume
    all_jobs: Sequence[Job]
    resumption: Resumption


@dataclass(frozen=True)
class Pause:
    """A stretch of time in which the slots of some jobs are skipped."""

    pattern: str
    reason: str
    who: str
    starts_at: datetime
    ends_at: datetime = NEVER
    # What the pattern matched at first, so that a rename changes nothing.
    pinned: frozenset[JobKey] = frozenset()
    resumed: Mapping[JobKey, Resumption] = field(default_factory=dict)  # the jobs that were let out early
    ended_by: Resumption | None = None  # unless it lasts, or has ended by itself
    is_planned: bool = False  # it was made before its start
    id: int = 0  # 0 until it is in the ledger

    @property
    def until(self) -> datetime | None:
        """When it ends by itself, or None if it lasts until it is resumed."""
        if self.ends_at == NEVER:
            return None
        return self.ends_at

    def is_in_force(self, now: datetime) -> bool:
        return self.starts_at <= now < self.ends_at

    def is_coming(self, now: datetime) -> bool:
        """Return whether it has yet to begin, and hasn't been cancelled."""
        return now < self.starts_at < self.ends_at

    def has_pattern(self, pattern: str) -> bool:
        """Return whether it was made with this pattern, in any spelling."""
        return normalize_pattern(self.pattern) == normalize_pattern(pattern)

    def covers(self, job: Job, first: datetime, last: datetime) -> bool:
        """Return whether `job` was paused at any moment from `first` through `last`."""
        end = self.end_for(job)
        was_cancelled = end < self.starts_at
        return self.starts_at <= last and first < end and not was_cancelled and self._applies_to(job)

    def resumption_of(self, job: Job) -> Resumption | None:
        return self.resumed.get(job.key, self.ended_by)

    def end_for(self, job: Job) -> datetime:
        """Return when it stops covering the job."""
        if job.key in self.resumed:
            return min(self.ends_at, self.resumed[job.key].at)
        return self.ends_at

    def span_in_words(self, zone: tzinfo = UTC) -> str:
        """Return text like 'from Fri 2027-12-24 00:00 UTC until resumed'."""
        until = "resumed"
        if self.until:
            until = readable(self.until, zone)
        return f"from {readable(self.starts_at, zone)} until {until}"

    def plan_in_words(self) -> str:
        return f"a pause of '{self.pattern}' by {self.who}, {self.span_in_words()}: {self.reason}"

    def _applies_to(self, job: Job) -> bool:
        if job.key in self.pinned or JobKey(job.repository.key, _EVERY_WORKFLOW) in self.pinned:
            return True
        # An owner or a glob also covers newcomers. A new repository under an old name inherits nothing.
        covers_newcomers = is_glob(self.pattern) or "/" not in normalize_pattern(self.pattern)
        return covers_newcomers and matches(self.pattern, job.name)

    def __str__(self) -> str:
        until = ""
        if self.until:
            until = f" until {readable(self.until)}"
        return f"paused by {self.who} ('{self.pattern}'){until}: {self.reason}"


def find_pause(
    pauses: Iterable[Pause], job: Job, first: datetime, last: datetime | None = None
) -> Pause | None:
    """Return a pause that covered the job at `first`, or at any moment from then through `last`."""
    for pause in pauses:
        if pause.covers(job, first, last or first):
            return pause
    return None


def planned_pauses(pauses: Iterable[Pause], jobs: Sequence[Job], now: datetime) -> list[Pause]:
    """Return the pauses that have yet to begin and will cover at least one of these jobs, soonest first."""
    planned = []
    for pause in pauses:
        if now < pause.starts_at and any(pause.covers(job, now, NEVER) for job in jobs):
            planned.append(pause)
    return sorted(planned, key=lambda pause: pause.starts_at)


def why_entry_is_paused(job: Job) -> str:
    """Say where a job's option `paused` comes from."""
    if job.is_paused_by_policy:
        return "the policy says 'paused'"
    return "its annotation says 'paused'"


def keys_to_pin(pattern: str, jobs: Iterable[Job]) -> frozenset[JobKey]:
    """Return `Pause.pinned` for a pattern, given the jobs that it matches."""
    keys = set()
    for job in jobs:
        if matches(pattern, job.repository.name) and not is_glob(pattern):
            keys.add(JobKey(job.repository.key, _EVERY_WORKFLOW))
        else:
            keys.add(job.key)
    return frozenset(keys)


def after_resume(pauses: Sequence[Pause], request: ResumeRequest) -> list[Pause]:
    """Return the pauses that a resume changes, as they are afterwards.

    `pauses` include those that ended within LATE_RESUME. The end of an incident must not lift a planned
    freeze, so that is touched only if the resume can mean nothing else.
    """
    now = request.resumption.at
    same_pattern = [pause for pause in pauses if pause.has_pattern(request.pattern)]
    if any(pause.is_in_force(now) or pause.is_coming(now) for pause in same_pattern):
        pauses = same_pattern
    return _lift_in_force(pauses, request) or _cancel_only_plan(pauses, request)


def _lift_in_force(pauses: Sequence[Pause], request: ResumeRequest) -> list[Pause]:
    """Release the jobs from the pauses in force. Those that were planned count only if there is no other."""
    in_force = [pause for pause in pauses if pause.is_in_force(request.resumption.at)]
    lifted = release(in_force, request)
    unplanned = [pause for pause in lifted if not pause.is_planned]
    return unplanned or lifted


def _cancel_only_plan(pauses: Sequence[Pause], request: ResumeRequest) -> list[Pause]:
    """Release the jobs from their coming pause, unless they have several, or one has only just ended."""
    now = request.resumption.at
    was_just_paused = any(find_pause(pauses, job, now - LATE_RESUME, now) for job in request.jobs)
    if was_just_paused:
        return []
    coming = [pause for pause in pauses if pause.is_coming(now)]
    cancelled = release(coming, request)
    if len(cancelled) > 1:
        return []
    return cancelled


def release(pauses: Sequence[Pause], request: ResumeRequest) -> list[Pause]:
    """Let jobs out of pauses, and return those that have changed.

    Where a pause was made with this very pattern, only that one ends: the end of an organization's freeze
    must not restart a job that someone stopped for another reason.
    """
    resumption = request.resumption
    now = resumption.at
    same_pattern = [pause for pause in pauses if pause.has_pattern(request.pattern)]
    if same_pattern:
        return [replace(pause, ends_at=now, ended_by=resumption) for pause in same_pattern]

    chosen = {job.key for job in request.jobs}
    changed = []
    for pause in pauses:
        paused = {job.key for job in request.all_jobs if pause.covers(job, now, NEVER)}
        released = paused & chosen
        if not released:
            continue
        # A narrower resume leaves a wider pause standing, for the jobs that are yet to come.
        is_as_wide = _depth(request.pattern) <= _depth(pause.pattern)
        if released == paused and is_as_wide:
            changed.append(replace(pause, ends_at=now, ended_by=resumption))
        else:
            resumed = dict(pause.resumed)
            for key in released:
                resumed[key] = resumption
            changed.append(replace(pause, resumed=resumed))
    return changed


def _depth(pattern: str) -> int:
    """Return 0 for everything, 1 for an owner, 2 for a repository and 3 for a job."""
    pattern = normalize_pattern(pattern)
    if not pattern.strip("*"):
        return 0
    return pattern.rstrip("/*").count("/") + 1
