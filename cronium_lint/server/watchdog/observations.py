"""The second step of a pass: asking GitHub about one repository's runs and workflows.

If GitHub can't be asked, the verdict is `unknown`. That is never taken to mean that a run or an artifact
isn't there.
"""

import logging
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import ParamSpec, TypeVar

from cronium_lint.base.durations import DAY, MINUTE
from cronium_lint.base.instants import NEVER
from cronium_lint.github.client import GitHub
from cronium_lint.github.dispatches import UNKNOWN_STATE, workflow_states
from cronium_lint.github.errors import GitHubError, NoAnswer, NotConnected, is_not_found
from cronium_lint.github.runs import (
    RunList,
    artifacts_of,
    failure_text,
    get_run,
    mark_if_abandoned,
    newest_runs,
    runs_since,
)
from cronium_lint.model.run import STARTUP_FAILURE, Artifact, Run
from cronium_lint.server.ledger.ledger import LedgerError
from cronium_lint.server.model.health import Health
from cronium_lint.server.model.job import Job, JobKey, Repository
from cronium_lint.server.model.matching import look_back_to, match_runs
from cronium_lint.server.model.slot import Slot
from cronium_lint.server.model.verdict import Verdict
from cronium_lint.server.watchdog.judging import judge, judge_by_ledger, likely_cause, was_rerun
from cronium_lint.server.watchdog.selection import Query

log = logging.getLogger(__name__)

_P = ParamSpec("_P")
_T = TypeVar("_T")

# How much of a repository's list of runs is read, at most.
_SLOTS_PER_EXTRA_PAGE = 3
_MOST_PAGES = 15

# The pass waits for every repository, so one that is slow or down is left for the next.
_MOST_UNANSWERED_IN_A_ROW = 4
_LONGEST_LOOK = 2 * MINUTE
_LONGEST_UNREADABLE = 7 * DAY  # for the artifacts of a run


@dataclass
class Observations:
    """What a pass has found out about one repository."""

    repository: Repository
    verdicts: dict[int, Verdict] = field(default_factory=dict)  # by slot id
    workflow_states: Mapping[str, str] | None = None  # by file name
    error: GitHubError | None = None  # one that has kept a run from being seen

    def is_disabled(self, workflow: str) -> bool | None:
        """Return whether the workflow is disabled, or None if GitHub wasn't asked or couldn't be."""
        if self.workflow_states is None:
            return None
        state = self.workflow_states.get(workflow, "")
        if state == UNKNOWN_STATE:
            return None
        return state.startswith("disabled")


@dataclass
class _FoundRuns:
    """The result of searching GitHub's lists for the runs of sent slots."""

    by_slot_id: dict[int, Run] = field(default_factory=dict)
    errors: dict[str, GitHubError] = field(default_factory=dict)  # by workflow, if its list couldn't be read
    was_listed: bool = False  # whether the whole repository's list has been read


def observe(github: GitHub, query: Query) -> Observations:
    """Answer a query. This runs on a worker thread, and raises nothing but a LedgerError."""
    return _Observer(github, query).observe()


class _Observer:
    """Makes the requests for one query."""

    def __init__(self, github: GitHub, query: Query) -> None:
        self._github = github
        self._query = query
        self._repository_name = query.repository.name
        self._now = github.server.clock()
        self._observations = Observations(query.repository)
        self._unanswered: list[GitHubError] = []  # the failures of the last questions in a row

    def observe(self) -> Observations:
        observations = self._observations
        # For the slots that GitHub is asked about, these verdicts are replaced below.
        for slot in self._query.followed:
            observations.verdicts[slot.id] = judge_by_ledger(slot)

        try:
            found = self._find_runs()
        except GitHubError as error:
            for slot in self._query.sent:
                observations.verdicts[slot.id] = self._unseen(slot, error)
            return observations

        # Newest first, so that old runs which can't be read don't use up the look.
        for slot in sorted(self._query.sent, key=lambda slot: slot.send_at, reverse=True):
            observations.verdicts[slot.id] = self._judge_sent_slot(slot, found)
        self._judge_reruns()
        self._find_causes()
        if self._query.wants_workflow_states:
            with suppress(GitHubError):  # what we knew before stands
                observations.workflow_states = self._ask_twice(
                    workflow_states, self._github, self._repository_name
                )
        return observations

    def _find_runs(self) -> _FoundRuns:
        """Search one list of the whole repository's runs, unless asking for each by its id is cheaper."""
        found = _FoundRuns()
        sent = self._query.sent
        if len(sent) <= self._query.most_asked_by_id and not self._query.rivals:
            return found

        since = min(look_back_to(slot) for slot in sent)
        most_pages = min(1 + len(sent) // _SLOTS_PER_EXTRA_PAGE, _MOST_PAGES)
        try:
            listed = self._ask(newest_runs, self._github, self._repository_name, None, since, most_pages)
            found.was_listed = True
        except (NoAnswer, NotConnected):  # a list can time out while single runs can still be had
            listed = RunList([], since=NEVER)
        listed_by_id = {run.id: run for run in listed.runs}
        for slot in sent:
            if slot.run_id in listed_by_id:
                found.by_slot_id[slot.id] = listed_by_id[slot.run_id]

        # A slot that doesn't know its run's id is matched against all of its workflow's runs.
        for workflow in self._query.rivals:
            try:
                found.by_slot_id.update(self._ask(self._match_runs, workflow, listed))
            except GitHubError as error:
                found.errors[workflow] = error
        return found

    def _start_of_search(self, workflow: str) -> datetime:
        """Return how far back to look for the runs of those slots that don't know theirs."""
        searching = [slot for slot in self._query.sent if slot.job.workflow == workflow and not slot.run_id]
        return min(look_back_to(slot) for slot in searching)

    def _match_runs(self, workflow: str, listed: RunList) -> dict[int, Run]:
        """Return the runs that can be paired with the workflow's slots, by slot id."""
        job = Job(self._query.repository, workflow)
        slots = self._query.rivals[workflow]
        since = self._start_of_search(workflow)
        if listed.since <= since:
            runs = [run for run in listed.runs if run.workflow == workflow]
        else:
            runs = runs_since(self._github, self._repository_name, workflow, since)
        # A run that our own actor started wins, but the slot may have been sent with another credential.
        by_anyone = match_runs(job, slots, runs, actor=None, since=since)
        by_us = match_runs(job, slots, runs, actor=self._github.credentials.actor(), since=since)
        found = dict(by_anyone.found)
        found.update(by_us.found)
        return found

    def _judge_sent_slot(self, slot: Slot, found: _FoundRuns) -> Verdict:
        if not slot.run_id and slot.job.workflow in found.errors:
            return self._unseen(slot, found.errors[slot.job.workflow])
        run = found.by_slot_id.get(slot.id)
        try:
            if run is None and slot.run_id:
                run = self._get_run_if_exists(slot.run_id, found)
            return self._judge_run(slot, run)
        except GitHubError as error:
            was_seen_ended = run is not None and run.finished
            if was_seen_ended and self._now - slot.send_at > _LONGEST_UNREADABLE:
                return judge_by_ledger(slot)  # unknown, for good
            return self._unseen(slot, error)

    def _get_run_if_exists(self, run_id: int, found: _FoundRuns) -> Run | None:
        try:
            return self._ask_twice(get_run, self._github, self._repository_name, run_id)
        except GitHubError as error:
            if not is_not_found(error):
                raise
        if not found.was_listed:  # only a list shows that we may see the repository, so the 404 is the run's
            self._ask(newest_runs, self._github, self._repository_name, None, self._now, 1)
            found.was_listed = True
        return None

    def _judge_run(self, slot: Slot, run: Run | None) -> Verdict:
        """Fetch what the verdict still needs: a finished run's artifacts, or a long-queued run's jobs."""
        artifacts: list[Artifact] = []
        if run and run.finished and slot.entry.options.artifact:
            artifacts = self._ask_twice(artifacts_of, self._github, self._repository_name, run.id)
        if run and not run.finished:
            run = self._ask_twice(mark_if_abandoned, self._github, self._repository_name, run)
        return judge(slot, run, artifacts, self._now)

    def _judge_reruns(self) -> None:
        """Judge a run that ended badly again, if someone has re-run it."""
        for slot in self._query.gone_wrong:
            with suppress(GitHubError):  # the earlier verdict stands
                run = self._ask(get_run, self._github, self._repository_name, slot.run_id or 0)
                if was_rerun(slot, run):
                    self._observations.verdicts[slot.id] = self._judge_run(slot, run)

    def _find_causes(self) -> None:
        """Look for the cause of the newest failure of each series."""
        verdicts = self._observations.verdicts
        newest: dict[tuple[JobKey, str], Slot] = {}
        for verdict in verdicts.values():
            slot = verdict.slot
            if slot and verdict.health in (Health.FAILED, Health.DEGRADED):
                series = (slot.job, slot.entry.series)
                if series not in newest or newest[series].due < slot.due:
                    newest[series] = slot

        for slot in newest.values():
            log_tail = ""
            if slot.conclusion != STARTUP_FAILURE:  # which leaves no log
                with suppress(GitHubError):
                    log_tail = self._ask(failure_text, self._github, self._repository_name, slot.run_id or 0)
            explained = slot._replace(cause=likely_cause(log_tail, slot.conclusion))
            verdicts[slot.id] = replace(verdicts[slot.id], slot=explained)

    def _unseen(self, slot: Slot, error: GitHubError) -> Verdict:
        self._observations.error = error
        return Verdict(Health.UNKNOWN, f"GitHub couldn't be asked: {error.message}", slot)

    def _ask_twice(self, question: Callable[_P, _T], *args: _P.args, **kwargs: _P.kwargs) -> _T:
        """Like `_ask`, but ask once more if GitHub gave no answer."""
        try:
            return self._ask(question, *args, **kwargs)
        except (NoAnswer, NotConnected):
            return self._ask(question, *args, **kwargs)

    def _ask(self, question: Callable[_P, _T], *args: _P.args, **kwargs: _P.kwargs) -> _T:
        """Call a function that asks GitHub. Raise GitHubError if it fails in any way, or is sure to."""
        if len(self._unanswered) >= _MOST_UNANSWERED_IN_A_ROW:
            raise self._unanswered[-1]
        if self._github.server.clock() - self._now > _LONGEST_LOOK:
            raise NoAnswer("its answers about this repository are too slow")
        try:
            answer = question(*args, **kwargs)
        except (NoAnswer, NotConnected) as error:
            self._unanswered.append(error)
            raise
        except (GitHubError, LedgerError):
            raise
        except Exception as error:  # one repository's odd reply must not stop the watch over all others
            log.critical("unexpected error while watching %s", self._repository_name, exc_info=True)
            raise GitHubError(f"the call failed with {type(error).__name__}") from error
        self._unanswered.clear()
        return answer
