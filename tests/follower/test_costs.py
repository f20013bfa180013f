"""What look-ups and verification cost, and how soon they notice a change."""

import os
from datetime import timedelta
from math import inf

import pytest

from cronium_lint.registry.export import export_files
from cronium_lint.registry.scan_cache import ScanCache
from cronium_lint.registry.stores import FileStore
from cronium_lint.server.follower.branches import BranchTracker
from cronium_lint.server.follower.follower import RegistryFollower
from cronium_lint.server.follower.lookups import Lookups
from tests.support.clock import eventually
from tests.support.connection import connect
from tests.support.repo import workflow
from tests.support.world import REGISTRY, write_registry

STEP = timedelta(seconds=5)


def register(world, count, owner="acme"):
    """Register repositories that have a scheduled workflow, and a folder like no other's."""
    for number in range(count):
        repository = world.github.add(f"{owner}/r{number}")
        repository.write(workflow("'0 2 * * *'"))
        repository.write(workflow() + f"# {repository.name}\n", "ci.yml")
        world.records[repository.name] = {"workflows": export_files(repository.files).workflows}
    write_registry(world.records)


def take_calls(github):
    """Return how many REST calls about repositories, and how many queries, were made since the last time."""
    counts = (len(github.calls("GET", "^/repos")), len(github.calls("POST", "/graphql")))
    github.requests.clear()
    return counts


def served(world):
    with world.ledger() as ledger, ledger.read() as tx:
        return len([repository for repository in tx.repositories.all() if repository.jobs])


def start_follower(github, clock, *, verify=True):
    cache = None
    if verify:
        cache = ScanCache(None)
    lookups = Lookups(connect(github.url, os.environ, clock), cache)
    follower = RegistryFollower(FileStore(REGISTRY), lookups, (), (), clock, BranchTracker((), None))
    follower.poll(30)
    github.requests.clear()
    return follower


def follow(follower, clock, minutes):
    """Return the updates of the next minutes that aren't empty."""
    updates = []
    for _ in range(timedelta(minutes=minutes) // STEP):
        clock.now += STEP
        update = follower.poll(30)
        if not update.is_empty:
            updates.append(update)
    return updates


def test_a_first_start_reads_in_batches_and_a_restart_remembers(world, github):
    register(world, 150)
    world.dispatch("00:00", "--verify")
    assert (served(world), take_calls(github)) == (150, (0, 2 + 6))
    world.dispatch("00:10", "--verify")
    assert take_calls(github) == (0, 2)


def test_what_sync_has_scanned_is_not_read_again(world, github, cronium):
    register(world, 30)
    cronium("sync", "--org", "acme", status=0)
    take_calls(github)
    world.dispatch("00:00", "--verify")
    assert (served(world), take_calls(github)) == (30, (0, 1))


def test_what_the_dispatcher_has_scanned_is_not_read_again(world, github, monkeypatch):
    monkeypatch.setattr(ScanCache, "save", lambda cache: None)  # so that only memory can be shared
    register(world, 30)
    world.dispatch("00:00", "--verify", "--scan")
    assert (served(world), take_calls(github)) == (30, (0, 1 + 2 + 1))


def test_ids_cost_no_rest_call(world, github, clock):
    register(world, 150)
    world.dispatch()
    assert take_calls(github) == (0, 2)
    follower = start_follower(github, clock, verify=False)
    assert follow(follower, clock, minutes=60) == []
    assert take_calls(github) == (0, 4 * 2)


def test_each_installation_is_asked_about_its_own_repositories(world, github, monkeypatch):
    world.use_app(monkeypatch)
    github.installations.append("beta")
    register(world, 3, owner="acme")
    register(world, 3, owner="beta")
    world.dispatch("00:00", "--verify")
    assert (served(world), take_calls(github)) == (6, (0, 4))


def test_only_the_repository_that_graphql_fails_for_is_read_by_rest(world, github):
    register(world, 5)
    github.unreadable.add("acme/r3")
    world.dispatch("00:00", "--verify")
    assert {call.repository.name for call in github.calls("GET", "^/repos")} == {"acme/r3"}
    assert served(world) == 5


def test_rest_stands_in_while_graphql_is_down(world, github):
    register(world, 5)
    github.fail("POST", "/graphql", 502, times=inf)
    world.dispatch("00:00", "--verify")
    assert served(world) == 5


def test_a_graphql_rate_limit_is_waited_out(world, github, clock):
    register(world, 5)
    github.fail("POST", "/graphql", 403, "secondary rate limit", headers={"retry-after": "60"})
    world.dispatch("00:00", "--verify")
    assert (served(world), take_calls(github)) == (0, (0, 1))
    world.dispatch("00:02", "--verify")
    assert served(world) == 5


@pytest.mark.parametrize("status", [404, 405])
def test_a_server_without_graphql_is_asked_once(world, github, clock, status):
    register(world, 3)
    github.fail("POST", "/graphql", status, times=inf)
    follower = start_follower(github, clock)
    assert follow(follower, clock, minutes=15) == []
    assert take_calls(github) == (3 * 2, 0)


def test_a_stray_404_does_not_end_the_use_of_graphql(world, github, clock):
    register(world, 3)
    follower = start_follower(github, clock)
    github.fail("POST", "/graphql", 404)
    follow(follower, clock, minutes=20)
    take_calls(github)
    follow(follower, clock, minutes=15)
    assert take_calls(github) == (0, 6)


def test_a_404_for_an_apps_token_says_nothing_of_graphql(world, github, clock, monkeypatch):
    world.use_app(monkeypatch)
    register(world, 3)
    github.fail("POST", "/access_tokens", 404)
    follower = start_follower(github, clock)
    [update] = [update for update in follow(follower, clock, minutes=10) if update.records]
    assert (len(update.records), github.calls("GET", "^/repos")) == (3, [])


def test_unchanged_refreshes_come_in_whole_batches_and_send_nothing(world, github, clock):
    register(world, 100)
    follower = start_follower(github, clock)
    clock.now += STEP
    register(world, 100, owner="beta")
    eventually(lambda: follower.poll(30).records)
    take_calls(github)
    assert follow(follower, clock, minutes=15) == []
    assert take_calls(github) == (0, 6 * 2)


@pytest.mark.parametrize(("has_graphql", "minutes"), [(True, 3), (False, 15)])
@pytest.mark.parametrize("has_alerted", [False, True])
def test_a_removal_that_is_never_synced_is_noticed(world, github, clock, has_graphql, minutes, has_alerted):
    github.has_graphql = has_graphql
    register(world, 2)
    repository = world.repository("acme/r1")
    if has_alerted:
        repository.write(workflow("'0 3 * * *'"))
    follower = start_follower(github, clock)
    if has_alerted:
        follow(follower, clock, minutes=12)

    repository.write(workflow())
    updates = follow(follower, clock, minutes)

    assert [update.records for update in updates if update.records] == [{"acme/r1": None}]
    [trouble] = updates[-1].troubles
    assert trouble.title == "The registry disagrees with the default branch of acme/r1"


def test_an_outage_during_refreshes_is_no_trouble(world, github, clock):
    register(world, 2)
    follower = start_follower(github, clock)
    github.outage = 503
    assert follow(follower, clock, minutes=20) == []


def test_a_refresh_that_may_no_longer_read_the_branch_is_a_trouble(world, github, clock):
    register(world, 1)
    follower = start_follower(github, clock)
    github.unreadable.add("acme/r0")
    github.fail("GET", "/contents/", 403, "Resource not accessible by integration", times=inf)
    [trouble] = follow(follower, clock, minutes=3)[-1].troubles
    assert trouble.title == "acme/r0 can't be verified, and keeps the schedules that it had"


def test_a_former_name_does_not_take_away_a_broken_workflows_last_good_form(world, github, clock):
    register(world, 1)
    repository = world.repository("acme/r0")
    repository.write(workflow("'0 3 * * *'"), "other.yml")
    world.sync("acme/r0")
    repository.rename("acme/new")
    world.sync("acme/new")
    follower = start_follower(github, clock)
    repository.write(workflow("'0 25 * * *'"))
    assert [update.records for update in follow(follower, clock, minutes=3) if update.records] == []


def test_refreshes_wait_out_a_short_failure_of_graphql_but_not_a_long_one(world, github, clock):
    register(world, 5)
    follower = start_follower(github, clock)
    github.fail("POST", "/graphql", 502, times=inf)
    world.repository("acme/r0").write(workflow())
    assert follow(follower, clock, minutes=10) == []
    assert github.calls("GET", "^/repos") == []
    assert follow(follower, clock, minutes=5)[0].records == {"acme/r0": None}
