"""The warning that a token is about to expire."""

from contextlib import suppress

from cronium_lint.base.durations import DAY
from cronium_lint.base.instants import readable
from cronium_lint.github.client import GitHub
from cronium_lint.github.errors import GitHubError
from cronium_lint.server.ledger.ledger import Ledger
from cronium_lint.server.model.trouble import Source, Trouble

_WARN_BEFORE = 14 * DAY


def expiry_troubles(github: GitHub, key: str, whose: str) -> list[Trouble]:
    """Return a trouble if the token expires soon, and none if not. This may raise GitHubError."""
    expires_at = github.credentials.expires_at()
    if expires_at is None or expires_at - github.server.clock() > _WARN_BEFORE:
        return []
    detail = f"it stops working on {readable(expires_at)}; replace it before then, or use a GitHub App"
    return [Trouble(key, f"The {whose}'s token expires soon", detail)]


def report_token_expiry(ledger: Ledger, github: GitHub) -> None:
    """State the trouble about the dispatcher's token. If GitHub can't be asked, what was known stands."""
    with suppress(GitHubError):
        troubles = expiry_troubles(github, "token-expiry", "dispatcher")
        with ledger.write() as tx:
            tx.troubles.replace(Source.TOKEN_MONITOR, troubles, ledger.clock())
