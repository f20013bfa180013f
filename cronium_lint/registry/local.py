"""The export of a local clone: of its work tree, or of what its origin's default branch holds now."""

from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from cronium_lint.base.errors import CroniumError
from cronium_lint.base.text import listed, quoted
from cronium_lint.git.checkout import Checkout, find_checkout, origin_name_at
from cronium_lint.git.process import GitError
from cronium_lint.model.forge import GITHUB_FOLDER, WORKFLOW_FOLDERS, Forge
from cronium_lint.model.names import is_repository_name
from cronium_lint.registry.document import Document, record_folder
from cronium_lint.registry.export import RepositoryExport, export_files
from cronium_lint.workflow.location import as_linked, ignored_folder_problem
from cronium_lint.workflow.paths import (
    folder_read_by,
    is_workflow_name,
    linked_names,
    read_bytes,
    workflow_files,
)
from cronium_lint.workflow.read import read_workflow


class _Folder(NamedTuple):
    """The content of a folder's workflows by file name, and the names that are symbolic links."""

    files: Mapping[str, bytes]
    links: Collection[str]


class _Workflows(NamedTuple):
    """A clone's folders of workflows."""

    folders: Mapping[str, _Folder]  # by their path
    folder_read: str  # the path of the one that its server reads
    source: str  # where they were read, in words


def repository_name(folder: Path, given: str | None, forge: Forge, environ: Mapping[str, str]) -> str:
    """Return the owner/name of the clone: the given one, else GITHUB_REPOSITORY, else its origin's."""
    checkout = find_checkout(folder)
    if not checkout and not _has_workflows_folder(folder, forge):
        raise CroniumError(
            f"{folder} is not in a git repository, and has no {listed(forge.folders, 'or')}",
            "give the repository's folder",
        )
    name = given or environ.get("GITHUB_REPOSITORY") or origin_name_at(folder)
    if not name:
        raise CroniumError("the repository has no origin to take its name from", "give --repo OWNER/NAME")
    if not is_repository_name(name):
        raise CroniumError(f"{quoted(name)} is not a repository's name", "write it as --repo OWNER/NAME")
    return name


def check_same_forge(document: Document, name: str, forge: Forge) -> None:
    """Raise CroniumError if a sync for GitHub would replace what was read from Gitea's folder."""
    for registered_name, record in document["repositories"].items():
        folder = record_folder(record)
        if registered_name.lower() == name.lower() and folder not in forge.folders:
            raise CroniumError(
                f"{name} was last synced from {folder}, but api-url names a server that doesn't read that",
                f"give --api-url https://HOST/api/v1; if it has left Gitea, first sync --remove {name}",
            )


def export_clone(
    folder: Path, name: str, source: str, forge: Forge, environ: Mapping[str, str]
) -> RepositoryExport:
    """Export the clone in `folder` as the repository `name`. `source` is "worktree" or "origin"."""
    checkout = find_checkout(folder)
    if source == "worktree":
        workflows = _read_work_tree(folder, checkout, forge)
    else:
        workflows = _read_origin(folder, checkout, forge, environ)

    files, links = workflows.folders[workflows.folder_read]
    if not files:
        # An empty export removes all of a repository's jobs, so rule out that it is of the wrong clone.
        origin = origin_name_at(folder)
        if origin and origin.lower() != name.lower():
            raise CroniumError(
                f"{folder} has no workflows, and is a clone of {origin}, not of {name}",
                f"give the right folder, or drop its jobs with --remove {name}",
            )
    return RepositoryExport(
        name=name,
        id=_repository_id(name, environ),
        export=export_files(files, forge, workflows.folder_read, links),
        source=workflows.source,
        warnings=list(_ignored_folder_warnings(workflows, forge)),
    )


def _ignored_folder_warnings(workflows: _Workflows, forge: Forge) -> Iterator[str]:
    """Yield a warning for each workflow whose annotations are in a folder that the server ignores."""
    namesakes = workflows.folders[workflows.folder_read].files
    for path, folder in workflows.folders.items():
        if path == workflows.folder_read:
            continue
        for name, content in folder.files.items():
            if content == namesakes.get(name):
                continue
            workflow = read_workflow(content, Forge.GITEA)  # which refuses the least
            problem = ignored_folder_problem(workflow, namesakes.get(name, b""), forge)
            if problem and name in folder.links:
                problem = as_linked(workflow).errors[0]
            if problem:
                yield f"{path}/{name} is not exported: {problem.message}; {problem.help}"


def _read_work_tree(folder: Path, checkout: Checkout | None, forge: Forge) -> _Workflows:
    root = folder
    if checkout and not _has_workflows_folder(folder, forge):
        root = checkout.root
    if checkout and root.resolve() == checkout.root:
        _check_not_sparse(checkout, forge)

    folders = {path: _read_on_disk(root / path) for path in WORKFLOW_FOLDERS}
    return _Workflows(folders, folder_read_by(forge, root), source=f"the work tree {root.resolve()}")


def _check_not_sparse(checkout: Checkout, forge: Forge) -> None:
    """Raise CroniumError if the folder that the server reads is in git's index, but not on disk."""
    for path in forge.folders:
        if (checkout.root / path).is_dir():
            return
        if checkout.list_staged(path).files:
            raise CroniumError(
                f"{path} is in git's index but not in {checkout.root}, as in a sparse checkout",
                "check it out, commit its removal, or use --source origin",
            )


def _read_on_disk(folder: Path) -> _Folder:
    files = {path.name: read_bytes(path) for path in workflow_files(folder)}
    return _Folder(files, linked_names(folder))


def _read_origin(
    folder: Path, checkout: Checkout | None, forge: Forge, environ: Mapping[str, str]
) -> _Workflows:
    try:
        if checkout is None or not checkout.origin_url():
            raise GitError("it has no origin")
        commit = checkout.fetch("HEAD", environ)
        folders = {path: _read_at(checkout, commit, path) for path in WORKFLOW_FOLDERS}
        real_folders = (path for path in forge.folders if checkout.has_folder(commit, path))
        folder_read = next(real_folders, GITHUB_FOLDER)
    except GitError as error:
        raise CroniumError(
            f"can't read the default branch of the origin of {folder}: {error.message}",
            "check that 'git fetch origin' works there, or use --source worktree",
        ) from error
    return _Workflows(folders, folder_read, source=f"the origin's default branch at {commit[:12]}")


def _read_at(checkout: Checkout, commit: str, path: str) -> _Folder:
    linked = checkout.list_linked(commit, path)
    listing = checkout.list_folder(commit, path) | linked
    blob_ids = {name: oid for name, oid in listing.items() if is_workflow_name(name)}
    return _Folder(checkout.read_blobs(blob_ids), set(linked))


def _has_workflows_folder(folder: Path, forge: Forge) -> bool:
    return any((folder / path).is_dir() for path in forge.folders)


def _repository_id(name: str, environ: Mapping[str, str]) -> int | None:
    """Return the repository's id, which is known only while running in one of its own workflows."""
    if name.lower() != environ.get("GITHUB_REPOSITORY", "").lower():
        return None
    repository_id = environ.get("GITHUB_REPOSITORY_ID", "")
    if not repository_id.isdecimal():
        return None
    return int(repository_id)
