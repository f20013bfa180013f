"""The `cronium` command. A subcommand's module is imported only when it is chosen."""

import os
import sys
from importlib import import_module
from typing import Any, NoReturn

import click

from cronium_lint import __version__
from cronium_lint.base.errors import CroniumError
from cronium_lint.base.instants import system_clock
from cronium_lint.base.logs import start_logging
from cronium_lint.base.redaction import redact
from cronium_lint.base.text import did_you_mean, printable, quoted

# The summaries are here, so that --help needn't import any command.
_COMMANDS = {
    "lint": "Check annotations, and warn when a moved schedule would double or drop a run.",
    "next": "Show the coming runs of workflows, or of one schedule.",
    "audit": "Measure how late and how lossy a repository's native schedules have been.",
    "migrate": "Turn on.schedule into annotations, or back.",
    "sync": "Export schedules to the registry.",
    "dispatch": "Start the registry's workflows on time.",
    "watch": "Check that jobs ran, repair what is safe, and alert.",
    "status": "List jobs with their health and their last and next runs.",
    "why": "Explain what became of a job at a given time.",
    "forecast": "Chart the next 24 hours, and the delay in crowded minutes.",
    "pause": "Freeze jobs.",
    "resume": "Lift a freeze.",
    "trigger": "Queue one run, or backfill past slots.",
    "backup": "x",
    "init": "x",
    "copy-ledger": "Copy the ledger to a new database, such as PostgreSQL.",
}

_INTERRUPTED = 130  # click would exit with 1, which here means "found problems"


class _LazyGroup(click.Group):
    """A group that imports a command when it is chosen, and reports expected errors without a traceback."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module_name = cmd_name.replace("-", "_")
        command: click.Command = import_module(f"{__name__}.{module_name}").command
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            if error.possibilities:
                raise  # click suggests the flag that was meant
            flag = printable(error.option_name)
            ctx.fail(f"A command's flags go after its name: cronium COMMAND {flag} ...")

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in _COMMANDS and not ctx.resilient_parsing:
            hint = did_you_mean(args[0], _COMMANDS, "'cronium --help' lists them.")
            ctx.fail(f"No such command {quoted(args[0])}; {hint}")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(_COMMANDS.items())

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            click.echo(err=True)  # ends the line that the terminal's ^C is on
            raise SystemExit(_INTERRUPTED) from None
        except BrokenPipeError:
            raise  # click ends quietly on it
        except OSError as error:
            _exit_with(_explain_os_error(error))
        except CroniumError as error:
            _exit_with(error)


def _explain_os_error(error: OSError) -> CroniumError:
    message = error.strerror or str(error)
    if error.filename:
        message = f"{error.filename}: {message}"
    return CroniumError(message, "check permissions and free space")


def _exit_with(error: CroniumError) -> NoReturn:
    click.echo(f"error: {printable(redact(error.message))}", err=True)
    if error.fix:
        click.echo(f"help: {printable(redact(error.fix))}", err=True)
    raise SystemExit(error.exit_status)


@click.group(
    cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(__version__, prog_name="cronium")
@click.pass_context
def cronium(context: click.Context) -> None:
    """Start GitHub Actions workflows on time, and know when they don't run.

    Exit status: 0 fine, 1 found problems, 2 could not run.
    """
    if context.obj is None:  # tests pass a clock of their own
        context.obj = system_clock
    start_logging(os.environ.get("CRONIUM_LOG_FORMAT", "text"))


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):  # a console that isn't UTF-8 must not make us crash
            stream.reconfigure(errors="replace")
    cronium(prog_name="cronium")
