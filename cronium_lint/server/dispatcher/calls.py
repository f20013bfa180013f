"""The dispatcher's calls to GitHub, their possible answers, and the pool of threads that makes them."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from enum import Enum, auto
from typing import TypeVar

from cronium_lint.base.durations import SECOND
from cronium_lint.base.instants import Clock
from cronium_lint.github.auth import TOKEN_SCOPE
from cronium_lint.github.client import GitHub
from cronium_lint.github.dispatches import Accepted, RefusalKind, dispatch, refusal_kind, workflow_state
from cronium_lint.github.errors import GitHubError, NoAnswer, NotConnected, RateLimited, Refused
from cronium_lint.github.repositories import head_if_known, identify
from cronium_lint.github.runs import (
    RunList,
    latest_and_unfinished_runs,
    newest_runs,
    run_if_unfinished,
    runs_since,
)
from cronium_lint.model.run import Identity, Run
from cronium_lint.server.dispatcher.prechecks import Prechecks
from cronium_lint.server.model.job import Job
from cronium_lint.server.model.matching import look_back_to
from cronium_lint.server.model.slot import Slot

log = logging.getLogger(__name__)

_T = TypeVar("_T")

MOST_SEARCHES = 4  # at once
# The pool's threads beyond `concurrency`: those for searches, one for the probe and one to open connections.
EXTRA_THREADS = MOST_SEARCHES + 2

# Two minutes after a claim, another leader may give up on it and send an idempotent slot again. A dispatch
# that has been held up for this long is dropped, so that it can't arrive as well.
_STALE_CLAIM = 30 * SECOND


@dataclass(frozen=True)
class Identified:
    """The answer to `GitHubCalls.identify`."""

    identity: Identity | None  # None in a dry run that has no credential


@dataclass(frozen=True)
class RunsListed:
    """The answer to a precheck or a search. A list that wasn't asked for is None."""

    recent: Sequence[Run] | None = None  # any of these may be the slot's own
    actor: str | None = None  # the login that our runs are started as
    latest: Sequence[Run] | None = None  # any of these may be unfinished
    older: RunList | None = None  # any of these may be the run of an unverified slot
    baseline: Slot | None = None  # the one that was asked about
    head: str | None = None  # the commit that the slot's ref is at, if GitHub could say


@dataclass(frozen=True)
class StillRefused:
    """The answer to a precheck which shows that GitHub would refuse the dispatch."""

    kind: RefusalKind
    detail: str


@dataclass(frozen=True)
class BranchRenamed:
    """The answer to a dispatch that was refused because the default branch has a new name."""

    identity: Identity


@dataclass(frozen=True)
class Answering:
    """The answer to a probe which shows that GitHub is up."""


Answer = Accepted | Identified | RunsListed | StillRefused | BranchRenamed | GitHubError


class GitHubCalls:
    """The dispatcher's calls to GitHub. They run on the pool's threads, and raise GitHubError."""

    def __init__(self, github: GitHub) -> None:
        self._github = github

    def scope(self, job: Job) -> str:
        """Return the name of the credential that serves the job. This makes no call."""
        return self._github.scope(job.repository.name)

    def probe(self) -> Answering:
        """Find out whether GitHub is up. It is if it answers at all, even with a refusal."""
        with suppress(Refused, RateLimited):
            self._github.credentials.ping()
        return Answering()

    def open_connections(self, count: int) -> None:
        self._github.server.open_connections(count)

    def identify(self, job: Job) -> Identified:
        return Identified(identify(self._github, job.repository.name))

    def precheck(self, job: Job, slot: Slot, prechecks: Prechecks) -> RunsListed | StillRefused:
        """Make all of a slot's prechecks but `identity`."""
        if prechecks.still_refused:
            refusal = self._find_lasting_refusal(job)
            if refusal:
                return refusal
        listed = RunsListed()
        if prechecks.own_run:
            listed = self.search_for_run(job, slot)
        if prechecks.overlap:
            listed = replace(listed, latest=self._runs_that_may_overlap(job, prechecks))
        if prechecks.unverified_since:
            older = newest_runs(self._github, job.repository.name, job.workflow, prechecks.unverified_since)
            listed = replace(listed, older=older, actor=self._github.credentials.actor())
        if prechecks.baseline:  # last, so that it isn't asked again when another question fails
            head = head_if_known(self._github, job.repository.name, job.ref_of(slot.entry))
            listed = replace(listed, baseline=prechecks.baseline, head=head)
        return listed

    def dispatch(self, job: Job, slot: Slot, claimed_at: datetime) -> Accepted | BranchRenamed:
        """Ask GitHub to start the slot's run."""
        repository = job.repository.name
        self._github.token(repository)  # first, since getting one may take a while
        if self._github.server.clock() - claimed_at > _STALE_CLAIM:
            raise NotConnected("the dispatcher was held up just before sending")
        try:
            return dispatch(self._github, repository, job.workflow, slot.ref or "", slot.inputs)
        except Refused as refusal:
            renamed = self._find_renamed_branch(job, slot, refusal)
            if renamed:
                return renamed
            raise

    def search_for_run(self, job: Job, slot: Slot) -> RunsListed:
        """List the runs among which the slot's own would be."""
        actor = self._github.credentials.actor()
        recent = runs_since(self._github, job.repository.name, job.workflow, look_back_to(slot))
        return RunsListed(recent, actor)

    def _runs_that_may_overlap(self, job: Job, prechecks: Prechecks) -> list[Run]:
        repository = job.repository.name
        if prechecks.last_blocker:  # asking for it is free while it hasn't changed
            blocker = run_if_unfinished(self._github, repository, prechecks.last_blocker)
            if blocker:
                return [blocker]
        return latest_and_unfinished_runs(self._github, repository, job.workflow, prechecks.last_idle)

    def _find_lasting_refusal(self, job: Job) -> StillRefused | None:
        state = workflow_state(self._github, job.repository.name, job.workflow)
        if state != "active":
            word = state.partition("_")[0]  # "disabled_manually" gives "disabled"
            kinds = {"deleted": RefusalKind.NOT_FOUND, "disabled": RefusalKind.WORKFLOW_DISABLED}
            return StillRefused(kinds.get(word, RefusalKind.UNRECOGNIZED), f"the workflow is still {word}")
        if identify(self._github, job.repository.name).archived:
            return StillRefused(RefusalKind.FORBIDDEN, "the repository is archived")
        return None

    def _find_renamed_branch(self, job: Job, slot: Slot, refusal: Refused) -> BranchRenamed | None:
        is_for_default_branch = not slot.entry.options.ref
        may_be_about_ref = refusal_kind(refusal) in (RefusalKind.NOT_FOUND, RefusalKind.BAD_REQUEST)
        if not (is_for_default_branch and may_be_about_ref):
            return None
        try:
            identity = identify(self._github, job.repository.name)
        except GitHubError:
            return None  # so the refusal stands
        if identity.default_branch == slot.ref:
            return None
        return BranchRenamed(identity)


class DryRunCalls(GitHubCalls):
    """The calls of --dry-run: prechecks are real, and dispatches are only pretended."""

    def dispatch(self, job: Job, slot: Slot, claimed_at: datetime) -> Accepted:
        return Accepted(is_pretended=True)


class OfflineCalls(DryRunCalls):
    """The calls of --dry-run without a credential, none of which reaches GitHub."""

    def __init__(self) -> None:
        """Take no client, since every method that would use one is overridden."""

    def scope(self, job: Job) -> str:
        return TOKEN_SCOPE

    def probe(self) -> Answering:
        return Answering()

    def open_connections(self, count: int) -> None:
        """There is no server to connect to."""

    def identify(self, job: Job) -> Identified:
        return Identified(None)

    def precheck(self, job: Job, slot: Slot, prechecks: Prechecks) -> RunsListed:
        return RunsListed()

    def search_for_run(self, job: Job, slot: Slot) -> RunsListed:
        return RunsListed()


class Purpose(Enum):
    """Which of GitHubCalls' methods a call runs."""

    IDENTIFY = auto()
    PRECHECK = auto()
    DISPATCH = auto()
    SEARCH = auto()


@dataclass(frozen=True)
class Call:
    """A call that was started for a slot."""

    purpose: Purpose
    slot: Slot
    scope: str
    term: int
    started_at: datetime
    future: Future[Answer]

    @property
    def is_dispatch(self) -> bool:
        return self.purpose is Purpose.DISPATCH

    @property
    def answer(self) -> Answer:
        return self.future.result()

    @property
    def verifies_history(self) -> bool:
        answer = self.answer
        return isinstance(answer, RunsListed) and answer.older is not None


class CallPool:
    """The calls that have been started and not yet recorded: at most one for each slot.

    It outlives a Dispatcher, so that an answer from GitHub is kept through a ledger error.
    """

    def __init__(self, threads: Executor, clock: Clock, wake: Callable[[], None]) -> None:
        self._threads = threads
        self._clock = clock
        self._wake = wake
        self._by_slot: dict[int, Call] = {}
        self.term = 0
        # Searches have threads of their own. All other calls count against `concurrency`.
        self.searches = 0
        self.concurrent = 0
        self.concurrent_by_repository: Counter[int] = Counter()
        self.being_identified: set[int] = set()  # repositories

    def begin_term(self) -> None:
        self.term += 1

    @property
    def is_empty(self) -> bool:
        return not self._by_slot

    def has_call_for(self, slot: Slot) -> bool:
        return slot.id in self._by_slot

    def all(self) -> list[Call]:
        return list(self._by_slot.values())

    def finished(self) -> list[Call]:
        return [call for call in self._by_slot.values() if call.future.done()]

    def start(self, purpose: Purpose, slot: Slot, scope: str, function: Callable[[], Answer]) -> None:
        """Start a call for a slot. It counts against the limits until it is removed."""
        started_at = self._clock()
        future = self.submit(function)
        self._by_slot[slot.id] = Call(purpose, slot, scope, self.term, started_at, future)
        if purpose is Purpose.SEARCH:
            self.searches += 1
        else:
            self.concurrent += 1
            self.concurrent_by_repository[slot.job.repository] += 1
        if purpose is Purpose.IDENTIFY:
            self.being_identified.add(slot.job.repository)

    def submit(self, function: Callable[[], _T]) -> Future[_T | GitHubError]:
        """Run `function` on a thread, and wake the loop when it has ended. It counts against no limit."""
        future: Future[_T | GitHubError] = self._threads.submit(_answer_of, function)
        future.add_done_callback(lambda _: self._wake())
        return future

    def remove(self, call: Call) -> None:
        del self._by_slot[call.slot.id]
        if call.purpose is Purpose.SEARCH:
            self.searches -= 1
        else:
            self.concurrent -= 1
            self.concurrent_by_repository[call.slot.job.repository] -= 1
        if call.purpose is Purpose.IDENTIFY:
            self.being_identified.discard(call.slot.job.repository)


def _answer_of(function: Callable[[], _T]) -> _T | GitHubError:
    """Return a failure as an answer. A bug counts as no answer, since the request may have left."""
    try:
        return function()
    except GitHubError as error:
        return error
    except Exception as error:
        log.critical("unexpected error in a call to GitHub", exc_info=True)
        return NoAnswer(f"the call failed with {type(error).__name__}")
