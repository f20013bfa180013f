"""The rule for a workflow that is too large for GitHub to run."""

from collections.abc import Iterator

from cronium_lint.lint.context import RuleContext
from cronium_lint.model.forge import Forge
from cronium_lint.workflow.problem import Problem

_LARGEST_RUN = 512_000  # bytes; GitHub doesn't document it, so this is no error


def oversized_workflow(context: RuleContext) -> Iterator[Problem]:
    workflow = context.workflow
    if workflow.forge is Forge.GITHUB and workflow.schedules and workflow.size > _LARGEST_RUN:
        message = f"the workflow has {workflow.size:,} bytes, and GitHub runs none over {_LARGEST_RUN:,}"
        help = "move scripts and data into files of their own"
        yield Problem("oversized-workflow", workflow.schedules[0].span, message, help)
