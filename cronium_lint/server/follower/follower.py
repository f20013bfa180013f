"""The registry follower, which tells the dispatcher what has changed and can be trusted.

Without `verify`, a record is in force as soon as it is read. With `verify`, the registry only says where to
look, since whoever can push to it can write anything: what the default branch says is put in force.
"""

import logging
import random
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from queue import SimpleQueue

from cronium_lint.base.durations import MINUTE, SECOND
from cronium_lint.base.instants import Clock
from cronium_lint.github.errors import (
    CredentialRefused,
    GitHubError,
    NotInstalled,
    RateLimited,
    Refused,
    is_not_found,
)
from cronium_lint.model.run import Identity
from cronium_lint.registry.document import Document, RegistryError, RegistryUnreachable
from cronium_lint.registry.export import Export
from cronium_lint.registry.stores import FileStore, Store, read_existing
from cronium_lint.server.follower.answers import Found
from cronium_lint.server.follower.branches import BranchReading, BranchTracker, ScanReport
from cronium_lint.server.follower.lookups import Lookups
from cronium_lint.server.follower.records import (
    RegistryRecord,
    describe_disagreement,
    describe_wrong_id,
    is_in_force,
    read_records,
    workflows_on_branch,
)
from cronium_lint.server.follower.update_builder import UpdateBuilder
from cronium_lint.server.model.job import Repository, record_to_json
from cronium_lint.server.model.trouble import (
    ENTRY_PREFIX,
    IDENTITY_PREFIX,
    VERIFY_PREFIX,
    Source,
    Trouble,
    credential_key,
)
from cronium_lint.server.model.update import RegistryUpdate

log = logging.getLogger(__name__)

_REGISTRY = "registry"  # the key of a trouble

_SYNC_LAG = 10 * MINUTE  # an honest sync follows its merge within this
_UNREACHABLE_ALERT_AFTER = 2 * MINUTE
_RETRY = MINUTE
_REFRESH = 15 * MINUTE
_REFRESH_SPACING = 3.6 * SECOND  # by REST: at most 1,000 requests an hour, however many repositories
_VERIFY_BY_GRAPHQL = 2.5 * MINUTE  # so that a change is noticed within 3 minutes
_VERIFY_BY_REST = 14.5 * MINUTE  # and within 15
_RENAME_TIMEOUT_SECONDS = 1


@dataclass(slots=True)
class _Followed:
    """All that the follower knows about one repository name."""

    key: str  # the name in lower case
    record: RegistryRecord | None = None  # what the registry says
    in_force: str | None = None  # the record that the dispatcher has been given, as JSON
    identity: Identity | None = None  # what GitHub last said
    export: Export | None = None  # what the default branch last said
    is_unverified: bool = False  # the default branch hasn't been seen to agree with `record`
    failing_since: datetime | None = None  # when verifying it first failed
    trouble: Trouble | None = None

    @property
    def name(self) -> str:
        """The name as the registry spells it."""
        if self.record:
            return self.record.name
        return self.key

    @property
    def is_live(self) -> bool:
        """Whether the registry or the dispatcher still has it."""
        return self.record is not None or self.in_force is not None


class RegistryFollower:
    """Polls the registry and GitHub. It starts from the repositories and open troubles in the ledger.

    Under --scan, it also takes the reports of `scans`, since the registry holds neither errors nor commits.
    """

    def __init__(
        self,
        store: Store,
        lookups: Lookups,
        repositories: Iterable[Repository],
        troubles: Sequence[Trouble],
        clock: Clock,
        branches: BranchTracker,
        scans: SimpleQueue[ScanReport] | None = None,
    ) -> None:
        self._store = store
        self._branches = branches
        self._scans = scans
        self._scanned: list[BranchReading] = []  # the last scan's changes that aren't in force yet
        self._may_have_lost_branch = False  # a name has gone, or has passed to another repository
        self._lookups = lookups
        self._clock = clock
        self._followed: dict[str, _Followed] = {}
        self._update = UpdateBuilder(troubles)

        self._next_read = time.monotonic()
        self._revision: object = None
        self._must_read = True  # even if the revision is the same
        self._has_been_read = False
        self._number_of_records = 0

        self._registry_trouble: Trouble | None = None
        self._entry_troubles: list[Trouble] = []

        for repository in repositories:
            self._start_from_repository(repository)
        for trouble in troubles:
            self._start_from_trouble(trouble)
        if scans is None and not lookups.verifies:
            branches.keep_only(())

    @property
    def is_settled(self) -> bool:
        """Whether every change seen so far has been handed over, or has been tried and must wait."""
        return not (self._lookups.verifies and self._lookups.has_urgent)

    def poll(self, timeout: float = 0) -> RegistryUpdate:
        """Return what has changed since the last poll. Waits for GitHub for up to `timeout` seconds."""
        if time.monotonic() >= self._next_read:
            self._next_read = time.monotonic() + self._store.poll_interval.total_seconds()
            self._read_registry()
        while self._scans and not self._scans.empty():
            self._handle_scan(self._scans.get())

        if self._may_be_in_a_rename():  # which should reach the dispatcher as one update
            timeout = max(timeout, _RENAME_TIMEOUT_SECONDS)
        for key, answer in self._lookups.collect(self._clock(), timeout):
            if isinstance(answer, GitHubError):
                self._handle_failure(self._follow(key), answer)
            else:
                self._handle_found(self._follow(key), answer)
        self._drop_lost_branches()
        return self._update.take(self._current_troubles(), self._scopes_in_use(), self._branches.take())

    def _start_from_repository(self, repository: Repository) -> None:
        records: dict[str, str | None] = dict(repository.records)
        if repository.errors and not records and self._lookups.verifies:
            records[repository.name.lower()] = None  # the registry doesn't have it, and won't lead us to it
            self._lookups.schedule(repository.name.lower(), self._clock())
        for key, record in records.items():
            followed = self._follow(key)
            followed.in_force = record or followed.in_force
            if repository.github_id and repository.default_branch:
                followed.identity = Identity(repository.github_id, repository.name, repository.default_branch)

    def _start_from_trouble(self, trouble: Trouble) -> None:
        """Keep a trouble until we have looked for ourselves, unless we will never look."""
        # Troubles of the other mode are left out on purpose, which ends them.
        prefix_of_this_mode = IDENTITY_PREFIX
        if self._lookups.verifies:
            prefix_of_this_mode = VERIFY_PREFIX
        if trouble.key == _REGISTRY:
            self._registry_trouble = trouble
        elif trouble.key.startswith(ENTRY_PREFIX):
            self._entry_troubles.append(trouble)
        elif trouble.key.startswith(prefix_of_this_mode):
            self._follow(trouble.key.removeprefix(prefix_of_this_mode)).trouble = trouble
        elif Source.DISPATCHER.owns(trouble):
            self._try_refused_credential(trouble)

    def _try_refused_credential(self, trouble: Trouble) -> None:
        """Look up one repository with the credential, which may have been replaced for this start."""
        for key in self._followed:
            if credential_key(self._lookups.scope(key)) == trouble.key:
                self._lookups.schedule_urgently(key)
                return

    # Reading the registry.

    def _read_registry(self) -> None:
        try:
            self._read_if_changed()
        except RegistryUnreachable as error:
            self._must_read = True
            self._next_read += 1  # a second later than usual, since every failed try writes to the ledger
            self._report_unusable(error, alert_after=_UNREACHABLE_ALERT_AFTER)
        except RegistryError as error:
            if not self._is_being_written():
                self._report_unusable(error, alert_after=timedelta())

    def _read_if_changed(self) -> None:
        revision = self._store.revision()
        if revision == self._revision and not self._must_read:
            return
        self._revision = revision
        self._must_read = False

        document = self._store.read()
        if document is None and not self._records_in_force():
            if self._scans is None:  # or else the first scan is about to write it
                log.warning("there is no registry at %s yet; 'cronium sync' writes it", self._store.location)
            return
        self._handle_document(document or read_existing(self._store))

    def _is_being_written(self) -> bool:
        """Return whether the file is still changing. Editors write in place, and half a file is no fault."""
        if not isinstance(self._store, FileStore):
            return False
        time.sleep(0.1)
        return self._store.revision() != self._revision

    def _report_unusable(self, error: RegistryError, alert_after: timedelta) -> None:
        title = "The registry can't be used, so no job is scheduled"
        if self._records_in_force():
            title = "The registry can't be used, so the last good one stays in force"
        self._registry_trouble = self._update.confirm(Trouble(_REGISTRY, title, str(error), alert_after))
        self._update.unsent.registry_error = str(error)

    def _handle_document(self, document: Document) -> None:
        reading = read_records(document, self._records_in_force())
        self._has_been_read = True
        self._update.unsent.names_changed = True
        self._registry_trouble = None
        self._entry_troubles = []
        for name, fault in reading.faults.items():
            title = f"The registry's entry for {name} can't be used, and keeps its last good form"
            self._entry_troubles.append(self._update.confirm(Trouble(ENTRY_PREFIX + name, title, fault)))

        # With no earlier records to compare with, everything that is in force needs a look too.
        had_no_records = self._number_of_records == 0
        self._number_of_records = len(reading.records)
        for key in reading.records:
            self._follow(key)
        for followed in list(self._followed.values()):
            record = reading.records.get(followed.key)
            if record != followed.record or (had_no_records and followed.in_force):
                followed.record = record
                self._handle_new_record(followed)
        self._report_scanned()

    def _handle_new_record(self, followed: _Followed) -> None:
        record = followed.record
        text = None
        if record:
            text = record.text
        if self._lookups.verifies:
            self._verify(followed, is_urgent=text != followed.in_force)
            return

        self._put_in_force(followed, followed.name, text)
        if record is None:
            self._forget(followed)
        elif followed.identity is None or describe_wrong_id(record, followed.identity):
            self._lookups.schedule_urgently(followed.key)
        else:
            self._end_trouble(followed)
            # At a random time, so that a restart doesn't look everything up at once.
            self._lookups.schedule(followed.key, self._clock() + random.random() * self._rest_interval())

    def _verify(self, followed: _Followed, *, is_urgent: bool) -> None:
        followed.is_unverified = True
        followed.failing_since = None
        if is_urgent:
            self._lookups.schedule_urgently(followed.key)
        else:
            self._lookups.schedule(followed.key, self._clock())

    # Handling a scan's report.

    def _handle_scan(self, report: ScanReport) -> None:
        self._read_registry()  # which the scan may just have written
        changed = [reading for reading in report.readings if self._branches.has_changed(reading)]
        if self._lookups.verifies:
            # A scan may be older than a look-up, so it only says where to look.
            for reading in changed:
                self._lookups.schedule_urgently(reading.identity.name.lower())
            return
        self._branches.keep_only({reading.identity.id for reading in report.readings}, report.unread)
        self._scanned = changed
        self._report_scanned()

    def _report_scanned(self) -> None:
        """Pass on each scanned branch once its schedules have come through the registry."""
        waiting = []
        for reading in self._scanned:
            key = reading.identity.name.lower()
            followed = self._followed.get(key) or _Followed(key)
            if is_in_force(key, reading.export, followed.in_force):
                self._branches.note(reading)
            else:
                waiting.append(reading)
        self._scanned = waiting

    # Handling GitHub's answers.

    def _handle_found(self, followed: _Followed, found: Found) -> None:
        self._update.note_credential_accepted(self._lookups.scope(followed.key))
        if followed.identity and followed.identity.id != found.identity.id:
            self._may_have_lost_branch = True
        is_unchanged = followed.identity == found.identity and followed.export == found.export
        if found.export is None:
            self._check_id(followed, found.identity)
        elif is_unchanged and not followed.is_unverified:
            self._mark_verified(followed)
        else:
            self._handle_default_branch(followed, found.identity, found.export)
        if found.export:
            self._branches.note(BranchReading(found.identity, found.export, found.commit))

        if followed.identity != found.identity:
            self._learn_identity(followed, followed.name, found.identity)
        awaits_mending = self._lookups.verifies and self._branches.has_errors(found.identity.id)
        if not followed.is_live and not awaits_mending:
            self._forget(followed)
            return
        wait = self._refresh_interval(found)
        if followed.is_unverified:
            wait = min(wait, self._retry_interval(followed))
        self._lookups.schedule(followed.key, self._clock() + wait)

    def _check_id(self, followed: _Followed, identity: Identity) -> None:
        if followed.record is None:
            return
        wrong_id = describe_wrong_id(followed.record, identity)
        if wrong_id:
            title = f"{followed.name} is not run: sync it again"
            followed.trouble = self._update.confirm(Trouble(IDENTITY_PREFIX + followed.key, title, wrong_id))
        else:
            self._end_trouble(followed)

    def _handle_default_branch(self, followed: _Followed, identity: Identity, export: Export) -> None:
        """Put what the branch says in force, whatever the registry says."""
        in_force = followed.in_force
        if followed.identity and followed.identity.id != identity.id:
            in_force = None  # a new repository under an old name inherits nothing
        workflows = workflows_on_branch(followed.key, export, in_force)
        text = None
        if workflows:
            text = record_to_json(identity.id, workflows, export.folder)
        followed.export = export
        followed.identity = None  # so that it is sent again, along with the record

        successor = self._followed.get(identity.name.lower())
        if successor and successor is not followed and successor.record:
            # It was renamed, and the registry has the new name too.
            if followed.in_force:  # else `text` lacks the last good forms, which the successor has
                self._put_in_force(successor, identity.name, text or successor.in_force)
                self._learn_identity(successor, identity.name, identity)
            self._put_in_force(followed, followed.name, None)
            self._mark_verified(followed)
            return

        self._put_in_force(followed, followed.name, text)
        disagreement = describe_disagreement(followed.record, identity, workflows)
        if disagreement:
            followed.is_unverified = True
            title = f"The registry disagrees with the default branch of {identity.name}"
            followed.trouble = self._update.confirm(
                Trouble(VERIFY_PREFIX + followed.key, title, disagreement, _SYNC_LAG)
            )
        else:
            self._mark_verified(followed)

    def _mark_verified(self, followed: _Followed) -> None:
        followed.is_unverified = False
        followed.failing_since = None
        self._end_trouble(followed)

    def _handle_failure(self, followed: _Followed, error: GitHubError) -> None:
        is_uninstalled = isinstance(error, NotInstalled)
        is_gone = is_uninstalled or is_not_found(error)
        if is_gone and followed.record is None:  # GitHub and the registry agree
            self._put_in_force(followed, followed.key, None)
            self._forget(followed)
            return

        # A refresh that is forbidden will go on failing. An outage is left to pass, or all would alert.
        is_forbidden = isinstance(error, Refused) and not isinstance(error, CredentialRefused) and not is_gone
        if self._lookups.verifies and is_forbidden:
            followed.is_unverified = True

        # Anyone can put a stranger's repository in the registry, and that says nothing about our credential.
        is_a_strangers = is_uninstalled and followed.in_force is None
        if isinstance(error, CredentialRefused) and not is_a_strangers:
            self._update.note_credential_refused(self._lookups.scope(followed.key), error)
        elif followed.is_unverified:
            title = f"{followed.key} can't be verified, and keeps the schedules that it had"
            followed.trouble = self._update.confirm(
                Trouble(VERIFY_PREFIX + followed.key, title, str(error), _SYNC_LAG)
            )

        if followed.is_unverified:
            wait = self._retry_interval(followed)
        elif self._lookups.verifies and not isinstance(error, CredentialRefused):
            wait = min(self._retry_interval(followed), _VERIFY_BY_REST)
        elif is_not_found(error):
            wait = self._rest_interval()
        else:
            wait = _RETRY
        if isinstance(error, RateLimited):
            self._lookups.schedule(followed.key, error.until)
        else:
            self._lookups.schedule(followed.key, self._clock() + wait)

    def _retry_interval(self, followed: _Followed) -> timedelta:
        """Return how soon to try verifying again: soon, until the trouble has lasted long enough to alert."""
        now = self._clock()
        if followed.failing_since is None:
            followed.failing_since = now
        if now - followed.failing_since > _SYNC_LAG + _RETRY:
            return _REFRESH
        return _RETRY

    def _refresh_interval(self, found: Found) -> timedelta:
        """Return how soon to look again. GraphQL is asked more often, since it spends no REST budget."""
        if self._lookups.verifies and found.by_graphql:
            return _VERIFY_BY_GRAPHQL
        if self._lookups.verifies:
            return _VERIFY_BY_REST
        if found.by_graphql:
            return _REFRESH
        return self._rest_interval()

    def _rest_interval(self) -> timedelta:
        """Return how often REST can afford to refresh each identity."""
        return max(_REFRESH, self._number_of_records * _REFRESH_SPACING)

    # Bookkeeping.

    def _follow(self, key: str) -> _Followed:
        if key not in self._followed:
            self._followed[key] = _Followed(key)
        return self._followed[key]

    def _forget(self, followed: _Followed) -> None:
        del self._followed[followed.key]
        self._lookups.cancel(followed.key)
        self._may_have_lost_branch = True
        self._update.unsent.names_changed = True

    def _records_in_force(self) -> dict[str, str]:
        return {key: followed.in_force for key, followed in self._followed.items() if followed.in_force}

    def _may_be_in_a_rename(self) -> bool:
        """Return whether a name has just gone, and one that has changed is not identified."""
        if None not in self._update.unsent.records.values():
            return False
        for name in self._update.unsent.records:
            followed = self._followed.get(name.lower())
            if followed is None or followed.identity is None:
                return True
        return False

    def _put_in_force(self, followed: _Followed, name: str, text: str | None) -> None:
        if followed.in_force != text:
            followed.in_force = text
            self._update.unsent.records[name] = text

    def _learn_identity(self, followed: _Followed, name: str, identity: Identity) -> None:
        followed.identity = identity
        self._update.unsent.identities[name] = identity

    def _end_trouble(self, followed: _Followed) -> None:
        if followed.trouble:
            followed.trouble = None
            self._update.unsent.troubles_may_have_ended = True

    def _drop_lost_branches(self) -> None:
        """Stop tracking what no name leads to. This waits until a rename's new name has been looked up."""
        if self._may_have_lost_branch and self._lookups.verifies and self.is_settled:
            self._may_have_lost_branch = False
            identities = [followed.identity for followed in self._followed.values()]
            self._branches.keep_only({identity.id for identity in identities if identity})

    def _scopes_in_use(self) -> Iterator[str]:
        for key, followed in self._followed.items():
            if followed.is_live:
                yield self._lookups.scope(key)

    def _current_troubles(self) -> Iterator[Trouble]:
        yield from self._entry_troubles
        if self._registry_trouble:
            yield self._registry_trouble
        for followed in self._followed.values():
            has_left = self._has_been_read and not followed.is_live
            if followed.trouble and not has_left:
                yield followed.trouble
