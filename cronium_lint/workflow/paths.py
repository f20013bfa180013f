"""Workflow files on disk: finding them, and reading their bytes."""

import os
from collections.abc import Iterable, Sequence
from io import FileIO
from pathlib import Path, PurePath
from typing import NamedTuple

from cronium_lint.base.errors import CroniumError
from cronium_lint.model.forge import GITHUB_FOLDER, WORKFLOW_FOLDERS, Forge
from cronium_lint.workflow.source import LARGEST_WORKFLOW

_MOST_BYTES_READ = 8 * LARGEST_WORKFLOW  # enough to tell whether an oversized file is annotated


class Target(NamedTuple):
    """A folder of workflows, or only some of its files."""

    folder: Path
    names: frozenset[str] | None = None  # None for the whole folder

    def files(self) -> list[Path]:
        if self.names is None:
            return workflow_files(self.folder)
        return [self.folder / name for name in sorted(self.names)]


def find_targets(paths: Iterable[Path], searched: Sequence[str] = (GITHUB_FOLDER,)) -> list[Target]:
    """Return one target for each folder. A path may be a file, a folder of workflows or a repository.

    `searched` names the folders to look for in a repository.
    """
    # Folders are matched by their resolved paths, as one may be spelt in several ways.
    folders: dict[Path, Path] = {}
    file_names: dict[Path, set[str]] = {}
    whole_folders: set[Path] = set()
    for path in paths:
        if path.is_dir():
            for folder in _workflow_folders(path, searched):
                resolved = folder.resolve()
                # One server's folder may be a link to the other's, and then only the real one counts.
                if resolved not in folders or not is_linked_folder(folder):
                    folders[resolved] = folder
                whole_folders.add(resolved)
        elif path.exists():
            resolved = path.parent.resolve()
            folders.setdefault(resolved, path.parent)
            file_names.setdefault(resolved, set()).add(path.name)
        elif not path.is_symlink():  # a link to nothing has no annotations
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
    return [folder / name for name in workflow_names(folder)]


def workflow_names(folder: Path) -> list[str]:
    """Return the names of the workflows directly in the folder, sorted. GitHub doesn't read subfolders."""
    try:
        with os.scandir(folder) as entries:
            return sorted(entry.name for entry in entries if is_workflow_name(entry.name) and entry.is_file())
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise CroniumError(f"can't list {folder}: {error.strerror}", "check its permissions") from error


def read_bytes(path: Path | str) -> bytes:
    """Return a file's content, cut short if it is far too large for a workflow."""
    try:
        with FileIO(path) as file:
            # Reading with a limit allocates all of it, which would be slow for every small file.
            if os.fstat(file.fileno()).st_size > _MOST_BYTES_READ:
                return file.read(_MOST_BYTES_READ)
            return file.read()
    except OSError as error:
        raise CroniumError(f"can't read {path}: {error.strerror}", "check its permissions") from error


def standard_name(folder: Path) -> str | None:
    """Return ".github/workflows" or ".gitea/workflows" if the folder is one of these."""
    name = "/".join(folder.absolute().parts[-2:])
    if name in WORKFLOW_FOLDERS:
        return name
    return None


def is_linked(path: Path) -> bool:
    """Return whether a workflow is a symbolic link or lies in a linked folder, so that no server runs it."""
    return path.is_symlink() or is_linked_folder(path.parent)


def is_linked_folder(folder: Path) -> bool:
    """Return whether a repository's folder of workflows is a symbolic link, or .github or .gitea is."""
    return standard_name(folder) is not None and (folder.is_symlink() or folder.parent.is_symlink())


def linked_names(folder: Path) -> set[str]:
    """Return the names in a folder for which `is_linked` holds. It is faster than asking about each."""
    if not folder.is_dir():
        return set()
    all_are_linked = is_linked_folder(folder)
    with os.scandir(folder) as entries:
        return {entry.name for entry in entries if all_are_linked or entry.is_symlink()}


def folder_read_by(forge: Forge, root: Path) -> str:
    """Return the folder in which a server finds the workflows of the work tree at `root`."""
    for name in forge.folders:
        folder = root / name
        # git keeps no empty folder, so the server never sees one.
        if folder.is_dir() and not is_linked_folder(folder) and any(folder.iterdir()):
            return name
    return GITHUB_FOLDER


def _workflow_folders(path: Path, searched: Sequence[str]) -> list[Path]:
    """Return the folders of workflows in a repository, in .github or in .gitea, or else the path itself."""
    folders = [path / name for name in searched if (path / name).is_dir()]
    if (path / ".git").exists() and path / GITHUB_FOLDER not in folders:
        folders.insert(0, path / GITHUB_FOLDER)  # whose workflows may just have been deleted
    if folders:
        return folders
    if standard_name(path / "workflows") or standard_name(path.resolve() / "workflows"):
        return [path / "workflows"]
    return [path]
