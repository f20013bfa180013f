"""The commands in the two guides and the runbook, run as they are written, and the manual's lists."""

import re
import shlex
import subprocess
from pathlib import Path
from textwrap import dedent

import click
import pytest
from ruamel.yaml import YAML

from cronium_lint.base.instants import system_clock
from cronium_lint.base.settings import SETTING_NAMES
from cronium_lint.cli import cronium as entry_point
from cronium_lint.github.permissions import PERMISSIONS
from tests.support.clock import eventually
from tests.support.fake_github.routes_app import app_environment
from tests.support.peers import PROJECT, free_port
from tests.support.repo import Repo
from tests.support.world import JOB

PAGES = [PROJECT / "README.md", PROJECT / "CONTRIBUTING.md", *sorted(PROJECT.glob("docs/*.md"))]


def text_of(page):
    return (PROJECT / f"docs/{page}.md").read_text(encoding="utf-8")


def blocks(page, heading, language="sh"):
    """Return the code blocks of one section."""
    section = re.search(rf"(?ms)^#+ {heading}\n(.*?)(?=^##|\Z)", text_of(page))[1]
    found = re.findall(rf"(?ms)^ *```{language}\n(.*?)^ *```", section)
    assert found
    return [dedent(block) for block in found]


@pytest.fixture
def follow(cronium, daemons, monkeypatch):
    """Runs a block's lines, and returns what cronium printed. `values` are for what it has to export.

    A dispatcher that keeps running is started as a process of its own.
    """

    def follow(block, **values):
        printed = ""
        for line in block.splitlines():
            program, *arguments = shlex.split(line, comments=True)
            if program == "export":
                name, _, _ = arguments[0].partition("=")
                monkeypatch.setenv(name, values[name])
            elif program != "cronium":
                subprocess.run(line, shell=True, check=True)
            elif arguments[0] == "dispatch" and "--check" not in arguments:
                daemons(*arguments[1:]).wait_for("ready: 1 job")
            else:
                printed += cronium(*arguments, stdin="y\n", status=0).stdout
        return printed

    return follow


# The guide for developers.


def test_adding_a_schedule(follow, repo, monkeypatch):
    repo.write(*blocks("developers", "Add a schedule", "yaml"))
    monkeypatch.chdir(repo.path)

    printed = follow(*blocks("developers", "Add a schedule"))

    assert "no problems" in printed
    assert "Tue 2027-03-02 03:00" in printed


def test_pausing_a_job_and_finding_out_why_it_did_not_run(follow, world):
    world.repository().write(*blocks("developers", "Pause it", "yaml"))
    world.sync("acme/app")
    world.dispatch()
    world.dispatch("18:00")

    printed = follow(*blocks("developers", "Find out why it didn't run"))

    assert f"{JOB}: skipped (paused)" in printed
    assert world.runs == []


# The guide for operators. The tests of `init` follow its section on scanning.


@pytest.mark.parametrize("heading", ["A file", "A git registry"])
def test_from_a_clone_to_a_run_on_gitea(follow, gitea, cronium, tmp_path, heading):
    cronium.clock = system_clock
    name = gitea.create_repository("app")
    clone = Repo.create(tmp_path / "path/to/clone")
    clone.commit(*blocks("developers", "Add a schedule", "yaml"))
    clone.git("remote", "add", "origin", gitea.git_url(name, with_token=True))
    clone.git("push", "-q", "origin", "main")
    eventually(lambda: not gitea.call("GET", f"/repos/{name}")["empty"])
    registry = gitea.git_url(gitea.create_repository("registry"))

    [set_up] = blocks("operators", heading)
    tokens = dict.fromkeys(["GITHUB_TOKEN", "CRONIUM_REGISTRY_TOKEN"], gitea.token)
    set_up = set_up.replace("8080", str(free_port()))
    follow(set_up, CRONIUM_API_URL=gitea.api_url, CRONIUM_REGISTRY=registry, **tokens)
    [see_a_run] = blocks("operators", "See a run")
    follow(see_a_run.replace("acme/app", name))

    [run] = eventually(lambda: gitea.runs(name))
    assert run["event"] == "workflow_dispatch"


def test_the_settings_for_alerts(cronium, world):
    world.schedule("'0 2 * * *'")
    Path("cronium.yml").write_text(*blocks("operators", "Get alerts", "yaml"))
    urls = {"SLACK_WEBHOOK_URL": "json://127.0.0.1:9", "HEARTBEAT_URL": "http://127.0.0.1:9"}

    assert (
        "1 URL understood"
        in cronium("dispatch", "--check", "--config=cronium.yml", env=urls, status=0).stdout
    )


def test_moving_to_postgresql(follow, world, cronium, postgres):
    world.start("'0 2 * * *'")
    world.dispatch("02:00")
    database = postgres.new_database()

    follow(*blocks("operators", "Standbys on PostgreSQL"), CRONIUM_NEW_STATE=database)

    assert cronium.json("why", JOB, "--state", database)["state"] == "sent"


@pytest.mark.parametrize("heading", ["Scanning", "Docker", "systemd"])
def test_the_recipes_give_cronium_flags_that_it_has(heading):
    block = "".join(blocks("operators", heading)).replace("\\\n", "")
    calls = re.findall(r"(?m)(?:cronium|--rm dispatcher) ((?:init|dispatch|status)\b.*)", block)

    assert calls
    for name, *arguments in map(shlex.split, calls):
        entry_point.get_command(None, name).make_context(name, arguments)


# The runbook.


def test_the_first_look(follow, world):
    world.start("'0 2 * * *'")
    world.dispatch("03:00")

    assert f"{JOB}: missed (deadline)" in follow(*blocks("runbook", "Runbook"))


def test_pauses(follow, world, cronium):
    world.start("'0 2 * * *'")
    world.schedule("'0 2 * * *'", job="acme/app/other.yml")
    world.dispatch()

    assert "2027-12-20 18:00" in follow(*blocks("runbook", "Pause jobs"))

    status = cronium.json("status")
    assert (status["pauses"], status["planned_pauses"]) == ([], [])


def test_making_up_for_a_week(follow, world):
    world.start("'0 2 * * *'")
    world.dispatch("2027-03-08 03:00")

    follow(*blocks("runbook", "Make up for missed runs"))
    for _ in range(4):
        world.send_backfills()

    assert len(world.runs) == 8


def test_a_restored_backup_repeats_no_run(follow, world, cronium):
    back_up, restore = blocks("runbook", "Back up and restore")
    world.start("'0 * * * *'")
    world.dispatch("01:00")
    follow(back_up)
    world.dispatch("02:00")
    cronium("pause", JOB, "--reason", "after the backup", status=0)

    assert "after the backup" not in follow(restore)

    world.dispatch("02:01")
    assert world.dispatch("03:00") == [("03:00", "sent", None)]
    assert [slot.state for slot in world.slots()] == ["sent"] * 3
    assert len(world.runs) == 3


def test_rotating_a_key(follow, world, cronium):
    world.schedule("'0 2 * * *'")
    world.github.installations = ["acme"]
    app = app_environment()
    Path("cronium.yml").write_text(f"app-id: {app['CRONIUM_APP_ID']}\napp-private-key-file: cronium-app.pem")
    Path("cronium-app.pem").write_text(app_environment("deleted")["CRONIUM_APP_PRIVATE_KEY"])
    Path("new-key.pem").write_text(app["CRONIUM_APP_PRIVATE_KEY"])
    cronium("dispatch", "--check", "--config", "cronium.yml", status=2)

    assert "accepts it, as cronium[bot]" in follow(*blocks("runbook", "Rotate a key"))


# What the manual has to list.


def prometheus_alerts():
    groups = YAML(typ="safe").load(PROJECT / "deploy/prometheus/rules.yml")["groups"]
    return [f"`{rule['alert']}`" for group in groups for rule in group["rules"] if "alert" in rule]


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("commands", [f"`{name}`" for name in entry_point.list_commands(click.Context(entry_point))]),
        ("settings", [f"`{name}`" for name in SETTING_NAMES]),
        ("operators", [f"| {permission} |" for permission in PERMISSIONS]),
        ("runbook", prometheus_alerts()),
    ],
)
def test_a_list_is_complete(page, names):
    assert [name for name in names if name not in text_of(page)] == []


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text(encoding="utf-8"))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for link in re.findall(r"\]\((?!https:)([^)]+)\)", page.read_text(encoding="utf-8")):
        path, _, anchor = link.partition("#")
        target = page.parent / (path or page.name)
        assert target.exists(), link
        assert not anchor or anchor in anchors_of(target), link
