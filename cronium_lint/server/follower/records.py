"""The registry's record of each repository, and how it can differ from what GitHub says."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from cronium_lint.base.errors import InvalidValue
from cronium_lint.base.text import listed, printable, quoted, shorten
from cronium_lint.model.entry import Entry
from cronium_lint.model.run import Identity
from cronium_lint.registry.document import Document, Workflows, read_record, record_folder, record_id
from cronium_lint.registry.export import Export
from cronium_lint.server.model.job import record_from_json, record_to_json

_LONGEST_NAME = 200
_MOST_FAULTS_NAMED = 5
_MOST_DIFFERENCES_NAMED = 10


@dataclass(frozen=True, slots=True)
class RegistryRecord:
    """What the registry says about one repository."""

    name: str  # as the registry spells it
    github_id: int | None
    text: str  # as JSON


@dataclass(frozen=True)
class Reading:
    """What was read from the registry."""

    records: dict[str, RegistryRecord]  # by lower-case name
    faults: dict[str, str]  # what is wrong with a record, by a printable form of its name


def read_records(document: Document, in_force: Mapping[str, str]) -> Reading:
    """Read every record. What can't be used is replaced by its last good form, which `in_force` has."""
    written = document["repositories"]
    spellings = defaultdict(list)
    for name in written:
        spellings[name.lower()].append(name)

    records = {}
    faults = {}
    for key, names in spellings.items():
        name = names[0]
        try:
            if len(names) > 1:
                message = f"it is also listed as {quoted(names[1], _LONGEST_NAME)}"
                raise InvalidValue(message, "sync the repository, which leaves one")
            records[key], fault = _read_record(name, written[name], in_force.get(key))
        except InvalidValue as error:
            fault = str(error)
            if key in in_force:
                records[key] = RegistryRecord(name, None, in_force[key])
        if fault:
            faults[printable(shorten(name, _LONGEST_NAME))] = printable(fault)
    return Reading(records, faults)


def _read_record(name: str, written: object, in_force: str | None) -> tuple[RegistryRecord, str]:
    """Return the record, and what is wrong with any of its workflows."""
    workflows, errors = read_record(name, written)
    fault = ""
    if errors:
        workflows.update(last_good(in_force, errors))
        lines = [f"{file}: {error}" for file, error in errors.items()]
        fault = listed(lines[:_MOST_FAULTS_NAMED])
    github_id = record_id(written)
    text = record_to_json(github_id, workflows, record_folder(written))
    return RegistryRecord(name, github_id, text), fault


def last_good(in_force: str | None, files: Collection[str]) -> Workflows:
    """Return the entries that these workflow files have in the record that is in force."""
    if not in_force or not files:
        return {}
    workflows = record_from_json(in_force).workflows
    return {file: entries for file, entries in workflows.items() if file in files}


def describe_wrong_id(record: RegistryRecord, identity: Identity) -> str | None:
    """Say what to do if the record was written for another repository that had this name."""
    if record.github_id in (None, identity.id):
        return None
    # A sync that doesn't know the id keeps the one that is listed, so the record has to go first.
    return (
        f"its entry is for repository {record.github_id}, but that name now belongs to {identity.id}. "
        f"If {record.github_id} was renamed, its jobs don't run until you sync it under its new name. "
        f"For this name, run 'cronium sync --remove {record.name}', and then sync it"
    )


def describe_disagreement(
    record: RegistryRecord | None, identity: Identity, on_branch: Workflows
) -> str | None:
    """Say how the registry differs from the default branch, if it does. Line numbers don't matter."""
    in_registry: Workflows = {}
    if record:
        wrong_id = describe_wrong_id(record, identity)
        if wrong_id:
            return wrong_id
        in_registry = record_from_json(record.text).workflows

    differing = _differing_files(in_registry, on_branch)
    if not differing:
        return None
    return (
        f"they differ in {listed(differing[:_MOST_DIFFERENCES_NAMED])}; the default branch is what runs. "
        "Sync the repository, and see in the registry's history who changed its entry"
    )


def workflows_on_branch(name: str, export: Export, in_force: str | None) -> Workflows:
    """Return the entries that a default branch calls for. A file with an error keeps its last good ones."""
    workflows, _ = read_record(name, {"workflows": dict(export.workflows)})
    workflows.update(last_good(in_force, export.errors))
    return workflows


def is_in_force(name: str, export: Export, in_force: str | None) -> bool:
    """Return whether the record that is in force says what a default branch does."""
    running: Workflows = {}
    if in_force:
        running = record_from_json(in_force).workflows
    return not _differing_files(running, workflows_on_branch(name, export, in_force))


def _differing_files(first: Workflows, second: Workflows) -> list[str]:
    differing = []
    for file in sorted({*first, *second}):
        if _without_lines(first.get(file, ())) != _without_lines(second.get(file, ())):
            differing.append(file)
    return differing


def _without_lines(entries: tuple[Entry, ...]) -> list[object]:
    return [(entry.schedule, entry.options) for entry in entries]
