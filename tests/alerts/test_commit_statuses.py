"""The status that tells a repository's owners whether their annotations are live."""

import os

import pytest

from cronium_lint.base.settings import Settings
from cronium_lint.server.alerts.commit_statuses import post_statuses
from tests.support.clock import at
from tests.support.connection import connect
from tests.support.repo import workflow
from tests.support.world import JOB

SCAN = ("--scan", "--org", "acme")
REFUSED = "GitHub refuses cronium's commit statuses"


@pytest.fixture(autouse=True)
def switched_on(monkeypatch):
    monkeypatch.setenv("CRONIUM_COMMIT_STATUSES", "true")


def descriptions(repository):
    return [status["description"] for status in repository.statuses]


def populate(github, count):
    for number in range(count):
        github.add(f"acme/app{number}").write(workflow("'0 2 * * *'"))


def posts(github):
    return len(github.calls("POST", "/statuses/"))


@pytest.mark.parametrize(
    ("flags", "has_graphql"),
    [(SCAN, True), (["--verify"], True), (["--verify"], False), ([*SCAN, "--verify"], True)],
)
def test_each_change_to_annotations_gets_one_status(world, github, flags, has_graphql):
    github.has_graphql = has_graphql
    repository = world.repository()
    world.repository("acme/unannotated").write(workflow())
    good = ["'0 9 * * *' timezone=Asia/Tokyo", "'0 2 * * *'"]
    world.schedule(*good)
    world.clock.set("01:00")
    commits = []

    def push(text):
        repository.write(text)
        commits.append(repository.head)
        for _ in range(2):  # each is a restart
            world.dispatch(None, *flags)

    push(workflow(*good))
    push("# only lines move\n" + workflow(*good))
    push(workflow("'0 25 * * *'"))
    push(workflow("'0 3 * * *'", "'0 2 * * *' paused"))
    push(workflow())

    del commits[1]
    assert [status["sha"] for status in repository.statuses] == commits
    assert [
        (status["context"], status["state"], status["description"]) for status in repository.statuses
    ] == [
        ("cronium", "success", "2 schedules live. First run: Mon 2027-03-01 02:00 UTC"),
        ("cronium", "failure", "nightly.yml:3: hour '25' is out of range [invalid-schedule]"),
        ("cronium", "success", "1 schedule live, 1 paused. First run: Mon 2027-03-01 03:00 UTC"),
        ("cronium", "success", "0 schedules live"),
    ]
    assert posts(github) == 4


def test_the_first_run_allows_for_a_freeze(world, cronium, either_database):
    world.schedule("'0 2 * * *'")
    world.dispatch(None, *SCAN)
    cronium("pause", "acme", "--reason", "freeze", "--for", "2d", status=0)
    world.repository().write(workflow("'0 3 * * *'"))

    world.dispatch("00:10", *SCAN)

    assert descriptions(world.repository())[1] == "1 schedule live. First run: Wed 2027-03-03 03:00 UTC"


def test_it_links_to_the_page_and_fits_githubs_limits(world, monkeypatch):
    monkeypatch.setenv("CRONIUM_PUBLIC_URL", "https://ci.example/cronium/")
    world.repository("acme/web").write(workflow("'0 2 * * *'"))
    world.repository().write(workflow("'0 2 * * *' " + "🚀" * 90), "a b&" + "c" * 70 + ".yml")

    world.dispatch(None, *SCAN)

    (good,) = world.repository("acme/web").statuses
    (bad,) = world.repository().statuses
    assert good["target_url"] == "https://ci.example/cronium/?q=acme/web/"
    assert bad["target_url"].startswith("https://ci.example/cronium/job?name=acme/app/a+b%26ccc")
    assert len(bad["description"]) == 140


@pytest.mark.parametrize(("takes_effect", "tries"), [(True, 1), (False, 2)])
def test_one_that_got_no_answer_arrives_once(world, github, takes_effect, tries):
    world.schedule("'0 2 * * *'")
    github.fail("POST", "/statuses/", 502, takes_effect=takes_effect)

    for time in ("00:00", "00:02", "00:04"):
        world.dispatch(time, *SCAN)

    assert (len(world.repository().statuses), posts(github)) == (1, tries)


def test_a_missing_permission_is_reported_once_and_all_are_posted_when_it_is_granted(world, github, inbox):
    populate(github, 5)
    for repository in github.repositories:
        repository.takes_statuses = False
    for minute in range(0, 30, 3):
        world.dispatch(f"00:{minute:02}", *SCAN, status=0)
    assert inbox.titles == [REFUSED]
    assert "Commit statuses: write" in inbox.messages[0]["message"]
    assert posts(github) == 5 * 3

    for repository in github.repositories:
        repository.takes_statuses = True
    for time in ("00:40", "00:41", "00:42"):
        world.dispatch(time, *SCAN)

    assert inbox.titles == [REFUSED, f"Resolved: {REFUSED}"]
    assert [len(repository.statuses) for repository in github.repositories] == [1] * 5


def test_one_repositorys_permission_is_noticed_while_others_lack_it(world, github):
    populate(github, 6)
    for repository in github.repositories:
        repository.takes_statuses = False
    world.dispatch("00:00", *SCAN)
    granted = github.repositories[-1]
    granted.takes_statuses = True
    github.fail("POST", f"{granted.name}/statuses/", 502, takes_effect=True)

    world.dispatch("00:11", *SCAN)
    assert len(granted.statuses) == 1
    world.dispatch("00:22", *SCAN)
    assert len(granted.statuses) == 1


def test_a_disabled_workflow_is_not_called_live(world):
    world.schedule("'0 2 * * *'")
    world.repository().disabled["nightly.yml"] = "disabled_manually"
    world.dispatch(None, *SCAN)
    world.watch()
    world.repository().write(workflow("'0 3 * * *'"))

    world.dispatch("00:10", *SCAN)

    assert descriptions(world.repository())[-1] == "0 schedules live, 1 disabled"


def test_nothing_is_called_live_before_it_has_come_through_the_registry(world, monkeypatch):
    world.schedule("'0 2 * * *'")
    world.dispatch(None, *SCAN)
    world.repository().write(workflow("'0 3 * * *'"))
    with monkeypatch.context() as unwritable:
        unwritable.setattr("cronium_lint.registry.stores.write_atomically", lambda *_: None)
        world.dispatch("00:10", *SCAN)
    assert len(world.repository().statuses) == 1

    world.dispatch("00:20", *SCAN)

    assert descriptions(world.repository())[1].endswith("03:00 UTC")


def test_a_repository_that_was_archived_meanwhile_is_no_missing_permission(world, cronium, github):
    world.schedule("'0 2 * * *'")
    github.fail("POST", "/statuses/", 502)
    world.dispatch(None, "--verify")
    world.repository().archived = True

    world.dispatch("00:05", "--verify")

    assert posts(github) == 2
    assert "commit-statuses" not in [trouble["key"] for trouble in cronium.json("status")["troubles"]]


def test_a_first_start_keeps_to_the_content_limit_and_a_new_push_goes_first(world, github):
    populate(github, 50)
    world.dispatch("00:00:00", *SCAN)
    world.dispatch("00:00:30", *SCAN)
    assert posts(github) == 20

    last = github.repositories[-1]
    last.write(workflow("'0 3 * * *'"))
    world.dispatch("00:01:01", *SCAN)

    assert posts(github) == 40
    assert descriptions(last) == ["1 schedule live. First run: Mon 2027-03-01 03:00 UTC"]


def test_it_waits_while_a_slot_waits_for_the_pace(world, github, clock):
    world.schedule("'0 2 * * *'", job="acme/app/second.yml")
    world.schedule("'0 2 * * *'")
    github.fail("POST", "/statuses/", 502)
    world.dispatch(None, *SCAN)
    client = connect(github.url, os.environ, clock)

    posted = []
    with world.rig(dispatches_per_minute=1) as rig:
        for time in ("02:00:30", "02:01:30"):
            rig.run_until(at(f"2027-03-01 {time}"))
            post_statuses(Settings(), rig.ledger, client)
            posted.append((len(world.runs), len(world.repository().statuses)))

    assert posted == [(1, 0), (2, 1)]


def test_they_are_off_by_default_and_need_a_reader_of_branches(world, cronium, monkeypatch):
    world.schedule("'0 2 * * *'", job=JOB)
    assert "needs --scan or --verify" in cronium("dispatch", "--once", status=2).stderr

    monkeypatch.delenv("CRONIUM_COMMIT_STATUSES")
    world.dispatch(None, *SCAN)

    assert world.repository().statuses == []
