import os
import re
import subprocess

import pytest
from ruamel.yaml import YAML

from cronium_lint import __version__
from tests.support.peers import PROJECT, program
from tests.support.repo import git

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


def test_nothing_that_people_copy_pins_a_tag_that_does_not_exist():
    tags = git(PROJECT, "tag", "--list").split()
    for path in [*EXAMPLES, *PROJECT.glob("*.md"), *PROJECT.glob("docs/*.md")]:
        pinned = re.findall(r"(?:cronium@|rev: )(v[\d.]+)", path.read_text(encoding="utf-8"))
        assert set(pinned) <= set(tags), path


def run_release_step(name, folder, tag):
    """Run a step of the release workflow as GitHub does, and return its exit status."""
    jobs = YAML(typ="safe").load(PROJECT / ".github/workflows/release.yml")["jobs"].values()
    steps = [step for job in jobs for step in job.get("steps", ())]
    [script] = (step["run"] for step in steps if step.get("name", "").startswith(name))
    environment = os.environ | {"GITHUB_REF_NAME": tag}
    return subprocess.run(["bash", "-e", "-c", script], cwd=folder, env=environment).returncode


@pytest.mark.parametrize(("tag", "status"), [(f"v{__version__}", 0), ("v99.0.0", 1)])
def test_a_release_needs_the_tag_of_its_version(tag, status):
    assert run_release_step("Compare the tag", PROJECT, tag) == status


def test_the_major_tag_follows_the_newest_release(repo, tmp_path):
    git(tmp_path, "init", "-q", "--bare", "origin")
    repo.git("remote", "add", "origin", str(tmp_path / "origin"))
    commits = {}
    for tag in ("v1.9.0", "v1.10.0", "v2.0.0", "v1.9.1"):
        commits[tag] = repo.commit(f"name: {tag}")
        repo.git("tag", tag)
        repo.git("tag", f"{tag}-rc1")
        assert run_release_step("Move the major tag", repo.path, tag) == 0

    assert git(tmp_path / "origin", "rev-parse", "v1", "v2").split() == [
        commits["v1.10.0"],
        commits["v2.0.0"],
    ]
