"""The git process, which runs without prompts and gets credentials only through its environment."""

import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit

from cronium_lint.base.errors import CroniumError
from cronium_lint.base.redaction import keep_secret, redact

_TIMEOUT_SECONDS = 120
_MOST_STDOUT_IN_ERROR = 2000
# Set by git for its hooks. They would point us at the wrong repository.
_HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR")

# After a 401, git asks for a user name even if it has just sent a token.
_LOGIN_FAILED = r"could not read (?:Username|Password)|Authentication failed|returned error: 40[13]"


class GitError(CroniumError):
    """A failure of git. `output` is what git printed, with secrets redacted."""

    def __init__(self, message: str, fix: str = "", output: str = "") -> None:
        super().__init__(message, fix)
        self.output = output

    @property
    def is_about_login(self) -> bool:
        """Whether a server wanted a login that git didn't have, or refused the one that it got."""
        return bool(re.search(_LOGIN_FAILED, self.output))


def git(folder: Path, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> bytes:
    """Run git in `folder` with `env` added to the environment, and return its output. Raises GitError."""
    environment = {name: value for name, value in os.environ.items() if name not in _HOOK_VARIABLES}
    environment["GIT_TERMINAL_PROMPT"] = "0"
    environment["LC_ALL"] = "C"
    if env:
        environment.update(env)
    try:
        result = subprocess.run(
            ["git", "-C", str(folder), *arguments],
            input=stdin,
            capture_output=True,
            env=environment,
            timeout=_TIMEOUT_SECONDS,
        )
    except OSError as error:
        raise GitError(f"can't run git: {error.strerror}", "install git, and put it on PATH") from error
    except subprocess.TimeoutExpired:
        raise GitError(f"git {arguments[0]} gave no answer in {_TIMEOUT_SECONDS} s") from None
    if result.returncode != 0:
        printed = result.stderr + result.stdout[:_MOST_STDOUT_IN_ERROR]
        output = redact(printed.decode(errors="replace"))
        message = _find_cause(output) or f"git {arguments[0]} failed"
        raise GitError(message, output=output)
    return result.stdout


def git_line(folder: Path, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> str:
    """Run git, and return its output as stripped text."""
    return git(folder, *arguments, stdin=stdin, env=env).decode(errors="replace").strip()


def with_credentials(url: str, token: str | None) -> tuple[str, dict[str, str]]:
    """Return the URL without its login, and an environment that gives git the token or that login.

    A password in the URL would show in the process list.
    """
    if not url.startswith(("https://", "http://")):
        return url, {}
    try:
        parts = urlsplit(url)
    except ValueError:
        raise GitError("the git URL is malformed", "percent-encode symbols in its password") from None
    login, _, host = parts.netloc.rpartition("@")
    bare_url = parts._replace(netloc=host).geturl()

    if token:
        user_and_password = f"x-access-token:{token}"
    elif ":" in login:
        user_and_password = unquote(login)
    elif login:
        user_and_password = unquote(login) + ":"
    else:
        return bare_url, {}

    from base64 import b64encode  # imported late, as a hook sends no credentials

    credentials = keep_secret(b64encode(user_and_password.encode()).decode())
    header_key = f"http.{parts.scheme}://{host}/.extraHeader"
    config = [
        (header_key, ""),  # drops a header that a checkout left in the config
        (header_key, f"Authorization: Basic {credentials}"),
        ("http.followRedirects", "false"),  # git would send the header on to the new host
    ]
    return bare_url, _config_as_environment(config)


def _config_as_environment(config: Sequence[tuple[str, str]]) -> dict[str, str]:
    """Return the variables that add these settings to those that our own environment gives git."""
    inherited = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
    env = {"GIT_CONFIG_COUNT": str(inherited + len(config))}
    for number, (key, value) in enumerate(config, start=inherited):
        env[f"GIT_CONFIG_KEY_{number}"] = key
        env[f"GIT_CONFIG_VALUE_{number}"] = value
    return env


def _find_cause(output: str) -> str:
    """Return the line of git's output that best says why it failed, or "" if there is none."""
    lines = [line.strip() for line in output.splitlines() if line.strip() and not line.startswith("hint:")]
    if not lines:
        return ""
    for line in lines:
        if line.startswith(("fatal:", "remote: ", "!", "ssh:")):
            return line.removeprefix("fatal: ")
    return lines[0]
