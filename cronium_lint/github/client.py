"""An authenticated connection to GitHub. The modules beside it build their calls on it."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, TypeVar, cast

from cronium_lint.base.durations import SECOND
from cronium_lint.base.instants import Clock
from cronium_lint.github.auth import Credentials, find_credentials
from cronium_lint.github.budget import Budget
from cronium_lint.github.errors import NoAnswer, NotConnected, RateLimited
from cronium_lint.github.rest import PAGE_SIZE, Server, failure_of, json_of, limited_until, pages, well_formed
from cronium_lint.github.transport import Reply, Transport
from cronium_lint.model.names import owner_of

_T = TypeVar("_T")

_NEW_TOKEN_WAIT = 2 * SECOND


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
        self._cache: dict[str, _Cached] = {}

    @classmethod
    def connect(
        cls, api_url: str, environ: Mapping[str, str], clock: Clock, budget: Budget | None = None
    ) -> "GitHub":
        """Return a client that uses the credentials in `environ`."""
        server = Server(api_url, Transport(), clock)
        return cls(server, find_credentials(server, environ), budget)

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
        reply = self._send_with_token(method, path, owner_of(subject), body, etag)
        self._budget.observe(scope, reply)
        now = self.server.clock()
        failure = failure_of(reply, now)
        if isinstance(failure, RateLimited):
            self._budget.hold(scope, failure, reply, now)
            raise failure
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
        if reply.status == 304:
            return cast(_T, cached.value)
        with well_formed():
            value = read(json_of(reply))
        if "etag" in reply.headers:
            self._cache[path] = _Cached(reply.headers["etag"], value)
        return value

    def pages(
        self,
        path: str,
        subject: str,
        key: str | None = None,
        query: Mapping[str, str] | None = None,
        size: int = PAGE_SIZE,
    ) -> Iterator[list[Any]]:
        """Yield the pages of a list, fetching each when it is needed. `key` is where a reply holds it."""

        def get_page(address: str) -> Reply:
            return self.call("GET", address, subject)

        return pages(get_page, path, key, query, size)

    def items(
        self, path: str, subject: str, key: str | None = None, query: Mapping[str, str] | None = None
    ) -> Iterator[Any]:
        """Yield the items of all the pages of a list."""
        for page in self.pages(path, subject, key, query):
            yield from page

    def graphql(self, query: str, variables: Mapping[str, object], subject: str) -> dict[str, Any]:
        """Run a query and return the whole reply, since `data` may come together with `errors`."""
        reply = self.call("POST", self.server.graphql_url, subject, {"query": query, "variables": variables})
        with well_formed():
            document = dict(json_of(reply))
            errors = document.get("errors") or ()
            error_types = {error.get("type") for error in errors}
        if "RATE_LIMITED" in error_types:  # GraphQL reports this with status 200
            now = self.server.clock()
            until = limited_until(reply, "rate limit", now) or now
            raise RateLimited("GitHub's GraphQL rate limit is spent", until)
        return document

    def _admit(self, method: str, path: str, subject: str) -> str:
        """Wait until the budget allows a call, and return the scope that it counts against."""
        scope = self.scope(subject)
        if path == self.server.graphql_url:
            scope += " graphql"  # GraphQL has limits of its own
        if self._caller_paces:
            return scope
        self._budget.admit(scope, self.server.clock())
        if method != "GET" and "/issues" in path:
            # Creating content has a further limit, and reaching that one needn't stop dispatches.
            scope += " issues"
            self._budget.admit(scope, self.server.clock())
        return scope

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
