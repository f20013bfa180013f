"""Works out which job and instant `why` is asked about, and reads what the ledger holds on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, tzinfo

from cronium_lint.base.durations import DAY, SECOND
from cronium_lint.model.entry import Entry
from cronium_lint.schedule.zones import is_bare_date, parse_time, start_of_day
from cronium_lint.server.ledger.ledger import Transaction
from cronium_lint.server.model.departure import Departure
from cronium_lint.server.model.health import JobState
from cronium_lint.server.model.job import Job
from cronium_lint.server.model.repeats import days_around
from cronium_lint.server.model.slot import Kind, Slot, slots_at
from cronium_lint.server.report.slots import has_gone_wrong

_MICROSECOND = timedelta(microseconds=1)


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """What the ledger holds on one job at one instant."""

    job: Job
    at: datetime
    slots: Sequence[Slot]  # those of that instant
    nearby: Sequence[Slot]  # those of its local day, any of which may have done the same work
    earlier_slot: Slot | None  # the last one before it
    job_state: JobState
    issue: int | None  # the number of the job's issue, while that is open
    departure: Departure | None  # if the job is not in the registry


def job_with_history(tx: Transaction, name: str) -> Job | None:
    """Return the job with this full name, also if it has left the registry and only its history remains."""
    repository_name, _, workflow = name.rpartition("/")
    repository_name = repository_name.lower()

    # Several repositories can have had the name. A registered job comes first, and then the newest.
    candidates = []
    for repository in tx.repositories.all():
        if repository_name == repository.name.lower() or repository_name in repository.records:
            candidates.append(Job(repository, workflow))
    candidates.sort(key=lambda job: job.repository.key, reverse=True)

    for job in candidates:
        if job.entries or job.error:
            return job
    for job in candidates:
        if tx.slots.newest_of_job(job.key) or tx.departures.of_job(job.key):
            return job
    return None


def read_evidence(tx: Transaction, job: Job, typed: str | None, now: datetime) -> Evidence:
    """Return the evidence on the time that the user typed, or else on the job's latest due time.

    If the text can mean several instants, the first that has a slot is taken.
    """
    candidates = [_evidence_at(tx, job, at) for at in _candidate_instants(tx, job, typed, now)]
    for evidence in candidates:
        if evidence.slots:
            return evidence
    return candidates[0]


def _evidence_at(tx: Transaction, job: Job, at: datetime) -> Evidence:
    # Times are typed and shown to the second, so a whole second is one instant.
    first = at.replace(microsecond=0)
    last = first + SECOND - _MICROSECOND
    departure = None
    if not job.entries:
        departure = tx.departures.of_job(job.key)
    job_state = tx.job_states.of_job(job.key)
    issue = None
    if job_state.has_issue or job.error:
        issue = tx.issues.number(job.key)
    slots = tx.slots.of_job(job.key, first, last)
    return Evidence(
        job=job,
        at=first,
        slots=slots,
        nearby=_nearby(tx, job, first, slots),
        earlier_slot=tx.slots.newest_of_job(job.key, first - _MICROSECOND),
        job_state=job_state,
        issue=issue,
        departure=departure,
    )


def _nearby(tx: Transaction, job: Job, at: datetime, recorded: Sequence[Slot]) -> Sequence[Slot]:
    """Return `Evidence.nearby`. The rest of the day is read only if a run may have to be made up for."""
    if recorded:
        in_question = [slot for slot in recorded if slot.reason or has_gone_wrong(slot)]
    else:
        in_question = slots_at(job, at, job.entries_due_at(at))
    if not in_question:
        return recorded
    return tx.slots.of_job(job.key, *days_around(in_question[0], in_question[0]))


def _candidate_instants(tx: Transaction, job: Job, typed: str | None, now: datetime) -> list[datetime]:
    """Return the instants that the question can be about, likeliest first. There is at least one."""
    newest_slot = tx.slots.newest_of_job(job.key, now)
    if typed is None:
        return [_latest_instant(job, newest_slot, now)]

    entries = job.entries
    if not entries and newest_slot:
        entries = (newest_slot.entry,)  # the job has left the registry
    zones = [entry.schedule.zone for entry in entries]
    if not zones:
        zones = [UTC]

    if is_bare_date(typed):
        day = parse_time(typed, UTC, now).date()
        last_instants = []
        for zone in zones:
            instant = _last_instant_of_day(tx, job, day, zone, now)
            if instant:
                last_instants.append(instant)
        if last_instants:
            return last_instants

    instants = []
    for zone in zones:
        instant = parse_time(typed, zone, now).replace(microsecond=0)
        if instant not in instants:
            instants.append(instant)
    return _due_first(instants, entries)


def _latest_instant(job: Job, newest_slot: Slot | None, now: datetime) -> datetime:
    instants = []
    if newest_slot:
        instants.append(newest_slot.due)
    last_due = job.last_due(now)
    if last_due:
        instants.append(last_due.due)
    return max(instants, default=now)


def _last_instant_of_day(
    tx: Transaction, job: Job, day: date, zone: tzinfo, now: datetime
) -> datetime | None:
    """Return when the day's last slot was due, or its last so far. A manual run is the last resort."""
    first = start_of_day(day, zone)
    last = start_of_day(day + DAY, zone) - SECOND
    recorded = tx.slots.of_job(job.key, first, last)
    instants = [slot.due for slot in recorded if slot.kind is not Kind.MANUAL]

    if job.entries:
        last_so_far = job.last_due(min(now, last))
        last_of_all = job.last_due(last)
        for firing in (last_so_far, last_of_all):
            if firing is None or firing.due < first:
                continue
            # What ran that day counts for more than a schedule that came later.
            has_fallen_due = job.first_seen(firing.entry.schedule) < firing.due <= now
            if has_fallen_due or not instants:
                instants.append(firing.due)

    if not instants:
        instants = [slot.due for slot in recorded]
    return max(instants, default=None)


def _due_first(instants: Sequence[datetime], entries: Sequence[Entry]) -> list[datetime]:
    due = []
    not_due = []
    for instant in instants:
        if any(entry.schedule.holds(instant) for entry in entries):
            due.append(instant)
        else:
            not_due.append(instant)
    return due + not_due
