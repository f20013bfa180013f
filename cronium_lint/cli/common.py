"""Arguments and output that several commands share."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import click

from cronium_lint.base.errors import CroniumError
from cronium_lint.base.locations import is_owner_name
from cronium_lint.base.text import listed, one_line, quoted
from cronium_lint.git.checkout import find_checkout
from cronium_lint.model.forge import GITHUB_FOLDER
from cronium_lint.workflow.paths import Target, find_targets

format_option = click.option(
    "--format", "output", type=click.Choice(["text", "json"]), default="text", help="Default: text."
)
by_option = click.option("--by", "who", metavar="NAME", help="Who is doing this. Default: your login.")
mass_removal_option = click.option(
    "--allow-mass-removal", is_flag=True, help="Let a scan remove more than a fifth of the workflows."
)
paths_argument = click.argument("paths", nargs=-1, type=click.Path(path_type=Path), metavar="[PATH]...")


def whole_number(most: int | None = None) -> Callable[[str], int]:
    """Return an option type for whole numbers from 1 up to `most`.

    click's IntRange would print its bounds in --help as a formula.
    """
    advice = "give a whole number of 1 or more"
    if most:
        advice = f"give a whole number from 1 to {most}"

    def read(value: str) -> int:
        try:
            number = int(value)
        except ValueError:
            raise click.BadParameter(advice) from None
        if number < 1 or (most is not None and number > most):
            raise click.BadParameter(advice)
        return number

    return read


def print_json(document: Mapping[str, object]) -> None:
    """Print a command's result for --format json, with the version of the format."""
    click.echo(json.dumps({"version": 1, **document}, indent=2))


def this_repository(searched: Sequence[str]) -> Path:
    """Return the root of the repository that the current folder is in, as a relative path."""
    if any(Path(folder).is_dir() for folder in searched):
        return Path()
    checkout = find_checkout(Path())
    if checkout:
        return Path(os.path.relpath(checkout.root))
    raise CroniumError(
        f"this folder is not in a git repository, and has no {listed(searched, 'or')}",
        "run it in a repository, or give a path",
    )


def targets_of(paths: Sequence[Path], searched: Sequence[str] = (GITHUB_FOLDER,)) -> list[Target]:
    """Return the workflows that the paths name, or those of this repository if there are no paths.

    `searched` names the folders to look for in a repository.
    """
    return find_targets(paths or [this_repository(searched)], searched)


def require_owner_name(name: str) -> None:
    """Raise unless the value of --org can be an organization's name."""
    if not is_owner_name(name):
        raise CroniumError(f"{quoted(name)} is not an organization's name", "write it like --org acme")


def user_name(typed: str | None) -> str:
    """Return the value of --by, or else the name of the person who runs the command, also under sudo."""
    if typed and typed.strip():
        return one_line(typed)

    from getpass import getuser  # few commands need it, so it stays out of start-up

    try:
        return os.environ.get("SUDO_USER") or getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "someone"
