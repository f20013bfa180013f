"""The third step of a pass: a job's health, its incident and its repair. These functions are pure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime

from cronium_lint.base.instants import NEVER
from cronium_lint.server.model.health import Health, JobState
from cronium_lint.server.model.job import Job
from cronium_lint.server.model.outcome import Reason, State
from cronium_lint.server.model.pause import Pause, find_pause
from cronium_lint.server.model.slot import Kind, Slot, requested
from cronium_lint.server.model.verdict import Verdict, assess
from cronium_lint.server.watchdog.incidents import Event, advance

_REPAIRABLE = (Health.FAILED, Health.STALE, Health.DID_NOT_RUN)


@dataclass(frozen=True, kw_only=True)
class Facts:
    """What the ledger and GitHub say about one job."""

    job: Job
    state: JobState  # as the last pass left it
    latest: Sequence[Slot]  # of its newest instant that wasn't skipped: the last try of each variant
    same_instant: Sequence[Slot]  # every slot of that instant, if a repair is in question
    fresh: Mapping[int, Verdict]  # this pass's verdicts, by slot id
    causes: Mapping[int, str]  # the likely causes that this pass has found, by slot id
    disabled: bool | None  # None if GitHub wasn't asked, or couldn't be
    actions_disabled_at: datetime | None  # when it was last refused because Actions was switched off


@dataclass(frozen=True)
class Notice:
    """An event in a job's incident, with all that its alert needs."""

    event: Event
    job: Job
    verdict: Verdict
    cause: str | None
    action: str  # what cronium did about it, in words


@dataclass(frozen=True)
class Evaluation:
    """What a pass has decided about one job."""

    job: Job
    state: JobState  # as it should be saved
    verdict: Verdict
    notices: Sequence[Notice]
    repair: Slot | None  # a new slot to queue


def evaluate(
    facts: Facts, pauses: Sequence[Pause], planned_through: datetime | None, now: datetime
) -> Evaluation:
    job = facts.job
    today = _local_day(job, now)

    state = facts.state
    if facts.disabled is not None:
        state = replace(state, disabled=facts.disabled)
    if state.problem_due and state.problem_due > now:  # the clock was ahead
        state = replace(state, problem_due=None)

    # Its health.
    fresh = dict(facts.fresh)
    for slot in facts.latest:
        if _is_enabled_again(slot, facts):
            fresh[slot.id] = Verdict(Health.WAITING, "the workflow has been enabled again", slot)
    current = assess(job, facts.latest, state, pauses, planned_through, now, fresh)

    # Its incident.
    events = []
    for verdict in _verdicts_for_incident(facts, current, now):
        state, event = _advance_incident(job, state, verdict, today, now)
        if event:
            events.append((event, verdict))

    # Its repair.
    repair = None
    obstacle = why_not_repair(current, job, state, facts.same_instant, pauses, today, now)
    if current.slot and obstacle is None:
        repair = requested(current.slot, Kind.REPAIR, now, detail="")
        state = replace(state, repaired_on=today)

    notices = []
    for event, verdict in events:
        action = _describe_action(obstacle, is_current=verdict is current)
        notices.append(Notice(event, job, verdict, _cause_of(verdict, facts), action))

    state = replace(
        state,
        health=current.health,
        detail=current.detail,
        cause=_cause_of(current, facts),
        slot_id=_slot_id_of(current),
    )
    return Evaluation(job, state, current, notices, repair)


def why_not_repair(  # noqa: C901
    verdict: Verdict,
    job: Job,
    state: JobState,
    same_instant: Sequence[Slot],
    pauses: Sequence[Pause],
    today: date,
    now: datetime,
) -> str | None:
    """Return why the verdict's slot gets no repair, as an alert words it, or None if it should get one."""
    slot = verdict.slot
    if verdict.health is Health.DISABLED:
        return "the workflow must first be enabled on GitHub"
    if slot is None or verdict.health not in _REPAIRABLE:
        return f"a run that is {verdict.health} is not repeated"
    if slot.state is State.REFUSED:
        return "GitHub would refuse it again"
    if slot.conclusion == "cancelled":
        return "a cancelled run is never repeated"
    if not job.is_idempotent(slot.entry):
        return "the job is not marked idempotent"
    if _has_had_repair(slot, same_instant):
        return "its one repair is spent"
    if slot.kind is not Kind.SCHEDULED:
        return "only scheduled runs are repaired"
    if slot.is_open:
        return "the dispatcher is not running"
    if state.escalated:
        return "the job is escalated"
    if state.repaired_on == today:
        return "today's repair is spent"
    if find_pause(pauses, job, slot.due, now):
        return "the job has been paused since"
    following = job.next_due(slot.due)
    if following and following.due <= now:
        return "a newer slot is due"
    return None


def _local_day(job: Job, instant: datetime) -> date:
    """Return the day in the time zone of the job's first schedule."""
    return instant.astimezone(job.entries[0].schedule.zone).date()


def _is_enabled_again(slot: Slot, facts: Facts) -> bool:
    """Return whether the slot was refused because its workflow was disabled, and that is over."""
    reads_as_enabled = facts.disabled is False
    if slot.reason is not Reason.DISABLED or not reads_as_enabled:
        return False
    # With Actions switched off for a whole repository, its workflows still read as enabled.
    return facts.actions_disabled_at is None or facts.actions_disabled_at < slot.send_at


def _verdicts_for_incident(facts: Facts, current: Verdict, now: datetime) -> list[Verdict]:
    """Return the verdicts that bear on the job's incident, oldest first.

    They include this pass's verdicts on earlier slots, so that no failure between two passes is overlooked.
    """
    if current.health is Health.PAUSED:
        return [current]

    latest_ids = {slot.id for slot in facts.latest}
    earlier = [facts.fresh[slot_id] for slot_id in sorted(facts.fresh) if slot_id not in latest_ids]
    has_overdue_run = any(verdict.health is Health.OVERDUE for verdict in earlier)

    verdicts = []
    for verdict in [*earlier, current]:
        if verdict.slot and _may_be_leaving_registry(verdict.slot, now):
            continue
        if verdict.health is Health.OK and has_overdue_run:
            continue  # it is no recovery while an earlier run still hangs
        verdicts.append(verdict)
    return verdicts


def _may_be_leaving_registry(slot: Slot, now: datetime) -> bool:
    """Return whether the slot's workflow wasn't found, and may have been deleted on purpose.

    It gets until the slot's deadline to leave the registry.
    """
    has_deadline = slot.expires_at < NEVER
    return slot.reason is Reason.NOT_FOUND and has_deadline and now <= slot.expires_at


def _advance_incident(
    job: Job, state: JobState, verdict: Verdict, today: date, now: datetime
) -> tuple[JobState, Event | None]:
    due = None
    if verdict.slot:
        due = verdict.slot.due

    # Yesterday's failure doesn't make today a bad day while today's run is still to come.
    day = today
    is_known_problem = due is not None and due == state.problem_due
    if is_known_problem and state.last_bad_day and _runs_again_today(job, now):
        day = state.last_bad_day
    return advance(state, verdict.health, due, day, now)


def _runs_again_today(job: Job, now: datetime) -> bool:
    coming = job.next_due(now)
    return coming is not None and _local_day(job, coming.due) == _local_day(job, now)


def _has_had_repair(slot: Slot, same_instant: Sequence[Slot]) -> bool:
    for sibling in same_instant:
        if sibling.kind is Kind.REPAIR and sibling.variant == slot.variant:
            return True
    return False


def _describe_action(obstacle: str | None, *, is_current: bool) -> str:
    if not is_current:
        return "no repair, because a newer slot is due"
    if obstacle:
        return f"no repair, because {obstacle}"
    return "queued one repair run; if that works, a recovery message follows"


def _cause_of(verdict: Verdict, facts: Facts) -> str | None:
    """Return the likely cause that this pass or an earlier one has found for the verdict's slot."""
    slot_id = _slot_id_of(verdict)
    if slot_id in facts.causes:
        return facts.causes[slot_id]
    if slot_id == facts.state.slot_id:
        return facts.state.cause
    return None


def _slot_id_of(verdict: Verdict) -> int:
    """Return the id of the verdict's slot, or 0 if it is about none that is in the ledger."""
    if verdict.slot is None:
        return 0
    return verdict.slot.id
