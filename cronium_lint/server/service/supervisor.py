"""The dispatcher's end of its second process.

Reading a registry, scanning, watching and rendering pages all hold Python's interpreter lock for long enough
to make a dispatch late, so they run in `background`. The two speak in pickles over that process's own pipes.
"""

import logging
import os
import pickle
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from queue import Empty, Queue
from threading import Event, Thread

from cronium_lint.base.errors import CroniumError
from cronium_lint.server.model.update import RegistryUpdate
from cronium_lint.server.service.options import DispatchOptions

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Heartbeat:
    """To the background, every second."""

    term: int  # counts the times on duty; 0 while standing by
    idle_seconds: float  # since the dispatcher's loop last got somewhere


@dataclass(frozen=True)
class News:
    """From the background. Small enough to apply between two due slots."""

    term: int
    update: RegistryUpdate
    has_more: bool  # of the same reading
    is_settled: bool  # the dispatcher now knows all that it should before it first fires


class Supervisor:
    def __init__(self) -> None:
        self._process = _spawn()  # at once, so that its imports run beside ours
        self._inbox: Queue[News | CroniumError] = Queue(maxsize=4)
        self._terms = self._term = 0
        self._progress_at = time.monotonic()
        self._changed = Event()
        self._closing = False

    def __enter__(self) -> "Supervisor":
        return self

    def __exit__(self, *_: object) -> None:
        self._closing = True
        self._process.terminate()
        try:
            self._process.wait(5)
        except subprocess.TimeoutExpired:
            self._process.kill()

    def begin(self, orders: DispatchOptions, wake: Callable[[], None]) -> None:
        Thread(target=self._supervise, args=(orders, wake), name="companion", daemon=True).start()

    def go_on_duty(self) -> None:
        self._term = self._terms = self._terms + 1
        self._changed.set()

    def stand_down(self) -> None:
        self._term = 0

    def note_progress(self) -> None:
        self._progress_at = time.monotonic()

    def receive(self) -> News | None:
        with suppress(Empty):
            while True:
                message = self._inbox.get_nowait()
                if isinstance(message, CroniumError):
                    raise message
                if message.term == self._term:
                    return message
        return None

    def _supervise(self, orders: DispatchOptions, wake: Callable[[], None]) -> None:
        while True:
            reader = Thread(target=self._read, args=(self._process, wake), name="news", daemon=True)
            reader.start()
            with suppress(OSError):
                self._tell(orders)
                while reader.is_alive():
                    self._changed.clear()
                    self._tell(Heartbeat(self._term, time.monotonic() - self._progress_at))
                    self._changed.wait(1)
            self._process.kill()  # in case it lives on, but no longer makes sense
            status = self._process.wait()
            time.sleep(1)
            if self._closing:
                return
            log.error("the background process ended with status %s, and is being restarted", status)
            with suppress(OSError):  # the dead one then brings us back here
                self._process = _spawn()

    def _tell(self, message: DispatchOptions | Heartbeat) -> None:
        assert self._process.stdin is not None
        self._process.stdin.write(pickle.dumps(message))
        self._process.stdin.flush()

    def _read(self, process: "subprocess.Popen[bytes]", wake: Callable[[], None]) -> None:
        assert process.stdout is not None
        with suppress(Exception):  # stray bytes can make pickle raise anything
            while True:
                self._inbox.put(pickle.load(process.stdout))
                wake()


def _spawn() -> "subprocess.Popen[bytes]":
    command = [sys.executable, "-P", "-m", "cronium_lint.server.service.worker"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    # In a session of its own, so that Ctrl-C reaches only the dispatcher, which then stops it.
    pipe = subprocess.PIPE
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, env=environment, start_new_session=True)
