"""Looks up the registry's repositories on GitHub in the background, each when its time has come."""

import time
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from datetime import datetime
from heapq import heappop, heappush

from cronium_lint.base.durations import MINUTE, SECOND
from cronium_lint.github.client import GitHub
from cronium_lint.github.errors import GitHubError, NoAnswer
from cronium_lint.github.summaries import NAMES_AT_ONCE, NoGraphQL
from cronium_lint.registry.scan_cache import ScanCache
from cronium_lint.server.follower.answers import Answers, Found, ask_graphql, ask_rest

_AT_ONCE = 8
_TAKE_ALONG = 10 * SECOND  # look-ups start this early to share a batch with one that is due
_WAIT_FOR_GRAPHQL = 10 * MINUTE  # before a refresh turns to REST, where it costs far more


@dataclass(frozen=True)
class _Waiting:
    """A look-up that waits for a thread."""

    scope: str
    needs_rest: bool = False  # GraphQL has just failed to answer it


@dataclass(frozen=True)
class _Batch:
    """Look-ups that have been started together. By REST, there is only one."""

    names: set[str]  # those whose answer is still wanted
    is_urgent: bool
    by_graphql: bool


class Lookups:
    """A scheduler of look-ups, by lower-case repository name.

    Without `github` nothing is looked up, and without `cache` nothing is verified.
    """

    def __init__(
        self, github: GitHub | None, cache: ScanCache | None, *, wants_commits: bool = False
    ) -> None:
        self._github = github
        self._cache = cache
        self._wants_commits = wants_commits
        self.verifies = github is not None and cache is not None
        self._has_graphql: bool | None = None  # until the server shows which
        self._failing_since: dict[str, datetime] = {}  # for the names whose latest queries have failed
        self._threads = ThreadPoolExecutor(_AT_ONCE, "lookup")
        self._scheduled_at: dict[str, datetime] = {}
        self._heap: list[tuple[datetime, str]] = []  # of `_scheduled_at`, and of times that it has replaced
        self._urgent: dict[str, _Waiting] = {}  # oldest first
        self._due: dict[str, _Waiting] = {}  # likewise
        self._running: dict[Future[Answers], _Batch] = {}

    @property
    def has_urgent(self) -> bool:
        """Whether an urgent look-up has yet to be answered."""
        return bool(self._urgent) or any(batch.is_urgent and batch.names for batch in self._running.values())

    def scope(self, name: str) -> str:
        """Return the name of the credential with which a repository is looked up."""
        if self._github is None:
            return ""
        return self._github.scope(name)

    def schedule(self, name: str, at: datetime) -> None:
        """Look a repository up at this time, unless it is waiting to be looked up urgently."""
        if self._github is None or name in self._urgent:
            return
        self.cancel(name)  # a running look-up's answer may be older than what made us ask again
        self._scheduled_at[name] = at
        heappush(self._heap, (at, name))

    def schedule_urgently(self, name: str) -> None:
        """Look a repository up before all that are merely due."""
        if self._github is None:
            return
        self.cancel(name)
        self._urgent[name] = _Waiting(self.scope(name))

    def cancel(self, name: str) -> None:
        self._scheduled_at.pop(name, None)
        self._urgent.pop(name, None)
        self._due.pop(name, None)
        for batch in self._running.values():
            batch.names.discard(name)

    def collect(self, now: datetime, timeout: float) -> list[tuple[str, Found | GitHubError]]:
        """Start the look-ups that are due, and return the answers that come within `timeout` seconds."""
        answers = []
        deadline = time.monotonic() + timeout
        self._queue_due(now)
        while True:
            self._start_batches()
            if not self._running:
                break
            done, _ = wait(self._running, max(deadline - time.monotonic(), 0), FIRST_COMPLETED)
            for future in done:
                answers += self._finish_batch(future, now)
            if time.monotonic() >= deadline:
                break
        if self._cache and not self._running:
            self._cache.save()
        return answers

    def _queue_due(self, now: datetime) -> None:
        horizon = now
        while self._heap and self._heap[0][0] <= horizon:
            at, name = heappop(self._heap)
            if self._scheduled_at.get(name) == at:
                del self._scheduled_at[name]
                self._due[name] = _Waiting(self.scope(name))
                horizon = now + _TAKE_ALONG

    def _start_batches(self) -> None:
        while len(self._running) < _AT_ONCE:
            queue = self._urgent or self._due
            if not queue:
                return
            first_name, first = next(iter(queue.items()))
            by_graphql = not first.needs_rest and self._has_graphql is not False
            if by_graphql:
                names = _batch_in(queue, first.scope)
                future = self._threads.submit(self._ask_graphql, names)
            else:
                names = [first_name]
                future = self._threads.submit(self._ask_rest, first_name)
            for name in names:
                del queue[name]
            self._running[future] = _Batch(set(names), is_urgent=queue is self._urgent, by_graphql=by_graphql)

    def _finish_batch(self, future: Future[Answers], now: datetime) -> list[tuple[str, Found | GitHubError]]:
        """Return a batch's answers, and queue the look-ups that it has left for REST."""
        batch = self._running.pop(future)
        answers = future.result()
        queue = self._due
        if batch.is_urgent:
            queue = self._urgent
        wanted = []
        for name in sorted(batch.names):
            answer = answers.get(name)
            falls_back_to_rest = False
            if batch.by_graphql and isinstance(answer, NoAnswer):
                falls_back_to_rest = batch.is_urgent or not self._can_wait_for_graphql(name, now)
            else:
                self._failing_since.pop(name, None)
            if answer is None or falls_back_to_rest:
                queue[name] = _Waiting(self.scope(name), needs_rest=True)
            else:
                wanted.append((name, answer))
        return wanted

    def _can_wait_for_graphql(self, name: str, now: datetime) -> bool:
        """Note that a query has failed, and return whether to try GraphQL again later instead of REST now."""
        failing_since = self._failing_since.setdefault(name, now)
        return bool(self._has_graphql) and abs(now - failing_since) < _WAIT_FOR_GRAPHQL

    def _ask_graphql(self, names: list[str]) -> Answers:
        assert self._github is not None
        try:
            answers = ask_graphql(self._github, names, self._cache)
        except NoGraphQL:
            if self._has_graphql is None:  # once it has answered, a 404 is a glitch
                self._has_graphql = False
            return {}
        if any(isinstance(answer, Found) for answer in answers.values()):
            self._has_graphql = True
        return answers

    def _ask_rest(self, name: str) -> Answers:
        assert self._github is not None
        return {name: ask_rest(self._github, name, self._cache, wants_commit=self._wants_commits)}


def _batch_in(queue: dict[str, _Waiting], scope: str) -> list[str]:
    """Return the first names of a scope that one query can look up."""
    names = []
    for name, waiting in queue.items():
        if waiting.scope == scope and not waiting.needs_rest:
            names.append(name)
            if len(names) == NAMES_AT_ONCE:
                break
    return names
