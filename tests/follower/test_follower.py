"""What a follower does over time, which `dispatch --once` can't show."""

import errno
import time
from datetime import timedelta
from pathlib import Path

import pytest

from cronium_lint.registry.scan_cache import ScanCache
from cronium_lint.registry.stores import FileStore
from cronium_lint.server.follower.branches import BranchTracker
from cronium_lint.server.follower.follower import RegistryFollower
from cronium_lint.server.follower.lookups import Lookups
from tests.support.connection import connect
from tests.support.fake_github import TOKEN
from tests.support.repo import Repo, workflow
from tests.support.world import REGISTRY, write_registry


@pytest.fixture(params=[True, False], ids=["graphql", "rest"])
def follower(request, github, clock):
    github.has_graphql = request.param
    lookups = Lookups(connect(github.url, {"GITHUB_TOKEN": TOKEN}, clock), ScanCache(None))
    return RegistryFollower(FileStore(REGISTRY), lookups, (), (), clock, BranchTracker((), None))


@pytest.mark.parametrize("has_id", [True, False])
def test_a_name_that_passes_to_another_repository_is_verified_again(world, github, clock, follower, has_id):
    world.schedule("'0 2 * * *'")
    old = world.repository()
    if has_id:
        write_registry({"acme/app": world.records["acme/app"] | {"id": old.id}})
    follower.poll(5)
    old.rename("acme/billing")
    new = github.add("acme/app")
    new.write(workflow("'0 2 * * *'" if has_id else "'0 9 * * *'"))
    clock.advance(minutes=16)
    update = follower.poll(5)
    assert f'"id":{new.id}' in update.records["acme/app"]
    assert [one.title for one in update.troubles] == [
        "The registry disagrees with the default branch of acme/app"
    ]


@pytest.mark.parametrize("exists", [True, False])
def test_an_unverified_name_is_asked_about_less_often_once_it_has_alerted(github, clock, follower, exists):
    if exists:
        github.add("acme/app")
    write_registry({"acme/app": {"workflows": {"a.yml": [{"schedule": "0 2 * * *"}]}}})
    reported = []
    for minute in range(45):
        reported += [minute] * len(follower.poll(5).troubles or ())
        clock.advance(minutes=1)
    assert reported == [*range(13), 27, 42]


def test_a_passing_read_error_is_retried_though_the_file_is_unchanged(world, follower, monkeypatch):
    def fail(path):
        raise OSError(errno.EIO, "Input/output error")

    world.schedule("'0 2 * * *'")
    with monkeypatch.context() as patch:
        patch.setattr(Path, "read_bytes", fail)
        assert "Input/output error" in follower.poll().troubles[0].detail
    time.sleep(1.3)
    update = follower.poll(5)
    assert (list(update.records), update.troubles) == (["acme/app"], [])


def test_names_that_differ_only_in_case_alert_and_keep_the_last_good_form(world):
    world.start("'0 2 * * *'")
    write_registry({**world.records, "Acme/App": {"workflows": {"b.yml": [{"schedule": "0 3 * * *"}]}}})
    world.dispatch("01:00")
    assert world.dispatch("02:00") == [("02:00", "sent", None)]
    assert world.alerts() == ["The registry's entry for acme/app can't be used, and keeps its last good form"]


def test_the_cure_for_a_stale_id_works_without_knowing_the_id(world, cronium, tmp_path):
    world.schedule("'0 2 * * *'")
    write_registry({"acme/app": world.records["acme/app"] | {"id": 7}})
    world.dispatch()
    assert "run 'cronium sync --remove acme/app', and then sync it" in world.log
    clone = Repo.create(tmp_path / "clone")
    clone.write(workflow("'0 2 * * *'"))
    cronium("sync", "--remove", "acme/app", status=0)
    cronium("sync", clone.path, "--repo", "acme/app", status=0)
    world.dispatch("01:00")
    assert world.dispatch("02:00") == [("02:00", "sent", None)]
    assert world.alerts()[-1].startswith("Resolved")


def test_a_broken_registry_claims_no_last_good_one_where_there_is_none(world, follower, monkeypatch):
    monkeypatch.setattr(FileStore, "poll_interval", timedelta())
    REGISTRY.write_text("{")
    [without_one] = follower.poll(5).troubles
    world.schedule("'0 2 * * *'")
    follower.poll(5)
    REGISTRY.write_text("{")
    [with_one] = follower.poll(5).troubles

    assert without_one.title == "The registry can't be used, so no job is scheduled"
    assert with_one.title == "The registry can't be used, so the last good one stays in force"
