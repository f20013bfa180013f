"""A job's health, and what the watchdog remembers about it between passes."""

from dataclasses import dataclass
from datetime import date, datetime
from enum import StrEnum

from cronium_lint.base.durations import MINUTE

DISPATCHER_SILENT_AFTER = 2 * MINUTE
WATCHDOG_SILENT_AFTER = 30 * MINUTE


class Health(StrEnum):
    """Worst first."""

    FAILED = "failed"
    DID_NOT_RUN = "did-not-run"
    STALE = "stale"
    OVERDUE = "overdue"
    DEGRADED = "degraded"
    DISABLED = "disabled"
    UNKNOWN = "unknown"
    RUNNING = "running"
    WAITING = "waiting"
    PAUSED = "paused"
    OK = "ok"

    @property
    def rank(self) -> int:
        return _RANKS[self]

    @property
    def is_problem(self) -> bool:
        return self.rank < Health.UNKNOWN.rank


_RANKS = {health: rank for rank, health in enumerate(Health)}


@dataclass(frozen=True)
class JobState:
    health: Health = Health.WAITING
    detail: str = ""
    cause: str | None = None
    slot_id: int = 0  # of the slot that `health` is about
    disabled: bool = False  # as GitHub last said

    # The open incident, if there is one.
    problem: Health | None = None
    problem_due: datetime | None = None
    bad_days: int = 0
    last_bad_day: date | None = None
    escalated: bool = False

    # What people have been told, which lags the incident while a job flaps.
    told: Health | None = None
    has_issue: bool = False
    alerted_at: datetime | None = None
    recovered_at: datetime | None = None

    repaired_on: date | None = None
