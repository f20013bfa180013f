import os
import shutil
import subprocess
from pathlib import Path

from tests.support.peers import PROJECT, program
from tests.support.repo import workflow


def commit(repo, env, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    command = ["git", *identity, "commit", "-m", "change", *arguments]
    done = subprocess.run(command, cwd=repo.path, env=env, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def test_pre_commit_installs_the_hook_blocks_an_error_and_shows_the_trap(repo, release, offline):
    config = f"repos:\n- repo: {release.as_uri()}\n  rev: v0.1.0\n  hooks:\n  - id: cronium-lint\n"
    (repo.path / ".pre-commit-config.yaml").write_text(config)
    first = repo.commit(workflow("'0 2 * * *'"))
    subprocess.run([program("pre-commit"), "install"], cwd=repo.path, env=offline, check=True)

    repo.write(workflow("0 3 * * *"))
    status, shown = commit(repo, offline, "-a")
    assert (status, repo.git("rev-parse", "HEAD")) == (1, first)
    assert "error[annotation-syntax]" in shown

    repo.git("mv", ".github/workflows/nightly.yml", ".github/workflows/night job.yaml")
    repo.write(workflow("'0 3 * * *'"), "night job.yaml")
    status, shown = commit(repo, offline, "-a")
    assert status == 0, shown
    assert "don't merge between 02:00 and 03:00 UTC on any day" in shown

    (repo.path / ".gitea/workflows").mkdir(parents=True)
    (repo.path / ".gitea/workflows/link.yml").symlink_to("../../.github/workflows/night job.yaml")
    repo.git("add", "-A")
    status, shown = commit(repo, offline)
    assert status == 1 and "error[symbolic-link]" in shown


def test_the_plain_hook_checks_what_is_staged(repo):
    repo.commit(workflow("'0 2 * * *'"))
    shutil.copy(PROJECT / "hooks/pre-commit", repo.path / ".git/hooks")
    env = {**os.environ, "PATH": f"{Path(program('cronium')).parent}{os.pathsep}{os.environ['PATH']}"}

    repo.write(workflow("0 3 * * *"))
    repo.git("add", "-A")
    repo.write(workflow("'0 3 * * *'"))
    status, shown = commit(repo, env)
    assert status == 1 and "the schedule has no quotes" in shown

    status, shown = commit(repo, env, "-a")
    assert status == 0 and "warning[reschedule-double-run]" in shown

    status, shown = commit(repo, env, "--allow-empty")
    assert status == 0 and "workflow" not in shown

    (repo.path / ".gitea/workflows").mkdir(parents=True)
    (repo.path / ".gitea/workflows/nightly.yml").write_text(workflow("0 3 * * *"))
    repo.git("add", "-A")
    status, shown = commit(repo, env)
    assert status == 1 and ".gitea/workflows/nightly.yml:3" in shown
