"""Names of repositories and jobs, and patterns over them. GitHub ignores their letter case."""

import re
from collections.abc import Iterable
from fnmatch import translate
from functools import lru_cache

from cronium_lint.base.locations import OWNER
from cronium_lint.model.forge import WORKFLOW_FOLDERS

# The linter needs neither pattern, so they are compiled on use.
_REPOSITORY = rf"{OWNER}/(?!\.\.?\Z)[\w.-]+"
_WORKFLOW = r"[^/\x00-\x1f\x7f\ud800-\udfff]+\.ya?ml"
_LONGEST_REPOSITORY = 200
_LONGEST_WORKFLOW = 255


def is_repository_name(name: str) -> bool:
    """Return whether `name` is a well-formed owner/name."""
    return len(name) <= _LONGEST_REPOSITORY and bool(re.fullmatch(_REPOSITORY, name))


def is_workflow_file(name: str) -> bool:
    return len(name) <= _LONGEST_WORKFLOW and bool(re.fullmatch(_WORKFLOW, name))


def owner_of(name: str) -> str:
    """Return the lower-case owner in the name of a job, a repository or an owner."""
    owner, _, _ = name.partition("/")
    return owner.lower()


def owners_of(repositories: Iterable[str]) -> set[str]:
    """Return the lower-case owners of the repositories whose names are well-formed."""
    return {owner_of(name) for name in repositories if is_repository_name(name)}


def is_glob(pattern: str) -> bool:
    return any(sign in pattern for sign in "*?[")


def without_folder(text: str) -> str:
    """Return text in which a workflow's full path has become its job's name."""
    for folder in WORKFLOW_FOLDERS:
        text = text.replace(f"/{folder}/", "/")
    return text


def normalize_pattern(pattern: str) -> str:
    """Return a pattern's standard spelling: in lower case, with no workflows folder and no trailing slash."""
    return without_folder(pattern.lower()).rstrip("/")


def matches(pattern: str, job: str) -> bool:
    """Return whether a pattern covers a job.

    A pattern is a job, a repository, an owner, or a glob in which * also matches /.
    """
    return bool(_compile_pattern(pattern).match(job.lower()))


@lru_cache(maxsize=4096)  # a pattern is tried on every job
def _compile_pattern(pattern: str) -> re.Pattern[str]:
    """Return the regular expression for the lower-case names of the jobs that a pattern covers."""
    pattern = normalize_pattern(pattern)
    return re.compile(rf"{re.escape(pattern)}(?:/|\Z)|{translate(pattern)}")
