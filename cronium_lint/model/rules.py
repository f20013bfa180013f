"""The linter's rules by name. They live here because `ignore=` is part of an annotation's grammar."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from cronium_lint.base.errors import InvalidValue
from cronium_lint.base.text import did_you_mean, listed, quoted

Severity = Literal["error", "warning", "notice"]


class Rule(NamedTuple):
    """A lint rule's severity, and the words that describe it to code scanning."""

    severity: Severity
    summary: str  # what it reports
    description: str  # why that matters
    help: str  # what to do


RULES: Mapping[str, Rule] = {
    "yaml-syntax": Rule(
        "error",
        "An annotated workflow is not valid YAML",
        "The server won't run the workflow, and its annotations can't be placed.",
        "Mend the YAML at the marked place, or just above it.",
    ),
    "annotation-syntax": Rule(
        "error",
        "An annotation's marker or quotes are malformed",
        "A comment that was meant as an annotation can't be read, so it would start nothing.",
        "Write it as # cronium: '0 8 * * *'. 'cronium lint --fix' corrects the usual slips.",
    ),
    "misplaced-annotation": Rule(
        "error",
        "An annotation is not directly above workflow_dispatch",
        "An annotation counts only on a line of its own, directly above the workflow_dispatch key.",
        "Move it there, or run 'cronium lint --fix'.",
    ),
    "missing-dispatch-trigger": Rule(
        "error",
        "An annotated workflow has no workflow_dispatch trigger",
        "cronium starts a workflow through workflow_dispatch, so it can't start this one.",
        "Add 'workflow_dispatch:' under 'on:', directly below the annotation.",
    ),
    "invalid-dispatch-trigger": Rule(
        "error",
        "GitHub refuses what stands under workflow_dispatch",
        "GitHub won't dispatch a workflow whose trigger has an unknown key or a malformed input.",
        "Correct the declaration as the message says.",
    ),
    "invalid-schedule": Rule(
        "error",
        "A schedule can't be read, is ambiguous or never fires",
        "The schedule is malformed, never fires, or has syntax that schedulers read differently.",
        "Correct it, and try it with 'cronium next --schedule'.",
    ),
    "invalid-option": Rule(
        "error",
        "An option is unknown or has a wrong value",
        "An option is unknown, has a wrong value, contradicts another or applies to no schedule.",
        "Correct the option as the message says, or remove it.",
    ),
    "invalid-input": Rule(
        "error",
        "GitHub would refuse the inputs",
        "An input is undeclared, is wrong for its type or choices, or is required and not given.",
        "Make the annotation's input.NAME=VALUE agree with on.workflow_dispatch.inputs.",
    ),
    "limit-exceeded": Rule(
        "error",
        "A file or an annotation is over a limit",
        "The file is too large or too deeply nested, or has too many or too long annotations.",
        "Move scripts and data into files of their own, and combine schedules.",
    ),
    "symbolic-link": Rule(
        "error",
        "An annotated workflow or its folder is a symbolic link",
        "Neither GitHub nor Gitea follows a link, so the workflow never runs.",
        "Put the file itself in a real folder of workflows.",
    ),
    "reschedule-double-run": Rule(
        "warning",
        "Merging a moved schedule at the wrong time runs it twice",
        "A run moves to a later time. If the change lands between the two times, both run.",
        "Merge outside the window that the message gives, or set once-per.",
    ),
    "reschedule-skipped-run": Rule(
        "warning",
        "Merging a moved schedule at the wrong time loses a run",
        "A run moves to an earlier time. If the change lands between the two times, neither runs.",
        "Merge outside the window that the message gives, or make up the run with 'cronium trigger'.",
    ),
    "base-unavailable": Rule(
        "warning",
        "The base can't be read, so moved schedules went unchecked",
        "The commit to compare with can't be read. The usual cause is a shallow clone.",
        "Pass --fetch-base, or name another commit with --base.",
    ),
    "native-schedule": Rule(
        "warning",
        "Both on.schedule and cronium start the workflow",
        "on.schedule fires whether or not cronium did, so the workflow runs twice.",
        "Remove on.schedule, or move it with 'cronium migrate'.",
    ),
    "schedule-event-check": Rule(
        "warning",
        "The workflow expects the schedule event",
        "cronium's runs have the event workflow_dispatch, so a test for schedule changes its result.",
        "Have the annotation send an input, and test that instead.",
    ),
    "duplicate-schedule": Rule(
        "warning",
        "A schedule adds no run to another",
        "Another schedule already has every run of this one, with the same ref and inputs.",
        "Remove it, or give it another ref or other inputs.",
    ),
    "either-day": Rule(
        "warning",
        "Day of month and weekday are both set, and either one fires",
        "With both day fields set, cron runs when either matches, not only when both do.",
        "Set one of the two fields to *. For the first Monday of the month, write MON#1.",
    ),
    "uneven-step": Rule(
        "warning",
        "A step doesn't divide its field, so one gap is short",
        "A step starts over with each hour, day, week, month or year, which cuts one gap short.",
        "Use a step that divides the field, or list the values.",
    ),
    "every-minute": Rule(
        "warning",
        "The minute is *, so each chosen hour has 60 runs",
        "A * for the minute means every minute of the chosen hours, not once in each.",
        "Name a minute, or write */1 if every minute is meant.",
    ),
    "short-month": Rule(
        "warning",
        "Some months lack the day",
        "The months that don't have this day of the month get no run for it.",
        "Use L for the last day of every month, #L for its last Friday or other weekday, or an earlier day.",
    ),
    "schedule-ended": Rule(
        "warning",
        "A schedule has no run left",
        "Its end has passed, so it starts nothing. That is harmless, unless the date is wrong.",
        "Remove it, or give it a later end.",
    ),
    "shared-day": Rule(
        "warning",
        "One schedule starts on the day that another ends",
        "start and end are both included, so the workflow runs by both schedules on that day.",
        "Start the later one a day later.",
    ),
    "clock-change": Rule(
        "warning",
        "A clock change moves, drops or repeats a run",
        "Within the next year, a run falls in the hour that a clock change skips or repeats.",
        "Move the run out of that hour, or use UTC.",
    ),
    "risky-deadline": Rule(
        "warning",
        "A deadline is too short to survive a restart, or too long to matter",
        "A deadline under a minute loses runs, and one as long as the gap lets them pile up.",
        "Use a deadline of a minute or more that is shorter than the gap between runs.",
    ),
    "policy": Rule(
        "warning",
        "The dispatcher's policy would skip some of the workflow's runs",
        "The workflow asks for more than max-runs-per-hour, or one of the policy's defaults doesn't suit it.",
        "Run it less often, override the default in the annotation, or ask for another policy.",
    ),
    "unknown-channel": Rule(
        "warning",
        "notify= names a channel that the dispatcher doesn't have",
        "The job's alerts would go to the default channel instead of its owners.",
        "Use one of the channels in the dispatcher's settings, or have this one added.",
    ),
    "oversized-workflow": Rule(
        "warning",
        "The workflow is too large for GitHub to run",
        "GitHub doesn't run a workflow of over 512,000 bytes, and its dispatch may never end.",
        "Move scripts and data into files of their own.",
    ),
    "ignored-folder": Rule(
        "warning",
        "An annotated workflow is in a folder that the server ignores",
        "GitHub ignores .gitea/workflows, and Gitea ignores .github/workflows if both exist.",
        "Move the workflow to the folder that the server reads.",
    ),
    "unused-ignore": Rule(
        "warning",
        "An ignore= silences nothing",
        "An ignore= that silences nothing today may hide a finding later.",
        "Remove it.",
    ),
    "schedule-removed": Rule(
        "notice",
        "A schedule was removed",
        "A schedule is a comment, and a deleted comment is easy to overlook in review.",
        "Restore it, unless the removal is intended.",
    ),
    "needs-dispatcher": Rule(
        "notice",
        "A workflow has left on.schedule, and now depends on a dispatcher",
        "GitHub ignores annotations, so the workflow runs only if a dispatcher serves its repository.",
        "After the merge, look for the commit status 'cronium', or for the job on the status page.",
    ),
    "paused-channel": Rule(
        "notice",
        "'paused' names a channel, and pauses nothing",
        "In the list after notify=, 'paused' is the name of a channel, and the job still runs.",
        "To pause the job, leave out the comma before 'paused'.",
    ),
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
