"""The ways in which a call to GitHub fails.

For a dispatch, the class decides whether it may be repeated: only after NoAnswer may a run have started.
"""

from datetime import datetime

from cronium_lint.base.errors import CroniumError


class GitHubError(CroniumError):
    """A failed call to GitHub."""


class NotConnected(GitHubError):
    """A request that was never sent, and so can be repeated."""


class NoAnswer(GitHubError):
    """A 5xx, a timeout, a reset or an unreadable reply. GitHub may have acted on the request."""


class RateLimited(GitHubError):
    """A request that GitHub or our own budget turned away. It can be repeated at `until`."""

    def __init__(self, message: str, until: datetime) -> None:
        super().__init__(message)
        self.until = until


class Refused(GitHubError):
    """A request that GitHub rejected, usually with a 4xx, and did not act on."""

    def __init__(self, status: int, message: str, fix: str = "") -> None:
        super().__init__(message, fix)
        self.status = status


class CredentialRefused(Refused):
    """A refusal of the credential as a whole, whichever repository it is used for."""


class Unauthorized(CredentialRefused):
    """A 401. GitHub now and then gives one to a valid credential too, so it is worth trying again."""


class NotInstalled(CredentialRefused):
    """A refusal because one owner hasn't installed the App. The App itself is fine."""


def is_not_found(error: Exception) -> bool:
    return isinstance(error, Refused) and error.status == 404
