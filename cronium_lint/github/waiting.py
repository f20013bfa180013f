"""A client for a long command, which waits out a short rate limit where others give up."""

import logging
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeVar

from cronium_lint.base.durations import MINUTE
from cronium_lint.base.instants import clock_time
from cronium_lint.github.client import GitHub
from cronium_lint.github.errors import RateLimited, Unauthorized
from cronium_lint.github.transport import Reply

log = logging.getLogger(__name__)

_T = TypeVar("_T")

_LONGEST_WAIT = 2 * MINUTE  # enough for a secondary limit, but not for an hourly one
_MOST_WAITS = 5  # in all, since GitHub may ban a client that keeps running into its limits


class WaitingGitHub(GitHub):
    """A client with another's budget, which repeats a call after a short rate limit or a stray 401."""

    def __init__(self, github: GitHub) -> None:
        super().__init__(github.server, github.credentials, github._budget)
        self._waits_left = _MOST_WAITS

    def call(
        self, method: str, path: str, subject: str, body: object = None, etag: str | None = None
    ) -> Reply:
        return self._repeat(partial(super().call, method, path, subject, body, etag))

    def graphql(self, query: str, variables: Mapping[str, object], subject: str) -> dict[str, Any]:
        return self._repeat(partial(super().graphql, query, variables, subject))

    def _repeat(self, request: Callable[[], _T]) -> _T:
        was_unauthorized = False
        while True:
            try:
                return request()
            except Unauthorized:
                if was_unauthorized:
                    raise
                was_unauthorized = True
            except RateLimited as limit:
                wait = limit.until - self.server.clock()
                if wait > _LONGEST_WAIT or self._waits_left == 0:
                    raise
                self._waits_left -= 1
                log.warning("waiting until %s UTC: %s", clock_time(limit.until), limit.message)
                time.sleep(max(wait.total_seconds(), 0))
