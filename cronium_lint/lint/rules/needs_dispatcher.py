"""The rule for a workflow that leaves `on.schedule`, since nothing fails if no dispatcher takes it over."""

from collections.abc import Iterator

from cronium_lint.lint.context import RuleContext
from cronium_lint.workflow.problem import Problem


def needs_dispatcher(context: RuleContext) -> Iterator[Problem]:
    before = context.before
    schedules = context.workflow.schedules
    if before is None or not schedules or context.workflow.errors:
        return
    if before.native and not context.after.native:
        message = "without on.schedule, this workflow runs only if a cronium dispatcher serves the repository"
        help = (
            "after the merge, look for the commit status 'cronium' or for the job on the dispatcher's "
            "status page; if neither shows it, ask whoever runs the dispatcher"
        )
        yield Problem("needs-dispatcher", schedules[0].span, message, help)
