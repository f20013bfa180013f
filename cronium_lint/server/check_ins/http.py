"""HTTP to addresses that are credentials: no error or log names one, and none follows a redirect away."""

from collections.abc import Mapping
from urllib.parse import unquote, urljoin, urlsplit

from urllib3 import make_headers

from cronium_lint import __version__
from cronium_lint.base.errors import CroniumError
from cronium_lint.base.logs import silence_libraries
from cronium_lint.github.errors import NoAnswer, NotConnected
from cronium_lint.github.transport import Reply, Transport

_MOST_REDIRECTS = 3


def origin(url: str) -> tuple[str, str | None, int]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)


def basic_login(user_and_password: str) -> dict[str, str]:
    return make_headers(basic_auth=user_and_password)


class Web:
    def __init__(self, subject: str) -> None:
        """Errors say `subject` in place of the address."""
        self._subject = subject
        self._exchange = Transport()

    def call(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str] | None = None,
        body: bytes | None = None,
        tail: int | None = None,
    ) -> Reply:
        silence_libraries()
        try:
            return self._follow(method, url, headers or {}, body, tail)
        except NotConnected:
            problem = (
                f"can't connect to {self._subject}",
                "check its address, its certificate and the network",
            )
        except NoAnswer:
            problem = f"{self._subject} gave no answer", ""
        except ValueError:
            problem = f"the address or key of {self._subject} is malformed", "check its setting"
        raise CroniumError(*problem)  # out here, so that it carries no cause that quotes the address

    def _follow(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes | None, tail: int | None
    ) -> Reply:
        if (home := origin(url))[0] not in ("http", "https") or not home[1]:
            raise ValueError
        parts = urlsplit(url)
        user, _, host = parts.netloc.rpartition("@")
        url = parts._replace(netloc=host).geturl()
        login = basic_login(unquote(user)) if user else {}
        headers = {"user-agent": f"cronium/{__version__}", **login, **headers}
        for _hop in range(_MOST_REDIRECTS + 1):
            reply = self._exchange(method, url, headers, body, tail)
            if reply.status // 100 != 3:
                return reply
            url = urljoin(url, reply.headers.get("location", ""))
            if method != "GET" or origin(url) != home:
                break
        raise CroniumError(
            f"{self._subject} answered with a redirect, which was not followed", "give its final address"
        )
