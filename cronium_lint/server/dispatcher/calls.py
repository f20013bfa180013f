"""The calls that are in flight, and the limits on starting more."""

import logging
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from cronium_lint.base.instants import Clock
from cronium_lint.github.errors import GitHubError, NoAnswer
from cronium_lint.server.dispatcher.github_calls import Answers
from cronium_lint.server.model.slot import Slot

log = logging.getLogger(__name__)

MOST_LOOKS = 4  # at once, beside the dispatches

Purpose = Literal["identify", "ask", "send", "look"]


@dataclass(frozen=True)
class Call:
    purpose: Purpose
    slot: Slot
    scope: str
    started_at: datetime
    future: Future[Answers | GitHubError]


class Calls:
    """It outlives a ledger error, so that an answer from GitHub is kept until it can be recorded."""

    def __init__(self, workers: Executor, clock: Clock, wake: Callable[[], None]) -> None:
        self._workers, self._clock, self._wake = workers, clock, wake
        self._by_slot: dict[int, Call] = {}
        self.by_repository: Counter[int] = Counter()
        self.identifying: set[int] = set()
        self.dispatching = self.looking = 0

    def __contains__(self, slot: Slot) -> bool:
        return slot.id in self._by_slot

    def __bool__(self) -> bool:
        return bool(self._by_slot)

    def all(self) -> list[Call]:
        return list(self._by_slot.values())

    def start(self, purpose: Purpose, slot: Slot, scope: str, errand: Callable[[], Answers]) -> None:
        call = Call(purpose, slot, scope, self._clock(), self._workers.submit(_outcome, errand))
        self._by_slot[slot.id] = call
        self._count(call, 1)
        call.future.add_done_callback(lambda _: self._wake())

    def forget(self, call: Call) -> None:
        del self._by_slot[call.slot.id]
        self._count(call, -1)

    def _count(self, call: Call, step: int) -> None:
        if call.purpose == "identify":
            self.identifying ^= {call.slot.job.repository}
        if call.purpose == "look":
            self.looking += step
        else:
            self.dispatching += step
            self.by_repository[call.slot.job.repository] += step


def _outcome(errand: Callable[[], Answers]) -> Answers | GitHubError:
    try:
        return errand()
    except GitHubError as error:
        return error
    except Exception as error:
        log.critical("a call to GitHub failed in a way that cronium doesn't know", exc_info=True)
        return NoAnswer(f"the call failed with {type(error).__name__}")
