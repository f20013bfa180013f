"""The entries that a workflow's annotations give: each schedule with the options that apply to it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from cronium_lint.base.errors import InvalidValue
from cronium_lint.base.text import quoted
from cronium_lint.model.entry import Entry, schedule_with
from cronium_lint.model.forge import Forge
from cronium_lint.model.options import options_from_json
from cronium_lint.schedule.calendar import InvalidCalendar
from cronium_lint.schedule.cron import InvalidSchedule
from cronium_lint.workflow.annotation import Annotation, Word
from cronium_lint.workflow.inputs import check_size, missing_inputs
from cronium_lint.workflow.once_per import sample_start, would_skip
from cronium_lint.workflow.options import read_options
from cronium_lint.workflow.problem import Problem
from cronium_lint.workflow.source import Edit, Source, Span
from cronium_lint.workflow.triggers import Input

_ZONE_PREFIX = re.compile(r"\s*(?:CRON_)?TZ=(?P<zone>\S+)\s+(?P<schedule>.*)")


class Scheduled(NamedTuple):
    """An entry, and where it was written."""

    entry: Entry
    annotation: Annotation
    span: Span  # of the schedule's text
    option_spans: Mapping[str, Span]


def read_schedules(
    annotations: Sequence[Annotation],
    declared: Mapping[str, Input],
    source: Source,
    *,
    all_read: bool,
    has_native: bool,
    forge: Forge,
) -> tuple[list[Scheduled], list[Problem]]:
    """Return the valid schedules, and the problems with the annotations' schedules and options.

    What is missing is reported only if `all_read`, because otherwise a malformed line may hold it.
    """
    option_lines = [annotation for annotation in annotations if annotation.schedule is None]
    shared = read_options(option_lines, declared, source)
    schedules = []
    problems = list(shared.problems)
    for annotation in annotations:
        written = annotation.schedule
        if written is None:
            continue
        own = read_options([annotation], declared, source)
        problems += own.problems
        are_options_valid = not own.problems and not shared.problems
        # A schedule's own options override the shared ones.
        options = options_from_json(shared.values | own.values)
        option_spans = shared.spans | own.spans
        try:
            schedule = schedule_with(options, written.text)
        except InvalidSchedule as error:
            problems.append(_invalid_schedule_problem(written, error, zone_given="timezone" in option_spans))
            continue
        except InvalidCalendar as error:
            if all_read and are_options_valid:  # or else the option that it lacks may be the faulty one
                problems.append(
                    Problem("invalid-option", option_spans[error.option], error.message, error.fix)
                )
            continue
        if are_options_valid:
            line, _ = source.position(annotation.span.start)
            entry = Entry(schedule, options, line)
            schedules.append(Scheduled(entry, annotation, written.span, option_spans))

    if all_read:
        for scheduled in schedules:
            problems += _combined_option_problems(scheduled, declared, forge)
        if option_lines and len(option_lines) == len(annotations) and not problems:
            problems.append(_no_schedule_problem(option_lines[0], has_native))

    problems = list(dict.fromkeys(problems))  # a shared option gives the same problem for each schedule
    once_per_problem = _find_once_per_problem(schedules)
    if once_per_problem:
        problems.append(once_per_problem)
    return schedules, problems


def _invalid_schedule_problem(written: Word, error: InvalidSchedule, zone_given: bool) -> Problem:
    if error.kind == "too-long":
        return Problem("limit-exceeded", written.span, error.message, error.fix)
    details = {"kind": error.kind}
    prefixed = _ZONE_PREFIX.fullmatch(written.text)
    if not prefixed:
        return Problem("invalid-schedule", written.span, error.message, error.fix, details=details)

    corrected = f"'{prefixed['schedule']}' timezone={prefixed['zone']}"
    fix: tuple[Edit, ...] = ()
    if not zone_given:
        with_quotes = Span(written.span.start - 1, written.span.end + 1)
        fix = (Edit(with_quotes, corrected),)
    message = "a CRON_TZ= or TZ= prefix is not supported"
    return Problem("invalid-schedule", written.span, message, f"write {corrected}", fix, details)


def _combined_option_problems(
    scheduled: Scheduled, declared: Mapping[str, Input], forge: Forge
) -> Iterator[Problem]:
    """Yield the problems that show only when a schedule's own and shared options are put together."""
    options = scheduled.entry.options
    for missing in missing_inputs(options.inputs, declared):
        name = quoted(missing.name)
        example = quoted(f"input.{missing.name}=VALUE")
        message = f"the input {name} is required and has no default, so GitHub would refuse the run"
        yield Problem("invalid-input", scheduled.span, message, f"add {example}")
    try:
        if forge is Forge.GITHUB:
            check_size(options.inputs)
    except InvalidValue as error:
        yield Problem("invalid-input", scheduled.span, error.message, error.fix)
    if "artifact-min-bytes" in options.written and not options.artifact:
        span = scheduled.option_spans["artifact-min-bytes"]
        message = "artifact-min-bytes has no artifact to measure"
        yield Problem("invalid-option", span, message, "add artifact=NAME")
    if is_always_off(scheduled.entry):
        message = "this schedule never runs: except covers every one of its days"
        help = "correct the dates, or remove except"
        yield Problem("invalid-option", scheduled.option_spans["except"], message, help)


def is_always_off(entry: Entry) -> bool:
    """Return whether every run of the entry is on a day off."""
    if entry.options.days_off is None:
        return False
    start = sample_start(entry.schedule)
    return entry.working_schedule.has_ended(start) and not entry.schedule.has_ended(start)


def _no_schedule_problem(annotation: Annotation, has_native: bool) -> Problem:
    if has_native:  # adding a schedule would run the workflow twice
        message = "these options have no effect until 'cronium migrate --write' moves on.schedule"
        help = "run 'cronium migrate --write', which turns on.schedule into annotations"
    else:
        message = "these options apply to no schedule, so the workflow never runs"
        help = "add a schedule such as # cronium: '0 8 * * *', or switch this line off with '# #'"
    return Problem("invalid-option", annotation.span, message, help)


def _find_once_per_problem(schedules: Sequence[Scheduled]) -> Problem | None:
    """Return a problem if once-per, which counts every scheduled run of the workflow, would skip some."""
    entries = [scheduled.entry for scheduled in schedules]
    for scheduled in schedules:
        period = scheduled.entry.options.once_per
        if period and would_skip(scheduled.entry, period, entries):
            message = f"the workflow is scheduled more than once per {period}, so once-per would skip runs"
            help = "use a shorter period, or remove once-per"
            return Problem("invalid-option", scheduled.option_spans["once-per"], message, help)
    return None
