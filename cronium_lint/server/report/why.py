"""One answer about one job at one instant, also where no slot existed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, tzinfo

from cronium_lint.base.durations import format_duration
from cronium_lint.base.instants import iso, readable
from cronium_lint.base.redaction import redact
from cronium_lint.model.entry import Entry
from cronium_lint.schedule.zones import parse_time
from cronium_lint.server.model.health import JobState
from cronium_lint.server.model.job import Job
from cronium_lint.server.model.outcome import State
from cronium_lint.server.model.pause import find_pause
from cronium_lint.server.model.slot import Kind, Slot, slots_at
from cronium_lint.server.report.outcomes import label, next_step, trigger_command, what_happened
from cronium_lint.server.report.slots import slot_json
from cronium_lint.server.report.status import Situation
from cronium_lint.server.report.zone_hints import clock_change, zone_mix_ups

NO_SLOT = "none"

_START_IT = "Start the dispatcher, or read its log to see what holds it up."


@dataclass(frozen=True)
class Evidence:
    job: Job
    at: datetime
    slots: Sequence[Slot]  # of that instant
    earlier: Slot | None
    watch: JobState


@dataclass(frozen=True)
class Answer:
    state: str
    reason: str | None
    detail: str
    next_step: str
    entries: Sequence[Entry] = ()  # the lines that it is about
    slots: Sequence[Slot] = ()  # those on record, the one that `state` is about first
    notes: Sequence[str] = ()


def zones_of(job: Job, newest: Slot | None) -> list[tzinfo]:
    return [entry.schedule.zone for entry in _entries_of(job, newest)] or [UTC]


def _entries_of(job: Job, newest: Slot | None) -> Sequence[Entry]:
    return job.entries or ([newest.entry] if newest else [])


def readings(text: str, job: Job, newest: Slot | None, now: datetime) -> list[datetime]:
    """What a typed time can mean: one instant for each of the job's zones, a due one first."""
    entries, zones = _entries_of(job, newest), zones_of(job, newest)
    instants = dict.fromkeys(parse_time(text, zone, now).replace(microsecond=0) for zone in zones)
    return sorted(instants, key=lambda at: not any(entry.schedule.holds(at) for entry in entries))


def last_of_day(
    job: Job, recorded: Sequence[Slot], first: datetime, last: datetime, now: datetime
) -> datetime | None:
    """The day's last slot, or the last so far. `recorded` are the ledger's from `first` through `last`."""
    instants = [slot.due for slot in recorded if slot.kind is not Kind.MANUAL]
    for through in (min(now, last), last) if job.entries else ():
        due, entry = job.last_due(through)
        # What ran that day counts for more than a schedule that came later.
        if due >= first and (not instants or job.first_seen(entry.schedule) < due <= now):
            instants.append(due)
    return max(instants or [slot.due for slot in recorded], default=None)


def latest_instant(job: Job, newest: Slot | None, now: datetime) -> datetime:
    recorded = [newest.due] if newest else []
    return max([*recorded, job.last_due(now)[0]] if job.entries else recorded, default=now)


def explain(evidence: Evidence, situation: Situation, typed: str | None) -> Answer:
    job, at = evidence.job, evidence.at
    if evidence.slots:
        answer = _on_record(evidence, situation)
    elif holders := [entry for entry in job.entries if entry.schedule.holds(at)]:
        answer = replace(_unrecorded(job, at, holders, situation), entries=holders)
    elif job.entries:
        answer = _not_scheduled(evidence, typed or iso(at), situation.now)
    else:
        answer = not_registered("it has left the registry, and the ledger has no slot at that time")
    notes = [*answer.notes, *(note for entry in answer.entries for note in clock_change(entry.schedule, at))]
    if answer.state == NO_SLOT and (earlier := evidence.earlier):
        due = readable(earlier.due, earlier.entry.schedule.zone)
        notes.append(f"The last slot on record before that, {due}: {label(earlier)}.")
    if situation.dispatcher_is_silent:
        notes.append(f"The dispatcher is silent: {situation.silence(situation.dispatcher_seen)}.")
    return replace(answer, notes=list(dict.fromkeys(notes)))


def not_registered(detail: str) -> Answer:
    step = "If it should run, check its annotation with 'cronium lint' and export it with 'cronium sync'."
    return Answer(NO_SLOT, "not-registered", detail, step)


def _on_record(evidence: Evidence, situation: Situation) -> Answer:
    """The scheduled slot gives the answer, and the last try of its work the next step."""
    job, watch = evidence.job, evidence.watch
    slots = sorted(evidence.slots, key=lambda slot: (slot.kind is not Kind.SCHEDULED, slot.id))
    if slots[0].kind is not Kind.SCHEDULED:
        slots.reverse()
    first = slots[0]
    last_try = max((slot for slot in slots if slot.variant == first.variant), key=lambda slot: slot.id)
    step = _START_IT if last_try.is_open and situation.dispatcher_is_silent else next_step(job, last_try)
    notes = [] if job.entries else ["The job has left the registry since."]
    if pause := find_pause(situation.pauses, job, situation.now):
        notes.append(f"It can't be triggered until it is resumed: {pause}")
    if first.kind is Kind.SCHEDULED and (delay := first.send_at - first.due):
        notes.append(f"spread= puts this job {format_duration(delay)} after its due time.")
    if watch.detail and watch.health.is_problem and watch.slot_id in {slot.id for slot in slots}:
        cause = f"; likely cause: {watch.cause}" if watch.cause else ""
        notes.append(f"The watchdog says {watch.health}: {redact(watch.detail)}{cause}.")
    entries = list({slot.entry.text: slot.entry for slot in slots}.values())
    return Answer(first.state, first.reason, what_happened(first), step, entries, slots, notes)


def _unrecorded(job: Job, at: datetime, holders: Sequence[Entry], situation: Situation) -> Answer:
    owners = [entry for entry in holders if at > job.first_seen(entry.schedule)]
    slot = slots_at(job, at, owners or holders)[0]
    zone, trigger = slot.entry.schedule.zone, trigger_command(job, slot)
    pause = find_pause(situation.pauses, job, at)
    if not owners:
        seen = readable(min(job.first_seen(entry.schedule) for entry in holders), zone)
        detail = f"the dispatcher first saw this schedule at {seen}, and never runs what was due before"
        return Answer(NO_SLOT, "not-yet-registered", detail, f"If that run is needed: {trigger}")
    if situation.now <= slot.expires_at:
        detail = f"it is to be sent at {readable(slot.send_at, zone)}, and hasn't been taken up yet"
        step = _START_IT if at <= situation.now or situation.dispatcher_is_silent else "Wait."
        notes = [f"It will be skipped: {pause}"] if pause else []
        return Answer(NO_SLOT, "not-yet-recorded", detail, step, notes=notes)
    if situation.planned_through < at:
        stopped = f"no dispatcher has run since {readable(situation.planned_through, zone)}"
        notes = ["This is not on record yet: the next dispatcher to start will record it."]
        if pause:
            return Answer(State.SKIPPED, "paused", str(pause), _START_IT, notes=notes)
        return Answer(
            State.MISSED, "deadline", stopped, f"Start the dispatcher and then: {trigger}", notes=notes
        )
    kept = situation.pruned_before
    since = f" from {readable(kept, zone)}" if kept and at < kept else ""
    detail = f"it was due, but is older than what the ledger keeps{since}"
    return Answer(
        NO_SLOT, "pruned", detail, "Look at the workflow's runs on GitHub. retention keeps slots for longer."
    )


def _not_scheduled(evidence: Evidence, typed: str, now: datetime) -> Answer:
    job, at = evidence.job, evidence.at
    around = [job.last_due(at), min(_following(job, at), key=lambda pair: pair[0])]
    before, after = (readable(due, entry.schedule.zone) for due, entry in around)
    nearest = min((due for due, _ in around), key=lambda due: abs(due - at))
    return Answer(
        NO_SLOT,
        "not-scheduled",
        f"nothing is due at that time; the nearest due times are {before} and {after}",
        f"Ask about the nearer one, with --at {iso(nearest)}",
        job.entries,
        notes=[note for entry in job.entries for note in zone_mix_ups(entry.schedule, at, typed, now)],
    )


def _following(job: Job, at: datetime) -> Iterator[tuple[datetime, Entry]]:
    """Unlike `Job.next_due`, whether or not the schedules were registered then."""
    return ((entry.schedule.next_after(at), entry) for entry in job.entries)


def answer_json(name: str, at: datetime, job: Job | None, answer: Answer) -> dict[str, object]:
    return {
        "job": name,
        "at": iso(at),
        "state": answer.state,
        "reason": answer.reason,
        "recorded": bool(answer.slots),
        "detail": answer.detail,
        "next_step": answer.next_step,
        "notes": answer.notes,
        "run_url": answer.slots[0].run_url if answer.slots else None,
        "schedules": [entry.to_json() for entry in answer.entries],
        "slots": [slot_json(job, slot) | {"verdict": slot.verdict} for slot in answer.slots] if job else [],
    }
