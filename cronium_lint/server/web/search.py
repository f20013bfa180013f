"""The page's search: which jobs some typed words find."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from cronium_lint.model.names import is_glob, matches


def finds(search: str, job: str, channels: Sequence[str]) -> bool:
    """Return whether every word of a search fits the job's name or one of its channels."""
    name = job.lower()
    lower_case_channels = [channel.lower() for channel in channels]
    words = search.lower().replace("/.github/workflows/", "/").split()
    return all(_fits(word, name, lower_case_channels) for word in words)


def _fits(word: str, name: str, channels: Sequence[str]) -> bool:
    if is_glob(word):
        owner, repository, workflow = name.split("/")
        parts = [owner, repository, workflow, f"{repository}/{workflow}", *channels]
        return matches(word, name) or any(fnmatchcase(part, word) for part in parts)
    if "/" in word:  # it begins where a part of the name does, so that acme/ doesn't find big-acme/
        return "/" + word.removeprefix("/") in "/" + name
    return word in name or word in channels
