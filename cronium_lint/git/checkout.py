"""A user's own clone: its files at a commit or in the index, and what its origin holds."""

import hashlib
import os
import re
from collections.abc import Iterator, Mapping
from io import BytesIO
from pathlib import Path
from posixpath import basename
from typing import NamedTuple
from urllib.parse import urlsplit

from cronium_lint.git.process import GitError, git, git_line, with_credentials
from cronium_lint.model.names import is_repository_name

_LITERAL_PATHS = {"GIT_LITERAL_PATHSPECS": "1"}
_REGULAR_FILE = "100"  # how its mode starts, unlike that of a link or a submodule
_SYMBOLIC_LINK = "120000"
_FIRST_PARENT = ("HEAD^", "HEAD^1", "HEAD~", "HEAD~1")
_SHA1_LENGTH = 40
_SCHEME_AND_HOST = r"^[\w+.-]+://(.*@)?[^/]*"
_OWNER_AND_NAME = r"([^/:]+/[^/:]+?)(?:\.git)?/*$"


class StagedFolder(NamedTuple):
    """The blob ids of what the index has directly in a folder, by name."""

    files: dict[str, str]
    links: dict[str, str]  # a link's blob holds the path that it leads to


class Checkout(NamedTuple):
    """A clone with a work tree. Its methods raise GitError."""

    root: Path

    def list_folder(self, revision: str, folder: str) -> dict[str, str]:
        """Return the blob id of each file directly in `folder` at a revision, by file name."""
        listing = git(
            self.root, "ls-tree", "-z", "--end-of-options", revision, f"{folder}/", env=_LITERAL_PATHS
        )
        oids = {}
        for fields, path in _split_listing(listing):
            mode, _type, oid = fields
            if mode.startswith(_REGULAR_FILE):
                oids[basename(path)] = oid
        return oids

    def has_folder(self, revision: str, folder: str) -> bool:
        """Return whether a revision has a real folder at this path, and not a link to one."""
        return bool(git(self.root, "ls-tree", "-d", "--end-of-options", revision, folder, env=_LITERAL_PATHS))

    def list_linked(self, revision: str, folder: str) -> dict[str, str]:
        """Return the blob ids that `list_folder` leaves out because a symbolic link leads to them."""
        tree = self._follow_links(revision, folder, "tree")
        if tree is None:
            return {}
        unlinked = self.list_folder(revision, folder)
        oids = {}
        for _, name in _split_listing(git(self.root, "ls-tree", "-z", tree)):
            if name in unlinked:
                continue
            oid = self._follow_links(revision, f"{folder}/{name}", "blob")
            if oid:
                oids[name] = oid
        return oids

    def _follow_links(self, revision: str, path: str, wanted_type: str) -> str | None:
        """Return the id of the object that a path leads to, if that is in the repository and of this type."""
        request = os.fsencode(f"{revision}:{path}\n")
        reply = git(self.root, "cat-file", "--batch-check", "--follow-symlinks", stdin=request)
        found = re.match(rf"([0-9a-f]+) {wanted_type} ", os.fsdecode(reply))
        if found is None:
            return None
        return found[1]

    def list_staged(self, folder: str) -> StagedFolder:
        """Return the files and links directly in `folder` in the index."""
        env = dict(_LITERAL_PATHS)
        index = os.environ.get("GIT_INDEX_FILE")  # `git commit -a` hands its hooks a temporary index
        if index:
            env["GIT_INDEX_FILE"] = str(Path(index).resolve())
        listing = git(self.root, "ls-files", "--stage", "-z", "--", f"{folder}/", env=env)
        staged = StagedFolder(files={}, links={})
        for fields, path in _split_listing(listing):
            mode, oid, _stage = fields
            if Path(path).parent != Path(folder):
                continue
            if mode.startswith(_REGULAR_FILE):
                staged.files[basename(path)] = oid
            elif mode == _SYMBOLIC_LINK:
                staged.links[basename(path)] = oid
        return staged

    def read_blobs(self, oids: Mapping[str, str]) -> dict[str, bytes]:
        """Return the content of each named blob, with a single git process."""
        if not oids:
            return {}
        request = "\n".join(oids.values()).encode()
        response = BytesIO(git(self.root, "cat-file", "--batch", stdin=request))
        contents = {}
        for name in oids:
            header = response.readline()  # "OID blob SIZE" or "OID missing"
            size = header.split()[-1]
            if not size.isdigit():
                raise GitError(f"git doesn't have the content of {name}")
            contents[name] = response.read(int(size))
            response.read(1)  # the line end after the content
        return contents

    def parents_of_head(self) -> list[str]:
        """Return the ids of HEAD's parents. The commit itself names them, even in a depth-1 clone."""
        commit = git_line(self.root, "cat-file", "commit", "HEAD")
        header, _, _message = commit.partition("\n\n")
        return re.findall(r"(?m)^parent (\w+)", header)

    def has_commit(self, revision: str) -> bool:
        try:
            git(self.root, "cat-file", "-e", "--end-of-options", f"{revision}^{{commit}}")
        except GitError:
            return False
        return True

    def origin_url(self) -> str | None:
        try:
            return git_line(self.root, "config", "--get", "remote.origin.url")
        except GitError:
            return None

    def origin_name(self) -> str | None:
        """Return the owner/name in the origin's URL, if there is one."""
        # Only the URL's path is searched, since the rest may hold a password.
        path = re.sub(_SCHEME_AND_HOST, "", self.origin_url() or "")
        match = re.search(_OWNER_AND_NAME, path)
        if match and is_repository_name(match[1]):
            return match[1]
        return None

    def fetch(self, revision: str, environ: Mapping[str, str]) -> str:
        """Fetch a commit id, a branch, HEAD or HEAD^ from the origin, and return its id. No ref moves."""
        if revision in _FIRST_PARENT:
            parents = self.parents_of_head()
            if parents:
                revision = parents[0]
        if not re.fullmatch("[0-9a-f]{40,64}", revision):
            revision = self._resolve_on_origin(revision, environ)
        if not self.has_commit(revision):
            command = ["fetch", "--quiet", "--no-tags"]
            if self.is_shallow():  # --depth would make a full clone shallow
                command.append("--depth=1")
            self.ask_origin(command, revision, environ)
        return revision

    def is_shallow(self) -> bool:
        return git_line(self.root, "rev-parse", "--is-shallow-repository") == "true"

    def _resolve_on_origin(self, revision: str, environ: Mapping[str, str]) -> str:
        """Return the id that a branch, a tag or HEAD has on the origin."""
        name = revision.removeprefix("refs/remotes/").removeprefix("origin/")
        oids = {}
        for line in self.ask_origin(["ls-remote"], name, environ).splitlines():
            oid, _, ref = line.partition("\t")
            oids[ref] = oid
        # ls-remote also lists refs that merely end with the name.
        for ref in (name, f"refs/heads/{name}", f"refs/tags/{name}"):
            if ref in oids:
                return oids[ref]
        if name == "HEAD":
            raise GitError("the origin has no default branch")
        raise GitError(f"the origin has no {name}")

    def ask_origin(self, command: list[str], revision: str, environ: Mapping[str, str]) -> str:
        """Run a git command against the origin. If it fails, retry with the environment's GitHub token."""
        arguments = [*command, "--end-of-options", "origin", revision]
        try:
            return git_line(self.root, *arguments)
        except GitError:
            # A checkout with persist-credentials: false has no credentials of its own.
            url = self.origin_url() or ""
            token = environ.get("GITHUB_TOKEN") or environ.get("GH_TOKEN")
            server_url = environ.get("GITHUB_SERVER_URL", "https://github.com")
            if not token or not _is_on_server(url, server_url):
                raise
            _, env = with_credentials(url, token)
            return git_line(self.root, *arguments, env=env)


def origin_name_at(folder: Path) -> str | None:
    """Return the owner/name of the origin of the clone that `folder` is in, if it has one."""
    checkout = find_checkout(folder)
    if checkout is None:
        return None
    return checkout.origin_name()


def find_checkout(folder: Path) -> Checkout | None:
    """Return the clone that `folder` is in, if any."""
    folder = folder.resolve()
    for root in (folder, *folder.parents):
        if (root / ".git").exists():
            return Checkout(root)
    return None


def is_blob(content: bytes, oid: str | None) -> bool:
    """Return whether git knows `content` by this id. Hashing is far cheaper than asking git for the blob."""
    if oid is None:
        return False
    blob = b"blob %d\0%s" % (len(content), content)
    algorithm = "sha1" if len(oid) == _SHA1_LENGTH else "sha256"
    return hashlib.new(algorithm, blob, usedforsecurity=False).hexdigest() == oid


def _split_listing(listing: bytes) -> Iterator[tuple[list[str], str]]:
    """Yield the fields and the path of each row that `ls-tree -z` or `ls-files -z` printed."""
    for row in os.fsdecode(listing).split("\0"):
        if row:
            fields, _, path = row.partition("\t")
            yield fields.split(), path


def _is_on_server(url: str, server_url: str) -> bool:
    parts = urlsplit(url)
    server = urlsplit(server_url)
    return parts.scheme == server.scheme and parts.netloc == server.netloc
