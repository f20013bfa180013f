"""The calls that read workflow runs, their artifacts and their logs."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import datetime
from itertools import islice
from typing import Any

from cronium_lint.github.client import GitHub
from cronium_lint.github.dispatches import workflow_path
from cronium_lint.github.errors import NoAnswer, Refused, is_not_found
from cronium_lint.github.rest import PAGE_SIZE, USER_AGENT, instant_of, run_id_of, text_of, well_formed
from cronium_lint.model.run import Artifact, Run

_MOST_PAGES = 10
_MOST_PAGES_PER_STATUS = 3
_SMALLEST_FULL_PAGE = 50  # Gitea's pages hold no more, whatever is asked for
_UNFINISHED = ("in_progress", "queued", "waiting", "pending", "requested")
_LOG_TAIL_BYTES = 16 * 1024
_MOST_CHECK_ANNOTATIONS = 10
_FILE_IN_PATH = re.compile(r"(?:.*?/workflows/)?(.+?\.ya?ml)(?:@.*)?")


def get_run(github: GitHub, repository: str, run_id: int) -> Run:
    with well_formed():
        return _run_of(github.get(f"/repos/{repository}/actions/runs/{run_id}", repository))


def runs_since(github: GitHub, repository: str, workflow: str | None, since: datetime) -> list[Run]:
    """Return every run created at or after `since`, or raise NoAnswer if there are too many to list."""
    runs, complete = newest_runs(github, repository, workflow, since, _MOST_PAGES)
    if not complete:
        raise NoAnswer(f"more than {_MOST_PAGES * PAGE_SIZE:,} runs have started since")
    return runs


def newest_runs(
    github: GitHub, repository: str, workflow: str | None, since: datetime, most_pages: int
) -> tuple[list[Run], bool]:
    """Return the runs created at or after `since`, and whether `most_pages` was enough to get them all.

    Without a workflow, they are those of the whole repository. GitHub isn't asked to filter by time,
    because its filtered lists lag.
    """
    runs: list[Run] = []
    for page_number, page in enumerate(_run_pages(github, repository, workflow), start=1):
        reached_older_runs = False
        for run in page:
            if run.created_at is None and run.event == "workflow_dispatch" and not reached_older_runs:
                run = _with_creation_time(github, repository, run)
            if run.created_at is None:
                continue
            if run.created_at < since:
                reached_older_runs = True
            elif workflow is None or run.workflow == workflow:
                runs.append(run)
        if reached_older_runs:
            break
        if page_number == most_pages and len(page) == PAGE_SIZE:
            return runs, False
    return runs, True


def latest_and_unfinished_runs(github: GitHub, repository: str, workflow: str) -> list[Run]:
    """Return the newest page of a workflow's runs, and any unfinished ones that lie beyond it.

    The older pages aren't searched if the newest one already has a run that another should wait for.
    """
    newest_page = next(_run_pages(github, repository, workflow))
    runs = {run.id: run for run in newest_page if run.workflow == workflow}
    may_have_older_runs = len(newest_page) >= _SMALLEST_FULL_PAGE
    if may_have_older_runs and not any(run.overlaps for run in runs.values()):
        for status in _UNFINISHED:
            unfinished = _runs_with_status(github, repository, workflow, status)
            runs = unfinished | runs  # for a run that is in both, the first answer wins
    return list(runs.values())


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
        job = _failed_job(_list_jobs(github, repository, run_id))
        if job is None:
            return ""
        text = _log_tail(github, repository, job["id"])
        if not text or job["conclusion"] == "cancelled":
            text += _check_annotations(github, repository, job["id"])
        return text


def _runs_with_status(github: GitHub, repository: str, workflow: str, status: str) -> dict[int, Run]:
    runs = {}
    pages = _run_pages(github, repository, workflow, query={"status": status})
    for page in islice(pages, _MOST_PAGES_PER_STATUS):
        for run in page:
            if run.workflow == workflow:
                runs[run.id] = run
    return runs


def _run_pages(
    github: GitHub, repository: str, workflow: str | None, query: Mapping[str, str] | None = None
) -> Iterator[list[Run]]:
    """Yield pages of runs, newest first.

    They may include the runs of other workflows, because Gitea lists runs only by repository.
    """
    with well_formed():
        if workflow:
            path = workflow_path(repository, workflow) + "/runs"
            try:
                for page in github.pages(path, repository, key="workflow_runs", query=query):
                    yield [replace(_run_of(item), workflow=workflow) for item in page]
                return
            except Refused as error:
                if not is_not_found(error):
                    raise
        path = f"/repos/{repository}/actions/runs"
        for page in github.pages(path, repository, key="workflow_runs", query=query):
            yield [_run_of(item) for item in page]


def _run_of(item: Any) -> Run:
    workflow = _workflow_file_in(item.get("path") or "")
    actor = item.get("actor") or {}
    return Run(
        id=run_id_of(item["id"]),
        workflow=workflow,
        event=item["event"],
        status=text_of(item.get("status")) or "queued",
        conclusion=text_of(item.get("conclusion")),
        created_at=instant_of(item.get("created_at")),
        started_at=instant_of(item.get("run_started_at") or item.get("started_at")),
        branch=item.get("head_branch"),
        actor=actor.get("login"),
        title=text_of(item.get("display_title")) or "",
        url=text_of(item.get("html_url")),
    )


def _workflow_file_in(path: str) -> str:
    """Return the file name in a run's path, such as '.github/workflows/a.yml' or 'a.yml@refs/heads/main'."""
    match = _FILE_IN_PATH.fullmatch(path)
    if match is None:
        return ""
    return match[1]


def _with_creation_time(github: GitHub, repository: str, run: Run) -> Run:
    """Return the run with the creation time of its first job. Gitea gives one for jobs, but not for runs."""
    job_times = []
    for job in _list_jobs(github, repository, run.id):
        job_time = instant_of(job.get("created_at"))
        if job_time:
            job_times.append(job_time)
    created_at = min(job_times, default=run.started_at)
    if created_at is None:
        raise NoAnswer(f"the server doesn't say when run {run.id} was created")
    return replace(run, created_at=created_at)


def _list_jobs(github: GitHub, repository: str, run_id: int) -> list[Any]:
    return list(github.items(f"/repos/{repository}/actions/runs/{run_id}/jobs", repository, key="jobs"))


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
