"""What was read on a repository's default branch besides its schedules, and the status that it gets."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from cronium_lint.model.run import Identity
from cronium_lint.model.workflow_error import WorkflowError
from cronium_lint.server.model.alert import Fact
from cronium_lint.server.model.job import Job

NO_ANNOTATIONS = ""  # the digest of a branch that has none


@dataclass(frozen=True)
class BranchUpdate:
    """What the follower tells the dispatcher about a default branch. The registry holds none of this."""

    identity: Identity
    errors: Mapping[str, WorkflowError]  # by workflow
    commit: str | None = None  # given only if that commit is to get a status
    digest: str = NO_ANNOTATIONS  # of its annotations, if there is a commit


@dataclass(frozen=True)
class CommitStatus:
    """A commit status that tells a repository's owners what has become of their annotations."""

    commit: str
    state: Literal["success", "failure"]
    description: str
    workflow: str | None = None  # the one that has the error


def error_facts(job: Job) -> tuple[Fact, ...]:
    """Return what there is to say about the error in a job's annotations, if it has one."""
    if job.error is None:
        return ()
    effect = "it doesn't run until this is mended"
    if job.entries:
        effect = "its last good schedules stay in force until this is mended"
    place = f"{job.path}:{job.error.line}"
    return (("Error", f"{place}: {job.error.message}"), ("Fix", job.error.help), ("Effect", effect))
