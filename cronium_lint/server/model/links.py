"""The addresses that alerts, issues, statuses and the page link to."""

from datetime import datetime
from urllib.parse import quote, urlencode

from cronium_lint.base.instants import iso
from cronium_lint.server.model.job import Job


def job_page_url(public_url: str, job: str, at: datetime | None = None) -> str:
    """Return the address of a job on the status page. With `at`, the page explains that instant."""
    query = {"name": job}
    if at:
        query["at"] = iso(at)
    return f"{public_url}/job?{urlencode(query, safe='/:')}"


def repository_page_url(public_url: str, repository: str) -> str:
    """Return the address of the status page's list of a repository's jobs."""
    return f"{public_url}/?q={repository}/"


def workflow_url(web_url: str, job: Job) -> str:
    """Return the address of a workflow on GitHub, which has its runs and its Run button."""
    return f"{web_url}/{job.repository.name}/actions/workflows/{quote(job.workflow)}"


def issue_url(web_url: str, job: Job, number: int) -> str:
    return f"{web_url}/{job.repository.name}/issues/{number}"
