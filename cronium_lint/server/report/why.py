"""The answer of `why`: what became of one job at one instant, also where it had no slot."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum

from cronium_lint.base.durations import format_duration
from cronium_lint.base.instants import iso, readable
from cronium_lint.base.redaction import redact
from cronium_lint.model.entry import Entry
from cronium_lint.server.model.departure import EXPLANATIONS, Departure
from cronium_lint.server.model.job import Firing, Job
from cronium_lint.server.model.outcome import NewerReason, Reason, State
from cronium_lint.server.model.pause import find_pause
from cronium_lint.server.model.slot import Kind, Slot, slots_at
from cronium_lint.server.report.slots import label, next_step, trigger_command, what_happened
from cronium_lint.server.report.status import Situation
from cronium_lint.server.report.why_evidence import Evidence
from cronium_lint.server.report.zone_hints import clock_change_hint, zone_hints

_START_THE_DISPATCHER = "Start the dispatcher, or read its log to see what holds it up."


class NoSlotReason(StrEnum):
    """Why a job has no slot at an instant. The values are shown in text and JSON."""

    NOT_REGISTERED = "not-registered"  # the job is not in the registry
    NOT_YET_REGISTERED = "not-yet-registered"  # the dispatcher first saw the schedule later
    NOT_YET_RECORDED = "not-yet-recorded"  # the slot can still be sent
    PRUNED = "pruned"  # the slot is older than what the ledger keeps
    NOT_SCHEDULED = "not-scheduled"  # none of the job's schedules holds the instant


@dataclass(frozen=True, kw_only=True)
class Answer:
    """What became of a job at an instant, and what to do next."""

    state: State | None = None  # None if there is no slot
    reason: Reason | NewerReason | NoSlotReason | None
    detail: str
    next_step: str
    entries: Sequence[Entry] = ()  # the annotations that it is about
    slots: Sequence[Slot] = ()  # those on record; `state` is that of the first
    notes: Sequence[str] = ()


def explain(evidence: Evidence, situation: Situation, typed: str | None) -> Answer:
    """Return the answer about the evidence's instant. `typed` is the time that the user gave, if any."""
    job = evidence.job
    at = evidence.at
    due_entries = job.entries_due_at(at)
    if evidence.slots:
        answer = _explain_recorded(evidence, situation)
    elif due_entries:
        answer = _explain_unrecorded(job, at, due_entries, situation)
        answer = replace(answer, entries=due_entries)
    elif job.entries:
        answer = _explain_not_scheduled(job, at, typed or iso(at), situation.now)
    else:
        answer = not_registered("it has left the registry, and the ledger has no slot at that time")

    if not job.entries:
        answer = _with_departure(answer, evidence.departure)

    notes = [*answer.notes, *_general_notes(answer, evidence, situation)]
    distinct_notes = list(dict.fromkeys(notes))  # two schedules can give the same hint
    return replace(answer, notes=distinct_notes)


def not_registered(detail: str) -> Answer:
    """Return the answer about a job that is not in the registry."""
    step = "If it should run, check its annotation with 'cronium lint' and export it with 'cronium sync'."
    return Answer(reason=NoSlotReason.NOT_REGISTERED, detail=detail, next_step=step)


def _with_departure(answer: Answer, departure: Departure | None) -> Answer:
    """Add why the job is no longer in the registry, as far as that is known."""
    if departure is None or departure.cause is None:
        if not answer.slots:
            return answer  # which says as much
        return replace(answer, notes=["The job has left the registry since.", *answer.notes])
    explanation = EXPLANATIONS[departure.cause]
    note = f"The job left the registry on {readable(departure.left_at)}, because {explanation.what}."
    return replace(answer, notes=[note, *answer.notes], next_step=explanation.next_step)


def _general_notes(answer: Answer, evidence: Evidence, situation: Situation) -> list[str]:
    """Return the notes that can follow any kind of answer."""
    notes = []
    for entry in answer.entries:
        hint = clock_change_hint(entry.schedule, evidence.at)
        if hint:
            notes.append(hint)
    earlier = evidence.earlier_slot
    if answer.state is None and earlier:
        due = readable(earlier.due, earlier.entry.schedule.zone)
        notes.append(f"The last slot on record before that, {due}: {label(earlier)}.")
    if situation.dispatcher.is_silent:
        notes.append(f"{situation.dispatcher.component.trouble_title}: {situation.dispatcher.last_heard}.")
    return notes


def _explain_recorded(evidence: Evidence, situation: Situation) -> Answer:
    """Answer from the ledger. The scheduled slot gives the state, and its work's last try the next step."""
    slots = _main_slot_first(evidence.slots)
    main_slot = slots[0]
    tries = [slot for slot in slots if slot.variant == main_slot.variant]
    last_try = max(tries, key=lambda slot: slot.id)
    if last_try.is_open and situation.dispatcher.is_silent:
        step = _START_THE_DISPATCHER
    else:
        step = next_step(evidence.job, last_try)

    distinct_entries = {slot.entry.text: slot.entry for slot in slots}
    return Answer(
        state=main_slot.state,
        reason=main_slot.reason,
        detail=what_happened(main_slot),
        next_step=step,
        entries=list(distinct_entries.values()),
        slots=slots,
        notes=_notes_on_recorded(evidence, main_slot, situation),
    )


def _main_slot_first(slots: Sequence[Slot]) -> list[Slot]:
    """Return the scheduled slots and then the later tries. If none was scheduled, the newest comes first."""
    oldest_first = sorted(slots, key=lambda slot: slot.id)
    scheduled = [slot for slot in oldest_first if slot.kind is Kind.SCHEDULED]
    requested = [slot for slot in oldest_first if slot.kind is not Kind.SCHEDULED]
    if not scheduled:
        requested.reverse()
    return scheduled + requested


def _notes_on_recorded(evidence: Evidence, main_slot: Slot, situation: Situation) -> list[str]:
    notes = []
    pause = find_pause(situation.pauses, evidence.job, situation.now)
    if pause:
        notes.append(f"It can't be triggered until it is resumed: {pause}")

    delay = main_slot.send_at - main_slot.due
    if main_slot.kind is Kind.SCHEDULED and delay:
        notes.append(f"spread= puts this job {format_duration(delay)} after its due time.")

    if any(slot.is_unverified for slot in evidence.slots):
        notes.append("If the ledger is a restored backup, it may have run. The watchdog will ask GitHub.")

    for slot in evidence.slots:
        state = evidence.job_state.of(slot.entry.series)
        if slot.id != state.slot_id or not state.health.is_problem or not state.detail:
            continue
        finding = f"The watchdog says {state.health}: {redact(state.detail)}"
        if slot.cause:
            finding += f"; likely cause: {slot.cause}"
        notes.append(f"{finding}.")
    return notes


def _explain_unrecorded(job: Job, at: datetime, due_entries: Sequence[Entry], situation: Situation) -> Answer:
    """Answer for an instant at which the job's schedules are due, but the ledger has no slot."""
    known_then = [entry for entry in due_entries if at > job.first_seen(entry.schedule)]
    if not known_then:
        return _explain_not_yet_registered(job, at, due_entries)

    slot = slots_at(job, at, known_then)[0]
    if situation.now <= slot.expires_at:
        return _explain_not_yet_recorded(job, slot, situation)
    if situation.planned_through < at:
        return _explain_outage(job, slot, situation)
    if situation.unwritten and situation.unwritten.after < at <= situation.unwritten.through:
        return _explain_unwritten()
    return _explain_pruned(slot, situation)


def _explain_not_yet_registered(job: Job, at: datetime, due_entries: Sequence[Entry]) -> Answer:
    slot = slots_at(job, at, due_entries)[0]
    first_seen = min(job.first_seen(entry.schedule) for entry in due_entries)
    when = readable(first_seen, slot.entry.schedule.zone)
    return Answer(
        reason=NoSlotReason.NOT_YET_REGISTERED,
        detail=f"the dispatcher first saw this schedule at {when}, and never runs what was due before",
        next_step=f"If that run is needed: {trigger_command(job, slot)}",
    )


def _explain_not_yet_recorded(job: Job, slot: Slot, situation: Situation) -> Answer:
    step = "Wait."
    if slot.due <= situation.now or situation.dispatcher.is_silent:
        step = _START_THE_DISPATCHER
    notes = []
    pause = find_pause(situation.pauses, job, slot.due)
    if pause:
        notes.append(f"It will be skipped: {pause}")
    when = readable(slot.send_at, slot.entry.schedule.zone)
    return Answer(
        reason=NoSlotReason.NOT_YET_RECORDED,
        detail=f"it is to be sent at {when}, and hasn't been taken up yet",
        next_step=step,
        notes=notes,
    )


def _explain_outage(job: Job, slot: Slot, situation: Situation) -> Answer:
    """Say what the next dispatcher will record for a slot whose deadline passed while none was running."""
    notes = ["This is not on record yet: the next dispatcher to start will record it."]
    pause = find_pause(situation.pauses, job, slot.due)
    if pause:
        return Answer(
            state=State.SKIPPED,
            reason=Reason.PAUSED,
            detail=str(pause),
            next_step=_START_THE_DISPATCHER,
            notes=notes,
        )
    notes.append("If the ledger is a restored backup, it may have run. A backfill will first ask GitHub.")
    stopped_at = readable(situation.planned_through, slot.entry.schedule.zone)
    return Answer(
        state=State.MISSED,
        reason=Reason.DEADLINE,
        detail=f"no dispatcher has run since {stopped_at}",
        next_step=f"Start the dispatcher and then: {trigger_command(job, slot)}",
        notes=notes,
    )


def _explain_unwritten() -> Answer:
    return Answer(
        reason=NoSlotReason.NOT_YET_RECORDED,
        detail="no dispatcher was running then, and the present one is still recording what was missed",
        next_step="Ask again in a few minutes.",
    )


def _explain_pruned(slot: Slot, situation: Situation) -> Answer:
    detail = "it was due, but is older than what the ledger keeps"
    kept_from = situation.pruned_before
    if kept_from and slot.due < kept_from:
        detail += f" from {readable(kept_from, slot.entry.schedule.zone)}"
    return Answer(
        reason=NoSlotReason.PRUNED,
        detail=detail,
        next_step="Look at the workflow's runs on GitHub. retention keeps slots for longer.",
    )


def _explain_not_scheduled(job: Job, at: datetime, typed: str, now: datetime) -> Answer:
    previous = job.last_due(at)
    following = _first_firing_after(job, at)
    before = readable(previous.due, previous.entry.schedule.zone)
    after = readable(following.due, following.entry.schedule.zone)
    nearest = min(previous.due, following.due, key=lambda due: abs(due - at))
    notes = []
    for entry in job.entries:
        notes += zone_hints(entry.schedule, at, typed, now)
    return Answer(
        reason=NoSlotReason.NOT_SCHEDULED,
        detail=f"nothing is due at that time; the nearest due times are {before} and {after}",
        next_step=f"Ask about the nearer one, with --at {iso(nearest)}",
        entries=job.entries,
        notes=notes,
    )


def _first_firing_after(job: Job, at: datetime) -> Firing:
    """Return the next firing. Unlike `Job.next_due`, this ignores when the schedules were registered."""
    firings = [Firing(entry.schedule.next_after(at), entry) for entry in job.entries]
    return min(firings, key=lambda firing: firing.due)
