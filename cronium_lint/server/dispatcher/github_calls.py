"""The dispatcher's calls to GitHub. They run on worker threads, and touch nothing else."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from cronium_lint.base.durations import SECOND
from cronium_lint.github.client import GitHub
from cronium_lint.github.dispatches import Accepted, dispatch, refusal_reason, workflow_state
from cronium_lint.github.errors import GitHubError, NotConnected, Refused
from cronium_lint.github.repositories import identify
from cronium_lint.github.runs import latest_and_unfinished_runs, runs_since
from cronium_lint.model.run import Identity, Run
from cronium_lint.server.model.job import Job
from cronium_lint.server.model.matching import look_back_to
from cronium_lint.server.model.slot import Slot

_STALE_CLAIM = 30 * SECOND  # well short of when a successor may give up on the slot and send it again


@dataclass(frozen=True)
class Prechecks:
    """What must be known before a slot is sent."""

    identity: bool = False
    enabled: bool = False
    own_run: bool = False
    overlap: bool = False

    def __bool__(self) -> bool:
        return self.identity or self.enabled or self.own_run or self.overlap


@dataclass(frozen=True)
class Answers:
    identity: Identity | None = None
    actor: str | None = None
    recent_runs: Sequence[Run] | None = None  # any of which may be the slot's own
    latest_runs: Sequence[Run] | None = None  # any of which may overlap
    accepted: Accepted | None = None


class GitHubCalls:
    """Each raises GitHubError."""

    def __init__(self, github: GitHub) -> None:
        self._github = github

    def scope(self, job: Job) -> str:
        return self._github.scope(job.repository.name)

    def ask(self, job: Job, slot: Slot, questions: Prechecks) -> Answers:
        github, name = self._github, job.repository.name
        if questions.identity:  # alone, since the answer may change whose slot this is
            return Answers(identity=identify(github, name))
        if questions.enabled and (state := workflow_state(github, name, job.workflow)) != "active":
            raise Refused(
                404 if state == "deleted" else 422, f"the workflow is still {state.partition('_')[0]}"
            )
        if questions.enabled and identify(github, name).archived:
            raise Refused(403, "the repository is archived")
        return Answers(
            actor=github.credentials.actor() if questions.own_run else None,
            recent_runs=runs_since(github, name, job.workflow, look_back_to(slot))
            if questions.own_run
            else None,
            latest_runs=latest_and_unfinished_runs(github, name, job.workflow) if questions.overlap else None,
        )

    def send(self, job: Job, slot: Slot, claimed_at: datetime) -> Answers:
        github, name = self._github, job.repository.name
        github.token(name)  # which may take a while
        if github.server.clock() - claimed_at > _STALE_CLAIM:
            raise NotConnected("the dispatcher was held up just before sending")
        try:
            return Answers(accepted=dispatch(github, name, job.workflow, slot.ref or "", slot.inputs))
        except Refused as refusal:
            if slot.entry.options.ref or refusal_reason(refusal) not in ("not-found", "bad-request"):
                raise
            try:  # the default branch may have been renamed since we asked
                identity = identify(github, name)
            except GitHubError:
                raise refusal from None
            if identity.default_branch == slot.ref:
                raise
            return Answers(identity=identity)


class DryRunCalls(GitHubCalls):
    """For --dry-run: sends nothing, and without a credential asks nothing either."""

    def __init__(self, github: GitHub | None) -> None:
        self._real = github and GitHubCalls(github)

    def scope(self, job: Job) -> str:
        return self._real.scope(job) if self._real else "token"

    def ask(self, job: Job, slot: Slot, questions: Prechecks) -> Answers:
        return self._real.ask(job, slot, questions) if self._real else Answers()

    def send(self, job: Job, slot: Slot, claimed_at: datetime) -> Answers:
        return Answers(accepted=Accepted())
