"""Failures that a user can cause or cure. Anything else is a bug."""


class CroniumError(Exception):
    """An expected failure. `message` says what went wrong, and `fix` what to do about it."""

    exit_status = 2

    def __init__(self, message: str, fix: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.fix = fix

    def __str__(self) -> str:
        if self.fix:
            return f"{self.message}; {self.fix}"
        return self.message


class InvalidValue(CroniumError):
    """Text that isn't the duration, time, zone, option or schedule it should be."""


class Rejected(CroniumError):
    """A negative result of a command that was able to run, such as a name that matches nothing."""

    exit_status = 1


def missing_extra(feature: str) -> CroniumError:
    """Return the error for a feature whose optional dependencies aren't installed."""
    return CroniumError(
        f"{feature} needs the 'server' extra",
        "install it from your clone of cronium with: pip install '.[server]'",
    )
