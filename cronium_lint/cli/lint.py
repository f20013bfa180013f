"""The `cronium lint` command. It runs as a commit hook, so it imports only what a run needs."""

import atexit
import gc
import os
import sys
from collections.abc import Sequence
from datetime import UTC
from importlib import import_module
from pathlib import Path

import click

from cronium_lint.base.instants import Clock
from cronium_lint.base.text import printable
from cronium_lint.cli.common import paths_argument, targets_of
from cronium_lint.model.forge import WORKFLOW_FOLDERS
from cronium_lint.model.rules import ignorable_rules
from cronium_lint.schedule.zones import parse_time
from cronium_lint.workflow.paths import Target

_ALLOCATIONS_PER_COLLECTION = 50_000


@click.command("lint")
@paths_argument
@click.option(
    "--base", metavar="REF", help="Compare with this commit. Default: the pull request's base, or HEAD."
)
@click.option(
    "--fetch-base", is_flag=True, help="Fetch the base, and the history that a shallow clone lacks."
)
@click.option("--now", metavar="TIME", help="Compute dates from this time, in UTC unless it has an offset.")
@click.option("--strict", is_flag=True, help="Exit 1 on warnings too.")
@click.option("--ignore", metavar="RULE", multiple=True, help="Silence a warning. Can be repeated.")
@click.option("--fix", is_flag=True, help="Correct the errors that have one right answer.")
@click.option("--staged", is_flag=True, help="Check what is staged for the next commit.")
@click.option(
    "--config",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="The dispatcher's settings file, to check against its policy and channels.",
)
@click.option("--repo", metavar="OWNER/NAME", help="The name that the policy goes by. Default: the origin's.")
@click.option(
    "--format",
    "output",
    type=click.Choice(["text", "json", "github", "sarif"]),
    default="text",
    help="Default: text. In Actions, github also writes the step's outputs and summary.",
)
@click.option(
    "--color",
    type=click.Choice(["auto", "always", "never"]),
    default="auto",
    help="Default: auto, which follows the terminal, NO_COLOR and FORCE_COLOR.",
)
@click.pass_obj
def command(
    clock: Clock,
    paths: Sequence[Path],
    base: str | None,
    fetch_base: bool,
    now: str | None,
    strict: bool,
    ignore: Sequence[str],
    fix: bool,
    staged: bool,
    config: Path | None,
    repo: str | None,
    output: str,
    color: str,
) -> None:
    """Check annotations, and warn when a moved schedule would double or drop a run.

    A PATH is a workflow, a folder of workflows or a repository. Default: this repository.
    """
    _reduce_garbage_collection()
    # Imported after the collector is tuned, which makes these imports faster too.
    from cronium_lint.lint.base import BaseRequest
    from cronium_lint.lint.engine import lint

    if fix and staged:
        raise click.UsageError("--fix changes the work tree, so it can't be used with --staged.")
    if repo and not config:
        raise click.UsageError("--repo goes with --config.")
    ignored_rules: set[str] = set()
    for rule_list in ignore:
        ignored_rules.update(ignorable_rules(rule_list))
    instant = clock()
    if now:
        instant = parse_time(now, UTC, instant)
    targets = targets_of(paths, WORKFLOW_FOLDERS)
    dispatcher_config = None
    if config:
        from cronium_lint.lint.dispatcher_config import read_config

        dispatcher_config = read_config(config, repo)

    if fix:
        _fix(targets)
    base_request = BaseRequest(revision=base, fetch=fetch_base, environ=os.environ)
    report = lint(targets, base_request, instant, ignored_rules, staged=staged, config=dispatcher_config)

    output_format = import_module(f"cronium_lint.lint.formats.{output}")
    click.echo(output_format.render(report), color=_use_colour(color))
    if output == "github":
        from cronium_lint.lint.formats.github import publish

        publish(report, os.environ)
    if report.total("error") or (strict and report.total("warning")):
        sys.exit(1)


def _reduce_garbage_collection() -> None:
    """Make the garbage collector run less often, and not at all on exit.

    Imports and parsing make many objects and few cycles, and searching them takes a tenth of a hook's time.
    """
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    atexit.register(gc.freeze)


def _fix(targets: Sequence[Target]) -> None:
    from cronium_lint.lint.fix import fix_files

    for path in fix_files(targets):
        click.echo(f"fixed {printable(str(path))}", err=True)


def _use_colour(choice: str) -> bool | None:
    """Return whether to print colours, or None to let click decide by whether stdout is a terminal."""
    if choice != "auto":
        return choice == "always"
    if os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return False
    if os.environ.get("FORCE_COLOR"):
        return True
    return None
