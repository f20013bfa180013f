"""The third step of a pass: the incident and the repair of each series of a job. This is pure."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime

from cronium_lint.base.instants import NEVER
from cronium_lint.server.model.health import Health, JobState, SeriesState
from cronium_lint.server.model.job import Job
from cronium_lint.server.model.outcome import Reason
from cronium_lint.server.model.pause import find_pause
from cronium_lint.server.model.series import Series, label_of, series_of
from cronium_lint.server.model.slot import Kind, Slot, requested
from cronium_lint.server.model.verdict import (
    Circumstances,
    Verdict,
    is_problem_of_paused_line,
    severity,
    verdict_of_job,
)
from cronium_lint.server.watchdog.assessment import Facts, assess_afresh, fresh_verdicts, is_overdue_run
from cronium_lint.server.watchdog.incidents import Event, advance
from cronium_lint.server.watchdog.repairs import why_not_repair


@dataclass(frozen=True)
class Notice:
    """An event in a series' incident, with all that its alert needs."""

    event: Event
    job: Job
    verdict: Verdict
    action: str  # what cronium did about it, in words
    label: str = ""  # of the series, if the job has others
    alert_after: int = 1  # of the series


@dataclass(frozen=True)
class SeriesEvaluation:
    """What a pass has decided about one series."""

    key: str
    state: SeriesState  # as it should be saved
    verdict: Verdict
    notices: Sequence[Notice]
    repair: Slot | None  # a new slot to queue


@dataclass(frozen=True)
class Evaluation:
    """What a pass has decided about one job."""

    job: Job
    job_state: JobState  # as it should be saved
    series: Sequence[SeriesEvaluation]  # worst first
    notices: Sequence[Notice]

    @property
    def verdict(self) -> Verdict:
        return verdict_of_job(self.job, [each.verdict for each in self.series])

    @property
    def worst_state(self) -> SeriesState:
        return self.series[0].state

    @property
    def repair(self) -> Slot | None:
        """The one repair to queue, if any. Two would be in each other's way."""
        for each in self.series:
            if each.repair:
                return each.repair
        return None


def evaluate(facts: Facts, circumstances: Circumstances) -> Evaluation:
    disabled = facts.state.disabled
    if facts.disabled is not None:
        disabled = facts.disabled
    all_series = series_of(facts.job)
    verdicts = {
        series.key: assess_afresh(series, facts, circumstances, disabled=disabled) for series in all_series
    }

    workflow_is_busy = any(_is_under_way(verdict) for verdict in verdicts.values())
    reports_disabled = _series_that_reports_disabled(all_series, verdicts, facts.state, circumstances.now)
    evaluations = []
    for series in all_series:
        current = verdicts[series.key]
        for_incident = _verdicts_for_incident(series, facts, current, circumstances)
        if series.key != reports_disabled:
            for_incident = [verdict for verdict in for_incident if verdict.health is not Health.DISABLED]
        evaluation = _evaluate_series(
            series, current, for_incident, facts, circumstances, workflow_is_busy=workflow_is_busy
        )
        workflow_is_busy = workflow_is_busy or evaluation.repair is not None
        evaluations.append(evaluation)

    notices = _notices_of_former_series(facts, current_keys=verdicts.keys())
    for evaluation in evaluations:
        notices += evaluation.notices
    states = _states_of_former_series(facts, verdicts.keys(), circumstances.now)
    for evaluation in evaluations:
        states[evaluation.key] = evaluation.state
    evaluations.sort(key=lambda evaluation: severity(evaluation.verdict))
    return Evaluation(facts.job, replace(facts.state, series=states, disabled=disabled), evaluations, notices)


def _is_under_way(verdict: Verdict) -> bool:
    """Return whether a series has a run that is going, or is about to start one."""
    if verdict.health is Health.RUNNING or is_overdue_run(verdict):
        return True
    return verdict.slot is not None and verdict.slot.is_open and verdict.slot.kind is Kind.REPAIR


def _evaluate_series(
    series: Series,
    current: Verdict,
    for_incident: Sequence[Verdict],
    facts: Facts,
    circumstances: Circumstances,
    *,
    workflow_is_busy: bool,
) -> SeriesEvaluation:
    now = circumstances.now
    today = _local_day(series, now)
    state = facts.state.of(series.key)
    if state.problem_due and state.problem_due > now:  # the clock was ahead
        state = replace(state, problem_due=None)

    events = []
    for verdict in for_incident:
        state, event = _advance_incident(series, state, verdict, today, now)
        if event:
            events.append((event, verdict))

    repair = None
    same_instant = [slot for slot in facts.same_instants if current.slot and slot.due == current.slot.due]
    reason_against = why_not_repair(current, series, state, same_instant, circumstances, today)
    # While the workflow is busy, the one repair would be dropped at send time.
    if current.slot and reason_against is None and not workflow_is_busy:
        repair = requested(current.slot, Kind.REPAIR, now)
        state = replace(state, repaired_on=today)

    action = ""
    if current.health.is_problem:
        action = _describe_action(reason_against, repair, is_current=True)
    state = replace(
        state,
        label=label_of(series.entries[0], series.job.entries),
        health=current.health,
        detail=current.detail,
        action=action,
        slot_id=current.slot_id,
    )
    notices = []
    for event, verdict in events:
        action = _describe_action(reason_against, repair, is_current=verdict is current)
        label = ""
        if series.has_siblings and verdict.health is not Health.DISABLED:
            label = state.label
        notices.append(Notice(event, series.job, verdict, action, label, series.alert_after))
    return SeriesEvaluation(series.key, state, current, notices, repair)


def _series_that_reports_disabled(
    all_series: Sequence[Series], verdicts: Mapping[str, Verdict], state: JobState, now: datetime
) -> str:
    """Return the key of the one series whose incident says that the workflow is disabled.

    All series are disabled together, which is one piece of news. The next to run will show that it is over.
    """
    for series in all_series:
        if state.of(series.key).problem is Health.DISABLED:
            return series.key
    disabled = [series for series in all_series if verdicts[series.key].health is Health.DISABLED]
    return min(disabled, key=lambda series: series.next_run(now), default=all_series[0]).key


def _verdicts_for_incident(
    series: Series, facts: Facts, current: Verdict, circumstances: Circumstances
) -> list[Verdict]:
    """Return the verdicts that bear on the series' incident, oldest first.

    They include this pass's verdicts on other slots, so that no failure between two passes is overlooked.
    """
    now = circumstances.now
    if series.is_paused or find_pause(circumstances.pauses, series.job, now):
        return [current]

    fresh = fresh_verdicts(series.key, facts)
    others = [verdict for verdict in fresh if verdict.slot_id != current.slot_id]
    others = [verdict for verdict in others if not is_problem_of_paused_line(series, verdict)]
    has_overdue_run = any(is_overdue_run(verdict) for verdict in fresh)

    verdicts = []
    for verdict in [*others, current]:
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
    series: Series, state: SeriesState, verdict: Verdict, today: date, now: datetime
) -> tuple[SeriesState, Event | None]:
    due = None
    if verdict.slot:
        due = verdict.slot.due

    # Yesterday's failure doesn't make today a bad day while today's run is still to come.
    day = today
    is_known_problem = due is not None and due == state.problem_due
    if is_known_problem and state.last_bad_day and _local_day(series, series.next_run(now)) == today:
        day = state.last_bad_day
    return advance(state, verdict, day, now, series.alert_after)


def _states_of_former_series(
    facts: Facts, current_keys: Collection[str], now: datetime
) -> dict[str, SeriesState]:
    """Return what to remember of the series that were edited away while unhealthy, in case they come back."""
    states = {}
    for key, state in facts.state.series.items():
        if key in current_keys:
            continue
        if state.problem:
            states[key] = SeriesState(state.label, left_at=now)
        elif state.left_at:
            states[key] = SeriesState(state.label, left_at=state.left_at)
    for verdict in facts.fresh:
        if verdict.slot and verdict.slot.entry.series not in current_keys and verdict.health.is_problem:
            states[verdict.slot.entry.series] = SeriesState(left_at=now)
    return states


def _notices_of_former_series(facts: Facts, current_keys: Collection[str]) -> list[Notice]:
    """Return the last word on each series that has been edited away."""
    notices = []
    announced = set()
    for key, state in facts.state.series.items():
        if key not in current_keys and state.announced:
            verdict = Verdict(state.announced, state.detail)
            notices.append(Notice(Event.EDITED_AWAY, facts.job, verdict, "", state.label))
            announced.add(key)

    # A run that was sent before the edit can go wrong after it. It opens no incident, but people are told.
    last_results = {}
    for verdict in facts.fresh:
        slot = verdict.slot
        if slot is None or slot.entry.options.alert_after > 1:
            continue
        if slot.verdict and slot.entry.series not in {*current_keys, *announced}:
            last_results[label_of(slot.entry, facts.job.entries)] = verdict
    for label, verdict in last_results.items():
        if verdict.health.is_problem:
            action = "no repair, because its ref or inputs have been edited since"
            notices.append(Notice(Event.LATE_FAILURE, facts.job, verdict, action, label))
    return notices


def _describe_action(reason_against: str | None, repair: Slot | None, *, is_current: bool) -> str:
    if not is_current:
        return "no repair, because a newer slot is due"
    if reason_against:
        return f"no repair, because {reason_against}"
    if repair is None:
        return "one repair run follows when the workflow's other runs have ended"
    return "queued one repair run; if that works, a recovery message follows"


def _local_day(series: Series, instant: datetime) -> date:
    """Return the day in the time zone of the series' first schedule."""
    return instant.astimezone(series.entries[0].schedule.zone).date()
