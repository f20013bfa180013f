"""Borrows the token of GitHub's own CLI, for people who have none in their environment."""

import subprocess
from urllib.parse import urlsplit


def gh_token(api_url: str) -> str | None:
    """Only the token for this server, so that github.com's never goes to another."""
    host = urlsplit(api_url).netloc.rpartition("@")[2].lower()
    if host == "api.github.com" or host.endswith(".ghe.com"):
        host = host.removeprefix("api.")
    try:
        done = subprocess.run(
            ["gh", "auth", "token", f"--hostname={host}"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=30,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return done.stdout.decode(errors="replace").strip() or None
