"""Troubles: lasting faults of cronium's own, such as a broken registry. A job's failure is an incident."""

from dataclasses import dataclass, replace
from datetime import timedelta
from enum import Enum

from cronium_lint.base.durations import MINUTE
from cronium_lint.github.errors import CredentialRefused, Unauthorized

VERIFY_PREFIX = "verify/"  # of the keys of those troubles that the follower finds only with `verify`


@dataclass(frozen=True)
class Trouble:
    """A lasting fault. It alerts once, and again when it is over."""

    key: str
    title: str
    detail: str
    alert_after: timedelta = timedelta()  # how long it may last before anyone is told
    # False if its source hasn't looked again since it last said so. It then stays open, but can't alert.
    is_confirmed: bool = True

    def unconfirmed(self) -> "Trouble":
        return replace(self, is_confirmed=False)


class Source(Enum):
    """The one part of cronium that owns a trouble. Its value is how its troubles' keys begin.

    A source always states its whole current set, which ends every trouble that it leaves out. A source that
    isn't running has none. The keys are stored, and shown in JSON.
    """

    FOLLOWER = ("registry", "entry/", "identity/", VERIFY_PREFIX)
    DISPATCHER = ("credential/",)
    OUTAGES = ("outage",)
    TOKEN_MONITOR = ("token-expiry",)
    WATCHDOG = ("unseen-runs",)
    SCANNER = ("scan/",)
    CHECK_INS = ("check-ins/",)
    WATCHDOG_MONITOR = ("silent/watchdog",)  # the daemon's check on the watchdog's heartbeat
    WATCH_COMMAND = ("silent/dispatcher", "watchdog/")

    def owns(self, trouble: Trouble) -> bool:
        return trouble.key.startswith(self.value)


def credential_key(scope: str) -> str:
    """Return the key of the trouble that GitHub refuses the credential with this scope."""
    return f"credential/{scope}"


def credential_trouble(scope: str, refusal: CredentialRefused) -> Trouble:
    alert_after = timedelta()
    if isinstance(refusal, Unauthorized):
        alert_after = MINUTE  # a stray one passes sooner
    return Trouble(credential_key(scope), "GitHub refuses cronium's credential", str(refusal), alert_after)
