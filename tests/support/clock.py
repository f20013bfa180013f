"""Time in tests: a clock that the test moves, and a way to wait on the real one."""

import time
from datetime import UTC, datetime, timedelta

POLL_SECONDS = 0.02


class FakeClock:
    """A clock that moves only when the test moves it. Call it to read the time."""

    def __init__(self, now):
        self.now = now

    def __call__(self):
        return self.now

    def set(self, text):
        """Move to a date and time, or to a time of the current day."""
        has_date = "-" in text
        if not has_date:
            text = f"{self.now.date()} {text}"
        self.now = at(text)

    def advance(self, **span):
        """Move forward by `timedelta(**span)`."""
        self.now += timedelta(**span)


def at(text):
    """Return the instant of an ISO 8601 time such as '2027-03-01 02:00'. Without an offset, it is in UTC."""
    parsed = datetime.fromisoformat(text)
    if parsed.tzinfo:
        return parsed.astimezone(UTC)
    return parsed.replace(tzinfo=UTC)


def eventually(probe, seconds=30):
    """Call `probe` until it returns something true, and return that.

    This is for waiting on another process. The timeout is generous: it only ends a test that has failed.
    """
    deadline = time.monotonic() + seconds
    while True:
        result = probe()
        if result:
            return result
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(POLL_SECONDS)
