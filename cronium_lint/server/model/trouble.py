"""Troubles: lasting faults of cronium's own, such as a broken registry. A job's failure is an incident."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from enum import Enum

from cronium_lint.base.durations import MINUTE
from cronium_lint.github.auth import TOKEN_SCOPE
from cronium_lint.github.errors import CredentialRefused, Unauthorized

# How the keys of some troubles begin. What follows is their subject.
ENTRY_PREFIX = "entry/"
IDENTITY_PREFIX = "identity/"
VERIFY_PREFIX = "verify/"  # with `verify`, it takes the place of IDENTITY_PREFIX
CREDENTIAL_PREFIX = "credential/"
HOLD_PREFIX = "hold/"  # this kind and the next are only shown, and never stored or alerted
UNDELIVERED_PREFIX = "undelivered/"
_PREFIXES = (ENTRY_PREFIX, IDENTITY_PREFIX, VERIFY_PREFIX, CREDENTIAL_PREFIX, HOLD_PREFIX, UNDELIVERED_PREFIX)


@dataclass(frozen=True)
class Trouble:
    """A lasting fault. It alerts once, and again when it is over."""

    key: str
    title: str
    detail: str
    alert_after: timedelta = timedelta()  # how long it may last before anyone is told
    # False if its source hasn't looked again since it last said so. It then stays open, but can't alert.
    is_confirmed: bool = True
    began_at: datetime | None = None  # if that is known to be before it was noticed

    def unconfirmed(self) -> "Trouble":
        return replace(self, is_confirmed=False)

    @property
    def subject(self) -> str | None:
        """The repository, owner or channel that it is about, in lower case. None if it bears on all jobs."""
        for prefix in _PREFIXES:
            if self.key.startswith(prefix) and self.key != prefix + TOKEN_SCOPE:
                return self.key.removeprefix(prefix).lower()
        return None


class Source(Enum):
    """The one part of cronium that owns a trouble. Its value is how its troubles' keys begin.

    A source always states its whole current set, which ends every trouble that it leaves out. A source that
    isn't running has none. The keys are stored, and shown in JSON.
    """

    FOLLOWER = ("registry", ENTRY_PREFIX, IDENTITY_PREFIX, VERIFY_PREFIX)
    DISPATCHER = (CREDENTIAL_PREFIX,)
    OUTAGES = ("outage",)
    TOKEN_MONITOR = ("token-expiry",)
    WATCHDOG = ("unseen-runs",)
    SCANNER = ("scan/",)
    COMMIT_STATUSES = ("commit-statuses",)
    CHECK_INS = ("check-ins/",)
    WATCHDOG_MONITOR = ("silent/watchdog",)  # the daemon's check on the watchdog's heartbeat
    WATCH_COMMAND = ("silent/dispatcher", "watchdog/")

    def owns(self, trouble: Trouble) -> bool:
        return trouble.key.startswith(self.value)


def channel_subject(channel: str) -> str:
    """Return a channel as the subject of a trouble, where it can't be taken for an owner."""
    return f"#{channel.lower()}"


def credential_key(scope: str) -> str:
    """Return the key of the trouble that GitHub refuses the credential with this scope."""
    return CREDENTIAL_PREFIX + scope


def credential_trouble(scope: str, refusal: CredentialRefused) -> Trouble:
    alert_after = timedelta()
    if isinstance(refusal, Unauthorized):
        alert_after = MINUTE  # a stray one passes sooner
    return Trouble(credential_key(scope), "GitHub refuses cronium's credential", str(refusal), alert_after)
