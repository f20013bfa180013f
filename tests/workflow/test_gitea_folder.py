"""Workflows in .gitea/workflows, which Gitea reads instead of .github/workflows and GitHub ignores."""

import json
import shutil
from pathlib import Path

import jsonschema
import pytest

from tests.support.peers import PROJECT
from tests.support.repo import bare_repository, workflow
from tests.support.world import REGISTRY

ON_GITEA = {"GITHUB_API_URL": "http://127.0.0.1:9/api/v1"}
ON_ENTERPRISE_SERVER = {"GITHUB_API_URL": "http://127.0.0.1:9/api/v3"}
UNKNOWN_SERVER = {"GITHUB_API_URL": None}
DAILY = workflow("'0 2 * * *'")


def write_for_gitea(repo, content, name="nightly.yml"):
    folder = repo.path / ".gitea/workflows"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(content)


def records():
    registry = json.loads(REGISTRY.read_text())
    jsonschema.validate(
        registry, json.loads((PROJECT / "cronium_lint/registry/registry.schema.json").read_text())
    )
    return registry["repositories"]


@pytest.fixture(params=["worktree", "origin"])
def sync(request, cronium, repo, tmp_path):
    repo.git("remote", "add", "origin", bare_repository(tmp_path / "acme/app.git"))

    def sync(env, *arguments, status=0):
        repo.commit()
        repo.git("push", "-q", "origin", "main")
        return cronium("sync", repo.path, "--source", request.param, *arguments, env=env, status=status)

    return sync


def test_lint_and_next_read_the_folder(cronium, repo, monkeypatch):
    write_for_gitea(repo, DAILY)
    repo.commit()
    write_for_gitea(repo, workflow("'0 3 * * *'"))
    repo.git("add", "-A")
    monkeypatch.chdir(repo.path)
    for arguments in ([], ["--staged"], [".gitea"], [".gitea/workflows/nightly.yml"]):
        (finding,) = cronium.json("lint", *arguments, env=UNKNOWN_SERVER)["findings"]
        assert (finding["rule"], finding["path"]) == ("reschedule-double-run", ".gitea/workflows/nightly.yml")

    shutil.rmtree(".git")
    shutil.rmtree(".github")
    assert ".gitea/workflows/nightly.yml" in cronium("next", status=0).stdout


@pytest.mark.parametrize(
    ("options", "inputs"),
    [
        ("input.a=1", "{a: {type: integer, required: yes}, A: {type: choice}}"),
        ("input.a=3.10", "{a: {type: choice, options: [3.10]}}"),
        ("input.a=1 input.b=2", "{<<: [{a: {}}, {<<: {b: {}}}]}"),
        ("", "{a: {required: true}}"),
        (" ".join(f"input.a{n}=1" for n in range(26)), str({f"a{n}": {} for n in range(26)})),
    ],
    ids=["declarations", "unquoted choice", "merge", "required", "26 inputs"],
)
def test_what_only_github_refuses_is_no_error_on_gitea(lint, cronium, repo, options, inputs):
    content = workflow(f"'0 2 * * *' {options}", inputs=inputs) + "#" * 512_000
    path = repo.write(content)
    lint(None, env=UNKNOWN_SERVER, status=1)
    assert lint(None, env=ON_GITEA) == []

    path.unlink()
    write_for_gitea(repo, content)
    assert lint(None, env=UNKNOWN_SERVER) == []
    cronium("sync", repo.path, "--repo", "acme/app", env=ON_GITEA, status=0)
    assert list(records()["acme/app"]["workflows"]) == ["nightly.yml"]


def test_an_undeclared_input_is_an_error_since_gitea_drops_it(lint, repo):
    write_for_gitea(repo, workflow("'0 2 * * *' input.dya=1", inputs="{day: {}}"))
    assert lint.rules(None, env=ON_GITEA) == ["invalid-input"]


def test_lint_warns_of_schedules_in_the_folder_that_the_server_ignores(lint, repo):
    def ignored(env):
        findings = lint(None, env=env, status=0)
        assert all(finding["rule"] == "ignored-folder" for finding in findings)
        return [Path(finding["path"]).name for finding in findings]

    repo.write(DAILY, "hub.yml")
    assert ignored(ON_GITEA) == []
    write_for_gitea(repo, DAILY, "tea.yml")
    repo.write(DAILY, "mirrored.yml")
    write_for_gitea(repo, DAILY, "mirrored.yml")
    assert ignored(ON_GITEA) == ["hub.yml"]
    assert ignored(ON_ENTERPRISE_SERVER) == ["tea.yml"]
    assert ignored(UNKNOWN_SERVER) == []
    repo.git("remote", "add", "origin", "git@github.com:acme/app.git")
    assert ignored(UNKNOWN_SERVER) == ["tea.yml"]


def test_sync_exports_the_folder_that_the_server_reads_and_warns_of_the_other(sync, cronium, repo):
    repo.write(DAILY, "hub.yml")
    write_for_gitea(repo, DAILY, "tea.yml")
    repo.write(DAILY, "mirrored.yml")
    write_for_gitea(repo, DAILY, "mirrored.yml")

    (warning,) = sync(ON_GITEA).stderr.splitlines()
    assert warning.startswith("warning: .github/workflows/hub.yml is not exported: Gitea")
    assert records()["acme/app"]["folder"] == ".gitea/workflows"
    assert list(records()["acme/app"]["workflows"]) == ["mirrored.yml", "tea.yml"]

    cronium("sync", "--remove", "acme/app", status=0)  # as a repository that leaves Gitea has to
    for env in (ON_ENTERPRISE_SERVER, UNKNOWN_SERVER):
        (warning,) = sync(env).stderr.splitlines()
        assert warning.startswith("warning: .gitea/workflows/tea.yml is not exported: GitHub")
        assert "CRONIUM_API_URL" in warning
        assert list(records()["acme/app"]) == ["workflows"]
        assert list(records()["acme/app"]["workflows"]) == ["hub.yml", "mirrored.yml"]


def test_an_error_is_shown_in_its_folder_and_does_not_concern_github(sync, repo):
    repo.write(DAILY)
    write_for_gitea(repo, workflow("0 2 * * *"))
    shown = sync(ON_GITEA, "--format", "github", status=1).stdout
    assert shown.startswith("::error file=.gitea/workflows/nightly.yml,line=3,")
    sync(ON_ENTERPRISE_SERVER, status=0)


def test_gitea_passes_over_a_folder_that_is_a_link(sync, lint, repo):
    repo.write(DAILY)
    (repo.path / ".gitea").mkdir()
    (repo.path / ".gitea/workflows").symlink_to("../.github/workflows")
    assert sync(ON_GITEA).stderr == ""
    assert list(records()["acme/app"]) == ["workflows"]
    assert lint(None, env=ON_GITEA) == []


def test_a_sparse_checkout_without_the_folder_is_not_synced(cronium, repo):
    write_for_gitea(repo, DAILY)
    repo.commit(workflow())
    shutil.rmtree(repo.path / ".gitea")
    done = cronium("sync", repo.path, "--repo", "acme/app", env=ON_GITEA, status=2)
    assert ".gitea/workflows is in git's index" in done.stderr


def test_migrate_leaves_the_folder_alone_unless_it_is_named(cronium, repo):
    """A mirror on Gitea may have no dispatcher."""
    native = "on:\n  schedule:\n    - cron: '0 2 * * *'\n"
    write_for_gitea(repo, native)
    path = repo.path / ".gitea/workflows/nightly.yml"
    cronium("migrate", repo.path, "--write", status=0)
    assert path.read_text() == native
    cronium("migrate", path.parent, "--write", status=0)
    assert "# cronium: '0 2 * * *'" in path.read_text()


def test_forgetting_the_api_url_does_not_remove_a_repositorys_jobs(sync, cronium, repo):
    write_for_gitea(repo, DAILY)
    sync(ON_GITEA)
    assert "/api/v1" in sync(UNKNOWN_SERVER, status=2).stderr
    assert list(records()["acme/app"]["workflows"]) == ["nightly.yml"]

    cronium("sync", "--remove", "acme/app", status=0)
    sync(UNKNOWN_SERVER, status=0)


def test_annotations_behind_the_link_that_gitea_passes_over_get_a_warning(sync, repo):
    write_for_gitea(repo, DAILY)
    (repo.path / ".gitea").rename(repo.path / "ci")
    (repo.path / ".gitea").symlink_to("ci")
    assert "nightly.yml is not exported: this workflow or its folder is a symbolic" in sync(ON_GITEA).stderr
