"""Commit history for the fake GitHub: the commits that touched a workflow, and their pull requests.

Importing this module registers its routes.
"""

from base64 import encodebytes
from dataclasses import dataclass
from datetime import datetime

from tests.support.clock import at
from tests.support.fake_github.routes_repos import CONTENTS, get_contents, list_commits
from tests.support.fake_github.routing import Response, error, format_time, paged, route
from tests.support.repo import JOBS

LONG_AGO = at("2025-01-01 00:00")


@dataclass
class Commit:
    """A commit that changed one workflow."""

    sha: str
    path: str
    content: bytes  # empty if the commit deleted the file
    at: datetime
    merged_at: datetime | None  # None if it came without a pull request


def native(cron, jobs=JOBS):
    """Return a workflow with `on.schedule`."""
    return f"on:\n  schedule:\n    - cron: '{cron}'\n{jobs}"


def commit(repository, text, at, name="nightly.yml", merged_at=None):
    """Write a workflow to the default branch, and record that as the newest commit."""
    repository.write(text, name)
    number = len(repository.commits) + 1
    newest = Commit(
        sha=f"{number:040x}",
        path=f".github/workflows/{name}",
        content=text.encode(),
        at=at,
        merged_at=merged_at,
    )
    repository.commits.insert(0, newest)


@route("GET", "/repos/{owner}/{repo}/commits")
def list_commits_of_path(github, request):
    if "path" not in request.query:
        return list_commits(github, request)
    commits = [change for change in request.repository.commits if change.path == request.query["path"]]
    return paged(github, request, commits, _commit_to_json)


@route("GET", "/repos/{owner}/{repo}/commits/{commit_sha}/pulls")
def list_pull_requests(github, request):
    change = _find_commit(request.repository, request.parts["commit_sha"])
    if not change.merged_at:
        return Response(200, [])
    pull_request = {
        "merged_at": format_time(change.merged_at),
        "base": {"ref": request.repository.default_branch},
    }
    return Response(200, [pull_request])


@route("GET", CONTENTS)
def get_contents_at_commit(github, request):
    """Serve a workflow as it was at a commit. Any other ref goes to the route that this one overrides."""
    change = _find_commit(request.repository, request.query.get("ref"))
    if change is None:
        return get_contents(github, request)
    if change.path != request.parts["path"] or not change.content:
        return error(404, "Not Found")
    return Response(200, {"encoding": "base64", "content": encodebytes(change.content).decode()})


def _find_commit(repository, sha):
    for change in repository.commits:
        if change.sha == sha:
            return change
    return None


def _commit_to_json(change):
    return {"sha": change.sha, "commit": {"committer": {"date": format_time(change.at)}}}
