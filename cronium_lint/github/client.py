"""An authenticated connection to GitHub. The modules beside it build their calls on it."""

import re
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import timedelta
from functools import partial
from threading import Lock
from typing import Any, NamedTuple, TypeVar, cast

from cronium_lint.base.durations import MINUTE, SECOND
from cronium_lint.base.instants import Clock
from cronium_lint.base.settings import Settings
from cronium_lint.github.auth import Credentials, find_credentials
from cronium_lint.github.budget import Budget
from cronium_lint.github.errors import NoAnswer, NotConnected, RateLimited
from cronium_lint.github.rest import (
    MOST_PAGES,
    PAGE_SIZE,
    Server,
    failure_of,
    pages,
    remaining_calls,
    stated_retry_time,
)
from cronium_lint.github.transport import Reply, Transport
from cronium_lint.github.values import json_of, list_of, well_formed
from cronium_lint.model.names import owner_of

_T = TypeVar("_T")

_NEW_TOKEN_WAIT = 2 * SECOND
_MOST_CACHED = 20_000  # replies
_TIME_PER_PAGE = 3 * SECOND  # on average, over the longest list that is allowed
_CONTENT_PATH = re.compile(r"/repos/[^/]+/[^/]+/(?:issues|statuses)\b")
_GRAPHQL_LIMIT_TYPES = ("RATE_LIMITED", "RATE_LIMIT")


class _Cached(NamedTuple):
    """What was read from a reply, and the ETag with which to ask whether it has changed."""

    etag: str | None
    value: Any


_NOT_CACHED = _Cached(etag=None, value=None)


class GitHub:
    """A client that authenticates calls, keeps them within the budget, and raises GitHubError.

    In every method, `subject` is the owner, or the owner/repository, whose credential makes the call.
    With `caller_paces`, calls don't wait for the budget. That is for the dispatcher, which limits its own
    rate and whose calls come before all others.
    """

    def __init__(
        self,
        server: Server,
        credentials: Credentials,
        budget: Budget | None = None,
        *,
        caller_paces: bool = False,
    ) -> None:
        self.server = server
        self.credentials = credentials
        self.unsupported: set[str] = set()  # request parameters that this server has rejected
        self._budget = budget or Budget()
        self._caller_paces = caller_paces
        self._cache: OrderedDict[str, _Cached] = OrderedDict()  # least recently used first
        self._cache_lock = Lock()

    @classmethod
    def connect(cls, settings: Settings, environ: Mapping[str, str], clock: Clock) -> "GitHub":
        """Return a client for the server and the credentials that the settings and the environment give."""
        server = Server(settings.api_url, Transport(), clock)
        return cls(server, find_credentials(server, settings, environ))

    def scope(self, subject: str) -> str:
        return self.credentials.scope(owner_of(subject))

    def token(self, subject: str) -> str:
        try:
            return self.credentials.token(owner_of(subject))
        except NoAnswer as error:
            # Whatever became of the request for a token, the request that needs it has not been sent.
            raise NotConnected(f"no token could be had: {error.message}") from error

    def call(
        self, method: str, path: str, subject: str, body: object = None, etag: str | None = None
    ) -> Reply:
        """Make a call and return its reply, or raise the GitHubError that the reply stands for."""
        reply = self.send(method, path, subject, body, etag)
        failure = failure_of(reply, self.server.clock())
        if failure:
            raise failure
        return reply

    def send(
        self, method: str, path: str, subject: str, body: object = None, etag: str | None = None
    ) -> Reply:
        """Make a call like `call`, but return an error reply too, unless it is a rate limit."""
        scope = self._admit(method, path, subject)
        reply = self._send_in_scope(scope, method, path, subject, body, etag)
        if reply.status < 400:
            self._budget.end_backoff(scope)
        return reply

    def get(self, path: str, subject: str) -> Any:
        """Return the JSON at `path`."""
        return json_of(self.call("GET", path, subject))

    def get_if_changed(self, path: str, subject: str, read: Callable[[Any], _T]) -> _T:
        """Return what `read` makes of the JSON at `path`, or the last result if that hasn't changed.

        An unchanged reply costs nothing from the hourly budget.
        """
        cached = self._cache.get(path, _NOT_CACHED)
        reply = self.call("GET", path, subject, etag=cached.etag)
        if reply.status == 304 and cached.etag:
            self._remember(path, cached)
            return cast(_T, cached.value)
        with well_formed():
            value = read(json_of(reply))
        etag = reply.headers.get("etag", "")
        if etag and etag.isascii() and etag.isprintable():  # it goes back in a header
            self._remember(path, _Cached(etag, value))
        return value

    def pages(
        self,
        path: str,
        subject: str,
        key: str | None = None,
        query: Mapping[str, str] | None = None,
        size: int = PAGE_SIZE,
        *,
        most_pages: int = MOST_PAGES,
    ) -> Iterator[list[Any]]:
        """Yield the pages of a list, fetching each when it is needed. `key` is where a reply holds it."""
        time_left = most_pages * _TIME_PER_PAGE

        def get_page(address: str) -> Reply:
            nonlocal time_left
            if time_left < timedelta():
                raise NoAnswer("GitHub's list is taking too long")
            asked_at = self.server.clock()
            reply = self.call("GET", address, subject)
            time_left -= self.server.clock() - asked_at
            return reply

        return pages(get_page, path, key, query, size, most_pages=most_pages)

    def items(
        self, path: str, subject: str, key: str | None = None, query: Mapping[str, str] | None = None
    ) -> Iterator[Any]:
        """Yield the items of all the pages of a list."""
        for page in self.pages(path, subject, key, query):
            yield from page

    def graphql(self, query: str, variables: Mapping[str, object], subject: str) -> dict[str, Any]:
        """Run a query and return the whole reply, since `data` may come together with `errors`."""
        url = self.server.graphql_url
        scope = self._admit("POST", url, subject)
        reply = self._send_in_scope(scope, "POST", url, subject, {"query": query, "variables": variables})
        now = self.server.clock()
        failure = failure_of(reply, now)
        if failure:
            raise failure

        document = json_of(reply)
        if not isinstance(document, dict):
            raise NoAnswer("GitHub's reply is not the result of a query")
        if _is_graphql_limit(reply, document):
            until = stated_retry_time(reply, now) or now + MINUTE
            limit = RateLimited("GitHub's GraphQL rate limit is reached", until)
            self._budget.hold(scope, limit, reply, now)
            raise limit
        self._budget.end_backoff(scope)
        return document

    def _remember(self, path: str, cached: _Cached) -> None:
        with self._cache_lock:
            self._cache[path] = cached
            self._cache.move_to_end(path)
            if len(self._cache) > _MOST_CACHED:
                self._cache.popitem(last=False)

    def _admit(self, method: str, path: str, subject: str) -> str:
        """Wait until the budget allows a call, and return the scope that it counts against."""
        scope = self.scope(subject)
        is_graphql = path == self.server.graphql_url
        if is_graphql:
            scope += " graphql"  # GraphQL has limits of its own
        if self._caller_paces:
            return scope
        if not is_graphql:
            self._budget.refresh_quota(scope, self.server.clock(), partial(self._ask_for_quota, subject))
        self._budget.admit(scope, self.server.clock())
        if method != "GET" and _CONTENT_PATH.match(path):
            # Creating content has a further limit, and reaching that one needn't stop dispatches.
            scope += " issues"
            self._budget.admit(scope, self.server.clock())
        return scope

    def _ask_for_quota(self, subject: str) -> None:
        """Make the one call that doesn't count, for the sake of its headers. Some servers don't have it."""
        with suppress(NoAnswer):
            self._send_in_scope(self.scope(subject), "GET", "/rate_limit", subject, body=None)

    def _send_in_scope(
        self, scope: str, method: str, path: str, subject: str, body: object, etag: str | None = None
    ) -> Reply:
        """Send an admitted request, and tell the budget of its reply. Raise if its status is a rate limit."""
        reply = self._send_with_token(method, path, owner_of(subject), body, etag)
        now = self.server.clock()
        if not self._caller_paces:
            self._budget.observe(scope, reply, now)
        failure = failure_of(reply, now)
        if isinstance(failure, RateLimited):
            self._budget.hold(scope, failure, reply, now)
            raise failure
        return reply

    def _send_with_token(self, method: str, path: str, owner: str, body: object, etag: str | None) -> Reply:
        """Send a request. After a 401, which means that nothing was done, try once more with a new token."""
        token = self.token(owner)
        reply = self.server.send(method, path, token, body, etag)
        if reply.status != 401:
            return reply
        can_renew = self.credentials.discard(owner, token)
        if not can_renew:
            return reply

        renewed = self.token(owner)
        if renewed != token:
            reply = self.server.send(method, path, renewed, body, etag)
        if reply.status == 401:
            retry_at = self.server.clock() + _NEW_TOKEN_WAIT
            raise RateLimited("GitHub doesn't accept the App's new token yet", retry_at)
        return reply


def _is_graphql_limit(reply: Reply, document: Mapping[str, Any]) -> bool:
    """Return whether a reply with status 200 stands for a rate limit, as in GraphQL it may."""
    if "retry-after" in reply.headers:
        return True
    if remaining_calls(reply) == 0 and not document.get("data"):
        return True
    with well_formed():
        errors = list_of(document.get("errors") or [])
        for error in [*errors, document]:  # a message may also stand at the top, as in a REST error
            message = error.get("message") or ""
            if error.get("type") in _GRAPHQL_LIMIT_TYPES or "rate limit" in message.lower():
                return True
    return False
