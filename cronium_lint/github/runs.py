"""The calls that read workflow runs, their artifacts and their logs."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import datetime
from functools import partial
from itertools import islice
from typing import Any, NamedTuple
from urllib.parse import urlencode

from cronium_lint.base.durations import DAY, SECOND
from cronium_lint.github.client import GitHub
from cronium_lint.github.dispatches import workflow_path
from cronium_lint.github.errors import NoAnswer, Refused, is_not_found
from cronium_lint.github.rest import USER_AGENT
from cronium_lint.github.values import id_of, instant_of, name_of, text_of, well_formed
from cronium_lint.model.run import Artifact, Run

# In a big repository, a large page of runs or jobs times out every time. These are tried in turn.
_PAGE_SIZES = (35, 5)  # the first holds all of a daily job's runs that can still be re-run
_MOST_PAGES = 30
_MOST_PAGES_PER_STATUS = 10
_UNFINISHED = ("in_progress", "queued", "waiting", "pending", "requested")

# GitHub's own limits. Some runs read as unfinished for weeks beyond them, and can't be cancelled.
_LONGEST_RUN = 35 * DAY
_LONGEST_WAIT_FOR_RUNNER = DAY
_RERUN_WITHIN = 30 * DAY  # of a run's first start

_MOST_ATTEMPTS = 10_000
_LOG_TAIL_BYTES = 16 * 1024
_MOST_CHECK_ANNOTATIONS = 10
_FILE_IN_PATH = re.compile(r"(?:.*?/workflows/)?(.+?\.ya?ml)(?:@.*)?")


class RunList(NamedTuple):
    """The newest runs, which include every one that was created at or after `since`."""

    runs: list[Run]
    since: datetime


class _Page(NamedTuple):
    """One page of a list."""

    items: list[Any]
    is_full: bool  # so that another may follow


def get_run(github: GitHub, repository: str, run_id: int) -> Run:
    """Return a run. Asking again costs nothing from the hourly budget until it has changed."""
    path = f"/repos/{repository}/actions/runs/{run_id}"
    return github.get_if_changed(path, repository, partial(_run_of, github))


def runs_since(github: GitHub, repository: str, workflow: str | None, since: datetime) -> list[Run]:
    """Return every run created at or after `since`, or raise NoAnswer if there are too many to list."""
    listed = newest_runs(github, repository, workflow, since)
    if listed.since > since:
        raise NoAnswer("more runs have started since than can be listed")
    return listed.runs


def newest_runs(
    github: GitHub, repository: str, workflow: str | None, since: datetime, most_pages: int = _MOST_PAGES
) -> RunList:
    """Return the runs created at or after `since`, or the newest of them if they fill more pages.

    Without a workflow, they are those of the whole repository. GitHub isn't asked to filter by time,
    because its filtered lists lag.
    """
    runs: list[Run] = []
    oldest = github.server.clock()
    for page_number, page in enumerate(_run_pages(github, repository, workflow), start=1):
        reached_older_runs = False
        for run in page.items:
            if run.created_at is None and run.event == "workflow_dispatch" and not reached_older_runs:
                run = _with_creation_time(github, repository, run)
            if run.created_at is None:
                continue
            oldest = min(oldest, run.created_at)
            if run.created_at < since:
                reached_older_runs = True
            elif workflow is None or run.workflow == workflow:
                runs.append(run)
        if reached_older_runs:
            break
        if page_number >= most_pages and page.is_full:
            return RunList(runs, since=oldest + SECOND)  # the next page may have more of that second
    return RunList(runs, since)


def latest_and_unfinished_runs(
    github: GitHub, repository: str, workflow: str, last_idle: datetime | None = None
) -> list[Run]:
    """Return the newest page of a workflow's runs, and an older one that another should wait for, if any.

    `last_idle` is a time at which the workflow is known to have had no unfinished run.
    """
    newest_page = next(_run_pages(github, repository, workflow))
    runs = []
    for run in newest_page.items:
        if run.workflow == workflow:
            runs.append(mark_if_abandoned(github, repository, run))
    if not newest_page.is_full or any(run.overlaps for run in runs):
        return runs

    seen = {run.id for run in runs}
    for run in _candidates_beyond(github, repository, workflow, newest_page.items[-1], last_idle):
        if run.id in seen or not run.overlaps:
            continue
        # A filtered list goes stale, so the run may have ended or been deleted long ago.
        unfinished = run_if_unfinished(github, repository, run.id)
        if unfinished:
            return [*runs, unfinished]
    return runs


def run_if_unfinished(github: GitHub, repository: str, run_id: int) -> Run | None:
    """Return a run if another should wait for it, and None if it has ended or is gone."""
    try:
        run = mark_if_abandoned(github, repository, get_run(github, repository, run_id))
    except Refused as refusal:
        if is_not_found(refusal):
            return None
        raise
    if run.overlaps:
        return run
    return None


def mark_if_abandoned(github: GitHub, repository: str, run: Run) -> Run:
    """Return the run, with `is_abandoned` set if it is past GitHub's own limits."""
    began_at = run.started_at or run.created_at
    if not run.overlaps or began_at is None:
        return run
    age = github.server.clock() - began_at
    if age > _LONGEST_RUN:
        return replace(run, is_abandoned=True)
    if run.status != "queued" or age <= _LONGEST_WAIT_FOR_RUNNER:
        return run
    # A long run also reads as queued between two of its jobs.
    with well_formed():
        has_begun = any(_has_begun(job) for job in _jobs_of(github, repository, run.id))
    return replace(run, is_abandoned=not has_begun)


def artifacts_of(github: GitHub, repository: str, run_id: int) -> list[Artifact]:
    path = f"/repos/{repository}/actions/runs/{run_id}/artifacts"
    with well_formed():
        items = github.items(path, repository, key="artifacts")
        return [Artifact(name=item["name"], size=int(item["size_in_bytes"])) for item in items]


def failure_text(github: GitHub, repository: str, run_id: int) -> str:
    """Return the end of the log of a run's failed job.

    For a job that has no log or was cancelled, GitHub's own notes on it are added.
    """
    with well_formed():
        job = _failed_job(list(_jobs_of(github, repository, run_id)))
        if job is None:
            return ""
        text = _log_tail(github, repository, id_of(job["id"]))
        if not text or job["conclusion"] == "cancelled":
            text += _check_annotations(github, repository, id_of(job["id"]))
        return text


def _candidates_beyond(
    github: GitHub, repository: str, workflow: str, oldest_seen: Run, last_idle: datetime | None
) -> Iterable[Run]:
    """Return the runs that may be unfinished although they are older than one that has been seen."""
    reaches_back_to = oldest_seen.created_at
    if last_idle is None or reaches_back_to is None or reaches_back_to >= last_idle:
        return _unfinished_runs(github, repository, workflow)
    # They had all ended, so one can be going only if it has been re-run since.
    if last_idle - reaches_back_to > _RERUN_WITHIN:
        return []
    return _runs_in_progress(github, repository, workflow)


def _runs_in_progress(github: GitHub, repository: str, workflow: str) -> list[Run]:
    """Return a workflow's runs that are in progress. Asking again is free while there are still none."""

    def read(document: Any) -> list[Run]:
        return [_run_of(github, item) for item in document["workflow_runs"]]

    query = urlencode({"status": "in_progress", "exclude_pull_requests": "true", "per_page": _PAGE_SIZES[0]})
    try:
        return github.get_if_changed(f"{workflow_path(repository, workflow)}/runs?{query}", repository, read)
    except (NoAnswer, Refused):
        return list(_unfinished_runs(github, repository, workflow))  # which copes with timeouts and Gitea


def _unfinished_runs(github: GitHub, repository: str, workflow: str) -> Iterator[Run]:
    for status in _UNFINISHED:
        pages = _run_pages(github, repository, workflow, filters={"status": status})
        for page in islice(pages, _MOST_PAGES_PER_STATUS):
            for run in page.items:
                if run.workflow == workflow:
                    yield run


def _run_pages(
    github: GitHub, repository: str, workflow: str | None, filters: Mapping[str, str] | None = None
) -> Iterator[_Page]:
    """Yield pages of Runs, newest first.

    They may include the runs of other workflows, because Gitea lists runs only by repository.
    """
    query = {"exclude_pull_requests": "true"}  # this leaves out no run, only a slow part of each
    query.update(filters or {})
    with well_formed():
        if workflow:
            path = workflow_path(repository, workflow) + "/runs"
            try:
                for page in _small_pages(github, repository, path, "workflow_runs", query):
                    runs = [replace(_run_of(github, item), workflow=workflow) for item in page.items]
                    yield _Page(runs, page.is_full)
                return
            except Refused as error:
                if not is_not_found(error):
                    raise
        path = f"/repos/{repository}/actions/runs"
        for page in _small_pages(github, repository, path, "workflow_runs", query):
            runs = [_run_of(github, item) for item in page.items]
            yield _Page(runs, page.is_full)


def _small_pages(
    github: GitHub, repository: str, path: str, key: str, query: Mapping[str, str] | None = None
) -> Iterator[_Page]:
    """Yield the pages of a list. If one gets no answer, begin again with smaller ones, but repeat no item."""
    seen: set[object] = set()
    for size in _PAGE_SIZES:
        try:
            for items in github.pages(path, repository, key, query, size):
                new_items = [item for item in items if item["id"] not in seen]
                seen.update(item["id"] for item in new_items)
                yield _Page(new_items, is_full=len(items) >= size)
            return
        except NoAnswer:
            if size == _PAGE_SIZES[-1]:
                raise


def _run_of(github: GitHub, item: Any) -> Run:
    actor = item.get("actor") or {}
    created_at = instant_of(item.get("created_at"))
    started_at = instant_of(item.get("run_started_at") or item.get("started_at"))
    return Run(
        id=id_of(item["id"]),
        workflow=_workflow_file_in(item.get("path") or ""),
        event=name_of(item["event"]),
        status=name_of(item.get("status") or "queued"),
        conclusion=text_of(item.get("conclusion")),
        created_at=github.server.on_our_clock(created_at),
        started_at=github.server.on_our_clock(started_at),
        clock_error=github.server.clock_error,
        branch=text_of(item.get("head_branch")),
        commit=text_of(item.get("head_sha")),
        actor=text_of(actor.get("login")),
        title=text_of(item.get("display_title")) or "",
        url=text_of(item.get("html_url")),
        attempt=_attempt_of(item.get("run_attempt")),
    )


def _attempt_of(value: object) -> int:
    """Return the number of a run's attempt. A server that doesn't count them leaves it out, or gives 0."""
    if isinstance(value, int) and 1 < value < _MOST_ATTEMPTS:
        return value
    return 1


def _workflow_file_in(path: str) -> str:
    """Return the file name in a run's path, such as '.github/workflows/a.yml' or 'a.yml@refs/heads/main'."""
    match = _FILE_IN_PATH.fullmatch(path)
    if match is None:
        return ""
    return match[1]


def _with_creation_time(github: GitHub, repository: str, run: Run) -> Run:
    """Return the run with the creation time of its first job. Gitea gives one for jobs, but not for runs."""
    job_times = []
    with well_formed():
        for job in _jobs_of(github, repository, run.id):
            job_time = github.server.on_our_clock(instant_of(job.get("created_at")))
            if job_time:
                job_times.append(job_time)
    created_at = min(job_times, default=run.started_at)
    if created_at is None:
        raise NoAnswer(f"the server doesn't say when run {run.id} was created")
    return replace(run, created_at=created_at)


def _jobs_of(github: GitHub, repository: str, run_id: int) -> Iterator[Any]:
    for page in _small_pages(github, repository, f"/repos/{repository}/actions/runs/{run_id}/jobs", "jobs"):
        yield from page.items


def _has_begun(job: Any) -> bool:
    return job["status"] in ("in_progress", "completed") and job.get("conclusion") != "skipped"


def _failed_job(jobs: list[Any]) -> Any:
    """Return the job that best explains a run's failure, or None if no job failed."""
    failed = [job for job in jobs if job.get("conclusion") not in ("success", "skipped", None)]
    if not failed:
        return None
    for job in failed:
        if job["conclusion"] != "cancelled":  # a job is often cancelled only because another failed
            return job
    return failed[0]


def _log_tail(github: GitHub, repository: str, job_id: int) -> str:
    reply = github.send("GET", f"/repos/{repository}/actions/jobs/{job_id}/logs", repository)
    location = reply.headers.get("location", "")
    if reply.status in (302, 307) and location.startswith("http"):
        # The log is on another server. Its URL is signed, so the request needs no token.
        reply = github.server.exchange("GET", location, USER_AGENT, None, _LOG_TAIL_BYTES)
    if reply.status != 200:
        return ""
    return reply.body[-_LOG_TAIL_BYTES:].decode(errors="replace")


def _check_annotations(github: GitHub, repository: str, job_id: int) -> str:
    """Return GitHub's notes on a job, each after a line break."""
    text = ""
    try:
        annotations = github.items(f"/repos/{repository}/check-runs/{job_id}/annotations", repository)
        for annotation in islice(annotations, _MOST_CHECK_ANNOTATIONS):
            text += f"\n{annotation['message']}"
    except Refused:  # this call takes the Checks permission, which is optional
        return ""
    return text
