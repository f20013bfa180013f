"""Asks GitHub about the registry's repositories in the background, each when its time has come."""

import time
from collections.abc import Collection
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from datetime import datetime
from heapq import heappop, heappush

from cronium_lint.github.client import GitHub
from cronium_lint.github.errors import GitHubError, NoAnswer, is_not_found
from cronium_lint.github.repositories import identify
from cronium_lint.model.run import Identity
from cronium_lint.registry.export import Export
from cronium_lint.registry.scan_cache import ScanCache
from cronium_lint.server.follower.verify import read_default_branch

_AT_ONCE = 8


@dataclass(frozen=True)
class Found:
    identity: Identity
    export: Export | None  # the default branch, if it was to be verified


class Lookups:
    """Without `github` nothing is asked. Without `cache` nothing is verified."""

    def __init__(self, github: GitHub | None, cache: ScanCache | None) -> None:
        self._github, self._cache = github, cache
        self.verifies = bool(github and cache)
        self._workers = ThreadPoolExecutor(_AT_ONCE, "lookup")
        self._urgent: dict[str, None] = {}  # in order
        self._later: dict[str, datetime] = {}
        self._timers: list[tuple[datetime, str]] = []
        self._running: dict[str, Future[Found | GitHubError]] = {}
        self._awaited: set[str] = set()

    @property
    def is_urgent(self) -> bool:
        return bool(self._urgent or self._awaited)

    def scope(self, name: str) -> str:
        return self._github.scope(name) if self._github else ""

    def ask(self, name: str, at: datetime, *, urgent: bool = False) -> None:
        if self._github is None:
            return
        if self._running.pop(name, None):  # its answer may be older than what made us ask again
            self._awaited.discard(name)
        if urgent:
            self._urgent[name] = None
        else:
            self._later[name] = at
            heappush(self._timers, (at, name))

    def cancel(self, name: str) -> None:
        self._awaited.discard(name)
        for waiting in (self._urgent, self._later, self._running):
            waiting.pop(name, None)

    def collect(
        self, unverified: Collection[str], now: datetime, patience: float
    ) -> list[tuple[str, Found | GitHubError]]:
        """The answers that are in, or that come within `patience` seconds."""
        answers, give_up = [], time.monotonic() + patience
        while self._start_more(unverified, now):
            done, _ = wait(self._running.values(), max(give_up - time.monotonic(), 0), FIRST_COMPLETED)
            for name in [name for name, future in self._running.items() if future in done]:
                answers.append((name, self._running.pop(name).result()))
                self._awaited.discard(name)
            if time.monotonic() >= give_up:
                break
        if self._cache and not self._running:
            self._cache.save()
        return answers

    def _start_more(self, unverified: Collection[str], now: datetime) -> bool:
        while len(self._running) < _AT_ONCE and (name := self._next(now)):
            self._running[name] = self._workers.submit(self._look_up, name, name in unverified)
        return bool(self._running)

    def _next(self, now: datetime) -> str | None:
        if name := next(iter(self._urgent), None):
            self.cancel(name)
            self._awaited.add(name)
            return name
        while self._timers and self._timers[0][0] <= now:
            at, name = heappop(self._timers)
            if self._later.get(name) == at:
                del self._later[name]
                return name
        return None

    def _look_up(self, name: str, verify: bool) -> Found | GitHubError:
        assert self._github is not None
        try:
            identity = identify(self._github, name)
        except GitHubError as error:
            return error
        if not (verify and self._cache):
            return Found(identity, None)
        try:
            return Found(identity, read_default_branch(self._github, identity, self._cache))
        except GitHubError as error:
            # The repository has just answered, so this 404 mustn't pass for its deletion.
            return NoAnswer(error.message, error.fix) if is_not_found(error) else error
