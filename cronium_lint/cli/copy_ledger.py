"""`cronium copy-ledger`."""

import click

from cronium_lint.base.errors import CroniumError
from cronium_lint.base.instants import Clock
from cronium_lint.base.settings import Settings, load_settings
from cronium_lint.base.text import count
from cronium_lint.cli.common import format_option, print_json
from cronium_lint.cli.shared_settings import with_settings
from cronium_lint.server.ledger.copying import copy_ledger
from cronium_lint.server.ledger.lease import Lease
from cronium_lint.server.ledger.ledger import Ledger


@click.command("copy-ledger")
@click.option(
    "--to",
    "target",
    required=True,
    envvar="CRONIUM_NEW_STATE",
    metavar="FILE|URL",
    help="An empty database. A URL with a password is safer in CRONIUM_NEW_STATE.",
)
@format_option
@with_settings("state")
@click.pass_obj
def command(clock: Clock, target: str, output: str, settings: Settings) -> None:
    """Copy the ledger, which is the dispatcher's database, to an empty database.

    Stop the dispatcher first, and start it on the copy afterwards. History, pauses and open incidents are
    kept.
    """
    target = load_settings(["state"], flags={"state": target}, config=None, environ={}).state  # checks it
    with Ledger(settings.state, clock) as source, Lease(source) as lease:
        if not lease.acquire():
            raise CroniumError("a dispatcher is using the ledger", "stop every replica first")
        with Ledger(target, clock, create=True) as copy:
            slots = copy_ledger(source, copy)
    if output == "json":
        print_json({"slots": slots})
    else:
        click.echo(f"Copied the ledger, with {count(slots, 'slot')}. Point the state setting at the copy.")
