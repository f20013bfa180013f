"""`dispatch` for good: the dispatcher in this process, and everything that could delay it in another."""

import gc
import logging
import time
from contextlib import suppress
from threading import Thread

from cronium_lint.base.durations import SECOND
from cronium_lint.base.errors import CroniumError
from cronium_lint.base.instants import EPOCH
from cronium_lint.base.text import count
from cronium_lint.github.errors import GitHubError
from cronium_lint.model.names import owner_of
from cronium_lint.server.dispatcher.loop import Dispatcher
from cronium_lint.server.ledger.lease import LeaseLost
from cronium_lint.server.ledger.ledger import LedgerError
from cronium_lint.server.service.runtime import Runtime
from cronium_lint.server.service.supervisor import Supervisor

log = logging.getLogger(__name__)

_REGISTRY_PATIENCE = 4  # seconds; then the last good registry is used until the new one comes
_QUIET = SECOND * 0.15
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.25, 4.0  # seconds between tries for duty
_RENEW_EVERY = 30  # seconds


def serve(station: Runtime, companion: Supervisor) -> None:
    """Returns on SIGTERM. A ledger that fails is tried again, so an outage costs only the slots due in it."""
    companion.begin(station.orders, station.wake)
    complaint, pause = "", _SHORTEST_PAUSE
    while not station.is_stopping:
        began = time.monotonic()
        try:
            if station.duty.acquire():
                _serve_term(station, companion)
                continue
            companion.note_progress()
            state, level, pause = "standing by: another dispatcher is on duty", logging.INFO, _SHORTEST_PAUSE
        except LedgerError as error:
            state, level = str(error), logging.WARNING if isinstance(error, LeaseLost) else logging.ERROR
            is_lasting = time.monotonic() - began < _LONGEST_PAUSE
            complaint, pause = (
                (complaint, min(pause * 2, _LONGEST_PAUSE)) if is_lasting else ("", _SHORTEST_PAUSE)
            )
        finally:
            companion.stand_down()
        if state != complaint:
            log.log(level, "%s", complaint := state)
        companion.receive()  # raises what the companion couldn't start with
        resume_at = time.monotonic() + pause
        while not station.is_stopping and time.monotonic() < resume_at:
            station.sleep(resume_at - time.monotonic())


def _serve_term(station: Runtime, companion: Supervisor) -> None:
    companion.go_on_duty()
    dispatcher = station.take_over()
    _load_registry(station, companion, dispatcher)
    gc.freeze()  # a full collection over 100,000 schedules would hold up a due slot
    jobs = sum(len(repository.workflows) for repository in dispatcher.catalog)
    log.info(
        "ready: %s%s", count(jobs, "job"), ", and nothing will be sent" if station.orders.dry_run else ""
    )
    try:
        _dispatch(station, companion, dispatcher)
    except LedgerError:
        raise
    except CroniumError:  # a setting that only the background could find fault with
        station.finish_calls(dispatcher)
        raise
    log.info("stopping once the calls in flight have ended")
    station.finish_calls(dispatcher)


def _dispatch(station: Runtime, companion: Supervisor, dispatcher: Dispatcher) -> None:
    renewal, renewed_at, quiet_around = Thread(), -float("inf"), EPOCH
    while not station.is_stopping:
        now, due = station.ledger.clock(), dispatcher.next_due
        if abs(due - now) < _QUIET:  # registry changes can wait while an instant's slots go out
            quiet_around = due
        if news := abs(now - quiet_around) >= _QUIET and companion.receive():
            dispatcher.reconcile(news.update)
        wake_at = dispatcher.step()
        companion.note_progress()
        if time.monotonic() - renewed_at > (2 if news else _RENEW_EVERY) and not renewal.is_alive():
            renewal, renewed_at = (
                Thread(target=_renew_tokens, args=(station, dispatcher), daemon=True),
                time.monotonic(),
            )
            renewal.start()
        if not news:
            station.sleep_until(
                min(wake_at, quiet_around + _QUIET) if now < quiet_around + _QUIET else wake_at
            )


def _load_registry(station: Runtime, companion: Supervisor, dispatcher: Dispatcher) -> None:
    """Reconcile, then fire: what was removed while we were down must not be caught up on."""
    give_up = time.monotonic() + _REGISTRY_PATIENCE
    while not station.is_stopping:
        if news := companion.receive():
            station.require_registry(dispatcher, news.update)
            dispatcher.reconcile(news.update)
            if news.is_settled or (time.monotonic() > give_up and not news.has_more):
                return
        elif time.monotonic() > give_up and any(one.records for one in dispatcher.catalog):
            log.warning("the registry is slow, so the last good one is in force until it answers")
            return
        else:
            station.sleep(0.1)
        companion.note_progress()


def _renew_tokens(station: Runtime, dispatcher: Dispatcher) -> None:
    """Ahead of time, so that no burst waits for a token. A failure shows when the token is needed."""
    if station.github and station.github.credentials.is_app:
        for owner in {owner_of(repository.name) for repository in dispatcher.catalog if repository.records}:
            with suppress(GitHubError):
                station.github.credentials.keep_fresh(owner)
