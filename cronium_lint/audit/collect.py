"""Gathers what `audit` reports: each native schedule, since when it has held, and its runs."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from typing import TypeVar

from cronium_lint.audit.lateness import Lateness, cross_checked, measure
from cronium_lint.base.durations import DAY
from cronium_lint.base.errors import InvalidValue
from cronium_lint.github import history
from cronium_lint.github.client import GitHub, is_not_found
from cronium_lint.github.dispatches import workflow_states
from cronium_lint.github.errors import NoAnswer, Refused
from cronium_lint.github.repositories import identify, list_workflow_files, read_blob
from cronium_lint.model.run import Identity
from cronium_lint.schedule.schedule import Schedule
from cronium_lint.workflow.migration import Migration
from cronium_lint.workflow.problem import Unreadable
from cronium_lint.workflow.read import parse_source
from cronium_lint.workflow.source import decode
from cronium_lint.workflow.triggers import native_schedule

SWITCHED_OFF = ("disabled_manually", "disabled_fork")

_NO_HISTORY = (
    "audit needs the run history of GitHub or Enterprise Server, which Gitea doesn't offer; "
    "on GitHub, check that the token may read Actions"
)

_T = TypeVar("_T")
Planner = Callable[[bytes, Mapping[str, bytes]], Migration | None]
Progress = Callable[[Sequence[str], str], Iterable[str]]


@dataclass(frozen=True)
class Audited:
    name: str
    state: str | None  # None if GitHub doesn't list the file as a workflow
    schedules: Sequence[Schedule]
    migration: Migration
    since: datetime
    changed: bool = False  # `since` is when the schedule last changed
    lateness: Lateness | None = None  # None if its schedule can't be read, or it is no workflow


@dataclass(frozen=True)
class Audit:
    repository: str
    start: datetime
    end: datetime
    workflows: Sequence[Audited]


def audit(github: GitHub, name: str, days: int, now: datetime, plan: Planner, progress: Progress) -> Audit:
    end = now.replace(microsecond=0)
    start = end - days * DAY
    repository = _identified(github, name)
    listing = _twice(partial(list_workflow_files, github, repository))
    files = {
        file: _twice(partial(read_blob, github, repository.name, listing[file]))
        for file in progress(sorted(listing), "Reading workflows")
    }
    plans = {file: migration for file, content in files.items() if (migration := plan(content, files))}
    workflows = []
    try:
        states = _twice(partial(workflow_states, github, repository.name)) if plans else {}
        for file in progress(list(plans), "Reading runs"):
            state = None if states.get(file) == "deleted" else states.get(file)
            one = Audited(file, state, _schedules_in(files[file]), plans[file], start)
            workflows.append(_twice(partial(_measured, github, repository, one, end)))
    except Refused as error:
        if is_not_found(error):
            raise Refused(404, error.message, _NO_HISTORY) from error
        raise
    measured = [one.lateness for one in workflows if one.lateness]
    checked = [
        replace(one, lateness=one.lateness and cross_checked(one.lateness, measured)) for one in workflows
    ]
    return Audit(repository.name, start, end, checked)


def _identified(github: GitHub, name: str) -> Identity:
    try:
        return _twice(partial(identify, github, name))
    except Refused as error:
        if is_not_found(error):
            fix = "check the spelling, and that the token may read it"
            raise Refused(404, f"GitHub shows this token no repository {name}", fix) from error
        raise


def _measured(github: GitHub, repository: Identity, one: Audited, end: datetime) -> Audited:
    if not one.schedules or one.state is None:
        return one
    if (commit := _last_change(github, repository, one)) is not None:
        one = replace(one, since=min(history.landed_at(github, repository, commit), end), changed=True)
    runs = history.scheduled_runs(github, repository.name, one.name, one.since, end).values()
    if one.state in SWITCHED_OFF:  # on purpose, and GitHub doesn't say when
        end = max(runs, default=one.since)
    return replace(one, lateness=measure(one.schedules, runs, one.since, end))


def _last_change(github: GitHub, repository: Identity, one: Audited) -> history.Commit | None:
    """The commit that gave the file today's schedules, unless it had them before the period."""
    later = None
    for commit in history.commits_of(github, repository, one.name):
        if later is None and commit.at <= one.since:
            return None
        if set(_schedules_in(history.content_at(github, repository.name, one.name, commit))) != set(
            one.schedules
        ):
            return later or commit
        if commit.at <= one.since:
            return None
        later = commit
    return later


def _schedules_in(content: bytes) -> list[Schedule]:
    """None at all if one can't be read, as its runs couldn't be told from the others'."""
    try:
        listed = parse_source(decode(content), len(content)).root.get("on", "schedule")
        return list(dict.fromkeys(map(native_schedule, (listed and listed.items) or ())))
    except (Unreadable, InvalidValue):
        return []


def _twice(read: Callable[[], _T]) -> _T:
    """One stray 502 shouldn't cost a hundred calls' work."""
    try:
        return read()
    except NoAnswer:
        return read()
