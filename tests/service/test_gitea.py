"""The whole chain on a real Gitea, also as installed from a wheel and from git."""

import json
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from cronium_lint.base.durations import MINUTE
from cronium_lint.base.instants import system_clock
from cronium_lint.github.dispatches import dispatch
from cronium_lint.github.repositories import head_commit
from cronium_lint.github.runs import runs_since
from tests.support.clock import eventually
from tests.support.connection import connect
from tests.support.daemon import daily_at, in_seconds
from tests.support.peers import PROJECT, corpus, peer_file
from tests.support.repo import Repo, git, workflow


@pytest.fixture
def app(gitea, repo, monkeypatch):
    """A clone whose origin is on Gitea, and an empty registry repository there."""
    repo.name = gitea.create_repository("app")
    repo.git("remote", "add", "origin", gitea.git_url(repo.name, with_token=True))
    monkeypatch.setenv("CRONIUM_REGISTRY", gitea.git_url(gitea.create_repository("registry")))
    monkeypatch.setenv("CRONIUM_API_URL", gitea.api_url)
    for name in ("GITHUB_TOKEN", "CRONIUM_REGISTRY_TOKEN"):
        monkeypatch.setenv(name, gitea.token)
    return repo


def merge(app, gitea, text, name="nightly.yml"):
    app.commit(text, name)
    app.git("push", "-q", "origin", "main")
    eventually(lambda: not gitea.call("GET", f"/repos/{app.name}")["empty"])


def test_a_real_workflow_is_dispatched_once_and_edits_need_no_restart(app, gitea, cronium, daemons):
    text = corpus("workflows/starter-templates/automation-manual.yml").read_text()

    def publish(**annotations):
        for name, annotation in annotations.items():
            comment = f"  # cronium: {annotation}\n" if annotation else ""
            app.write(text.replace("  workflow_dispatch:", comment + "  workflow_dispatch:"), f"{name}.yml")
        merge(app, gitea, None)
        cronium("lint", app.path, status=0)
        cronium("sync", app.path, status=0)

    due = in_seconds(45)  # a git registry is read every 15 seconds
    publish(edited=daily_at(in_seconds(-3600)), removed=daily_at(due))
    daemon = daemons("--no-watch").wait_for("the registry changed")
    publish(edited=daily_at(due), removed=None)
    eventually(lambda: "sent after" in daemon.log, seconds=90)
    assert daemon.stop() == 0
    (run,) = gitea.runs(app.name)
    (job,) = gitea.call("GET", f"/repos/{app.name}/actions/runs/{run['id']}/jobs")["jobs"]
    assert run["path"].startswith("edited.yml")
    assert job["created_at"] >= f"{due:%Y-%m-%dT%H:%M:%S}"


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_cronium_runs_the_chain(app, gitea, tmp_path, origin):
    copy = Repo.create(tmp_path / "cronium")
    for name in git(
        PROJECT, "ls-files", "-co", "--exclude-standard", "cronium_lint", "*.toml", "README.md", "LICENSE"
    ).splitlines():
        (copy.path / name).parent.mkdir(parents=True, exist_ok=True)
        (copy.path / name).write_bytes((PROJECT / name).read_bytes())
    copy.commit()
    offline = "--quiet", "--no-index", "--find-links", peer_file("wheels")
    source = f"git+file://localhost{copy.path}"
    if origin == "wheel":
        subprocess.run([sys.executable, "-m", "pip", "wheel", *offline, "--no-deps", copy.path], check=True)
        source = next(Path().glob("*.whl"))
    venv.create("env")
    subprocess.run(
        [sys.executable, "-m", "pip", "--python", "env", "install", "--no-compile", *offline, source],
        check=True,
    )

    def installed(*arguments):
        done = subprocess.run(
            ["env/bin/cronium", *arguments, "--format=json"], capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    merge(app, gitea, workflow(daily_at(in_seconds(-3600), "timezone=Etc/UTC")))
    Path("cronium.yml").write_text("issues: false")
    assert installed("lint", app.path)["findings"] == []
    assert installed("sync", app.path)["changed"]
    assert installed("dispatch", "--once", "--config", "cronium.yml")["slots"] == []
    installed("trigger", app.name, "--yes")
    assert [slot["state"] for slot in installed("dispatch", "--once")["slots"]] == ["sent"]
    assert [job["health"] for job in installed("watch")["jobs"]] == ["running"]
    assert len(gitea.runs(app.name)) == 1


def test_a_run_is_dispatched_from_the_gitea_folder(app, gitea, cronium):
    due = in_seconds(-3600)
    folder = app.path / ".gitea/workflows"
    folder.mkdir(parents=True)
    only_github_refuses = "{n: {type: integer, required: yes}, v: {type: choice, options: [3.10]}}"
    annotated = workflow(daily_at(due, "deadline=2h input.n=7 input.v=3.10"), inputs=only_github_refuses)
    (folder / "tea.yml").write_text("run-name: ${{ inputs.n }} ${{ inputs.v }}\n" + annotated)
    merge(app, gitea, workflow(daily_at(due, "deadline=2h")), "hub.yml")
    with pytest.raises(AssertionError, match=r"hub\.yml.* exist"):
        gitea.call("POST", f"/repos/{app.name}/actions/workflows/hub.yml/dispatches", {"ref": "main"})

    assert ".github/workflows/hub.yml is not exported" in cronium("sync", app.path, status=0).stderr
    cronium.clock = lambda: in_seconds(-7200)
    cronium("dispatch", "--once", "--verify", status=0)
    cronium.clock = system_clock
    assert [slot["state"] for slot in cronium.json("dispatch", "--once", "--verify")["slots"]] == ["sent"]
    (run,) = gitea.runs(app.name)
    assert (run["path"], run["display_title"]) == ("tea.yml@refs/heads/main", "7 3.10")
    assert ".gitea/workflows/tea.yml:4" in cronium("why", f"{app.name}/.gitea/workflows/tea.yml").stdout

    (folder / "tea.yml").write_text(workflow("0 2 * * *"))
    merge(app, gitea, None)
    cronium("dispatch", "--once", "--verify")
    assert ".gitea/workflows/tea.yml:3: the schedule has no quotes" in cronium("why", app.name).stdout


def test_a_run_is_found_although_gitea_gives_no_id_and_no_date(app, gitea, clock):
    merge(app, gitea, workflow())
    github = connect(gitea.api_url, {"GITHUB_TOKEN": gitea.token}, clock)
    gitea.call("POST", f"/repos/{app.name}/actions/workflows/nightly.yml/dispatches", {"ref": "main"})
    assert [run.actor for run in runs_since(github, app.name, "nightly.yml", in_seconds(-60))] == ["tester"]
    assert runs_since(github, app.name, "nightly.yml", in_seconds(60)) == []


def test_a_push_gets_its_status_and_a_second_start_adds_none(app, gitea, cronium, daemons):
    def statuses_of_head():
        head = app.git("rev-parse", "HEAD").strip()
        statuses = gitea.call("GET", f"/repos/{app.name}/commits/{head}/statuses")
        return [(status["context"], status["status"], status["description"]) for status in statuses]

    merge(app, gitea, workflow("'0 2 29 2 *'"))
    cronium("sync", app.path, status=0)
    daemon = daemons("--commit-statuses", "--no-watch")
    ((context, state, description),) = eventually(statuses_of_head)
    assert (context, state) == ("cronium", "success")
    assert description.startswith("1 schedule live. First run: ")
    assert daemon.stop() == 0
    cronium.clock = system_clock
    cronium("dispatch", "--once", "--commit-statuses", status=0)
    assert len(statuses_of_head()) == 1

    merge(app, gitea, workflow("'0 2 29 2 *' <b>@tester</b>"))
    for _ in range(2):
        cronium("dispatch", "--once", "--commit-statuses", status=0)

    error = "nightly.yml:3: unknown option '<b>@tester</b>' [invalid-option]"
    assert statuses_of_head() == [("cronium", "failure", error)]
    (issue,) = gitea.call("GET", f"/repos/{app.name}/issues")
    page = gitea.call("POST", "/markdown", {"Text": issue["body"], "Mode": "comment"}, is_json=False)
    assert "&lt;b&gt;@tester&lt;/b&gt;" in page
    assert "mention" not in page


def test_an_issue_is_opened_and_closed(app, gitea, cronium):
    """Gitea has no runner here, so the job misses a slot, and later leaves the registry."""
    due = in_seconds(-3600)
    merge(app, gitea, workflow(daily_at(due)))
    cronium("sync", app.path, status=0)
    real_clock, cronium.clock = cronium.clock, lambda: in_seconds(-7200)
    cronium("dispatch", "--once", status=0)
    cronium.clock = real_clock
    cronium("dispatch", "--once", status=1)
    cronium("watch", status=1)
    assert [issue["state"] for issue in gitea.call("GET", f"/repos/{app.name}/issues?state=all")] == ["open"]
    merge(app, gitea, workflow())
    cronium("sync", app.path, status=0)
    cronium("dispatch", "--once", status=0)
    cronium("watch", status=0)
    assert [issue["state"] for issue in gitea.call("GET", f"/repos/{app.name}/issues?state=all")] == [
        "closed"
    ]


@pytest.mark.parametrize("ref", ["main", "release/2", "refs/tags/v1"])
def test_a_runs_commit_is_the_head_that_if_changed_asks_for(app, gitea, ref):
    merge(app, gitea, workflow())
    github = connect(gitea.api_url, {"GITHUB_TOKEN": gitea.token}, system_clock)
    began = system_clock() - MINUTE
    first = app.git("rev-parse", "HEAD")
    second = app.commit()
    for commit in (second, first):  # a push, and a force push
        if ref == "refs/tags/v1":  # Gitea dispatches a tag only by its full name
            app.git("tag", "--force", "--annotate", "--message=release", "v1", commit)
            app.git("push", "-q", "--force", "origin", ref)
        else:
            app.git("push", "-q", "--force", "origin", f"{commit}:refs/heads/{ref}")
        assert head_commit(github, app.name, ref) == commit

    dispatch(github, app.name, "nightly.yml", ref, {})
    (run,) = eventually(lambda: runs_since(github, app.name, "nightly.yml", began))
    assert run.commit == first
