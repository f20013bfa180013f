"""The second step of a pass: asking GitHub about one repository's runs and workflows.

If GitHub can't be asked, the verdict is `unknown`. That is never taken to mean that a run or an artifact
isn't there.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import ParamSpec, TypeVar

from cronium_lint.github.client import GitHub
from cronium_lint.github.dispatches import workflow_states
from cronium_lint.github.errors import GitHubError, NoAnswer, NotConnected, is_not_found
from cronium_lint.github.runs import artifacts_of, failure_text, get_run, newest_runs, runs_since
from cronium_lint.model.run import Artifact, Run
from cronium_lint.server.model.health import Health
from cronium_lint.server.model.job import Job, JobKey, Repository
from cronium_lint.server.model.matching import look_back_to, match_runs
from cronium_lint.server.model.slot import Slot
from cronium_lint.server.model.verdict import Verdict
from cronium_lint.server.watchdog.judging import judge, judge_by_ledger, likely_cause
from cronium_lint.server.watchdog.selection import Query

_P = ParamSpec("_P")
_T = TypeVar("_T")

# How much of a repository's list of runs is read, at most.
_SLOTS_PER_EXTRA_PAGE = 3
_MOST_PAGES = 5


@dataclass
class Observations:
    """What a pass has found out about one repository."""

    repository: Repository
    verdicts: dict[int, Verdict] = field(default_factory=dict)  # by slot id
    causes: dict[int, str] = field(default_factory=dict)  # by slot id
    workflow_states: Mapping[str, str] | None = None  # by file name

    def is_disabled(self, workflow: str) -> bool | None:
        """Return whether the workflow is disabled, or None if GitHub wasn't asked or couldn't be."""
        if self.workflow_states is None:
            return None
        return self.workflow_states.get(workflow, "").startswith("disabled")


@dataclass
class _FoundRuns:
    """The result of searching GitHub's lists for the runs of sent slots."""

    by_slot_id: dict[int, Run] = field(default_factory=dict)
    errors: dict[str, GitHubError] = field(default_factory=dict)  # by workflow, if its list couldn't be read


def observe(github: GitHub, query: Query) -> Observations:
    """Answer a query. This runs on a worker thread, and neither uses the ledger nor raises GitHubError."""
    return _Observer(github, query).observe()


class _Observer:
    """Makes the requests for one query."""

    def __init__(self, github: GitHub, query: Query) -> None:
        self._github = github
        self._query = query
        self._repository_name = query.repository.name
        self._now = github.server.clock()
        self._observations = Observations(query.repository)

    def observe(self) -> Observations:
        observations = self._observations
        # For the slots that GitHub is asked about, these verdicts are replaced below.
        for slot in self._query.followed:
            observations.verdicts[slot.id] = judge_by_ledger(slot)

        try:
            found = _with_one_retry(self._find_runs)
        except GitHubError as error:
            for slot in self._query.sent:
                observations.verdicts[slot.id] = _unknown(slot, error)
            return observations

        self._judge_reruns()
        self._judge_sent_slots(found)
        if self._query.wants_workflow_states:
            with suppress(GitHubError):  # what we knew before stands
                observations.workflow_states = _with_one_retry(
                    workflow_states, self._github, self._repository_name
                )
        return observations

    def _find_runs(self) -> _FoundRuns:
        """Search one list of the whole repository's runs, which rarely leaves any to ask for separately."""
        found = _FoundRuns()
        sent = self._query.sent
        if not sent:
            return found

        since = min(look_back_to(slot) for slot in sent)
        most_pages = min(1 + len(sent) // _SLOTS_PER_EXTRA_PAGE, _MOST_PAGES)
        listed, is_complete = newest_runs(
            self._github, self._repository_name, workflow=None, since=since, most_pages=most_pages
        )
        listed_by_id = {run.id: run for run in listed}
        for slot in sent:
            if slot.run_id in listed_by_id:
                found.by_slot_id[slot.id] = listed_by_id[slot.run_id]

        # A slot that doesn't know its run's id is matched against all of its workflow's runs.
        for workflow in self._query.rivals:
            since = self._start_of_search(workflow)
            runs = listed
            if not is_complete:
                try:
                    runs = runs_since(self._github, self._repository_name, workflow, since)
                except GitHubError as error:
                    found.errors[workflow] = error
                    continue
            found.by_slot_id.update(self._match_runs(workflow, runs, since))
        return found

    def _start_of_search(self, workflow: str) -> datetime:
        """Return how far back to look for the runs of those slots that don't know theirs."""
        searching = [slot for slot in self._query.sent if slot.job.workflow == workflow and not slot.run_id]
        return min(look_back_to(slot) for slot in searching)

    def _match_runs(self, workflow: str, listed: Sequence[Run], since: datetime) -> dict[int, Run]:
        """Return the runs that can be paired with the workflow's slots, by slot id."""
        job = Job(self._query.repository, workflow)
        slots = self._query.rivals[workflow]
        runs = [run for run in listed if run.workflow == workflow]
        # A run that our own actor started wins, but the slot may have been sent with another credential.
        by_anyone = match_runs(job, slots, runs, actor=None, since=since)
        by_us = match_runs(job, slots, runs, actor=self._github.credentials.actor(), since=since)
        found = dict(by_anyone.found)
        found.update(by_us.found)
        return found

    def _judge_reruns(self) -> None:
        """Judge a failed run again if someone has re-run it, and it has ended differently."""
        for slot in self._query.failed:
            with suppress(GitHubError):  # the earlier verdict stands
                run = get_run(self._github, self._repository_name, slot.run_id or 0)
                if run.finished and run.conclusion != slot.conclusion:
                    self._observations.verdicts[slot.id] = self._judge_run(slot, run)

    def _judge_sent_slots(self, found: _FoundRuns) -> None:
        """Judge each sent slot, and look for the cause of each job's newest failure."""
        explained: set[JobKey] = set()
        for slot in sorted(self._query.sent, key=lambda slot: slot.due, reverse=True):
            verdict = self._judge_sent_slot(slot, found)
            self._observations.verdicts[slot.id] = verdict
            has_failed = verdict.health in (Health.FAILED, Health.DEGRADED)
            if has_failed and verdict.slot and slot.job not in explained:
                explained.add(slot.job)
                self._observations.causes[slot.id] = self._find_cause(verdict.slot)

    def _judge_sent_slot(self, slot: Slot, found: _FoundRuns) -> Verdict:
        if not slot.run_id and slot.job.workflow in found.errors:
            return _unknown(slot, found.errors[slot.job.workflow])
        try:
            return _with_one_retry(self._judge_run, slot, found.by_slot_id.get(slot.id))
        except GitHubError as error:
            return _unknown(slot, error)

    def _judge_run(self, slot: Slot, run: Run | None) -> Verdict:
        """Fetch what the verdict still needs: a run that wasn't listed, and a finished run's artifacts."""
        if run is None and slot.run_id:
            run = self._get_run_if_exists(slot.run_id)
        artifacts: list[Artifact] = []
        if run and run.finished and slot.entry.options.artifact:
            artifacts = artifacts_of(self._github, self._repository_name, run.id)
        return judge(slot, run, artifacts, self._now)

    def _get_run_if_exists(self, run_id: int) -> Run | None:
        try:
            return get_run(self._github, self._repository_name, run_id)
        except GitHubError as error:
            if is_not_found(error):
                return None
            raise

    def _find_cause(self, slot: Slot) -> str:
        try:
            log_tail = failure_text(self._github, self._repository_name, slot.run_id or 0)
        except GitHubError:
            log_tail = ""
        return likely_cause(log_tail, slot.conclusion)


def _with_one_retry(ask: Callable[_P, _T], *args: _P.args, **kwargs: _P.kwargs) -> _T:
    """Call `ask`, and call it once more if GitHub gave no answer."""
    try:
        return ask(*args, **kwargs)
    except (NoAnswer, NotConnected):
        return ask(*args, **kwargs)


def _unknown(slot: Slot, error: GitHubError) -> Verdict:
    return Verdict(Health.UNKNOWN, f"GitHub couldn't be asked: {error.message}", slot)
