"""Real git repositories, and small workflows to put in them."""

import subprocess
from pathlib import Path

JOBS = "jobs:\n  work:\n    runs-on: ubuntu-latest\n    steps:\n      - run: echo done\n"
_GIT_SETTINGS = ("user.name=test", "user.email=test@example.invalid", "init.defaultBranch=main")


class Repo:
    """A real git repository with a work tree."""

    def __init__(self, path):
        self.path = Path(path)

    @classmethod
    def create(cls, path):
        """Create a repository with an empty workflow folder and no commits."""
        (path / ".github/workflows").mkdir(parents=True)
        git(path, "init", "-q")
        return cls(path)

    def git(self, *arguments):
        return git(self.path, *arguments)

    def write(self, content, name="nightly.yml"):
        """Save a workflow, given as text or bytes, and return its path."""
        if not isinstance(content, bytes):
            content = content.encode()
        path = self.path / ".github/workflows" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        return path

    def commit(self, content=None, name="nightly.yml"):
        """Save the workflow if one is given, commit the whole work tree, and return the commit's id."""
        if content is not None:
            self.write(content, name)
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", "change")
        return self.git("rev-parse", "HEAD")


def bare_repository(path):
    """Create a bare repository, and return its URL."""
    path.mkdir(parents=True)
    git(path, "init", "-q", "--bare")
    return path.as_uri()


def git(folder, *arguments):
    """Run a git command that must succeed, and return its output."""
    command = ["git"]
    for setting in _GIT_SETTINGS:
        command.extend(["-c", setting])
    command.extend(str(argument) for argument in arguments)
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


def workflow(*annotations, inputs="", jobs=JOBS):
    """Return a small workflow with a `# cronium:` line for each annotation.

    `inputs` declares the inputs of its `workflow_dispatch`, as a YAML flow mapping such as "{day: {}}".
    """
    text = "name: Nightly\non:\n"
    for annotation in annotations:
        text += f"  # cronium: {annotation}\n"
    text += "  workflow_dispatch:\n"
    if inputs:
        text += f"    inputs: {inputs}\n"
    return text + jobs
