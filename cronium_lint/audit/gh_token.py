"""Gets a token from GitHub's own CLI, `gh`, for people who have none in their environment."""

import subprocess
from urllib.parse import urlsplit

_TIMEOUT_SECONDS = 30


def gh_token(api_url: str) -> str | None:
    """Return the token that `gh` has for a server, or None.

    The host is always named, so that the token for github.com never goes to another server.
    """
    try:
        process = subprocess.run(
            ["gh", "auth", "token", f"--hostname={_gh_hostname(api_url)}"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TIMEOUT_SECONDS,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return None
    token = process.stdout.decode(errors="replace").strip()
    return token or None


def _gh_hostname(api_url: str) -> str:
    """Return the name under which `gh` knows the server of an API."""
    _, _, host = urlsplit(api_url).netloc.lower().rpartition("@")
    if host == "api.github.com" or host.endswith(".ghe.com"):
        return host.removeprefix("api.")
    return host
