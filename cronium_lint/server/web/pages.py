"""What each of the status page's two views shows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import ceil

from cronium_lint.model.names import owner_of
from cronium_lint.server.model.job import Job
from cronium_lint.server.model.links import issue_url, workflow_url
from cronium_lint.server.model.pause import planned_pauses
from cronium_lint.server.model.slot import Slot
from cronium_lint.server.model.trouble import Trouble, channel_subject
from cronium_lint.server.report.status import JobStatus, Situation, count_by_health, pauses_in_force
from cronium_lint.server.report.why import Answer
from cronium_lint.server.report.why_evidence import Evidence
from cronium_lint.server.report.why_output import outcome_of, record_facts
from cronium_lint.server.web import charts
from cronium_lint.server.web.rendering import render
from cronium_lint.server.web.search import Search
from cronium_lint.server.web.snapshot import Snapshot, Trends

ROWS_PER_PAGE = 50

_MOST_PAST_PAUSES = 5


@dataclass(frozen=True, kw_only=True)
class Frame:
    """What every page shows, whichever jobs it is about."""

    situation: Situation
    warnings: Sequence[Trouble]  # all that is wrong with cronium itself
    is_dry_run: bool
    web_url: str  # GitHub's


@dataclass(frozen=True, kw_only=True)
class Query:
    """Which jobs the overview lists."""

    search: str
    health: str  # empty for any
    page: int


@dataclass(frozen=True, kw_only=True)
class JobView:
    """What the ledger says about the job that a page is about."""

    status: JobStatus | None  # None if it has left the registry
    evidence: Evidence
    answer: Answer
    history: Sequence[Slot]  # newest first, with one slot more than is shown if there are older ones
    page: int


def overview_page(frame: Frame, snapshot: Snapshot, trends: Trends, query: Query) -> str:
    """Return the front page. All of it but the charts is about the jobs that the search finds."""
    situation = frame.situation
    found = snapshot.statuses
    departed = []
    warnings = frame.warnings
    if query.search:
        search = Search(query.search)
        found = [status for status in found if search.finds(status.job.name, _channels_of(status.job))]
        departed = [(job, left) for job, left in snapshot.departed if search.finds(job.name, left.channels)]
        warnings = _bearing_on(warnings, _jobs_of(found))

    listed = [status for status in found if query.health in ("", status.health)]
    pages = max(ceil(len(listed) / ROWS_PER_PAGE), 1)
    page = min(query.page, pages)
    first_row = (page - 1) * ROWS_PER_PAGE

    return render(
        "overview.html",
        frame=frame,
        warnings=warnings,
        query=query,
        total=len(found),
        problems=sum(status.needs_attention for status in found),
        jobs_by_health=count_by_health(found),
        pauses=pauses_in_force(found, situation),
        planned_pauses=planned_pauses(situation.pauses, _jobs_of(found), situation.now),
        trends=trends,
        lateness_chart=charts.lateness_chart(trends.last_week),
        load_chart=charts.load_chart(trends.coming_day),
        matching=len(listed),
        statuses=listed[first_row : first_row + ROWS_PER_PAGE],
        departed=departed[:ROWS_PER_PAGE],
        page=page,
        pages=pages,
    )


def job_page(frame: Frame, view: JobView) -> str:
    """Return one job's page: `why`'s answer about one instant, its schedules and its history."""
    evidence = view.evidence
    job = evidence.job
    now = frame.situation.now
    history = list(view.history[:ROWS_PER_PAGE])
    unrecorded = view.answer.unrecorded
    if unrecorded and not unrecorded.is_open and view.page == 1:
        history = sorted([unrecorded, *history], key=lambda slot: slot.due, reverse=True)

    pauses_so_far = [pause for pause in frame.situation.pauses if pause.covers(job, pause.starts_at, now)]
    current_pauses = []
    past_pauses = []
    for pause in pauses_so_far:
        if pause.covers(job, now, now):
            current_pauses.append(pause)
        else:
            past_pauses.append(pause)

    issue_link = None
    if evidence.issue:
        issue_link = issue_url(frame.web_url, job, evidence.issue)
    return render(
        "job.html",
        frame=frame,
        warnings=_bearing_on(frame.warnings, [job]),
        job=job,
        status=view.status,
        answer=view.answer,
        outcome=outcome_of(view.answer),
        record=record_facts(job, evidence.at, view.answer),
        workflow_link=workflow_url(frame.web_url, job),
        issue=evidence.issue,
        issue_link=issue_link,
        pauses=current_pauses,
        planned_pauses=planned_pauses(frame.situation.pauses, [job], now),
        past_pauses=past_pauses[:_MOST_PAST_PAUSES],
        history=history,
        chart=charts.history_chart(history[:ROWS_PER_PAGE], columns=ROWS_PER_PAGE),
        page=view.page,
        has_older=len(view.history) > ROWS_PER_PAGE,
    )


def error_page(title: str, advice: str) -> str:
    return render("error.html", title=title, advice=advice, frame=None)


def _jobs_of(statuses: Iterable[JobStatus]) -> list[Job]:
    return [status.job for status in statuses]


def _channels_of(job: Job) -> list[str]:
    if job.error:
        return [*job.channels, *job.error.channels]
    return job.channels


def _bearing_on(warnings: Sequence[Trouble], jobs: Iterable[Job]) -> list[Trouble]:
    """Leave out the warnings about other owners, repositories and channels."""
    subjects: set[str | None] = {None}
    for job in jobs:
        repository = job.repository
        subjects.update((owner_of(repository.name), repository.name.lower(), *repository.records))
        subjects.update(channel_subject(channel) for channel in _channels_of(job))
    return [warning for warning in warnings if warning.subject in subjects]
