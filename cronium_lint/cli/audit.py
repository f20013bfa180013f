"""The `cronium audit` command."""

import logging
import os
import sys
from collections.abc import Iterator, Sequence

import click

from cronium_lint.audit.collect import audit
from cronium_lint.audit.gh_token import gh_token
from cronium_lint.audit.output import as_json, as_text
from cronium_lint.base.errors import CroniumError
from cronium_lint.base.instants import Clock
from cronium_lint.base.settings import Settings
from cronium_lint.base.text import quoted
from cronium_lint.cli.common import format_option, print_json, whole_number
from cronium_lint.cli.reserve import beside_dispatcher
from cronium_lint.cli.shared_settings import with_settings
from cronium_lint.github.auth import NoCredentials
from cronium_lint.github.client import GitHub
from cronium_lint.migrate.planner import plan
from cronium_lint.model.names import is_repository_name

log = logging.getLogger(__name__)

_MOST_DAYS = 400
_USUAL_RETENTION_DAYS = 90


@click.command("audit")
@click.argument("repository", metavar="OWNER/REPO")
@click.option(
    "--days", type=whole_number(_MOST_DAYS), default=30, metavar="N", help="How far back. Default: 30."
)
@format_option
@with_settings("api-url", "state")
@click.pass_obj
def command(clock: Clock, repository: str, days: int, output: str, settings: Settings) -> None:
    """Measure how late and how lossy a repository's native schedules have been. Changes nothing.

    The token comes from GITHUB_TOKEN or GH_TOKEN, else from `gh auth token`.
    """
    if not is_repository_name(repository):
        raise CroniumError(f"{quoted(repository)} is not a repository's name", "write it like acme/app")
    if days > _USUAL_RETENTION_DAYS:
        log.warning("runs older than the repository's retention (90 days by default) may count as missed")
    github = beside_dispatcher(_connect(settings.api_url, clock), settings)
    result = audit(github, repository, days=days, now=clock(), plan=plan, progress=_show_progress)
    if output == "json":
        print_json(as_json(result))
    else:
        click.echo(as_text(result))


def _connect(api_url: str, clock: Clock) -> GitHub:
    """Connect with the credentials in the environment, or else with the token of `gh`."""
    try:
        return GitHub.connect(api_url, os.environ, clock)
    except NoCredentials as error:
        token = gh_token(api_url)
        if token:
            return GitHub.connect(api_url, {"GITHUB_TOKEN": token}, clock)
        raise CroniumError(error.message, "set GITHUB_TOKEN, or sign in with `gh auth login`") from error


def _show_progress(names: Sequence[str], label: str) -> Iterator[str]:
    with click.progressbar(names, label=label, file=sys.stderr, hidden=not sys.stderr.isatty()) as bar:
        yield from bar
