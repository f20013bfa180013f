"""A job's health, and what the watchdog remembers about the job between passes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, datetime
from enum import StrEnum

from cronium_lint.base.durations import HOUR

QUIET_PERIOD = HOUR  # a series that flaps gets one alert and one recovery in this time


class Health(StrEnum):
    """How a job, one of its series or one run is doing. Worst first."""

    FAILED = "failed"
    DID_NOT_RUN = "did-not-run"
    STALE = "stale"
    OVERDUE = "overdue"
    DEGRADED = "degraded"
    BROKEN = "broken"  # of a job: its annotations have an error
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

    @property
    def needs_attention(self) -> bool:
        """Whether it is a problem, or may hide one."""
        return self.is_problem or self is Health.UNKNOWN


_RANKS = {health: rank for rank, health in enumerate(Health)}


@dataclass(frozen=True)
class SeriesState:
    """What the watchdog remembers about one series of a job."""

    label: str = ""  # kept, so that it can still be named once it has been edited away
    health: Health = Health.WAITING
    detail: str = ""
    action: str = ""  # for a problem: what cronium did about it, in words
    slot_id: int = 0  # of the slot that `health` is about

    # The slots that have gone wrong since the last good one.
    bad_runs: frozenset[str] = frozenset()  # a key for each, until there are enough for an incident
    problem_due: datetime | None = None  # of the latest

    # The open incident, if there is one.
    problem: Health | None = None
    bad_days: int = 0
    last_bad_day: date | None = None
    escalated: bool = False

    # What people have been told, which lags behind the incident while a series flaps.
    announced: Health | None = None
    alerted_at: datetime | None = None
    recovered_at: datetime | None = None

    repaired_on: date | None = None
    left_at: datetime | None = None  # when it was edited away while unhealthy; earlier slots no longer count

    @property
    def is_settled(self) -> bool:
        """Whether nothing is wrong or under way, and there is nothing left to announce."""
        if self.problem or self.announced:
            return False
        return self.health in (Health.OK, Health.WAITING, Health.PAUSED)


@dataclass(frozen=True)
class JobState:
    """What the watchdog remembers about a job."""

    series: Mapping[str, SeriesState] = field(default_factory=dict)  # by key
    disabled: bool = False  # as GitHub last said
    has_issue: bool = False

    @property
    def is_settled(self) -> bool:
        return all(state.is_settled for state in self.series.values())

    def of(self, series: str) -> SeriesState:
        return self.series.get(series, _UNWATCHED)


_UNWATCHED = SeriesState()
