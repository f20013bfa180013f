"""An HTTP client for URLs that are credentials."""

from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import unquote, urljoin, urlsplit

from urllib3 import make_headers

from cronium_lint import __version__
from cronium_lint.base.errors import CroniumError
from cronium_lint.base.logs import silence_libraries
from cronium_lint.github.errors import NoAnswer, NotConnected
from cronium_lint.github.transport import Reply, Transport

_MOST_REDIRECTS = 3


class HttpClient:
    """A client that never names a URL in an error or a log, and follows no redirect to another origin.

    Its errors say `subject` in place of the URL.
    """

    def __init__(self, subject: str) -> None:
        self._subject = subject
        self._transport = Transport()

    def request(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str] | None = None,
        body: bytes | None = None,
        tail: int | None = None,
    ) -> Reply:
        """Return the reply, even with an error status. With `tail`, keep only that many of its last bytes."""
        silence_libraries()
        try:
            return self._follow_redirects(method, url, headers or {}, body, tail)
        except NotConnected:
            error = CroniumError(
                f"can't connect to {self._subject}", "check its address, its certificate and the network"
            )
        except NoAnswer:
            error = CroniumError(f"{self._subject} gave no answer")
        except ValueError:
            error = CroniumError(f"the address or key of {self._subject} is malformed", "check its setting")
        raise error  # out here, so that it carries no cause that quotes the URL

    def _follow_redirects(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes | None, tail: int | None
    ) -> Reply:
        origin = origin_of(url)
        if origin.scheme not in ("http", "https") or not origin.host:
            raise ValueError("not an HTTP URL")

        url, login = _split_off_login(url)
        all_headers = {"user-agent": f"cronium/{__version__}"}
        if login:
            all_headers.update(basic_auth_header(login))
        all_headers.update(headers)

        for _ in range(_MOST_REDIRECTS + 1):
            reply = self._transport(method, url, all_headers, body, tail)
            if not _is_redirect(reply):
                return reply
            url = urljoin(url, reply.headers.get("location", ""))
            if method != "GET" or origin_of(url) != origin:
                break
        raise CroniumError(
            f"{self._subject} answered with a redirect, which was not followed", "give its final address"
        )


class Origin(NamedTuple):
    """The server that a URL leads to."""

    scheme: str
    host: str | None
    port: int


def origin_of(url: str) -> Origin:
    parts = urlsplit(url)
    default_port = 80
    if parts.scheme == "https":
        default_port = 443
    return Origin(parts.scheme, parts.hostname, parts.port or default_port)


def basic_auth_header(user_and_password: str) -> dict[str, str]:
    return make_headers(basic_auth=user_and_password)


def is_success(reply: Reply) -> bool:
    return 200 <= reply.status < 300


def is_temporary_failure(reply: Reply) -> bool:
    """Return whether the status is a rate limit or the server's own error, which no setting would cure."""
    return reply.status == 429 or reply.status >= 500


def _is_redirect(reply: Reply) -> bool:
    return 300 <= reply.status < 400


def _split_off_login(url: str) -> tuple[str, str]:
    """Return the URL without its user:password, and that login, which may be empty."""
    parts = urlsplit(url)
    login, _, host = parts.netloc.rpartition("@")
    return parts._replace(netloc=host).geturl(), unquote(login)
