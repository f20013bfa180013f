"""One file on one branch of a remote repository, read and written without a work tree."""

import os
import re
from pathlib import Path
from tempfile import TemporaryDirectory

from cronium_lint.git.process import GitError, git, git_line, with_credentials

_LOST_RACE = re.compile(
    r"fetch first|non-fast-forward|cannot lock ref|failed to update ref|incorrect old value"
)
_DEFAULT_IDENTITY = {
    "GIT_AUTHOR_NAME": "cronium",
    "GIT_AUTHOR_EMAIL": "cronium@users.noreply.github.com",
    "GIT_COMMITTER_NAME": "cronium",
    "GIT_COMMITTER_EMAIL": "cronium@users.noreply.github.com",
}


class RemoteFile:
    """A file in a remote repository, reached through a temporary bare repository.

    Call `fetch` first: the other methods work on the commit that it found. All of them raise GitError.
    """

    def __init__(self, url: str, path: str, branch: str | None, token: str | None) -> None:
        self._url, self._credentials = with_credentials(url, token)
        self._path = path
        self._branch = branch
        self._ref = ""
        self._tip: str | None = None
        self._scratch = TemporaryDirectory(prefix="cronium-")
        git(Path(self._scratch.name), "init", "--quiet", "--bare")

    def fetch(self) -> str | None:
        """Catch up with the remote. Return the branch's tip, or None while it has none."""
        listing = self._git_line(
            "ls-remote", "--symref", "--end-of-options", self._url, "HEAD", "refs/heads/*"
        )
        tips = {ref: oid for oid, ref in re.findall(r"(?m)^(\w+)\t(refs/heads/.+)$", listing)}
        self._ref = self._choose_ref(listing, list(tips))
        if self._ref not in tips:
            self._tip = None
        elif tips[self._ref] != self._tip:
            self._git("fetch", "-q", "--no-tags", "--depth=1", "--", self._url, f"+{self._ref}:refs/tip")
            self._tip = self._git_line("rev-parse", "refs/tip")
        return self._tip

    @property
    def sends_login(self) -> bool:
        """Whether it was given a token, or a URL with a login."""
        return bool(self._credentials)

    @property
    def missing_branch(self) -> str | None:
        """The branch that was asked for, if the last fetch didn't find it."""
        if self._tip:
            return None
        return self._branch

    def size(self) -> int | None:
        """Return the file's size in bytes, or None if it isn't there."""
        if not self._tip:
            return None
        row = self._git_line("ls-tree", "--long", self._tip, self._path)
        if not row:
            return None
        _mode, object_type, _oid, size = row.split()[:4]
        if object_type != "blob":
            raise GitError(f"{self._path} is a folder there, not a file")
        return int(size)

    def read(self) -> bytes:
        return self._git("cat-file", "blob", f"{self._tip}:{self._path}")

    def push(self, content: bytes, message: str) -> bool:
        """Commit on top of the last fetch and push, never by force. Return False if someone pushed first."""
        commit = self._commit(content, message)
        try:
            self._git("push", "--quiet", "--no-verify", "--", self._url, f"{commit}:{self._ref}")
        except GitError as error:
            # Servers word a lost race in many ways, so a branch that has moved counts as one too.
            if _LOST_RACE.search(error.output) or self._branch_has_moved():
                return False
            raise
        return True

    def _choose_ref(self, listing: str, branch_refs: list[str]) -> str:
        """Return the ref of the branch that was asked for, or else of the default branch."""
        if self._branch:
            return f"refs/heads/{self._branch}"
        default = re.search(r"(?m)^ref: (\S+)\tHEAD$", listing)
        if default:
            return default[1]
        # HEAD names a branch that nobody has pushed yet.
        if len(branch_refs) == 1:
            return branch_refs[0]
        return self._unborn_branch()

    def _unborn_branch(self) -> str:
        """Return the default branch of an empty repository, which only a clone is told."""
        with TemporaryDirectory(prefix="cronium-") as folder:
            clone = ("-c", "init.defaultBranch=main", "clone", "-q", "--depth=1", "--no-checkout")
            git(Path(folder), *clone, "--", self._url, ".", env=self._credentials)
            return git_line(Path(folder), "symbolic-ref", "HEAD")

    def _commit(self, content: bytes, message: str) -> str:
        """Make a commit that gives the file this content, and return its id."""
        blob = self._git_line("hash-object", "-w", "--stdin", stdin=content)
        self._git("read-tree", self._tip or "--empty")
        self._git("update-index", "--add", "--cacheinfo", "100644", blob, self._path)
        tree = self._git_line("write-tree")
        if self._tip:
            return self._git_line("commit-tree", "-p", self._tip, tree, stdin=message.encode())
        return self._git_line("commit-tree", tree, stdin=message.encode())

    def _branch_has_moved(self) -> bool:
        previous_tip = self._tip
        return self.fetch() != previous_tip

    def _git(self, *arguments: str) -> bytes:
        return git(Path(self._scratch.name), *arguments, env=self._environment())

    def _git_line(self, *arguments: str, stdin: bytes = b"") -> str:
        return git_line(Path(self._scratch.name), *arguments, stdin=stdin, env=self._environment())

    def _environment(self) -> dict[str, str]:
        env = {name: os.environ.get(name, default) for name, default in _DEFAULT_IDENTITY.items()}
        env.update(self._credentials)
        env["GIT_DIR"] = self._scratch.name
        env["GIT_LITERAL_PATHSPECS"] = "1"
        return env
