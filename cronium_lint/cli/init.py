"""`cronium init`."""

import os
import secrets
import shlex
import sys
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path

import click

from cronium_lint.base.errors import CroniumError, missing_extra
from cronium_lint.base.instants import Clock
from cronium_lint.base.locations import is_postgresql_url
from cronium_lint.base.settings import DECLARATIONS, SETTING_NAMES, Settings, load_settings, variable_of
from cronium_lint.base.text import listed, printable
from cronium_lint.cli.common import require_owner_name
from cronium_lint.cli.dispatch_once import run_check
from cronium_lint.cli.shared_settings import USUAL_CONFIG
from cronium_lint.github.auth import find_credentials
from cronium_lint.github.errors import GitHubError
from cronium_lint.github.registration import NewApp, exchange_code, wait_for_installation
from cronium_lint.github.rest import Server
from cronium_lint.github.transport import Transport
from cronium_lint.init import browser, files
from cronium_lint.init.manifest import Registration
from cronium_lint.model.forge import Forge
from cronium_lint.server.service.options import DispatchOptions

_APP_VARIABLES = ("CRONIUM_APP_ID", "CRONIUM_APP_PRIVATE_KEY", "CRONIUM_APP_PRIVATE_KEY_FILE")


@click.command("init")
@click.option("--org", metavar="ORG", help="The organization that will own the App. Default: your account.")
@click.option(
    "--config",
    envvar="CRONIUM_CONFIG",
    default=USUAL_CONFIG,
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="The settings file to write. The key goes beside it. Default: cronium.yml.",
)
@click.option("--api-url", metavar="URL", help=DECLARATIONS["api-url"].help)
@click.option(
    "--state", metavar="FILE", help="Where the dispatcher will keep its database. Default: beside --config."
)
@click.option("--no-browser", is_flag=True, help="Use a browser on another machine, by copy and paste.")
@click.pass_obj
def command(
    clock: Clock, org: str | None, config: Path, api_url: str | None, state: str | None, no_browser: bool
) -> None:
    """Create the GitHub App that the dispatcher signs in as, and write its key and a settings file.

    You confirm twice in a browser: to create the App, and to install it. Nothing is overwritten.
    """
    if org is not None:
        require_owner_name(org)
    wanted = _read_wanted_settings({"api-url": api_url, "state": state, "org": org, "scan": True})
    server = Server(wanted.api_url, Transport(), clock)
    _refuse_dead_ends(server, config)
    uses_browser = not no_browser and browser.has_browser()

    name = f"cronium-{org or secrets.token_hex(3)}"  # GitHub wants one that no other App has
    registration = Registration(server.web_url, org, name, state=secrets.token_urlsafe())
    if uses_browser:
        code = browser.receive_code(registration)
    else:
        code = browser.ask_for_code(registration)
    app = _fetch_and_save(server, registration, code, config, wanted)

    settings = load_settings(SETTING_NAMES, {}, config, os.environ)
    dispatch = f"cronium dispatch --config {shlex.quote(str(config))}"
    click.echo(printable(f"Now install the App on the repositories that it may serve, at {app.install_url}"))
    click.echo(printable(f"Waiting for that. If you stop here, go on later with: {dispatch} --check"))
    if uses_browser:
        browser.open_in_browser(app.install_url)
    _wait_until_installed(server, settings, app)

    status = run_check(DispatchOptions(settings), clock, "text")
    if status:
        click.echo(printable(f"\nMend what is listed above, and then run: {dispatch} --check"))
        sys.exit(status)
    click.echo(printable(f"\nAll is set. Start one dispatcher, as a service or by hand with: {dispatch}"))


def _read_wanted_settings(flags: Mapping[str, object]) -> Settings:
    """Return the settings to write. Raise if a variable would win over one of them later."""
    wanted = load_settings(SETTING_NAMES, flags, None, os.environ)
    if is_postgresql_url(str(flags["state"])):
        raise CroniumError("init writes no database URL", "put it in the variable CRONIUM_STATE instead")
    without_flags = load_settings(SETTING_NAMES, {}, None, os.environ)
    in_the_way = list(_APP_VARIABLES)
    for name in flags:
        attribute = name.replace("-", "_")
        if getattr(wanted, attribute) != getattr(without_flags, attribute):
            in_the_way.append(variable_of(name))
    for variable in in_the_way:
        if os.environ.get(variable):
            raise CroniumError(f"{variable} is set, and would win over the new settings file", "unset it")
    return wanted


def _refuse_dead_ends(server: Server, config: Path) -> None:
    """Raise for all that would otherwise fail only once the App exists."""
    if server.forge is Forge.GITEA:
        raise CroniumError("Gitea has no Apps", "set GITHUB_TOKEN to a Gitea token, and use 'cronium sync'")
    if not find_spec("jwt") or not find_spec("cryptography"):
        raise missing_extra("a GitHub App")
    files.require_free(config)


def _fetch_and_save(
    server: Server, registration: Registration, code: str, config: Path, settings: Settings
) -> NewApp:
    start_again = f"delete the App at {registration.apps_url}, and run 'cronium init' again"
    try:
        app = exchange_code(server, code)
    except GitHubError as error:
        raise CroniumError(f"can't fetch the new App's key: {error.message}", start_again) from error
    try:
        files.save(config, app, settings)
    except OSError as error:
        message = f"can't write {error.filename or config}: {error.strerror}"
        raise CroniumError(message, f"mend that, {start_again}") from error
    click.echo(printable(f"Wrote {config}, and the App's key to {files.key_beside(config)}. Keep it secret."))
    return app


def _wait_until_installed(server: Server, settings: Settings, app: NewApp) -> None:
    owners = wait_for_installation(server, find_credentials(server, settings, os.environ))
    if not owners:
        raise CroniumError("the App wasn't installed within an hour", f"install it at {app.install_url}")
    click.echo(printable(f"The App is installed on {listed(owners)}.\n"))
