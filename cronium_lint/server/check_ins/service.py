"""What the check-in services have in common: a rationed JSON API, and pings."""

import json
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import Any, ClassVar

from cronium_lint.base.errors import CroniumError
from cronium_lint.base.instants import Clock
from cronium_lint.base.redaction import keep_password_secret, redact
from cronium_lint.base.text import quoted
from cronium_lint.server.check_ins.http import Web
from cronium_lint.server.check_ins.plan import Check, DesiredCheck, Spec, repository_of


class Gone(CroniumError):
    """Someone has deleted the check."""


class Declined(CroniumError):
    """The service works, but won't have this check."""


class Full(Declined):
    """The account's plan allows no more checks."""


class Service(ABC):
    title: ClassVar[str]
    default_url: ClassVar[str]
    can_pause: ClassVar[bool]
    allowance: ClassVar[tuple[int, timedelta]]  # calls to the API; pings don't count
    list_every: ClassVar[timedelta]
    login_fix: ClassVar[str]

    def __init__(self, options: Mapping[str, str], clock: Clock) -> None:
        self.prefix = options.get("prefix", "cronium")
        self._url = keep_password_secret(options.get("url", self.default_url)).rstrip("/")
        self._options, self._clock = options, clock
        self._web = Web(self.title)
        self._calls: deque[datetime] = deque()

    @abstractmethod
    def express(self, need: DesiredCheck) -> Spec | str:
        """The check for a schedule, or why there can be none."""

    @abstractmethod
    def create(self, slug: str, spec: Spec) -> Check: ...

    @abstractmethod
    def update(self, check: Check, spec: Spec) -> None: ...

    @abstractmethod
    def change(self, check: Check, action: str) -> None:
        """Delete, or if `can_pause`, pause or resume."""

    @abstractmethod
    def _login(self) -> Mapping[str, str]: ...

    @abstractmethod
    def _records(self) -> Iterator[Any]: ...

    @abstractmethod
    def _read(self, record: Any) -> Check: ...

    def try_out(self) -> int:
        """Changes nothing, and counts cronium's checks."""
        return len(self.checks())

    def checks(self) -> dict[str, Check]:
        """Only those that cronium made under this prefix."""
        with self._understood():
            ours = (
                one
                for one in self._records()
                if repository_of(self.prefix, one.get("slug") or "") is not None
            )
            return {check.slug: check for check in map(self._read, ours)}

    def ping(self, check: Check) -> None:
        reply = self._web.call("GET", check.ping_url, tail=100)
        # Healthchecks.io may say either of these under a 200.
        if reply.status == 404 or b"(not found)" in reply.body:
            raise Gone(f"{self.title} doesn't know a check that it listed")
        if b"(rate limited)" in reply.body:
            raise CroniumError(f"{self.title} dropped a ping for its rate limit")
        if reply.status // 100 != 2:
            raise CroniumError(f"{self.title} answered a ping with {reply.status}")

    def has_room(self, share: float = 1) -> bool:
        most, span = self.allowance
        now = self._clock()
        while self._calls and abs(now - self._calls[0]) >= span:
            self._calls.popleft()
        return len(self._calls) < most * share

    def _call(self, method: str, url: str, body: object = None, *, about: Check | None = None) -> Any:
        self._calls.append(self._clock())
        headers = {"accept": "application/json", "content-type": "application/json", **self._login()}
        reply = self._web.call(method, url, headers, None if body is None else json.dumps(body).encode())
        if reply.status // 100 == 2:
            with self._understood():
                return json.loads(reply.body or "null")
        said = _complaint(reply.body)
        said = redact(said.replace(about.id, "***") if about else said)
        message = f"{self.title} answered {reply.status}" + (f" {quoted(said, 200)}" if said else "")
        if reply.status == 429 or reply.status >= 500 or "rate limit" in said.lower():
            raise CroniumError(message)
        if about and reply.status in (404, 409):
            raise Gone(message)
        if method != "GET" and reply.status in (400, 402, 403, 422):
            raise (Full if reply.status in (402, 403) and not about else Declined)(message)
        raise CroniumError(message, self.login_fix)

    @contextmanager
    def _understood(self) -> Iterator[None]:
        try:
            yield
        except (AttributeError, LookupError, TypeError, ValueError):
            raise CroniumError(
                f"can't read the reply of {self.title}", "check its url in check-ins"
            ) from None


def read_instant(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text).astimezone(UTC) if text else None


def _complaint(body: bytes) -> str:
    try:
        reply = json.loads(body)
        return str(reply.get("error") or reply.get("errors") or "")
    except (AttributeError, ValueError):
        return ""
