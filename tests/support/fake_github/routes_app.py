"""The fake GitHub's App: its credentials, its installations, and their tokens."""

import secrets
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache, partial

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.support.fake_github.routes_repos import repository_to_json
from tests.support.fake_github.routing import Response, error, format_time, paged, route

APP_ID = "4711"
FIRST_INSTALLATION_ID = 100
MAX_JWT_SECONDS = 600
TOKEN_LIFETIME = timedelta(hours=1)
TOKEN_PART_LENGTHS = (36, 237, 236)
ALL_PERMISSIONS = {
    "metadata": "read",
    "actions": "write",
    "contents": "read",
    "issues": "write",
    "statuses": "write",
    "checks": "read",
}
# The permission that an endpoint needs, by what follows /repos/{owner}/{repo}/ in its path.
_PERMISSION_BY_PATH = {
    "actions": "actions",
    "check-runs": "checks",
    "commits/{ref}/statuses": "statuses",
    "commits": "contents",
    "contents": "contents",
    "git": "contents",
    "issues": "issues",
    "statuses": "statuses",
}


@dataclass(frozen=True)
class InstallationToken:
    """What the fake GitHub remembers about a token that it has issued."""

    owner: str
    expires_at: datetime


def app_environment(key="app"):
    """Return the variables that make cronium sign in as the App. Any other `key` gives a wrong key."""
    pem = _private_key(key).private_bytes(
        encoding=serialization.Encoding.PEM,
        format=serialization.PrivateFormat.TraditionalOpenSSL,
        encryption_algorithm=serialization.NoEncryption(),
    )
    return {"CRONIUM_APP_ID": APP_ID, "CRONIUM_APP_PRIVATE_KEY": pem.decode()}


def check_jwt(token, now):
    """Raise a 401 response unless the App signed the token, and it is valid at `now`."""
    # PyJWT would check the times on the real clock. They are checked below, on the test's.
    options = {"verify_exp": False, "verify_iat": False, "require": ["exp", "iat", "iss"]}
    public_key = _private_key("app").public_key()
    try:
        claims = jwt.decode(token, public_key, algorithms=["RS256"], options=options, issuer=APP_ID)
    except jwt.InvalidTokenError:
        raise error(401, "A JSON web token could not be decoded") from None
    seconds_left = claims["exp"] - now.timestamp()
    if not 0 < seconds_left <= MAX_JWT_SECONDS:
        raise error(401, "'Expiration time' claim ('exp') is too far in the future, or has passed")
    if claims["iat"] > now.timestamp():
        raise error(401, "'Issued at' claim ('iat') must be an Integer representing a time in the past")


def check_permission(github, request):
    """Raise a 403 response unless the installation that sent a request has the permission for it."""
    path = request.template.removeprefix("/repos/{owner}/{repo}/")
    needed = next((key for start, key in _PERMISSION_BY_PATH.items() if path.startswith(start)), "metadata")
    level = "read" if request.method == "GET" or needed == "metadata" else "write"
    if github.permissions[request.installation].get(needed) not in (level, "write"):
        headers = {"x-accepted-github-permissions": f"{needed}={level}"}
        raise error(403, "Resource not accessible by integration", headers)


@route("POST", "/app-manifests/{code}/conversions")
def convert_manifest(github, request):
    issued_at = github.manifest_codes.pop(request.parts["code"], None)  # each works once
    if issued_at is None or request.at - issued_at > timedelta(hours=1):
        return error(404, "Not Found")
    app = {
        "id": int(APP_ID),
        "slug": "cronium",
        "html_url": f"{github.url.removesuffix('/api/v3')}/github-apps/cronium",
        "client_secret": secrets.token_hex(20),
        "webhook_secret": None,
        "pem": app_environment()["CRONIUM_APP_PRIVATE_KEY"],
    }
    return Response(201, app)


@route("GET", "/app")
def get_app(github, request):
    return Response(200, {"id": int(APP_ID), "slug": "cronium"})


@route("GET", "/app/installations")
def list_installations(github, request):
    return paged(github, request, github.installations, partial(_installation_to_json, github))


@route("GET", "/repos/{owner}/{repo}/installation")
def get_installation(github, request):
    repository = request.repository
    if not repository.installed or repository.owner not in github.installations:
        return error(404, "Not Found")
    return Response(200, _installation_to_json(github, repository.owner))


@route("POST", "/app/installations/{installation_id}/access_tokens")
def create_token(github, request):
    index = int(request.parts["installation_id"]) - FIRST_INSTALLATION_ID
    owner = github.installations[index]
    if owner in github.suspended:
        return error(403, "This installation has been suspended")
    parts = [secrets.token_urlsafe(200)[:length] for length in TOKEN_PART_LENGTHS]
    token = f"ghs_{APP_ID}_" + ".".join(parts)
    expires_at = request.at + TOKEN_LIFETIME
    github.tokens[token] = InstallationToken(owner, expires_at)
    return Response(201, {"token": token, "expires_at": format_time(expires_at)})


@route("GET", "/installation/repositories")
def list_installed_repositories(github, request):
    covered = []
    for repository in github.repositories:
        if repository.owner == request.installation and repository.installed:
            covered.append(repository)
    return paged(github, request, covered, repository_to_json, key="repositories")


@cache
def _private_key(name):
    """Return an RSA key, which is the same for the same name."""
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


def _installation_to_json(github, owner):
    account = {"login": owner}
    if owner == "enterprise":  # an enterprise's account has no login
        account = {"slug": "big-corp"}
    suspended_at = None
    if owner in github.suspended:
        suspended_at = "2027-01-01T00:00:00Z"
    return {
        "id": FIRST_INSTALLATION_ID + github.installations.index(owner),
        "account": account,
        "permissions": github.permissions[owner],
        "suspended_at": suspended_at,
    }
