"""Delivers the outbox. An alert is removed once it has arrived, so a crash may repeat it but loses none."""

import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import NamedTuple

from cronium_lint.base.durations import HOUR, MINUTE, SECOND
from cronium_lint.base.errors import CroniumError
from cronium_lint.base.redaction import redact
from cronium_lint.base.settings import Settings
from cronium_lint.base.text import one_line
from cronium_lint.github.client import GitHub
from cronium_lint.github.errors import RateLimited
from cronium_lint.server.alerts.channels import open_channels
from cronium_lint.server.alerts.issues import IssueWriter
from cronium_lint.server.ledger.ledger import Busy, Ledger, LedgerError
from cronium_lint.server.ledger.outbox import Pending
from cronium_lint.server.model.alert import DIGEST_FROM, Alert, digest, route
from cronium_lint.server.model.links import job_page_url

log = logging.getLogger(__name__)

# The locks' names are shared with other processes on the ledger, so they must never change.
_CHANNELS_LOCK = "alerting"
_ISSUES_LOCK = "filing"
_LOCK_TIMEOUT_SECONDS = 30

_CHANNELS_AT_ONCE = 8
_FIRST_RETRY = 5 * SECOND
_LONGEST_RETRY = 10 * MINUTE
_MOST_DOUBLINGS = 10  # enough to reach the longest retry, and too few to overflow
# Alerts with a topic wait for more of their kind. An outage's come over minutes, at the dispatcher's pace.
_GATHER_UNTIL_QUIET_FOR = 90 * SECOND
_GATHER_AT_MOST = 10 * MINUTE
_KEPT_FOR_OTHERS = HOUR  # another process on this ledger may have the channel that we lack


class _Message(NamedTuple):
    """What is sent to a channel, and the alerts of the outbox that it stands for."""

    alert: Alert
    members: Sequence[Pending]


class Delivery:
    """Sends the outbox's alerts, and postpones those that fail.

    A command that `runs_once` gets no second chance. So it waits for another process that is delivering, and
    tries every alert, even one whose retry isn't due. Without `github`, alerts for issues are left waiting.
    """

    def __init__(
        self, settings: Settings, ledger: Ledger, github: GitHub | None, *, runs_once: bool = False
    ) -> None:
        self._channels = open_channels(settings.channels)
        self._public_url = settings.public_url
        self._issues = None
        if github:
            self._issues = IssueWriter(github, ledger, settings.public_url)
        self._ledger = ledger
        self._runs_once = runs_once

    def to_channels(self) -> None:
        """Send the alerts that are due to their channels, unless another process is doing so."""
        if not any(pending.channel and self._is_due(pending) for pending in self._read_outbox()):
            return
        with suppress(Busy), self._lock(_CHANNELS_LOCK):
            queues = self._queues_by_channel()
            # In parallel, so that a slow channel holds up no other.
            with ThreadPoolExecutor(_CHANNELS_AT_ONCE, thread_name_prefix="channel") as workers:
                results = workers.map(self._send_queue, queues.keys(), queues.values())
                list(results)  # raises what a worker raised

    def to_issues(self) -> None:
        """Put the alerts that are due into their jobs' issues, unless another process is doing so."""
        if self._issues is None:
            return
        if not any(pending.job and self._is_due(pending) for pending in self._read_outbox()):
            return
        with suppress(Busy), self._lock(_ISSUES_LOCK):
            for pending in self._read_outbox():
                if pending.job and self._is_due(pending):
                    send = partial(self._issues.update, pending.job, pending.alert)
                    self._attempt(send, [pending], "an issue")

    def _queues_by_channel(self) -> dict[str, list[Pending]]:
        """Return the alerts that wait for each channel, oldest first."""
        queues = defaultdict(list)
        for pending in self._read_outbox():
            if not pending.channel:
                continue
            routed = route(pending.alert, [pending.channel], self._channels)
            for name, alert in routed.items():
                queues[name].append(replace(pending, alert=alert))
        return queues

    def _send_queue(self, name: str, queue: Sequence[Pending]) -> None:
        """Send one channel's alerts in order, so that a recovery never comes before its failure."""
        queue = self._without_gathering(queue)
        if not queue or not self._is_due(queue[0]):
            return
        channel = self._channels.get(name)
        if channel is None:
            self._leave_for_others(name, queue)
            return

        for alert, members in _as_messages(queue):
            send = partial(channel.send, alert, self._page_link(alert))
            is_sent = self._attempt(send, members, f"the channel {name}")
            if not is_sent:
                break

    def _page_link(self, alert: Alert) -> str | None:
        """Return where the status page shows what an alert is about."""
        if self._public_url is None:
            return None
        if alert.job:
            return job_page_url(self._public_url, alert.job, alert.at)
        return f"{self._public_url}/"

    def _without_gathering(self, queue: Sequence[Pending]) -> list[Pending]:
        """Leave out the alerts that still wait for more of their topic."""
        # A recovery must not overtake its failure.
        has_recovery = any(pending.alert.tone == "success" for pending in queue)
        if self._runs_once or has_recovery:
            return list(queue)
        now = self._ledger.clock()
        gathering = set()
        for topic, members in _by_topic(queue).items():
            may_grow = abs(now - members[-1].created_at) < _GATHER_UNTIL_QUIET_FOR
            if may_grow and now - members[0].created_at < _GATHER_AT_MOST:
                gathering.add(topic)
        return [pending for pending in queue if pending.alert.topic not in gathering]

    def _attempt(self, send: Callable[[], None], alerts: Sequence[Pending], destination: str) -> bool:
        """Call `send`, and remove the alerts from the outbox or postpone them. Return whether it worked."""
        try:
            send()
        except LedgerError:
            raise
        except CroniumError as error:
            failure = None
            if not isinstance(error, RateLimited):  # which ends by itself
                failure = one_line(redact(str(error)))
                log.warning("an alert for %s is kept for later: %s", destination, error)
            with self._ledger.write() as tx:
                retry_at = self._ledger.clock() + _backoff(alerts[0].tries)
                tx.outbox.postpone(alerts, retry_at, failure)
            return False
        with self._ledger.write() as tx:
            tx.outbox.remove(alerts)
        return True

    def _leave_for_others(self, name: str, queue: Sequence[Pending]) -> None:
        """Postpone the alerts for a channel that this process lacks, and drop those that nobody has taken."""
        now = self._ledger.clock()
        has_new_alert = queue[-1].tries == 0
        failure = None
        if self._channels:
            failure = f"add a channel called {name} to the settings"
        if failure and has_new_alert:
            log.warning("an alert reaches nobody: %s", failure)
        if self._runs_once:  # someone's shell may lack the settings that the dispatcher has
            return
        expired = [pending for pending in queue if now - pending.created_at > _KEPT_FOR_OTHERS]
        with self._ledger.write() as tx:
            tx.outbox.remove(expired)
            tx.outbox.postpone(queue, now + _LONGEST_RETRY, failure)

    def _lock(self, name: str) -> AbstractContextManager[None]:
        if self._runs_once:
            return self._ledger.lock(name, timeout=_LOCK_TIMEOUT_SECONDS)
        return self._ledger.lock(name, timeout=0)

    def _read_outbox(self) -> list[Pending]:
        with self._ledger.read() as tx:
            return tx.outbox.pending()

    def _is_due(self, pending: Pending) -> bool:
        if self._runs_once:
            return True
        wait = pending.retry_at - self._ledger.clock()
        clock_went_back = wait > _LONGEST_RETRY
        return wait <= timedelta() or clock_went_back


def _as_messages(queue: Sequence[Pending]) -> list[_Message]:
    """Return the messages for a channel's alerts, in an order that ends with each job's latest state."""
    messages = []
    for part in _split_at_relapses(queue):
        messages.extend(_messages_for_part(part))
    return messages


def _split_at_relapses(queue: Sequence[Pending]) -> list[list[Pending]]:
    """Cut the queue before each alert with a topic that would otherwise overtake its job's recovery."""
    parts: list[list[Pending]] = [[]]
    recovered: set[str | None] = set()  # None for a recovery that names no job, such as a digest
    for pending in queue:
        alert = pending.alert
        if alert.topic and not recovered.isdisjoint([alert.job, None]):
            parts.append([])
            recovered.clear()
        if alert.tone == "success":
            recovered.add(alert.job)
        parts[-1].append(pending)
    return parts


def _messages_for_part(queue: Sequence[Pending]) -> list[_Message]:
    """Return one message for each topic, and one for each other alert unless those are many."""
    others = [pending for pending in queue if pending.alert.topic is None]
    if len(others) >= DIGEST_FROM:
        messages = [_combine(others, "alerts from cronium")]
    else:
        messages = [_Message(pending.alert, [pending]) for pending in others]
    gathered = [_combine(members, topic) for topic, members in _by_topic(queue).items()]
    return gathered + messages  # alerts with a topic go first, so that no recovery overtakes one


def _by_topic(queue: Sequence[Pending]) -> dict[str, list[Pending]]:
    by_topic = defaultdict(list)
    for pending in queue:
        if pending.alert.topic:
            by_topic[pending.alert.topic].append(pending)
    return by_topic


def _combine(members: Sequence[Pending], topic: str) -> _Message:
    alerts = [pending.alert for pending in members]
    if len(alerts) == 1:
        return _Message(alerts[0], members)
    return _Message(digest(f"{len(alerts):,} {topic}", alerts), members)


def _backoff(tries: int) -> timedelta:
    """Return how long to wait after a failure that follows so many earlier tries."""
    factor: int = 2 ** min(tries, _MOST_DOUBLINGS)
    return min(_FIRST_RETRY * factor, _LONGEST_RETRY)
