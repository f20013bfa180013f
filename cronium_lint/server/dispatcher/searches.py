"""Starts the searches for the runs of dispatches that went unanswered."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial

from cronium_lint.server.dispatcher.calls import (
    MOST_SEARCHES,
    Call,
    CallPool,
    GitHubCalls,
    Purpose,
    RunsListed,
)
from cronium_lint.server.dispatcher.catalog import Catalog
from cronium_lint.server.model.matching import APPEARS_WITHIN
from cronium_lint.server.model.outcome import Obstacle
from cronium_lint.server.model.slot import Slot


class Searches:
    """Decides when each slot in doubt is searched for."""

    def __init__(self, catalog: Catalog, github: GitHubCalls, pool: CallPool, *, runs_once: bool) -> None:
        self._catalog = catalog
        self._github = github
        self._pool = pool
        self._runs_once = runs_once
        self._searched_for: set[int] = set()  # slot ids, with `runs_once`
        self._have_recovered = False
        self._to_search_early: set[int] = set()  # slot ids

    def start_due(self, in_doubt: Sequence[Slot], now: datetime) -> None:
        self._to_search_early &= {slot.id for slot in in_doubt}
        if self._have_recovered:  # so that what an outage has left is settled, and reported, together
            self._have_recovered = False
            self._to_search_early = {slot.id for slot in in_doubt if slot.obstacle is Obstacle.UNREACHABLE}

        due = [slot for slot in in_doubt if self._is_due(slot, now)]
        due.sort(key=lambda slot: slot.ready_at)
        free_threads = MOST_SEARCHES - self._pool.searches
        for slot in due[:free_threads]:
            job = self._catalog.job(slot.job)
            search = partial(self._github.search_for_run, job, slot)
            self._pool.start(Purpose.SEARCH, slot, self._github.scope(job), search)
            self._to_search_early.discard(slot.id)
            if self._runs_once:
                self._searched_for.add(slot.id)

    def note_answer(self, search: Call) -> None:
        """Notice if a search has succeeded for a slot whose searches had long been failing."""
        slot = search.slot
        age = search.started_at - slot.last_tried_at
        had_been_failing = slot.obstacle is Obstacle.UNREACHABLE and age > APPEARS_WITHIN
        if had_been_failing and isinstance(search.answer, RunsListed) and not self._to_search_early:
            self._have_recovered = True

    def _is_due(self, slot: Slot, now: datetime) -> bool:
        if self._runs_once:  # it won't be there at the proper time, so it searches now, and only once
            return slot.id not in self._searched_for
        return slot.ready_at <= now or slot.id in self._to_search_early
