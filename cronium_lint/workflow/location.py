"""Problems with where a workflow lies: behind a symbolic link, or in a folder that its server ignores."""

from cronium_lint.model.forge import GITEA_FOLDER, GITHUB_FOLDER, Forge
from cronium_lint.workflow.problem import Problem
from cronium_lint.workflow.read import Workflow, read_workflow
from cronium_lint.workflow.source import Span


def as_linked(workflow: Workflow) -> Workflow:
    """Return a workflow that was read through a symbolic link, with an error for that if it is annotated."""
    if not workflow.is_annotated:
        return workflow
    return workflow._replace(errors=[link_problem(_first_span(workflow)), *workflow.errors])


def link_problem(span: Span) -> Problem:
    message = "this workflow or its folder is a symbolic link, which neither GitHub nor Gitea follows"
    return Problem("symbolic-link", span, message, "put the file itself in a real folder of workflows")


def ignored_folder_problem(workflow: Workflow, namesake: bytes, server: Forge) -> Problem | None:
    """Return the problem with a workflow in the folder that `server` ignores, if it has one.

    `namesake` is the file of the same name in the folder that is read, or is empty. A mirrored repository
    may have a schedule in both, and then none is lost.
    """
    if not workflow.is_annotated:
        return None
    twin = read_workflow(namesake, server)
    own_schedules = {entry.schedule for entry in workflow.entries}
    twin_schedules = {entry.schedule for entry in twin.entries}
    if twin.is_annotated and own_schedules <= twin_schedules:
        return None

    if server is Forge.GITEA:
        message = f"Gitea doesn't read {GITHUB_FOLDER} in a repository that has {GITEA_FOLDER}"
        help = f"move the workflow to {GITEA_FOLDER}"
    else:
        message = f"GitHub doesn't read {GITEA_FOLDER}"
        help = f"move the workflow to {GITHUB_FOLDER}; or, on Gitea, set CRONIUM_API_URL=https://HOST/api/v1"
    return Problem("ignored-folder", _first_span(workflow), message, help)


def _first_span(workflow: Workflow) -> Span:
    if workflow.annotations:
        return workflow.annotations[0].span
    return workflow.errors[0].span
