"""The rules for the reschedule trap.

If a moved schedule is merged between its old and its new time, the workflow runs twice or not at all.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime, tzinfo

from cronium_lint.base.durations import SECOND
from cronium_lint.base.instants import EPOCH, clock_time, day_and_time, iso
from cronium_lint.lint.context import RuleContext, Version
from cronium_lint.lint.ignores import is_ignored
from cronium_lint.lint.windows import SYNC_ADVICE, SYNC_TIME, windows_in_words
from cronium_lint.schedule.hazards import Hazard, common_zone
from cronium_lint.schedule.periods import period_of
from cronium_lint.schedule.schedule import runs_after
from cronium_lint.schedule.words import duration_in_words
from cronium_lint.workflow.once_per import would_skip
from cronium_lint.workflow.problem import Problem
from cronium_lint.workflow.schedules import Scheduled
from cronium_lint.workflow.source import Span

_DOUBLE_RUN = "reschedule-double-run"
_SKIPPED_RUN = "reschedule-skipped-run"
_ALL_DAYS_OF_MONTH = 31


def reschedule(context: RuleContext, before: Version) -> Iterator[Problem]:
    """Report the runs that move later as one problem, and those that move earlier as another."""
    hazards = unprevented_hazards(context)
    doubling = [hazard for hazard in hazards if hazard.doubles]
    skipping = [hazard for hazard in hazards if not hazard.doubles]
    if doubling:
        yield _double_run(context, before, _prefer_unignored(context, _DOUBLE_RUN, doubling))
    if skipping:
        yield _skipped_run(context, before, _prefer_unignored(context, _SKIPPED_RUN, skipping))


def unprevented_hazards(context: RuleContext) -> list[Hazard]:
    """Return the change's hazards, without the double runs that once-per prevents."""
    return [hazard for hazard in context.hazards if not _is_prevented(context, hazard)]


def _double_run(context: RuleContext, before: Version, hazards: Sequence[Hazard]) -> Problem:
    zone = common_zone(context.after.schedules)
    first = hazards[0]
    shift = duration_in_words(first.end - first.start)
    old_run = f"on {day_and_time(first.old, zone)}"
    if _same_day(first.old, first.new, zone):
        new_run = f"at {clock_time(first.new, zone)}"
    else:
        new_run = f"on {day_and_time(first.new, zone)}"
    message = (
        f"a run moves {shift} later, so the workflow runs twice if this is merged at the wrong time\n"
        f"{_when_not_to_merge(context, before, hazards)}\n"
        f"merged then, it runs {old_run} by the old schedule, and again {new_run} by the new one"
    )

    help = _when_to_merge(first, zone, context.now)
    period = _suggest_once_per(context, hazards)
    if period:
        help += f"; or set once-per={period}, which drops the second run"
    return Problem(_DOUBLE_RUN, _span_of(context, first), message, help, details=_details(hazards))


def _skipped_run(context: RuleContext, before: Version, hazards: Sequence[Hazard]) -> Problem:
    zone = common_zone(context.after.schedules)
    first = hazards[0]
    shift = duration_in_words(first.end - first.start)
    message = (
        f"a run moves {shift} earlier, so the workflow misses it if this is merged at the wrong time\n"
        f"{_when_not_to_merge(context, before, hazards)}\n"
        "merged then, it is too late for the new time and too early for the old: "
        f"{_describe_gap(first, before, context.after, zone)}"
    )
    help = _when_to_merge(first, zone, context.now) + "; or make up the run with 'cronium trigger'"
    return Problem(_SKIPPED_RUN, _span_of(context, first), message, help, details=_details(hazards))


def _describe_gap(hazard: Hazard, before: Version, after: Version, zone: tzinfo) -> str:
    last_old_run = max(schedule.last_before(hazard.new + SECOND) for schedule in before.schedules)
    first_new_run = next(runs_after(after.schedules, hazard.new), None)
    if first_new_run is None:
        return "it doesn't run again"
    if last_old_run == EPOCH:
        return f"nothing runs until {day_and_time(first_new_run, zone)}"
    gap = duration_in_words(first_new_run - last_old_run)
    span = f"from {day_and_time(last_old_run, zone)} to {day_and_time(first_new_run, zone)}"
    return f"nothing runs for {gap}, {span}"


def _details(hazards: Sequence[Hazard]) -> dict[str, object]:
    windows = [{"start": iso(hazard.start), "end": iso(hazard.end)} for hazard in hazards]
    return {"windows": windows}


def _when_not_to_merge(context: RuleContext, before: Version, hazards: Sequence[Hazard]) -> str:
    windows = windows_in_words(hazards, before.schedules, context.after.schedules, context.now)
    return f"don't merge {windows}; {SYNC_ADVICE}"


def _when_to_merge(hazard: Hazard, zone: tzinfo, now: datetime) -> str:
    last_safe_time = hazard.start - SYNC_TIME
    if now >= last_safe_time:
        return f"it is the wrong time now: wait until {day_and_time(hazard.end, zone)} {zone}"
    if _same_day(last_safe_time, hazard.end, zone):
        end = clock_time(hazard.end, zone)
    else:
        end = day_and_time(hazard.end, zone)
    return f"merge before {day_and_time(last_safe_time, zone)} {zone}, or just after {end}"


def _same_day(earlier: datetime, later: datetime, zone: tzinfo) -> bool:
    return earlier.astimezone(zone).date() == later.astimezone(zone).date()


def _prefer_unignored(context: RuleContext, rule: str, hazards: list[Hazard]) -> list[Hazard]:
    """Return the hazards that aren't ignored, so that an ignore on one schedule can't hide another's.

    If all are ignored, return them all: their problem is then counted as ignored.
    """
    unignored = [
        hazard for hazard in hazards if not is_ignored(rule, _span_of(context, hazard), context.workflow)
    ]
    return unignored or hazards


def _span_of(context: RuleContext, hazard: Hazard) -> Span:
    """Return the place of the schedule that makes a hazard's new run."""
    moved = _moved_schedules(context, hazard)
    if moved:
        return moved[0].span
    native_key = context.native_schedule_key
    if native_key:
        return native_key.span
    return Span(0, 0)


def _moved_schedules(context: RuleContext, hazard: Hazard) -> list[Scheduled]:
    """Return the annotated schedules that make a hazard's new run."""
    schedules = context.workflow.schedules
    running = [scheduled for scheduled in schedules if not scheduled.entry.options.paused]
    return [scheduled for scheduled in running if scheduled.entry.schedule.holds(hazard.new)]


def _is_prevented(context: RuleContext, hazard: Hazard) -> bool:
    """Tell whether a hazard is a double run that the workflow's own once-per drops."""
    if not hazard.doubles:
        return False
    moved = _moved_schedules(context, hazard)
    if not moved:
        return False
    for scheduled in moved:
        # Any one schedule without once-per still makes the second run.
        period = scheduled.entry.options.once_per
        if not period or not _once_per_prevents(context, period, hazard):
            return False
    return True


def _once_per_prevents(context: RuleContext, period: str, hazard: Hazard) -> bool:
    """Tell whether once-per with this period would drop a hazard's second run."""
    # once-per knows only of the runs that cronium itself sent, under the same file name.
    if context.before is None or context.renamed:
        return False
    running = [entry for entry in context.before.entries if not entry.options.paused]
    if not any(entry.schedule.holds(hazard.old) for entry in running):
        return False
    for scheduled in _moved_schedules(context, hazard):
        period_start = period_of(hazard.new, period, scheduled.entry.schedule.zone)[0]
        if period_start <= hazard.old:
            return True
    return False


def _suggest_once_per(context: RuleContext, hazards: Sequence[Hazard]) -> str | None:
    """Return a once-per period that drops every second run and no wanted one, if there is such a period."""
    entries = context.workflow.entries
    periods = ["day", "hour"]
    crons = [entry.schedule.cron for entry in entries]
    runs_by_day_of_month = any(len(cron.days) < _ALL_DAYS_OF_MONTH or cron.nth_weekdays for cron in crons)
    if runs_by_day_of_month:
        periods.append("month")  # two days of the month share a week only by chance
    else:
        periods.append("week")

    for period in periods:
        drops_second_runs = all(_once_per_prevents(context, period, hazard) for hazard in hazards)
        if drops_second_runs and not any(would_skip(entry, period, entries) for entry in entries):
            return period
    return None
