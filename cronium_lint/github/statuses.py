"""The calls for the commit status that tells a repository's owners whether their schedules are live."""

import re

from cronium_lint.base.text import printable, shorten
from cronium_lint.github.client import GitHub
from cronium_lint.github.values import list_of, well_formed

CONTEXT = "cronium"

_LONGEST_DESCRIPTION = 140
_FOUR_BYTE_CHARACTER = re.compile("[\U00010000-\U0010ffff]")  # GitHub refuses a description that has one


def post_status(
    github: GitHub, repository: str, commit: str, *, state: str, description: str, link: str | None
) -> None:
    status = {"context": CONTEXT, "state": state, "description": _as_github_takes_it(description)}
    if link:
        status["target_url"] = link
    github.call("POST", f"/repos/{repository}/statuses/{commit}", repository, status)


def has_status(github: GitHub, repository: str, commit: str, description: str) -> bool:
    """Return whether our status with this description is among the commit's newest."""
    statuses = github.get(f"/repos/{repository}/commits/{commit}/statuses?per_page=100", repository)
    ours = (CONTEXT, _as_github_takes_it(description))
    with well_formed():
        return any((status["context"], status["description"]) == ours for status in list_of(statuses))


def _as_github_takes_it(description: str) -> str:
    one_line = printable(description)
    return shorten(_FOUR_BYTE_CHARACTER.sub("\ufffd", one_line), _LONGEST_DESCRIPTION)
