"""Reads the workflows to migrate from disk, and writes them back."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from cronium_lint.base.errors import CroniumError
from cronium_lint.base.files import write_atomically
from cronium_lint.git.checkout import origin_name_at
from cronium_lint.migrate.planner import plan
from cronium_lint.workflow.location import link_problem
from cronium_lint.workflow.migration import Migration
from cronium_lint.workflow.paths import Target, is_linked, read_bytes
from cronium_lint.workflow.repository import Repository, WorkTree
from cronium_lint.workflow.source import Span


def plan_files(
    targets: Iterable[Target], *, reverse: bool, rewrite: bool, force: bool
) -> dict[str, Migration]:
    """Return the migration of each workflow that has something to move, by its path on disk.

    Two workflows may edit one file that both call. So each is planned as if those before it were written.
    """
    migrations = {}
    for target in targets:
        work_tree = WorkTree(target.folder, name=partial(origin_name_at, target.folder))
        contents = {work_tree.path_of(file.name): read_bytes(file) for file in target.files()}
        repository = Repository(work_tree, contents)
        for path in contents:
            file = work_tree.on_disk(path)
            migration = plan(path, repository, reverse=reverse, rewrite=rewrite)
            if migration is None:
                continue
            if is_linked(file):
                migration = Migration(migration.source, content=None, reasons=[link_problem(Span(0, 0))])
            if migration.status(force) == "migrated":
                repository.update(migration.contents(path))
            companions = {
                work_tree.on_disk(other).as_posix(): one for other, one in migration.companions.items()
            }
            migrations[file.as_posix()] = replace(migration, companions=companions)
    return migrations


def write_migrations(migrations: Mapping[str, Migration], *, reverse: bool, force: bool) -> None:
    """Write the workflows that aren't held or refused. If one fails, the error lists the files written."""
    written: list[str] = []
    for path, migration in migrations.items():
        if migration.status(force) != "migrated":
            continue
        # A rewritten companion works with either trigger, so it changes first and goes back last.
        contents = list(migration.contents(path).items())
        if reverse:
            contents.reverse()
        for file, content in contents:
            _write(file, content, written)
            written.append(file)


def _write(file: str, content: bytes, written: list[str]) -> None:
    try:
        write_atomically(Path(file), content)
    except CroniumError as error:
        if not written:
            raise
        fix = f"mend that and migrate again; already migrated: {', '.join(dict.fromkeys(written))}"
        raise CroniumError(error.message, fix) from error
