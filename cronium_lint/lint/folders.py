"""Works out, without asking it, what a repository's server makes of a folder of workflows."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from cronium_lint.git.checkout import find_checkout
from cronium_lint.model.forge import GITEA_FOLDER, GITHUB_FOLDER, Forge, forge_at
from cronium_lint.workflow.location import ignored_folder_problem
from cronium_lint.workflow.paths import folder_read_by, is_linked, read_bytes, standard_name
from cronium_lint.workflow.problem import Problem
from cronium_lint.workflow.read import Workflow

_ON_GITHUB_COM = r"(?i)(?:^|[/@])github\.com[:/]"


class FolderUse(NamedTuple):
    """Who reads a folder of workflows."""

    forge: Forge  # whose rules apply in it
    ignored_by: Forge | None = None  # the repository's server, if it is known to ignore the folder
    read_instead: Path | None = None  # the folder which that server does read

    def problem_with(self, name: str, workflow: Workflow) -> Problem | None:
        """Return the problem with one of its workflows, if that has schedules which the server won't see."""
        if self.ignored_by is None or self.read_instead is None or not workflow.is_annotated:
            return None
        path = self.read_instead / name
        namesake = b""
        if path.is_file() and not is_linked(path):
            namesake = read_bytes(path)
        return ignored_folder_problem(workflow, namesake, self.ignored_by)


def use_of(folder: Path, environ: Mapping[str, str]) -> FolderUse:
    """Return who reads a folder. Where nothing names the server, the folder's own name does."""
    name = standard_name(folder)
    root = folder.resolve().parent.parent
    server = _server_in(environ)
    if name == GITEA_FOLDER:
        if server is Forge.GITHUB or (server is None and _origin_is_github_com(folder)):
            return FolderUse(Forge.GITEA, ignored_by=Forge.GITHUB, read_instead=root / GITHUB_FOLDER)
        return FolderUse(Forge.GITEA)
    if server is not Forge.GITEA:
        return FolderUse(Forge.GITHUB)
    if name == GITHUB_FOLDER and folder_read_by(server, root) == GITEA_FOLDER:
        return FolderUse(Forge.GITHUB, ignored_by=Forge.GITEA, read_instead=root / GITEA_FOLDER)
    return FolderUse(Forge.GITEA)


def _server_in(environ: Mapping[str, str]) -> Forge | None:
    """Return the server that the environment names. The runners of both kinds set GITHUB_API_URL."""
    api_url = environ.get("CRONIUM_API_URL") or environ.get("GITHUB_API_URL")
    if not api_url:
        return None
    return forge_at(api_url)


def _origin_is_github_com(folder: Path) -> bool:
    checkout = find_checkout(folder)
    if checkout is None:
        return False
    return bool(re.search(_ON_GITHUB_COM, checkout.origin_url() or ""))
