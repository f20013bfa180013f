"""The catalog: the dispatcher's repositories, and which of them each of the registry's names leads to.

A repository is known by GitHub's id as soon as that has been looked up. So a renamed repository keeps its
history, two names for one id are one repository, and a new repository under an old name inherits nothing.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from cronium_lint.model.policy import Policy
from cronium_lint.model.run import Identity
from cronium_lint.server.model.branch import BranchUpdate
from cronium_lint.server.model.job import (
    Job,
    JobKey,
    Repository,
    record_from_json,
    record_to_json,
    schedule_key,
)
from cronium_lint.server.model.update import RegistryUpdate

_EMPTY_RECORD = record_to_json(None, {})


@dataclass
class Changes:
    """What an update did to the catalog, by repository key."""

    before: dict[int, Repository] = field(default_factory=dict)  # each changed repository, as it was
    merged: dict[int, int] = field(default_factory=dict)  # those that turned out to be another one


class Catalog:
    """Every repository in the ledger, in memory. The names in its indexes are in lower case."""

    def __init__(self, repositories: Iterable[Repository], policy: Policy) -> None:
        self._policy = policy
        self._repositories: dict[int, Repository] = {}
        self._key_by_github_id: dict[int, int] = {}
        self._key_by_current_name: dict[str, int] = {}  # also of those that have left the registry
        self._key_by_record_name: dict[str, int] = {}
        self._changes = Changes()
        for repository in repositories:
            self._index(repository)
        self._last_key = max(self._repositories, default=0)

    def __iter__(self) -> Iterator[Repository]:
        return iter(list(self._repositories.values()))  # a copy, since another thread reads it too

    def __getitem__(self, key: int) -> Repository:
        return self._repositories[key]

    @property
    def has_records(self) -> bool:
        """Whether there is a last good registry to fall back on."""
        return bool(self._key_by_record_name)

    def job(self, key: JobKey) -> Job:
        return Job(self._repositories[key.repository], key.workflow)

    def with_github_id(self, github_id: int) -> Repository:
        return self[self._key_by_github_id[github_id]]

    def apply(self, update: RegistryUpdate, now: datetime) -> Changes:
        """Apply an update. Additions come before removals, so that a rename leaves no gap."""
        self._changes = Changes()
        for name, record in update.records.items():
            if record is not None:
                key = self._find_or_create(name, record, update.identities.get(name), now)
                self._set_record(key, name.lower(), record)
        for name, identity in update.identities.items():
            self._identify(name.lower(), identity, now)
        for name, record in update.records.items():
            if record is None and name.lower() in self._key_by_record_name:
                self._remove_name(name.lower())
        for github_id, branch in update.branches.items():
            self._take_branch(github_id, branch, now)
        for key in self._changes.before:
            self._repositories[key] = _with_first_seen(self[key], self._earlier_forms(key), now)
        return self._changes

    def put(self, repository: Repository) -> None:
        """Add a repository, or replace the one with its key."""
        before = self._repositories.get(repository.key, repository)
        self._changes.before.setdefault(repository.key, before)
        self._index(repository)

    def _index(self, repository: Repository) -> None:
        self._repositories[repository.key] = repository
        if repository.github_id:
            self._key_by_github_id[repository.github_id] = repository.key
        # One that has left the registry doesn't take its name back from a successor.
        name = repository.name.lower()
        if repository.records or name not in self._key_by_record_name:
            self._key_by_current_name[name] = repository.key
        for record_name in repository.records:
            self._key_by_record_name[record_name] = repository.key

    def _find_or_create(self, name: str, record: str, identity: Identity | None, now: datetime) -> int:
        """Return the key of the repository that a record belongs to."""
        if name.lower() in self._key_by_record_name:
            return self._key_by_record_name[name.lower()]

        github_id = None
        if identity:
            github_id = identity.id
        elif self._key_by_github_id:  # a first start has no id to match, and is quicker without the parsing
            github_id = record_from_json(record).github_id
        if github_id in self._key_by_github_id:
            return self._key_by_github_id[github_id]

        if name.lower() in self._key_by_current_name:
            return self._key_by_current_name[name.lower()]
        return self._create(name, now)

    def _create(self, name: str, now: datetime) -> int:
        self._last_key += 1
        self.put(Repository(self._last_key, name, registered_at=now, policy=self._policy))
        return self._last_key

    def _set_record(self, key: int, name: str, record: str) -> None:
        records = dict(self[key].records)
        records[name] = record
        self.put(replace(self[key], records=records))

    def _drop_record(self, key: int, name: str) -> None:
        records = dict(self[key].records)
        del records[name]
        del self._key_by_record_name[name]
        self.put(replace(self[key], records=records))

    def _remove_name(self, name: str) -> None:
        key = self._key_by_record_name[name]
        repository = self[key]
        # A record left behind under a former name must not bring back what was removed under the present one.
        # A record with an id is no such leftover: it may be the new name, which GitHub has yet to confirm.
        if name == repository.name.lower() and _has_other_record_without_id(repository, name):
            self._set_record(key, name, _EMPTY_RECORD)
        else:
            self._drop_record(key, name)

    def _identify(self, name: str, identity: Identity, now: datetime) -> None:
        """Take in which repository GitHub says that a name leads to."""
        assumed_key = self._key_by_record_name.get(name)
        if assumed_key is None:
            return
        if identity.id in self._key_by_github_id:
            key = self._key_by_github_id[identity.id]
        elif self[assumed_key].github_id is None:
            key = assumed_key
        else:
            key = self._create(name, now)  # the name has passed to a new repository
        if key != assumed_key:
            self._move_record(name, assumed_key, key)
        self._set_identity(key, identity)

    def _set_identity(self, key: int, identity: Identity) -> None:
        before = self[key]
        after = replace(
            before, github_id=identity.id, name=identity.name, default_branch=identity.default_branch
        )
        if after != before:
            self._key_by_current_name.pop(before.name.lower(), None)
            self.put(after)

    def _take_branch(self, github_id: int, branch: BranchUpdate | None, now: datetime) -> None:
        """Take in a default branch's errors. Its repository may have no record, if no workflow is valid."""
        if branch is None:
            if github_id in self._key_by_github_id:
                self.put(replace(self.with_github_id(github_id), errors={}))
            return

        identity = branch.identity
        self._identify(identity.name.lower(), identity, now)
        key = self._key_by_github_id.get(github_id) or self._create(identity.name, now)
        self._set_identity(key, identity)
        if self[key].errors != branch.errors:
            self.put(replace(self[key], errors=branch.errors))

    def _move_record(self, name: str, old_key: int, new_key: int) -> None:
        record = self[old_key].records[name]
        self._drop_record(old_key, name)
        self._set_record(new_key, name, record)
        old = self[old_key]
        if old.github_id is None and not old.records:
            # It was only ever another name for the new one. Its row stays, so that its key is never reused
            # and whatever still refers to it finds it.
            self._changes.merged[old_key] = new_key
            self.put(replace(old, name=f"{old.name} (merged)"))

    def _earlier_forms(self, key: int) -> list[Repository]:
        """Return the repository as it was before this update, and then any that were merged into it."""
        forms = [self._changes.before[key]]
        for old_key, new_key in self._changes.merged.items():
            if new_key == key:
                forms.append(self._changes.before[old_key])
        return forms


def _has_other_record_without_id(repository: Repository, name: str) -> bool:
    for other_name, record in repository.records.items():
        if other_name != name and record_from_json(record).github_id is None:
            return True
    return False


def _with_first_seen(
    repository: Repository, earlier_forms: Sequence[Repository], now: datetime
) -> Repository:
    """Return the repository with the time at which each schedule was first seen: as before, or else now."""
    seen_before: dict[str, datetime] = {}
    for form in earlier_forms:
        for job in form.jobs:
            for entry in job.entries:
                key = schedule_key(job.workflow, entry.schedule)
                seen_before.setdefault(key, job.first_seen(entry.schedule))
    if not seen_before:
        return replace(repository, registered_at=now, added_at={})

    added_at = {}
    for job in repository.jobs:
        for entry in job.entries:
            key = schedule_key(job.workflow, entry.schedule)
            first_seen = seen_before.get(key, now)
            if first_seen != repository.registered_at:
                added_at[key] = first_seen
    return replace(repository, added_at=added_at)
