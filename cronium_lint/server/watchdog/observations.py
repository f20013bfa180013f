"""Asks GitHub about one repository's runs. "Couldn't ask" is `unknown`, never "isn't there"."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import TypeVar

from cronium_lint.github.client import GitHub
from cronium_lint.github.dispatches import workflow_states
from cronium_lint.github.errors import GitHubError, NoAnswer, NotConnected, is_not_found
from cronium_lint.github.runs import artifacts_of, failure_text, get_run, newest_runs, runs_since
from cronium_lint.model.run import Run
from cronium_lint.server.model.health import Health
from cronium_lint.server.model.job import Job, Repository
from cronium_lint.server.model.matching import look_back_to, match_runs
from cronium_lint.server.model.slot import Slot
from cronium_lint.server.model.verdict import Verdict
from cronium_lint.server.watchdog.causes import likely_cause
from cronium_lint.server.watchdog.judging import judge

_T = TypeVar("_T")
_MOST_PAGES = 5


@dataclass(frozen=True)
class Visit:
    repository: Repository
    sent: Sequence[Slot]  # whose runs haven't been judged
    failed: Sequence[Slot]  # whose runs someone may have re-run since
    rivals: Mapping[str, Sequence[Slot]]  # by workflow, where a slot doesn't know its run
    wants_states: bool


@dataclass
class Gathered:
    verdicts: dict[int, Verdict] = field(default_factory=dict)
    causes: dict[int, str] = field(default_factory=dict)
    states: Mapping[str, str] | None = None


def gather(github: GitHub, visit: Visit) -> Gathered:
    gathered, name, now = Gathered(), visit.repository.name, github.server.clock()
    try:
        runs, failures = _twice(lambda: _find_runs(github, visit)) if visit.sent else ({}, {})
    except GitHubError as error:
        return Gathered({slot.id: _unknown(slot, error) for slot in visit.sent})
    for slot in visit.failed:
        with suppress(GitHubError):  # the verdict stands
            run = get_run(github, name, slot.run_id or 0)
            if run.finished and run.conclusion != slot.conclusion:
                gathered.verdicts[slot.id] = _judge(github, name, slot, run, now)
    explained = set()
    for slot in sorted(visit.sent, key=lambda slot: slot.due, reverse=True):
        if not slot.run_id and slot.job.workflow in failures:
            gathered.verdicts[slot.id] = _unknown(slot, failures[slot.job.workflow])
            continue
        try:
            verdict = gathered.verdicts[slot.id] = _twice(
                partial(_judge, github, name, slot, runs.get(slot.id), now)
            )
        except GitHubError as error:
            gathered.verdicts[slot.id] = _unknown(slot, error)
            continue
        if verdict.health in (Health.FAILED, Health.DEGRADED) and verdict.slot and slot.job not in explained:
            explained.add(slot.job)
            gathered.causes[slot.id] = _cause(github, name, verdict.slot)
    if visit.wants_states:
        with suppress(GitHubError):  # what we knew stands
            gathered.states = _twice(lambda: workflow_states(github, name))
    return gathered


def _find_runs(github: GitHub, visit: Visit) -> tuple[dict[int, Run], dict[str, GitHubError]]:
    """One list for the whole repository, which rarely leaves anything to be asked for by itself."""
    name, pages = visit.repository.name, min(1 + len(visit.sent) // 3, _MOST_PAGES)
    since = min(map(look_back_to, visit.sent))
    listed, complete = newest_runs(github, name, None, since, pages)
    by_id = {run.id: run for run in listed}
    found = {slot.id: by_id[slot.run_id] for slot in visit.sent if slot.run_id in by_id}
    failures = {}
    for workflow, rivals in visit.rivals.items():
        job = Job(visit.repository, workflow)
        since = min(look_back_to(slot) for slot in visit.sent if slot.job == job.key and not slot.run_id)
        try:
            runs = listed if complete else runs_since(github, name, workflow, since)
        except GitHubError as error:
            failures[workflow] = error
            continue
        runs = [run for run in runs if run.workflow == workflow]
        for actor in (None, github.credentials.actor()):  # ours wins, but the sender may have been another
            found |= match_runs(job, rivals, runs, actor, since).found
    return found, failures


def _judge(github: GitHub, repository: str, slot: Slot, run: Run | None, now: datetime) -> Verdict:
    if run is None and slot.run_id:
        try:
            run = get_run(github, repository, slot.run_id)
        except GitHubError as error:
            if not is_not_found(error):
                raise
    wanted = run and run.finished and slot.entry.options.artifact
    return judge(slot, run, artifacts_of(github, repository, run.id) if run and wanted else (), now)


def _cause(github: GitHub, repository: str, slot: Slot) -> str:
    try:
        return likely_cause(failure_text(github, repository, slot.run_id or 0), slot.conclusion)
    except GitHubError:
        return likely_cause("", slot.conclusion)


def _twice(ask: Callable[[], _T]) -> _T:
    try:
        return ask()
    except (NoAnswer, NotConnected):
        return ask()


def _unknown(slot: Slot, error: GitHubError) -> Verdict:
    return Verdict(Health.UNKNOWN, f"GitHub couldn't be asked: {error.message}", slot)
