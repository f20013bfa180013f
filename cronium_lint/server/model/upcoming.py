"""When a job will next be sent. Its spread, pauses, days off and hourly limit can put that off."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from cronium_lint.base.instants import NEVER
from cronium_lint.model.entry import Entry
from cronium_lint.server.model.job import Job
from cronium_lint.server.model.pause import Pause, find_pause
from cronium_lint.server.model.skips import SkipFacts, skip_if_unwanted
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
    sends = []
    for entry in job.entries:
        if entry.options.paused:
            continue
        delay = job.delay(entry)
        after = now.replace(microsecond=0) - delay  # a slot that is already due may still wait for its spread
        due = _first_unpaused_run(job, entry, pauses, after)
        if due != NEVER:
            sends.append(Send(due + delay, due, entry))
    return sends


def as_it_will_be_planned(job: Job, slot: Slot, pauses: Sequence[Pause]) -> Slot:
    """Return a slot that isn't on record as skipped, if the schedules and pauses show that it will be."""
    is_over_limit = False
    if job.binding_limit:
        allowed = {(due, entry.series) for due, entry in job.allowed_in_hour_of(slot.due)}
        is_over_limit = (slot.due, slot.entry.series) not in allowed
    return skip_if_unwanted(slot, SkipFacts(job, pauses=pauses, is_over_limit=is_over_limit))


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
        due = job.run_after(entry, resumes_at - timedelta.resolution)
    return due
