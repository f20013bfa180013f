"""The calls that start a workflow and read its state, and the meaning of GitHub's refusals."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from urllib.parse import quote

from cronium_lint.github.client import GitHub
from cronium_lint.github.errors import NoAnswer, Refused
from cronium_lint.github.transport import Reply
from cronium_lint.github.values import id_of, json_of, name_of, text_of, well_formed

UNKNOWN_STATE = "unknown"  # of a workflow that GitHub lists without a readable state

_RUN_DETAILS = "return_run_details"  # asks GitHub to name the run that it starts
_DISABLED = re.compile(r"a disabled workflow|(?:is|is still|has been) disabled")
_BAD_REQUEST = re.compile(r"input|no ref found|failed to parse workflow")


@dataclass(frozen=True)
class Accepted:
    """A dispatch that GitHub accepted. Older servers and Gitea don't say which run they started."""

    run_id: int | None = None
    run_url: str | None = None
    is_pretended: bool = False  # by a dry run


class RefusalKind(Enum):
    """Why GitHub refused a dispatch."""

    WORKFLOW_DISABLED = auto()
    ACTIONS_DISABLED = auto()  # Actions as a whole, not just this workflow
    NOT_FOUND = auto()  # the repository, the workflow or its workflow_dispatch trigger
    FORBIDDEN = auto()
    BAD_REQUEST = auto()  # the inputs, the ref or the workflow's YAML
    UNRECOGNIZED = auto()


def dispatch(github: GitHub, repository: str, workflow: str, ref: str, inputs: Mapping[str, str]) -> Accepted:
    """Start a run of the workflow. If this raises NoAnswer, the run may have started all the same."""
    path = workflow_path(repository, workflow) + "/dispatches"
    reply = _post_dispatch(github, path, repository, {"ref": ref, "inputs": dict(inputs)})
    if reply.status == 204:
        return Accepted()
    try:
        with well_formed():
            run = json_of(reply)
            return Accepted(run_id=id_of(run["workflow_run_id"]), run_url=text_of(run.get("html_url")))
    except NoAnswer as error:
        # A 200 alone proves nothing: a proxy's sign-in page has that status too.
        raise NoAnswer(f"GitHub answered {reply.status} without naming a run") from error


def _post_dispatch(github: GitHub, path: str, repository: str, body: Mapping[str, object]) -> Reply:
    """Post a dispatch that asks for the run's details, or a plain one if the server refuses that."""
    if _RUN_DETAILS not in github.unsupported:
        try:
            return github.call("POST", path, repository, {**body, _RUN_DETAILS: True})
        except Refused as refusal:
            if _RUN_DETAILS not in refusal.message:
                raise
            # Enterprise Server before 3.21. It has started nothing, so posting again is safe.
            github.unsupported.add(_RUN_DETAILS)
    return github.call("POST", path, repository, body)


def refusal_kind(refusal: Refused) -> RefusalKind:
    """Classify a refusal. GitHub uses one status for several causes, so its wording counts too."""
    message = refusal.message.lower()
    if "actions has been disabled" in message:
        return RefusalKind.ACTIONS_DISABLED
    if _DISABLED.search(message):
        return RefusalKind.WORKFLOW_DISABLED
    if refusal.status in (404, 410) or "does not have 'workflow_dispatch'" in message:
        return RefusalKind.NOT_FOUND
    if refusal.status in (401, 403) or "not allowed to trigger" in message:
        return RefusalKind.FORBIDDEN
    if _BAD_REQUEST.search(message):
        return RefusalKind.BAD_REQUEST
    return RefusalKind.UNRECOGNIZED


def workflow_state(github: GitHub, repository: str, workflow: str) -> str:
    """Return a workflow's state: 'active', 'disabled_manually' and so on."""
    with well_formed():
        item = github.get(workflow_path(repository, workflow), repository)
        return name_of(item["state"])


def workflow_states(github: GitHub, repository: str) -> dict[str, str]:
    """Return the state of each of a repository's workflows, by file name.

    An odd item hides no other. Its state is UNKNOWN_STATE, or it is left out if it names no file.
    """
    states = {}
    for item in github.items(f"/repos/{repository}/actions/workflows", repository, key="workflows"):
        try:
            path = name_of(item["path"])
        except (KeyError, TypeError, ValueError):
            continue
        _, _, file_name = path.rpartition("/")
        try:
            states[file_name] = name_of(item.get("state"))
        except ValueError:
            states[file_name] = UNKNOWN_STATE
    return states


def workflow_path(repository: str, workflow: str) -> str:
    """Return a workflow's path in the REST API."""
    return f"/repos/{repository}/actions/workflows/{quote(workflow, safe='')}"
