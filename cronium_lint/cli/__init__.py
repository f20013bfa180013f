"""The `cronium` command. A subcommand's module is imported only when it is chosen."""

import os
import sys
from importlib import import_module
from typing import Any, NamedTuple, NoReturn

import click

from cronium_lint import __version__
from cronium_lint.base.errors import CroniumError
from cronium_lint.base.instants import system_clock
from cronium_lint.base.logs import start_logging
from cronium_lint.base.redaction import redact
from cronium_lint.base.text import did_you_mean, printable, quoted


class _Help(NamedTuple):
    """A command's line in the list of commands, and the example that ends its own --help."""

    summary: str
    example: str


# These are here, so that --help needn't import any command.
_COMMANDS = {
    "lint": _Help("Check annotations, and warn of a doubled or dropped run.", "--base origin/main"),
    "next": _Help("Show when workflows will run.", "--schedule '0 9 * * TUE#2' --timezone Asia/Tokyo"),
    "audit": _Help("Measure how late on.schedule has been, and what it has dropped.", "acme/app --days 14"),
    "migrate": _Help("Turn on.schedule into annotations, or back.", "--rewrite --write"),
    "init": _Help("Create the GitHub App and a settings file.", "--org acme"),
    "sync": _Help("Write a repository's schedules to the registry.", "path/to/clone"),
    "dispatch": _Help("Start the workflows on time. This one keeps running.", "--config cronium.yml"),
    "watch": _Help("Check once that the jobs have run, and alert.", "--config cronium.yml"),
    "status": _Help("List the jobs with their health and their next runs.", "acme --problems"),
    "why": _Help("Explain what became of a run.", "acme/app/nightly.yml --at 03:00"),
    "forecast": _Help("Chart the next 24 hours, and find crowded minutes.", "--config cronium.yml"),
    "pause": _Help("Stop starting some jobs.", "acme/app --reason 'release freeze' --for 4h"),
    "resume": _Help("End a pause.", "acme/app"),
    "trigger": _Help("Run jobs now, or make up for past slots.", "acme --missed --latest"),
    "backup": _Help("Copy the ledger to a file.", "cronium-2027-03-01.db"),
    "copy-ledger": _Help("Move the ledger to another database.", "--to postgresql://db.example.com/cronium"),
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
        command.epilog = f"\b\nExample:\n  cronium {cmd_name} {_COMMANDS[cmd_name].example}"  # \b: unwrapped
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
            formatter.write_dl([(name, help.summary) for name, help in _COMMANDS.items()])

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

    Schedule a workflow with a comment, called an annotation:

    \b
      on:
        # cronium: '0 8 * * MON-FRI' timezone=Europe/Berlin
        workflow_dispatch:

    A job is such a workflow, and a slot is one time at which it is due. The registry is a file that lists
    every job. The ledger is the database in which the dispatcher records every slot.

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
