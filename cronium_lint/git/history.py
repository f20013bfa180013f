"""The history of a user's clone: where HEAD forked from another commit. A shallow clone may not show it."""

from collections.abc import Mapping

from cronium_lint.git.checkout import Checkout
from cronium_lint.git.process import GitError, git_line

_FIRST_DEPTH = 50  # commits; each further fetch asks for twice as many
_LARGEST_DEPTH = 2**31 - 1  # git takes it for the whole history


def has_no_commit_yet(checkout: Checkout) -> bool:
    """Return whether HEAD names a branch that doesn't exist yet, as in a new repository."""
    try:
        branch = git_line(checkout.root, "symbolic-ref", "--quiet", "HEAD")
        return not git_line(checkout.root, "for-each-ref", branch)
    except GitError:
        return False


def commit_id(checkout: Checkout, revision: str) -> str:
    """Return the id of the commit that a revision names. Raises GitError."""
    return git_line(checkout.root, "rev-list", "--max-count=1", "--end-of-options", revision, "--")


def merge_base(checkout: Checkout, commit: str) -> str | None:
    """Return the latest ancestor that HEAD and `commit` share, as far as the clone shows one."""
    try:
        return git_line(checkout.root, "merge-base", commit, "HEAD")
    except GitError:
        return None


def cut_off_commits(checkout: Checkout, commit: str) -> list[str]:
    """Return the commits at a shallow clone's edge that may hide the merge base. Raises GitError."""
    if not checkout.is_shallow():
        return []
    command = ["rev-list", "--max-parents=0"]
    ancestor = merge_base(checkout, commit)
    if ancestor:
        # A later common ancestor may still be hidden, but not behind a commit that is older than this one.
        timestamp = git_line(checkout.root, "rev-list", "--max-count=1", "--timestamp", ancestor).split()[0]
        command.append(f"--max-age={timestamp}")
    return git_line(checkout.root, *command, f"{commit}...HEAD", "--").split()


def deepen_to_merge_base(checkout: Checkout, commit: str, environ: Mapping[str, str]) -> None:
    """Fetch history until a shallow clone shows the merge base. No ref moves. Raises GitError."""
    depth = _FIRST_DEPTH
    deepened: set[str] = set()  # a root commit has no parents either, however often it is fetched
    while True:
        pending = [edge for edge in cut_off_commits(checkout, commit) if edge not in deepened]
        if not pending:
            return
        checkout.ask_origin(["fetch", "--quiet", "--no-tags", f"--depth={depth}"], pending[0], environ)
        deepened.add(pending[0])
        depth = min(2 * depth, _LARGEST_DEPTH)
