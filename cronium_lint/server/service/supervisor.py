"""The supervisor, which starts the daemon's worker process, keeps it alive, and talks to it.

Reading a registry, scanning, watching and rendering pages all hold Python's interpreter lock for long enough
to make a dispatch late. That is why they run in a second process.
"""

import logging
import os
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, Pipe
from queue import Empty, Queue
from threading import Event, Thread

from cronium_lint.base.errors import CroniumError
from cronium_lint.server.model.update import RegistryUpdate
from cronium_lint.server.service.ledger_health import LedgerHealth
from cronium_lint.server.service.options import DispatchOptions

log = logging.getLogger(__name__)

STANDING_BY = 0  # in place of a term's number

_HEARTBEAT_SECONDS = 1
_RESTART_SECONDS = 1
_EXIT_TIMEOUT_SECONDS = 5
_MOST_WAITING_MESSAGES = 4  # beyond these the worker waits, so a large registry isn't held in memory twice


@dataclass(frozen=True)
class Heartbeat:
    """The message that the worker gets every second, after its DispatchOptions."""

    term: int  # counts this process's terms as the leader from 1, or is STANDING_BY
    idle_seconds: float  # since the dispatcher's loop last made progress
    ledger: LedgerHealth


@dataclass(frozen=True)
class UpdatePart:
    """A message from the worker: a part of a registry update, small enough to apply between two due slots."""

    term: int
    update: RegistryUpdate
    is_last: bool  # of its update
    is_settled: bool  # the dispatcher now knows all that it should before it first fires


@dataclass(frozen=True)
class StartupFailure:
    """A message from the worker: a setting keeps it from working, so the daemon must exit."""

    message: str
    fix: str


class Supervisor:
    """The daemon's handle on its worker process."""

    def __init__(self) -> None:
        self._worker = _spawn_worker()  # at once, so that its imports run beside ours
        self._inbox: Queue[UpdatePart | StartupFailure] = Queue(maxsize=_MOST_WAITING_MESSAGES)
        self._term = STANDING_BY
        self._terms_so_far = 0
        self._term_began = Event()
        self._last_progress = time.monotonic()
        self._ledger_health = LedgerHealth()
        self._is_closing = False

    def __enter__(self) -> "Supervisor":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        """End the worker, if it is still running."""
        self._is_closing = True
        process = self._worker.process
        process.terminate()
        try:
            process.wait(_EXIT_TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()

    def start(self, options: DispatchOptions, wake: Callable[[], None]) -> None:
        """Give the worker its options. `wake` is called whenever there is something to `receive`."""
        Thread(target=self._supervise, args=(options, wake), name="supervisor", daemon=True).start()

    def begin_term(self) -> None:
        """Tell the worker that this process is the leader, which starts its tasks."""
        self._terms_so_far += 1
        self._term = self._terms_so_far
        self._term_began.set()

    def end_term(self) -> None:
        self._term = STANDING_BY

    def note_progress(self) -> None:
        """Note that the dispatcher's loop is getting on. /healthz fails when this isn't called."""
        self._last_progress = time.monotonic()

    def note_ledger_success(self) -> None:
        """Note progress of the kind that shows that the ledger takes all that the loop has to write."""
        self.note_progress()
        self._ledger_health = self._ledger_health.after_success(time.monotonic())

    def note_ledger_error(self, error: CroniumError) -> None:
        self._ledger_health = self._ledger_health.after_error(error, time.monotonic())

    def receive(self) -> UpdatePart | None:
        """Return the next part of an update, if one is waiting. Raises if the worker couldn't start."""
        while True:
            try:
                message = self._inbox.get_nowait()
            except Empty:
                return None
            if isinstance(message, StartupFailure):
                raise CroniumError(message.message, message.fix)
            # An update of an earlier term could undo what another leader has done since.
            if message.term == self._term:
                return message

    def _supervise(self, options: DispatchOptions, wake: Callable[[], None]) -> None:
        while True:
            status = self._serve_worker(self._worker, options, wake)
            time.sleep(_RESTART_SECONDS)
            if self._is_closing:
                return
            log.error("the worker process ended with status %s, and is being restarted", status)
            with suppress(OSError):  # the dead one then brings us back here
                self._worker = _spawn_worker()

    def _serve_worker(self, worker: "_Worker", options: DispatchOptions, wake: Callable[[], None]) -> int:
        """Exchange messages with one worker process until it ends, and return its exit status."""
        reader = Thread(target=self._read, args=(worker.connection, wake), name="updates", daemon=True)
        reader.start()
        with suppress(OSError):  # it has died
            worker.connection.send(options)
            while reader.is_alive():
                self._term_began.clear()
                idle_seconds = time.monotonic() - self._last_progress
                worker.connection.send(Heartbeat(self._term, idle_seconds, self._ledger_health))
                self._term_began.wait(_HEARTBEAT_SECONDS)
        worker.process.kill()  # in case it lives on with a broken connection
        status = worker.process.wait()
        reader.join()  # so that its last updates come before its successor's
        worker.connection.close()
        return status

    def _read(self, connection: Connection, wake: Callable[[], None]) -> None:
        with suppress(EOFError, OSError):  # it has died
            while True:
                self._inbox.put(connection.recv())
                wake()


@dataclass(frozen=True)
class _Worker:
    """A worker process, and our end of the pipe to it."""

    process: "subprocess.Popen[bytes]"
    connection: Connection


def _spawn_worker() -> _Worker:
    """Start a worker. multiprocessing's own Process would add a third process, its resource tracker."""
    ours, theirs = Pipe()
    with theirs:
        handle = theirs.fileno()
        command = [sys.executable, "-P", "-m", "cronium_lint.server.service.worker", str(handle)]
        env = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
        if sys.platform == "win32":
            os.set_handle_inheritable(handle, True)
            process = subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, close_fds=False)
        else:
            # In a session of its own, so that Ctrl-C reaches only the daemon, which then stops it.
            process = subprocess.Popen(
                command, env=env, stdin=subprocess.DEVNULL, pass_fds=[handle], start_new_session=True
            )
    return _Worker(process, ours)
