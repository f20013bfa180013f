"""Workflow files on disk: finding them, and reading their bytes."""

import os
from collections.abc import Iterable
from pathlib import Path, PurePath
from typing import NamedTuple

from cronium_lint.base.errors import CroniumError
from cronium_lint.workflow.source import LARGEST_WORKFLOW

WORKFLOWS_FOLDER = ".github/workflows"

_MOST_BYTES_READ = 8 * LARGEST_WORKFLOW  # enough to tell whether an oversized file is annotated


class Target(NamedTuple):
    """A folder of workflows, or only some of its files."""

    folder: Path
    names: frozenset[str] | None = None  # None for the whole folder

    def files(self) -> list[Path]:
        if self.names is None:
            return workflow_files(self.folder)
        return [self.folder / name for name in sorted(self.names)]


def find_targets(paths: Iterable[Path]) -> list[Target]:
    """Return one target for each folder. A path may be a file, a folder of workflows or a repository."""
    # Folders are matched by their resolved paths, as one may be spelt in several ways.
    folders: dict[Path, Path] = {}
    file_names: dict[Path, set[str]] = {}
    whole_folders: set[Path] = set()
    for path in paths:
        if path.is_dir():
            folder = _workflows_folder(path)
            resolved = folder.resolve()
            folders[resolved] = folder
            whole_folders.add(resolved)
        elif path.exists():
            resolved = path.parent.resolve()
            folders.setdefault(resolved, path.parent)
            file_names.setdefault(resolved, set()).add(path.name)
        else:
            raise CroniumError(f"{path} does not exist", "give a workflow, a folder of them or a repository")

    targets = []
    for resolved, folder in folders.items():
        if resolved in whole_folders:
            targets.append(Target(folder))
        else:
            targets.append(Target(folder, frozenset(file_names[resolved])))
    return targets


def is_workflow_name(name: str | PurePath) -> bool:
    return str(name).endswith((".yml", ".yaml"))


def workflow_files(folder: Path) -> list[Path]:
    """Return the workflows directly in the folder, sorted by name. GitHub doesn't read subfolders."""
    try:
        with os.scandir(folder) as entries:
            names = [entry.name for entry in entries if is_workflow_name(entry.name) and entry.is_file()]
    except FileNotFoundError:
        return []
    except OSError as error:
        raise CroniumError(f"can't list {folder}: {error.strerror}", "check its permissions") from error
    return [folder / name for name in sorted(names)]


def read_bytes(path: Path) -> bytes:
    """Return a file's content, cut short if it is far too large for a workflow."""
    try:
        with path.open("rb") as file:
            # Reading with a limit allocates all of it, which would be slow for every small file.
            if os.fstat(file.fileno()).st_size > _MOST_BYTES_READ:
                return file.read(_MOST_BYTES_READ)
            return file.read()
    except OSError as error:
        raise CroniumError(f"can't read {path}: {error.strerror}", "check its permissions") from error


def _workflows_folder(path: Path) -> Path:
    if (path / WORKFLOWS_FOLDER).is_dir() or (path / ".git").exists():
        return path / WORKFLOWS_FOLDER
    if path.resolve().name == ".github":
        return path / "workflows"
    return path
