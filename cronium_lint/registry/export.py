"""Exporting: turning a repository's workflow files into its record, and merging records into the registry."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from cronium_lint.model.forge import GITHUB_FOLDER, Forge
from cronium_lint.model.names import is_workflow_file
from cronium_lint.model.options import SWITCHES
from cronium_lint.model.workflow_error import WorkflowError
from cronium_lint.registry.document import Document, record_id, record_workflows
from cronium_lint.workflow.location import as_linked
from cronium_lint.workflow.read import Workflow, read_workflow

# These are plain searches, since the line or the whole file may not parse.
_ANNOTATION_LINE = re.compile(r"\s*+#\s*+cronium\b", re.IGNORECASE)
_NAME = r"[\w.-]{1,100}+"
_NOTIFY = re.compile(
    rf"\bnotify\s*+[=:][\s'\"]*+(?P<names>{_NAME}(?:,\s*+{_NAME}(?!\s*+=))*+)", re.IGNORECASE
)
_MOST_CHANNELS = 10


@dataclass(frozen=True)
class Export:
    """What was read from a folder of workflows. Both mappings are by file name."""

    workflows: Mapping[str, list[Any]]  # the entries, as JSON
    errors: Mapping[str, WorkflowError]
    folder: str = GITHUB_FOLDER
    links: Collection[str] = ()  # the names that are symbolic links, and so keep no last good entries


@dataclass(frozen=True)
class RepositoryExport:
    """An Export, and the repository that it is from."""

    name: str
    id: int | None
    export: Export | None  # None if its workflows couldn't be read
    source: str = ""  # for a clone, which part of it was read, in words
    warnings: Sequence[str] = ()  # for a clone, about annotations in a folder that its server ignores
    # For a scan, what was read.
    default_branch: str | None = None
    commit: str | None = None


def export_files(
    files: Mapping[str, bytes],
    forge: Forge = Forge.GITHUB,
    folder: str = GITHUB_FOLDER,
    links: Collection[str] = (),
) -> Export:
    """Export workflows, which are given by file name. Those without annotations are left out."""
    workflows = {}
    errors = {}
    for name, content in sorted(files.items()):
        workflow = read_workflow(content, forge)
        if name in links:
            workflow = as_linked(workflow)
        if workflow.errors:
            errors[name] = _first_error(workflow)
        elif workflow.entries and not is_workflow_file(name):
            errors[name] = WorkflowError(1, "its file name holds a control character", "rename it")
        elif workflow.entries:
            workflows[name] = [entry.to_json() for entry in workflow.entries]
    return Export(workflows, errors, folder, links)


def _first_error(workflow: Workflow) -> WorkflowError:
    problem = workflow.errors[0]
    line, _ = workflow.source.position(problem.span.start)
    channels = _channels_named_in(workflow.source.text)
    return WorkflowError(line, f"{problem.message} [{problem.rule}]", problem.help, channels)


def _channels_named_in(text: str) -> tuple[str, ...]:
    """Return the channels in a broken workflow's notify= options, so that its owners can be told."""
    names: list[str] = []
    for line in text.splitlines():
        if not _ANNOTATION_LINE.match(line):
            continue
        notify = _NOTIFY.search(line)
        if notify:
            names += notify["names"].replace(",", " ").split()
    distinct_names = tuple(name for name in dict.fromkeys(names) if name not in SWITCHES)
    return distinct_names[:_MOST_CHANNELS]


def with_repositories(
    document: Document, read: Iterable[RepositoryExport], gone: Collection[str] = ()
) -> Document:
    """Return the registry with new records for the repositories that were `read`, and without those `gone`.

    A record is matched to its repository by id before name, so that it follows a rename.
    """
    old_records = document["repositories"]
    names_by_lower_case = {name.lower(): name for name in old_records}
    names_by_id: dict[int | None, str] = {}
    for name, record in old_records.items():
        repository_id = record_id(record)
        if repository_id is not None:
            names_by_id[repository_id] = name

    dropped = {name.lower() for name in gone}
    new_records = {}
    for repository in read:
        dropped.add(repository.name.lower())
        old_record = None
        old_name = names_by_id.get(repository.id) or names_by_lower_case.get(repository.name.lower())
        if old_name:
            dropped.add(old_name.lower())
            old_record = old_records[old_name]
        record = _updated_record(repository, old_record)
        if record:
            new_records[repository.name] = record

    records = {name: record for name, record in old_records.items() if name.lower() not in dropped}
    records.update(new_records)
    return {**document, "repositories": records}


def _updated_record(repository: RepositoryExport, old_record: Any) -> Any:
    """Return a repository's record, or None if it has no jobs. What couldn't be read stays as it was."""
    old_id = record_id(old_record)
    if repository.id and old_id is not None and old_id != repository.id:
        old_record = None  # a new repository under an old name inherits nothing
    if repository.export is None:
        return old_record

    workflows = dict(repository.export.workflows)
    for name, last_good_entries in record_workflows(old_record).items():
        if name in repository.export.errors and name not in repository.export.links:
            workflows[name] = last_good_entries
    if not workflows:
        return None

    record: dict[str, Any] = {"workflows": workflows}
    repository_id = repository.id or old_id
    if repository_id:
        record["id"] = repository_id
    if repository.export.folder != GITHUB_FOLDER:
        record["folder"] = repository.export.folder
    return record


def jobs_in(document: Document) -> dict[str, Any]:
    """Return each job's entries as JSON, by the job's name."""
    jobs = {}
    for repository, record in document["repositories"].items():
        for workflow, entries in record_workflows(record).items():
            jobs[f"{repository}/{workflow}"] = entries
    return jobs
