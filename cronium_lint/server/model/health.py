"""A job's health, and what the watchdog remembers about the job between passes."""

from dataclasses import dataclass
from datetime import date, datetime
from enum import StrEnum


class Health(StrEnum):
    """How a job, or one run of it, is doing. Worst first."""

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
        """Its place in the list: the lower, the worse."""
        return _RANKS[self]

    @property
    def is_problem(self) -> bool:
        return self.rank < Health.UNKNOWN.rank


_RANKS = {health: rank for rank, health in enumerate(Health)}


@dataclass(frozen=True)
class JobState:
    """What the watchdog remembers about a job."""

    health: Health = Health.WAITING
    detail: str = ""
    cause: str | None = None
    slot_id: int = 0  # of the slot that `health` is about
    disabled: bool = False  # as GitHub last said

    # The open incident, if there is one.
    problem: Health | None = None
    problem_due: datetime | None = None  # of the latest slot that went wrong
    bad_days: int = 0
    last_bad_day: date | None = None
    escalated: bool = False

    # What people have been told, which lags behind the incident while a job flaps.
    announced: Health | None = None
    has_issue: bool = False
    alerted_at: datetime | None = None
    recovered_at: datetime | None = None

    repaired_on: date | None = None

    @property
    def is_settled(self) -> bool:
        """Whether nothing is wrong or under way, and there is nothing left to announce."""
        if self.problem or self.announced:
            return False
        return self.health in (Health.OK, Health.WAITING, Health.PAUSED)
