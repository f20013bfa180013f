"""Repositories and their jobs as the dispatcher knows them, and when a job is due."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cached_property
from hashlib import sha256
from typing import NamedTuple

from cronium_lint.base.durations import HOUR, SECOND
from cronium_lint.base.instants import EPOCH, NEVER
from cronium_lint.model.entry import Entry, Firing, entry_from_json
from cronium_lint.model.forge import GITHUB_FOLDER
from cronium_lint.model.hourly_limit import allowed_runs, may_exceed, start_of_hour
from cronium_lint.model.options import OptionValue
from cronium_lint.model.policy import NO_JOB_POLICY, NO_POLICY, JobPolicy, Policy
from cronium_lint.model.workflow_error import WorkflowError
from cronium_lint.schedule.schedule import Schedule


class JobKey(NamedTuple):
    """What a job's history is filed under. It survives a rename of the repository."""

    repository: int
    workflow: str


class Record(NamedTuple):
    """What the registry holds for one repository."""

    github_id: int | None
    workflows: dict[str, tuple[Entry, ...]]
    folder: str = GITHUB_FOLDER


@dataclass(frozen=True)
class Repository:
    """A repository that is in the registry, or once was."""

    key: int  # the ledger's own number, since GitHub's may not be known yet
    name: str
    registered_at: datetime
    github_id: int | None = None
    default_branch: str | None = None
    # Its last good registry record, as JSON, by lower-case name. After a rename, several names can lead here.
    records: Mapping[str, str] = field(default_factory=dict)
    # When each schedule that came after `registered_at` was first seen, by `schedule_key`.
    added_at: Mapping[str, datetime] = field(default_factory=dict)
    # The errors on its default branch, by workflow. Only scans and verification see them.
    errors: Mapping[str, WorkflowError] = field(default_factory=dict)
    policy: Policy = NO_POLICY  # the same for all repositories

    @cached_property
    def record(self) -> Record:
        """The record that is in force. Of several, the one under the current name counts."""
        current_name = self.name.lower()
        for name in sorted(self.records, key=lambda name: (name != current_name, name)):
            record = record_from_json(self.records[name])
            # A record with another id was written for a repository that once had this name.
            if self.github_id is None or record.github_id in (None, self.github_id):
                return record
        return Record(self.github_id, workflows={})

    @cached_property
    def workflows(self) -> dict[str, tuple[Entry, ...]]:
        """The entries of each workflow file, with the policy's defaults."""
        if not self.policy.rules:
            return self.record.workflows
        workflows = {}
        for workflow, entries in self.record.workflows.items():
            policy = self.policy_for(workflow)
            workflows[workflow] = tuple(policy.applied_to(entry) for entry in entries)
        return workflows

    def policy_for(self, workflow: str) -> JobPolicy:
        if not self.policy.rules:
            return NO_JOB_POLICY
        return self.policy.for_job(f"{self.name}/{workflow}")

    @property
    def jobs(self) -> list["Job"]:
        return [Job(self, workflow) for workflow in self.workflows]

    @property
    def unscheduled_jobs(self) -> list["Job"]:
        """The workflows that have an error, and no last good schedules."""
        return [Job(self, workflow) for workflow in self.errors if workflow not in self.workflows]

    @property
    def identity(self) -> str:
        """A name for it that, once its id is known, is the same in every ledger and after a rename."""
        if self.github_id is None:
            return self.name.lower()
        return str(self.github_id)


@dataclass(frozen=True, slots=True)
class Job:
    """One workflow of one repository. It has no entries once it has left the registry."""

    repository: Repository
    workflow: str

    @property
    def key(self) -> JobKey:
        return JobKey(self.repository.key, self.workflow)

    @property
    def name(self) -> str:
        return f"{self.repository.name}/{self.workflow}"

    @property
    def path(self) -> str:
        """The workflow's path in its repository."""
        return f"{self.repository.record.folder}/{self.workflow}"

    @property
    def entries(self) -> tuple[Entry, ...]:
        return self.repository.workflows.get(self.workflow, ())

    @property
    def policy(self) -> JobPolicy:
        return self.repository.policy_for(self.workflow)

    @property
    def options_from_policy(self) -> dict[str, OptionValue]:
        """The policy's defaults that at least one of its annotations leaves in force."""
        options = {}
        for entry in self.repository.record.workflows.get(self.workflow, ()):
            options.update(self.policy.defaults_for(entry))
        return options

    @property
    def binding_limit(self) -> int | None:
        """The policy's `max-runs-per-hour`, if its schedules may exceed that."""
        limit = self.policy.max_runs_per_hour
        if limit is None or not may_exceed(self.entries, limit):
            return None
        return limit

    @property
    def error(self) -> WorkflowError | None:
        """What keeps its annotations from being taken up. `entries` are then the last good ones."""
        return self.repository.errors.get(self.workflow)

    @property
    def channels(self) -> list[str]:
        """The channels of all its entries. Whoever hears that an incident opened also hears of its end."""
        names = []
        for entry in self.entries:
            for name in entry.options.notify:
                if name not in names:
                    names.append(name)
        return names

    @property
    def is_paused(self) -> bool:
        """Whether all its annotations say `paused`. An operator's pause is a Pause instead."""
        return _are_all_paused(self.entries)

    @property
    def is_paused_by_policy(self) -> bool:
        """Whether the option `paused` comes from the policy, for at least one of its annotations."""
        return bool(self.options_from_policy.get("paused"))

    def under(self, policy: Policy) -> "Job":
        """Return the job as it would be under another policy."""
        return Job(replace(self.repository, policy=policy), self.workflow)

    def has_paused(self, entry: Entry) -> bool:
        """Return whether its annotations pause the work of an entry, which may have been edited since.

        That is decided by the entry itself if it is still there. If its schedule has moved, it is decided by
        its series, and if that is gone too, by the whole job.
        """
        same_series = [current for current in self.entries if current.series == entry.series]
        same_schedule = [current for current in same_series if current.schedule == entry.schedule]
        return _are_all_paused(same_schedule or same_series or self.entries)

    def ref_of(self, entry: Entry) -> str | None:
        """Return the branch or tag that an entry runs on, or None until the default branch is known."""
        return entry.options.ref or self.repository.default_branch

    def entries_due_at(self, instant: datetime) -> list[Entry]:
        """Return the entries whose schedules hold `instant`, whether or not they were registered then."""
        return [entry for entry in self.entries if entry.schedule.holds(instant)]

    def first_seen(self, schedule: Schedule) -> datetime:
        """Return when the dispatcher first saw the schedule. Only later instants are due by it."""
        key = schedule_key(self.workflow, schedule)
        return self.repository.added_at.get(key, self.repository.registered_at)

    def due_between(self, after: datetime, through: datetime) -> Iterator[Firing]:
        """Yield the firings in that stretch, one entry after another."""
        for entry in self.entries:
            due = self.next_due_of(entry, after)
            while due <= through:
                yield Firing(due, entry)
                due = entry.schedule.next_after(due)

    def next_due(self, after: datetime) -> Firing | None:
        """Return the next firing, or None if its schedules have ended or it has left the registry."""
        return earliest(Firing(self.next_due_of(entry, after), entry) for entry in self.entries)

    def next_due_of(self, entry: Entry, after: datetime) -> datetime:
        """Return the entry's next due time, or NEVER. None comes before its schedule was first seen."""
        start = max(after, self.first_seen(entry.schedule))
        return entry.schedule.next_after(start)

    def next_run_of(self, entry: Entry, after: datetime) -> datetime:
        """Like `next_due_of`, but past the due times that a day off or the hourly limit skips."""
        return self.run_after(entry, max(after, self.first_seen(entry.schedule)))

    def run_after(self, entry: Entry, instant: datetime) -> datetime:
        """Return the entry's next run, as `next_run_of` does, but even if it wasn't registered by then."""
        due = entry.working_schedule.next_after(instant)
        if due == NEVER or self.binding_limit is None:
            return due
        for allowed in self.allowed_in_hour_of(due):
            if allowed.due >= due and allowed.entry.series == entry.series:
                return allowed.due
        return entry.working_schedule.next_after(start_of_hour(due) + HOUR - SECOND)

    def allowed_in_hour_of(self, instant: datetime) -> Sequence[Firing]:
        """Return the runs that its limit leaves in an hour, going by its schedules alone. It must have one.

        The planner goes by the ledger instead, which also knows of pauses and edits.
        """
        limit = self.policy.max_runs_per_hour
        assert limit
        hour = start_of_hour(instant)
        first_seen = min(self.first_seen(entry.schedule) for entry in self.entries)
        if hour <= first_seen < instant:
            return allowed_runs(self.entries, limit, first_seen)
        return allowed_runs(self.entries, limit, hour - SECOND)

    def allowed_between(self, after: datetime, through: datetime) -> Iterator[Firing]:
        """Yield the runs that its hourly limit leaves in a stretch of time, as `allowed_in_hour_of` does."""
        hour = start_of_hour(after)
        while hour <= through:
            for allowed in self.allowed_in_hour_of(hour + HOUR - SECOND):
                if after < allowed.due <= through:
                    yield allowed
            hour += HOUR

    def last_due(self, through: datetime) -> Firing | None:
        """Return the last firing by the current schedules, if any, whether or not they were registered."""
        limit = through.replace(microsecond=0) + SECOND
        firings = [Firing(entry.schedule.last_before(limit), entry) for entry in self.entries]
        past = [firing for firing in firings if firing.due != EPOCH]
        return max(past, key=lambda firing: firing.due, default=None)

    def is_idempotent(self, entry: Entry) -> bool:
        """Return whether `entry`'s work was marked idempotent then, and still is.

        Whoever took the option away since may have had a reason.
        """
        if not entry.options.idempotent:
            return False
        return any(current.options.idempotent and current.series == entry.series for current in self.entries)

    def delay(self, entry: Entry) -> timedelta:
        """Return the job's own fixed place within the entry's `spread`, in whole seconds."""
        if not entry.options.spread:
            return timedelta()
        digest = sha256(f"{self.repository.identity}/{self.workflow}".encode()).digest()
        position = int.from_bytes(digest[:8])  # evenly spread below 2**64
        spread_seconds = entry.options.spread // SECOND
        return timedelta(seconds=position * spread_seconds // 2**64)


def earliest(firings: Iterable[Firing]) -> Firing | None:
    """Return the first of some coming firings, or None if they are all NEVER."""
    coming = [firing for firing in firings if firing.due != NEVER]
    return min(coming, key=lambda firing: firing.due, default=None)


def _are_all_paused(entries: Sequence[Entry]) -> bool:
    return bool(entries) and all(entry.options.paused for entry in entries)


def schedule_key(workflow: str, schedule: Schedule) -> str:
    """Return the name of a schedule within its repository. It is stored, so it must never change."""
    key = f"{workflow}/{schedule.zone_name} {schedule.text}"
    if schedule.calendar:
        key += f" {schedule.calendar}"
    return key


def record_to_json(
    github_id: int | None, workflows: Mapping[str, Iterable[Entry]], folder: str = GITHUB_FOLDER
) -> str:
    """Return a record as compact JSON, in which equal records have equal text.

    It is joined from each entry's cached JSON, which is much quicker for a large registry than json.dumps.
    """
    members = []
    for file in sorted(workflows):
        entries = ",".join(entry.text for entry in workflows[file])
        members.append(f"{json.dumps(file)}:[{entries}]")
    body = '"workflows":{' + ",".join(members) + "}"
    if folder != GITHUB_FOLDER:
        body = f'"folder":{json.dumps(folder)},{body}'
    if github_id is not None:
        body = f'"id":{github_id},{body}'
    return "{" + body + "}"


def record_from_json(text: str) -> Record:
    document = json.loads(text)
    workflows = {}
    for file, entries in document["workflows"].items():
        workflows[file] = tuple(map(entry_from_json, entries))
    return Record(document.get("id"), workflows, document.get("folder", GITHUB_FOLDER))
