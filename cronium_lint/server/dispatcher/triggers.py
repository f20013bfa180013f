"""The slots that `trigger` asks for. Pure."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import islice

from cronium_lint.base.durations import SECOND
from cronium_lint.base.errors import CroniumError
from cronium_lint.base.instants import readable
from cronium_lint.schedule.schedule import runs_after
from cronium_lint.server.model.job import Job
from cronium_lint.server.model.outcome import State
from cronium_lint.server.model.slot import Kind, Slot, requested, slots_at

MOST_BACKFILLED = 2000


def run_now(job: Job, who: str, now: datetime) -> list[Slot]:
    """With the ref and inputs of the schedule that was due last."""
    slot = slots_at(job, now.replace(microsecond=0), [job.last_due(now)[1]])[0]
    return [requested(slot, Kind.MANUAL, now, f"asked for by {who}")]


def backfill(job: Job, first: datetime, last: datetime, who: str, now: datetime) -> list[Slot]:
    """The job's present schedules' slots from `first` through `last`."""
    zone = job.entries[0].schedule.zone
    if first > last:
        raise CroniumError("--from is later than --to", "swap them")
    if first > now:
        raise CroniumError(f"{readable(first, zone)} is in the future", "only past slots can be triggered")
    runs = runs_after((entry.schedule for entry in job.entries), first - SECOND / 1000)
    instants = [due for due in islice(runs, MOST_BACKFILLED + 1) if due <= min(last, now)]
    if not instants:
        before = readable(job.last_due(first)[0], zone)
        after = readable(next(runs_after((entry.schedule for entry in job.entries), first)), zone)
        when = f"at {readable(first, zone)}" if first == last else "in that range"
        raise CroniumError(
            f"{job.name} has no slot {when}", f"the one before is {before}, and the next {after}"
        )
    if len(instants) > MOST_BACKFILLED:
        raise CroniumError(f"that range holds more than {MOST_BACKFILLED:,} slots", "backfill it in parts")
    return [
        requested(slot, Kind.BACKFILL, now, f"asked for by {who}")
        for due in instants
        for slot in slots_at(job, due, (entry for entry in job.entries if entry.schedule.holds(due)))
    ]


def not_yet_run(
    job: Job,
    wanted: Sequence[Slot],
    recorded: Sequence[Slot],
    planned_through: datetime,
    now: datetime,
    *,
    again: bool,
) -> Iterator[Slot]:
    """Leaves out what is on its way, and unless `again` what was sent or may have been."""
    taken: dict[datetime, list[Slot]] = defaultdict(list)
    for slot in recorded:
        has_run = slot.state in (State.SENT, State.UNKNOWN)
        if slot.kind is not Kind.MANUAL and (slot.is_open or (has_run and not again)):
            for time in {slot.due, _session(slot)}:
                taken[time].append(slot)
    works = [entry.work for entry in job.entries]
    for slot in wanted:
        # A run whose ref or inputs have been edited since could have been any of today's schedules.
        same = (
            one
            for one in taken[slot.due] + taken[_session(slot)]
            if one.entry.work == slot.entry.work or one.entry.work not in works
        )
        # Two runs of one session are different slots as long as the job still has both times.
        if not any(one.due == slot.due or not _is_still_due(job, one) for one in same) and not _is_owed(
            job, slot, planned_through, now
        ):
            yield slot


def moved_runs(job: Job, recorded: Sequence[Slot]) -> list[Slot]:
    """Those that were sent at times which the job no longer has."""
    sent = (slot for slot in recorded if slot.kind is Kind.SCHEDULED and slot.state is State.SENT)
    return [slot for slot in sent if not _is_still_due(job, slot)]


def _session(slot: Slot) -> datetime:
    return slot.entry.schedule.session_time(slot.due)


def _is_still_due(job: Job, slot: Slot) -> bool:
    return any(entry.schedule.holds(slot.due) for entry in job.entries)


def _is_owed(job: Job, slot: Slot, planned_through: datetime, now: datetime) -> bool:
    """A dispatcher that comes back within the deadline sends the scheduled slot itself."""
    unrecorded = slot.due > max(planned_through, job.first_seen(slot.entry.schedule))
    return unrecorded and now <= slot.due + job.delay(slot.entry) + slot.entry.options.deadline
