"""The YAML settings file: reading it, checking it against a schema, and expanding its ${VARIABLES}.

Errors name keys and never values, which may be credentials. The YAML and JSON Schema libraries are
imported on use, because they take longer to load than the rest of a short command takes to run.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cronium_lint.base.errors import CroniumError
from cronium_lint.base.setting_schemas import Schema
from cronium_lint.base.text import did_you_mean, listed, quoted

_VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)\}")

_MOST_MEGABYTES = 1
_MOST_BYTES = _MOST_MEGABYTES * 1_000_000
_MOST_NODES = 20_000
_MOST_LEVELS = 20


def read(path: Path, schema: Schema) -> dict[str, Any]:
    """Return the settings in a file, by name. One whose value is null counts as not set."""
    try:
        with path.open("rb") as file:
            content = file.read(_MOST_BYTES + 1)  # and no more, since a device or a pipe may never end
    except OSError as error:
        raise CroniumError(
            f"can't read the settings file {path}: {error.strerror}", "check --config or CRONIUM_CONFIG"
        ) from error
    origin = str(path)
    document = _parse_yaml(content, origin)
    if document is None:
        document = {}
    return _validate(document, schema, origin)


def read_nested(name: str, text: str, schema: Schema, origin: str) -> Any:
    """Return a setting's mapping or list from the JSON or YAML in a flag or an environment variable.

    It is checked just as if it were in the file.
    """
    document = {name: _parse_yaml(text, origin)}
    return _validate(document, schema, origin).get(name, {})


def expand_variables(value: Any, origin: str, environ: Mapping[str, str]) -> Any:
    """Return a value with each ${VARIABLE} in it replaced, also in nested mappings."""

    inserted = 0

    def look_up(match: re.Match[str]) -> str:
        nonlocal inserted
        variable = match[1]
        if not environ.get(variable):
            raise CroniumError(
                f"{origin} reads the environment variable {variable}, which is not set",
                "set it, or remove the setting",
            )
        inserted += len(environ[variable])
        if inserted > _MOST_BYTES:
            raise CroniumError(
                f"{origin} reads more than {_MOST_MEGABYTES} MB from the environment",
                "use fewer or shorter variables",
            )
        return environ[variable].strip()

    def expand(part: Any) -> Any:
        if isinstance(part, dict):
            return {key: expand(inner) for key, inner in part.items()}
        if isinstance(part, str):
            return _VARIABLE.sub(look_up, part)
        return part

    return expand(value)


def _parse_yaml(content: bytes | str, origin: str) -> Any:
    from ruamel.yaml import YAML
    from ruamel.yaml.constructor import DuplicateKeyError
    from ruamel.yaml.error import YAMLError

    if len(content) > _MOST_BYTES:
        raise CroniumError(
            f"{origin} is larger than {_MOST_MEGABYTES} MB", "check that it holds only cronium's settings"
        )
    loader = YAML(typ="safe", pure=True)
    loader.composer.warn_double_anchors = False  # the warning quotes both lines
    try:
        _check_limits(YAML(typ="safe", pure=True).parse(content), origin)
        return loader.load(content)
    except (YAMLError, ValueError, TypeError, LookupError, AssertionError) as error:
        # The parser's own message quotes the line, which may hold a credential.
        where = ""
        mark = getattr(error, "problem_mark", None)
        if mark:
            where = f" at line {mark.line + 1}"
        if isinstance(error, DuplicateKeyError):
            raise CroniumError(f"{origin} repeats a key{where}", "keep one of the two") from None
        if type(error) is ValueError:  # which comes with no line
            message = f"{origin} has a date or a number that can't be read"
            raise CroniumError(
                message, "check its dates, such as 2027-12-31, or put the value in quotes"
            ) from None
        raise CroniumError(
            f"{origin} is not valid YAML{where}",
            "save it as UTF-8, indent with spaces, and quote values that hold ': ' or start with a symbol",
        ) from None


@dataclass
class _Size:
    """How large a YAML node is with its aliases written out."""

    nodes: int = 1
    characters: int = 0
    levels: int = 0
    is_complete: bool = True

    def add(self, child: "_Size") -> None:
        self.nodes += child.nodes
        self.characters += child.characters
        self.levels = max(self.levels, child.levels + 1)


def _check_limits(events: Iterable[Any], origin: str) -> None:
    """Raise if the YAML with these parser events is too large or too deep to load.

    Aliases are measured and not expanded. That covers merge keys too, which copy what an alias names.
    """
    from ruamel.yaml.events import AliasEvent, CollectionEndEvent, CollectionStartEvent, ScalarEvent

    anchors: dict[str, _Size] = {}
    parents = [_Size(nodes=0)]  # the document, and then each collection that is open
    for event in events:
        line = event.start_mark.line + 1
        if isinstance(event, CollectionStartEvent):
            size = _Size(levels=1, is_complete=False)
            anchors[event.anchor] = size
            _check_depth(len(parents), origin, line)
            parents.append(size)
            continue

        if isinstance(event, CollectionEndEvent):
            size = parents.pop()
            size.is_complete = True
        elif isinstance(event, ScalarEvent):
            size = _Size(characters=len(event.value))
            anchors[event.anchor] = size
        elif isinstance(event, AliasEvent):
            size = anchors.get(event.anchor, _Size())  # the loader reports an unknown one
        else:
            continue

        if not size.is_complete:
            raise CroniumError(
                f"{origin} has an alias inside its own anchor at line {line}", "write the value out there"
            )
        open_collections = len(parents) - 1
        _check_depth(open_collections + size.levels, origin, line)
        parents[-1].add(size)
        _check_size(parents, origin, line)


def _check_depth(levels: int, origin: str, line: int) -> None:
    if levels > _MOST_LEVELS:
        raise CroniumError(
            f"{origin} is nested more than {_MOST_LEVELS} levels deep at line {line}",
            "check the brackets, indentation and aliases there",
        )


def _check_size(parents: list[_Size], origin: str, line: int) -> None:
    nodes = sum(parent.nodes for parent in parents)
    characters = sum(parent.characters for parent in parents)
    if nodes > _MOST_NODES:
        raise CroniumError(
            f"{origin} has more than {_MOST_NODES:,} keys and values by line {line}",
            "use fewer values or aliases, since an alias counts as all that it repeats",
        )
    if characters > _MOST_BYTES:
        raise CroniumError(
            f"{origin} is larger than {_MOST_MEGABYTES} MB with its aliases written out, by line {line}",
            "use fewer aliases, or shorten what they repeat",
        )


def _validate(document: Any, schema: Schema, origin: str) -> dict[str, Any]:
    """Return the document without its null settings, or raise its first violation of the schema."""
    from jsonschema import Draft202012Validator

    if isinstance(document, dict):
        document = {key: value for key, value in document.items() if value is not None}
    try:
        for violation in Draft202012Validator(schema).iter_errors(document):
            raise _explain(violation, origin)
    except ValueError:  # Python refuses to write such a number out, as a violation's message does
        raise CroniumError(f"{origin} has a number with too many digits", "shorten it, or quote it") from None
    return dict(document)


def _explain(violation: Any, origin: str) -> CroniumError:
    """Turn jsonschema's ValidationError, whose own message quotes the value, into our error."""
    path = [_part_in_words(part) for part in violation.absolute_path]
    if violation.validator == "additionalProperties":
        known = list(violation.schema["properties"])
        unknown = [str(key) for key in violation.instance if key not in known]
        return _unknown_setting(unknown[0], path, known, origin)

    subject = origin
    if path:
        dotted_name = ".".join(path)
        subject = f"{quoted(dotted_name)} in {origin}"
    return CroniumError(f"{subject} is not valid", f"give {violation.schema['description']}")


def _part_in_words(part: object) -> str:
    """Return a key as it is, and a list's index as people count."""
    if isinstance(part, int):
        return str(part + 1)
    return str(part)


def _unknown_setting(key: str, parents: list[str], known: list[str], origin: str) -> CroniumError:
    dotted_name = ".".join([*parents, key])
    message = f"{origin} has an unknown setting {quoted(dotted_name)}"
    if not parents and "token" in key.lower():
        variable = "GITHUB_TOKEN"
        if "registry" in key.lower():
            variable = "CRONIUM_REGISTRY_TOKEN"
        return CroniumError(message, f"remove it, and set the environment variable {variable}")
    return CroniumError(message, did_you_mean(key, known, f"the settings there are {listed(known)}"))
