"""The files around a workflow: the other workflows, and the actions and scripts that it may run."""

import os
import posixpath
from collections.abc import Callable, Mapping
from copy import copy
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Protocol

from cronium_lint.base.errors import CroniumError
from cronium_lint.model.forge import GITHUB_FOLDER
from cronium_lint.model.names import is_glob
from cronium_lint.workflow.paths import is_workflow_name, read_bytes, standard_name, workflow_names
from cronium_lint.workflow.problem import Unreadable
from cronium_lint.workflow.read import parse_source
from cronium_lint.workflow.source import Source, decode
from cronium_lint.workflow.tree import Node
from cronium_lint.workflow.triggers import WORKFLOW_RUN

_LOCAL_PREFIXES = ("./", "$/")  # of a `uses` that names a file of the same repository


class File:
    """A text file, with its path from the repository's root."""

    def __init__(self, path: str, source: Source) -> None:
        self.path = path
        self.source = source


class Document(File):
    """A workflow, or an action's action.yml."""

    def __init__(self, path: str, source: Source, root: Node) -> None:
        super().__init__(path, source)
        self.root = root


class _Subscription(NamedTuple):
    """A name or a pattern under a listener's `on.workflow_run.workflows`."""

    listener_path: str
    pattern: str  # in lower case
    has_wildcard: bool


class Store(Protocol):
    """Where a repository's files are read from. Paths start at its root."""

    def name(self) -> str | None:
        """Return the repository's owner/name, if that is known."""

    def workflow_paths(self) -> list[str]: ...

    def read(self, path: str) -> bytes | None:
        """Return a file's content, or None if there is no such file to read."""


class WorkTree:
    """The store of a folder of workflows on disk, and of the repository around it."""

    def __init__(self, folder: Path, name: Callable[[], str | None]) -> None:
        self.folder = folder
        self.root = folder
        self._find_name = name
        self._folder_path = standard_name(folder) or GITHUB_FOLDER
        if standard_name(folder):
            self.root = Path(os.path.normpath(folder / "../.."))

    def name(self) -> str | None:
        return self._find_name()

    def path_of(self, workflow_name: str) -> str:
        return f"{self._folder_path}/{workflow_name}"

    def on_disk(self, path: str) -> Path:
        parent, name = posixpath.split(path)
        if parent == self._folder_path:
            return self.folder / name
        return self.root / path

    def workflow_paths(self) -> list[str]:
        return [self.path_of(name) for name in workflow_names(self.folder)]

    def read(self, path: str) -> bytes | None:
        if not os.path.lexists(f"{self.root}/{path}") and not path.startswith(self._folder_path):
            return None  # most paths are guesses, and this is the quickest way to rule one out
        file = self.on_disk(path)
        try:
            # A link may lead out of the repository, to a file that is none of our business.
            if file.is_file() and file.resolve().is_relative_to(self.root.resolve()):
                return read_bytes(file)
        except (OSError, CroniumError):
            pass
        return None


class Repository:
    """A repository's files, each of which is read once. `contents` take the place of the store's."""

    def __init__(self, store: Store, contents: Mapping[str, bytes] | None = None) -> None:
        self._store = store
        self._contents: dict[str, bytes | None] = dict(contents or {})
        self._files: dict[str, File | None] = {}
        self._documents: dict[str, Document | None] = {}
        self.listener_verdicts: dict[Document, bool] = {}  # kept for `event_checks` until a file changes

    def with_changes(self, contents: Mapping[str, bytes]) -> "Repository":
        """Return the repository as it would be with these files written."""
        changed = copy(self)
        changed._contents = dict(self._contents)
        changed._files = dict(self._files)
        changed._documents = dict(self._documents)
        changed.update(contents)
        return changed

    def update(self, contents: Mapping[str, bytes]) -> None:
        """Take these files as written."""
        self.listener_verdicts = {}
        for path, content in contents.items():
            self._contents[path] = content
            self._files.pop(path, None)
            self._documents.pop(path, None)

    @cached_property
    def name(self) -> str | None:
        return self._store.name()

    @cached_property
    def workflow_paths(self) -> list[str]:
        return self._store.workflow_paths()

    def listeners_of(self, workflow: Document) -> list[Document]:
        """Return the workflows that a workflow's runs start, through `workflow_run`."""
        names = {(workflow.root.text("name") or workflow.path).lower(), workflow.path.lower()}
        paths = []
        for path, pattern, has_wildcard in self._subscriptions:
            if pattern in names or (has_wildcard and any(fnmatchcase(name, pattern) for name in names)):
                paths.append(path)
        listeners = [self.document(path) for path in dict.fromkeys(paths)]
        return [listener for listener in listeners if listener]

    @cached_property
    def _subscriptions(self) -> list[_Subscription]:
        subscriptions = []
        for document in self.workflows_that_mention(WORKFLOW_RUN):
            workflows = document.root.get("on", WORKFLOW_RUN, "workflows")
            if workflows is None:
                continue
            for item in workflows.items or [workflows]:
                pattern = (item.value or "").lower()
                subscriptions.append(_Subscription(document.path, pattern, is_glob(pattern)))
        return subscriptions

    def workflows_that_mention(self, text: str) -> list[Document]:
        in_utf_8 = text.encode("utf-8")  # decoding every file would be slow
        in_utf_16 = text.encode("utf-16-le")[:-1]  # which matches either byte order
        documents = []
        for path in self.workflow_paths:
            content = self.content(path) or b""
            may_be_utf_16 = b"\0" in content  # one byte is far quicker to search for
            if in_utf_8 in content or (may_be_utf_16 and in_utf_16 in content):
                documents.append(self.document(path))
        return list(filter(None, documents))

    def content(self, path: str) -> bytes | None:
        if path not in self._contents:
            self._contents[path] = self._store.read(path)
        return self._contents[path]

    def file(self, path: str) -> File | None:
        """Return the file at a path, unless it is missing or outside the repository."""
        path = posixpath.normpath(path)
        if path not in self._files:
            self._files[path] = self._read_file(path)
        return self._files[path]

    def document(self, path: str) -> Document | None:
        """Return the YAML file at a path, unless it is missing, empty or broken."""
        path = posixpath.normpath(path)
        if path not in self._documents:
            self._documents[path] = self._read_document(path)
        return self._documents[path]

    def callee(self, uses: str) -> Document | None:
        """Return the workflow or the action that a `uses` names, if it is in this repository."""
        if not uses.startswith(_LOCAL_PREFIXES):
            return None
        path = uses[2:]
        if is_workflow_name(path):
            return self.document(path)

        # A step may have checked the repository out into a folder of its own.
        _, _, without_first_folder = path.partition("/")
        for folder in filter(None, (path or ".", without_first_folder)):
            for name in ("action.yml", "action.yaml"):
                action = self.document(f"{folder}/{name}")
                if action:
                    return action
        return None

    def _read_file(self, path: str) -> File | None:
        if path.startswith(("/", "../")):
            return None
        content = self.content(path)
        if content is None:
            return None
        return File(path, decode(content))

    def _read_document(self, path: str) -> Document | None:
        file = self.file(path)
        if file is None:
            return None
        try:
            root = parse_source(file.source, len(self.content(path) or b"")).root
        except Unreadable:
            return None
        if not root.pairs:
            return None
        return Document(path, file.source, root)
