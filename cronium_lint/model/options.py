"""A schedule's options, read by the same rules from an annotation and from the registry."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import Any

from cronium_lint.base.durations import HOUR, MINUTE, parse_duration
from cronium_lint.base.errors import InvalidValue
from cronium_lint.base.text import did_you_mean, listed, quoted
from cronium_lint.model.placeholders import check_placeholders
from cronium_lint.schedule.calendar import Rhythm, parse_date, parse_rhythm
from cronium_lint.schedule.days_off import NO_DAYS_OFF, DaysOff, parse_days_off
from cronium_lint.schedule.zones import canonical_zone

INPUT_PREFIX = "input."
SWITCHES = ("skip-on-overtime", "idempotent", "paused", "if-changed")
CALENDAR_OPTIONS = ("start", "end", "every")
DEFAULT_CHANNEL = "default"

OptionValue = str | int | bool

_PERIODS = ("hour", "day", "week", "month")
_COMMON_MISTAKES = {
    "tz": "timezone",
    "zone": "timezone",
    "branch": "ref",
    "tag": "ref",
    "from": "start",
    "until": "end",
    "exclude": "except",
    "holidays": "except",
}
_WORDS_FOR_PAUSED = ("disable", "disabled", "off", "stop", "stopped", "suspend", "suspended", "frozen")
_MOST_RUNS_BEFORE_ALERT = 100
_NOT_IN_A_REF = r"[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|\$\{|//|^[-/.]|[/.]$|\.lock$"  # compiled on use


@dataclass(frozen=True)
class Options:
    """The options of one schedule, with defaults for those that aren't given."""

    timezone: str = "UTC"
    ref: str | None = None
    inputs: Mapping[str, str] = field(default_factory=dict)
    deadline: timedelta = 5 * MINUTE
    spread: timedelta = timedelta()
    skip_on_overtime: bool = False
    once_per: str | None = None
    idempotent: bool = False
    artifact: str | None = None
    artifact_min_bytes: int = 1
    max_runtime: timedelta = 4 * HOUR
    notify: tuple[str, ...] = (DEFAULT_CHANNEL,)
    alert_after: int = 1  # unhealthy runs in a row
    paused: bool = False
    start: date | None = None
    end: date | None = None
    every: Rhythm | None = None
    days_off: DaysOff | None = None  # from `except`
    # From `if-changed`: for how long it may go without a run while its commit stays the same.
    skip_unchanged_for: timedelta = timedelta()
    # The options that were given, by name and in the form that the registry holds.
    written: Mapping[str, OptionValue] = field(default_factory=dict, compare=False)


def options_from_json(given: Mapping[str, object]) -> Options:
    """Return the options that the registry's JSON describes, or raise InvalidValue."""
    written = {}
    for name, given_value in sorted(given.items()):
        written[name] = read_option(name, _as_text(name, given_value))

    inputs: dict[str, str] = {}
    attributes: dict[str, Any] = {}
    for name, value in written.items():
        attribute = _ATTRIBUTES.get(name) or name.replace("-", "_")
        if name.startswith(INPUT_PREFIX):
            inputs[name.removeprefix(INPUT_PREFIX)] = str(value)
        elif name in _PARSERS:
            attributes[attribute] = _PARSERS[name](_as_text(name, value))
        else:
            attributes[attribute] = value
    return Options(inputs=inputs, written=written, **attributes)


def read_option(name: str, text: str) -> OptionValue:
    """Return one option's value in the form that the registry holds, or raise InvalidValue."""
    if name.startswith(INPUT_PREFIX) and name != INPUT_PREFIX:
        return _read_template(text)
    if name not in _READERS:
        raise _unknown_option(name)
    return _READERS[name](text)


def as_written(options: Mapping[str, OptionValue]) -> str:
    """Return options as an annotation would give them, for people to read."""
    words = []
    for name, value in options.items():
        if value is True:
            words.append(name)
        else:
            words.append(f"{name}={_as_text(name, value)}")
    return " ".join(words)


def likely_meant(name: str) -> str:
    """Return the option that people mean by a word which isn't one, or else the word itself."""
    if name in _WORDS_FOR_PAUSED:
        return "paused"
    return _COMMON_MISTAKES.get(name, name)


def _unknown_option(name: str) -> InvalidValue:
    # For a name such as "inputs.region", the suggestion should be "input.region".
    _, _, input_name = name.partition(".")
    known = [*OPTION_NAMES, INPUT_PREFIX + (input_name or "NAME")]
    fix = did_you_mean(likely_meant(name), known, f"the options are {listed(known)}")
    return InvalidValue(f"unknown option {quoted(name)}", fix)


def _as_text(name: str, value: object) -> str:
    """Return a JSON value as it would be written in an annotation."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str | int):
        return str(value)
    if name == "notify" and isinstance(value, list):
        return ",".join(str(channel) for channel in value)
    raise InvalidValue(f"the option {quoted(name)} is not text, a whole number or a boolean")


def _read_switch(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise InvalidValue(f"{quoted(text)} is neither true nor false", "write the name alone, or =false")
    return text.lower() == "true"


def _read_duration(text: str) -> str:
    parse_duration(text)
    return text.lower()


def _read_positive_duration(text: str) -> str:
    if not parse_duration(text):
        raise InvalidValue(f"{quoted(text)} leaves no time at all", "use a duration such as 5m")
    return text.lower()


def _read_period(text: str) -> str:
    if text.lower() not in _PERIODS:
        raise InvalidValue(f"{quoted(text)} is not a period", f"use {listed(_PERIODS, 'or')}")
    return text.lower()


def _read_ref(text: str) -> str:
    if not text or re.search(_NOT_IN_A_REF, text):
        raise InvalidValue(f"{quoted(text)} is not a branch or tag name", "write it like ref=release/2.0")
    if re.fullmatch("[0-9a-f]{40}", text):
        raise InvalidValue("GitHub can't dispatch a commit by its SHA", "tag the commit and give the tag")
    return text


def _read_template(text: str) -> str:
    check_placeholders(text)
    return text


def _read_artifact(text: str) -> str:
    if not text:
        raise InvalidValue("the artifact has no name", "write it like artifact=report")
    return _read_template(text)


def _read_size(text: str) -> int:
    if not re.fullmatch("[0-9]{1,15}", text):
        raise InvalidValue(f"{quoted(text)} is not a number of bytes", "write plain digits, such as 1024")
    return int(text)


def _read_run_count(text: str) -> int:
    if not re.fullmatch("[0-9]{1,3}", text) or not 1 <= int(text) <= _MOST_RUNS_BEFORE_ALERT:
        raise InvalidValue(
            f"{quoted(text)} is not a number of runs from 1 to {_MOST_RUNS_BEFORE_ALERT}",
            "write it like alert-after=3, which alerts at the third unhealthy run in a row",
        )
    return int(text)


def _read_date(text: str) -> str:
    return str(parse_date(text))


def _read_rhythm(text: str) -> str:
    return str(parse_rhythm(text))


def _read_days_off(text: str) -> str:
    return str(parse_days_off(text) or NO_DAYS_OFF)


def _read_if_changed(text: str) -> bool | str:
    if text.lower() in ("true", "false"):
        return _read_switch(text)
    try:
        return _read_positive_duration(text)
    except InvalidValue as error:
        fix = "write if-changed=true, or if-changed=7d to run at least that often"
        raise InvalidValue(error.message, fix) from None


def _parse_if_changed(text: str) -> timedelta:
    if text == "true":
        return timedelta.max
    if text == "false":
        return timedelta()
    return parse_duration(text)


def _parse_channels(text: str) -> tuple[str, ...]:
    return tuple(text.split(","))


def _read_channels(text: str) -> str:
    names = [name.strip() for name in text.split(",")]
    if not all(re.fullmatch(r"\w[\w.-]*", name) for name in names):
        # The value is not repeated: it may be a webhook's URL.
        raise InvalidValue(
            "notify takes channel names, never a URL or an address",
            "name the channel in the dispatcher's settings, and write notify=NAME[,NAME]",
        )
    unique_names = dict.fromkeys(names)
    return ",".join(unique_names)


# From what a user has written to what the registry holds.
_READERS: Mapping[str, Callable[[str], OptionValue]] = {
    "timezone": canonical_zone,
    "ref": _read_ref,
    "deadline": _read_positive_duration,
    "spread": _read_duration,
    "skip-on-overtime": _read_switch,
    "once-per": _read_period,
    "idempotent": _read_switch,
    "artifact": _read_artifact,
    "artifact-min-bytes": _read_size,
    "max-runtime": _read_positive_duration,
    "notify": _read_channels,
    "alert-after": _read_run_count,
    "paused": _read_switch,
    "start": _read_date,
    "end": _read_date,
    "every": _read_rhythm,
    "except": _read_days_off,
    "if-changed": _read_if_changed,
}
# From what the registry holds to a field of Options, where the two differ.
_PARSERS: Mapping[str, Callable[[str], object]] = {
    "deadline": parse_duration,
    "spread": parse_duration,
    "max-runtime": parse_duration,
    "notify": _parse_channels,
    "start": parse_date,
    "end": parse_date,
    "every": parse_rhythm,
    "except": parse_days_off,
    "if-changed": _parse_if_changed,
}
_ATTRIBUTES = {"except": "days_off", "if-changed": "skip_unchanged_for"}
OPTION_NAMES = (*_READERS, "ignore")  # `ignore` concerns only the linter, and is not exported
