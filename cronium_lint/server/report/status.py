"""How cronium and its jobs are doing."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from cronium_lint.base.durations import format_duration
from cronium_lint.base.instants import NEVER, iso, iso_or_none, readable
from cronium_lint.base.redaction import redact
from cronium_lint.model.entry import Entry
from cronium_lint.server.model.health import Health, JobState
from cronium_lint.server.model.job import Job
from cronium_lint.server.model.pause import Pause, find_pause
from cronium_lint.server.model.silence import DISPATCHER, WATCHDOG
from cronium_lint.server.model.slot import Slot
from cronium_lint.server.model.trouble import Trouble
from cronium_lint.server.model.verdict import assess
from cronium_lint.server.report.slots import slot_json

_SILENCE = "silent/"  # the troubles that repeat what the heartbeats say


@dataclass(frozen=True)
class Situation:
    """What holds for all jobs."""

    now: datetime
    planned_through: datetime
    pruned_before: datetime | None
    dispatcher_seen: datetime | None
    watchdog_seen: datetime | None
    pauses: Sequence[Pause]  # also those that have ended
    troubles: Sequence[Trouble]

    @property
    def dispatcher_is_silent(self) -> bool:
        return DISPATCHER.is_silent(self.dispatcher_seen, self.now)

    @property
    def watchdog_is_silent(self) -> bool:
        return WATCHDOG.is_silent(self.watchdog_seen, self.now)

    def silence(self, seen: datetime | None) -> str:
        return f"last heard from {format_duration(self.now - seen)} ago, at {readable(seen)}" if seen else ""

    def warnings(self) -> list[tuple[str, str]]:
        """Each a title and its detail."""
        silences = [
            (f"The {name} is silent", self.silence(seen))
            for name, seen, is_silent in (
                ("dispatcher", self.dispatcher_seen, self.dispatcher_is_silent),
                ("watchdog", self.watchdog_seen, self.watchdog_is_silent),
            )
            if is_silent
        ]
        others = (one for one in self.troubles if not one.key.startswith(_SILENCE))
        return silences + [(redact(one.title), redact(one.detail)) for one in others]


@dataclass(frozen=True, slots=True)
class JobStatus:
    job: Job
    health: Health
    detail: str
    last: Slot | None
    coming: tuple[datetime, Entry] | None
    pause: Pause | None
    queued_backfills: int


def standing_of(
    job: Job, latest: Sequence[Slot], watch: JobState, situation: Situation, queued_backfills: int
) -> JobStatus:
    now = situation.now
    verdict = assess(job, latest, watch, situation.pauses, situation.planned_through, now)
    # A verdict can be about a slot that nobody was there to record.
    last = verdict.slot if verdict.slot in latest else next(iter(latest), None)
    pause = find_pause(situation.pauses, job, now)
    # The same instant for a whole second, which lets jobs share the answer.
    coming = job.next_due(now.replace(microsecond=0))
    return JobStatus(job, verdict.health, redact(verdict.detail), last, coming, pause, queued_backfills)


def worst_first(standings: Sequence[JobStatus]) -> list[JobStatus]:
    """Problems and doubts by rank, then the rest in the order given."""
    ranks = {health: min(health.rank, Health.RUNNING.rank) for health in Health}
    return sorted(standings, key=lambda one: ranks[one.health])


def pauses_in_force(standings: Sequence[JobStatus], situation: Situation) -> list[Pause]:
    frozen, now = [one.job for one in standings if one.pause], situation.now
    return [pause for pause in situation.pauses if any(pause.covers(job, now, now) for job in frozen)]


def status_json(standings: Sequence[JobStatus], situation: Situation) -> dict[str, object]:
    return {
        "at": iso(situation.now),
        "dispatcher": _heartbeat_json(situation.dispatcher_seen, situation.dispatcher_is_silent),
        "watchdog": _heartbeat_json(situation.watchdog_seen, situation.watchdog_is_silent),
        "troubles": [
            {"key": one.key, "title": one.title, "detail": one.detail} for one in situation.troubles
        ],
        "pauses": [_pause_json(pause) for pause in pauses_in_force(standings, situation)],
        "jobs": [_standing_json(one) for one in standings],
    }


def _heartbeat_json(seen: datetime | None, is_silent: bool) -> dict[str, object]:
    return {"seen_at": iso_or_none(seen), "silent": is_silent}


def _pause_json(pause: Pause) -> dict[str, object]:
    return {
        "pattern": pause.pattern,
        "reason": pause.reason,
        "who": pause.who,
        "since": iso(pause.starts_at),
        "until": None if pause.ends_at == NEVER else iso(pause.ends_at),
        "resumed_jobs": len(pause.resumed),
    }


def _standing_json(one: JobStatus) -> dict[str, object]:
    return {
        "job": one.job.name,
        "health": one.health,
        "detail": one.detail,
        "schedules": [entry.to_json() for entry in one.job.entries],
        "last": one.last and slot_json(one.job, one.last),
        "next": one.coming and iso(one.coming[0]),
        "pause": one.pause and _pause_json(one.pause),
        "queued_backfills": one.queued_backfills,
    }
