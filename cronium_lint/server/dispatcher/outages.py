"""Outages: finding out whether GitHub is up before a slot is sent, and reporting it if it stays down.

A dispatch that is sent into an outage may or may not have started a run, so a job that isn't idempotent can't
be sent again. One that waits loses nothing.
"""

import logging
from collections.abc import Iterable
from concurrent.futures import Future
from datetime import datetime

from cronium_lint.base.durations import MINUTE, SECOND
from cronium_lint.base.instants import EPOCH
from cronium_lint.base.text import count
from cronium_lint.github.dispatches import Accepted
from cronium_lint.github.errors import GitHubError, NoAnswer, NotConnected
from cronium_lint.server.dispatcher.calls import Answer, Answering, CallPool, GitHubCalls
from cronium_lint.server.ledger.lease import Lease
from cronium_lint.server.model.outcome import Obstacle, State
from cronium_lint.server.model.slot import Slot
from cronium_lint.server.model.trouble import Source, Trouble

log = logging.getLogger(__name__)

PROBE_AHEAD = 3 * SECOND  # of a due instant, so that the probe delays no slot

_TRUSTED_FOR = 10 * SECOND  # an answer from GitHub
_PROBE_EVERY = 5 * SECOND
_REPORT_EVERY = MINUTE
_SHOWN_AFTER = MINUTE
_ALERT_AFTER = 10 * MINUTE


class Probe:
    """Keeps track of whether GitHub is up, with a cheap call whenever nothing else has shown it lately."""

    def __init__(self, github: GitHubCalls, pool: CallPool) -> None:
        self._github = github
        self._pool = pool
        self._running: Future[Answering | GitHubError] | None = None
        self._last_result = EPOCH
        self.failure: GitHubError | None = None  # of the last probe

    @property
    def is_running(self) -> bool:
        return self._running is not None

    def is_up(self, now: datetime) -> bool:
        """Return whether GitHub is known to be up. The clock may have been set back."""
        return self.failure is None and abs(now - self._last_result) < _TRUSTED_FOR

    def start_if_due(self, now: datetime) -> None:
        if self._running is None and abs(now - self._last_result) >= _PROBE_EVERY:
            self._running = self._pool.submit(self._github.probe)

    def collect(self, now: datetime) -> bool:
        """Take in the probe's result if it has one, and return whether that was a failure."""
        if self._running is None or not self._running.done():
            return False
        result = self._running.result()
        self._running = None
        if isinstance(result, Answering):
            self._note_up(now)
            return False
        if self.failure is None:
            log.warning("slots will wait until GitHub works again: %s", result)
        self.failure = result
        self._last_result = now
        return True

    def note_answer(self, answer: Answer, now: datetime) -> None:
        """Learn from the answer to a dispatch. A failure may be one repository's, so it is probed."""
        if isinstance(answer, Accepted):
            self._note_up(now)
        elif isinstance(answer, NoAnswer | NotConnected) and self.failure is None:
            self._last_result = EPOCH

    def _note_up(self, now: datetime) -> None:
        if self.failure:
            log.info("GitHub works again")
        self.failure = None
        self._last_result = now


class OutageTrouble:
    """The one trouble for all the slots that wait for GitHub, or whose runs it can't be asked about."""

    def __init__(self, lease: Lease) -> None:
        self._lease = lease
        self._is_open: bool | None = None  # None until this term has stated it
        self._stated_at = EPOCH

    @property
    def is_open(self) -> bool:
        return bool(self._is_open)

    def update(self, open_slots: Iterable[Slot], now: datetime, *, is_up: bool) -> None:
        held_up = [slot for slot in open_slots if _is_held_up(slot, now, is_up=is_up)]
        if self._is_open is False and not held_up:
            return
        if self._is_open and held_up and abs(now - self._stated_at) < _REPORT_EVERY:
            return
        troubles = []
        if held_up:
            troubles.append(_describe(held_up))
        with self._lease.write() as tx:
            tx.troubles.replace(Source.OUTAGES, troubles, now)
        self._is_open = bool(held_up)
        self._stated_at = now


def _is_held_up(slot: Slot, now: datetime, *, is_up: bool) -> bool:
    if slot.obstacle is not Obstacle.UNREACHABLE or now - slot.send_at < _SHOWN_AFTER:
        return False
    waits_only_for_its_turn = is_up and slot.state is State.QUEUED and slot.retry_at is None
    return not waits_only_for_its_turn


def _describe(held_up: list[Slot]) -> Trouble:
    detail = f"{count(len(held_up), 'slot')} held up, and cronium keeps trying ({held_up[0].detail})"
    return Trouble("outage", "Calls to GitHub are failing, so runs are held up", detail, _ALERT_AFTER)
