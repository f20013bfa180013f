"""Syncing: applying an edit to the registry, and working out what it changed."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from cronium_lint.model.workflow_error import WorkflowError
from cronium_lint.registry.document import Document, empty_registry, record_id, record_workflows
from cronium_lint.registry.export import RepositoryExport, jobs_in
from cronium_lint.registry.stores import Store


@dataclass(frozen=True)
class EditResult:
    """A registry after an edit, with the repositories that the edit read and those that it couldn't."""

    document: Document
    read: Sequence[RepositoryExport] = ()
    unread: Mapping[str, Exception] = field(default_factory=dict)  # by owner or repository


Edit = Callable[[Document], EditResult]


@dataclass(frozen=True)
class Difference:
    """The names of the jobs that differ between two registries."""

    added: list[str]
    changed: list[str]
    removed: list[str]


@dataclass(frozen=True)
class Displaced:
    """A record that was dropped because another repository has taken its name."""

    name: str
    id: int
    workflows: list[str]

    def __str__(self) -> str:
        return (
            f"{self.name} now names another repository, so the jobs of repository {self.id} were removed "
            f"and NO LONGER RUN: {', '.join(self.workflows)}. If it was renamed, sync it under its new name"
        )


@dataclass(frozen=True)
class SyncResult:
    """What a sync did, or would do if it was only a check."""

    changed: bool
    difference: Difference
    jobs: int  # how many the registry has afterwards
    errors: Mapping[str, WorkflowError]  # by job
    unread: Mapping[str, str]  # by owner or repository
    displaced: Sequence[Displaced]
    read: Sequence[RepositoryExport]


class _Attempt(NamedTuple):
    """One application of an edit."""

    before: Document
    edited: EditResult


def sync(store: Store, edit: Edit, subject: str, *, check: bool = False) -> SyncResult:
    """Apply an edit to the registry. With `check`, write nothing. `subject` goes into the commit message.

    If another writer gets in first, `edit` is called again. It must read its source anew each time, so that
    a retry can't publish what has gone stale.
    """
    attempts: list[_Attempt] = []

    def change(document: Document) -> Document:
        edited = edit(document)
        attempts.append(_Attempt(document, edited))
        return edited.document

    if check:
        current = store.read() or empty_registry()
        changed = change(current) != current
    else:
        changed = store.update(change, f"Sync {subject}")

    before, edited = attempts[-1]
    return SyncResult(
        changed=changed,
        difference=_difference(before, edited.document),
        jobs=len(jobs_in(edited.document)),
        errors=_errors_by_job(edited.read),
        unread={name: str(error) for name, error in edited.unread.items()},
        displaced=_displaced_records(before, edited),
        read=edited.read,
    )


def _difference(before: Document, after: Document) -> Difference:
    old_jobs = jobs_in(before)
    new_jobs = jobs_in(after)
    in_both = old_jobs.keys() & new_jobs.keys()
    return Difference(
        added=sorted(new_jobs.keys() - old_jobs.keys()),
        changed=sorted(job for job in in_both if old_jobs[job] != new_jobs[job]),
        removed=sorted(old_jobs.keys() - new_jobs.keys()),
    )


def _errors_by_job(read: Sequence[RepositoryExport]) -> dict[str, WorkflowError]:
    errors = {}
    for repository in read:
        if repository.export is None:
            continue
        for workflow, error in repository.export.errors.items():
            errors[f"{repository.name}/{workflow}"] = error
    return errors


def _displaced_records(before: Document, edited: EditResult) -> list[Displaced]:
    remaining_ids = {record_id(record) for record in edited.document["repositories"].values()}
    current_ids = {repository.name.lower(): repository.id for repository in edited.read}
    displaced = []
    for name, record in before["repositories"].items():
        old_id = record_id(record)
        if not old_id or old_id in remaining_ids:
            continue
        current_id = current_ids.get(name.lower())
        if current_id is not None and current_id != old_id:
            displaced.append(Displaced(name, old_id, workflows=sorted(record_workflows(record))))
    return displaced
