"""When a job will next be sent, which its spread and its pauses can put after its next due time."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from cronium_lint.base.instants import NEVER
from cronium_lint.model.entry import Entry
from cronium_lint.server.model.job import Job
from cronium_lint.server.model.pause import Pause, find_pause


class Send(NamedTuple):
    """A coming dispatch."""

    at: datetime
    due: datetime
    entry: Entry


def next_send(job: Job, pauses: Sequence[Pause], now: datetime) -> Send | None:
    """Return the job's next dispatch, or None if there will be none until someone resumes it."""
    return min(next_sends(job, pauses, now), key=lambda send: send.at, default=None)


def next_sends(job: Job, pauses: Sequence[Pause], now: datetime) -> list[Send]:
    """Return the next dispatch of each schedule that will have one."""
    sends = []
    for entry in job.entries:
        send = _next_send_of(job, entry, pauses, now.replace(microsecond=0))
        if send:
            sends.append(send)
    return sends


def _next_send_of(job: Job, entry: Entry, pauses: Sequence[Pause], now: datetime) -> Send | None:
    if entry.options.paused:
        return None
    delay = job.delay(entry)
    due = job.next_due_of(entry, now - delay)  # a slot that is already due may still wait for its spread
    while True:
        pause = find_pause(pauses, job, due, due + delay)
        if pause is None:
            return Send(due + delay, due, entry)
        resumes_at = pause.end_for(job)
        if resumes_at == NEVER:
            return None
        due = entry.schedule.next_after(resumes_at - timedelta.resolution)
