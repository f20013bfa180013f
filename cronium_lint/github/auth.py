"""Credentials for GitHub: a plain token or a GitHub App."""

import logging
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Protocol

from cronium_lint.base.durations import MINUTE
from cronium_lint.base.errors import CroniumError, missing_extra
from cronium_lint.base.redaction import keep_secret
from cronium_lint.base.settings import Settings
from cronium_lint.github.errors import Refused
from cronium_lint.github.rest import Server, date_of, failure_of
from cronium_lint.github.transport import Reply
from cronium_lint.github.values import instant_of, is_token, json_of, name_of, well_formed

log = logging.getLogger(__name__)

API_URL_HINT = "api-url ends in /api/v3 on Enterprise Server, and /api/v1 on Gitea"
TOKEN_SCOPE = "token"  # a token serves every owner, while an App has a scope for each

_EXPIRY_HEADER = "github-authentication-token-expiration"
_SHORTEST_BELIEVED_LIFE = 10 * MINUTE  # for some tokens, that header wrongly holds the present time


class Credentials(Protocol):
    """A source of tokens for GitHub's API."""

    is_app: bool

    def installed_on(self) -> list[str]:
        """Return the owners that have installed the App."""

    def permissions_on(self, owner: str) -> Mapping[str, object]:
        """Return the level of each permission that the owner has granted the App."""

    def covers(self, repository: str) -> bool:
        """Return whether the App is installed on the repository.

        Being able to read a repository doesn't prove that, since it may be public.
        """

    def scope(self, owner: str) -> str:
        """Return a name for the credential that serves `owner`. Each scope has its own rate limits."""

    def token(self, owner: str) -> str:
        """Return a token for calls about the owner's repositories."""

    def keep_fresh(self, owner: str) -> None:
        """Renew the token if it expires soon, so that it needn't be renewed in the middle of a burst."""

    def discard(self, owner: str, token: str) -> bool:
        """Give up a token that GitHub answered with 401, and return whether another try could help."""

    def actor(self) -> str | None:
        """Return the login that runs are started as, or None if GitHub doesn't tell.

        The first call asks GitHub, so it also serves to check that the credential is valid.
        """

    def expires_at(self) -> datetime | None:
        """Return when the credential stops working, or None if it doesn't or GitHub doesn't tell."""

    def ping(self) -> None:
        """Make a call that takes nothing from the dispatches' hourly budget. Raise if it fails."""


class NoCredentials(CroniumError):
    """Neither a token nor an App is set."""

    def __init__(self) -> None:
        super().__init__(
            "no GitHub credential is set",
            "set GITHUB_TOKEN, or give --config the settings file that 'cronium init' wrote for a GitHub App",
        )


def find_credentials(server: Server, settings: Settings, environ: Mapping[str, str]) -> Credentials:
    """Return the credentials that the settings and the environment give. An App wins over a token."""
    if settings.app_id:
        try:
            from cronium_lint.github.app import App  # its libraries are optional
        except ImportError:
            raise missing_extra("a GitHub App") from None
        return App(server, settings.app_id, _read_private_key(settings, environ))

    if environ.get("CRONIUM_APP_PRIVATE_KEY") or settings.app_private_key_file:
        raise CroniumError("an App's private key is set, but its ID is not", "set app-id or CRONIUM_APP_ID")

    token = environ.get("GITHUB_TOKEN") or environ.get("GH_TOKEN") or ""
    token = token.strip()
    if not token:
        raise NoCredentials
    return Token(server, token)


def _read_private_key(settings: Settings, environ: Mapping[str, str]) -> bytes:
    key = environ.get("CRONIUM_APP_PRIVATE_KEY")
    if key:
        keep_secret(key)
        if settings.app_private_key_file:
            log.warning("CRONIUM_APP_PRIVATE_KEY wins over app-private-key-file")
        return key.replace("\\n", "\n").encode()  # secret stores often flatten line ends

    if not settings.app_private_key_file:
        raise CroniumError(
            "an App's ID is set, but its private key is not",
            "set app-private-key-file, CRONIUM_APP_PRIVATE_KEY_FILE or CRONIUM_APP_PRIVATE_KEY",
        )
    try:
        return Path(settings.app_private_key_file).read_bytes()
    except OSError as error:
        raise CroniumError(
            f"can't read the App's private key: {error.strerror}",
            "point app-private-key-file or CRONIUM_APP_PRIVATE_KEY_FILE at a file that this user can read",
        ) from None


class Token:
    """The Credentials of one plain token, which serves every owner."""

    is_app = False

    def __init__(self, server: Server, token: str) -> None:
        if not is_token(token):
            raise CroniumError("the GitHub token holds a space or a stray character", "copy it again")
        self._server = server
        self._token = keep_secret(token)
        self._login: str | None = None
        self._expires_at: datetime | None = None
        self._user_was_fetched = False

    def installed_on(self) -> list[str]:
        raise CroniumError("only a GitHub App has installations to scan", "name organizations with --org")

    def permissions_on(self, owner: str) -> Mapping[str, object]:
        return {}  # GitHub doesn't tell a token's

    def covers(self, repository: str) -> bool:
        return True

    def scope(self, owner: str) -> str:
        return TOKEN_SCOPE

    def token(self, owner: str) -> str:
        return self._token

    def keep_fresh(self, owner: str) -> None:
        """Do nothing, since a plain token can't be renewed."""

    def discard(self, owner: str, token: str) -> bool:
        return False

    def actor(self) -> str | None:
        self._fetch_user_once()
        return self._login

    def expires_at(self) -> datetime | None:
        self._fetch_user_once()
        return self._expires_at

    def ping(self) -> None:
        reply = self._server.send("GET", "/rate_limit", self._token)
        failure = failure_of(reply, self._server.clock())
        if failure:
            raise failure

    def _fetch_user_once(self) -> None:
        if self._user_was_fetched:
            return
        reply = self._server.send("GET", "/user", self._token)
        failure = failure_of(reply, self._server.clock())
        # An installation's token, such as a workflow's own, is valid but belongs to no user.
        has_no_user = isinstance(failure, Refused) and failure.status in (403, 404)
        if reply.status == 404:
            log.warning("%s doesn't answer like the API; %s", self._server.api_url, API_URL_HINT)
        if not has_no_user:
            if failure:
                raise failure
            self._login = _login_in(reply)
            self._expires_at = _expiry_in(reply)
        self._user_was_fetched = True


def _login_in(reply: Reply) -> str:
    with well_formed():
        return name_of(json_of(reply)["login"])


def _expiry_in(reply: Reply) -> datetime | None:
    """Return the token's expiry. It is written like '2027-03-08 08:15:54 UTC', or with an offset."""
    written = reply.headers.get(_EXPIRY_HEADER, "")
    try:
        expires_at = datetime.strptime(written.replace("UTC", "+0000"), "%Y-%m-%d %H:%M:%S %z")
    except ValueError:
        return None
    replied_at = date_of(reply)
    if replied_at is None or expires_at - replied_at < _SHORTEST_BELIEVED_LIFE:
        return None
    return instant_of(expires_at.isoformat())
