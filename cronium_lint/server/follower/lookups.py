"""Looks up the registry's repositories on GitHub in the background, each when its time has come."""

import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from datetime import datetime
from hashlib import sha256
from heapq import heappop, heappush

from cronium_lint.github.client import GitHub
from cronium_lint.github.errors import GitHubError, NoAnswer, is_not_found
from cronium_lint.github.repositories import identify, list_workflow_files, read_blob
from cronium_lint.model.run import Identity
from cronium_lint.registry.export import Export, export_files
from cronium_lint.registry.scan_cache import ScanCache

_AT_ONCE = 8


@dataclass(frozen=True)
class Found:
    """The answer to a look-up."""

    identity: Identity
    export: Export | None  # what the default branch says, if the repository was to be verified


@dataclass(frozen=True)
class _Running:
    """A look-up that has been started."""

    future: Future[Found | GitHubError]
    is_urgent: bool


class Lookups:
    """A scheduler of look-ups, by lower-case repository name.

    Without `github` nothing is looked up, and without `cache` nothing is verified.
    """

    def __init__(self, github: GitHub | None, cache: ScanCache | None) -> None:
        self._github = github
        self._cache = cache
        self.verifies = github is not None and cache is not None
        self._threads = ThreadPoolExecutor(_AT_ONCE, "lookup")
        self._urgent: dict[str, None] = {}  # an ordered set
        self._scheduled_at: dict[str, datetime] = {}
        self._heap: list[tuple[datetime, str]] = []  # of `_scheduled_at`, and of times that it has replaced
        self._running: dict[str, _Running] = {}

    @property
    def has_urgent(self) -> bool:
        """Whether an urgent look-up has yet to be answered."""
        return bool(self._urgent) or any(running.is_urgent for running in self._running.values())

    def scope(self, name: str) -> str:
        """Return the name of the credential with which a repository is looked up."""
        if self._github is None:
            return ""
        return self._github.scope(name)

    def schedule(self, name: str, at: datetime) -> None:
        if self._github is None:
            return
        self._running.pop(name, None)  # its answer may be older than what made us ask again
        self._scheduled_at[name] = at
        heappush(self._heap, (at, name))

    def schedule_urgently(self, name: str) -> None:
        """Look a repository up before all that are merely due."""
        if self._github is None:
            return
        self._running.pop(name, None)
        self._urgent[name] = None

    def cancel(self, name: str) -> None:
        self._urgent.pop(name, None)
        self._scheduled_at.pop(name, None)
        self._running.pop(name, None)

    def collect(
        self, needs_verifying: Callable[[str], bool], now: datetime, timeout: float
    ) -> list[tuple[str, Found | GitHubError]]:
        """Start the look-ups that are due, and return the answers that come within `timeout` seconds."""
        answers = []
        deadline = time.monotonic() + timeout
        while True:
            self._start_due(needs_verifying, now)
            if not self._running:
                break
            futures = [running.future for running in self._running.values()]
            done, _ = wait(futures, max(deadline - time.monotonic(), 0), FIRST_COMPLETED)
            for name, running in list(self._running.items()):
                if running.future in done:
                    del self._running[name]
                    answers.append((name, running.future.result()))
            if time.monotonic() >= deadline:
                break
        if self._cache and not self._running:
            self._cache.save()
        return answers

    def _start_due(self, needs_verifying: Callable[[str], bool], now: datetime) -> None:
        while len(self._running) < _AT_ONCE:
            is_urgent = bool(self._urgent)
            name = self._next_due(now)
            if name is None:
                return
            self.cancel(name)
            future = self._threads.submit(self._look_up, name, needs_verifying(name))
            self._running[name] = _Running(future, is_urgent)

    def _next_due(self, now: datetime) -> str | None:
        if self._urgent:
            return next(iter(self._urgent))
        while self._heap and self._heap[0][0] <= now:
            at, name = heappop(self._heap)
            if self._scheduled_at.get(name) == at:
                return name
        return None

    def _look_up(self, name: str, verify: bool) -> Found | GitHubError:
        assert self._github is not None
        try:
            identity = identify(self._github, name)
        except GitHubError as error:
            return error
        if not verify or self._cache is None:
            return Found(identity, export=None)
        try:
            return Found(identity, _read_default_branch(self._github, identity, self._cache))
        except GitHubError as error:
            if is_not_found(error):
                # The repository has just answered, so this 404 mustn't pass for its deletion.
                return NoAnswer(error.message, error.fix)
            return error


def _read_default_branch(github: GitHub, repository: Identity, cache: ScanCache) -> Export:
    """Export the workflows of the default branch. This uses REST, so that it works on every server."""
    if repository.archived:
        return export_files({})
    blob_ids = list_workflow_files(github, repository, certain=True)
    cache_key = sha256(repr(sorted(blob_ids.items())).encode()).hexdigest()
    cached = cache.get(cache_key)
    if cached:
        return cached
    files = {name: read_blob(github, repository.name, blob_id) for name, blob_id in blob_ids.items()}
    return cache.put(cache_key, export_files(files))
