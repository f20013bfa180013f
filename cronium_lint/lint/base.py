"""Finds and reads the base: the version of the workflows that a change is compared with."""

import json
import logging
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from cronium_lint.git.checkout import Checkout, is_blob
from cronium_lint.git.history import (
    commit_id,
    cut_off_commits,
    deepen_to_merge_base,
    has_no_commit_yet,
    merge_base,
)
from cronium_lint.git.process import GitError
from cronium_lint.workflow.paths import Target, is_workflow_name

log = logging.getLogger(__name__)

_RENAME_THRESHOLD = 0.5  # the same as git's
_SAME_STEM_SCORE = 2.0  # .yml became .yaml, which beats any similarity
_NULL_IDS = ("0" * 40, "0" * 64)  # what comes before a push that creates a branch, in SHA-1 and SHA-256


class BaseRequest(NamedTuple):
    """What the command line and the environment say about the base."""

    revision: str | None  # from --base
    fetch: bool
    environ: Mapping[str, str]


class BaseUnavailable(Exception):
    """A base was asked for, and can't be read."""


def read_base(
    request: BaseRequest,
    checkout: Checkout | None,
    target: Target,
    contents: Mapping[str, bytes],
    present: Collection[str],
) -> dict[str, bytes]:
    """Return the base's version of `contents`, and of the workflows that are no longer `present`.

    The base is HEAD unless another is asked for. Raises BaseUnavailable only for one that was asked for.
    """
    requested = _requested_revision(request, checkout)
    if requested in _NULL_IDS:
        return dict(contents)  # there is no base, so nothing counts as changed
    try:
        if checkout is None:
            raise GitError("this is not a git repository")
        if requested:
            return _read_requested(request, checkout, requested, target, contents, present)
        return _read_revision(checkout, "HEAD", target, contents, present)
    except GitError as error:
        if requested:
            raise BaseUnavailable(f"the base {requested} can't be read ({error.message})") from error
        if checkout and not has_no_commit_yet(checkout):
            log.warning("HEAD can't be read (%s), so moved schedules went unchecked", error.message)
        return {}


def match_renames(added: Mapping[str, bytes], removed: Mapping[str, bytes]) -> dict[str, str]:
    """Return the old name of each added file that is a removed one renamed. The best matches go first."""
    if not added or not removed:
        return {}
    added_lines = {name: set(content.splitlines()) for name, content in added.items()}
    removed_lines = {name: set(content.splitlines()) for name, content in removed.items()}

    candidates = []
    for new_name in added:
        for old_name in removed:
            if _stem(new_name) == _stem(old_name):
                score = _SAME_STEM_SCORE
            else:
                score = _similarity(added_lines[new_name], removed_lines[old_name])
            if score >= _RENAME_THRESHOLD:
                candidates.append((score, new_name, old_name))

    renames: dict[str, str] = {}
    unmatched = set(removed)
    for _, new_name, old_name in sorted(candidates, reverse=True):
        if new_name not in renames and old_name in unmatched:
            renames[new_name] = old_name
            unmatched.remove(old_name)
    return renames


def folder_in(checkout: Checkout, target: Target) -> str:
    """Return the path of a target's folder from the root of its checkout."""
    return target.folder.resolve().relative_to(checkout.root).as_posix()


def _requested_revision(request: BaseRequest, checkout: Checkout | None) -> str | None:
    """Return the base that --base, GitHub Actions or pre-commit names, in that order."""
    if request.revision:
        return request.revision
    pull_request_base = _pull_request_base(checkout, request.environ)
    if pull_request_base:
        return pull_request_base
    return request.environ.get("PRE_COMMIT_FROM_REF")


def _pull_request_base(checkout: Checkout | None, environ: Mapping[str, str]) -> str | None:
    """Return the base of the pull request or merge group that GitHub Actions is checking, if any."""
    event = _read_event(environ)
    try:
        if "merge_group" in event:
            return str(event["merge_group"]["base_sha"])
        pull_request = event["pull_request"]
        base_sha = str(pull_request["base"]["sha"])
        head_sha = pull_request.get("head", {}).get("sha")
    except (AttributeError, KeyError, TypeError):
        branch = environ.get("GITHUB_BASE_REF")
        if branch:
            return f"origin/{branch}"
        return None

    if checkout and checkout.has_commit("HEAD"):
        parents = checkout.parents_of_head()
        is_trial_merge = len(parents) == 2 and parents[1] == head_sha
        if is_trial_merge:
            return parents[0]  # GitHub may have merged into a newer commit than the event's base
    return base_sha


def _read_event(environ: Mapping[str, str]) -> dict[str, Any]:
    """Return the event that GitHub Actions is running for, or an empty one."""
    try:
        return dict(json.loads(Path(environ["GITHUB_EVENT_PATH"]).read_bytes()))
    except (KeyError, OSError, TypeError, ValueError):
        return {}


def _is_replaced_by_push(revision: str, environ: Mapping[str, str]) -> bool:
    """Tell whether `revision` is a branch's tip before a push. A forced push undoes what only it has."""
    is_pre_push_hook = "PRE_COMMIT_REMOTE_BRANCH" in environ
    if is_pre_push_hook and revision == environ.get("PRE_COMMIT_FROM_REF"):
        return True
    return revision == _read_event(environ).get("before")


def _read_requested(
    request: BaseRequest,
    checkout: Checkout,
    revision: str,
    target: Target,
    contents: Mapping[str, bytes],
    present: Collection[str],
) -> dict[str, bytes]:
    """Return what `read_base` does, without the changes that the base has had since HEAD forked from it."""
    is_replaced = _is_replaced_by_push(revision, request.environ)
    if request.fetch and not checkout.has_commit(revision):
        revision = checkout.fetch(revision, request.environ)
    at_tip = _read_revision(checkout, revision, target, contents, present)
    if is_replaced or at_tip == contents:
        return at_tip

    fork = _find_fork(request, checkout, revision)
    if fork is None:
        return at_tip
    at_fork = _read_revision(checkout, fork, target, contents, present)
    # An edit or a removal that the base has too changes nothing when it is merged.
    old_contents = {name: content for name, content in at_fork.items() if name in present or name in at_tip}
    for name, content in contents.items():
        if at_tip.get(name) == content:
            old_contents[name] = content
    return old_contents


def _find_fork(request: BaseRequest, checkout: Checkout, revision: str) -> str | None:
    """Return the commit at which HEAD forked from `revision`, or None to compare with `revision` itself."""
    if not checkout.has_commit("HEAD") or not checkout.has_commit(revision):
        return None
    tip = commit_id(checkout, revision)
    if tip in checkout.parents_of_head():  # as in a trial merge, which then needs no history
        return None
    if request.fetch:
        deepen_to_merge_base(checkout, tip, request.environ)
    elif cut_off_commits(checkout, tip):
        log.warning(
            "this clone is too shallow to show where HEAD forked from %s, so changes made there since may "
            "be reported as yours; pass --fetch-base",
            revision,
        )
        return None
    return merge_base(checkout, tip)


def _read_revision(
    checkout: Checkout, revision: str, target: Target, contents: Mapping[str, bytes], present: Collection[str]
) -> dict[str, bytes]:
    """Return what `read_base` does, asking git only for the files that differ."""
    blob_ids = checkout.list_folder(revision, folder_in(checkout, target))
    old_contents = {}
    to_read = {}
    for name, content in contents.items():
        if name not in blob_ids:
            continue
        if is_blob(content, blob_ids[name]):
            old_contents[name] = content
        else:
            to_read[name] = blob_ids[name]

    # Removed files matter when the whole folder is checked, or when a new file may be one of them renamed.
    has_new_files = any(name not in blob_ids for name in contents)
    if target.names is None or has_new_files:
        for name, blob_id in blob_ids.items():
            if name not in present and is_workflow_name(name):
                to_read[name] = blob_id

    old_contents.update(checkout.read_blobs(to_read))
    return old_contents


def _stem(name: str) -> str:
    return name.rpartition(".")[0]


def _similarity(new_lines: set[bytes], old_lines: set[bytes]) -> float:
    """Return the share of their lines that two files have in common, from 0 to 1."""
    total = len(new_lines) + len(old_lines)
    if total == 0:
        return 0
    return 2 * len(new_lines & old_lines) / total
