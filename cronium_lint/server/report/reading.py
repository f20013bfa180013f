"""Fetches from the ledger what the reports decide on. A job's slots are found by index, never by a scan."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from cronium_lint.base.durations import SECOND
from cronium_lint.server.ledger import timestamps
from cronium_lint.server.ledger.ledger import Transaction
from cronium_lint.server.model.health import JobState
from cronium_lint.server.model.job import Job
from cronium_lint.server.model.outcome import State
from cronium_lint.server.model.slot import Kind
from cronium_lint.server.report.status import JobStatus, Situation, standing_of
from cronium_lint.server.report.why import Evidence

_TICK = SECOND / 10**6


def read_situation(tx: Transaction, now: datetime) -> Situation:
    return Situation(
        now,
        planned_through=tx.timestamps.get(timestamps.PLANNED) or now,
        pruned_before=tx.timestamps.get(timestamps.PRUNED),
        dispatcher_seen=tx.timestamps.get(timestamps.DISPATCHER_HEARTBEAT),
        watchdog_seen=tx.timestamps.get(timestamps.WATCHDOG_HEARTBEAT),
        pauses=tx.pauses.since(),
        troubles=tx.troubles.all(),
    )


def read_standings(tx: Transaction, jobs: Sequence[Job], situation: Situation) -> list[JobStatus]:
    watches, unwatched = tx.job_states.of(job.repository.key for job in jobs), JobState()
    latest = tx.slots.latest([job.key for job in jobs], situation.now)
    queued = Counter(
        slot.job for slot in tx.slots.open() if slot.kind is Kind.BACKFILL and slot.state is State.QUEUED
    )
    return [
        standing_of(job, latest.get(job.key, ()), watches.get(job.key, unwatched), situation, queued[job.key])
        for job in jobs
    ]


def read_evidence(tx: Transaction, job: Job, at: datetime) -> Evidence:
    """Times are typed and shown to the second, so a whole second is one instant."""
    at = at.replace(microsecond=0)
    return Evidence(
        job,
        at,
        slots=tx.slots.of_job(job.key, at, at + SECOND - _TICK),
        earlier=next(iter(tx.slots.of_job(job.key, last=at - _TICK, limit=1)), None),
        watch=tx.job_states.of([job.repository.key]).get(job.key, JobState()),
    )


def job_with_history(tx: Transaction, name: str) -> Job | None:
    """By its full name, also when it has left the registry."""
    repository, _, workflow = name.rpartition("/")
    named = (one for one in tx.repositories.all() if repository.lower() in (one.name.lower(), *one.records))
    jobs = [Job(one, workflow) for one in named]
    jobs.sort(key=lambda job: (not job.entries, -job.repository.key))  # a name can have had several holders
    return next((job for job in jobs if job.entries or tx.slots.of_job(job.key, limit=1)), None)
