"""Reads the workflows to migrate from disk, and writes them back."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from cronium_lint.base.errors import CroniumError
from cronium_lint.base.files import write_atomically
from cronium_lint.migrate.planner import plan
from cronium_lint.workflow.migration import Migration
from cronium_lint.workflow.paths import Target, read_bytes, workflow_files


def plan_files(targets: Iterable[Target], *, reverse: bool) -> dict[str, Migration]:
    """Return the migration of each workflow that has something to move, by its path."""
    migrations = {}
    for target in targets:
        neighbours = _read_folder(target.folder)
        for path in target.files():
            # An unreadable file is an error only if it was asked for, so it is read again here.
            content = neighbours.get(path.name) or read_bytes(path)
            migration = plan(content, neighbours, reverse=reverse)
            if migration:
                migrations[path.as_posix()] = migration
    return migrations


def write_migrations(migrations: Mapping[str, Migration], *, force: bool) -> None:
    """Write the workflows that aren't held or refused. If one fails, the error lists those written."""
    written: list[str] = []
    for path, migration in migrations.items():
        if migration.content is None or migration.status(force) != "migrated":
            continue
        try:
            write_atomically(Path(path), migration.content)
        except CroniumError as error:
            if not written:
                raise
            fix = f"mend that and migrate again; already migrated: {', '.join(written)}"
            raise CroniumError(error.message, fix) from error
        written.append(path)


def _read_folder(folder: Path) -> dict[str, bytes]:
    """Return the content of each readable workflow in a folder, by its name."""
    contents = {}
    for path in workflow_files(folder):
        with suppress(CroniumError):
            contents[path.name] = read_bytes(path)
    return contents
