"""A benchmark of the linter's CPU time, as a ratio to that of other linters.

The two are measured in turns, so that a busy machine slows both. Set WORKFLOWS to a folder of real workflows
to use those instead of generated ones.
"""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.lint_workflows import annotate, generate_workflow, sample_workflows

_FOLDER = ".github/workflows"
_FIRST_FILE = f"{_FOLDER}/0.yml"

# This script runs its arguments as a command, and prints the exit status, CPU time and peak memory.
# A child's peak memory starts from its parent's, so the parent has to be a bare interpreter.
_MEASURE = """
import os, sys
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
pid = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet)
_, status, usage = os.wait4(pid, 0)
print(os.waitstatus_to_exitcode(status), usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""


@dataclass(frozen=True)
class Case:
    """A row of the table: the workflows of a repository, and the two commands that lint them."""

    label: str
    committed: Iterable[str]
    command: Sequence[str]
    peer_command: Sequence[str]
    turns: int
    edited: str | None = None  # an uncommitted new text of the first file


@dataclass(frozen=True)
class Usage:
    """What one run of a command used."""

    cpu_seconds: float  # with those of its children, such as git
    peak_bytes: int


def main() -> None:
    cases = _cases()
    print("| Lint | cronium | Peak memory | Peer | Ratio |")
    print("|---|--:|--:|---|--:|")
    with TemporaryDirectory() as scratch:
        env = _environment(scratch)
        for number, case in enumerate(cases):
            repository = Path(scratch, str(number))
            _create_repository(repository, case)
            cells = _compare(case, repository, env)
            print(f"| {' | '.join(cells)} |", flush=True)


def _cases() -> list[Case]:
    cronium = _find_program("cronium")
    lint_first_file = [cronium, "lint", _FIRST_FILE]
    actionlint = [_find_program("actionlint"), "-shellcheck=", "-pyflakes="]
    jsonschema = [
        _find_program("check-jsonschema"),
        "--builtin-schema",
        "vendor.github-workflows",
        _FIRST_FILE,
    ]

    real_folder = None
    if os.environ.get("WORKFLOWS"):
        real_folder = Path(os.environ["WORKFLOWS"])
    plain = generate_workflow(jobs=2, steps=4)
    at_six = annotate(plain, "'0 6 * * MON-FRI' timezone=Europe/Berlin")
    at_seven = annotate(plain, "'0 7 * * MON-FRI' timezone=Europe/Berlin")

    return [
        Case(
            "1,000 workflows, a third annotated",
            committed=sample_workflows(1000, real_folder),
            command=[cronium, "lint"],
            peer_command=actionlint,
            turns=5,
        ),
        Case(
            "One annotated file",
            committed=[at_seven],
            command=lint_first_file,
            peer_command=jsonschema,
            turns=15,
        ),
        Case(
            "One file with a moved schedule",
            committed=[at_six],
            edited=at_seven,
            command=lint_first_file,
            peer_command=jsonschema,
            turns=15,
        ),
        Case(
            "One file without annotations",
            committed=[plain],
            command=lint_first_file,
            peer_command=jsonschema,
            turns=15,
        ),
    ]


def _find_program(name: str) -> str:
    peers = Path(os.environ.get("PEERS", Path(__file__).parents[1] / ".peers"))
    folders = [str(Path(sys.executable).parent), str(peers / "bin"), os.environ["PATH"]]
    path = shutil.which(name, path=os.pathsep.join(folders))
    if path is None:
        sys.exit(f"{name} is not installed; run .ci/install-peers")
    return path


def _environment(scratch: str) -> dict[str, str]:
    """Return an environment in which both sides run from cached bytecode, as installed programs do."""
    env = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "GITHUB_"))}
    env["PYTHONPYCACHEPREFIX"] = f"{scratch}/bytecode"
    return env


def _create_repository(root: Path, case: Case) -> None:
    (root / _FOLDER).mkdir(parents=True)
    for number, text in enumerate(case.committed):
        (root / _FOLDER / f"{number}.yml").write_text(text, encoding="utf-8")
    _git(root, "init", "-q")
    _git(root, "add", ".")
    _git(root, "commit", "-q", "--no-gpg-sign", "-m", "workflows")
    if case.edited:
        (root / _FIRST_FILE).write_text(case.edited, encoding="utf-8")


def _git(root: Path, *arguments: str) -> None:
    identity = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid"]
    subprocess.run(["git", *identity, *arguments], cwd=root, check=True)


def _compare(case: Case, repository: Path, env: Mapping[str, str]) -> list[str]:
    """Run the two commands in turns, and return the case's row of the table."""
    # A first turn, which isn't counted, fills the caches.
    _measure(case.command, repository, env)
    _measure(case.peer_command, repository, env)

    own_runs = []
    peer_runs = []
    ratios = []
    for _ in range(case.turns):
        own = _measure(case.command, repository, env)
        peer = _measure(case.peer_command, repository, env)
        own_runs.append(own)
        peer_runs.append(peer)
        ratios.append(own.cpu_seconds / peer.cpu_seconds)

    megabytes = max(run.peak_bytes for run in own_runs) / 1e6
    peer_name = Path(case.peer_command[0]).name
    return [
        case.label,
        _median_time(own_runs),
        f"{megabytes:.0f} MB",
        f"{peer_name}, {_median_time(peer_runs)}",
        f"{median(ratios):.2f}",
    ]


def _median_time(runs: Sequence[Usage]) -> str:
    milliseconds = median(run.cpu_seconds for run in runs) * 1000
    return f"{milliseconds:,.0f} ms"


def _measure(command: Sequence[str], folder: Path, env: Mapping[str, str]) -> Usage:
    wrapped = [sys.executable, "-S", "-c", _MEASURE, *command]
    result = subprocess.run(wrapped, cwd=folder, env=env, capture_output=True, text=True, check=True)
    status, seconds, peak = result.stdout.split()
    if int(status) not in (0, 1) or "Traceback" in result.stderr:
        sys.exit(f"{command[0]} could not run: {result.stderr}")
    peak_bytes = int(peak)
    if sys.platform != "darwin":  # macOS reports bytes, and Linux kilobytes
        peak_bytes *= 1024
    return Usage(float(seconds), peak_bytes)
