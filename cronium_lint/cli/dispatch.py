"""`cronium dispatch`."""

import re
import sys
from collections.abc import Sequence
from dataclasses import replace

import click

from cronium_lint.base.instants import Clock
from cronium_lint.base.settings import SETTING_NAMES, Settings
from cronium_lint.cli.common import format_option
from cronium_lint.cli.shared_settings import with_settings
from cronium_lint.model.policy import read_policy
from cronium_lint.server.service.options import DispatchOptions
from cronium_lint.server.service.supervisor import Supervisor
from cronium_lint.server.web.listener import Address

_ADDRESS = re.compile(r"(?:\[?(?P<host>.*?)\]?:)?(?P<port>[0-9]{1,5})")
_HIGHEST_PORT = 65535


def _parse_address(context: click.Context, option: click.Parameter, text: str | None) -> Address | None:
    if text is None:
        return None
    match = _ADDRESS.fullmatch(text)
    if not match or int(match["port"]) > _HIGHEST_PORT:
        raise click.BadParameter("write it like 8080, :8080 or 0.0.0.0:8080")
    return Address(match["host"] or "127.0.0.1", int(match["port"]))


@click.command("dispatch")
@click.option("--once", is_flag=True, help="Take up what is due, send it and exit.")
@click.option(
    "--dry-run", is_flag=True, help="Only say what would be sent, once or as time goes by. Needs no token."
)
@click.option("--check", is_flag=True, help="Try the settings and credentials, and exit.")
@click.option("--scan", is_flag=True, help="Keep the registry up to date by scanning every 3 minutes.")
@click.option(
    "--org", "owners", metavar="ORG", multiple=True, help="What --scan reads. Default: every installation."
)
@click.option("--allow-mass-removal", is_flag=True, help="Let a scan remove more than a fifth of the jobs.")
@click.option("--no-watch", is_flag=True, help="Leave the watchdog to 'cronium watch'.")
@click.option(
    "--listen",
    metavar="HOST:PORT",
    callback=_parse_address,
    help="Serve /healthz, /metrics and a status page. Default host: loopback. Needs the server extra.",
)
@format_option
@with_settings(*SETTING_NAMES)
@click.pass_obj
def command(
    clock: Clock,
    once: bool,
    dry_run: bool,
    check: bool,
    scan: bool,
    owners: Sequence[str],
    allow_mass_removal: bool,
    no_watch: bool,
    listen: Address | None,
    output: str,
    settings: Settings,
) -> None:
    """Start the registry's workflows on time, and record every slot in the ledger.

    It needs GITHUB_TOKEN, or CRONIUM_APP_ID with CRONIUM_APP_PRIVATE_KEY_FILE.
    """
    options = DispatchOptions(
        settings=replace(settings, log_format=settings.log_format or output),
        once=once,
        dry_run=dry_run,
        watch=not no_watch,
        scan=scan,
        owners=owners,
        allow_mass_removal=allow_mass_removal,
        listen=listen,
    )
    _refuse_conflicts(options)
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
    if (options.owners or options.allow_mass_removal) and not options.scan:
        raise click.UsageError("--org and --allow-mass-removal go with --scan.")
    if options.scan and options.dry_run:
        raise click.UsageError(
            "--scan writes the registry, which --dry-run must not. Try 'cronium sync --check'."
        )
    reads_branches = options.scan or options.settings.verifies
    if options.settings.commit_statuses and not reads_branches and not options.dry_run:
        raise click.UsageError("commit-statuses needs --scan or --verify, since only they read a branch.")
    if options.listen and options.once:
        raise click.UsageError(
            "--listen needs a dispatcher that keeps running, so it can't be used with --once."
        )
