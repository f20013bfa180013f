"""The alert that the ledger is failing. It goes straight to its channel, as the outbox is in the ledger."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path

from cronium_lint.base.errors import CroniumError
from cronium_lint.base.locations import is_postgresql_url
from cronium_lint.base.redaction import redact
from cronium_lint.base.settings import Settings
from cronium_lint.model.options import DEFAULT_CHANNEL
from cronium_lint.registry.scan_cache import cache_path
from cronium_lint.server.ledger.lease import LeaseLost
from cronium_lint.server.ledger.ledger import LedgerError
from cronium_lint.server.model.alert import Alert

log = logging.getLogger(__name__)

_TITLE = "cronium can't use its ledger"


class LedgerAlarm:
    """Sends one alert when the ledger fails, and one when it works again.

    In between, an empty marker file tells the host's other processes that the alarm is raised. The marker
    changes only after its alert has arrived, so a crash may repeat an alert but loses none.
    """

    def __init__(self, settings: Settings, *, dry_run: bool) -> None:
        self._url = None
        if not dry_run:
            self._url = settings.channels.get(DEFAULT_CHANNEL)
        self._marker = _marker_path(settings)
        self._unrecorded: bool | None = None  # whether it is raised, if the marker couldn't be changed
        if self._url:
            with suppress(OSError):  # now, because a full disk has room for an empty file but not a folder
                self._make_folder()

    @property
    def is_raised(self) -> bool:
        if self._unrecorded is not None:
            return self._unrecorded
        try:
            return self._marker.exists()
        except OSError:
            return False

    @contextmanager
    def raised_on_failure(self) -> Iterator[None]:
        """Raise the alarm if the block ends with a failure of the ledger, which is then passed on."""
        try:
            yield
        except LeaseLost:
            raise
        except LedgerError as error:
            self.report(error)
            raise

    def report(self, error: CroniumError) -> None:
        """Raise the alarm, unless it is raised already. It stays down if the alert can't be sent."""
        if self.is_raised:
            return
        facts = (("Cause", error.message), ("Effect", "no workflow is being started"), ("Fix", error.fix))
        if self._send(Alert("failure", _TITLE, facts)):
            self._record(is_raised=True)

    def resolve(self) -> None:
        """End the alarm, if it is raised. Only a process that has written to the ledger may call this."""
        if not self.is_raised:
            return
        facts = (("Detail", "it can be written to again; 'cronium status' shows any job that missed a run"),)
        if self._send(Alert("success", f"Resolved: {_TITLE}", facts)):
            self._record(is_raised=False)

    def forget(self) -> None:
        """End the alarm without an alert, so that the next failure raises it again."""
        self._record(is_raised=False)

    def _send(self, alert: Alert) -> bool:
        """Return whether the alert has arrived. The channel redacts it."""
        if not self._url:
            return False
        from cronium_lint.server.alerts.channels import open_channels  # slow to import

        try:
            channels = open_channels({DEFAULT_CHANNEL: self._url})
            channels[DEFAULT_CHANNEL].send(alert)
        except CroniumError as error:
            log.warning("the alert about the ledger wasn't sent: %s", error)
            return False
        return True

    def _record(self, *, is_raised: bool) -> None:
        try:
            if is_raised:
                self._make_folder()
                self._marker.touch()
            else:
                self._marker.unlink(missing_ok=True)
        except OSError:
            log.warning("can't change %s, so another process may repeat the alert", self._marker)
            self._unrecorded = is_raised
        else:
            self._unrecorded = None

    def _make_folder(self) -> None:
        self._marker.parent.mkdir(parents=True, exist_ok=True, mode=0o700)


def _marker_path(settings: Settings) -> Path:
    """Return the marker's path, beside the scan caches. Unlike theirs, its name outlasts an upgrade."""
    if is_postgresql_url(settings.state):
        location = redact(settings.state)  # a new password may be what ends the failure
    else:
        location = os.path.realpath(settings.state)
    digest = sha256(os.fsencode(location)).hexdigest()
    scan_cache = cache_path(os.environ, "scan", settings.api_url)
    return scan_cache.with_name(f"ledger-alarm-{digest[:16]}")
