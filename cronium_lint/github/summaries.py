"""The query that looks up many repositories by name, at no cost to the REST budget.

Only its positive answers can be trusted. GraphQL gives a null both for what is absent and for what it
couldn't read, so it takes REST to tell which.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import partial
from typing import Any

from cronium_lint.github.client import GitHub
from cronium_lint.github.errors import (
    CredentialRefused,
    GitHubError,
    NoAnswer,
    NotConnected,
    RateLimited,
    Refused,
)
from cronium_lint.github.organizations import ListedRepository, head_commit_of, in_batches, is_workflow_entry
from cronium_lint.github.repositories import identity_of
from cronium_lint.github.values import flag_of, list_of, name_of, object_id_of, well_formed

NAMES_AT_ONCE = 100

_FRAGMENT = """
fragment Summary on Repository {
  id databaseId nameWithOwner isArchived isFork
  defaultBranchRef { name target @include(if: $withFolder) { oid } }
  folder: object(expression: "HEAD:.github/workflows") @include(if: $withFolder) {
    oid
    ... on Tree @include(if: $withFiles) { entries { name type mode } }
  }
}"""


class Detail(Enum):
    """How much to ask about each repository. Each includes the one before."""

    IDENTITY = auto()
    FOLDER_ID = auto()
    FILE_NAMES = auto()


class NoGraphQL(GitHubError):
    """The server has no GraphQL endpoint, as Gitea hasn't."""


@dataclass(frozen=True)
class Summary:
    """What GraphQL says about a repository. What wasn't asked for is empty."""

    repository: ListedRepository
    folder_id: str = ""  # git's id of .github/workflows
    commit: str | None = None  # the default branch's head
    file_names: list[str] = field(default_factory=list)  # of its workflows


def summarize(github: GitHub, names: Sequence[str], detail: Detail) -> dict[str, Summary | GitHubError]:
    """Look up repositories that share a scope. Those that are left out must be asked about by REST.

    A former name leads to the renamed repository. NoAnswer means that the whole query failed. Raise
    NoGraphQL if the server has none.
    """
    answers: dict[str, Summary | GitHubError] = {}
    for name, answer in in_batches(partial(_query, github, detail), names, NAMES_AT_ONCE):
        if answer is None:
            continue
        if isinstance(answer, Summary | NoAnswer) or is_final(answer):
            answers[name] = answer
        elif _shows_no_graphql(github, answer):
            raise NoGraphQL("this server has no GraphQL")
    return answers


def is_final(error: GitHubError) -> bool:
    """Return whether a query's failure is to be passed on, and not worked around by REST."""
    return isinstance(error, CredentialRefused | RateLimited | NotConnected)


def summaries_query(count: int) -> str:
    """Return the query for this many repositories. Their names go in variables."""
    variables = ["$withFolder: Boolean!", "$withFiles: Boolean!"]
    fields = []
    for index in range(count):
        variables.append(f"$owner{index}: String!, $name{index}: String!")
        fields.append(f"r{index}: repository(owner: $owner{index}, name: $name{index}) {{ ...Summary }}")
    return f"query Summaries({', '.join(variables)}) {{ {' '.join(fields)} }}{_FRAGMENT}"


def _shows_no_graphql(github: GitHub, error: GitHubError) -> bool:
    if github.credentials.is_app:  # every server with Apps has it, and the 404 may be for the App's token
        return False
    return isinstance(error, Refused) and error.status in (404, 405)


def _query(github: GitHub, detail: Detail, names: Sequence[str]) -> list[Summary | None]:
    variables: dict[str, object] = {
        "withFolder": detail is not Detail.IDENTITY,
        "withFiles": detail is Detail.FILE_NAMES,
    }
    for index, full_name in enumerate(names):
        owner, _, name = full_name.partition("/")
        variables[f"owner{index}"] = owner
        variables[f"name{index}"] = name
    reply = github.graphql(summaries_query(len(names)), variables, names[0])

    aliases = [f"r{index}" for index in range(len(names))]
    with well_formed():  # an error that names no repository may concern any, so it fails the whole batch
        nodes = {alias: reply["data"][alias] for alias in aliases}
        for error in list_of(reply.get("errors") or []):
            alias = error["path"][0]
            if alias not in nodes:
                raise ValueError("an error about no repository")
            nodes[alias] = None

    answers: list[Summary | None] = []
    for node in nodes.values():
        try:
            answers.append(_read_summary(node, detail))
        except NoAnswer:
            answers.append(None)
    return answers


def _read_summary(node: Any, detail: Detail) -> Summary:
    """Read a repository's node. Raise NoAnswer if it, or any part that is needed, is null."""
    with well_formed():
        as_in_rest = {
            "id": node["databaseId"],
            "full_name": node["nameWithOwner"],
            "default_branch": name_of(node["defaultBranchRef"]["name"]),
            "archived": node["isArchived"],
        }
        repository = ListedRepository(identity_of(as_in_rest), name_of(node["id"]), flag_of(node["isFork"]))
        if detail is Detail.IDENTITY:
            return Summary(repository)

        folder_id = object_id_of(node["folder"]["oid"])
        commit = head_commit_of(node)
        if detail is Detail.FOLDER_ID:
            return Summary(repository, folder_id, commit)

        entries = list_of(node["folder"]["entries"])
        file_names = [entry["name"] for entry in entries if is_workflow_entry(entry)]
        return Summary(repository, folder_id, commit, file_names)
