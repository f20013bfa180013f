"""The answer of `why`: what became of one job at one instant, also where it had no slot."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum

from cronium_lint.base.durations import format_duration
from cronium_lint.base.instants import iso, readable
from cronium_lint.base.text import count
from cronium_lint.model.entry import Entry, Firing
from cronium_lint.model.options import as_written
from cronium_lint.server.model.alert import Fact
from cronium_lint.server.model.branch import error_facts
from cronium_lint.server.model.departure import EXPLANATIONS, Departure
from cronium_lint.server.model.health import Health
from cronium_lint.server.model.job import Job, earliest
from cronium_lint.server.model.outcome import Advice, NewerReason, Reason, State
from cronium_lint.server.model.pause import find_pause
from cronium_lint.server.model.series import Series
from cronium_lint.server.model.slot import Kind, Slot, slots_at
from cronium_lint.server.model.upcoming import as_it_will_be_planned
from cronium_lint.server.report.advice import (
    HAS_LEFT,
    MEND_THE_ANNOTATION,
    NOTHING,
    START_THE_DISPATCHER,
    advise,
    filled_in,
    same_for_all,
)
from cronium_lint.server.report.findings import findings_on, was_made_up_for
from cronium_lint.server.report.slots import has_gone_wrong, label, what_happened
from cronium_lint.server.report.status import Situation
from cronium_lint.server.report.why_evidence import Evidence
from cronium_lint.server.report.zone_hints import clock_change_hint, zone_hints

_IF_NEEDED = Advice(in_shell="If that run is needed: {trigger}", on_github="If that run is needed, {run}.")
_AFTER_OUTAGE = Advice(
    in_shell="Start the dispatcher and then: {trigger}",
    on_github="Tell whoever runs cronium that its dispatcher is down or held up. "
    "To make up for the run, {run}.",
)


class NoSlotReason(StrEnum):
    """Why a job has no slot at an instant. The values are shown in text and JSON."""

    NOT_REGISTERED = "not-registered"  # the job is not in the registry
    BROKEN = "broken"  # an error in its annotations keeps it out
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
    advice: Advice
    entries: Sequence[Entry] = ()  # the annotations that it is about
    slots: Sequence[Slot] = ()  # those on record; `state` is that of the first
    unrecorded: Slot | None = None  # the slot that would be there, if the schedule is due and has none
    was_made_up_for: bool = False  # by a later try
    findings: Sequence[Fact] = ()
    notes: Sequence[str] = ()


def explain(evidence: Evidence, situation: Situation, typed: str | None) -> Answer:
    """Return the answer about the evidence's instant. `typed` is the time that the user gave, if any."""
    job = evidence.job
    at = evidence.at
    due_entries = job.entries_due_at(at)
    if evidence.slots:
        answer = _explain_recorded(evidence, situation)
    elif due_entries:
        answer = _explain_unrecorded(evidence, due_entries, situation)
        answer = replace(answer, entries=due_entries)
    elif job.entries:
        answer = _explain_not_scheduled(job, at, typed, situation.now)
    elif job.error:
        detail = "its annotations have an error, so it isn't scheduled"
        answer = Answer(reason=NoSlotReason.BROKEN, detail=detail, advice=NOTHING)
    else:
        answer = not_registered("it has left the registry, and the ledger has no slot at that time")

    if job.error:
        answer = _with_error(answer, job)
    elif not job.entries:
        answer = _with_departure(answer, evidence.departure)

    notes = [*answer.notes, *_general_notes(answer, evidence, situation)]
    distinct_notes = list(dict.fromkeys(notes))  # two schedules can give the same hint
    return replace(answer, notes=distinct_notes)


def not_registered(detail: str) -> Answer:
    """Return the answer about a job that is not in the registry."""
    advice = Advice(
        in_shell="If it should run, check its annotation with 'cronium lint' "
        "and export it with 'cronium sync'.",
        on_github=HAS_LEFT.on_github,
    )
    return Answer(reason=NoSlotReason.NOT_REGISTERED, detail=detail, advice=advice)


def _with_error(answer: Answer, job: Job) -> Answer:
    """Add the error in the job's annotations. Mending it comes before any other step."""
    advice = MEND_THE_ANNOTATION
    if job.entries and answer.advice != NOTHING:
        advice = Advice(
            in_shell=f"{advice.in_shell} As for this time: {answer.advice.in_shell}",
            on_github=f"{advice.on_github} As for this time: {answer.advice.on_github}",
        )
    return replace(answer, advice=advice, findings=[*answer.findings, *error_facts(job)])


def _with_departure(answer: Answer, departure: Departure | None) -> Answer:
    """Add why the job is no longer in the registry, as far as that is known."""
    if departure is None or departure.cause is None:
        if not answer.slots:
            return answer  # which says as much
        return replace(answer, notes=["The job has left the registry since.", *answer.notes])
    explanation = EXPLANATIONS[departure.cause]
    note = f"The job left the registry on {readable(departure.left_at)}, because {explanation.what}."
    advice = Advice(in_shell=explanation.next_step, on_github=explanation.step_on_github)
    return replace(answer, notes=[note, *answer.notes], advice=advice)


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
    notes += _resumptions(evidence, situation)
    notes += _policy_notes(evidence.job)
    if evidence.issue:
        notes.append(f"The job's issue is #{evidence.issue}.")
    if situation.dispatcher.is_silent:
        notes.append(f"{situation.dispatcher.component.trouble_title}: {situation.dispatcher.last_heard}.")
    return notes


def _policy_notes(job: Job) -> list[str]:
    notes = []
    if job.options_from_policy:
        note = f"The policy gives this job {as_written(job.options_from_policy)}"
        if not note.endswith("."):  # as the name of an artifact or a channel may
            note += "."
        notes.append(note)
    if job.binding_limit:
        notes.append(f"The policy allows this job {count(job.binding_limit, 'run')} an hour.")
    return notes


def _resumptions(evidence: Evidence, situation: Situation) -> list[str]:
    """Return who has resumed the pauses that came between the instant and the job's next due time."""
    job = evidence.job
    following = job.next_due(evidence.at)
    until = situation.now
    if following:
        until = min(until, following.due)
    notes = []
    for pause in situation.pauses:
        resumption = pause.resumption_of(job)
        if resumption and pause.covers(job, evidence.at, until):
            notes.append(f"The pause of '{pause.pattern}' was {resumption}")
    return notes


def _explain_recorded(evidence: Evidence, situation: Situation) -> Answer:
    """Answer from the ledger. The scheduled slot gives the state, and its work's last try the next step."""
    tries = _tries_to_explain(evidence.slots)
    last_try = tries[-1]
    main_slot = tries[0]
    if main_slot.kind is not Kind.SCHEDULED:
        main_slot = last_try
    others = [slot for slot in sorted(evidence.slots, key=_order_shown) if slot is not main_slot]

    series = Series(evidence.job, last_try.entry.series)
    state = evidence.job_state.of(series.key)
    if last_try.is_open and situation.dispatcher.is_silent:
        advice = START_THE_DISPATCHER
    else:
        is_overdue = state.health is Health.OVERDUE and state.slot_id == last_try.id
        is_frozen = _is_frozen(evidence.job, situation)
        advice = advise(evidence.job, last_try, evidence.nearby, is_overdue=is_overdue, is_frozen=is_frozen)

    slots = [main_slot, *others]
    distinct_entries = {slot.entry.text: slot.entry for slot in slots}
    return Answer(
        state=main_slot.state,
        reason=main_slot.reason,
        detail=what_happened(main_slot),
        advice=advice,
        entries=list(distinct_entries.values()),
        slots=slots,
        was_made_up_for=was_made_up_for(tries) and main_slot is not last_try,
        findings=findings_on(tries, series, state),
        notes=_notes_on_recorded(evidence, main_slot, situation),
    )


def _is_frozen(job: Job, situation: Situation) -> bool:
    return find_pause(situation.pauses, job, situation.now) is not None


def _tries_to_explain(same_instant: Sequence[Slot]) -> list[Slot]:
    """Return the tries of one piece of work, oldest first. Of several, it is one that has ended badly."""
    all_tries = _tries_of_each_variant(same_instant)
    for tries in all_tries:
        if has_gone_wrong(tries[-1]):
            return tries
    return all_tries[0]


def _tries_of_each_variant(same_instant: Sequence[Slot]) -> list[list[Slot]]:
    by_variant = defaultdict(list)
    for slot in sorted(same_instant, key=_order_shown):
        by_variant[slot.variant].append(slot)
    return list(by_variant.values())


def _order_shown(slot: Slot) -> tuple[bool, int]:
    """Sort the scheduled slots first, and then the later tries as they were asked for."""
    return slot.kind is not Kind.SCHEDULED, slot.id


def _notes_on_recorded(evidence: Evidence, main_slot: Slot, situation: Situation) -> list[str]:
    notes = []
    pause = find_pause(situation.pauses, evidence.job, situation.now)
    if pause:
        notes.append(f"It can't be triggered until it is resumed: {pause}")

    gone_wrong = [tries for tries in _tries_of_each_variant(evidence.slots) if has_gone_wrong(tries[-1])]
    if len(gone_wrong) > 1:
        notes.append("More than one of these went wrong. The step is for the first, so ask again after it.")

    delay = main_slot.send_at - main_slot.due
    if main_slot.kind is Kind.SCHEDULED and delay:
        notes.append(f"spread= puts this job {format_duration(delay)} after its due time.")

    if any(slot.is_unverified for slot in evidence.slots):
        notes.append("If the ledger is a restored backup, it may have run. The watchdog will ask GitHub.")
    return notes


def _explain_unrecorded(evidence: Evidence, due_entries: Sequence[Entry], situation: Situation) -> Answer:
    """Answer for an instant at which the job's schedules are due, but the ledger has no slot."""
    job = evidence.job
    at = evidence.at
    known_then = [entry for entry in due_entries if at > job.first_seen(entry.schedule)]
    if not known_then:
        return _explain_not_yet_registered(evidence, due_entries, situation)

    slot = slots_at(job, at, known_then)[0]
    if not slot.is_too_late(situation.now):
        return _explain_not_yet_recorded(job, slot, situation)
    if situation.planned_through < at:
        return _explain_outage(evidence, slot, situation)
    if situation.unwritten and situation.unwritten.after < at <= situation.unwritten.through:
        return _explain_unwritten()
    return _explain_pruned(slot, situation)


def _explain_not_yet_registered(
    evidence: Evidence, due_entries: Sequence[Entry], situation: Situation
) -> Answer:
    job = evidence.job
    slot = slots_at(job, evidence.at, due_entries)[0]
    first_seen = min(job.first_seen(entry.schedule) for entry in due_entries)
    when = readable(first_seen, slot.entry.schedule.zone)
    advice = filled_in(_IF_NEEDED, job, slot, evidence.nearby, is_frozen=_is_frozen(job, situation))
    if slot.entry.options.paused or slot.entry.why_day_off(slot.due):
        advice = NOTHING
    return Answer(
        reason=NoSlotReason.NOT_YET_REGISTERED,
        detail=f"the dispatcher first saw this schedule at {when}, and never runs what was due before",
        advice=advice,
        unrecorded=slot,
    )


def _explain_not_yet_recorded(job: Job, slot: Slot, situation: Situation) -> Answer:
    advice = same_for_all("Wait.")
    if slot.due <= situation.now or situation.dispatcher.is_silent:
        advice = START_THE_DISPATCHER
    notes = []
    when = readable(slot.send_at, slot.entry.schedule.zone)
    detail = f"it is to be sent at {when}, and hasn't been taken up yet"
    planned = as_it_will_be_planned(job, slot, situation.pauses)
    if not planned.is_open:
        detail = "it hasn't been taken up yet"
        notes.append(f"It will be skipped: {planned.detail}")
    elif slot.entry.options.skip_unchanged_for:
        notes.append("It may be skipped, if there is no new commit by then.")
    return Answer(
        reason=NoSlotReason.NOT_YET_RECORDED,
        detail=detail,
        advice=advice,
        unrecorded=slot,
        notes=notes,
    )


def _explain_outage(evidence: Evidence, slot: Slot, situation: Situation) -> Answer:
    """Say what the next dispatcher will record for a slot whose deadline passed while none was running."""
    job = evidence.job
    notes = ["This is not on record yet: the next dispatcher to start will record it."]
    planned = as_it_will_be_planned(job, slot, situation.pauses)
    if not planned.is_open:
        return Answer(
            state=planned.state,
            reason=planned.reason,
            detail=planned.detail,
            advice=START_THE_DISPATCHER,
            unrecorded=planned,
            notes=notes,
        )
    notes.append("If the ledger is a restored backup, it may have run. A backfill will first ask GitHub.")
    stopped_at = readable(situation.planned_through, slot.entry.schedule.zone)
    detail = f"no dispatcher has run since {stopped_at}"
    return Answer(
        state=State.MISSED,
        reason=Reason.DEADLINE,
        detail=detail,
        advice=filled_in(_AFTER_OUTAGE, job, slot, evidence.nearby, is_frozen=_is_frozen(job, situation)),
        unrecorded=slot.closed(Reason.DEADLINE, detail),
        notes=notes,
    )


def _explain_unwritten() -> Answer:
    return Answer(
        reason=NoSlotReason.NOT_YET_RECORDED,
        detail="no dispatcher was running then, and the present one is still recording what was missed",
        advice=same_for_all("Ask again in a few minutes."),
    )


def _explain_pruned(slot: Slot, situation: Situation) -> Answer:
    detail = "it was due, but is older than what the ledger keeps"
    kept_from = situation.pruned_before
    if kept_from and slot.due < kept_from:
        detail += f" from {readable(kept_from, slot.entry.schedule.zone)}"
    return Answer(
        reason=NoSlotReason.PRUNED,
        detail=detail,
        advice=same_for_all("Look at the workflow's runs on GitHub. retention keeps slots for longer."),
    )


def _explain_not_scheduled(job: Job, at: datetime, typed: str | None, now: datetime) -> Answer:
    previous = job.last_due(at)
    # Unlike `Job.next_due`, this ignores when the schedules were registered.
    following = earliest(Firing(entry.schedule.next_after(at), entry) for entry in job.entries)
    detail = "nothing is due at that time"
    if previous and following:
        detail += f"; the nearest due times are {_due_in_words(previous)} and {_due_in_words(following)}"
    elif previous:
        detail += f"; the last due time of all was {_due_in_words(previous)}"
    elif following:
        detail += f"; the first due time of all is {_due_in_words(following)}"

    advice = NOTHING
    neighbours = [firing.due for firing in (previous, following) if firing]
    if neighbours:
        nearest = min(neighbours, key=lambda due: abs(due - at))
        advice = Advice(in_shell=f"Ask about the nearer one, with --at {iso(nearest)}", on_github="Nothing.")
    notes = []
    for entry in job.entries:
        notes += zone_hints(entry.schedule, at, typed or iso(at), now)
    return Answer(
        reason=NoSlotReason.NOT_SCHEDULED, detail=detail, advice=advice, entries=job.entries, notes=notes
    )


def _due_in_words(firing: Firing) -> str:
    return readable(firing.due, firing.entry.schedule.zone)
