"""A job that leaves the registry for any reason but an edit alerts its channels."""

from math import inf

import pytest

from tests.support.repo import workflow
from tests.support.world import JOB, write_registry

ANNOTATION = "'0 2 * * *' notify=data"


@pytest.fixture
def scan(world, monkeypatch):
    """A function that runs `dispatch --once --scan` as the App, which has seen the job already."""
    world.use_app(monkeypatch)
    world.repository().write(workflow(ANNOTATION))
    world.dispatch(None, "--scan")
    return lambda time: world.dispatch(time, "--scan")


def assert_told(inbox, cronium, cause, job=JOB):
    (message,) = [message for message in inbox.messages if message["channel"] == "data"]
    assert (message["title"], cause in message["message"]) == (f"{job} no longer runs", True)
    assert cause in cronium.json("why", job)["notes"][0]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"installed": False}, "App was removed"),
        ({"installed": False, "private": True}, "App was removed"),
        ({"archived": True}, "was archived"),
    ],
)
def test_a_scan_drops_a_repository(world, cronium, inbox, either_database, scan, change, cause):
    vars(world.repository()).update(change)
    assert (scan("01:00"), scan("02:00")) == ([], [])
    assert_told(inbox, cronium, cause)


def test_the_owner_uninstalls_the_app(github, cronium, scan, inbox):
    github.installations.clear()
    scan("01:00")
    assert_told(inbox, cronium, "App was removed")


@pytest.mark.parametrize("edit", ["annotation", "file"])
def test_an_edit_alerts_nobody(world, cronium, scan, inbox, edit):
    world.repository().write(workflow())
    if edit == "file":
        world.repository().files.clear()
    scan("01:00")
    scan("01:30")
    assert inbox.titles == []
    assert "its schedules were removed" in cronium.json("why", JOB)["notes"][0]


def test_a_rename_alerts_nobody_even_if_the_old_name_is_reused(world, github, scan, inbox):
    renamed = world.repository()
    renamed.rename("acme/renamed")
    github.add("acme/app").write(workflow("'0 9 * * *'"), "other.yml")
    scan("01:00")
    scan("02:00")
    assert (len(renamed.runs), inbox.titles) == (1, [])


@pytest.mark.parametrize("has_id", [True, False])
def test_a_reused_name_displaces_a_renamed_repository(world, github, cronium, inbox, has_id):
    world.start(ANNOTATION)
    world.repository().rename("acme/renamed")
    newcomer = github.add("acme/app")
    newcomer.write(workflow("'0 9 * * *'"), "other.yml")
    record = {"workflows": {"other.yml": [{"schedule": "0 9 * * *"}]}}
    if has_id:
        record["id"] = newcomer.id
    write_registry({"acme/app": record})
    world.dispatch("01:00", "--verify")
    assert_told(inbox, cronium, "has taken its repository's name")


def test_a_removal_from_the_registry_alone_is_given_time_and_then_told(world, cronium, inbox):
    world.start(ANNOTATION)
    write_registry({})
    world.dispatch("01:00")
    assert inbox.titles == []
    world.dispatch("01:10")
    assert_told(inbox, cronium, "still has its annotation")


def test_a_job_that_is_back_in_that_time_alerts_nobody(world, inbox):
    world.start(ANNOTATION)
    write_registry({})
    world.dispatch("01:00")
    world.sync("acme/app")
    world.dispatch("01:10")
    assert inbox.titles == []


def test_the_alert_waits_for_github(world, github, cronium, inbox):
    world.start(ANNOTATION)
    github.repositories.clear()
    write_registry({})
    github.fail("GET", "/repos", 503, times=inf)
    world.dispatch("01:00")
    github.faults.clear()
    world.dispatch("01:01")
    assert_told(inbox, cronium, "was deleted")


def test_a_repository_that_github_has_blocked(world, github, cronium, inbox):
    world.start(ANNOTATION)
    write_registry({})
    github.fail("GET", "/repos", 451, "Repository access blocked", times=inf)
    world.dispatch("01:00")
    assert_told(inbox, cronium, "can no longer reach it")
