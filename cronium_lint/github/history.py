"""A workflow's past: the commits that changed it, and the runs that its native schedule started."""

from base64 import b64decode
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from http import HTTPStatus
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

from cronium_lint.base.durations import HOUR, SECOND
from cronium_lint.base.instants import iso
from cronium_lint.github.client import GitHub
from cronium_lint.github.dispatches import workflow_path
from cronium_lint.github.errors import NoAnswer, Refused, is_not_found
from cronium_lint.github.values import id_of, instant_of, list_of, object_id_of, well_formed
from cronium_lint.model.forge import GITHUB_FOLDER
from cronium_lint.model.run import Identity

_MOST_FILTERED_RUNS = 1000  # GitHub returns no more than this for one filter
# In a big repository, a large page times out. Each size divides the one before, so a list can go on in place.
_PAGE_SIZES = (100, 50, 25, 5)
# How many pages that are mostly other events' runs are read before the filtered list, and how many after it.
_FIRST_PAGES = 5
_FURTHER_PAGES = 45


@dataclass(frozen=True)
class Commit:
    """A commit, with its committer's date."""

    sha: str
    at: datetime


@dataclass(frozen=True)
class RunHistory:
    """When a workflow's scheduled runs were created, and the times between which some may be lacking."""

    runs: list[datetime]
    unchecked: tuple[datetime, datetime] | None = None


class _Page(NamedTuple):
    """One page of a list of runs, which has the newest first."""

    scheduled: dict[int, datetime]  # when each scheduled run was created, by its id
    length: int  # counting the runs of every event
    oldest: datetime
    total: int  # of the whole list


def run_history(
    github: GitHub, repository: str, workflow: str, first: datetime, last: datetime
) -> RunHistory:
    """Return a workflow's scheduled runs from `first` to `last`.

    GitHub's filtered list can be weeks behind. The unfiltered one is current, but may hold thousands of
    pushes. So that one is read first, and if it is long, only back to where the filtered one takes over.
    """
    unfiltered = _UnfilteredList(_run_pages(github, repository, workflow, filters={}), last)
    unfiltered.read_back_to(first, most_pages=_FIRST_PAGES)
    filtered = {}
    trusted_until = first
    if not unfiltered.reaches(first):
        filtered = scheduled_runs(github, repository, workflow, first, last)
        trusted_until = _trusted_until(filtered, unfiltered.scheduled) or first
        unfiltered.read_back_to(trusted_until, most_pages=_FURTHER_PAGES)

    found = filtered | unfiltered.scheduled
    runs = [created_at for created_at in found.values() if first <= created_at <= last]
    if unfiltered.reaches(trusted_until):
        return RunHistory(runs)
    return RunHistory(runs, unchecked=(trusted_until, unfiltered.oldest))


def scheduled_runs(
    github: GitHub, repository: str, workflow: str, first: datetime, last: datetime
) -> dict[int, datetime]:
    """Return when each scheduled run was created, by its id, according to GitHub's filtered list.

    That list can be stale. `first` and `last` are included, to the second.
    """
    filters = {"event": "schedule", "created": f"{iso(first)}..{iso(last)}"}
    runs: dict[int, datetime] = {}
    for page in _run_pages(github, repository, workflow, filters):
        if page.total >= _MOST_FILTERED_RUNS:
            if last - first < HOUR:  # no schedule fires so often, and halving would go on and on
                raise NoAnswer(f"GitHub counts over {_MOST_FILTERED_RUNS:,} scheduled runs within an hour")
            # Paging can't reach them all, so ask for each half of the period.
            middle = first + (last - first) / 2
            earlier = scheduled_runs(github, repository, workflow, first, middle)
            later = scheduled_runs(github, repository, workflow, middle + SECOND, last)
            return earlier | later
        runs.update(page.scheduled)
    return runs


def _trusted_until(filtered: Mapping[int, datetime], known: Mapping[int, datetime]) -> datetime | None:
    """Return the time of the filtered list's newest run, or None if it is empty or lacks an older one."""
    if not filtered:
        return None
    newest = max(filtered.values())
    for run_id, created_at in known.items():
        if created_at < newest and run_id not in filtered:
            return None
    return newest


class _UnfilteredList:
    """The scheduled runs among a workflow's newest runs, as far back as these have been read."""

    def __init__(self, pages: Iterator[_Page], now: datetime) -> None:
        self.scheduled: dict[int, datetime] = {}
        self.oldest = now
        self._pages = pages
        self._has_ended = False
        self._has_failed = False

    def reaches(self, instant: datetime) -> bool:
        """Return whether every run since `instant` has been read."""
        return self._has_ended or self.oldest < instant

    def read_back_to(self, instant: datetime, most_pages: int) -> None:
        """Read on until the list reaches `instant`, fails, or has taken `most_pages`.

        A page that is mostly scheduled runs doesn't count, since the filtered list would cost as much.
        """
        while most_pages > 0 and not self.reaches(instant) and not self._has_failed:
            page = self._next_page()
            if page is None:
                return
            new_runs = page.scheduled.keys() - self.scheduled.keys()
            if len(new_runs) <= page.length / 2:
                most_pages -= 1
            self.scheduled.update(page.scheduled)
            self.oldest = min(self.oldest, page.oldest)

    def _next_page(self) -> _Page | None:
        try:
            return next(self._pages)
        except StopIteration:
            self._has_ended = True
        except NoAnswer:
            self._has_failed = True
        except Refused as error:
            if error.status != HTTPStatus.UNPROCESSABLE_ENTITY:  # GitHub's answer beyond some 40,000 runs
                raise
            self._has_failed = True
        return None


def _run_pages(github: GitHub, repository: str, workflow: str, filters: Mapping[str, str]) -> Iterator[_Page]:
    """Yield the pages of a workflow's runs. After one that gets no answer, go on with smaller ones."""
    path = workflow_path(repository, workflow) + "/runs"
    sizes = list(_PAGE_SIZES)
    runs_read = 0
    while True:
        size = sizes[0]
        # exclude_pull_requests leaves out no run, only a slow part of each.
        query = {**filters, "exclude_pull_requests": "true", "per_page": size, "page": runs_read // size + 1}
        try:
            page = _page_of(github.get(f"{path}?{urlencode(query)}", repository), runs_read)
        except NoAnswer:
            sizes.pop(0)
            if not sizes:
                raise
            continue
        if page is None:
            return
        yield page
        runs_read += size
        if page.length < size and runs_read >= page.total:
            return
        if filters and runs_read >= _MOST_FILTERED_RUNS:  # which is the end, whatever the total says
            return


def _page_of(document: Any, runs_before: int) -> _Page | None:
    """Read a page of runs. Return None if the list has ended before it."""
    with well_formed():
        runs = list_of(document["workflow_runs"])
        total = int(document["total_count"])
        if not runs:
            if total > runs_before:
                raise NoAnswer("GitHub's list of runs ends sooner than it says")
            return None
        scheduled = {}
        for run in runs:
            if run["event"] == "schedule":
                scheduled[id_of(run["id"])] = _required_instant(run.get("created_at"))
        oldest = _required_instant(runs[-1].get("created_at"))
        return _Page(scheduled, len(runs), oldest, total)


def commits_of(github: GitHub, repository: Identity, workflow: str) -> Iterator[Commit]:
    """Yield the commits that changed a workflow, newest first. Pages are fetched as they are needed."""
    query = {"sha": repository.default_branch, "path": f"{GITHUB_FOLDER}/{workflow}"}
    with well_formed():
        for item in github.items(f"/repos/{repository.name}/commits", repository.name, query=query):
            sha = object_id_of(item["sha"])
            yield Commit(sha, at=_required_instant(item["commit"]["committer"]["date"]))


def content_at(github: GitHub, repository: str, workflow: str, commit: Commit) -> bytes:
    """Return a workflow's content at a commit. It is empty if the commit has no such file."""
    query = urlencode({"ref": commit.sha})
    path = f"/repos/{repository}/contents/{GITHUB_FOLDER}/{quote(workflow)}?{query}"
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
