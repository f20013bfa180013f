"""The real programs and outside files that some tests use."""

import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

PROJECT = Path(__file__).resolve().parents[2]
CASES = PROJECT / "tests/cases"

# These are read on import, before any test clears the environment.
_PEERS = Path(os.environ.get("PEERS", PROJECT / ".peers"))
_REQUIRED = bool(os.environ.get("REQUIRE_PEERS"))
_CORPUS = Path(os.environ.get("CORPUS", PROJECT.parent / "shared/cases"))


def program(name):
    """Return the path of a real program, which the test can't run without."""
    folders = [Path(sys.executable).parent, _PEERS / "bin", os.environ["PATH"]]
    folders.extend(sorted(Path("/usr/lib/postgresql").glob("*/bin")))  # Debian keeps these off the PATH
    search_path = os.pathsep.join(str(folder) for folder in folders)
    path = shutil.which(name, path=search_path)
    if path is None:
        _skip_or_fail(name)
    return path


def peer_file(relative):
    """Return the path of a file that .ci/install-peers installs, which the test can't run without."""
    path = _PEERS / relative
    if not path.exists():
        _skip_or_fail(relative)
    return path


def corpus(relative):
    """Return a path in the corpus of other people's files, or skip the test. The project doesn't carry it."""
    path = _CORPUS / relative
    if not path.exists():
        pytest.skip(f"needs {relative} from the outside corpus; set CORPUS to its folder")
    return path


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        _, port = probe.getsockname()
        return port


def _skip_or_fail(missing):
    """End the test because a peer is missing: skip it on a user's machine, and fail it in CI."""
    reason = f"{missing} is not installed; .ci/install-peers installs it"
    if _REQUIRED:
        pytest.fail(reason)
    pytest.skip(reason)


def run_with_github_packages(script, request):
    """Run a script of tests/support that uses GitHub's npm packages. It reads JSON, and prints JSON."""
    packages = peer_file("node_modules/@actions/workflow-parser").parent
    command = [program("node"), PROJECT / "tests/support" / script, packages]
    done = subprocess.run(command, input=json.dumps(request), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
