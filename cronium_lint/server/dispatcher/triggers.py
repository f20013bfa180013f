"""Plans and queues a `trigger`: the slots that trigger_request.py selects, less those that need no run."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from cronium_lint.base.errors import CroniumError, Rejected
from cronium_lint.base.instants import EPOCH, readable
from cronium_lint.base.text import count
from cronium_lint.server.dispatcher.trigger_request import NoSlot, Request, history_around, wanted_slots
from cronium_lint.server.ledger import timestamps
from cronium_lint.server.ledger.ledger import Transaction
from cronium_lint.server.model.job import Job
from cronium_lint.server.model.outcome import State
from cronium_lint.server.model.pause import Pause, find_pause, planned_pauses, why_entry_is_paused
from cronium_lint.server.model.silence import DISPATCHER
from cronium_lint.server.model.slot import Kind, Slot, requested, slots_at, work_of
from cronium_lint.server.model.upcoming import as_it_will_be_planned

_MOST_SLOTS = 20_000  # of all jobs together


@dataclass(frozen=True)
class JobPlan:
    """What `trigger` would queue for one job, and how many slots it leaves out for each reason."""

    job: Job
    slots: Sequence[Slot]
    not_needed: int  # they have run, or are on their way
    paused: int
    retired: int  # the job no longer has their ref or inputs
    days_off: int
    warnings: Sequence[str]

    @property
    def left_out(self) -> int:
        return self.not_needed + self.paused + self.retired + self.days_off


def plan_triggers(tx: Transaction, jobs: Sequence[Job], request: Request, now: datetime) -> list[JobPlan]:
    """Return a plan for each job that has a slot which fits. Raises if none has, or if all are paused."""
    pauses = tx.pauses.since(now)
    plans = []
    errors = []
    total = 0
    for job in jobs:
        try:
            plans.append(_plan_job(tx, job, request, pauses, now))
        except NoSlot as error:  # which is no fault in one job of many
            errors.append(error)
            continue
        total += len(plans[-1].slots)
        if total > _MOST_SLOTS:
            raise CroniumError(
                f"that is more than {_MOST_SLOTS:,} runs", "take fewer jobs or a shorter range"
            )

    if not plans:
        raise errors[0]
    paused = [plan.job for plan in plans if plan.paused]
    if paused and not any(plan.slots or plan.not_needed for plan in plans):
        raise _paused_error(paused[0], pauses, now)
    return plans


def queue_slots(tx: Transaction, plan: JobPlan, request: Request, now: datetime) -> list[Slot]:
    """Add a plan's slots to the ledger as asked for at `now`, and return those that were added.

    They are checked again, since the user may have taken a while to confirm them.
    """
    renewed = [_as_requested(slot, request, now) for slot in plan.slots]
    slots = _not_yet_run(tx, plan.job, renewed, now, again=request.again)
    tx.slots.add(slots, now)
    return slots


def has_run_on_schedule(tx: Transaction, job: Job, backfill: Slot) -> bool:
    """Return whether a queued backfill's work turns out to have been done, as it may in a restored backup."""
    same_work = history_around(tx, job, [backfill]).slots_doing(backfill)
    return any(recorded.kind is Kind.SCHEDULED and recorded.may_have_run for recorded in same_work)


def is_dispatcher_running(tx: Transaction, now: datetime) -> bool:
    """Return whether a dispatcher has planned lately. One that has never planned is not running."""
    planned_through = tx.timestamps.get(timestamps.PLANNED) or EPOCH
    return not DISPATCHER.is_silent(planned_through, now)


def _plan_job(tx: Transaction, job: Job, request: Request, pauses: Sequence[Pause], now: datetime) -> JobPlan:
    wanted = wanted_slots(tx, job, request, now)
    unpaused = []
    if not find_pause(pauses, job, now):
        unpaused = [
            _as_requested(slot, request, now) for slot in wanted.slots if not job.has_paused(slot.entry)
        ]
    slots = _not_yet_run(tx, job, unpaused, now, again=request.again)
    warnings = []
    if slots and request.is_backfill:
        warnings = _backfill_warnings(tx, job, slots)
        planned = planned_pauses(pauses, [job], now)
        if planned:
            begins = readable(planned[0].starts_at)
            warnings.append(f"A planned pause begins on {begins}, and cancels what is still waiting then.")
    return JobPlan(
        job,
        slots,
        not_needed=len(unpaused) - len(slots),
        paused=len(wanted.slots) - len(unpaused),
        retired=wanted.retired,
        days_off=wanted.days_off,
        warnings=warnings,
    )


def _paused_error(job: Job, pauses: Sequence[Pause], now: datetime) -> Rejected:
    pause = find_pause(pauses, job, now)
    if pause:
        return Rejected(f"{job.name} is {pause}", "lift that with 'cronium resume' first")
    fix = "remove that word first"
    if job.is_paused_by_policy:
        fix = "change the policy first, or add paused=false to the annotation"
    return Rejected(f"{job.name} is paused: {why_entry_is_paused(job)}", fix)


def _as_requested(slot: Slot, request: Request, now: datetime) -> Slot:
    if request.is_backfill:
        slot = requested(slot, Kind.BACKFILL, now)._replace(unless_run=not request.again)
    else:
        slot = requested(slot, Kind.MANUAL, now)
    return slot._replace(asked_by=request.who, asked_because=request.reason)


def _not_yet_run(
    tx: Transaction, job: Job, wanted: Sequence[Slot], now: datetime, *, again: bool
) -> list[Slot]:
    """Leave out what is on its way. Unless `again`, a backfill also leaves out what may have run."""
    if not wanted:
        return []
    if wanted[0].kind is Kind.MANUAL:
        return [slot for slot in wanted if not _is_manual_run_waiting(tx, slot, now)]

    # This is read before the slots. Otherwise a slot that is recorded in between would show in neither.
    planned_through = tx.timestamps.get(timestamps.PLANNED) or EPOCH

    history = history_around(tx, job, wanted)
    remaining = []
    for slot in wanted:
        same_work = history.slots_doing(slot)
        if any(recorded.is_open for recorded in same_work):
            continue
        if not again and any(recorded.may_have_run for recorded in same_work):
            continue
        if _dispatcher_will_send(job, slot, planned_through, now):
            continue
        remaining.append(slot)
    return remaining


def _is_manual_run_waiting(tx: Transaction, wanted: Slot, now: datetime) -> bool:
    for other in tx.slots.open_of_job(wanted.job):
        is_same_request = other.kind is Kind.MANUAL and other.entry.series == wanted.entry.series
        if is_same_request and now <= other.expires_at:
            return True
    return False


def _dispatcher_will_send(job: Job, slot: Slot, planned_through: datetime, now: datetime) -> bool:
    """Return whether a dispatcher that starts now would still send the scheduled slot itself."""
    if slot.due <= planned_through:
        return False
    known_then = [
        entry for entry in job.entries_due_at(slot.due) if job.first_seen(entry.schedule) < slot.due
    ]
    for scheduled in slots_at(job, slot.due, known_then):
        if work_of(job, scheduled) == work_of(job, slot):
            return not scheduled.is_too_late(now) and as_it_will_be_planned(job, scheduled, ()).is_open
    return False


def _backfill_warnings(tx: Transaction, job: Job, slots: Sequence[Slot]) -> list[str]:
    """Return the reasons why some of a backfill's work may have been done all the same."""
    warnings = []
    pruned_before = tx.timestamps.get(timestamps.PRUNED) or EPOCH
    known_from = max(pruned_before, job.repository.registered_at)
    too_old = [slot for slot in slots if slot.due < known_from]
    if too_old:
        warnings.append(f"{len(too_old):,} of these may have run before the ledger's records begin.")

    issue = tx.issues.number(job.key)
    state = tx.job_states.of_job(job.key)
    if issue and state.has_issue:
        warnings.append(
            f"Its owners may have run it by hand, which cronium doesn't see: look at issue #{issue}."
        )

    moved = _sent_by_earlier_schedules(tx, job, slots)
    if moved:
        times = count(len(moved), "time")
        newest = max(moved, key=lambda slot: slot.due)
        last = readable(newest.due, newest.entry.schedule.zone)
        warnings.append(f"An earlier schedule ran {times} on these days, last on {last}.")
    return warnings


def _sent_by_earlier_schedules(tx: Transaction, job: Job, slots: Sequence[Slot]) -> list[Slot]:
    """Return the scheduled slots that were sent on these slots' days, at times that are no longer due."""
    asked_for = {slot.entry.schedule for slot in slots}
    sent = []
    for recorded in history_around(tx, job, slots).slots:
        ran_on_schedule = recorded.kind is Kind.SCHEDULED and recorded.state is State.SENT
        has_other_schedule = recorded.entry.schedule not in asked_for
        if ran_on_schedule and has_other_schedule and not job.entries_due_at(recorded.due):
            sent.append(recorded)
    return sent
