"""The ${…} placeholders of inputs and artifact names."""

import re
from collections.abc import Mapping
from datetime import datetime

from cronium_lint.base.errors import InvalidValue
from cronium_lint.base.text import did_you_mean, listed, quoted
from cronium_lint.schedule.schedule import Schedule

PLACEHOLDERS = (
    "scheduled_time",
    "session_time",
    "session_date",
    "last_session_time",
    "next_session_time",
    "last_executed_session_time",
    "dispatch_id",
)
_PLACEHOLDER = re.compile(r"\$\{(?P<name>[^}]*)\}?")  # also matches one that isn't closed


def check_placeholders(template: str) -> None:
    """Raise InvalidValue if a placeholder in the template is malformed or unknown."""
    for match in _PLACEHOLDER.finditer(template):
        placeholder = match[0]
        name = match["name"]
        if name.startswith("{"):
            raise InvalidValue(
                "GitHub doesn't evaluate ${{ … }} in an annotation",
                "use it in the workflow itself, or a placeholder such as ${session_date}",
            )
        if not placeholder.endswith("}"):
            raise InvalidValue(f"the placeholder {quoted(placeholder)} is not closed", "end it with }")
        if name not in PLACEHOLDERS:
            fix = did_you_mean(name, PLACEHOLDERS, f"use {listed(PLACEHOLDERS, 'or')}")
            raise InvalidValue(f"unknown placeholder {quoted(placeholder)}", fix)


def has_placeholder(template: str) -> bool:
    return "${" in template


def fill(template: str, values: Mapping[str, str]) -> str:
    """Return the template with its placeholders replaced. One without a value stays as it is."""
    return _PLACEHOLDER.sub(lambda match: values.get(match["name"], match[0]), template)


def local_time(instant: datetime, schedule: Schedule) -> str:
    """Return an instant as placeholders show it: ISO 8601, in the schedule's zone."""
    return instant.astimezone(schedule.zone).isoformat(timespec="seconds")


def session_values(schedule: Schedule, due: datetime) -> dict[str, str]:
    """Return the values of the placeholders that follow from the schedule alone.

    A first and a last run get the neighbours that they would have had, so that each has a session's length.
    """
    schedule = schedule.without_ends()
    session = schedule.session_time(due)
    # A run that is triggered between two runs of `daily>` shares its session with one of them, so the
    # nearest run doesn't always belong to a neighbouring session.
    earlier_sessions = map(schedule.session_time, schedule.before(due))
    last_session = next((time for time in earlier_sessions if time < session), session)
    later_sessions = map(schedule.session_time, schedule.after(due))
    next_session = next((time for time in later_sessions if time > session), session)

    session_time = local_time(session, schedule)
    session_date, _, _ = session_time.partition("T")
    return {
        "scheduled_time": local_time(due, schedule),
        "session_time": session_time,
        "session_date": session_date,
        "last_session_time": local_time(last_session, schedule),
        "next_session_time": local_time(next_session, schedule),
    }
