"""The linter's engine: reads the workflows and their base, and runs every rule on each."""

import logging
import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from posixpath import basename
from typing import TYPE_CHECKING, NamedTuple

from cronium_lint.base.errors import CroniumError
from cronium_lint.git.checkout import Checkout, find_checkout, origin_name_at
from cronium_lint.lint.base import BaseRequest, BaseUnavailable, folder_in, match_renames, read_base
from cronium_lint.lint.context import RuleContext, Version
from cronium_lint.lint.findings import Change, Finding, Report, locate
from cronium_lint.lint.folders import FolderUse, use_of
from cronium_lint.lint.ignores import is_ignored, unused_ignores
from cronium_lint.lint.rules import CHECKS
from cronium_lint.model.rules import RULES
from cronium_lint.workflow.location import as_linked
from cronium_lint.workflow.paths import (
    Target,
    is_linked_folder,
    is_workflow_name,
    linked_names,
    read_bytes,
    workflow_names,
)
from cronium_lint.workflow.problem import Problem, Unreadable
from cronium_lint.workflow.read import Workflow, parse_source, read_workflow
from cronium_lint.workflow.repository import Repository, WorkTree

if TYPE_CHECKING:  # only --config loads it
    from cronium_lint.lint.dispatcher_config import DispatcherConfig

log = logging.getLogger(__name__)


class _Folder(NamedTuple):
    """What was read of a target's folder."""

    contents: dict[str, bytes]  # of the target's files, by name
    present: set[str]  # the names of all its workflows
    links: set[str]  # the names that are reached through a symbolic link


class _File(NamedTuple):
    """A workflow file as it is, and as it was at the base."""

    path: str
    content: bytes  # empty if it was deleted
    old_content: bytes | None  # empty if it is new, and None if there is no base to compare with
    folder_use: FolderUse
    repository: Repository
    path_in_repository: str
    linked: bool = False
    renamed: bool = False
    deleted: bool = False
    base_error: str | None = None  # why the base that was asked for can't be read


def lint(
    targets: Sequence[Target],
    base: BaseRequest,
    now: datetime,
    ignore: Collection[str],
    *,
    staged: bool,
    config: "DispatcherConfig | None" = None,
) -> Report:
    """Check the workflows of `targets`. `ignore` names the rules to silence in all of them."""
    findings: list[Finding] = []
    changes: list[Change] = []
    workflow_count = 0
    schedule_count = 0
    ignored_count = 0
    base_errors: list[str] = []
    reported_base_errors: set[str] = set()

    for file in _read_targets(targets, base, staged=staged):
        context = _context_for(file, now, config)
        workflow = context.workflow
        if not file.deleted:
            workflow_count += 1
        schedule_count += len(workflow.schedules)

        problems = _run_rules(context, file, config)
        # An unreadable base is reported once, on the first schedule that goes unchecked for it.
        if file.base_error and file.base_error not in reported_base_errors:
            base_errors.append(file.base_error)
            if workflow.schedules:
                problems.append(_base_unavailable(file.base_error, workflow))
                reported_base_errors.add(file.base_error)

        for problem in sorted(problems, key=lambda problem: problem.span.start):
            if _is_silenced(problem, workflow, ignore):
                ignored_count += 1
            else:
                findings.append(locate(problem, file.path, workflow.source))

        change = _change_in(context, file)
        if change:
            changes.append(change)

    for base_error in dict.fromkeys(base_errors):
        if base_error not in reported_base_errors:
            log.warning("%s, so removed schedules went unchecked", base_error)
    return Report(
        now, findings, changes, workflows=workflow_count, schedules=schedule_count, ignored=ignored_count
    )


def _read_targets(targets: Sequence[Target], base: BaseRequest, *, staged: bool) -> Iterator[_File]:
    for target in targets:
        checkout = find_checkout(target.folder)
        if staged:
            folder = _read_staged(checkout, target)
        else:
            folder = _read_work_tree(target)
        yield from _pair_with_base(base, checkout, target, folder)


def _read_work_tree(target: Target) -> _Folder:
    present = workflow_names(target.folder)
    names = present if target.names is None else sorted(target.names)
    prefix = _prefix_of(target)  # making a Path costs more than reading a small file
    contents = {name: read_bytes(prefix + name) for name in names}
    return _Folder(contents, {*present, *names}, linked_names(target.folder))


def _prefix_of(target: Target) -> str:
    """Return what stands before a file's name in its path."""
    if target.folder == Path():
        return ""
    return f"{target.folder.as_posix()}/"


def _read_staged(checkout: Checkout | None, target: Target) -> _Folder:
    """Return the folder as the next commit would have it.

    A link may lead anywhere, so what it leads to is read from the disk.
    """
    if is_linked_folder(target.folder):
        return _read_work_tree(target)
    if checkout is None:
        raise CroniumError(f"{target.folder} is not in a git repository", "leave out --staged")
    staged = checkout.list_staged(folder_in(checkout, target))
    blob_ids = {name: blob_id for name, blob_id in staged.files.items() if is_workflow_name(name)}
    contents = checkout.read_blobs(blob_ids)
    for name, destination in checkout.read_blobs(staged.links).items():
        path = target.folder / os.fsdecode(destination)
        if is_workflow_name(name) and path.is_file():
            contents[name] = read_bytes(path)

    present = set(contents)
    if target.names:
        contents = {name: content for name, content in contents.items() if name in target.names}
    return _Folder(contents, present, set(staged.links))


def _pair_with_base(
    base: BaseRequest, checkout: Checkout | None, target: Target, folder: _Folder
) -> Iterator[_File]:
    """Yield each file with its version at the base and, for a whole folder, the files that were deleted."""
    contents, present, links = folder
    use = use_of(target.folder, base.environ)
    work_tree = WorkTree(target.folder, name=partial(origin_name_at, target.folder))
    repository = Repository(work_tree, {work_tree.path_of(name): one for name, one in contents.items()})
    base_error = None
    try:
        old_contents = read_base(base, checkout, target, contents, present)
    except BaseUnavailable as error:
        old_contents = {}
        base_error = str(error)
    has_base = checkout is not None and base_error is None

    added = {name: content for name, content in contents.items() if name not in old_contents}
    removed = {name: content for name, content in old_contents.items() if name not in present}
    renames = match_renames(added, removed)

    prefix = _prefix_of(target)
    for name, content in contents.items():
        old_content = None
        if has_base:
            old_name = renames.get(name, name)
            old_content = old_contents.get(old_name, b"")
        yield _File(
            prefix + name,
            content,
            old_content,
            use,
            repository,
            work_tree.path_of(name),
            linked=name in links,
            renamed=name in renames,
            base_error=base_error,
        )

    if target.names is None:
        deleted = set(removed) - set(renames.values())
        for name in sorted(deleted):
            yield _File(
                prefix + name, b"", removed[name], use, repository, work_tree.path_of(name), deleted=True
            )


def _context_for(file: _File, now: datetime, config: "DispatcherConfig | None") -> RuleContext:
    context = _context_as_written(file, now)
    if config and context.workflow.schedules:
        return config.with_defaults(context)
    return context


def _context_as_written(file: _File, now: datetime) -> RuleContext:
    workflow = read_workflow(file.content, file.folder_use.forge)
    if file.linked:
        workflow = as_linked(workflow)
    context = RuleContext(workflow, file.path_in_repository, file.repository, now)
    if file.old_content is None or file.old_content == file.content:
        return context
    old_workflow = read_workflow(file.old_content, file.folder_use.forge)
    if not old_workflow.schedules and not workflow.schedules:
        return context
    before = Version.of(_with_root(old_workflow, file.old_content))
    return replace(context, workflow=_with_root(workflow, file.content), before=before, renamed=file.renamed)


def _with_root(workflow: Workflow, content: bytes) -> Workflow:
    """Return `workflow` with its YAML parsed, if that is possible.

    A file without annotations is not parsed when it is read, but its native schedules count in a comparison.
    """
    if workflow.root is not None:
        return workflow
    try:
        tree = parse_source(workflow.source, len(content))
    except Unreadable:
        return workflow
    return workflow._replace(root=tree.root)


def _run_rules(context: RuleContext, file: _File, config: "DispatcherConfig | None") -> list[Problem]:
    """Return a workflow's errors and warnings, including those that are ignored."""
    workflow = context.workflow
    if not workflow.schedules and context.before is None:
        return list(workflow.errors)
    warnings: list[Problem] = []
    for check in CHECKS:
        warnings.extend(check(context))
    if config and workflow.schedules:
        warnings.extend(config.check(context))
    folder_problem = file.folder_use.problem_with(basename(file.path), workflow)
    if folder_problem:
        warnings.append(folder_problem)
    distinct_warnings = list(dict.fromkeys(warnings))
    return [*workflow.errors, *distinct_warnings, *unused_ignores(distinct_warnings, workflow)]


def _change_in(context: RuleContext, file: _File) -> Change | None:
    """Return how a workflow's schedules differ from the base's, if it is valid and they do."""
    before = context.before
    if before is None or context.workflow.errors or before.does_same_as(context.after):
        return None
    from cronium_lint.lint.rules.reschedule import unprevented_hazards  # only a changed file loads it

    return Change(file.path, before, context.after, unprevented_hazards(context))


def _is_silenced(problem: Problem, workflow: Workflow, ignore: Collection[str]) -> bool:
    if RULES[problem.rule].severity == "error":
        return False
    return problem.rule in ignore or is_ignored(problem.rule, problem.span, workflow)


def _base_unavailable(base_error: str, workflow: Workflow) -> Problem:
    message = f"{base_error}, so moved schedules went unchecked"
    help = "pass --fetch-base, check out with fetch-depth: 2, or name another commit with --base"
    return Problem("base-unavailable", workflow.schedules[0].span, message, help)
