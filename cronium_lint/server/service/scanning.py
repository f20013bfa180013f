"""The dispatcher's own scan of organizations."""

import logging
import os
from collections.abc import Callable, Collection

from cronium_lint.base.durations import MINUTE
from cronium_lint.base.errors import CroniumError
from cronium_lint.base.text import listed
from cronium_lint.github.client import GitHub
from cronium_lint.model.names import is_repository_name, owner_of
from cronium_lint.registry.document import Document
from cronium_lint.registry.scan import MassRemoval, scan_edit
from cronium_lint.registry.scan_cache import ScanCache, cache_path
from cronium_lint.registry.stores import open_store
from cronium_lint.registry.sync import EditResult, sync
from cronium_lint.server.ledger.ledger import Ledger
from cronium_lint.server.model.trouble import Trouble
from cronium_lint.server.service.options import DispatchOptions

log = logging.getLogger(__name__)

SCAN_EVERY = 3 * MINUTE

_WORKFLOW = "scan/workflow/"
_PATIENCE = 15 * MINUTE  # several scans in a row


class Scanner:
    def __init__(self, orders: DispatchOptions, ledger: Ledger, github: GitHub) -> None:
        self._orders, self._ledger, self._github = orders, ledger, github
        self._store = open_store(orders.settings, os.environ)
        self._cache = ScanCache(cache_path(os.environ, "scan", orders.settings.api_url))
        self._subject = ", ".join(orders.owners) or (
            "every installation" if github.credentials.is_app else "every owner in the registry"
        )
        self._scanned: set[str] = set()  # an owner stays of interest after its last job has gone

    def scan(self) -> None:
        """Nobody reads a scan's exit status, so what it finds wrong becomes an alert."""
        try:
            synced = sync(self._store, self._edit, self._subject)
        except MassRemoval as error:
            trouble = Trouble("scan/removal", "A scan stopped short of a mass removal", str(error))
            self._report([trouble], lambda key: key == "scan/failure")
            return
        except CroniumError as error:
            trouble = Trouble("scan/failure", "Scans are failing", str(error), _PATIENCE)
            self._report([trouble], lambda key: False)
            return
        self._scanned |= {owner_of(one.name) for one in synced.read}
        for lost in synced.displaced:
            log.warning("%s", lost)
        if synced.changed:
            change = synced.difference
            log.info(
                "scanned: %d jobs added, %d changed, %d removed",
                *map(len, (change.added, change.changed, change.removed)),
            )
        troubles = [
            Trouble(_WORKFLOW + job, f"{job} has an error, so its schedules aren't updated", error)
            for job, error in synced.errors.items()
        ]
        if synced.unread:
            detail = listed(f"{name}: {error}" for name, error in list(synced.unread.items())[:5])
            troubles.append(Trouble("scan/unread", "Scans can't read every repository", detail, _PATIENCE))
        unread = {name.lower() for name in synced.unread}
        self._report(troubles, lambda key: not _is_hidden(key, unread))

    def _edit(self, document: Document) -> EditResult:
        owners = self._orders.owners
        if not owners and not self._github.credentials.is_app:
            registered = map(owner_of, filter(is_repository_name, document["repositories"]))
            if not (owners := sorted({*registered, *self._scanned})):
                raise CroniumError(
                    "--scan has no organization to scan", "name one with --org, or use a GitHub App"
                )
        allowed = self._orders.allow_mass_removal
        edit = scan_edit(self._github, owners, self._cache, lambda *_: None, allow_mass_removal=allowed)
        return edit(document)

    def _report(self, troubles: list[Trouble], is_over: Callable[[str], bool]) -> None:
        """Also resolves those of the other scan troubles for whose key `is_over` holds."""
        with self._ledger.write() as tx:
            others = {one.key for one in tx.troubles.all()} - {one.key for one in troubles}
            over = [Trouble(key) for key in sorted(others) if key.startswith("scan/") and is_over(key)]
            for trouble in (*troubles, *over):
                tx.troubles.report(trouble, self._ledger.clock())


def _is_hidden(key: str, unread: Collection[str]) -> bool:
    """Whether the trouble may still be there, in an owner or a repository that couldn't be read."""
    if key.startswith(_WORKFLOW):
        repository = key.removeprefix(_WORKFLOW).rpartition("/")[0].lower()
        return repository in unread or owner_of(repository) in unread
    return key == "scan/removal" and any("/" not in name for name in unread)
