"""The scans of `dispatch --scan`. Nobody reads their exit status, so what goes wrong becomes a trouble."""

import logging
import os
from collections.abc import Collection, Sequence
from queue import SimpleQueue

from cronium_lint.base.durations import MINUTE
from cronium_lint.base.errors import CroniumError
from cronium_lint.base.text import count, listed
from cronium_lint.github.client import GitHub
from cronium_lint.model.names import owner_of, owners_of
from cronium_lint.model.run import Identity
from cronium_lint.registry.document import Document
from cronium_lint.registry.scan import MassRemoval, scan_edit
from cronium_lint.registry.scan_cache import ScanCache
from cronium_lint.registry.stores import open_store
from cronium_lint.registry.sync import EditResult, SyncResult, sync
from cronium_lint.server.follower.branches import BranchReading, ScanReport
from cronium_lint.server.ledger.ledger import Ledger
from cronium_lint.server.model.trouble import Source, Trouble
from cronium_lint.server.service.options import DispatchOptions

log = logging.getLogger(__name__)

# The keys of its troubles.
_FAILURE = "scan/failure"
_MASS_REMOVAL = "scan/removal"
_UNREAD = "scan/unread"

_ALERT_AFTER = 15 * MINUTE  # several scans in a row
_MOST_UNREAD_NAMED = 5


class Scanner:
    """Keeps the registry up to date with the organizations' workflows, and reports to the follower."""

    def __init__(
        self,
        options: DispatchOptions,
        ledger: Ledger,
        github: GitHub,
        cache: ScanCache,
        reports: SimpleQueue[ScanReport],
    ) -> None:
        self._reports = reports
        self._options = options
        self._ledger = ledger
        self._github = github
        self._store = open_store(options.settings, os.environ)
        self._cache = cache
        self._owners_scanned: set[str] = set()  # an owner stays of interest after its last job has gone

    def scan(self) -> None:
        """Scan once. An open trouble that this scan couldn't look into stays open."""
        with self._ledger.read() as tx:
            before = tx.troubles.of(Source.SCANNER)
        try:
            result = sync(self._store, self._edit, self._subject())
        except MassRemoval as error:
            found = [Trouble(_MASS_REMOVAL, "A scan stopped short of a mass removal", str(error))]
            unchecked = [trouble for trouble in before if trouble.key != _FAILURE]
        except CroniumError as error:
            found = [Trouble(_FAILURE, "Scans are failing", str(error), _ALERT_AFTER)]
            unchecked = before
        else:
            self._owners_scanned |= {owner_of(repository.name) for repository in result.read}
            _log_changes(result)
            found = _troubles_in(result)
            unread = {name.lower() for name in result.unread}
            unchecked = [trouble for trouble in before if _may_lie_in(trouble, unread)]
            self._reports.put(ScanReport(_readings_in(result), unread))

        with self._ledger.write() as tx:
            tx.troubles.replace(Source.SCANNER, unchecked + found, self._ledger.clock())

    def _subject(self) -> str:
        """Return what is scanned, in words for the registry's commit message."""
        if self._options.settings.org:
            return ", ".join(self._options.settings.org)
        if self._github.credentials.is_app:
            return "every installation"
        return "every owner in the registry"

    def _edit(self, document: Document) -> EditResult:
        edit = scan_edit(
            self._github,
            self._owners(document),
            self._cache,
            progress=lambda *_: None,
            allow_mass_removal=self._options.allow_mass_removal,
        )
        return edit(document)

    def _owners(self, document: Document) -> Sequence[str]:
        """Return the owners to scan. For an App, none means all its installations."""
        if self._options.settings.org or self._github.credentials.is_app:
            return self._options.settings.org
        registered = owners_of(document["repositories"])
        owners = sorted(registered | self._owners_scanned)
        if not owners:
            raise CroniumError("there is no organization to scan", "name one with --org or the setting org")
        return owners


def _log_changes(result: SyncResult) -> None:
    for displaced in result.displaced:
        log.warning("%s", displaced)
    if result.changed:
        jobs = result.difference
        added = count(len(jobs.added), "job")
        log.info("scanned: %s added, %d changed, %d removed", added, len(jobs.changed), len(jobs.removed))


def _readings_in(result: SyncResult) -> list[BranchReading]:
    readings = []
    for read in result.read:
        if read.export and read.id and read.default_branch:
            identity = Identity(read.id, read.name, read.default_branch)
            readings.append(BranchReading(identity, read.export, read.commit))
    return readings


def _troubles_in(result: SyncResult) -> list[Trouble]:
    if not result.unread:
        return []
    lines = [f"{name}: {error}" for name, error in result.unread.items()]
    detail = listed(lines[:_MOST_UNREAD_NAMED])
    return [Trouble(_UNREAD, "Scans can't read every repository", detail, _ALERT_AFTER)]


def _may_lie_in(trouble: Trouble, unread: Collection[str]) -> bool:
    """Return whether the trouble may still be there, in a whole owner that couldn't be read."""
    return trouble.key == _MASS_REMOVAL and any("/" not in name for name in unread)
