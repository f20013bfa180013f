"""The worker's view of the daemon's health, which decides /healthz, heartbeat-url and the ledger's alarm."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from threading import Event, Thread

from cronium_lint.base.errors import CroniumError
from cronium_lint.base.instants import system_clock
from cronium_lint.server.alerts.ledger_alarm import LedgerAlarm
from cronium_lint.server.ledger.ledger import Ledger, LedgerError
from cronium_lint.server.service.ledger_health import OUTAGE_SECONDS, RECOVERY_SECONDS, LedgerHealth
from cronium_lint.server.service.options import DispatchOptions
from cronium_lint.server.service.supervisor import STANDING_BY, Heartbeat

log = logging.getLogger(__name__)

_STALLED_SECONDS = 30
_POLL_SECONDS = 1
_RESEND_SECONDS = 15  # after a channel has failed
_STANDBY_FORGETS_SECONDS = 60  # by then a leader on this host has resolved the alarm


class Monitor:
    """Judges the daemon's health from its heartbeats, and raises and resolves the ledger's alarm."""

    def __init__(self, options: DispatchOptions, clock: Callable[[], float] = time.monotonic) -> None:
        self._state = options.settings.state
        self._clock = clock

        self._is_leader = False
        self._last_progress = clock()  # of the dispatcher's loop
        self._loop = LedgerHealth()  # as the dispatcher's loop finds the ledger
        self._opening = LedgerHealth()  # as this process finds it on a new connection
        self._ledger_works = Event()

        self._alarm = LedgerAlarm(options.settings, dry_run=options.dry_run)
        self._raised_since: float | None = None  # as far as this process has seen
        self._may_forget = True
        self._next_send = 0.0

    def start(self) -> None:
        """Start each task on a thread of its own, so that a ledger which hangs can't hold up the alarm."""
        for task in (self.probe_ledger, self.update_alarm):
            Thread(target=_repeat, args=(task,), name=task.__name__, daemon=True).start()

    def take_heartbeat(self, heartbeat: Heartbeat) -> None:
        self._is_leader = heartbeat.term != STANDING_BY
        self._last_progress = self._clock() - heartbeat.idle_seconds
        self._loop = heartbeat.ledger
        if heartbeat.ledger.failure is None and heartbeat.ledger.working_since is not None:
            self._ledger_works.set()
        else:
            self._ledger_works.clear()

    def is_healthy(self) -> bool:
        """Return whether the loop has made progress lately, and the ledger has no outage."""
        now = self._clock()
        return not (self._has_stalled(now) or self._loop.is_outage(now) or self._opening.is_outage(now))

    def is_surely_healthy(self) -> bool:
        """Like `is_healthy`, but first waits to see how a start or a blip turns out."""
        return self._ledger_works.wait(OUTAGE_SECONDS + RECOVERY_SECONDS) and self.is_healthy()

    def is_ledger_failing(self) -> bool:
        """Return whether the ledger is to blame if the daemon is unhealthy."""
        now = self._clock()
        return self._loop.has_failed_recently(now) or self._opening.has_failed_recently(now)

    def open_ledger(self) -> Ledger:
        """Open the ledger, and take note of whether that worked."""
        try:
            ledger = Ledger(self._state, system_clock)
        except LedgerError as error:
            self._opening = self._opening.after_error(error, self._clock())
            raise
        self._opening = LedgerHealth()
        return ledger

    def probe_ledger(self) -> None:
        """Find out whether the ledger is why the loop has stalled.

        A server that hangs gives the loop no error, but a new connection to it times out.
        """
        now = self._clock()
        is_unexplained = self._has_stalled(now) and not self._loop.has_failed_recently(now)
        if is_unexplained or self._opening.failure:
            with suppress(CroniumError), self.open_ledger():
                pass

    def update_alarm(self) -> None:
        """Raise the alarm or end it, if the time has come."""
        now = self._clock()
        if now < self._next_send:
            return
        error = self._lasting_error(now)
        if error:
            self._report(error, now)
        elif not self._alarm.is_raised:
            self._raised_since = None
        elif self._raised_since is None:
            self._raised_since = now  # `watch` may have raised it, so the loop's earlier writes prove nothing
        elif not self._opening.failure:
            self._end_alarm(self._loop.seconds_worked_after(self._raised_since), now)

    def _has_stalled(self, now: float) -> bool:
        return now - self._last_progress >= _STALLED_SECONDS

    def _lasting_error(self, now: float) -> CroniumError | None:
        """Return the latest error of an outage, unless the ledger has worked since."""
        for health in (self._loop, self._opening):
            if health.failure and health.working_since is None and health.is_outage(now):
                return health.failure.error
        return None

    def _report(self, error: CroniumError, now: float) -> None:
        self._raised_since = now
        self._may_forget = True
        self._alarm.report(error)
        if not self._alarm.is_raised:
            self._next_send = now + _RESEND_SECONDS

    def _end_alarm(self, seconds_worked: float, now: float) -> None:
        if self._is_leader and seconds_worked >= RECOVERY_SECONDS:
            self._alarm.resolve()
            if self._alarm.is_raised:
                self._next_send = now + _RESEND_SECONDS
        elif self._may_forget and seconds_worked >= _STANDBY_FORGETS_SECONDS:
            # A standby writes nothing, so it can't say "Resolved". But its marker would hide the next outage.
            self._alarm.forget()
            self._may_forget = False  # if it comes back, it is that of a leader which still fails


def _repeat(task: Callable[[], None]) -> None:
    while True:
        try:
            task()
        except Exception:
            log.critical("unexpected error while monitoring the ledger", exc_info=True)
            time.sleep(_RESEND_SECONDS)
        time.sleep(_POLL_SECONDS)
