"""The export of a local clone: of its work tree, or of what its origin's default branch holds now."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from cronium_lint.base.errors import CroniumError
from cronium_lint.base.text import quoted
from cronium_lint.git.checkout import Checkout, find_checkout
from cronium_lint.git.process import GitError
from cronium_lint.model.names import is_repository_name
from cronium_lint.registry.export import RepositoryExport, export_files
from cronium_lint.workflow.paths import WORKFLOWS_FOLDER, is_workflow_name, read_bytes, workflow_files

_SCHEME_AND_HOST = re.compile(r"^[\w+.-]+://(.*@)?[^/]*")
_OWNER_AND_NAME = re.compile(r"([^/:]+/[^/:]+?)(?:\.git)?/*$")


class _Workflows(NamedTuple):
    """The content of a clone's workflows by file name, and where they were read, in words."""

    files: Mapping[str, bytes]
    source: str


def repository_name(folder: Path, given: str | None, environ: Mapping[str, str]) -> str:
    """Return the owner/name of the clone: the given one, else GITHUB_REPOSITORY, else its origin's."""
    checkout = find_checkout(folder)
    if not checkout and not _has_workflows_folder(folder):
        raise CroniumError(
            f"{folder} is not in a git repository, and has no {WORKFLOWS_FOLDER}",
            "give the repository's folder",
        )
    name = given or environ.get("GITHUB_REPOSITORY") or _origin_name(checkout)
    if not name:
        raise CroniumError("the repository has no origin to take its name from", "give --repo OWNER/NAME")
    if not is_repository_name(name):
        raise CroniumError(f"{quoted(name)} is not a repository's name", "write it as --repo OWNER/NAME")
    return name


def export_clone(folder: Path, name: str, source: str, environ: Mapping[str, str]) -> RepositoryExport:
    """Export the clone in `folder` as the repository `name`. `source` is "worktree" or "origin"."""
    checkout = find_checkout(folder)
    if source == "worktree":
        workflows = _read_work_tree(folder, checkout)
    else:
        workflows = _read_origin(folder, checkout, environ)

    if not workflows.files:
        # An empty export removes all of a repository's jobs, so rule out that it is of the wrong clone.
        origin = _origin_name(checkout)
        if origin and origin.lower() != name.lower():
            raise CroniumError(
                f"{folder} has no workflows, and is a clone of {origin}, not of {name}",
                f"give the right folder, or drop its jobs with --remove {name}",
            )
    return RepositoryExport(
        name=name,
        id=_repository_id(name, environ),
        export=export_files(workflows.files),
        source=workflows.source,
    )


def _read_work_tree(folder: Path, checkout: Checkout | None) -> _Workflows:
    root = folder
    if checkout and not _has_workflows_folder(folder):
        root = checkout.root
        if not _has_workflows_folder(root) and checkout.list_staged(WORKFLOWS_FOLDER):
            raise CroniumError(
                f"{WORKFLOWS_FOLDER} is in git's index but not in {root}, as in a sparse checkout",
                "check it out, commit its removal, or use --source origin",
            )
    files = {path.name: read_bytes(path) for path in workflow_files(root / WORKFLOWS_FOLDER)}
    return _Workflows(files, source=f"the work tree {root.resolve()}")


def _read_origin(folder: Path, checkout: Checkout | None, environ: Mapping[str, str]) -> _Workflows:
    try:
        if checkout is None or not checkout.origin_url():
            raise GitError("it has no origin")
        commit = checkout.fetch("HEAD", environ)
        listing = checkout.list_folder(commit, WORKFLOWS_FOLDER)
        blob_ids = {name: oid for name, oid in listing.items() if is_workflow_name(name)}
        files = checkout.read_blobs(blob_ids)
    except GitError as error:
        raise CroniumError(
            f"can't read the default branch of the origin of {folder}: {error.message}",
            "check that 'git fetch origin' works there, or use --source worktree",
        ) from error
    return _Workflows(files, source=f"the origin's default branch at {commit[:12]}")


def _has_workflows_folder(folder: Path) -> bool:
    return (folder / WORKFLOWS_FOLDER).is_dir()


def _repository_id(name: str, environ: Mapping[str, str]) -> int | None:
    """Return the repository's id, which is known only while running in one of its own workflows."""
    if name.lower() != environ.get("GITHUB_REPOSITORY", "").lower():
        return None
    repository_id = environ.get("GITHUB_REPOSITORY_ID", "")
    if not repository_id.isdecimal():
        return None
    return int(repository_id)


def _origin_name(checkout: Checkout | None) -> str | None:
    """Return the owner/name in the origin's URL, if there is one."""
    if checkout is None:
        return None
    # Only the URL's path is searched, since the rest may hold a password.
    path = _SCHEME_AND_HOST.sub("", checkout.origin_url() or "")
    match = _OWNER_AND_NAME.search(path)
    if match and is_repository_name(match[1]):
        return match[1]
    return None
