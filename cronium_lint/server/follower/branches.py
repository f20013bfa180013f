"""Works out which changes to default branches call for an alert about an error, or for a commit status."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import sha256

from cronium_lint.model.names import owner_of
from cronium_lint.model.run import Identity
from cronium_lint.model.workflow_error import WorkflowError
from cronium_lint.registry.export import Export
from cronium_lint.server.model.branch import NO_ANNOTATIONS, BranchUpdate
from cronium_lint.server.model.job import Repository


@dataclass(frozen=True)
class BranchReading:
    """A default branch, as a scan or verification has read it."""

    identity: Identity
    export: Export
    commit: str | None


@dataclass(frozen=True)
class ScanReport:
    """What one scan has read."""

    readings: Sequence[BranchReading]
    unread: Collection[str]  # owners and repositories, in lower case


@dataclass(frozen=True)
class _Reported:
    """What the dispatcher has been told about a branch."""

    name: str = ""
    errors: Mapping[str, WorkflowError] = field(default_factory=dict)
    digest: str = NO_ANNOTATIONS  # of the annotations that its last commit status was about


_NOTHING = _Reported()


class BranchTracker:
    """Turns readings of default branches into updates for the dispatcher. It starts from the ledger.

    `status_digests` are by repository key, and are None if commit statuses are switched off.
    """

    def __init__(self, repositories: Iterable[Repository], status_digests: Mapping[int, str] | None) -> None:
        self._wants_statuses = status_digests is not None
        self._unsent: dict[int, BranchUpdate | None] = {}
        self._reported: dict[int, _Reported] = {}
        digests = status_digests or {}
        for repository in repositories:
            digest = digests.get(repository.key, NO_ANNOTATIONS)
            if repository.github_id and (repository.errors or digest):
                self._reported[repository.github_id] = _Reported(repository.name, repository.errors, digest)

    def has_errors(self, github_id: int) -> bool:
        return bool(self._reported.get(github_id, _NOTHING).errors)

    def has_changed(self, reading: BranchReading) -> bool:
        reported = self._reported.get(reading.identity.id, _NOTHING)
        was_renamed = bool(reported.errors) and reported.name != reading.identity.name
        errors_differ = reading.export.errors != reported.errors
        return errors_differ or was_renamed or self._digest_after(reading) != reported.digest

    def note(self, reading: BranchReading) -> None:
        """Take in a branch whose schedules are in force."""
        if not self.has_changed(reading):
            return
        identity = reading.identity
        errors = reading.export.errors
        digest = self._digest_after(reading)
        if digest == self._reported.get(identity.id, _NOTHING).digest:
            self._unsent[identity.id] = BranchUpdate(identity, errors)
        else:
            self._unsent[identity.id] = BranchUpdate(identity, errors, reading.commit, digest)
        self._reported[identity.id] = _Reported(identity.name, errors, digest)

    def keep_only(self, github_ids: Collection[int], unread: Collection[str] = ()) -> None:
        """End the errors of all other branches, since nothing will show when they are mended.

        Those of the `unread` owners and repositories stay too.
        """
        for github_id, reported in self._reported.items():
            is_unread = reported.name.lower() in unread or owner_of(reported.name) in unread
            if reported.errors and github_id not in github_ids and not is_unread:
                self._reported[github_id] = _Reported(digest=reported.digest)
                self._unsent[github_id] = None

    def take(self) -> dict[int, BranchUpdate | None]:
        """Return the updates since the last call, by GitHub's id."""
        unsent = self._unsent
        self._unsent = {}
        return unsent

    def _digest_after(self, reading: BranchReading) -> str:
        if self._wants_statuses and reading.commit:
            return _digest_of(reading.export)
        return self._reported.get(reading.identity.id, _NOTHING).digest


def _digest_of(export: Export) -> str:
    """Return a key for a branch's annotations, which stays the same when they only move to other lines.

    It is stored. If it changed, every repository would get its status again.
    """
    if not export.workflows and not export.errors:
        return NO_ANNOTATIONS
    content: dict[str, object] = {}
    for workflow, entries in export.workflows.items():
        content[workflow] = [(entry["schedule"], entry["options"]) for entry in entries]
    for workflow, error in export.errors.items():
        content[workflow] = error.message
    return sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]
