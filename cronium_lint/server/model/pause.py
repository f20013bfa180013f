"""A freeze, and the jobs and the stretch of time that it covers."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from cronium_lint.base.instants import NEVER, readable
from cronium_lint.model.names import is_glob, matches
from cronium_lint.server.model.job import Job, JobKey

WHOLE_REPOSITORY = ""  # in place of a key's workflow


@dataclass(frozen=True)
class Pause:
    pattern: str
    reason: str
    who: str
    starts_at: datetime
    ends_at: datetime = NEVER
    pinned: frozenset[JobKey] = (
        frozenset()
    )  # what the pattern matched at first, so that a rename changes nothing
    resumed: Mapping[JobKey, datetime] = field(default_factory=dict)  # jobs that were let go early
    id: int = 0

    def applies_to(self, job: Job) -> bool:
        if job.key in self.pinned or JobKey(job.repository.key, WHOLE_REPOSITORY) in self.pinned:
            return True
        # An owner or a glob also covers newcomers. A new repository under an old name inherits nothing.
        return (is_glob(self.pattern) or "/" not in self.pattern) and matches(self.pattern, job.name)

    def covers(self, job: Job, first: datetime, last: datetime) -> bool:
        """Whether `job` was frozen at any moment from `first` through `last`."""
        ends_at = min(self.ends_at, self.resumed.get(job.key, NEVER))
        return self.starts_at <= last and first < ends_at and self.applies_to(job)

    def __str__(self) -> str:
        until = "" if self.ends_at == NEVER else f" until {readable(self.ends_at)}"
        return f"paused by {self.who} ('{self.pattern}'){until}: {self.reason}"


def pause_over(
    pauses: Iterable[Pause], job: Job, first: datetime, last: datetime | None = None
) -> Pause | None:
    return next((pause for pause in pauses if pause.covers(job, first, last or first)), None)


def pins(pattern: str, jobs: Iterable[Job]) -> frozenset[JobKey]:
    return frozenset(
        JobKey(job.repository.key, WHOLE_REPOSITORY)
        if matches(pattern, job.repository.name) and not is_glob(pattern)
        else job.key
        for job in jobs
    )


def lifted(
    pauses: Sequence[Pause], pattern: str, jobs: Sequence[Job], everyone: Sequence[Job], now: datetime
) -> list[Pause]:
    """The pauses that a resume changes, as they are afterwards.

    Where a pause was made with this very pattern, only that one ends: the end of an organization's freeze
    must not restart a job that someone stopped for another reason.
    """
    active = [pause for pause in pauses if now < pause.ends_at]
    if same := [
        pause for pause in active if pause.pattern.lower().rstrip("/") == pattern.lower().rstrip("/")
    ]:
        return [replace(pause, ends_at=now) for pause in same]
    changed, chosen = [], {job.key for job in jobs}
    for pause in active:
        frozen = {job.key for job in everyone if pause.covers(job, now, now)}
        if frozen and frozen <= chosen and _depth(pattern) <= _depth(pause.pattern):
            changed.append(replace(pause, ends_at=now))
        elif frozen & chosen:
            changed.append(replace(pause, resumed={**pause.resumed, **dict.fromkeys(frozen & chosen, now)}))
    return changed


def _depth(pattern: str) -> int:
    """A narrower resume leaves a wider freeze standing, for the jobs that are yet to come."""
    return pattern.rstrip("/*").count("/") if pattern.strip("*") else -1
