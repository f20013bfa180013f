"""The calls that read the workflows of a whole organization in a few requests."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from cronium_lint.github.client import GitHub
from cronium_lint.github.errors import GitHubError, NoAnswer, Refused, is_not_found
from cronium_lint.github.repositories import identity_of, read_blob
from cronium_lint.github.rest import MOST_PAGES_OF_ACCOUNT
from cronium_lint.github.values import flag_of, list_of, message_of, name_of, object_id_of, well_formed
from cronium_lint.model.names import is_workflow_file
from cronium_lint.model.run import Identity

_T = TypeVar("_T")

FOLDER_IDS = """
query FolderIds($ids: [ID!]!) {
  nodes(ids: $ids) { ... on Repository {
    defaultBranchRef { target { oid } }
    folder: object(expression: "HEAD:.github/workflows") { oid }
  } }
}"""
FOLDER_TEXTS = """
query FolderTexts($ids: [ID!]!) {
  nodes(ids: $ids) { ... on Repository {
    defaultBranchRef { target { oid } }
    folder: object(expression: "HEAD:.github/workflows") {
      oid
      ... on Tree { entries {
        name type mode oid object { ... on Blob { byteSize isBinary isTruncated text } }
      } }
    }
  } }
}"""
_IDS_AT_ONCE = 100
_TEXTS_AT_ONCE = 25  # GitHub gives a query ten seconds
_MOST_FAILURES_IN_A_ROW = 10
_SYMLINK_MODE = 0o120000


@dataclass(frozen=True)
class ListedRepository:
    """A repository as it appears in its owner's list."""

    identity: Identity
    node_id: str  # its id in GraphQL
    fork: bool

    @property
    def is_scanned(self) -> bool:
        """Whether a scan reads its workflows. It skips forks and archived repositories."""
        return not self.fork and not self.identity.archived


@dataclass(frozen=True)
class Folder:
    """A repository's .github/workflows folder, with the content of each workflow by file name."""

    oid: str  # git's id of the folder, or empty if there is no such folder
    commit: str | None  # the default branch's head, unless the repository is empty
    files: dict[str, bytes] = field(default_factory=dict)  # if they were asked for


def list_repositories(github: GitHub, owner: str) -> list[ListedRepository]:
    """Return all of an owner's repositories that the credential reaches."""
    if github.credentials.is_app:
        return _list_at(github, owner, "/installation/repositories", key="repositories")
    return _list_with_token(github, owner)


def folder_ids(
    github: GitHub, owner: str, repositories: Sequence[ListedRepository]
) -> Iterator[tuple[ListedRepository, Folder | GitHubError]]:
    """Like `folders`, but without their files, so that a query can take four times as many."""
    return _query_folders(github, owner, repositories, FOLDER_IDS, _IDS_AT_ONCE)


def folders(
    github: GitHub, owner: str, repositories: Sequence[ListedRepository]
) -> Iterator[tuple[ListedRepository, Folder | GitHubError]]:
    """Yield each repository with its workflow folder, or with the error that hid it."""
    return _query_folders(github, owner, repositories, FOLDER_TEXTS, _TEXTS_AT_ONCE)


def _query_folders(
    github: GitHub, owner: str, repositories: Sequence[ListedRepository], query: str, batch_size: int
) -> Iterator[tuple[ListedRepository, Folder | GitHubError]]:
    query_batch = partial(_query_batch, github, owner, query)
    for repository, node in in_batches(query_batch, repositories, batch_size):
        if isinstance(node, GitHubError):
            yield repository, node
            continue
        try:
            folder = _read_folder(github, repository.identity.name, node)
        except GitHubError as error:
            yield repository, error
        else:
            yield repository, folder


def _list_with_token(github: GitHub, owner: str) -> list[ListedRepository]:
    """List the repositories of an organization, or else of the token's own account."""
    try:
        return _list_at(github, owner, f"/orgs/{owner}/repos")
    except Refused as error:
        if not is_not_found(error):
            raise
        login = github.credentials.actor() or ""
        if login.lower() != owner:
            raise Refused(404, f"{owner} is neither an organization nor the token's own account") from error
        return _list_at(github, owner, "/user/repos", query={"affiliation": "owner"})


def _list_at(
    github: GitHub, owner: str, path: str, key: str | None = None, query: Mapping[str, str] | None = None
) -> list[ListedRepository]:
    """Read a list of repositories. An odd one is NoAnswer for all, since leaving it out would be silent."""
    repositories = []
    with well_formed():
        for page in github.pages(path, owner, key, query, most_pages=MOST_PAGES_OF_ACCOUNT):
            if page and not any(item.get("node_id") for item in page):
                raise GitHubError(
                    "this server has no GraphQL, so scans need github.com or GitHub Enterprise Server",
                    "run 'cronium sync' in each repository instead",
                )
            for item in page:
                node_id = name_of(item["node_id"])
                repositories.append(ListedRepository(identity_of(item), node_id, flag_of(item.get("fork"))))
    return repositories


def _read_folder(github: GitHub, repository: str, node: Any) -> Folder:
    with well_formed():
        commit = head_commit_of(node)
        tree = node["folder"]
        if tree is None:
            return Folder(oid="", commit=commit)
        files = {}
        for entry in list_of(tree.get("entries", [])):  # a file in the folder's place has none
            if is_workflow_entry(entry):
                files[entry["name"]] = _read_file(github, repository, entry)
        return Folder(object_id_of(tree["oid"]), commit, files)


def head_commit_of(node: Any) -> str | None:
    """Return the id of the default branch's head, from a repository as GraphQL gives it."""
    branch = node["defaultBranchRef"]
    if branch is None or branch["target"] is None:
        return None
    return object_id_of(branch["target"]["oid"])


def is_workflow_entry(entry: Any) -> bool:
    """Return whether an entry of the workflow folder, as GraphQL gives it, is a workflow."""
    is_regular_file = name_of(entry["type"]) == "blob" and entry.get("mode") != _SYMLINK_MODE
    return is_regular_file and is_workflow_file(entry["name"])


def _read_file(github: GitHub, repository: str, entry: Any) -> bytes:
    blob = entry["object"] or {}
    if blob.get("text") is not None and not blob["isTruncated"]:
        content: bytes = blob["text"].encode(errors="replace")
        if len(content) == blob["byteSize"]:
            return content
    # GraphQL has cut the text short, transcoded it, or left it out because it is UTF-16.
    return read_blob(github, repository, object_id_of(entry["oid"]))


def in_batches(
    query: Callable[[Sequence[_T]], list[Any]], repositories: Sequence[_T], batch_size: int
) -> Iterator[tuple[_T, Any]]:
    """Yield each repository, in order, with what `query` returns for it, or with the error that hid it.

    A batch that gets no answer may have timed out, so it is halved. Any other error, or too many
    failures in a row, is the result for all the remaining repositories.
    """
    remaining = list(repositories)
    failures_in_a_row = 0
    while remaining:
        batch = remaining[:batch_size]
        try:
            nodes = query(batch)
            failures_in_a_row = 0
        except GitHubError as error:
            failures_in_a_row += 1
            if not isinstance(error, NoAnswer) or failures_in_a_row >= _MOST_FAILURES_IN_A_ROW:
                for repository in remaining:
                    yield repository, error
                return
            if len(batch) > 1:
                batch_size = len(batch) // 2
                continue
            nodes = [error]
        yield from zip(batch, nodes, strict=True)
        remaining = remaining[len(batch) :]


def _query_batch(github: GitHub, owner: str, query: str, batch: Sequence[ListedRepository]) -> list[Any]:
    """Return a node for each repository, or a NoAnswer in the place of one that GitHub couldn't read."""
    node_ids = [repository.node_id for repository in batch]
    reply = github.graphql(query, {"ids": node_ids}, owner)
    with well_formed():
        data = reply.get("data") or {}
        nodes = list_of(data.get("nodes") or [])
        errors = reply.get("errors") or ()
        if len(nodes) != len(batch) or not all(_is_about_one_node(error) for error in errors):
            if errors:
                raise _incomplete(errors[0]["message"])
            raise _incomplete("nodes are missing")
        # A null that comes with an error means "couldn't read", never "not there".
        for error in errors:
            failure = _incomplete(error["message"])
            index = error["path"][1]
            nodes[index] = failure

    for index, node in enumerate(nodes):
        if isinstance(node, NoAnswer):
            continue
        if not isinstance(node, dict) or "folder" not in node:
            nodes[index] = NoAnswer("GitHub's reply leaves it out")
    return nodes


def _is_about_one_node(error: Any) -> bool:
    """Return whether a GraphQL error has a path such as ["nodes", 3, ...]."""
    path = error.get("path") or []
    return len(path) >= 2 and type(path[1]) is int and path[1] >= 0


def _incomplete(cause: str) -> NoAnswer:
    return NoAnswer(f"GitHub's reply is incomplete: {message_of(cause)}")
