"""Authentication as a GitHub App, which has one installation and one hour-long token for each owner."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial
from threading import Lock
from typing import Any

import jwt
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from cronium_lint.base.durations import HOUR, MINUTE, SECOND
from cronium_lint.base.errors import CroniumError
from cronium_lint.base.instants import EPOCH
from cronium_lint.base.redaction import keep_secret
from cronium_lint.github.errors import (
    CredentialRefused,
    NoAnswer,
    NotInstalled,
    Refused,
    Unauthorized,
    is_not_found,
)
from cronium_lint.github.rest import MOST_PAGES_OF_ACCOUNT, Server, failure_of, pages
from cronium_lint.github.transport import Reply
from cronium_lint.github.values import id_of, instant_of, is_token, json_of, name_of, well_formed

_RENEW_AHEAD = 20 * MINUTE
_EXPIRY_MARGIN = MINUTE  # a token that has less time left is not used
_REPLICATION_LAG = 10 * SECOND  # a new token may get 401 for a few seconds
_RELIST_AFTER = MINUTE


@dataclass(frozen=True)
class _Installation:
    id: int
    suspended: bool
    permissions: Mapping[str, object]


@dataclass(frozen=True)
class _InstallationToken:
    value: str
    created_at: datetime
    expires_at: datetime


class App:
    """The Credentials of a GitHub App. Installation tokens are created on demand, and cached."""

    is_app = True

    def __init__(self, server: Server, app_id: str, private_key: bytes) -> None:
        self._server = server
        self._app_id = app_id
        self._key = _load_key(private_key)
        self._slug: str | None = None
        self._installations: dict[str, _Installation] = {}
        self._listed_at = EPOCH
        self._tokens: dict[str, _InstallationToken] = {}
        # Each owner has its own lock, so that a slow owner holds up no other.
        self._locks: dict[str, Lock] = defaultdict(Lock)

    def installed_on(self) -> list[str]:
        return sorted(self._list_installations())

    def permissions_on(self, owner: str) -> Mapping[str, object]:
        return self._find_installation(owner).permissions

    def covers(self, repository: str) -> bool:
        try:
            self._call_as_app("GET", f"/repos/{repository}/installation")
        except Refused as refusal:
            if is_not_found(refusal):
                return False
            raise
        return True

    def scope(self, owner: str) -> str:
        return owner

    def token(self, owner: str) -> str:
        return self._token_valid_for(owner, _EXPIRY_MARGIN)

    def keep_fresh(self, owner: str) -> None:
        self._token_valid_for(owner, _RENEW_AHEAD)

    def discard(self, owner: str, token: str) -> bool:
        cached = self._tokens.get(owner)
        if cached and cached.value == token:
            age = self._server.clock() - cached.created_at
            if age > _REPLICATION_LAG:
                self._tokens.pop(owner, None)
        return True

    def actor(self) -> str | None:
        if not self._slug:
            reply = self._call_as_app("GET", "/app")
            with well_formed():
                slug = json_of(reply).get("slug")
                if slug is not None:
                    self._slug = name_of(slug)
        if not self._slug:
            return None
        return f"{self._slug}[bot]"

    def expires_at(self) -> datetime | None:
        return None  # an App's key lasts until it is deleted

    def ping(self) -> None:
        self._call_as_app("GET", "/app")

    def _token_valid_for(self, owner: str, duration: timedelta) -> str:
        token = self._cached_token(owner, duration)
        if token:
            return token
        with self._locks[owner]:
            # Another thread may have created one while this one waited for the lock.
            return self._cached_token(owner, duration) or self._create_token(owner)

    def _cached_token(self, owner: str, valid_for: timedelta) -> str | None:
        cached = self._tokens.get(owner)
        if cached and cached.expires_at - self._server.clock() > valid_for:
            return cached.value
        return None

    def _create_token(self, owner: str) -> str:
        installation = self._find_installation(owner)
        try:
            reply = self._call_as_app("POST", f"/app/installations/{installation.id}/access_tokens")
        except Unauthorized:
            raise  # it says nothing about the installation
        except CredentialRefused:
            self._installations[owner] = replace(installation, suspended=True)
            raise
        except Refused as refusal:
            if is_not_found(refusal):  # the App may have been reinstalled, under another id
                self._installations.pop(owner, None)
            raise

        document = json_of(reply)
        token = keep_secret(_token_in(document))
        now = self._server.clock()
        expires_at = instant_of(document.get("expires_at")) or now + HOUR
        self._tokens[owner] = _InstallationToken(token, created_at=now, expires_at=expires_at)
        return token

    def _find_installation(self, owner: str) -> _Installation:
        installation = self._installations.get(owner)
        if installation is None or installation.suspended:
            listing_age = abs(self._server.clock() - self._listed_at)  # the clock may have been set back
            if listing_age > _RELIST_AFTER:
                installation = self._list_installations().get(owner)

        if installation is None:
            raise NotInstalled(403, f"the App is not installed on {owner}", "install it there")
        if installation.suspended:
            raise CredentialRefused(
                403, f"the App's installation on {owner} is suspended", "ask an owner to unsuspend it"
            )
        return installation

    def _list_installations(self) -> dict[str, _Installation]:
        """Fetch and remember the App's installations, and return them by lower-case owner."""
        get = partial(self._call_as_app, "GET")
        installations = {}
        for page in pages(get, "/app/installations", most_pages=MOST_PAGES_OF_ACCOUNT):
            installations.update(_installations_in(page))

        self._installations = installations
        self._listed_at = self._server.clock()
        return installations

    def _call_as_app(self, method: str, path: str) -> Reply:
        """Make a call that is signed with the App's key, not with an installation's token."""
        now = self._server.clock()
        # GitHub allows ten minutes, and its clock may differ from ours either way.
        claims = {"iat": now - MINUTE, "exp": now + 9 * MINUTE, "iss": self._app_id}
        reply = self._server.send(method, path, jwt.encode(claims, self._key, "RS256"))
        failure = failure_of(reply, now)
        if failure is None:
            return reply
        if reply.status == 401:
            failure.fix = "check the App's ID, its private key and this host's clock"
        raise failure


def _installations_in(items: list[Any]) -> dict[str, _Installation]:
    """Read installations by lower-case owner.

    An odd one is NoAnswer for all. If it were left out, a scan would remove its owner's jobs.
    """
    installations = {}
    with well_formed():
        for item in items:
            account = item["account"]
            if account is None or account.get("login") is None:
                continue  # an installation on an enterprise itself, which reaches no repository
            owner = name_of(account["login"]).lower()
            suspended_at = item.get("suspended_at")
            if not isinstance(suspended_at, str | None):
                raise ValueError("not a time")
            permissions = item.get("permissions")
            if not isinstance(permissions, dict):  # only --check reads them, so that must stop no dispatch
                permissions = {}
            installations[owner] = _Installation(id_of(item["id"]), bool(suspended_at), permissions)
    return installations


def _token_in(document: Any) -> str:
    if isinstance(document, dict):
        token = document.get("token")
        if isinstance(token, str) and is_token(token):
            return token
    raise NoAnswer("GitHub's reply holds no installation token")


def _load_key(pem: bytes) -> RSAPrivateKey:
    try:
        key = load_pem_private_key(pem, password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, RSAPrivateKey):
        raise CroniumError(
            "the App's private key is not an RSA key in PEM form",
            "use the .pem file from the App's settings",
        )
    return key
