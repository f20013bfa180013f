"""Real dispatcher processes, which run on the real clock."""

import os
import subprocess
import sys
from datetime import timedelta
from itertools import count
from pathlib import Path

from cronium_lint.base.instants import system_clock
from tests.support.clock import eventually


class Daemon:
    """A running `cronium dispatch`, which logs to a file in the current folder."""

    _numbers = count()

    def __init__(self, *arguments, env=None, command=(sys.executable, "-m", "cronium_lint")):
        environment = dict(os.environ)
        if env:
            environment.update(env)
        self._log_path = Path(f"dispatcher-{next(self._numbers)}.log")
        with self._log_path.open("w") as log:
            self.process = subprocess.Popen([*command, "dispatch", *arguments], stderr=log, env=environment)

    @property
    def log(self):
        return self._log_path.read_text()

    def wait_for(self, text):
        """Wait until the log contains `text`, and return the daemon. Fail if the process ends first."""
        eventually(lambda: text in self.log or self.process.poll() is not None, seconds=60)
        assert text in self.log
        return self

    def stop(self):
        """Send SIGTERM, and return the exit status."""
        self.process.terminate()
        return self.process.wait(timeout=30)

    def kill(self):
        self.process.kill()
        self.process.wait()


def in_seconds(seconds):
    """Return the first whole second that is more than `seconds` from now."""
    instant = system_clock() + timedelta(seconds=seconds + 1)
    return instant.replace(microsecond=0)


def daily_at(instant, options=""):
    """Return an annotation that is due every day at the time of `instant`."""
    return f"'daily>: {instant:%H:%M:%S}' {options}"
