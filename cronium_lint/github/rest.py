"""GitHub's HTTP conventions: headers, redirects, error replies, rate limits and paging."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from functools import lru_cache
from typing import Any
from urllib.parse import urlencode, urljoin, urlsplit

from cronium_lint import __version__
from cronium_lint.base.durations import DAY, HOUR, MINUTE, SECOND
from cronium_lint.base.instants import EPOCH, Clock
from cronium_lint.base.text import printable
from cronium_lint.github.errors import (
    CredentialRefused,
    GitHubError,
    NoAnswer,
    RateLimited,
    Refused,
    Unauthorized,
)
from cronium_lint.github.transport import Exchange, Reply, Transport
from cronium_lint.github.values import json_of, message_of
from cronium_lint.model.forge import Forge, forge_at

PAGE_SIZE = 100
MOST_PAGES = 100  # of one list; each costs a call from the hourly budget
MOST_PAGES_OF_ACCOUNT = 1000  # of an owner's repositories, or of an App's installations
USER_AGENT = {"User-Agent": f"cronium/{__version__}"}

_HEADERS = {
    **USER_AGENT,
    "Accept": "application/vnd.github+json",
    "Content-Type": "application/json",
    "X-GitHub-Api-Version": "2022-11-28",
}
_MOVED = (301, 307, 308)  # the request was not acted on, so it is safe to repeat
_MOST_HOPS = 5  # the first request and its redirects
_NEXT_PAGE = re.compile(r'<([^<>]+)>;\s*rel="next"')
_HTML_TAG = re.compile(r"<[^>]*>")
_ERROR_BODY_BYTES = 2000
_LARGEST_SKEW = 400 * DAY  # a host whose clock is further off would accept no certificate
_MOST_HEADER_DIGITS = 11  # a longer number would overflow a datetime


@dataclass
class Server:
    """A server with GitHub's API: github.com, Enterprise Server or Gitea."""

    api_url: str
    exchange: Exchange
    clock: Clock
    # The least and the most by which the server's clock can be ahead of ours, once a reply has shown it.
    _skew_bounds: tuple[timedelta, timedelta] | None = None

    @property
    def clock_skew(self) -> timedelta:
        """How far the server's clock is ahead of ours: as little as its replies allow."""
        least, most = self._skew_bounds or (timedelta(), timedelta())
        return min(max(timedelta(), least), most)

    @property
    def clock_error(self) -> timedelta:
        """How far `clock_skew` may be off. Slow replies tell little about it."""
        least, most = self._skew_bounds or (timedelta(), timedelta())
        return most - least

    @property
    def forge(self) -> Forge:
        return forge_at(self.api_url)

    @property
    def graphql_url(self) -> str:
        return self.api_url.removesuffix("/v3") + "/graphql"

    @property
    def web_url(self) -> str:
        """The address of the server's web pages."""
        return web_url_of(self.api_url)

    def open_connections(self, count: int) -> None:
        """Have connections ready, so that as many requests need no handshake."""
        if isinstance(self.exchange, Transport):
            self.exchange.open_connections(self.api_url, count)

    def send(
        self, method: str, path: str, token: str | None, body: object = None, etag: str | None = None
    ) -> Reply:
        """Send a request to a path of the API, or to a full URL on this server, and return the reply.

        Redirects are followed only within the server, so that the token goes nowhere else.
        """
        url = self._url_of(path)
        headers = dict(_HEADERS)
        if token is not None:
            headers["Authorization"] = f"Bearer {token}"
        if etag:
            headers["If-None-Match"] = etag
        content = None
        if body is not None:
            content = json.dumps(body).encode()

        for _ in range(_MOST_HOPS):
            sent_at = self.clock()
            reply = self.exchange(method, url, headers, content)
            self._measure_clock_skew(reply, sent_at)
            if not _is_safe_redirect(method, reply):
                break
            location = _location_of(reply, url)
            if location == url or not self._is_own(location):
                break
            url = location
        return reply

    def on_our_clock(self, instant: datetime | None) -> datetime | None:
        """Return what our clock showed when the server's showed `instant`."""
        if instant is None:
            return None
        return instant - self.clock_skew

    def _measure_clock_skew(self, reply: Reply, sent_at: datetime) -> None:
        """Narrow the skew down by the reply's date.

        That date is cut to the second, and was written at some moment between the request and now.
        """
        date = date_of(reply)
        if date is None or reply.status >= 400:  # an error may come from a proxy, which has its own clock
            return
        if abs(date - sent_at) > _LARGEST_SKEW:
            return
        least = date - self.clock()
        most = date + SECOND - sent_at
        known_least, known_most = self._skew_bounds or (least, most)
        if known_least <= most and least <= known_most:  # or else one of the clocks has been set since
            least = max(least, known_least)
            most = min(most, known_most)
        self._skew_bounds = (least, most)

    def _url_of(self, path: str) -> str:
        if path.startswith("/"):
            return self.api_url + path
        if not self._is_own(path):
            raise NoAnswer(
                "GitHub linked to a page on another server", "set api-url to the server's own address"
            )
        return path

    def _is_own(self, url: str) -> bool:
        try:
            given = urlsplit(url)
        except ValueError:
            raise NoAnswer("GitHub linked to a malformed address") from None
        own = urlsplit(self.api_url)
        return given.scheme == own.scheme and given.netloc == own.netloc


def _is_safe_redirect(method: str, reply: Reply) -> bool:
    """Return whether the request may be repeated at the reply's location.

    A 302 doesn't say whether the server acted, so only a read may follow it.
    """
    return reply.status in _MOVED or (reply.status == 302 and method == "GET")


def _location_of(reply: Reply, url: str) -> str:
    """Return the full address to which the reply to `url` redirects."""
    try:
        return urljoin(url, reply.headers.get("location", ""))
    except ValueError:
        raise NoAnswer(f"GitHub answered {reply.status} with a malformed address") from None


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
        until = _limited_until(reply, message, now)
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
        text = json.loads(reply.body)["message"]
    except (ValueError, KeyError, TypeError, RecursionError):
        text = None
    if not isinstance(text, str):  # Gitea and proxies also answer in plain text and HTML
        text = reply.body[:_ERROR_BODY_BYTES].decode(errors="replace")
        text = _HTML_TAG.sub(" ", text)
    return message_of(text)


def _limited_until(reply: Reply, message: str, now: datetime) -> datetime | None:
    """Return when a rate limit ends, or None if the reply shows no sign of one.

    GitHub uses 403 both for rate limits and for refusals, so the status doesn't tell.
    """
    until = stated_retry_time(reply, now)
    if until:
        return until
    if reply.status == 429 or reply.headers.get("retry-after") or "rate limit" in message.lower():
        return now + MINUTE
    return None


def stated_retry_time(reply: Reply, now: datetime) -> datetime | None:
    """Return when to try again after a rate limit, if the reply's headers say."""
    seconds = _number_in_header(reply, "retry-after")
    if seconds is not None:
        wait = max(seconds, 1) * SECOND
        return now + min(wait, HOUR)

    resets_at = reset_time(reply)
    if remaining_calls(reply) == 0 and resets_at:
        after_reset = max(resets_at, now) + SECOND
        return min(after_reset, now + HOUR + MINUTE)
    return None


def remaining_calls(reply: Reply) -> int | None:
    """Return what is left of the hourly limit, if the reply says."""
    return _number_in_header(reply, "x-ratelimit-remaining")


def hourly_limit(reply: Reply) -> int | None:
    return _number_in_header(reply, "x-ratelimit-limit")


def reset_time(reply: Reply) -> datetime | None:
    """Return when the hourly limit starts afresh, if the reply says."""
    timestamp = _number_in_header(reply, "x-ratelimit-reset")
    if timestamp is None:
        return None
    return EPOCH + timestamp * SECOND


def _number_in_header(reply: Reply, name: str) -> int | None:
    text = reply.headers.get(name, "")
    if not text.isascii() or not text.isdecimal() or len(text) > _MOST_HEADER_DIGITS:
        return None
    return int(text)


def date_of(reply: Reply) -> datetime | None:
    """Return when the server wrote the reply, by its own clock, if it says."""
    return _parse_date(reply.headers.get("date", ""))


@lru_cache(maxsize=8)  # the replies of one second have the same date
def _parse_date(text: str) -> datetime | None:
    try:
        return parsedate_to_datetime(text).replace(tzinfo=UTC)  # it is always in GMT
    except (ValueError, OverflowError):
        return None


def pages(
    get: Callable[[str], Reply],
    path: str,
    key: str | None = None,
    query: Mapping[str, str] | None = None,
    size: int = PAGE_SIZE,
    *,
    most_pages: int = MOST_PAGES,
) -> Iterator[list[Any]]:
    """Yield the items of each page of a list. They are under `key` in a reply, or are the whole reply.

    Raise NoAnswer if the list goes round in a loop, or on past `most_pages`.
    """
    address = _page_address(path, query, size, page=1)
    addresses_seen = set()
    previous_body = None
    items_seen = 0
    for page_number in range(1, most_pages + 1):
        if address in addresses_seen:
            raise NoAnswer("GitHub's list links back to an earlier page")
        addresses_seen.add(address)
        reply = get(address)
        if reply.body == previous_body:
            raise NoAnswer("GitHub's list repeats a page")
        previous_body = reply.body

        document = json_of(reply)
        items = _items_in(document, key)
        yield items
        items_seen += len(items)

        if "link" in reply.headers:
            next_address = _next_link(reply.headers["link"])
            if next_address is None:
                return
            address = next_address
        elif key and items and items_seen < _total_count_of(document):
            # Gitea sends no Link header for runs, so the total has to tell whether there are more.
            address = _page_address(path, query, size, page=page_number + 1)
        else:
            return
    raise NoAnswer(f"GitHub's list has more than {most_pages:,} pages")


def _next_link(links: str) -> str | None:
    """Return the address of the next page in a Link header, or None on the last page."""
    match = _NEXT_PAGE.search(links)
    if match:
        return match[1]
    if 'rel="next"' in links:
        raise NoAnswer("GitHub's link to the next page is malformed")
    return None


def _total_count_of(document: Mapping[str, Any]) -> int:
    """Return how many items a page says that its whole list has, or 0 if it doesn't say."""
    total = document.get("total_count", 0)
    if type(total) is not int:
        raise NoAnswer("the length of GitHub's list is not a number")
    return total


def _page_address(path: str, query: Mapping[str, str] | None, size: int, page: int) -> str:
    parameters: dict[str, object] = dict(query or {})
    parameters.update(per_page=size, limit=size, page=page)  # Gitea wants `limit`, with `page`
    return f"{path}?{urlencode(parameters)}"


def _items_in(document: Any, key: str | None) -> list[Any]:
    items = document
    if key:
        if not isinstance(document, dict) or key not in document:
            raise NoAnswer("the reply is not the list that was asked for")
        items = document[key]
        if items is None:  # Gitea's way to write an empty list
            return []
    if not isinstance(items, list):
        raise NoAnswer("the reply is not the list that was asked for")
    return items


def web_url_of(api_url: str) -> str:
    """Return the address of the web pages that belong to an API."""
    url = re.sub(r"/api/v\d$", "", api_url)
    api_has_path = api_url.count("/") != 2
    if api_has_path:
        return url
    return url.replace("://api.", "://", 1)
