"""Departures: jobs that have left the registry, and why."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from cronium_lint.server.model.job import JobKey, Repository


class Cause(StrEnum):
    """Why a job left. The values are stored."""

    EDITED = "edited"
    ARCHIVED = "archived"
    UNINSTALLED = "uninstalled"
    NOT_FOUND = "not-found"
    NAME_REUSED = "name-reused"
    UNREGISTERED = "unregistered"


class Explanation(NamedTuple):
    """A cause in words, and what to do about it."""

    what: str
    next_step: str
    step_on_github: str  # for those who have no shell


EXPLANATIONS = {
    Cause.EDITED: Explanation(
        "its schedules were removed",
        "Nothing, if that was meant. Else run 'cronium lint' and 'cronium sync'.",
        "Nothing, if that was meant. Else put the annotation back.",
    ),
    Cause.ARCHIVED: Explanation(
        "its repository was archived",
        "Nothing, if that was meant. Else unarchive the repository, and sync it or wait for a scan.",
        "Nothing, if that was meant. Else unarchive the repository.",
    ),
    Cause.UNINSTALLED: Explanation(
        "cronium's App was removed from its repository, or the repository was deleted",
        "If it should run, give the App access to the repository, and sync it or wait for a scan.",
        "If it should run, give cronium's App access to the repository.",
    ),
    Cause.NOT_FOUND: Explanation(
        "its repository was deleted, or cronium can no longer reach it",
        "If it should run, give cronium access to the repository, and sync it or wait for a scan.",
        "If it should run, give cronium access to the repository.",
    ),
    Cause.NAME_REUSED: Explanation(
        "another repository has taken its repository's name",
        "If the repository was renamed, run 'cronium sync' in it under its new name.",
        "If the repository was renamed, ask whoever runs cronium to sync it again.",
    ),
    Cause.UNREGISTERED: Explanation(
        "its repository was taken out of the registry, although the workflow still has its annotation",
        "If it should run, run 'cronium sync' in the repository. Else remove the annotation.",
        "If it should run, ask whoever runs cronium to sync the repository. Else remove the annotation.",
    ),
}


@dataclass(frozen=True)
class Departure:
    """A job's leaving the registry."""

    job: JobKey
    left_at: datetime
    registered_as: str  # the name that the registry had for its repository
    channels: Sequence[str]  # as they were
    cause: Cause | None  # None until GitHub has been asked


def departures_between(before: Repository, after: Repository, now: datetime) -> list[Departure]:
    """Return the jobs that a change to a repository has removed."""
    cause = None
    if after.workflows:  # every other cause removes all of a repository's jobs
        cause = Cause.EDITED
    departures = []
    for job in before.jobs:
        if job.workflow not in after.workflows:
            departures.append(Departure(job.key, now, min(before.records), job.channels, cause))
    return departures
