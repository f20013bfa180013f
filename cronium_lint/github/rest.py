"""GitHub's HTTP conventions: headers, redirects, error replies, paging and the values in replies."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urlencode, urljoin, urlsplit

from cronium_lint import __version__
from cronium_lint.base.durations import HOUR, MINUTE, SECOND
from cronium_lint.base.instants import EPOCH, Clock
from cronium_lint.base.redaction import redact
from cronium_lint.base.text import printable, shorten
from cronium_lint.github.errors import (
    CredentialRefused,
    GitHubError,
    NoAnswer,
    RateLimited,
    Refused,
    Unauthorized,
)
from cronium_lint.github.transport import Exchange, Reply

PAGE_SIZE = 100
USER_AGENT = {"User-Agent": f"cronium/{__version__}"}

_HEADERS = {
    **USER_AGENT,
    "Accept": "application/vnd.github+json",
    "Content-Type": "application/json",
    "X-GitHub-Api-Version": "2022-11-28",
}
_MOVED = (301, 307, 308)  # the request was not acted on, so it is safe to repeat
_MOST_HOPS = 5  # the first request and its redirects
_NEXT_PAGE = re.compile(r'<([^>]+)>;\s*rel="next"')
_HTML_TAG = re.compile(r"<[^>]*>")
_ERROR_BODY_BYTES = 2000
_LONGEST_MESSAGE = 300
_LARGEST_RUN_ID = 2**63 - 1  # the most that the ledger can store

# Longer numbers in these headers would overflow a timedelta or a datetime.
_RETRY_AFTER_DIGITS = 6
_RESET_DIGITS = 11


@dataclass
class Server:
    """A server with GitHub's API: github.com, Enterprise Server or Gitea."""

    api_url: str
    exchange: Exchange
    clock: Clock
    clock_skew: timedelta = timedelta()  # how far the server's clock is ahead of ours

    @property
    def graphql_url(self) -> str:
        return self.api_url.removesuffix("/v3") + "/graphql"

    @property
    def web_url(self) -> str:
        """The address of the server's web pages."""
        url = re.sub(r"/api/v\d$", "", self.api_url)
        api_has_path = self.api_url.count("/") != 2
        if api_has_path:
            return url
        return url.replace("://api.", "://", 1)

    def send(self, method: str, path: str, token: str, body: object = None, etag: str | None = None) -> Reply:
        """Send a request to a path of the API, or to a full URL on this server, and return the reply.

        Redirects are followed only within the server, so that the token goes nowhere else.
        """
        url = self._url_of(path)
        headers = {**_HEADERS, "Authorization": f"Bearer {token}"}
        if etag:
            headers["If-None-Match"] = etag
        content = None
        if body is not None:
            content = json.dumps(body).encode()

        for _ in range(_MOST_HOPS):
            sent_at = self.clock()
            reply = self.exchange(method, url, headers, content)
            self._measure_clock_skew(reply, sent_at)
            location = urljoin(url, reply.headers.get("location", ""))
            if not _is_safe_redirect(method, reply) or location == url or not self._is_own(location):
                break
            url = location
        return reply

    def on_our_clock(self, instant: datetime | None) -> datetime | None:
        """Return what our clock showed when the server's showed `instant`."""
        if instant is None:
            return None
        return instant - self.clock_skew

    def _measure_clock_skew(self, reply: Reply, sent_at: datetime) -> None:
        """Correct `clock_skew` by as little as makes it agree with the reply's date.

        That date is cut to the second, and was written at some moment between the request and now.
        """
        date = date_of(reply)
        if date is None or reply.status >= 400:  # an error may come from a proxy, which has its own clock
            return
        least = date - self.clock()
        most = date + SECOND - sent_at
        self.clock_skew = min(max(self.clock_skew, least), most)

    def _url_of(self, path: str) -> str:
        if path.startswith("/"):
            return self.api_url + path
        if not self._is_own(path):
            raise NoAnswer(
                "GitHub linked to a page on another server", "set api-url to the server's own address"
            )
        return path

    def _is_own(self, url: str) -> bool:
        given = urlsplit(url)
        own = urlsplit(self.api_url)
        return given.scheme == own.scheme and given.netloc == own.netloc


def _is_safe_redirect(method: str, reply: Reply) -> bool:
    """Return whether the request may be repeated at the reply's location.

    A 302 doesn't say whether the server acted, so only a read may follow it.
    """
    return reply.status in _MOVED or (reply.status == 302 and method == "GET")


def failure_of(reply: Reply, now: datetime) -> GitHubError | None:
    """Return the error that a reply stands for, or None if it is a success."""
    status = reply.status
    if status < 300 or status == 304:
        return None
    if status in _MOVED:
        return Refused(status, "GitHub redirected to another server", "set api-url to that server")
    if status < 400:
        return NoAnswer(f"GitHub answered {status}, which doesn't say what became of the request")

    message = f"GitHub answered {status}: {_error_message(reply)}"
    if status >= 500 or status == 408:
        return NoAnswer(message)
    if status in (403, 429):
        until = limited_until(reply, message, now)
        if until:
            return RateLimited(message, until)
    return _refusal_of(reply, message)


def _refusal_of(reply: Reply, message: str) -> Refused:
    if reply.status == 401:
        return Unauthorized(401, message, "the credential is wrong or has expired: replace it")
    if reply.status == 403:
        if "suspended" in message:
            return CredentialRefused(403, message, "ask an owner to lift the suspension")
        permissions = reply.headers.get("x-accepted-github-permissions")
        if permissions:
            return Refused(403, message, f"grant the credential {printable(permissions)}")
    return Refused(reply.status, message)


def _error_message(reply: Reply) -> str:
    """Return the server's own words in an error reply, as one short line that is safe to print."""
    try:
        text = str(json.loads(reply.body)["message"])
    except (ValueError, KeyError, TypeError):  # Gitea and proxies also answer in plain text and HTML
        text = reply.body[:_ERROR_BODY_BYTES].decode(errors="replace")
        text = _HTML_TAG.sub(" ", text)
    line = redact(" ".join(text.split()))
    return printable(shorten(line, _LONGEST_MESSAGE)) or "no message"


def limited_until(reply: Reply, message: str, now: datetime) -> datetime | None:
    """Return when a rate limit ends, or None if the reply shows no sign of one.

    GitHub uses 403 both for rate limits and for refusals, so the status doesn't tell.
    """
    retry_after = reply.headers.get("retry-after", "")
    if retry_after.isdecimal():
        seconds = max(int(retry_after[:_RETRY_AFTER_DIGITS]), 1)
        return now + min(seconds * SECOND, HOUR)

    if reply.headers.get("x-ratelimit-remaining") == "0":
        resets_at = reset_time(reply)
        if resets_at:
            after_reset = max(resets_at, now) + SECOND
            return min(after_reset, now + HOUR + MINUTE)

    if reply.status == 429 or retry_after or "rate limit" in message.lower():
        return now + MINUTE
    return None


def reset_time(reply: Reply) -> datetime | None:
    """Return when the hourly limit starts afresh, if the reply says."""
    timestamp = reply.headers.get("x-ratelimit-reset", "")
    if not timestamp.isdecimal() or len(timestamp) > _RESET_DIGITS:
        return None
    return datetime.fromtimestamp(int(timestamp), UTC)


def date_of(reply: Reply) -> datetime | None:
    """Return when the server wrote the reply, by its own clock, if it says."""
    try:
        return parsedate_to_datetime(reply.headers.get("date", "")).replace(tzinfo=UTC)  # it is always in GMT
    except (ValueError, OverflowError):
        return None


def pages(
    get: Callable[[str], Reply],
    path: str,
    key: str | None = None,
    query: Mapping[str, str] | None = None,
    size: int = PAGE_SIZE,
) -> Iterator[list[Any]]:
    """Yield the items of each page of a list. They are under `key` in a reply, or are the whole reply."""
    address = _page_address(path, query, size, page=1)
    pages_seen = 0
    items_seen = 0
    while True:
        reply = get(address)
        document = json_of(reply)
        items = _items_in(document, key)
        yield items
        pages_seen += 1
        items_seen += len(items)

        next_link = _NEXT_PAGE.search(reply.headers.get("link", ""))
        if next_link:
            address = next_link[1]
            continue
        if "link" in reply.headers or not key or not items:
            return
        # Gitea sends no Link header for runs, so the total has to tell whether there are more.
        has_more = items_seen < document.get("total_count", 0)
        if not has_more:
            return
        address = _page_address(path, query, size, page=pages_seen + 1)


def _page_address(path: str, query: Mapping[str, str] | None, size: int, page: int) -> str:
    parameters: dict[str, object] = dict(query or {})
    parameters.update(per_page=size, limit=size, page=page)  # Gitea wants `limit`, with `page`
    return f"{path}?{urlencode(parameters)}"


def _items_in(document: Any, key: str | None) -> list[Any]:
    items = document
    if key and isinstance(document, dict) and key in document:
        items = document[key]
    if items is None:
        return []
    if not isinstance(items, list):
        raise NoAnswer("the reply is not the list that was asked for")
    return items


def json_of(reply: Reply) -> Any:
    try:
        return json.loads(reply.body)
    except ValueError:
        raise NoAnswer("the reply is not JSON", "check that api-url is the address of the REST API") from None


@contextmanager
def well_formed() -> Iterator[None]:
    """Turn the errors of reading JSON of the wrong shape into NoAnswer, since such a reply tells nothing."""
    try:
        yield
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        raise NoAnswer(f"GitHub's reply has an unexpected shape ({error!r})") from error


def instant_of(text: object) -> datetime | None:
    """Return a timestamp from a reply in UTC, or None if it is unreadable or not set."""
    try:
        instant = datetime.fromisoformat(str(text))
    except ValueError:
        return None
    if instant.year <= EPOCH.year:  # Gitea writes 1970, or the year 1, for a time that isn't set
        return None
    return instant.astimezone(UTC)


def run_id_of(value: Any) -> int:
    """Return a run's id from a reply, or raise ValueError.

    It is checked here because a value that the ledger can't store would stop the dispatcher.
    """
    run_id = int(value)
    if not 0 < run_id <= _LARGEST_RUN_ID:
        raise ValueError("id")
    return run_id


def text_of(value: object) -> str | None:
    """Return a string from a reply in a form that is safe to print and store, or None for any other type."""
    if isinstance(value, str):
        return printable(value)
    return None
