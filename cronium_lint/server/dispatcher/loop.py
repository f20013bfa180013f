"""The dispatcher: reconcile, record what is due, send it. One thread decides; workers only call GitHub."""

from datetime import datetime

from cronium_lint.base.durations import SECOND
from cronium_lint.base.settings import Settings
from cronium_lint.server.dispatcher.calls import Calls
from cronium_lint.server.dispatcher.github_calls import DryRunCalls, GitHubCalls
from cronium_lint.server.dispatcher.planner import Planner
from cronium_lint.server.dispatcher.recorder import SlotRecorder
from cronium_lint.server.dispatcher.sender import Sender
from cronium_lint.server.ledger import timestamps
from cronium_lint.server.ledger.lease import Lease
from cronium_lint.server.model.update import RegistryUpdate

_HEARTBEAT_EVERY = 5 * SECOND


class Dispatcher:
    """One term of duty. Its memory is a copy of the ledger, so after a ledger error a new one is built."""

    def __init__(self, duty: Lease, errands: GitHubCalls, calls: Calls, settings: Settings) -> None:
        self._clock = duty.ledger.clock
        now = self._clock()
        self._journal = SlotRecorder(duty, dry_run=isinstance(errands, DryRunCalls))
        self._planner = Planner(self._journal, settings.retention, now)
        self._sender = Sender(self._journal, self._planner, errands, calls, settings, now)
        self._beat_at: datetime | None = None
        self.catalog = self._journal.catalog

    @property
    def is_busy(self) -> bool:
        return self._sender.is_busy

    @property
    def next_due(self) -> datetime:
        return self._planner.next_due

    def reconcile(self, update: RegistryUpdate) -> None:
        self._planner.reconcile(update, self._clock())
        self._sender.review_soon()

    def step(self) -> datetime:
        """Does what is due, and gives the time of the next step, unless a call or an update comes first."""
        if self._planner.plan(self._clock()):
            self._sender.review_soon()
        wake_at = self._sender.step(now := self._clock(), look_once=False)
        if self._beat_at is None or abs(now - self._beat_at) >= _HEARTBEAT_EVERY:
            self._checkpoint({timestamps.DISPATCHER_HEARTBEAT: now})
            self._beat_at = now
        return min(wake_at, self._planner.next_due)

    def take_up(self) -> None:
        """For --once, which plans one time, and then calls `send` until it is no longer busy."""
        self._planner.plan(self._clock())
        self._checkpoint({})

    def send(self) -> datetime:
        return self._sender.step(self._clock(), look_once=True)

    def collect(self) -> None:
        """Records the calls that have ended, and starts none."""
        self._sender.collect(self._clock())
        self._journal.write_log()

    def _checkpoint(self, heartbeat: dict[str, datetime]) -> None:
        with self._journal.write() as tx:
            tx.timestamps.set({timestamps.PLANNED: self._planner.planned_through, **heartbeat})
            tx.recent_sends.prune(self._clock())
