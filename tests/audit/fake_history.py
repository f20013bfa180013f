"""Gives the fake GitHub commits: those that touched a workflow, its text then, and their pull requests."""

from base64 import encodebytes
from dataclasses import dataclass
from datetime import datetime

from tests.support.fake_github.routes_repos import contents
from tests.support.fake_github.routing import Response, error, paged, route, stamp


@dataclass
class Commit:
    sha: str
    path: str
    content: bytes
    at: datetime
    merged_at: datetime | None


def commits_in(repository):
    """Newest first."""
    return vars(repository).setdefault("commits", [])


def commit(repository, text, at, name="nightly.yml", merged_at=None):
    repository.write(text, name)
    commits = commits_in(repository)
    commits.insert(
        0, Commit(f"{len(commits) + 1:040x}", f".github/workflows/{name}", text.encode(), at, merged_at)
    )


@route("GET", "/repos/{owner}/{repo}/commits")
def list_commits(github, request):
    touching = [one for one in commits_in(request.repository) if one.path == request.query["path"]]
    return paged(
        github,
        request,
        touching,
        lambda one: {"sha": one.sha, "commit": {"committer": {"date": stamp(one.at)}}},
    )


@route("GET", "/repos/{owner}/{repo}/commits/{commit_sha}/pulls")
def pulls(github, request):
    [found] = [one for one in commits_in(request.repository) if one.sha == request.parts["commit_sha"]]
    base = {"ref": request.repository.default_branch}
    return Response(200, [{"merged_at": stamp(found.merged_at), "base": base}] if found.merged_at else [])


@route("GET", "/repos/{owner}/{repo}/contents/{path}")
def contents_at(github, request):
    for one in commits_in(request.repository):
        if one.sha == request.query.get("ref"):
            if one.path != request.parts["path"] or not one.content:
                return error(404, "Not Found")
            return Response(200, {"encoding": "base64", "content": encodebytes(one.content).decode()})
    return contents(github, request)
