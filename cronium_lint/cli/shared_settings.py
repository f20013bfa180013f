"""The flags for the shared settings."""

import os
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from cronium_lint.base.logs import start_logging
from cronium_lint.base.settings import DECLARATIONS, SETTING_NAMES, load_settings

USUAL_CONFIG = "cronium.yml"  # what init writes

REGISTRY = ("registry", "registry-path", "registry-branch")
GITHUB = ("api-url", "app-id", "app-private-key-file")

# Commands that don't need these don't accept them either: `sync` and `audit` have an --org of their own.
_DISPATCHERS_OWN = ("scan", "org", "listen")

_Command = Callable[..., None]

_config_option = click.option(
    "--config",
    envvar="CRONIUM_CONFIG",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="A YAML file of settings. Each is also read from CRONIUM_<NAME>.",
)


def with_settings(*needed: str) -> Callable[[_Command], _Command]:
    """Return a decorator that adds the settings' flags to a command, and passes it `settings`.

    The other commands' flags are accepted too, but only the `needed` ones are read and shown in --help.
    """
    accepted = [name for name in SETTING_NAMES if name in needed or name not in _DISPATCHERS_OWN]

    def decorate(command: _Command) -> _Command:
        @wraps(command)
        def run(*arguments: Any, config: Path | None, **options: Any) -> None:
            flags = {}
            for name in accepted:
                flags[name] = options.pop(name.replace("-", "_"))
            settings = load_settings((*needed, "log-format"), flags, config, os.environ)
            start_logging(settings.log_format or options.get("output", "text"))
            command(*arguments, settings=settings, **options)

        decorated: _Command = run
        for name in reversed(accepted):  # --help lists first the option that is added last
            add_option = _option_for(name, hidden=name not in needed)
            decorated = add_option(decorated)
        return _config_option(decorated)

    return decorate


def _option_for(name: str, *, hidden: bool) -> Callable[[_Command], _Command]:
    declaration = DECLARATIONS[name]
    flag = f"--{name}"
    if declaration.metavar is None:
        flag = f"--{name}/--no-{name}"
    return click.option(
        flag,
        default=None,
        multiple=declaration.is_repeatable,
        metavar=declaration.metavar,
        help=declaration.help,
        hidden=hidden,
    )
