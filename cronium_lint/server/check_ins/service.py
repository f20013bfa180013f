"""What the check-in services have in common: a rate-limited JSON API, and pings."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import Any, ClassVar

from cronium_lint.base.errors import CroniumError
from cronium_lint.base.instants import Clock
from cronium_lint.base.redaction import keep_password_secret, redact
from cronium_lint.base.sliding_window import SlidingWindow
from cronium_lint.base.text import quoted
from cronium_lint.github.transport import Reply
from cronium_lint.server.check_ins.checks import Check, DesiredCheck, Spec, repository_id_in
from cronium_lint.server.check_ins.http import HttpClient, is_success, is_temporary_failure

_PING_REPLY_BYTES = 100
_LONGEST_ERROR_TEXT = 200


class Inexpressible(CroniumError):
    """The service has no way to describe this schedule."""


class CheckNotFound(CroniumError):
    """The service no longer has the check as it was listed. Someone has probably deleted it."""


class CheckDeclined(CroniumError):
    """The service works, but won't accept this check."""


class QuotaExceeded(CheckDeclined):
    """The account's plan allows no more checks."""


class Service(ABC):
    """The client for one check-in service. Its calls raise CroniumError."""

    title: ClassVar[str]
    default_url: ClassVar[str]
    rate_limit: ClassVar[int]  # calls to the API in each `rate_window`; pings don't count
    rate_window: ClassVar[timedelta]
    list_every: ClassVar[timedelta]  # how often its checks are read again, to notice other people's edits
    login_fix: ClassVar[str]  # the advice when it refuses a call for no other known reason
    knows_nth_weekdays: ClassVar[bool]  # whether its cron can say the second Tuesday, or the last Friday

    def __init__(self, options: Mapping[str, str], clock: Clock) -> None:
        self.prefix = options.get("prefix", "cronium")
        url = keep_password_secret(options.get("url", self.default_url))
        self._url = url.rstrip("/")
        self._options = options
        self._clock = clock
        self._http = HttpClient(self.title)
        self._recent_calls = SlidingWindow(self.rate_limit, self.rate_window)

    @abstractmethod
    def spec_for(self, desired: DesiredCheck) -> Spec:
        """Return a check in this service's notation, or raise Inexpressible with the reason."""

    @abstractmethod
    def create(self, slug: str, spec: Spec) -> Check: ...

    @abstractmethod
    def update(self, check: Check, spec: Spec) -> None: ...

    @abstractmethod
    def delete(self, check: Check) -> None: ...

    def verify_setup(self) -> None:  # noqa: B027 (a service need not have anything to verify)
        """Raise CroniumError for a fault in the account that listing its checks would not show."""

    def list_checks(self) -> dict[str, Check]:
        """Return the checks that cronium made under this prefix, by slug."""
        checks = {}
        with self._reading_reply():
            for record in self._list_records():
                slug = record.get("slug") or ""
                if repository_id_in(slug, self.prefix) is not None:
                    checks[slug] = self._parse_check(record)
        return checks

    def ping(self, check: Check) -> None:
        reply = self._http.request("GET", check.ping_url, tail=_PING_REPLY_BYTES)
        # Healthchecks.io may say either of these under a 200.
        if reply.status == 404 or b"(not found)" in reply.body:
            raise CheckNotFound(f"{self.title} doesn't know a check that it listed")
        if b"(rate limited)" in reply.body:
            raise CroniumError(f"{self.title} dropped a ping for its rate limit")
        if not is_success(reply):
            raise CroniumError(f"{self.title} answered a ping with {reply.status}")

    def has_room(self, share: float = 1) -> bool:
        """Return whether another call to the API would stay within this share of the rate limit."""
        now = self._clock()
        self._recent_calls.allow_for_clock_change(now)
        used = self.rate_limit - self._recent_calls.room(now)
        return used < self.rate_limit * share

    @abstractmethod
    def _auth_headers(self) -> Mapping[str, str]: ...

    @abstractmethod
    def _list_records(self) -> Iterator[Any]:
        """Yield the JSON of every check in the project, other people's too."""

    @abstractmethod
    def _parse_check(self, record: Any) -> Check: ...

    def _call(self, method: str, url: str, payload: object = None, *, check: Check | None = None) -> Any:
        """Call the API, and return its JSON. `check` is the existing check that the call is about, if any."""
        self._count_call()
        headers = {"accept": "application/json", "content-type": "application/json"}
        headers.update(self._auth_headers())
        body = None
        if payload is not None:
            body = json.dumps(payload).encode()

        reply = self._http.request(method, url, headers, body)
        if not is_success(reply):
            raise self._error_for(reply, method, check)
        if not reply.body:
            return None
        with self._reading_reply():
            return json.loads(reply.body)

    def _count_call(self) -> None:
        now = self._clock()
        # This comes first, because the window notices a clock that was set back by its newest event.
        self._recent_calls.allow_for_clock_change(now)
        self._recent_calls.add(now)

    def _error_for(self, reply: Reply, method: str, check: Check | None) -> CroniumError:
        explanation = _error_text(reply.body)
        if check:
            explanation = explanation.replace(check.id, "***")
        explanation = redact(explanation)
        message = f"{self.title} answered {reply.status}"
        if explanation:
            message += " " + quoted(explanation, _LONGEST_ERROR_TEXT)

        if is_temporary_failure(reply) or "rate limit" in explanation.lower():
            return CroniumError(message)
        if check and reply.status in (404, 409):
            return CheckNotFound(message)
        is_write = method != "GET"
        is_creation = is_write and check is None
        if is_creation and reply.status in (402, 403):
            return QuotaExceeded(message)
        if is_write and reply.status in (400, 402, 403, 422):
            return CheckDeclined(message)
        return CroniumError(message, self.login_fix)

    @contextmanager
    def _reading_reply(self) -> Iterator[None]:
        """Turn the errors that a reply of an unexpected shape causes into a CroniumError."""
        try:
            yield
        except (AttributeError, LookupError, TypeError, ValueError):
            raise CroniumError(
                f"can't read the reply of {self.title}", "check its url in check-ins"
            ) from None


class PausableService(Service):
    """A service whose checks can be paused. At any other, a paused job's check is deleted instead."""

    @abstractmethod
    def pause(self, check: Check) -> None:
        """Stop a check from going down."""

    @abstractmethod
    def resume(self, check: Check) -> None: ...


def parse_timestamp(text: str | None) -> datetime | None:
    if not text:
        return None
    return datetime.fromisoformat(text).astimezone(UTC)


def _error_text(body: bytes) -> str:
    """Return the service's own explanation of an error. It is empty if the body has none."""
    try:
        document = json.loads(body)
        return str(document.get("error") or document.get("errors") or "")
    except (AttributeError, ValueError):
        return ""
