"""The two ways to answer a look-up: by GraphQL for many repositories, and by REST for one.

They run on the look-ups' threads. With a `cache`, they also read each repository's default branch.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256

from cronium_lint.github.client import GitHub
from cronium_lint.github.errors import GitHubError, NoAnswer, is_not_found
from cronium_lint.github.organizations import ListedRepository, folders
from cronium_lint.github.repositories import head_commit, identify, list_workflows, read_blob
from cronium_lint.github.summaries import Detail, is_final, summarize
from cronium_lint.model.run import Identity
from cronium_lint.registry.export import Export, export_files
from cronium_lint.registry.scan_cache import ScanCache


@dataclass(frozen=True)
class Found:
    """The answer to a look-up."""

    identity: Identity
    export: Export | None  # what the default branch says, if the repository was to be verified
    by_graphql: bool
    commit: str | None = None  # that `export` was read from, if that is known


Answers = dict[str, Found | GitHubError]  # by the name that was looked up


def ask_graphql(github: GitHub, names: Sequence[str], cache: ScanCache | None) -> Answers:
    """Look up repositories that share a scope. Those that are left out must be asked about by REST."""
    detail = Detail.FOLDER_ID
    if cache is None:
        detail = Detail.IDENTITY

    answers: Answers = {}
    uncached = {}
    for name, summary in summarize(github, names, detail).items():
        if isinstance(summary, GitHubError):
            answers[name] = summary
            continue
        identity = summary.repository.identity
        if cache is None:
            answers[name] = Found(identity, export=None, by_graphql=True)
        elif identity.archived:
            answers[name] = Found(identity, export_files({}), by_graphql=True)
        else:
            cached = cache.get(summary.folder_id)
            if cached:
                answers[name] = Found(identity, cached, by_graphql=True, commit=summary.commit)
            else:
                uncached[name] = summary.repository

    if cache and uncached:
        answers.update(_read_folders(github, uncached, cache))
    return answers


def _read_folders(github: GitHub, repositories: dict[str, ListedRepository], cache: ScanCache) -> Answers:
    answers: Answers = {}
    names = list(repositories)
    read = folders(github, names[0], list(repositories.values()))
    for name, (repository, folder) in zip(names, read, strict=True):
        if isinstance(folder, GitHubError):
            if is_final(folder):
                answers[name] = folder
        elif folder.oid:  # only REST can be certain that there is no folder
            export = cache.put(folder.oid, export_files(folder.files))
            answers[name] = Found(repository.identity, export, by_graphql=True, commit=folder.commit)
    return answers


def ask_rest(
    github: GitHub, name: str, cache: ScanCache | None, *, wants_commit: bool
) -> Found | GitHubError:
    """Look up one repository, in the way that works on every server. Its commit costs another call."""
    try:
        identity = identify(github, name)
    except GitHubError as error:
        return error
    if cache is None:
        return Found(identity, export=None, by_graphql=False)
    if identity.archived:
        return Found(identity, export_files({}), by_graphql=False)
    try:
        commit = None
        if wants_commit:
            commit = head_commit(github, identity.name, identity.default_branch)
        export = _read_default_branch(github, identity, commit, cache)
        return Found(identity, export, by_graphql=False, commit=commit)
    except GitHubError as error:
        if is_not_found(error):
            # The repository has just answered, so this 404 mustn't pass for its deletion.
            return NoAnswer(error.message, error.fix)
        return error


def _read_default_branch(
    github: GitHub, repository: Identity, commit: str | None, cache: ScanCache
) -> Export:
    folder, blob_ids = list_workflows(github, repository, commit=commit, certain=True)
    # A listing doesn't give the folder's own id.
    cache_key = sha256(repr([folder, *sorted(blob_ids.items())]).encode()).hexdigest()
    cached = cache.get(cache_key)
    if cached:
        return cached
    files = {name: read_blob(github, repository.name, blob_id) for name, blob_id in blob_ids.items()}
    return cache.put(cache_key, export_files(files, github.server.forge, folder))
