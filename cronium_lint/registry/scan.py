"""The scan, which exports whole organizations.

What can't be read is left as it is in the registry. It is never taken to be absent.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from cronium_lint.base.errors import CroniumError, Rejected
from cronium_lint.github.client import GitHub
from cronium_lint.github.errors import GitHubError, is_not_found
from cronium_lint.github.organizations import Folder, ListedRepository, folder_ids, folders, list_repositories
from cronium_lint.github.repositories import identify
from cronium_lint.model.forge import Forge
from cronium_lint.model.names import is_repository_name, owner_of
from cronium_lint.model.run import Identity
from cronium_lint.registry.document import Document, record_id, record_workflows
from cronium_lint.registry.export import Export, RepositoryExport, export_files, jobs_in, with_repositories
from cronium_lint.registry.scan_cache import ScanCache
from cronium_lint.registry.sync import Edit, EditResult

# Called after each repository, with its owner, how many of the owner's are done, and how many there are.
Progress = Callable[[str, int, int], None]

# A mass removal is one of more than this many jobs, and of more than this share of the registry.
_MASS_REMOVAL_JOBS = 10
_MASS_REMOVAL_SHARE = 1 / 5


class MassRemoval(Rejected):
    """A scan that would remove so many jobs that the credential has more likely lost access to them."""


def scan_edit(
    github: GitHub, owners: Sequence[str], cache: ScanCache, progress: Progress, *, allow_mass_removal: bool
) -> Edit:
    """Return an edit for `sync` that scans `owners`, or every installation of the App if there are none."""

    def edit(document: Document) -> EditResult:
        require_scannable(github)
        result = _Scan(github, cache, progress).run(owners, document)
        could_read_any = any(repository.export for repository in result.read)
        if result.unread and not could_read_any:
            name, error = next(iter(result.unread.items()))
            raise GitHubError(f"can't scan {name}: {error.message}", error.fix or "nothing was changed")

        document = _with_ids_of_renamed(document, result)
        updated = with_repositories(document, result.read, result.gone)
        if not allow_mass_removal:
            _check_for_mass_removal(document, updated)
        return EditResult(updated, result.read, result.unread)

    return edit


def require_scannable(github: GitHub) -> None:
    if github.server.forge is Forge.GITEA:
        raise CroniumError("Gitea can't be scanned", "switch scan off, and run 'cronium sync' on each clone")


@dataclass
class _ScanResult:
    """What a scan has found."""

    read: list[RepositoryExport] = field(default_factory=list)
    gone: set[str] = field(default_factory=set)  # the names of the records to drop
    renamed: dict[str, int] = field(default_factory=dict)  # ids, by former name
    unread: dict[str, GitHubError] = field(default_factory=dict)  # by owner or repository


class _Scan:
    """One pass over some owners' repositories."""

    def __init__(self, github: GitHub, cache: ScanCache, progress: Progress) -> None:
        self._github = github
        self._cache = cache
        self._progress = progress
        self._result = _ScanResult()

    def run(self, owners: Sequence[str], registry: Document) -> _ScanResult:
        """Export the owners' repositories, and find out which of those in the registry are gone."""
        records = {
            name: record for name, record in registry["repositories"].items() if is_repository_name(name)
        }
        if not owners:
            owners = self._github.credentials.installed_on()
            for name in records:
                if owner_of(name) not in owners:
                    self._result.gone.add(name)

        listed_owners = set()
        listed: list[Identity] = []
        for owner in dict.fromkeys(owner.lower() for owner in owners):  # each once, in the given order
            try:
                repositories = list_repositories(self._github, owner)
            except GitHubError as error:
                self._result.unread[owner] = error
                continue
            listed_owners.add(owner)
            listed.extend(repository.identity for repository in repositories)
            self._read_owner(owner, repositories)

        records_to_check = {name: records[name] for name in records if owner_of(name) in listed_owners}
        self._find_gone(records_to_check, listed)
        self._cache.save()
        return self._result

    def _read_owner(self, owner: str, repositories: Sequence[ListedRepository]) -> None:
        active = [repository for repository in repositories if repository.is_scanned]
        for done, exported in enumerate(self._export_each(owner, active), start=1):
            self._result.read.append(exported)
            self._progress(owner, done, len(active))

    def _export_each(
        self, owner: str, repositories: Sequence[ListedRepository]
    ) -> Iterator[RepositoryExport]:
        """Yield each repository's export. Only uncached folders are downloaded."""
        uncached = []
        for repository, folder in folder_ids(self._github, owner, repositories):
            if isinstance(folder, GitHubError):
                yield self._note_unread(repository.identity, folder)
            elif not folder.oid:
                yield _exported(repository.identity, folder, export_files({}))
            else:
                cached = self._cache.get(folder.oid)
                if cached is None:
                    uncached.append(repository)
                else:
                    yield _exported(repository.identity, folder, cached)

        for repository, folder in folders(self._github, owner, uncached):
            if isinstance(folder, GitHubError):
                yield self._note_unread(repository.identity, folder)
            else:
                export = self._cache.put(folder.oid, export_files(folder.files))
                yield _exported(repository.identity, folder, export)

    def _note_unread(self, identity: Identity, error: GitHubError) -> RepositoryExport:
        self._result.unread[identity.name] = error
        return RepositoryExport(identity.name, identity.id, export=None)

    def _find_gone(self, records: Mapping[str, object], listed: Sequence[Identity]) -> None:
        """Note which of the records to drop, given all the repositories that their owners list."""
        by_name = {identity.name.lower(): identity for identity in listed}
        by_id: dict[int | None, Identity] = {identity.id: identity for identity in listed}
        for name, record in records.items():
            identity = by_id.get(record_id(record)) or by_name.get(name.lower())
            if identity is None:
                self._check_unlisted(name, listed_ids=by_id.keys())
            elif identity.archived:
                self._result.gone.add(name)

    def _check_unlisted(self, name: str, listed_ids: Collection[int | None]) -> None:
        """Ask GitHub about a registered repository that wasn't listed, before dropping it.

        A list that is paged while repositories come and go can miss one.
        """
        try:
            identity = identify(self._github, name)
            if identity.id in listed_ids:
                self._result.renamed[name] = identity.id
                self._result.gone.add(name)
            elif identity.archived or not self._github.credentials.covers(name):
                self._result.gone.add(name)
        except GitHubError as error:
            if is_not_found(error):
                self._result.gone.add(name)
            else:
                self._result.unread[name] = error


def _exported(identity: Identity, folder: Folder, export: Export) -> RepositoryExport:
    return RepositoryExport(
        identity.name, identity.id, export, default_branch=identity.default_branch, commit=folder.commit
    )


def _with_ids_of_renamed(document: Document, result: _ScanResult) -> Document:
    """Return the registry with ids in the records of renamed repositories that lack one.

    A record needs its id to follow the repository to its new name. It gets none if that name already has
    a record.
    """
    records = dict(document["repositories"])
    registered_names = {name.lower() for name in records}
    registered_ids = set()
    for repository in result.read:
        if repository.name.lower() in registered_names:
            registered_ids.add(repository.id)

    for former_name, repository_id in result.renamed.items():
        record = records[former_name]
        if repository_id not in registered_ids and record_workflows(record) and record_id(record) is None:
            records[former_name] = {**record, "id": repository_id}
    return {**document, "repositories": records}


def _check_for_mass_removal(before: Document, after: Document) -> None:
    total = len(jobs_in(before))
    removed = _count_removed_jobs(before, after)
    if removed > _MASS_REMOVAL_JOBS and removed > total * _MASS_REMOVAL_SHARE:
        raise MassRemoval(
            f"the scan would remove {removed:,} of the registry's {total:,} jobs, so nothing was changed",
            "check that the credential still reaches them, or pass --allow-mass-removal",
        )


def _count_removed_jobs(before: Document, after: Document) -> int:
    """Return how many jobs are gone. Those of a renamed repository don't count."""
    by_id = {}
    by_name = {}
    for name, record in after["repositories"].items():
        by_name[name.lower()] = record
        if record_id(record):
            by_id[record_id(record)] = record

    removed = 0
    for name, old_record in before["repositories"].items():
        new_record = by_id.get(record_id(old_record)) or by_name.get(name.lower())
        removed += len(record_workflows(old_record).keys() - record_workflows(new_record).keys())
    return removed
