"""The calls that read a repository's identity, and the workflow files on its default branch."""

import logging
from base64 import b64decode
from http import HTTPStatus
from typing import Any, NamedTuple
from urllib.parse import urlencode

from cronium_lint.github.client import GitHub
from cronium_lint.github.errors import GitHubError, NoAnswer, RateLimited, Refused, is_not_found
from cronium_lint.github.values import flag_of, id_of, list_of, name_of, object_id_of, well_formed
from cronium_lint.model.forge import GITHUB_FOLDER
from cronium_lint.model.names import is_repository_name, is_workflow_file
from cronium_lint.model.run import Identity

log = logging.getLogger(__name__)

_LONGEST_LISTING = 1000  # GitHub cuts a folder's listing here


class WorkflowListing(NamedTuple):
    """The folder in which a server finds a repository's workflows, and their blob ids by file name."""

    folder: str
    blob_ids: dict[str, str]


def identify(github: GitHub, repository: str) -> Identity:
    """Return a repository's identity. A former name leads to the renamed repository."""
    return github.get_if_changed(f"/repos/{repository}", repository, identity_of)


def identity_of(item: Any) -> Identity:
    """Read an Identity from GitHub's JSON for a repository."""
    if not is_repository_name(item["full_name"]):
        raise ValueError("full_name")
    default_branch = item.get("default_branch")
    if default_branch in (None, ""):  # an empty repository may have none
        default_branch = "main"
    return Identity(
        id=id_of(item["id"]),
        name=item["full_name"],
        default_branch=name_of(default_branch),
        archived=flag_of(item.get("archived")),
    )


def head_commit(github: GitHub, repository: str, ref: str) -> str | None:
    """Return the id of the commit that a branch or tag is at, or None if the repository is empty."""
    query = urlencode({"sha": ref, "per_page": 1, "limit": 1})  # `limit` is for Gitea
    try:
        return github.get_if_changed(f"/repos/{repository}/commits?{query}", repository, _first_id)
    except Refused as error:
        if error.status == HTTPStatus.CONFLICT:
            return None
        raise


def head_if_known(github: GitHub, repository: str, ref: str | None) -> str | None:
    """Like `head_commit`, but return None if GitHub can't say. Only a rate limit is raised."""
    if ref is None:
        return None
    try:
        return head_commit(github, repository, ref)
    except RateLimited:
        raise
    except GitHubError as error:
        log.warning("%s: GitHub can't say whether %s has changed: %s", repository, ref, error)
        return None


def _first_id(commits: Any) -> str:
    return object_id_of(list_of(commits)[0]["sha"])


def list_workflow_files(github: GitHub, repository: Identity) -> dict[str, str]:
    """Return the blob id of each workflow on the default branch, by file name."""
    return list_workflows(github, repository).blob_ids


def list_workflows(
    github: GitHub, repository: Identity, *, commit: str | None = None, certain: bool = False
) -> WorkflowListing:
    """List the workflows at a commit or else on the default branch, in the folder that the server reads.

    With `certain`, a missing folder raises NoAnswer unless GitHub confirms that it is gone.
    """
    ref = commit or repository.default_branch
    for folder in github.server.forge.folders:
        listing = _get_contents(github, repository.name, ref, folder)
        if listing is None:
            if certain and not _folder_is_confirmed_absent(github, repository.name, ref, folder):
                raise NoAnswer(
                    f"GitHub finds no workflows in {repository.name}, "
                    "but doesn't confirm that their folder is gone",
                    "if this lasts, check that the credential may read its contents",
                )
            continue
        is_no_folder = isinstance(listing, dict) and listing.get("type") in ("file", "symlink")
        if not is_no_folder:
            return WorkflowListing(folder, _blob_ids_in(listing, repository))
    return WorkflowListing(GITHUB_FOLDER, {})


def _blob_ids_in(listing: Any, repository: Identity) -> dict[str, str]:
    blob_ids = {}
    with well_formed():
        if len(listing) >= _LONGEST_LISTING:
            raise NoAnswer(f"GitHub cuts the list of {repository.name}'s workflows at {_LONGEST_LISTING:,}")
        for entry in list_of(listing):
            if name_of(entry["type"]) == "file" and is_workflow_file(entry["name"]):
                blob_ids[entry["name"]] = object_id_of(entry["sha"])
    return blob_ids


def read_blob(github: GitHub, repository: str, oid: str) -> bytes:
    blob = github.get(f"/repos/{repository}/git/blobs/{oid}", repository)
    with well_formed():
        content = b64decode(blob["content"])
        expected_size = blob.get("size") or len(content)
        if blob["encoding"] != "base64" or len(content) != expected_size:
            raise NoAnswer(f"GitHub sent only a part of a workflow of {repository}")
    return content


def _folder_is_confirmed_absent(github: GitHub, repository: str, ref: str, folder: str) -> bool:
    """Return whether the listing of a parent shows that there is no workflow folder.

    A 404 alone doesn't show that, since it may be a glitch or a lost permission.
    """
    parent, _, name = folder.partition("/")
    listing = _get_contents(github, repository, ref, parent)
    if listing is not None:
        return _lacks_folder(listing, name)
    listing = _get_contents(github, repository, ref, "")
    if listing is not None:
        return _lacks_folder(listing, parent)
    return False


def _lacks_folder(listing: Any, name: str) -> bool:
    """Return whether a listing is complete and has no folder of that name."""
    if not isinstance(listing, list):
        listing = [listing]  # the parent is a file
    with well_formed():
        for entry in listing:
            if not isinstance(entry["name"], str):
                raise ValueError("not a file's name")
            if entry["name"] == name and name_of(entry["type"]) == "dir":
                return False
    return len(listing) < _LONGEST_LISTING


def _get_contents(github: GitHub, repository: str, ref: str, path: str) -> Any:
    """Return the file or the listing at a path, or None if GitHub doesn't find it."""
    query = urlencode({"ref": ref})
    try:
        contents = github.get(f"/repos/{repository}/contents/{path}?{query}", repository)
    except Refused as error:
        branch_is_missing = "No commit found" in error.message
        if not is_not_found(error) or branch_is_missing:
            raise
        if "repository is empty" in error.message:
            return []
        return None
    if not isinstance(contents, list | dict):
        raise NoAnswer("the reply is neither a file nor a folder")
    return contents
