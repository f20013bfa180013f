"""The settings that commands share.

A setting comes from its flag, else from CRONIUM_<NAME>, else from the settings file, else from its default.
Each is declared once, as a field of Settings. Its flag, its variable and the file's schema follow from that.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, fields
from datetime import timedelta
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from cronium_lint.base import config_file
from cronium_lint.base import setting_parsers as parsers
from cronium_lint.base import setting_schemas as schemas
from cronium_lint.base.durations import DAY
from cronium_lint.base.errors import CroniumError
from cronium_lint.base.locations import Address, is_git_url
from cronium_lint.base.redaction import keep_password_secret, keep_secret
from cronium_lint.base.setting_schemas import Schema

_T = TypeVar("_T")


class Declaration(NamedTuple):
    """How one setting is read and presented."""

    parse: Callable[[Any], object]
    schema: Schema  # for its value in the settings file
    metavar: str | None  # None for a switch, whose flags are --name and --no-name
    help: str
    may_be_path: bool  # a path in the settings file is relative to that file
    is_repeatable: bool  # its flag can be given several times
    fallback_variable: str | None  # read if the setting is given nowhere else

    @property
    def is_nested(self) -> bool:
        """Whether its value is a mapping or a list, which a flag or a variable gives as JSON."""
        return self.schema["type"] in ("object", "array")


def _setting(
    *,
    default: _T,
    parse: Callable[[Any], _T],
    schema: Schema,
    metavar: str | None,
    help: str,
    may_be_path: bool = False,
    is_repeatable: bool = False,
    fallback_variable: str | None = None,
) -> _T:
    """Return a dataclass field that carries a Declaration. Like `field`, it is typed as the value."""
    declaration = Declaration(parse, schema, metavar, help, may_be_path, is_repeatable, fallback_variable)
    return field(default_factory=lambda: copy(default), metadata={"declaration": declaration})


@dataclass(frozen=True, repr=False)  # no repr, because several values are credentials
class Settings:
    """The value of every setting. --help lists their flags in this order."""

    registry: str = _setting(
        default="cronium-registry.json",
        parse=parsers.parse_registry,
        schema=schemas.non_empty_string("a file path or a git URL"),
        metavar="FILE|URL",
        help="The file of schedules, or a git URL that has it. Default: cronium-registry.json.",
        may_be_path=True,
    )
    registry_path: str = _setting(
        default="cronium-registry.json",
        parse=parsers.parse_registry_path,
        schema=schemas.string("the registry's path inside its git repository"),
        metavar="PATH",
        help="The registry's path in its git repository. Default: cronium-registry.json.",
    )
    registry_branch: str | None = _setting(
        default=None,
        parse=str,
        schema=schemas.non_empty_string("a branch name"),
        metavar="NAME",
        help="The registry's branch. Default: the remote's default.",
    )
    state: str = _setting(
        default="cronium.db",
        parse=parsers.parse_state,
        schema=schemas.non_empty_string("a SQLite file's path or a postgresql:// URL"),
        metavar="FILE|URL",
        help="The ledger, which is the dispatcher's database: a SQLite file or a postgresql:// URL. "
        "Default: cronium.db.",
        may_be_path=True,
    )
    api_url: str = _setting(
        default="https://api.github.com",
        parse=parsers.parse_api_url,
        schema=schemas.string("the base URL of GitHub's REST API"),
        metavar="URL",
        help="GitHub's REST API. Default: GITHUB_API_URL, else github.com's.",
        fallback_variable="GITHUB_API_URL",
    )
    app_id: str | None = _setting(
        default=None,
        parse=str,
        schema=schemas.APP_ID,
        metavar="ID",
        help="The GitHub App to sign in as. Without one, GITHUB_TOKEN is used.",
    )
    app_private_key_file: str | None = _setting(
        default=None,
        parse=str,
        schema=schemas.non_empty_string("the path of the App's .pem file"),
        metavar="FILE",
        help="The App's private key.",
        may_be_path=True,
    )
    scan: bool = _setting(
        default=False,
        parse=parsers.parse_switch,
        schema=schemas.SWITCH,
        metavar=None,
        help="Find annotations by reading the repositories every 3 minutes. Default: off.",
    )
    org: Sequence[str] = _setting(
        default=(),
        parse=parsers.parse_owners,
        schema=schemas.OWNERS,
        metavar="ORG",
        help="An organization to scan. Can be repeated. Default: all that have installed the App.",
        is_repeatable=True,
    )
    listen: Address | None = _setting(  # noqa: RUF009 (ruff can't tell that this returns a field)
        default=None,
        parse=parsers.parse_address,
        schema=schemas.ADDRESS,
        metavar="[HOST:]PORT",
        help="Serve the status page, /metrics and /healthz. Default host: loopback. "
        "Needs the 'server' extra.",
    )
    dispatches_per_minute: int = _setting(
        default=150,
        parse=parsers.parse_count,
        schema=schemas.COUNT,
        metavar="N",
        help="The most for each credential. Default: 150.",
    )
    concurrency: int = _setting(
        default=20,
        parse=parsers.parse_count,
        schema=schemas.COUNT,
        metavar="N",
        help="Dispatches in flight at once. Default: 20.",
    )
    verify: bool | None = _setting(
        default=None,
        parse=parsers.parse_switch,
        schema=schemas.SWITCH,
        metavar=None,
        help="Run what default branches say, not what the registry says. Default: on for git.",
    )
    channels: Mapping[str, str] = _setting(
        default={},
        parse=dict,
        schema=schemas.CHANNELS,
        metavar="JSON",
        help="Channel names and their Apprise URLs. Needs the 'server' extra. "
        "Safer in the environment or --config.",
    )
    issues: bool = _setting(
        default=True,
        parse=parsers.parse_switch,
        schema=schemas.SWITCH,
        metavar=None,
        help="Open an issue for each unhealthy workflow. Default: on.",
    )
    commit_statuses: bool = _setting(
        default=False,
        parse=parsers.parse_switch,
        schema=schemas.SWITCH,
        metavar=None,
        help="Post a commit status when annotations have changed. Needs --scan or --verify. Default: off.",
    )
    public_url: str | None = _setting(
        default=None,
        parse=parsers.parse_public_url,
        schema=schemas.string("the URL at which people reach the status page"),
        metavar="URL",
        help="Where people reach the status page. Alerts, issues and statuses link to it.",
    )
    heartbeat_url: str | None = _setting(
        default=None,
        parse=parsers.parse_web_url,
        schema=schemas.string("a URL to ping while the dispatcher is healthy"),
        metavar="URL",
        help="Pinged while the dispatcher is healthy. Safer in the environment.",
    )
    check_ins: Mapping[str, Mapping[str, str]] = _setting(
        default={},
        parse=dict,
        schema=schemas.CHECK_INS,
        metavar="JSON",
        help="Healthchecks.io or Honeybadger. Safer in the environment or --config.",
    )
    policy: Sequence[Mapping[str, Any]] = _setting(  # model/policy.py reads its rules
        default=[],
        parse=list,
        schema=schemas.POLICY,
        metavar="JSON",
        help="Default options and hourly limits for the workflows that a rule matches. Easier in --config.",
    )
    retention: timedelta = _setting(  # noqa: RUF009 (ruff can't tell that this returns a field)
        default=90 * DAY,
        parse=parsers.parse_retention,
        schema=schemas.string("a duration such as 90d"),
        metavar="DURATION",
        help="How long the ledger keeps its history. Default: 90d.",
    )
    log_format: str | None = _setting(
        default=None,
        parse=parsers.parse_log_format,
        schema=schemas.string("text or json"),
        metavar="text|json",
        help="Default: as --format.",
    )

    @property
    def verifies(self) -> bool:
        """Whether the registry is verified. Unless `verify` is set, only a git registry is."""
        if self.verify is None:
            return is_git_url(self.registry)
        return self.verify

    def hide_secrets(self) -> None:
        """Have the credentials among these values redacted from all later output."""
        for url in (self.registry, self.state, self.api_url):
            keep_password_secret(url)
        for url in self.channels.values():
            keep_secret(url)
        if self.heartbeat_url:
            keep_secret(self.heartbeat_url)
        for service in self.check_ins.values():
            keep_secret(service.get("api-key") or service.get("token", ""))


# By the name that users write, such as "api-url".
DECLARATIONS: Mapping[str, Declaration] = {
    setting.name.replace("_", "-"): setting.metadata["declaration"] for setting in fields(Settings)
}
SETTING_NAMES = tuple(DECLARATIONS)


def variable_of(name: str) -> str:
    """Return the environment variable for a setting."""
    return "CRONIUM_" + name.upper().replace("-", "_")


def file_schema() -> Schema:
    """Return the JSON Schema of the settings file. `make schema` writes it to settings.schema.json."""
    # The long, nested schemas go last. Errors are reported, and settings are suggested, in this order.
    names = sorted(SETTING_NAMES, key=lambda name: DECLARATIONS[name].is_nested)
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "cronium settings",
        "description": "a mapping of setting names to values",
        "type": "object",
        "additionalProperties": False,
        "properties": {name: DECLARATIONS[name].schema for name in names},
    }


def load_settings(
    needed: Collection[str], flags: Mapping[str, object], config: Path | None, environ: Mapping[str, str]
) -> Settings:
    """Return the settings from the flags, the environment and the settings file at `config`.

    Only the `needed` ones are read, so that a `pause` doesn't fail for want of a chat URL. The others
    have their defaults.
    """
    sources = _Sources(flags, config, environ)
    values: dict[str, Any] = {}
    for name in needed:
        given = sources.find(name)
        if given is not None:
            values[name.replace("-", "_")] = _parse(name, given)
    settings = Settings(**values)
    settings.hide_secrets()
    return settings


class _Given(NamedTuple):
    """A setting's value before it is parsed, and where it was given, in words for an error message."""

    value: object
    origin: str


class _Sources:
    """The places where a setting can be given."""

    def __init__(self, flags: Mapping[str, object], config: Path | None, environ: Mapping[str, str]) -> None:
        self._flags = flags
        self._config = config
        self._environ = environ
        self._in_file: dict[str, Any] = {}
        if config:
            self._in_file = config_file.read(config, file_schema())

    def find(self, name: str) -> _Given | None:
        """Return the value from the first place that has one. An empty flag or variable doesn't count."""
        if self._flags.get(name) not in (None, "", ()):
            return _Given(self._flags[name], origin=f"--{name}")

        variable = variable_of(name)
        if self._environ.get(variable):
            return _Given(self._environ[variable].strip(), origin=variable)

        if self._config and name in self._in_file:
            return self._from_file(name, self._config)

        fallback = DECLARATIONS[name].fallback_variable
        if fallback and self._environ.get(fallback):
            return _Given(self._environ[fallback], origin=fallback)
        return None

    def _from_file(self, name: str, config: Path) -> _Given:
        origin = f"'{name}' in {config}"
        value = config_file.expand_variables(self._in_file[name], origin, self._environ)
        if DECLARATIONS[name].may_be_path and "://" not in value and not is_git_url(value):
            value = str(config.parent / Path(value).expanduser())
        return _Given(value, origin)


def _parse(name: str, given: _Given) -> object:
    declaration = DECLARATIONS[name]
    value = given.value
    if declaration.is_nested and isinstance(value, str):
        value = config_file.read_nested(name, value, file_schema(), given.origin)
    try:
        return declaration.parse(value)
    except ValueError as expected:
        raise CroniumError(f"the value of {given.origin} is not valid", f"give {expected}") from None
