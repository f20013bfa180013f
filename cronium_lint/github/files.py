"""The calls that read any file of a repository, by its path."""

import posixpath
from http import HTTPStatus
from typing import Any, NamedTuple
from urllib.parse import quote

from cronium_lint.github.client import GitHub
from cronium_lint.github.errors import NoAnswer, Refused
from cronium_lint.github.repositories import read_blob
from cronium_lint.github.values import flag_of, list_of, name_of, object_id_of, well_formed
from cronium_lint.model.run import Identity

_REGULAR_FILE = "100"  # how its mode starts, unlike that of a link or a submodule


class _Tree(NamedTuple):
    """A listing of a git tree, with the ids of its regular files and of its folders by path."""

    files: dict[str, str]
    folders: dict[str, str]
    is_complete: bool


class DefaultBranchFiles:
    """The files on a repository's default branch. Nothing is fetched before it is asked for, or twice."""

    def __init__(self, github: GitHub, repository: Identity) -> None:
        self._github = github
        self._repository = repository
        self._whole_tree: _Tree | None = None
        self._folders: dict[str, _Tree] = {}  # by id
        self._contents: dict[str, bytes] = {}  # by id

    def read(self, path: str) -> bytes | None:
        """Return the content at a path from the repository's root, or None if no regular file is there.

        That costs one call for the list of all files, and one for each file that exists. Where the list is
        too long for GitHub, each folder on the path costs one too. Raises GitHubError.
        """
        oid = self._find(posixpath.normpath(path))
        if oid is None:
            return None
        if oid not in self._contents:
            self._contents[oid] = read_blob(self._github, self._repository.name, oid)
        return self._contents[oid]

    def _find(self, path: str) -> str | None:
        if self._whole_tree is None:
            self._whole_tree = self._list_everything()
        if self._whole_tree.is_complete or path in self._whole_tree.files:
            return self._whole_tree.files.get(path)

        *folder_names, file_name = path.split("/")
        folder = self._list_folder(self._repository.default_branch)
        for name in folder_names:
            if name not in folder.folders:
                return None
            folder = self._list_folder(folder.folders[name])
        return folder.files.get(file_name)

    def _list_everything(self) -> _Tree:
        try:
            return self._get_tree(self._repository.default_branch, query="?recursive=1")
        except NoAnswer:  # it may have timed out, which a single folder won't
            return _Tree({}, {}, is_complete=False)

    def _list_folder(self, oid_or_branch: str) -> _Tree:
        if oid_or_branch not in self._folders:
            self._folders[oid_or_branch] = self._get_tree(oid_or_branch)
        folder = self._folders[oid_or_branch]
        if not folder.is_complete:
            raise NoAnswer(f"a folder of {self._repository.name} has more files than GitHub lists")
        return folder

    def _get_tree(self, oid_or_branch: str, query: str = "") -> _Tree:
        name = self._repository.name
        try:
            document = self._github.get(f"/repos/{name}/git/trees/{quote(oid_or_branch)}{query}", name)
        except Refused as error:
            if error.status == HTTPStatus.CONFLICT:  # the repository is empty
                return _Tree({}, {}, is_complete=True)
            raise
        return _tree_of(document)


def _tree_of(document: Any) -> _Tree:
    files = {}
    folders = {}
    with well_formed():
        for entry in list_of(document["tree"]):
            if entry["type"] == "tree":
                folders[entry["path"]] = object_id_of(entry["sha"])
            elif name_of(entry["mode"]).startswith(_REGULAR_FILE):
                files[entry["path"]] = object_id_of(entry["sha"])
        return _Tree(files, folders, is_complete=not flag_of(document["truncated"]))
