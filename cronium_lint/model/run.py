"""What GitHub says about a repository and about a workflow run."""

from dataclasses import dataclass
from datetime import datetime, timedelta

STARTUP_FAILURE = "startup_failure"  # the conclusion of a run that GitHub gave up on before any job


@dataclass(frozen=True, slots=True)
class Identity:
    """A repository as GitHub knows it. Its id stays the same when it is renamed."""

    id: int
    name: str  # the current owner/name
    default_branch: str
    archived: bool = False


@dataclass(frozen=True, slots=True)
class Run:
    """A run of a workflow. Its times are on our clock, and a field is None where the server gives none."""

    id: int
    workflow: str  # the file's name
    event: str
    status: str
    conclusion: str | None = None
    created_at: datetime | None = None
    started_at: datetime | None = None  # of its latest attempt
    clock_error: timedelta = timedelta()  # how far those times may be off
    branch: str | None = None
    commit: str | None = None
    actor: str | None = None
    title: str = ""
    url: str | None = None
    attempt: int = 1  # a re-run counts up
    is_abandoned: bool = False  # it reads as unfinished, but is past GitHub's own limits and will never end

    @property
    def finished(self) -> bool:
        return self.status == "completed"

    @property
    def overlaps(self) -> bool:
        """Whether another run should wait for this one. A pull request's run does other work."""
        if self.finished or self.is_abandoned:
            return False
        return not self.event.startswith("pull_request")


@dataclass(frozen=True, slots=True)
class Artifact:
    """An artifact that a run uploaded."""

    name: str
    size: int  # in bytes


def in_plain_words(status: str) -> str:
    """Return a run's status or conclusion for people to read: 'in progress' for 'in_progress'."""
    return status.replace("_", " ")
