"""`cronium backup`."""

from pathlib import Path

import click

from cronium_lint.base.instants import Clock
from cronium_lint.base.settings import Settings
from cronium_lint.base.text import printable
from cronium_lint.cli.common import format_option, print_json
from cronium_lint.cli.shared_settings import with_settings
from cronium_lint.server.ledger.backups import back_up


@click.command("backup")
@click.argument("path", type=click.Path(path_type=Path))
@format_option
@with_settings("state")
@click.pass_obj
def command(clock: Clock, path: Path, output: str, settings: Settings) -> None:
    """Copy the ledger, which is the dispatcher's database, to a new file at PATH.

    The dispatcher can keep running. For PostgreSQL, use pg_dump instead.
    """
    back_up(settings.state, path, clock)
    if output == "json":
        print_json({"path": str(path), "bytes": path.stat().st_size})
    else:
        click.echo(printable(f"Backed the ledger up to {path}."))
