"""Collects what `audit` reports from GitHub: each native schedule, since when it has held, and its runs."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import ParamSpec, TypeVar

from cronium_lint.audit.lateness import Lateness, cross_check, measure
from cronium_lint.base.durations import DAY
from cronium_lint.base.errors import InvalidValue
from cronium_lint.github import history
from cronium_lint.github.client import GitHub
from cronium_lint.github.dispatches import workflow_states
from cronium_lint.github.errors import NoAnswer, Refused, is_not_found
from cronium_lint.github.files import DefaultBranchFiles
from cronium_lint.github.repositories import identify, list_workflow_files, read_blob
from cronium_lint.model.forge import GITHUB_FOLDER
from cronium_lint.model.run import Identity
from cronium_lint.schedule.schedule import Schedule
from cronium_lint.workflow.migration import Migration
from cronium_lint.workflow.problem import Unreadable
from cronium_lint.workflow.read import parse_source
from cronium_lint.workflow.repository import Repository
from cronium_lint.workflow.source import decode
from cronium_lint.workflow.triggers import native_schedule, schedule_items

_NO_HISTORY = (
    "audit needs the run history of GitHub or Enterprise Server, which Gitea doesn't offer; "
    "on GitHub, check that the token may read Actions"
)

_P = ParamSpec("_P")
_T = TypeVar("_T")

# Plans the migration of the workflow at a path. It gives None without `on.schedule`.
Planner = Callable[[str, Repository], Migration | None]
# Yields the names that it is given, while it shows the progress under a label.
Progress = Callable[[Sequence[str], str], Iterable[str]]


@dataclass(frozen=True)
class WorkflowAudit:
    """The audit of one workflow that has `on.schedule`."""

    name: str
    state: str | None  # None if GitHub doesn't list the file as a workflow
    schedules: Sequence[Schedule]
    migration: Migration
    since: datetime
    schedule_changed: bool = False  # if so, `since` is the time of the change
    lateness: Lateness | None = None  # None if its schedule can't be read, or it is no workflow
    unchecked: tuple[datetime, datetime] | None = None  # the times between which its runs may be lacking

    @property
    def switched_off(self) -> bool:
        """Whether it is disabled on purpose, and not for inactivity."""
        return self.state in ("disabled_manually", "disabled_fork")


@dataclass(frozen=True)
class Audit:
    """The audit of one repository over a period."""

    repository: str
    start: datetime
    end: datetime
    workflows: Sequence[WorkflowAudit]


class _DefaultBranch:
    """The store of a repository's default branch, whose workflows have been fetched already."""

    def __init__(self, github: GitHub, repository: Identity, workflows: Mapping[str, bytes]) -> None:
        self._repository = repository
        self._workflows = {f"{GITHUB_FOLDER}/{name}": content for name, content in workflows.items()}
        self._other_files = DefaultBranchFiles(github, repository)

    def name(self) -> str:
        return self._repository.name

    def workflow_paths(self) -> list[str]:
        return list(self._workflows)

    def read(self, path: str) -> bytes | None:
        if path in self._workflows:
            return self._workflows[path]
        return retry_once(self._other_files.read, path)


def audit(github: GitHub, name: str, *, days: int, now: datetime, plan: Planner, progress: Progress) -> Audit:
    """Measure the native schedules of the repository `name` over the last `days`."""
    start, end = period(days, now)
    repository = _find_repository(github, name)
    contents = _read_workflows(github, repository, progress)
    return audit_workflows(github, repository, contents, start, end, plan=plan, progress=progress)


def period(days: int, now: datetime) -> tuple[datetime, datetime]:
    """Return the start and the end of the last `days`."""
    end = now.replace(microsecond=0)
    return end - days * DAY, end


def _no_progress(names: Sequence[str], label: str) -> Iterable[str]:
    return names


def audit_workflows(
    github: GitHub,
    repository: Identity,
    contents: Mapping[str, bytes],
    start: datetime,
    end: datetime,
    *,
    plan: Planner,
    progress: Progress = _no_progress,
) -> Audit:
    """Measure a repository's workflows, given by file name. Without a native schedule, that costs no call."""
    files = Repository(_DefaultBranch(github, repository, contents))
    migrations = {}
    for file_name in contents:
        migration = plan(f"{GITHUB_FOLDER}/{file_name}", files)
        if migration:
            migrations[file_name] = migration

    workflows = []
    try:
        states = {}
        if migrations:
            states = _listed_workflow_states(github, repository)
        for file_name in progress(list(migrations), "Reading runs"):
            workflow = WorkflowAudit(
                name=file_name,
                state=states.get(file_name),
                schedules=_schedules_in(contents[file_name]),
                migration=migrations[file_name],
                since=start,
            )
            workflows.append(retry_once(_with_lateness, github, repository, workflow, end))
    except Refused as error:
        if is_not_found(error):
            raise Refused(404, error.message, _NO_HISTORY) from error
        raise
    return Audit(repository.name, start, end, _cross_check_all(workflows))


def _find_repository(github: GitHub, name: str) -> Identity:
    try:
        return retry_once(identify, github, name)
    except Refused as error:
        if is_not_found(error):
            fix = "check the spelling, and that the token may read it"
            raise Refused(404, f"GitHub shows this token no repository {name}", fix) from error
        raise


def _read_workflows(github: GitHub, repository: Identity, progress: Progress) -> dict[str, bytes]:
    """Return the content of each workflow on the default branch, by its file name."""
    blob_ids = retry_once(list_workflow_files, github, repository)
    contents = {}
    for file_name in progress(sorted(blob_ids), "Reading workflows"):
        contents[file_name] = retry_once(read_blob, github, repository.name, blob_ids[file_name])
    return contents


def _listed_workflow_states(github: GitHub, repository: Identity) -> dict[str, str]:
    """Return the state of each workflow that GitHub doesn't take to be deleted, by its file name."""
    states = retry_once(workflow_states, github, repository.name)
    return {file_name: state for file_name, state in states.items() if state != "deleted"}


def _with_lateness(
    github: GitHub, repository: Identity, workflow: WorkflowAudit, end: datetime
) -> WorkflowAudit:
    """Return `workflow` with its runs measured, from the last change of its schedules if that is later."""
    if not workflow.schedules or workflow.state is None:
        return workflow

    commit = _last_schedule_change(github, repository, workflow)
    if commit is not None:
        landed_at = history.landed_at(github, repository, commit)
        workflow = replace(workflow, since=min(landed_at, end), schedule_changed=True)

    found = history.run_history(github, repository.name, workflow.name, workflow.since, end)
    if workflow.switched_off:
        # GitHub doesn't say when it was switched off, so its last run ends the period.
        end = max(found.runs, default=workflow.since)
        if found.unchecked:
            end = max(end, *found.unchecked)
    lateness = measure(workflow.schedules, found.runs, workflow.since, end, found.unchecked)
    return replace(workflow, lateness=lateness, unchecked=found.unchecked)


def _last_schedule_change(
    github: GitHub, repository: Identity, workflow: WorkflowAudit
) -> history.Commit | None:
    """Return the commit that gave a workflow its present schedules, or None if it predates the period."""
    oldest_match = None
    for commit in history.commits_of(github, repository, workflow.name):  # newest first
        is_before_period = commit.at <= workflow.since
        if is_before_period and oldest_match is None:
            return None  # the file hasn't changed in the period, so its content needn't be fetched
        content = history.content_at(github, repository.name, workflow.name, commit)
        if set(_schedules_in(content)) != set(workflow.schedules):
            return oldest_match or commit
        if is_before_period:
            return None
        oldest_match = commit
    return oldest_match


def _schedules_in(content: bytes) -> list[Schedule]:
    """Return a workflow's distinct native schedules.

    If one can't be read, return none at all, since its runs couldn't be told from those of the others.
    """
    try:
        root = parse_source(decode(content), len(content)).root
        schedules = [native_schedule(item) for item in schedule_items(root)]
    except (Unreadable, InvalidValue):
        return []
    return list(dict.fromkeys(schedules))


def _cross_check_all(workflows: Sequence[WorkflowAudit]) -> list[WorkflowAudit]:
    """Return the workflows, each with its lateness checked against that of the others."""
    measurements = [workflow.lateness for workflow in workflows if workflow.lateness]
    checked = []
    for workflow in workflows:
        if workflow.lateness:
            workflow = replace(workflow, lateness=cross_check(workflow.lateness, measurements))
        checked.append(workflow)
    return checked


def retry_once(read: Callable[_P, _T], *args: _P.args, **kwargs: _P.kwargs) -> _T:
    """Call `read`, and again if GitHub gives no answer: one stray 502 shouldn't waste a hundred calls."""
    try:
        return read(*args, **kwargs)
    except NoAnswer:
        return read(*args, **kwargs)
