"""Which repository each of the registry's names leads to. Two names for one id are one repository."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime

from cronium_lint.model.run import Identity
from cronium_lint.server.model.job import (
    Job,
    JobKey,
    Repository,
    record_from_json,
    record_to_json,
    schedule_key,
)
from cronium_lint.server.model.update import RegistryUpdate

_NOTHING = record_to_json(None, {})


@dataclass
class Changes:
    before: dict[int, Repository] = field(default_factory=dict)  # of each repository that was touched
    merged: dict[int, int] = field(default_factory=dict)  # the keys that turned out to be another's


class Catalog:
    def __init__(self, repositories: Iterable[Repository]) -> None:
        self._by_key: dict[int, Repository] = {}
        self._by_id: dict[int, int] = {}
        self._by_name: dict[str, int] = {}  # current names, also of repositories that are no longer listed
        self._by_listing: dict[str, int] = {}
        self._changes = Changes()
        for repository in repositories:
            self._index(repository)
        self._last_key = max(self._by_key, default=0)

    def __iter__(self) -> Iterator[Repository]:
        return iter(list(self._by_key.values()))

    def __getitem__(self, key: int) -> Repository:
        return self._by_key[key]

    def job(self, key: JobKey) -> Job:
        return Job(self._by_key[key.repository], key.workflow)

    def apply(self, update: RegistryUpdate, now: datetime) -> Changes:
        self._changes = Changes()
        for name, text in update.records.items():
            if text is not None:
                self._list(self._home_of(name, text, update.identities.get(name), now), name.lower(), text)
        for name, identity in update.identities.items():
            self._identify(name.lower(), identity, now)
        for name, text in update.records.items():
            if text is None and name.lower() in self._by_listing:
                self._unlist(name.lower())
        for key in self._changes.before:
            merged = [self._changes.before[old] for old, new in self._changes.merged.items() if new == key]
            self._by_key[key] = _dated(self._by_key[key], [self._changes.before[key], *merged], now)
        return self._changes

    def put(self, repository: Repository) -> None:
        self._changes.before.setdefault(repository.key, self._by_key.get(repository.key, repository))
        self._index(repository)

    def _index(self, repository: Repository) -> None:
        self._by_key[repository.key] = repository
        if repository.github_id:
            self._by_id[repository.github_id] = repository.key
        if repository.records or repository.name.lower() not in self._by_listing:
            self._by_name[repository.name.lower()] = repository.key
        self._by_listing |= dict.fromkeys(repository.records, repository.key)

    def _home_of(self, name: str, listing: str, identity: Identity | None, now: datetime) -> int:
        if key := self._by_listing.get(name.lower()):
            return key
        github_id = identity.id if identity else record_from_json(listing)[0] if self._by_id else None
        return self._by_id.get(github_id or 0) or self._by_name.get(name.lower()) or self._create(name, now)

    def _create(self, name: str, now: datetime) -> int:
        self._last_key += 1
        self.put(Repository(self._last_key, name, now))
        return self._last_key

    def _list(self, key: int, name: str, text: str | None) -> None:
        records = {other: listed for other, listed in self[key].records.items() if other != name}
        self._by_listing.pop(name, None)
        self.put(replace(self[key], records=records if text is None else records | {name: text}))

    def _unlist(self, name: str) -> None:
        repository = self[key := self._by_listing[name]]
        # An entry left behind under a former name must not bring back what was removed under the present one.
        # An entry with an id is no such leftover: it may be the new name, which GitHub has yet to confirm.
        others = (listing for other, listing in repository.records.items() if other != name)
        shadows = name == repository.name.lower() and any(record_from_json(one)[0] is None for one in others)
        self._list(key, name, _NOTHING if shadows else None)

    def _identify(self, name: str, identity: Identity, now: datetime) -> None:
        if (key := self._by_listing.get(name)) is None:
            return
        holder = self[key]
        home = self._by_id.get(identity.id) or (key if holder.github_id is None else self._create(name, now))
        if home != key:
            self._list(key, name, None)
            self._list(home, name, holder.records[name])
            if holder.github_id is None and not self[key].records:
                self._changes.merged[key] = home
                # Its row stays, so that its key is never reused and whatever still refers to it finds it.
                self.put(replace(self[key], name=f"{holder.name} (merged)"))
        known = self[home]
        named = replace(
            known, github_id=identity.id, name=identity.name, default_branch=identity.default_branch
        )
        if named != known:
            self._by_name.pop(known.name.lower(), None)
            self.put(named)


def _dated(repository: Repository, earlier: list[Repository], now: datetime) -> Repository:
    """Notes when each schedule was first seen: when an earlier form of the repository had it, or else now."""
    seen = {
        schedule_key(job.workflow, entry.schedule): job.first_seen(entry.schedule)
        for form in reversed(earlier)
        for job in form.jobs
        for entry in job.entries
    }
    if not seen:
        return replace(repository, registered_at=now, added_at={})
    keys = (schedule_key(job.workflow, entry.schedule) for job in repository.jobs for entry in job.entries)
    times = {key: seen.get(key, now) for key in keys}
    return replace(
        repository, added_at={key: at for key, at in times.items() if at != repository.registered_at}
    )
