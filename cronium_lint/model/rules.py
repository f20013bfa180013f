"""The linter's rules by name. They live here because `ignore=` is part of an annotation's grammar."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from cronium_lint.base.errors import InvalidValue
from cronium_lint.base.text import did_you_mean, listed, quoted

Severity = Literal["error", "warning", "notice"]


class Rule(NamedTuple):
    """A lint rule's severity, and a one-line summary of what it reports."""

    severity: Severity
    summary: str


RULES: Mapping[str, Rule] = {
    "yaml-syntax": Rule("error", "An annotated workflow is not valid YAML"),
    "annotation-syntax": Rule("error", "An annotation's marker or quotes are malformed"),
    "misplaced-annotation": Rule("error", "An annotation is not directly above workflow_dispatch"),
    "missing-dispatch-trigger": Rule("error", "An annotated workflow has no workflow_dispatch trigger"),
    "invalid-schedule": Rule("error", "A schedule can't be read, is ambiguous or never fires"),
    "invalid-option": Rule("error", "An option is unknown or has a wrong value"),
    "invalid-input": Rule("error", "GitHub would refuse the inputs"),
    "limit-exceeded": Rule("error", "A file or an annotation is over a limit"),
    "reschedule-double-run": Rule("warning", "Merging a moved schedule at the wrong time runs it twice"),
    "reschedule-skipped-run": Rule("warning", "Merging a moved schedule at the wrong time loses a run"),
    "base-unavailable": Rule("warning", "The base can't be read, so moved schedules went unchecked"),
    "native-schedule": Rule("warning", "Both on.schedule and cronium start the workflow"),
    "schedule-event-check": Rule("warning", "The workflow expects the schedule event"),
    "duplicate-schedule": Rule("warning", "A schedule adds no run to another"),
    "either-day": Rule("warning", "Day of month and weekday are both set, and either one fires"),
    "uneven-step": Rule("warning", "A step doesn't divide its field, so one gap is short"),
    "short-month": Rule("warning", "Some months lack the day"),
    "clock-change": Rule("warning", "A clock change moves, drops or repeats a run"),
    "risky-deadline": Rule("warning", "A deadline is too short to survive a restart, or too long to matter"),
    "unused-ignore": Rule("warning", "An ignore= silences nothing"),
    "schedule-removed": Rule("notice", "A schedule was removed"),
    "needs-dispatcher": Rule("notice", "A workflow has left on.schedule, and now depends on a dispatcher"),
    "paused-channel": Rule("notice", "'paused' names a channel, and pauses nothing"),
}


def ignorable_rules(text: str) -> list[str]:
    """Return the rules in a comma-separated list, or raise InvalidValue if one can't be ignored."""
    names = [name.strip().lower() for name in text.split(",")]
    ignorable = [name for name, rule in RULES.items() if rule.severity != "error"]
    for name in names:
        if name not in RULES:
            fix = did_you_mean(name, ignorable, f"the rules that can be ignored are {listed(ignorable)}")
            raise InvalidValue(f"unknown rule {quoted(name)}", fix)
        if name not in ignorable:
            raise InvalidValue(f"{name} is an error, and errors can't be ignored", "fix the error instead")
    return names
