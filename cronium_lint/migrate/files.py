"""Reads workflows from disk for `migrate`, and writes them back."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from cronium_lint.base.errors import CroniumError
from cronium_lint.base.files import write_atomically
from cronium_lint.migrate.planner import plan
from cronium_lint.workflow.migration import Migration
from cronium_lint.workflow.paths import Target, read_bytes, workflow_files


def plan_folders(targets: Iterable[Target], *, reverse: bool) -> dict[str, Migration]:
    """By path, for each workflow that has something to move."""
    migrations = {}
    for target in targets:
        neighbours = {}
        for path in workflow_files(target.folder):
            with suppress(CroniumError):  # an error only for a file that was asked for, below
                neighbours[path.name] = read_bytes(path)
        for path in target.files():
            if migration := plan(neighbours.get(path.name) or read_bytes(path), neighbours, reverse=reverse):
                migrations[path.as_posix()] = migration
    return migrations


def write_migrations(migrations: Mapping[str, Migration], *, force: bool) -> None:
    written: list[str] = []
    for path, migration in migrations.items():
        if migration.content is not None and migration.status(force) == "migrated":
            try:
                write_atomically(Path(path), migration.content)
            except CroniumError as error:
                if not written:
                    raise
                fix = f"mend that and migrate again; already migrated: {', '.join(written)}"
                raise CroniumError(error.message, fix) from error
            written.append(path)
