"""When a job will next be sent. Its spread, pauses, days off and hourly limit can put that off."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import islice
from typing import NamedTuple

from cronium_lint.base.durations import HOUR, SECOND
from cronium_lint.base.instants import EPOCH, NEVER
from cronium_lint.model.entry import Entry
from cronium_lint.model.hourly_limit import start_of_hour, wanted_runs
from cronium_lint.server.model.job import Job
from cronium_lint.server.model.pause import Pause, find_pause
from cronium_lint.server.model.skips import Facts, skip_if_unwanted
from cronium_lint.server.model.slot import Slot


class Send(NamedTuple):
    """A coming dispatch."""

    at: datetime
    due: datetime
    entry: Entry


def next_send(job: Job, pauses: Sequence[Pause], now: datetime) -> Send | None:
    """Return the job's next dispatch, or None if its schedules have ended or wait to be resumed."""
    return min(next_sends(job, pauses, now), key=lambda send: send.at, default=None)


def next_sends(job: Job, pauses: Sequence[Pause], now: datetime) -> list[Send]:
    """Return the next dispatch of each schedule that will have one."""
    now = now.replace(microsecond=0)
    sends = _first_sends(job, pauses, now, due_after=EPOCH)
    if not sends or job.hourly_limit is None:
        return sends
    first_due = min(send.due for send in sends)
    if _runs_earlier_in_hour(job, first_due) < job.hourly_limit:
        return sends
    end_of_hour = start_of_hour(first_due) + HOUR - SECOND
    return _first_sends(job, pauses, now, due_after=end_of_hour)


def as_it_will_be_planned(job: Job, slot: Slot, pauses: Sequence[Pause]) -> Slot:
    """Return a slot that isn't on record as skipped, if the schedules and pauses show that it will be."""
    runs_in_hour = _runs_earlier_in_hour(job, slot.due) + slot.variant
    return skip_if_unwanted(slot, Facts(job, pauses=pauses, runs_in_hour=runs_in_hour))


def _first_sends(job: Job, pauses: Sequence[Pause], now: datetime, due_after: datetime) -> list[Send]:
    sends = []
    for entry in job.entries:
        if entry.options.paused:
            continue
        delay = job.delay(entry)
        after = max(now - delay, due_after)  # a slot that is already due may still wait for its spread
        due = _first_unpaused_run(job, entry, pauses, after)
        if due != NEVER:
            sends.append(Send(due + delay, due, entry))
    return sends


def _first_unpaused_run(job: Job, entry: Entry, pauses: Sequence[Pause], after: datetime) -> datetime:
    delay = job.delay(entry)
    due = job.next_run_of(entry, after)
    while due != NEVER:
        pause = find_pause(pauses, job, due, due + delay)
        if pause is None:
            break
        resumes_at = pause.end_for(job)
        if resumes_at == NEVER:
            return NEVER
        due = entry.working_schedule.next_after(resumes_at - timedelta.resolution)
    return due


def _runs_earlier_in_hour(job: Job, due: datetime) -> int:
    """Return how much of its hourly limit the job's schedules take before an instant."""
    if job.hourly_limit is None:
        return 0
    first_seen = min(job.first_seen(entry.schedule) for entry in job.entries)
    after = max(start_of_hour(due) - SECOND, first_seen)
    first_runs = islice(wanted_runs(job.entries, after), job.hourly_limit)
    return sum(firing.due < due for firing in first_runs)
