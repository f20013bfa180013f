"""Which checks there should be, what to do about each, and which slots earn a ping."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from hashlib import sha256
from math import ceil
from typing import Literal

from cronium_lint.base.durations import MINUTE, SECOND
from cronium_lint.schedule.schedule import Schedule
from cronium_lint.server.check_ins.zone_names import is_same_zone
from cronium_lint.server.model.job import Job, Repository, schedule_key
from cronium_lint.server.model.outcome import State, meaning_of
from cronium_lint.server.model.slot import Kind, Slot

_MARGIN = 3 * MINUTE  # for finding the run of an unanswered send, and for the ping itself

Status = Literal["new", "watching", "paused"]  # a new check never goes down
Action = Literal["delete", "pause", "resume", "update", "arm", "create"]


@dataclass(frozen=True, slots=True)
class DesiredCheck:
    """One schedule of one job."""

    slug: str
    job: Job
    schedule: Schedule
    grace: timedelta

    def __str__(self) -> str:
        zone = "" if self.schedule.zone_name == "UTC" else f" {self.schedule.zone_name}"
        return f"{self.job.name} {self.schedule.text}{zone}"


@dataclass(frozen=True, slots=True)
class Spec:
    """A check in a service's own terms."""

    name: str
    cron: str
    zone: str
    grace: timedelta

    def fires_like(self, other: "Spec") -> bool:
        return self.cron == other.cron and is_same_zone(self.zone, other.zone)


@dataclass(frozen=True, slots=True)
class Check:
    """A check that a service holds."""

    slug: str
    spec: Spec
    status: Status
    pinged_at: datetime | None
    id: str = field(repr=False)  # a credential, like the URL
    ping_url: str = field(repr=False)


def slug_of(prefix: str, job: Job, schedule: Schedule) -> str:
    """An edited schedule gets a new check: the old one's last ping would make it look late at once."""
    digest = sha256(schedule_key(job.workflow, schedule).encode()).hexdigest()
    return f"{prefix}-{job.repository.identity}-{digest[:16]}"


def repository_of(prefix: str, slug: str) -> int | None:
    """GitHub's id in a slug. None unless cronium made the slug, under this prefix."""
    match = re.fullmatch(rf"{re.escape(prefix)}-([0-9]{{1,20}})-[0-9a-f]{{16}}", slug)
    return int(match[1]) if match else None


def needs(prefix: str, repositories: Sequence[Repository], per_minute: int) -> Iterator[DesiredCheck]:
    jobs = [job for one in repositories if one.github_id is not None for job in one.jobs if job.entries]
    slack = _MARGIN + _longest_queue((entry.schedule for job in jobs for entry in job.entries), per_minute)
    for job in jobs:
        # Schedules that are due together may share one slot, with the spread and deadline of either.
        latest = max(
            one.options.spread + one.options.deadline + one.schedule.second * SECOND for one in job.entries
        )
        grace = ceil((latest + slack) / MINUTE) * MINUTE
        for schedule in dict.fromkeys(entry.schedule for entry in job.entries):
            yield DesiredCheck(slug_of(prefix, job, schedule), job, schedule, grace)


def _longest_queue(schedules: Iterable[Schedule], per_minute: int) -> timedelta:
    """Pacing doesn't count against a deadline. In steps of five minutes, so that it seldom changes."""
    shapes = Counter((one.zone_name, one.cron.hours, one.cron.minutes) for one in schedules)
    crowds: dict[str, Counter[int]] = defaultdict(Counter)
    for (zone, hours, minutes), number in shapes.items():
        crowds[zone].update({hour * 60 + minute: number for hour in hours for minute in minutes})
    crowd = sum(max(by_minute.values()) for by_minute in crowds.values())  # any two zones' peaks may meet
    return ceil(max(crowd - 1, 0) // per_minute / 5) * 5 * MINUTE


def next_action(wanted: Spec | None, check: Check | None, *, is_paused: bool) -> Action | None:
    if check is None:
        return "create" if wanted else None
    if wanted is None:
        return "delete"
    if is_paused and check.status != "paused":
        return "pause"
    if (wanted.name, wanted.grace) != (check.spec.name, check.spec.grace) or not wanted.fires_like(
        check.spec
    ):
        return "update"
    if is_paused or check.status == "watching":
        return None
    return "resume" if check.status == "paused" else "arm"


def earns_ping(slot: Slot) -> bool:
    if slot.reason:
        return slot.kind is Kind.SCHEDULED and meaning_of(slot.reason).earns_ping
    return slot.state is State.SENT and slot.kind in (Kind.SCHEDULED, Kind.REPAIR)


def stale_at(need: DesiredCheck, slot: Slot) -> datetime:
    """From then on, a ping for this slot would vouch for the next one."""
    return need.schedule.next_after(slot.due) + need.job.delay(slot.entry)


def lacks_ping(check: Check, slot: Slot, now: datetime) -> bool:
    # A last ping in the future means that a clock is wrong, and proves nothing.
    is_covered = check.pinged_at is not None and slot.send_at <= check.pinged_at <= now + MINUTE
    return check.status != "paused" and not is_covered
