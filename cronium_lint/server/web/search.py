"""The page's search: which jobs some typed words find."""

import re
from collections.abc import Callable, Sequence
from fnmatch import translate

from cronium_lint.model.names import is_glob, without_folder

_MOST_WORDS = 8  # each is tried on every job

_Test = Callable[[str, Sequence[str]], bool]  # of a job's name and channels, in lower case


class Search:
    """A search, which finds the jobs whose name or channels fit each of its words."""

    def __init__(self, text: str) -> None:
        words = without_folder(text.lower()).split()
        distinct_words = list(dict.fromkeys(words))
        self._tests = [_test_for(word) for word in distinct_words[:_MOST_WORDS]]

    def finds(self, job: str, channels: Sequence[str]) -> bool:
        name = job.lower()
        lower_case_channels = [channel.lower() for channel in channels]
        return all(test(name, lower_case_channels) for test in self._tests)


def _test_for(word: str) -> _Test:
    if is_glob(word):
        glob = re.compile(translate(word.rstrip("/")))
        return lambda name, channels: any(map(glob.match, [*_parts_of(name), *channels]))
    if "/" in word:  # it begins where a part of the name does, so that acme/ doesn't find big-acme/
        anchored = "/" + word.removeprefix("/")
        return lambda name, _: anchored in "/" + name
    return lambda name, channels: word in name or word in channels


def _parts_of(name: str) -> list[str]:
    owner, repository, workflow = name.split("/")
    return [name, f"{owner}/{repository}", f"{repository}/{workflow}", owner, repository, workflow]
