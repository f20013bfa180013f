"""A workflow's past: the commits that changed it, and the runs that its native schedule started."""

from base64 import b64decode
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from urllib.parse import quote, urlencode

from cronium_lint.base.durations import HOUR, SECOND
from cronium_lint.base.instants import iso
from cronium_lint.github.client import GitHub
from cronium_lint.github.dispatches import workflow_path
from cronium_lint.github.errors import NoAnswer, Refused, is_not_found
from cronium_lint.github.rest import PAGE_SIZE
from cronium_lint.github.values import id_of, instant_of, list_of, object_id_of, well_formed
from cronium_lint.model.run import Identity

_FOLDER = ".github/workflows/"
_MOST_FILTERED_RUNS = 1000  # GitHub returns no more than this for one filter


@dataclass(frozen=True)
class Commit:
    """A commit, with its committer's date."""

    sha: str
    at: datetime


def scheduled_runs(
    github: GitHub, repository: str, workflow: str, first: datetime, last: datetime
) -> dict[int, datetime]:
    """Return when each scheduled run from `first` to `last` was created, by its id.

    Both ends are included, to the second.
    """
    path = workflow_path(repository, workflow) + "/runs"
    query = {"event": "schedule", "created": f"{iso(first)}..{iso(last)}"}
    first_page_query = urlencode({**query, "per_page": PAGE_SIZE})
    with well_formed():
        first_page = github.get(f"{path}?{first_page_query}", repository)
        runs = list_of(first_page["workflow_runs"])
        total = first_page["total_count"]

        if total >= _MOST_FILTERED_RUNS:
            if last - first < HOUR:  # no schedule fires so often, and halving would go on and on
                raise NoAnswer(f"GitHub counts over {_MOST_FILTERED_RUNS:,} scheduled runs within an hour")
            # Paging can't reach them all, so ask for each half of the period.
            middle = first + (last - first) / 2
            earlier = scheduled_runs(github, repository, workflow, first, middle)
            later = scheduled_runs(github, repository, workflow, middle + SECOND, last)
            return earlier | later

        if total > len(runs):
            runs = list(github.items(path, repository, key="workflow_runs", query=query))
        created_at = {}
        for run in runs:
            if run["event"] == "schedule":
                run_id = id_of(run["id"])
                created_at[run_id] = _required_instant(run.get("created_at"))
        return created_at


def commits_of(github: GitHub, repository: Identity, workflow: str) -> Iterator[Commit]:
    """Yield the commits that changed a workflow, newest first. Pages are fetched as they are needed."""
    query = {"sha": repository.default_branch, "path": _FOLDER + workflow}
    with well_formed():
        for item in github.items(f"/repos/{repository.name}/commits", repository.name, query=query):
            sha = object_id_of(item["sha"])
            yield Commit(sha, at=_required_instant(item["commit"]["committer"]["date"]))


def content_at(github: GitHub, repository: str, workflow: str, commit: Commit) -> bytes:
    """Return a workflow's content at a commit. It is empty if the commit has no such file."""
    query = urlencode({"ref": commit.sha})
    path = f"/repos/{repository}/contents/{quote(_FOLDER + workflow)}?{query}"
    try:
        with well_formed():
            file = github.get(path, repository)
            return b64decode(file.get("content") or "")
    except Refused as error:
        if is_not_found(error):
            return b""
        raise


def landed_at(github: GitHub, repository: Identity, commit: Commit) -> datetime:
    """Return when a commit reached the default branch.

    That can be after its own date, since a merge commit leaves the dates of a pull request's commits alone.
    """
    path = f"/repos/{repository.name}/commits/{commit.sha}/pulls"
    merge_times = []
    try:
        with well_formed():
            for pull in github.items(path, repository.name):
                if pull["merged_at"] and pull["base"]["ref"] == repository.default_branch:
                    merge_times.append(_required_instant(pull["merged_at"]))
    except Refused:  # this call takes the Pull requests permission, which is optional
        return commit.at
    first_merge = min(merge_times, default=commit.at)
    return max(commit.at, first_merge)


def _required_instant(text: object) -> datetime:
    instant = instant_of(text)
    if instant is None:
        raise NoAnswer(
            "the server doesn't date its runs and commits", "audit needs GitHub or Enterprise Server"
        )
    return instant
