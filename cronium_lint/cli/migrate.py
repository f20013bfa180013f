"""The `cronium migrate` command."""

import sys
from collections.abc import Sequence
from pathlib import Path

import click

from cronium_lint.cli.common import format_option, paths_argument, print_json, targets_of
from cronium_lint.migrate.files import plan_files, write_migrations
from cronium_lint.migrate.output import Outcome, as_json, as_text


@click.command("migrate")
@paths_argument
@click.option("--write", is_flag=True, help="Change the files. Without it, print a diff.")
@click.option("--rewrite", is_flag=True, help="Also edit the expressions that would change.")
@click.option("--reverse", is_flag=True, help="Turn annotations back into on.schedule, and undo --rewrite.")
@click.option("--force", is_flag=True, help="Also move workflows whose behaviour would change.")
@format_option
def command(
    paths: Sequence[Path], write: bool, rewrite: bool, reverse: bool, force: bool, output: str
) -> None:
    """Turn on.schedule into annotations, or back, and hold back what would behave differently.

    A PATH is a workflow, a folder of workflows or a repository. Default: this repository.
    """
    migrations = plan_files(targets_of(paths), reverse=reverse, rewrite=rewrite, force=force)
    if write:
        write_migrations(migrations, reverse=reverse, force=force)
    outcome = Outcome(migrations, reverse=reverse, force=force, written=write)
    if output == "json":
        print_json(as_json(outcome))
    else:
        click.echo(as_text(outcome))
    if not outcome.all_migrated:
        sys.exit(1)
