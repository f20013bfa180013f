"""Fetches from the ledger what the reports decide on. A job's slots are found by index, never by a scan."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from cronium_lint.base.durations import SECOND
from cronium_lint.server.ledger import marks
from cronium_lint.server.ledger.ledger import Books
from cronium_lint.server.model.health import Watch
from cronium_lint.server.model.job import Job
from cronium_lint.server.model.slot import Kind, State
from cronium_lint.server.report.status import Situation, Standing, standing_of
from cronium_lint.server.report.why import Evidence

_TICK = SECOND / 10**6


def read_situation(books: Books, now: datetime) -> Situation:
    return Situation(
        now,
        planned_through=books.marks.get(marks.PLANNED) or now,
        pruned_before=books.marks.get(marks.PRUNED),
        dispatcher_seen=books.marks.get(marks.DISPATCHER),
        watchdog_seen=books.marks.get(marks.WATCHDOG),
        pauses=books.pauses.since(),
        troubles=books.troubles.all(),
    )


def read_standings(books: Books, jobs: Sequence[Job], situation: Situation) -> list[Standing]:
    watches, unwatched = books.watches.of(job.repository.key for job in jobs), Watch()
    latest = books.slots.latest([job.key for job in jobs], situation.now)
    queued = Counter(
        slot.job for slot in books.slots.open() if slot.kind is Kind.BACKFILL and slot.state is State.QUEUED
    )
    return [
        standing_of(job, latest.get(job.key, ()), watches.get(job.key, unwatched), situation, queued[job.key])
        for job in jobs
    ]


def read_evidence(books: Books, job: Job, at: datetime) -> Evidence:
    """Times are typed and shown to the second, so a whole second is one instant."""
    at = at.replace(microsecond=0)
    return Evidence(
        job,
        at,
        slots=books.slots.of_job(job.key, at, at + SECOND - _TICK),
        earlier=next(iter(books.slots.of_job(job.key, last=at - _TICK, limit=1)), None),
        watch=books.watches.of([job.repository.key]).get(job.key, Watch()),
    )


def job_with_history(books: Books, name: str) -> Job | None:
    """By its full name, also when it has left the registry."""
    repository, _, workflow = name.rpartition("/")
    named = (
        one for one in books.repositories.all() if repository.lower() in (one.name.lower(), *one.listings)
    )
    jobs = [Job(one, workflow) for one in named]
    jobs.sort(key=lambda job: (not job.entries, -job.repository.key))  # a name can have had several holders
    return next((job for job in jobs if job.entries or books.slots.of_job(job.key, limit=1)), None)
