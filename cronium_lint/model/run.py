"""What GitHub says about a repository and about a workflow run."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True, slots=True)
class Identity:
    """A repository as GitHub knows it. Its id stays the same when it is renamed."""

    id: int
    name: str  # the current owner/name
    default_branch: str
    archived: bool = False


@dataclass(frozen=True, slots=True)
class Run:
    """A run of a workflow. A field is None where the server doesn't give it."""

    id: int
    workflow: str  # the file's name
    event: str
    status: str
    conclusion: str | None = None
    created_at: datetime | None = None
    started_at: datetime | None = None
    branch: str | None = None
    actor: str | None = None
    title: str = ""
    url: str | None = None

    @property
    def finished(self) -> bool:
        return self.status == "completed"

    @property
    def overlaps(self) -> bool:
        """Whether another run should wait for this one. A pull request's run does other work."""
        return not self.finished and not self.event.startswith("pull_request")


@dataclass(frozen=True, slots=True)
class Artifact:
    """An artifact that a run uploaded."""

    name: str
    size: int  # in bytes
