"""The `cronium audit` command."""

import logging
import os
from functools import partial
from pathlib import Path

import click

from cronium_lint.audit import organization_output
from cronium_lint.audit.collect import audit
from cronium_lint.audit.gh_token import gh_token
from cronium_lint.audit.organization import OrganizationAudit, audit_organization
from cronium_lint.audit.origin import check_same_server
from cronium_lint.audit.output import as_json, as_text
from cronium_lint.audit.progress import show_progress
from cronium_lint.base.errors import CroniumError, Rejected
from cronium_lint.base.instants import Clock
from cronium_lint.base.settings import Settings
from cronium_lint.base.text import count, quoted
from cronium_lint.cli.common import format_option, print_json, require_owner_name, whole_number
from cronium_lint.cli.reserve import beside_dispatcher
from cronium_lint.cli.shared_settings import GITHUB, with_settings
from cronium_lint.git.checkout import find_checkout
from cronium_lint.github.auth import NoCredentials
from cronium_lint.github.client import GitHub
from cronium_lint.github.waiting import WaitingGitHub
from cronium_lint.migrate.planner import plan
from cronium_lint.model.names import is_repository_name

log = logging.getLogger(__name__)

_MOST_DAYS = 400
_USUAL_RETENTION_DAYS = 90
_plan = partial(plan, with_notes=False)


@click.command("audit")
@click.argument("repository", required=False, metavar="[OWNER/REPO]")
@click.option("--org", "organization", metavar="ORG", help="Audit all of an organization's repositories.")
@click.option(
    "--days", type=whole_number(_MOST_DAYS), default=30, metavar="N", help="How far back. Default: 30."
)
@format_option
@with_settings(*GITHUB, "state")
@click.pass_obj
def command(
    clock: Clock, repository: str | None, organization: str | None, days: int, output: str, settings: Settings
) -> None:
    """Measure how late and how lossy native schedules have been. Changes nothing.

    OWNER/REPO defaults to this clone's origin. The credential is a GitHub App, GITHUB_TOKEN or GH_TOKEN,
    else `gh auth token`.
    """
    if repository is not None and organization is not None:
        raise click.UsageError("Give either OWNER/REPO or --org.")
    if days > _USUAL_RETENTION_DAYS:
        log.warning("runs older than the repository's retention (90 days by default) may count as missed")
    if organization is not None:
        _audit_organization(organization, days, output, settings, clock)
    elif repository is not None:
        _audit_repository(repository, days, output, settings, clock)
    else:
        _audit_repository(_origin_name(settings.api_url), days, output, settings, clock)


def _audit_repository(name: str, days: int, output: str, settings: Settings, clock: Clock) -> None:
    if not is_repository_name(name):
        fix = "write it like acme/app, or give an organization with --org"
        raise CroniumError(f"{quoted(name)} is not a repository's name", fix)
    progress = partial(show_progress, clock=clock, announce=False)
    result = audit(_client(settings, clock), name, days=days, now=clock(), plan=_plan, progress=progress)
    if output == "json":
        print_json(as_json(result))
    else:
        click.echo(as_text(result))


def _audit_organization(name: str, days: int, output: str, settings: Settings, clock: Clock) -> None:
    require_owner_name(name)
    github = _client(settings, clock)
    progress = partial(show_progress, clock=clock, announce=True)
    result = audit_organization(github, name, days=days, now=clock(), plan=_plan, progress=progress)
    if output == "json":
        print_json(organization_output.as_json(result))
    else:
        click.echo(organization_output.as_text(result))
    _raise_if_incomplete(result)


def _raise_if_incomplete(result: OrganizationAudit) -> None:
    if result.interrupted:
        raise KeyboardInterrupt
    if not result.left_out:
        return
    message = f"the audit leaves out {count(len(result.left_out), 'repository', 'repositories')}"
    fix = "the output names each with the cause; once that is gone, run `cronium audit OWNER/REPO` for them"
    if result.audits:
        raise Rejected(message, fix)
    raise CroniumError(message, fix)


def _origin_name(api_url: str) -> str:
    """Return the owner/name of this clone's origin, which must be on the server at `api_url`."""
    fix = "name a repository, as in `cronium audit acme/app`, or give --org"
    checkout = find_checkout(Path())
    if checkout is None:
        raise CroniumError("this folder is not in a git repository", fix)
    name = checkout.origin_name()
    if name is None:
        raise CroniumError("this clone has no origin that gives the repository's name", fix)
    check_same_server(checkout.origin_url() or "", name, api_url)
    return name


def _client(settings: Settings, clock: Clock) -> GitHub:
    github = _connect(settings, clock)
    return WaitingGitHub(beside_dispatcher(github, settings))


def _connect(settings: Settings, clock: Clock) -> GitHub:
    """Connect with the credentials that are set, or else with the token of `gh`."""
    try:
        return GitHub.connect(settings, os.environ, clock)
    except NoCredentials as error:
        token = gh_token(settings.api_url)
        if token:
            return GitHub.connect(settings, {"GITHUB_TOKEN": token}, clock)
        raise CroniumError(error.message, "set GITHUB_TOKEN, or sign in with `gh auth login`") from error
