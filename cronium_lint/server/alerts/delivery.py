"""Delivers the outbox. An alert leaves it once it has arrived, so a crash may repeat one but loses none."""

import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from functools import partial

from cronium_lint.base.durations import HOUR, MINUTE, SECOND
from cronium_lint.base.errors import CroniumError
from cronium_lint.base.settings import Settings
from cronium_lint.github.client import GitHub
from cronium_lint.server.alerts.channels import open_channels
from cronium_lint.server.alerts.issues import update_issue
from cronium_lint.server.ledger.ledger import Busy, Ledger, LedgerError
from cronium_lint.server.ledger.outbox import Pending
from cronium_lint.server.model.alert import DIGEST_FROM, digest, route

log = logging.getLogger(__name__)

_FIRST_RETRY, _LONGEST_RETRY = 5 * SECOND, 10 * MINUTE
_KEPT_FOR_OTHERS = HOUR  # another process on this ledger may have the channel that we lack


class Delivery:
    """A command that runs once is `impatient`: it won't be there when a retry falls due."""

    def __init__(
        self, settings: Settings, ledger: Ledger, github: GitHub, *, impatient: bool = False
    ) -> None:
        self._channels = open_channels(settings.channels)
        self._ledger, self._github, self._impatient = ledger, github, impatient

    def to_channels(self) -> None:
        if not any(one.channel and self._is_due(one) for one in self._pending()):
            return
        with suppress(Busy), self._ledger.lock("alerting", timeout=30 * self._impatient):
            queues: dict[str, list[Pending]] = defaultdict(list)
            for one in self._pending():
                for channel, alert in (
                    route(one.alert, [one.channel], self._channels).items() if one.channel else ()
                ):
                    queues[channel].append(replace(one, alert=alert))
            with ThreadPoolExecutor(8, "channel") as workers:  # so that a slow one holds up no other
                list(workers.map(self._to_channel, queues, queues.values()))

    def to_issues(self) -> None:
        if not any(one.job and self._is_due(one) for one in self._pending()):
            return
        with suppress(Busy), self._ledger.lock("filing", timeout=30 * self._impatient):
            for one in self._pending():
                if one.job and self._is_due(one):
                    self._attempt(
                        [one],
                        "an issue",
                        partial(update_issue, self._github, self._ledger, one.job, one.alert),
                    )

    def _to_channel(self, name: str, queue: Sequence[Pending]) -> None:
        if not self._is_due(queue[0]):  # the rest wait too, so that a recovery never comes before its failure
            return
        if name not in self._channels:
            self._set_aside(name, queue)
        elif len(queue) >= DIGEST_FROM:
            together = digest(f"{len(queue):,} alerts from cronium", [one.alert for one in queue])
            self._attempt(queue, f"the channel {name}", partial(self._channels[name].send, together))
        else:
            all(
                self._attempt([one], f"the channel {name}", partial(self._channels[name].send, one.alert))
                for one in queue
            )

    def _attempt(self, alerts: Sequence[Pending], where: str, send: Callable[[], None]) -> bool:
        try:
            send()
        except LedgerError:
            raise
        except CroniumError as error:
            wait = min(_FIRST_RETRY * 2 ** min(alerts[0].tries, 10), _LONGEST_RETRY)
            log.warning("an alert for %s is kept for later: %s", where, error)
            with self._ledger.write() as tx:
                tx.outbox.postpone(alerts, self._ledger.clock() + wait)
            return False
        with self._ledger.write() as tx:
            tx.outbox.remove(alerts)
        return True

    def _set_aside(self, name: str, queue: Sequence[Pending]) -> None:
        now = self._ledger.clock()
        if self._channels and not queue[-1].tries:
            log.warning("an alert reaches nobody: add a channel called %s to the settings", name)
        if self._impatient:  # someone's shell may lack the settings that the dispatcher has
            return
        with self._ledger.write() as tx:
            tx.outbox.remove(one for one in queue if now - one.created_at > _KEPT_FOR_OTHERS)
            tx.outbox.postpone(queue, now + _LONGEST_RETRY)

    def _pending(self) -> list[Pending]:
        with self._ledger.read() as tx:
            return tx.outbox.pending()

    def _is_due(self, pending: Pending) -> bool:
        wait = pending.retry_at - self._ledger.clock()
        return self._impatient or not timedelta() < wait <= _LONGEST_RETRY
