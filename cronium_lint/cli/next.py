"""The `cronium next` command."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

import click

from cronium_lint.base.errors import InvalidValue, Rejected
from cronium_lint.base.instants import Clock
from cronium_lint.base.text import quoted
from cronium_lint.cli.common import format_option, paths_argument, print_json, targets_of, whole_number
from cronium_lint.lint.findings import locate
from cronium_lint.lint.folders import use_of
from cronium_lint.lint.formats.text import render_finding
from cronium_lint.lint.next_runs import ListedSchedule, as_json, as_text, list_next_runs, schedules_of
from cronium_lint.model.forge import WORKFLOW_FOLDERS
from cronium_lint.schedule.parse import parse_schedule
from cronium_lint.schedule.zones import canonical_zone
from cronium_lint.workflow.location import as_linked
from cronium_lint.workflow.paths import is_linked, read_bytes
from cronium_lint.workflow.problem import Problem
from cronium_lint.workflow.read import Workflow, read_workflow

_MOST_RUNS = 1000


@click.command("next")
@paths_argument
@click.option("--schedule", "text", metavar="TEXT", help="A schedule to try, instead of workflows.")
@click.option("--timezone", metavar="ZONE", help="The zone of --schedule. Default: UTC.")
@click.option("--after", metavar="TIME", help="Start here. Without an offset, it is in the schedule's zone.")
@click.option(
    "--count", type=whole_number(_MOST_RUNS), default=5, metavar="N", help="Runs to show. Default: 5."
)
@format_option
@click.pass_obj
def command(
    clock: Clock,
    paths: Sequence[Path],
    text: str | None,
    timezone: str | None,
    after: str | None,
    count: int,
    output: str,
) -> None:
    """Show the coming runs of each workflow, or of one schedule.

    A PATH is a workflow, a folder of workflows or a repository. Default: this repository.
    """
    if text is not None and paths:
        raise click.UsageError("Give paths or --schedule, not both.")
    if text is None and timezone:
        raise click.UsageError("--timezone goes with --schedule. An annotation has its own timezone=.")
    for path in paths:
        if not path.exists() and _is_schedule(str(path)):
            raise click.UsageError(f"To try a schedule, write: cronium next --schedule {quoted(str(path))}")

    if text is None:
        workflows, has_errors = _read_workflows(paths)
    else:
        workflows = [[_read_schedule_option(text, timezone)]]
        has_errors = False
    now = clock()
    listings = [list_next_runs(schedules, after=after, now=now, count=count) for schedules in workflows]

    if output == "json":
        print_json(as_json(listings))
    elif listings or not has_errors:  # after errors, "No schedules" would mislead
        click.echo(as_text(listings, now))
    if has_errors:
        sys.exit(1)


def _is_schedule(text: str) -> bool:
    try:
        parse_schedule(text, "UTC")
    except InvalidValue:
        return False
    return True


def _read_schedule_option(text: str, timezone: str | None) -> ListedSchedule:
    try:
        schedule = parse_schedule(text, canonical_zone(timezone or "UTC"))
    except InvalidValue as error:
        raise Rejected(error.message, error.fix) from error
    return ListedSchedule(schedule)


def _read_workflows(paths: Sequence[Path]) -> tuple[list[list[ListedSchedule]], bool]:
    """Return the schedules of each valid workflow, and whether any had errors, which go to stderr."""
    workflows = []
    has_errors = False
    for target in targets_of(paths, WORKFLOW_FOLDERS):
        use = use_of(target.folder, os.environ)
        for path in target.files():
            workflow = read_workflow(read_bytes(path), use.forge)
            if workflow.is_annotated and is_linked(path):
                workflow = as_linked(workflow)
            for error in workflow.errors:
                _print_problem(error, path, workflow)
                has_errors = True
            warning = use.problem_with(path.name, workflow)
            if warning:
                _print_problem(warning, path, workflow)
            if workflow.schedules and not workflow.errors:
                workflows.append(schedules_of(workflow, path.as_posix()))
    return workflows, has_errors


def _print_problem(problem: Problem, path: Path, workflow: Workflow) -> None:
    finding = locate(problem, path.as_posix(), workflow.source)
    click.echo(render_finding(finding) + "\n", err=True)
