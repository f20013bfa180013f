"""Checks: those that the schedules call for, those that a service holds, and the slugs that pair them up."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import Enum, auto
from hashlib import sha256
from math import ceil

from cronium_lint.base.durations import DAY, MINUTE, SECOND
from cronium_lint.schedule.parse import parse_schedule
from cronium_lint.schedule.schedule import Schedule
from cronium_lint.server.check_ins.notation import is_same_zone
from cronium_lint.server.model.job import Job, Repository, schedule_key

_GRACE_MARGIN = 3 * MINUTE  # for finding the run of an unanswered send, and for the ping itself
_CLOCK_SKEW = 30 * SECOND  # a service dates a ping by its own clock
_QUEUE_ROUNDING = 5 * MINUTE  # so that a growing registry seldom changes every check's grace time


@dataclass(frozen=True, slots=True)
class DesiredCheck:
    """The check that one schedule of one job should have."""

    slug: str
    job: Job
    schedule: Schedule
    expected: Schedule  # when the service expects a ping: on more days, if it can't be told the right ones
    grace: timedelta  # how late a ping may be before the service raises the alarm

    @property
    def name(self) -> str:
        name = f"{self.job.name} {self.schedule.text}"
        if self.schedule.calendar:
            name += f" {self.schedule.calendar}"
        if self.schedule.zone_name == "UTC":
            return name
        return f"{name} {self.schedule.zone_name}"


@dataclass(frozen=True, slots=True)
class Spec:
    """A check's settings, in one service's own notation."""

    name: str
    cron: str
    zone: str
    grace: timedelta

    def has_same_schedule(self, other: "Spec") -> bool:
        return self.cron == other.cron and is_same_zone(self.zone, other.zone)

    def is_equivalent(self, other: "Spec") -> bool:
        """Return whether the two are equal, but for aliases of a zone."""
        return self.name == other.name and self.grace == other.grace and self.has_same_schedule(other)


class Status(Enum):
    """Whether a service is watching a check."""

    NEW = auto()  # it can't go down until its first ping
    ACTIVE = auto()
    PAUSED = auto()


@dataclass(frozen=True, slots=True)
class Check:
    """A check that a service holds."""

    slug: str
    spec: Spec
    status: Status
    pinged_at: datetime | None
    id: str = field(repr=False)  # a credential, like the URL
    ping_url: str = field(repr=False)


def desired_checks(
    prefix: str,
    repositories: Sequence[Repository],
    dispatches_per_minute: int,
    *,
    knows_nth_weekdays: bool,
) -> list[DesiredCheck]:
    """Return a check for each schedule of each job, in the repositories whose GitHub id is known."""
    jobs = []
    for repository in repositories:
        if repository.github_id is not None:
            jobs += [job for job in repository.jobs if job.entries]
    # Time spent in the dispatcher's queue doesn't count against a deadline, so it is added to the grace time.
    queue_time = _longest_queue_time(jobs, dispatches_per_minute)

    checks = []
    for job in jobs:
        grace = _round_up(_longest_delay(job) + queue_time + _GRACE_MARGIN, MINUTE)
        distinct_schedules = dict.fromkeys(entry.schedule for entry in job.entries)
        for schedule in distinct_schedules:
            expected = _as_plain_cron(schedule, keep_nth_weekdays=knows_nth_weekdays)
            checks.append(DesiredCheck(_slug(prefix, job, schedule), job, schedule, expected, grace))
    return checks


def awaits_run(desired: DesiredCheck, check: Check | None, now: datetime) -> bool:
    """Return whether the check has had no ping since its schedule was last due."""
    if check is None or check.pinged_at is None:
        return False
    return check.pinged_at + _CLOCK_SKEW < desired.schedule.last_before(now + timedelta.resolution)


def is_finished(desired: DesiredCheck, check: Check | None, now: datetime) -> bool:
    """Return whether its schedule has ended. If the last run was lost, the alarm first gets a day."""
    if awaits_run(desired, check, now):
        return desired.schedule.has_ended(now - desired.grace - DAY)
    return desired.schedule.has_ended(now)


def _as_plain_cron(schedule: Schedule, *, keep_nth_weekdays: bool) -> Schedule:
    """Return a schedule with no calendar that has all the runs of this one."""
    text = schedule.text
    if not keep_nth_weekdays:
        text = re.sub("#.", "", text)
    return parse_schedule(text, schedule.zone_name)


def repository_id_in(slug: str, prefix: str) -> int | None:
    """Return the GitHub id in a slug, or None unless cronium made the slug under this prefix."""
    match = re.fullmatch(re.escape(prefix) + "-([0-9]{1,20})-[0-9a-f]{16}", slug)
    if not match:
        return None
    return int(match[1])


def _slug(prefix: str, job: Job, schedule: Schedule) -> str:
    """Return the name that a check is found by. The services store it, so it must never change.

    An edited schedule gets another, because the old check's last ping would make it look late at once.
    """
    key = schedule_key(job.workflow, schedule)
    digest = sha256(key.encode()).hexdigest()
    return f"{prefix}-{job.repository.identity}-{digest[:16]}"


def _longest_delay(job: Job) -> timedelta:
    """Return how long after the start of its minute any slot of the job may be sent.

    Schedules that are due together may share one slot, with the spread and deadline of either.
    """
    delays = []
    for entry in job.entries:
        delays.append(entry.schedule.second * SECOND + entry.options.spread + entry.options.deadline)
    return max(delays)


def _longest_queue_time(jobs: Iterable[Job], dispatches_per_minute: int) -> timedelta:
    """Return how long the last dispatch of the busiest minute may have to wait for its turn."""
    dispatches_ahead = max(_most_due_at_once(jobs) - 1, 0)
    whole_minutes = dispatches_ahead // dispatches_per_minute
    return _round_up(whole_minutes * MINUTE, _QUEUE_ROUNDING)


def _most_due_at_once(jobs: Iterable[Job]) -> int:
    """Return an upper bound on how many entries are due in the same minute."""
    # Entries with the same times of day are counted first, so that those times are expanded only once.
    uses: Counter[tuple[str, tuple[int, ...], tuple[int, ...]]] = Counter()
    for job in jobs:
        for entry in job.entries:
            schedule = entry.schedule
            uses[schedule.zone_name, schedule.cron.hours, schedule.cron.minutes] += 1

    due_by_zone: dict[str, Counter[int]] = defaultdict(Counter)  # then by minute of the day
    for (zone, hours, minutes), number in uses.items():
        due = due_by_zone[zone]
        for hour in hours:
            for minute in minutes:
                due[hour * 60 + minute] += number
    # The busiest minutes of any two zones may coincide.
    return sum(max(due.values()) for due in due_by_zone.values())


def _round_up(duration: timedelta, unit: timedelta) -> timedelta:
    return ceil(duration / unit) * unit
