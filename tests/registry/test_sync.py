import json
import os
import re
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest

from cronium_lint.model.options import OPTION_NAMES
from tests.support.peers import PROJECT
from tests.support.repo import Repo, bare_repository, git, workflow
from tests.support.world import REGISTRY, repositories

FIRST_RELEASE = "2834cce"
SCHEMA = json.loads((PROJECT / "cronium_lint/registry/registry.schema.json").read_text())


def pushed(remote, where="HEAD:cronium-registry.json"):
    return json.loads(git(remote, "show", where))["repositories"]


@pytest.fixture
def sync(cronium, repo):
    return lambda *arguments, status=0: cronium(
        "sync", repo.path, "--repo", "acme/app", *arguments, status=status
    )


@pytest.fixture
def cloned(repo, tmp_path):
    repo.commit(workflow("'0 2 * * *'"))
    repo.git("remote", "add", "origin", bare_repository(tmp_path / "acme/app.git"))
    repo.git("push", "-q", "origin", "main")
    return repo


def test_exports_schedules_with_the_workflows_options(sync, repo):
    repo.write(
        workflow(
            "'0  2 * * *' TimeZone=asia/tokyo", "'0 3 * * 0' idempotent=false", "idempotent ignore=either-day"
        )
    )
    repo.write(workflow(), "plain.yml")
    sync()
    assert repositories() == {
        "acme/app": {
            "workflows": {
                "nightly.yml": [
                    {
                        "schedule": "0 2 * * *",
                        "line": 3,
                        "options": {"timezone": "Asia/Tokyo", "idempotent": True},
                    },
                    {"schedule": "0 3 * * 0", "line": 4, "options": {"idempotent": False}},
                ]
            }
        }
    }


def test_every_option_fits_the_published_schema(sync, repo):
    options = (
        "timezone=UTC ref=v1 input.a=${session_date} deadline=1h30m spread=5m skip-on-overtime once-per=day "
        "idempotent artifact=report artifact-min-bytes=9 max-runtime=2h notify=a,b alert-after=2 paused "
        "start=2027-01-04 end=2027-12-31 every=2w except=JP,2027-12-24 if-changed=1w"
    )
    repo.write(workflow(f"'0 2 * * *' {options}", inputs="{a: {type: string}}"))
    sync()
    jsonschema.validate(json.loads(REGISTRY.read_text()), SCHEMA)
    written = repositories()["acme/app"]["workflows"]["nightly.yml"][0]["options"]
    assert written.keys() == {*OPTION_NAMES, "input.a"} - {"ignore"}


def test_the_github_format_summarizes_what_was_synced(sync, repo, tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary.md"))
    repo.write(workflow("'0 2 * * *'"))
    repo.write(workflow("'0 2 * * *' <img>"), "broken.yml")

    done = sync("--format", "github", status=1)

    assert done.stdout.startswith("::error file=.github/workflows/broken.yml,line=3,")
    assert len(done.stdout.splitlines()) == 1
    summary = (tmp_path / "summary.md").read_text()
    assert "The registry was updated: 1 job." in summary
    assert "- **added** `acme/app/nightly.yml`" in summary
    assert re.search("(?m)^- `error: acme/app/broken.yml [^`]*<img>[^`]*`$", summary)


def test_writes_nothing_when_nothing_changed_and_check_reports_drift(sync, repo):
    repo.write(workflow("'0 2 * * *'"))
    sync("--check", status=1)
    assert not REGISTRY.exists()
    sync()
    before = REGISTRY.stat()
    assert sync("--format", "json").json["changed"] is False
    sync("--check")
    repo.write(workflow("'0 3 * * *'"))
    assert "changed acme/app/nightly.yml" in sync("--check", status=1).stdout
    assert (REGISTRY.stat().st_ino, REGISTRY.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)


def test_a_broken_workflow_keeps_its_last_good_entry(sync, repo):
    repo.write(workflow("'0 2 * * *'"))
    sync()
    repo.write(workflow("'0 25 * * *'"))
    repo.write(workflow("'0 4 * * *'"), "other.yml")
    assert "line 3: hour '25' is out of range" in sync(status=1).stderr
    workflows = repositories()["acme/app"]["workflows"]
    assert {name: entries[0]["schedule"] for name, entries in workflows.items()} == {
        "nightly.yml": "0 2 * * *",
        "other.yml": "0 4 * * *",
    }


def test_keeps_what_a_newer_release_wrote_for_others(sync, repo, cronium):
    foreign = {"workflows": {"a.yml": [{"schedule": "moon>: full", "options": {"new": [1]}}]}, "note": 1}
    REGISTRY.write_text(json.dumps({"version": 1, "extra": True, "repositories": {"acme/new": foreign}}))
    repo.write(workflow("'0 2 * * *'"))
    sync()
    cronium("sync", "--remove", "ACME/app", status=0)
    assert json.loads(REGISTRY.read_text()) == {
        "version": 1,
        "extra": True,
        "repositories": {"acme/new": foreign},
    }
    assert "did you mean 'acme/new'" in cronium("sync", "--remove", "acme/nwe", status=1).stderr


def test_the_first_release_keeps_entries_with_newer_options(sync, repo, tmp_path):
    archive = subprocess.run(["git", "-C", PROJECT, "archive", FIRST_RELEASE], capture_output=True)
    if archive.returncode:
        pytest.skip("this clone lacks the first release's commit")
    Path("released").mkdir()
    subprocess.run(["tar", "-x", "-C", "released"], input=archive.stdout, check=True)
    repo.write(workflow("'0 9 * * TUE#2' if-changed=7d", "'0 2 * * *' every=2w start=2027-01-11 except=JP"))
    sync()
    newer = repositories()["acme/app"]

    def released(*arguments):
        command = [sys.executable, "-m", "cronium_lint", *arguments, "--registry", REGISTRY.absolute()]
        return subprocess.run(command, cwd="released", capture_output=True, text=True)

    other = Repo.create(tmp_path / "other")
    other.write(workflow("'0 2 * * *'"))
    assert released("sync", other.path, "--repo", "acme/other").returncode == 0
    assert "acme/other" in repositories()
    assert "'TUE#2' is not supported" in released("sync", repo.path, "--repo", "acme/app").stderr
    assert repositories()["acme/app"] == newer


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ('{"version": 1, "repos', "not valid JSON"),
        ('{"version": 2, "repositories": {}}', "upgrade"),
        ('{"name": "some-package"}', "not a registry"),
        ('{"version": 1.0, "repositories": {}}', '"version": 1.0, not an integer'),
        ('{"version": 1, "repositories": {"a/b": {}, "a/b": {}}}', "'a/b' appears twice"),
        ("[" * 100_000, "not valid JSON"),
    ],
    ids=lambda value: value[:20],
)
def test_refuses_a_registry_it_cannot_read(sync, repo, content, cause):
    REGISTRY.write_text(content)
    repo.write(workflow("'0 2 * * *'"))
    assert cause in sync(status=2).stderr
    assert REGISTRY.read_text() == content


def test_a_folder_that_is_no_repository_removes_nothing(cronium, tmp_path):
    assert "has no .github/workflows" in cronium("sync", tmp_path, "--repo", "acme/app", status=2).stderr


def test_a_full_disk_leaves_the_registry_whole(sync, repo):
    resource = pytest.importorskip("resource")
    repo.write(workflow("'0 2 * * *'"))
    sync()
    before = REGISTRY.read_bytes()
    repo.write(workflow("'0 3 * * *'"))
    done = subprocess.run(
        [sys.executable, "-B", "-m", "cronium_lint", "sync", repo.path, "--repo", "acme/app"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50, 50)),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, REGISTRY.read_bytes()) == (2, before)
    assert done.stderr.startswith("error: can't write cronium-registry.json")
    assert not list(Path().glob(".*.tmp"))


def test_a_rename_is_followed_by_the_id_that_actions_provides(cronium, repo):
    repo.write(workflow("'0 2 * * *'"))
    for name in ("acme/old", "acme/new"):
        cronium("sync", repo.path, env={"GITHUB_REPOSITORY": name, "GITHUB_REPOSITORY_ID": "42"}, status=0)
    assert {name: record["id"] for name, record in repositories().items()} == {"acme/new": 42}


def test_a_git_registry_gets_the_origins_tip_not_the_checkout(cronium, cloned, tmp_path):
    registry = bare_repository(tmp_path / "registry.git")
    git(tmp_path / "registry.git", "symbolic-ref", "HEAD", "refs/heads/trunk")
    git(tmp_path, "clone", "-q", "--depth=1", (tmp_path / "acme/app.git").as_uri(), "stale")
    Repo(tmp_path / "stale").commit(workflow("'0 9 * * *'"))
    cloned.commit(workflow("'0 3 * * *'"))
    cloned.git("push", "-q", "origin", "main")
    for _ in range(2):
        cronium("sync", "stale", "--registry", registry, status=0)
    assert (
        pushed(tmp_path / "registry.git")["acme/app"]["workflows"]["nightly.yml"][0]["schedule"]
        == "0 3 * * *"
    )
    assert git(tmp_path / "registry.git", "log", "--format=%s", "trunk") == "Sync acme/app"


def test_a_git_registry_keeps_its_other_files(cronium, cloned, tmp_path):
    remote = tmp_path / "acme/app.git"
    cronium("sync", cloned.path, "--registry", remote.as_uri(), "--registry-path", "a b/r.json", status=0)
    cronium("sync", cloned.path, "--registry", remote.as_uri(), "--registry-branch", "registry", status=0)
    assert git(remote, "ls-tree", "-r", "--name-only", "main").splitlines() == [
        ".github/workflows/nightly.yml",
        "a b/r.json",
    ]
    assert pushed(remote, "registry:cronium-registry.json") == pushed(remote, "main:a b/r.json")


def test_a_remote_that_is_down_is_one_message_without_the_password(cronium, cloned):
    failed = cronium(
        "sync", cloned.path, "--registry", "http://me:hunter2-secret@127.0.0.1:9/r.git", status=2
    )
    assert "can't read the registry" in failed.stderr
    assert "hunter2" not in failed.stderr
    assert len(failed.stderr.splitlines()) == 2


def test_a_push_that_can_never_work_is_not_retried(cronium, cloned, tmp_path):
    registry = bare_repository(tmp_path / "registry.git")
    hook = tmp_path / "registry.git/hooks/pre-receive"
    hook.write_text(f"#!/bin/sh\necho try >> {tmp_path}/tries\necho protected branch >&2\nexit 1\n")
    hook.chmod(0o755)
    assert "protected branch" in cronium("sync", cloned.path, "--registry", registry, status=2).stderr
    assert (tmp_path / "tries").read_text() == "try\n"


def step_aside():
    """Twenty processes must not starve the tests that run beside them on the real clock."""
    os.nice(19)


@pytest.mark.parametrize("kind", ["git", "file"])
def test_twenty_racing_syncs_all_land(repo, tmp_path, kind):
    registry = bare_repository(tmp_path / "registry.git") if kind == "git" else REGISTRY
    repo.write(workflow("'0 2 * * *'"))
    names = {f"acme/app{number}" for number in range(20)}
    command = [
        sys.executable,
        "-m",
        "cronium_lint",
        "sync",
        repo.path,
        "--source=worktree",
        "--registry",
        registry,
    ]
    racers = [
        subprocess.Popen([*command, "--repo", name], stdout=subprocess.DEVNULL, preexec_fn=step_aside)
        for name in names
    ]
    assert [racer.wait() for racer in racers] == [0] * 20
    assert (pushed(tmp_path / "registry.git") if kind == "git" else repositories()).keys() == names


def test_a_sync_under_a_reused_name_warns_of_the_jobs_it_displaces(cronium, repo):
    def sync_as(name, number):
        env = {"GITHUB_REPOSITORY": name, "GITHUB_REPOSITORY_ID": number}
        return cronium("sync", repo.path, env=env, status=0).stderr

    repo.write(workflow("'0 2 * * *'"))
    assert sync_as("acme/old", "42") == sync_as("acme/app", "42") == ""
    warning = sync_as("acme/app", "43")
    assert all(part in warning for part in ("repository 42", "nightly.yml", "sync it under its new name"))
    assert repositories()["acme/app"]["id"] == 43


def test_a_sparse_checkout_removes_nothing_but_a_real_removal_does(sync, repo):
    repo.commit(workflow("'0 2 * * *'"))
    sync()
    repo.git("sparse-checkout", "set", "src")
    assert "sparse checkout" in sync(status=2).stderr
    assert repositories()
    repo.git("sparse-checkout", "disable")
    repo.git("rm", "-r", ".github")
    sync()
    assert not repositories()


def test_a_clone_of_another_repository_without_workflows_removes_nothing(sync, repo):
    repo.git("remote", "add", "origin", "git@git.invalid:acme/unrelated.git")
    assert "is a clone of acme/unrelated" in sync(status=2).stderr


def test_says_what_it_read(sync, cloned):
    tip = cloned.git("rev-parse", "HEAD")
    cloned.commit(workflow("'0 3 * * *'"))
    assert f"from the origin's default branch at {tip[:12]}" in sync("--source", "origin").stdout
    assert f"from the work tree {cloned.path.resolve()}" in sync().stdout


@pytest.mark.parametrize("password", ["s3cretpass", "a/s3cretpass"])
def test_the_origins_password_is_never_taken_for_a_name(cronium, repo, password):
    repo.git("remote", "add", "origin", f"https://bot:{password}@git.invalid/app.git")
    stderr = cronium("sync", repo.path, status=2).stderr
    assert "--repo" in stderr
    assert "s3cretpass" not in stderr


def test_names_the_registrys_branch_and_says_when_it_created_it(sync, cloned, tmp_path):
    arguments = "--registry", bare_repository(tmp_path / "r.git"), "--registry-branch", "mian"
    assert "created the branch mian" in sync(*arguments, "--source=worktree").stdout
    cloned.write(workflow("'0 3 * * *'"))
    stdout = sync(*arguments, "--source=worktree").stdout
    assert "(cronium-registry.json on branch mian) was updated" in stdout
    assert "created" not in stdout


@pytest.mark.parametrize("content", [b"SQLite format 3\0\xff", b"{}"])
def test_never_advises_deleting_a_file_that_is_no_registry(sync, content):
    REGISTRY.write_bytes(content)
    stderr = sync(status=2).stderr
    assert "check the registry setting" in stderr
    assert "delete" not in stderr


def test_a_new_registry_file_is_pointed_out_once(cronium, repo, tmp_path):
    repo.write(workflow("'0 2 * * *'"))

    first, second = (cronium("sync", repo.path, "--repo", "acme/app", status=0).stdout for _ in range(2))

    assert f"{tmp_path}/cronium-registry.json is new" in first
    assert "is new" not in second
