"""One job's turn in a pass: from the facts to its health, its incident and its repair. Pure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from cronium_lint.base.instants import NEVER
from cronium_lint.server.model.health import Health, JobState
from cronium_lint.server.model.job import Job
from cronium_lint.server.model.outcome import Reason
from cronium_lint.server.model.pause import Pause
from cronium_lint.server.model.slot import Kind, Slot, requested
from cronium_lint.server.model.verdict import Verdict, assess
from cronium_lint.server.watchdog.incidents import Event, advance
from cronium_lint.server.watchdog.repair import why_not_repair


@dataclass(frozen=True)
class Facts:
    job: Job
    watch: JobState
    latest: Sequence[Slot]
    same_instant: Sequence[Slot]  # every slot of the latest instant, where a repair is in question
    fresh: Mapping[int, Verdict]  # by slot id
    causes: Mapping[int, str]  # by slot id
    disabled: bool | None  # None if GitHub wasn't asked, or couldn't be


@dataclass(frozen=True)
class Notice:
    event: Event
    job: Job
    verdict: Verdict
    cause: str | None
    action: str


@dataclass(frozen=True)
class Evaluation:
    job: Job
    watch: JobState
    verdict: Verdict
    notices: Sequence[Notice]
    repair: Slot | None


def evaluate(
    facts: Facts, pauses: Sequence[Pause], planned_through: datetime | None, now: datetime
) -> Evaluation:
    job, watch, fresh = facts.job, facts.watch, dict(facts.fresh)
    today = now.astimezone(zone := job.entries[0].schedule.zone).date()
    if facts.disabled is not None:
        watch = replace(watch, disabled=facts.disabled)
    # With Actions switched off for a whole repository, its workflows still read as enabled.
    for slot in facts.latest:
        if (
            facts.disabled is False
            and slot.reason is Reason.DISABLED
            and "Actions has been" not in slot.detail
        ):
            fresh[slot.id] = Verdict(Health.WAITING, "the workflow has been enabled again", slot)
    current = assess(job, facts.latest, watch, pauses, planned_through, now, fresh)

    if watch.problem_due and watch.problem_due > now:  # the clock was ahead
        watch = replace(watch, problem_due=None)
    coming = job.next_due(now)
    runs_again_today = coming is not None and coming[0].astimezone(zone).date() == today
    events: list[tuple[Event, Verdict]] = []
    for verdict in _to_take_in(current, fresh, facts.latest, now):
        due = verdict.slot.due if verdict.slot else None
        # Yesterday's failure doesn't make today a bad day while today's run is still to come.
        is_old_news = runs_again_today and due is not None and due == watch.problem_due
        watch, event = advance(watch, verdict.health, due, (is_old_news and watch.last_bad_day) or today, now)
        events += [(event, verdict)] if event else []

    def cause_of(verdict: Verdict) -> str | None:
        slot_id = verdict.slot.id if verdict.slot else 0
        return facts.causes.get(slot_id) or (facts.watch.cause if facts.watch.slot_id == slot_id else None)

    obstacle = why_not_repair(current, job, watch, facts.same_instant, pauses, today, now)
    repair = requested(current.slot, Kind.REPAIR, now, "") if current.slot and not obstacle else None
    action = (
        "queued one repair run; if that works, a recovery message follows"
        if repair
        else f"no repair, because {obstacle}"
    )
    notices = [
        Notice(
            event,
            job,
            verdict,
            cause_of(verdict),
            action if verdict is current else "no repair, because a newer slot is due",
        )
        for event, verdict in events
    ]
    watch = replace(
        watch,
        health=current.health,
        detail=current.detail,
        cause=cause_of(current),
        slot_id=current.slot.id if current.slot else 0,
        repaired_on=today if repair else watch.repaired_on,
    )
    return Evaluation(job, watch, current, notices, repair)


def _to_take_in(
    current: Verdict, fresh: Mapping[int, Verdict], latest: Sequence[Slot], now: datetime
) -> list[Verdict]:
    """Earlier runs that have ended since the last pass come first, so that no failure is overlooked."""
    if current.health is Health.PAUSED:
        return [current]
    earlier = [fresh[key] for key in sorted(fresh.keys() - {slot.id for slot in latest})]
    is_hanging = any(verdict.health is Health.OVERDUE for verdict in earlier)

    def counts(verdict: Verdict) -> bool:
        # A workflow that was deleted on purpose gets until its deadline to leave the registry.
        if (
            verdict.slot
            and verdict.slot.reason is Reason.NOT_FOUND
            and now <= verdict.slot.expires_at < NEVER
        ):
            return False
        return not (is_hanging and verdict.health is Health.OK)  # that is no recovery yet

    return list(filter(counts, [*earlier, current]))
