"""What the user of `trigger` reads before confirming: the runs to start, and any risk of repeating one."""

from collections.abc import Sequence

from cronium_lint.base.instants import readable
from cronium_lint.base.text import count, printable
from cronium_lint.server.dispatcher.trigger_request import Request
from cronium_lint.server.dispatcher.triggers import JobPlan
from cronium_lint.server.model.slot import Slot

_MOST_JOBS_SHOWN = 50
_MOST_SHOWN_OF_ONLY_JOB = 10
_MOST_SHOWN_OF_EACH_JOB = 3


def preview_text(plans: Sequence[JobPlan], request: Request) -> str:
    with_runs = [plan for plan in plans if plan.slots]
    runs = count(sum(len(plan.slots) for plan in plans), "run")
    if len(plans) == 1:
        lines = [f"To start: {runs} of {plans[0].job.name}"]
        lines += _slot_lines(plans[0].slots, _MOST_SHOWN_OF_ONLY_JOB)
        lines += plans[0].warnings
    else:
        lines = [f"To start: {runs} of {count(len(with_runs), 'job')}"]
        lines += _job_lines(with_runs)
    lines += _left_out_lines(plans)
    if request.missed and with_runs:
        lines.append("cronium doesn't see runs that people start on GitHub, so ask whether anyone has.")
    if request.is_backfill and not request.has_start:
        lines.append("This looks back one day. --from looks further.")
    return "\n".join(map(printable, lines))


def _job_lines(plans: Sequence[JobPlan]) -> list[str]:
    lines = []
    for plan in plans[:_MOST_JOBS_SHOWN]:
        lines.append(plan.job.name)
        lines += _slot_lines(plan.slots, _MOST_SHOWN_OF_EACH_JOB)
        lines += [f"  {warning}" for warning in plan.warnings]
    if len(plans) > _MOST_JOBS_SHOWN:
        more = count(len(plans) - _MOST_JOBS_SHOWN, "more job")
        lines.append(f"and {more}; --dry-run --format json lists every run and warning")
    return lines


def _slot_lines(slots: Sequence[Slot], most: int) -> list[str]:
    lines = []
    for slot in slots[:most]:
        words = [_due_in_words(slot)]
        if slot.entry.options.ref:
            words.append(f"on {slot.entry.options.ref}")
        words += [f"{name}={value}" for name, value in slot.inputs.items()]
        lines.append("  " + "  ".join(words))
    if len(slots) > most:
        lines.append(f"  and {len(slots) - most:,} more, up to {_due_in_words(slots[-1])}")
    return lines


def _left_out_lines(plans: Sequence[JobPlan]) -> list[str]:
    numbers = {
        "already sent (--again repeats them) or on the way": sum(plan.not_needed for plan in plans),
        "paused": sum(plan.paused for plan in plans),
        "on days off (--at runs one all the same)": sum(plan.days_off for plan in plans),
        "whose ref or inputs are no longer scheduled": sum(plan.retired for plan in plans),
    }
    return [f"Left out: {number:,} {reason}." for reason, number in numbers.items() if number]


def _due_in_words(slot: Slot) -> str:
    return readable(slot.due, slot.entry.schedule.zone)
