"""`cronium dispatch`."""

import logging
import os
import sys
from dataclasses import replace
from pathlib import Path

import click

from cronium_lint.base.instants import Clock
from cronium_lint.base.settings import SETTING_NAMES, Settings, variable_of
from cronium_lint.cli.common import format_option, mass_removal_option
from cronium_lint.cli.shared_settings import USUAL_CONFIG, with_settings
from cronium_lint.model.policy import read_policy
from cronium_lint.server.service.options import DispatchOptions
from cronium_lint.server.service.supervisor import Supervisor

log = logging.getLogger(__name__)

_COMMAND_LINE = click.core.ParameterSource.COMMANDLINE
_FLAGS_WITHOUT_SETTING = ("once", "dry-run", "check", "allow-mass-removal", "no-watch")


@click.command("dispatch")
@click.option("--once", is_flag=True, help="Take up what is due, send it and exit.")
@click.option(
    "--dry-run", is_flag=True, help="Only say what would be sent, once or as time goes by. Needs no token."
)
@click.option("--check", is_flag=True, help="Try the settings and credentials, and exit.")
@mass_removal_option
@click.option("--no-watch", is_flag=True, help="Leave the checking of runs to 'cronium watch'.")
@format_option
@with_settings(*SETTING_NAMES)
@click.pass_obj
def command(
    clock: Clock,
    once: bool,
    dry_run: bool,
    check: bool,
    allow_mass_removal: bool,
    no_watch: bool,
    output: str,
    settings: Settings,
) -> None:
    """Start the scheduled workflows on time, record every run that was due, and alert on failures.

    It finds them by --scan, or in the registry, which is the file of schedules that 'cronium sync' writes. It
    needs GITHUB_TOKEN, or the App that 'cronium init' creates.
    """
    options = DispatchOptions(
        settings=replace(settings, log_format=settings.log_format or output),
        once=once,
        dry_run=dry_run,
        watch=not no_watch,
        allow_mass_removal=allow_mass_removal,
    )
    _refuse_conflicts(options)
    _warn_of_what_has_no_effect(options)
    options = _without_what_does_not_apply(options)
    read_policy(settings.policy, settings.channels)  # so that a fault in it stops us before anything is sent
    # The server is imported only below, so that the daemon's worker process can start up at the same time.
    if check:
        from cronium_lint.cli.dispatch_once import run_check

        sys.exit(run_check(options, clock, output))
    if once:
        from cronium_lint.cli.dispatch_once import run_once

        sys.exit(run_once(options, clock, output))
    with Supervisor() as supervisor:
        from cronium_lint.server.alerts.ledger_alarm import LedgerAlarm
        from cronium_lint.server.service.daemon import serve
        from cronium_lint.server.service.runtime import open_runtime

        alarm = LedgerAlarm(settings, dry_run=dry_run)  # for start-up, after which the worker raises it
        with alarm.raised_on_failure(), open_runtime(options, clock) as runtime:
            serve(runtime, supervisor)
            supervisor.stop()  # first: the last to close SQLite moves its write-ahead log into the file


def _refuse_conflicts(options: DispatchOptions) -> None:
    """Raise for flags that can't go together.

    The same values in the environment or the settings file are fine, since those serve every way of running.
    """
    settings = options.settings
    flags = _flags_given()
    if flags & {"org", "allow_mass_removal"} and not settings.scan:
        raise click.UsageError("--org and --allow-mass-removal go with --scan.")
    if "scan" in flags and settings.scan and options.dry_run:
        raise click.UsageError(
            "--scan writes the registry, which --dry-run must not. Try 'cronium sync --check'."
        )
    if "listen" in flags and options.once:
        raise click.UsageError(
            "--listen needs a dispatcher that keeps running, so it can't be used with --once."
        )
    reads_branches = settings.scan or settings.verifies
    if settings.commit_statuses and not reads_branches and not options.dry_run:
        raise click.UsageError("commit-statuses needs --scan or --verify, since only they read a branch.")


def _warn_of_what_has_no_effect(options: DispatchOptions) -> None:
    settings = options.settings
    if settings.org and not settings.scan:
        log.warning("the setting org has no effect without scan")
    if settings.scan and options.dry_run:
        log.warning("a dry run doesn't scan, so it goes by the registry as it is")
    is_config_given = click.get_current_context().params["config"] is not None
    if not is_config_given and Path(USUAL_CONFIG).exists():
        log.warning("%s is read only with --config or CRONIUM_CONFIG", USUAL_CONFIG)
    for flag in _FLAGS_WITHOUT_SETTING:
        if os.environ.get(variable_of(flag)):
            log.warning("%s has no effect; use the flag --%s", variable_of(flag), flag)


def _without_what_does_not_apply(options: DispatchOptions) -> DispatchOptions:
    """Keep a dry run from writing the registry, and any passing run from taking the dispatcher's port."""
    settings = options.settings
    if options.dry_run:
        settings = replace(settings, scan=False)
    if (options.once or options.dry_run) and "listen" not in _flags_given():
        settings = replace(settings, listen=None)
    return replace(options, settings=settings)


def _flags_given() -> set[str]:
    """Return the names of the parameters that are on the command line."""
    context = click.get_current_context()
    return {name for name in context.params if context.get_parameter_source(name) is _COMMAND_LINE}
