"""The YAML settings file: reading it, checking it against a schema, and expanding its ${VARIABLES}.

Errors name keys and never values, which may be credentials. The YAML and JSON Schema libraries are
imported on use, because they take longer to load than the rest of a short command takes to run.
"""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cronium_lint.base.errors import CroniumError
from cronium_lint.base.setting_schemas import Schema
from cronium_lint.base.text import did_you_mean, listed, quoted

_VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)\}")


def read(path: Path, schema: Schema) -> dict[str, Any]:
    """Return the settings in a file, by name. One whose value is null counts as not set."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise CroniumError(
            f"can't read the settings file {path}: {error.strerror}", "check --config or CRONIUM_CONFIG"
        ) from error
    origin = str(path)
    document = _parse_yaml(content, origin)
    if document is None:
        document = {}
    return _validate(document, schema, origin)


def read_mapping(name: str, text: str, schema: Schema, origin: str) -> Any:
    """Return a setting's mapping from the JSON or YAML in a flag or an environment variable.

    It is checked just as if it were in the file.
    """
    document = {name: _parse_yaml(text, origin)}
    return _validate(document, schema, origin).get(name, {})


def expand_variables(value: Any, origin: str, environ: Mapping[str, str]) -> Any:
    """Return a value with each ${VARIABLE} in it replaced, also in nested mappings."""

    def look_up(match: re.Match[str]) -> str:
        variable = match[1]
        if not environ.get(variable):
            raise CroniumError(
                f"{origin} reads the environment variable {variable}, which is not set",
                "set it, or remove the setting",
            )
        return environ[variable].strip()

    if isinstance(value, dict):
        return {key: expand_variables(inner, origin, environ) for key, inner in value.items()}
    if isinstance(value, str):
        return _VARIABLE.sub(look_up, value)
    return value


def _parse_yaml(content: bytes | str, origin: str) -> Any:
    from ruamel.yaml import YAML
    from ruamel.yaml.constructor import DuplicateKeyError
    from ruamel.yaml.error import YAMLError

    try:
        return YAML(typ="safe", pure=True).load(content)
    except (YAMLError, ValueError, TypeError, RecursionError) as error:
        # The parser's own message quotes the line, which may hold a credential.
        where = ""
        mark = getattr(error, "problem_mark", None)
        if mark:
            where = f" at line {mark.line + 1}"
        if isinstance(error, DuplicateKeyError):
            raise CroniumError(f"{origin} repeats a key{where}", "keep one of the two") from None
        raise CroniumError(
            f"{origin} is not valid YAML{where}",
            "save it as UTF-8, indent with spaces, and quote values that hold ': ' or start with a symbol",
        ) from None


def _validate(document: Any, schema: Schema, origin: str) -> dict[str, Any]:
    """Return the document without its null settings, or raise its first violation of the schema."""
    from jsonschema import Draft202012Validator

    if isinstance(document, dict):
        document = {key: value for key, value in document.items() if value is not None}
    for violation in Draft202012Validator(schema).iter_errors(document):
        raise _explain(violation, origin)
    return dict(document)


def _explain(violation: Any, origin: str) -> CroniumError:
    """Turn jsonschema's ValidationError, whose own message quotes the value, into our error."""
    path = [str(part) for part in violation.absolute_path]
    if violation.validator == "additionalProperties":
        known = list(violation.schema["properties"])
        unknown = [str(key) for key in violation.instance if key not in known]
        return _unknown_setting(unknown[0], path, known, origin)

    subject = origin
    if path:
        dotted_name = ".".join(path)
        subject = f"{quoted(dotted_name)} in {origin}"
    return CroniumError(f"{subject} is not valid", f"give {violation.schema['description']}")


def _unknown_setting(key: str, parents: list[str], known: list[str], origin: str) -> CroniumError:
    dotted_name = ".".join([*parents, key])
    message = f"{origin} has an unknown setting {quoted(dotted_name)}"
    if not parents and "token" in key.lower():
        variable = "GITHUB_TOKEN"
        if "registry" in key.lower():
            variable = "CRONIUM_REGISTRY_TOKEN"
        return CroniumError(message, f"remove it, and set the environment variable {variable}")
    return CroniumError(message, did_you_mean(key, known, f"the settings there are {listed(known)}"))
