"""The fixtures for the tests of the action and the git hooks, which install cronium as its users do."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.support.peers import PROJECT, peer_file
from tests.support.repo import git

_RELEASED_FILES = ("action.yml", ".pre-commit-hooks.yaml", "pyproject.toml", "README.md", "LICENSE")
_RELEASED_FOLDERS = ("cronium_lint", "hooks")


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    """A git repository of the work tree's code, with the tag by which users refer to it."""
    root = tmp_path_factory.mktemp("release")
    for name in _RELEASED_FILES:
        shutil.copy(PROJECT / name, root)
    for name in _RELEASED_FOLDERS:
        shutil.copytree(PROJECT / name, root / name, ignore=shutil.ignore_patterns("__pycache__"))
    git(root, "init", "-q")
    git(root, "add", ".")
    git(root, "commit", "-q", "--no-gpg-sign", "-m", "release")
    git(root, "tag", "v0.1.0")
    return root


@pytest.fixture
def offline(tmp_path):
    """A bare environment in which pip finds only the downloaded wheels, and cronium is not installed."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/python3").symlink_to(Path(sys.executable).resolve())
    return {
        "HOME": str(tmp_path / "home"),
        "PATH": os.pathsep.join([str(tmp_path / "bin"), "/usr/bin", "/bin"]),
        "LANG": "C.UTF-8",
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_NO_INDEX": "1",
        "PIP_FIND_LINKS": str(peer_file("wheels")),
        "VIRTUALENV_NO_PERIODIC_UPDATE": "1",
    }
