"""The registry file's format.

A registry is handled as plain JSON data, so that what a newer release wrote survives a sync by this one.
Its "repositories" object holds a record for each repository, with its "workflows" and optionally its "id"
and their "folder".
"""

import json
import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

from cronium_lint.base.errors import CroniumError, InvalidValue
from cronium_lint.base.text import quoted, shorten
from cronium_lint.model.entry import MOST_ANNOTATIONS, Entry, entry_from_json
from cronium_lint.model.forge import GITEA_FOLDER, GITHUB_FOLDER
from cronium_lint.model.names import is_repository_name, is_workflow_file
from cronium_lint.schedule.days_off import check_regions

VERSION = 1
LARGEST_REGISTRY = 128 * 1024 * 1024

Document = dict[str, Any]
Workflows = Mapping[str, tuple[Entry, ...]]

_LONE_SURROGATE = re.compile(r"[\ud800-\udfff]")

# The setting may point at a file that matters, such as the ledger, so never advise deleting it.
_RESTORE_ADVICE = "check the registry setting; if it is right, restore the file, or sync into a new one"


class RegistryError(CroniumError):
    """A registry that can't be read or written."""


class RegistryUnreachable(RegistryError):
    """A registry that couldn't be accessed. Its content may be fine."""


def empty_registry() -> Document:
    return {"version": VERSION, "repositories": {}}


def check_size(size: int, where: str) -> None:
    if size > LARGEST_REGISTRY:
        raise RegistryError(f"the registry {where} is larger than 128 MiB", "split it between dispatchers")


def parse_registry(content: bytes, where: str) -> Document:
    """Return the registry in `content`, or raise RegistryError. Its records are left for `read_record`."""
    try:
        document = json.loads(content, object_pairs_hook=_dict_without_repeats)
    except (ValueError, RecursionError) as error:
        cause = str(error)
        if not content.strip():
            cause = "it is empty"
        raise RegistryError(f"the registry {where} is not valid JSON: {cause}", _RESTORE_ADVICE) from None
    if not isinstance(document, dict):
        raise _not_a_registry(where)

    # Types are compared exactly, because both True and 1.0 equal 1.
    version = document.get("version")
    if type(version) is int and version > VERSION:
        raise RegistryError(
            f"the registry {where} has version {version}, from a newer cronium", "upgrade cronium"
        )
    if not isinstance(document.get("repositories"), dict):
        raise _not_a_registry(where)
    if type(version) in (float, str):
        written = shorten(json.dumps(version), 20)
        raise RegistryError(
            f'the registry {where} has "version": {written}, not an integer',
            f'write "version": {VERSION}, with no quotes and no decimal point',
        )
    if type(version) is not int or version != VERSION:
        raise _not_a_registry(where)
    return document


def _not_a_registry(where: str) -> RegistryError:
    message = f'{where} is not a registry: it needs "version": {VERSION} and a "repositories" object'
    return RegistryError(message, _RESTORE_ADVICE)


def _dict_without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Build a JSON object, and refuse a repeated key. After a bad merge, the last would silently win."""
    result = dict(pairs)
    if len(result) < len(pairs):
        counts = Counter(key for key, _ in pairs)
        repeated = [key for key in result if counts[key] > 1]
        raise ValueError(f"{quoted(repeated[0])} appears twice")
    return result


def dump_registry(document: Document) -> bytes:
    text = json.dumps(document, indent=2, sort_keys=True, ensure_ascii=False)
    return (text + "\n").encode(errors="backslashreplace")


def record_id(record: object) -> int | None:
    """Return the repository id in a record, or None if it has none or is malformed."""
    if not isinstance(record, dict):
        return None
    repository_id = record.get("id")
    if type(repository_id) is not int:
        return None
    return repository_id


def record_folder(record: object) -> str:
    """Return the folder that a record's workflows are in. Only messages use it."""
    if isinstance(record, dict) and record.get("folder") == GITEA_FOLDER:
        return GITEA_FOLDER
    return GITHUB_FOLDER


def record_workflows(record: object) -> dict[str, Any]:
    """Return a record's unchecked entries by workflow. A malformed record has none."""
    if not isinstance(record, dict):
        return {}
    workflows = record.get("workflows")
    if not isinstance(workflows, dict):
        return {}
    return workflows


def read_record(name: str, record: object) -> tuple[dict[str, tuple[Entry, ...]], dict[str, str]]:
    """Return the entries of a repository's usable workflows, and the error of each of the others.

    Raise InvalidValue if the record as a whole is malformed.
    """
    if not is_repository_name(name):
        raise InvalidValue(f"{quoted(name)} is not an owner/name")
    if not isinstance(record, dict) or not isinstance(record.get("workflows"), dict):
        raise InvalidValue('it has no "workflows" object')

    usable = {}
    errors = {}
    for workflow, written in record["workflows"].items():
        try:
            entries = _read_entries(workflow, written)
        except InvalidValue as error:
            errors[workflow] = str(error)
            continue
        if entries:
            usable[workflow] = entries
    return usable, errors


def _read_entries(workflow: str, written: object) -> tuple[Entry, ...]:
    if not is_workflow_file(workflow):
        raise InvalidValue("that is not a workflow's file name")
    if not isinstance(written, list) or len(written) > MOST_ANNOTATIONS:
        raise InvalidValue(f"its entries are not a list of at most {MOST_ANNOTATIONS}")
    entries = tuple(map(entry_from_json, written))
    for entry in entries:
        _check_for_lone_surrogates(entry)
        check_regions(entry.options.days_off)
    return entries


def _check_for_lone_surrogates(entry: Entry) -> None:
    """Refuse what JSON's escapes can spell, but no UTF-8 can hold."""
    for name, value in entry.options.written.items():
        if _LONE_SURROGATE.search(f"{name}={value}"):
            raise InvalidValue(f"the option {quoted(name)} is not valid Unicode", "sync the repository again")
