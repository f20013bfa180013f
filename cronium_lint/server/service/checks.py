"""The lines that `dispatch --check` reports."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from cronium_lint.base.errors import CroniumError

Severity = Literal["ok", "note", "problem", "fatal"]


@dataclass(frozen=True)
class Check:
    """One line of the report."""

    subject: str
    result: Severity
    detail: str


def attempt(subject: str, function: Callable[[], str]) -> Check:
    """Return a check that passes with what the function returns, or fails with what it raises."""
    try:
        return Check(subject, "ok", function())
    except CroniumError as error:
        return Check(subject, "fatal", str(error))
