"""The stores in which a registry is kept: a file, or a git repository."""

import random
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Protocol

from cronium_lint.base.durations import SECOND
from cronium_lint.base.files import unwritable, write_atomically
from cronium_lint.base.locations import is_git_url
from cronium_lint.base.redaction import keep_secret, redact
from cronium_lint.base.settings import Settings
from cronium_lint.git.process import GitError
from cronium_lint.git.remote import RemoteFile
from cronium_lint.registry.document import (
    Document,
    RegistryError,
    RegistryUnreachable,
    check_size,
    dump_registry,
    empty_registry,
    parse_registry,
)

Change = Callable[[Document], Document]

_MOST_PUSHES = 60
_FIRST_BACKOFF_SECONDS = 0.2
_LONGEST_BACKOFF_SECONDS = 5
_LOCK_TIMEOUT_SECONDS = 120
_TOKEN = "CRONIUM_REGISTRY_TOKEN (in the Action, registry-token)"


class Store(Protocol):
    """A place that holds a registry, and that several processes may write at once."""

    location: str  # for messages, so without credentials
    poll_interval: timedelta
    creation_note: str | None  # tells of the file or the branch that `update` had to create, if any

    def revision(self) -> object:
        """Return a value that is cheap to get, and different after every write."""

    def read(self) -> Document | None:
        """Return the registry, or None if there is none yet. It is at least as new as the last `revision`."""

    def update(self, change: Change, message: str) -> bool:
        """Replace the registry by what `change` makes of it, and return whether that differs.

        If another writer gets in first, `change` is called again.
        """


def open_store(settings: Settings, environ: Mapping[str, str]) -> Store:
    if not is_git_url(settings.registry):
        return FileStore(Path(settings.registry))
    token = environ.get("CRONIUM_REGISTRY_TOKEN", "").strip()
    keep_secret(token)
    return GitStore(settings.registry, settings.registry_path, settings.registry_branch, token or None)


def read_existing(store: Store) -> Document:
    """Return the registry, or raise RegistryError if there is none."""
    document = store.read()
    if document is None:
        raise RegistryError(
            f"there is no registry at {store.location}",
            "run 'cronium sync' first, or check the registry setting",
        )
    return document


class FileStore:
    """A registry in a local file. Writers take turns through a lock file beside it."""

    poll_interval = SECOND / 4
    creation_note: str | None = None

    def __init__(self, path: Path) -> None:
        self._path = path
        self.location = str(path)

    def revision(self) -> object:
        try:
            stat = self._path.stat()
        except OSError:
            return None
        return stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns

    def read(self) -> Document | None:
        try:
            check_size(self._path.stat().st_size, self.location)
            return parse_registry(self._path.read_bytes(), self.location)
        except FileNotFoundError:
            return None
        except OSError as error:
            message = f"can't read the registry {self.location}: {error.strerror}"
            raise RegistryUnreachable(
                message, "check the registry setting and the file's permissions"
            ) from error

    def update(self, change: Change, message: str) -> bool:
        from filelock import FileLock, Timeout  # slow to import, and only writers need it

        try:
            with FileLock(f"{self._path.resolve()}.lock", timeout=_LOCK_TIMEOUT_SECONDS):
                old = self.read()
                content = _new_content(old, change)
                if content is not None:
                    write_atomically(self._path, content)
        except Timeout:
            raise RegistryError(f"another sync has held {self.location} for minutes", "stop it") from None
        except OSError as error:
            raise unwritable(self._path, error) from error
        if old is None and content is not None:
            advice = "start the dispatcher beside it, or give it --registry"
            self.creation_note = f"{self._path.absolute()} is new: {advice}"
        return content is not None


class GitStore:
    """A registry in a remote git repository. A writer whose push loses to another starts over."""

    poll_interval = 15 * SECOND
    creation_note: str | None = None

    def __init__(self, url: str, path: str, branch: str | None, token: str | None) -> None:
        if branch:
            self.location = f"{redact(url)} ({path} on branch {branch})"
        else:
            self.location = f"{redact(url)} ({path})"
        self._remote = RemoteFile(url, path, branch, token)

    def revision(self) -> object:
        with self._explaining_git_errors("read"):
            return self._remote.fetch()

    def read(self) -> Document | None:
        with self._explaining_git_errors("read"):
            self._remote.fetch()
            size = self._remote.size()
            if size is None:
                return None
            check_size(size, self.location)
            return parse_registry(self._remote.read(), self.location)

    def update(self, change: Change, message: str) -> bool:
        for attempt in range(_MOST_PUSHES):
            content = _new_content(self.read(), change)
            if content is None:
                return False
            with self._explaining_git_errors("push to"):
                if self._remote.push(content, message):
                    branch = self._remote.missing_branch
                    if branch:
                        self.creation_note = f"created the branch {branch}, which the registry didn't have"
                    return True
            backoff = min(_FIRST_BACKOFF_SECONDS * 2**attempt, _LONGEST_BACKOFF_SECONDS)
            time.sleep(random.uniform(0, backoff))
        raise RegistryError(
            f"{_MOST_PUSHES} pushes to {self.location} lost to other pushes", "run sync again"
        )

    @contextmanager
    def _explaining_git_errors(self, action: str) -> Iterator[None]:
        """Turn a GitError into a RegistryUnreachable that says which action failed."""
        try:
            yield
        except GitError as error:
            cause, fix = self._explain(error)
            raise RegistryUnreachable(f"can't {action} the registry {self.location}: {cause}", fix) from error

    def _explain(self, error: GitError) -> tuple[str, str]:
        """Return the cause of a failure, and its fix."""
        if not error.is_about_login:
            fix = f"check the URL, the server, and that {_TOKEN} gives access to the branch"
            return error.message, error.fix or fix
        if self._remote.sends_login:
            fix = f"check that {_TOKEN} hasn't expired, and may read and write that repository's contents"
            return "the server refused the token", fix
        fix = (
            f"set {_TOKEN}; in Actions, a secret that is misspelt or not shared with the repository is empty"
        )
        return "it needs a login, and no token was given", fix


def _new_content(document: Document | None, change: Change) -> bytes | None:
    """Return what to write after applying `change`, or None if the registry stays the same."""
    updated = change(document or empty_registry())
    if updated == document:
        return None
    return dump_registry(updated)
