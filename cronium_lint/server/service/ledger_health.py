"""The rules that tell a blip of the ledger from an outage, and a lucky write from a recovery.

Times are those of `time.monotonic`, which the daemon and its worker share.
"""

from dataclasses import dataclass, replace

from cronium_lint.base.errors import CroniumError

# Short enough that SQLite's busy timeout of 30 seconds and this together take less than a minute.
OUTAGE_SECONDS = 20
# On a full disk a term can begin well and then fail. This covers two of the dispatcher's heartbeat writes.
RECOVERY_SECONDS = 10

_RECENT_SECONDS = 60  # longer than any try that ends by itself


@dataclass(frozen=True)
class Failure:
    """A series of errors, with no recovery between them."""

    error: CroniumError  # the latest
    first_at: float
    last_at: float


@dataclass(frozen=True)
class LedgerHealth:
    """How the tries to use the ledger have gone."""

    failure: Failure | None = None
    working_since: float | None = None  # the first success since the latest error
    last_success: float = 0.0

    def after_success(self, now: float) -> "LedgerHealth":
        if self.working_since is None:
            return LedgerHealth(self.failure, working_since=now, last_success=now)
        if now - self.working_since >= RECOVERY_SECONDS:
            return replace(self, failure=None, last_success=now)
        return replace(self, last_success=now)

    def after_error(self, error: CroniumError, now: float) -> "LedgerHealth":
        first_at = now
        if self.failure:
            first_at = self.failure.first_at
        copy = CroniumError(error.message, error.fix)  # its traceback would keep a whole term in memory
        return replace(self, failure=Failure(copy, first_at, last_at=now), working_since=None)

    def is_outage(self, now: float) -> bool:
        """Return whether there is a failure that has lasted too long for a blip."""
        if self.failure is None:
            return False
        failed_until = now
        if self.working_since is not None:
            failed_until = self.working_since
        return failed_until - self.failure.first_at >= OUTAGE_SECONDS

    def has_failed_recently(self, now: float) -> bool:
        return self.failure is not None and now - self.failure.last_at < _RECENT_SECONDS

    def seconds_worked_after(self, instant: float) -> float:
        """Return for how long after `instant` the ledger is known to have worked, since the latest error."""
        if self.working_since is None:
            return 0
        return self.last_success - max(self.working_since, instant)
