"""The calls for the issues that tell a repository's owners about an unhealthy job."""

from itertools import islice
from typing import Any

from cronium_lint.github.client import GitHub
from cronium_lint.github.values import id_of, json_of, well_formed

_MOST_SEARCHED = 500


def find_issue(github: GitHub, repository: str, marker: str) -> int | None:
    """Return the number of our own issue that has `marker` in its body and isn't locked, if there is one.

    This lists the issues instead of searching them, because GitHub's search index lags.
    """
    actor = github.credentials.actor()
    query = {"state": "all"}
    if actor:
        query["creator"] = actor
    with well_formed():
        issues = github.items(f"/repos/{repository}/issues", repository, query=query)
        for issue in islice(issues, _MOST_SEARCHED):
            if not _is_ours(issue, actor) or issue.get("pull_request") or _is_locked(issue):
                continue
            body = issue.get("body") or ""
            if marker in body:
                return id_of(issue["number"])
    return None


def _is_ours(issue: Any, actor: str | None) -> bool:
    """Return whether we opened the issue. If we don't know our own login, any bot counts."""
    author = issue.get("user") or {}
    if actor:
        return bool(author.get("login") == actor)
    return bool(author.get("type") == "Bot")


def _is_locked(issue: Any) -> bool:
    return bool(issue.get("locked") or issue.get("is_locked"))  # the second is Gitea's name


def is_issue_locked(github: GitHub, repository: str, number: int) -> bool:
    """Return whether an issue takes no more comments. Bots that tidy up lock closed ones."""
    with well_formed():
        return _is_locked(github.get(f"/repos/{repository}/issues/{number}", repository))


def open_issue(github: GitHub, repository: str, title: str, body: str) -> int:
    """Create an issue, and return its number."""
    reply = github.call("POST", f"/repos/{repository}/issues", repository, {"title": title, "body": body})
    with well_formed():
        return id_of(json_of(reply)["number"])


def set_issue_state(github: GitHub, repository: str, number: int, *, is_open: bool) -> None:
    if is_open:
        change = {"state": "open", "state_reason": "reopened"}
    else:
        change = {"state": "closed", "state_reason": "completed"}
    github.call("PATCH", f"/repos/{repository}/issues/{number}", repository, change)


def comment_on(github: GitHub, repository: str, number: int, body: str) -> None:
    github.call("POST", f"/repos/{repository}/issues/{number}/comments", repository, {"body": body})
