import subprocess

import pytest

from cronium_lint import __version__
from tests.support.peers import PROJECT, program

OWN = sorted(PROJECT.glob(".github/workflows/*.yml"))
EXAMPLES = sorted([*PROJECT.glob("examples/.github/workflows/*.yml"), *PROJECT.glob("examples/action/*.yml")])


@pytest.mark.parametrize(
    "command",
    [
        ["actionlint", *OWN, *EXAMPLES],
        ["zizmor", "--offline", "action.yml", *OWN],
        ["check-jsonschema", "--builtin-schema", "vendor.github-actions", "action.yml"],
        ["pre-commit", "validate-manifest", ".pre-commit-hooks.yaml"],
        ["pre-commit", "validate-config", ".pre-commit-config.yaml"],
    ],
    ids=lambda command: command[0],
)
def test_other_linters_pass_them(command):
    done = subprocess.run([program(command[0]), *command[1:]], cwd=PROJECT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_zizmor_passes_the_action_that_supplies_python(tmp_path):
    (tmp_path / "action.yml").write_bytes((PROJECT / "hooks/action/supply-python.yml").read_bytes())
    command = [program("zizmor"), "--offline", "action.yml"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_cronium_passes_them(cronium, tmp_path):
    for path in [*OWN, *EXAMPLES]:  # copies, so that an uncommitted move doesn't count
        (tmp_path / path.name).write_bytes(path.read_bytes())
    assert cronium("lint", "--strict", ".", status=0).stdout.startswith("5 schedules in ")


@pytest.mark.parametrize(
    "path", ["examples/action/cronium-lint.yml", "examples/action/cronium-sync.yml", "docs/linting.md"]
)
def test_what_people_copy_names_this_release(path):
    assert f"OWNER/cronium@v{__version__}\n" in (PROJECT / path).read_text(encoding="utf-8")
