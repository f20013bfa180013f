"""How many scheduled workflows `migrate` moves, and whether GitHub's own evaluator sees any of them change.

Set REPOSITORIES to a folder of clones, each named like acme+app. They are copied, and stay as they are.
Without it, the tests' small repositories are used, which were made to be held.
"""

import json
import os
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ruamel.yaml import YAML

from tests.support.migration import judge
from tests.support.peers import PROJECT


def main() -> None:
    folder = Path(os.environ.get("REPOSITORIES", PROJECT / "tests/cases/migration"))
    totals: Counter[str] = Counter()
    for original in sorted(path for path in folder.iterdir() if path.is_dir()):
        with TemporaryDirectory() as scratch:
            copy = shutil.copytree(original, Path(scratch, "copy"), symlinks=True)
            totals.update(_measure(original.resolve(), copy))

    print("| What | Count |")
    print("|---|--:|")
    for label, number in totals.items():
        print(f"| {label} | {number:,} |")


def _measure(original: Path, copy: Path) -> dict[str, int]:
    findings_before = _cronium(copy, "lint")["findings"]
    plain = _cronium(copy, "migrate")["files"]
    files = _cronium(copy, "migrate", "--rewrite", "--write")["files"]
    moved = [file for file in files if file["written"]]
    generated = [file for file in files if any(one["rule"] == "generated" for one in file["reasons"])]
    findings = _cronium(copy, "lint")["findings"]

    name = original.name.replace("+", "/")
    verdicts = judge([(original, copy, file["path"], name) for file in moved])
    changes = [change for verdict in verdicts for change in verdict["changes"]]
    for change in changes:
        print(f"{name}: {change}", file=sys.stderr)

    _cronium(copy, "migrate", "--reverse", "--write")
    edited = {path for file in moved for path in [file["path"], *file["also_changes"]]}
    return {
        "Repositories": 1,
        "Hand-written scheduled workflows": len(files) - len(generated),
        "Generated or synced ones": len(generated),
        "Moved without `--rewrite`": sum(file["status"] == "migrated" for file in plain),
        "Moved with `--rewrite`": len(moved),
        "Results that GitHub's evaluator compared": sum(verdict["evaluated"] for verdict in verdicts),
        "Conditions changed": sum(change["type"] == "condition" for change in changes),
        "Other values changed": sum(change["type"] != "condition" for change in changes),
        "Files that `--reverse` didn't restore": sum(
            _data(original / one) != _data(copy / one) for one in edited
        ),
        "Findings before": len(findings_before),
        **Counter(f"Findings after: `{finding['rule']}`" for finding in findings),
    }


def _cronium(repository: Path, *arguments: str) -> Any:
    command = [sys.executable, "-m", "cronium_lint", *arguments, "--format", "json"]
    done = subprocess.run(command, cwd=repository, capture_output=True, text=True)
    if not done.stdout:
        sys.exit(done.stderr)
    return json.loads(done.stdout)


def _data(path: Path) -> Any:
    """Return a file's data, without the empty `workflow_dispatch` that a migration may leave."""
    data = YAML(typ="safe", pure=True).load(path)
    triggers = data.get("on")
    if isinstance(triggers, dict) and not triggers.get("workflow_dispatch"):
        triggers.pop("workflow_dispatch", None)
    return data
