"""Repositories and their jobs as the dispatcher knows them, and when a job is due."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from hashlib import sha256
from typing import NamedTuple

from cronium_lint.base.durations import SECOND
from cronium_lint.model.entry import Entry, entry_from_json
from cronium_lint.schedule.schedule import Schedule


class JobKey(NamedTuple):
    """What a job's history is filed under. It survives a rename of the repository."""

    repository: int
    workflow: str


@dataclass(frozen=True)
class Repository:
    key: int  # the ledger's own number, since GitHub's may not be known yet
    name: str
    registered_at: datetime
    github_id: int | None = None
    default_branch: str | None = None
    # The last good registry record, as JSON, under each name that leads here.
    records: Mapping[str, str] = field(default_factory=dict)
    # When each schedule that came after `registered_at` was first seen, by `schedule_key`.
    added_at: Mapping[str, datetime] = field(default_factory=dict)

    @cached_property
    def workflows(self) -> dict[str, tuple[Entry, ...]]:
        """Of several records, the one under the current name counts."""
        for name in sorted(self.records, key=lambda name: (name != self.name.lower(), name)):
            listed_id, workflows = record_from_json(self.records[name])
            # A listing with another id was written for a repository that once had this name.
            if self.github_id is None or listed_id in (None, self.github_id):
                return workflows
        return {}

    @property
    def jobs(self) -> list["Job"]:
        return [Job(self, workflow) for workflow in self.workflows]

    @property
    def identity(self) -> str:
        """The same in every ledger and after a rename, once GitHub has been asked."""
        return self.name.lower() if self.github_id is None else str(self.github_id)


def schedule_key(workflow: str, schedule: Schedule) -> str:
    return f"{workflow}/{schedule.zone_name} {schedule.text}"


def record_to_json(github_id: int | None, workflows: Mapping[str, Iterable[Entry]]) -> str:
    files = (
        f"{json.dumps(file)}:[{','.join(one.text for one in workflows[file])}]" for file in sorted(workflows)
    )
    number = "" if github_id is None else f'"id":{github_id},'
    return f'{{{number}"workflows":{{{",".join(files)}}}}}'


def record_from_json(text: str) -> tuple[int | None, dict[str, tuple[Entry, ...]]]:
    record = json.loads(text)
    return record.get("id"), {
        file: tuple(map(entry_from_json, each)) for file, each in record["workflows"].items()
    }


@dataclass(frozen=True, slots=True)
class Job:
    """One workflow. It has no entries once it has left the registry."""

    repository: Repository
    workflow: str

    @property
    def key(self) -> JobKey:
        return JobKey(self.repository.key, self.workflow)

    @property
    def name(self) -> str:
        return f"{self.repository.name}/{self.workflow}"

    @property
    def entries(self) -> tuple[Entry, ...]:
        return self.repository.workflows.get(self.workflow, ())

    def since(self, schedule: Schedule) -> datetime:
        """A schedule owns only the instants after the dispatcher first saw it."""
        return self.repository.added_at.get(
            schedule_key(self.workflow, schedule), self.repository.registered_at
        )

    def due_between(self, after: datetime, through: datetime) -> Iterator[tuple[datetime, Entry]]:
        for entry in self.entries:
            due = max(after, self.since(entry.schedule))
            while (due := entry.schedule.next_after(due)) <= through:
                yield due, entry

    def next_due(self, after: datetime) -> tuple[datetime, Entry] | None:
        coming = (
            (one.schedule.next_after(max(after, self.since(one.schedule))), one) for one in self.entries
        )
        return min(coming, key=lambda pair: pair[0], default=None)

    def last_due(self, through: datetime) -> tuple[datetime, Entry]:
        """By the current schedules, whether or not they were registered then."""
        limit = through.replace(microsecond=0) + SECOND
        return max(((one.schedule.last_before(limit), one) for one in self.entries), key=lambda pair: pair[0])

    def is_idempotent(self, entry: Entry) -> bool:
        """Both when `entry` was written and now: whoever took the option away may have had a reason."""
        same_work = (one for one in self.entries if one.work == entry.work)
        return entry.options.idempotent and any(one.options.idempotent for one in same_work)

    def delay(self, entry: Entry) -> timedelta:
        """The job's own fixed place within the entry's `spread`."""
        if not entry.options.spread:
            return timedelta()
        digest = sha256(f"{self.repository.identity}/{self.workflow}".encode()).digest()
        return (int.from_bytes(digest[:8]) * (entry.options.spread // SECOND) >> 64) * SECOND


def runs_due(
    repositories: Iterable[Repository], after: datetime, through: datetime
) -> list[tuple[datetime, int]]:
    """How many dispatches to budget for, and when."""
    uses = Counter(
        one.schedule for each in repositories for entries in each.workflows.values() for one in entries
    )
    return [(due, count) for schedule, count in uses.items() for due in schedule.between(after, through)]
