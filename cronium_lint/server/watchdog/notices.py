"""How a pass's notices are worded as alerts, and which channel gets each. These functions are pure."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from cronium_lint.base.durations import HOUR
from cronium_lint.base.instants import readable
from cronium_lint.base.text import listed
from cronium_lint.server.model.alert import DIGEST_FROM, NEXT, Alert, Fact, Tone, digest, route, why_command
from cronium_lint.server.model.causes import problem_facts
from cronium_lint.server.model.health import Health, JobState
from cronium_lint.server.model.links import workflow_url
from cronium_lint.server.model.slot import Kind, Slot
from cronium_lint.server.watchdog.evaluation import Evaluation, Notice
from cronium_lint.server.watchdog.incidents import BAD_DAYS_TO_ESCALATE, Event

_HEADLINES = {
    Health.FAILED: "failed",
    Health.DID_NOT_RUN: "did not run",
    Health.STALE: "is stale",
    Health.OVERDUE: "is overdue",
    Health.DEGRADED: "is degraded",
    Health.DISABLED: "is disabled",
}
_DIGEST_HEADLINES = {
    Event.OPENED: "became unhealthy",
    Event.ESCALATED: "escalated",
    Event.RECOVERED: "recovered",
    Event.EDITED_AWAY: "were edited while unhealthy",
    Event.LATE_FAILURE: "went wrong just before they were edited",
}
_NO_ISSUE = (None, Health.DISABLED)  # the values of `SeriesState.announced` that call for no issue
_LATE_ISSUE_AFTER = HOUR


class _Group(NamedTuple):
    """What the alerts that are sent as one message have in common."""

    channel: str
    event: Event
    is_last_event: bool  # of its series, in this pass
    position: int | None  # of a notice that gets a message of its own; None for a digest


def channel_alerts(
    notices: Sequence[Notice], configured: Collection[str], web_url: str
) -> list[tuple[str, Alert]]:
    """Return each channel and alert to send, in order. What happens to many jobs at once is one digest."""
    totals = Counter(notice.event for notice in notices if not is_due_to_outage(notice))
    last_events = {(notice.job.key, notice.label): notice.event for notice in notices}

    groups: dict[_Group, list[Alert]] = defaultdict(list)
    for position, notice in enumerate(notices):
        is_last_event = notice.event is last_events[notice.job.key, notice.label]
        own_position = None
        # An outage's alerts are queued one by one, since delivery gathers them by their topic.
        if totals[notice.event] < DIGEST_FROM or is_due_to_outage(notice):
            own_position = position
        routed = route(alert_for(notice, web_url), notice.job.channels, configured)
        for channel, alert in routed.items():
            groups[_Group(channel, notice.event, is_last_event, own_position)].append(alert)

    # A series' last event must arrive last, because it tells how things are at present.
    messages = []
    for group in sorted(groups, key=lambda group: group.is_last_event):
        messages.append((group.channel, _combine(groups[group], group.event)))
    return messages


def alert_for(notice: Notice, web_url: str) -> Alert:
    """Return a notice's alert, with a link to its run, or to its workflow if it has none."""
    slot = notice.verdict.slot
    link = workflow_url(web_url, notice.job)
    due = None
    if slot:
        link = slot.run_url or link
        due = slot.due
    return replace(_alert_without_link(notice, due), link=link, job=notice.job.name, at=due)


def _alert_without_link(notice: Notice, due: datetime | None) -> Alert:
    name = notice.job.name
    if notice.label:
        name += f" ({notice.label})"
    verdict = notice.verdict

    facts: list[Fact] = []
    if verdict.slot:
        facts.append(("Slot", _describe_slot(verdict.slot)))

    if notice.event is Event.RECOVERED:
        facts.append(("Result", verdict.detail))
        return Alert("success", f"{name} has recovered", tuple(facts))

    if notice.event is Event.EDITED_AWAY:
        facts.append(("Incident", "ended without a recovery, because its ref or inputs were edited"))
        return Alert("warning", f"{name} is no longer scheduled", tuple(facts))

    if not verdict.health.is_problem:
        # The alert was held back while the job flapped, and a new run has begun since.
        next_step = (NEXT, f"cronium status {shlex.quote(notice.job.name)}")
        return Alert("failure", f"{name} is unhealthy again", (next_step,))

    facts += problem_facts(verdict.detail, verdict.cause, notice.action)
    if notice.alert_after > 1 and verdict.health is not Health.DISABLED:
        facts.append(("In a row", f"at least {notice.alert_after} unhealthy runs"))
    facts.append((NEXT, why_command(notice.job.name, due)))

    title = f"{name} {_HEADLINES[verdict.health]}"
    if notice.event is Event.ESCALATED:
        title = f"Escalated: {title}, and has been unhealthy on {BAD_DAYS_TO_ESCALATE} days in a row"
    topic = None
    if is_due_to_outage(notice):
        topic = "jobs did not run while GitHub was down"
    return Alert(_tone_of_problem(verdict.health), title, tuple(facts), topic=topic)


def is_due_to_outage(notice: Notice) -> bool:
    """Return whether an incident opens only because GitHub was down, which is one event for all."""
    slot = notice.verdict.slot
    return notice.event is Event.OPENED and slot is not None and slot.was_lost_to_outage


def issue_alert(notices: Sequence[Notice], state: JobState, web_url: str) -> Alert | None:
    """Return what a job's issue should say after this pass's notices, or None if that doesn't change.

    The job has one issue for all its series. It is closed only when none of them is unhealthy any more.
    """
    unhealthy = [series.label for series in state.series.values() if series.announced not in _NO_ISSUE]
    problems = [notice for notice in notices if notice.event in (Event.OPENED, Event.ESCALATED)]
    endings = [notice for notice in notices if notice.event in (Event.RECOVERED, Event.EDITED_AWAY)]
    if not unhealthy and endings:
        return replace(alert_for(endings[-1], web_url), tone="success")  # which is what closes an issue
    if not unhealthy or not problems:
        return None

    notice = problems[-1]
    for problem in problems:
        if problem.label in unhealthy:  # another may have recovered again in this very pass
            notice = problem
    alert = alert_for(notice, web_url)
    others = [label for label in unhealthy if label != notice.label]
    if notice.label and others:
        return replace(alert, facts=(*alert.facts, ("Also unhealthy", listed(others))))
    return alert


def late_issue_alert(evaluation: Evaluation, now: datetime, web_url: str) -> Alert | None:
    """Return the alert for the issue of a job that got none in an outage, and is still unhealthy."""
    if evaluation.job_state.has_issue:
        return None
    for series in evaluation.series:
        state = series.state
        if state.announced in _NO_ISSUE or not state.health.is_problem or state.health is Health.DISABLED:
            continue
        if state.alerted_at is None or now - state.alerted_at < _LATE_ISSUE_AFTER:
            continue
        label = ""
        if len(evaluation.series) > 1:
            label = state.label
        notice = Notice(Event.OPENED, evaluation.job, series.verdict, state.action, label)
        return alert_for(notice, web_url)
    return None


def is_outage(notices: Sequence[Notice]) -> bool:
    """Return whether so many jobs became unhealthy in one pass that it counts as one event."""
    jobs = {notice.job.key for notice in notices if notice.event is Event.OPENED}
    return len(jobs) >= DIGEST_FROM


def _combine(alerts: Sequence[Alert], event: Event) -> Alert:
    if len(alerts) == 1:
        return alerts[0]
    return digest(f"{len(alerts):,} jobs {_DIGEST_HEADLINES[event]}", alerts)


def _describe_slot(slot: Slot) -> str:
    due = readable(slot.due, slot.entry.schedule.zone)
    if slot.kind is Kind.SCHEDULED:
        return due
    return f"{due} ({slot.kind})"


def _tone_of_problem(health: Health) -> Tone:
    if health in (Health.DISABLED, Health.DEGRADED):
        return "warning"
    return "failure"
